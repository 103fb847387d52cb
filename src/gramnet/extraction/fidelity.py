"""Estimating how often an automaton agrees with a model on new strings from the user's source.

A new string either repeats a given one, on which the agreement is known, or is unseen. The share of
unseen ones is that of the given strings that came only once (Good 1953), and the agreement on them
is measured on such strings that were held out.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from gramnet.automata.machines import Machine
from gramnet.extraction.evidence import Evidence, label_groups
from gramnet.extraction.oracle import Oracle

_RAREST_HELD_OUT = 10  # of a group of labels, or half of them: these at least stand for unseen ones


@dataclass(frozen=True)
class Yardstick:
    """Labelled strings, each weighted by how many of the given ones it stands for."""

    unseen: Evidence  # all held out
    repeated: Evidence

    @classmethod
    def of(cls, oracle: Oracle, pool: Evidence, other: Evidence) -> "Yardstick":
        """`pool` is as it was before `hold_out`. `other` has the user's remaining strings."""
        keys = oracle.keys(pool.strings)
        elsewhere = dict(zip(oracle.keys(other.strings), other.weights, strict=True))
        # Not their sum, since a user's two lists may overlap by mistake.
        copies = np.maximum(pool.weights, [elsewhere.get(key, 0) for key in keys])
        is_held = np.array([key in oracle.withheld and key != b"" for key in keys])
        groups, unseen, repeated = label_groups(pool), np.zeros(len(pool)), np.zeros(len(pool))
        for own in (groups == group for group in np.unique(groups)):
            # Usually 1. It is more if the list was copied, or few strings came only once.
            fewest = np.sort(copies[own & is_held])
            once = fewest[min(_RAREST_HELD_OUT - 1, len(fewest) // 2)] if len(fewest) else 1
            rare = own & (copies <= once)
            repeated[own & ~rare] = 1
            if (rare & is_held).any():
                unseen[rare & is_held] = (
                    pool.weights[rare].sum() / pool.weights[rare & is_held].sum()
                )
        return cls((pool * unseen)[unseen > 0], (pool * repeated)[repeated > 0])

    @property
    def whole(self) -> Evidence:
        return self.unseen + self.repeated

    @property
    def unseen_share(self) -> float:
        return float(self.unseen.stakes.sum() / self.whole.stakes.sum())

    def interval(self, machine: Machine) -> tuple[float, float]:
        """95%, around `whole.fidelity`. The errors of the two parts add as variances do.

        A string is one trial, since a tagger's errors may come together.
        """
        weights, share = self.unseen.stakes, self.unseen_share
        fidelity = self.whole.fidelity(machine)
        effective = weights.sum() ** 2 / np.square(weights).sum()  # Kish 1965
        below, above = np.hypot(
            share * _margins(self.unseen.fidelity(machine), effective),
            np.sqrt(1 - share) * _margins(fidelity, self.whole.weights.sum()),
        )
        return max(0.0, float(fidelity - below)), min(1.0, float(fidelity + above))


def _margins(share: float, trials: float) -> np.ndarray:
    """From a share down and up to the ends of its 95% interval (Clopper and Pearson 1934)."""
    right, wrong = share * trials, (1 - share) * trials
    low = betaincinv(right, wrong + 1, 0.025) if right > 0 else 0
    high = betaincinv(right + 1, wrong, 0.975) if wrong > 0 else 1
    return np.array([share - low, high - share])

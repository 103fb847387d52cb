"""Strings with the model's labels, holding some out, and measuring fidelity on those."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv

from gramnet.automata.machines import Machine, MealyMachine, MooreMachine
from gramnet.automata.walks import final_states, visited_states
from gramnet.extraction.oracle import UNASKED, Oracle
from gramnet.sequences import Sequences

_FAIR_SHARE = 0.5  # A label is rare if it has less than this part of an equal share.
_MOST_BOOST = 100  # A rare label's weight is multiplied by at most this.
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 20, 2000  # strings; with fewer there is no figure
_COMMON_SHARE, _FEWEST_OF_A_COMMON_LABEL = 0.05, 3  # nor with fewer of a label that has this share
_FEWEST_IN_A_GROUP = 10  # different strings. Labels with fewer make up one group together.
_FEWEST_TO_SPLIT = 4  # A group with fewer strings needs them all to learn from.
_RAREST_HELD_OUT = 10  # At least so many of a group's held-out strings, or half, count as unseen.


def numbered_machine(alphabet: tuple[str, ...], table: np.ndarray, outputs: np.ndarray) -> Machine:
    """An automaton as a search holds it: its labels are the numbers that the oracle gives."""
    kind = MealyMachine if outputs.ndim == 2 else MooreMachine
    return kind(alphabet, table, outputs, tuple(range(int(np.max(outputs)) + 1)))


def output_places(machine: Machine, strings: Sequences) -> np.ndarray:
    """Where `outputs.flat` has each string's label or, in a Mealy machine, each symbol's."""
    if not machine.is_mealy:
        return final_states(machine.transitions, strings)
    visited = visited_states(machine.transitions, strings)
    return (
        np.delete(visited.values, visited.offsets[1:] - 1) * len(machine.alphabet) + strings.values
    )


@dataclass(frozen=True)
class Evidence:
    """Labelled strings, and what it costs to get each wrong.

    A tagger's strings all have the label 0, and it is their `tags` that can be wrong, each at the
    string's cost. An *answer* is a label or a tag.
    """

    strings: Sequences
    labels: np.ndarray  # [strings] int32, as the oracle numbers them
    weights: np.ndarray  # [strings]
    tags: Sequences | None = None  # one for each symbol

    @classmethod
    def none(cls) -> "Evidence":
        return cls(Sequences.of([]), np.zeros(0, np.int32), np.zeros(0))

    @classmethod
    def asked(cls, oracle: Oracle, strings: Sequences, time_share: float = 1.0) -> "Evidence":
        """As many of the strings as the model labels in this share of the time that is left."""
        return cls._of(oracle, strings, lambda some: oracle.within(some, time_share))

    @classmethod
    def known(cls, oracle: Oracle, strings: Sequences) -> "Evidence":
        """Those of the strings that the model has labelled already."""
        return cls._of(oracle, strings, oracle.known)

    @classmethod
    def _of(
        cls, oracle: Oracle, strings: Sequences, labels_of: Callable[[Sequences], np.ndarray]
    ) -> "Evidence":
        """The different strings, each weighted by its count, without any that are held out."""
        keys = oracle.keys(strings)
        rows, counts = dict(zip(keys, range(len(keys)), strict=True)), Counter(keys)
        for key in oracle.withheld & rows.keys():
            del rows[key], counts[key]
        strings = strings[np.fromiter(rows.values(), np.int64, len(rows))]
        labels = labels_of(strings)
        weights, tags = np.fromiter(counts.values(), float), None
        is_answered = labels != UNASKED
        if oracle.taggings:
            labels, tags = np.zeros_like(labels), oracle.taggings[labels]
        return cls(strings, labels, weights, tags)[is_answered]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Evidence":
        tags = self.tags and self.tags[chosen]
        return Evidence(self.strings[chosen], self.labels[chosen], self.weights[chosen], tags)

    def __add__(self, other: "Evidence") -> "Evidence":
        if not self or not other:
            return self or other
        return Evidence(
            self.strings + other.strings,
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.weights, other.weights]),
            self.tags and other.tags and self.tags + other.tags,
        )

    def __mul__(self, factors: float | np.ndarray) -> "Evidence":
        return replace(self, weights=self.weights * factors)

    @property
    def answers(self) -> np.ndarray:
        return self.tags.values if self.tags else self.labels

    @property
    def answer_weights(self) -> np.ndarray:
        return np.repeat(self.weights, self.tags.lengths) if self.tags else self.weights

    @property
    def stakes(self) -> np.ndarray:
        """[strings]: the loss if all of a string's answers are wrong."""
        return self.weights * self.tags.lengths if self.tags else self.weights

    def balanced(self, share: float = _FAIR_SHARE) -> "Evidence":
        """With more weight on a rare label, which would otherwise be cheap to lose.

        Each is raised to this `share` of what it would weigh if all labels weighed the same.
        """
        totals = np.bincount(self.labels, self.weights)
        fair = share * totals.sum() / max(1, np.count_nonzero(totals))
        return self * np.clip(fair / totals[self.labels], 1, _MOST_BOOST)

    def wrong(self, machine: Machine) -> np.ndarray:
        """[answers] bool: whether the machine gives another."""
        return machine.outputs.take(output_places(machine, self.strings)) != self.answers

    def losses(self, machine: Machine) -> np.ndarray:
        """[strings]: the weight of each one's wrong answers."""
        errors = self.wrong(machine)
        if self.tags:
            errors = np.diff(np.append(0, errors.cumsum())[self.tags.offsets])
        return self.weights * errors

    def missed_by(self, machine: Machine) -> "Evidence":
        return self[self.losses(machine) > 0]

    def loss(self, machine: Machine) -> float:
        return float(self.losses(machine).sum())

    def fidelity(self, machine: Machine) -> float:
        return 1 - self.loss(machine) / float(self.stakes.sum())

    def label_fidelity(self, machine: Machine) -> dict[int, float]:
        """For each label that the model gave: the share of those answers that the machine has."""
        totals = np.bincount(self.answers, weights := self.answer_weights)
        lost = np.bincount(self.answers, weights * self.wrong(machine))
        return {int(k): float(1 - lost[k] / totals[k]) for k in np.flatnonzero(totals)}


def _label_groups(pool: Evidence) -> np.ndarray:
    """[strings]: 1 + the label, or 0 for all labels too rare to be sampled on their own."""
    return np.where(np.bincount(pool.labels)[pool.labels] < _FEWEST_IN_A_GROUP, 0, 1 + pool.labels)


def hold_out(
    oracle: Oracle, pool: Evidence, share: float, learned: Evidence, rng: np.random.Generator
) -> tuple[Evidence, Evidence]:
    """Split `pool` into strings that a search may use, and a `share` that only measures it.

    A string goes with all its copies, and none of `learned` is held out. The held-out part takes
    its share of each label, and is empty if it would be too small for a figure. The oracle forgets
    its labels, and keeps it out of all later evidence.
    """
    taken = {b"", *oracle.keys(learned.strings)}  # The start state needs the empty string's label.
    order = rng.permutation(len(pool))
    order = order[np.array([key not in taken for key in oracle.keys(pool.strings)], bool)[order]]
    share, is_held = min(share, _MOST_HELD_OUT / max(1, len(order))), np.zeros(len(pool), bool)
    groups = _label_groups(pool)
    for group in np.unique(groups):
        rows = order[groups[order] == group]
        is_held[rows[: max(int(share * len(rows)), int(len(rows) >= _FEWEST_TO_SPLIT))]] = True
    mix = np.bincount(pool.labels, pool.weights)
    counts = np.bincount(pool.labels[is_held], minlength=len(mix))
    lacks_a_label = (
        (counts < _FEWEST_OF_A_COMMON_LABEL) & (mix >= _COMMON_SHARE * mix.sum())
    ).any()
    if lacks_a_label or is_held.sum() < _FEWEST_HELD_OUT:
        return pool, Evidence.none()
    for key in oracle.keys(pool.strings[is_held]):
        oracle.withheld.add(key)
        del oracle.cache[key]
    return pool[~is_held], pool[is_held]


def stayed_unseen(oracle: Oracle, held: Evidence) -> bool:
    """Whether enough held-out strings were never asked about for a figure to mean anything.

    The tree's queries can spell a short one by chance, as they can any new string. But where few
    strings are possible they spell them all, and even noise is learned by heart.
    """
    unseen = int(np.count_nonzero(oracle.known(held.strings) == UNASKED))
    return len(held) > 0 and unseen >= min(len(held) / 2, _FEWEST_HELD_OUT)


@dataclass(frozen=True)
class FidelitySample:
    """Labelled strings, each weighted by how many of the given ones it stands for.

    A new string from the user's source either repeats a given one, on which the agreement is known,
    or is unseen. The share of unseen ones is that of the given strings that came only once (Good
    1953), and the agreement on them is measured on such strings that were held out.
    """

    unseen: Evidence  # all held out
    repeated: Evidence

    @classmethod
    def of(cls, oracle: Oracle, pool: Evidence, other: Evidence) -> "FidelitySample":
        """`pool` is as it was before `hold_out`. `other` has the user's remaining strings."""
        keys = oracle.keys(pool.strings)
        elsewhere = dict(zip(oracle.keys(other.strings), other.weights, strict=True))
        # Not their sum, since a user's two lists may overlap by mistake.
        copies = np.maximum(pool.weights, [elsewhere.get(key, 0) for key in keys])
        is_held = np.array([key in oracle.withheld and key != b"" for key in keys])
        groups, unseen, repeated = _label_groups(pool), np.zeros(len(pool)), np.zeros(len(pool))
        for own in (groups == group for group in np.unique(groups)):
            # The copies of a string that "came only once": usually 1. It is more if the whole list
            # was copied, or few strings came only once.
            fewest = np.sort(copies[own & is_held])
            once = fewest[min(_RAREST_HELD_OUT - 1, len(fewest) // 2)] if len(fewest) else 1
            rare = own & (copies <= once)
            repeated[own & ~rare] = 1
            if (sample := rare & is_held).any():
                unseen[sample] = pool.weights[rare].sum() / pool.weights[sample].sum()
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
        fidelity, on_unseen = self.whole.fidelity(machine), self.unseen.fidelity(machine)
        effective = weights.sum() ** 2 / np.square(weights).sum()  # Kish 1965
        below, above = np.hypot(
            share * np.subtract(exact_interval(on_unseen, effective), on_unseen),
            np.sqrt(1 - share)
            * np.subtract(exact_interval(fidelity, self.whole.weights.sum()), fidelity),
        )
        return max(0.0, float(fidelity - below)), min(1.0, float(fidelity + above))


def exact_interval(share: float, trials: float) -> tuple[float, float]:
    """The 95% interval for a share of so many independent trials (Clopper and Pearson 1934)."""
    right, wrong = share * trials, (1 - share) * trials
    low = betaincinv(right, wrong + 1, 0.025) if right > 0 else 0
    return float(low), float(betaincinv(right + 1, wrong, 0.975) if wrong > 0 else 1)

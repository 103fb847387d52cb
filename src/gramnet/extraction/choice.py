"""Choosing among automata of different sizes."""

import math

import numpy as np

from gramnet.automata.dfa import MooreMachine
from gramnet.extraction.evidence import Evidence

STATE_SHARE = 1e-4  # of all strings, that a state must set right
_STATE_WORTH = 1.5  # disagreements on the data that a state must save
_FAITHFUL = 0.98
_KEEPS_A_LABEL = 0.9


def chosen(
    candidates: list[MooreMachine], seen: Evidence, unseen: Evidence, mutated: Evidence
) -> MooreMachine:
    """The most economical of those that are nearly the best on `unseen`.

    That holds validation strings, or else some of `mutated`. Merging sees neither.
    """
    parts = [part.balanced() for part in (seen, unseen, mutated)]
    on_seen, on_unseen, on_mutated = np.array([[p.loss(a) for a in candidates] for p in parts])
    sizes = np.array([*map(len, candidates)])
    data, _, mutations = (part.weights.sum() for part in parts)
    # Mutations that are harder to get right than the data count for that much less.
    discount = min(1, (on_seen.sum() + 1) / data * mutations / (on_mutated.sum() + 1))
    # Against a model that is not regular, more states always help a little.
    costs = on_seen + discount * on_mutated + STATE_SHARE * (data + mutations) * sizes
    affordable = sizes <= sizes[costs.argmin()]
    fewest = on_unseen[affordable].min()
    close = affordable & (on_unseen <= fewest + math.sqrt(fewest + 1))
    return candidates[np.where(close, on_seen + on_unseen + _STATE_WORTH * sizes, np.inf).argmin()]


def fits(machine: MooreMachine, evidence: Evidence) -> bool:
    """Whether it is faithful enough, overall and for each label, to call the model regular."""
    by_label = evidence.label_fidelity(machine).values()
    return evidence.fidelity(machine) >= _FAITHFUL and min(by_label) >= _KEEPS_A_LABEL

"""Finding the transitions that are to blame for an automaton's errors."""

from collections.abc import Callable

import numpy as np

from gramnet.automata.walks import visited_states
from gramnet.extraction.evidence import Evidence
from gramnet.sequences import Sequences

# The model's labels for these endings, each read on from one of the automaton's states.
ReadOn = Callable[[np.ndarray, Sequences], np.ndarray]


def faults(table: np.ndarray, missed: Evidence, read_on: ReadOn) -> tuple[np.ndarray, Sequences]:
    """For each string: a transition at fault, as state * symbols + symbol, and the ending after it.

    Let the automaton read a prefix and the model the rest: the label is right for the empty prefix
    and wrong for the whole string. Bisection finds a transition at which it turns (Rivest and
    Schapire 1993).
    """
    strings = missed.strings
    visited = visited_states(table, strings)
    states, firsts = visited.values.astype(np.int64), visited.offsets[:-1]
    right, wrong = np.zeros_like(strings.lengths), strings.lengths.copy()
    while len(rows := np.flatnonzero(wrong - right > 1)):
        middle = (right[rows] + wrong[rows]) // 2
        labels = read_on(states[firsts[rows] + middle], strings[rows].suffixes(middle))
        holds = labels == missed.labels[rows]
        right[rows[holds]], wrong[rows[~holds]] = middle[holds], middle[~holds]
    read = strings.values[strings.offsets[:-1] + right]
    return states[firsts + right] * table.shape[1] + read, strings.suffixes(wrong)


def blame(table: np.ndarray, missed: Evidence) -> np.ndarray:
    """[transitions]: the weight of these strings that takes each. It needs no queries."""
    strings = missed.strings
    sources = visited_states(table, strings).prefixes(strings.lengths).values
    taken = sources.astype(np.int64) * table.shape[1] + strings.values
    return np.bincount(taken, np.repeat(missed.weights, strings.lengths), table.size)

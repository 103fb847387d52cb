"""A teacher for a network that can't find the pattern: an automaton learned by state merging.

Gradient descent misses long-range and counting patterns that state merging finds at once, and the
reverse. The teacher sees the training set alone; validation decides whether it is used.
"""

from dataclasses import dataclass

import numpy as np

from gramnet.automata.blue_fringe import learn_automaton
from gramnet.automata.walks import final_states, visited_states
from gramnet.extraction.strings import edits, one_of_each, transition_cover, typical
from gramnet.sequences import Sequences
from gramnet.tasks.classifier.data import LabelledSequences, balanced_accuracy

_LESSONS = 20_000  # of each kind


@dataclass(frozen=True)
class Teaching:
    """`lessons` are strings that the teacher labels, with its state as the hint at each step."""

    lessons: LabelledSequences | None = None
    states: int = 0
    accuracy: float = -1.0  # balanced, on the validation set; negative without a teacher


def teach(
    train: LabelledSequences, validation: LabelledSequences, symbols: int, seed: int
) -> Teaching:
    teacher = learn_automaton(train.sequences, train.labels, symbols)
    if teacher is None:
        return Teaching()
    verdicts = teacher.outputs[final_states(teacher.transitions, validation.sequences)]
    rng, data = np.random.default_rng(seed), typical(train.sequences)
    strings = data[rng.integers(len(data), size=_LESSONS)] + _variants(data, _LESSONS, rng)
    strings += transition_cover(teacher, data, _LESSONS, rng)
    visited = visited_states(teacher.transitions, strings)
    hints = visited.suffixes(np.ones(len(visited), np.int64)).values.astype(np.int64)
    lessons = LabelledSequences(strings, teacher.outputs[visited.lasts()], hints)
    return Teaching(lessons, len(teacher), balanced_accuracy(verdicts, validation.labels))


def _variants(data: Sequences, count: int, rng: np.random.Generator) -> Sequences:
    """Three generations of crosses between the data's strings, and strings one edit away.

    They stray further from the data than extraction's mutations, as lessons should.
    """
    family = data
    for _ in range(3):
        family += _crossings(family, count // 4, rng)
    return family[len(data) :] + edits(data + family[len(data) :][: len(data)], count // 4, rng)


def _crossings(data: Sequences, count: int, rng: np.random.Generator) -> Sequences:
    """Each starts as one string and, from a symbol that they share, goes on as another."""
    rows, columns = data.places()
    first = rng.integers(len(rows), size=count)
    second = one_of_each(data.values, data.values[first], rng)
    crossed = data[rows[first]].prefixes(columns[first] + 1)
    crossed = crossed.followed_by(data[rows[second]].suffixes(columns[second] + 1))
    # The network was never asked to cope with longer strings than the data's.
    return crossed[crossed.lengths <= data.lengths.max()]

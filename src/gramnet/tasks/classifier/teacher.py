"""A teacher for a network that can't find the pattern: an automaton learned by state merging.

Gradient descent misses long-range and counting patterns that state merging finds at once, and the
reverse. The teacher sees the training set alone; validation decides whether it is used.
"""

from dataclasses import dataclass

import numpy as np

from gramnet.automata.blue_fringe import learn_automaton
from gramnet.automata.walks import final_states, visited_states
from gramnet.extraction.strings import edits, typical
from gramnet.tasks.classifier.data import LabelledSequences, balanced_accuracy

_LESSONS = 20_000  # from the training set, and as many again that are one edit away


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
    strings = data[rng.integers(len(data), size=_LESSONS)] + edits(data, _LESSONS, rng)
    visited = visited_states(teacher.transitions, strings)
    hints = visited.suffixes(np.ones(len(visited), np.int64)).values.astype(np.int64)
    lessons = LabelledSequences(strings, teacher.outputs[visited.lasts()], hints)
    return Teaching(lessons, len(teacher), balanced_accuracy(verdicts, validation.labels))

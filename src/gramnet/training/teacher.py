"""A teacher for a network that can't find the pattern: an automaton learned by state merging.

Gradient descent misses long-range and counting patterns that state merging finds at once, and the
reverse. The teacher sees the training set alone; validation decides whether it is used.
"""

from dataclasses import dataclass

import numpy as np
import torch

from gramnet.extraction.blue_fringe import learn_automaton
from gramnet.extraction.paths import final_states, paths
from gramnet.extraction.probes import mutations, transition_cover, typical
from gramnet.networks.batch import Sequences
from gramnet.sequences import Sequences as Strings
from gramnet.training.supervisor import balanced_accuracy

_LESSONS = 20_000  # of each kind


@dataclass(frozen=True)
class Teaching:
    """`lessons` are strings that the teacher labels, with its state as the hint at each step."""

    lessons: Sequences | None = None
    states: int = 0
    accuracy: float = -1.0  # balanced, on the validation set; negative without a teacher


def teach(train: Sequences, validation: Sequences, symbols: int, seed: int) -> Teaching:
    data, held_out = _strings(train), _strings(validation)
    teacher = learn_automaton(data, train.labels, symbols)
    if teacher is None:
        return Teaching()
    verdicts = teacher.accepting[final_states(teacher.transitions, held_out)]
    rng = np.random.default_rng(seed)
    data = typical(data)
    strings = data[rng.integers(len(data), size=_LESSONS)] + mutations(data, _LESSONS, rng)
    strings += transition_cover(teacher, data, _LESSONS, rng)
    visited = paths(teacher.transitions, strings)
    lessons = Sequences(
        torch.from_numpy(strings.values.astype(np.int64)),
        strings.offsets,
        teacher.accepting[visited.lasts()],
        visited.suffixes(np.ones(len(visited), np.int64)).values.astype(np.int64),
    )
    return Teaching(lessons, len(teacher), balanced_accuracy(verdicts, validation.labels))


def _strings(sequences: Sequences) -> Strings:
    return Strings.of_flat(sequences.inputs.numpy().astype(np.int32), np.diff(sequences.offsets))

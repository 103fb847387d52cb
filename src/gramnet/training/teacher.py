"""A teacher for a network that can't find the pattern: an automaton learned by state merging.

Gradient descent misses long-range and counting patterns that state merging finds at once, and the
reverse. The teacher sees the training set alone; validation decides whether it is used.
"""

from dataclasses import dataclass

import numpy as np
import torch

from gramnet.extraction.blue_fringe import learn_automaton
from gramnet.extraction.probes import mutations, transition_cover
from gramnet.extraction.strings import Strings
from gramnet.networks.batch import Sequences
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
    verdicts = teacher.accepts_encoded(held_out.symbols, held_out.lengths)
    rng = np.random.default_rng(seed)
    data = data.typical()
    strings = data[rng.integers(len(data), size=_LESSONS)] + mutations(data, _LESSONS, rng)
    strings += transition_cover(teacher, data, _LESSONS, rng)
    paths = strings.paths(teacher.transitions)
    lessons = Sequences(
        torch.from_numpy(strings.symbols[strings.mask].astype(np.int64)),
        np.concatenate([[0], strings.lengths.cumsum()]),
        teacher.accepting[paths[:, -1]],
        paths[:, 1:][strings.mask].astype(np.int64),
    )
    return Teaching(lessons, len(teacher), balanced_accuracy(verdicts, validation.labels))


def _strings(sequences: Sequences) -> Strings:
    return Strings.of_flat(sequences.inputs.numpy(), np.diff(sequences.offsets))

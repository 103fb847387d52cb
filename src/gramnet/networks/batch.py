"""Sequences of different lengths, stored end to end and batched without padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

NO_HINT = -100  # what torch's cross-entropy ignores


class Batch(NamedTuple):
    """Time-major and longest first, so that step t works on the first `sizes[t]` sequences.

    A network gives a state for each row of `inputs`, after the start state in row 0.
    """

    sizes: list[int]  # [longest]
    inputs: Tensor  # [steps] symbols or [steps, features] vectors
    previous: Tensor  # [steps] the row of the state before each step
    owner: Tensor  # [steps] the sequence that each step belongs to
    hints: Tensor  # [steps] a class for each state to predict, or NO_HINT
    lengths: Tensor  # [sequences]
    last: Tensor  # [sequences] the row of the final state
    labels: Tensor  # [sequences] bool

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.sizes, *(part.to(device, non_blocking=True) for part in self[1:]))


@dataclass(frozen=True)
class Sequences:
    inputs: Tensor  # [steps] symbols or [steps, features] vectors, one sequence after another
    offsets: np.ndarray  # [sequences + 1]
    labels: np.ndarray  # [sequences] bool
    hints: np.ndarray | None = None  # [steps]

    @classmethod
    def of(cls, inputs: Tensor, lengths: Sequence[int], labels: Sequence[bool]) -> "Sequences":
        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        return cls(inputs, offsets, np.array(labels, dtype=bool))

    @classmethod
    def of_symbols(cls, strings: Sequence[Sequence[int]], labels: Sequence[bool]) -> "Sequences":
        symbols = np.fromiter(chain.from_iterable(strings), dtype=np.int64)
        return cls.of(torch.from_numpy(symbols), [len(string) for string in strings], labels)

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, chosen: np.ndarray) -> Batch:
        starts = self.offsets[chosen]
        lengths = self.offsets[chosen + 1] - starts
        order = np.argsort(-lengths, kind="stable")
        running = np.arange(lengths.max())[:, None] < lengths[order]  # [longest, sequences]
        time, rank = np.nonzero(running)
        rows = np.zeros((len(running) + 1, len(chosen)), dtype=np.int64)  # after t steps
        owner = order[rank]
        rows[time + 1, owner] = np.arange(1, len(time) + 1)
        last = rows[lengths, np.arange(len(chosen))]
        steps = starts[owner] + time
        hints = np.full(len(steps), NO_HINT) if self.hints is None else self.hints[steps]
        parts = (rows[time, owner], owner, hints, lengths, last, self.labels[chosen])
        inputs = self.inputs.index_select(0, torch.from_numpy(steps))
        return Batch(running.sum(1).tolist(), inputs, *map(torch.from_numpy, parts))

    def in_order(self, size: int = 1024) -> Iterator[Batch]:
        for begin in range(0, len(self), size):
            yield self.batch(np.arange(begin, min(begin + size, len(self))))

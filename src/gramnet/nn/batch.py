"""Sequences of different lengths, batched by time step without padding."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gramnet.sequences import Sequences


class Batch(NamedTuple):
    """Time-major and longest first, so that step t works on the first `sizes[t]` sequences.

    A network gives a state for each row of `inputs`, after the start state in row 0.
    """

    sizes: list[int]  # [longest]
    inputs: Tensor  # [steps] symbols or [steps, features] vectors
    places: Tensor  # [steps] each step's index in the sequences' `values`
    owner: Tensor  # [steps] the sequence of the batch that each step belongs to
    time: Tensor  # [steps] its position there
    previous: Tensor  # [steps] the row of the state before it
    lengths: Tensor  # [sequences]
    last: Tensor  # [sequences] the row of the final state

    @classmethod
    def of(cls, sequences: Sequences, chosen: np.ndarray | None = None) -> "Batch":
        chosen = np.arange(len(sequences)) if chosen is None else chosen
        lengths = sequences.lengths[chosen]
        order = np.argsort(-lengths, kind="stable")
        running = np.arange(lengths.max())[:, None] < lengths[order]  # [longest, sequences]
        time, rank = (np.ascontiguousarray(index) for index in np.nonzero(running))
        rows = np.zeros((len(running) + 1, len(chosen)), dtype=np.int64)  # after t steps
        owner = order[rank]
        rows[time + 1, owner] = np.arange(1, len(time) + 1)
        last = rows[lengths, np.arange(len(chosen))]
        places = sequences.offsets[chosen][owner] + time
        inputs = sequences.values.take(places, axis=0)
        inputs = inputs.astype(np.int64) if inputs.dtype.kind == "i" else inputs
        parts = (inputs, places, owner, time, rows[time, owner], lengths, last)
        return cls(running.sum(1).tolist(), *map(torch.from_numpy, parts))

    @classmethod
    def in_order(cls, sequences: Sequences, size: int = 1024) -> Iterator["Batch"]:
        for begin in range(0, len(sequences), size):
            yield cls.of(sequences, np.arange(begin, min(begin + size, len(sequences))))

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.sizes, *(part.to(device, non_blocking=True) for part in self[1:]))

    def by_sequence(self, values: Tensor) -> Tensor:
        """A value for each step, reordered to one sequence after another."""
        return values[torch.argsort(self.owner, stable=True)]

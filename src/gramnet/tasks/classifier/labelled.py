"""What a classifier trains on: sequences with labels, and hints for the states on the way."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gramnet.nn.batch import Batch
from gramnet.sequences import Sequences

NO_HINT = -100  # what torch's cross-entropy ignores


class LabelledBatch(NamedTuple):
    steps: Batch
    labels: Tensor  # [sequences] bool
    hints: Tensor  # [steps] a class for each state to predict, or NO_HINT

    def to(self, device: torch.device) -> "LabelledBatch":
        targets = (part.to(device, non_blocking=True) for part in self[1:])
        return LabelledBatch(self.steps.to(device), *targets)


@dataclass(frozen=True)
class LabelledSequences:
    sequences: Sequences
    labels: np.ndarray  # [sequences] bool
    hints: np.ndarray | None = None  # [steps]

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, chosen: np.ndarray) -> LabelledBatch:
        steps = Batch.of(self.sequences, chosen)
        places = steps.places.numpy()
        hints = np.full(len(places), NO_HINT) if self.hints is None else self.hints[places]
        return LabelledBatch(steps, torch.from_numpy(self.labels[chosen]), torch.from_numpy(hints))

    def with_next_symbols(self, end: int) -> "LabelledSequences":
        """Ask each state of a grammatical string for the next symbol, or `end` (Elman 1991)."""
        lengths = self.sequences.lengths
        hints = np.roll(self.sequences.values.astype(np.int64), -1)
        hints[self.sequences.offsets[1:][lengths > 0] - 1] = end
        return replace(self, hints=np.where(np.repeat(self.labels, lengths), hints, NO_HINT))

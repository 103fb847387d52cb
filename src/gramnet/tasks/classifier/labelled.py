"""Sequences with labels, as a classifier trains on them, and how well verdicts match labels."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from sklearn import metrics
from torch import Tensor

from gramnet.nn.recurrence import Batch
from gramnet.sequences import Sequences

NO_HINT = -100  # what torch's cross-entropy ignores


class LabelledBatch(NamedTuple):
    steps: Batch
    labels: Tensor  # [sequences] bool
    hints: Tensor  # [steps] a class for each state to predict, or NO_HINT


@dataclass(frozen=True)
class LabelledSequences:
    """A *hint* is a second thing to learn: a class that the state after a step should predict."""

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


def balanced_accuracy(verdicts: np.ndarray, labels: np.ndarray) -> float:
    """The mean accuracy on the labels that occur."""
    # scikit-learn's takes milliseconds to check its arguments: more than a small epoch does.
    verdicts, labels = np.asarray(verdicts), np.asarray(labels)
    return float(np.mean([np.mean(verdicts[labels == each] == each) for each in np.unique(labels)]))


def label_metrics(verdicts: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The `test/` figures. The accuracy on a label that the test set lacks is left out."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The run itself says when a test set has one label.
        correlation = metrics.matthews_corrcoef(labels, verdicts)
    recalls = {
        f"test/{name}_accuracy": float(metrics.recall_score(labels, verdicts, pos_label=label))
        for label, name in ((True, "grammatical"), (False, "ungrammatical"))
        if label in labels
    }
    return {
        "test/accuracy": float(metrics.accuracy_score(labels, verdicts)),
        "test/majority_accuracy": float(np.bincount(labels).max() / len(labels)),
        "test/balanced_accuracy": balanced_accuracy(verdicts, labels),
        "test/mcc": float(correlation),
        **recalls,
    }

"""Figures of merit, and the table of predictions."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gramnet.data.examples import Example
from gramnet.files import replacing


def label_metrics(verdicts: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The `test/` figures. The accuracy on a label that the test set lacks is left out."""
    (true_bad, false_good), (false_bad, true_good) = counts = [
        [int(np.sum((labels == label) & (verdicts == verdict))) for verdict in (False, True)]
        for label in (False, True)
    ]
    recalls = {
        f"test/{name}_accuracy": counts[label][label] / sum(counts[label])
        for label, name in ((True, "grammatical"), (False, "ungrammatical"))
        if sum(counts[label])
    }
    margins = math.prod([*map(sum, counts), *map(sum, zip(*counts, strict=True))])
    agreement = true_good * true_bad - false_good * false_bad
    return {
        "test/accuracy": (true_good + true_bad) / len(labels),
        "test/majority_accuracy": max(map(sum, counts)) / len(labels),
        "test/balanced_accuracy": sum(recalls.values()) / len(recalls),
        "test/mcc": agreement / math.sqrt(margins) if margins else 0.0,
        **recalls,
    }


def write_predictions(
    path: Path, examples: Sequence[Example], scores: np.ndarray, accepted: np.ndarray | None
) -> None:
    """One row for each test sentence. `accepted` holds the automaton's verdicts."""
    columns = {
        "sentence": [_as_text(example.text) for example in examples],
        "label": [int(example.label) for example in examples],
        "prediction": (scores > 0.5).astype(int).tolist(),
        "score": [f"{score:.6f}" for score in scores],
    }
    if accepted is not None:
        columns["automaton"] = accepted.astype(int).tolist()
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerows([columns, *zip(*columns.values(), strict=True)])


def _as_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text

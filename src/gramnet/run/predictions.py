"""A run's table of predictions."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from gramnet.files import replacing
from gramnet.text.examples import Example


def write_predictions(
    path: Path, examples: Sequence[Example], scores: np.ndarray, accepted: np.ndarray | None
) -> None:
    """One row for each test sentence. `accepted` holds the automaton's verdicts."""
    columns: dict[str, Sequence[object]] = {
        "label": [int(example.label) for example in examples],
        "prediction": (scores > 0.5).astype(int).tolist(),
        "score": [f"{score:.6f}" for score in scores],
    }
    if accepted is not None:
        columns["automaton"] = accepted.astype(int).tolist()
    write_table(path, [example.text for example in examples], columns)


def write_table(
    path: Path, sentences: Sequence[str], others: Mapping[str, Sequence[object]]
) -> None:
    columns = {"sentence": [*map(as_cell, sentences)], **others}
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerows([columns, *zip(*columns.values(), strict=True)])


def as_cell(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text

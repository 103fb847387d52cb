"""A run's results: figures with their intervals, and the table of predictions."""

import csv
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gramnet.extraction.evidence import exact_interval
from gramnet.files import replacing
from gramnet.phrasing import percent
from gramnet.run.report.page import Page
from gramnet.run.terminal import GROUP_SIZES

NO_TEST_SET = "There is no test set: gramnet train from_run=RUN data.test=FILE adds one."


class Results(NamedTuple):
    """What testing a fitted estimator gives."""

    metrics: dict[str, float]
    notes: list[str]
    fill_page: Callable[[Page], None]  # adds the task's headlines and sections to the report
    curves: Sequence[tuple[int, dict[str, float]]] = ()  # for TensorBoard, besides training's


def interval_metrics(key: str, hits: ArrayLike, sizes: ArrayLike) -> dict[str, float]:
    return dict(zip((f"{key}_low", f"{key}_high"), share_interval(hits, sizes), strict=True))


def share_interval(hits: ArrayLike, sizes: ArrayLike) -> tuple[float, float]:
    """95%, from each block's hits and trials. Only whole blocks are independent of each other.

    A block is a minimal pair, say, or one tree's brackets. This is Clopper and Pearson's interval
    for the number of independent trials that would vary as much (Korn and Graubard 1998).
    """
    hits, sizes = np.broadcast_arrays(np.asarray(hits, float), sizes)
    total = max(sizes.sum(), 1)
    share = hits.sum() / total
    variance = np.square(hits - share * sizes).sum() / total**2
    trials = min(share * (1 - share) / variance, total) if variance > 1e-15 else len(hits)
    return exact_interval(share, trials)


def group_metrics(
    key: str, names: Sequence[str | None], rows: Any, figure: Callable[[Any], Any] = np.mean
) -> dict[str, float]:
    """The `figure` of each group's `rows`, and each group's size."""
    groups = defaultdict(list)
    for row, name in enumerate(names):
        if name is not None:
            groups[name].append(row)
    found = {f"{key}_by/{x}": float(figure(rows[np.array(groups[x])])) for x in sorted(groups)}
    return found | {GROUP_SIZES + name: len(groups[name]) for name in sorted(groups)}


def chance_note(metrics: dict[str, float], key: str, chance: float, how: str) -> list[str]:
    """A note, unless the figure's interval lies above what one gets `how`."""
    low, high = metrics[f"{key}_low"], metrics[f"{key}_high"]
    if chance < low or chance == 1:
        return []
    figure = key.replace("/", " ").replace("_", " ")
    verdict = "is below" if high < chance else "can't be told from"
    return [
        f"The {figure} {verdict} the {percent(chance)} of {how}: its 95% interval is "
        f"{percent(low)} to {percent(high)}."
    ]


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

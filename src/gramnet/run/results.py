"""A run's results: figures with their intervals, the table of predictions, and TensorBoard."""

import csv
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities import rank_zero_only
from numpy.typing import ArrayLike
from torch.utils.tensorboard.summary import hparams

from gramnet.extraction.budget import Stop
from gramnet.extraction.evidence import exact_interval
from gramnet.files import replacing, write_text
from gramnet.phrasing import percent
from gramnet.run.report.board import log_pictures
from gramnet.run.report.page import Page
from gramnet.run.settings import RunSettings
from gramnet.run.terminal import GROUP_SIZES, RAN_OUT
from gramnet.sections import dotted

NO_TEST_SET = "There is no test set: gramnet train from_run=RUN data.test=FILE adds one."


class Results(NamedTuple):
    """What testing a fitted estimator gives."""

    metrics: dict[str, float]
    notes: list[str]
    fill_page: Callable[[Page], None]  # adds the task's headlines and sections to the report
    curves: Sequence[tuple[int, dict[str, float]]] = ()  # for TensorBoard, besides training's


def search_figures(stop_reason: Stop, seconds: float) -> tuple[dict[str, float], list[str]]:
    """The metrics and the note on how the search for an automaton ended."""
    ran_out = {RAN_OUT: 1} if stop_reason is Stop.SECONDS else {}
    return {"time/extract_s": seconds, **ran_out}, [f"Extraction stopped: {stop_reason}."]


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


@contextmanager
def writing_board(folder: Path) -> Iterator[TensorBoardLogger]:
    # Lightning takes SLURM_PROCID for this process's rank, and only rank 0 writes.
    rank, rank_zero_only.rank = rank_zero_only.rank, 0  # type: ignore[attr-defined]
    # Its placeholder metric would hide the real ones in the HParams tab.
    board = TensorBoardLogger(folder, name="", version="", default_hp_metric=False)
    try:
        yield board
    finally:
        board.experiment.close()
        rank_zero_only.rank = rank  # type: ignore[attr-defined]


def finish_run(
    board: TensorBoardLogger,
    settings: RunSettings,
    metrics: dict[str, float],
    step: int = 0,
) -> None:
    """Log the results after any curves' last `step`. `metrics.json` then marks the run finished."""
    folder, values = Path(board.log_dir), settings.model_dump(mode="json")
    log_pictures(board.experiment, folder, step)
    board.log_metrics(metrics, step)
    _log_settings(board, values, metrics)
    board.experiment.flush()
    write_text(folder / "hparams.yaml", yaml.safe_dump(values, sort_keys=False))
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")


def _log_settings(
    board: TensorBoardLogger, settings: Mapping[str, Any], metrics: dict[str, float]
) -> None:
    """Give the run its row in the HParams tab."""
    in_use = {
        key.replace(".", "/"): str(value) if isinstance(value, list) else value
        for key, value in dotted(settings).items()
        if value not in (None, "")
    }
    # The first summary would fix the tab's columns for all runs. Without, it shows their union.
    for summary in hparams(in_use, metrics)[1:]:
        board.experiment.file_writer.add_summary(summary)

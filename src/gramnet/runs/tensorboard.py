"""A run's TensorBoard events and its `metrics.json`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities import rank_zero_only
from torch.utils.tensorboard.summary import hparams

from gramnet.dotted_keys import dotted
from gramnet.files import write_text
from gramnet.runs.settings import RunSettings


def open_board(folder: Path) -> TensorBoardLogger:
    # Lightning takes SLURM_PROCID for this process's rank, and only rank 0 writes.
    rank_zero_only.rank = 0  # type: ignore[attr-defined]
    # Its placeholder metric would hide the real ones in the HParams tab.
    return TensorBoardLogger(folder, name="", version="", default_hp_metric=False)


@contextmanager
def writing_board(folder: Path) -> Iterator[TensorBoardLogger]:
    """`open_board` for a caller whose own program may have ranks."""
    rank = rank_zero_only.rank  # type: ignore[attr-defined]
    board = open_board(folder)
    try:
        yield board
    finally:
        board.experiment.close()
        rank_zero_only.rank = rank  # type: ignore[attr-defined]


def publish_metrics(
    board: TensorBoardLogger, settings: RunSettings, metrics: dict[str, float], step: int = 0
) -> None:
    """Log the final figures with the settings, then write `metrics.json`: the run is finished."""
    folder, values = Path(board.log_dir), settings.model_dump(mode="json")
    in_use = {
        key.replace(".", "/"): str(value) if isinstance(value, list) else value
        for key, value in dotted(values).items()
        if value not in (None, "")
    }
    board.log_metrics(metrics, step)
    # The first summary would fix the tab's columns for all runs. Without, it shows their union.
    for summary in hparams(in_use, metrics)[1:]:
        board.experiment.file_writer.add_summary(summary)
    board.experiment.close()
    write_text(folder / "hparams.yaml", yaml.safe_dump(values, sort_keys=False))
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")

"""A run's TensorBoard events."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities import rank_zero_only
from torch.utils.tensorboard.summary import hparams

from gramnet.run.dotted_keys import dotted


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


def log_settings(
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

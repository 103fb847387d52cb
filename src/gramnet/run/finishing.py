"""The last thing that every run does."""

import json
from collections.abc import Mapping
from pathlib import Path

import yaml
from lightning.pytorch.loggers import TensorBoardLogger
from matplotlib.figure import Figure

from gramnet.files import write_text
from gramnet.run.settings import RunSettings
from gramnet.run.tensorboard import log_settings


def finish_run(
    board: TensorBoardLogger,
    settings: RunSettings,
    metrics: dict[str, float],
    figures: Mapping[str, Figure],
    step: int = 0,
) -> None:
    """Log the results after any curves' last `step`. `metrics.json` then marks the run finished."""
    folder, values = Path(board.log_dir), settings.model_dump(mode="json")
    for name, figure in figures.items():
        board.experiment.add_figure(name, figure, step, close=False)
    board.log_metrics(metrics, step)
    log_settings(board, values, metrics)
    board.experiment.flush()
    write_text(folder / "hparams.yaml", yaml.safe_dump(values, sort_keys=False))
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")

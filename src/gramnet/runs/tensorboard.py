"""A run's TensorBoard events and its `metrics.json`."""

import json
from pathlib import Path

import yaml
from lightning.pytorch.loggers import TensorBoardLogger

from gramnet.dotted_keys import dotted
from gramnet.experiments.settings import RunSettings
from gramnet.files import write_text


def open_board(folder: Path) -> TensorBoardLogger:
    # Lightning's placeholder metric would hide the real ones in the HParams tab.
    return TensorBoardLogger(folder, name="", version="", default_hp_metric=False)


def publish_metrics(
    board: TensorBoardLogger, settings: RunSettings, metrics: dict[str, float], step: int = 0
) -> None:
    """Log the final figures with the settings, then write `metrics.json`: the run is finished."""
    folder, values = Path(board.log_dir), settings.model_dump(mode="json")
    in_use = {key.replace(".", "/"): v for key, v in dotted(values).items() if v not in (None, "")}
    board.log_hyperparams(in_use, metrics, step=step)
    board.experiment.close()
    write_text(folder / "hparams.yaml", yaml.safe_dump(values, sort_keys=False))
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")

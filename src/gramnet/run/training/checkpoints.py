"""Checkpoints while training: in memory, and on disk where the user asks for that."""

import io
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO

from gramnet.errors import InputError
from gramnet.files import as_path
from gramnet.run.training.checkpoint_files import Checkpoint, read_checkpoint, write_checkpoint
from gramnet.run.training.supervisor import Record, Supervisor

_SECONDS_BETWEEN = 1.0
_IN_MEMORY = "in-memory.ckpt"


class Checkpoints(Callback):
    """Keeps `last.ckpt` in a folder while training, and `best.ckpt` afterwards.

    Fitting again, with the same data and settings, goes on from `last.ckpt`.
    """

    def __init__(self, folder: str | Path):
        self.folder = as_path(folder)

    def __repr__(self) -> str:
        return f"Checkpoints({str(self.folder)!r})"


class CheckpointSaver(Callback):
    """Saves to `folder` about once a second, and at the end to there or to memory.

    `digest` stands for the data and the settings, so that no other training is resumed.
    """

    def __init__(self, folder: Path | None, digest: str, supervisor: Supervisor):
        self._path = None if folder is None else folder / "last.ckpt"
        self._digest, self._supervisor = digest, supervisor
        self._saved_at: float | None = None
        self.storage = _Storage()

    @property
    def state_key(self) -> str:
        return "digest"  # part of the stored format

    def state_dict(self) -> dict[str, Any]:
        return {"value": self._digest}

    def latest(self) -> Checkpoint | None:
        if self._path is None:
            return self.storage.kept
        if not self._path.exists():
            return None
        checkpoint = read_checkpoint(self._path)
        if checkpoint["callbacks"].get(self.state_key, self.state_dict()) != self.state_dict():
            raise InputError(
                f"{self._path} is from other data or settings: choose another folder, or delete it"
            )
        return checkpoint

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        is_first = self._saved_at is None
        is_due = is_first or time.monotonic() - (self._saved_at or 0) >= _SECONDS_BETWEEN
        if self._path is not None and trainer.strategy.broadcast(is_due):
            self._save(trainer)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self._save(trainer)

    def _save(self, trainer: Trainer) -> None:
        if not self._supervisor.diverged:
            trainer.save_checkpoint(self._path or _IN_MEMORY, weights_only=False)
            self._saved_at = time.monotonic()


class _Storage(TorchCheckpointIO):
    kept: Checkpoint | None = None

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        checkpoint = _without_numpy(checkpoint)
        if str(path) == _IN_MEMORY:
            torch.save(checkpoint, file := io.BytesIO())  # A copy, on the host, of plain values.
            self.kept = read_checkpoint(file)
        else:
            write_checkpoint(checkpoint, Path(path))


def _without_numpy(value: Any) -> Any:
    """A NumPy number, as from a grid of settings, would make a checkpoint unsafe to load."""
    if type(value) is dict:
        return {key: _without_numpy(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(_without_numpy, value))
    return value.item() if isinstance(value, np.generic) else value


def best_of(last: Checkpoint) -> Checkpoint:
    """A finished training's last checkpoint, with the weights that validation chose."""
    return last | {"state_dict": Record.of(last).best_weights or last["state_dict"]}

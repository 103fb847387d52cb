"""What happens between rounds: curves, validation, restarts, stopping and checkpoints."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer

from gramnet.networks.batch import Sequences
from gramnet.networks.classifier import score
from gramnet.training.classifier_module import Classifier

_DIVERGED = 1e6  # A saturated network's loss stays finite, so the weights tell.
_POINTS_A_ROUND = 5
_STALLED_BELOW = 0.999  # training accuracy


@dataclass
class Record:
    """All that a resumed run needs to decide as an unbroken one would."""

    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    best_merit: list[float] = field(default_factory=list)
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    best_is_taught: bool = False
    attempt_merit: list[float] = field(default_factory=list)
    idle_rounds: int = 0
    perfect_rounds: int = 0
    finished: bool = False
    seconds: float = 0.0


def balanced_accuracy(verdicts: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean([np.mean(verdicts[labels == kind] == kind) for kind in np.unique(labels)]))


class Supervisor(Callback):
    """Without validation data, it runs every epoch and keeps the last weights, as the paper does.

    `teacher_accuracy` is the teacher automaton's balanced accuracy on the validation data,
    or negative if there is no teacher.
    """

    def __init__(
        self, checkpoints: Path, validation: Sequences | None, teacher_accuracy: float = -1.0
    ):
        self.checkpoints, self.validation = checkpoints, validation
        self.teacher_accuracy = teacher_accuracy
        self.record = Record()

    @property
    def state_key(self) -> str:
        return "supervisor"  # part of the stored format

    def state_dict(self) -> dict[str, Any]:
        return vars(self.record)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.record = Record(**state_dict)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._started = time.perf_counter() - self.record.seconds
        self._stop_if_finished(trainer, module)  # if it was stopped between its last two files

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        epochs = module.round_figures()
        latest = epochs[-1]
        if not all(weights.abs().max() < _DIVERGED for weights in module.parameters()):  # or NaN
            trainer.should_stop = True  # Diverged. An error would be lost in a DDP worker.
            return
        progress = module.progress
        attempt_over = progress.epoch - progress.attempt_start >= module.recipe.epochs
        if self.validation is None:
            self.record.finished = attempt_over
        else:
            latest |= self._validate(module, self.validation)
            self._decide(module, latest, attempt_over)
        for figures in epochs[:: -max(1, len(epochs) // _POINTS_A_ROUND)][::-1]:
            epoch = int(figures.pop("epoch"))
            for logger in trainer.loggers:
                logger.log_metrics(figures, epoch)
            for name, value in figures.items():
                self.record.curves.setdefault(name, []).append((epoch, value))

        self.record.seconds = time.perf_counter() - self._started
        trainer.save_checkpoint(self.checkpoints / "last.ckpt", weights_only=False)
        self._stop_if_finished(trainer, module)

    def _stop_if_finished(self, trainer: Trainer, module: Classifier) -> None:
        """A run that has `best.ckpt` has nothing left to train."""
        if self.record.finished:
            if self.record.best_weights:
                module.load_state_dict(self.record.best_weights)
            trainer.save_checkpoint(self.checkpoints / "best.ckpt", weights_only=False)
            trainer.should_stop = True

    @staticmethod
    def _validate(module: Classifier, validation: Sequences) -> dict[str, float]:
        potentials = module.network.final_potentials(validation)
        loss = torch.nn.functional.cross_entropy(
            potentials, torch.tensor(~validation.labels).long()
        )
        accuracy = balanced_accuracy(score(potentials).numpy() > 0.5, validation.labels)
        return {"val/balanced_accuracy": accuracy, "val/loss": loss.item()}

    def _decide(self, module: Classifier, figures: dict[str, float], attempt_over: bool) -> None:
        record, recipe, progress = self.record, module.recipe, module.progress
        fitted = figures["train/accuracy"]
        merit = [figures["val/balanced_accuracy"], fitted, -figures["val/loss"]]
        if merit > record.best_merit:
            record.best_merit, record.best_weights = merit, module.weights()
            record.best_is_taught = progress.taught
        record.idle_rounds = 0 if merit > record.attempt_merit else record.idle_rounds + 1
        record.attempt_merit = max(record.attempt_merit, merit)
        record.perfect_rounds = record.perfect_rounds + 1 if merit[0] == fitted == 1 else 0
        if record.perfect_rounds >= 3:
            record.finished = True
        elif attempt_over or record.idle_rounds >= recipe.patience:
            # The teacher fits the training set, so it also wins a tie with a network that doesn't.
            teacher_is_ahead = [self.teacher_accuracy, 1.0] > record.best_merit[:2]
            stalled = fitted < _STALLED_BELOW and record.best_merit[0] < 1 and not progress.taught
            if progress.attempt + 1 < recipe.attempts and (stalled or teacher_is_ahead):
                module.restart(taught=teacher_is_ahead)
                record.attempt_merit, record.idle_rounds = [], 0
            else:
                record.finished = True

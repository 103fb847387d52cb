"""What happens between rounds: curves, validation, keeping the best weights, and stopping."""

import copy
import time
from dataclasses import dataclass, field
from typing import Any

import torch
from lightning import Callback, Trainer

from gramnet.progress import ProgressBar
from gramnet.training.round_module import Figures, RoundModule

_DIVERGED = 1e6  # A saturated network's loss stays finite, so the weights tell.
_POINTS_A_ROUND = 5
_PERFECT_ROUNDS = 3


@dataclass
class Record:
    """All that a resumed run needs to decide as an unbroken one would. Checkpoints store it."""

    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    best_merit: list[float] = field(default_factory=list)
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    best_is_taught: bool = False
    attempt_merit: list[float] = field(default_factory=list)
    idle_rounds: int = 0
    perfect_rounds: int = 0
    finished: bool = False
    seconds: float = 0.0

    @classmethod
    def of(cls, checkpoint: dict[str, Any]) -> "Record":
        return cls(**checkpoint["callbacks"]["supervisor"])


class Supervisor(Callback):
    def __init__(self, shows_progress: bool = True):
        self.record = Record()
        self.diverged = False
        self._shows_progress = shows_progress
        self._bar: ProgressBar | None = None

    @property
    def state_key(self) -> str:
        return "supervisor"  # part of the stored format

    def state_dict(self) -> dict[str, Any]:
        return vars(self.record)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.record = Record(**state_dict)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._started = time.perf_counter() - self.record.seconds
        if self._shows_progress and trainer.is_global_zero:  # Lightning's bar would count rounds.
            done = module.progress.epoch - module.progress.attempt_start
            self._bar = ProgressBar("training", module.attempt_epochs, initial=done, unit="epoch")

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        points = module.round_figures()
        if not all(weights.abs().max() < _DIVERGED for weights in module.parameters()):  # or NaN
            self.diverged = trainer.should_stop = True  # An error would be lost in a DDP worker.
            return
        progress, latest = module.progress, points[max(points)]
        attempt_over = progress.epoch - progress.attempt_start >= module.attempt_epochs
        module.eval()
        with torch.no_grad():
            held_out = module.validate()
        module.train()
        latest |= held_out
        self._show(module, latest)
        if held_out:
            self._decide(module, latest, attempt_over)
        else:
            self.record.finished = attempt_over
        self._log(trainer, points)
        self.record.seconds = time.perf_counter() - self._started
        if self.record.finished or not module.epochs_ahead(1):
            trainer.should_stop = True

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self.record.finished = not self.diverged  # A callback or the Trainer may have stopped it.
        self._close_bar()

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        self._close_bar()

    def _decide(self, module: RoundModule, figures: Figures, attempt_over: bool) -> None:
        record, merit = self.record, module.merit(figures)
        if merit > record.best_merit:
            record.best_merit, record.best_weights = merit, copy.deepcopy(module.state_dict())
            record.best_is_taught = module.progress.taught
        record.idle_rounds = 0 if merit > record.attempt_merit else record.idle_rounds + 1
        record.attempt_merit = max(record.attempt_merit, merit)
        record.perfect_rounds = record.perfect_rounds + 1 if module.is_perfect(figures) else 0
        if record.perfect_rounds >= _PERFECT_ROUNDS:
            record.finished = True
        elif attempt_over or record.idle_rounds >= module.recipe.patience:
            record.finished = not module.tries_again(figures, record.best_merit)
            record.attempt_merit, record.idle_rounds = [], 0

    def _log(self, trainer: Trainer, points: dict[int, Figures]) -> None:
        for epoch in list(points)[:: -max(1, len(points) // _POINTS_A_ROUND)][::-1]:
            for logger in trainer.loggers:
                logger.log_metrics(points[epoch], epoch)
            for name, value in points[epoch].items():
                self.record.curves.setdefault(name, []).append((epoch, value))
        # Where callbacks such as Lightning's EarlyStopping look.
        trainer.callback_metrics.update({k: torch.tensor(v) for k, v in points[epoch].items()})

    def _show(self, module: RoundModule, figures: Figures) -> None:
        if self._bar is not None:
            progress = module.progress
            if progress.attempt:
                self._bar.set_description(f"attempt {progress.attempt + 1}", refresh=False)
            shown = [next((k for k in figures if k.startswith(p)), "") for p in ("train/", "val/")]
            self._bar.set_postfix({name: figures[name] for name in shown if name}, refresh=False)
            self._bar.update(progress.epoch - progress.attempt_start - self._bar.n)

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

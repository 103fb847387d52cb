"""What happens between rounds: curves, validation, keeping the best weights, and stopping."""

import copy
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar as LightningBar

from gramnet.progress import ProgressBar
from gramnet.run.training.round_module import Figures, RoundModule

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

    @property
    def last_epoch(self) -> int:
        return max(points[-1][0] for points in self.curves.values())

    @classmethod
    def of(cls, checkpoint: dict[str, Any]) -> "Record":
        return cls(**checkpoint["callbacks"]["supervisor"])


class Supervisor(Callback):
    def __init__(self, shows_progress: bool | None = None):
        self.record = Record()
        self.diverged = False
        self._shows_progress = shows_progress  # None: where someone is watching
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
        # Lightning's bar would count rounds.
        if self._shows_progress is not False and trainer.is_global_zero:
            done = module.progress.epoch - module.progress.attempt_start
            self._bar = ProgressBar(
                "training",
                module.attempt_epochs,
                always=bool(self._shows_progress),
                initial=done,
                unit="epoch",
            )

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        points = module.round_figures()
        if not all(weights.abs().max() < _DIVERGED for weights in module.parameters()):  # or NaN
            self.diverged = trainer.should_stop = True  # An error would be lost in a DDP worker.
            return
        progress, latest = module.progress, points[max(points)]
        attempt_over = progress.epoch - progress.attempt_start >= module.attempt_epochs
        with _validating(trainer, module):
            latest |= (held_out := module.validate())
            self._show(module, latest)
            self._log(trainer, points)
            if held_out:
                self._keep_if_best(module, latest)
        self.record.finished = (
            self._is_over(module, latest, attempt_over) if held_out else attempt_over
        )
        self.record.seconds = time.perf_counter() - self._started
        if self.record.finished or not module.epochs_ahead(1):
            trainer.should_stop = True

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self.record.finished = not self.diverged  # A callback or the Trainer may have stopped it.
        self._close_bar()

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        self._close_bar()

    def _keep_if_best(self, module: RoundModule, figures: Figures) -> None:
        record, merit = self.record, module.merit(figures)
        if merit > record.best_merit:
            record.best_merit, record.best_weights = merit, copy.deepcopy(module.state_dict())
            record.best_is_taught = module.progress.taught
        record.idle_rounds = 0 if merit > record.attempt_merit else record.idle_rounds + 1
        record.attempt_merit = max(record.attempt_merit, merit)
        record.perfect_rounds = record.perfect_rounds + 1 if module.is_perfect(figures) else 0

    def _is_over(self, module: RoundModule, figures: Figures, attempt_over: bool) -> bool:
        record = self.record
        if record.perfect_rounds >= _PERFECT_ROUNDS:
            return True
        if not attempt_over and record.idle_rounds < module.recipe.patience:
            return False
        record.attempt_merit, record.idle_rounds = [], 0
        return not module.tries_again(figures, record.best_merit)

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


@contextmanager
def _validating(trainer: Any, module: RoundModule) -> Iterator[None]:
    """Callbacks see it as Lightning's own. One that averages weights swaps them in here."""

    def call(*hooks: str) -> None:
        for hook in hooks:
            for callback in trainer.callbacks:
                if not isinstance(callback, LightningBar):
                    getattr(callback, hook)(trainer, module)

    module.eval()
    with torch.no_grad():
        call("on_validation_start", "on_validation_epoch_start")
        yield
        call("on_validation_epoch_end", "on_validation_end")
    module.train()

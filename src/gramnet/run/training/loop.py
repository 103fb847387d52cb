"""The training loop: Lightning's Trainer, with two callbacks of ours.

`Supervisor` validates, keeps the best weights and decides when to stop. `_Saver` writes the
checkpoints. `fit_module` runs them, and leaves the caller's process as it was.
"""

import copy
import logging
import multiprocessing
import os
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import callbacks as stock
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from gramnet.errors import InputError
from gramnet.files import as_path
from gramnet.nn.cells import full_precision
from gramnet.progress import ProgressBar
from gramnet.run.settings import TrainerOptions
from gramnet.run.training.checkpoint_files import (
    Checkpoint,
    Record,
    as_file,
    best_of,
    is_same,
    keeping_random_state,
    read_checkpoint,
    write_checkpoint,
)
from gramnet.run.training.module import Metrics, TrainingModule

_DIVERGED_WEIGHT = 1e6  # A saturated network's loss stays finite, so the weights tell.
_PERFECT_ROUNDS = 3
_SECONDS_BETWEEN_SAVES = 1.0
_IN_MEMORY = "in-memory.ckpt"
_UPDATE_HOOKS = (
    *("on_train_batch_start", "on_train_batch_end", "on_before_backward", "on_after_backward"),
    *("on_before_optimizer_step", "on_before_zero_grad"),
)
_UNSUPPORTED = {
    stock.ModelPruning: "it masks a layer's weights as the layer is called, and our networks read "
    "them directly; zero them in a callback's on_train_batch_end",
    stock.LearningRateFinder: "sweep training.learning_rate",
    stock.BatchSizeFinder: "sweep training.batch_size",
}


class Checkpoints(Callback):
    """A callback that lets an interrupted `fit` go on where it stopped.

    Fitting again with the same data and settings resumes from the folder, and ends with the
    weights of an unbroken fit. Other data or settings are refused.

    Args:
        folder: Gets `last.ckpt` while training, at most once a second, and `best.ckpt` afterwards.

    Example:
        >>> model = gramnet.Classifier("strings", callbacks=[gramnet.Checkpoints("saved")])
    """

    def __init__(self, folder: str | Path):
        self.folder = as_path(folder)

    def __repr__(self) -> str:
        return f"Checkpoints({str(self.folder)!r})"


def fit_module(
    module: TrainingModule,
    device: torch.device,
    options: TrainerOptions,
    callbacks: Sequence[Callback],
    loggers: Sequence[Logger],
    digest: str,
) -> Checkpoint:
    """Train to the end, or go on from where `Checkpoints` has got. Return the last checkpoint.

    `digest` stands for the data and the settings, so that no other training is resumed.
    """
    folder = asked = next((c.folder for c in callbacks if isinstance(c, Checkpoints)), None)
    theirs = [callback for callback in callbacks if not isinstance(callback, Checkpoints)]
    _check_callbacks(theirs, module, asked)
    with ExitStack() as stack:
        if folder is None and module.settings.processes > 1:  # Other processes answer by file.
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        supervisor = Supervisor(shows_progress=options.enable_progress_bar)
        saver = _Saver(folder, digest, supervisor, sorted(type(c).__name__ for c in theirs))
        last = saver.latest()
        if last is None or not _is_over(last, options):
            stack.enter_context(
                _restoring_process_state(device, module.settings.processes, options)
            )
            try:
                trainer = _trainer(module, device, options, [supervisor, *theirs, saver], loggers)
                resumed = None if last is None else saver.path
                with full_precision():
                    trainer.fit(module, ckpt_path=resumed, weights_only=True)
            except MisconfigurationException as error:
                raise InputError(f"trainer: {error}") from error
            except SystemExit:  # Lightning's answer to Ctrl-C and to SIGTERM.
                raise KeyboardInterrupt from None
            last = saver.latest()
            if not trainer.global_step and module.settings.processes == 1:
                raise InputError("training was stopped before its first update")
            if last is None or not Record.of(last).finished:
                raise InputError("training diverged: lower training.learning_rate")
        elif asked and (asked / "best.ckpt").exists():
            message = f"{asked} holds this training, finished: taking its weights"
            warnings.warn(message, stacklevel=4)
    if asked is not None:
        write_checkpoint(best_of(last), asked / "best.ckpt")
    return last


def watches_single_updates(callback: Callback) -> bool:
    """If so, the paper's kernel can't be used: it makes an epoch's updates in one call."""
    if isinstance(callback, stock.LearningRateMonitor):
        return False  # The rate changes only between epochs.
    hooks = {name: getattr(callback, name) for name in _UPDATE_HOOKS}
    return any(getattr(h, "__func__", h) is not getattr(Callback, n) for n, h in hooks.items())


def _check_callbacks(callbacks: list[Callback], module: TrainingModule, ours: Path | None) -> None:
    """Suit the module to a user's callbacks, or refuse one. `ours` is where `Checkpoints` saves."""
    module.has_user_callbacks = bool(callbacks)
    for callback in callbacks:
        name = type(callback).__name__
        if isinstance(callback, stock.StochasticWeightAveraging | stock.WeightAveraging):
            module.attempts = 1  # An average over different starts would mean nothing.
            if callback._average_model is not None:  # It would hand back the untrained weights.
                raise InputError(f"this {name} has been used in another fit: make a new one")
        # An EarlyStopping that had stopped one fit would stop the next at once.
        first_state = vars(callback).setdefault(
            "_first_state", copy.deepcopy(callback.state_dict())
        )
        if first_state and repr(first_state) != repr(callback.state_dict()):
            callback.load_state_dict(copy.deepcopy(first_state))
        is_swa = isinstance(callback, stock.StochasticWeightAveraging)
        if is_swa and stock.StochasticWeightAveraging.pl_module_contains_batch_norm(module):
            raise InputError(f"{name} can't average a cell with batch norm: use WeightAveraging")
        for kind, why in _UNSUPPORTED.items():
            if isinstance(callback, kind):
                raise InputError(f"{name} is not supported: {why}")
        if ours and isinstance(callback, stock.ModelCheckpoint):
            if callback.dirpath is None:  # It would take our folder, where best.ckpt has a meaning.
                callback.dirpath = str(ours / "lightning")
            if Path(callback.dirpath).resolve() == ours.resolve():
                raise InputError(f"{ours} has gramnet's checkpoints: give {name} another")


def _is_over(last: Checkpoint, options: TrainerOptions) -> bool:
    counts = (last["progress"]["epoch"], last["global_step"])
    limits = zip(counts, (options.max_epochs, options.max_steps), strict=True)
    return Record.of(last).finished or any(limit and done >= limit for done, limit in limits)


def _trainer(
    module: TrainingModule,
    device: torch.device,
    options: TrainerOptions,
    callbacks: list[Any],  # with the `_Saver` last
    loggers: Sequence[Logger],
) -> Trainer:
    settings, most_epochs = module.settings, module.attempts * module.attempt_epochs
    if options.gradient_clip_algorithm and not (options.gradient_clip_val or settings.clip):
        raise InputError("trainer.gradient_clip_algorithm needs training.clip, which is null")
    ours: dict[str, Any] = {
        "max_epochs": min(most_epochs, options.max_epochs or most_epochs),
        "gradient_clip_val": options.gradient_clip_val or settings.clip,
        "accelerator": device.type,
        "devices": settings.processes,
        "strategy": "auto" if settings.processes == 1 else "ddp_spawn_find_unused_parameters_true",
        # One job is one run, even where Slurm started it.
        "plugins": [callbacks[-1].storage, LightningEnvironment()],
        "callbacks": callbacks,
        "logger": list(loggers) or False,
        # The loggers' step is the epoch, so a longer interval would leave whole epochs out.
        "log_every_n_steps": 1 if module.has_user_callbacks else 0,
        "use_distributed_sampler": False,
        "enable_model_summary": False,
        "enable_progress_bar": any(isinstance(c, stock.ProgressBar) for c in callbacks),
    }
    return Trainer(**options.arguments | ours)


class Supervisor(Callback):
    """Draws the curves, validates, keeps the best weights, and ends attempts and the training.

    It decides between rounds only, so a callback that merely watches changes no result.
    """

    state_key = "supervisor"  # part of the stored format

    def __init__(self, shows_progress: bool | None = None):
        self.record, self.diverged = Record(), False
        self._shows_progress = shows_progress  # None: in a terminal or a notebook
        self._bar: ProgressBar | None = None

    def state_dict(self) -> dict[str, Any]:
        return vars(self.record)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.record = Record(**state_dict)

    def on_train_start(self, trainer: Any, module: Any) -> None:
        self._started = time.perf_counter() - self.record.seconds
        averaging = (c for c in trainer.callbacks if isinstance(c, stock.StochasticWeightAveraging))
        self._swa: Any = next(averaging, None)
        if self._shows_progress is not False and trainer.is_global_zero:
            done = module.progress.epoch - module.progress.attempt_start
            always = bool(self._shows_progress)
            self._bar = ProgressBar(
                "training", module.attempt_epochs, always, initial=done, unit="epoch"
            )

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        # Callbacks such as LearningRateMonitor log at this count, and our curves are by epoch.
        trainer.fit_loop.epoch_loop._batches_that_stepped = module.progress.epoch + 1

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, index: int) -> None:
        self.on_train_epoch_start(trainer, module)

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if module.round and (module.round_is_over or module.has_user_callbacks):
            figures = self._review(trainer, module, module.round_is_over)
            if figures is not None:
                self.record.finished = self._is_finished(module, figures)
                trainer.should_stop |= self.record.finished or not module.epochs_ahead(1)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        if module.round and not self.diverged:  # A callback or a limit cut this round short.
            self._review(trainer, module, ends_round=True)
        self.record.finished = not self.diverged
        self._last_weights = copy.deepcopy(module.state_dict())
        self._close_bar()

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        self._close_bar()

    def keep_late_changes(self, module: TrainingModule) -> None:
        """Weights that a callback sets as training ends, such as an average, are the result."""
        if self._swa is not None:
            if self._swa.n_averaged is None:
                raise InputError(
                    f"training ended after {module.progress.epoch} epochs, before "
                    "StochasticWeightAveraging began: lower its swa_epoch_start"
                )
            # It does this itself only if every epoch has run.
            self._swa.transfer_weights(self._swa._average_model, module)
        before, now = self._last_weights, module.state_dict()
        are_same = before.keys() == now.keys() and all(is_same(before[k], now[k]) for k in now)
        if self.record.best_weights and (self._swa is not None or not are_same):
            latest = {name: points[-1][1] for name, points in self.record.curves.items()}
            with torch.no_grad():
                self._keep(module, module.rank(latest | module.eval().validate()))

    def _review(self, trainer: Trainer, module: TrainingModule, ends_round: bool) -> Metrics | None:
        """Validate and log. At a round's end, also keep the best weights and return the figures."""
        if not all(weights.abs().max() < _DIVERGED_WEIGHT for weights in module.parameters()):
            self.diverged = trainer.should_stop = True  # An error would be lost in a DDP worker.
            return None
        with _validating(trainer, module):
            held_out = module.validate()
            if points := module.new_points():
                points[max(points)] |= held_out
                self._log(trainer, module, points)
            figures = module.end_round() | held_out if ends_round else None
            if figures and held_out:
                self._compare(module, figures)
        self.record.seconds = time.perf_counter() - self._started
        return figures

    def _compare(self, module: TrainingModule, figures: Metrics) -> None:
        record, rank = self.record, module.rank(figures)
        if rank > record.best_merit:
            self._keep(module, rank)
        record.idle_rounds = 0 if rank > record.attempt_merit else record.idle_rounds + 1
        record.attempt_merit = max(record.attempt_merit, rank)
        record.perfect_rounds = record.perfect_rounds + 1 if module.is_perfect(figures) else 0

    def _keep(self, module: TrainingModule, rank: list[float]) -> None:
        self.record.best_merit, self.record.best_is_taught = rank, module.progress.taught
        self.record.best_weights = copy.deepcopy(module.state_dict())

    def _is_finished(self, module: TrainingModule, figures: Metrics) -> bool:
        """After a round. If an attempt is over and the training isn't, the next one begins."""
        record, progress = self.record, module.progress
        has_run_out = progress.epoch - progress.attempt_start >= module.attempt_epochs
        if not record.best_merit or self._swa is not None:  # No validation, or an average to reach.
            return has_run_out
        if record.perfect_rounds >= _PERFECT_ROUNDS:
            return True
        if not has_run_out and record.idle_rounds < module.settings.patience:
            return False
        record.attempt_merit, record.idle_rounds = [], 0
        is_last = progress.attempt + 1 >= module.attempts
        return is_last or not module.tries_again(figures, record.best_merit)

    def _log(self, trainer: Trainer, module: TrainingModule, points: dict[int, Metrics]) -> None:
        for epoch, figures in points.items():
            for logger in trainer.loggers:
                logger.log_metrics(figures, epoch)
            for name, value in figures.items():
                self.record.curves.setdefault(name, []).append((epoch, value))
        # Where callbacks such as Lightning's EarlyStopping look.
        monitored = {"loss": module.main_loss(figures)} | figures
        trainer.callback_metrics.update({k: torch.tensor(v) for k, v in monitored.items()})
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
def _validating(trainer: Any, module: TrainingModule) -> Iterator[None]:
    """Call the hooks that Lightning's own validation would. `WeightAveraging` swaps in here."""

    def call(*hooks: str) -> None:
        for hook in hooks:
            for callback in trainer.callbacks:
                if not isinstance(callback, stock.ProgressBar):  # It would look for batches.
                    getattr(callback, hook)(trainer, module)

    module.eval()
    with torch.no_grad():
        call("on_validation_start", "on_validation_epoch_start")
        yield
        call("on_validation_epoch_end", "on_validation_end")
    module.train()


class _Saver(stock.Checkpoint):
    """Saves to `folder` between rounds, and at the end to there or to memory.

    Lightning calls a `Checkpoint` after the other callbacks, so their states are up to date.
    """

    state_key = "digest"  # part of the stored format

    def __init__(
        self, folder: Path | None, digest: str, supervisor: Supervisor, callbacks: list[str]
    ):
        self.path = None if folder is None else folder / "last.ckpt"
        self.storage, self._digest, self._supervisor = _Storage(), digest, supervisor
        self._due, self._callbacks = 0.0, callbacks

    def state_dict(self) -> dict[str, Any]:
        return {"value": self._digest, "callbacks": self._callbacks}

    def latest(self) -> Checkpoint | None:
        if self.path is None or not self.path.exists():
            return self.storage.kept
        checkpoint = read_checkpoint(self.path)
        made_by = self.state_dict() | checkpoint["callbacks"].get(self.state_key, {})
        # An unfinished training may go on without a callback, such as one that failed.
        has_other_callbacks = (
            Record.of(checkpoint).finished and made_by["callbacks"] != self._callbacks
        )
        if made_by["value"] != self._digest or has_other_callbacks:
            raise InputError(
                f"{self.path} is from other data or settings, or other callbacks: choose another "
                "folder, or delete it"
            )
        return checkpoint

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if self.path is None or module.round or trainer.should_stop:
            return
        if trainer.strategy.broadcast(time.monotonic() >= self._due):
            trainer.save_checkpoint(self.path, weights_only=False)
            self._due = time.monotonic() + _SECONDS_BETWEEN_SAVES

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.global_step and not self._supervisor.diverged:
            self._supervisor.keep_late_changes(module)
            trainer.save_checkpoint(self.path or _IN_MEMORY, weights_only=False)


class _Storage(TorchCheckpointIO):
    kept: Checkpoint | None = None

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        if str(path) == _IN_MEMORY:
            self.kept = read_checkpoint(as_file(checkpoint))  # A copy, on the host.
        else:
            write_checkpoint(checkpoint, Path(path))


@contextmanager
def _restoring_process_state(
    device: torch.device, processes: int, options: TrainerOptions
) -> Iterator[None]:
    """Lightning logs, warns, and changes random states, flags, signals and the environment."""
    with ExitStack() as stack:
        stack.enter_context(keeping_random_state(device))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", module="lightning")
        for name in () if options.profiler else ("lightning.pytorch", "lightning.fabric"):
            logger = logging.getLogger(name)
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        stack.callback(
            torch.use_deterministic_algorithms,
            torch.are_deterministic_algorithms_enabled(),
            warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
        )
        stack.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        stack.callback(_restore_environment, dict(os.environ))
        handler = signal.getsignal(signal.SIGINT)
        if handler is not None and threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, handler)
        if processes > 1:  # A joblib worker's own start method is unknown to DDP's processes.
            before = multiprocessing.get_start_method(allow_none=True)
            stack.callback(multiprocessing.set_start_method, before, force=True)
            multiprocessing.set_start_method("spawn", force=True)
        yield


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)

"""Running Lightning's Trainer on a module, and leaving the caller's process as it was."""

import logging
import multiprocessing
import os
import signal
import tempfile
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import Checkpoint as LightningCheckpoints
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.callbacks import ProgressBar as LightningBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from gramnet.errors import InputError
from gramnet.run.training.checkpoint_files import Checkpoint, write_checkpoint
from gramnet.run.training.checkpoints import Checkpoints, CheckpointSaver, best_of
from gramnet.run.training.random_state import keeping_random_state
from gramnet.run.training.round_module import RoundModule
from gramnet.run.training.supervisor import Record, Supervisor
from gramnet.run.training.trainer_options import TrainerOptions

_UPDATE_HOOKS = (
    *("on_train_batch_start", "on_train_batch_end", "on_before_backward", "on_after_backward"),
    *("on_before_optimizer_step", "on_before_zero_grad"),
)


def watches_single_updates(callback: Callback) -> bool:
    hooks = {name: getattr(callback, name) for name in _UPDATE_HOOKS}
    return any(getattr(h, "__func__", h) is not getattr(Callback, n) for n, h in hooks.items())


def fit_module(
    module: RoundModule,
    device: torch.device,
    options: TrainerOptions,
    callbacks: Sequence[Callback],
    loggers: Sequence[Logger],
    digest: str,
) -> Checkpoint:
    """Train to the end, or go on from where `Checkpoints` has got. Return the last checkpoint."""
    folder = asked = next((c.folder for c in callbacks if isinstance(c, Checkpoints)), None)
    for callback in callbacks:
        if asked and isinstance(callback, ModelCheckpoint):
            if callback.dirpath is None:  # It would be ours, where best.ckpt means "trained".
                callback.dirpath = str(asked / "lightning")
            if Path(callback.dirpath).resolve() == asked.resolve():
                raise InputError(f"{asked} has gramnet's checkpoints: give ModelCheckpoint another")
    with ExitStack() as stack:
        if folder is None and module.recipe.processes > 1:  # Other processes answer by file.
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        supervisor = Supervisor(shows_progress=options.enable_progress_bar)
        saver = CheckpointSaver(folder, digest, supervisor)
        last = saver.latest()
        is_over = last is not None and _is_over(last, options)
        if is_over and asked and (asked / "best.ckpt").exists():
            warnings.warn(
                f"{asked} holds this training, finished: taking its weights", stacklevel=4
            )
        if last is None or not is_over:
            stack.enter_context(_undoing_lightning(device, quiet=options.profiler is None))
            if module.recipe.processes > 1:
                stack.enter_context(_spawning())
            resumed = None if folder is None or last is None else folder / "last.ckpt"
            try:
                everyone = [supervisor, *callbacks, saver]
                trainer = _trainer(module, device, options, everyone, loggers, saver)
                trainer.fit(module, ckpt_path=resumed, weights_only=True)
            except MisconfigurationException as error:
                raise InputError(f"trainer: {error}") from error
            except SystemExit:  # Lightning's answer to Ctrl-C and to SIGTERM.
                raise KeyboardInterrupt from None
            last = saver.latest()
            if last is None and not supervisor.diverged and module.recipe.processes == 1:
                raise InputError("training was stopped before its first update")
            if last is None or not Record.of(last).finished:
                raise InputError("training diverged: lower training.learning_rate")
    if asked is not None:
        write_checkpoint(best_of(last), asked / "best.ckpt")
    return last


def _is_over(last: Checkpoint, options: TrainerOptions) -> bool:
    counts = (last["progress"]["epoch"], last["global_step"])
    limits = zip(counts, (options.max_epochs, options.max_steps), strict=True)
    return Record.of(last).finished or any(limit and done >= limit for done, limit in limits)


def _trainer(
    module: RoundModule,
    device: torch.device,
    options: TrainerOptions,
    callbacks: list[Callback],
    loggers: Sequence[Logger],
    saver: CheckpointSaver,
) -> Trainer:
    processes = module.recipe.processes
    ours: dict[str, Any] = {
        "accelerator": device.type,
        "devices": processes,
        "strategy": "auto" if processes == 1 else "ddp_spawn_find_unused_parameters_true",
        # One job is one run, even where Slurm started it.
        "plugins": [saver.storage, LightningEnvironment()],
        "callbacks": callbacks,
        "logger": list(loggers) or False,
        "use_distributed_sampler": False,
        "enable_model_summary": False,
        "enable_checkpointing": any(isinstance(c, LightningCheckpoints) for c in callbacks),
        "enable_progress_bar": any(isinstance(c, LightningBar) for c in callbacks),
    }
    defaults: dict[str, Any] = {"max_epochs": -1, "gradient_clip_val": module.recipe.clip}
    if options.gradient_clip_algorithm and not (options.gradient_clip_val or module.recipe.clip):
        raise InputError("trainer.gradient_clip_algorithm needs training.clip, which is null")
    return Trainer(**(defaults | options.arguments | ours))


@contextmanager
def _undoing_lightning(device: torch.device, quiet: bool) -> Iterator[None]:
    """Lightning logs, warns, and changes random states, flags, signals and the environment."""
    with ExitStack() as stack:
        stack.enter_context(keeping_random_state(device))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", module="lightning")
        warnings.filterwarnings("once", ".*could not find the monitored key")
        for name in ("lightning.pytorch", "lightning.fabric") if quiet else ():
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
        yield


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)


@contextmanager
def _spawning() -> Iterator[None]:
    """A joblib worker's own start method is unknown to the processes that DDP starts."""
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("spawn", force=True)
    try:
        yield
    finally:
        multiprocessing.set_start_method(before, force=True)

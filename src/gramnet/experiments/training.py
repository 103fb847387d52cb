"""Running Lightning's Trainer on a recipe."""

import logging
import math
import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.warnings import PossibleUserWarning
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

from gramnet.encoding.encoded import Encoded, Encoder, with_next_symbols
from gramnet.encoding.symbols import SymbolEncoder
from gramnet.errors import InputError
from gramnet.experiments.classifier_settings import ClassifierSettings
from gramnet.files import replacing
from gramnet.runs.folder import RunFolder
from gramnet.training.classifier_module import Classifier
from gramnet.training.rounds import SentenceData
from gramnet.training.supervisor import Supervisor
from gramnet.training.teacher import Teaching, teach

_MOST_HINTED_SYMBOLS = 1000  # Past that, predicting them would cost more than all the rest.
_EPOCHS = range(8, 301)  # where `training.epochs` is null


def train(
    settings: ClassifierSettings,
    encoder: Encoder,
    training: Encoded,
    validation: Encoded,
    folder: RunFolder,
    board: TensorBoardLogger,
) -> None:
    """Train until the folder has its `best.ckpt`, going on from `last.ckpt` if there is one."""
    recipe = settings.training
    sequences = encoder.sequences(training.encodings, training.labels)
    held_out = None
    if validation.labels:
        held_out = encoder.sequences(validation.encodings, validation.labels)
    if recipe.epochs is None:
        epochs = math.ceil(recipe.updates / max(1, len(sequences) // recipe.batch_size))
        recipe = replace(recipe, epochs=min(max(epochs, _EPOCHS[0]), _EPOCHS[-1]))

    teaching, hint_classes = Teaching(), 0
    if recipe.hint_weight and encoder.features <= _MOST_HINTED_SYMBOLS:
        sequences, hint_classes = (
            with_next_symbols(sequences, encoder.features),
            encoder.features + 1,
        )
    if recipe.teacher and held_out is not None:
        teaching = teach(sequences, held_out, encoder.features, settings.seed)
    module = Classifier(
        asdict(settings.model),
        asdict(recipe),
        encoder.features,
        symbolic=isinstance(encoder, SymbolEncoder),
        hint_classes=hint_classes,
        teacher_states=teaching.states,
        grammatical_share=float(sequences.labels.mean()),
        seed=settings.seed,
    )
    last = folder.checkpoints / "last.ckpt"
    if last.exists():
        folder.checkpoint("last")  # Says so if it is damaged.
    supervisor = Supervisor(folder.checkpoints, held_out, teaching.accuracy)
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator=settings.torch_device().type,
            devices=recipe.processes,
            strategy="auto" if recipe.processes == 1 else "ddp_spawn_find_unused_parameters_true",
            # One job is one run, even where Slurm started it.
            plugins=[_AtomicCheckpoints(), LightningEnvironment()],
            callbacks=[supervisor, _ProgressBar(supervisor)],
            logger=board,
            max_epochs=-1,
            reload_dataloaders_every_n_epochs=0,
            use_distributed_sampler=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
            default_root_dir=folder.path,
        )
        try:
            data = SentenceData(sequences, teaching.lessons)
            trainer.fit(module, data, ckpt_path=last if last.exists() else None, weights_only=True)
        except SystemExit:  # Lightning's answer to Ctrl-C and to SIGTERM.
            raise KeyboardInterrupt from None
    if not (folder.checkpoints / "best.ckpt").exists():  # The supervisor gave up.
        raise InputError("training diverged: lower training.learning_rate")


class _AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as scratch:
            torch.save(checkpoint, scratch)


class _ProgressBar(Callback):
    """Counts epochs, where Lightning's own bar would count rounds."""

    def __init__(self, supervisor: Supervisor):
        self._supervisor = supervisor
        self._bar: Progress | None = None

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            label, bar, _, time_left = Progress.get_default_columns()
            columns = (
                label,
                bar,
                MofNCompleteColumn(),
                time_left,
                TextColumn("{task.fields[now]}"),
            )
            self._bar = Progress(*columns, console=Console(stderr=True), refresh_per_second=4)
            self._task = self._bar.add_task("training", total=module.recipe.epochs, now="")
            self._bar.start()

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if self._bar is not None:
            curves, progress = self._supervisor.record.curves, module.progress
            shown = (name for name in ("train/error", "val/balanced_accuracy") if name in curves)
            self._bar.update(
                self._task,
                completed=progress.epoch - progress.attempt_start,
                description=f"attempt {progress.attempt + 1}" if progress.attempt else "training",
                now="  ".join(f"{name} {curves[name][-1][1]:.4g}" for name in shown),
            )

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        self.on_train_end(trainer, module)

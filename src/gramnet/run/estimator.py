"""What the estimators share: training, saving and loading, and all that an experiment asks of them.

The functions at the end are the experiments' way in. They aren't methods, as those would be public.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import torch
from lightning import Callback
from lightning.pytorch.loggers import Logger, TensorBoardLogger
from sklearn.utils.validation import check_is_fitted

from gramnet.errors import InputError
from gramnet.files import as_path
from gramnet.parts import is_findable, targets
from gramnet.run.configurable import Configurable
from gramnet.run.folder import RunFolder
from gramnet.run.input_digests import digest_of, store_digests
from gramnet.run.overwriting import obstacle
from gramnet.run.settings import TrainedSettings
from gramnet.run.tensorboard import writing_board
from gramnet.run.training.checkpoint_files import Checkpoint, write_checkpoint
from gramnet.run.training.checkpoints import Checkpoints, best_of
from gramnet.run.training.fitting import fit_module
from gramnet.run.training.round_module import RoundModule
from gramnet.run.training.supervisor import Record
from gramnet.sections import checked


class PreparedData(Protocol):
    """Data that is split and encoded, with the settings that it was prepared under."""

    @property
    def settings(self) -> Any: ...

    @property
    def notes(self) -> list[str]:
        """What was read, and what was left out."""

    @property
    def identity(self) -> object:
        """What training sees, as plain values whose `repr` is the same in every process."""

    def store(self, folder: RunFolder) -> None:
        """Call `folder.begin`."""


class Estimator(Configurable):
    """A subclass's `fit` prepares its data for `_fit`. It also writes the four hooks below."""

    metrics_: dict[str, float]  # of the folder last saved or loaded
    _data: Any  # a PreparedData, once it is fitted

    @property
    def settings_(self) -> dict[str, Any]:
        """Every setting of the fit, by section."""
        return self._fitted_data.settings.model_dump()

    @property
    def curves_(self) -> dict[str, list[tuple[int, float]]]:
        """The figures of training, by name, as (epoch, value)."""
        return self._record.curves

    @property
    def notes_(self) -> list[str]:
        """What was read, and what was held out or left out."""
        return self._fitted_data.notes

    def save(self, folder: str | Path) -> None:
        """Write a run's folder, which `load` and the subcommands open. Nothing is overwritten."""
        data, run = self._fitted_data, RunFolder(as_path(folder))
        if in_the_way := obstacle(run.path):
            raise InputError(f"{in_the_way}: choose another folder")
        names = targets(data.settings.model_dump(mode="json")["model"])
        if lost := [name for name in names if not is_findable(name)]:
            warnings.warn(
                f"no import can find {lost[0]}, so this run's network will not open: give "
                "the cell as a class at the top of a module, with plain values as its settings",
                stacklevel=2,
            )
        data.store(run)
        store_digests(run.path, {"sentences": digest_of(self._given(data))})
        write_checkpoint(self._last, run.checkpoints / "last.ckpt")
        write_checkpoint(best_of(self._last), run.checkpoints / "best.ckpt")
        with writing_board(run.path) as board:
            for name, points in self.curves_.items():
                for epoch, value in points:
                    board.log_metrics({name: value}, epoch)
            self._finish(run, board)

    @classmethod
    def load(cls, folder: str | Path, *, trust: bool = False) -> Self:
        """The fitted estimator of a run's folder. `trust` lets it import what the run names."""
        run = RunFolder(as_path(folder))
        settings = cls._stored_settings(run).model_copy(update={"device": "cpu"})
        if not trust:
            run.refuse_imports(settings.model_dump(mode="json")["model"])
        model = cls._with_settings(settings)._restore(cls._stored_data(run, settings), run)
        for name, part in model.get_params().items():
            if not trust and (names := list(targets(part))):  # Fitting again would import it.
                model.set_params(**{name: f"<untrusted {names[0]}>"})
        if run.is_finished:
            model._take_results(run)
        return model

    def _module(self, data: Any, callbacks: list[Callback]) -> RoundModule:
        """The LightningModule to train on this data."""
        raise NotImplementedError

    def _adopt(self, data: Any, best: Checkpoint) -> None:
        """Set the fitted attributes, from the weights that validation chose."""
        raise NotImplementedError

    def _write_results(self, folder: RunFolder, board: TensorBoardLogger) -> list[str]:
        """Test, report and `finish_run`. Return the notes for the terminal."""
        raise NotImplementedError

    @classmethod
    def _stored_data(cls, folder: RunFolder, settings: Any) -> Any:
        """What the data's `store` wrote, under these settings."""
        raise NotImplementedError

    def _given(self, data: Any) -> object:
        """What `fit` was given, as plain values that don't depend on the seed's split."""
        return data.identity

    @classmethod
    def _stored_settings(cls, folder: RunFolder) -> Any:
        return folder.settings(cls._settings_class, cls._task)

    def _take_results(self, folder: RunFolder) -> None:
        """Those of a finished run."""
        self.metrics_ = folder.metrics()

    def _fit(self, data: PreparedData) -> Self:
        settings = data.settings
        for message in settings.without_effect:
            warnings.warn(message, stacklevel=3)
        callbacks, loggers = self._observers("callbacks"), self._observers("logger")
        # Without defaults, so that a later release's new keys leave the digest as it is.
        sections = {"seed", "model", "training", "trainer"}
        made_by = settings.model_dump(mode="json", include=sections, exclude_defaults=True)
        digest = digest_of((made_by, data.identity))
        with self._threads(settings):
            module, device = self._module(data, callbacks), settings.torch_device()
            last = fit_module(module, device, settings.trainer, callbacks, loggers, digest)
            self._adopt(data, best_of(last))
        self._data, self._last, self.metrics_ = data, last, {}
        return self

    def _restore(self, data: PreparedData, folder: RunFolder) -> Self:
        """In place of fitting, take a run's network."""
        best = folder.best_checkpoint()
        self._adopt(data, best)
        self._data, self._last, self.metrics_ = data, best, {}
        return self

    def _finish(self, folder: RunFolder, board: TensorBoardLogger) -> list[str]:
        with self._threads(self._data.settings):
            notes = self._write_results(folder, board)
        self.metrics_ = folder.metrics()
        return notes

    def __sklearn_is_fitted__(self) -> bool:
        return "_data" in vars(self)

    @property
    def _fitted_data(self) -> Any:
        check_is_fitted(self)
        return self._data

    @property
    def _record(self) -> Record:
        check_is_fitted(self)
        return Record.of(self._last)

    @staticmethod
    @contextmanager
    def _threads(settings: TrainedSettings) -> Iterator[None]:
        before = torch.get_num_threads()
        if settings.is_small:
            torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(before)


Model = TypeVar("Model", bound=Estimator)


def checked_settings(kind: type[Estimator], config: dict[str, Any]) -> Any:
    return checked(kind._settings_class, config)


def stored_settings(kind: type[Estimator], folder: RunFolder) -> Any:
    return kind._stored_settings(folder)


@contextmanager
def fitted_in(
    folder: RunFolder,
    kind: type[Model],
    data: PreparedData,
    callbacks: list[Callback],
    loggers: list[Logger],
    tell: Callable[[list[str]], None],
) -> Iterator[Model]:
    """Fit, or take the folder's network. After the block, finish the run and `tell` its notes."""
    data.store(folder)
    with writing_board(folder.path) as board:
        model = kind._with_settings(
            data.settings,
            callbacks=[Checkpoints(folder.checkpoints), *callbacks],
            logger=[board, *loggers],
        )
        yield model._restore(data, folder) if folder.is_trained else model._fit(data)
        tell(model._finish(folder, board))

"""What the estimators share: settings from a recipe, training, saving and loading."""

import difflib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import torch
from lightning import Callback
from lightning.pytorch.loggers import Logger, TensorBoardLogger
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gramnet.errors import InputError
from gramnet.estimators.recipes import recipe_names, recipe_values
from gramnet.files import as_path
from gramnet.networks.checkpoint_files import Checkpoint, write_checkpoint
from gramnet.parts import is_findable, targets
from gramnet.runs.folder import RunFolder
from gramnet.runs.input_digests import digest_of, store_digests
from gramnet.runs.overwriting import obstacle
from gramnet.runs.settings import TrainedSettings
from gramnet.runs.tensorboard import writing_board
from gramnet.sections import checked
from gramnet.training.checkpoints import best_of
from gramnet.training.fitting import fit_module
from gramnet.training.round_module import RoundModule
from gramnet.training.supervisor import Record

_SECTIONS = ("data", "model", "training")
_GENERAL = ("device", "backend", "trainer")
_OBSERVERS = {"callbacks": Callback, "logger": Logger}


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


class Estimator(BaseEstimator):
    """A setting is named as in the config, without its section: `units`, `learning_rate`."""

    _task: ClassVar[str]
    _kind: ClassVar[type[TrainedSettings]]
    _file_keys: ClassVar[frozenset[str]]  # of `data`: where experiments find what `fit` is given
    _data: Any  # a PreparedData, once it is fitted
    _loaded_automata: dict[str, bytes]  # files, by name, that saving again passes on

    def __init__(self, recipe: str, seed: int, **settings: Any):
        self.recipe, self.seed = recipe, seed
        self.set_params(**settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The recipe, the seed, and the settings that were given. `settings_` has them all."""
        return {name: vars(self)[name] for name in self._sections() if name in vars(self)}

    def set_params(self, **params: Any) -> Self:
        known = self._sections()
        for name in params.keys() - known.keys():
            close = difflib.get_close_matches(name.replace("__", ".").rpartition(".")[2], known, 1)
            hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(known)}"
            raise InputError(f"{type(self).__name__} has no setting {name}: {hint}")
        for name, value in params.items():
            setattr(self, name, value)
        return self

    @property
    def settings_(self) -> dict[str, Any]:
        """Every setting of the fit, by section."""
        return self._fitted_data.settings.model_dump()

    @property
    def curves_(self) -> dict[str, list[tuple[int, float]]]:
        """The figures of training, by name, as (epoch, value)."""
        return self._record.curves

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
        for name, content in self._loaded_automata.items():
            (run.path / name).write_bytes(content)
        store_digests(run.path, {"sentences": digest_of(self._given(data))})
        write_checkpoint(self._last, run.checkpoints / "last.ckpt")
        write_checkpoint(best_of(self._last), run.checkpoints / "best.ckpt")
        with writing_board(run.path) as board, self._threads(data.settings):
            for name, points in self.curves_.items():
                for epoch, value in points:
                    board.log_metrics({name: value}, epoch)
            self._write_results(run, board)

    @classmethod
    def load(cls, folder: str | Path, *, trust: bool = False) -> Self:
        """The fitted estimator of a run's folder. `trust` lets it import what the run names."""
        run = RunFolder(as_path(folder))
        settings = cls._stored_settings(run)
        if not trust:
            run.refuse_imports(settings.model_dump(mode="json")["model"])
        settings = settings.model_copy(update={"device": "cpu"})
        model = cls._of(settings)._restore(cls._stored_data(run, settings), run)
        for name, part in model.get_params().items():
            if not trust and (names := list(targets(part))):  # Fitting again would import it.
                model.set_params(**{name: f"<untrusted {names[0]}>"})
        model._loaded_automata = {p.name: p.read_bytes() for p in run.path.glob("automaton.*")}
        return model

    def _module(self, data: Any, callbacks: list[Callback]) -> RoundModule:
        """The LightningModule to train on this data."""
        raise NotImplementedError

    def _adopt(self, data: Any, best: Checkpoint) -> None:
        """Set the fitted attributes, from the weights that validation chose."""
        raise NotImplementedError

    def _write_results(self, folder: RunFolder, board: TensorBoardLogger) -> list[str]:
        """Test, report and `publish_metrics`. Return the notes for the terminal."""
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
        return folder.settings(cls._kind, cls._task)

    @classmethod
    def _recipe_values(cls, recipe: str) -> dict[str, Any]:
        if recipe not in (names := recipe_names(cls._task)):
            raise InputError(f"recipe={recipe!r}: choose from {', '.join(names)}")
        return recipe_values(recipe)

    @classmethod
    def _of(cls, settings: TrainedSettings, **observers: Any) -> Self:
        """The estimator that an experiment with these settings builds."""
        values = settings.model_dump()
        values["trainer"] = settings.trainer.arguments
        is_ours = settings.name in recipe_names(cls._task)
        named: dict[str, Any] = {"recipe": settings.name} if is_ours else {}
        for name, section in cls._sections().items():
            if section or name in ("seed", *_GENERAL):
                named[name] = (values[section] if section else values)[name]
        return cls(**named, **observers)

    def _settings(self) -> Any:
        """The recipe's settings with this estimator's own, for data that comes from Python."""
        values = self._recipe_values(self.recipe)
        values["data"] |= dict.fromkeys(values["data"].keys() & {"language", "cache"})
        for name, section in self._sections().items():
            if name in vars(self) and name not in ("recipe", *_OBSERVERS):
                value = vars(self)[name]
                value = value.item() if isinstance(value, np.generic) else value
                (values[section] if section else values)[name] = value
        return checked(self._kind, values)

    def _fit(self, data: PreparedData) -> Self:
        settings = data.settings
        callbacks, loggers = map(self._observers, _OBSERVERS)
        made_by = settings.model_dump(mode="json", include={"seed", "model", "training", "trainer"})
        digest = digest_of((made_by, data.identity))
        with self._threads(settings):
            module, device = self._module(data, callbacks), settings.torch_device()
            last = fit_module(module, device, settings.trainer, callbacks, loggers, digest)
            self._adopt(data, best_of(last))
        self._data, self._last, self._loaded_automata = data, last, {}
        return self

    def _restore(self, data: PreparedData, folder: RunFolder) -> Self:
        """In place of fitting, take a run's network."""
        best = folder.checkpoint("best")
        self._adopt(data, best)
        self._data, self._last, self._loaded_automata = data, best, {}
        return self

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

    def _observers(self, name: str) -> list[Any]:
        given, kind = vars(self).get(name) or [], _OBSERVERS[name]
        given = list(given.values()) if isinstance(given, Mapping) else given
        found = list(given) if isinstance(given, list | tuple) else [given]
        if wrong := [each for each in found if not isinstance(each, kind)]:
            raise InputError(f"{name}: {wrong[0]!r:.60} is not a Lightning {kind.__name__} object")
        return found

    @classmethod
    def _sections(cls) -> dict[str, str]:
        """Each setting's section in the config, or "" for none."""
        names = dict.fromkeys(("recipe", "seed", *_GENERAL, *_OBSERVERS), "")
        for section in _SECTIONS:
            keys = cls._kind.model_fields[section].annotation.model_fields  # type: ignore[union-attr]
            names |= {k: section for k in keys if section != "data" or k not in cls._file_keys}
        return names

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

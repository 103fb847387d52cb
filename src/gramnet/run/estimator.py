"""What the estimators share: their settings, training and loading. `saving.py` writes their runs.

Lightning and the report are imported where they are used, so that opening a run is quick.
"""

import difflib
import inspect
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import cache, cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self, TypeVar, cast

import numpy as np
import torch
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from gramnet.errors import InputError
from gramnet.files import as_path, config_folder
from gramnet.parts import targets
from gramnet.run.folder import AUTOMATON_KEYS, RunFolder, digest_of
from gramnet.run.settings import TrainedSettings
from gramnet.run.training.checkpoint_files import (
    Checkpoint,
    Record,
    best_of,
    is_same,
    read_checkpoint,
    restored,
)
from gramnet.sections import checked

if TYPE_CHECKING:
    from gramnet.extraction.context_free.result import GrammarExtraction
    from gramnet.run.results import Results
    from gramnet.run.terminal import Summary

Constructor = TypeVar("Constructor", bound=Callable[..., None])
Device = Literal["auto", "cpu", "cuda"]
_SECTIONS = ("data", "model", "training")
_OBSERVERS = ("callbacks", "logger")  # objects, which no config holds
_CUBLAS = "CUBLAS_WORKSPACE_CONFIG"  # Without it, products on a GPU are not deterministic.
_COMMANDS = {"classifier": "classify", "language_model": "score", "treebank": "parse"}


class Data(Protocol):
    """A task's data, split and encoded, with its settings. It is a frozen dataclass."""

    @property
    def settings(self) -> Any: ...

    @property
    def notes(self) -> list[str]:
        """What was read, and what was left out."""

    @property
    def caveat(self) -> str | None:
        """Said with every answer, if this is the built-in toy data."""

    @property
    def identity(self) -> object:
        """What training sees, as plain values whose `repr` is the same in every process."""

    @property
    def content(self) -> object:
        """All its training and validation examples, independent of the split."""

    @classmethod
    def read(cls, settings: Any) -> Self:
        """From the files that the settings name, or else the built-in data."""

    @classmethod
    def stored(cls, folder: RunFolder, settings: Any) -> Self:
        """What `store` wrote, under these settings."""

    def store(self, folder: RunFolder) -> None:
        """Call `folder.begin`."""

    def with_test_file(self) -> Self:
        """With the test set that `settings.data.test` names."""


def recipe_values(experiment: str) -> dict[str, Any]:
    """What `gramnet train experiment=NAME` would be given."""
    return deepcopy(_composed(experiment))


@cache
def _composed(experiment: str) -> dict[str, Any]:
    # `hydra.compose` would fail inside a caller's own Hydra program. Its loader shares no state.
    from hydra._internal.config_loader_impl import ConfigLoaderImpl
    from hydra._internal.utils import create_config_search_path
    from hydra.types import RunMode
    from omegaconf import OmegaConf

    loader = ConfigLoaderImpl(create_config_search_path(str(config_folder())))
    overrides = [f"experiment={experiment}", f"name={experiment}"]
    values: Any = OmegaConf.to_container(loader.load_configuration("train", overrides, RunMode.RUN))
    del values["hydra"]
    return values


def keeps_given_settings(constructor: Constructor) -> Constructor:
    """For a constructor whose signature lists the settings, with the default recipe's values.

    Only what the caller gives is kept, so every other setting follows the chosen recipe.
    """
    signature = inspect.signature(constructor)

    @wraps(constructor)
    def construct(self: "Estimator", *arguments: Any, **keywords: Any) -> None:
        self.set_params(**keywords)  # It names any that is no setting.
        bound = signature.bind(self, *arguments, **keywords)
        bound.apply_defaults()
        self.set_params(recipe=bound.arguments["recipe"], seed=bound.arguments["seed"])

    return cast(Constructor, construct)


class Estimator(BaseEstimator):
    """A subclass lists its settings in its constructor, and its `fit` hands `Data` to `_fit`.

    It also fills in the four class attributes, and writes the hooks that raise here.

    A setting that was given is an attribute. `__getattr__` looks any other up in the recipe, and
    `_settings` merges the two and checks them. So the constructor's defaults are only copies of the
    default recipe's, for `help` and editors. A test keeps them true.
    """

    _task: ClassVar[str]
    _recipes: ClassVar[Mapping[str, str]]  # each recipe's file in `conf/experiment/`
    _settings_class: ClassVar[type[TrainedSettings]]
    _data_class: ClassVar[type[Data]]

    recipe: str
    metrics_: dict[str, float]  # of the folder last saved or loaded, as far as they still hold
    _data: Any  # set by fitting or loading
    _extracted: Any = None  # the last `extract`: its `extraction`, and its `seconds`
    _measured_automaton: Any = None  # the one that `metrics_` describe
    _found_grammar: "GrammarExtraction | None" = None  # what `extract_grammar` last gave
    _stored_grammar: bytes | None = None  # a loaded run's grammar.cfg, which `save` keeps

    def _new_network(self, settings: Any) -> Any:
        """An untrained network for this data."""
        raise NotImplementedError

    def _training_module(self, data: Any, callbacks: list[Any]) -> Any:
        """The LightningModule that trains such a network."""
        raise NotImplementedError

    def _results(self, folder: RunFolder) -> "Results":
        """Test the network, and write the task's own files."""
        raise NotImplementedError

    @staticmethod
    def _summary(settings: Any, metrics: Mapping[str, float]) -> "Summary":
        """The table with which a run ends."""
        raise NotImplementedError

    def _set_fitted_attributes(self, folder: RunFolder | None) -> None:
        """Set the fitted attributes beside the network. A finished `folder` has them stored."""

    def _forget_old_weights(self) -> None:
        """Drop what the task derived from the network, since the user has changed it."""

    def _sample_answers(self) -> Any:
        """Numbers that the network gives for a few training examples."""
        raise NotImplementedError

    # Settings

    @classmethod
    @cache
    def _setting_names(cls) -> list[str]:
        """Those of our constructor, which a user's subclass may wrap in one of its own."""
        ours: Any = next(kind for kind in cls.__mro__ if "_task" in vars(kind))
        return ours._get_param_names()

    def set_params(self, **params: Any) -> Self:
        """Change settings, for the next `fit`. A new `device` also moves a fitted network at once.

        Args:
            **params: Any keywords of the constructor.

        Returns:
            This estimator.

        Example:
            model.set_params(units=32).fit(sentences, labels)
        """
        known = sorted({*self._setting_names(), *self._get_param_names()})
        if name := min(params.keys() - known, default=None):
            close = difflib.get_close_matches(name.replace("__", ".").rpartition(".")[2], known, 1)
            hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(known)}"
            raise InputError(f"{type(self).__name__} has no setting {name}: {hint}")
        if "device" in params and self.__sklearn_is_fitted__():
            settings = _on_device(self._data.settings, params["device"])
            if "network_" in vars(self):
                self.network_.to(settings.torch_device())
            self._data = replace(self._data, settings=settings)
        self.__dict__.update(params)
        return self

    def _setting_of_recipe(self, name: str) -> Any:
        if name.startswith("_") or name == "recipe" or name not in self._setting_names():
            return object.__getattribute__(self, name)  # It raises the right error.
        return None if name in _OBSERVERS else self._keywords_of_recipe()[name]

    def _keywords_of_recipe(self) -> dict[str, Any]:
        return self._keywords_of(checked(self._settings_class, self._recipe_values()))

    if not TYPE_CHECKING:  # A type checker would then let every misspelt name pass.
        __getattr__ = _setting_of_recipe

    @property
    def _given(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self._setting_names() if name in vars(self)}

    def __sklearn_clone__(self) -> Self:
        """A setting that wasn't given stays so, and follows the recipe in a search over recipes."""
        names = self._get_param_names()
        given = self._given | {name: vars(self)[name] for name in names if name in vars(self)}
        copies = {name: clone(value, safe=False) for name, value in given.items()}
        return type(self)(**{k: v for k, v in copies.items() if k in names}).set_params(**copies)

    def __dir__(self) -> list[str]:
        """scikit-learn's would evaluate every property, and some are slow or may refuse."""
        return sorted({*object.__dir__(self), *self._setting_names()})

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in self._given.items())
        return f"{type(self).__name__}({given})"

    def _recipe_values(self) -> dict[str, Any]:
        if not isinstance(self.recipe, str) or self.recipe not in self._recipes:
            raise InputError(f"recipe={self.recipe!r}: choose from {', '.join(self._recipes)}")
        values = recipe_values(self._recipes[self.recipe])
        # In Python the data is what `fit` is given, and nothing is written unasked.
        values["data"] |= dict.fromkeys(values["data"].keys() & {"language", "cache"})
        return values

    def _settings(self) -> Any:
        """The recipe's settings with this estimator's own, checked."""
        values = self._recipe_values()
        for name, given in self._given.items():
            if name not in ("recipe", *_OBSERVERS):
                section = self._section_of(name)
                value = given.item() if isinstance(given, np.generic) else given
                if name != "trainer" or value is not None:
                    (values[section] if section else values)[name] = value
        return checked(self._settings_class, values)

    @classmethod
    def _section_of(cls, name: str) -> str | None:
        fields: Any = cls._settings_class.model_fields
        return next((s for s in _SECTIONS if name in fields[s].annotation.model_fields), None)

    @classmethod
    def _keywords_of(cls, settings: TrainedSettings) -> dict[str, Any]:
        """The constructor's keywords that say what these settings do."""
        values: Any = settings.model_dump() | {"trainer": settings.trainer.arguments or None}
        names = set(cls._setting_names()) - {"recipe", *_OBSERVERS}
        sections = {name: cls._section_of(name) for name in names}
        return {name: (values[at] if at else values)[name] for name, at in sections.items()}

    @classmethod
    def _of_settings(cls, settings: Any, **observers: Any) -> Self:
        """It is given only what differs from its recipe, so the rest follows a change of recipe."""
        model = cls().set_params(seed=settings.seed)
        for recipe, experiment in cls._recipes.items():
            if experiment == settings.name:
                model.recipe = recipe
        usual = model._keywords_of_recipe()
        own = {k: v for k, v in cls._keywords_of(settings).items() if v != usual[k]}
        return model.set_params(**own, **observers)

    def _observers(self, name: str) -> list[Any]:
        """The `callbacks` or the `logger`: one object, or a list or mapping of them."""
        from lightning.pytorch import Callback
        from lightning.pytorch.loggers import Logger

        given, kind = vars(self).get(name) or [], Callback if name == "callbacks" else Logger
        given = list(given.values()) if isinstance(given, Mapping) else given
        found = list(given) if isinstance(given, list | tuple) else [given]
        if wrong := [each for each in found if not isinstance(each, kind)]:
            raise InputError(f"{name}: {wrong[0]!r:.60} is not a Lightning {kind.__name__} object")
        return found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    # Training

    def _fit(self, data: Data) -> Self:
        from gramnet.run.training.loop import fit_module

        settings = data.settings
        for message in settings.without_effect:
            warnings.warn(message, stacklevel=3)
        callbacks, loggers = map(self._observers, _OBSERVERS)
        # Without defaults, so that a later release's new keys leave the digest as it is.
        sections = {"seed", "model", "training", "trainer"}
        made_by = settings.model_dump(mode="json", include=sections, exclude_defaults=True)
        digest = digest_of((made_by, data.identity))
        device = settings.torch_device()
        if device.type == "cuda" and settings.training.processes > torch.cuda.device_count():
            raise InputError("training.processes is more than the number of GPUs; try device=cpu")
        with _computing_as(settings):
            module = self._training_module(data, callbacks)
            last = fit_module(module, device, settings.trainer, callbacks, loggers, digest)
        return self._become_fitted(data, best_of(last), last)

    def _become_fitted(
        self,
        data: Data,
        best: Checkpoint,
        last: Checkpoint,
        folder: RunFolder | None = None,
        trust: bool = True,
    ) -> Self:
        """Become fitted: by training, or from a `folder`."""
        self.__dict__.pop("network_", None)
        self._data, self._best, self._last = data, best, last
        self._untrusted = None if trust else folder
        self._has_told_caveat = False
        self._extracted = self._found_grammar = None
        finished = folder if folder and folder.is_finished else None
        self.metrics_ = finished.metrics() if finished else {}
        has_grammar = finished and "grammar/rules" in self.metrics_ and finished.grammar.exists()
        self._stored_grammar = finished.grammar.read_bytes() if finished and has_grammar else None
        self._input_digests = folder.input_digests() if folder else None
        with self._computing():
            self._set_fitted_attributes(finished)
        self._measured_automaton = getattr(self, "automaton_", None)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_data" in vars(self)

    @property
    def _fitted_data(self) -> Any:
        check_is_fitted(self)
        return self._data

    @cached_property
    def network_(self) -> Any:
        """The torch module. If you change its weights, answers and `save` use the new ones."""
        settings = self._fitted_data.settings
        if self._untrusted:
            self._untrusted.refuse_imports(settings.model_dump(mode="json")["model"])
        network = restored(lambda: self._new_network(settings), self._best)
        return network.to(settings.torch_device())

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

    @property
    def caveat(self) -> str | None:
        """None, unless it learned from built-in toy data. Its first answer gives this warning."""
        return self._fitted_data.caveat

    @property
    def _record(self) -> Record:
        check_is_fitted(self)
        return Record.of(self._last)

    def _computing(self) -> AbstractContextManager[None]:
        return _computing_as(self._data.settings)

    @contextmanager
    def _answering(self) -> Iterator[None]:
        """Around any use of the fitted network."""
        if self.caveat and not self._has_told_caveat:
            self._has_told_caveat = True
            warnings.warn(self.caveat, stacklevel=5)
        with self._computing():
            yield

    def _changed_weights(self) -> dict[str, torch.Tensor]:
        """Those that the user changed in `network_`, under their names in a checkpoint."""
        now = {f"network.{name}": each for name, each in self.network_.state_dict().items()}
        kept = self._best["state_dict"]
        return {k: deepcopy(v) for k, v in now.items() if k not in kept or not is_same(v, kept[k])}

    def _take_changed_weights(self) -> None:
        if changed := self._changed_weights():
            self._best = self._best | {"state_dict": self._best["state_dict"] | changed}
            self._found_grammar = self._stored_grammar = None
            self.metrics_ = {}
            self._forget_old_weights()

    def _keep_automaton(self, data: Data, extracted: Any) -> Any:
        """Take a new extraction, and return it. The old automaton's figures go."""
        self._data, self._extracted = data, extracted
        self.automaton_: Any = extracted.extraction.automaton
        self.metrics_ = {k: v for k, v in self.metrics_.items() if not k.startswith(AUTOMATON_KEYS)}
        return extracted.extraction

    def _keep_grammar(self, found: "GrammarExtraction") -> "GrammarExtraction":
        """Likewise for a grammar."""
        self._found_grammar = found
        self.metrics_ = {k: v for k, v in self.metrics_.items() if not k.startswith("grammar/")}
        return found

    @property
    def _origin_of_automaton(self) -> Any:
        """`_extracted`, unless the user has set `automaton_` since."""
        is_current = self._extracted and self._extracted.extraction.automaton is self.automaton_
        return self._extracted if is_current else None

    def _data_to_extract_on(self, **keywords: Any) -> Any:
        """The data, under settings that record this extraction: the recipe's, with the keywords."""
        data = self._fitted_data
        self._take_changed_weights()
        latest = data.settings.extract
        if unknown := keywords.keys() - latest.keywords:
            raise InputError(f"extract has no option {min(unknown)}")
        kind = type(latest)
        defaults = checked(kind, self._recipe_values()["extract"]).keywords
        extract = checked(kind, latest.model_dump() | defaults | keywords | {"enabled": True})
        return replace(data, settings=data.settings.model_copy(update={"extract": extract}))

    # Saving and loading

    def save(self, folder: str | Path, *, report: bool = True) -> None:
        """Write a run's folder, which `load`, `gramnet.load_run` and the subcommands open.

        Nothing is overwritten, and a save that fails leaves nothing in the way of the next.

        Args:
            folder: Where to write. It may exist, if it holds no run.
            report: Whether to write `report.html` and its pictures, which take most of the time.

        Example:
            model.save("outputs/mine")
        """
        from gramnet.run.saving import save_run

        save_run(self, as_path(folder), report)

    @classmethod
    def load(cls, folder: str | Path, *, trust: bool = False, device: Device = "auto") -> Self:
        """Open a run's folder, which may have moved, and whose data files may be gone.

        Args:
            folder: What `save` or `gramnet train` wrote.
            trust: Let the run import a cell of its author's own, which runs their code.
            device: "auto", "cpu" or "cuda", wherever the run was trained.

        Returns:
            The fitted estimator.

        Example:
            model = gramnet.Classifier.load("outputs/mine")
        """
        model = cls._opened(folder, trust, device)
        model.network_.eval()  # It is made now, so that a fault shows here.
        return model

    @classmethod
    def _opened(cls, folder: str | Path, trust: bool, device: Device = "auto") -> Self:
        run = RunFolder(as_path(folder))
        settings = _on_device(cls._stored_settings(run), device)
        model = cls._of_settings(settings)
        for name, part in model._given.items():
            if not trust and (names := list(targets(part))):  # Fitting again would import it.
                model.set_params(**{name: f"<untrusted {names[0]}>"})
        return model._restore(cls._data_class.stored(run, settings), run, trust)

    def _restore(self, data: Data, folder: RunFolder, trust: bool = True) -> Self:
        """In place of fitting, take a run's network."""
        best = best_checkpoint(folder)
        return self._become_fitted(data, best, best, folder, trust)

    @classmethod
    def _stored_settings(cls, folder: RunFolder) -> Any:
        """Reading them imports nothing. A stored run has no say in trust, or in where we cache."""
        if (task := folder.task()) != cls._task:
            command = f"gramnet {_COMMANDS[task]}, or " if task in _COMMANDS else ""
            raise InputError(
                f"{folder.path}: this is a {task} run, not a {cls._task} run: use it with {command}"
                "gramnet.load_run in Python"
            )
        with folder.reading_run() as run:
            values = run["settings"]
            values["data"] |= dict.fromkeys(values["data"].keys() & {"cache"})
            return cls._settings_class.model_validate(values | {"trust": False})


def best_checkpoint(folder: RunFolder) -> Checkpoint:
    if not folder.is_trained:
        raise InputError(f"{folder.path}: its training is unfinished: run resume={folder.path}")
    return read_checkpoint(folder.checkpoints / "best.ckpt")


def _on_device(settings: TrainedSettings, device: object) -> Any:
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"device={device!r:.60}: choose auto, cpu or cuda")
    moved = settings.model_copy(update={"device": device})
    moved.torch_device()  # It refuses a device that isn't there.
    return moved


@contextmanager
def _computing_as(settings: TrainedSettings) -> Iterator[None]:
    """Around all work with a network: torch's threads and determinism, as the settings ask."""
    with ExitStack() as afterwards:
        if settings.is_small:
            afterwards.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        if wanted := settings.trainer.deterministic:
            mode = torch.get_deterministic_debug_mode()
            afterwards.callback(torch.set_deterministic_debug_mode, mode)
            torch.set_deterministic_debug_mode("warn" if wanted == "warn" else "error")
            if _CUBLAS not in os.environ:
                afterwards.callback(os.environ.pop, _CUBLAS, None)
                os.environ[_CUBLAS] = ":4096:8"
        yield

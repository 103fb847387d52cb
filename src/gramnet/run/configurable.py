"""An estimator's keywords: the keys of a recipe's config, as scikit-learn's parameters."""

import difflib
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from lightning import Callback
from lightning.pytorch.loggers import Logger
from sklearn.base import BaseEstimator

from gramnet.errors import InputError
from gramnet.run.recipes import recipe_names, recipe_values
from gramnet.run.settings import TrainedSettings
from gramnet.sections import checked

_SECTIONS = ("data", "model", "training")
_GENERAL = ("seed", "device", "backend", "trainer")
_OBSERVERS = {"callbacks": Callback, "logger": Logger}


class Configurable(BaseEstimator):
    """A setting is named as in the config, without its section: `units`, `learning_rate`."""

    _task: ClassVar[str]
    _settings_class: ClassVar[type[TrainedSettings]]
    _file_keys: ClassVar[frozenset[str]]  # of `data`: where experiments find what `fit` is given

    def __init__(self, recipe: str, seed: int, **settings: Any):
        self.recipe, self.seed = recipe, seed
        self.set_params(**settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The recipe, the seed, and the settings that were given. `settings_` has them all."""
        return {name: vars(self)[name] for name in self._keywords() if name in vars(self)}

    def set_params(self, **params: Any) -> Self:
        known = self._keywords()
        for name in params.keys() - known:
            close = difflib.get_close_matches(name.replace("__", ".").rpartition(".")[2], known, 1)
            hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(known)}"
            raise InputError(f"{type(self).__name__} has no setting {name}: {hint}")
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def _settings(self) -> Any:
        """The recipe's settings with this estimator's own, for data that comes from Python."""
        values, sections = self._recipe_values(), self._sections()
        values["data"] |= dict.fromkeys(values["data"].keys() & {"language", "cache"})
        for name, given in self.get_params().items():
            value = given.item() if isinstance(given, np.generic) else given
            if name in sections:
                values[sections[name]][name] = value
            elif name in _GENERAL:
                values[name] = value
        return checked(self._settings_class, values)

    @classmethod
    def _with_settings(cls, settings: TrainedSettings, **observers: Any) -> Self:
        """The estimator whose keywords say what these settings do."""
        values = settings.model_dump() | {"trainer": settings.trainer.arguments}
        keywords: dict[str, Any] = {name: values[name] for name in _GENERAL}
        keywords |= {name: values[section][name] for name, section in cls._sections().items()}
        if recipe := cls._recipe_of(settings):
            keywords["recipe"] = recipe
        return cls(**keywords, **observers)

    def _observers(self, name: str) -> list[Any]:
        """The `callbacks` or the `logger`: one object, or a list or mapping of them."""
        given, kind = vars(self).get(name) or [], _OBSERVERS[name]
        given = list(given.values()) if isinstance(given, Mapping) else given
        found = list(given) if isinstance(given, list | tuple) else [given]
        if wrong := [each for each in found if not isinstance(each, kind)]:
            raise InputError(f"{name}: {wrong[0]!r:.60} is not a Lightning {kind.__name__} object")
        return found

    def _recipe_values(self) -> dict[str, Any]:
        experiments = self._experiments()
        if not isinstance(self.recipe, str) or self.recipe not in experiments:
            raise InputError(f"recipe={self.recipe!r}: choose from {', '.join(experiments)}")
        return recipe_values(experiments[self.recipe])

    @classmethod
    def _experiments(cls) -> dict[str, str]:
        """For each recipe, its file in `conf/experiment/`."""
        return {name: name for name in recipe_names(cls._task)}

    @classmethod
    def _recipe_of(cls, settings: Any) -> str | None:
        """None for a run with a name of its user's."""
        return settings.name if settings.name in cls._experiments() else None

    @classmethod
    def _keywords(cls) -> list[str]:
        return ["recipe", *_GENERAL, *_OBSERVERS, *cls._sections()]

    @classmethod
    def _sections(cls) -> dict[str, str]:
        """For each keyword that belongs to a section of the config, that section."""
        fields: Any = cls._settings_class.model_fields
        return {
            key: section
            for section in _SECTIONS
            for key in fields[section].annotation.model_fields
            if section != "data" or key not in cls._file_keys
        }

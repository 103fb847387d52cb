"""An estimator's settings, as `help`, an editor and scikit-learn see them."""

import inspect

import hydra
import pytest
from omegaconf import OmegaConf
from sklearn.base import clone

from gramnet import Classifier, InputError, LanguageModel, TreebankParser
from gramnet.files import config_folder
from gramnet.run.estimator import recipe_values

ESTIMATORS = [Classifier, LanguageModel, TreebankParser]
OF_FILES = {"train", "test", "test_share", "format", "folds", "fold", "target", "language"}
OF_FILES |= {"default_language", "strings", "max_length", "test_strings", "test_lengths"}


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_signature_shows_every_setting_with_the_default_recipes_value(kind):
    shown = {name: each.default for name, each in inspect.signature(kind).parameters.items()}
    assert kind().get_params() == shown
    settings = kind()._settings().model_dump()
    keys = {key for section in ("data", "model", "training") for key in settings[section]}
    assert {key for key in keys - OF_FILES if not key.endswith("_column")} <= set(shown)
    assert [name for name in shown if f"    {name}: " not in inspect.getdoc(kind)] == []


def test_what_is_not_given_follows_the_recipe():
    model = Classifier("window2", clip=1.0)
    assert (model.units, model.get_params()["learning_rate"], model.clip) == (20, 0.2, 1.0)
    other = clone(model).set_params(recipe="tomita")
    assert (other.units, other.clip) == (32, 1.0)
    assert Classifier("window2", units=64).units == 64  # though that is the signature's default
    assert Classifier(**model.get_params())._settings() == model._settings()
    assert repr(model) == "Classifier(clip=1.0, recipe='window2', seed=0)"


def test_a_misspelt_setting_is_named():
    with pytest.raises(InputError, match="did you mean units"):
        Classifier(unit=3)
    assert not hasattr(Classifier(), "unit")


def test_a_recipe_is_what_the_command_composes_even_inside_a_hydra_program():
    with hydra.initialize_config_dir(str(config_folder()), version_base="1.3"):
        composed = hydra.compose("train", ["experiment=window15", "name=window15"])
        assert recipe_values("window15") == OmegaConf.to_container(composed)


def test_a_subclass_may_have_a_constructor_of_its_own():
    class Mine(Classifier):
        def __init__(self, note="", **settings):
            super().__init__("tomita", **settings)
            self.note = note

    model = clone(Mine("x", epochs=1))
    assert (model.note, model._settings().training.epochs, model.units) == ("x", 1, 32)


def test_a_loaded_run_keeps_its_own_settings_and_the_rest_follow_a_new_recipe(tmp_path):
    strings = ["a " * n for n in range(1, 21)]
    fitted = Classifier("tomita", 3, epochs=1, clip=0.5).fit(strings, [True, False] * 10)
    fitted.save(tmp_path, report=False)
    loaded = Classifier.load(tmp_path)
    assert loaded.get_params() == fitted.get_params()
    wanted = Classifier("strings", 3, epochs=1, clip=0.5).get_params()
    assert loaded.set_params(recipe="strings").get_params() == wanted

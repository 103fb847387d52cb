"""What a run takes from an earlier one, under `resume` or `from_run`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gramnet.dotted_keys import dotted
from gramnet.encoding.encoded import Encoder
from gramnet.encoding.pretrained import PretrainedEncoder
from gramnet.errors import InputError
from gramnet.experiments.classifier_settings import ClassifierSettings
from gramnet.experiments.settings import checked
from gramnet.runs.corpus import Corpus, read_file
from gramnet.runs.folder import RunFolder

# Any other key made the network, or decided which sentences it may be tested on.
_MAY_CHANGE = {
    "resume": {"device"},
    "from_run": {"device", "from_run", "name", "seed", "extract"}
    | {f"data.{key}" for key in ("test", "sentence_column", "label_column", "cache")},
}


def inherit(
    config: dict[str, Any], given_keys: list[str]
) -> tuple[RunFolder, ClassifierSettings, Encoder, Corpus]:
    """The earlier run, and its settings with the keys that the command line gave."""
    if config["resume"] is not None and config["from_run"] is not None:
        raise InputError("give from_run or resume, not both")
    how = "from_run" if config["resume"] is None else "resume"
    earlier = RunFolder(Path(str(config[how])))
    stored, encoder = earlier.description()
    if "experiment" in given_keys and "name" not in given_keys and config["name"] != stored.name:
        raise InputError(f"experiment={config['name']}, but {earlier.path} ran {stored.name}")

    values, keys = stored.model_dump(), set(given_keys) - {"resume"}
    if how == "from_run":
        earlier.trained()  # Says so if there is no network to take.
        keys.add("from_run")
        if not isinstance(encoder, PretrainedEncoder):
            keys.add("extract")  # Extracting anew is what from_run is for.
    for key in keys:
        section, _, name = key.partition(".")
        if name and name in config.get(section, ()):
            values.setdefault(section, {})[name] = config[section][name]
        elif key in config:
            values[key] = config[key]
    settings = checked(ClassifierSettings, values)
    now = dotted(settings.model_dump())
    for key, before in dotted(stored.model_dump()).items():
        if now[key] != before and _MAY_CHANGE[how].isdisjoint({key, key.partition(".")[0]}):
            raise InputError(f"{key} can't change under {how}: {earlier.path} has {before}")

    corpus = earlier.corpus()
    if how == "from_run" and "data.test" in keys and settings.data.test:
        corpus = replace(corpus, test=read_file(settings.data.test, settings.data))
    if isinstance(encoder, PretrainedEncoder):
        encoder = replace(encoder, cache=settings.data.cache, device=settings.torch_device().type)
    return earlier, settings, encoder, corpus

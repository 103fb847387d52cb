"""What a run takes from an earlier one, under `resume` or `from_run`."""

import shutil
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from gramnet.data.encoders import Encoder
from gramnet.data.pretrained import PretrainedEncoder
from gramnet.errors import InputError
from gramnet.experiments.classifier_settings import ClassifierSettings
from gramnet.experiments.corpus import Corpus, load_corpus, read_file
from gramnet.experiments.folder import RunFolder
from gramnet.experiments.settings import checked

# These made the network what it is. Other keys may change under `from_run`.
_NETWORKS_KEYS = ("model", "training", "data.encoding", "data.window", "data.sliding", "data.model")
_SOURCES = ("train", "target", "language")


def inherit(
    asked: ClassifierSettings, given_keys: list[str], folder: RunFolder
) -> tuple[ClassifierSettings, Encoder, Corpus]:
    """The earlier run's settings, with the keys that the command line gave where they may change.

    The earlier run's checkpoints are copied to `folder`, unless it is the same.
    """
    earlier = RunFolder(Path(str(asked.resume or asked.from_run)))
    stored, encoder = earlier.description()
    values, new_values = stored.model_dump(), asked.model_dump()
    if asked.from_run and not isinstance(encoder, PretrainedEncoder):
        values["extract"] = new_values["extract"]  # Extracting anew is what from_run is for.
    for key in given_keys:
        *sections, name = key.split(".")
        old, new = (reduce(dict.__getitem__, sections, tree) for tree in (values, new_values))
        if name not in new or key in ("resume", "from_run") or old[name] == new[name]:
            continue
        is_fixed = asked.resume or key.startswith((*_NETWORKS_KEYS, "data.layer"))
        if is_fixed and key != "device":
            how = "resume" if asked.resume else "from_run"
            raise InputError(f"{key} can't change under {how}: {earlier.path} has {old[name]}")
        old[name] = new[name]
    if "experiment" in given_keys and asked.name not in (stored.name, values["name"]):
        raise InputError(f"experiment={asked.name}, but {earlier.path} ran {stored.name}")

    corpus = earlier.corpus()
    if asked.from_run:
        earlier.trained()  # Says so if there is no network to take.
        settings, corpus = _with_new_data(values | {"from_run": asked.from_run}, stored, corpus)
    else:
        settings = checked(ClassifierSettings, values)
    if isinstance(encoder, PretrainedEncoder):
        encoder = replace(encoder, cache=settings.data.cache, device=settings.torch_device().type)
    if earlier.checkpoints.is_dir() and earlier.path.resolve() != folder.path.resolve():
        shutil.copytree(earlier.checkpoints, folder.checkpoints, dirs_exist_ok=True)
    return settings, encoder, corpus


def _with_new_data(
    values: dict[str, Any], stored: ClassifierSettings, corpus: Corpus
) -> tuple[ClassifierSettings, Corpus]:
    """Keep the stored sentences, whose files may be gone, unless others are named."""
    old, data = stored.data.model_dump(), values["data"]
    changed = {key for key in data if data[key] != old[key]} - {"cache"}
    if changed.intersection(_SOURCES):
        data |= dict.fromkeys({*_SOURCES, "test"} - changed)
    settings = checked(ClassifierSettings, values)
    if changed - {"test", "sentence_column", "label_column"}:
        return settings, load_corpus(settings.data, settings.seed)
    if "test" in changed and settings.data.test:
        return settings, replace(corpus, test=read_file(settings.data.test, settings.data))
    return settings, corpus

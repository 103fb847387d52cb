"""What a classifier keeps in its run's folder: sentences, encoder, target and network."""

import json
from dataclasses import asdict, fields, replace
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from gramnet.automata.dfa import Automaton
from gramnet.files import write_text
from gramnet.nn.network import Network
from gramnet.run.folder import RunFolder
from gramnet.run.training.checkpoint_files import Checkpoint, restored
from gramnet.tasks.classifier.corpus import Corpus
from gramnet.tasks.classifier.encoded import Encoded, Encoder
from gramnet.tasks.classifier.familiarity import Familiarity
from gramnet.tasks.classifier.pretrained import PretrainedEncoder
from gramnet.tasks.classifier.settings import ClassifierSettings
from gramnet.text.examples import Example
from gramnet.text.symbols import SymbolEncoder

_SPLITS = ("train", "validation", "test")
_ENCODER: TypeAdapter[Encoder] = TypeAdapter(Annotated[Encoder, Field(discriminator="kind")])
_FAMILIARITY = "familiarity.json"


def store_classifier(
    folder: RunFolder, settings: ClassifierSettings, encoder: Encoder, corpus: Corpus
) -> None:
    data: dict[str, Any] = {"origin": corpus.origin, "labels": corpus.label_names}
    for name in _SPLITS:
        data[name] = [list(vars(example).values()) for example in getattr(corpus, name)]
    if corpus.target is not None:
        corpus.target.save(folder.path / "target.json")
    folder.begin(settings, asdict(encoder), data)


def stored_settings(folder: RunFolder) -> ClassifierSettings:
    """To train with: format 1's patience is in today's rounds."""
    settings = folder.settings(ClassifierSettings, "classifier")
    with folder.description() as run:
        if run["version"] > 1 or not (settings.may_fuse and settings.data.validation_share):
            return settings
    recipe, sentences = settings.training, stored_corpus(folder).train
    train = Encoded.of(sentences, stored_encoder(folder)).without_contradictions(by_vote=False)
    rounds = recipe.rounds_in_one_of_format_1(len(train.labels))
    recipe = recipe.model_copy(update={"patience": recipe.patience * rounds})
    return settings.model_copy(update={"training": recipe})


def stored_encoder(folder: RunFolder, cache: str | None = None, device: str = "cpu") -> Encoder:
    """Where a pretrained model's vectors are made and cached is up to whoever opens the run."""
    with folder.description() as run:
        encoder = _ENCODER.validate_python(run["encoder"])
    if isinstance(encoder, PretrainedEncoder):
        return replace(encoder, cache=cache, device=device)
    return encoder


def stored_corpus(folder: RunFolder) -> Corpus:
    target_path = folder.path / "target.json"
    target = Automaton.load(target_path) if target_path.exists() else None
    with folder.reading("data.json") as data:
        train, validation, test = ([Example(*row) for row in data[name]] for name in _SPLITS)
        bad, good = data.get("labels", (False, True))
        return Corpus(train, validation, test, data["origin"], target, label_names=(bad, good))


def store_familiarity(folder: RunFolder, familiarity: Familiarity) -> None:
    values = {field.name: getattr(familiarity, field.name) for field in fields(familiarity)}
    write_text(folder.path / _FAMILIARITY, json.dumps(values))


def stored_familiarity(folder: RunFolder) -> Familiarity | None:
    """Runs of format 1 have none."""
    if not (folder.path / _FAMILIARITY).exists():
        return None
    with folder.reading(_FAMILIARITY) as values:
        return TypeAdapter(Familiarity).validate_python(values)


def stored_network(settings: ClassifierSettings, encoder: Encoder, best: Checkpoint) -> Network:
    symbolic = isinstance(encoder, SymbolEncoder)
    return restored(lambda: Network(settings.model, encoder.features, symbolic), best)

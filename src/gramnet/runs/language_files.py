"""A language model's sentences, and what it keeps in its run's folder."""

from dataclasses import asdict, dataclass, field, replace

import numpy as np
from pydantic import TypeAdapter

from gramnet.data.elman import elman_sentences
from gramnet.data.reading import read_unlabelled
from gramnet.encoding.symbols import SymbolEncoder
from gramnet.errors import InputError
from gramnet.runs.folder import RunFolder
from gramnet.runs.language_settings import LanguageSettings, TextSettings

_BUILT_IN_SENTENCES = 5000


@dataclass(frozen=True)
class Texts:
    origin: str
    train: list[str]
    validation: list[str]
    test: list[str]
    pairs: list[tuple[str, str]] = field(default_factory=list)  # (good, bad), to test on
    categories: list[str] = field(default_factory=list)  # each pair's, by `data.group_column`
    readings: list[str] = field(default_factory=list)  # how each file was read

    def tested_on(self, data: TextSettings) -> "Texts":
        assert data.test is not None
        found = read_unlabelled(data.test, **data.columns, group_column=data.group_column)
        if data.group_column and not found.pairs:
            raise InputError(f"{data.test}: data.group_column needs a minimal pair on each row")
        readings = [*self.readings, found.description]
        return replace(
            self,
            test=found.sentences,
            pairs=found.pairs,
            categories=found.categories,
            readings=readings,
        )


def load_texts(data: TextSettings, seed: int) -> Texts:
    if data.train:
        found = read_unlabelled(data.train, **data.columns)
        sentences, origin, readings = found.sentences, data.train, [found.description]
    else:
        sentences, readings = elman_sentences(_BUILT_IN_SENTENCES, seed), []
        origin = "a small generated language, in the manner of Elman (1990)"
    test: list[str] = []
    if not data.test:
        sentences, test = held_out(sentences, data.test_share, seed, origin)
    train, validation = held_out(sentences, data.validation_share, seed, origin)
    texts = Texts(origin, train, validation, test, readings=readings)
    return texts.tested_on(data) if data.test else texts


def held_out(
    sentences: list[str], share: float, seed: int, origin: str
) -> tuple[list[str], list[str]]:
    """(kept, held out). Equal sentences may fall on both sides: how often one comes matters."""
    if len(sentences) < 2:
        raise InputError(f"{origin}: too few sentences to hold some out")
    count = min(max(1, round(share * len(sentences))), len(sentences) - 1)
    is_held = np.random.default_rng(seed).permutation(len(sentences)) < count
    column = np.array(sentences, object)
    return column[~is_held].tolist(), column[is_held].tolist()


def store_texts(
    folder: RunFolder, settings: LanguageSettings, encoder: SymbolEncoder, texts: Texts
) -> None:
    data = {name: value for name, value in vars(texts).items() if name != "readings"}
    folder.begin(settings, asdict(encoder), data)


def stored_texts(folder: RunFolder) -> tuple[Texts, SymbolEncoder]:
    with folder.description() as run:
        encoder = TypeAdapter(SymbolEncoder).validate_python(run["encoder"])
    with folder.reading("data.json") as data:
        return TypeAdapter(Texts).validate_python(data), encoder

"""A language model's sentences, from files or generated, and their split."""

from dataclasses import dataclass, field, replace

import numpy as np

from gramnet.errors import InputError
from gramnet.tasks.language_model.settings import TextSettings
from gramnet.text import elman
from gramnet.text.reading import read_unlabelled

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
        sentences, readings = elman.elman_sentences(_BUILT_IN_SENTENCES, seed), []
        origin = elman.NAME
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

"""What a caller asks of the parser, checked once."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.grammar.reading import split_words
from gramnet.parser.boltzmann.preferences import Biases, Couplings

MAX_WORDS = 200
MAX_READINGS = 20

Sentence = str | Sequence[str]


class Request(NamedTuple):
    marginals: bool
    readings: bool
    biases: Biases
    couplings: Couplings
    seed: int

    @classmethod
    def of(
        cls,
        marginals: bool = False,
        readings: bool = False,
        biases: Biases | None = None,
        couplings: Couplings | None = None,
        seed: int = 0,
    ) -> "Request":
        seed = whole_number(int(seed) if isinstance(seed, bool) else seed, "the seed", least=0)
        return cls(marginals, readings, _strengths(biases), _strengths(couplings), seed)

    @property
    def trees(self) -> int:
        """How many of the likeliest are wanted."""
        return MAX_READINGS if self.marginals or self.readings else 1

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def _strengths(given: Any) -> dict:
    if hasattr(given, "items"):
        return dict(given.items())
    if given is None or (isinstance(given, Sequence) and not given):
        return {}
    raise InputError(f"biases and couplings are dicts of strengths, not {given!r:.60}")


def sentence_text(sentence: Sentence) -> str:
    if isinstance(sentence, str):
        return sentence
    try:
        if not isinstance(sentence, Set | Mapping | bytes):
            return " ".join(sentence)
    except TypeError:
        pass
    raise InputError(f"a sentence is text or a list of words as text, not {sentence!r:.60}")


def sentence_words(sentence: Sentence) -> list[str]:
    words = split_words(sentence_text(sentence))
    if len(words) > MAX_WORDS:
        raise InputError(f"{len(words):,} words, more than the limit of {MAX_WORDS}")
    return words

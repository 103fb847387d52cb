"""Words as the network reads them: their spelling, and a language model's vectors."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import cycle

import numpy as np
import torch

from gramnet.nn.pretrained import full_name, load_frozen_model
from gramnet.sequences import Sequences

SLOTS = 9  # features of a word: itself, its shape, three prefixes and four suffixes
MAX_FEATURES = 40_000
_USUAL_HEIGHT = 2 / 3  # of a language model's layer: syntax shows best in the middle ones
_DIGIT = re.compile(r"\d")

_PLAIN = {
    **{"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"},
    **{"``": "“", "''": "”"},
}


def plain(word: str) -> str:
    """Without the Penn Treebank's escapes, so that `-LRB-` and `(` are one word."""
    return _PLAIN.get(word) or word.replace("\\/", "/").replace("\\*", "*").replace("’", "'")


def plain_words(sentence: Sequence[str]) -> list[str]:
    """Straight double quotes open and close by turns, as the Penn Treebank's two kinds do."""
    quotes = cycle("“”")
    return [next(quotes) if word == '"' else plain(word) for word in sentence]


def zeroed(word: str) -> str:
    """With 0 for each digit."""
    return _DIGIT.sub("0", word)


@dataclass(frozen=True)
class Spelling:
    """A word as the numbers of its features, so that a new word is known by its spelling.

    Numbers below SLOTS stand for an unknown feature, one for each slot.
    """

    features: tuple[str, ...]

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]]) -> "Spelling":
        """Keep the words that occur twice or more, and the affixes and shapes of two or more."""
        words = Counter(word for sentence in sentences for word in plain_words(sentence))
        counts, words_with = Counter[str](), Counter[str]()
        for word, count in words.items():
            counts.update(dict.fromkeys(features := _features(word), count))
            words_with.update(features[1:])  # The first is the word itself.
        common = [f for f, count in counts.most_common() if count > 1 and words_with[f] != 1]
        return cls(tuple(common[:MAX_FEATURES]))

    def __len__(self) -> int:
        return SLOTS + len(self.features)

    def encode(self, sentences: Sequence[Sequence[str]]) -> Sequences:
        """Each sentence's features, [words, SLOTS]."""
        rows: dict[str, int] = {}  # of the table, which has one for each different word
        words = [rows.setdefault(word, len(rows)) for s in sentences for word in plain_words(s)]
        table = [list(map(self._numbers.get, _features(word), range(SLOTS))) for word in rows]
        values = np.array(table, np.int64).reshape(-1, SLOTS)[words]
        return Sequences.of_flat(values, [len(sentence) for sentence in sentences])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {feature: number for number, feature in enumerate(self.features, SLOTS)}


def _features(word: str) -> list[str]:
    """Runs store these as text, so they are part of the stored format."""
    lower = zeroed(word.lower())
    shape = _shape("".join(["A" if c.isupper() else "a" if c.isalpha() else c for c in word]))
    prefixes = f"2 {lower[:1]}", f"3 {lower[:2]}", f"4 {lower[:3]}"
    suffixes = f"5 {lower[-1:]}", f"6 {lower[-2:]}", f"7 {lower[-3:]}", f"8 {lower[-4:]}"
    return [f"0 {lower}", f"1 {shape}", *prefixes, *suffixes]


@lru_cache(maxsize=4096)
def _shape(kinds: str) -> str:
    """Runs of one kind of character are cut to two, so that Abcg5 is Aaa0."""
    return re.sub(r"(.)\1+", r"\1\1", zeroed(kinds))


@dataclass(frozen=True)
class WordVectors:
    """Which layer of which frozen language model gives each word a vector."""

    model: str
    layer: int
    width: int
    fingerprint: str

    @classmethod
    def of(cls, name: str, layer: int | None) -> "WordVectors":
        frozen = load_frozen_model(full_name(name))
        layer = frozen.layer(layer, _USUAL_HEIGHT)
        return cls(frozen.name, layer, frozen.width, frozen.fingerprint)

    def encode(
        self, sentences: Sequence[Sequence[str]], device: torch.device, cache: str | None = None
    ) -> Sequences:
        """[words, width] in half precision. `cache` is a folder that keeps them between runs."""
        frozen = load_frozen_model(self.model, self.fingerprint)
        compute = partial(frozen.word_vectors, [*map(plain_words, sentences)], self.layer, device)
        vectors = frozen.cached(cache, ["words", self.layer, sentences], compute)
        return Sequences.of_flat(vectors.numpy(), [len(words) for words in sentences])

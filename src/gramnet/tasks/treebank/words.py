"""Words as the network reads them: the numbers of their spelling's features."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle

import numpy as np

from gramnet.sequences import Sequences

SLOTS = 9  # features of a word: itself, its shape, three prefixes and four suffixes
MAX_FEATURES = 40_000
_LEAST_WORDS = 2  # An affix or a shape must occur in so many different words.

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


@dataclass(frozen=True)
class Spelling:
    """A word as the numbers of its features, so that a new word is known by its spelling.

    Numbers below SLOTS stand for an unknown feature, one for each slot.
    """

    features: tuple[str, ...]

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]]) -> "Spelling":
        """Keep the features that occur twice or more in a treebank's sentences."""
        words = Counter(word for sentence in sentences for word in plain_words(sentence))
        tokens: Counter[str] = Counter()
        types: Counter[str] = Counter()
        for word, count in words.items():
            whole, *others = _features(word)
            tokens.update(dict.fromkeys([whole, *others], count))
            types.update({whole: _LEAST_WORDS, **dict.fromkeys(others, 1)})
        common = [f for f, count in tokens.most_common() if count > 1 and types[f] >= _LEAST_WORDS]
        return cls(tuple(common[:MAX_FEATURES]))

    def __len__(self) -> int:
        return SLOTS + len(self.features)

    def encode(self, sentences: Sequence[Sequence[str]]) -> Sequences:
        """Each sentence's features, [words, SLOTS]."""
        sentences = [plain_words(sentence) for sentence in sentences]
        rows = {
            word: [self._numbers.get(feature, slot) for slot, feature in enumerate(_features(word))]
            for word in {word for sentence in sentences for word in sentence}
        }
        values = np.array([rows[word] for sentence in sentences for word in sentence], np.int64)
        return Sequences.of_flat(values.reshape(-1, SLOTS), [len(s) for s in sentences])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {feature: number for number, feature in enumerate(self.features, SLOTS)}


def _features(word: str) -> list[str]:
    """Runs store these as text, so they are part of the stored format."""
    kinds = "".join("A" if c.isupper() else "a" if c.isalpha() else c for c in word)
    shape = re.sub(r"(.)\1+", r"\1\1", re.sub(r"\d", "0", kinds))  # Abcg5 is Aaa0
    lower = re.sub(r"\d", "0", word.lower())
    affixes = [lower[:size] for size in (1, 2, 3)] + [lower[-size:] for size in (1, 2, 3, 4)]
    return [f"{slot} {text}" for slot, text in enumerate([lower, shape, *affixes])]

"""From a sentence to the network's input: cutting it into words, and numbering their spelling."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, pairwise

import numpy as np
from nltk.tokenize import NLTKWordTokenizer

from gramnet.errors import InputError
from gramnet.sequences import Sequences

SLOTS = 9  # features of a word: itself, its shape, three prefixes and four suffixes
MAX_FEATURES = 40_000
_LEAST_WORDS = 2  # An affix or a shape must occur in so many different words.

_PLAIN = {
    **{"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"},
    **{"``": "“", "''": "”"},
}

_JOINERS = "-/–—"
_APART = re.compile(r"[.,;:?!%$()\[\]“”]|'s|n't")
_OFTEN_APART = frozenset({"-", "--", "/", "..."})  # in ordinary text too, so all count as one
_ATTACHED = re.compile(r"""[(\["“]\w.*|.*[\w)\]%][,;:?!)\]"”]+\.?""")
_CLITIC = re.compile(r"\w+(n['’]t|['’](s|re|ve|ll|d|m))")
# NLTK cuts at these signs in AT&T, US$ and '90s, which the Penn Treebank keeps whole. So they pass
# through it as noncharacters.
_WITHIN_A_WORD = re.compile(r"(?<=\w)&(?=\w)|(?<=[A-Z])\$|(?<!\S)'(?=\d0s\b)")
_SIGNS, _STAND_INS = "&$'", "\ufdd0\ufdd1\ufdd2"
_HIDE, _SHOW = str.maketrans(_SIGNS, _STAND_INS), str.maketrans(_STAND_INS, _SIGNS)
_BEFORE_AN_AMOUNT = re.compile(r"(?:(?<=[£€¥])|(?<=[A-Z]\$))(?=\d)")
_INITIALS = re.compile(r"[^\W\d]{1,2}(\.[^\W\d])+\.")  # U.K., a.m., Ph.D.
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese characters: scripts without spaces.
_UNSPACED = "[\u0e01-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\uff66-\uff9f]"
# Signs of several such words run together: no space at all, a stop attached, or a very long run.
_RUN_TOGETHER = re.compile(rf"^\S{{2,}}$|{_UNSPACED}[。、，！？]|{_UNSPACED}{{25}}")


def plain(word: str) -> str:
    """Without the Penn Treebank's escapes, so that `-LRB-` and `(` are one word."""
    return _PLAIN.get(word) or word.replace("\\/", "/").replace("\\*", "*").replace("’", "'")


def plain_words(sentence: Sequence[str]) -> list[str]:
    """Straight double quotes open and close by turns, as the Penn Treebank's two kinds do."""
    quotes = cycle("“”")
    return [next(quotes) if word == '"' else plain(word) for word in sentence]


@dataclass(frozen=True)
class Tokeniser:
    """The Penn Treebank's conventions, from NLTK, and this treebank's own for hyphens and stops."""

    separate: str  # the joiners that are mostly words of their own
    prefixes: tuple[str, ...]  # that keep their joiner all the same, such as anti-
    abbreviations: tuple[str, ...] = ()  # words that end in their own stop, such as Inc.
    repeats_stop: bool = True  # whether a sentence that ends in one has another stop after it

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]]) -> "Tokeniser":
        """Learn the conventions from a treebank's sentences."""
        joined: Counter[str] = Counter()  # by a word's first piece, with its joiner
        apart: Counter[str] = Counter()
        for sentence in sentences:
            for before, word in pairwise(["", *sentence]):
                if len(word) == 1 and word in _JOINERS:
                    apart[before.lower() + word] += 1
                elif found := re.match(rf"\w+[{_JOINERS}](?=\w)", plain(word).lower()):
                    joined[found[0]] += 1
        lead = dict.fromkeys(_JOINERS, 0)
        for piece in apart | joined:
            lead[piece[-1]] += apart[piece] - joined[piece]
        separate = "".join(joiner for joiner in _JOINERS if lead[joiner] > 0)
        prefixes = sorted(piece for piece in joined - apart if piece[-1] in separate)

        counts = Counter(word for sentence in sentences for word in sentence)
        stopped = {word for word in counts if word.endswith(".") and word[-2:-1].isalpha()}
        abbreviations = {word for word in stopped if counts[word] > counts[word[:-1]]}
        ends = [["", *sentence][-2:] for sentence in sentences if sentence]
        repeated = sum(before in abbreviations and last == "." for before, last in ends)
        alone = sum(last in abbreviations for _, last in ends)
        return cls(separate, tuple(prefixes), tuple(sorted(abbreviations)), repeated >= alone)

    def words(self, text: str) -> list[str]:
        """The words of one sentence. Text that has been tokenised is only split at spaces."""
        _check_spaced(text)
        if _is_tokenised(text.split()):
            return text.split()
        text = text.replace("’", "'").replace("…", "...")
        text = re.sub(r"(^| )['‘](?=[^\W\d].*\S'(\W|$))", r"\1` ", text)
        text = _BEFORE_AN_AMOUNT.sub(" ", text)
        text = _WITHIN_A_WORD.sub(lambda sign: sign[0].translate(_HIDE), text)
        tokens = [token.translate(_SHOW) for token in NLTKWordTokenizer().tokenize(text)]
        for at, (before, token) in enumerate(pairwise(tokens)):
            # NLTK takes the last stop for the sentence's alone, even that of U.S.
            word = before + token
            if token == "." and (word in self.abbreviations or _INITIALS.fullmatch(word)):
                tokens[at : at + 2] = [word, "."] if self.repeats_stop else [word]
                break
        return [word for token in tokens for word in self._pieces(token)]

    def _pieces(self, token: str) -> list[str]:
        """Cut at the joiners that this treebank takes for words."""
        if not self.separate or plain(token) != token or "://" in token or token == "--":
            return [token]
        pieces: list[str] = []
        for piece in filter(None, re.split(f"([{self.separate}])", token)):
            if "".join(pieces[-2:]).lower() in self.prefixes:
                piece = pieces.pop(-2) + pieces.pop() + piece
            pieces.append(piece)
        return pieces


def _is_tokenised(chunks: list[str]) -> bool:
    """Whether more punctuation stands apart than is attached to a word."""
    apart = sum(bool(_APART.fullmatch(plain(chunk))) for chunk in chunks)
    apart += not _OFTEN_APART.isdisjoint(chunks)
    attached = sum(bool(_ATTACHED.fullmatch(chunk) or _CLITIC.fullmatch(chunk)) for chunk in chunks)
    attached += bool(chunks and re.search(r"[^.]\.$", chunks[-1]))
    return apart > attached


def _check_spaced(text: str) -> None:
    letters = sum(map(str.isalpha, text))
    if 2 * len(re.findall(_UNSPACED, text)) > letters and _RUN_TOGETHER.search(text):
        raise InputError(
            f"{text!r:.40} is not cut into words. Put spaces between them as the treebank would, "
            "with a segmenter such as MeCab or jieba, or give a list of words"
        )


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

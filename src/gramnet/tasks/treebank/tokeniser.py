"""Cutting an ordinary sentence into words as a treebank does."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from nltk.tokenize import NLTKWordTokenizer

from gramnet.grammar.reading import split_words
from gramnet.tasks.treebank.spelling import plain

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


@dataclass(frozen=True)
class Tokeniser:
    """The Penn Treebank's conventions, from NLTK, and this treebank's own for hyphens."""

    separate: str  # the joiners that are mostly words of their own
    prefixes: tuple[str, ...]  # that keep their joiner all the same, such as anti-

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]]) -> "Tokeniser":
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
        return cls(separate, tuple(sorted(p for p in joined - apart if p[-1] in separate)))

    def words(self, text: str) -> list[str]:
        """Text that has been tokenised, as its spaced punctuation shows, is left as it is."""
        chunks = split_words(text)
        apart = sum(bool(_APART.fullmatch(plain(chunk))) for chunk in chunks)
        apart += not _OFTEN_APART.isdisjoint(chunks)
        attached = sum(bool(_ATTACHED.fullmatch(chunk)) for chunk in chunks)
        attached += bool(chunks and re.search(r"[^.]\.$", chunks[-1]))
        attached += sum(bool(_CLITIC.fullmatch(chunk)) for chunk in chunks)
        if apart > attached:
            return chunks
        text = " ".join(chunks).replace("’", "'").replace("…", "...")
        text = re.sub(r"(^| )['‘](?=[^\W\d].*\S'(\W|$))", r"\1` ", text)
        text = _BEFORE_AN_AMOUNT.sub(" ", text)
        text = _WITHIN_A_WORD.sub(lambda sign: sign[0].translate(_HIDE), text)
        tokens = [token.translate(_SHOW) for token in NLTKWordTokenizer().tokenize(text)]
        return [word for token in tokens for word in self._pieces(token)]

    def _pieces(self, token: str) -> list[str]:
        if not self.separate or plain(token) != token or "://" in token or token == "--":
            return [token]
        pieces: list[str] = []
        for piece in filter(None, re.split(f"([{self.separate}])", token)):
            if "".join(pieces[-2:]).lower() in self.prefixes:
                piece = pieces.pop(-2) + pieces.pop() + piece
            pieces.append(piece)
        return pieces

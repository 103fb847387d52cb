"""Sentences as symbols of a learned alphabet, for a network with an embedding."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Literal

from torch import Tensor

from gramnet.errors import InputError
from gramnet.nn.network import Network, score
from gramnet.sequences import Sequences
from gramnet.text.english.fine_tags import fine_tags
from gramnet.text.english.tagging import tagged_words
from gramnet.text.examples import MAX_SYMBOLS
from gramnet.text.sentences import MAX_SENTENCE_WORDS, Listed, tidied

Encoding = tuple[str, ...]
TAG = re.compile(r"(N|NAME|V|ADJ|ADV|NUM)(\.[a-z0-9.]+)?")
STOPS = ".?!"
STOPPED = re.compile(rf".*\w[{STOPS}]")


@dataclass(frozen=True)
class SymbolEncoder:
    """`symbols` splits text into words or characters; `tags` tags all but English function words.

    A symbol outside the alphabet is read as `unknown`, whose vector is zero. Where `unknown` is
    None the alphabet is closed, and a string with such a symbol is rejected.
    """

    kind: Literal["symbols", "tags"]
    alphabet: tuple[str, ...] = ()
    unknown: str | None = None
    split: Literal["words", "characters"] = "words"
    tagger: int = 1  # the version; runs of format 1 don't name it
    splits_stop: bool = False  # a final . ? or ! from its word, unless the alphabet has them as one

    @property
    def features(self) -> int:
        return len(self.alphabet) + (self.unknown is None)  # The last row is always the zero one.

    def encodings(self, text: str) -> list[Encoding]:
        if self._tags(text):
            return [fine_tags(text, self.tagger)]
        known = self._spellings
        return [tuple(known.get(w) or known.get(tidied(w), w) for w in self.words(text))]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Text is tidied and lists are not, so a symbol is also known by its tidied spelling."""
        return {tidied(s): s for s in self.alphabet} | {s: s for s in self.alphabet}

    def _tags(self, text: str) -> bool:
        """Text that is in the alphabet's symbols already, with a tag among them, is its own."""
        if self.kind != "tags":
            return False
        words = text.split()
        return not (any(map(TAG.fullmatch, words)) and set(words) <= set(self.alphabet))

    def words(self, text: str) -> list[str]:
        """The word behind each symbol."""
        if self._tags(text):
            return [word.text for word in tagged_words(text, self.tagger)]
        if isinstance(text, Listed):
            return list(text.symbols)
        if self.split == "words":
            words = text.split()
            last = words[-1] if words and self.splits_stop else ""
            is_stopped = STOPPED.fullmatch(last) and last not in self.alphabet
            return [*words[:-1], last[:-1], last[-1]] if is_stopped else words
        characters = list("".join(text.split()))
        if len(characters) > MAX_SENTENCE_WORDS:
            raise InputError(
                f"the sentence that starts {text[:20]!r} is longer than the limit of "
                f"{MAX_SENTENCE_WORDS} characters"
            )
        return characters

    def fitted(self, encodings: Sequence[Encoding]) -> "SymbolEncoder":
        """Add these encodings' symbols to the alphabet."""
        counts = Counter(chain.from_iterable(encodings))
        alphabet = tuple(sorted({*self.alphabet, *counts}))
        if len(alphabet) > MAX_SYMBOLS:
            raise InputError(
                f"the data hold {len(alphabet):,} different symbols, past the limit of "
                f"{MAX_SYMBOLS:,}: use data.split=characters, or experiment=sentences"
            )
        # A symbol seen once suggests that there are more to come (Good 1953).
        is_open = self.kind == "tags" or (not self.alphabet and 1 in counts.values())
        if not is_open:
            return replace(self, alphabet=alphabet)
        unknown = "<unk>"
        while unknown in counts:
            unknown = f"<{unknown}>"
        return replace(self, alphabet=(*alphabet, unknown), unknown=unknown)

    def sequences(self, encodings: Sequence[Encoding]) -> Sequences:
        index = {symbol: number for number, symbol in enumerate(self.alphabet)}
        zero_row = self.features - 1
        rows = [[index.get(symbol, zero_row) for symbol in encoding] for encoding in encodings]
        return Sequences.of(rows)

    def steps(self, encoding: Encoding) -> Encoding:
        """A name for what the network reads at each step."""
        return encoding

    def recogniser(self, network: Network) -> "_SymbolRecogniser":
        return _SymbolRecogniser(network)


def refuse_unspaced(texts: Sequence[str], origin: str, experiment: str = "strings") -> None:
    """Split at spaces, text that has next to none would give one new symbol a sentence."""
    long = [text for text in set(texts) if len(text) > 1 and not isinstance(text, Listed)]
    unspaced = [text for text in long if " " not in text]
    counts = Counter(word for text in long for word in text.split())
    is_new = 2 * sum(counts[text] == 1 for text in unspaced) > len(unspaced)
    if is_new and 2 * len(unspaced) > len(long):
        raise InputError(
            f"{origin}: most sentences have no spaces, such as {min(unspaced)[:30]!r}, so each "
            "would be one symbol. To read a character a symbol, use "
            f'experiment={experiment} data.split=characters (in Python: recipe="strings", '
            'split="characters"). If they are single words, say data.split=words'
        )


class _SymbolRecogniser:
    def __init__(self, network: Network):
        self._network = network

    def start(self) -> Tensor:
        return self._network.start()

    def step(self, states: Tensor, symbols: Tensor) -> Tensor:
        return self._network.step(states, symbols)

    def verdict(self, states: Tensor) -> Tensor:
        return score(self._network.potentials(states)) > 0.5

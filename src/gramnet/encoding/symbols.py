"""Sentences as symbols of a learned alphabet, for a network with an embedding."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

from torch import Tensor

from gramnet.english.fine_tags import fine_tags
from gramnet.english.tagging import tagged_words
from gramnet.errors import InputError
from gramnet.extraction.recogniser import Recogniser
from gramnet.networks.batch import Sequences
from gramnet.networks.classifier import Network, score

Encoding = tuple[str, ...]
MAX_SYMBOLS = 10_000


@dataclass(frozen=True)
class SymbolEncoder:
    """`symbols` splits text at spaces; `tags` keeps English function words and tags the rest.

    A symbol outside the alphabet is read as `unknown`, whose vector is zero. Where `unknown` is
    None the alphabet is closed, and a string with such a symbol is rejected.
    """

    kind: Literal["symbols", "tags"]
    alphabet: tuple[str, ...] = ()
    unknown: str | None = None

    @property
    def features(self) -> int:
        return len(self.alphabet) + (self.unknown is None)  # The last row is always the zero one.

    def encodings(self, text: str) -> list[Encoding]:
        return [fine_tags(text) if self.kind == "tags" else tuple(text.split())]

    def words(self, text: str) -> list[str]:
        return [word.text for word in tagged_words(text)] if self.kind == "tags" else text.split()

    def fitted(self, encodings: Sequence[Encoding]) -> "SymbolEncoder":
        """Add these encodings' symbols to the alphabet."""
        counts = Counter(chain.from_iterable(encodings))
        alphabet = tuple(sorted({*self.alphabet, *counts}))
        if len(alphabet) > MAX_SYMBOLS:
            raise InputError(
                f"the data hold {len(alphabet):,} different symbols, past the limit of "
                f"{MAX_SYMBOLS:,}: separate symbols by spaces, or use experiment=sentences"
            )
        # A symbol seen once suggests that there are more to come (Good 1953).
        is_open = self.kind == "tags" or (not self.alphabet and 1 in counts.values())
        if not is_open:
            return replace(self, alphabet=alphabet)
        unknown = "<unk>"
        while unknown in counts:
            unknown = f"<{unknown}>"
        return replace(self, alphabet=(*alphabet, unknown), unknown=unknown)

    def sequences(self, encodings: Sequence[Encoding], labels: Sequence[bool]) -> Sequences:
        index = {symbol: number for number, symbol in enumerate(self.alphabet)}
        zero_row = self.features - 1
        rows = [[index.get(symbol, zero_row) for symbol in encoding] for encoding in encodings]
        return Sequences.of_symbols(rows, labels)

    def steps(self, encoding: Encoding) -> Encoding:
        """A name for what the network reads at each step."""
        return encoding

    def recogniser(self, network: Network) -> Recogniser:
        return _SymbolRecogniser(network)


class _SymbolRecogniser:
    def __init__(self, network: Network):
        self._network = network

    def start(self) -> Tensor:
        return self._network.start()

    def step(self, states: Tensor, symbols: Tensor) -> Tensor:
        return self._network.step(states, symbols)

    def verdict(self, states: Tensor) -> Tensor:
        return score(self._network.potentials(states)) > 0.5

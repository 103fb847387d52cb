"""All that a learned parser reads off its treebank before training, as its run stores it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from gramnet.sequences import Sequences
from gramnet.tasks.treebank.network import SpanArchitecture, SpanNetwork, WordBatch
from gramnet.tasks.treebank.span_grammar import SpanGrammar
from gramnet.tasks.treebank.spelling import Spelling
from gramnet.tasks.treebank.tokeniser import Tokeniser
from gramnet.tasks.treebank.word_vectors import WordVectors

_CELLS_AT_ONCE = 24_000  # sentences times the longest's length squared: what bounds the memory


class EncodedWords(NamedTuple):
    spellings: Sequences
    vectors: Sequences

    def batch(self, chosen: np.ndarray) -> WordBatch:
        return WordBatch.of(self.spellings, self.vectors, chosen)

    def by_length(self) -> Iterator[np.ndarray]:
        """The sentences in batches of like length."""
        lengths = self.spellings.lengths
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            size = max(1, _CELLS_AT_ONCE // (lengths[order[0]] + 4) ** 2)
            yield order[:size]
            order = order[size:]


@dataclass(frozen=True)
class TreebankEncoder:
    grammar: SpanGrammar
    tokeniser: Tokeniser
    spelling: Spelling
    vectors: WordVectors | None

    def encode(
        self, sentences: Sequence[Sequence[str]], device: torch.device, cache: str | None = None
    ) -> EncodedWords:
        spellings = self.spelling.encode(sentences)
        if self.vectors is None or not sentences:
            none = np.empty((len(spellings.values), 0), np.float16)
            return EncodedWords(spellings, Sequences(none, spellings.offsets))
        return EncodedWords(spellings, self.vectors.encode(sentences, device, cache))

    def new_network(self, architecture: SpanArchitecture) -> SpanNetwork:
        width = 0 if self.vectors is None else self.vectors.width
        return SpanNetwork(architecture, self.grammar, len(self.spelling), width)

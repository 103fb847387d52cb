"""What the three encoders share: labelled encodings to train on, and scores of sentences."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gramnet.data.examples import Example
from gramnet.encoding.pretrained import PretrainedEncoder
from gramnet.encoding.symbols import Encoding, SymbolEncoder
from gramnet.encoding.windows import WindowEncoder
from gramnet.networks.batch import NO_HINT, Sequences
from gramnet.networks.classifier import Network

DiscreteEncoder = SymbolEncoder | WindowEncoder
Encoder = DiscreteEncoder | PretrainedEncoder


@dataclass(frozen=True)
class Encoded:
    """Every encoding of some sentences."""

    encodings: list[Encoding]
    labels: list[bool]
    owners: list[int]  # each encoding's sentence

    @classmethod
    def of(cls, examples: Sequence[Example], encoder: Encoder) -> "Encoded":
        found = {text: encoder.encodings(text) for text in {example.text for example in examples}}
        owners = [index for index, example in enumerate(examples) for _ in found[example.text]]
        encodings = [encoding for example in examples for encoding in found[example.text]]
        return cls(encodings, [examples[index].label for index in owners], owners)

    def where(self, keep: Callable[[Encoding, bool], bool]) -> "Encoded":
        kept = [
            i for i, pair in enumerate(zip(self.encodings, self.labels, strict=True)) if keep(*pair)
        ]
        return Encoded(*([column[i] for i in kept] for column in vars(self).values()))

    def without_contradictions(self, by_vote: bool) -> "Encoded":
        """Drop each encoding that has both labels or, `by_vote`, keep it with its commoner one."""
        counts = Counter(zip(self.encodings, self.labels, strict=True))
        return self.where(
            lambda encoding, label: (
                counts[encoding, not label] < (counts[encoding, label] if by_vote else 1)
            )
        )

    def by_sentence(self, values: np.ndarray) -> np.ndarray:
        """A sentence is grammatical if any of its encodings is: it gets their largest value."""
        return np.maximum.reduceat(values, np.flatnonzero(np.diff(self.owners, prepend=-1)))


def foreign_symbols(encoder: Encoder, encodings: Sequence[Encoding]) -> list[list[str]]:
    """For each encoding, its symbols that training never showed."""
    if not isinstance(encoder, SymbolEncoder):
        return [[] for _ in encodings]
    known = set(encoder.alphabet)
    return [[symbol for symbol in encoding if symbol not in known] for encoding in encodings]


def network_scores(network: Network, encoder: Encoder, encoded: Encoded) -> np.ndarray:
    """One for each encoding; 0 for one with a symbol outside a closed alphabet."""
    scores = network.scores(encoder.sequences(encoded.encodings, encoded.labels))
    if isinstance(encoder, SymbolEncoder) and encoder.unknown is None:
        scores[[bool(symbols) for symbols in foreign_symbols(encoder, encoded.encodings)]] = 0
    return scores


def with_next_symbols(sequences: Sequences, end: int) -> Sequences:
    """Ask each state of a grammatical string for the next symbol, or for `end` (Elman 1991)."""
    lengths = np.diff(sequences.offsets)
    hints = np.roll(sequences.inputs.numpy(), -1)
    hints[sequences.offsets[1:][lengths > 0] - 1] = end
    return replace(sequences, hints=np.where(np.repeat(sequences.labels, lengths), hints, NO_HINT))

"""What the three encoders share: labelled encodings to train on, and scores of sentences."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from gramnet.nn.network import Network
from gramnet.tasks.classifier.pretrained import PretrainedEncoder
from gramnet.text.encoders import DiscreteEncoder, Encoding, SymbolEncoder
from gramnet.text.examples import Example

Encoder = DiscreteEncoder | PretrainedEncoder


@dataclass(frozen=True)
class Encoded:
    """Every encoding of some sentences."""

    encodings: list[Encoding]
    labels: list[bool]
    owners: list[int]  # each encoding's sentence

    @classmethod
    def of_texts(cls, texts: Sequence[str], encoder: Encoder) -> "Encoded":
        """Where there are no labels, and each counts as grammatical."""
        return cls.of([Example(text, True) for text in texts], encoder)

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
        firsts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        return np.maximum.reduceat(values, firsts) if len(values) else values


def foreign_symbols(encoder: Encoder, encodings: Sequence[Encoding]) -> list[list[str]]:
    """For each encoding, its symbols that training never showed."""
    if not isinstance(encoder, SymbolEncoder):
        return [[] for _ in encodings]
    known = set(encoder.alphabet)
    return [[symbol for symbol in encoding if symbol not in known] for encoding in encodings]


def network_scores(network: Network, encoder: Encoder, encodings: Sequence[Encoding]) -> np.ndarray:
    """One for each encoding; 0 for one with a symbol outside a closed alphabet."""
    scores = network.scores(encoder.sequences(encodings))
    if isinstance(encoder, SymbolEncoder) and encoder.unknown is None:
        scores[[bool(symbols) for symbols in foreign_symbols(encoder, encodings)]] = 0
    return scores


def sentence_scores(network: Network, encoder: Encoder, encoded: Encoded) -> np.ndarray:
    if not encoded.encodings:
        return np.zeros(0, np.float32)
    return encoded.by_sentence(network_scores(network, encoder, encoded.encodings))


def warn_of_foreign_symbols(encoder: Encoder, encoded: Encoded) -> None:
    if found := sorted(set(chain.from_iterable(foreign_symbols(encoder, encoded.encodings)))):
        unknown = getattr(encoder, "unknown", None)
        fate = f"read as {unknown}" if unknown else "their strings are rejected"
        more = f" and {len(found) - 5} more" if len(found) > 5 else ""
        names = ", ".join(map(repr, found[:5])) + more
        warnings.warn(f"symbols that training never showed ({names}): {fate}", stacklevel=3)


def automatons_encoder(encoder: Encoder) -> DiscreteEncoder:
    """What turns text into the symbols of this network's automaton. Vectors give way to tags."""
    if isinstance(encoder, PretrainedEncoder):
        return SymbolEncoder("tags", tagger=encoder.tagger)
    return encoder

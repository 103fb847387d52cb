"""Whether a sentence is unlike those that a classifier was trained on.

There are four signs. Each has a threshold that one held-out sentence in 200 exceeds, so that
together they flag well under 5% of the sentences that are like the training data.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from pydantic import TypeAdapter

from gramnet.files import write_text
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.nn.cells import Batch
from gramnet.nn.network import Network
from gramnet.phrasing import some_of
from gramnet.run.folder import RunFolder
from gramnet.tasks.classifier.data import Encoded, Encoder, automatons_encoder
from gramnet.text.encoders import DiscreteEncoder, Encoding
from gramnet.text.english.fine_tags import without_kind
from gramnet.text.examples import Example

_FILE = "familiarity.json"
_FLAGGED = 0.005  # the share of familiar sentences that each sign may flag
_MOST_SENTENCES = 30_000  # whose runs of symbols are kept, and that set the thresholds
_MOST_STATES = 20_000  # that the gas is fitted to, and again that set its threshold
_MOST_TOKEN_VECTORS = 4000  # the same, where each costs a pass through a language model
_UNITS = 64
_DISTANCE_MARGIN = 2.5  # States lie nearer the gas on sentences that trained the network.
_EDGE = ""  # before and after a string; no symbol is empty


@dataclass(frozen=True)
class Familiarity:
    """Plain values, which a run's folder stores as `familiarity.json`."""

    words: list[str]
    ngrams: list[list[str]]  # of one to three symbols, without subcategories
    lengths: tuple[int, int]  # the least and the most symbols
    units: list[list[float]]  # of a gas over the hidden states
    # The most that passes unremarked: shares of a sentence, and a squared distance to a unit.
    new_words: float
    new_ngrams: float
    distance: float

    @classmethod
    def learned(
        cls, network: Network, encoder: Encoder, train: list[Example], validation: list[Example]
    ) -> "Familiarity":
        rng, reader = np.random.default_rng(0), automatons_encoder(encoder)
        sample = [train[index] for index in rng.permutation(len(train))[:_MOST_SENTENCES]]
        texts = dict.fromkeys(example.text for example in sample)
        symbols = {text: _coarse_symbols(text, reader) for text in texts}
        words = [(e.item or e.text, reader.words(e.text)) for e in sample]
        # Sentences with the same parts of speech are held out together.
        good = {e.item: e.text for e in sample if e.item is not None and e.label}
        families = {
            symbols[e.text]: _parts(symbols[good.get(e.item or "", e.text)]) for e in sample
        }
        known_words, new_words = _seen_and_threshold(words)
        for example in train if len(train) > len(sample) else ():
            known_words.update(reader.words(example.text))
        known_ngrams, new_ngrams = _seen_and_threshold((families[s], _ngrams(s)) for s in families)
        sizes = [len(string) for string in symbols.values()]

        most = _MOST_STATES if reader is encoder else _MOST_TOKEN_VECTORS
        count = max(2, most // (1 + round(np.mean(sizes))))
        held_out = list(dict.fromkeys(example.text for example in validation))[:count]
        fitted = list(texts)[: 2 * count]
        if len(held_out) < 1 / _FLAGGED:
            held_out, fitted = held_out + fitted[1::2], fitted[::2]
        states = torch.cat(_states(network, encoder, fitted[:count]))
        gas = GrowingNeuralGas(states.shape[1], _UNITS, batched=True)
        gas.fit(torch.cat([network.start().cpu().float()[None], states]), seed=0)
        distances = _distances(network, encoder, held_out, gas.vectors)
        return cls(
            sorted(known_words),
            sorted(map(list, known_ngrams)),
            (min(sizes), max(sizes)),
            gas.vectors.tolist(),
            new_words,
            new_ngrams,
            _DISTANCE_MARGIN * _threshold(distances) + 1e-4,
        )

    def store(self, folder: RunFolder) -> None:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        write_text(folder.path / _FILE, json.dumps(values))

    @classmethod
    def stored(cls, folder: RunFolder) -> "Familiarity | None":
        """Runs of format 1 have none."""
        if not (folder.path / _FILE).exists():
            return None
        with folder.reading(_FILE) as values:
            return TypeAdapter(cls).validate_python(values)

    def doubts(
        self, network: Network | None, encoder: Encoder, texts: Sequence[str]
    ) -> list[tuple[str, ...]]:
        """For each text, what is unfamiliar about it. Without the network, its states aren't."""
        reader, found = automatons_encoder(encoder), []
        distances = [0.0] * len(texts)
        if network is not None and texts:
            distances = _distances(network, encoder, texts, torch.tensor(self.units))
        for text, distance in zip(texts, distances, strict=True):
            symbols = _coarse_symbols(text, reader)
            signs = [
                self._of_words(reader.words(text)),
                self._of_length(symbols) or self._of_order(symbols),
                "hidden states far from those of training" if distance > self.distance else "",
            ]
            found.append(tuple(filter(None, signs)))
        return found

    def _of_words(self, words: list[str]) -> str:
        new = [word for word in words if word not in self._known_words]
        if not new or len(new) / len(words) <= self.new_words:
            return ""
        return f"unknown words ({some_of([*map(repr, dict.fromkeys(new))], 4)})"

    def _of_length(self, symbols: Encoding) -> str:
        least, most = self.lengths
        is_usual = least <= len(symbols) <= most + most // 10  # The longest seen is partly luck.
        return (
            "" if is_usual else f"a length of {len(symbols)}, where training had {least} to {most}"
        )

    def _of_order(self, symbols: Encoding) -> str:
        ngrams = _ngrams(symbols)
        new = [ngram for ngram in ngrams if ngram not in self._known_ngrams]
        if not new or len(new) / len(ngrams) <= self.new_ngrams:
            return ""
        shown = " ".join(new[0]).strip()
        place = " at the start" if new[0][0] == _EDGE else ""
        place += " at the end" if new[0][-1] == _EDGE else ""
        return f"a sequence of symbols that training never showed ({shown!r}{place})"

    @cached_property
    def _known_words(self) -> frozenset[str]:
        return frozenset(self.words)

    @cached_property
    def _known_ngrams(self) -> frozenset[Encoding]:
        return frozenset(map(tuple, self.ngrams))


def _coarse_symbols(text: str, reader: DiscreteEncoder) -> Encoding:
    """Its symbols, without subcategories: with them, most runs of tags would be new."""
    symbols = reader.encodings(text)[-1]
    return tuple(map(without_kind, symbols)) if reader.kind == "tags" else symbols


def _parts(symbols: Encoding) -> Encoding:
    """`N.pl` is a noun; a function word or a bare symbol stands for itself."""
    return tuple(symbol.partition(".")[0] for symbol in symbols)


def _ngrams(symbols: Encoding) -> list[Encoding]:
    """The shortest first. None reaches from edge to edge: that would only restate the length."""
    padded = (_EDGE, *symbols, _EDGE)
    sizes = range(2, min(4, len(padded)))
    longer = (padded[at : at + n] for n in sizes for at in range(len(padded) - n + 1))
    return [*((symbol,) for symbol in symbols), *longer]


def _seen_and_threshold(sentences: Iterable[tuple[object, Sequence]]) -> tuple[set, float]:
    """Hold each family of sentences, such as a minimal pair, out in turn."""
    listed = list(sentences)
    families: dict[object, set] = defaultdict(set)
    for family, items in listed:
        families[family].update(items)
    counts = Counter(chain.from_iterable(families.values()))
    shares = [sum(counts[item] == 1 for item in items) / max(1, len(items)) for _, items in listed]
    # In a small corpus a few one-off sentences would set it: it stops at Tukey's outer fence.
    low, high = np.quantile(shares, [0.25, 0.75]).tolist()
    return set(counts), min(_threshold(shares), max(0.5, high + 3 * (high - low)))


def _threshold(values: list[float]) -> float:
    """A new value of the same kind passes it with a chance of `_FLAGGED` at most, given enough."""
    rank = math.ceil((len(values) + 1) * (1 - _FLAGGED))
    return float(sorted(values)[min(rank, len(values)) - 1]) if values else 0.0


@torch.no_grad()
def _states(network: Network, encoder: Encoder, texts: Sequence[str]) -> list[torch.Tensor]:
    """For each text, [steps, state size], under the last of its encodings."""
    encoded = Encoded.of_texts(texts, encoder)
    lasts = list(dict(zip(encoded.owners, encoded.encodings, strict=True)).values())
    found: list[torch.Tensor] = []
    for batch in Batch.in_order(encoder.sequences(lasts)):
        states = network(batch.to(network.start().device))[1:].cpu().float()
        found += batch.by_sequence(states).split(batch.lengths.tolist())
    return found


def _distances(
    network: Network, encoder: Encoder, texts: Sequence[str], units: torch.Tensor
) -> list[float]:
    """For each text, its states' mean squared distance to their nearest units."""
    return [
        float(torch.cdist(states, units).amin(dim=1).square().mean()) if len(states) else 0.0
        for states in _states(network, encoder, texts)
    ]

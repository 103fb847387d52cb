"""Roa and Nino's input: a window of words, with 8 numbers for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from gramnet.nn.network import Network, score
from gramnet.sequences import Sequences
from gramnet.text.english.classes import CLASSES, class_vector, encodings
from gramnet.text.english.tagging import tagged_words
from gramnet.text.symbols import Encoding, SymbolEncoder

_BLANK = "-"  # an empty place in a window
_VECTORS = torch.tensor([*map(class_vector, CLASSES), [0.0] * 8])
_ROWS = {name: row for row, name in enumerate((*CLASSES, _BLANK))}


@dataclass(frozen=True)
class WindowEncoder:
    """In blocks, the window moves on by its own width, and the last block is padded with zeros.

    Sliding, it moves on by one word, and shows that word after those before it.
    """

    kind: Literal["windows"]
    width: int
    sliding: bool
    tagger: int = 1  # the version; runs of format 1 don't name it
    alphabet: ClassVar[tuple[str, ...]] = CLASSES
    unknown: ClassVar[None] = None

    @property
    def features(self) -> int:
        return self.width * _VECTORS.shape[1]

    def encodings(self, text: str) -> list[Encoding]:
        return encodings(text, self.tagger)

    def words(self, text: str) -> list[str]:
        """The word behind each symbol of the last encoding."""
        if set(text.lower().split()) <= set(CLASSES):
            return text.split()
        return [word.text for word in tagged_words(text, self.tagger) if word.part != "comma"]

    def fitted(self, encodings: Sequence[Encoding]) -> "WindowEncoder":
        return self

    def sequences(self, encodings: Sequence[Encoding]) -> Sequences:
        windows = [self._windows(encoding) for encoding in encodings]
        rows = [_ROWS[name] for sentence in windows for window in sentence for name in window]
        inputs = _VECTORS[torch.tensor(rows, dtype=torch.int64)].reshape(-1, self.features)
        return Sequences.of_flat(inputs.numpy(), [len(sentence) for sentence in windows])

    def steps(self, encoding: Encoding) -> Encoding:
        """A name for what the network reads at each step."""
        shown = ([name for name in window if name != _BLANK] for window in self._windows(encoding))
        return tuple("+".join(names) for names in shown)

    def recogniser(self, network: Network) -> "_SlidingRecogniser | _BlockRecogniser":
        if self.sliding:
            return _SlidingRecogniser(network, self.width)
        return _BlockRecogniser(network, self.width)

    def _windows(self, encoding: Encoding) -> list[Encoding]:
        blanks = (_BLANK,) * (self.width - 1)
        padded = blanks + encoding if self.sliding else encoding + blanks
        starts = range(0, len(encoding), 1 if self.sliding else self.width)
        return [padded[start : start + self.width] for start in starts]


class _WordByWord:
    """A window network as a machine that reads one word at a time.

    Its state starts with the network's own, as it would be if the sentence ended here.
    """

    def __init__(self, network: Network, width: int):
        self._network, self._width = network, width
        self._size = network.cell.state_size
        self._vectors = _VECTORS.to(network.start())

    def verdict(self, states: Tensor) -> Tensor:
        return score(self._network.potentials(states)) > 0.5


class _SlidingRecogniser(_WordByWord):
    """The rest of the state is the words that stay in the window."""

    def start(self) -> Tensor:
        return self._vectors.new_zeros(self._size + (self._width - 1) * self._vectors.shape[1])

    def step(self, states: Tensor, symbols: Tensor) -> Tensor:
        window = torch.cat([states[:, self._size :], self._vectors[symbols]], dim=1)
        hidden = self._network.step(states[:, : self._size], window)
        return torch.cat([hidden, window[:, self._vectors.shape[1] :]], dim=1)


class _BlockRecogniser(_WordByWord):
    """Inside a block, the state also holds the network's state before it, and its words so far."""

    # States at different places in a block lie far apart, so that no unit of the gas mixes them.
    _APART = 4.0

    def __init__(self, network: Network, width: int):
        super().__init__(network, width)
        self._parts = [self._size, self._size, width * self._vectors.shape[1], width]

    def start(self) -> Tensor:
        state = self._vectors.new_zeros(sum(self._parts))
        state[-self._width] = self._APART
        return state

    def step(self, states: Tensor, symbols: Tensor) -> Tensor:
        hidden, before, block, places = states.split(self._parts, dim=1)
        place = torch.nn.functional.one_hot(places.argmax(dim=1), self._width).to(states.dtype)
        before = torch.where(place[:, :1].bool(), hidden, before)
        block = block + (place[:, :, None] * self._vectors[symbols][:, None]).flatten(1)
        hidden, unfinished = self._network.step(before, block), 1 - place[:, -1:]
        kept = (before * unfinished, block * unfinished, self._APART * place.roll(1, dims=1))
        return torch.cat([hidden, *kept], dim=1)


DiscreteEncoder = SymbolEncoder | WindowEncoder

"""From a sentence to what a network reads: symbols of an alphabet, or Roa and Nino's windows.

Both encoders give a sentence's `encodings`, each a tuple of symbols, and turn those into the
network's input with `sequences`. A run stores an encoder's fields, so their names must not change.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import ClassVar, Literal

import torch
from torch import Tensor

from gramnet.errors import InputError
from gramnet.nn.network import Network, label_numbers
from gramnet.sequences import Sequences
from gramnet.text.english.classes import CLASSES, class_vector, encodings
from gramnet.text.english.fine_tags import TAG, fine_tags
from gramnet.text.english.tagging import tagged_words
from gramnet.text.examples import MAX_SENTENCE_WORDS, MAX_SYMBOLS, Listed, tidied

Encoding = tuple[str, ...]
STOPS = ".?!"
STOPPED = re.compile(rf".*\w[{STOPS}]")  # a word with a stop after it
_BLANK = "-"  # an empty place in a window
_VECTORS = torch.tensor([*map(class_vector, CLASSES), [0.0] * 8])
_ROWS = {name: row for row, name in enumerate((*CLASSES, _BLANK))}


@dataclass(frozen=True)
class SymbolEncoder:
    """`symbols` splits text into words or characters; `tags` tags all but English function words.

    A symbol outside the alphabet is read as `unknown`, whose vector is zero. Where `unknown` is
    None the alphabet is closed: the vector is zero too, but a classifier of good and bad strings
    rejects such a string.
    """

    kind: Literal["symbols", "tags"]
    alphabet: tuple[str, ...] = ()
    unknown: str | None = None
    split: Literal["words", "characters"] = "words"
    tagger: int = 1  # the version; runs of format 1 don't name it
    # Whether a final . ? or ! is split from its word, unless the alphabet has the two as one.
    splits_stop: bool = False
    # False where no label means bad. Not in the repr, of which stored checkpoints hold a digest.
    rejects_foreign: bool = field(default=True, repr=False)

    @property
    def features(self) -> int:
        return len(self.alphabet) + (self.unknown is None)  # The last row is always the zero one.

    def encodings(self, text: str) -> list[Encoding]:
        """Always just one."""
        if self._needs_tags(text):
            return [fine_tags(text, self.tagger)]
        known = self._spellings
        return [tuple(known.get(w) or known.get(tidied(w), w) for w in self.words(text))]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Text is tidied and lists are not, so a symbol is also known by its tidied spelling."""
        return {tidied(s): s for s in self.alphabet} | {s: s for s in self.alphabet}

    @cached_property
    def has_short_symbols(self) -> bool:
        """Whether every symbol is one character. Text without spaces is then those symbols."""
        return {len(symbol) for symbol in self.alphabet if symbol != self.unknown} == {1}

    def _needs_tags(self, text: str) -> bool:
        """Text made of the alphabet's symbols, with a tag among them, is tagged already."""
        if self.kind != "tags":
            return False
        words = text.split()
        return not (any(map(TAG.fullmatch, words)) and set(words) <= set(self.alphabet))

    def words(self, text: str) -> list[str]:
        """The word behind each symbol."""
        if self._needs_tags(text):
            return [word.text for word in tagged_words(text, self.tagger)]
        if isinstance(text, Listed):
            return list(text.symbols)
        is_unspaced = self.has_short_symbols and " " not in text and text != self.unknown
        if self.split == "words" and not is_unspaced:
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
        """Add these encodings' symbols to the alphabet, with `unknown` if more are to come."""
        # A sentence counts once, however often it comes and in whatever order its words are.
        counts = Counter(chain.from_iterable({tuple(sorted(each)) for each in encodings}))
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
        """Each symbol's row of the embedding."""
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
    """Refuse text without spaces, where each sentence would become one new symbol."""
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
    """A network as a machine that reads one symbol at a time, for extraction."""

    def __init__(self, network: Network):
        self._network = network

    def start(self) -> Tensor:
        return self._network.start()

    def step(self, states: Tensor, symbols: Tensor) -> Tensor:
        return self._network.step(states, symbols)

    def verdict(self, states: Tensor) -> Tensor:
        return label_numbers(self._network.potentials(states))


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
        """Two for a sentence with an infinitive, as in the paper's Table 1; else one."""
        return encodings(text, self.tagger)

    def words(self, text: str) -> list[str]:
        """The word behind each symbol of the last encoding."""
        if set(text.lower().split()) <= set(CLASSES):
            return text.split()
        return [word.text for word in tagged_words(text, self.tagger) if word.part != "comma"]

    def fitted(self, encodings: Sequence[Encoding]) -> "WindowEncoder":
        return self

    def sequences(self, encodings: Sequence[Encoding]) -> Sequences:
        """Each window's 8 numbers a word."""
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


class _WordByWord(_SymbolRecogniser):
    """A window network as a machine that reads one word at a time.

    Its state starts with the network's own, as it would be if the sentence ended here.
    """

    def __init__(self, network: Network, width: int):
        super().__init__(network)
        self._width = width
        self._size = network.cell.state_size
        self._vectors = _VECTORS.to(network.start())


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

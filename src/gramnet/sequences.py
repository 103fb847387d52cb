"""Many sequences of different lengths in one array: what networks, automata and learners read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np


@dataclass(frozen=True, eq=False)
class Sequences:
    """Stored end to end, so that one long sequence costs the others nothing."""

    values: np.ndarray  # [steps] symbol indices or [steps, features] vectors
    offsets: np.ndarray  # [sequences + 1] int64: sequence i is values[offsets[i] : offsets[i + 1]]

    @classmethod
    def of(cls, strings: Sequence[Iterable[int]]) -> "Sequences":
        """From sequences of symbol indices."""
        rows = [tuple(string) for string in strings]
        symbols = np.fromiter(chain.from_iterable(rows), np.int32)
        return cls.of_flat(symbols, [len(row) for row in rows])

    @classmethod
    def of_flat(cls, values: np.ndarray, lengths: Sequence[int] | np.ndarray) -> "Sequences":
        """From all the values, end to end, and each sequence's length."""
        offsets = np.zeros(len(lengths) + 1, np.int64)
        offsets[1:] = np.cumsum(lengths)
        return cls(values, offsets)

    @classmethod
    def of_singles(cls, symbols: np.ndarray) -> "Sequences":
        """A string of one symbol for each of these."""
        return cls(symbols.astype(np.int32), np.arange(len(symbols) + 1))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Sequences":
        return self.pieces(self.offsets[:-1][chosen], self.lengths[chosen])

    def __add__(self, other: "Sequences") -> "Sequences":
        """These sequences, and then the other's."""
        offsets = np.concatenate([self.offsets, other.offsets[1:] + self.offsets[-1]])
        return Sequences(np.concatenate([self.values, other.values]), offsets)

    def pieces(self, starts: np.ndarray, lengths: np.ndarray) -> "Sequences":
        """One sequence for each stretch of `values`."""
        places = np.repeat(starts - (lengths.cumsum() - lengths), lengths)
        places += np.arange(len(places))
        return Sequences.of_flat(self.values.take(places, axis=0), lengths)

    def prefixes(self, lengths: np.ndarray) -> "Sequences":
        """Each sequence cut to its entry in `lengths`."""
        return self.pieces(self.offsets[:-1], lengths)

    def suffixes(self, starts: np.ndarray) -> "Sequences":
        """Each sequence from its entry in `starts` on."""
        return self.pieces(self.offsets[:-1] + starts, self.lengths - starts)

    def followed_by(self, other: "Sequences") -> "Sequences":
        """Each sequence with the same one of `other` after it."""
        in_turns = np.arange(2 * len(self)).reshape(2, -1).T.ravel()
        return Sequences((self + other)[in_turns].values, self.offsets + other.offsets)

    def tuples(self) -> list[tuple[int, ...]]:
        symbols = self.values.tolist()
        return [tuple(symbols[start:end]) for start, end in pairwise(self.offsets.tolist())]

    def as_bytes(self, symbols: int) -> list[bytes]:
        """Keys for sets and dicts, far cheaper than tuples, over an alphabet of this size."""
        narrow = self.values.astype(np.min_scalar_type(symbols))
        whole, offsets = narrow.tobytes(), narrow.itemsize * self.offsets
        return [whole[start:end] for start, end in pairwise(offsets.tolist())]

    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """For each of `values`: its sequence, and its position in that."""
        rows = np.repeat(np.arange(len(self)), self.lengths)
        return rows, np.arange(len(rows)) - self.offsets[rows]

    def lasts(self) -> np.ndarray:
        """Each sequence's last value. None may be empty."""
        return self.values[self.offsets[1:] - 1]

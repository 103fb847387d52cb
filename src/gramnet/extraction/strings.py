"""Many strings of symbol indices in one array."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np


@dataclass(frozen=True)
class Strings:
    symbols: np.ndarray  # [strings, longest] int32, padded with 0
    lengths: np.ndarray  # [strings]

    @classmethod
    def of(cls, strings: Sequence[Sequence[int]]) -> "Strings":
        lengths = np.array([len(string) for string in strings], dtype=np.int64)
        return cls.of_flat(np.fromiter(chain.from_iterable(strings), np.int32), lengths)

    @classmethod
    def of_flat(cls, symbols: np.ndarray, lengths: np.ndarray) -> "Strings":
        padded = cls(np.zeros((len(lengths), lengths.max(initial=1)), np.int32), lengths)
        padded.symbols[padded.mask] = symbols
        return padded

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Strings":
        return Strings(self.symbols[chosen], self.lengths[chosen])

    def __add__(self, other: "Strings") -> "Strings":
        width = max(self.symbols.shape[1], other.symbols.shape[1])
        symbols = np.zeros((len(self) + len(other), width), np.int32)
        symbols[: len(self), : self.symbols.shape[1]] = self.symbols
        symbols[len(self) :, : other.symbols.shape[1]] = other.symbols
        return Strings(symbols, np.concatenate([self.lengths, other.lengths]))

    @property
    def mask(self) -> np.ndarray:
        """[strings, longest]: true where there is a symbol."""
        return np.arange(self.symbols.shape[1]) < self.lengths[:, None]

    def tuples(self) -> list[tuple[int, ...]]:
        rows = zip(self.symbols.tolist(), self.lengths.tolist(), strict=True)
        return [tuple(row[:length]) for row, length in rows]

    def distinct(self) -> tuple["Strings", np.ndarray]:
        """Each string once, and how often it occurs."""
        rows = np.column_stack([self.lengths.astype(np.int32), self.symbols])
        whole_rows = rows.view(f"V{rows.strides[0]}").ravel()
        _, first, counts = np.unique(whole_rows, return_index=True, return_counts=True)
        return self[first], counts

    def typical(self) -> "Strings":
        """Without the few that are far longer than the rest, and would make every row as wide."""
        kept = self[self.lengths <= 20 + 4 * self.lengths.mean()]
        return Strings.of_flat(kept.symbols[kept.mask], kept.lengths)

    def sample(self, most: int, rng: np.random.Generator) -> "Strings":
        return self if len(self) <= most else self[np.sort(rng.permutation(len(self))[:most])]

    def prefixes(self, lengths: np.ndarray) -> "Strings":
        return Strings(
            self.symbols * (np.arange(self.symbols.shape[1]) < lengths[:, None]), lengths
        )

    def suffixes(self, starts: np.ndarray) -> "Strings":
        width = self.symbols.shape[1]
        columns = np.minimum(np.arange(width) + starts[:, None], width - 1)
        shifted = Strings(np.take_along_axis(self.symbols, columns, axis=1), self.lengths)
        return shifted.prefixes(self.lengths - starts)

    def followed_by(self, other: "Strings") -> "Strings":
        """Each string with the same row of `other` after it."""
        lengths = self.lengths + other.lengths
        joined = Strings(np.zeros((len(self), lengths.max(initial=1)), np.int32), lengths)
        front = np.arange(joined.symbols.shape[1]) < self.lengths[:, None]
        joined.symbols[front] = self.symbols[self.mask]
        joined.symbols[joined.mask & ~front] = other.symbols[other.mask]
        return joined

    def paths(self, transitions: np.ndarray) -> np.ndarray:
        """[strings, 1 + longest]: an automaton's states from 0 on, the last one repeated."""
        states = np.zeros((self.symbols.shape[1] + 1, len(self)), np.int32)
        for time, column in enumerate(self.symbols.T):
            moved = transitions[states[time], column]
            states[time + 1] = np.where(time < self.lengths, moved, states[time])
        return states.T

"""What all deterministic automata share: an alphabet, and a table of transitions."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from gramnet.automata.tables import check_size
from gramnet.checks import as_array, check_distinct, in_order
from gramnet.errors import InputError
from gramnet.files import check_unicode
from gramnet.phrasing import counted


class Deterministic(ABC):
    """A complete table of transitions that starts in state 0, whatever else its states hold."""

    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols] int32
    unknown: str | None  # The symbol that those outside the alphabet are read as.

    def _check_and_freeze(self) -> None:
        """Check the alphabet and the table, and keep copies that cannot change."""
        alphabet = in_order(self.alphabet, "the alphabet")
        if not alphabet or not all(isinstance(symbol, str) and symbol for symbol in alphabet):
            raise InputError("the alphabet needs at least one symbol, and each must be some text")
        alphabet = tuple(map(str, alphabet))
        check_unicode("".join(alphabet), "the alphabet")
        check_distinct(alphabet, "the alphabet holds")
        if not (
            self.unknown is None or (isinstance(self.unknown, str) and self.unknown in alphabet)
        ):
            raise InputError(f"the unknown symbol {self.unknown!r} is not in the alphabet")
        table = as_array(self.transitions, "the transitions")
        if table.shape[1:] != (len(alphabet),) or not len(table) or table.dtype.kind not in "iu":
            raise InputError(
                f"the transitions must be integers of shape [states, {len(alphabet)}], "
                f"not {table.dtype} of shape {list(table.shape)}"
            )
        check_size(*table.shape)
        if table.min() < 0 or table.max() >= len(table):
            raise InputError(f"a transition leads outside the states 0 to {len(table) - 1}")
        object.__setattr__(self, "alphabet", alphabet)
        object.__setattr__(self, "transitions", frozen(table, np.int32))

    def __len__(self) -> int:
        """The number of states, with any sink."""
        return len(self.transitions)

    def __hash__(self) -> int:
        return hash((self.alphabet, self.transitions.tobytes()))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, type(self))
            and (self.alphabet, self.unknown) == (other.alphabet, other.unknown)
            and np.array_equal(self.transitions, other.transitions)
            and self._has_outputs_of(other)
        )

    @abstractmethod
    def _has_outputs_of(self, other: Self) -> bool:
        """Whether each state holds the same as in the other, which has the same transitions."""

    @property
    def _sizes(self) -> str:
        return f"{counted(len(self), 'state')}, {counted(len(self.alphabet), 'symbol')}"

    @cached_property
    def _index(self) -> dict[str | None, int]:
        return {symbol: column for column, symbol in enumerate(self.alphabet)}

    def _columns(self, symbols: Iterable[str]) -> list[int]:
        """Each symbol's column in the table, or -1 if it cannot be read."""
        unknown = self._index.get(self.unknown, -1)
        return [self._index.get(symbol, unknown) for symbol in symbols]

    def _checked(self, symbols: Sequence[str]) -> Sequence[str]:
        if isinstance(symbols, str):
            if " " in symbols and " " not in self._index:
                raise InputError(f"expected a sequence of symbols: pass {symbols!r}.split()")
            return symbols
        symbols = in_order(symbols, "the symbols")
        for symbol in symbols:
            if not isinstance(symbol, str):
                raise InputError(
                    f"symbols are text, such as {self.alphabet[0]!r}, "
                    f"but this string holds the {type(symbol).__name__} {symbol!r}"
                )
        return symbols

    def _walk(self, symbols: Sequence[str]) -> list[int]:
        states = [0]
        for column in self._columns(symbols):
            if column < 0:
                break
            states.append(self.transitions.item(states[-1], column))
        return states

    def path(self, symbols: Sequence[str]) -> list[int]:
        """The states that a string visits.

        Args:
            symbols: A list or a tuple of symbols, or a `str` if each symbol is one character.

        Returns:
            State 0, and then a state after each symbol. It ends early at a symbol that is outside
            the alphabet, if there is no `unknown`.

        Example:
            >>> from gramnet import Automaton
            >>> Automaton("ab", [[0, 1], [0, 1]], [False, True]).path("abb")
            [0, 0, 1, 1]
        """
        return self._walk(self._checked(symbols))


def frozen(values: np.ndarray, dtype: type) -> np.ndarray:
    """A copy that cannot be changed."""
    copy: np.ndarray = np.array(values, dtype, order="C")
    copy.flags.writeable = False
    return copy

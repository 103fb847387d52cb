"""What every deterministic automaton does, whatever its states' labels are."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import networkx as nx
import numpy as np

from gramnet.automata import equivalence, walks
from gramnet.automata.io.formats import save_tables
from gramnet.automata.io.tables import Label, Tables, check_size
from gramnet.checks import as_array, check_distinct, in_order
from gramnet.errors import InputError
from gramnet.files import check_unicode
from gramnet.plurals import counted


class Deterministic:
    """A complete table of transitions that starts in state 0, whatever else its states hold."""

    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols] int32
    unknown: str | None  # The symbol that those outside the alphabet are read as.

    def _keep_transitions(self) -> None:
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
        return len(self.transitions)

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
        """The states visited, from 0 on. It ends early at a symbol that cannot be read."""
        return self._walk(self._checked(symbols))


class Machine(Deterministic, ABC):
    """A complete deterministic automaton with a label for each state. It starts in state 0.

    It never changes. `==` compares tables; `counterexample` compares what the strings are given.
    """

    outputs: np.ndarray  # [states] int32: each state's index into `labels`
    labels: tuple[Label, ...]

    _UNREADABLE = -1  # The output for a string that holds a symbol which cannot be read.

    @abstractmethod
    def _with(self, transitions: np.ndarray, outputs: np.ndarray) -> Self:
        """Other states, with the same alphabet and labels."""

    @abstractmethod
    def _node(self, state: int) -> dict[str, Any]:
        """A state's attributes in a graph."""

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, type(self))
            and (self.alphabet, self.unknown) == (other.alphabet, other.unknown)
            and np.array_equal(self.transitions, other.transitions)
            and bool(np.equal(*self._shared_outputs(other)).all())
        )

    def __hash__(self) -> int:
        return hash((self.alphabet, self.transitions.tobytes()))

    def output(self, symbols: Sequence[str]) -> Label:
        """The label of the state in which the string ends."""
        symbols = self._checked(symbols)
        states = self._walk(symbols)
        output = self.outputs.item(states[-1]) if len(states) > len(symbols) else self._UNREADABLE
        if output < 0:
            raise InputError(f"{symbols[len(states) - 1]!r} is not in the alphabet")
        return self.labels[output]

    def minimised(self) -> Self:
        """The smallest automaton with these answers, numbered breadth-first in alphabet order."""
        block = equivalence.equivalence_classes(self.transitions, self.outputs)
        leaders = np.unique(block, return_index=True)[1]  # Each block's first state.
        quotient = leaders.astype(np.int32)[block][self.transitions]
        order = walks.reachable(quotient)
        number = np.zeros(len(self), np.int32)
        number[order] = np.arange(len(order))
        return self._with(number[quotient[order]], self.outputs[order])

    def _shared_outputs(self, other: "Machine") -> list[np.ndarray]:
        """For both: each state's output, then an unreadable string's, in one numbering."""
        number = {label: index for index, label in enumerate(self.labels + other.labels)}
        return [
            np.array([*map(number.get, own.labels), -1])[np.append(own.outputs, own._UNREADABLE)]
            for own in (self, other)
        ]

    def counterexample(self, other: "Machine") -> tuple[str, ...] | None:
        """A shortest string that the two label differently, or None if there is none.

        Strings are over both alphabets, less the placeholders that `unknown` names. The empty
        string, `()`, can be the answer, so test the result with `is None`.
        """
        if not isinstance(other, Machine):
            raise InputError(f"expected an automaton to compare with, not {type(other).__name__}")
        both = dict.fromkeys(self.alphabet + other.alphabet)
        symbols = [symbol for symbol in both if symbol not in (self.unknown, other.unknown)]
        # One table holds both, each followed by a sink for the symbols that it cannot read.
        table = np.empty((len(self) + len(other) + 2, len(symbols)), np.int32)
        for machine, start in ((self, 0), (other, len(self) + 1)):
            columns, sink = np.array(machine._columns(symbols), np.int64), start + len(machine)
            table[start:sink] = np.where(columns < 0, sink, machine.transitions[:, columns] + start)
            table[sink] = sink
        outputs = np.concatenate(self._shared_outputs(other))
        pair, pairs = equivalence.distinguish(table, outputs, 0, len(self) + 1)
        if pair < 0:
            return None
        backwards = []
        while pair > 0:
            pair, column = pairs[pair, 2:]
            backwards.append(symbols[column])
        return tuple(reversed(backwards))

    def to_networkx(self) -> nx.DiGraph:
        """States as nodes, and one edge for each pair of states, with its `symbols`."""
        graph = nx.DiGraph(start=0, alphabet=self.alphabet, unknown=self.unknown)
        graph.add_nodes_from((state, self._node(state)) for state in range(len(self)))
        for state, row in enumerate(self.transitions):
            by_target: dict[int, list[str]] = {}
            for symbol, target in zip(self.alphabet, row.tolist(), strict=True):
                by_target.setdefault(target, []).append(symbol)
            for target, symbols in by_target.items():
                graph.add_edge(state, target, symbols=tuple(symbols))
        return graph

    def save(self, path: str | Path) -> None:
        """Write `.json`, `.dot` or `.att` (with its `.syms`), as the suffix says."""
        tables = Tables(self.alphabet, self.transitions, self.outputs, self.labels, self.unknown)
        save_tables(tables, path)

    @cached_property
    def live(self) -> np.ndarray:
        """[states] bool: whether a label other than rejection can still be reached."""
        return frozen(walks.can_reach(self.transitions, self.outputs != self._UNREADABLE), bool)

    def _repr_svg_(self) -> str:
        """The picture that Jupyter shows."""
        from gramnet.viz.automaton_svg import notebook_svg  # Its libraries are slow to load.

        return notebook_svg(self, walks.reachable(self.transitions), self._node)


def frozen(values: np.ndarray, dtype: type) -> np.ndarray:
    copy: np.ndarray = np.array(values, dtype, order="C")
    copy.flags.writeable = False
    return copy

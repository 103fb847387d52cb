"""A complete deterministic automaton over symbols that are text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from gramnet.automata import dfa_kernels
from gramnet.errors import InputError

MAX_STATES = 100_000
MAX_TRANSITIONS = 50_000_000


def check_size(states: int, symbols: int) -> None:
    if states > MAX_STATES or states * symbols > MAX_TRANSITIONS:
        raise InputError(
            f"an automaton of {states:,} states and {symbols:,} symbols is past the limit of "
            f"{MAX_STATES:,} states and {MAX_TRANSITIONS:,} transitions"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Automaton:
    """A complete deterministic finite automaton. It starts in state 0 and never changes.

    A symbol outside the alphabet is read as `unknown`; where that is None, it rejects the string.
    `==` compares tables; `counterexample` compares languages.
    """

    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols] int32
    accepting: np.ndarray  # [states] bool
    unknown: str | None = None

    def __post_init__(self) -> None:
        alphabet = tuple(self.alphabet)
        if not alphabet or not all(isinstance(symbol, str) and symbol for symbol in alphabet):
            raise InputError("the alphabet needs at least one symbol, and each must be some text")
        symbol, count = Counter(alphabet).most_common(1)[0]
        if count > 1:
            raise InputError(f"the alphabet holds {symbol!r} more than once")
        if self.unknown is not None and self.unknown not in alphabet:
            raise InputError(f"the unknown symbol {self.unknown!r} is not in the alphabet")
        try:
            table, accepting = np.asarray(self.transitions), np.asarray(self.accepting)
        except ValueError as error:
            raise InputError("the transitions' rows differ in length") from error
        if table.shape[1:] != (len(alphabet),) or not len(table) or table.dtype.kind not in "iu":
            raise InputError(
                f"the transitions must be integers of shape [states, {len(alphabet)}], "
                f"not {table.dtype} of shape {list(table.shape)}"
            )
        check_size(*table.shape)
        if table.min() < 0 or table.max() >= len(table):
            raise InputError(f"a transition leads outside the states 0 to {len(table) - 1}")
        if accepting.shape != (len(table),) or accepting.dtype != bool:
            raise InputError(f"accepting must be {len(table)} booleans, one for each state")
        object.__setattr__(self, "alphabet", alphabet)
        object.__setattr__(self, "transitions", np.array(table, np.int32, order="C"))
        object.__setattr__(self, "accepting", accepting.copy())
        self.transitions.flags.writeable = self.accepting.flags.writeable = False

    def __len__(self) -> int:
        return len(self.transitions)

    def __repr__(self) -> str:
        return f"<Automaton: {len(self)} states, {len(self.alphabet)} symbols>"

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Automaton)
            and (self.alphabet, self.unknown) == (other.alphabet, other.unknown)
            and np.array_equal(self.transitions, other.transitions)
            and np.array_equal(self.accepting, other.accepting)
        )

    def __hash__(self) -> int:
        return hash((self.alphabet, self.accepting.tobytes()))

    @cached_property
    def live(self) -> np.ndarray:
        """[states] bool: whether an accepting state can still be reached. The rest are sinks."""
        live = dfa_kernels.can_accept(self.transitions, self.accepting)
        live.flags.writeable = False
        return live

    @cached_property
    def _index(self) -> dict[str | None, int]:
        return {symbol: column for column, symbol in enumerate(self.alphabet)}

    def _columns(self, symbols: Iterable[str]) -> list[int]:
        """Each symbol's column in the table, or -1 if it rejects."""
        unknown = self._index.get(self.unknown, -1)
        return [self._index.get(symbol, unknown) for symbol in symbols]

    def path(self, symbols: Sequence[str]) -> list[int]:
        """The states visited, from 0 on. It ends early at a symbol that cannot be read."""
        if isinstance(symbols, str) and " " in symbols and " " not in self._index:
            raise InputError(f"expected a sequence of symbols: pass {symbols!r}.split()")
        states = [0]
        for column in self._columns(symbols):
            if column < 0:
                break
            states.append(self.transitions.item(states[-1], column))
        return states

    def accepts(self, symbols: Sequence[str]) -> bool:
        states = self.path(symbols)
        return len(states) > len(symbols) and bool(self.accepting[states[-1]])

    def doomed_after(self, symbols: Sequence[str]) -> int | None:
        """How many symbols had been read when acceptance became impossible, if it did."""
        states = self.path(symbols)
        hopeful = int(self.live[states].sum())  # No path leads from a sink to a live state.
        return hopeful if hopeful <= len(symbols) else None

    def accepts_encoded(self, symbols: ArrayLike, lengths: ArrayLike) -> np.ndarray:
        """Verdicts on padded rows [strings, longest] of indices into the alphabet."""
        rows, counts = np.asarray(symbols), np.asarray(lengths, np.int64)
        if rows.ndim != 2 or rows.dtype.kind not in "iu" or counts.shape != rows.shape[:1]:
            raise InputError("expected integers of shape [strings, longest], and a length for each")
        if len(counts) and not 0 <= counts.min() <= counts.max() <= rows.shape[1]:
            raise InputError(f"each length must be from 0 to {rows.shape[1]}")
        unknown = self._index.get(self.unknown, -1)
        return dfa_kernels.run_strings(self.transitions, self.accepting, unknown, rows, counts)

    def minimised(self) -> "Automaton":
        """The smallest automaton of this language, numbered breadth-first in alphabet order."""
        block = dfa_kernels.equivalence_classes(self.transitions, self.accepting).astype(np.int32)
        leaders = np.unique(block, return_index=True)[1]  # Each block's first state.
        quotient = leaders.astype(np.int32)[block][self.transitions]
        order = dfa_kernels.breadth_first(quotient)
        number = np.zeros(len(self), np.int32)
        number[order] = np.arange(len(order))
        table = number[quotient[order]]
        return Automaton(self.alphabet, table, self.accepting[order], self.unknown)

    def counterexample(self, other: "Automaton") -> tuple[str, ...] | None:
        """A shortest string on which `accepts` differs, or None if there is none.

        Strings are over both alphabets, less the placeholders that `unknown` names. The empty
        string, `()`, can be the answer, so test the result with `is None`.
        """
        both = dict.fromkeys(self.alphabet + other.alphabet)
        symbols = [symbol for symbol in both if symbol not in (self.unknown, other.unknown)]
        sink = len(self) + len(other)
        table = np.full((sink + 1, len(symbols)), sink, np.int32)
        for automaton, start in ((self, 0), (other, len(self))):
            columns = np.array(automaton._columns(symbols), np.int64)
            targets = automaton.transitions[:, columns] + start
            table[start : start + len(automaton)] = np.where(columns < 0, sink, targets)
        accepting = np.concatenate([self.accepting, other.accepting, [False]])
        pair, pairs = dfa_kernels.distinguish(table, accepting, 0, len(self))
        if pair < 0:
            return None
        backwards = []
        while pair > 0:
            pair, column = pairs[pair, 2:]
            backwards.append(symbols[column])
        return tuple(reversed(backwards))

    def to_networkx(self) -> nx.DiGraph:
        """States as nodes with `accepting`; one edge for each pair of states, with `symbols`."""
        graph = nx.DiGraph(start=0, alphabet=self.alphabet, unknown=self.unknown)
        for state, accepting in enumerate(self.accepting.tolist()):
            graph.add_node(state, accepting=accepting)
        for state, row in enumerate(self.transitions):
            by_target: dict[int, list[str]] = {}
            for symbol, target in zip(self.alphabet, row.tolist(), strict=True):
                by_target.setdefault(target, []).append(symbol)
            for target, symbols in by_target.items():
                graph.add_edge(state, target, symbols=tuple(symbols))
        return graph

    def save(self, path: str | Path) -> None:
        """Write `.json`, `.dot` or `.att` (with its `.syms`), as the suffix says."""
        from gramnet.automata.io.formats import save_automaton  # The formats import this class.

        save_automaton(self, path)

    @staticmethod
    def load(path: str | Path) -> "Automaton":
        """Read `.json`, `.dot` or `.att`, as the suffix says."""
        from gramnet.automata.io.formats import load_automaton

        return load_automaton(path)

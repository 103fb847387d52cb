"""Deterministic automata: what they all share, and the kinds that give a string a label."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from gramnet.automata import equivalence, walks
from gramnet.automata.files import load_tables, save_tables
from gramnet.automata.tables import VERDICTS, Label, Tables, check_size
from gramnet.checks import as_array, check_distinct, in_order
from gramnet.errors import InputError
from gramnet.files import check_unicode, naming
from gramnet.plurals import counted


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
            >>> Automaton("ab", [[0, 1], [0, 1]], [False, True]).path("abb")
            [0, 0, 1, 1]
        """
        return self._walk(self._checked(symbols))


class Machine(Deterministic):
    """A complete deterministic automaton with a label for each state. It starts in state 0.

    It never changes. `==` compares tables; `counterexample` compares what the strings are given.
    """

    outputs: np.ndarray  # [states] int32: each state's index into `labels`
    labels: tuple[Label, ...]

    _UNREADABLE = -1  # The output for a string with a symbol that cannot be read. -1 is none.
    _NODE_KEY = "output"  # What `to_networkx` calls a state's label.

    @abstractmethod
    def _with(self, transitions: np.ndarray, outputs: np.ndarray) -> Self:
        """A machine with these states, and with this one's alphabet and labels."""

    def _has_outputs_of(self, other: Self) -> bool:
        return bool(np.equal(*self._shared_outputs(other)).all())

    def output(self, symbols: Sequence[str]) -> Label:
        """The label of the state in which a string ends.

        Args:
            symbols: A list or a tuple of symbols, or a `str` if each symbol is one character.
                One outside the alphabet is read as `unknown`. Without that, an `Automaton` rejects
                the string, and a `MooreMachine` raises `InputError`.

        Returns:
            One of `labels`. An `Automaton`'s are True and False.

        Example:
            >>> MooreMachine("a", [[1], [0]], [0, 1], ["even", "odd"]).output("aaa")
            'odd'
        """
        symbols = self._checked(symbols)
        states = self._walk(symbols)
        output = self.outputs.item(states[-1]) if len(states) > len(symbols) else self._UNREADABLE
        if output < 0:
            raise InputError(f"{symbols[len(states) - 1]!r} is not in the alphabet")
        return self.labels[output]

    def minimised(self) -> Self:
        """The smallest machine that gives every string the same label (Hopcroft 1971).

        Returns:
            A new machine of the same class. Its states are numbered breadth-first, in the
            alphabet's order, so two machines with the same answers and alphabet give equal ones.

        Example:
            >>> len(Automaton("a", [[1], [0]], [True, True]).minimised())
            1
        """
        block = equivalence.equivalence_classes(self.transitions, self.outputs)
        leaders = np.unique(block, return_index=True)[1]  # Each block's first state.
        quotient = leaders.astype(np.int32)[block][self.transitions]
        order = walks.reachable(quotient)
        number = np.zeros(len(self), np.int32)
        number[order] = np.arange(len(order))
        return self._with(number[quotient[order]], self.outputs[order])

    def _shared_outputs(self, other: "Machine") -> list[np.ndarray]:
        """The two machines' outputs, renumbered so that equal labels have equal numbers.

        Each array has one more entry at its end: the output for a string that cannot be read.
        """
        number = {label: index for index, label in enumerate(self.labels + other.labels)}
        return [
            np.array([*map(number.get, own.labels), -1])[np.append(own.outputs, own._UNREADABLE)]
            for own in (self, other)
        ]

    def counterexample(self, other: "Machine") -> tuple[str, ...] | None:
        """A shortest string that the two machines label differently.

        Args:
            other: An `Automaton` or a `MooreMachine`. Strings are over both alphabets, less the
                placeholders that `unknown` names.

        Returns:
            The string, or None if there is none. The empty string, `()`, can be the answer, so test
            the result with `is None`.

        Example:
            >>> ends_in_b = Automaton("ab", [[0, 1], [0, 1]], [False, True])
            >>> ends_in_b.counterexample(Automaton("ab", [[0, 0]], [False]))
            ('b',)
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
        """The machine as a NetworkX graph, whose nodes are the states.

        Returns:
            A graph with one edge for each linked pair of states, which holds its `symbols`. An
            `Automaton`'s nodes hold `accepting`, and a `MooreMachine`'s hold `output`.

        Example:
            >>> graph = Automaton("ab", [[0, 0]], [True]).to_networkx()
            >>> graph.nodes[0], graph.edges[0, 0]
            ({'accepting': True}, {'symbols': ('a', 'b')})
        """
        graph = nx.DiGraph(start=0, alphabet=self.alphabet, unknown=self.unknown)
        graph.add_nodes_from(enumerate({self._NODE_KEY: self.labels[x]} for x in self.outputs))
        for state, row in enumerate(self.transitions):
            by_target: dict[int, list[str]] = {}
            for symbol, target in zip(self.alphabet, row.tolist(), strict=True):
                by_target.setdefault(target, []).append(symbol)
            for target, symbols in by_target.items():
                graph.add_edge(state, target, symbols=tuple(symbols))
        return graph

    def save(self, path: str | Path) -> None:
        """Write the machine to a file, in the format that the suffix names.

        Args:
            path: Ends in `.json`, `.dot`, `.gv` or `.att`. JSON keeps everything, and is the
                smallest. An `.att` gets a `.syms` beside it, drops `unknown`, and cannot hold a
                `MooreMachine`.

        Example:
            >>> Automaton("a", [[1], [0]], [True, False]).save("even.dot")
        """
        tables = Tables(self.alphabet, self.transitions, self.outputs, self.labels, self.unknown)
        save_tables(tables, path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file of ours or of another tool.

        A file that has weights, is not deterministic or can be read in two ways raises
        `InputError`.

        Args:
            path: A `.json`, `.dot`, `.gv` or `.att` file.

        Returns:
            An `Automaton` or a `MooreMachine`: the file decides, whichever class this is called on.
            Where the file lacks a transition, an `Automaton` gets one to a sink.

        Example:
            >>> Automaton("a", [[1], [0]], [True, False]).save("even.json")
            >>> Automaton.load("even.json")
            <Automaton: 2 states, 1 symbol>
        """
        return cast(Self, load_machine(path))

    @cached_property
    def live(self) -> np.ndarray:
        """[states] bool: False for a sink, from which every string is rejected."""
        return frozen(walks.can_reach(self.transitions, self.outputs != self._UNREADABLE), bool)

    def _repr_svg_(self) -> str:
        """The picture that Jupyter shows."""
        from gramnet.viz.diagram import notebook_svg  # Its libraries are slow to load.

        return notebook_svg(self, walks.reachable(self.transitions))


@dataclass(frozen=True, eq=False, repr=False)
class Automaton(Machine):
    """A complete deterministic finite automaton. It starts in state 0 and never changes.

    `==` compares tables; `counterexample` compares languages.

    Args:
        alphabet: The symbols, as text, in the order of the table's columns.
        transitions: [states, symbols] integers: the state that each symbol leads to.
        accepting: A boolean for each state.
        unknown: The symbol that any outside the alphabet is read as. With None, such a symbol
            rejects the string.

    Example:
        >>> no_bb = Automaton("ab", [[0, 1], [0, 2], [2, 2]], [True, True, False])
        >>> no_bb.accepts("aba"), no_bb.doomed_after("abba")
        (True, 3)
    """

    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols] int32
    accepting: np.ndarray  # [states] bool
    unknown: str | None = None

    labels = VERDICTS
    _UNREADABLE = VERDICTS.index(False)
    _NODE_KEY = "accepting"

    def __post_init__(self) -> None:
        self._check_and_freeze()
        accepting = as_array(self.accepting, "accepting")
        if accepting.shape != (len(self),) or accepting.dtype != bool:
            raise InputError(f"accepting must be booleans, one for each state ({len(self):,})")
        object.__setattr__(self, "accepting", frozen(accepting, bool))

    def __repr__(self) -> str:
        return f"<Automaton: {self._sizes}>"

    @cached_property
    def outputs(self) -> np.ndarray:  # type: ignore[override]
        return frozen(self.accepting, np.int32)

    def _with(self, transitions: np.ndarray, outputs: np.ndarray) -> Self:
        return replace(self, transitions=transitions, accepting=outputs.astype(bool))

    def accepts(self, symbols: Sequence[str]) -> bool:
        """Whether a string is in the language.

        Args:
            symbols: A list or a tuple of symbols, or a `str` if each symbol is one character.

        Returns:
            True or False. A symbol outside the alphabet rejects, if there is no `unknown`.

        Example:
            >>> ends_in_b = Automaton("ab", [[0, 1], [0, 1]], [False, True])
            >>> ends_in_b.accepts(["a", "b"]), ends_in_b.accepts("ba")
            (True, False)
        """
        return bool(self.output(symbols))

    def doomed_after(self, symbols: Sequence[str]) -> int | None:
        """Where a string went wrong for good.

        Args:
            symbols: A list or a tuple of symbols, or a `str` if each symbol is one character.

        Returns:
            How many symbols had been read when acceptance became impossible. None if the string is
            accepted, or could still go on to be.

        Example:
            >>> only_a = Automaton("ab", [[0, 1], [1, 1]], [True, False])
            >>> only_a.doomed_after("aaba"), only_a.doomed_after("aa")
            (3, None)
        """
        symbols = self._checked(symbols)
        # Only sinks follow a sink, so the live states are the first ones on the path.
        hopeful = int(self.live[self._walk(symbols)].sum())
        return hopeful if hopeful <= len(symbols) else None

    def accepts_encoded(self, symbols: ArrayLike, lengths: ArrayLike) -> np.ndarray:
        """`accepts` for many strings at once, in a compiled loop.

        Args:
            symbols: [strings, longest] indices into the alphabet, padded with any integers.
            lengths: [strings]: how many symbols each string has.

        Returns:
            [strings] booleans.

        Example:
            >>> ends_in_b = Automaton("ab", [[0, 1], [0, 1]], [False, True])
            >>> ends_in_b.accepts_encoded([[0, 1], [0, 1]], lengths=[2, 1]).tolist()
            [True, False]
        """
        rows, counts = as_array(symbols, "the symbols"), as_array(lengths, "the lengths")
        if rows.ndim != 2 or rows.dtype.kind not in "iu" or counts.shape != rows.shape[:1]:
            raise InputError("expected integers of shape [strings, longest], and a length for each")
        are_whole = counts.dtype.kind in "iu" or (
            counts.dtype.kind == "f" and not (counts % 1).any()
        )
        if not are_whole or counts.min(initial=0) < 0 or counts.max(initial=0) > rows.shape[1]:
            raise InputError(f"each length must be a whole number from 0 to {rows.shape[1]}")
        starts, unknown = np.arange(len(rows)) * rows.shape[1], self._index.get(self.unknown, -1)
        finals = walks.run_stretches(
            self.transitions, unknown, rows.ravel(), starts, counts.astype(np.int64, copy=False)
        )
        return self.accepting.take(finals) & (finals >= 0)


@dataclass(frozen=True, eq=False, repr=False)
class MooreMachine(Machine):
    """A complete deterministic automaton that gives a string the label of its last state.

    Args:
        alphabet: The symbols, as text, in the order of the table's columns.
        transitions: [states, symbols] integers: the state that each symbol leads to.
        outputs: For each state, an index into `labels`.
        labels: Text, integers or booleans.
        unknown: The symbol that any outside the alphabet is read as. With None, a string that
            has such a symbol has no label.

    Example:
        >>> count = MooreMachine("ab", [[1, 0], [2, 1], [2, 2]], [0, 1, 2], ["none", "one", "more"])
        >>> count.output("bab")
        'one'
    """

    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols] int32
    outputs: np.ndarray  # [states] int32
    labels: tuple[Label, ...]
    unknown: str | None = None

    def __post_init__(self) -> None:
        self._check_and_freeze()
        labels, outputs = _checked_labels(self.labels), as_array(self.outputs, "the outputs")
        if outputs.shape != (len(self),) or outputs.dtype.kind not in "iub":
            raise InputError(f"the outputs must be integers, one for each state ({len(self):,})")
        if outputs.min() < 0 or outputs.max() >= len(labels):
            raise InputError(f"each output must be the index of a label, 0 to {len(labels) - 1}")
        object.__setattr__(self, "labels", labels)
        object.__setattr__(self, "outputs", frozen(outputs, np.int32))

    def __repr__(self) -> str:
        return f"<MooreMachine: {self._sizes}, {counted(len(self.labels), 'label')}>"

    def _with(self, transitions: np.ndarray, outputs: np.ndarray) -> Self:
        return replace(self, transitions=transitions, outputs=outputs)


def load_machine(path: str | Path) -> Automaton | MooreMachine:
    tables = load_tables(path, probabilistic=False)
    make: Any = machine_of if tables.is_acceptor else MooreMachine
    with naming(path):
        return make(*tables)


def machine_of(
    alphabet: Sequence[str],
    transitions: np.ndarray,
    outputs: np.ndarray,
    labels: Sequence[Label],
    unknown: str | None = None,
) -> Automaton | MooreMachine:
    """An `Automaton` if the only labels are booleans, 0 or 1, and a `MooreMachine` otherwise.

    An `Automaton`'s labels are always (False, True), whatever the order of `labels`.
    """
    alphabet, labels = in_order(alphabet, "the alphabet"), _checked_labels(labels)
    if set(labels) <= set(VERDICTS):
        accepting = np.array(labels, bool)[np.asarray(outputs, np.intp)]
        return Automaton(alphabet, transitions, accepting, unknown)
    return MooreMachine(alphabet, transitions, outputs, labels, unknown)


def _checked_labels(given: Sequence[Label]) -> tuple[Label, ...]:
    labels = [x.item() if isinstance(x, np.generic) else x for x in in_order(given, "the labels")]
    if not labels:
        raise InputError("there must be at least one label")
    for number, label in enumerate(labels):
        if isinstance(label, str):
            labels[number] = str.__str__(label)  # An enum's member becomes its plain value.
            check_unicode(label, "a label")
        elif not isinstance(label, int):
            raise InputError(f"a label is text, an integer or a boolean, and {label!r} is none")
        elif not isinstance(label, bool):
            labels[number] = int(label)
    check_distinct(labels, "the labels hold")
    return tuple(labels)


def frozen(values: np.ndarray, dtype: type) -> np.ndarray:
    """A copy that cannot be changed."""
    copy: np.ndarray = np.array(values, dtype, order="C")
    copy.flags.writeable = False
    return copy

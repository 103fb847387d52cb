"""The deterministic automata that give labels: to a string, or to each of its symbols."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from gramnet.automata import equivalence, walks
from gramnet.automata.deterministic import Deterministic, frozen
from gramnet.automata.files import load_tables, save_tables
from gramnet.automata.tables import VERDICTS, Label, Tables
from gramnet.checks import as_array, check_distinct, in_order
from gramnet.errors import InputError
from gramnet.files import check_unicode, naming
from gramnet.phrasing import counted


class Machine(Deterministic):
    """A complete deterministic automaton with labels on its states, or on its transitions.

    It never changes. `==` compares tables; `counterexample` compares what the strings are given.
    """

    outputs: np.ndarray  # int32 indices into `labels`: [states], or [states, symbols]
    labels: tuple[Label, ...]

    is_mealy = False  # Whether it labels each symbol, and not the string.
    _UNREADABLE = -1  # The output after a symbol outside the alphabet. With -1, there is none.
    _NODE_KEY = "output"  # What `to_networkx` calls a state's label.

    @abstractmethod
    def _with(self, transitions: np.ndarray, outputs: np.ndarray) -> Self:
        """A machine with these states, and with this one's alphabet and labels."""

    def _has_outputs_of(self, other: Self) -> bool:
        own, others = self._shared_outputs(other, self.alphabet)
        return np.array_equal(own, others)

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
        firsts = np.unique(block, return_index=True)[1]  # Each block's first state stands for it.
        merged = firsts.astype(np.int32)[block][self.transitions]
        order = walks.reachable(merged)
        number = np.zeros(len(self), np.int32)
        number[order] = np.arange(len(order))
        return self._with(number[merged[order]], self.outputs[order])

    def _shared_outputs(self, other: "Machine", symbols: Sequence[str]) -> list[np.ndarray]:
        """The two machines' outputs, renumbered so that equal labels have equal numbers.

        Each has one more state at its end, for strings that cannot be read.
        """
        number = {label: index for index, label in enumerate(self.labels + other.labels)}
        shared = []
        for own in (self, other):
            outputs = np.pad(own.outputs, (0, 1), constant_values=own._UNREADABLE)
            outputs = outputs[:, own._columns(symbols)] if own.is_mealy else outputs
            shared.append(np.array([*map(number.get, own.labels), -1])[outputs])
        return shared

    def counterexample(self, other: "Machine") -> tuple[str, ...] | None:
        """A shortest string that the two machines label differently.

        Args:
            other: An `Automaton` or a `MooreMachine`; or, for a `MealyMachine`, another. Strings
                are over both alphabets, less the placeholders that `unknown` names.

        Returns:
            The string, or None if there is none. The empty string, `()`, can be the answer, so test
            the result with `is None`.

        Example:
            >>> ends_in_b = Automaton("ab", [[0, 1], [0, 1]], [False, True])
            >>> ends_in_b.counterexample(Automaton("ab", [[0, 0]], [False]))
            ('b',)
        """
        if not isinstance(other, Machine) or other.is_mealy != self.is_mealy:
            raise InputError(
                f"expected an automaton of this kind to compare with, not {type(other).__name__}"
            )
        both = dict.fromkeys(self.alphabet + other.alphabet)
        symbols = [symbol for symbol in both if symbol not in (self.unknown, other.unknown)]
        # One table holds both, each followed by a sink for the symbols that it cannot read.
        table = np.empty((len(self) + len(other) + 2, len(symbols)), np.int32)
        for machine, start in ((self, 0), (other, len(self) + 1)):
            columns, sink = np.array(machine._columns(symbols), np.int64), start + len(machine)
            table[start:sink] = np.where(columns < 0, sink, machine.transitions[:, columns] + start)
            table[sink] = sink
        outputs = np.concatenate(self._shared_outputs(other, symbols))
        found = equivalence.shortest_difference(table, outputs, 0, len(self) + 1)
        return None if found is None else tuple(symbols[column] for column in found)

    def to_networkx(self) -> nx.DiGraph:
        """The machine as a NetworkX graph, whose nodes are the states.

        Returns:
            A graph with one edge for each linked pair of states, which holds its `symbols`. An
            `Automaton`'s nodes hold `accepting`, and a `MooreMachine`'s hold `output`. A
            `MealyMachine`'s edges hold `outputs`, one for each of their symbols.

        Example:
            >>> graph = Automaton("ab", [[0, 0]], [True]).to_networkx()
            >>> graph.nodes[0], graph.edges[0, 0]
            ({'accepting': True}, {'symbols': ('a', 'b')})
        """
        graph = nx.DiGraph(start=0, alphabet=self.alphabet, unknown=self.unknown)
        labels = np.array(self.labels, object)[self.outputs]
        symbols = np.array(self.alphabet, object)
        graph.add_nodes_from(range(len(self)))
        for state, row in enumerate(self.transitions):
            if not self.is_mealy:
                graph.nodes[state][self._NODE_KEY] = labels[state]
            order = np.argsort(row, kind="stable")
            for columns in np.split(order, 1 + np.flatnonzero(np.diff(row[order]))):
                more = {"outputs": tuple(labels[state, columns])} if self.is_mealy else {}
                graph.add_edge(state, int(row[columns[0]]), symbols=tuple(symbols[columns]), **more)
        return graph

    def save(self, path: str | Path) -> None:
        """Write the machine to a file, in the format that the suffix names.

        Args:
            path: Ends in `.json`, `.dot`, `.gv` or `.att`. JSON keeps everything, and is the
                smallest. An `.att` gets a `.syms` beside it, drops `unknown`, turns labels into
                text, and cannot hold a `MooreMachine`.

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
            An `Automaton`, a `MooreMachine` or a `MealyMachine`: the file decides. But
            `MealyMachine.load` gives no other, and takes any `.att` for a transducer.
            Where the file lacks a transition, an `Automaton` gets one to a sink.

        Example:
            >>> Automaton("a", [[1], [0]], [True, False]).save("even.json")
            >>> Automaton.load("even.json")
            <Automaton: 2 states, 1 symbol>
        """
        tables = load_tables(path, "transducer" if cls.is_mealy else "labels")
        with_labels = MealyMachine if tables.is_mealy else MooreMachine
        make: Any = machine_of if tables.is_acceptor else with_labels
        with naming(path):
            if cls.is_mealy and not tables.is_mealy:
                raise InputError("its labels are on states: Automaton.load opens it")
            return cast(Self, make(*tables))

    def _captions(self, state: int, symbols: Sequence[str]) -> list[str]:
        """How pictures and descriptions show these symbols' transitions: "a", or "a/output"."""
        if not self.is_mealy:
            return [*symbols]
        outputs = (str(self.labels[k]) for k in self.outputs[state, self._columns(symbols)])
        return [f"{x}/{output or 'ε'}" for x, output in zip(symbols, outputs, strict=True)]

    @cached_property
    def live(self) -> np.ndarray:
        """[states] bool: False for a sink, from which every string is rejected."""
        answers = (self.outputs != self._UNREADABLE).reshape(len(self), -1).any(1)
        return frozen(walks.can_reach(self.transitions, answers), bool)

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
        """[states]: 1 where a state accepts, and else 0."""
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
        live_states = int(self.live[self._walk(symbols)].sum())
        return live_states if live_states <= len(symbols) else None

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
class _LabelledMachine(Machine):
    """What Moore and Mealy machines share: their labels are the user's own."""

    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols] int32
    outputs: np.ndarray
    labels: tuple[Label, ...]
    unknown: str | None = None

    def __post_init__(self) -> None:
        self._check_and_freeze()
        labels, outputs = _checked_labels(self.labels), as_array(self.outputs, "the outputs")
        shape, owner = (
            (self.transitions.shape, "transition") if self.is_mealy else ((len(self),), "state")
        )
        if outputs.shape != shape or outputs.dtype.kind not in "iub":
            raise InputError(f"the outputs must be integers, one for each {owner}: {list(shape)}")
        if outputs.min() < 0 or outputs.max() >= len(labels):
            raise InputError(f"each output must be the index of a label, 0 to {len(labels) - 1}")
        object.__setattr__(self, "labels", labels)
        object.__setattr__(self, "outputs", frozen(outputs, np.int32))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._sizes}, {counted(len(self.labels), 'label')}>"

    def _with(self, transitions: np.ndarray, outputs: np.ndarray) -> Self:
        return replace(self, transitions=transitions, outputs=outputs)


class MooreMachine(_LabelledMachine):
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


class MealyMachine(_LabelledMachine):
    """A complete deterministic automaton that gives each symbol the label of its transition.

    Args:
        alphabet, transitions, labels, unknown: As for a `MooreMachine`.
        outputs: [states, symbols]: for each transition, an index into `labels`.

    Example:
        >>> nasal = MealyMachine("na", [[1, 0], [1, 0]], [[0, 1], [0, 2]], ["n", "a", "ã"])
        >>> nasal.transduce("ana")
        ['a', 'n', 'ã']
    """

    is_mealy = True

    def transduce(self, symbols: Sequence[str]) -> list[Label]:
        """The label of each symbol.

        Args:
            symbols: A list or a tuple of symbols, or a `str` if each symbol is one character.
                One outside the alphabet is read as `unknown`, or else raises `InputError`.

        Returns:
            A list as long as the string.

        Example:
            >>> MealyMachine("a", [[1], [0]], [[0], [1]], ["odd", "even"]).transduce("aaa")
            ['odd', 'even', 'odd']
        """
        symbols = self._checked(symbols)
        if -1 in (columns := self._columns(symbols)):
            raise InputError(f"{symbols[columns.index(-1)]!r} is not in the alphabet")
        steps = zip(self._walk(symbols), columns, strict=False)
        return [self.labels[self.outputs.item(step)] for step in steps]

    def output(self, symbols: Sequence[str]) -> Label:
        """The last of the labels that `transduce` gives.

        Args:
            symbols: As for `transduce`. The empty string raises `InputError`.

        Returns:
            One of `labels`.

        Example:
            >>> MealyMachine("a", [[1], [0]], [[1], [0]], ["even", "odd"]).output("aaa")
            'odd'
        """
        if not (labels := self.transduce(symbols)):
            raise InputError("a Mealy machine labels symbols, and the empty string has none")
        return labels[-1]


def load_machine(path: str | Path) -> Automaton | MooreMachine:
    """A machine that labels whole strings."""
    if isinstance(machine := Machine.load(path), Automaton | MooreMachine):
        return machine
    raise InputError(f"{path}: holds a Mealy machine, which labels symbols and not strings")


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

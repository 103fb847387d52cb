"""The two kinds of deterministic automaton: one that accepts or rejects, and one with labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gramnet.automata import walks
from gramnet.automata.io.formats import load_tables
from gramnet.automata.io.tables import VERDICTS, Label
from gramnet.automata.machine import Machine, frozen
from gramnet.checks import as_array, check_distinct, in_order
from gramnet.errors import InputError
from gramnet.files import check_unicode, naming
from gramnet.plurals import counted


def load_machine(path: str | Path) -> Any:
    """Read `.json`, `.dot` or `.att`: an `Automaton` or a `MooreMachine`, as the file says."""
    tables = load_tables(path)
    with naming(path):
        if tables.is_acceptor:
            accepting = np.array(tables.labels)[tables.outputs.astype(np.intp)]
            return Automaton(tables.alphabet, tables.transitions, accepting, tables.unknown)
        return MooreMachine(*tables)


@dataclass(frozen=True, eq=False, repr=False)
class Automaton(Machine):
    """A complete deterministic finite automaton. It starts in state 0 and never changes.

    A symbol outside the alphabet is read as `unknown`; where that is None, it rejects the string.
    `==` compares tables; `counterexample` compares languages.
    """

    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols] int32
    accepting: np.ndarray  # [states] bool
    unknown: str | None = None

    labels = VERDICTS
    _UNREADABLE = VERDICTS.index(False)
    load = staticmethod(load_machine)

    def __post_init__(self) -> None:
        self._keep_transitions()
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

    def _node(self, state: int) -> dict[str, Any]:
        return {"accepting": self.accepting.item(state)}

    def accepts(self, symbols: Sequence[str]) -> bool:
        return bool(self.output(symbols))

    def doomed_after(self, symbols: Sequence[str]) -> int | None:
        """How many symbols had been read when acceptance became impossible, if it did."""
        symbols = self._checked(symbols)
        hopeful = int(self.live[self._walk(symbols)].sum())  # No path leaves the sinks.
        return hopeful if hopeful <= len(symbols) else None

    def accepts_encoded(self, symbols: ArrayLike, lengths: ArrayLike) -> np.ndarray:
        """Verdicts on padded rows [strings, longest] of indices into the alphabet."""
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
    """A complete deterministic automaton whose states have labels: text, integers or booleans.

    State s has the label `labels[outputs[s]]`. A symbol outside the alphabet is read as `unknown`;
    where that is None, the string has no label.
    """

    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols] int32
    outputs: np.ndarray  # [states] int32
    labels: tuple[Label, ...]
    unknown: str | None = None

    load = staticmethod(load_machine)

    def __post_init__(self) -> None:
        self._keep_transitions()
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

    def _node(self, state: int) -> dict[str, Any]:
        return {"output": self.labels[self.outputs[state]]}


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

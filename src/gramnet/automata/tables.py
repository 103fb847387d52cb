"""An automaton as plain tables, which is all that the file formats know of one."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from gramnet.errors import InputError

MAX_STATES = 100_000
MAX_TRANSITIONS = 50_000_000
# How other tools write a transition that reads no symbol, in lower case.
EPSILONS = frozenset({"ε", "ϵ", "𝜀", "𝜖", "eps", "epsilon", "<eps>", "<epsilon>", "\\epsilon"})
_ROUNDING = 1e-3  # How far from 1 the probabilities in a text file may sum.
_MOST_SUMMING_STEPS = 10_000

Label = str | int | bool
VERDICTS: tuple[Label, ...] = (False, True)
# What the caller of a file's reader expects. Only AT&T text leaves that open.
Expected = Literal["labels", "transducer", "probabilities"]


class Tables(NamedTuple):
    """A deterministic machine that starts in state 0. Without `labels`, it is probabilistic."""

    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols]
    # Indices into `labels`: [states], or [states, symbols] for a Mealy machine. Or else
    # [states, symbols + 1] probabilities, the last of stopping.
    outputs: np.ndarray
    labels: tuple[Label, ...] | None = None
    unknown: str | None = None

    @property
    def is_mealy(self) -> bool:
        return self.labels is not None and np.ndim(self.outputs) == 2

    @property
    def is_acceptor(self) -> bool:
        return not self.is_mealy and {*map(type, self.labels or ())} == {bool}

    @property
    def state_labels(self) -> list[Label]:
        assert self.labels is not None
        return [self.labels[output] for output in self.outputs.tolist()]


class Arcs(NamedTuple):
    """Transitions as text formats list them: in any order, and some may be missing."""

    states: Sequence[object]  # their names in the file, the start's first
    alphabet: Sequence[str]
    sources: np.ndarray  # [arcs]: indices into `states`
    columns: np.ndarray  # [arcs]: indices into `alphabet`
    targets: np.ndarray  # [arcs]
    lines: np.ndarray | None = None  # [arcs]: where each stands in the file

    def table(self) -> np.ndarray:
        """[states, symbols], and one more row, for a sink, if any transition is missing."""
        if not self.alphabet:
            raise InputError("holds no transitions")
        table = self._by_transition(self.targets, sink := len(self.states), "transitions on")
        return table if (table[:sink] == sink).any() else table[:sink]

    def _by_transition(self, values: np.ndarray, missing: int, what: str) -> np.ndarray:
        """[states + 1, symbols]: each arc's value. Two arcs in one place must have the same."""
        check_size(len(self.states), len(self.alphabet))
        table = np.full((len(self.states) + 1, len(self.alphabet)), missing, np.int32)
        table[self.sources, self.columns] = values
        if (overwritten := table[self.sources, self.columns] != values).any():
            source, column = self.sources[overwritten][0], self.columns[overwritten][0]
            alike = np.flatnonzero((self.sources == source) & (self.columns == column))
            second = alike[values[alike] != values[alike[0]]][0]
            line = "" if self.lines is None else f"line {self.lines[second]}: "
            raise InputError(
                f"{line}state {self.states[source]} has two {what} {self.alphabet[column]!r}, "
                "so the automaton is not deterministic"
            )
        return table

    def complete_table(self, kind: str) -> np.ndarray:
        """For a `kind` of machine that can have no sink."""
        if len(table := self.table()) > len(self.states):
            state, column = np.argwhere(table == len(self.states))[0]
            raise InputError(
                f"state {self.states[state]} has no transition on {self.alphabet[column]!r}, "
                f"and a {kind} machine has no label for a missing transition"
            )
        return table

    def mealy(self, labels: Sequence[Label]) -> Tables:
        """There is one of the `labels` for each arc."""
        table, index = self.complete_table("Mealy"), dict[Label, int]()
        numbers = np.array([index.setdefault(label, len(index)) for label in labels])
        outputs = self._by_transition(numbers, 0, "outputs for")[:-1]
        return Tables(tuple(self.alphabet), table, outputs, tuple(index))

    def acceptor(self, accepting: Sequence[bool] | np.ndarray) -> Tables:
        table = self.table()
        verdicts = np.append(accepting, False)[: len(table)]
        return Tables(tuple(self.alphabet), table, verdicts, VERDICTS)

    def probabilistic(self, weights: np.ndarray, stops: np.ndarray) -> Tables:
        """A string's probability is the product of its arcs' `weights` and its last state's stop.

        A missing transition becomes a loop with a probability of 0.
        """
        table = self.table()[: (sink := len(self.states))]
        table = np.where(table == sink, np.arange(sink)[:, None], table)
        rows = np.zeros((len(table), len(self.alphabet) + 1))
        np.add.at(rows, (self.sources, self.columns), weights)
        rows[:, -1] = stops
        if (abs(rows.sum(1) - 1) > _ROUNDING).any():
            rows = _pushed(table, rows)
        # Rows that are right to the last digit stay as they are.
        sums = rows.sum(1, keepdims=True)
        return Tables(tuple(self.alphabet), table, rows / np.where(abs(sums - 1) < 1e-14, 1, sums))


def _pushed(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Move weights along the paths until each row sums to 1. Each string keeps its weight.

    Tools that minimise an automaton leave its weights elsewhere on the paths (Mohri 2009).
    """
    ahead = np.zeros(len(rows))  # For each state, the weight of all the ways from it to a stop.
    with np.errstate(all="ignore"):
        for _ in range(_MOST_SUMMING_STEPS):
            pushed = rows * np.column_stack([ahead[table], np.ones(len(rows))])
            before, ahead = ahead, pushed.sum(1)
            if not ahead[0] <= 1 + _ROUNDING or np.allclose(before, ahead, rtol=1e-12, atol=0):
                break
        if not abs(ahead[0] - 1) <= _ROUNDING:
            total = f"{ahead[0]:.4g}" if ahead[0] < 1 else "more than 1"
            raise InputError(f"the probabilities of all its strings sum to {total}, not to 1")
    is_usable = np.isfinite(ahead) & (ahead > 0)
    # No string that stops visits the other states, so any valid row will do: they stop at once.
    pushed[~is_usable] = np.arange(rows.shape[1]) == table.shape[1]
    return pushed


def check_size(states: int, symbols: int) -> None:
    if states > MAX_STATES or states * symbols > MAX_TRANSITIONS:
        size = f"{states:,} states" + (f" and {symbols:,} symbols" if states <= MAX_STATES else "")
        raise InputError(
            f"an automaton of {size} is past the limit of "
            f"{MAX_STATES:,} states and {MAX_TRANSITIONS:,} transitions"
        )

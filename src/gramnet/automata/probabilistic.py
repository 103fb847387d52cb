"""A deterministic automaton that gives each string a probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from gramnet.automata import walks
from gramnet.automata.io.formats import load_probability_tables, save_tables
from gramnet.automata.io.tables import ProbabilityTables
from gramnet.automata.machine import Deterministic, frozen
from gramnet.checks import as_array, whole_number
from gramnet.errors import InputError
from gramnet.files import naming
from gramnet.sequences import Sequences

MAX_DRAWN_LENGTH, MAX_DRAWN_SYMBOLS = 100_000, 20_000_000
_SUM_ERROR = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class ProbabilisticAutomaton(Deterministic):
    """It starts in state 0. In each state it gives a symbol and follows its transition, or stops.

    A row of `probabilities` holds one for each symbol, then that of stopping, and sums to 1. A
    symbol outside the alphabet is read as `unknown`; where that is None, its probability is 0.
    """

    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols] int32
    probabilities: np.ndarray  # [states, symbols + 1] float64
    unknown: str | None = None

    def __post_init__(self) -> None:
        self._keep_transitions()
        rows = as_array(self.probabilities, "the probabilities")
        shape = (len(self), len(self.alphabet) + 1)
        if rows.shape != shape or rows.dtype.kind not in "iuf":
            raise InputError(
                f"the probabilities must be numbers of shape {list(shape)}: for each state, one "
                "for each symbol and then one for stopping"
            )
        rows = frozen(rows, np.float64)
        if not ((rows >= 0) & (rows <= 1)).all():
            raise InputError("each probability must be from 0 to 1")
        for state in np.flatnonzero(abs(rows.sum(1) - 1) > _SUM_ERROR)[:1]:
            raise InputError(f"state {state}'s probabilities sum to {rows[state].sum():.7g}, not 1")
        object.__setattr__(self, "probabilities", rows)
        if not rows[:, -1].all():
            reached = walks.reachable(self._possible)
            for state in reached[~self.live[reached]][:1]:
                raise InputError(f"a string that reaches state {state} can never stop")

    @classmethod
    def load(cls, path: str | Path) -> "ProbabilisticAutomaton":
        """Read the `.json` that `save` wrote."""
        tables = load_probability_tables(path)
        with naming(path):
            return cls(*tables)

    def save(self, path: str | Path) -> None:
        """Write `.json`, `.dot` or weighted `.att` (with its `.syms`), as the suffix says."""
        tables = self.alphabet, self.transitions, self.probabilities, self.unknown
        save_tables(ProbabilityTables(*tables), path)

    def log_probability(self, symbols: Sequence[str]) -> float:
        """The natural log of the probability of these symbols, and then of stopping."""
        return -float(self.surprisals(symbols).sum())

    def surprisals(self, symbols: Sequence[str]) -> np.ndarray:
        """Minus the natural log probability of each symbol, and then of stopping."""
        columns = self._columns(self._checked(symbols))
        readable = columns[: columns.index(-1)] if -1 in columns else columns
        found = self._surprisals(Sequences.of([readable])).values
        if len(readable) < len(columns):
            return np.append(found[:-1], np.full(len(columns) - len(readable) + 1, np.inf))
        return found

    def sample(self, count: int, seed: int = 0) -> list[tuple[str, ...]]:
        """Independent draws, each a tuple of symbols."""
        count, seed = whole_number(count, "count", least=0), whole_number(seed, "the seed", least=0)
        too_much = InputError(
            f"the draws pass the limit of {MAX_DRAWN_LENGTH:,} symbols a string, or "
            f"{MAX_DRAWN_SYMBOLS:,} in all"
        )
        if count > MAX_DRAWN_SYMBOLS:
            raise too_much
        rng, size = np.random.default_rng(seed), len(self.alphabet)
        bounds = self.probabilities.cumsum(1)
        # State s has the stretch from s to s + 1 of one sorted array.
        bounds = (bounds / bounds[:, -1:] + np.arange(len(self))[:, None]).ravel()
        running, states = np.arange(count), np.zeros(count, np.int64)
        steps, total = [(running[:0], states[:0])], 0
        while len(running):
            marks = np.minimum(states + rng.random(len(states)), np.nextafter(states + 1, 0))
            drawn = bounds.searchsorted(marks, "right") - states * (size + 1)
            running, states, drawn = (part[drawn < size] for part in (running, states, drawn))
            states, total = self.transitions[states, drawn].astype(np.int64), total + len(drawn)
            if total > MAX_DRAWN_SYMBOLS or (len(drawn) and len(steps) > MAX_DRAWN_LENGTH):
                raise too_much
            steps.append((running, drawn))
        owners, columns = map(np.concatenate, zip(*steps, strict=True))
        symbols = np.array(self.alphabet, object)[columns[owners.argsort(kind="stable")]].tolist()
        ends = np.bincount(owners, minlength=count).cumsum().tolist()
        return [tuple(symbols[start:end]) for start, end in pairwise([0, *ends])]

    @cached_property
    def live(self) -> np.ndarray:
        """[states] bool: whether a string can go on from there and stop."""
        return frozen(walks.can_reach(self._possible, self.probabilities[:, -1] > 0), bool)

    @property
    def _possible(self) -> np.ndarray:
        """The transitions, with a loop in place of each that has no probability."""
        own = np.arange(len(self), dtype=np.int32)[:, None]
        return np.where(self.probabilities[:, :-1] > 0, self.transitions, own)

    def _surprisals(self, strings: Sequences) -> Sequences:
        """For strings of indices into `alphabet`."""
        states = walks.visited_states(self.transitions, strings)
        outcomes = np.insert(strings.values, strings.offsets[1:], len(self.alphabet))
        with np.errstate(divide="ignore"):
            return Sequences(
                abs(np.log(self.probabilities[states.values, outcomes])), states.offsets
            )

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, ProbabilisticAutomaton)
            and (self.alphabet, self.unknown) == (other.alphabet, other.unknown)
            and np.array_equal(self.transitions, other.transitions)
            and np.array_equal(self.probabilities, other.probabilities)
        )

    def __hash__(self) -> int:
        return hash((self.alphabet, self.transitions.tobytes()))

    def __repr__(self) -> str:
        return f"<ProbabilisticAutomaton: {self._sizes}>"

    def _repr_svg_(self) -> str:
        """The picture that Jupyter and the report show."""
        from gramnet.viz.automaton_svg import weighted_svg  # Its libraries are slow to load.
        from gramnet.viz.diagram import plan_weighted_diagram

        diagram = plan_weighted_diagram(self, self.probabilities[:, :-1])
        return weighted_svg(diagram, self.probabilities[:, -1])

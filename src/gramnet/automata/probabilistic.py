"""A deterministic automaton that gives each string a probability."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from gramnet.automata import walks
from gramnet.automata.deterministic import Deterministic, frozen
from gramnet.automata.files import load_tables, save_tables
from gramnet.automata.tables import Tables
from gramnet.checks import as_array, whole_number
from gramnet.errors import InputError
from gramnet.files import naming
from gramnet.sequences import Sequences

MAX_DRAWN_LENGTH, MAX_DRAWN_SYMBOLS = 100_000, 20_000_000
# `unknown` stands for all the symbols outside the alphabet together. One of them counts as one of
# ten million, so that a sentence cannot win by having an unknown word.
UNKNOWN_SURPRISAL = math.log(10**7)
_SUM_ERROR = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class ProbabilisticAutomaton(Deterministic):
    """A deterministic automaton that gives each string a probability. It never changes.

    It starts in state 0. In each state it gives a symbol and follows its transition, or stops.

    Args:
        alphabet: The symbols, as text, in the order of the tables' columns.
        transitions: [states, symbols] integers: the state that each symbol leads to.
        probabilities: [states, symbols + 1]: each symbol's, and then that of stopping. A row sums
            to 1. It may hold zeros, as long as every string can stop.
        unknown: The symbol that any outside the alphabet is read as. Each of those gets a ten
            millionth of its probability. With None, they have a probability of 0.

    Example:
        >>> coin = ProbabilisticAutomaton("ab", [[0, 0]], [[0.25, 0.25, 0.5]])
        >>> round(coin.log_probability("a"), 3)  # the log of 0.25 * 0.5
        -2.079
    """

    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols] int32
    probabilities: np.ndarray  # [states, symbols + 1] float64
    unknown: str | None = None

    def __post_init__(self) -> None:
        self._check_and_freeze()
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
        state = np.argmax(errors := abs(rows.sum(1) - 1))
        if errors[state] > _SUM_ERROR:
            raise InputError(f"state {state}'s probabilities sum to {rows[state].sum():.7g}, not 1")
        object.__setattr__(self, "probabilities", rows)
        if not rows[:, -1].all():
            reached = walks.reachable(self._possible)
            if len(traps := reached[~self.live[reached]]):
                raise InputError(f"a string that reaches state {traps[0]} can never stop")

    @classmethod
    def load(cls, path: str | Path) -> "ProbabilisticAutomaton":
        """Read a file of ours or of another tool.

        A file whose automaton is not deterministic, or whose strings' probabilities don't sum to
        1, raises `InputError`.

        Args:
            path: Any file that `save` writes, a weighted `.att` of OpenFst, or a PAutomaC model.

        Returns:
            The automaton. Where the file lacks a transition, it has a loop with a probability of 0.

        Example:
            >>> coin = ProbabilisticAutomaton("ab", [[0, 0]], [[0.25, 0.25, 0.5]])
            >>> coin.save("coin.json")
            >>> ProbabilisticAutomaton.load("coin.json") == coin
            True
        """
        alphabet, transitions, probabilities, _, unknown = load_tables(path, "probabilities")
        with naming(path):
            return cls(alphabet, transitions, probabilities, unknown)

    def save(self, path: str | Path) -> None:
        """Write the automaton to a file, in the format that the suffix names.

        Args:
            path: Ends in `.json`, `.dot`, `.gv` or `.att`. JSON keeps everything. The others leave
                out the transitions that have no probability. An `.att` gets a `.syms` beside it and
                drops `unknown`: once loaded, it gives symbols outside the alphabet no probability.

        Example:
            >>> coin = ProbabilisticAutomaton("ab", [[0, 0]], [[0.25, 0.25, 0.5]])
            >>> coin.save("coin.att")
        """
        tables = Tables(self.alphabet, self.transitions, self.probabilities, None, self.unknown)
        save_tables(tables, path)

    def log_probability(self, symbols: Sequence[str]) -> float:
        """How likely a whole string is.

        Args:
            symbols: A list or a tuple of symbols, or a `str` if each symbol is one character.

        Returns:
            The natural log of the probability of these symbols, and then of stopping. It is -inf
            for a string that cannot occur.

        Example:
            >>> coin = ProbabilisticAutomaton("ab", [[0, 0]], [[0.25, 0.25, 0.5]])
            >>> round(math.exp(coin.log_probability("a")), 3)
            0.125
        """
        return -float(self.surprisals(symbols).sum())

    def surprisals(self, symbols: Sequence[str]) -> np.ndarray:
        """How unexpected each symbol of a string is.

        Args:
            symbols: A list or a tuple of symbols, or a `str` if each symbol is one character.

        Returns:
            [symbols + 1]: minus the natural log probability of each symbol, and then of stopping.

        Example:
            >>> coin = ProbabilisticAutomaton("ab", [[0, 0]], [[0.25, 0.25, 0.5]])
            >>> coin.surprisals("ab").round(2).tolist()
            [1.39, 1.39, 0.69]
        """
        columns = self._columns(symbols := self._checked(symbols))
        readable = columns[: columns.index(-1)] if -1 in columns else columns
        found = self._surprisals(Sequences.of([readable])).values
        if len(readable) < len(columns):
            return np.append(found[:-1], np.full(len(columns) - len(readable) + 1, np.inf))
        return found + UNKNOWN_SURPRISAL * np.append([x not in self._index for x in symbols], 0)

    def sample(self, count: int, seed: int = 0) -> list[tuple[str, ...]]:
        """Draw independent strings. One may have 100,000 symbols, and all together 20,000,000.

        Args:
            count: How many strings.
            seed: The same seed gives the same strings.

        Returns:
            The strings, each a tuple of symbols.

        Example:
            >>> one_a = ProbabilisticAutomaton("a", [[1], [1]], [[1, 0], [0, 1]])
            >>> one_a.sample(2)
            [('a',), ('a',)]
        """
        count, seed = whole_number(count, "count", least=0), whole_number(seed, "the seed", least=0)
        too_much = InputError(
            f"the draws pass the limit of {MAX_DRAWN_LENGTH:,} symbols a string, or "
            f"{MAX_DRAWN_SYMBOLS:,} in all"
        )
        if count > MAX_DRAWN_SYMBOLS:
            raise too_much
        rng, size = np.random.default_rng(seed), len(self.alphabet)
        bounds = self.probabilities.cumsum(1)
        # State s's cumulative probabilities are shifted to lie from s to s + 1. Then one search
        # of one sorted array draws a symbol for every string at once.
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
        """`surprisals` for many strings, which are given as indices into `alphabet`."""
        states = walks.visited_states(self.transitions, strings)
        outcomes = np.insert(strings.values, strings.offsets[1:], len(self.alphabet))
        with np.errstate(divide="ignore"):
            return Sequences(
                abs(np.log(self.probabilities[states.values, outcomes])), states.offsets
            )

    def _has_outputs_of(self, other: Self) -> bool:
        return np.array_equal(self.probabilities, other.probabilities)

    def __repr__(self) -> str:
        return f"<ProbabilisticAutomaton: {self._sizes}>"

    def _repr_svg_(self) -> str:
        """The picture that Jupyter shows."""
        from gramnet.viz.diagram import plan_weighted_diagram  # Its libraries are slow to load.

        return plan_weighted_diagram(self.alphabet, self.transitions, self.probabilities).svg()

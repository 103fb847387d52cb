"""What a user allows a search for an automaton, and the automata that it has found so far.

Nothing here knows what kind of automaton that is, only that it has a length.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from numbers import Real
from typing import Generic, TypeVar

from gramnet.checks import whole_number
from gramnet.errors import InputError

Item = TypeVar("Item")
Found = TypeVar("Found", bound=Sized)

_FOR_THE_REPORT = 0.05  # of the seconds


class _OutOfTime(BaseException):
    """Like Ctrl-C, it passes through `except Exception`."""


class Budget:
    """The clock starts when this is made. Work calls `check` between its steps."""

    def __init__(self, max_states: int | None = None, seconds: float | None = None):
        if max_states is not None:
            max_states = whole_number(max_states, "max_states", least=1)
        if seconds is not None and (
            isinstance(seconds, bool) or not isinstance(seconds, Real) or not seconds > 0
        ):
            raise InputError(f"seconds must be a number above 0, or None, not {seconds!r}")
        self.max_states, self.seconds = max_states, seconds
        self.interrupted = False
        self.was_short = False  # whether any work was cut for lack of time
        allowed = math.inf if seconds is None else float(seconds) * (1 - _FOR_THE_REPORT)
        self._deadline = time.perf_counter() + allowed

    @property
    def left(self) -> float:
        """Seconds, of the innermost share. Infinite without a limit."""
        return self._deadline - time.perf_counter()

    def check(self, needed: float = 0.0) -> None:
        """Leave the innermost share, unless it has these seconds left."""
        if self.left <= needed:
            raise _OutOfTime

    def paced(self, steps: Iterable[Item]) -> Iterator[Item]:
        """The steps, while there is time for one as long as the last."""
        needed = 0.0
        for step in steps:
            self.check(needed)
            started = time.perf_counter()
            yield step
            needed = time.perf_counter() - started

    @contextmanager
    def share(self, part: float) -> Iterator[None]:
        """Give a block this part of the time that is left. When that is spent, the block ends."""
        whole = self._deadline
        self._deadline = time.perf_counter() + part * self.left
        try:
            yield
        except _OutOfTime:
            self.was_short = True
        finally:
            self._deadline = whole

    @contextmanager
    def spending(self) -> Iterator[None]:
        """The whole search, which ends quietly when time is up or on Ctrl-C."""
        try:
            with self.share(1):
                yield
        except KeyboardInterrupt:
            self.interrupted = True

    def fits(self, automaton: Sized) -> bool:
        return self.max_states is None or len(automaton) <= self.max_states

    def note_on_size(self, best: Sized) -> str:
        """To follow the reason for stopping. It is empty unless `max_states` ruled the best out."""
        if self.fits(best):
            return ""
        return f"; the best automaton has {len(best):,} states, more than max_states"

    @property
    def stop_reason(self) -> str | None:
        """Why the search did less than it would have, if it did."""
        if self.interrupted:
            return "it was interrupted"
        unit = "second" if self.seconds == 1 else "seconds"
        return f"the budget of {self.seconds:g} {unit} ran out" if self.was_short else None


class Candidates(Generic[Found]):
    """Every automaton that was tried. They must be hashable."""

    def __init__(self, budget: Budget):
        self._budget = budget
        self._tried: dict[Found, None] = {}

    def add(self, automaton: Found) -> None:
        self._tried[automaton] = None

    def __iter__(self) -> Iterator[Found]:
        """Those past `max_states` too."""
        return iter(self._tried)

    def allowed(self) -> list[Found]:
        return [automaton for automaton in self._tried if self._budget.fits(automaton)]

    def by_size(self, loss: Callable[[Found], float], chosen: Found) -> list[Found]:
        """The best of each allowed size, the smallest first. `chosen` stands for its own size."""
        worst_first = sorted(self.allowed(), key=loss, reverse=True)
        return sorted({len(a): a for a in [*worst_first, chosen]}.values(), key=len)

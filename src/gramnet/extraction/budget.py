"""What a user allows a search, and why a search stops. Nothing here knows what is searched for."""

import math
import time
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from enum import StrEnum
from numbers import Real

from gramnet.checks import whole_number
from gramnet.errors import InputError


class Stop(StrEnum):
    """Why a search ended. Each member is also the words that follow "The search stopped:".

    Example:
        if found.stop_reason is gramnet.Stop.SECONDS:
            print("More seconds may find a better automaton.")
    """

    AGREES = "no disagreement was found"
    SETTLED = "more queries brought no better automaton"
    MISSED_SOME = "its own tests found no disagreement, though the final measuring did"
    NEARLY = "the only differences found were in probabilities that lie within about 0.02"
    CUT_OFF = (
        "no disagreement was found up to its limit on length, but many strings go on past that"
    )
    LIMITS = "it reached its limits on states and queries, and disagreements remain"
    MAX_STATES = "the best automaton has more states than max_states"
    ROUNDS = "its rounds ran out"
    SECONDS = "its seconds ran out"
    INTERRUPTED = "it was interrupted"


class _OutOfTime(BaseException):
    """Like Ctrl-C, it passes through `except Exception`."""


class Budget:
    """Limits on size, time and the length of a query. The clock starts when this is made.

    Work runs inside `with budget.share(...)` blocks, and calls `check` between its steps. When a
    block's time is spent, `check` raises an exception that the block catches, so the rest of it is
    skipped. Blocks can be nested.
    """

    def __init__(
        self,
        max_states: int | None = None,
        seconds: float | None = None,
        max_length: int | None = None,
    ):
        if seconds is not None and (
            isinstance(seconds, bool) or not isinstance(seconds, Real) or not seconds > 0
        ):
            raise InputError(f"seconds must be a number above 0, or None, not {seconds!r}")
        self.max_states = None if max_states is None else whole_number(max_states, "max_states", 1)
        self.max_length = (
            math.inf if max_length is None else whole_number(max_length, "max_length", 1)
        )
        self.seconds = math.inf if seconds is None else float(seconds)
        self.interrupted = False
        self.timeouts = 0  # how often work was cut short for lack of time
        self.shortest_call = 0.0  # of the model so far, in seconds. A call can't be cut short.
        self._deadline = time.perf_counter() + self.seconds

    @property
    def left(self) -> float:
        """The seconds that the innermost block has left. Infinite without a limit."""
        return self._deadline - time.perf_counter()

    def check(self, needed: float = 0.0) -> None:
        """Leave the innermost block if it has no more than these seconds left, or after Ctrl-C."""
        if self.left <= needed or self.interrupted:
            self.give_up()

    def give_up(self) -> None:
        """Leave the innermost block, as if its time were spent."""
        raise _OutOfTime

    @contextmanager
    def share(self, part: float) -> Iterator[None]:
        """Give a block this part of the time that is left. When that is spent, the block ends.

        If the part is too short for one call of the model, the block gets more.
        """
        whole, seconds = self._deadline, max(part * self.left, 1.5 * self.shortest_call)
        self._deadline = min(whole, time.perf_counter() + seconds)
        try:
            yield
        except _OutOfTime:
            self.timeouts += 1
        finally:
            self._deadline = whole

    @contextmanager
    def interruptible(self, part: float = 1.0) -> Iterator[None]:
        """A share that also ends quietly on Ctrl-C."""
        try:
            with self.share(part):
                yield
        except KeyboardInterrupt:
            self.interrupted = True

    def fits(self, automaton: Sized) -> bool:
        """Whether it is within `max_states`."""
        return self.max_states is None or len(automaton) <= self.max_states

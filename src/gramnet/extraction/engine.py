"""The one loop of extraction: gather answers, grow an automaton on them, simplify it, choose.

Two things plug into it. A `Goal` says what is to be imitated, labels or probabilities. A
`Proposer` says where states come from, the gas or the discrimination tree.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sized
from typing import Generic, TypeVar

import numpy as np

from gramnet.automata.machines import Machine
from gramnet.extraction.budget import Budget, Stop
from gramnet.extraction.evidence import Evidence
from gramnet.extraction.proposers import Proposer

Found = TypeVar("Found", bound=Sized)

EFFORTS = (1 / 64, 1 / 16, 1 / 4, 1)  # each round's part of the limits on answers and states
_FIRST_STATES = 64  # Even the first round allows so many.
_GROWING_TIME = 0.7  # of what is left, in each round
# Far from its data a network is often noise, which would take ever more states. So once only tests
# fail, a round adds at most so many, or a quarter.
_STATES_FOR_TESTS = 100
_FIRST_TO_SETTLE = 2  # The search ends if this round, counted from 0, or a later one gains nothing.


class Goal(ABC, Generic[Found]):
    """What a search imitates: the answers gathered so far, and how an automaton is scored."""

    # The *choosing strings* decide between the candidates. As a rule, they are not learned from.
    negligible_loss: float  # So much loss on the choosing strings is noise, however few they are.
    state_price = 0.0  # the loss on the choosing strings that a state must save
    most_states: int  # that a proposer may grow in the last round
    most_asked: float  # likewise, symbols in its queries and in tests

    @abstractmethod
    def gather(self, effort: float) -> None:
        """Bring the answers up to this part of the most that a search asks for."""

    @abstractmethod
    def missed(self, machine: Machine) -> Evidence:
        """The gathered strings that the machine gets wrong."""

    @abstractmethod
    def counterexamples(self, machine: Machine) -> Evidence:
        """Look for new strings that it gets wrong. They count as gathered from then on."""

    @abstractmethod
    def simplified(self, machine: Machine, agrees: bool) -> Iterator[Found]:
        """The machine as a candidate, and then others made from it, down to the smallest.

        `agrees` says that no disagreement with the machine was found.
        """

    @abstractmethod
    def losses(self, candidate: Found) -> np.ndarray:
        """[choosing strings]"""

    def states_at(self, effort: float) -> int:
        """The most states of a round."""
        return min(self.most_states, max(_FIRST_STATES, int(effort * self.most_states)))

    def costs(self, close: list[Found]) -> np.ndarray:
        """What decides between candidates that the choosing strings can't tell apart."""
        return np.array([*map(len, close)])

    def is_good_enough(self, candidate: Found) -> bool:
        """Whether it is good enough to stop at, if a round has brought none better."""
        return False


class Search(Generic[Found]):
    """Every round ends in usable candidates, so the search can stop at any time."""

    def __init__(self, goal: Goal[Found], budget: Budget):
        self._goal, self._budget = goal, budget
        self.tried: list[Found] = []
        self.unrefuted: Found | None = None  # the one against which nothing was found
        self._stop = Stop.SECONDS  # unless `run` gets to its end

    def run(self, proposer: Proposer, rounds: float = math.inf) -> None:
        """`rounds` is the most after the first.

        A round that runs out of time is continued: if its automaton was still growing, it goes on
        from there, with no more answers gathered.
        """
        goal, budget, self._latest = self._goal, self._budget, proposer.machine()
        number, finished_growing = -1, True
        while True:
            timeouts, earlier = budget.timeouts, len(self.tried)
            budget.check(budget.shortest_call)
            if finished_growing:
                number += 1
                goal.gather(effort := EFFORTS[min(number, len(EFFORTS) - 1)])
            agrees = finished_growing = False
            with budget.interruptible(_GROWING_TIME):
                agrees, finished_growing = self._grow(proposer, effort), True
            # Ctrl-C may leave the proposer itself half changed.
            machine = self._latest if budget.interrupted else proposer.machine()
            for candidate in goal.simplified(machine, agrees):
                if agrees and self.unrefuted is None:
                    self.unrefuted, self._stop = candidate, Stop.AGREES
                self.tried.append(candidate)
                budget.check()
            if agrees:
                return
            if budget.timeouts == timeouts and (
                stop := self._reason_to_stop(number, rounds, earlier)
            ):
                self._stop = stop
                return

    def _reason_to_stop(self, number: int, rounds: float, earlier: int) -> Stop | None:
        """Why to stop after this round, if at all. `earlier` candidates were there before it."""
        if number >= len(EFFORTS) - 1:
            return Stop.LIMITS
        if number >= rounds:
            return Stop.ROUNDS
        if number >= _FIRST_TO_SETTLE:
            best = self.chosen(self.tried)
            if best in self.tried[:earlier] and self._goal.is_good_enough(best):
                return Stop.SETTLED
        return None

    def _grow(self, proposer: Proposer, effort: float) -> bool:
        """Add states where the machine errs, up to this round's limits. Say if it errs no more."""
        goal, oracle = self._goal, proposer.oracle
        states, most_asked = goal.states_at(effort), oracle.symbols + effort * goal.most_asked
        while True:
            self._latest = machine = proposer.machine()
            if not (missed := goal.missed(machine)):
                states = min(states, len(machine) + max(_STATES_FOR_TESTS, len(machine) // 4))
                missed = goal.counterexamples(machine)
            if not missed:
                proposer.complete()
                if proposer.machine() == machine:
                    return True
            elif oracle.symbols >= most_asked or not proposer.split(missed, states):
                return False
            self._budget.check()

    def refute(self) -> None:
        """`unrefuted` has a disagreement after all, so it competes as any other does."""
        self.unrefuted, self._stop = None, Stop.MISSED_SOME

    def chosen(self, candidates: list[Found]) -> Found:
        """Of those within a standard error of the best on the choosing strings, the cheapest."""
        if self.unrefuted in candidates:
            return self.unrefuted
        losses = [*map(self._goal.losses, candidates)]
        priced = [
            own.sum() + self._goal.state_price * len(each)
            for each, own in zip(candidates, losses, strict=True)
        ]
        best = losses[np.argmin(priced)]
        close = [
            candidate
            for candidate, own in zip(candidates, losses, strict=True)
            if (own - best).sum() <= self._goal.negligible_loss + np.linalg.norm(own - best)
        ]
        return close[self._goal.costs(close).argmin()]

    def outcome(self) -> tuple[Found, list[Found], Stop]:
        """The chosen automaton, the best of each allowed size, and why the search stopped."""
        allowed, stop = list(filter(self._budget.fits, self.tried)), self._stop
        if not self._budget.fits(chosen := self.chosen(self.tried)):
            chosen, stop = self.chosen(allowed), stop if stop is Stop.SECONDS else Stop.MAX_STATES
        worst_first = sorted(allowed, key=lambda each: -self._goal.losses(each).sum())
        by_size = sorted({len(each): each for each in [*worst_first, chosen]}.values(), key=len)
        return chosen, by_size, Stop.INTERRUPTED if self._budget.interrupted else stop

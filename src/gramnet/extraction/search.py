"""What the learners share: the evidence so far, the automata tried, and the progress bar."""

import math
import time
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gramnet.automata.dfa import MooreMachine
from gramnet.extraction.budget import Budget, Candidates
from gramnet.extraction.choice import chosen
from gramnet.extraction.evidence import Evidence, constant
from gramnet.extraction.lookalikes import Lookalikes
from gramnet.extraction.merging import merged, rewired
from gramnet.extraction.oracle import Oracle
from gramnet.plurals import counted
from gramnet.progress import ProgressBar
from gramnet.sequences import Sequences

NO_DISAGREEMENT = "no disagreement was found"
_RECHECKED = 256  # strings
_FEWEST_PARENTS = 200
_FEWEST_ROWS = 2000  # that evidence is thinned to


class Search:
    def __init__(
        self,
        oracle: Oracle,
        budget: Budget,
        alphabet: tuple[str, ...],
        data: Sequences,
        validation: Sequences | None,
        rng: np.random.Generator,
    ):
        self.oracle, self.budget, self.alphabet, self.rng = oracle, budget, alphabet, rng
        self.data, self._validation = data, validation
        self.seen = Evidence.none()  # the data
        self.unseen = Evidence.none()  # the validation strings, or mutations in their place
        self.mutated = Evidence.none()  # more mutations, held out too
        self.probed = Evidence.none()  # the latest tests of an automaton's transitions
        self.studied: list[Sequences] = []  # the mutations that automata were learned from
        self.candidates = Candidates[MooreMachine](budget)
        self.flawless: MooreMachine | None = None  # one against which the search found nothing
        self.caveats: list[str] = []  # for the reader of the fidelity
        self._pace = 0.0  # seconds of simplifying for each symbol of evidence
        self._bar = ProgressBar("extracting", unit=" queries", unit_scale=True)
        oracle.on_batch = lambda: self._bar.update(oracle.queries - self._bar.n)

    @property
    def has_validation(self) -> bool:
        return self._validation is not None

    def begin(self) -> None:
        """Label the data, and see that the model is one that an automaton can stand for."""
        try:
            self.seen = self.oracle.evidence(self.data, 0.3)
        except Exception:
            if self.data.lengths.all():
                raise
        if not len(self.seen):  # The empty string may be the cause. It is asked alone below.
            self.seen = self.oracle.evidence(self.data[self.data.lengths > 0], 0.3)
        self.offer(self.majority())
        self.oracle.ask_the_empty_string(otherwise=int(self.majority().outputs[0]))
        if self._validation is not None:
            self.unseen = self.oracle.evidence(self._validation, 0.2)
        self.recheck(self.seen)

    def end(self) -> None:
        """Take in whatever was learned before the search was cut short."""
        self._bar.close()
        if not len(self.seen):
            self.seen = self.oracle.known(self.data)
        if len(self.seen):
            self.candidates.add(self.majority())

    def majority(self) -> MooreMachine:
        label = np.bincount(self.seen.labels, self.seen.weights).argmax()
        return constant(self.alphabet, int(label))

    def recheck(self, evidence: Evidence) -> None:
        with self.budget.share(0.1):
            most = _RECHECKED if self.budget.seconds is None else self.oracle.queries // 20 + 2
            self.oracle.check_steadiness(evidence[: min(most, _RECHECKED)])

    def count(self, symbols: float) -> int:
        """How many strings like the data hold about this many symbols."""
        return math.ceil(symbols / max(self.data.lengths.mean(), 4))

    def lookalikes(self, symbols: float, rare_share: float = 0.0) -> Sequences:
        weights = self._parents.balanced(rare_share).weights
        return self._lookalikes.draw(self.count(symbols), weights, self.rng)

    @cached_property
    def _parents(self) -> Evidence:
        """The labelled data; where time allowed few labels, all the data as if of one label."""
        if self.seen.weights.sum() >= min(len(self.data), _FEWEST_PARENTS):
            return self.seen
        data = self.data[:_FEWEST_ROWS]
        return Evidence(data, np.zeros(len(data), np.int32), np.ones(len(data)))

    @cached_property
    def _lookalikes(self) -> Lookalikes:
        return Lookalikes(self._parents)

    def hold_out(self, symbols: int) -> None:
        """Bring the mutations that automata are judged on up to this many symbols."""
        if not self.has_validation:
            self.unseen += self._novel(symbols - self._size(self.unseen), 0.08)
        self.mutated += self._novel(symbols // 2 - self._size(self.mutated), 0.04)

    def offer(self, machine: MooreMachine) -> None:
        self.candidates.add(machine)
        if not self._bar.disable and len(self.unseen):
            best = self.best()
            summary = f"{counted(len(best), 'state')}, fidelity {self.unseen.fidelity(best):.4f}"
            self._bar.set_postfix_str(summary, refresh=False)
            self._bar.update(0)

    def best(self, allowed_only: bool = True) -> MooreMachine:
        tried = self.candidates.allowed() if allowed_only else list(self.candidates)
        if self.flawless is not None and self.flawless in tried:
            return self.flawless
        mutated = self.mutated if self.has_validation else self.mutated + self.unseen
        return chosen(tried, self.seen, self.unseen, mutated)

    def simplified(
        self, machine: MooreMachine, evidence: Evidence, price: float, margin: float
    ) -> MooreMachine:
        """Merge at this price a state, rewire, and offer the result."""
        started, before = time.perf_counter(), machine
        self.budget.check()
        affordable = self.budget.left / 3 / max(self._pace * len(evidence.strings.values), 1e-9)
        if affordable < 1:
            self.budget.was_short = True
            evidence = thinned(evidence, affordable)
        machine = rewired(merged(machine, evidence, price, self.rng), evidence, margin, self.rng)
        self._pace = (time.perf_counter() - started) / (len(evidence.strings.values) + 1e5)
        self.offer(machine)
        if self.budget.fits(machine) and not self.budget.fits(before):
            # A price seldom lands on the user's limit, so fill what is left of it.
            filled = merged(before, evidence, price / 2, self.rng, self.budget.max_states)
            self.offer(rewired(filled, evidence, margin, self.rng))
        return machine

    def rising(self, price: float, evidence: Evidence) -> Iterator[float]:
        """Prices that double from this one, until no state can pay."""
        while price < evidence.weights.sum():
            yield price
            price *= 2

    def _novel(self, symbols: float, share: float) -> Evidence:
        """Mutations that the data lack, as new data would be; all of them, if it lacks none."""
        if symbols <= 0 or not self.oracle.has_time(share):
            return Evidence.none()
        drawn = self.lookalikes(symbols)
        known = set(self.data.as_bytes(len(self.alphabet)))
        novel = np.array([key not in known for key in drawn.as_bytes(len(self.alphabet))])
        return self.oracle.evidence(drawn[novel] if novel.any() else drawn, share)

    def _size(self, evidence: Evidence) -> float:
        return float(evidence.weights @ evidence.strings.lengths)


def thinned(evidence: Evidence, part: float) -> Evidence:
    """This part of shuffled evidence, weighing as much as the whole."""
    kept = max(_FEWEST_ROWS, int(part * len(evidence)))
    return evidence if kept >= len(evidence) else evidence[:kept] * (len(evidence) / kept)

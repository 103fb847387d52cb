"""Imitating a model's labels: what is asked, how it is weighed, and how an automaton shrinks."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gramnet.automata.machines import Machine
from gramnet.extraction.engine import EFFORTS, Goal
from gramnet.extraction.evidence import Evidence, numbered_machine
from gramnet.extraction.merging import merged, relabelled, rewired
from gramnet.extraction.mutations import Mutator
from gramnet.extraction.oracle import Oracle
from gramnet.extraction.strings import transition_cover
from gramnet.sequences import Sequences

_MOST_STATES, _MOST_TRANSITIONS = 4096, 10_000_000
_MUTATED = 15_000  # symbols in all mutations, times the square root of the data's
_MOST_MUTATED = 4_000_000
_DATA_WORTH = 2  # mutations, that a given string stands in for
_LONG = 40  # symbols. Merging reads a string once for each, so longer strings get fewer mutations.
_MUTATED_PER_STATE = 200  # symbols: fewer could not tell whether a state is needed
_EXTRA_QUERY_SYMBOLS = 3_000_000  # that growing may ask about, beyond as many as the mutations hold
_FRESH_FOR_EACH = 0.25  # mutations that are not learned from, for each that is
_FEWEST_FRESH = 20  # to choose by; with fewer, the strings learned from choose
_MUTATING_TIME = 0.25  # of what is left, in each round
# All mutations together weigh at most so many times the data. If the data weighed more, they would
# be learned by heart.
_MUTATIONS_WEIGHT = 16
_TESTED_SYMBOLS, _TESTS_PER_TRANSITION = 250_000, 6  # before an automaton passes
_FIRST_TESTS = 1 / 16  # of those; most automata fail on these already
_TESTS_BEYOND = 60  # A test may be so many symbols longer than twice the longest of the data.
_ENDING_SOURCES = 1000  # known strings, from which the tests take their endings
_STATE_PRICE = 5e-5  # A state is kept only if it sets right at least this share of all strings.
_ROWS_PER_PRICE = 64  # A high price is tried on a sample, in which this many strings make it up.
_FEWEST_ROWS = 2000  # in that sample
_STATE_COST = 1.5  # disagreements on the user's strings, where held-out ones can't decide
_GOOD_ENOUGH = 0.95  # fidelity for each label, to stop early at


class LabelGoal(Goal[Machine]):
    """`data` and its mutations are learned from. `validation`, or else `fresh` ones, choose.

    A choosing string is learned from too, if an automaton fails it and nothing else.
    """

    negligible_loss = 1.0

    def __init__(
        self, oracle: Oracle, data: Evidence, validation: Evidence, rng: np.random.Generator
    ):
        self.oracle, self._rng, self.data, self.validation = oracle, rng, data, validation
        self._mutations = self._counterexamples = self.fresh = Evidence.none()
        self.learned, self._choosing, self._drawn = data, validation or data, 0
        self._losses: dict[Machine, np.ndarray] = {}
        self._length = max(4, data.strings.lengths.mean())
        symbols = min(_MUTATED * math.sqrt(len(data.strings.values) + 1), _MOST_MUTATED)
        self._wanted = symbols / self._length * np.clip(_LONG / self._length, 0.25, 1)
        self.most_asked = symbols + _EXTRA_QUERY_SYMBOLS
        self.most_states = int(
            min(
                _MOST_STATES, symbols / _MUTATED_PER_STATE, _MOST_TRANSITIONS / len(oracle.alphabet)
            )
        )
        # A test can hold an earlier counterexample, so tests would grow without a limit. They use
        # only half of the room up to max_length, which leaves longer strings for `regularity`.
        longest = data.strings.lengths.max()
        self._longest = min(2 * longest + _TESTS_BEYOND, (longest + oracle.budget.max_length) / 2)

    def majority(self) -> Machine:
        """One state, with the data's commonest label or, for a tagger, each symbol's."""
        data, table = self.data, np.zeros((1, len(self.oracle.alphabet)), int)
        label = np.bincount(data.answers, data.answer_weights).argmax()
        outputs = np.full(table.shape if data.tags else 1, label)
        return relabelled(numbered_machine(self.oracle.alphabet, table, outputs), data, 0)

    def gather(self, effort: float) -> None:
        count = self.oracle.affordable(effort * self._wanted - self._drawn, _MUTATING_TIME)
        # The first round makes do with the data, if they are about as many as it would draw.
        if count > (_DATA_WORTH * len(self.data) if effort == EFFORTS[0] else 0):
            self._drawn += count
            self._add_fresh(
                self._mutated(_FRESH_FOR_EACH * count, _FRESH_FOR_EACH * _MUTATING_TIME)
            )
            self._mutations += self._mutated(count, _MUTATING_TIME)
        # A mutation weighs 1, and a string of the data at least as much.
        weight = self._mutations.weights.sum() / _MUTATIONS_WEIGHT / self.data.weights.sum()
        learned = (self.data * max(1, weight) + self._mutations).balanced() + self._counterexamples
        self.learned = learned[self._rng.permutation(len(learned))]
        self._choosing = (self.validation or self.fresh or self.learned).balanced()
        self.state_price = _STATE_PRICE * self._choosing.stakes.sum()
        self._losses.clear()

    def missed(self, machine: Machine) -> Evidence:
        return self.learned.missed_by(machine)

    def counterexamples(self, machine: Machine) -> Evidence:
        """Take each transition, wander a little or far, and end as some known string does."""
        machine, oracle, rng = machine.minimised(), self.oracle, self._rng
        # What exposed earlier automata tells more than the data, so it gives half of the endings.
        parts = [part.strings for part in (self.data, self._counterexamples) if len(part)]
        sources = [part[rng.integers(len(part), size=_ENDING_SOURCES)] for part in parts]
        many = max(_TESTED_SYMBOLS / self._length, _TESTS_PER_TRANSITION * machine.transitions.size)
        missed, timeouts = Evidence.none(), oracle.budget.timeouts
        for count in (_FIRST_TESTS * many, many):
            if not missed:
                count = oracle.affordable(count, 1)
                tests = transition_cover(machine, sum(sources[1:], sources[0]), count, rng, True)
                missed = self._asked(tests, 1).missed_by(machine)
        missed = missed or (self.fresh + self.validation).missed_by(machine)
        if not missed and oracle.budget.timeouts > timeouts:
            oracle.budget.give_up()  # It has not passed tests that there was no time for.
        self._counterexamples += missed
        self.learned += missed
        return missed

    def simplified(self, machine: Machine, agrees: bool) -> Iterator[Machine]:
        """A state stays only if it saves its price in disagreements, and the price doubles."""
        budget, learned, rng = self.oracle.budget, self.learned, self._rng
        price = max(0.5, _STATE_PRICE * learned.stakes.sum())
        if b"" in self.oracle.withheld:  # The model fails on the empty string.
            machine = _with_any_start_label(machine.minimised())

        def refitted(merger: Machine) -> Machine:
            # A tagger's outputs are so many that no sample could settle them.
            voters, margin = (learned, 0) if learned.tags else (sample, price / 4)
            return rewired(relabelled(merger, voters, margin), sample, price / 4, rng, budget)

        # The tree's outputs are the tags of last symbols. If the tagger looks ahead those are
        # not typical, so take the evidence's commonest.
        yield (
            machine := (relabelled(machine, learned, 0) if learned.tags else machine).minimised()
        )
        fitted = None
        while len(machine) > 1:
            fewest = _FEWEST_ROWS / len(learned.answers)
            rows = math.ceil(len(learned) * max(fewest, _ROWS_PER_PRICE / price))
            sample = learned[:rows] * max(1, len(learned) / rows)
            smaller = merged(machine, sample, price, rng, budget)
            if smaller != fitted:
                fitted = smaller = refitted(smaller)
                yield smaller
            if budget.fits(smaller) and not budget.fits(machine):
                # A price seldom lands on the user's limit, so fill what is left of it.
                yield refitted(merged(machine, sample, price / 2, rng, budget, budget.max_states))
            machine, price = smaller, 2 * price

    def losses(self, candidate: Machine) -> np.ndarray:
        if candidate not in self._losses:
            self._losses[candidate] = self._choosing.losses(candidate)
        return self._losses[candidate]

    def cost(self, candidate: Machine) -> float:
        given = self.data.balanced().loss(candidate) + self.validation.loss(candidate)
        return given + _STATE_COST * len(candidate)

    def is_good_enough(self, candidate: Machine) -> bool:
        return min((self.data + self._choosing).label_fidelity(candidate).values()) >= _GOOD_ENOUGH

    def _add_fresh(self, drawn: Evidence) -> None:
        """Many mutations spell a given string again, which would reward learning it by heart."""
        given = set(self.oracle.keys(self.data.strings))
        is_new = np.array([key not in given for key in self.oracle.keys(drawn.strings)], bool)
        fresh = self.fresh + drawn[is_new]
        if len(fresh) >= _FEWEST_FRESH:
            self.fresh = fresh

    def _mutated(self, count: float, share: float) -> Evidence:
        strings = self._mutator.draw(int(count) + 2, self.data.weights, self._rng)
        return self._asked(strings, share)

    @cached_property
    def _mutator(self) -> Mutator:
        return Mutator(self.data)

    def _asked(self, strings: Sequences, share: float) -> Evidence:
        return Evidence.asked(self.oracle, strings[strings.lengths <= self._longest], share)


def _with_any_start_label(machine: Machine) -> Machine:
    """A minimal machine, without its start state if that is there for the empty string alone."""
    table, outputs = machine.transitions, machine.outputs.copy()
    twins = np.flatnonzero((table == table[0]).all(1))
    if len(twins) > 1 and not (table == 0).any():
        outputs[0] = outputs[twins[1]]
    return numbered_machine(machine.alphabet, table, outputs).minimised()

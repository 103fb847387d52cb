"""Imitating a model's labels: what is asked, how it is weighed, and how an automaton shrinks."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gramnet.automata.machines import Machine
from gramnet.extraction.engine import EFFORTS, Goal
from gramnet.extraction.evidence import Evidence, numbered_machine
from gramnet.extraction.merging import merged, relabelled, rewired
from gramnet.extraction.oracle import Oracle
from gramnet.extraction.strings import Mutator, transition_cover
from gramnet.sequences import Sequences

_MOST_STATES, _MOST_TRANSITIONS = 4096, 10_000_000

# Mutations, and how many the last round has.
_MUTATED = 15_000  # symbols, times the square root of the data's symbols
_MOST_MUTATED = 4_000_000  # symbols
_LONG = 40  # symbols. Longer strings take longer to merge, so they get down to a quarter as many.
_MUTATED_PER_STATE = 200  # symbols: fewer could not tell whether a state is needed
_FIRST_PER_STRING = 2  # The first round draws none, unless over so many for each given string.
_FRESH_FOR_EACH = 0.25  # mutations that are not learned from, for each that is
_FEWEST_FRESH = 20  # to choose by; with fewer, the strings learned from choose
_MUTATING_TIME = 0.25  # of what is left, in each round
# All mutations together weigh at most so many times the data. If the data weighed more, they would
# be learned by heart.
_MUTATIONS_WEIGHT = 16
_EXTRA_QUERY_SYMBOLS = 3_000_000  # that growing may ask about, beyond as many as the mutations hold

# Tests of a machine that has all gathered strings right.
_TESTED_SYMBOLS, _TESTS_PER_TRANSITION = 250_000, 6  # It must pass at least so many.
_FIRST_TESTS = 1 / 16  # of those; most machines fail on these already
_TESTS_BEYOND = 60  # A test may be so many symbols longer than twice the longest of the data.
_ENDING_SOURCES = 1000  # known strings, from which the tests take their endings

# A state must set right this share of the strings, and at least this many.
_STATE_SHARE, _LEAST_PRICE = 5e-5, 0.5
# A high price is tried on a sample of the evidence, in which so many strings add up to it.
_ROWS_PER_PRICE, _FEWEST_ROWS = 64, 2000
_STATE_COST = 1.5  # disagreements on the user's strings, where the choosing strings can't decide
_MENDING_SHARE = 0.25  # of a state's price, that changing a label or a transition must save
_GOOD_ENOUGH = 0.95  # fidelity for each label, to stop early at


class LabelGoal(Goal[Machine]):
    """`data` and its mutations are learned from. `validation`, or else `fresh` mutations, choose.

    A choosing string is learned from only if a machine fails on it, and on no other string.
    """

    negligible_loss = 1.0

    def __init__(
        self, oracle: Oracle, data: Evidence, validation: Evidence, rng: np.random.Generator
    ):
        self.oracle, self._rng, self.data, self.validation = oracle, rng, data, validation
        self._mutations = self._counterexamples = self.fresh = Evidence.none()
        self.learned, self._choosing, self._drawn = data, validation or data, 0
        self._length = max(4, data.strings.lengths.mean())
        symbols = min(_MUTATED * math.sqrt(len(data.strings.values) + 1), _MOST_MUTATED)
        self._wanted = symbols / self._length * np.clip(_LONG / self._length, 0.25, 1)
        self.most_asked = symbols + _EXTRA_QUERY_SYMBOLS
        storable = _MOST_TRANSITIONS // len(oracle.alphabet)
        self.most_states = min(_MOST_STATES, int(symbols / _MUTATED_PER_STATE), storable)
        # A test can hold an earlier counterexample, so tests would grow without a limit. They use
        # only half of the room up to max_length, which leaves longer strings for `regularity`.
        longest = data.strings.lengths.max()
        self._longest = min(2 * longest + _TESTS_BEYOND, (longest + oracle.budget.max_length) / 2)

    def majority(self) -> Machine:
        """One state, with the data's commonest label or, for a tagger, each symbol's."""
        data, table = self.data, np.zeros((1, len(self.oracle.alphabet)), int)
        label = np.bincount(data.answers, data.answer_weights).argmax()
        outputs = np.full(table.shape if data.tags else 1, label)
        return relabelled(numbered_machine(self.oracle.alphabet, table, outputs), data)

    def gather(self, effort: float) -> None:
        count = self.oracle.affordable(effort * self._wanted - self._drawn, _MUTATING_TIME)
        if count > (_FIRST_PER_STRING * len(self.data) if effort == EFFORTS[0] else 0):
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
        self.state_price = _price(self._choosing)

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
                tests = transition_cover(machine, sum(sources[1:], sources[0]), count, rng)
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
        price, latest = _price(learned), None
        if b"" in self.oracle.withheld:  # The model fails on the empty string.
            machine = _with_any_start_label(machine.minimised())
        if learned.tags:  # The tree has last symbols' tags, which mislead if a tagger looks ahead.
            machine = relabelled(machine, learned)
        yield (machine := machine.minimised())
        while len(machine) > 1:
            share = max(_FEWEST_ROWS / len(learned.answers), _ROWS_PER_PRICE / price)
            rows = math.ceil(share * len(learned))
            sample = learned[:rows] * max(1, len(learned) / rows)
            if (smaller := merged(machine, sample, price, rng, budget)) != latest:
                latest = smaller = self._mended(smaller, sample, price)
                yield smaller
            if budget.fits(smaller) and not budget.fits(machine):
                # A price seldom lands on the user's limit, so fill what is left of it.
                filled = merged(machine, sample, price / 2, rng, budget, budget.max_states)
                yield self._mended(filled, sample, price)
            machine, price = smaller, 2 * price

    def losses(self, candidate: Machine) -> np.ndarray:
        return self._choosing.losses(candidate)

    def costs(self, close: list[Machine]) -> np.ndarray:
        """The disagreements on the user's strings, and those to be expected on as many new ones.

        Validation strings show how many to expect, but are too few to rank the candidates. So
        their total is shared out as the disagreements on the many fresh mutations are.
        """
        data, state_costs = self.data.balanced(), _STATE_COST * super().costs(close)
        on_data = np.array([*map(data.loss, close)])
        if not self.validation:
            return on_data + state_costs
        validation = self.validation.balanced()
        on_validation = np.array([*map(validation.loss, close)])
        on_fresh = np.array([*map(self.fresh.balanced().loss, close)])
        # Twice as many strings are counted, so a state must save twice as much.
        costs = on_data + on_validation + 2 * state_costs
        if on_fresh.any():
            expected = on_validation.sum() * data.stakes.sum() / validation.stakes.sum()
            costs += expected * on_fresh / on_fresh.sum()
        return costs

    def is_good_enough(self, candidate: Machine) -> bool:
        return min((self.data + self._choosing).label_fidelity(candidate).values()) >= _GOOD_ENOUGH

    def _mended(self, machine: Machine, sample: Evidence, price: float) -> Machine:
        """New strings reach a merged state, so its labels and transitions may no longer suit."""
        margin = _MENDING_SHARE * price
        machine = relabelled(machine, self.learned, margin)
        return rewired(machine, sample, margin, self._rng, self.oracle.budget)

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
        """Slow to make, and a search that is short of time may need none."""
        return Mutator(self.data.strings, self.data.labels)

    def _asked(self, strings: Sequences, share: float) -> Evidence:
        return Evidence.asked(self.oracle, strings[strings.lengths <= self._longest], share)


def _price(evidence: Evidence) -> float:
    """The least loss that a state must save."""
    return max(_LEAST_PRICE, _STATE_SHARE * evidence.stakes.sum())


def _with_any_start_label(machine: Machine) -> Machine:
    """A minimal machine, without its start state if that is there for the empty string alone."""
    table, outputs = machine.transitions, machine.outputs.copy()
    twins = np.flatnonzero((table == table[0]).all(1))
    if len(twins) > 1 and not (table == 0).any():
        outputs[0] = outputs[twins[1]]
    return numbered_machine(machine.alphabet, table, outputs).minimised()

"""Extraction from a model's answers alone: queries find the distinctions, merging drops some.

Each round allows four times the states and the mutations of the one before, and ends in usable
automata, so the search can stop at any time.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from gramnet.automata.dfa import MooreMachine
from gramnet.automata.walks import final_states
from gramnet.extraction.choice import STATE_SHARE, fits
from gramnet.extraction.evidence import Evidence, hypothesis
from gramnet.extraction.faults import blame, faults
from gramnet.extraction.merging import rewired, unfolded
from gramnet.extraction.probes import random_strings, transition_cover
from gramnet.extraction.search import NO_DISAGREEMENT, Search, thinned
from gramnet.extraction.tree import DiscriminationTree
from gramnet.plurals import counted

MOST_STATES = 4096
_MENDED = "at the last, held-out strings that it got wrong were learned from"
_ROUNDS = (1 / 64, 1 / 16, 1 / 4, 1)  # each one's part of the limits below
_MUTATED_SYMBOLS = 4_000_000
_MUTATED_FOR_EACH = 100  # symbols at most, for each of the data's
_MUTATING_TIME = 0.2  # of what is left
_SHORT = 40  # symbols in a string
_TREE_SYMBOLS = 8_000_000  # in the tree's queries
_DEEP_TREE_SYMBOLS = 100_000_000
_TESTED_SYMBOLS = 250_000  # in mutations, and again in tests, before an automaton passes
_TESTS_A_TRANSITION = 6
_MUTATIONS_WEIGHT = 16  # at most, together, against the data. With less, it is learned by heart.
_RARE_PARENTS = 0.1  # of an equal share: a label that is rarer has more mutations
_ROWS_A_PRICE = 64  # Evidence is thinned until a state costs this many mutations.


class QueryLearner:
    def __init__(self, search: Search, most_states: int):
        self._search, self._most_states = search, most_states
        self._tree = DiscriminationTree(search.oracle, len(search.alphabet))
        self._mutations = self._counterexamples = Evidence.none()
        self._drawn = self._asked = 0  # symbols in the mutations, and in the tree's queries

    def run(self, rounds: int, rival: MooreMachine | None = None) -> str | None:
        """Returns why it stopped, or None if it gave up on doing better than `rival`."""
        search = self._search
        # Merging reads a string once for each of its symbols, so long ones cost more.
        affordable = _MUTATED_SYMBOLS * np.clip(_SHORT / search.data.lengths.mean(), 0.25, 1)
        wanted = _MUTATED_FOR_EACH * len(search.data.values)
        most_symbols = int(np.clip(wanted, _TESTED_SYMBOLS, affordable))
        self._begin()
        for part in _ROUNDS[: rounds + 1]:
            symbols = min(int(part * _MUTATED_SYMBOLS), most_symbols)
            if reason := self._round(symbols, int(part * MOST_STATES), part * _TREE_SYMBOLS):
                return reason
            if rival is not None and part > _ROUNDS[0] and search.best(False) == rival:
                return None
            if len(self._tree) >= self._most_states:
                break
            if part < 1 and symbols < part * affordable and self._fits():
                return "the given strings are too few to gain from more mutations"
        else:
            if rounds + 1 < len(_ROUNDS):
                return f"the budget of {counted(rounds, 'round')} ran out"
        # A rare label makes the tree deep, since each suffix then sets few states apart.
        is_short = self._asked >= _TREE_SYMBOLS and min(self._by_label()) < 0.5
        if is_short and (reason := self._round(most_symbols, MOST_STATES, _DEEP_TREE_SYMBOLS)):
            return reason
        states = counted(len(self._tree), "state")
        return f"it came to its normal end, having told {states} apart within its limits"

    def _round(self, mutated: int, states: int, asked: float) -> str | None:
        """With this many symbols in mutations and in the tree's queries. Returns why to stop."""
        search, agrees = self._search, False
        search.hold_out(mutated // 4)
        self._mutate(mutated)
        evidence = self._evidence()
        with search.budget.share(0.5):
            agrees = self._grow(evidence, states, asked)
        self._simplify(self._hypothesis().minimised(), evidence)
        if agrees and mutated >= _TESTED_SYMBOLS and (reason := self._prove(evidence, asked)):
            return reason
        best = search.best()
        search.recheck(evidence[evidence.missed_by(best)])
        self._improve(best, evidence, (1, 1))
        return None

    def _fits(self) -> bool:
        return fits(self._search.best(False), self._search.unseen)

    def _by_label(self) -> list[float]:
        search = self._search
        return [*(search.seen + search.unseen).label_fidelity(search.best(False)).values()]

    def _begin(self) -> None:
        """From the data alone, which is all that a short time or a slow model leaves."""
        search, evidence, agrees = self._search, self._evidence(), False
        with search.budget.share(0.5):
            agrees = self._grow(evidence, int(_ROUNDS[0] * MOST_STATES), _ROUNDS[0] * _TREE_SYMBOLS)
        self._simplify(self._hypothesis().minimised(), evidence)
        if not agrees:
            with search.budget.share(0.3):
                self._improve(search.majority(), evidence, (16, 16, 8, 8, 4, 4, 2, 2))

    def _mutate(self, symbols: int) -> None:
        search = self._search
        if symbols > self._drawn and search.oracle.has_time(_MUTATING_TIME):
            drawn = search.lookalikes(symbols - self._drawn, rare_share=_RARE_PARENTS)
            answered = search.oracle.evidence(drawn, _MUTATING_TIME)
            search.studied.append(answered.strings)
            self._mutations += answered
            self._drawn = symbols

    def _evidence(self) -> Evidence:
        """In which a mutation weighs 1, and a string of the data at least as much."""
        seen, mutations = self._search.seen, self._mutations
        weight = max(1, mutations.weights.sum() / _MUTATIONS_WEIGHT / seen.weights.sum())
        return (seen * weight + mutations).balanced().shuffled(self._search.rng)

    def _hypothesis(self) -> MooreMachine:
        return hypothesis(self._search.alphabet, self._tree.table(), np.array(self._tree.outputs))

    def _grow(self, evidence: Evidence, states: int, symbols: float) -> bool:
        """Add states until the tree agrees with the evidence, and say whether it came to that."""
        search, tree = self._search, self._tree
        states, before = min(states, self._most_states), search.oracle.symbols - self._asked
        machine = self._hypothesis()  # Ctrl-C may leave the tree itself half changed.
        try:
            while True:
                self._sift(evidence)
                machine = self._hypothesis()
                missed = evidence[evidence.missed_by(machine)]
                self._asked = search.oracle.symbols - before
                if not len(missed) or len(tree) >= states or self._asked >= symbols:
                    return not len(missed)
                search.budget.check()
                # A weighted sample without replacement (Efraimidis and Spirakis 2006).
                lots = search.rng.exponential(size=len(missed)) / missed.weights
                missed = missed[np.argsort(lots)[: max(16, 2 * len(tree))]]
                edges, suffixes = faults(machine.transitions, missed, tree.read_on)
                _, edge, votes = np.unique(edges, return_inverse=True, return_counts=True)
                order = np.lexsort((suffixes.lengths, -votes[edge]))
                most = min(states, len(tree) + max(8, len(tree) // 2))
                tree.split(edges[order], suffixes[order], most)
        finally:
            search.candidates.add(machine.minimised())

    def _sift(self, evidence: Evidence) -> None:
        """All transitions of a small table. Of a large one, the most taken by strings it misses."""
        tree = self._tree
        edges, most = np.flatnonzero(tree.unsifted), max(128, 8 * len(tree))
        if len(edges) > most:
            missed = evidence[evidence.missed_by(self._hypothesis())]
            traffic = blame(tree.table(), missed)[edges]
            edges = edges[
                np.argsort(-traffic, kind="stable")[: min(most, np.count_nonzero(traffic))]
            ]
        tree.sift(edges)

    def _prove(self, evidence: Evidence, asked: float) -> str | None:
        """Look for disagreements away from the data. Returns why to stop, if there is a reason."""
        search, tree = self._search, self._tree
        states = len(tree) + max(200, len(tree) // 4)
        held_out = search.unseen + search.mutated
        while self._grow(evidence + self._counterexamples, states, asked + _TREE_SYMBOLS):
            if tree.unsifted.any():
                tree.sift(np.flatnonzero(tree.unsifted))
                continue
            machine = self._hypothesis().minimised()
            for tests in self._tests(machine):
                search.probed = tests
                if tests.missed_by(machine).any():
                    break
            else:
                tests = held_out
            missed = tests[tests.missed_by(machine)]
            if not len(missed):
                search.flawless = machine
                return NO_DISAGREEMENT
            # A known disagreement is mended, though it is among the held-out strings.
            if tests is held_out and _MENDED not in search.caveats:
                search.caveats.append(_MENDED)
            self._counterexamples += missed
        if any(not held_out.loss(a) and not evidence.loss(a) for a in search.candidates):
            return "no disagreement was found on strings like the data, only on others"
        return None

    def _tests(self, machine: MooreMachine) -> Iterator[Evidence]:
        """A few, then many. Each takes a transition, wanders, and ends in a telling suffix."""
        search, tree, rng = self._search, self._tree, self._search.rng
        symbols, edges = len(search.alphabet), len(tree) * len(search.alphabet)
        many = max(search.count(_TESTED_SYMBOLS), _TESTS_A_TRANSITION * edges)
        for count in (many // 16, many):
            count = count // 3 + 1
            taken = tree.spelled(np.resize(rng.permutation(edges), 2 * count))
            wandering = rng.geometric(np.repeat([0.5, 0.1], count)) - 1
            strings = taken.followed_by(random_strings(symbols, wandering, rng))
            # The suffix is that of the state reached, of the one before wandering, or of any.
            table = tree.table()
            states = [final_states(table, strings), final_states(table, taken)]
            states.append(rng.integers(len(tree), size=len(strings), dtype=np.int32))
            chosen = np.choose(rng.integers(3, size=len(strings)), states)
            strings = strings.followed_by(tree.telling(chosen))
            strings += transition_cover(machine, search.data, count, rng)
            search.oracle(strings)
            yield search.oracle.known(strings)

    def _simplify(self, machine: MooreMachine, evidence: Evidence) -> None:
        """Ever smaller automata, each from the one before, as the price of a state rises."""
        search = self._search
        lowest = max(0.5, STATE_SHARE / 2 * evidence.weights.sum())
        for price in search.rising(lowest, evidence):
            if len(machine) == 1:
                break
            some = thinned(evidence, _ROWS_A_PRICE / price)
            machine = search.simplified(machine, some, price, price / 4)

    def _improve(self, machine: MooreMachine, evidence: Evidence, prices: Iterable[int]) -> None:
        """Copy states where that pays on the evidence. It takes no queries."""
        search, unit = self._search, max(2, STATE_SHARE * evidence.weights.sum())
        for price in search.budget.paced(unit * multiple for multiple in prices):
            if evidence.loss(machine) <= price:
                return
            copied = unfolded(machine, evidence, max(16, len(machine)))
            copied = rewired(copied, evidence, price / 4, search.rng)
            machine = search.simplified(copied, evidence, price, price / 4)

"""The machine of a grammar written for one sentence, in which each symbol has just one span.

A chart would have a cell for every symbol over every span. One number a symbol is enough here, so
the cost doesn't grow with the sentence.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from gramnet.chart.exact import Question, Solution
from gramnet.chart.kernel import Expansion, derivations
from gramnet.chart.rules import NONE, Derivation, Span
from gramnet.grammar.binary import BinaryGrammar
from gramnet.grammar.trees import Tree
from gramnet.kernels import kernel
from gramnet.parser.couplings import Costs, SteerableMachine
from gramnet.parser.request import Biases

_RULE_COST, _CHART_COST, _SWEEP_COST = 4, 10_000, 100_000  # in the units of `Costs`


class ForestMachine(SteerableMachine):
    """Arrays by symbol have one more entry, which stands for NONE."""

    def __init__(self, binary: BinaryGrammar, words: Sequence[str]) -> None:
        self.layer, self._binary, self._words = binary.layer, binary, words
        rules = binary.rules
        self._table = parent, left, right = rules.table.T
        self._starts, self._widths = places = np.zeros((2, rules.symbols + 1), np.int64)
        self._widths[:-1], before = binary.is_input, 0
        while before < places.sum():  # Widths spread up, and starts down.
            before = places.sum()
            np.maximum.at(self._widths, parent, self._widths[left] + self._widths[right])
            np.maximum.at(self._starts, left, self._starts[parent])
            np.maximum.at(self._starts, right, self._starts[parent] + self._widths[left])
        self._order = np.lexsort((rules.heights[parent], self._widths[parent]))  # children first
        self._inputs = np.append(np.where(binary.is_input, 0.0, -np.inf), 0.0)
        for entry in binary.lexicon.values():
            self._inputs[list(entry)] = list(entry.values())
        self._thresholds = np.zeros(rules.symbols + 1)
        symbol, label, _ = self.layer.marks
        self._marked = self._starts[symbol], (self._starts + self._widths)[symbol], label
        self.symbols_of: dict[Span, list[int]] = defaultdict(list)  # of each possible constituent
        for own, start, end, number in np.column_stack([symbol, *self._marked]).tolist():
            self.symbols_of[self.layer.labels[number], start, end].append(own)

    def costs(self) -> Costs:
        chart = _CHART_COST + _RULE_COST * len(self._order)
        return Costs(chart + len(self._words) ** 2 * len(self.layer.labels) / 4, chart, _SWEEP_COST)

    def add_biases(self, biases: Biases) -> None:
        self._thresholds = self._biased(biases)

    def solve(self, biases: Iterable[Biases], question: Question) -> list[Solution]:
        return [self._solution(self._biased(further), question) for further in biases]

    def charts(self, spans: Sequence[Span], device: str | None) -> "_Charts":
        return _Charts(self, spans)

    def log_weight(self, derivation: Derivation, by_rule: np.ndarray) -> float:
        symbol, _, _, rule = np.array(derivation).T
        own = np.where(rule == NONE, self._inputs[symbol], by_rule[rule])
        return float((own + self._thresholds[symbol]).sum())

    def tree(self, derivation: Derivation) -> Tree:
        return self._binary.tree(self._words, derivation)

    def draw(self, biases: Biases, rng: np.random.Generator) -> tuple[list[float], float]:
        """Which of the biased constituents a drawn tree holds, and its log weight."""
        cells, terms = self._inside(self._biased(biases), total=True)
        parent = self._table[0]
        # Every symbol chooses one of its rules, and the flow from the root follows the choices.
        noisy, tops = terms + rng.gumbel(size=len(terms)), np.full(len(cells), -np.inf)
        np.maximum.at(tops, parent, noisy)
        on = self._flows(1.0 * (is_chosen := noisy == tops[parent]))
        losses = (terms - cells[parent])[is_chosen & (on[parent] > 0)]
        held = [on[self.symbols_of[span]].sum() for span in biases]
        return held, cells[self.layer.rules.start] + losses.sum()

    def _biased(self, biases: Biases) -> np.ndarray:
        """The symbols' thresholds, with further biases."""
        thresholds = self._thresholds.copy()
        for span, bias in biases.items():
            thresholds[self.symbols_of[span]] += bias
        return thresholds

    def _solution(self, thresholds: np.ndarray, question: Question) -> Solution:
        root, trees, shares = self.layer.rules.start, [], None
        if question.trees:
            cells, terms = self._inside(thresholds, total=False)
            listed = derivations(self._expansion(terms), (root, 0, len(self._words)))
            trees = list(islice(listed, question.trees if cells[root] > -np.inf else 0))
        if not question.log_partition:
            return Solution(trees)
        cells, terms = self._inside(thresholds, total=True)
        if question.marginals:
            flows = self._flows(np.exp(terms - np.nan_to_num(cells, neginf=0)[self._table[0]]))
            shares = np.zeros((len(self._words), len(self._words) + 1, len(self.layer.labels)))
            np.add.at(shares, self._marked, flows[self.layer.marks.symbol])
        return Solution(trees, cells[root], shares)

    def _inside(self, thresholds: np.ndarray, total: bool) -> tuple[np.ndarray, np.ndarray]:
        """The log weight of each symbol's trees, and of each rule's: their total, or the best."""
        cells, terms = self._inputs + thresholds, self.layer.totals + thresholds[self._table[0]]
        _pass_up(self.layer.rules.table, self._order, cells, terms, total)
        return cells, terms

    def _flows(self, shares: np.ndarray) -> np.ndarray:
        """Each symbol's probability, from each rule's share of its parent."""
        flows = 1.0 * (np.arange(len(self._inputs)) == self.layer.rules.start)
        _pass_down(self.layer.rules.table, self._order, flows, shares)
        return flows

    def _expansion(self, terms: np.ndarray) -> Expansion:
        by_parent, first = self.layer.rules.by_parent

        def expansion(node: tuple[int, int, int], rank: int) -> tuple[float, int, int, int, int]:
            rules = by_parent[first[node[0]] : first[node[0] + 1]]
            if rank >= len(rules):  # A symbol over a word has no rules, and one expansion.
                return -np.inf if rank else 0.0, NONE, NONE, NONE, NONE
            rule = rules.item(np.argsort(-terms[rules], kind="stable")[rank])
            _, left, right = self.layer.rules.table[rule].tolist()
            return terms.item(rule), rule, node[1] + self._widths.item(left), left, right

        return expansion


class _Charts:
    """The sampler's `Charts`, on the host."""

    def __init__(self, machine: ForestMachine, spans: Sequence[Span]) -> None:
        self._machine, self._spans = machine, spans

    def draw(self, biases: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
        drawn = (self._machine.draw(row, rng) for row in self._rows(biases))
        on, log_weights = map(biases.new_tensor, zip(*drawn, strict=True))
        return on, log_weights

    def marginals(self, biases: Tensor) -> Tensor:
        solutions = self._machine.solve(self._rows(biases), Question(0, True, True))
        return torch.from_numpy(np.array([solution.marginals for solution in solutions]))

    def _rows(self, biases: Tensor) -> list[Biases]:
        return [dict(zip(self._spans, row, strict=True)) for row in biases.tolist()]


@kernel
def _pass_up(
    table: np.ndarray, order: np.ndarray, cells: np.ndarray, terms: np.ndarray, total: bool
) -> None:
    for rule in order:
        terms[rule] += cells[table[rule, 1]] + cells[table[rule, 2]]
        known, term = cells[table[rule, 0]], terms[rule]
        cells[table[rule, 0]] = np.logaddexp(known, term) if total else max(known, term)


@kernel
def _pass_down(table: np.ndarray, order: np.ndarray, flows: np.ndarray, shares: np.ndarray) -> None:
    for rule in order[::-1]:
        flow = flows[table[rule, 0]] * shares[rule]
        flows[table[rule, 1]] += flow
        flows[table[rule, 2]] += flow

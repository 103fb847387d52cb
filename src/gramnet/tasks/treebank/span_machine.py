"""The Boltzmann machine of a learned parser, for a batch of sentences.

A tree's weight is the exponential of its units' thresholds and its rules' weights, summed. Rare
units share a symbol, so the chart takes their total, and the choice among them is made afterwards.
"""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from gramnet.chart.rules import NONE, Rules
from gramnet.chart.tree_distribution import TreeDistribution
from gramnet.tasks.treebank.bracketing import Chain
from gramnet.tasks.treebank.span_grammar import WORD, SpanGrammar

FORBIDDEN = -1e4  # a threshold that no bias outweighs; -inf would give NaN gradients
_BRACKET_COST = 0.42  # A bracket raises F1 if its probability is above half of the F1.
_ANY_BRACKETING = Rules(1, 0, np.zeros((1, 3), np.int64))


class Spans(NamedTuple):
    """Every span of every sentence, by sentence, then end, then start."""

    longest: int
    lengths: Tensor  # [sentences]
    first: Tensor  # [sentences] the number of each sentence's first span
    row: Tensor  # [spans] the sentence
    start: Tensor  # [spans]
    end: Tensor  # [spans]

    @classmethod
    def of(cls, lengths: np.ndarray) -> "Spans":
        counts = lengths * (lengths + 1) // 2
        first, row = counts.cumsum() - counts, np.repeat(np.arange(len(lengths)), counts)
        last, start = np.tril_indices(lengths.max())
        within = np.arange(len(row)) - first[row]
        parts = lengths, first, row, start[within], last[within] + 1
        return cls(int(lengths.max()), *map(torch.tensor, parts))

    def to(self, device: torch.device) -> "Spans":
        return Spans(self.longest, *(part.to(device, non_blocking=True) for part in self[1:]))

    def by_sentence(self, values: Tensor) -> tuple[Tensor, ...]:
        return values.tensor_split(self.first[1:].tolist())

    def number(self, row: Tensor | int, start: Tensor | int, end: Tensor | int) -> Tensor:
        return self.first[row] + end * (end - 1) // 2 + start

    def distribution(
        self, rules: Rules, weights: Tensor, scores: Tensor, dense: bool
    ) -> TreeDistribution:
        """The chart, with `scores` [spans, symbols] as the thresholds of the first symbols."""
        shape = len(self.lengths), self.longest, self.longest + 1, scores.shape[1]
        grid = scores.new_zeros(shape).index_put((self.row, self.start, self.end), scores)
        words = scores.new_zeros(*shape[:2], rules.symbols)
        words[..., scores.shape[1] :].fill_(-math.inf)
        return TreeDistribution(rules, weights, words, grid, self.lengths, dense=dense)


class SpanMachine:
    """`thresholds` are [spans, units], and `rule_weights` [parent, left, right]."""

    def __init__(
        self, grammar: SpanGrammar, rule_weights: Tensor, thresholds: Tensor, spans: Spans
    ) -> None:
        self.grammar, self.rule_weights, self.spans = grammar, rule_weights, spans
        widths = spans.end - spans.start
        place = 2 * (widths == spans.lengths[spans.row]) + (widths == 1)
        self._tables = _tables(grammar, thresholds.device)
        self.holds = self._tables.holds.to(thresholds)  # [units, brackets]
        self._barred = self._tables.barred.index_select(0, place)
        self.thresholds = thresholds + self._barred

    @property
    def log_partition(self) -> Tensor:
        """[sentences]. Its gradient is the free statistics."""
        return self._trees.log_partition

    def log_weight(self, units: Tensor, rules: Tensor) -> Tensor:
        """Of derivations, summed. Its gradient is the clamped statistics.

        A unit is (row, start, end, unit), and a rule is (parent, left, right).
        """
        row, start, end, unit = units.T
        by_unit = self.thresholds[self.spans.number(row, start, end), unit]
        return by_unit.sum() + self.rule_weights[rules.unbind(1)].sum()

    def marginals(self) -> Tensor:
        """[spans, units] the exact probability that each unit is on."""
        symbols = self._trees.marginals[self.spans.row, self.spans.start, self.spans.end]
        return torch.cat([symbols[:, :-1], symbols[:, -1:] * self._split[1].softmax(1)], 1)

    def brackets(self) -> Tensor:
        """[spans, brackets] the exact probability of each of the grammar's brackets."""
        return (self.marginals() @ self.holds).clamp(0, 1)

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """[count, spans] exact draws: the unit that is on over each span, or 0 if none is."""
        trees, shared = self._trees.sample(count, generator), self.grammar.symbols - 1
        is_unit = (trees.symbol != NONE) & (trees.symbol <= shared)
        span = self.spans.number(trees.row[:, None], trees.start, trees.end)[is_unit]
        unit, draw = trees.symbol[is_unit], is_unit.nonzero()[:, 0] // len(self.spans.lengths)
        shares = self._split[1][span[unit == shared]].softmax(1)
        unit[unit == shared] += torch.multinomial(shares, 1, generator=generator)[:, 0]
        return unit.new_zeros(count, len(self.thresholds)).index_put_((draw, span), unit)

    def best_chains(self, brackets: Tensor) -> list[dict[tuple[int, int], Chain]]:
        """Each sentence's tree with the most brackets expected to be right, less a cost for each.

        `brackets` [spans, brackets] are their probabilities. See Goodman (1996).
        """
        gains, units = ((brackets - _BRACKET_COST) @ self.holds.T + self._barred).max(1)
        chart = self.spans.distribution(_ANY_BRACKETING, gains.new_zeros(1), gains[:, None], False)
        row, symbol, start, end, _ = chart.argmax
        unit = units[self.spans.number(row[:, None], start, end).where(symbol != NONE, 0)]
        nodes = torch.stack([start, end, unit.where(symbol != NONE, WORD)], -1)
        return [self.grammar.chains_of(tree) for tree in nodes.tolist()]

    @cached_property
    def _split(self) -> tuple[Tensor, ...]:
        """The thresholds of the units with a symbol of their own, and of the rest."""
        return self.thresholds.tensor_split([self.grammar.symbols - 1], 1)

    @cached_property
    def _trees(self) -> TreeDistribution:
        own, rare = self._split
        by_symbol = torch.cat([own, rare.logsumexp(1, keepdim=True)], 1)
        rules, binary = self._tables.rules, self._tables.binary
        weights = pad(self.rule_weights.flatten()[binary], (0, len(rules.table) - len(binary)))
        return self.spans.distribution(rules, weights, by_symbol, dense=True)


class _Tables(NamedTuple):
    rules: Rules  # the grammar's, then those from one more symbol, the start, to each root
    binary: Tensor  # the former's places in the flattened weights
    barred: Tensor  # [4, units] FORBIDDEN or 0, as in `allowed_units`
    holds: Tensor


@lru_cache(maxsize=4)
def _tables(grammar: SpanGrammar, device: torch.device) -> _Tables:
    """Made once, so that a training step copies nothing to the device."""
    start = grammar.symbols
    roots = np.unique(np.flatnonzero(grammar.allowed_units[1, 0]).clip(max=start - 1))
    table = np.vstack([np.argwhere(grammar.allowed_rules), [(start, r, NONE) for r in roots]])
    barred = np.float32(FORBIDDEN) * ~grammar.allowed_units.reshape(4, -1)
    arrays = np.flatnonzero(grammar.allowed_rules), barred, grammar.brackets
    with torch.inference_mode(False):  # They may serve a gradient later.
        return _Tables(
            Rules(start + 1, start, table), *(torch.tensor(x, device=device) for x in arrays)
        )

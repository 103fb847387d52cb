"""The chart: one inside pass over any semiring, and the outside pass that is its gradient.

It goes width by width, with the starts and the batch as tensor axes. Nothing in it reads a value
back from the device.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from gramnet.chart.semirings import LogSemiring, Semiring
from gramnet.chart.tensor_ops import add_at, exp_, pick
from gramnet.chart.tensor_rules import TensorRules


class Scores(NamedTuple):
    """Log weights, or their expected counts. A tree's log weight is the sum of those it uses."""

    weights: Tensor  # [rules]
    words: Tensor  # [batch, position, symbols]: of a symbol straight over the word
    thresholds: Tensor  # [batch, start, end, scored]: of the first `scored` symbols over a span


class Chart:
    def __init__(
        self, semiring: type[Semiring], rules: TensorRules, scores: Scores, lengths: Tensor
    ) -> None:
        self.rules, self.scores, self.lengths = rules, scores, lengths
        batch, self.length, _ = scores.words.shape
        self.semiring = semiring(rules, scores.weights, scores.words)
        # [width, start, batch, symbols]. Entries past the last start are never written.
        self.cells = scores.words.new_empty(self.length + 1, self.length, batch, rules.symbols)
        # The weight of a unary rule's parent by its other rules, before its threshold.
        self.unchained = self.cells.new_empty(*self.cells.shape[:3], len(rules.chains.parents))
        for width in range(1, self.length + 1):
            self._fill(width)
        rows = torch.arange(batch, device=lengths.device)
        self.root = self.cells[lengths, 0, rows, rules.start]

    def _fill(self, width: int) -> None:
        plain = self.scores.words.transpose(0, 1) if width == 1 else self.semiring.join(width)
        cells, thresholds = self.cells[width, : len(plain)], self._thresholds(width)
        self.unchained[width, : len(plain)] = pick(plain, self.rules.chains.parents)
        cells.copy_(plain if thresholds is None else plain + thresholds)
        for level in self.rules.levels(width):
            chained = pick(cells, level.child).add_(self.scores.weights[level.rules])
            terms = torch.cat([pick(plain, level.parents), chained], -1)
            sums = self.semiring.add_by(terms, level.slots, len(level.parents))
            if thresholds is not None:
                sums += pick(thresholds, level.parents)
            cells.scatter_(-1, level.parents.expand_as(sums), sums)
        self.semiring.keep(width, cells)

    def _thresholds(self, width: int) -> Tensor | None:
        """[starts, batch, symbols]"""
        if not (scored := self.scores.thresholds.shape[-1]):
            return None
        return pad(_of_width(self.scores.thresholds, width), (0, self.rules.symbols - scored))

    def counts(self, emphasis: Tensor, scored: int) -> Scores:
        """The expected counts, each sentence's times its `emphasis`: the gradient of the roots.

        The rules' counts are summed over the batch. The spans' are of the first `scored` symbols.
        """
        semiring, rules, (weights, words, _) = self.semiring, self.rules, self.scores
        assert isinstance(semiring, LogSemiring)
        widths = range(self.length, 0, -1)
        flows = {w: torch.zeros_like(self.cells[w, : self.length - w + 1]) for w in widths}
        by_rule = torch.zeros_like(weights)
        by_span = words.new_zeros(len(words), self.length, self.length + 1, scored)
        emphasis = emphasis * self.root.isfinite()  # A sentence without a tree counts nothing.
        semiring.begin_outside()
        for width in widths:
            flow = flows[width]
            flow[0, :, rules.start] += emphasis * (self.lengths == width)
            semiring.collect(width, flow)
            cells, thresholds = self.cells[width, : len(flow)], self._thresholds(width)
            # A flow is shared out by these. Where there is no tree, inf makes every share 0.
            totals = cells if thresholds is None else cells - thresholds
            totals = torch.where(cells.isfinite(), totals, math.inf)
            for level in reversed(rules.levels(width)):
                shares = pick(cells, level.child).add_(weights[level.rules])
                shares = exp_(shares.sub_(pick(totals, level.parent)))
                shares *= pick(flow, level.parent)
                add_at(flow, level.child, shares)
                add_at(by_rule, level.rules, shares.sum((0, 1)))
            _of_width(by_span, width).copy_(flow[..., :scored])
            if width > 1:
                semiring.send_down(width, flows, totals)
                del flows[width]
        by_word = exp_(words - totals.transpose(0, 1)).mul_(flow.transpose(0, 1))
        return Scores(add_at(by_rule, rules.binary, semiring.end_outside()), by_word, by_span)


def _of_width(spans: Tensor, width: int) -> Tensor:
    """From [batch, start, end, symbols], a view [starts, batch, symbols]."""
    return spans.diagonal(width, 1, 2).permute(2, 0, 1)

"""A distribution over the trees of each sentence in a batch, in the manner of torch-struct."""

import math
from functools import cached_property
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from gramnet.chart.descent import Trees, descend, gumbel_noise, no_noise
from gramnet.chart.k_best import best_first
from gramnet.chart.matrix_semiring import MatrixTotal
from gramnet.chart.rules import NONE, Derivation, Rules
from gramnet.chart.semirings import Best, Semiring, Total
from gramnet.chart.tensor_chart import Chart, Scores
from gramnet.chart.tensor_rules import tensor_rules


class TreeDistribution:
    """A tree's log weight is the sum of the scores that it uses; -inf forbids one.

    `weights` [rules] are shared by the batch. `words` [batch, position, symbols] score a symbol
    straight over a word. `thresholds` [batch, start, end, scored] score the first `scored` symbols
    over each span; `end` runs to the number of positions, inclusive. `lengths` [batch] are at least
    1, and the scores past them are ignored. With `dense`, totals are taken by matrix products.
    """

    def __init__(
        self,
        rules: Rules,
        weights: Tensor,
        words: Tensor,
        thresholds: Tensor | None = None,
        lengths: Tensor | None = None,
        *,
        dense: bool = False,
    ) -> None:
        batch, length, _ = words.shape
        if lengths is None:
            lengths = torch.full((batch,), length, device=words.device)
        else:
            padding = torch.arange(length, device=words.device) >= lengths[:, None]
            words = words.masked_fill(padding[:, :, None], -math.inf)
        if thresholds is None:
            thresholds = words.new_zeros(batch, length, length + 1, 0)
        self._rules, self._lengths = rules, lengths
        self._scores = Scores(weights, words, thresholds)
        self._indices = tensor_rules(rules, words.device)
        self._dense = dense and not rules.is_unary.all()

    @cached_property
    def log_partition(self) -> Tensor:
        """[batch], -inf without a tree. Its gradient in each score is that score's mean count."""
        return _LogPartition.apply(self._totals, *self._scores)

    @cached_property
    def marginals(self) -> Tensor:
        """Shaped as `thresholds`: the probability of each symbol over each span."""
        return self.counts(self._scores.thresholds.shape[-1]).thresholds

    def counts(self, scored: int) -> Scores:
        """The mean counts of the rules (summed over the batch), words and first symbols."""
        return self._totals.counts(torch.ones_like(self._totals.root), scored)

    @cached_property
    def argmax(self) -> Trees:
        return descend(self._bests, self._rows(), no_noise)

    def k_best(self, count: int) -> list[list[Derivation]]:
        """Each sentence's likeliest trees, best first. They are listed on the host."""
        weights, words, _ = (scores.detach().cpu().double().numpy() for scores in self._scores)
        found = []
        for row, length in enumerate(self._lengths.tolist()):
            cells = self._bests.cells[:, :, row].cpu().double().contiguous().numpy()
            own_words = words[row, :length].copy()
            found.append(list(islice(best_first(self._rules, weights, own_words, cells), count)))
        return found

    def sample(self, count: int = 1, generator: torch.Generator | None = None) -> Trees:
        """Independent, exact draws: a tree of every sentence, `count` times over."""
        return descend(self._totals, self._rows().repeat(count), gumbel_noise(generator))

    def score(self, trees: Trees) -> Tensor:
        """[trees]: their log weights, differentiable in the scores."""
        weights, words, thresholds = self._scores
        row, symbol, rule = trees.row[:, None], trees.symbol, trees.rule
        by_rule = torch.cat([weights, weights.new_zeros(1)])[rule]
        terms = torch.where(rule == NONE, words[row, trees.start, symbol], by_rule)
        if scored := thresholds.shape[-1]:
            by_span = thresholds[row, trees.start, trees.end, symbol.clamp(max=scored - 1)]
            terms = terms + torch.where(symbol < scored, by_span, 0)
        return torch.where(symbol == NONE, 0, terms).sum(1)

    @cached_property
    def _totals(self) -> Chart:
        return self._chart(MatrixTotal if self._dense else Total)

    @cached_property
    def _bests(self) -> Chart:
        return self._chart(Best)

    def _chart(self, semiring: type[Semiring]) -> Chart:
        scores = Scores(*(values.detach() for values in self._scores))
        return Chart(semiring, self._indices, scores, self._lengths)

    def _rows(self) -> Tensor:
        return torch.arange(len(self._lengths), device=self._lengths.device)


class _LogPartition(torch.autograd.Function):
    """Autograd would keep every split's terms, which grow as length³. The outside pass needn't."""

    @staticmethod
    def forward(context: Any, chart: Chart, *_: Tensor) -> Tensor:
        context.chart = chart
        return chart.root.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, emphasis: Tensor) -> tuple[Tensor | None, ...]:
        chart = context.chart
        return None, *chart.counts(emphasis, chart.scores.thresholds.shape[-1])

"""A chart's totals by matrix products, for a small grammar with many of its possible rules."""

import math

import torch
from torch import Tensor

from gramnet.chart.semirings import LogSemiring
from gramnet.chart.splits import Splits
from gramnet.chart.tensor_ops import LOWEST, add_at, exp_, largest_by, log_floor, pick
from gramnet.chart.tensor_rules import TensorRules


class MatrixTotal(LogSemiring):
    """Each cell is scaled so that its best symbol weighs 1.

    A symbol that falls short of that by a factor near the float's range (e^70 in float32, e^690 in
    float64) is lost.
    """

    def __init__(self, rules: TensorRules, weights: Tensor, words: Tensor) -> None:
        super().__init__(rules, weights, words)
        self._range = -log_floor(words) - 10
        self._scales = Splits(words, words.shape[1], 1, 1)
        # By width: each split's scale as a share of its span's largest, and that largest.
        self._factors: dict[int, tuple[Tensor, Tensor]] = {}
        # The rules' weights are scaled too, so that each parent's heaviest weighs 1.
        self._shifts = largest_by(self._weights, rules.head, len(rules.heads)).clamp(min=LOWEST)
        self._linear = exp_(self._weights - self._shifts[rules.head])
        self._matrix = words.new_zeros(len(rules.left), len(rules.heads))
        self._matrix.index_put_((rules.pair, rules.head), self._linear, accumulate=True)

    def _filed_children(self) -> tuple[Tensor, Tensor]:
        return self._rules.rows, self._rules.columns

    def keep(self, width: int, cells: Tensor) -> None:
        scales = cells.amax(-1, keepdim=True).clamp_(min=LOWEST)
        self._scales.keep(width, scales, scales)
        super().keep(width, exp_(cells - scales))

    def join(self, width: int) -> Tensor:
        rules, (left, right) = self._rules, self._splits.below(width)
        scales = torch.add(*self._scales.below(width))
        top = scales.amax(0)
        factors = exp_(scales.sub_(top))
        self._factors[width] = factors, top
        pairs = self._pairs[width, : len(top)]
        sides = _by_span(left * factors).mT, _by_span(right)  # Their product is a grid a span.
        if rules.fills_grid:
            torch.bmm(*sides, out=pairs.view(-1, len(rules.rows), len(rules.columns)))
        else:
            grid = torch.bmm(*sides).flatten(1)
            torch.index_select(grid, 1, rules.place_in_grid, out=pairs.flatten(0, 1))
        sums = torch.threshold_(pairs @ self._matrix, math.exp(-self._range), 0.0).log_()
        cells = sums.new_full((*sums.shape[:-1], rules.symbols), -math.inf)
        return cells.scatter_(-1, rules.heads.expand_as(sums), sums.add_(self._shifts).add_(top))

    def pair_weights(self, width: Tensor, start: Tensor, row: Tensor, pair: Tensor) -> Tensor:
        return super().pair_weights(width, start, row, pair).log()

    def begin_outside(self) -> None:
        super().begin_outside()
        self._matrix_flows = torch.zeros_like(self._matrix)

    def collect(self, width: int, flows: Tensor) -> None:
        # `send_down` left out each child's own weight, which is the same for all its parents.
        sides = self._lefts, self._rights
        for side, flow, weight in zip(
            sides, self._sent.of_width(width), self._splits.of_width(width), strict=True
        ):
            add_at(flows, side, flow * weight)

    def send_down(self, width: int, flows: dict[int, Tensor], totals: Tensor) -> None:
        rules, (left, right) = self._rules, self._splits.below(width)
        factors, top = self._factors[width]
        inverse = (top + self._shifts).sub_(pick(totals, rules.heads)).clamp_(max=self._range)
        by_head = exp_(inverse).mul_(pick(flows[width], rules.heads)).flatten(0, 1)
        self._matrix_flows.addmm_(self._pairs[width, : len(top)].flatten(0, 1).T, by_head)
        grid = by_head @ self._matrix.T
        if not rules.fills_grid:
            blank = grid.new_zeros(len(grid), len(rules.rows) * len(rules.columns))
            grid = add_at(blank, rules.place_in_grid, grid)
        grid = grid.unflatten(1, (len(rules.rows), len(rules.columns)))
        shares = _by_span(right) @ grid.mT, _by_span(left) @ grid
        for children, share in zip(self._sent.below(width), shares, strict=True):
            children.addcmul_(share.transpose(0, 1).view_as(children), factors)

    def _rule_flows(self) -> Tensor:
        return self._matrix_flows[self._rules.pair, self._rules.head] * self._linear


def _by_span(children: Tensor) -> Tensor:
    """[starts * batch, splits, symbols]"""
    return children.flatten(1, 2).transpose(0, 1)

"""How a chart combines the trees of a span: the best of them, or their total.

Cells hold log weights, [starts, batch, symbols]. *Flows* have the same shape, and are expected
counts: the outside pass sends them down from each span to its children.

A semiring has `join`, which gives the cells of a width from the binary rules alone, and `add_by`,
its sum of each group along the last axis. One that takes totals also has the outside pass's steps.
"""

import math

import torch
from torch import Tensor

from gramnet.chart.tensor_rules import ANY_SPLIT, FIRST_SPLIT, LAST_SPLIT, TensorRules

LOWEST = -1e30  # stands in for -inf where it would be subtracted from itself


def pick(values: Tensor, index: Tensor) -> Tensor:
    """`values[..., index]`, by the quickest op."""
    return values.gather(-1, index.expand(*values.shape[:-1], -1))


def add_at(totals: Tensor, index: Tensor, values: Tensor) -> Tensor:
    """In place: `totals[..., index] += values`, where the index may repeat."""
    return totals.scatter_add_(-1, index.expand_as(values), values)


def largest_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """[..., count]: the largest value in each group; -inf for an empty one."""
    tops = values.new_full((*values.shape[:-1], count), -math.inf)
    return tops.scatter_reduce_(-1, groups.expand_as(values), values, "amax")


def log_floor(values: Tensor) -> float:
    """A log weight just above those whose exp is subnormal, which a CPU is very slow to make."""
    return math.log(torch.finfo(values.dtype).tiny) + 7


def exp_(values: Tensor) -> Tensor:
    """In place. What would be subnormal becomes 0."""
    floor = log_floor(values)
    return torch.threshold_(values.clamp_(min=floor).exp_(), 2 * math.exp(floor), 0.0)


def _floored_exp_(values: Tensor) -> Tensor:
    """An op fewer than `exp_`, for terms that are summed beside a 1 and so needn't reach 0."""
    return values.clamp_(min=log_floor(values)).exp_()


class Splits:
    """A chart's cells, filed so that all the splits of a width are two aligned views.

    Each span has `lefts` numbers as a left child, filed by width and start, and `rights` numbers as
    a right child, filed by falling width and end.
    """

    def __init__(self, like: Tensor, length: int, lefts: int, rights: int) -> None:
        self._length = length
        self._left = like.new_empty(length, length, len(like), lefts)
        self._right = like.new_empty(length, length, len(like), rights)

    def of_width(self, width: int) -> tuple[Tensor, Tensor]:
        """[starts, batch, ...]: the spans of that width, as left and as right children."""
        rest = self._length - width
        return self._left[width - 1, : rest + 1], self._right[rest, width - 1 :]

    def below(self, width: int) -> tuple[Tensor, Tensor]:
        """[splits, starts, batch, ...]: the children of the spans of that width."""
        starts = self._length - width + 1
        return self._left[: width - 1, :starts], self._right[starts:, width - 1 :]

    def keep(self, width: int, left: Tensor, right: Tensor) -> None:
        for kept, values in zip(self.of_width(width), (left, right), strict=True):
            kept.copy_(values)

    def zeros(self) -> "Splits":
        zeros = Splits(self._left[0, 0], self._length, self._left.shape[3], self._right.shape[3])
        for width in range(1, self._length + 1):  # The unused half takes no memory until written.
            for values in zeros.of_width(width):
                values.zero_()
        return zeros


class _Children:
    """What every semiring keeps of the narrower spans: the symbols `lefts` and `rights`."""

    def __init__(
        self, rules: TensorRules, weights: Tensor, words: Tensor, lefts: Tensor, rights: Tensor
    ) -> None:
        self._rules, self._weights = rules, weights[rules.binary]
        batch, length, _ = words.shape
        # [width, start, batch, pairs]: each pair of children, summed over the splits of a span
        self._pairs = words.new_empty(length + 1, length, batch, len(rules.left))
        self._lefts, self._rights = lefts, rights
        self._splits = Splits(words, length, len(lefts), len(rights))

    def keep(self, width: int, cells: Tensor) -> None:
        """File the finished cells of a width, to be the children of wider spans."""
        self._splits.keep(width, pick(cells, self._lefts), pick(cells, self._rights))

    def pair_weights(self, width: Tensor, start: Tensor, row: Tensor, pair: Tensor) -> Tensor:
        """The log weights of some pairs, up to a constant for each span."""
        return self._pairs[width, start, row, pair]


class Best(_Children):
    """The max-plus semiring. A pair with only one split is read straight off the cells."""

    def __init__(self, rules: TensorRules, weights: Tensor, words: Tensor) -> None:
        sides = rules.left.split(rules.kinds), rules.right.split(rules.kinds)
        self._children = list(zip(*sides, strict=True))  # left and right, by the kind of pair
        self._cells: dict[int, Tensor] = {}
        super().__init__(rules, weights, words, *self._children[ANY_SPLIT])

    def add_by(self, values: Tensor, groups: Tensor, count: int) -> Tensor:
        return largest_by(values, groups, count)

    def _add_splits(self, terms: Tensor) -> Tensor:
        """The semiring's sum along the first axis. It may overwrite the terms."""
        return terms.amax(0)

    def keep(self, width: int, cells: Tensor) -> None:
        self._cells[width] = cells
        super().keep(width, cells)

    def join(self, width: int) -> Tensor:
        rules, (left, right) = self._rules, self._splits.below(width)
        pairs = self._pairs[width, : left.shape[1]]
        edges = [
            pick(first, self._children[kind][0]).add_(pick(second, self._children[kind][1]))
            for kind, first, second in _edges(self._cells, width)
        ]
        torch.cat([self._add_splits(left + right), *edges], -1, out=pairs)
        return self.add_by(pick(pairs, rules.pair).add_(self._weights), rules.parent, rules.symbols)


def _edges(cells: dict[int, Tensor], width: int) -> list[tuple[int, Tensor, Tensor]]:
    """The kind of pair, and its two children's cells, for the first split and for the last."""
    words, rest = cells[1], cells[width - 1]
    return [
        (FIRST_SPLIT, words[: len(rest) - 1], rest[1:]),
        (LAST_SPLIT, rest[:-1], words[width - 1 :]),
    ]


class _Summing(_Children):
    """What the two log semirings share."""

    def add_by(self, values: Tensor, groups: Tensor, count: int) -> Tensor:
        tops = largest_by(values, groups, count)
        shares = _floored_exp_(values - pick(tops.clamp(min=LOWEST), groups))
        # A sum is at least 1, unless its top is -inf.
        return add_at(torch.zeros_like(tops), groups, shares).clamp_(min=1).log_().add_(tops)


class Total(_Summing, Best):
    """The log semiring, for any grammar: `Best` with another sum. No weight is too small for it."""

    def _add_splits(self, terms: Tensor) -> Tensor:
        tops = terms.amax(0)
        return _floored_exp_(terms.sub_(tops.clamp(min=LOWEST))).sum(0).log_().add_(tops)

    def begin_outside(self) -> None:
        self._sent = self._splits.zeros()  # the flows to the filed children
        self._by_rule = torch.zeros_like(self._weights)

    def collect(self, width: int, flows: Tensor) -> None:
        """Add what the wider spans have sent down to this width."""
        left, right = self._sent.of_width(width)
        add_at(add_at(flows, self._lefts, left), self._rights, right)

    def send_down(self, width: int, flows: dict[int, Tensor], totals: Tensor) -> None:
        """Share each symbol's flow among its rules and splits, by their part in its `totals`."""
        rules, pairs = self._rules, self._pairs[width, : len(totals)]
        shares = pick(pairs, rules.pair).add_(self._weights).sub_(pick(totals, rules.parent))
        by_rule = exp_(shares).mul_(pick(flows[width], rules.parent))
        self._by_rule += by_rule.sum((0, 1))
        by_kind = add_at(torch.zeros_like(pairs), rules.pair, by_rule).split(rules.kinds, -1)
        for kind, first, second in _edges(flows, width):
            add_at(first, self._children[kind][0], by_kind[kind])
            add_at(second, self._children[kind][1], by_kind[kind])
        left, right = self._splits.below(width)
        shares = exp_((left + right).sub_(pairs[..., : rules.kinds[ANY_SPLIT]].clamp(min=LOWEST)))
        for children in self._sent.below(width):
            children.addcmul_(shares, by_kind[ANY_SPLIT])

    def end_outside(self) -> Tensor:
        """The flow through each binary rule."""
        del self._sent
        return self._by_rule


class MatrixTotal(_Summing):
    """The log semiring by matrix products, for a small grammar with many of its possible rules.

    Each cell is scaled so that its best symbol weighs 1. A symbol that falls short of that by a
    factor near the float's range (e^70 in float32, e^690 in float64) is lost.
    """

    def __init__(self, rules: TensorRules, weights: Tensor, words: Tensor) -> None:
        super().__init__(rules, weights, words, rules.rows, rules.columns)
        self._range = -log_floor(words) - 10
        self._scales = Splits(words, words.shape[1], 1, 1)
        # By width: each split's scale as a share of its span's largest, and that largest.
        self._factors: dict[int, tuple[Tensor, Tensor]] = {}
        # The rules' weights are scaled too, so that each parent's heaviest weighs 1.
        self._shifts = largest_by(self._weights, rules.head, len(rules.heads)).clamp(min=LOWEST)
        self._linear = exp_(self._weights - self._shifts[rules.head])
        self._matrix = words.new_zeros(len(rules.left), len(rules.heads))
        self._matrix.index_put_((rules.pair, rules.head), self._linear, accumulate=True)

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
        grid = torch.bmm(*sides).flatten(1)
        torch.index_select(grid, 1, rules.place_in_grid, out=pairs.flatten(0, 1))
        sums = torch.threshold_(pairs @ self._matrix, math.exp(-self._range), 0.0).log_()
        cells = sums.new_full((*sums.shape[:-1], rules.symbols), -math.inf)
        return cells.scatter_(-1, rules.heads.expand_as(sums), sums.add_(self._shifts).add_(top))

    def pair_weights(self, width: Tensor, start: Tensor, row: Tensor, pair: Tensor) -> Tensor:
        return super().pair_weights(width, start, row, pair).log()

    def begin_outside(self) -> None:
        self._sent = self._splits.zeros()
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
        grid = by_head.new_zeros(len(by_head), len(rules.rows), len(rules.columns))
        add_at(grid.flatten(1), rules.place_in_grid, by_head @ self._matrix.T)
        shares = _by_span(right) @ grid.mT, _by_span(left) @ grid
        for children, share in zip(self._sent.below(width), shares, strict=True):
            children.addcmul_(share.transpose(0, 1).view_as(children), factors)

    def end_outside(self) -> Tensor:
        del self._sent
        return self._matrix_flows[self._rules.pair, self._rules.head] * self._linear


def _by_span(children: Tensor) -> Tensor:
    """[starts * batch, splits, symbols]"""
    return children.flatten(1, 2).transpose(0, 1)


Semiring = Best | Total | MatrixTotal

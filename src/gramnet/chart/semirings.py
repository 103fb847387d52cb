"""How a chart combines the trees of a span: the best of them, or their total.

Cells hold log weights, [starts, batch, symbols]. *Flows* have the same shape, and are expected
counts: the outside pass sends them down from each span to its children.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from gramnet.chart.splits import Splits
from gramnet.chart.tensor_ops import LOWEST, add_at, exp_, largest_by, log_floor, pick
from gramnet.chart.tensor_rules import ANY_SPLIT, FIRST_SPLIT, LAST_SPLIT, TensorRules


class Semiring(ABC):
    """The binary rules' part of the inside pass."""

    def __init__(self, rules: TensorRules, weights: Tensor, words: Tensor) -> None:
        self._rules, self._weights = rules, weights[rules.binary]
        batch, length, _ = words.shape
        # [width, start, batch, pairs]: each pair of children, summed over the splits of a span
        self._pairs = words.new_empty(length + 1, length, batch, len(rules.left))
        self._lefts, self._rights = self._filed_children()
        self._splits = Splits(words, length, len(self._lefts), len(self._rights))

    @abstractmethod
    def add_by(self, values: Tensor, groups: Tensor, count: int) -> Tensor:
        """The semiring's sum of each group along the last axis."""

    @abstractmethod
    def join(self, width: int) -> Tensor:
        """The cells of a width from the binary rules alone."""

    def keep(self, width: int, cells: Tensor) -> None:
        """File the finished cells of a width, to be the children of wider spans."""
        self._splits.keep(width, pick(cells, self._lefts), pick(cells, self._rights))

    def pair_weights(self, width: Tensor, start: Tensor, row: Tensor, pair: Tensor) -> Tensor:
        """The log weights of some pairs, up to a constant for each span."""
        return self._pairs[width, start, row, pair]

    @abstractmethod
    def _filed_children(self) -> tuple[Tensor, Tensor]:
        """The symbols to file as left children, and as right children."""


class LogSemiring(Semiring):
    """One that takes totals, and so has an outside pass."""

    def add_by(self, values: Tensor, groups: Tensor, count: int) -> Tensor:
        tops = largest_by(values, groups, count)
        shares = _floored_exp_(values - pick(tops.clamp(min=LOWEST), groups))
        # A sum is at least 1, unless its top is -inf.
        return add_at(torch.zeros_like(tops), groups, shares).clamp_(min=1).log_().add_(tops)

    def begin_outside(self) -> None:
        self._sent = self._splits.zeros()  # the flows to the filed children

    @abstractmethod
    def send_down(self, width: int, flows: dict[int, Tensor], totals: Tensor) -> None:
        """Share each symbol's flow among its binders, by their part in its log weight `totals`."""

    def collect(self, width: int, flows: Tensor) -> None:
        """Add what the wider spans have sent down to this width."""
        left, right = self._sent.of_width(width)
        add_at(add_at(flows, self._lefts, left), self._rights, right)

    def end_outside(self) -> Tensor:
        """The flow through each binary rule."""
        del self._sent
        return self._rule_flows()

    @abstractmethod
    def _rule_flows(self) -> Tensor: ...


class _OverLists(Semiring):
    """Goes through the list of rules. A pair with only one split is read straight off the cells."""

    def __init__(self, rules: TensorRules, weights: Tensor, words: Tensor) -> None:
        sides = rules.left.split(rules.kinds), rules.right.split(rules.kinds)
        self._children = list(zip(*sides, strict=True))  # left and right, by the kind of pair
        self._cells: dict[int, Tensor] = {}
        super().__init__(rules, weights, words)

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

    def _filed_children(self) -> tuple[Tensor, Tensor]:
        return self._children[ANY_SPLIT]

    @abstractmethod
    def _add_splits(self, terms: Tensor) -> Tensor:
        """The semiring's sum along the first axis. It may overwrite the terms."""


class Best(_OverLists):
    """The max-plus semiring."""

    def add_by(self, values: Tensor, groups: Tensor, count: int) -> Tensor:
        return largest_by(values, groups, count)

    def _add_splits(self, terms: Tensor) -> Tensor:
        return terms.amax(0)


class Total(_OverLists, LogSemiring):
    """The log semiring, for any grammar. No weight is too small for it."""

    def begin_outside(self) -> None:
        super().begin_outside()
        self._by_rule = torch.zeros_like(self._weights)

    def send_down(self, width: int, flows: dict[int, Tensor], totals: Tensor) -> None:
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

    def _rule_flows(self) -> Tensor:
        return self._by_rule

    def _add_splits(self, terms: Tensor) -> Tensor:
        tops = terms.amax(0)
        return _floored_exp_(terms.sub_(tops.clamp(min=LOWEST))).sum(0).log_().add_(tops)


def _edges(cells: dict[int, Tensor], width: int) -> list[tuple[int, Tensor, Tensor]]:
    """The kind of pair, and its two children's cells, for the first split and for the last."""
    words, rest = cells[1], cells[width - 1]
    return [
        (FIRST_SPLIT, words[: len(rest) - 1], rest[1:]),
        (LAST_SPLIT, rest[:-1], words[width - 1 :]),
    ]


def _floored_exp_(values: Tensor) -> Tensor:
    """An op fewer than `exp_`, for terms that are summed beside a 1 and so needn't reach 0."""
    return values.clamp_(min=log_floor(values)).exp_()

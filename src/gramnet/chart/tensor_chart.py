"""The chart as tensor ops: the inside pass, the outside pass, and the descent to a tree.

It goes width by width, with the starts and the batch as tensor axes. Nothing in it reads a value
back from the device.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from gramnet.chart.rules import NONE, Derivation, Node
from gramnet.chart.semirings import (
    LOWEST,
    MatrixTotal,
    Semiring,
    Total,
    add_at,
    exp_,
    largest_by,
    pick,
)
from gramnet.chart.tensor_rules import TensorRules


class ChartScores(NamedTuple):
    """Log weights, or their expected counts. A tree's log weight is the sum of those it uses."""

    weights: Tensor  # [rules]
    words: Tensor  # [batch, position, symbols]: of a symbol straight over the word
    thresholds: Tensor  # [batch, start, end, scored]: of the first `scored` symbols over a span


class Chart:
    """Making one runs the inside pass. `root` [batch] is the weight of the whole sentences."""

    def __init__(
        self, semiring: type[Semiring], rules: TensorRules, scores: ChartScores, lengths: Tensor
    ) -> None:
        self.rules, self.scores, self.lengths = rules, scores, lengths
        batch, self.length, _ = scores.words.shape
        self.semiring = semiring(rules, scores.weights, scores.words)
        # [width, start, batch, symbols]. Entries past the last start are never written.
        self.cells = scores.words.new_empty(self.length + 1, self.length, batch, rules.symbols)
        # The weight of a unary rule's parent by its other rules, before its threshold.
        self.unchained = self.cells.new_empty(
            *self.cells.shape[:3], len(rules.unary_choices.parents)
        )
        for width in range(1, self.length + 1):
            self._fill(width)
        rows = torch.arange(batch, device=lengths.device)
        self.root = self.cells[lengths, 0, rows, rules.start]

    def _fill(self, width: int) -> None:
        plain = self.scores.words.transpose(0, 1) if width == 1 else self.semiring.join(width)
        cells, thresholds = self.cells[width, : len(plain)], self._thresholds(width)
        self.unchained[width, : len(plain)] = pick(plain, self.rules.unary_choices.parents)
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

    def counts(self, emphasis: Tensor, scored: int) -> ChartScores:
        """The expected counts, each sentence's times its `emphasis`: the gradient of the roots.

        The rules' counts are summed over the batch. The spans' are of the first `scored` symbols.
        """
        semiring, rules, (weights, words, _) = self.semiring, self.rules, self.scores
        assert isinstance(semiring, Total | MatrixTotal)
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
        return ChartScores(add_at(by_rule, rules.binary, semiring.end_outside()), by_word, by_span)


def _of_width(spans: Tensor, width: int) -> Tensor:
    """From [batch, start, end, symbols], a view [starts, batch, symbols]."""
    return spans.diagonal(width, 1, 2).permute(2, 0, 1)


class Trees(NamedTuple):
    """A batch of trees, as their nodes. An unused node has the symbol NONE.

    All but `row` are [trees, nodes]. A sentence without a tree has no node in use.
    """

    row: Tensor  # [trees]: the sentence, by its place in the batch
    symbol: Tensor
    start: Tensor
    end: Tensor
    rule: Tensor  # NONE over a word

    def derivations(self) -> list[Derivation]:
        """On the host."""
        table = torch.stack(self[1:], -1).cpu().numpy()
        trees = (map(Node._make, nodes[nodes[:, 0] != NONE].tolist()) for nodes in table)
        return [tuple(sorted(tree, key=lambda node: (node.start, -node.end))) for tree in trees]

    def units(self, length: int, scored: int) -> Tensor:
        """[trees, start, end, scored]: which of the first `scored` symbols are on."""
        size = length * (length + 1) * scored
        places = (self.start * (length + 1) + self.end) * scored + self.symbol
        places = torch.where((self.symbol != NONE) & (self.symbol < scored), places, size)
        on = places.new_zeros(len(places), size + 1, dtype=torch.bool).scatter_(1, places, True)
        return on[:, :size].unflatten(1, (length, length + 1, scored))


def descend(chart: Chart, rows: Tensor, noise: Callable[[Tensor], Tensor]) -> Trees:
    """A tree for each of `rows`: at each node the best option wins, after `noise` has changed them.

    A tree over n words has n - 1 spans that split, so n - 1 steps finish every tree of a batch, and
    no step has to ask the device what is left to do. Every index below is [trees, spans, options].
    """
    length, rules, row = chart.length, chart.rules, rows[:, None, None]
    menu, chains = rules.binary_choices, rules.unary_choices
    weights = torch.cat([chart.scores.weights, chart.scores.weights.new_zeros(1)])
    unary_weights = weights[chains.rules]
    numbers = torch.arange(len(chains.owner), device=rows.device, dtype=weights.dtype)

    def choose(options: Tensor, offered: Tensor) -> Tensor:
        return torch.where(offered, noise(options), -math.inf).argmax(-1, keepdim=True)

    def chain(symbol: Tensor, start: Tensor, width: Tensor, depth: int) -> tuple[Tensor, Tensor]:
        """The unary rules taken, then NONE; and the symbol at the bottom."""
        if not depth:
            return symbol[..., :0], symbol
        # Every parent over the span chooses at once, which takes fewer ops than one at a time.
        span = width[..., 0], start[..., 0], row[..., 0]
        stops = chart.unchained[span].clamp(min=LOWEST)
        options = noise(
            torch.cat([stops, pick(chart.cells[span], chains.children) + unary_weights], -1)
        )
        is_best = options == pick(largest_by(options, chains.owner, stops.shape[-1]), chains.owner)
        chosen = largest_by(numbers * is_best, chains.owner, stops.shape[-1]).long()
        onward, places = chains.onward[chosen], [chains.place[symbol]]
        for _ in range(depth - 1):
            places.append(onward.gather(-1, places[-1]))
        taken = chains.rule[chosen.gather(-1, torch.cat(places, -1))]
        passed = torch.cat([symbol, rules.table[taken, 1]], -1)
        return taken, passed.gather(-1, (taken != NONE).sum(-1, keepdim=True))

    # The symbol, start and width of each span: first those that split, parents before children and
    # left before right; then the words; then a slot for what is thrown away. A width of 0 is none.
    spans, spare = rows.new_zeros(len(rows), 2 * length, 3), 2 * length - 1

    def place(symbol: Tensor, start: Tensor, width: Tensor, slot: Tensor | int) -> None:
        """Enter a node in `spans`: at `slot` if it splits, and else among the words."""
        slot = torch.where(width > 1, slot, torch.where(width == 1, length - 1 + start, spare))
        spans.scatter_(1, slot.expand(-1, -1, 3), torch.cat([symbol, start, width], -1))

    whole = torch.where(chart.root[row].isfinite(), chart.lengths[row], 0)
    place(torch.full_like(row, rules.start), torch.zeros_like(row), whole, 0)
    cuts = torch.arange(1, length, device=rows.device)
    depth = len(rules.word_levels)  # No chain over several words is longer.
    taken = rows.new_full((len(rows), spare, depth + 1), NONE)  # unary rules, and last a binary one
    bottoms = rows.new_zeros(len(rows), spare, 1)
    for slot in range(length - 1 if len(rules.binary) else 0):
        symbol, start, width = spans[:, slot, None].split(1, -1)
        unary, symbol = chain(symbol, start, width, len(rules.wide_levels))
        offered = menu.places < menu.size[symbol]
        rule = menu.rules[(menu.first[symbol] + menu.places) * offered]
        pairs = chart.semiring.pair_weights(width, start, row, rules.pair_of_rule[rule])
        rule = rule.gather(-1, choose(pairs + weights[rule], offered))
        _, left, right = rules.table[rule].unbind(-1)
        cut = torch.minimum(cuts, width - 1).clamp(min=0)
        splits = chart.cells[cut, start, row, left]
        splits += chart.cells[width - cut, start + cut, row, right]
        cut = cut.gather(-1, choose(splits, cuts < width))
        place(left, start, cut, slot + 1)
        place(right, start + cut, width - cut, slot + cut)
        taken[:, slot, None, : unary.shape[-1]], taken[:, slot, None, depth:] = unary, rule
        bottoms[:, slot, None] = symbol

    words = slice(length - 1, spare)
    symbol, start, width = spans[:, words].split(1, -1)
    taken[:, words, :depth], bottoms[:, words] = chain(symbol, start, width, depth)
    unary, (_, start, width) = taken[..., :depth], spans[:, :spare].split(1, -1)
    symbol = torch.cat([torch.where(unary == NONE, NONE, rules.table[unary, 0]), bottoms], -1)
    columns = torch.where(width > 0, symbol, NONE), start, start + width, taken
    return Trees(rows, *(column.expand_as(taken).flatten(1) for column in columns))

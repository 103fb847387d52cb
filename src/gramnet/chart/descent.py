"""From a full chart down to trees: the best choice at each node, or a random one.

A tree over n words has n - 1 spans that split, so n - 1 steps finish every tree of a batch, and no
step has to ask the device what is left to do.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from gramnet.chart.rules import NONE, Derivation, Node
from gramnet.chart.tensor_chart import Chart
from gramnet.chart.tensor_ops import LOWEST, largest_by, pick

Noise = Callable[[Tensor], Tensor]  # added to the log weights of options, of which the best wins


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
        return [sorted(tree, key=lambda node: (node.start, -node.end)) for tree in trees]

    def units(self, length: int, scored: int) -> Tensor:
        """[trees, start, end, scored]: which of the first `scored` symbols are on."""
        size = length * (length + 1) * scored
        places = (self.start * (length + 1) + self.end) * scored + self.symbol
        places = torch.where((self.symbol != NONE) & (self.symbol < scored), places, size)
        on = places.new_zeros(len(places), size + 1, dtype=torch.bool).scatter_(1, places, True)
        return on[:, :size].unflatten(1, (length, length + 1, scored))


def no_noise(options: Tensor) -> Tensor:
    return options


def gumbel_noise(generator: torch.Generator | None) -> Noise:
    """With it, each option wins as often as its weight says."""

    def add(options: Tensor) -> Tensor:
        lots = torch.empty_like(options).uniform_(generator=generator)
        return options - lots.clamp_(min=1e-30).log_().neg_().log_()

    return add


def descend(chart: Chart, rows: Tensor, noise: Noise) -> Trees:
    """One tree for each of `rows`. Every index below is [trees, spans, options]."""
    length, rules, row = chart.length, chart.rules, rows[:, None, None]
    menu, chains = rules.menu, rules.chains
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

    def file(symbol: Tensor, start: Tensor, width: Tensor, slot: Tensor | int) -> None:
        slot = torch.where(width > 1, slot, torch.where(width == 1, length - 1 + start, spare))
        spans.scatter_(1, slot.expand(-1, -1, 3), torch.cat([symbol, start, width], -1))

    whole = torch.where(chart.root[row].isfinite(), chart.lengths[row], 0)
    file(torch.full_like(row, rules.start), torch.zeros_like(row), whole, 0)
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
        file(left, start, cut, slot + 1)
        file(right, start + cut, width - cut, slot + cut)
        taken[:, slot, None, : unary.shape[-1]], taken[:, slot, None, depth:] = unary, rule
        bottoms[:, slot, None] = symbol

    words = slice(length - 1, spare)
    symbol, start, width = spans[:, words].split(1, -1)
    taken[:, words, :depth], bottoms[:, words] = chain(symbol, start, width, depth)
    unary, (_, start, width) = taken[..., :depth], spans[:, :spare].split(1, -1)
    symbol = torch.cat([torch.where(unary == NONE, NONE, rules.table[unary, 0]), bottoms], -1)
    columns = torch.where(width > 0, symbol, NONE), start, start + width, taken
    return Trees(rows, *(column.expand_as(taken).flatten(1) for column in columns))

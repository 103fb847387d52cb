"""From a full chart down to trees: the best choice at each node, or a random one.

A tree over n words has n - 1 spans that split, so n - 1 steps finish every tree of a batch, and no
step has to ask the device what is left to do.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from gramnet.grammar.chart_rules import NONE, Derivation, Node
from gramnet.grammar.semirings import LOWEST
from gramnet.grammar.tensor_chart import Chart
from gramnet.grammar.tensor_rules import Menu

Choice = Callable[[Tensor], Tensor]  # from log weights [..., options] to one index [..., 1]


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


def likeliest(options: Tensor) -> Tensor:
    return options.argmax(-1, keepdim=True)


def at_random(generator: torch.Generator | None) -> Choice:
    def choose(options: Tensor) -> Tensor:
        bounds = options.softmax(-1).cumsum(-1)
        lot = torch.empty_like(bounds[..., :1]).uniform_(generator=generator)
        return (bounds < (1 - lot) * bounds[..., -1:]).sum(-1, keepdim=True)

    return choose


def descend(chart: Chart, rows: Tensor, choose: Choice) -> Trees:
    """One tree for each of `rows`. Every index below is [trees, spans, options]."""
    length, rules, row = chart.length, chart.rules, rows[:, None, None]
    weights = torch.cat([chart.scores.weights, chart.scores.weights.new_zeros(1)])

    def options(menu: Menu, symbol: Tensor) -> tuple[Tensor, Tensor]:
        offered = menu.places < menu.count[symbol]
        return menu.rules[torch.where(offered, menu.first[symbol] + menu.places, -1)], offered

    def chain(symbol: Tensor, start: Tensor, width: Tensor, depth: int) -> tuple[list, Tensor]:
        """Follow unary rules. Gives the nodes passed, and the symbol at the bottom."""
        nodes, going = [], width > 0
        for _ in range(depth):
            rule, offered = options(rules.unary_menu, symbol)
            below = chart.cells[width, start, row, rules.table[rule, 1]] + weights[rule]
            stop = chart.unchained[width, start, row, rules.place_in_chained[symbol]]
            below = torch.where(offered, below, -math.inf)
            chosen = choose(torch.cat([stop.clamp(min=LOWEST), below], -1))
            going = going & (chosen > 0)
            rule = rule.gather(-1, (chosen - 1).clamp(min=0))
            nodes.append(torch.cat([torch.where(going, symbol, NONE), start, width, rule], -1))
            symbol = torch.where(going, rules.table[rule, 1], symbol)
        return nodes, symbol

    # The symbol, start and width of each span: first those that split, parents before children and
    # left before right; then the words; then a slot for what is thrown away. A width of 0 is none.
    spans, spare = rows.new_zeros(len(rows), 2 * length, 3), 2 * length - 1

    def file(symbol: Tensor, start: Tensor, width: Tensor, slot: Tensor | int) -> None:
        slot = torch.where(width > 1, slot, torch.where(width == 1, length - 1 + start, spare))
        spans.scatter_(1, slot.expand(-1, -1, 3), torch.cat([symbol, start, width], -1))

    whole = torch.where(chart.root[row].isfinite(), chart.lengths[row], 0)
    file(torch.full_like(row, rules.start), torch.zeros_like(row), whole, 0)
    nodes, cuts = [], torch.arange(1, length, device=rows.device)
    for slot in range(length - 1 if len(rules.binary) else 0):
        symbol, start, width = spans[:, slot, None].split(1, -1)
        passed, symbol = chain(symbol, start, width, len(rules.wide_levels))
        rule, offered = options(rules.binary_menu, symbol)
        pairs = chart.semiring.pair_weights(width, start, row, rules.pair_of_rule[rule])
        rule = rule.gather(-1, choose(torch.where(offered, pairs + weights[rule], -math.inf)))
        _, left, right = rules.table[rule].unbind(-1)
        cut = torch.minimum(cuts, width - 1).clamp(min=0)
        splits = chart.cells[cut, start, row, left]
        splits += chart.cells[width - cut, start + cut, row, right]
        cut = cut.gather(-1, choose(torch.where(cuts < width, splits, -math.inf)))
        file(left, start, cut, slot + 1)
        file(right, start + cut, width - cut, slot + cut)
        nodes += [*passed, torch.cat([symbol, start, width, rule], -1)]

    symbol, start, width = spans[:, length - 1 : spare].split(1, -1)
    passed, symbol = chain(symbol, start, width, len(rules.word_levels))
    nodes += [*passed, torch.cat([symbol, start, width, torch.full_like(symbol, NONE)], -1)]
    symbol, start, width, rule = torch.cat(nodes, 1).unbind(-1)
    return Trees(rows, torch.where(width > 0, symbol, NONE), start, start + width, rule)

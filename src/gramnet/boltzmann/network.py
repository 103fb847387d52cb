"""The layout of a parsing network: input groups, main units and binders (section 2.1).

A node is a symbol over a span: an input unit if the symbol is an input symbol, else a main unit.
A binder applies one production at one split. Units are numbered nodes first, then binders.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gramnet.errors import InputError
from gramnet.grammar.binary import BinaryGrammar
from gramnet.kernels import kernel

MAX_UNITS = 2_000_000
ROOT = 0  # the node of the start symbol over all the words


class TooLargeError(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Network:
    grammar: BinaryGrammar
    length: int
    nodes: np.ndarray  # [nodes, 3]: symbol, start, end
    binders: np.ndarray  # [binders, 4]: parent node, left node, right node or -1, production

    @property
    def size(self) -> int:
        return len(self.nodes) + len(self.binders)

    @cached_property
    def is_input(self) -> np.ndarray:
        return self.grammar.is_input[self.nodes[:, 0]]

    @cached_property
    def inputs(self) -> list[list[int]]:
        """The node, the symbol and the position of each input unit."""
        nodes = np.flatnonzero(self.is_input)
        return np.column_stack([nodes, self.nodes[nodes, :2]]).tolist()

    def node_name(self, node: int) -> str:
        symbol, start, end = self.nodes[node]
        return f"{self.grammar.names[symbol]}[{start}:{end}]"

    def unit_name(self, unit: int) -> str:
        if unit < len(self.nodes):
            return self.node_name(unit)
        parent, *children, production = self.binders[unit - len(self.nodes)]
        below = " ".join(self.node_name(child) for child in children if child >= 0)
        # Productions that differ only in an empty subtree join the same nodes.
        variant = f" #{production}" if self.grammar.productions[production].steps else ""
        return f"{self.node_name(parent)} -> {below}{variant}"


def build_network(grammar: BinaryGrammar, chart: np.ndarray, rooted: bool = True) -> Network:
    """Lay out the chart's constituents. If `rooted`, only those that the root can reach.

    A chart of lengths gives the network for all sentences of a length; one of words, a pruned one.
    """
    length = len(chart) - 1
    # The productions are grouped by parent.
    parents, first, counts = np.unique(grammar.table[:, 0], return_index=True, return_counts=True)
    bounds = np.zeros((len(grammar.names), 2), dtype=np.int64)
    bounds[parents] = np.column_stack([first, first + counts])
    seeds = np.array([[grammar.start, 0, length]])
    if not rooted:
        fits = np.add.outer(np.arange(length + 1), np.arange(length)) <= length
        # One over the limit is enough to be refused.
        entries = np.flatnonzero(chart & fits[:, :, None])[: MAX_UNITS + 1]
        widths, starts, symbols = np.unravel_index(entries, (*fits.shape, chart.shape[2]))
        seeds = np.vstack([seeds, np.column_stack([symbols, starts, starts + widths])])
    # Only the pages of these that get written take memory.
    numbers = np.zeros((length + 1, length, len(grammar.names)), dtype=np.int32)
    nodes = np.empty((len(seeds) + MAX_UNITS + 2, 3), dtype=np.int32)
    binders = np.empty((MAX_UNITS + 1, 4), dtype=np.int32)
    node_count, binder_count = _lay_out(
        chart, grammar.table, bounds, seeds, numbers, nodes, binders
    )
    if node_count + binder_count > MAX_UNITS:
        raise TooLargeError(
            f"the network for {length} words would pass the limit of {MAX_UNITS:,} units"
        )
    return Network(grammar, length, nodes[:node_count].copy(), binders[:binder_count].copy())


@kernel
def _lay_out(
    chart: np.ndarray,
    table: np.ndarray,
    bounds: np.ndarray,
    seeds: np.ndarray,
    numbers: np.ndarray,
    nodes: np.ndarray,
    binders: np.ndarray,
) -> tuple[int, int]:
    """Fill `nodes` and `binders` breadth first from the seeds, or until they pass the limit."""
    last = chart.shape[1] - 1  # In a chart of lengths, one column stands for every start.
    node_count = binder_count = parent = 0

    def number(symbol: int, start: int, end: int) -> int:
        nonlocal node_count
        if not numbers[end - start, start, symbol]:
            nodes[node_count, 0], nodes[node_count, 1], nodes[node_count, 2] = symbol, start, end
            node_count += 1
            numbers[end - start, start, symbol] = node_count
        return numbers[end - start, start, symbol] - 1

    for seed in range(len(seeds)):
        number(seeds[seed, 0], seeds[seed, 1], seeds[seed, 2])
    while parent < node_count:
        symbol, start, end = nodes[parent, 0], nodes[parent, 1], nodes[parent, 2]
        for production in range(bounds[symbol, 0], bounds[symbol, 1]):
            left, right = table[production, 1], table[production, 2]
            for split in range(end if right < 0 else start + 1, end + (right < 0)):
                if chart[split - start, min(start, last), left] and (
                    right < 0 or chart[end - split, min(split, last), right]
                ):
                    if node_count + binder_count >= len(binders):
                        return node_count, binder_count
                    binders[binder_count, 0], binders[binder_count, 3] = parent, production
                    binders[binder_count, 1] = number(left, start, split)
                    binders[binder_count, 2] = -1 if right < 0 else number(right, split, end)
                    binder_count += 1
        parent += 1
    return node_count, binder_count

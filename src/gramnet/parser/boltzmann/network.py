"""The layout of a parsing network: input groups, main units and binders (section 2.1).

A node is a symbol over a span: an input unit if the symbol is an input symbol, else a main unit.
A binder applies one production at one split. Units are numbered nodes first, then binders.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gramnet.chart.rules import NONE
from gramnet.errors import InputError
from gramnet.grammar.binary import BinaryGrammar
from gramnet.kernels import kernel
from gramnet.plurals import counted

MAX_UNITS = 2_000_000
ROOT = 0  # the node of the start symbol over all the words


class TooLargeError(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Network:
    grammar: BinaryGrammar
    length: int
    nodes: np.ndarray  # [nodes, 3]: symbol, start, end
    binders: np.ndarray  # [binders, 4]: parent node, left node, right node or NONE, production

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
        below = " ".join(self.node_name(child) for child in children if child != NONE)
        # Productions that differ only in an empty subtree join the same nodes.
        variant = f" #{production}" if self.grammar.productions[production].steps else ""
        return f"{self.node_name(parent)} -> {below}{variant}"


def build_network(grammar: BinaryGrammar, chart: np.ndarray) -> Network:
    """Lay out the chart's constituents that the root can reach.

    A chart of lengths gives the network for all sentences of a length; one of words, a pruned one.
    """
    length = len(chart) - 1
    rules = grammar.rules
    # Only the pages of these that get written take memory.
    numbers = np.zeros((length + 1, length, len(grammar.names)), dtype=np.int32)
    nodes = np.empty((MAX_UNITS + 3, 3), dtype=np.int32)
    binders = np.empty((MAX_UNITS + 1, 4), dtype=np.int32)
    node_count, binder_count = _lay_out(
        chart, rules.table, *rules.by_parent, rules.start, numbers, nodes, binders
    )
    if node_count + binder_count > MAX_UNITS:
        raise TooLargeError(
            f"the network for {counted(length, 'word')} would pass the limit of {MAX_UNITS:,} units"
        )
    return Network(grammar, length, nodes[:node_count].copy(), binders[:binder_count].copy())


@kernel
def _lay_out(
    chart: np.ndarray,
    table: np.ndarray,
    by_parent: np.ndarray,
    first: np.ndarray,
    root: int,
    numbers: np.ndarray,
    nodes: np.ndarray,
    binders: np.ndarray,
) -> tuple[int, int]:
    """Fill `nodes` and `binders` breadth first from the root, or until they pass the limit."""
    last = chart.shape[1] - 1  # In a chart of lengths, one column stands for every start.
    node_count = binder_count = parent = 0

    def number(symbol: int, start: int, end: int) -> int:
        nonlocal node_count
        if not numbers[end - start, start, symbol]:
            nodes[node_count, 0], nodes[node_count, 1], nodes[node_count, 2] = symbol, start, end
            node_count += 1
            numbers[end - start, start, symbol] = node_count
        return numbers[end - start, start, symbol] - 1

    number(root, 0, len(chart) - 1)
    while parent < node_count:
        symbol, start, end = nodes[parent, 0], nodes[parent, 1], nodes[parent, 2]
        for production in by_parent[first[symbol] : first[symbol + 1]]:
            left, right = table[production, 1], table[production, 2]
            for split in range(end if right == NONE else start + 1, end + (right == NONE)):
                if chart[split - start, min(start, last), left] and (
                    right == NONE or chart[end - split, min(split, last), right]
                ):
                    if node_count + binder_count >= len(binders):
                        return node_count, binder_count
                    binders[binder_count, 0], binders[binder_count, 3] = parent, production
                    binders[binder_count, 1] = number(left, start, split)
                    binders[binder_count, 2] = NONE if right == NONE else number(right, split, end)
                    binder_count += 1
        parent += 1
    return node_count, binder_count

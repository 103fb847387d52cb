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
    nodes, binders = _lay_out(chart, grammar.table, bounds, grammar.start, rooted, MAX_UNITS + 1)
    if len(nodes) + len(binders) > MAX_UNITS:
        raise TooLargeError(
            f"the network for {length} words would pass the limit of {MAX_UNITS:,} units"
        )
    return Network(grammar, length, nodes, binders)


@kernel
def _lay_out(
    chart: np.ndarray, table: np.ndarray, bounds: np.ndarray, root: int, rooted: bool, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Breadth first from the root. Stops as soon as the units pass the limit."""
    length, last, symbols = chart.shape[0] - 1, chart.shape[1] - 1, chart.shape[2]
    nodes = [(root, 0, length)]
    numbers = {nodes[0]: ROOT}
    binders = [(0, 0, 0, 0)]  # Numba can't make an array of an empty list.

    def number(symbol: int, start: int, end: int) -> int:
        node = (np.int64(symbol), start, end)
        if node not in numbers:
            numbers[node] = len(nodes)
            nodes.append(node)
        return numbers[node]

    if not rooted:
        for width in range(1, length + 1):
            for start in range(length - width + 1):
                for symbol in range(symbols):
                    if chart[width, min(start, last), symbol] and len(nodes) <= limit:
                        number(symbol, start, start + width)
    parent = 0
    while parent < len(nodes) and len(nodes) + len(binders) <= limit:
        symbol, start, end = nodes[parent]
        for production in range(bounds[symbol, 0], bounds[symbol, 1]):
            left, right = table[production, 1], table[production, 2]
            for split in range(end if right < 0 else start + 1, end + (right < 0)):
                if chart[split - start, min(start, last), left] and (
                    right < 0 or chart[end - split, min(split, last), right]
                ):
                    first = number(left, start, split)
                    second = -1 if right < 0 else number(right, split, end)
                    binders.append((parent, first, second, production))
        parent += 1
    return np.array(nodes, dtype=np.int32), np.array(binders, dtype=np.int32)[1:]

"""Reading trees, fragments and constituents off the units that are on."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gramnet.boltzmann.network import ROOT, Network
from gramnet.grammar.empties_and_cycles import Nodes, wrapped
from gramnet.grammar.trees import Span, Tree


def read_tree(network: Network, words: Sequence[str], on: np.ndarray) -> Tree | None:
    """The tree under the root, if the network's units `on` hold a whole one."""
    tree = read_subtrees(network, words, on).get(ROOT, (None,))[0]
    assert not isinstance(tree, str)
    return tree


def read_subtrees(network: Network, words: Sequence[str], on: np.ndarray) -> dict[int, Nodes]:
    """By node, each subtree that reaches down to the words through binders that are on."""
    grammar, count = network.grammar, len(network.nodes)
    binders = network.binders[on[on >= count] - count]
    _, starts, ends = network.nodes[binders[:, 0]].T
    subtrees: dict[int, Nodes] = {}
    for node, symbol, start in network.inputs:
        if symbol in grammar.lexicon.get(words[start], ()):
            subtrees[node] = wrapped(grammar.labels[symbol], (words[start],))
    # Narrow before wide, and within a span in the order of the productions: children first.
    for parent, left, right, number in binders[np.lexsort((binders[:, 3], ends - starts))].tolist():
        if left in subtrees and (right < 0 or right in subtrees):
            production = grammar.productions[number]
            nodes = subtrees[left] + subtrees.get(right, ())
            for before, label, after in reversed(production.steps):
                nodes = before + wrapped(label, nodes) + after
            subtrees[parent] = wrapped(grammar.labels[production.parent], nodes)
    return subtrees


def constituent_units(network: Network, units: np.ndarray) -> dict[Span, dict[int, float]]:
    """For each constituent: the places in `units` that put it in a tree, and with what chance.

    A tree has at most one of them on. The chance is under 1 only on a unary cycle.
    """
    grammar, nodes = network.grammar, network.nodes.tolist()
    is_input = network.is_input.tolist()
    found: dict[Span, dict[int, float]] = defaultdict(dict)
    places = np.flatnonzero(units >= len(nodes))
    binders = network.binders[units[places] - len(nodes)].tolist()
    for place, (parent, left, right, number) in zip(places.tolist(), binders, strict=True):
        for node in [parent, *(c for c in (left, right) if c >= 0 and is_input[c])]:
            symbol, start, end = nodes[node]
            if (label := grammar.labels[symbol]) is not None:
                found[label, start, end][place] = 1.0
        for label, chance in grammar.productions[number].visits:
            found[label, nodes[parent][1], nodes[parent][2]][place] = chance
    return dict(found)

"""Reading trees and constituents off the units that are on."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gramnet.chart.rules import NONE, Node
from gramnet.grammar.productions import derived_tree
from gramnet.grammar.trees import Span, Tree
from gramnet.parser.boltzmann.network import ROOT, Network


def read_tree(network: Network, words: Sequence[str], on: np.ndarray) -> Tree:
    """The tree of a state of zero penalty, in which the network's units `on` are on."""
    count = len(network.nodes)
    binders = {parent: rest for parent, *rest in network.binders[on[on >= count] - count].tolist()}
    derivation, pending = [], [ROOT]
    while pending:
        left, right, production = binders.get(node := pending.pop(), (NONE, NONE, NONE))
        derivation.append(Node._make([*network.nodes[node].tolist(), production]))
        pending += [child for child in (right, left) if child != NONE]
    return derived_tree(derivation, words, network.grammar.productions, network.grammar.labels)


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
        for node in [parent, *(c for c in (left, right) if c != NONE and is_input[c])]:
            symbol, start, end = nodes[node]
            if (label := grammar.labels[symbol]) is not None:
                found[label, start, end][place] = 1.0
        for label, chance in grammar.productions[number].visits.items():
            found[label, nodes[parent][1], nodes[parent][2]][place] = chance
    return dict(found)

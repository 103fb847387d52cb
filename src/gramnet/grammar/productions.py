"""The productions of a binary grammar, and how a derivation becomes a tree of the user's rules.

Empty subtrees and unary cycles consume no word and can repeat without end, so no finite network has
a state for each. A production stands for all its variants of those kinds: it carries their total
weight, and remembers the likeliest.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gramnet.chart.rules import NONE, Derivation
from gramnet.grammar.trees import Tree

Nodes = tuple[Tree | str, ...]


class Step(NamedTuple):
    """One wordless level of a tree: what lies below goes under `label`, between empty subtrees."""

    before: Nodes
    label: str | None
    after: Nodes


class Production(NamedTuple):
    parent: int
    children: tuple[int, ...]  # two at most
    total: float = 0.0  # the log weight of all its variants
    best: float = 0.0  # and of the likeliest
    steps: tuple[Step, ...] = ()  # the likeliest's, from the parent down to the children
    visits: Mapping[str, float] = {}  # the chance of passing each other label of a cycle


class Symbols:
    """The numbered symbols. A helper has no label: its children join its parent's in a tree."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.labels: list[str | None] = []

    def add(self, name: str, label: str | None = None) -> int:
        self.names.append(name)
        self.labels.append(label)
        return len(self.names) - 1


def rule_table(productions: Sequence[Production]) -> np.ndarray:
    """As in `Rules`."""
    rows = [(p.parent, *p.children, NONE)[:3] for p in productions]
    return np.array(rows, dtype=np.int64).reshape(-1, 3)


def wrapped(label: str | None, nodes: Nodes) -> Nodes:
    return nodes if label is None else (Tree(label, nodes),)


def derived_tree(
    derivation: Derivation,
    words: Sequence[str],
    productions: Sequence[Production],
    labels: Sequence[str | None],
) -> Tree:
    finished: list[Nodes] = []
    for symbol, start, _, rule in reversed(derivation):
        nodes: Nodes = (words[start],)
        if rule != NONE:
            production, nodes = productions[rule], finished.pop()
            if len(production.children) == 2:
                nodes += finished.pop()
            for before, label, after in reversed(production.steps):
                nodes = before + wrapped(label, nodes) + after
        finished.append(wrapped(labels[symbol], nodes))
    ((tree,),) = finished
    assert isinstance(tree, Tree)
    return tree

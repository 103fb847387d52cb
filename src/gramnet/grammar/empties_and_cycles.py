"""Removing the parts of a derivation that consume no word: empty subtrees and unary cycles.

Either can repeat without end, so no finite network has a state for each. A production here stands
for all its silent variants: it carries their total weight, and remembers the likeliest.
"""

import math
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from gramnet.errors import InputError
from gramnet.grammar.rules import derivable
from gramnet.grammar.trees import Tree

MAX_CYCLE_SYMBOLS = 200

Nodes = tuple[Tree | str, ...]


class Step(NamedTuple):
    """One silent level of a tree: what lies below goes under `label`, between empty subtrees."""

    before: Nodes
    label: str | None
    after: Nodes


class Production(NamedTuple):
    parent: int
    children: tuple[int, ...]  # two at most
    weight: float
    steps: tuple[Step, ...] = ()  # from the parent down to the children
    visits: tuple[tuple[str, float], ...] = ()  # a label on a cycle, and the chance of passing it


class Symbols:
    """The numbered symbols. A helper has no label: its children join its parent's in a tree."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.labels: list[str | None] = []

    def add(self, name: str, label: str | None = None) -> int:
        self.names.append(name)
        self.labels.append(label)
        return len(self.names) - 1


def wrapped(label: str | None, nodes: Nodes) -> Nodes:
    return nodes if label is None else (Tree(label, nodes),)


def find_cycle(productions: list[Production]) -> list[int]:
    """Some symbols that derive themselves, which gives a sentence infinitely many trees."""
    nullable = derivable((p.parent, p.children) for p in productions)
    graph: TopologicalSorter[int] = TopologicalSorter()
    for parent, children, *_ in productions:
        solid = [child for child in children if child not in nullable]
        if len(solid) <= 1:
            graph.add(parent, *(solid or children))
    try:
        graph.prepare()
    except CycleError as error:
        return error.args[1]
    return []


def empty_derivations(
    productions: list[Production], symbols: Symbols
) -> dict[int, tuple[float, Nodes]]:
    """For each symbol that can vanish: the total weight of doing so, and the likeliest way."""
    nullable = derivable((p.parent, p.children) for p in productions)
    silent = [p for p in productions if nullable.issuperset(p.children)]
    totals = dict.fromkeys(nullable, 0.0)
    best: dict[int, tuple[float, Nodes]] = dict.fromkeys(nullable, (0.0, ()))
    for _ in range(len(nullable) + 2000):  # Rises to the least fixed point.
        previous, totals = totals, dict.fromkeys(nullable, 0.0)
        for parent, children, weight, *_ in silent:
            totals[parent] += weight * math.prod(previous[child] for child in children)
            score = weight * math.prod(best[child][0] for child in children)
            if score > best[parent][0]:
                nodes = tuple(node for child in children for node in best[child][1])
                best[parent] = score, wrapped(symbols.labels[parent], nodes)
        if all(math.isclose(totals[s], previous[s], rel_tol=1e-12) for s in nullable):
            break
    return {symbol: (totals[symbol], best[symbol][1]) for symbol in nullable}


def without_empties(
    productions: list[Production], empties: dict[int, tuple[float, Nodes]], inputs: set[int]
) -> list[Production]:
    """A child that can vanish leaves a unary production behind."""
    if not empties:
        return productions
    kept = [p for p in productions if p.children]
    for parent, children, weight, *_ in productions:
        if len(children) == 2:
            left, right = children
            if left in empties:
                total, nodes = empties[left]
                kept.append(Production(parent, (right,), weight * total, (Step(nodes, None, ()),)))
            if right in empties:
                total, nodes = empties[right]
                kept.append(Production(parent, (left,), weight * total, (Step((), None, nodes),)))
    solid = derivable([*((s, ()) for s in inputs), *((p.parent, p.children) for p in kept)])
    return [p for p in kept if solid.issuperset(p.children)]


def without_cycles(
    productions: list[Production], symbols: Symbols
) -> tuple[list[Production], set[int]]:
    """Replace each cycle by one production from where it is entered to where it is left.

    Also return the symbols that lay on a cycle.
    """
    import networkx as nx  # Slow to import, and few grammars have cycles.

    graph = nx.DiGraph((p.parent, p.children[0]) for p in productions if len(p.children) == 1)
    groups = [sorted(group) for group in nx.strongly_connected_components(graph)]
    groups = sorted(g for g in groups if len(g) > 1 or graph.has_edge(g[0], g[0]))
    group_of = {symbol: number for number, group in enumerate(groups) for symbol in group}
    inner = defaultdict(list)
    exits: dict[int, int] = {}
    kept = []
    for p in productions:
        if p.parent not in group_of:
            kept.append(p)
        elif len(p.children) == 1 and group_of.get(p.children[0]) == group_of[p.parent]:
            inner[group_of[p.parent]].append(p)
        else:
            if p.parent not in exits:
                exits[p.parent] = symbols.add(f"{symbols.names[p.parent]}:exit")
            kept.append(p._replace(parent=exits[p.parent]))
    for number, group in enumerate(groups):
        kept += _shortcuts(group, inner[number], exits, symbols)
    return kept, set(group_of)


def _shortcuts(
    group: list[int], inner: list[Production], exits: dict[int, int], symbols: Symbols
) -> list[Production]:
    import networkx as nx

    if len(group) > MAX_CYCLE_SYMBOLS:
        raise InputError(
            f"{symbols.names[group[0]]} lies on unary cycles that join {len(group)} symbols; "
            f"the limit is {MAX_CYCLE_SYMBOLS}"
        )
    index = {symbol: number for number, symbol in enumerate(group)}
    labels = [symbols.labels[symbol] for symbol in group]
    unary = np.zeros((len(group), len(group)))
    likeliest = nx.DiGraph()
    for p in sorted(inner, key=lambda p: p.weight):
        above, below = index[p.parent], index[p.children[0]]
        unary[above, below] += p.weight
        step = (p.steps or (Step((), None, ()),))[0]._replace(label=labels[below])
        likeliest.add_edge(above, below, weight=max(-math.log(p.weight), 1e-9), step=step)
    walks = np.linalg.inv(np.eye(len(group)) - unary)  # the total weight of all walks
    shortcuts = []
    for top, routes in nx.all_pairs_dijkstra_path(likeliest):
        for end, route in routes.items():
            if group[end] not in exits:
                continue
            steps = tuple(likeliest.edges[edge]["step"] for edge in nx.utils.pairwise(route))
            passing = walks[top] * walks[:, end] / (walks.diagonal() * walks[top, end])
            visits = tuple(
                (label, float(passing[number]))
                for number, label in enumerate(labels)
                if label is not None and number != top
            )
            total = float(walks[top, end])
            shortcuts.append(Production(group[top], (exits[group[end]],), total, steps, visits))
    return shortcuts

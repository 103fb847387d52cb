"""Removing unary cycles: each becomes routes, from where it is entered to where it is left.

A preference counts a constituent once, however often a tree goes round it. So there is a route for
each set of the watched labels that a walk can pass, and a watched label is on it or it is not.
"""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

import numpy as np

from gramnet.errors import InputError
from gramnet.grammar.productions import Production, Step, Symbols
from gramnet.grammar.rules import derivable

MAX_CYCLE_SYMBOLS = 200
MAX_ROUTES = 250_000  # of one cycle: its symbols squared, doubled for each watched label
_LEAST_LOSS = 1e-9  # of a step, so that of two equally likely walks the shorter wins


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


def without_cycles(
    productions: list[Production], symbols: Symbols, watched: frozenset[str]
) -> tuple[list[Production], set[int]]:
    """The productions with routes in place of cycles, and the symbols that lay on a cycle."""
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
        kept += _routes(group, inner[number], exits, symbols, watched)
    return kept, set(group_of)


def _routes(
    group: list[int],
    inner: list[Production],
    exits: dict[int, int],
    symbols: Symbols,
    watched: frozenset[str],
) -> list[Production]:
    import networkx as nx

    labels = [symbols.labels[symbol] for symbol in group]
    marked = [number for number, label in enumerate(labels) if label in watched]
    _check_size(symbols.names[group[0]], len(group), len(marked))
    bits = [0] * len(group)  # A set of watched labels is the sum of their bits.
    for place, number in enumerate(marked):
        bits[number] = 1 << place
    index = {symbol: number for number, symbol in enumerate(group)}
    unary = np.full((len(group), len(group)), -np.inf)
    graph = nx.DiGraph()  # of (a symbol, the set passed so far)
    for p in sorted(inner, key=lambda p: p.total):
        above, below = index[p.parent], index[p.children[0]]
        unary[above, below] = np.logaddexp(unary[above, below], p.total)
        step = (p.steps or (Step((), None, ()),))[0]._replace(label=labels[below])
        for passed in range(1 << len(marked)):
            edge = (above, passed | bits[above]), (below, passed | bits[above] | bits[below])
            graph.add_edge(*edge, order=max(-p.total, _LEAST_LOSS))
            if p.best >= graph.edges[edge].get("best", -np.inf):
                graph.add_edge(*edge, weight=max(-p.best, _LEAST_LOSS), best=p.best, step=step)

    walks, routes = _walks(unary, bits), []
    for top in range(len(group)):
        paths = nx.single_source_dijkstra_path(graph, (top, bits[top]))
        # The order of the routes decides which strings a seed draws from the grammar.
        for end, passed in nx.single_source_dijkstra_path(graph, (top, bits[top]), weight="order"):
            if group[end] not in exits:
                continue
            edges = [graph.edges[edge] for edge in nx.utils.pairwise(paths[end, passed])]
            *avoiding, total = walks[passed][:, top, end].tolist()
            chances = -np.expm1(np.array(avoiding) - total)
            chances[marked] = [bool(passed & bits[number]) for number in marked]
            chances[top] = 0
            visits = {
                k: p for k, p in zip(labels, chances.tolist(), strict=True) if k and p > 1e-13
            }
            best, steps = sum(e["best"] for e in edges), tuple(e["step"] for e in edges)
            routes.append(Production(group[top], (exits[group[end]],), total, best, steps, visits))
    return routes


def _check_size(name: str, symbols: int, watched: int) -> None:
    joins = f"{name} lies on unary cycles that join {symbols} symbols"
    if symbols > MAX_CYCLE_SYMBOLS:
        raise InputError(f"{joins}; the limit is {MAX_CYCLE_SYMBOLS}")
    if symbols**2 << watched > MAX_ROUTES:
        most = (MAX_ROUTES // symbols**2).bit_length() - 1
        raise InputError(f"{joins}; {most} of them can take preferences at once, not {watched}")


def _walks(unary: np.ndarray, bits: list[int]) -> list[np.ndarray]:
    """For each set of watched labels, the log weight of the walks that pass just those.

    Each is [symbols + 1, from, to]: of the walks that avoid each symbol in turn, then of them all.
    """
    found: list[np.ndarray] = []
    for passed in range(sum(bits) + 1):
        within = _closures(unary, np.array([not bit & ~passed for bit in bits]))
        walks = np.full_like(within, -np.inf) if passed else within
        for last in (number for number, bit in enumerate(bits) if bit & passed):
            # Up to the first arrival at the last of them to be met, and then anywhere within.
            arriving = np.logaddexp.reduce(found[passed - bits[last]] + unary[:, last], axis=2)
            if passed == bits[last]:
                arriving[:, last] = 0.0
            walks = np.logaddexp(walks, arriving[:, :, None] + within[:, None, last])
        found.append(walks)
    return found


def _closures(unary: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """As an entry of `_walks`, for all walks among the allowed symbols (Kleene's algorithm)."""
    walks = np.where(allowed & allowed[:, None], unary, -np.inf)
    for via in np.flatnonzero(allowed):
        loops = -np.log(max(-np.expm1(walks[via, via]), 1e-16))
        walks = np.logaddexp(walks, walks[:, via, None] + loops + walks[via])
    np.fill_diagonal(walks, np.logaddexp(walks.diagonal(), np.where(allowed, 0.0, -np.inf)))
    with np.errstate(invalid="ignore", divide="ignore"):
        passing = walks.T[:, :, None] + walks[:, None] - walks.diagonal()[:, None, None] - walks
        avoiding = walks + np.log(
            -np.expm1(np.where(passing > -np.inf, passing, -np.inf).clip(max=0))
        )
    return np.concatenate([avoiding, walks[None]])

"""Productions of at most two children, and the removal of those that consume no word.

Empty subtrees and unary cycles can repeat without end, so no finite network has a state for each.
A production stands for all its *variants* of those kinds: it carries their total weight, and
remembers the likeliest.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from gramnet.chart.rules import NONE
from gramnet.errors import InputError
from gramnet.grammar.rules import derivable
from gramnet.grammar.trees import Tree

MAX_EMPTY_LOG_WEIGHT = 1e9  # Beside a larger one, a float64 loses the other rules' weights.
MAX_CYCLE_SYMBOLS = 200
MAX_ROUTES = 250_000  # of one cycle: its symbols squared, doubled for each watched label

_MOST_ITERATIONS = 200  # towards a fixed point, by either method
_ROUNDING = 1e-14
_NEAR_ONE = 1e-6  # A double root is found only to the square root of the rounding.
_LEAST_LOSS = 1e-9  # Each step costs this much, so that the shorter of two equal walks wins.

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
    source: int = NONE  # the number of the production that `without_empties` made it from
    vanished: int = NONE  # the child that `without_empties` took from it


class Empty(NamedTuple):
    """The ways in which a symbol can vanish."""

    total: float  # their log weight
    best: float  # that of the likeliest
    nodes: Nodes  # the likeliest, whose equal subtrees are one object
    size: int  # its constituents, written out


class Symbols:
    """The numbered symbols. A helper has no label: its children join its parent's in a tree."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.labels: list[str | None] = []
        # The labels that each puts in a tree, with their chances: its own, or those on its route.
        self.marks: list[dict[str, float]] = []

    def add(self, name: str, label: str | None = None) -> int:
        self.names.append(name)
        self.labels.append(label)
        self.marks.append({label: 1.0} if label else {})
        return len(self.names) - 1


def wrapped(label: str | None, nodes: Nodes) -> Nodes:
    return nodes if label is None else (Tree(label, nodes),)


def empty_derivations(productions: list[Production], symbols: Symbols) -> dict[int, Empty]:
    """How each symbol can vanish. The weights are logs, since nesting can square them."""
    nullable = derivable((p.parent, p.children) for p in productions)
    wordless = [p for p in productions if nullable.issuperset(p.children)]
    totals = dict.fromkeys(nullable, -math.inf)
    empties = dict.fromkeys(nullable, Empty(-math.inf, -math.inf, (), 0))
    for _ in range(len(nullable) + _MOST_ITERATIONS):  # Rises to the least fixed point.
        previous, totals = totals, dict.fromkeys(nullable, -math.inf)
        for parent, children, weight, *_ in wordless:
            total = weight + sum(previous[child] for child in children)
            totals[parent] = float(np.logaddexp(totals[parent], total))
            below = [empties[child] for child in children]
            if (best := weight + sum(empty.best for empty in below)) > empties[parent].best:
                label = symbols.labels[parent]
                nodes = wrapped(label, tuple(node for empty in below for node in empty.nodes))
                size = (label is not None) + sum(empty.size for empty in below)
                empties[parent] = Empty(-math.inf, best, nodes, size)
        for symbol, total in totals.items():
            if MAX_EMPTY_LOG_WEIGHT < abs(total) < math.inf:
                raise InputError(
                    f"empty rules are nested so deeply under {symbols.names[symbol]} that the log "
                    f"of its weight passes the limit of ±{MAX_EMPTY_LOG_WEIGHT:,.0f}"
                )
        if all(math.isclose(totals[s], previous[s], rel_tol=1e-15, abs_tol=1e-12) for s in totals):
            break
    else:
        fault = (
            "{} derives itself with a probability so near 1 that the weight of its empty subtrees "
            "can't be computed"
        )
        totals = settled(productions, totals, symbols.names, fault)
    return {symbol: empty._replace(total=totals[symbol]) for symbol, empty in empties.items()}


def settled(
    productions: list[Production], bounds: dict[int, float], names: Sequence[str], fault: str
) -> dict[int, float]:
    """The total log weight of each symbol's wordless trees, from lower `bounds`.

    Newton's method rises to the same least fixed point, one group of mutually recursive symbols at
    a time (Etessami and Yannakakis 2009). `fault` is the message for a symbol that has none.
    """
    import networkx as nx  # Slow to import, and few grammars need it.

    totals, graph, wordless = dict(bounds), nx.DiGraph(), defaultdict(list)
    graph.add_nodes_from(totals)
    with_words = {p.parent for p in productions if not totals.keys() >= set(p.children)}
    for p in productions:
        if totals.keys() >= set(p.children):
            wordless[p.parent].append(p)
            graph.add_edges_from((child, p.parent) for child in p.children)
    groups = nx.condensation(graph)
    for number in nx.topological_sort(groups):
        group = sorted(groups.nodes[number]["members"])
        rules = [p for symbol in group for p in wordless[symbol]]
        if (logs := _by_newton(group, rules, totals)) is None:
            raise InputError(fault.format(names[group[0]]))
        # A weight of exactly 1, as in A -> A A |, must stay so: each such level above it would
        # take the square root of its error.
        totals.update(dict.fromkeys(group, 0.0))
        is_certain = with_words.isdisjoint(group) and all(
            abs(np.logaddexp.reduce([p.total for p in wordless[symbol]])) < _ROUNDING
            and not any(totals[child] for p in wordless[symbol] for child in p.children)
            for symbol in group
        )
        if not (is_certain and logs.min() > -_NEAR_ONE):
            totals.update(zip(group, logs.tolist(), strict=True))
    return totals


def _by_newton(
    group: list[int], rules: list[Production], totals: dict[int, float]
) -> np.ndarray | None:
    """The symbols below the group are settled. Steps are relative, so that nothing underflows."""
    from scipy.sparse import coo_array, eye_array
    from scipy.sparse.linalg import splu

    index, logs = {s: n for n, s in enumerate(group)}, np.array([totals[s] for s in group])
    parents = np.array([index[p.parent] for p in rules])
    known = np.array(
        [p.total + sum(totals[c] for c in p.children if c not in index) for p in rules]
    )
    uses = [(n, index[c]) for n, p in enumerate(rules) for c in p.children if c in index]
    if not uses:
        return np.logaddexp.reduce(known, keepdims=True)
    users, children = np.array(uses).T
    for _ in range(_MOST_ITERATIONS):
        shares = np.exp(known + np.bincount(users, logs[children], len(rules)) - logs[parents])
        residuals = np.bincount(parents, shares) - 1
        slopes = coo_array((shares[users], (parents[users], children)), shape=(len(group),) * 2)
        try:
            steps = splu((eye_array(len(group)) - slopes).tocsc()).solve(residuals)
        except RuntimeError:  # The matrix is singular.
            return None
        if not (steps > -1).all():  # The sum diverges.
            return None
        logs = logs + np.log1p(steps)
        if (np.abs(residuals) < _ROUNDING * np.maximum(-logs, np.bincount(parents) ** 0.5)).all():
            return logs
    return None


def without_empties(
    productions: list[Production], empties: dict[int, Empty], inputs: set[int]
) -> list[Production]:
    """A child that can vanish leaves a unary production behind."""
    if not empties:
        return productions
    kept = [p for p in productions if p.children]
    for parent, children, weight, _, _, source, _ in productions:
        for side, child in enumerate(children if len(children) == 2 else ()):
            if child in empties:
                total, best, nodes, _ = empties[child]
                step = Step((), None, nodes) if side else Step(nodes, None, ())
                other, weights = (children[1 - side],), (weight + total, weight + best)
                kept.append(Production(parent, other, *weights, (step,), source, child))
    solid = derivable([*((s, ()) for s in inputs), *((p.parent, p.children) for p in kept)])
    return [p for p in kept if solid.issuperset(p.children)]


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
    """The productions with routes in place of cycles, and the symbols that lay on a cycle.

    A route goes from where a cycle is entered to where it is left. A preference counts a
    constituent once, however often a tree goes round it. So there is a route for each set of the
    `watched` labels that a walk can pass, and a watched label is on it or it is not.
    """
    import networkx as nx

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
    """For each way into a cycle and out of it, a production that stands for all such walks."""
    import networkx as nx

    labels = [symbols.labels[symbol] for symbol in group]
    marked = [number for number, label in enumerate(labels) if label in watched]
    _check_cycle(symbols.names[group[0]], len(group), len(marked))
    bits = [0] * len(group)  # A set of watched labels is the sum of their bits.
    for place, number in enumerate(marked):
        bits[number] = 1 << place
    index = {symbol: number for number, symbol in enumerate(group)}
    unary = np.full((len(group), len(group)), -np.inf)
    graph = nx.DiGraph()  # of (a symbol, the set passed so far)
    for p in inner:
        above, below = index[p.parent], index[p.children[0]]
        unary[above, below] = np.logaddexp(unary[above, below], p.total)
        step = (p.steps or (Step((), None, ()),))[0]._replace(label=labels[below])
        for passed in range(1 << len(marked)):
            edge = (above, passed | bits[above]), (below, passed | bits[above] | bits[below])
            if not graph.has_edge(*edge) or p.best > graph.edges[edge]["best"]:
                graph.add_edge(*edge, weight=max(-p.best, _LEAST_LOSS), best=p.best, step=step)

    walks = _walks(unary, bits)
    routes: list[Production] = []
    for top in range(len(group)):
        paths = nx.single_source_dijkstra_path(graph, (top, bits[top]))
        for (end, passed), path in paths.items():
            if group[end] not in exits:
                continue
            edges = [graph.edges[edge] for edge in nx.utils.pairwise(path)]
            *avoiding, total = walks[passed][:, top, end].tolist()
            chances = -np.expm1(np.array(avoiding) - total)
            chances[marked] = [bool(passed & bits[number]) for number in marked]
            # Symbols that preferences have split share a label, which is marked only once.
            passes = sorted(zip(chances.tolist(), labels, strict=True), key=lambda item: item[0])
            visits = {k: p for p, k in passes if k and k != labels[top] and p > 1e-13}
            best, steps = sum(e["best"] for e in edges), tuple(e["step"] for e in edges)
            way_out = exits[group[end]]
            if visits:  # The route needs a symbol of its own, to mark the labels that it passes.
                route = symbols.add(f"{symbols.names[group[top]]}:route{len(routes)}")
                symbols.marks[route] = visits
                routes.append(Production(route, (way_out,)))
                way_out = route
            routes.append(Production(group[top], (way_out,), total, best, steps))
    return routes


def _check_cycle(name: str, symbols: int, watched: int) -> None:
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

"""The total weight of empty subtrees, where plain iteration crawls because they are large.

From below, Newton's method rises to the same least fixed point, one group of mutually recursive
symbols at a time (Etessami and Yannakakis 2009). Weights are logs of probabilities.
"""

from collections import defaultdict
from collections.abc import Sequence

import networkx as nx
import numpy as np
from scipy.sparse import coo_array, eye_array
from scipy.sparse.linalg import splu

from gramnet.errors import InputError
from gramnet.grammar.productions import Production

_MOST_STEPS = 200
_ROUNDING = 1e-14
_NEAR_ONE = 1e-6  # A double root is found only to the square root of the rounding.


def settled(
    productions: list[Production], bounds: dict[int, float], names: Sequence[str]
) -> dict[int, float]:
    """`bounds` has a finite lower bound for each symbol that can vanish."""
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
            raise InputError(
                f"{names[group[0]]} derives itself with a probability so near 1 that the weight "
                "of its empty subtrees can't be computed"
            )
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
    index, logs = {s: n for n, s in enumerate(group)}, np.array([totals[s] for s in group])
    parents = np.array([index[p.parent] for p in rules])
    known = np.array(
        [p.total + sum(totals[c] for c in p.children if c not in index) for p in rules]
    )
    uses = [(n, index[c]) for n, p in enumerate(rules) for c in p.children if c in index]
    if not uses:
        return np.logaddexp.reduce(known, keepdims=True)
    users, children = np.array(uses).T
    for _ in range(_MOST_STEPS):
        shares = np.exp(known + np.bincount(users, logs[children], len(rules)) - logs[parents])
        residuals = np.bincount(parents, shares) - 1
        slopes = coo_array((shares[users], (parents[users], children)), shape=(len(group),) * 2)
        try:
            logs = logs + np.log1p(splu((eye_array(len(group)) - slopes).tocsc()).solve(residuals))
        except RuntimeError:  # The matrix is singular.
            return None
        if (np.abs(residuals) < _ROUNDING * np.maximum(-logs, 1)).all():
            return logs
    return None

"""Removing empty rules. Nesting them squares a weight at each level, so weights are logs."""

import math
from typing import NamedTuple

import numpy as np

from gramnet.errors import InputError
from gramnet.grammar.productions import Nodes, Production, Step, Symbols, wrapped
from gramnet.grammar.rules import derivable

MAX_EMPTY_LOG_WEIGHT = 1e9  # Beside a larger one, a float64 loses the other rules' weights.
_MOST_ITERATIONS = 200  # after every symbol has had its turn; then Newton's method takes over


class Empty(NamedTuple):
    """The ways in which a symbol can vanish."""

    total: float  # their log weight
    best: float  # that of the likeliest
    nodes: Nodes  # the likeliest, whose equal subtrees are one object
    size: int  # its constituents, written out


def empty_derivations(productions: list[Production], symbols: Symbols) -> dict[int, Empty]:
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
        from gramnet.grammar.empty_weights import settled  # SciPy is slow to import.

        totals = settled(productions, totals, symbols.names)
    return {symbol: empty._replace(total=totals[symbol]) for symbol, empty in empties.items()}


def without_empties(
    productions: list[Production], empties: dict[int, Empty], inputs: set[int]
) -> list[Production]:
    """A child that can vanish leaves a unary production behind."""
    if not empties:
        return productions
    kept = [p for p in productions if p.children]
    for parent, children, weight, *_ in productions:
        for side, child in enumerate(children if len(children) == 2 else ()):
            if child in empties:
                total, best, nodes, _ = empties[child]
                step = Step((), None, nodes) if side else Step(nodes, None, ())
                other = (children[1 - side],)
                kept.append(Production(parent, other, weight + total, weight + best, (step,)))
    solid = derivable([*((s, ()) for s in inputs), *((p.parent, p.children) for p in kept)])
    return [p for p in kept if solid.issuperset(p.children)]

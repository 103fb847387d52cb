"""Where a diagram's states and edges go, in points, with y pointing down.

Graphviz gets the sizes of the labels, never their text: its font library is slow to start and
prints warnings on some systems.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pygraphviz
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

RADIUS = 18.0
ARROW = 9.0
_SPACING = 130.0

Pair = tuple[int, int]


@dataclass(frozen=True)
class Route:
    """An edge's line. Points are complex numbers, x + iy."""

    curve: np.ndarray  # [1 + 3 * pieces] of a cubic Bezier spline
    tip: complex
    label: complex

    @property
    def arrowhead(self) -> np.ndarray:
        base = self.curve[-1]
        across = 0.38j * (self.tip - base)
        return np.array([self.tip, base + across, base - across])


@dataclass(frozen=True)
class Layout:
    centres: dict[int, complex]
    routes: dict[Pair, Route]


def in_layers(states: Sequence[int], label_sizes: Mapping[Pair, tuple[float, float]]) -> Layout:
    """Left to right, with edges that avoid states and labels. Slow past a hundred edges."""
    lines = [
        "digraph { rankdir=LR; nodesep=0.22; ranksep=0.3; nslimit=10; mclimit=0.5;",
        f'node [shape=circle, label="", fixedsize=true, width={RADIUS / 36}];',
        f"edge [arrowsize={ARROW / 10}]; {{ rank=source; {states[0]} }}",
        *map(str, states),
    ]
    for (source, target), (width, height) in label_sizes.items():
        box = f'<td width="{width + 8:.0f}" height="{height + 2:.0f}"></td>'
        table = f'<table border="0" cellspacing="0"><tr>{box}</tr></table>'
        lines.append(f"{source} -> {target} [label=<{table}>]")
    result = _graphviz([*lines, "}"], "dot")
    nodes = {node["_gvid"]: node for node in result["objects"] if "pos" in node}
    routes = {}
    for edge in result.get("edges", []):
        tip, *curve = map(_point, edge["pos"].removeprefix("e,").split())
        pair = int(nodes[edge["tail"]]["name"]), int(nodes[edge["head"]]["name"])
        routes[pair] = Route(np.array(curve), tip, _point(edge["lp"]))
    return Layout({int(node["name"]): _point(node["pos"]) for node in nodes.values()}, routes)


def on_a_lattice(states: Sequence[int], pairs: Sequence[Pair]) -> Layout:
    """A spring layout, moved to the nearest free points of a lattice. Quick at any size."""
    edges = (f"{source} -- {target}" for source, target in pairs if source != target)
    lines = ['graph { overlap=true; node [shape=point, label=""];', *map(str, states), *edges, "}"]
    found = {int(node["name"]): _point(node["pos"]) for node in _graphviz(lines, "sfdp")["objects"]}
    points = np.array([(found[state].real, found[state].imag) for state in states])

    rows = int(np.ceil(np.sqrt(len(states))))
    columns = int(np.ceil(1.3 * rows))
    row, column = np.divmod(np.arange(rows * columns), columns)
    lattice = _SPACING * np.column_stack([column + row % 2 / 2, row * np.sqrt(3) / 2])
    # Ranks spread the points evenly, which leaves the assignment little to do.
    ranks = points.argsort(axis=0).argsort(axis=0) / len(states) * lattice.max(axis=0)
    places = lattice[linear_sum_assignment(cdist(ranks, lattice, "sqeuclidean"))[1]]
    centres = {state: complex(*place) for state, place in zip(states, places, strict=True)}
    return Layout(centres, {pair: _arc(centres[pair[0]], centres[pair[1]]) for pair in pairs})


def _arc(start: complex, end: complex) -> Route:
    """A loop, or a bow that passes the lattice points in its way and the edge coming back."""
    if start == end:
        loop = start + RADIUS * np.array([-0.5 - 0.87j, -1.3 - 2.6j, 1.1 - 2.7j, 0.65 - 1.35j])
        return Route(loop, start + RADIUS * (0.45 - 0.89j), start - 3j * RADIUS)
    reach = abs(end - start)
    along = (end - start) / reach
    turn = np.exp(-0.4j * min(1, 3 * _SPACING / reach))
    leaving, arriving = along * turn, along / turn
    first, last = start + RADIUS * leaving, end - (RADIUS + ARROW) * arriving
    curve = np.array([first, first + reach / 4 * leaving, last - reach / 4 * arriving, last])
    return Route(curve, end - RADIUS * arriving, complex(curve @ [1, 3, 3, 1] / 8))


def _graphviz(lines: Sequence[str], engine: str) -> dict[str, Any]:
    graph = pygraphviz.AGraph().from_string("\n".join(lines))
    return json.loads(graph.draw(format="json0", prog=engine))


def _point(text: str) -> complex:
    x, y = text.split(",")
    return complex(float(x), -float(y))

"""Where a diagram's states and edges go, in points, with y pointing down.

Graphviz gets the sizes of the labels, never their text: its font library is slow to start and
prints warnings on some systems.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pygraphviz
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

RADIUS = 18.0
ARROW = 9.0
ENTRY = 36.0  # The length of the arrow into the start.
_LAYERED_STATES = 32  # With more states, layers aren't tried.
_LEGIBLE_WIDTH, _LEGIBLE_HEIGHT = 950, 1050  # A larger picture is too small to read on a page.
_SPACING = 185.0  # between neighbouring points of the lattice
_PAGE = 820.0  # the width that a small lattice is stretched to
# Where to try a label, as shares of its edge's length, the best first. `_BLENDS` times the four
# control points of a Bezier curve gives those places.
_STOPS = np.array([0.5, 0.4, 0.6, 0.3, 0.7, 0.22, 0.78, 0.14, 0.86])[:, None]
_BLENDS = [1, 3, 3, 1] * _STOPS ** np.arange(4) * (1 - _STOPS) ** np.arange(3, -1, -1)
_NUDGES = np.array([0, 8, -8, 16, -16, 24, -24])  # sideways moves to try for a loop's label

Pair = tuple[int, int]
Sizes = Mapping[Pair, complex]  # Each edge's label: its width + i height.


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
    box: tuple[float, float, float, float]  # Left, top, width, height.


def lay_out(states: Sequence[int], sizes: Sizes) -> Layout:
    """In layers, which read best, if they fit on a page; or else on a lattice.

    The first state is the start.
    """
    for direction in ("LR", "TB") if len(states) <= _LAYERED_STATES else ():
        layout = in_layers(states, sizes, direction)
        if layout.box[2] <= _LEGIBLE_WIDTH and layout.box[3] <= _LEGIBLE_HEIGHT:
            return layout
    return on_a_lattice(states, sizes)


def in_layers(states: Sequence[int], sizes: Sizes, direction: str) -> Layout:
    """In layers, "LR" or "TB", with edges that avoid states and labels. Slow past 100 edges."""
    lines = [
        f"digraph {{ rankdir={direction}; nodesep=0.2; ranksep=0.25; nslimit=10; mclimit=0.5;",
        f'node [shape=circle, label="", fixedsize=true, width={RADIUS / 36}];',
        f"edge [arrowsize={ARROW / 10}]; {{ rank=source; {states[0]} }}",
        *map(str, states),
    ]
    for (source, target), size in sizes.items():
        box = f'<td width="{size.real + 6:.0f}" height="{size.imag + 2:.0f}"></td>'
        table = f'<table border="0" cellspacing="0"><tr>{box}</tr></table>'
        lines.append(f"{source} -> {target} [label=<{table}>]")
    result = _graphviz([*lines, "}"], "dot")
    nodes = {node["_gvid"]: node for node in result["objects"] if "pos" in node}
    routes = {}
    for edge in result.get("edges", []):
        tip, *curve = map(_point, edge["pos"].removeprefix("e,").split())
        pair = int(nodes[edge["tail"]]["name"]), int(nodes[edge["head"]]["name"])
        routes[pair] = Route(np.array(curve), tip, _point(edge["lp"]))
    centres = {int(node["name"]): _point(node["pos"]) for node in nodes.values()}
    # Graphviz leaves a loop's label no room at its sides.
    options = {pair: routes[pair].label + _NUDGES for pair in routes if pair[0] == pair[1]}
    return _boxed(centres, _with_labels_apart(centres, routes, sizes, options), sizes)


def on_a_lattice(states: Sequence[int], sizes: Sizes) -> Layout:
    """A spring layout, moved to the nearest free points of a lattice.

    We draw the edges ourselves. For 300 states this takes 0.1 s, where Graphviz's dot takes 4 s
    and neato's splines far longer. And 20 states with 56 edges fit a page, which dot's overflow.
    """
    lines = [
        'graph { mode=sgd; maxiter=8; node [shape=point, label=""];',
        *map(str, states),
        *(f"{source} -- {target}" for source, target in sizes if source != target),
    ]
    nodes = _graphviz([*lines, "}"], "neato")["objects"]
    found = {int(node["name"]): _point(node["pos"]) for node in nodes}
    points = np.array([(found[state].real, found[state].imag) for state in states])

    rows = int(np.ceil(np.sqrt(len(states))))
    columns = int(np.ceil(1.15 * len(states) / rows))
    row, column = np.divmod(np.arange(rows * columns), columns)
    # A few states with many edges are spread over the page, to make room for the labels.
    spacing = max(_SPACING, _PAGE / (columns - 0.5)) if len(sizes) > 2 * len(states) else _SPACING
    lattice = spacing * np.column_stack([column + row % 2 / 2, row * np.sqrt(3) / 2])
    # Each coordinate is replaced by its rank. That spreads the points evenly over the lattice.
    ranks = points.argsort(axis=0).argsort(axis=0) / max(1, len(states) - 1) * lattice.max(axis=0)
    places = lattice[linear_sum_assignment(cdist(ranks, lattice, "sqeuclidean"))[1]]
    centres = {state: complex(*place) for state, place in zip(states, places, strict=True)}
    routes = {pair: _arc(centres[pair[0]], centres[pair[1]]) for pair in sizes}
    options = {pair: _BLENDS @ routes[pair].curve for pair in routes if pair[0] != pair[1]}
    return _boxed(centres, _with_labels_apart(centres, routes, sizes, options), sizes)


def _with_labels_apart(
    centres: dict[int, complex],
    routes: dict[Pair, Route],
    sizes: Sizes,
    options: Mapping[Pair, np.ndarray],
) -> dict[Pair, Route]:
    """Move a label to the first of its `options` that covers least of the states and labels."""
    places = np.array([*centres.values(), *(route.label for route in routes.values())])
    extents = np.array([2.4 * RADIUS * (1 + 1j)] * len(centres) + [sizes[pair] for pair in routes])
    moved = dict(routes)
    for index, (pair, route) in enumerate(routes.items(), len(centres)):
        if pair in options:
            gaps, room = options[pair][:, None] - places, (extents + sizes[pair]) / 2 + (6 + 2j)
            covered = (room.real - abs(gaps.real)).clip(0) * (room.imag - abs(gaps.imag)).clip(0)
            covered[:, index] = 0
            places[index] = options[pair][covered.sum(axis=1).argmin()]
            moved[pair] = replace(route, label=places[index])
    return moved


def _boxed(centres: dict[int, complex], routes: dict[Pair, Route], sizes: Sizes) -> Layout:
    corner = RADIUS * (1 + 1j)
    points = [centre + side for centre in centres.values() for side in (corner, -corner)]
    points.append(centres[0] - RADIUS - ENTRY)
    for pair, route in routes.items():
        points += [*route.curve, route.label - sizes[pair] / 2, route.label + sizes[pair] / 2]
    x, y = np.real(points), np.imag(points)
    margin = 8
    left, top = float(x.min()) - margin, float(y.min()) - margin
    box = left, top, float(x.max()) + margin - left, float(y.max()) + margin - top
    return Layout(centres, routes, box)


def _arc(start: complex, end: complex) -> Route:
    """A loop, or a bow that passes the lattice points in its way and the edge coming back."""
    if start == end:
        loop = start + RADIUS * np.array([-0.5 - 0.87j, -1.3 - 2.6j, 1.1 - 2.7j, 0.65 - 1.35j])
        return Route(loop, start + RADIUS * (0.45 - 0.89j), start - 3.2j * RADIUS)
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

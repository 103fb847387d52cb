"""An automaton's diagram, as SVG: no sink, one edge for a pair of states, and short labels."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from gramnet.phrasing import counted
from gramnet.viz.layout import ENTRY, RADIUS, Layout, Pair, lay_out
from gramnet.viz.pictures import (
    LETTER_WIDTH,
    Box,
    abridged,
    alternatives,
    letters,
    printable,
    templates,
)

LEAST_DRAWN = 0.005  # An edge, or a symbol in its label, that is less likely is not drawn.
_MOST_EDGES, _EDGES_PER_STATE = 56, 1.3  # The larger of these two limits on edges holds.
_WEIGHTED_STATES = 30  # the most states of a probabilistic automaton that are drawn
_STEPS_FOLLOWED = 100  # Its busiest states are those most visited in so many steps.
_NOTEBOOK_STATES = 40  # the most that are drawn in a notebook
_NOTEBOOK_SYMBOLS = 100  # the most in an edge's tooltip there
_FONT_SIZE, _LINE_HEIGHT = 11.0, 13.0
_LABEL_LINES, _LINE_LETTERS, _LONGEST_SYMBOL = 2, 13, 16  # of an edge's label
_KEY_WIDTH, _NOTE_WIDTH = 330.0, 640.0  # The least room for the key, and the note's longest line.
# Paul Tol's "light" scheme, which colour-blind readers can tell apart and dark text stands out on.
# All further labels are white.
_COLOURS = ("#99ddff", "#eedd88", "#ffaabb", "#bbcc33", "#dddddd", "#ee8866", "#44bb99", "#77aadd")


class Drawable(Protocol):
    """What a diagram needs of an `Automaton`, a `MooreMachine` or a `MealyMachine`."""

    alphabet: tuple[str, ...]
    transitions: np.ndarray
    outputs: np.ndarray
    labels: tuple[str | int | bool, ...]
    is_mealy: bool

    def _captions(self, state: int, symbols: Sequence[str]) -> list[str]: ...

    @property
    def live(self) -> np.ndarray: ...

    def path(self, symbols: Sequence[str]) -> list[int]: ...


class StateStyle(NamedTuple):
    """How a state is drawn: as a double circle if it accepts, or in its label's colour."""

    accepting: bool = False
    label: str | None = None
    colour: str = "white"
    stop: float | None = None  # The probability of stopping there.


class Edge(NamedTuple):
    symbols: list[str]
    label: list[str]  # Its lines.
    probability: float | None = None  # Of all its symbols together.


@dataclass(frozen=True)
class Diagram:
    styles: dict[int, StateStyle]  # of the states that are drawn
    edges: dict[Pair, Edge]
    layout: Layout
    note: str  # what is left out

    def svg(self, most_symbols: int | None = None) -> str:
        """The picture, with a key to any colours and the note under it.

        An edge's tooltip lists up to `most_symbols`, or all of them.
        """

        def coordinates(points: ArrayLike) -> str:
            return " ".join(f"{at.real:.1f},{at.imag:.1f}" for at in np.asarray(points, complex))

        key, box = self._key()
        template = templates("gramnet.viz").get_template("automaton.svg")
        picture = template.render(
            vars(self),
            key=key,
            box=box,
            coordinates=coordinates,
            tooltip=lambda symbols: alternatives(symbols, most_symbols),
            abridged=abridged,
            text_width=_width,
            radius=RADIUS,
            entry=ENTRY,
            font_size=_FONT_SIZE,
            line_height=_LINE_HEIGHT,
        )
        return printable(picture)

    def _key(self) -> tuple[list[tuple[complex, str, str | None]], Box]:
        """The place, text and colour of each entry under the diagram, and the box around all."""
        left, top, width, height = self.layout.box
        labels = {x.label: x.colour for x in self.styles.values() if x.label is not None}
        width = max(width, _KEY_WIDTH if labels else min(_KEY_WIDTH, _width(self.note) + 20))
        entries: list[tuple[complex, str, str | None]] = []
        x, y = width, top + height
        for label, colour in labels.items():
            text = abridged(label, 22)
            if x + _width(text) + 22 > width:
                x, y = 8, y + 1.3 * _LINE_HEIGHT
            entries.append((complex(left + x, y), text, colour))
            x += _width(text) + 30
        for line in textwrap.wrap(self.note, int((min(width, _NOTE_WIDTH) - 16) / _width("m"))):
            y += 1.2 * _LINE_HEIGHT
            entries.append((complex(left + 8, y), line, None))
        return entries, (left, top, width, y + 8 * bool(entries) - top)


def plan_diagram(
    automaton: Drawable, strings: Sequence[Sequence[str]] = (), only: np.ndarray | None = None
) -> Diagram:
    """Lay out the automaton's live states, or `only` these, which must begin with state 0.

    If not everything fits, the edges and symbols that `strings` use most are kept.
    """
    states = (np.flatnonzero(automaton.live) if only is None else only).tolist()
    states = states if automaton.live[0] else [0]
    weights = _weights(automaton, strings, states)
    chosen = _chosen(weights, max(_MOST_EDGES, int(_EDGES_PER_STATE * len(states))))
    pairs = [(states[source], states[target]) for source, target in chosen]

    uses = Counter(symbol for string in strings for symbol in string)
    order = np.argsort([-uses[symbol] for symbol in automaton.alphabet], kind="stable")
    alphabet = np.array(automaton.alphabet, object)[order]
    edges = {}
    for source, target in pairs:
        taken = automaton.transitions[source, order] == target
        symbols, others = alphabet[taken].tolist(), alphabet[~taken].tolist()
        if automaton.is_mealy:  # Those that change their symbol are shown first.
            pairs_of = zip(symbols, automaton._captions(source, symbols), strict=True)
            symbols = [text for x, text in sorted(pairs_of, key=lambda p: p[1] == f"{p[0]}/{p[0]}")]
            others = None
        edges[source, target] = Edge(symbols, _label(symbols, others))

    styles = _styles(automaton, sorted(states))
    return _laid_out(states, styles, edges, int(np.count_nonzero(weights)))


def _styles(automaton: Drawable, states: list[int]) -> dict[int, StateStyle]:
    if automaton.is_mealy:
        return dict.fromkeys(states, StateStyle())
    labels = {state: automaton.labels[automaton.outputs[state]] for state in states}
    if all(isinstance(label, bool) for label in automaton.labels):
        return {state: StateStyle(accepting=bool(label)) for state, label in labels.items()}
    colours = dict(zip(dict.fromkeys(labels.values()), _COLOURS, strict=False))
    return {
        state: StateStyle(label=str(label), colour=colours.get(label, "white"))
        for state, label in labels.items()
    }


def plan_weighted_diagram(alphabet: Sequence[str], table: np.ndarray, rows: np.ndarray) -> Diagram:
    """Lay out the states that random strings visit most, and the likely edges between them.

    `table` and `rows` are a `ProbabilisticAutomaton`'s transitions and probabilities.
    """
    size, probabilities, stops = len(table), rows[:, :-1], rows[:, -1]
    sources = np.repeat(np.arange(size), table.shape[1])
    chances = csr_array((probabilities.ravel(), (sources, table.ravel())), (size, size))
    now = visits = 1.0 * (np.arange(size) == 0)
    for _ in range(_STEPS_FOLLOWED):
        visits = visits + (now := now @ chances)
    chances = chances * (chances >= LEAST_DRAWN)
    # Keep adding the state that those chosen so far lead to most, so that all are connected.
    states, inflow = [0], np.zeros(size)
    while len(states) < _WEIGHTED_STATES:
        inflow += visits[states[-1]] * chances[states[-1:]].toarray()[0]
        inflow[states] = 0
        if not inflow.any():
            break
        states.append(int(inflow.argmax()))
    among = chances[states][:, states].toarray()
    chosen = _chosen(visits[states, None] * among, _MOST_EDGES)
    totals = {(states[source], states[to]): float(among[source, to]) for source, to in chosen}

    edges = {}
    for (source, target), total in totals.items():
        own = np.flatnonzero(table[source] == target)
        own = own[np.argsort(-probabilities[source, own], kind="stable")]
        own = own[: max(1, np.count_nonzero(probabilities[source, own] >= LEAST_DRAWN))]
        names = [alphabet[column] for column in own.tolist()]
        shares = zip(names, probabilities[source, own], strict=True)
        symbols = [f"{name} ({share:.3f})" for name, share in shares]
        lines, shown = _wrapped(names, _LABEL_LINES)
        has_more = total - probabilities[source, own[:shown]].sum() >= LEAST_DRAWN
        label = [*lines, f"{'… ' if has_more else ''}{total:.2f}"]
        edges[source, target] = Edge(symbols, label, total)
    styles = {x: StateStyle(stop=stops[x] if stops[x] >= LEAST_DRAWN else None) for x in states}
    diagram = _laid_out(states, styles, edges, chances.count_nonzero())
    notes = [
        "Under a state's number: its probability of stopping.",
        f"Drawn: the {len(states)} busiest of {size:,} states." if len(states) < size else "",
        diagram.note,
        f"Probabilities under {LEAST_DRAWN} are hidden.",
    ]
    return replace(diagram, note=" ".join(filter(None, notes)))


def notebook_svg(automaton: Drawable, nearest: np.ndarray) -> str:
    """A picture that is quick to make at any size, and says what it leaves out.

    `nearest` holds the reachable states, by their distance from the start.
    """
    live = automaton.live
    only = nearest[live[nearest]][:_NOTEBOOK_STATES] if live.sum() > _NOTEBOOK_STATES else None
    diagram = plan_diagram(automaton, only=only)
    drawn = len(diagram.styles)
    notes = [
        f"Drawn: the {drawn} states nearest the start, of {len(live):,}."
        if drawn < live.sum()
        else "",
        diagram.note,
        "The rejecting sink is hidden." if not live.all() else "",
    ]
    note = " ".join(filter(None, notes)) if live[0] else "It rejects every string."
    return replace(diagram, note=note).svg(_NOTEBOOK_SYMBOLS)


def _laid_out(
    states: list[int], styles: dict[int, StateStyle], edges: dict[Pair, Edge], all_edges: int
) -> Diagram:
    sizes = {
        pair: complex(max(map(_width, edge.label)), len(edge.label) * _LINE_HEIGHT)
        for pair, edge in edges.items()
    }
    note = f"The picture has only {len(edges):,} of {counted(all_edges, 'edge')}."
    return Diagram(styles, edges, lay_out(states, sizes), note if len(edges) < all_edges else "")


def _weights(
    automaton: Drawable, strings: Sequence[Sequence[str]], states: list[int]
) -> np.ndarray:
    """[states, states]: how much each edge matters, or 0 where there is none to draw.

    It is how often the strings take the edge, plus its share of the alphabet to break ties.
    """
    hidden = len(states)  # All other states share this place, which is cut off at the end.
    place = np.full(len(automaton.transitions), hidden)
    place[states] = np.arange(hidden)
    counts = [
        np.bincount(row, minlength=hidden + 1) for row in place[automaton.transitions[states]]
    ]
    weights = np.array([*counts, np.zeros(hidden + 1)]) / (len(automaton.alphabet) + 1)
    for string in strings:
        for step in pairwise(place[automaton.path(string)].tolist()):
            weights[step] += 1
    return weights[:hidden, :hidden] * automaton.live[0]


def _chosen(weights: np.ndarray, most: int) -> list[Pair]:
    """The edges to draw: a way to each state, then the heaviest others until there are `most`.

    The ways form a tree, which grows from the start by the heaviest edge, as in Prim's algorithm.
    """
    reached = np.arange(len(weights)) == 0
    best, parent = weights[0].copy(), np.zeros(len(weights), int)
    pairs: dict[Pair, None] = {}
    while (offers := best * ~reached).any():
        state = int(offers.argmax())
        pairs[int(parent[state]), state] = None
        reached[state] = True
        parent[weights[state] > best] = state
        best = np.maximum(best, weights[state])
    sources, targets = weights.nonzero()
    for edge in np.argsort(-weights[sources, targets], kind="stable"):
        if len(pairs) >= most:
            break
        pairs[int(sources[edge]), int(targets[edge])] = None
    return list(pairs)


def _label(symbols: list[str], others: list[str] | None) -> list[str]:
    """An edge's lines of text. `others` are the rest of the alphabet, if they can stand for it."""
    lines, shown = _wrapped(symbols, _LABEL_LINES)
    if shown == len(symbols):
        return lines
    if others == []:
        return ["(any)"]
    exceptions, all_shown = _wrapped(others or [], 1)
    if others and all_shown == len(others) < len(symbols):
        return ["(any but)", *exceptions]
    return [*lines, f"(+{len(symbols) - shown} more)"]


def _wrapped(symbols: list[str], most_lines: int) -> tuple[list[str], int]:
    """Lines of alternatives, and how many of the symbols they hold."""
    lines: list[str] = []
    for count, symbol in enumerate(symbols):
        word = abridged(symbol, _LONGEST_SYMBOL)
        if lines and letters(lines[-1]) + 3 + letters(word) <= _LINE_LETTERS:
            lines[-1] += f" | {word}"
        elif len(lines) < most_lines:
            lines.append(word)
        else:
            return lines, count
    return lines, len(symbols)


def _width(line: str) -> float:
    return LETTER_WIDTH * _FONT_SIZE * letters(line)

"""What of an automaton is drawn: no sinks, one edge for a pair of states, and short labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, Protocol, TypeVar
from unicodedata import east_asian_width

import numpy as np
from scipy.sparse import csr_array

from gramnet.viz.layout import Layout, Pair, Route, Sizes, in_layers, on_a_lattice

FONT_SIZE, LINE_HEIGHT = 11.0, 13.0
LEAST_DRAWN = 0.005  # The probability of an edge, and of a symbol in its label.
_WEIGHTED_STATES = 30
_STEPS_FOLLOWED = 100
_LETTER_WIDTH = 0.61 * FONT_SIZE  # Of a monospaced font.
_LINE_LETTERS = 13
_LONGEST_SYMBOL = 16
_LINES = 2
_LAYERED_STATES = 32
_EDGES = 56
_EDGES_PER_STATE = 1.3
_LEGIBLE = (950, 1050)  # The largest width and height whose text can be read on a printed page.


class Drawable(Protocol):
    """A deterministic automaton that starts in state 0, as far as its diagram needs it."""

    @property
    def alphabet(self) -> tuple[str, ...]: ...

    @property
    def transitions(self) -> np.ndarray:
        """[states, symbols]"""

    @property
    def live(self) -> np.ndarray:
        """[states] bool: False for a sink, which is hidden with the edges into it."""

    def path(self, symbols: Sequence[str]) -> list[int]: ...


Drawn = TypeVar("Drawn", bound=Drawable)


@dataclass(frozen=True)
class Edge:
    source: int
    target: int
    symbols: list[str]
    label: list[str]  # Its lines.
    route: Route
    probability: float | None = None  # Of all its symbols together.


@dataclass(frozen=True)
class Diagram(Generic[Drawn]):
    automaton: Drawn
    centres: dict[int, complex]
    edges: list[Edge]
    edges_left_out: int
    box: tuple[float, float, float, float]  # Left, top, width, height.


def plan_diagram(
    automaton: Drawn, strings: Sequence[Sequence[str]] = (), only: np.ndarray | None = None
) -> Diagram[Drawn]:
    """Lay out the automaton, or `only` these of its live states, of which 0 is the first.

    What `strings` use most comes first, where not every edge fits.
    """
    states = (np.flatnonzero(automaton.live) if only is None else only).tolist()
    states = states if automaton.live[0] else [0]
    weights = _weights(automaton, strings, states)
    chosen = _chosen(weights, max(_EDGES, int(_EDGES_PER_STATE * len(states))))
    pairs = [(states[source], states[target]) for source, target in chosen]

    uses = Counter(symbol for string in strings for symbol in string)
    order = np.argsort([-uses[symbol] for symbol in automaton.alphabet], kind="stable")
    alphabet = np.array(automaton.alphabet, object)[order]
    symbols, labels = {}, {}
    for pair in pairs:
        taken = automaton.transitions[pair[0], order] == pair[1]
        symbols[pair] = alphabet[taken].tolist()
        labels[pair] = _label(symbols[pair], alphabet[~taken].tolist())

    layout = _layout(states, {pair: _size(label) for pair, label in labels.items()})
    edges = [Edge(*pair, symbols[pair], labels[pair], layout.routes[pair]) for pair in pairs]
    left_out = int(np.count_nonzero(weights)) - len(edges)
    return Diagram(automaton, layout.centres, edges, left_out, layout.box)


def plan_weighted_diagram(automaton: Drawn, probabilities: np.ndarray) -> Diagram[Drawn]:
    """The states that drawn strings visit most, and the likely edges between them.

    `probabilities` [states, symbols] are those of the transitions.
    """
    table, size = automaton.transitions, len(probabilities)
    sources = np.repeat(np.arange(size), table.shape[1])
    chances = csr_array((probabilities.ravel(), (sources, table.ravel())), (size, size))
    now = visits = 1.0 * (np.arange(size) == 0)
    for _ in range(_STEPS_FOLLOWED):
        visits = visits + (now := now @ chances)
    chances = chances * (chances >= LEAST_DRAWN)
    states, inflow = [0], np.zeros(size)
    while len(states) < _WEIGHTED_STATES:
        inflow += visits[states[-1]] * chances[states[-1:]].toarray()[0]
        inflow[states] = 0
        if not inflow.any():
            break
        states.append(int(inflow.argmax()))
    among = chances[states][:, states].toarray()
    chosen = _chosen(visits[states, None] * among, _EDGES)
    totals = {(states[source], states[to]): float(among[source, to]) for source, to in chosen}

    symbols, labels = {}, {}
    for (source, target), total in totals.items():
        own = np.flatnonzero(table[source] == target)
        own = own[np.argsort(-probabilities[source, own], kind="stable")]
        own = own[: max(1, np.count_nonzero(probabilities[source, own] >= LEAST_DRAWN))]
        names = [automaton.alphabet[column] for column in own]
        shares = zip(names, probabilities[source, own], strict=True)
        symbols[source, target] = [f"{name} ({share:.3f})" for name, share in shares]
        lines, shown = _wrapped(names, _LINES)
        has_more = total - probabilities[source, own[:shown]].sum() >= LEAST_DRAWN
        labels[source, target] = [*lines, f"{'… ' * int(has_more)}{total:.2f}"]

    layout = _layout(states, {pair: _size(label) for pair, label in labels.items()})
    edges = [Edge(*p, symbols[p], labels[p], layout.routes[p], totals[p]) for p in totals]
    left_out = chances.count_nonzero() - len(edges)
    return Diagram(automaton, layout.centres, edges, int(left_out), layout.box)


def _layout(states: list[int], sizes: Sizes) -> Layout:
    """Layers read best, but grow long quickly."""
    if len(states) <= _LAYERED_STATES:
        for direction in ("LR", "TB"):
            layout = in_layers(states, sizes, direction)
            if layout.box[2] <= _LEGIBLE[0] and layout.box[3] <= _LEGIBLE[1]:
                return layout
    return on_a_lattice(states, sizes)


def _weights(
    automaton: Drawable, strings: Sequence[Sequence[str]], states: list[int]
) -> np.ndarray:
    """[states, states]: an edge's uses, then its share of the alphabet; 0 for no edge to draw."""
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
    """A heavy tree that reaches every state from the start (Prim's), then the heaviest others."""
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


def _label(symbols: list[str], others: list[str]) -> list[str]:
    lines, shown = _wrapped(symbols, _LINES)
    if shown == len(symbols):
        return lines
    if not others:
        return ["(any)"]
    exceptions, all_shown = _wrapped(others, 1)
    if all_shown == len(others) < len(symbols):
        return ["(any but)", *exceptions]
    return [*lines, f"(+{len(symbols) - shown} more)"]


def _wrapped(symbols: list[str], most_lines: int) -> tuple[list[str], int]:
    """Lines of alternatives, and how many of the symbols they hold."""
    lines: list[str] = []
    for count, symbol in enumerate(symbols):
        word = abridged(symbol, _LONGEST_SYMBOL)
        if lines and len(lines[-1]) + 3 + len(word) <= _LINE_LETTERS:
            lines[-1] += f" | {word}"
        elif len(lines) < most_lines:
            lines.append(word)
        else:
            return lines, count
    return lines, len(symbols)


def abridged(text: str, letters: int) -> str:
    """At most so many letters, with a mark for each that cannot be shown."""
    text = text if len(text) <= letters else text[: letters - 1] + "…"
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


def text_width(line: str) -> float:
    return _LETTER_WIDTH * sum(1 + (east_asian_width(letter) in "WF") for letter in line)


def _size(label: list[str]) -> complex:
    return complex(max(map(text_width, label)), len(label) * LINE_HEIGHT)

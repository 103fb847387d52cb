"""An automaton's diagram as an SVG picture that needs nothing beside it."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gramnet.plurals import counted
from gramnet.viz.diagram import (
    FONT_SIZE,
    LEAST_DRAWN,
    LINE_HEIGHT,
    Diagram,
    Drawable,
    abridged,
    plan_diagram,
    text_width,
)
from gramnet.viz.layout import ENTRY, RADIUS, xy
from gramnet.viz.printable import printable
from gramnet.viz.templating import templates
from gramnet.viz.thickness import thickness

_NOTEBOOK_STATES = 40
_NOTEBOOK_SYMBOLS = 100  # In the text that pointing at an edge shows.
_NOTE_WIDTH = 640.0  # The longest line of the note, under a wide diagram.
_KEY_WIDTH = 330.0  # The least room for the key, under a narrow diagram.
# Paul Tol's "light" scheme, which colour-blind readers can tell apart and dark text stands out on.
_COLOURS = ("#99ddff", "#eedd88", "#ffaabb", "#bbcc33", "#dddddd", "#ee8866", "#44bb99", "#77aadd")


class Look(NamedTuple):
    """How a state is drawn: as a double circle if it accepts, or in its label's colour."""

    accepting: bool = False
    label: str | None = None
    colour: str = "white"
    stop: float | None = None  # The probability of stopping there.


def automaton_svg(
    diagram: Diagram[Any],
    looks: Mapping[int, Look],
    note: str = "",
    most_symbols: int | None = None,
) -> str:
    """The diagram, and under it a key to the labels' colours and the note."""

    def coordinates(points: ArrayLike) -> str:
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in xy(points).tolist())

    def tooltip(symbols: Sequence[str]) -> str:
        shown = symbols[:most_symbols]
        more = [f"(+{len(symbols) - len(shown):,} more)"] * (len(shown) < len(symbols))
        return " | ".join([*shown, *more])

    key, box = _key(diagram.box, looks, note)
    picture = (
        templates("gramnet.viz")
        .get_template("automaton.svg")
        .render(
            diagram=diagram,
            looks=looks,
            key=key,
            box=box,
            coordinates=coordinates,
            tooltip=tooltip,
            abridged=abridged,
            text_width=text_width,
            thickness=thickness,
            radius=RADIUS,
            entry=ENTRY,
            font_size=FONT_SIZE,
            line_height=LINE_HEIGHT,
        )
    )
    return printable(picture)


def notebook_svg(
    automaton: Drawable, nearest: np.ndarray, node: Callable[[int], Mapping[str, Any]]
) -> str:
    """A picture that is quick to make at any size, and says what it leaves out.

    `nearest` holds the reachable states by their distance from the start, and `node` gives a
    state's `accepting` or its `output`.
    """
    live = automaton.live
    only = nearest[live[nearest]][:_NOTEBOOK_STATES] if live.sum() > _NOTEBOOK_STATES else None
    diagram = plan_diagram(automaton, only=only)
    looks: dict[int, Look] = {}
    colours: dict[object, str] = {}
    for state in sorted(diagram.centres):
        if "output" in (attributes := node(state)):
            label = attributes["output"]
            colour = colours.setdefault(
                label, (*_COLOURS, "white")[min(len(colours), len(_COLOURS))]
            )
            looks[state] = Look(label=str(label), colour=colour)
        else:
            looks[state] = Look(attributes.get("accepting", False))
    return automaton_svg(diagram, looks, _omissions(diagram), _NOTEBOOK_SYMBOLS)


def weighted_svg(diagram: Diagram[Any], stops: np.ndarray) -> str:
    """A probabilistic automaton. `stops` are its states' probabilities of stopping."""
    looks = {
        state: Look(stop=stops[state] if stops[state] >= LEAST_DRAWN else None)
        for state in diagram.centres
    }
    return automaton_svg(diagram, looks, weighted_note(diagram))


def weighted_note(diagram: Diagram[Any]) -> str:
    """How to read a probabilistic automaton's picture, and what it leaves out."""
    drawn, states = len(diagram.centres), len(diagram.automaton.transitions)
    notes = ["Under a state's number: its probability of stopping."]
    if drawn < states:
        notes.append(f"Drawn: the {drawn} busiest of {states:,} states.")
    notes += [edges_note(diagram), f"Probabilities under {LEAST_DRAWN} are hidden."]
    return " ".join(filter(None, notes))


def edges_note(diagram: Diagram[Any]) -> str:
    """Empty if no edge is left out."""
    if not diagram.edges_left_out:
        return ""
    drawn = len(diagram.edges)
    return f"The picture has only {drawn:,} of {counted(drawn + diagram.edges_left_out, 'edge')}."


def _omissions(diagram: Diagram[Any]) -> str:
    live, states = diagram.automaton.live, len(diagram.centres)
    if not live[0]:
        return "It rejects every string."
    notes = []
    if states < live.sum():
        notes.append(f"Drawn: the {states} states nearest the start, of {len(live):,}.")
    notes.append(edges_note(diagram))
    if not live.all():
        notes.append("The rejecting sink is hidden.")
    return " ".join(filter(None, notes))


def _key(
    box: tuple[float, float, float, float], looks: Mapping[int, Look], note: str
) -> tuple[list[tuple[complex, str, str | None]], tuple[float, float, float, float]]:
    """The place, text and colour of each entry under the diagram, and the box with them in it."""
    left, top, width, height = box
    labels = dict.fromkeys((x.label, x.colour) for x in looks.values() if x.label is not None)
    if not labels and not note:
        return [], box
    width = max(width, _KEY_WIDTH if labels else min(_KEY_WIDTH, text_width(note) + 20))
    entries: list[tuple[complex, str, str | None]] = []
    x, y = width, top + height
    for label, colour in labels:
        text = abridged(label, 22)
        if x + text_width(text) + 22 > width:
            x, y = 8, y + 1.3 * LINE_HEIGHT
        entries.append((complex(left + x, y), text, colour))
        x += text_width(text) + 30
    for line in textwrap.wrap(note, int((min(width, _NOTE_WIDTH) - 16) / text_width("m"))):
        y += 1.2 * LINE_HEIGHT
        entries.append((complex(left + 8, y), line, None))
    return entries, (left, top, width, y + 8 - top)

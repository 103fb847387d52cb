"""An automaton's diagram as SVG, as a figure, and inside the page's box that traces strings."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import font_manager
from matplotlib.collections import EllipseCollection, PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.path import Path as Curve

from gramnet.automata.dfa import Automaton
from gramnet.automata.usage import Worded
from gramnet.data.examples import MAX_SENTENCE_WORDS
from gramnet.drawing.automaton_svg import Look, automaton_svg
from gramnet.drawing.diagram import FONT_SIZE, Diagram
from gramnet.drawing.layout import ENTRY, RADIUS, xy
from gramnet.encoding.encoded import DiscreteEncoder
from gramnet.encoding.symbols import TAG
from gramnet.english.lexicon import CLOSED_CLASS
from gramnet.report.page import render
from gramnet.report.style import BLUE, GREY, INK, PALE_BLUE, styled

_FIGURE_INCHES = 14
_SMALLEST_FONT = 4.5
_PROMPTS = {
    "words": "Type symbols, separated by spaces",
    "characters": "Type symbols: each character is one",
    "tags": "Type symbols, or one of the run's sentences",
    "classes": "Type symbols, or one of the run's sentences",
}


def diagram_svg(diagram: Diagram[Automaton]) -> str:
    accepting = diagram.automaton.accepting
    return automaton_svg(diagram, {state: Look(accepting[state]) for state in diagram.centres})


def viewer(diagram: Diagram[Automaton], picture: Markup, name: str) -> Markup:
    """A second diagram, which traces nothing. Its ids are kept apart from the first's."""
    picture = Markup(str(picture).replace(' id="', f' id="{name}-'))
    return render("viewer.html", id=name, picture=picture, caption=_caption(diagram), traces=False)


def explorer(
    diagram: Diagram[Automaton],
    picture: Markup,
    encoder: DiscreteEncoder,
    sentences: Sequence[tuple[str, Sequence[Worded]]],
) -> Markup:
    """The box gives the verdicts of `gramnet classify --with automaton`, or none."""
    automaton, reads = diagram.automaton, reading(encoder)
    is_english = encoder.kind != "symbols"
    data = {
        "alphabet": automaton.alphabet,
        "unknown": automaton.unknown,
        "table": base64.b64encode(automaton.transitions.astype("<u2").tobytes()).decode(),
        "accepting": automaton.accepting.tolist(),
        "live": automaton.live.tolist(),
        "reading": reads,
        "sentences": [
            [text, *(each._asdict() for each in encodings if is_english)]
            for text, encodings in sentences
        ],
    }
    caption = _caption(diagram)
    if diagram.edges_left_out:
        caption += " A traced string's steps along the others are dashed."
    values = {"data": data, "prompt": _PROMPTS[reads["unit"]], "picture": picture}
    return render("explorer.html", **values, caption=caption, id="diagram", traces=True)


def reading(encoder: DiscreteEncoder) -> dict[str, Any]:
    """What typed_text.js needs, to know when it reads a text as the encoder does."""
    tags: Sequence[str] = ()
    if encoder.kind == "windows":
        unit, tags = "classes", encoder.alphabet
    elif encoder.kind == "tags":
        unit, tags = "tags", [*filter(TAG.fullmatch, encoder.alphabet)]
    else:
        unit = encoder.split
    # The tagger leaves these as they are, whatever stands beside them.
    plain = [s for s in encoder.alphabet if unit == "tags" and s in CLOSED_CLASS and s.isalpha()]
    return {"unit": unit, "tags": tags, "plain": plain, "longest": MAX_SENTENCE_WORDS}


def _caption(diagram: Diagram[Automaton]) -> str:
    text = "Double circles accept."
    if not diagram.automaton.live[0]:
        return "This automaton rejects every string."
    if not diagram.automaton.live.all():
        text += " The sink, from which nothing is accepted, is hidden, with the edges into it."
    if diagram.edges_left_out:
        drawn = len(diagram.edges)
        text += (
            f" Only {drawn:,} of {drawn + diagram.edges_left_out:,} edges are drawn: a way to each"
            " state, then those that the sentences use most or that carry most symbols."
        )
    return text


@styled
def diagram_figure(diagram: Diagram[Automaton]) -> Figure:
    """The picture for TensorBoard, which takes no SVG. Text too small to read is left out."""
    left, top, width, height = diagram.box
    scale = min(1.2, 72 * _FIGURE_INCHES / max(width, height))
    figure = Figure((width * scale / 72, max(1, height * scale / 72)))
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, left + width), ylim=(top + height, top))
    axes.set(aspect="equal")
    axes.set_axis_off()

    routes = [edge.route for edge in diagram.edges]
    curves = [
        Curve(xy(route.curve), [Curve.MOVETO] + [Curve.CURVE4] * (len(route.curve) - 1))
        for route in routes
    ]
    entry = diagram.centres[0] - RADIUS
    curves.append(Curve(xy([entry - ENTRY, entry])))
    heads = [route.arrowhead for route in routes] + [entry + np.array([0, -9 + 3.5j, -9 - 3.5j])]
    axes.add_collection(PathCollection(curves, facecolor="none", edgecolor=GREY, linewidth=scale))
    axes.add_collection(PolyCollection([xy(head) for head in heads], facecolor=GREY))
    accepting = [at for state, at in diagram.centres.items() if diagram.automaton.accepting[state]]
    for centres, size, fill, line in (
        (list(diagram.centres.values()), 2 * RADIUS, "white", INK),
        (accepting, 2 * RADIUS - 7, PALE_BLUE, BLUE),
    ):
        discs = EllipseCollection(
            size, size, 0, units="xy", offsets=xy(centres), offset_transform=axes.transData
        )
        discs.set(facecolor=fill, edgecolor=line, linewidth=scale, visible=bool(centres))
        axes.add_collection(discs, autolim=False)

    if FONT_SIZE * scale >= _SMALLEST_FONT:
        font = font_manager.FontProperties(family="DejaVu Sans Mono", size=FONT_SIZE * scale)
        glyphs = font_manager.get_font(font_manager.findfont(font)).get_charmap()
        texts = [(centre, [str(state)]) for state, centre in diagram.centres.items()]
        for at, lines in texts + [(edge.route.label, edge.label) for edge in diagram.edges]:
            text = "\n".join("".join(c if ord(c) in glyphs else "□" for c in x) for x in lines)
            axes.text(at.real, at.imag, text, font=font, ha="center", va="center")
    return figure

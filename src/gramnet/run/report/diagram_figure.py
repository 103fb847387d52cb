"""An automaton's diagram as a matplotlib figure, for TensorBoard, which takes no SVG."""

import numpy as np
from matplotlib import font_manager
from matplotlib.collections import EllipseCollection, PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.path import Path as Curve

from gramnet.automata.dfa import Automaton
from gramnet.viz.diagram import FONT_SIZE, Diagram
from gramnet.viz.layout import ENTRY, RADIUS, xy
from gramnet.viz.style import BLUE, GREY, INK, PALE_BLUE, styled

_FIGURE_INCHES = 14
_SMALLEST_FONT = 4.5


@styled
def diagram_figure(diagram: Diagram[Automaton]) -> Figure:
    """Text too small to read is left out."""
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

"""Saving pictures as `figures/NAME.svg`, and making them fit to stand inside a page."""

import io
import math
import warnings
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from gramnet.files import write_text
from gramnet.viz.printable import printable
from gramnet.viz.style import styled

_PAGE_POINTS = 830  # The widest picture whose text is legible when it is fitted to paper.
_STRIP_POINTS = 690  # It leaves room for the overlap between strips.


class Picture(NamedTuple):
    svg: Markup
    width: float  # points
    height: float

    @property
    def strips(self) -> int:
        """Into how many it is cut on paper."""
        return 1 if self.width <= _PAGE_POINTS else math.ceil(self.width / _STRIP_POINTS)


def save_svg(folder: Path, name: str, svg: str) -> Markup:
    """Return the picture as it stands inside a page."""
    write_text(folder / "figures" / f"{name}.svg", printable(svg))
    return _inline(svg)


def save_figure(folder: Path, name: str, figure: Figure) -> list[Picture]:
    """Save the figure whole, and return it as one picture or as one for each subfigure."""
    whole = save_svg(folder, name, _svg(figure, name))
    if not figure.subfigs:
        return [Picture(whole, 72 * figure.get_figwidth(), 72 * figure.get_figheight())]
    pictures = []
    for number, panel in enumerate(figure.subfigs):
        for other in figure.subfigs:
            other.set_visible(other is panel)
        box = panel.bbox.transformed(figure.dpi_scale_trans.inverted()).frozen()
        svg = _svg(figure, f"{name}_{number}", box)
        pictures.append(Picture(_inline(svg), 72 * box.width, 72 * box.height))
    for panel in figure.subfigs:
        panel.set_visible(True)
    return pictures


def _inline(svg: str) -> Markup:
    return Markup(svg[svg.index("<svg") :])


@styled
def _svg(figure: Figure, name: str, inches: Bbox | None = None) -> str:
    buffer = io.StringIO()
    figure.set_gid(f"figure-{name}")
    # The salt keeps ids apart between a page's pictures, and equal between runs.
    with rc_context({"svg.hashsalt": name}), warnings.catch_warnings():
        # The browser draws the text, in fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(buffer, format="svg", metadata=blank, bbox_inches=inches)
    figure.set_layout_engine("none")  # Drawing it again need not lay it out again.
    return buffer.getvalue()

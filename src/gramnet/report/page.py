"""One self-contained `report.html`, built from headlines, notes and sections.

Every string given here is shown as text. Only `markupsafe.Markup`, as `render` returns it, is HTML:
a block of it holds an automaton's diagram, and brings the script that moves it.
"""

import io
import math
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from gramnet.dotted_keys import dotted
from gramnet.files import write_text
from gramnet.report.style import styled

_PAGE_POINTS = 760  # The widest picture whose text is legible when it is fitted to paper.
_STRIP_POINTS = 690  # That, less the overlap between strips.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("gramnet.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Headline:
    """A large figure at the top of the page. `detail` gives what to compare it with."""

    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Table:
    """Cells are shown as they are, so format numbers first. `numeric` columns align right.

    A table that is `folded` shows only that line, until the reader opens it.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    numeric: Sequence[int] = ()
    wide: bool = True
    folded: str = ""


@dataclass(frozen=True)
class Plot:
    """A figure, saved as `figures/NAME.svg`. The page is 10 inches wide; half of it, 4.8.

    On a narrow screen its subfigures stand one under another, and what is still too wide scrolls.
    """

    name: str
    figure: Figure
    caption: str = ""
    wide: bool = True


class _Picture(NamedTuple):
    svg: Markup
    width: float  # points
    height: float

    @property
    def strips(self) -> int:
        """Into how many it is cut on paper."""
        return 1 if self.width <= _PAGE_POINTS else math.ceil(self.width / _STRIP_POINTS)


Block = str | Markup | Table | Plot


@dataclass(frozen=True)
class Section:
    """A plain string is a paragraph. Blocks that are not `wide` stand two to a row."""

    title: str
    blocks: Sequence[Block]


def write_page(
    folder: Path,
    title: str,
    headlines: Sequence[Headline],
    notes: Sequence[str],
    sections: Sequence[Section],
) -> dict[str, Figure]:
    """Write `report.html` and `figures/NAME.svg`, and return the figures by name."""
    blocks = [block for section in sections for block in section.blocks]
    plots = [block for block in blocks if isinstance(block, Plot)]
    pictures = {plot.name: _pictures(folder, plot) for plot in plots}
    page = render(
        "page.html",
        title=title,
        headlines=headlines,
        notes=notes,
        sections=[section for section in sections if section.blocks],
        pictures=pictures,
        has_diagram=any(isinstance(block, Markup) for block in blocks),
    )
    write_text(folder / "report.html", printable(page))
    return {plot.name: plot.figure for plot in plots}


def settings_table(settings: Mapping[str, Any]) -> Table:
    rows = [(key, "null" if v is None else str(v)) for key, v in dotted(settings).items()]
    return Table(("Setting", "Value"), rows, wide=False)


def metrics_table(metrics: Mapping[str, float]) -> Table:
    rows = [
        (key, f"{value:,.0f}" if float(value).is_integer() or value >= 1000 else f"{value:.6g}")
        for key, value in sorted(metrics.items())
    ]
    return Table(("Metric", "Value"), rows, numeric=(1,), wide=False)


def percent(share: float) -> str:
    """To one decimal, but never rounded to all or to none."""
    if 0.999 < share < 1:
        return ">99.9%"
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def render(template: str, **values: object) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(values))


def save_svg(folder: Path, name: str, svg: str) -> Markup:
    """Write `figures/NAME.svg`, and return the picture as it stands inside a page."""
    write_text(folder / "figures" / f"{name}.svg", printable(svg))
    return _inline(svg)


def printable(text: str) -> str:
    """The text with a mark for each character that XML cannot hold."""
    return _NOT_XML.sub("\ufffd", text)


def _inline(svg: str) -> Markup:
    return Markup(svg[svg.index("<svg") :])


def _pictures(folder: Path, plot: Plot) -> list[_Picture]:
    """Save the figure whole, and return it as one picture or as one for each subfigure."""
    figure = plot.figure
    whole = save_svg(folder, plot.name, _svg(figure, plot.name))
    if not figure.subfigs:
        return [_Picture(whole, 72 * figure.get_figwidth(), 72 * figure.get_figheight())]
    pictures = []
    for number, panel in enumerate(figure.subfigs):
        for other in figure.subfigs:
            other.set_visible(other is panel)
        box = panel.bbox.transformed(figure.dpi_scale_trans.inverted()).frozen()
        svg = _svg(figure, f"{plot.name}_{number}", box)
        pictures.append(_Picture(_inline(svg), 72 * box.width, 72 * box.height))
    for panel in figure.subfigs:
        panel.set_visible(True)
    return pictures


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

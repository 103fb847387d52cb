"""One self-contained `report.html`, built from headlines, notes and sections.

Every string given here is shown as text. Only `markupsafe.Markup`, as `render` returns it, is HTML.
"""

import io
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure

from gramnet.dotted_keys import dotted
from gramnet.files import write_text
from gramnet.report.style import styled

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
    """Cells are shown as they are, so format numbers first. `numeric` columns align right."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    numeric: Sequence[int] = ()
    wide: bool = True


@dataclass(frozen=True)
class Plot:
    """A figure, saved as `figures/NAME.svg`. The page is 10 inches wide; half of it, 4.8."""

    name: str
    figure: Figure
    caption: str = ""
    wide: bool = True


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
    plots = [block for section in sections for block in section.blocks if isinstance(block, Plot)]
    pictures = {plot.name: save_svg(folder, plot.name, _svg(plot)) for plot in plots}
    page = render(
        "page.html",
        title=title,
        headlines=headlines,
        notes=notes,
        sections=[section for section in sections if section.blocks],
        pictures=pictures,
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
    svg = printable(svg)
    write_text(folder / "figures" / f"{name}.svg", svg)
    return Markup(svg[svg.index("<svg") :])


def printable(text: str) -> str:
    """The text with a mark for each character that XML cannot hold."""
    return _NOT_XML.sub("\ufffd", text)


@styled
def _svg(plot: Plot) -> str:
    buffer = io.StringIO()
    # The salt keeps ids apart between a page's pictures, and equal between runs.
    with rc_context({"svg.hashsalt": plot.name}), warnings.catch_warnings():
        # The browser draws the text, in fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        plot.figure.savefig(buffer, format="svg", metadata=blank)
    plot.figure.set_layout_engine("none")  # Drawing it again need not lay it out again.
    return buffer.getvalue()

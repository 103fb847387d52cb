"""One self-contained `report.html`, built from headlines, notes and sections.

Every string given here is shown as text. Only `markupsafe.Markup`, as `render` returns it, is HTML:
a block of it holds an automaton's diagram, and brings the script that moves it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup
from matplotlib.figure import Figure

from gramnet.files import write_text
from gramnet.run.report.pictures import save_figure
from gramnet.viz.printable import printable
from gramnet.viz.templating import templates

EMPTY_STRING = "(the empty string)"


@dataclass(frozen=True)
class Headline:
    """A large figure at the top of the page. `detail` gives what to compare it with.

    One without a `value` is left out.
    """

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
    pictures = {plot.name: save_figure(folder, plot.name, plot.figure) for plot in plots}
    page = render(
        "page.html",
        title=title,
        headlines=[headline for headline in headlines if headline.value],
        notes=notes,
        sections=[section for section in sections if section.blocks],
        pictures=pictures,
        has_diagram=any(isinstance(block, Markup) for block in blocks),
    )
    write_text(folder / "report.html", printable(page))
    return {plot.name: plot.figure for plot in plots}


def render(template: str, **values: object) -> Markup:
    return Markup(templates("gramnet.run.report").get_template(template).render(values))

"""One self-contained `report.html`: headlines, notes, sections, and all metrics and settings.

Every string given to a page is shown as text. Only what `render` returns is HTML.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from markupsafe import Markup, escape

from gramnet.files import write_text
from gramnet.phrasing import counted, percent
from gramnet.run.terminal import group_rows, without_blanks
from gramnet.sections import dotted, spelled
from gramnet.viz.pictures import HALF_PAGE, Picture, printable, size_of, templates

EMPTY_STRING = "(the empty string)"
_SHORT_CELL = 20  # letters. A longer cell gets room to wrap in, and a longer word may be broken.
_METRIC = re.compile(r"\{([\w/]+):([^}]+)\}")


@dataclass(frozen=True)
class Table:
    """Cells are shown as they are, so format numbers first. `numeric` columns align right.

    Tables that are not `wide` stand two to a row. One that is `folded` shows only that line, until
    the reader opens it.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    numeric: Sequence[int] = ()
    wide: bool = True
    folded: str = ""

    def __len__(self) -> int:
        return len(self.rows)


Block = str | Table | Picture | None  # A string is a paragraph. Empty blocks are left out.


@dataclass
class Page:
    """A run's report. A task adds its headlines and sections, before `write`."""

    title: str
    metrics: Mapping[str, float]
    settings: Mapping[str, Any]
    notes: Sequence[str] = ()
    headlines: list[tuple[str, str, str]] = field(default_factory=list)
    sections: dict[str, list[Block]] = field(default_factory=dict)

    def say(self, *sentences: str) -> str:
        """Those of the sentences whose metrics the run has, with the values filled in.

        `{test/mcc:.2f}` is a metric in Python's format, `{test/accuracy:%}` a percentage, and
        `{automaton/states:states}` a number of states.
        """

        def value(match: re.Match[str]) -> str:
            number, style = self.metrics[match[1]], match[2]
            if style == "states":
                return counted(round(number), "state")
            return percent(number) if style == "%" else format(number, style)

        known = (x for x in sentences if all(key in self.metrics for key, _ in _METRIC.findall(x)))
        return " ".join(_METRIC.sub(value, sentence) for sentence in known if sentence)

    def headline(self, label: str, value: str, *details: str) -> None:
        """A large figure at the top, and what to compare it with. All are as for `say`."""
        if value := self.say(value):
            self.headlines.append((label, value, self.say(*details)))

    def comparison(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
        """Models side by side. A row is a name, and then cells as for `say`."""
        names, filled = without_blanks(header, ([*map(self.say, row)] for row in rows))
        return Table(names, filled, numeric=range(1, len(names)))

    def by_group(
        self, key: str, counted_as: str, figure: str = "Accuracy", style: str | None = None
    ) -> Table:
        """A figure in each group of the test set. Empty if the run has no groups."""
        caption = "By group or file. A small one's figure is far less sure than the whole's."
        rows = group_rows(self.metrics, key, style)
        return Table(("Group", counted_as, figure), rows, caption, numeric=(1, 2))

    def section(self, title: str, *blocks: Block) -> None:
        """A section with nothing in it is left out."""
        if any(blocks):
            self.sections[title] = [*filter(None, blocks)]

    def write(self, folder: Path) -> None:
        """Add the metrics and settings, and write `report.html` and `figures/NAME.svg`."""
        metrics = [
            (key, f"{value:,.0f}" if float(value).is_integer() or value >= 1000 else f"{value:.6g}")
            for key, value in sorted(self.metrics.items())
        ]
        settings = [(key, spelled(value)) for key, value in dotted(self.settings).items()]
        self.section(
            "Metrics and settings",
            self.say(
                "Training took {time/train_s:,.1f} s.",
                "Extraction took {time/extract_s:,.1f} s.",
                "Parsing took {time/parse_s:,.2f} s.",
            ),
            Table(("Metric", "Value"), metrics, numeric=(1,), wide=False),
            Table(("Setting", "Value"), settings, wide=False),
        )
        pictures = [x for own in self.sections.values() for x in own if isinstance(x, Picture)]
        for picture in pictures:
            write_text(folder / "figures" / f"{picture.name}.svg", picture.svg)
        page = render(
            "page.html",
            **vars(self) | {"sections": self.sections.items()},
            has_diagram=any(picture.viewer for picture in pictures),
            half_page=72 * HALF_PAGE + 1,
            size_of=size_of,
            rows_of=_rows_of,
            contents=lambda svg: Markup(svg[svg.index(">") + 1 : svg.rindex("</svg>")]),
        )
        write_text(folder / "report.html", printable(page))


def _rows_of(table: Table) -> Markup:
    """The template would take several times as long over an automaton's thousands of rows."""

    def cell(column: int, text: str) -> str:
        kind = ' class="number"' if column in table.numeric else ""
        if not kind and len(text) > _SHORT_CELL:
            is_unspaced = max(map(len, text.split(" "))) > _SHORT_CELL
            kind = ' class="long unspaced"' if is_unspaced else ' class="long"'
        return f"<td{kind}>{escape(text)}</td>"

    rows = ("".join(cell(at, str(x)) for at, x in enumerate(row)) for row in table.rows)
    return Markup("\n".join(f"<tr>{row}</tr>" for row in rows))


def interval(key: str) -> str:
    """The sentence that gives a share's interval, for `Page.say`."""
    return f"95% interval: {{{key}_low:%}} to {{{key}_high:%}}."


def render(template: str, **values: object) -> Markup:
    return Markup(templates("gramnet.run.report").get_template(template).render(values))

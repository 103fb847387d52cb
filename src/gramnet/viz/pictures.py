"""What all pictures share: they are SVG, measured in points, and users' text in them stays text."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2
from rich.cells import cell_len

# Blue and orange stay apart for colour-blind readers.
INK, GREY, RULE = "#1c2430", "#66707f", "#dde1e7"
BLUE, ORANGE, GREEN = "#2563b0", "#d9660f", "#1d8462"
HALF_PAGE = 4.9  # inches
LETTER_WIDTH = 0.61  # of a monospaced font, as a share of its size

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
# The scripts of South and South-East Asia, and Ethiopic. Monospaced fonts lack them, and other
# fonts draw them wider than a terminal's cell.
_BROAD_SCRIPTS = re.compile("[\u0900-\u0dff\u1000-\u109f\u1200-\u1cff]")

Box = tuple[float, float, float, float]  # left, top, width, height


@dataclass(frozen=True)
class Picture:
    """A picture for a report, which also saves it as `figures/NAME.svg`."""

    name: str
    svg: str
    caption: str = ""
    panels: Sequence[Box] = ()  # parts that stand one under another on a narrow screen
    viewer: str = ""  # HTML that holds the picture, and stands on the page in its place


def size_of(svg: str) -> tuple[float, float]:
    """A picture's width and height."""
    width, height = re.findall(r'(?:width|height)="([\d.]+)pt"', svg[:1000])[:2]
    return float(width), float(height)


@cache
def templates(package: str) -> jinja2.Environment:
    """The Jinja templates in the package's folder `templates`. They escape what they are given."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def printable(text: str) -> str:
    """The text with a mark for each character that XML cannot hold."""
    return _NOT_XML.sub("\ufffd", text)


def letters(text: str) -> int:
    """How wide the text is drawn, in letters of a monospaced font: 猫 takes two, an accent none."""
    broad = sum(unicodedata.category(each) != "Mn" for each in _BROAD_SCRIPTS.findall(text))
    return cell_len(_BROAD_SCRIPTS.sub("", text)) + math.ceil(1.6 * broad)


def abridged(text: str, most: int, *, keep_end: bool = False) -> str:
    """One line that is at most so many letters wide, with a mark for each control character."""
    text = _CONTROL.sub("\ufffd", printable(text))
    if letters(text) <= most:
        return text
    # The first cut is for speed. It leaves room for accents, which have no width.
    text = text[-4 * most :] if keep_end else text[: 4 * most]
    while letters(text) >= most:
        text = text[1:] if keep_end else text[:-1]
    return f"…{text}" if keep_end else f"{text}…"


def alternatives(symbols: Sequence[str], most: int | None) -> str:
    """As in "a | b | +3 more". With None, all the symbols are shown."""
    shown = symbols[:most]
    more = [f"+{len(symbols) - len(shown):,} more"] if len(shown) < len(symbols) else []
    return " | ".join([*shown, *more])

"""Labelled sentences in CSV and TSV, with a header or without one."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from gramnet.data.examples import Example
from gramnet.data.fields import LABEL_HINT, Columns, Layout, RowError, as_label, quoted

_SEPARATORS = "\t;,|"
_TOP_LINES = 50
_COLA = Layout(sentence=3, other=1)
_QUOTED_TAB_CELL = re.compile(r'(?<![^\t\n]) *"(?:[^"\t]|"")*+"(?![^\t\n])')

Line = tuple[int, str]


@dataclass(frozen=True)
class _Table:
    separator: str
    layout: Layout
    width: int
    first_line: int
    header: list[str] | None = None


def read_table(text: str, lines: list[Line], columns: Columns, name: str) -> list[Example] | None:
    """Return the examples, or None if the text is no table. `lines` are the non-blank ones."""
    top = lines[:_TOP_LINES]
    table = _with_header(top, columns) or (None if columns.chosen else _without_header(top))
    if table is None:
        return None
    for number, line in top:
        if number < table.first_line - (table.header is not None):
            cells = _cells(line, table.separator)
            if table.header is None or any(as_label(cell) is not None for cell in cells):
                warnings.warn(
                    f"{name}, line {number}: {quoted(line)} is taken as a title, not a sentence",
                    stacklevel=2,
                )
    examples = []
    source = text.split("\n")
    for number, cells in _rows(source, table):
        if table.header is not None and cells == table.header:
            continue
        if len(cells) != table.width:
            cells = _fitted(cells, source[number - 1], table, number)
        examples += table.layout.examples(cells, number)
    return examples


def no_table_error(lines: list[Line], columns: Columns) -> RowError | None:
    """Say what the likeliest header lacks; None if no line looks like a header."""
    for number, line in lines[:_TOP_LINES]:
        for separator in _SEPARATORS:
            names = _cells(line, separator)
            if len(names) > 1 and columns.recognises_any(names):
                return columns.missing(names, number)
    return None


def _cells(line: str, separator: str) -> list[str]:
    """Split one line leniently, for looking at; a cell that is too long for `csv` is cut."""
    if separator == "\t":
        return [cell.strip('"') for cell in line.split("\t")]
    line = line[: csv.field_size_limit() - 1]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _with_header(top: list[Line], columns: Columns) -> _Table | None:
    for number, line in top:
        for separator in _SEPARATORS:
            names = _cells(line, separator)
            if layout := columns.find(names, number):
                return _Table(separator, layout, len(names), number + 1, names)
    return None


def _without_header(top: list[Line]) -> _Table | None:
    """Recognise CoLA's four columns, or two columns of which one holds labels."""
    for separator in _SEPARATORS:
        rows = [(number, _cells(line, separator)) for number, line in top]
        rows = [(number, cells) for number, cells in rows if "".join(cells).strip()]
        if separator != "\t" and any(_is_starred_line(cells) for _, cells in rows):
            continue
        fits = []
        for layout, width in ((_COLA, 4), (Layout(0, 1), 2), (Layout(1, 0), 2)):
            labelled = [
                number
                for number, cells in rows
                if len(cells) >= width
                and not "".join(cells[width:]).strip()
                and as_label(cells[layout.other]) is not None
                and (layout != _COLA or re.fullmatch(r"[\s*?#%]*", cells[2]))
            ]
            fits.append((len(labelled), layout, width))
        fits.sort(key=lambda fit: -fit[0])
        count, layout, width = fits[0]
        filled = [(number, cells) for number, cells in rows if len(cells) > 1]
        if count == 0 or 2 * count < len(filled) or 3 * count < len(rows):
            continue
        # A title has no label and fills one cell at most.
        number, cells = next(
            (number, cells)
            for number, cells in filled
            if sum(bool(cell.strip()) for cell in cells) > 1
            or any(as_label(cell) is not None for cell in cells)
        )
        if width == fits[1][2] == 2 and count == fits[1][0]:
            raise RowError(
                number, "either column could hold the labels: add a header, such as sentence,label"
            )
        if _is_column_name(cells[layout.other], [row for at, row in filled if at > number], layout):
            return None
        if all(as_label(cell) is None for cell in cells) and cells[layout.other]:
            if Columns(None, None).recognises_any(cells):
                return None
            raise RowError(
                number,
                f"label {quoted(cells[layout.other])}: {LABEL_HINT}; if this line is a header, "
                "name its columns with data.sentence_column and data.label_column",
            )
        return _Table(separator, layout, width, number)
    return None


def _is_column_name(cell: str, rows: list[list[str]], layout: Layout) -> bool:
    """The word "grammatical" is a label above its like, but a column's name above 1 and 0."""
    word = cell.strip().lower()
    below = {row[layout.other].strip().lower() for row in rows}
    return word in ("grammatical", "acceptable") and below.isdisjoint((word, f"un{word}"))


def _is_starred_line(cells: list[str]) -> bool:
    """Such a line belongs to a list, in which "Yes, he did" is no label and sentence."""
    return cells[0].startswith("*") and all(as_label(cell) is None for cell in cells)


def _rows(source: list[str], table: _Table) -> Iterator[tuple[int, list[str]]]:
    """Yield each non-blank row with the number of its first line."""
    body = "\n".join(source[table.first_line - 1 :])
    # Spreadsheets quote cells in TSV too; one quote that they would not write makes all literal.
    literal = table.separator == "\t" and '"' in _QUOTED_TAB_CELL.sub("", body)
    reader = csv.reader(
        io.StringIO(body),
        delimiter=table.separator,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    number = table.first_line
    try:
        for cells in reader:
            following = table.first_line + reader.line_num
            if following > number + 1:
                _refuse_swallowed_rows(cells, table, number)
            if "".join(cells).strip():
                yield number, cells
            number = following
    except csv.Error as error:
        raise RowError(
            number,
            f"a quote is misplaced or a cell is too long ({error}): "
            'put the whole sentence in quotes, and write "" for each quote inside it',
        ) from error


def _refuse_swallowed_rows(cells: list[str], table: _Table, number: int) -> None:
    """Two stray quotes turn the rows between them into one cell, labels and all."""
    for cell in cells:
        if "\n" in cell and any(
            table.separator in line
            and any(as_label(piece) is not None for piece in line.split(table.separator))
            for line in cell.split("\n")
        ):
            raise RowError(number, "a quote opens here and closes in a later row")


def _fitted(cells: list[str], line: str, table: _Table, number: int) -> list[str]:
    """Bring a row to the table's width, where that is beyond doubt."""
    layout = table.layout
    surplus = len(cells) - table.width
    if surplus < 0:
        if len(cells) <= layout.sentence:
            raise RowError(number, f"no sentence: the row has {len(cells)} of {table.width} cells")
        return cells + [""] * -surplus
    if not "".join(cells[table.width :]).strip():
        return cells[: table.width]
    # A comma typed inside a sentence has a space after it; one between cells has none.
    pieces = re.split(rf"{re.escape(table.separator)}(?! )", line)
    if table.separator in ",;" and len(pieces) == table.width and not layout.paired:
        return pieces
    raise RowError(
        number,
        f"{len(cells)} cells where {table.width} are expected: "
        f"put a sentence that holds {table.separator!r} in quotes",
    )

"""Reading the rows of CSV and TSV, once their layout is known."""

import csv
import io
import re
from collections.abc import Iterator

from gramnet.text.columns import Columns
from gramnet.text.fields import Found, Line, RowError, as_label, quoted
from gramnet.text.table_detection import SEPARATORS, Table, find_lone_header, is_named_a_table

_OPEN_CELL = re.compile(r'"(?:[^"]++|"")*+')
_QUOTED_TAB_CELL = re.compile(r'(?<![^\t\n]) *"(?:[^"\t]|"")*+"(?![^\t\n])')


def read_table(text: str, table: Table) -> Found:
    examples = []
    source = text.split("\n")
    for number, cells in _rows(source, table):
        if table.header is not None and cells == table.header:
            continue
        if len(cells) != table.width:
            cells = _fitted(cells, source[number - 1], table, number)
        examples += table.layout.examples(cells, number)
    table.layout.check(examples, table.first_line)
    return Found(examples, _form(table), table.layout.other is not None)


def one_column(lines: list[Line], columns: Columns, name: str) -> tuple[str | None, list[Line]]:
    """The header, if there is one, and the cells of a file that has one sentence a row."""
    is_table, place = is_named_a_table(name), find_lone_header(lines, columns, name)
    rows = lines if place is None else lines[place + 1 :]
    return None if place is None else lines[place][1], list(_unquoted(rows)) if is_table else rows


def _unquoted(lines: list[Line]) -> Iterator[Line]:
    """Undo a spreadsheet's quotes. Any other quote or comma is part of its sentence."""
    rest = iter(lines)
    for number, line in rest:
        parts = [line.strip()]
        if _OPEN_CELL.fullmatch(parts[0]):
            for _, following in rest:
                parts.append(following.strip())
                if not _OPEN_CELL.fullmatch(f'"{following}'):
                    break
        cell = " ".join(parts)
        if is_quoted := cell.endswith('"') and _OPEN_CELL.fullmatch(cell[:-1]):
            cell = cell[1:-1].replace('""', '"')
        if not is_quoted and _OPEN_CELL.fullmatch(parts[0]):
            raise RowError(number, "a quote opens here, and no row ends by closing it")
        yield number, cell


def _form(table: Table) -> str:
    form = f"a table separated by {SEPARATORS[table.separator]}"
    if table.header is None:
        names = [f"column {number}" for number in range(1, table.width + 1)]
        return f"{form}, without a header ({table.layout.described(names)})"
    place = f", with its header on line {table.first_line - 1}" if table.first_line > 2 else ""
    return f"{form}{place} ({table.layout.described([quoted(x.strip()) for x in table.header])})"


def _rows(source: list[str], table: Table) -> Iterator[tuple[int, list[str]]]:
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


def _refuse_swallowed_rows(cells: list[str], table: Table, number: int) -> None:
    """Two stray quotes turn the rows between them into one cell, labels and all."""
    for cell in cells:
        if "\n" in cell and any(
            table.separator in line
            and any(as_label(piece) is not None for piece in line.split(table.separator))
            for line in cell.split("\n")
        ):
            raise RowError(number, "a quote opens here and closes in a later row")


def _fitted(cells: list[str], line: str, table: Table, number: int) -> list[str]:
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

"""Telling from a file's first lines whether it is a table, and how that is laid out."""

import csv
import re
import warnings
from dataclasses import dataclass

from gramnet.text.columns import Columns, Layout
from gramnet.text.fields import LABEL_HINT, Line, RowError, as_label, quoted

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_TOP_LINES = 50
_COLA = (3, 1, 4)  # The sentence's column, the label's, and the number of columns.
_ANSWER = re.compile(r"^\s*(yes|no|true|false), |[^\W\d], (yes|no)\s*$", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    separator: str
    layout: Layout
    width: int
    first_line: int
    header: list[str] | None = None


def find_table(lines: list[Line], columns: Columns, name: str) -> Table | None:
    """None if the non-blank lines are no table."""
    top = lines[:_TOP_LINES]
    table = _with_header(top, columns)
    if table is None and not columns.chosen:
        table = _without_header(top, is_named_a_table(name))
    if table is None:
        return None
    for number, line in top:
        if number < table.first_line - (table.header is not None):
            cells = _cells(line, table.separator)
            if table.header is None or any(as_label(cell) is not None for cell in cells):
                _warn_of_title(name, number, line)
    return table


def find_lone_header(lines: list[Line], columns: Columns, name: str) -> int | None:
    """Which of the lines, if any, heads a single column of sentences."""
    top = lines[: _TOP_LINES if is_named_a_table(name) else 1]
    place = next((at for at, (_, line) in enumerate(top) if columns.is_lone_header(line)), None)
    if place:
        _warn_of_title(name, *lines[0])
    return place


def is_named_a_table(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv"))


def no_table_error(lines: list[Line], columns: Columns) -> RowError | None:
    """Say what the likeliest header lacks; None if no line looks like a header."""
    top = lines[:_TOP_LINES]
    for place, (number, line) in enumerate(top):
        for separator in SEPARATORS:
            names = _cells(line, separator)
            if len(names) > 1 and columns.recognises_any(names) and not _is_prose(line):
                number, names = _row_above(top[:place], separator, len(names)) or (number, names)
                return columns.missing(names, number)
    return None


def unnamed_columns(lines: list[Line], name: str) -> list[str] | None:
    """The first row, if the lines are plainly in columns and not running text."""
    top = [line.strip(" ") for _, line in lines[:_TOP_LINES]]
    for separator in SEPARATORS if is_named_a_table(name) else "\t":
        # A comma or semicolon that was typed in a sentence has a space after it.
        rows = [_cells(re.sub("[,;] ", " ", line), separator) for line in top]
        if 2 * sum(sum(map(bool, row)) > 1 for row in rows) > len(rows):
            return _cells(top[0], separator)
    return None


def _warn_of_title(name: str, number: int, line: str) -> None:
    warnings.warn(
        f"{name}, line {number}: {quoted(line)} is taken as a title, not a sentence", stacklevel=2
    )


def _row_above(above: list[Line], separator: str, width: int) -> tuple[int, list[str]] | None:
    """The first of these lines that is as wide as the table, and so no title."""
    for number, line in above:
        cells = _cells(line, separator)
        if len(cells) == width and all(cells[1:]) and f"{separator} " not in line:
            return number, cells
    return None


def _cells(line: str, separator: str) -> list[str]:
    """Split one line leniently, for looking at; a cell that is too long for `csv` is cut."""
    if separator == "\t":
        return [cell.strip('"') for cell in line.split("\t")]
    line = line[: csv.field_size_limit() - 1]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _with_header(top: list[Line], columns: Columns) -> Table | None:
    for place, (number, line) in enumerate(top):
        for separator in SEPARATORS:
            names = _cells(line, separator)
            layout = columns.find(names, number)
            if layout and _is_header(top, place, separator, layout):
                return Table(separator, layout, len(names), number + 1, names)
    return None


def _is_header(top: list[Line], place: int, separator: str, layout: Layout) -> bool:
    """A row of data, or a line of prose, can hold words that are also columns' names."""
    line = top[place][1]
    names = _cells(line, separator)
    if len(names) == 1 or ((layout.other is None or layout.doubtful) and _is_prose(line)):
        return False
    if not _row_above(top[:place], separator, len(names)):
        return True
    if layout.other is None or layout.doubtful:
        return False
    rows = [_cells(other, separator) for _, other in top if other != line]
    rows = [cells for cells in rows if len(cells) == len(names)]
    label = names[layout.other]
    return as_label(label) is None or _is_column_name(label, rows, layout.other)


def _without_header(top: list[Line], named_a_table: bool) -> Table | None:
    """Recognise CoLA's four columns, or two columns of which one holds labels."""
    for separator in SEPARATORS:
        rows = [(number, _cells(line, separator)) for number, line in top]
        rows = [(number, cells) for number, cells in rows if "".join(cells).strip()]
        if separator != "\t" and any(_is_starred_line(cells) for _, cells in rows):
            continue
        if separator == "," and not named_a_table and _are_answers(top):
            continue
        fits = []
        for sentence, label, width in (_COLA, (0, 1, 2), (1, 0, 2)):
            labelled = [
                number
                for number, cells in rows
                if len(cells) >= width
                and not "".join(cells[width:]).strip()
                and as_label(cells[label]) is not None
                and (width == 2 or re.fullmatch(r"[\s*?#%]*", cells[2]))
            ]
            fits.append((len(labelled), sentence, label, width))
        fits.sort(key=lambda fit: -fit[0])
        count, sentence, label, width = fits[0]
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
        if width == fits[1][3] == 2 and count == fits[1][0]:
            raise RowError(
                number, "either column could hold the labels: add a header, such as sentence,label"
            )
        cell = "".join(cells[label : label + 1])
        below = [row for at, row in filled if at > number and len(row) > label]
        if _is_column_name(cell, below, label):
            return None
        if all(as_label(other) is None for other in cells) and cell:
            if Columns().recognises_any(cells):
                return None
            raise RowError(
                number,
                f"label {quoted(cell)}: {LABEL_HINT}; if this line is a header, "
                "name its columns with data.sentence_column and data.label_column",
            )
        return Table(separator, Layout(sentence, label), width, number)
    return None


def _is_prose(line: str) -> bool:
    """In running text, a word between commas may well be "text" or "good"."""
    pieces = re.split("[,;] ", line.strip())
    is_long = any(piece.count(" ") > 2 for piece in pieces)
    return len(pieces) > 1 and "\t" not in line and (is_long or pieces[-1].endswith((*".,;!",)))


def _is_column_name(cell: str, rows: list[list[str]], column: int) -> bool:
    """The word "grammatical" is a label among its like, but a column's name above 1 and 0."""
    word = cell.strip().lower()
    others = {row[column].strip().lower() for row in rows}
    return word in ("grammatical", "acceptable") and others.isdisjoint((word, f"un{word}"))


def _are_answers(top: list[Line]) -> bool:
    """Lines such as "Yes, he did" and "I said, no" are prose, although they split into labels."""
    with_commas = [line for _, line in top if "," in line]
    return 2 * sum(bool(_ANSWER.search(line)) for line in with_commas) >= len(with_commas)


def _is_starred_line(cells: list[str]) -> bool:
    """Such a line belongs to a list, in which "Yes, he did" is no label and sentence."""
    return cells[0].startswith("*") and all(as_label(cell) is None for cell in cells)

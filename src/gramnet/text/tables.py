"""Files with columns: CSV, TSV and JSON. Each column that is read has a role.

The roles are those of the `data.*_column` keys: sentence, label, good, bad, count, group and item.
A column of labels whose name says that 1 is bad, such as has_error, also has the role "flag".
"""

import csv
import io
import json
import re
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gramnet.errors import InputError
from gramnet.text.labels import meaning_of, meanings_of

Line = tuple[int, str]  # its number, and its text
Cells = tuple[int, list[Any]]  # its first line's number, and all its cells
Layout = dict[str, int]  # each role's column

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
TOP_LINES = 50  # A file's form is told from this many lines that aren't blank.
NUMBER = re.compile(r"[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?")
LANGUAGE_MODEL_HINT = "experiment=language_model learns from strings without labels"
_PAIR_HINT = "for minimal pairs, set data.good_column and data.bad_column"

_NOUN = "(?:sentences?|sent|sen|text|string|example)"
_GOOD = "(?:good|grammatical|gram|acceptable|correct|well_?formed)"
_BAD = "(?:bad|ungrammatical|ungram|unacceptable|incorrect|wrong|ill_?formed)"
# For each role, the usual names of its column. A later pattern counts only if no earlier one fits.
_USUAL_NAMES = {
    "sentence": ["sentences?|text|string"],
    "label": ["labels?|acceptable|acceptability|grammatical|grammaticality"],
    "good": ["sentence_good", f"{_NOUN}_?{_GOOD}|{_GOOD}(?:_?{_NOUN})?"],
    "bad": ["sentence_bad", f"{_NOUN}_?{_BAD}|{_BAD}(?:_?{_NOUN})?"],
    "count": ["counts?|freq|frequency|freq_?count|occurrences"],
}
# The roles beside a row's sentences, and the field of `Row` that each fills.
_DETAILS = {"label": "label", "count": "count", "group": "report_group", "item": "item"}
_WORD_COLUMN = "words?|form|word_?form"  # the sentence column of a frequency list
_FLAG_COLUMN = re.compile(
    rf"(?:is|has)?_?(?:{_BAD}|no[nt]_?{_GOOD}|invalid|errors?|violation|starred|rejected)"
    rf"(?:_?(?:{_NOUN}|flag|label))?"
)
_MAY_BE_COUNTS = re.compile(r"count(?!r|y)|freq|weight|^n$|^tokens$")
_HIGHEST_RATING = 10
_QUOTED_TAB_CELL = re.compile(r'(?<![^\t\n]) *"(?:[^"\t]|"")*+"(?![^\t\n])')
_MARKDOWN_RULE = re.compile(r"[ :|]*+--[-: ]*+\|[-: |]*+")
_OPEN_CELL = re.compile(r'"(?:[^"]++|"")*+')


class LineError(Exception):
    """A fault in one line. The reader adds the file's name."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


@dataclass(slots=True)
class Row:
    """One sentence of a file. Its cells are as written, until `reading.py` tidies them in place."""

    line: int  # where it starts
    sentence: Any  # text, or a list of symbols
    label: str = "True"  # A file without labels has only good sentences.
    count: Any = None  # None without such a column, as are the next two
    report_group: str | None = None
    item: str | None = None  # The two rows of a minimal pair share it.
    path: str | Path = ""  # `reading.py` adds this and the next.
    meaning: bool | None = None  # whether the label means good; None if it means neither

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line}"


class FileRows(NamedTuple):
    """What the reader of any format finds."""

    rows: list[Row]
    form: str  # completes "Read FILE as ..."
    has_labels: bool = False
    are_flags: bool = False  # The labels say whether a sentence is bad.


def quoted(value: object) -> str:
    """A value for a message, cut short."""
    shown = repr(value)
    return shown if len(shown) <= 80 else f"{shown[:77]}..."


def cell_text(cell: object) -> str:
    """A cell that is missing, or JSON's null, is blank."""
    return "" if cell is None else str(cell).strip()


@dataclass(frozen=True)
class Columns:
    """Finds the roles' columns in a header, by the names that the user gave or by usual ones."""

    given: dict[str, str]  # by role
    needs_labels: bool

    def __post_init__(self) -> None:
        names = {role: _plain(name) for role, name in self.given.items()}
        for one, other in (("sentence", "label"), ("good", "bad")):
            if one in names and names[one] == names.get(other):
                raise InputError(f"data.{one}_column and data.{other}_column name the same column")
        if self._names_a_pair and names.keys() & {"sentence", "label"}:
            raise InputError(
                "data.good_column and data.bad_column name a minimal pair, which has no use for "
                "data.sentence_column or data.label_column"
            )

    @property
    def chosen(self) -> bool:
        """Whether the user named a column of sentences or of labels."""
        return bool(self.given.keys() & {"sentence", "label", "good", "bad"})

    @property
    def _names_a_pair(self) -> bool:
        return bool(self.given.keys() & {"good", "bad"})

    def places(self, names: Sequence[str]) -> dict[str, list[int]]:
        """For each role that any of these names could have, the columns."""
        plain = [_plain(name) for name in names]
        given = {role: _plain(name) for role, name in self.given.items()}
        taken = {name for role, name in given.items() if role in _USUAL_NAMES}
        free = [(at, name) for at, name in enumerate(plain) if name not in taken]

        def usual(*patterns: str) -> list[int]:
            fits = ([at for at, name in free if re.fullmatch(each, name)] for each in patterns)
            return next(filter(None, fits), [])

        found = {role: usual(*patterns) for role, patterns in _USUAL_NAMES.items()}
        for role, wanted in given.items():
            found[role] = [at for at, name in enumerate(plain) if name == wanted]
        if "sentence" not in given and (found["count"] or any(map(_MAY_BE_COUNTS.search, plain))):
            found["sentence"] = found["sentence"] or usual(_WORD_COLUMN)
        return {role: columns for role, columns in found.items() if columns}

    def roles(self, names: Sequence[str]) -> list[str]:
        """The roles in which these columns make a table. Empty if they lack one that is needed."""
        found = self.places(names).keys()
        count = ["count"] if "count" in found and not self.needs_labels else []
        if {"sentence", "label"} <= found and not self._names_a_pair:
            return ["sentence", "label", *count]
        if {"good", "bad"} <= found and (self._names_a_pair or not self.chosen):
            return ["good", "bad"]
        if "sentence" not in found or self.needs_labels or {"label", "good", "bad"} & {*self.given}:
            return []
        return ["sentence", *count]

    def layout(self, names: Sequence[str], line: int, body: Sequence[Cells]) -> Layout:
        """Each role's column in the rows under these names. A table with doubts is refused."""
        if not (roles := self.roles(names)):
            raise self.missing(names, line)
        found = self.places(names)
        for role in roles:
            if len(found[role]) > 1:
                what = f"{role} sentence" if role in ("good", "bad") else role
                raise LineError(
                    line,
                    f"{' and '.join(quoted(names[at]) for at in found[role])} could each be the "
                    f"{what}: rename one, or choose with data.{role}_column",
                )
        for role in sorted(self.given.keys() & {"count", "group", "item"}):
            if len(found.get(role, ())) == 1:
                roles.append(role)
            elif (role, self.given[role].lower()) != ("count", "none"):
                among = ", ".join(map(quoted, names[:12]))
                raise LineError(
                    line, f"data.{role}_column={self.given[role]} must be exactly one of {among}"
                )
        if "count" in roles and (self.needs_labels or "good" in roles):
            raise LineError(line, "data.count_column is for a language model's single sentences")
        layout = {role: found[role][0] for role in roles}
        if "label" in layout and _FLAG_COLUMN.fullmatch(_plain(names[layout["label"]])):
            layout["flag"] = layout["label"]
        self._refuse_other_readings(layout, names, line, body)
        return layout

    def _refuse_other_readings(
        self, layout: Layout, names: Sequence[str], line: int, body: Sequence[Cells]
    ) -> None:
        """Refuse a table whose cells suggest other roles than its header does."""

        def cells(column: int) -> Iterator[str]:
            return (cell_text(row[column]) for _, row in body)

        def are_labels(column: int) -> bool:
            # A doubtful judgement, such as ??, may stand among them.
            meanings = meanings_of(cell for cell in cells(column) if cell.strip("?#%") or not cell)
            return False in meanings and None not in meanings

        # Columns called just "good" and "bad" may hold votes on a sentence in another column.
        if "good" in layout and body and not self.chosen:
            sides = layout["good"], layout["bad"]
            may_be_votes = re.fullmatch(_GOOD, _plain(names[sides[0]]))
            votes = (re.fullmatch(r"[\d.,%]+", cell) for at in sides for cell in cells(at))
            if may_be_votes and (all(votes) or any(map(are_labels, sides))):
                raise LineError(line, f"the good and bad columns hold no sentences; {_PAIR_HINT}")
        if self.needs_labels or "good" in layout:
            return
        # A language model must not pass over a column of labels, or of counts.
        for at, name in [each for each in enumerate(names) if each[0] not in layout.values()]:
            if "label" not in layout and not self.chosen and are_labels(at):
                raise LineError(
                    line,
                    f"column {at + 1} seems to hold labels: name it with data.label_column, or "
                    "set data.sentence_column to take every sentence",
                )
            lacks_counts = "count" not in layout and "count" not in self.given
            numbers = [*filter(None, cells(at))] if lacks_counts else []
            is_named = _MAY_BE_COUNTS.search(_plain(name)) and any(map(NUMBER.match, numbers))
            if is_named or are_counts(numbers):
                raise LineError(
                    line,
                    f"{quoted(name)} may say how often each sentence comes: if so, name it with "
                    "data.count_column; if not, set data.count_column=none",
                )

    def missing(self, names: Sequence[str], line: int) -> LineError:
        """The error for a header that lacks a column."""
        found = self.places(names)
        if self._names_a_pair:
            role = "bad" if "good" in found else "good"
        else:
            role = "label" if "sentence" in found else "sentence"
        among = f"among {', '.join(map(quoted, names[:12]))}"
        if role in self.given:
            name = quoted(self.given[role])
            return LineError(line, f"no column {name} (data.{role}_column) {among}")
        hints = [f"set data.{role}_column"]
        hints += [_PAIR_HINT] if not self.chosen else []
        hints += [LANGUAGE_MODEL_HINT] if role == "label" and self.needs_labels else []
        return LineError(line, f"no {role} column {among}: {'; '.join(hints)}")


def are_counts(numbers: list[str]) -> bool:
    """Counts are whole, and a few are far above the rest. Ratings, ranks, years and ids are not."""
    counts = [int(number) for number in numbers if re.fullmatch("[0-9]{1,18}", number)]
    return (
        2 * len(counts) > len(numbers)
        and max(counts) > _HIGHEST_RATING
        and statistics.fmean(counts) > 2 * statistics.median(counts)
    )


def _plain(name: str) -> str:
    """A column's name without case or decoration: "# My Text:" gives "my_text"."""
    composed = unicodedata.normalize("NFC", name)
    return re.sub(r"[\s_-]+", "_", composed.strip(' \t\xa0\ufeff"#*?:').casefold())


def _described(layout: Layout, names: Sequence[str]) -> str:
    nouns = {"good": "good sentences", "bad": "bad ones", "flag": "1 or yes for bad"}
    return ", ".join(f"{nouns.get(role, f'{role}s')} in {names[at]}" for role, at in layout.items())


def _table(records: Sequence[tuple[Cells, Layout]], form: str) -> FileRows:
    """A row for each sentence in the cells, and so two for a minimal pair."""
    rows, roles = [], records[0][1] if records else {}
    has_labels = "label" in roles or "good" in roles
    for (line, cells), layout in records:
        if ("label" in layout or "good" in layout) != has_labels:
            raise LineError(line, "some objects have a label and some have none")
        own: dict[str, Any] = {
            _DETAILS[role]: cell_text(cells[at]) for role, at in layout.items() if role in _DETAILS
        }
        if "sentence" in layout:
            rows.append(Row(line, cells[layout["sentence"]], **own))
            continue
        good, bad = cells[layout["good"]], cells[layout["bad"]]
        if [] in (good, bad) or not (cell_text(good) and cell_text(bad)):
            raise LineError(line, "a pair needs both of its sentences")
        own.setdefault("item", cell_text(good))
        rows += Row(line, good, "True", **own), Row(line, bad, "False", **own)
    return FileRows(rows, form, has_labels, "flag" in roles)


def read_json(text: str, columns: Columns) -> FileRows:
    """JSON Lines, or one array of objects or of sentences. An object's keys are its header."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    between = re.compile(r"[\s,\ufeff]*")
    array = re.fullmatch(r"\s*\[(.*)\]\s*", text, re.DOTALL)
    position, end = array.span(1) if array else (0, len(text))
    records: list[tuple[tuple[str, ...], Cells]] = []
    bodies: dict[tuple[str, ...], list[Cells]] = defaultdict(list)
    line, start = 1, 0
    while (gap := between.match(text, position)) and gap.end() < end:
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            record, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise LineError(line, f"not valid JSON: {getattr(error, 'msg', error)}") from error
        if array and isinstance(record, str | list):
            record = {"sentence": record}
        if not isinstance(record, dict):
            raise LineError(line, 'expected an object such as {"sentence": "...", "label": 1}')
        keys, cells = tuple(record), (line, list(record.values()))
        records.append((keys, cells))
        bodies[keys].append(cells)
    layouts = {keys: columns.layout(keys, body[0][0], body) for keys, body in bodies.items()}
    forms = {_described(layout, [*map(quoted, keys)]): None for keys, layout in layouts.items()}
    laid_out = [(cells, layouts[keys]) for keys, cells in records]
    used = (cells[at] for (_, cells), layout in laid_out for at in layout.values())
    if len(records) == 1 and not array and all(isinstance(cell, list) for cell in used):
        raise LineError(
            line,
            "the list may be a whole column, or one sentence's symbols: write an object for each "
            "sentence, or put [ ] around this one",
        )
    return _table(laid_out, f"{'a JSON array' if array else 'JSON Lines'} ({'; or '.join(forms)})")


def _without_repeats(members: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(members)
    if len(record) < len(members):
        name = Counter(name for name, _ in members).most_common(1)[0][0]
        raise ValueError(f"an object holds {quoted(name)} twice")
    return record


def read_with_header(lines: list[Line], columns: Columns) -> FileRows | None:
    """A table of several columns, under a header and any title. None if no line is a header."""
    for place, (number, line) in enumerate(lines[:TOP_LINES]):
        for separator in SEPARATORS:
            names = cells_of(line, separator)
            if not (roles := columns.roles(names)):
                continue
            if _has_row_names(lines[place + 1 : place + TOP_LINES], separator, len(names)):
                names.insert(0, "")
            if len(names) < 2:
                continue
            # "text,grammatical" may be a row of data, and ", text," a piece of prose. Such a line
            # is no header if rows as wide stand above it, or if it holds a number or running text.
            is_certain = len(roles) > 1 and all(meaning_of(name) is None for name in names)
            wide = [each for each in lines[:place] if _is_row(each[1], separator, len(names))]
            has_number = not columns.chosen and any(map(NUMBER.fullmatch, names))
            is_text = _is_prose(line) or (place > 0 and f"{separator} " in line)
            if not is_certain and (wide or has_number or is_text):
                continue
            rows = _split_rows(lines[place + 1 :], separator, len(names), "good" not in roles)
            body = [row for row in rows if row[1] != names]  # Joined files repeat their header.
            layout = columns.layout(names, number, body)
            labels = {row[layout["label"]] for _, row in body} if "label" in layout else set()
            for above, title in wide:
                if _has_a_label(cells_of(title, separator), labels):
                    raise LineError(
                        above, f"a row with a label stands above line {number}'s header"
                    )
            where = f", with its header on line {number}" if number > 1 else ""
            described = _described(layout, [quoted(name.strip()) for name in names])
            form = f"a table separated by {SEPARATORS[separator]}{where} ({described})"
            return _table([(row, layout) for row in body], form)
    return None


def _has_row_names(body: list[Line], separator: str, width: int) -> bool:
    """R's write.table starts each row with its number, which has no name in the header."""
    return len(body) > 1 and all(
        re.match(rf'(?:"\d+"|{count}){re.escape(separator)}(?! )', line)
        and len(cells_of(line, separator)) == width + 1
        for count, (_, line) in enumerate(body, 1)
    )


def refuse_incomplete_header(lines: list[Line], columns: Columns) -> None:
    """Say what a header lacks, if the first row of several cells has a column's usual name."""
    for separator in SEPARATORS:
        rows = (each for each in lines[:TOP_LINES] if _is_row(each[1], separator))
        number, line = next(rows, (0, ""))
        names = cells_of(line, separator)
        words = [name for name in names if meaning_of(name) is None]
        is_named = columns.places(words) or Columns({}, True).places(words)
        is_counted_word = len(names) == 2 and NUMBER.fullmatch(names[1])  # as in "text,55"
        if is_named and not (_is_prose(line) or is_counted_word):
            raise columns.missing(names, number)


def read_without_header(lines: list[Line], separator: str, layout: Layout) -> FileRows:
    """A table whose layout was told from its cells."""
    width = max(layout.values()) + 1
    described = _described(layout, [f"column {at + 1}" for at in range(width)])
    return _table(
        [(row, layout) for row in _split_rows(lines, separator, width)],
        f"a table separated by {SEPARATORS[separator]}, without a header ({described})",
    )


def unquoted(lines: list[Line]) -> Iterator[Line]:
    """Undo a spreadsheet's quotes in one column. Other quotes and commas belong to the sentence."""
    rest = iter(lines)
    for number, line in rest:
        cell = line.strip()
        while _OPEN_CELL.fullmatch(cell):
            following = next(rest, None)
            if following is None or len(cell) > csv.field_size_limit():
                raise LineError(number, "a quote opens here, and no row ends by closing it")
            cell += f" {following[1].strip()}"
        if cell.endswith('"') and _OPEN_CELL.fullmatch(cell[:-1]):
            cell = cell[1:-1].replace('""', '"')
        elif cell != line.strip():
            raise LineError(number, "a quote opens here, and no row ends by closing it")
        yield number, cell


def cells_of(line: str, separator: str) -> list[str]:
    """Split one line leniently, to see what kind of line it is."""
    if separator == "\t":
        return [cell.strip('"') for cell in line.split("\t")]
    line = line[: csv.field_size_limit() - 1]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _is_row(line: str, separator: str, width: int | None = None) -> bool:
    """Whether the line fills several cells, which a title doesn't."""
    cells = cells_of(line, separator)
    return sum(map(bool, cells)) > 1 and width in (None, len(cells)) and f"{separator} " not in line


def _is_prose(line: str) -> bool:
    """Whether the line's commas or semicolons are those of running text."""
    pieces = re.split("[,;] ", line.strip())
    is_long = any(piece.count(" ") > 2 for piece in pieces)
    return len(pieces) > 1 and "\t" not in line and (is_long or pieces[-1].endswith((*".,;!",)))


def _split_rows(
    lines: list[Line], separator: str, width: int, one_text: bool = True
) -> Iterator[Cells]:
    """Each row that isn't blank, with `width` cells. `one_text`: a row has just one sentence."""
    body = "\n".join(line for _, line in lines)
    # Spreadsheets quote cells in TSV too. One quote that they would not write makes all literal.
    is_literal = separator == "\t" and '"' in _QUOTED_TAB_CELL.sub("", body)
    reader = csv.reader(
        io.StringIO(body),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if is_literal else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    start = 0  # the next row's place in `lines`
    values: set[str] = set()  # of all cells
    broken: list[tuple[int, str]] = []  # the cells with a line break and a separator
    try:
        for cells in reader:
            (number, line), start = lines[start], reader.line_num
            values.update(cells)
            broken += [(number, cell) for cell in cells if "\n" in cell and separator in cell]
            if not "".join(cells).strip() or _MARKDOWN_RULE.fullmatch(line):
                continue
            if len(cells) > width and "".join(cells[width:]).strip():
                # A comma typed inside a sentence has a space after it; one between cells has none.
                typed = re.split(rf"{re.escape(separator)}(?! )", line)
                if separator not in ",;" or len(typed) != width or not one_text:
                    raise LineError(
                        number,
                        f"{len(cells)} cells where {width} are expected: put a sentence that "
                        f"holds {separator!r} in quotes",
                    )
                cells = typed
            yield number, [*cells, *[None] * width][:width]  # None, since "" is the empty string
    except csv.Error as error:
        raise LineError(
            lines[start][0],
            f"a quote is misplaced or a cell is too long ({error}): put the whole sentence in "
            'quotes, and write "" for each quote inside it',
        ) from error
    for number, cell in broken:  # Two stray quotes make one cell of the rows between them.
        if _has_a_label(re.split(rf"[\n{separator}]", cell), values):
            raise LineError(number, "a quote opens here and closes in a later row")


def _has_a_label(cells: list[str], labels: Set[str]) -> bool:
    """Whether a cell is one of these labels, or means good or bad."""
    return any(x in labels or meaning_of(x) is not None for x in map(str.strip, cells) if x)

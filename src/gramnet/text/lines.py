"""Files without a table's header: plain lines, starred lists, counts, and competitions' formats.

Such a file is read in the format that `data.format` names, or else in the only one that it fits.
"""

import re
import statistics
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gramnet.text.examples import starting_with
from gramnet.text.labels import MARKED, MARKS, STARS, meanings_of
from gramnet.text.tables import (
    LANGUAGE_MODEL_HINT,
    NUMBER,
    SEPARATORS,
    TOP_LINES,
    Columns,
    FileRows,
    Layout,
    Line,
    LineError,
    Row,
    are_counts,
    cell_text,
    cells_of,
    quoted,
    read_without_header,
    unquoted,
)

PROSE = re.compile(r"[^\W\d]{2}[.?!]$")
_HOW_TO_LABEL = "give a table with the header sentence,label, or put * before each bad sentence"
# With fewer stars than the first share of its lines, a file seems not to mark its bad sentences.
# With the second share, it surely does.
_FEW_STARS, _MANY_STARS = 0.01, 0.2
_WORD = r"[^\W\d]{2}"
_COLA = {"sentence": 3, "label": 1}

# FlexFringe declares attributes after a colon: the strings' after the count, the symbols' last.
_SIZES = re.compile(r"\s*(\d{1,12})(:\S*)?\s+\d+(:\S*)?\s*")
_ATTRIBUTES = re.compile(r"(?<=\S)[:/]\S*")
_SIGNED = re.compile(r"\s*(?P<label>[-+?])(?:\s+(?P<sentence>.*))?", re.DOTALL)
_COUNT_LAST = re.compile(rf"\s*(?P<sentence>.*\S)\s(?P<count>{NUMBER.pattern})\s*")
_COUNT_FIRST = re.compile(rf"\s*+(?P<count>{NUMBER.pattern})\s+(?P<sentence>\S.*)")

# A number, perhaps in R's quotes, or fastText's label.
_NUMBER_OR_LABEL = re.compile(rf'"?[-+]?{NUMBER.pattern}%?"?|__label__.*')
_PLAIN_STARS = str.maketrans(dict.fromkeys(STARS, "*"))
# Such as "Ungrammatical:" or "== Good examples ==". A bare "good" or "*bad" may be a sentence.
_LABEL_HEADING = re.compile(
    r"""(?-i:(?!\s*\*?[a-z]{3,5}\s*$)) [\W\d_]{0,60}+ (?:(?:the|section|part|label)[\W\d]{1,9})?
    (?: (?P<good>grammatical|acceptable|good|correct|positives?|valid|accepted|well.?formed)
      | ungrammatical|unacceptable|bad|incorrect|wrong|negatives?|invalid|rejected|ill.?formed
      | non.?grammatical|not\ (?:grammatical|acceptable)|errors|erroneous)
    (?:\ (?:sentences?|examples?|strings?|items?|ones|samples?|data|set|cases))?
    (?:[^\w.!?]|[\d_]){0,80}+""",
    re.IGNORECASE | re.VERBOSE,
)
_COMMENT = re.compile(r"\s*#+(\s|$)")
_OTHER_HEADING = re.compile(
    r"\s*+(?:[^\W\d]{2,}+(?: \w++){0,3}:|\[[^\W\d]{2}[\w ]*+\]|==.*\w.*==)\s*"
)


def read_lines(lines: list[Line], format: str | None, needs_labels: bool, is_csv: bool) -> FileRows:
    """Read a file without a header. `is_csv`: its name says that a spreadsheet may have made it."""
    chosen = format or _only_format(lines, needs_labels, is_csv)
    if read_columns := FORMATS[chosen].read_columns:
        return read_columns(lines)
    table = _read_plain(lines, is_csv, "plain text, a sentence a line")
    return with_stars_read(table, format, chosen == "starred")


def _only_format(lines: list[Line], needs_labels: bool, is_csv: bool) -> str:
    """The format that the lines fit. If they fit two, refuse them."""
    first, top = lines[0][0], [line for _, line in lines[:TOP_LINES]]
    if not needs_labels and (separator := _counts_separator(lines)):
        numbers = ["".join(cells_of(line, separator)[1:]).strip() for _, line in lines]
        if are_counts(numbers):
            return "counts"
        if None in meanings_of(filter(None, numbers)):
            raise _unnamed_columns(first)
    if _labelled_table(lines, is_csv):
        return "labels"
    signs = [match["label"] for line in top if (match := _SIGNED.fullmatch(line))]
    if 10 * len(signs) >= 9 * len(top) and set(signs) != {"-"}:  # Dashes alone are bullets.
        if needs_labels or set(signs) == {"?"}:
            return "stamina"
        raise _two_readings(first, "stamina", "lines")
    words = [line.split() for line in top]
    has_lengths = any(all(_has_length(each[skip:]) for each in words) for skip in (0, 1))
    if has_lengths and len({*map(len, words)}) > 2:
        raise LineError(
            first,
            "each string follows its length, but the header is missing: start the file with the "
            "number of strings and the alphabet's size, or to keep the numbers as symbols, set "
            "data.format=lines",
        )
    return _starred_or_refused(lines) if needs_labels else _plain_or_refused(lines, is_csv)


def _starred_or_refused(lines: list[Line]) -> str:
    """A classifier needs labels, and stars are the last place where they could be."""
    starred = [number for number, line in lines if "*" in _parted(line)["mark"]]
    if not starred:
        _refuse_sections(lines)
        where = f"no labels found in {quoted(lines[0][1])} or below"
        raise LineError(lines[0][0], f"{where}: {_HOW_TO_LABEL}; {LANGUAGE_MODEL_HINT}")
    if len(starred) < _FEW_STARS * len(lines):
        raise LineError(
            starred[0],
            f"only {len(starred)} of {len(lines):,} lines are starred: if all the others are "
            "good, set data.format=starred; if not, give a table with the header sentence,label",
        )
    return "starred"


def _plain_or_refused(lines: list[Line], is_csv: bool) -> str:
    """For a language model, lines are plain text unless they are numbered, or have columns."""
    top = [line.strip(" ") for _, line in lines[:TOP_LINES]]
    numbered = [m for m in map(_parted, top) if m["number"] and re.search(_WORD, m["sentence"])]
    if 2 * len(numbered) > len(top) > 1:
        return "starred"
    if len(starting_with(STARS, top)) < max(2, _MANY_STARS * len(top)):
        _refuse_sections(lines)
    # A comma or semicolon that was typed in a sentence has a space after it.
    widths = [
        [sum(map(bool, cells_of(re.sub("[,;] ", " ", line), separator))) for line in top]
        for separator in (SEPARATORS if is_csv else "\t")
    ]
    if _has_number_column(top) or any(statistics.median_low(each) > 1 for each in widths):
        raise _unnamed_columns(lines[0][0])
    return "lines"


def _unnamed_columns(line: int) -> LineError:
    return LineError(
        line,
        "the lines have columns, but no sentence column is named: save them as a table whose "
        f"header calls one 'sentence', or choose {_choices('counts', 'lines')}",
    )


def _has_number_column(lines: Sequence[str]) -> bool:
    """Whether most lines have a number at one place, and a word at another.

    In a language whose symbols are numbers, no place has words.
    """
    rows = [re.split(r"\s+|[,;|](?!\s)", line.strip()) for line in lines]
    columns = [[row[at] for row in rows if -len(row) <= at < len(row)] for at in range(-3, 3)]
    numbers = max(sum(bool(_NUMBER_OR_LABEL.fullmatch(x)) for x in column) for column in columns)
    words = max(sum(any(map(str.isalpha, x)) for x in column) for column in columns)
    return 3 * min(numbers, words) >= 2 * len(rows) and numbers > 1


def _choices(*formats: str) -> str:
    return " or ".join(f"data.format={name} ({FORMATS[name].meaning})" for name in formats)


def _two_readings(line: int, *formats: str) -> LineError:
    return LineError(line, f"the file can be read in two ways: choose {_choices(*formats)}")


def _read_plain(lines: list[Line], is_csv: bool, form: str) -> FileRows:
    return FileRows([Row(*line) for line in (unquoted(lines) if is_csv else lines)], form)


def read_one_column(
    lines: list[Line], columns: Columns, format: str | None, is_csv: bool
) -> FileRows | None:
    """The lines under a lone header, such as `sentence`, are whole sentences, tabs and all."""
    top = lines[: TOP_LINES if is_csv else 1]  # A spreadsheet may have a title above its header.
    named = (
        at for at, (_, x) in enumerate(top) if "sentence" in columns.places([x]) and "*" not in x
    )
    place = next(named, None)
    number, header = lines[place or 0]
    if place is None or (place > 0 and "sentence" not in columns.given):
        name = header.strip(' "')  # A spreadsheet's lone word may be a header of any name.
        is_doubtful = is_csv and re.fullmatch(r"\w+", name)
        if is_doubtful and not (format or columns.chosen or columns.needs_labels):
            raise LineError(
                number,
                f"{quoted(name)} may be the header or a sentence: set data.sentence_column="
                f"{name} to read only the lines under it, or data.format=lines",
            )
        return None
    body, needs_stars = lines[place + 1 :], not columns.roles([header])
    form = f"one column, under the header {quoted(header)} on line {number}"
    table = _read_plain(body, is_csv, form)
    wants_column = columns.given.keys() & {"label", "good", "bad"}
    if needs_stars and (wants_column or not any("*" in line for _, line in body)):
        raise columns.missing([header], number)
    return with_stars_read(table, format, needs_stars)


def with_stars_read(table: FileRows, format: str | None, is_starred: bool = False) -> FileRows:
    """Sentences without labels, in a file of any form, get them from any stars that they have.

    `is_starred`: they are known to be a linguist's list.
    """
    if format == "lines" or table.has_labels:
        return table
    if not is_starred and format != "starred":
        starred = starting_with(STARS, [row.sentence for row in table.rows])
        if not starred or len(starred) < _FEW_STARS * len(table.rows):
            return table
        # A star before a space is as likely a bullet.
        sure = sum(not match["sentence"][0].isspace() for match in starred.values())
        if sure < max(2, _MANY_STARS * len(table.rows)):
            raise _two_readings(table.rows[min(starred)].line, "starred", "lines")
    return _read_starred(table, is_named=format == "starred")


def _read_labels(lines: list[Line]) -> FileRows:
    if table := _labelled_table(lines, is_csv=True):
        return read_without_header(lines, *table)
    raise LineError(lines[0][0], "data.format=labels, but no column holds labels")


def _labelled_table(lines: list[Line], is_csv: bool) -> tuple[str, Layout] | None:
    """The separator and layout of CoLA's four columns, or of a sentence and a label."""
    for separator in SEPARATORS:
        # In "Yes, he did" and "I said, no", the comma is the sentence's own.
        answer = rf"^\s*[^\W\d]+{re.escape(separator)} |{re.escape(separator)} [^\W\d]+\s*$"
        top = [line for _, line in lines[:TOP_LINES] if line.strip(f"{separator} ")]
        rows = [cells_of(x, separator) for x in top if is_csv or not re.search(answer, x)]
        layouts = [_COLA, {"sentence": 0, "label": 1}, {"sentence": 1, "label": 0}]
        labels = [_labels_in(rows, layout) for layout in layouts]  # The layout with most wins.
        best = max(labels, key=len)
        if 2 * len(best) < len(top) or not best:
            continue
        if len(best) == len(labels[1]) == len(labels[2]):
            raise LineError(
                lines[0][0],
                "either column could hold the labels: add a header, such as sentence,label",
            )
        # In a header, "ok" or "grammatical" stands above labels that are spelled another way.
        meanings = dict(zip(best, meanings_of(best), strict=True))
        same = {label for label in best[1:] if meanings[label] == meanings[best[0]]}
        layout = layouts[labels.index(best)]
        is_word_above = best[0].isalpha() and same and best[0] not in same
        is_header = is_word_above or (all(rows[0][:2]) and not _labels_in(rows[:1], layout))
        if is_header and len(rows[0]) > 1:
            raise LineError(
                lines[0][0],
                f"no sentence column among {', '.join(map(quoted, rows[0][:4]))}: if this line is "
                "a header, name its columns with data.sentence_column and data.label_column; if "
                "not, write its label as the others are",
            )
        return separator, layout
    return None


def _labels_in(rows: list[list[str]], layout: Layout) -> list[str]:
    """The labels of the rows that fit the layout. CoLA's third column has the author's mark."""
    width = max(layout.values()) + 1
    labels = [
        row[layout["label"]].strip().lower()
        for row in rows
        if len(row) >= width
        and not "".join(row[width:]).strip()
        and (layout != _COLA or not row[2].strip(f"{MARKS} "))
    ]
    meanings = zip(labels, meanings_of(labels), strict=True)
    return [label for label, meaning in meanings if meaning is not None]


def _counts_separator(lines: list[Line], column: int = 1) -> str | None:
    """The separator by which the first lines all have two cells, with a number in `column`."""
    for separator in SEPARATORS:
        top = (line.rstrip(f"{separator} ") for _, line in lines[:TOP_LINES])
        rows = [cells_of(line, separator) for line in top if line]
        if rows and all(len(row) == 2 and NUMBER.fullmatch(row[column].strip()) for row in rows):
            return separator
    return None


def _read_counts(lines: list[Line]) -> FileRows:
    for column in (1, 0):
        if separator := _counts_separator(lines, column):
            return read_without_header(lines, separator, {"sentence": 1 - column, "count": column})
    is_last = all(_COUNT_LAST.fullmatch(line) for _, line in lines[:TOP_LINES])
    pattern = _COUNT_LAST if is_last or not _COUNT_FIRST.fullmatch(lines[0][1]) else _COUNT_FIRST
    rows = _matching(lines, pattern, "a sentence and its count")
    if _has_number_column([row.sentence for row in rows[:TOP_LINES]]):
        raise LineError(
            lines[0][0], "two columns of numbers: save the file as a table with a header"
        )
    return FileRows(rows, "sentences with counts")


def _read_stamina(lines: list[Line]) -> FileRows:
    """`+` or `-`, then the symbols. StaMinA's test strings have `?` instead."""
    rows = _matching(lines, _SIGNED, "+ or -, then the symbols")
    return _with_known_labels(rows, "StaMinA's format", unknown="?")


def _matching(lines: list[Line], pattern: re.Pattern[str], expected: str) -> list[Row]:
    """The pattern's groups are named for a `Row`'s cells."""
    rows = []
    for number, line in lines:
        if not (match := pattern.fullmatch(line)):
            raise LineError(number, f"expected {expected}")
        cells: dict[str, Any] = match.groupdict("")
        rows.append(Row(number, **cells))
    return rows


def read_competition(lines: list[Line], format: str | None, name: str) -> FileRows | None:
    """Abbadingo's or PAutomaC's file, which starts `count alphabet-size`. None for any other."""
    (first, header), body = lines[0], lines[1:]
    is_named = name.endswith(".abbadingo")
    if not (sizes := _SIZES.fullmatch(header)):
        if is_named:
            raise LineError(first, "an Abbadingo file starts with: count alphabet-size")
        return None
    has_attributes, count = bool(sizes[2] or sizes[3]), int(sizes[1])
    words = [(_ATTRIBUTES.sub("", x) if has_attributes else x).split() for _, x in body]
    top = words[:TOP_LINES]
    labelled = sum(_has_length(each[1:]) for each in top)
    unlabelled = sum(map(_has_length, top))
    fits = 2 * max(labelled, unlabelled) >= len(top) > 0
    if not (is_named or (fits and (count == len(body) or (format is None and len(body) > 1)))):
        return None
    if count != len(body):
        raise LineError(first, f"the header counts {count:,} strings; the file has {len(body):,}")
    # A line such as `2 1 0` fits both formats, but 2 is no label.
    has_labels = labelled >= unlabelled and not (
        unlabelled == len(top) and any(len(each) > 2 for each in top)
    )
    if has_labels and unlabelled == len(top) > 0 and not is_named:
        raise LineError(body[0][0], "each line could start with a label, or with a length")
    rows: list[Row] = []
    for (number, _), each in zip(body, words, strict=True):
        length, *symbols = each[has_labels:] or [""]
        if length != str(len(symbols)):
            cause = f"the length is given as {quoted(length)}, but it is {len(symbols)}"
            raise LineError(number, cause)
        rows.append(Row(number, " ".join(symbols), each[0] if has_labels else "-1"))
    form = "Abbadingo's format" if has_labels else "PAutomaC's and SPiCe's format"
    form += ", without FlexFringe's attributes" if has_attributes else ""
    return _with_known_labels(rows, form, unknown="-1")


def _has_length(words: list[str]) -> bool:
    """Whether the first word is the number of the others."""
    return words[:1] == [str(len(words) - 1)]


def _with_known_labels(rows: list[Row], form: str, unknown: str) -> FileRows:
    """A file whose every label is the mark for unknown has no labels."""
    unlabelled = [row for row in rows if row.label == unknown]
    if len(unlabelled) == len(rows):
        return FileRows([Row(row.line, row.sentence) for row in rows], form)
    if unlabelled:
        cause = f"label {unknown!r} means unknown, but other strings have labels"
        raise LineError(unlabelled[0].line, cause)
    return FileRows(rows, form, has_labels=True)


def _read_starred(table: FileRows, is_named: bool) -> FileRows:
    """A linguist's list. `is_named`: the user said so, and so no line is a doubtful heading."""
    examples = [_parted(cell_text(row.sentence)) for row in table.rows]
    is_numbered = 2 * sum(bool(match["number"]) for match in examples) > len(examples)
    rows, section = [], None
    for row, match in zip(table.rows, examples, strict=True):
        line, mark, sentence = match.string, match["mark"], match["sentence"]
        if heading := _LABEL_HEADING.fullmatch(line):
            section = row.line, heading
        elif not _COMMENT.match(line):
            if section and bool(section[1]["good"]) == bool(mark):
                raise _section_error(*section)
            _check_marks(row.line, mark, sentence)
            lacks_number = is_numbered and not (match["number"] or mark or PROSE.search(sentence))
            if not is_named and (lacks_number or _OTHER_HEADING.fullmatch(line)):
                raise LineError(
                    row.line,
                    f"{quoted(line.strip())} may be a heading or a good sentence: start a heading "
                    "with # and a space, or set data.format=starred to take it as a sentence",
                )
            row.sentence, row.label = sentence, str(not mark)
            rows.append(row)
    skipped = len(examples) - len(rows)
    remarks = {
        ", without the numbers": is_numbered,
        ", with * before each bad one": any(row.label == "False" for row in rows),
        f" (comments and headings: {skipped:,})": skipped,
    }
    return FileRows(rows, table.form + "".join(filter(remarks.get, remarks)), has_labels=True)


def _parted(line: str) -> re.Match[str]:
    """A line's number, mark and sentence."""
    match = MARKED.fullmatch(line.translate(_PLAIN_STARS))
    assert match, "each part may be empty"
    return match


def _check_marks(number: int, mark: str, sentence: str) -> None:
    if mark and "*" not in mark:
        raise LineError(number, f"{mark!r} is neither good nor bad: write * or remove the mark")
    if re.search(r"\(\*\w|\*\(\w|/\*\w", mark + sentence):
        raise LineError(number, "a star on part of a sentence: write out both sentences")
    if "*" in sentence and not mark:
        raise LineError(number, "a star that is not at the line's start: move it, or use a table")
    if "\t" in sentence.strip() and " " in sentence.strip():
        raise LineError(number, "a tab starts a second column: remove it, or add a header")


def _refuse_sections(lines: list[Line]) -> None:
    """Refuse a file that has headings for good sentences and for bad ones."""
    headings = [(n, match) for n, line in lines if (match := _LABEL_HEADING.fullmatch(line))]
    if len({bool(match["good"]) for _, match in headings}) == 2 and 2 * len(headings) <= len(lines):
        raise _section_error(*headings[0])


def _section_error(number: int, heading: re.Match[str]) -> LineError:
    return LineError(
        number,
        f"{quoted(heading.string.strip())} heads a section by its label, and sections aren't "
        f"read: {_HOW_TO_LABEL} and no other. If the line is a sentence, set data.format=lines",
    )


class Format(NamedTuple):
    meaning: str
    read_columns: Callable[[list[Line]], FileRows] | None = None  # None: a line is one sentence


# The values of `data.format`. A file is read in a new one without that key once `_only_format`
# can tell it.
FORMATS = {
    "lines": Format("every line is a sentence as it stands"),
    "starred": Format("a star marks a bad sentence, and any other is a good one"),
    "labels": Format("each line has a sentence and its label", _read_labels),
    "counts": Format("a number on each line says how often its sentence comes", _read_counts),
    "stamina": Format("the + or - that starts a line is its label", _read_stamina),
}

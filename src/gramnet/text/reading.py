"""From a user's file to sentences. docs/data.md lists the formats.

`tables.py` and `lines.py` turn each format into rows. Here the rows' cells become sentences,
labels and counts, in the same way for every format.
"""

import math
import operator
import re
from dataclasses import dataclass
from itertools import chain, compress, repeat
from pathlib import Path
from typing import Any

import numpy as np

from gramnet.errors import InputError
from gramnet.files import decode_file, naming
from gramnet.plurals import counted
from gramnet.text import tables
from gramnet.text.examples import Example, meanings_of, without_marks
from gramnet.text.lines import PROSE, read_competition, read_lines, read_plain, with_stars_read
from gramnet.text.sentences import listed, tidied
from gramnet.text.tables import (
    LANGUAGE_MODEL_HINT,
    Columns,
    Line,
    LineError,
    Row,
    Rows,
    cell_text,
    quoted,
)

MAX_LINES = 5_000_000
MAX_GROUPS = 200
# Counts that sum to more than both of these are scaled down. Training would read no more.
_MOST_COPIES, _MOST_COPIES_A_ROW = 100_000, 5
# An object's first key, or an array's first string.
_JSON_START = re.compile(r'\s*+(\[\s*+)?(\{\s*+"[^"\n]*+"\s*+:|\[\s*+"[^"\n]*+"\s*+[],])')
_PLAIN_NUMBER = re.compile(r"\d+(\.\d*)?([eE][-+]?\d+)?")
_IN_THOUSANDS = re.compile(r"\d{1,3}|[1-9]\d{0,2}([.,'\s])\d{3}(\1\d{3})*")  # as in 1,234,567


@dataclass(frozen=True)
class LabelledFile:
    examples: list[Example]
    description: str  # one sentence on how the file was read, for a run to print


@dataclass(frozen=True)
class UnlabelledFile:
    sentences: list[str]  # with single spaces between symbols; "" is the empty string
    pairs: list[tuple[str, str]]  # (good, bad), if the file holds minimal pairs
    description: str
    categories: list[str]  # each sentence's, if a group column was named


def read_labelled(
    path: str | Path, *, format: str | None = None, **keys: str | None
) -> LabelledFile:
    """Read sentences with labels.

    `format` and the `keys`, such as `label_column="ok"`, are those of the config's `data` section.
    """
    examples, _, form = _read(path, format, keys, needs_labels=True)
    good = sum(example.label for example in examples)
    counts = f"{good:,} grammatical and {len(examples) - good:,} ungrammatical"
    return LabelledFile(examples, f"Read {path} as {form}: {counts}.")


def read_unlabelled(
    path: str | Path, *, format: str | None = None, **keys: str | None
) -> UnlabelledFile:
    """Read sentences for a language model: of a labelled file, the good ones.

    A sentence with a count comes that often. The arguments are those of `read_labelled`.
    """
    examples, counts, form = _read(path, format, keys, needs_labels=False)
    good = [example for example in examples if example.label]
    if not good:
        raise InputError(f"{path}: every sentence is labelled ungrammatical, so none is left")
    counts = list(compress(counts, (example.label for example in examples)))
    has_total = good[-1].text.lower().rstrip(":") in ("total", "sum", "grand total")
    if counts and has_total and math.isclose(counts[-1], sum(counts[:-1])):
        examples, good, counts = examples[:-1], good[:-1], counts[:-1]  # a spreadsheet's last row
    tally = counted(len(good), "sentence")
    if len(good) < len(examples):
        tally += f" labelled grammatical, without {counted(len(examples) - len(good), 'other')}"
    if counts:
        good = list(chain.from_iterable(map(repeat, good, _copies(counts, path))))
        tally += f", whose counts sum to {sum(counts):,.10g}"
        if len(good) != sum(counts):
            tally += f", and are scaled to {len(good):,}"
    paired = [example.text for example in examples if example.group is not None]
    return UnlabelledFile(
        [example.text for example in good],
        list(zip(paired[::2], paired[1::2], strict=True)),
        f"Read {path} as {form}: {tally}.",
        [example.category for example in good if example.category],
    )


def _copies(counts: list[float], path: str | Path) -> list[int]:
    """How often to take each sentence: its count or, where that can't be, its share of a limit."""
    total, most = sum(counts), max(_MOST_COPIES, _MOST_COPIES_A_ROW * len(counts))
    if not 0 < total < math.inf:
        raise InputError(f"{path}: the counts sum to {total:g}")
    size = total if total <= most and all(count.is_integer() for count in counts) else most
    # Rounding the running sum keeps the share of the many rare sentences, which each round to 0.
    return np.diff(np.rint(np.cumsum(counts) / total * size), prepend=0).astype(int).tolist()


def _read(
    path: str | Path, format: str | None, keys: dict[str, str | None], needs_labels: bool
) -> tuple[list[Example], list[float], str]:
    """The examples, any counts, and the format in words. Without labels, each example is good."""
    given = {key.removesuffix("_column"): name for key, name in keys.items() if name is not None}
    columns = Columns(given, needs_labels)
    text, encoding = decode_file(path)
    if text.count("\n", 0, -1) >= MAX_LINES:
        raise InputError(f"{path}: longer than the limit of {MAX_LINES:,} lines")
    try:
        rows, form = _rows(text, str(path).lower(), format, columns)
        if not rows:
            raise InputError(f"{path}: the file is empty: it has no sentences")
        _check_roles(rows, columns)
        rows = _without_blank_sentences(rows)
        examples, counts = _examples(rows), _counts(rows)
    except LineError as error:
        raise InputError(f"{path}, {error}") from error
    if not any(example.text for example in examples):
        raise InputError(f"{path}: every sentence is empty")
    if (groups := len({example.category for example in examples})) > MAX_GROUPS:
        raise InputError(
            f"{path}: the column {given['group']} has {groups:,} groups; the limit is {MAX_GROUPS}"
        )
    with naming(path):
        marked, examples = examples, without_marks(examples)
    if marks := sum(map(operator.ne, marked, examples)):
        form += f", without the marks, such as *, before {counted(marks, 'sentence')}"
    return examples, counts, form if encoding == "UTF-8" else f"{form}, in {encoding}"


def _rows(text: str, name: str, format: str | None, columns: Columns) -> Rows:
    """JSON and a header say what a file is. Only a file with neither is left to `format`."""
    if text.startswith("```") and text.rstrip().endswith("\n```"):
        raise LineError(1, "``` is Markdown's fence: remove this line and the last")
    if name.endswith((".jsonl", ".ndjson", ".json")) or _JSON_START.match(text):
        return with_stars_read(tables.read_json(text, columns), format)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        return Rows([], "")
    if found := read_competition(lines, format, name):
        return found
    is_csv = name.endswith((".csv", ".tsv"))
    if found := tables.read_with_header(lines, columns):
        return with_stars_read(found, format)
    if found := _one_column(lines, columns, format, is_csv):
        return found
    if format is None:
        tables.refuse_incomplete_header(lines, columns)
    if columns.chosen:
        raise columns.missing(re.split("[\t;,]", lines[0][1]), lines[0][0])
    return read_lines(lines, format, columns.needs_labels, is_csv)


def _one_column(
    lines: list[Line], columns: Columns, format: str | None, is_csv: bool
) -> Rows | None:
    """The lines under a lone header, such as `sentence`, are whole sentences, tabs and all."""
    # A spreadsheet's header may have any name, and a title above it. Or it may be a row of data.
    top = lines[: tables.TOP_LINES if is_csv else 1]
    named = [
        at for at, (_, x) in enumerate(top) if "sentence" in columns.places([x]) and "*" not in x
    ]
    if not named or (named[0] > 0 and "sentence" not in columns.given):
        number, line = top[named[0] if named else 0]
        name = line.strip(' "')
        is_doubtful = is_csv and re.fullmatch(r"\w+", name)
        if is_doubtful and not (format or columns.chosen or columns.needs_labels):
            raise LineError(
                number,
                f"{quoted(name)} may be the header or a sentence: set data.sentence_column="
                f"{name} to read only the lines under it, or data.format=lines",
            )
        return None
    (number, header), body = lines[named[0]], lines[named[0] + 1 :]
    found = read_plain(
        body, is_csv, f"one column, under the header {quoted(header)} on line {number}"
    )
    if columns.roles([header]):
        return with_stars_read(found, format)
    if columns.given.keys() & {"label", "good", "bad"} or not any("*" in line for _, line in body):
        raise columns.missing([header], number)
    return with_stars_read(found, format, is_list=True)


def _check_roles(rows: list[Row], columns: Columns) -> None:
    """Every row must have what the task and the user's keys ask for."""
    first, roles = rows[0]
    for role in sorted(columns.given.keys() & {"group", "item"} - roles.keys()):
        raise LineError(first, f"data.{role}_column={columns.given[role]}, but it has no header")
    has_labels = "label" in roles or "good" in roles
    if columns.needs_labels and not has_labels:
        raise LineError(first, f"the strings have no labels: {LANGUAGE_MODEL_HINT}")
    if "count" in roles and (columns.needs_labels or "good" in roles):
        raise LineError(first, "data.count_column is for a language model's single sentences")
    for line, cells in rows:
        if ("label" in cells or "good" in cells) != has_labels:
            raise LineError(line, "some objects have a label and some have none")


def _without_blank_sentences(rows: list[Row]) -> list[Row]:
    """The empty string belongs to formal languages. Among prose, it is a cell left blank."""
    texts = [str(cells.get("sentence")).strip() for _, cells in rows]
    if "" not in texts or 2 * sum(bool(PROSE.search(text)) for text in texts) < len(texts):
        return rows
    line, cells = rows[texts.index("")]
    if "label" in cells:
        raise LineError(line, "no sentence")
    return [row for row, text in zip(rows, texts, strict=True) if text]


def _examples(rows: list[Row]) -> list[Example]:
    examples: list[Example] = []
    groups: dict[str, str] = {}  # Each group's first spelling stands for its others.
    written = (cell_text(cells.get("label", True)) for _, cells in rows)
    labels = meanings_of(written, are_flags="flag" in rows[0][1]) if rows else []
    for (line, cells), label in zip(rows, labels, strict=True):
        try:
            examples += _examples_of(cells, label, groups)
        except InputError as error:
            raise LineError(line, str(error)) from error
    return examples


def _examples_of(
    cells: dict[str, Any], label: bool | None, groups: dict[str, str]
) -> list[Example]:
    """One row's example, or its minimal pair."""
    category = item = None
    if "group" in cells:
        name = _name(cells["group"]) or "(empty)"
        category = groups.setdefault(name.casefold(), name)
    if "item" in cells and not (item := _name(cells["item"]).casefold()):
        raise InputError("no item: with data.item_column, every row needs one")
    if "good" in cells:
        good, bad = _sentence(cells["good"] or ""), _sentence(cells["bad"] or "")
        if not (good and bad):
            raise InputError("a pair needs both of its sentences")
        pair = item or good
        return [Example(good, True, pair, category), Example(bad, False, pair, category)]
    sentence, written = _sentence(cells["sentence"]), cells.get("label", True)
    if label is None:
        found = f"label {quoted(written)}" if _name(written) else "no label"
        raise InputError(f"{found}: a label is 1 or 0, true or false, yes or no, good or bad")
    return [Example(sentence, label, item, category)]


def _sentence(cell: object) -> str:
    if isinstance(cell, list):
        return listed(cell)
    if cell is None:
        raise InputError("no sentence")
    if not isinstance(cell, str):
        raise InputError(f"the sentence must be text in quotes, not {quoted(cell)}")
    return tidied(cell)


def _name(cell: object) -> str:
    return tidied(cell_text(cell))


def _counts(rows: list[Row]) -> list[float]:
    if not any("count" in row for _, row in rows):
        return []
    cells = (row.get("count") for _, row in rows)
    written = ["" if cell is None else " ".join(str(cell).split()) for cell in cells]
    is_grouped = all(map(_IN_THOUSANDS.fullmatch, written))
    # Two marks in one number, or a space, can only part thousands. One dot may be a decimal point.
    if is_grouped and any(re.search(r"[.,].*[.,]|[' ]", count) for count in written):
        written = [re.sub(r"\D", "", count) for count in written]
    is_doubtful = is_grouped and any(map(str.isdecimal, written))
    for (line, _), count in zip(rows, written, strict=True):
        if not _PLAIN_NUMBER.fullmatch(count) or (is_doubtful and "." in count):
            raise LineError(
                line,
                f"count {quoted(count)}: write counts as plain numbers, without a mark between "
                "the thousands, such as 1200 or 0.5",
            )
    return [float(count) for count in written]

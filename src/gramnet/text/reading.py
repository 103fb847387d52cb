"""From a user's file, or folder of files, to sentences. docs/data.md lists the formats.

`tables.py` and `lines.py` turn each format into `FileRows`. Here their cells become sentences,
labels and counts, in the same way for every format. Two rules explain nearly all three files:

1. JSON or a header says what a file is. Otherwise `data.format` does, or the file must fit just
   one format.
2. What looks like a label, a count or a heading is never taken for words, and never dropped in
   silence. Where it can't be read as what it seems, the file is refused.
"""

import ast
import math
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, combinations, repeat
from pathlib import Path

import numpy as np

from gramnet.errors import InputError
from gramnet.files import decode_file, files_in, naming
from gramnet.phrasing import counted, some_of
from gramnet.text.examples import Example, LabelSet, listed, tidied, without_marks
from gramnet.text.labels import (
    Name,
    doubtful_label,
    is_missing,
    may_be_a_scale,
    meanings_of,
    name_in_file,
    plain_label,
)
from gramnet.text.lines import PROSE, read_competition, read_lines, read_one_column, with_stars_read
from gramnet.text.tables import (
    LANGUAGE_MODEL_HINT,
    Columns,
    FileRows,
    LineError,
    Row,
    quoted,
    read_json,
    read_with_header,
    refuse_incomplete_header,
)

MAX_LINES = 5_000_000
MAX_GROUPS = 200
# Counts that sum to more than both of these are scaled down. Training would read no more.
_MOST_COPIES, _MOST_COPIES_A_ROW = 100_000, 5
# An object's first key, or an array's first string.
_JSON_START = re.compile(r'\s*+(\[\s*+)?(\{\s*+"[^"\n]*+"\s*+:|\[\s*+"[^"\n]*+"\s*+[],])')
_PLAIN_NUMBER = re.compile(r"\d+(\.\d*)?([eE][-+]?\d+)?")
_IN_THOUSANDS = re.compile(r"\d{1,3}|[1-9]\d{0,2}([.,'\s])\d{3}(\1\d{3})*")  # as in 1,234,567
# A list as Python, pandas or NumPy prints it in a cell: ['the', "dog's"], or [1 0 2].
_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++""")
_ITEMS = rf"\s*+(?:(?:{_LIST_ITEM.pattern})(?:\s*+,\s*+|\s++|(?=[])])))*+"
_PRINTED_LIST = re.compile(rf"\[{_ITEMS}\]|\({_ITEMS}\)")
_NAMED_FILES = 4  # of a folder, in a description


@dataclass(frozen=True)
class LabelledFile:
    examples: list[Example]
    labels: LabelSet
    description: str  # how it was read, for a run to print


@dataclass(frozen=True)
class UnlabelledFile:
    sentences: list[str]  # with single spaces between symbols; "" is the empty string
    pairs: list[tuple[str, str]]  # (good, bad), if the file holds minimal pairs
    description: str
    report_groups: list[str]  # each sentence's group or, in a folder, its file; else empty


def read_labelled(
    path: str | Path,
    known: LabelSet | None = None,
    /,
    *,
    as_written: bool = False,
    apart: str | None = None,
    **keys: str | None,
) -> LabelledFile:
    """Read sentences with labels. A test set's must be among those `known` from training.

    The `keys`, such as `format` and `label_column`, are those of the config's `data` section.
    `as_written` takes each spelling for a label of its own. `apart` is as for `files_in`.
    """
    rows, form = _read(path, apart, keys, needs_labels=True)
    labels = known or _labels_of(rows, as_written)
    numbers: dict[tuple[str, bool | None], int] = {}
    for row in rows:
        if (row.label, row.meaning) not in numbers:
            name = row.label if row.label in labels.names else name_in_file(row.label)
            with naming(row.place):
                numbers[row.label, row.meaning] = labels.number(name, row.meaning)
    numbered = (numbers[row.label, row.meaning] for row in rows)
    examples, remark = _examples(rows, numbered, labels.good, path)
    tally = labels.tally(example.label for example in examples)
    return LabelledFile(examples, labels, f"Read {path} as {form}{remark}: {tally}.")


def read_unlabelled(
    path: str | Path, *, apart: str | None = None, **keys: str | None
) -> UnlabelledFile:
    """Read sentences for a language model: of a labelled file, the good ones.

    A sentence with a count comes that often. The arguments are those of `read_labelled`.
    """
    rows, form = _read(path, apart, keys, needs_labels=False)
    if other := next((row for row in rows if row.meaning is None), None):
        raise InputError(
            f"{other.place}: label {quoted(other.label)} means neither good nor bad, and a "
            "language model learns from the good sentences: to take them all, remove the label "
            "column"
        )
    examples, remark = _examples(rows, (bool(row.meaning) for row in rows), True, path)
    if not (good := [example for example in examples if example.label]):
        raise InputError(f"{path}: every sentence is labelled ungrammatical, so none is left")
    tally = counted(len(good), "sentence")
    if len(good) < len(examples):
        tally += f" labelled grammatical, without {counted(len(examples) - len(good), 'other')}"
    if any(row.count is not None for row in rows):
        counts = [1.0 if row.count is None else row.count for row in rows if row.meaning]
        good = list(chain.from_iterable(map(repeat, good, _copies(counts, path))))
        tally += f", whose counts sum to {sum(counts):,.10g}"
        tally += f", and are scaled to {len(good):,}" if len(good) != sum(counts) else ""
    paired = [example.text for example in examples if example.item is not None]
    return UnlabelledFile(
        [example.text for example in good],
        list(zip(paired[::2], paired[1::2], strict=True)),
        f"Read {path} as {form}{remark}: {tally}.",
        [example.report_group for example in good if example.report_group],
    )


def _examples(
    rows: list[Row], labels: Iterable[int], good_label: int | None, path: str | Path
) -> tuple[list[Example], str]:
    """The rows with these labels and `without_marks`, and a remark if there were any marks."""
    marked = [
        Example(r.sentence, n, r.item, r.report_group) for r, n in zip(rows, labels, strict=True)
    ]
    with naming(path):
        examples = without_marks(marked, good_label)
    changed = sum(map(operator.ne, marked, examples))
    remark = f", without the marks, such as *, before {counted(changed, 'sentence')}"
    return examples, remark if changed else ""


def _copies(counts: list[float], path: str | Path) -> list[int]:
    """How often to take each sentence: its count or, where that can't be, its share of a limit."""
    total, most = sum(counts), max(_MOST_COPIES, _MOST_COPIES_A_ROW * len(counts))
    if not 0 < total < math.inf:
        raise InputError(f"{path}: the counts sum to {total:g}")
    size = total if total <= most and all(count.is_integer() for count in counts) else most
    # Rounding the running sum keeps the share of the many rare sentences, which each round to 0.
    return np.diff(np.rint(np.cumsum(counts) / total * size), prepend=0).astype(int).tolist()


# Files and folders


def _read(
    path: str | Path, apart: str | None, keys: dict[str, str | None], needs_labels: bool
) -> tuple[list[Row], str]:
    """The rows of a file or a folder, and their format in words."""
    given = {key.removesuffix("_column"): name for key, name in keys.items() if name is not None}
    format = given.pop("format", None)
    columns = Columns(given, needs_labels)
    files, unread = files_in(path, apart)
    if files == [Path(path)]:
        rows, form = _read_file(path, format, columns)
    else:
        rows, form = _read_folder(path, files, unread, format, columns)
    if not any(row.sentence for row in rows):
        cause = "every sentence is empty" if rows else f"no files of data in {form}"
        raise InputError(f"{path}: {cause}")
    groups: dict[str, str] = {}  # Each group's first spelling stands for its others.
    for row in rows if "group" in given else ():
        name = row.report_group or "(empty)"
        row.report_group = groups.setdefault(name.casefold(), name)
    if len(groups) > MAX_GROUPS:
        raise InputError(
            f"{path}: the column {given['group']} has {len(groups):,} groups; the limit is "
            f"{MAX_GROUPS}"
        )
    return rows, form


def _read_folder(
    folder: str | Path, files: list[Path], unread: list[str], format: str | None, columns: Columns
) -> tuple[list[Row], str]:
    """Without a group column, each file is a group: named without its suffix, if that is clear."""
    paths = [file.relative_to(folder) for file in files]
    stems = [path.with_suffix("") for path in paths]
    names = stems if len(set(stems)) == len(stems) else paths
    are_groups = "group" not in columns.given and 1 < len(files) <= MAX_GROUPS
    rows, forms = [], defaultdict(list)
    for file, path, name in zip(files, paths, map(Path.as_posix, names), strict=True):
        own, form = _read_file(file, format, columns)
        for row in own if are_groups else ():
            row.report_group = name
        rows += own
        forms[form].append(str(path))
    # Alone, a file of -1 is bad. Beside a file of 0 and a file of 1, it has a third label.
    pool = _by_file(rows)[0]
    for row, meaning in zip(pool, meanings_of(row.label for row in pool), strict=True):
        row.meaning = None if meaning is None else row.meaning
    form = f"a folder of {counted(len(files), 'file')}"
    form += f", too many for figures by file (over {MAX_GROUPS})" if len(files) > MAX_GROUPS else ""
    form += f", without {some_of(unread, _NAMED_FILES)}" if unread else ""
    return rows, form + "".join(f"; {some_of(n, _NAMED_FILES)} as {f}" for f, n in forms.items())


def _by_file(rows: list[Row]) -> list[list[Row]]:
    """The rows of each file. Files that have a single label are pooled, and come first."""
    files: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        files[row.path].append(row)
    varied = {
        path: own for path, own in files.items() if len({plain_label(r.label) for r in own}) > 1
    }
    return [[row for row in rows if row.path not in varied], *varied.values()]


def _read_file(path: str | Path, format: str | None, columns: Columns) -> tuple[list[Row], str]:
    text, encoding = decode_file(path)
    if text.count("\n", 0, -1) >= MAX_LINES:
        raise InputError(f"{path}: longer than the limit of {MAX_LINES:,} lines")
    try:
        rows, form, has_labels, are_flags = _table(text, str(path).lower(), format, columns)
        if not rows:
            raise InputError(f"{path}: the file is empty: it has no sentences")
        _check_roles(rows[0], has_labels, columns)
        if format != "lines" and _read_printed_lists(rows):
            form += ", with each sentence a list of symbols"
        rows = _without_blank_sentences(rows, has_labels)
        _read_counts(rows)
        for row, meaning in zip(rows, meanings_of((r.label for r in rows), are_flags), strict=True):
            row.path, row.meaning = path, meaning
            _tidy(row, columns)
    except LineError as error:
        raise InputError(f"{path}, {error}") from error
    *rest, last = rows
    has_total = last.count and last.sentence.lower().rstrip(":") in ("total", "sum", "grand total")
    if has_total and math.isclose(last.count, sum(row.count for row in rest if row.meaning)):
        rows = rest  # A spreadsheet's last row is no sentence.
    return rows, form if encoding == "UTF-8" else f"{form}, in {encoding}"


def _table(text: str, name: str, format: str | None, columns: Columns) -> FileRows:
    """JSON and a header say what a file is. Only a file with neither is left to `format`."""
    if text.startswith("```") and text.rstrip().endswith("\n```"):
        raise LineError(1, "``` is Markdown's fence: remove this line and the last")
    if name.endswith((".jsonl", ".ndjson", ".json")) or _JSON_START.match(text):
        return with_stars_read(read_json(text, columns), format)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        return FileRows([], "")
    if table := read_competition(lines, format, name):
        return table
    if table := read_with_header(lines, columns):
        return with_stars_read(table, format)
    is_csv = name.endswith((".csv", ".tsv"))
    if table := read_one_column(lines, columns, format, is_csv):
        return table
    if format is None:
        refuse_incomplete_header(lines, columns)
    if columns.chosen:
        raise columns.missing(re.split("[\t;,]", lines[0][1]), lines[0][0])
    return read_lines(lines, format, columns.needs_labels, is_csv)


# One file's cells


def _check_roles(first: Row, has_labels: bool, columns: Columns) -> None:
    """A file must have what the task and the user's keys ask for."""
    for role, cell in (("group", first.report_group), ("item", first.item)):
        if role in columns.given and cell is None:
            cause = f"data.{role}_column={columns.given[role]}, but it has no header"
            raise LineError(first.line, cause)
    if columns.needs_labels and not has_labels:
        raise LineError(first.line, f"the strings have no labels: {LANGUAGE_MODEL_HINT}")


def _read_printed_lists(rows: list[Row]) -> bool:
    """If the sentences are lists that were saved as text, put the lists in their place."""
    texts = [row.sentence.strip() if isinstance(row.sentence, str) else "" for row in rows]
    lists = [text for text in texts if _PRINTED_LIST.fullmatch(text)]
    # In a language of brackets or of lists, many strings are no list, or no list has two items.
    if 4 * len(lists) <= 3 * len(texts) or not any(len(_LIST_ITEM.findall(x)) > 1 for x in lists):
        return False
    for row, text in zip(rows, texts, strict=True):
        try:
            if not _PRINTED_LIST.fullmatch(text):
                raise SyntaxError
            items = _LIST_ITEM.findall(text)
            row.sentence = [ast.literal_eval(x) if x[0] in "'\"" else x for x in items]
        except (SyntaxError, ValueError) as error:
            raise LineError(
                row.line,
                f"{quoted(text)} is no list of symbols, as the other sentences are: mend it, or "
                "set data.format=lines to read them all as text",
            ) from error
    return True


def _without_blank_sentences(rows: list[Row], has_labels: bool) -> list[Row]:
    """The empty string belongs to formal languages. Among prose, it is a cell left blank."""
    texts = [str(row.sentence).strip() for row in rows]
    if "" not in texts or 2 * sum(bool(PROSE.search(text)) for text in texts) < len(texts):
        return rows
    if has_labels:
        raise LineError(rows[texts.index("")].line, "no sentence")
    return [row for row, text in zip(rows, texts, strict=True) if text]


def _read_counts(rows: list[Row]) -> None:
    """If the file has counts, put numbers in their place."""
    if all(row.count is None for row in rows):
        return
    written = [" ".join((row.count or "").split()) for row in rows]
    is_grouped = all(map(_IN_THOUSANDS.fullmatch, written))
    # Two marks in one number, or a space, can only part thousands. One dot may be a decimal point.
    if is_grouped and any(re.search(r"[.,].*[.,]|[' ]", count) for count in written):
        written = [re.sub(r"\D", "", count) for count in written]
    is_doubtful = is_grouped and any(map(str.isdecimal, written))
    for row, count in zip(rows, written, strict=True):
        if not _PLAIN_NUMBER.fullmatch(count) or (is_doubtful and "." in count):
            raise LineError(
                row.line,
                f"count {quoted(count)}: write counts as plain numbers, without a mark between "
                "the thousands, such as 1200 or 0.5",
            )
        row.count = float(count)


def _tidy(row: Row, columns: Columns) -> None:
    """Make the row's sentence and names `tidied` text."""
    if row.sentence is None:
        raise LineError(row.line, "no sentence")
    if not isinstance(row.sentence, str | list):
        raise LineError(
            row.line, f"the sentence must be text in quotes, not {quoted(row.sentence)}"
        )
    try:
        row.sentence = (
            tidied(row.sentence) if isinstance(row.sentence, str) else listed(row.sentence)
        )
        row.report_group, row.item = (
            row.report_group and tidied(row.report_group),
            row.item and tidied(row.item),
        )
    except InputError as error:
        raise LineError(row.line, str(error)) from error
    if "item" in columns.given:
        if not row.item:
            raise LineError(row.line, "no item: with data.item_column, every row needs one")
        row.item = row.item.casefold()


# A training set's labels


def _labels_of(rows: list[Row], as_written: bool) -> LabelSet:
    """A label that seems to be a mistake is refused, unless all are taken `as_written`."""
    names = _label_names(rows, as_written)
    counts = Counter(names[row.label] for row in rows)
    firsts = {names[row.label]: row for row in reversed(rows)}
    are_good_and_bad = all(row.meaning is not None for row in rows)
    if "" in counts and not are_good_and_bad:
        raise InputError(f"{firsts[''].place}: no label")
    files = [Counter(names[row.label] for row in own) for own in _by_file(rows) if own]
    doubts = _scales(files) if are_good_and_bad else _mistakes(counts, files, firsts)
    if not as_written and (doubt := next(doubts, None)):
        row, cause = firsts[doubt[0]], doubt[1]
        raise InputError(
            f"{row.place}: label {quoted(row.label)} {cause}. If each label is meant as it is "
            "written, set data.labels=as_written"
        )
    if not are_good_and_bad or (as_written and len(counts) > 2):
        with naming(rows[0].path):
            return LabelSet.of(counts)
    # The commonest word for bad and that for good name the two, if both are there and of one type.
    sides = (Counter(names[r.label] for r in rows if r.meaning is good) for good in (False, True))
    usual = [name_in_file(str(x)) for side in sides for x, _ in side.most_common(1) if x != ""]
    are_alike = len(set(usual)) == 2 and type(usual[0]) is type(usual[1])
    return LabelSet(tuple(usual)) if are_alike else LabelSet()


def _label_names(rows: list[Row], as_written: bool) -> dict[str, Name]:
    """For each label as it is written, its name: the commonest of its spellings.

    If all labels are numbers or truth values, the names are too, unless that would merge two that
    are taken `as_written`.
    """
    commonest: dict[str, str] = {}
    spellings: dict[str, Name] = {
        label: label if as_written else commonest.setdefault(plain_label(label), label)
        for label, _ in Counter(row.label for row in rows).most_common()
    }
    values = {label: name_in_file(label) for label in spellings}
    are_values = not any(isinstance(value, str) for value in values.values())
    is_merged = as_written and len(set(values.values())) < len(values)
    return values if are_values and not is_merged else spellings


def _scales(files: list[Counter[Name]]) -> Iterator[tuple[Name, str]]:
    """Among labels that all mean good or bad: each that may be a step between them, and why."""
    for own in filter(may_be_a_scale, files):
        rarest = min(own, key=own.__getitem__)
        yield rarest, "is one of three that mean good or bad: for two labels, write two"


def _mistakes(
    counts: Counter[Name], files: list[Counter[Name]], firsts: dict[Name, Row]
) -> Iterator[tuple[Name, str]]:
    """Among any other labels: each that looks mistaken, and why. `firsts` are their first rows."""
    yield from ((name, "stands for no label") for name in counts if is_missing(name))
    if doubt := doubtful_label(counts):
        yield doubt
    lone = (name for name in counts if counts[name] == 1 and firsts[name].meaning is None)
    yield from ((name, "has only one sentence") for name in lone)
    for one, other in combinations(dict.fromkeys(map(frozenset, files)), 2):
        if min(len(one), len(other)) > 1 and one.isdisjoint(other):
            path = firsts[min(one, key=str)].path
            yield min(other, key=str), f"is in a file that shares no label with {path}"

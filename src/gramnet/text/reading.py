"""From a user's file, or folder of files, to sentences. docs/data.md lists the formats.

`tables.py` and `lines.py` turn each format into rows. Here the rows' cells become sentences,
labels and counts, in the same way for every format.
"""

import ast
import math
import operator
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain, combinations, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gramnet.errors import InputError
from gramnet.files import decode_file, files_in, naming
from gramnet.phrasing import counted
from gramnet.text import tables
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
from gramnet.text.lines import PROSE, read_competition, read_lines, read_plain, with_stars_read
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
# A list as Python, pandas or NumPy prints it in a cell: ['the', "dog's"], or [1 0 2].
_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++""")
_ITEMS = rf"\s*+(?:(?:{_LIST_ITEM.pattern})(?:\s*+,\s*+|\s++|(?=[])])))*+"
_PRINTED_LIST = re.compile(rf"\[{_ITEMS}\]|\({_ITEMS}\)")
_NAMED_FILES = 4  # of a folder, in a description
_AS_WRITTEN = "If each label is meant as it is written, set data.labels=as_written"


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
    categories: list[str]  # each sentence's group or, in a folder, its file; else empty


class _Entry(NamedTuple):
    """One sentence of a file."""

    path: str | Path
    line: int
    text: str
    label: str  # as it is written; without labels, "True"
    meaning: bool | None  # whether that label means good
    item: str | None
    category: str | None
    copies: float | None  # its count, if the file has them

    def refusal(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {cause}")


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
    entries, form = _read(path, apart, keys, needs_labels=True)
    labels = known or _labels_of(entries, as_written)
    numbers: dict[tuple[str, bool | None], int] = {}
    for entry in entries:
        if (key := (entry.label, entry.meaning)) not in numbers:
            name = entry.label if entry.label in labels.names else name_in_file(entry.label)
            with naming(f"{entry.path}, line {entry.line}"):
                numbers[key] = labels.number(name, entry.meaning)
    marked = [Example(e.text, numbers[e.label, e.meaning], e.item, e.category) for e in entries]
    examples, remark = _unmarked(marked, labels.good, path)
    tally = labels.tally(example.label for example in examples)
    return LabelledFile(examples, labels, f"Read {path} as {form}{remark}: {tally}.")


def read_unlabelled(
    path: str | Path, *, apart: str | None = None, **keys: str | None
) -> UnlabelledFile:
    """Read sentences for a language model: of a labelled file, the good ones.

    A sentence with a count comes that often. The arguments are those of `read_labelled`.
    """
    entries, form = _read(path, apart, keys, needs_labels=False)
    if other := next((entry for entry in entries if entry.meaning is None), None):
        raise other.refusal(
            f"label {quoted(other.label)} means neither good nor bad, and a language model learns "
            "from the good sentences: to take them all, remove the label column"
        )
    marked = [Example(e.text, bool(e.meaning), e.item, e.category) for e in entries]
    examples, remark = _unmarked(marked, True, path)
    if not (good := [example for example in examples if example.label]):
        raise InputError(f"{path}: every sentence is labelled ungrammatical, so none is left")
    tally = counted(len(good), "sentence")
    if len(good) < len(examples):
        tally += f" labelled grammatical, without {counted(len(examples) - len(good), 'other')}"
    if any(entry.copies is not None for entry in entries):
        counts = [1.0 if e.copies is None else e.copies for e in entries if e.meaning]
        good = list(chain.from_iterable(map(repeat, good, _copies(counts, path))))
        tally += f", whose counts sum to {sum(counts):,.10g}"
        if len(good) != sum(counts):
            tally += f", and are scaled to {len(good):,}"
    paired = [example.text for example in examples if example.group is not None]
    return UnlabelledFile(
        [example.text for example in good],
        list(zip(paired[::2], paired[1::2], strict=True)),
        f"Read {path} as {form}{remark}: {tally}.",
        [example.category for example in good if example.category],
    )


def _read(
    path: str | Path, apart: str | None, keys: dict[str, str | None], needs_labels: bool
) -> tuple[list[_Entry], str]:
    """The sentences of a file or a folder, and their format in words."""
    given = {key.removesuffix("_column"): name for key, name in keys.items() if name is not None}
    format = given.pop("format", None)
    columns = Columns(given, needs_labels)
    groups: dict[str, str] = {}  # Each group's first spelling stands for its others.
    files, unread = files_in(path, apart)
    if files == [Path(path)]:
        entries, form = _read_file(path, format, columns, groups, None)
    else:
        entries, forms = [], defaultdict(list)
        for file, name in zip(files, _names_of(files, path), strict=True):
            category = name if 1 < len(files) <= MAX_GROUPS else None
            own, form = _read_file(file, format, columns, groups, category)
            entries += own
            forms[form].append(str(file.relative_to(path)))
        entries = _with_pooled_meanings(entries)
        form = f"a folder of {counted(len(files), 'file')}"
        form += f", too many for figures by file (over {MAX_GROUPS})" * (len(files) > MAX_GROUPS)
        form += f", without {_some(unread)}" * bool(unread)
        form += "".join(f"; {_some(names)} as {each}" for each, names in forms.items())
    if not any(entry.text for entry in entries):
        cause = "every sentence is empty" if entries else f"no files of data in {form}"
        raise InputError(f"{path}: {cause}")
    if len(groups) > MAX_GROUPS:
        raise InputError(
            f"{path}: the column {given['group']} has {len(groups):,} groups; the limit is "
            f"{MAX_GROUPS}"
        )
    return entries, form


def _by_source(entries: list[_Entry]) -> list[list[_Entry]]:
    """By file, but with those of one label each together: such a file can't show what it means."""
    files: dict[object, list[_Entry]] = defaultdict(list)
    for entry in entries:
        files[entry.path].append(entry)
    varied = [own for own in files.values() if len({plain_label(e.label) for e in own}) > 1]
    paths = {own[0].path for own in varied}
    return [[entry for entry in entries if entry.path not in paths], *varied]


def _with_pooled_meanings(entries: list[_Entry]) -> list[_Entry]:
    """Alone, -1 means bad. Beside files of 0 and of 1, it is a third label."""
    pool = _by_source(entries)[0]
    meanings = zip(pool, meanings_of(entry.label for entry in pool), strict=True)
    paths = {entry.path for entry, meaning in meanings if meaning is None}
    return [entry._replace(meaning=None) if entry.path in paths else entry for entry in entries]


def _names_of(files: list[Path], folder: str | Path) -> list[str]:
    """Their paths in the folder, without the suffixes unless those tell two apart."""
    paths = [file.relative_to(folder) for file in files]
    stems = [path.with_suffix("").as_posix() for path in paths]
    return stems if len(set(stems)) == len(stems) else [path.as_posix() for path in paths]


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED_FILES:,} more" * (len(names) > _NAMED_FILES)
    return ", ".join(names[:_NAMED_FILES]) + more


def _read_file(
    path: str | Path,
    format: str | None,
    columns: Columns,
    groups: dict[str, str],
    category: str | None,
) -> tuple[list[_Entry], str]:
    """`category` is for the rows that no group column gives one."""
    text, encoding = decode_file(path)
    if text.count("\n", 0, -1) >= MAX_LINES:
        raise InputError(f"{path}: longer than the limit of {MAX_LINES:,} lines")
    entries: list[_Entry] = []
    try:
        rows, form = _rows(text, str(path).lower(), format, columns)
        if not rows:
            raise InputError(f"{path}: the file is empty: it has no sentences")
        _check_roles(rows, columns)
        if format != "lines" and _read_printed_lists(rows):
            form += ", with each sentence a list of symbols"
        rows = _without_blank_sentences(rows)
        counts = _counts(rows)
        labels = [cell_text(cells.get("label", True)) for _, cells in rows]
        meanings = meanings_of(labels, are_flags="flag" in rows[0][1])
        for (line, cells), label, meaning, count in zip(
            rows, labels, meanings, counts, strict=True
        ):
            try:
                entry = _Entry(path, line, "", label, meaning, None, category, count)
                entries += _entries_of(cells, entry, groups)
            except InputError as error:
                raise LineError(line, str(error)) from error
    except LineError as error:
        raise InputError(f"{path}, {error}") from error
    *rest, last = entries
    has_total = last.copies and last.text.lower().rstrip(":") in ("total", "sum", "grand total")
    if has_total and math.isclose(last.copies or 0, sum(e.copies or 0 for e in rest if e.meaning)):
        entries = rest  # A spreadsheet's last row is no sentence.
    return entries, form if encoding == "UTF-8" else f"{form}, in {encoding}"


def _labels_of(entries: list[_Entry], as_written: bool) -> LabelSet:
    """The labels of a training set. One that seems to be a mistake is refused."""
    names = _label_names(entries, as_written)
    sources = [Counter(names[e.label] for e in own) for own in _by_source(entries) if own]
    counts = Counter(names[entry.label] for entry in entries)
    firsts = {names[entry.label]: entry for entry in reversed(entries)}

    def refusal(name: Name, cause: str) -> InputError:
        label = quoted(firsts[name].label)
        return firsts[name].refusal(f"label {label} {cause}. {_AS_WRITTEN}")

    if all(entry.meaning is not None for entry in entries) and not (as_written and len(counts) > 2):
        for own in filter(may_be_a_scale, sources):
            name = min(own, key=own.__getitem__)
            raise refusal(name, "is one of three that mean good or bad: for two labels, write two")
        meant = (Counter(names[e.label] for e in entries if e.meaning is x) for x in (False, True))
        usual = [name_in_file(str(x)) for each in meant for x, _ in each.most_common(1) if x != ""]
        are_alike = len(set(usual)) == 2 and type(usual[0]) is type(usual[1])
        return LabelSet(tuple(usual)) if are_alike else LabelSet()
    if not as_written:
        for name in filter(is_missing, counts):
            raise refusal(name, "stands for no label") if name else firsts[name].refusal("no label")
        if doubt := doubtful_label(counts):
            raise refusal(*doubt)
        for name in (x for x in counts if counts[x] == 1 and firsts[x].meaning is None):
            raise refusal(name, "has only one sentence")
        for one, other in combinations(dict.fromkeys(map(frozenset, sources)), 2):
            if min(len(one), len(other)) > 1 and one.isdisjoint(other):
                path = firsts[min(one, key=str)].path
                raise refusal(min(other, key=str), f"is in a file that shares no label with {path}")
    elif "" in counts:
        raise firsts[""].refusal("no label")
    with naming(entries[0].path):
        return LabelSet.of(counts)


def _label_names(entries: list[_Entry], as_written: bool) -> dict[str, Name]:
    """For each label as it is written, its name: the commonest of its spellings.

    That is a number or a truth value, if all are, and none is then another's.
    """
    commonest: dict[str, str] = {}
    spellings: dict[str, Name] = {
        label: label if as_written else commonest.setdefault(plain_label(label), label)
        for label, _ in Counter(entry.label for entry in entries).most_common()
    }
    values = {label: name_in_file(label) for label in spellings}
    are_values = not any(isinstance(value, str) for value in values.values())
    is_merged = as_written and len(set(values.values())) < len(values)
    return values if are_values and not is_merged else spellings


def _unmarked(
    marked: list[Example], good_label: int | None, path: str | Path
) -> tuple[list[Example], str]:
    """The examples `without_marks`, and a remark for the description if there were any."""
    with naming(path):
        examples = without_marks(marked, good_label)
    changed = sum(map(operator.ne, marked, examples))
    remark = f", without the marks, such as *, before {counted(changed, 'sentence')}"
    return examples, remark * bool(changed)


def _copies(counts: list[float], path: str | Path) -> list[int]:
    """How often to take each sentence: its count or, where that can't be, its share of a limit."""
    total, most = sum(counts), max(_MOST_COPIES, _MOST_COPIES_A_ROW * len(counts))
    if not 0 < total < math.inf:
        raise InputError(f"{path}: the counts sum to {total:g}")
    size = total if total <= most and all(count.is_integer() for count in counts) else most
    # Rounding the running sum keeps the share of the many rare sentences, which each round to 0.
    return np.diff(np.rint(np.cumsum(counts) / total * size), prepend=0).astype(int).tolist()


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


def _read_printed_lists(rows: list[Row]) -> bool:
    """Where the sentences are lists that were saved as text, put the lists in their cells."""
    roles = ("sentence", "good", "bad")
    places = [(line, cells, role) for line, cells in rows for role in roles if role in cells]
    texts = [cells[role].strip() if type(cells[role]) is str else "" for _, cells, role in places]
    lists = [text for text in texts if _PRINTED_LIST.fullmatch(text)]
    # In a language of brackets or of lists, many strings are no list, or no list has two items.
    if 4 * len(lists) <= 3 * len(texts) or not any(len(_LIST_ITEM.findall(x)) > 1 for x in lists):
        return False
    for (line, cells, role), text in zip(places, texts, strict=True):
        try:
            if not _PRINTED_LIST.fullmatch(text):
                raise SyntaxError
            items = _LIST_ITEM.findall(text)
            cells[role] = [ast.literal_eval(x) if x[0] in "'\"" else x for x in items]
        except (SyntaxError, ValueError) as error:
            raise LineError(
                line,
                f"{quoted(text)} is no list of symbols, as the other sentences are: mend it, or "
                "set data.format=lines to read them all as text",
            ) from error
    return True


def _entries_of(cells: dict[str, Any], entry: _Entry, groups: dict[str, str]) -> list[_Entry]:
    """One row's sentence, or its minimal pair. `entry` has what doesn't come from these cells."""
    category, item = entry.category, None
    if "group" in cells:
        name = _name(cells["group"]) or "(empty)"
        category = groups.setdefault(name.casefold(), name)
    # Equal items are one, even in two files: the halves of a pair may lie in both.
    if "item" in cells and not (item := _name(cells["item"]).casefold()):
        raise InputError("no item: with data.item_column, every row needs one")
    if "good" not in cells:
        return [entry._replace(text=_sentence(cells["sentence"]), item=item, category=category)]
    good, bad = _sentence(cells["good"] or ""), _sentence(cells["bad"] or "")
    if not (good and bad):
        raise InputError("a pair needs both of its sentences")
    entry = entry._replace(text=good, item=item or good, category=category)
    return [entry, entry._replace(text=bad, label="False", meaning=False)]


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


def _counts(rows: list[Row]) -> list[float | None]:
    if not any("count" in row for _, row in rows):
        return [None] * len(rows)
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

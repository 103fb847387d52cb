"""Files to sentences. The format is told from the content; docs/data.md lists them."""

import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

from gramnet.errors import InputError
from gramnet.files import decode_file
from gramnet.plurals import counted
from gramnet.text import competitions, json_lines, lists, table_detection, tables
from gramnet.text.columns import Columns
from gramnet.text.examples import Example
from gramnet.text.fields import LANGUAGE_MODEL_HINT, Found, Line, RowError, quoted

MAX_LINES = 5_000_000
MAX_GROUPS = 200
_STAR = re.compile(r"^\?*[*∗]+\?*(?=\w)")


@dataclass(frozen=True)
class Labelled:
    examples: list[Example]
    description: str  # One sentence on how the file was read, for a run to print.


@dataclass(frozen=True)
class Unlabelled:
    sentences: list[str]  # With single spaces between symbols; "" is the empty string.
    pairs: list[tuple[str, str]]  # (good, bad), if the file holds minimal pairs
    description: str
    categories: list[str]  # each sentence's, if a group column was named


def read_labelled(
    path: str | Path,
    *,
    sentence_column: str | None = None,
    label_column: str | None = None,
    good_column: str | None = None,
    bad_column: str | None = None,
    count_column: str | None = None,
    format: str | None = None,
    group_column: str | None = None,
    item_column: str | None = None,
) -> Labelled:
    """Read a table, JSON Lines, a competition's file or a list in which `*` marks bad sentences."""
    named = (sentence_column, label_column, good_column, bad_column)
    found = _read(path, Columns(*named, group=group_column, item=item_column))
    if item_column is not None and found.examples[0].group is None:
        raise InputError(f"{path}: data.item_column={item_column}, but it has no header")
    good = sum(example.label for example in found.examples)
    counts = f"{good:,} grammatical and {len(found.examples) - good:,} ungrammatical"
    return Labelled(found.examples, f"Read {path} as {found.form}: {counts}.")


def read_unlabelled(
    path: str | Path,
    *,
    sentence_column: str | None = None,
    label_column: str | None = None,
    good_column: str | None = None,
    bad_column: str | None = None,
    count_column: str | None = None,
    format: str | None = None,
    group_column: str | None = None,
) -> Unlabelled:
    """Read plain text, PAutomaC's and SPiCe's files, or a labelled file's good sentences."""
    named = (sentence_column, label_column, good_column, bad_column)
    found = _read(path, Columns(*named, needs_labels=False, group=group_column))
    sentences = [example.text for example in found.examples if example.label]
    if not sentences:
        raise InputError(f"{path}: every sentence is labelled ungrammatical, so none is left")
    paired = [example.text for example in found.examples if example.group is not None]
    counts = counted(len(sentences), "sentence")
    if found.labelled:
        others = counted(len(found.examples) - len(sentences), "other")
        counts += f" labelled grammatical, without {others}"
    pairs = list(zip(paired[::2], paired[1::2], strict=True))
    categories = [each.category for each in found.examples if each.label and each.category]
    return Unlabelled(sentences, pairs, f"Read {path} as {found.form}: {counts}.", categories)


def _read(path: str | Path, columns: Columns) -> Found:
    text, encoding = decode_file(path)
    if text.count("\n", 0, -1) >= MAX_LINES:
        raise InputError(f"{path}: longer than the limit of {MAX_LINES:,} lines")
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    try:
        found = _read_any_format(text, lines, columns, str(path)) if lines else Found([], "")
    except RowError as error:
        raise InputError(f"{path}, {error}") from error
    texts = [example.text for example in found.examples]
    if not texts:
        raise InputError(f"{path}: the file is empty: it has no sentences")
    if not any(texts):
        raise InputError(f"{path}: every sentence is empty")
    if "" in texts and 2 * sum(bool(lists.PROSE.search(text)) for text in texts) >= len(texts):
        warnings.warn(
            f"{path}: example {texts.index('') + 1} has {'a label but ' * found.labelled}no "
            f"sentence, and is read as the empty string ({texts.count('')} in all)",
            stacklevel=3,
        )
    if not found.labelled and (starred := list(filter(_STAR.match, texts))):
        warnings.warn(
            f"{path}: the star in {quoted(starred[0])} is kept as text, and not read as a label "
            f"({len(starred):,} in all)",
            stacklevel=3,
        )
    if columns.group is not None:
        _check_groups({example.category for example in found.examples}, columns.group, path)
    examples = _without_stars(found.examples, path) if found.labelled else found.examples
    form = found.form if encoding == "UTF-8" else f"{found.form}, in {encoding}"
    return Found(examples, form, found.labelled)


def _check_groups(groups: set[str | None], column: str, path: str | Path) -> None:
    if None in groups:
        raise InputError(f"{path}: data.group_column={column}, but it has no header")
    if len(groups) > MAX_GROUPS:
        raise InputError(
            f"{path}: the column {column} has {len(groups):,} groups; the limit is {MAX_GROUPS}"
        )
    spellings: dict[str, str] = {}
    for name in sorted(filter(None, groups)):
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            warnings.warn(
                f"{path}: {quoted(first)} and {quoted(name)} are two groups", stacklevel=4
            )


def _read_any_format(text: str, lines: list[Line], columns: Columns, name: str) -> Found:
    if lines[0][1].startswith("```") and lines[-1][1].strip() == "```":
        raise RowError(lines[0][0], "``` is Markdown's fence: remove this line and the last")
    if json_lines.is_json(text, name):
        return json_lines.read_json(text, columns)
    if found := competitions.read_counted(lines, name, columns.needs_labels):
        return found
    if table := table_detection.find_table(lines, columns, name):
        return tables.read_table(text, table)
    if error := table_detection.no_table_error(lines, columns):
        raise error
    return _read_lines(lines, columns, name)


def _read_lines(lines: list[Line], columns: Columns, name: str) -> Found:
    """A file that is no table, or a table of one column."""
    number, line = lines[0]
    row = table_detection.unnamed_columns(lines, name)
    header, cells = (None, lines) if row else tables.one_column(lines, columns, name)
    if header and columns == Columns(columns.sentence, needs_labels=False):
        form = f"one column, under the header {quoted(header)}"
        return Found(lists.as_they_are(cells), form, labelled=False)
    if columns.chosen:
        raise columns.missing(re.split("[\t;,]", line), number)
    if found := competitions.read_signed(lines, columns.needs_labels):
        return found
    competitions.refuse_lengths_without_header(lines)
    # A list may have tabs after its examples' numbers.
    if row and (not columns.needs_labels or "\t" not in line):
        lists.refuse_sections(lines)
        raise columns.missing(row, number)
    if not columns.needs_labels:
        return lists.read_plain_text(cells, name)
    if found := lists.read_starred_list(cells, name):
        return found
    if row or header:
        raise columns.missing(row or [str(header)], number)
    raise lists.no_labels_error(number, line, LANGUAGE_MODEL_HINT)


def _without_stars(examples: list[Example], path: str | Path) -> list[Example]:
    """A star that repeats a table's label would give the answer away."""
    starred = [example for example in examples if _STAR.match(example.text)]
    inner = (
        {word for example in examples for word in example.text.split()[1:]} if starred else set()
    )
    if any(example.text.split()[0] in inner for example in starred):
        return examples  # Here the star is part of a symbol.
    if good := [example.text for example in starred if example.label]:
        warnings.warn(
            f"{path}: {quoted(good[0])} is starred but labelled good, so stars are kept as text",
            stacklevel=3,
        )
    elif starred:
        warnings.warn(
            f"{path}: the star is removed from bad sentences ({len(starred)} in all)", stacklevel=3
        )
        return [replace(example, text=_STAR.sub("", example.text)) for example in examples]
    return examples

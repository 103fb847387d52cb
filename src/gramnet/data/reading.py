"""Labelled files to examples. The format is told from the content; docs/data.md lists them."""

import json
import re
import warnings
from dataclasses import replace
from pathlib import Path

from gramnet.data.examples import Example
from gramnet.data.fields import Columns, Layout, RowError, label_of, quoted, sentence_of
from gramnet.data.tables import Line, no_table_error, read_table
from gramnet.errors import InputError
from gramnet.files import read_text

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_ABBADINGO_HEADER = re.compile(r"\s*(\d{1,12})\s+\d+\s*")
_ABBADINGO_ROW = re.compile(r"\s*-?[01] +\d+( [^\t]*)?\s*")
_STAR = re.compile(r"^\?*[*∗]+\?*(?=\w)")
_PROSE = re.compile(r"[^\W\d]{2}[.?!]$")
# Stars as word processors set them, and invisible characters that may stand before one.
_LIST_CHARACTERS = str.maketrans("∗＊⁎", "***", "\ufeff\u200b\u200e")
# An example's number, as in "(12) a.", "(3b)" or "7.", then its judgement.
_LISTED = re.compile(
    r"\s*(?:[-•]\s+)?"
    r"(?P<number>(?:(?:\(\d+[a-z]?\)|\d+[a-z]?[.)])\s*(?=\D))?(?:(?:\([a-z]\)|[a-z][.)])\s+)?)"
    r"(?P<mark>[*?#%]*)(?P<sentence>.*)",
    re.DOTALL,
)


def read_examples(
    path: str | Path, *, sentence_column: str | None = None, label_column: str | None = None
) -> list[Example]:
    """Read a table, JSON Lines, an Abbadingo file or a list in which `*` marks bad sentences."""
    columns = Columns(sentence_column, label_column)
    text = read_text(path)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    try:
        examples = _read_any_format(text, lines, columns, Path(path)) if lines else []
    except RowError as error:
        raise InputError(f"{path}, {error}") from error
    texts = [example.text for example in examples]
    if not texts:
        raise InputError(f"{path}: the file is empty: it has no labelled sentences")
    if not any(texts):
        raise InputError(f"{path}: there are labels, but every sentence is empty")
    if "" in texts and 2 * sum(bool(_PROSE.search(text)) for text in texts) >= len(texts):
        warnings.warn(
            f"{path}: example {texts.index('') + 1} has a label but no sentence, and is read as "
            f"the empty string ({texts.count('')} in all)",
            stacklevel=2,
        )
    return _without_stars(examples, path)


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


def _read_any_format(text: str, lines: list[Line], columns: Columns, path: Path) -> list[Example]:
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson", ".json") or _JSON_START.match(text):
        return _read_json(text, columns)
    if suffix == ".abbadingo" or (
        len(lines) > 1
        and _ABBADINGO_HEADER.fullmatch(lines[0][1])
        and _ABBADINGO_ROW.fullmatch(lines[1][1])
    ):
        return _read_abbadingo(lines)
    examples = read_table(text, lines, columns, str(path))
    if examples is not None:
        return examples
    if error := no_table_error(lines, columns):
        raise error
    if not columns.chosen and (examples := _read_starred_list(lines, path)):
        return examples
    number, line = lines[0]
    names = re.split("[\t;,]", line)
    if columns.chosen or (len(names) > 1 and suffix in (".csv", ".tsv")):
        raise columns.missing(names, number)
    raise RowError(
        number,
        f"no labels found in {quoted(line)} or below: give a table with the header "
        "sentence,label, or put * before each bad sentence",
    )


def _read_json(text: str, columns: Columns) -> list[Example]:
    """Read JSON Lines, or one array of the same objects."""
    decoder = json.JSONDecoder()
    between = re.compile(r"[\s,\ufeff]*")
    array = re.fullmatch(r"\s*\[(.*)\]\s*", text, re.DOTALL)
    position, end = array.span(1) if array else (0, len(text))
    layouts: dict[tuple[str, ...], Layout | None] = {}
    examples = []
    number, counted = 1, 0
    while (gap := between.match(text, position)) and gap.end() < end:
        number += text.count("\n", counted, gap.end())
        counted = gap.end()
        try:
            record, position = decoder.raw_decode(text, counted)
        except (ValueError, RecursionError) as error:
            raise RowError(number, f"not valid JSON: {getattr(error, 'msg', error)}") from error
        if not isinstance(record, dict):
            raise RowError(number, 'expected an object such as {"sentence": "...", "label": 1}')
        names = tuple(record)
        layout = layouts[names] = layouts.get(names) or columns.find(names, number)
        if layout is None:
            raise columns.missing(names, number)
        examples += layout.examples(list(record.values()), number)
    return examples


def _read_abbadingo(lines: list[Line]) -> list[Example]:
    header_line, header = lines[0]
    declared = _ABBADINGO_HEADER.fullmatch(header)
    if not declared:
        raise RowError(header_line, "an Abbadingo file starts with: count alphabet-size")
    examples = []
    for number, line in lines[1:]:
        label, length, symbols = [*line.split(maxsplit=2), "", ""][:3]
        example = Example(sentence_of(symbols, number), label_of(label, number))
        found = len(example.text.split())
        if length != str(found):
            raise RowError(number, f"the length is given as {quoted(length)}, but it is {found}")
        examples.append(example)
    if int(declared[1]) != len(examples):
        raise RowError(
            header_line, f"the header counts {declared[1]} strings; the file has {len(examples)}"
        )
    return examples


def _read_starred_list(lines: list[Line], path: Path) -> list[Example] | None:
    """Read one sentence a line; None if no line is starred, as then nothing shows a label."""
    bare = ((number, line.translate(_LIST_CHARACTERS)) for number, line in lines)
    listed = [(number, match) for number, line in bare if (match := _LISTED.fullmatch(line))]
    if not any("*" in match["mark"] for _, match in listed):
        return None
    numbered = [match for _, match in listed if match["number"]]
    has_headings = 2 * len(numbered) > len(listed)
    examples, comments = [], []
    for number, match in listed:
        mark, sentence = match["mark"], match["sentence"]
        is_heading = has_headings and not (match["number"] or mark or _PROSE.search(sentence))
        if is_heading or re.match(r"\s*#+(\s|$)", match.string):
            comments.append(number)
        elif mark and "*" not in mark:
            raise RowError(number, f"{mark!r} is neither good nor bad: write * or remove the mark")
        elif re.search(r"\(\*\w|\*\(\w|/\*\w", mark + sentence):
            raise RowError(number, "a star on part of a sentence: write out both sentences")
        elif "*" in sentence and not mark:
            raise RowError(
                number, "a star that is not at the line's start: move it, or use a table"
            )
        else:
            examples.append(Example(sentence_of(sentence, number), not mark))
    if comments:
        warnings.warn(
            f"{path}, line {comments[0]}: a comment or a heading is skipped "
            f"({len(comments)} in all)",
            stacklevel=2,
        )
    return examples

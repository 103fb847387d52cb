"""The formats of the grammatical inference competitions: Abbadingo, PAutomaC, SPiCe and StaMinA."""

import re
import warnings

from gramnet.plurals import counted
from gramnet.text.examples import Example
from gramnet.text.fields import (
    LANGUAGE_MODEL_HINT,
    Found,
    Line,
    RowError,
    label_of,
    quoted,
    sentence_of,
)

# FlexFringe declares attributes after a colon: the strings' after the count, the symbols' last.
_HEADER = re.compile(r"\s*(\d{1,12})(:\S*)?\s+\d+(:\S*)?\s*")
_LABELLED_ROW = re.compile(r"\s*(-?[01]|[-+])(:\S*)? +\d+( [^\t]*)?\s*")
_SIGNED_ROW = re.compile(r"\s*([-+?])(?:\s+(.*))?", re.DOTALL)
_SIGNS = {"+": "1", "-": "0"}
_ATTRIBUTES = re.compile(r"(?<=\S)[:/]\S*")
_SAMPLE = 200


def read_counted(lines: list[Line], name: str, needs_labels: bool) -> Found | None:
    """A header `count alphabet-size`, then `label length symbols` or `length symbols` a line."""
    (first, header), rows = lines[0], lines[1:]
    declared, is_named = _HEADER.fullmatch(header), name.lower().endswith(".abbadingo")
    if not declared:
        if is_named:
            raise RowError(first, "an Abbadingo file starts with: count alphabet-size")
        return None
    sample = [line.split() for _, line in rows[:_SAMPLE]]
    with_labels = sum(row[1:2] == [str(len(row) - 2)] for row in sample)
    without = sum(row[:1] == [str(len(row) - 1)] for row in sample)
    if needs_labels:
        # A table of strings that are numbers has tabs, and a starred list has stars.
        fits = rows and (_LABELLED_ROW.fullmatch(rows[0][1]) or without == len(sample))
    else:
        fits = int(declared[1]) == len(rows) > 2
    if not (is_named or fits or 2 * max(with_labels, without) > len(sample) > 0):
        return None
    if needs_labels and not is_named and not fits and int(declared[1]) != len(rows):
        return None
    # A line such as `2 1 0` fits both readings, but 2 is no label.
    if without > with_labels or (without == len(sample) and any(len(row) > 2 for row in sample)):
        if needs_labels:
            raise RowError(
                rows[0][0],
                "the strings have a length but no label, as in PAutomaC's and SPiCe's files: "
                f"{LANGUAGE_MODEL_HINT}",
            )
        examples = [Example(_symbols(*line), True) for line in rows]
        found = Found(examples, "PAutomaC's and SPiCe's format", labelled=False)
    elif without == len(sample) > 0 and not needs_labels:
        raise RowError(rows[0][0], "each line could start with a label, or with a length")
    else:
        if declared[2] or declared[3]:
            rows = _without_attributes(rows, name)
        found = _read_abbadingo(rows, needs_labels)
    if int(declared[1]) != len(rows):
        strings = counted(int(declared[1]), "string")
        raise RowError(first, f"the header counts {strings}; the file has {len(rows):,}")
    return found


def refuse_lengths_without_header(lines: list[Line]) -> None:
    rows = [line.split() for _, line in lines[:_SAMPLE]]
    for place in (0, 1):
        lengths = {len(row) for row in rows}
        if len(lengths) > 2 and all(r[place:][:1] == [str(len(r) - place - 1)] for r in rows):
            raise RowError(
                lines[0][0],
                "each string follows its length, but the header is missing: start the file with "
                "the number of strings and the alphabet's size",
            )


def _read_abbadingo(rows: list[Line], needs_labels: bool) -> Found:
    unlabelled = bool(rows) and all(line.split(maxsplit=1)[0] == "-1" for _, line in rows)
    if unlabelled and needs_labels:
        raise RowError(rows[0][0], f"every label is -1, for unknown: {LANGUAGE_MODEL_HINT}")
    examples = []
    for number, line in rows:
        label, rest = [*line.split(maxsplit=1), ""][:2]
        is_good = unlabelled or label_of(_SIGNS.get(label, label), number)
        examples.append(Example(_symbols(number, rest), is_good))
    return Found(examples, "Abbadingo's format", not unlabelled)


def _symbols(number: int, line: str) -> str:
    """The string in `length symbols`."""
    length, symbols = [*line.split(maxsplit=1), "", ""][:2]
    text = sentence_of(symbols, number)
    if length != str(found := len(text.split())):
        raise RowError(number, f"the length is given as {quoted(length)}, but it is {found}")
    return text


def _without_attributes(rows: list[Line], name: str) -> list[Line]:
    if first := next((number for number, line in rows if _ATTRIBUTES.search(line)), None):
        warnings.warn(
            f"{name}, line {first}: FlexFringe's attributes, after : or /, are left out",
            stacklevel=2,
        )
    return [(number, _ATTRIBUTES.sub("", line)) for number, line in rows]


def read_signed(lines: list[Line], needs_labels: bool) -> Found | None:
    """StaMinA's lines: `+` or `-`, then the symbols. Its test strings have `?` instead."""
    signs = [match[1] for _, line in lines[:_SAMPLE] if (match := _SIGNED_ROW.fullmatch(line))]
    # Dashes alone are a list's bullets.
    if 10 * len(signs) < 9 * len(lines[:_SAMPLE]) or set(signs) == {"-"}:
        return None
    unlabelled = set(signs) == {"?"}
    if unlabelled and needs_labels:
        raise RowError(lines[0][0], f"every label is ?, for unknown: {LANGUAGE_MODEL_HINT}")
    examples = []
    for number, line in lines:
        match = _SIGNED_ROW.fullmatch(line)
        if not match or (match[1] == "?") != unlabelled:
            raise RowError(number, f"expected {'?' if unlabelled else '+ or -'}, then the symbols")
        if re.match(r"\*\w", match[2] or ""):
            return None  # A starred list, with bullets.
        examples.append(Example(sentence_of(match[2] or "", number), match[1] != "-"))
    return Found(examples, "StaMinA's format", not unlabelled)

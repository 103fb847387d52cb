"""Files that name no columns: plain lines, starred lists, counts, and the competitions' formats.

Such a file is read in the format that `data.format` names, or else in the only one that it fits.
"""

import re
from collections.abc import Callable

from gramnet.text.examples import meaning_of
from gramnet.text.tables import (
    LANGUAGE_MODEL_HINT,
    NUMBER,
    SEPARATORS,
    TOP_LINES,
    Layout,
    Line,
    LineError,
    Row,
    Rows,
    cells_of,
    quoted,
    read_without_header,
    unquoted,
)

PROSE = re.compile(r"[^\W\d]{2}[.?!]$")
_HOW_TO_LABEL = "give a table with the header sentence,label, or put * before each bad sentence"
_MEANINGS = {
    "lines": "every line is a sentence as it stands",
    "counts": "a number on each line says how often its sentence comes",
    "starred": "a star marks a bad sentence, and any other line is a good one",
    "stamina": "the + or - that starts a line is its label",
}
# With fewer stars than the first share of its lines, a file seems not to mark its bad sentences.
# With the second share, it surely does.
_FEW_STARS, _MANY_STARS = 0.01, 0.2
_HIGHEST_RATING = 10
_COLA = {"sentence": 3, "label": 1}

# FlexFringe declares attributes after a colon: the strings' after the count, the symbols' last.
_SIZES = re.compile(r"\s*(\d{1,12})(:\S*)?\s+\d+(:\S*)?\s*")
_ATTRIBUTES = re.compile(r"(?<=\S)[:/]\S*")
_SIGNED = re.compile(r"\s*([-+?])(?:\s+(.*))?", re.DOTALL)
_COUNT_LAST = re.compile(rf"\s*(?P<sentence>.*\S)\s(?P<count>{NUMBER.pattern})\s*")
_COUNT_FIRST = re.compile(rf"\s*+(?P<count>{NUMBER.pattern})\s+(?P<sentence>\S.*)")

# Stars as word processors set them, and invisible characters that may stand before one.
_LIST_CHARACTERS = str.maketrans("∗＊⁎", "***", "\ufeff\u200b\u200e")
# A bullet; an example's number, as in "(12) a.", "(3b)" or "7."; then its judgement.
_EXAMPLE = re.compile(
    r"\s*+(?:[-•]\s+)?"
    r"(?P<number>(?:(?:\(\d+[a-z]?\)|\d+[a-z]?[.)])(?:\s+(?=\D)|(?=[*?#%]*[^\W\d])))?"
    r"(?:(?:\([a-z]\)|[a-z][.)])\s+)?)"
    r"(?P<mark>[*?#%]*)(?P<sentence>.*)",
    re.DOTALL,
)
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
_OTHER_HEADING = re.compile(
    r"\s*+(?:[^\W\d]{2,}+(?: \w++){0,3}:|\[[^\W\d]{2}[\w ]*+\]|==.*\w.*==)\s*"
)


def read_lines(lines: list[Line], format: str | None, needs_labels: bool, is_csv: bool) -> Rows:
    """Read a file without a header. `is_csv`: its name says that a spreadsheet may have made it."""
    is_named = format is not None
    format = format or _only_format(lines, needs_labels, is_csv)
    if format == "labels":
        if table := _labelled_table(lines, is_csv or is_named):
            return read_without_header(lines, *table)
        raise LineError(lines[0][0], "data.format=labels, but no column holds labels")
    if format == "counts":
        return _read_counts(lines)
    if format == "stamina":
        return _read_stamina(lines)
    lines = list(unquoted(lines)) if is_csv else lines
    return read_starred(lines, is_named) if format == "starred" else read_plain(lines)


def _only_format(lines: list[Line], needs_labels: bool, is_csv: bool) -> str:
    """The format that the lines fit. If they fit two, refuse them."""
    first, top = lines[0][0], [line for _, line in lines[:TOP_LINES]]
    if not needs_labels and (separator := _counts_separator(lines)):
        counts = {"".join(cells_of(line, separator)[1:]).strip() for _, line in lines} - {""}
        is_small = counts <= {*map(str, range(_HIGHEST_RATING + 1))}
        if not is_small or not ("0" in counts or len(lines) > _HIGHEST_RATING):
            return "counts"
        if any(meaning_of(count) is None for count in counts):
            raise LineError(
                first,
                "the numbers may be counts, or ratings: for counts set data.format=counts; to "
                "ignore them, add a header such as sentence,rating",
            )
    if _labelled_table(lines, is_csv):
        return "labels"
    signs = [match[1] for line in top if (match := _SIGNED.fullmatch(line))]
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
    return _starred_or_refused(lines) if needs_labels else _plain_or_starred(lines, is_csv)


def _starred_or_refused(lines: list[Line]) -> str:
    """A classifier needs labels, and stars are the last place where they could be."""
    starred = [number for number, match in _examples(lines, "[*∗＊⁎]") if "*" in match["mark"]]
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


def _plain_or_starred(lines: list[Line], is_csv: bool) -> str:
    """For a language model, lines are plain text unless something in them suggests more."""
    # A star before a space is as likely a bullet or a symbol, and one of two may be emphasis.
    starred = [
        number
        for number, match in _examples(lines, "[*∗＊⁎]")
        if "*" in match["mark"] and re.fullmatch(r"[^\s*][^*]*", match["sentence"])
    ]
    if len(starred) > 1 and len(starred) >= _MANY_STARS * len(lines):
        return "starred"
    _refuse_sections(lines)
    if len(starred) >= _FEW_STARS * len(lines):
        raise _two_readings(starred[0], "starred", "lines")
    first, top = lines[0][0], [line.strip(" ") for _, line in lines[:TOP_LINES]]
    for separator in SEPARATORS if is_csv else "\t":
        # A comma or semicolon that was typed in a sentence has a space after it.
        rows = [cells_of(re.sub("[,;] ", " ", line), separator) for line in top]
        if 2 * sum(sum(map(bool, row)) > 1 for row in rows) > len(rows):
            raise LineError(
                first,
                "the lines have columns, but no sentence column is named: add a header that calls "
                "one 'sentence', or set data.format=lines to take whole lines, or "
                "data.format=counts for a sentence and how often it comes",
            )
    for pattern in (_COUNT_LAST, _COUNT_FIRST):
        matches = [match for line in top if (match := pattern.fullmatch(line))]
        # Where numbers are symbols, they stand elsewhere in the lines too.
        with_others = sum(any(map(NUMBER.fullmatch, m["sentence"].split())) for m in matches)
        if len(matches) == len(top) > max(1, 2 * with_others):
            raise _two_readings(first, "counts", "lines")
    return "lines"


def _two_readings(line: int, *formats: str) -> LineError:
    choices = " or ".join(f"data.format={name} ({_MEANINGS[name]})" for name in formats)
    return LineError(line, f"the file can be read in two ways: choose {choices}")


def read_plain(lines: list[Line], form: str = "plain text, a sentence a line") -> Rows:
    return Rows([(number, {"sentence": line}) for number, line in lines], form)


def _labelled_table(lines: list[Line], is_csv: bool) -> tuple[str, Layout] | None:
    """The separator and layout of CoLA's four columns, or of a sentence and a label."""
    for separator in SEPARATORS:
        # In "Yes, he did" and "I said, no", the comma is the sentence's own.
        answer = rf"^\s*[^\W\d]+{re.escape(separator)} |{re.escape(separator)} [^\W\d]+\s*$"
        top = [line for _, line in lines[:TOP_LINES] if line.strip(f"{separator} ")]
        rows = [cells_of(x, separator) for x in top if is_csv or not re.search(answer, x)]
        layouts = [_COLA, {"sentence": 0, "label": 1}, {"sentence": 1, "label": 0}]
        labels = [_labels_in(rows, layout) for layout in layouts]
        best = max(labels, key=len)
        if 2 * len(best) < len(top) or not best:
            continue
        if len(best) == len(labels[1]) == len(labels[2]):
            raise LineError(
                lines[0][0],
                "either column could hold the labels: add a header, such as sentence,label",
            )
        # In a header, "ok" or "grammatical" stands above labels that are spelled another way.
        same = {label for label in best[1:] if meaning_of(label) == meaning_of(best[0])}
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
    return [
        row[layout["label"]].strip().lower()
        for row in rows
        if len(row) >= width
        and not "".join(row[width:]).strip()
        and meaning_of(row[layout["label"]]) is not None
        and (layout != _COLA or re.fullmatch(r"[\s*?#%]*", row[2]))
    ]


def _counts_separator(lines: list[Line], column: int = 1) -> str | None:
    """The separator by which the first lines all have two cells, with a number in `column`."""
    for separator in SEPARATORS:
        top = (line.rstrip(f"{separator} ") for _, line in lines[:TOP_LINES])
        rows = [cells_of(line, separator) for line in top if line]
        if rows and all(len(row) == 2 and NUMBER.fullmatch(row[column].strip()) for row in rows):
            return separator
    return None


def _read_counts(lines: list[Line]) -> Rows:
    for column in (1, 0):
        if separator := _counts_separator(lines, column):
            return read_without_header(lines, separator, {"sentence": 1 - column, "count": column})
    is_last = all(_COUNT_LAST.fullmatch(line) for _, line in lines[:TOP_LINES])
    pattern = _COUNT_LAST if is_last or not _COUNT_FIRST.fullmatch(lines[0][1]) else _COUNT_FIRST
    rows = _matched(lines, pattern.fullmatch, "a sentence and its count")
    return Rows([(number, match.groupdict()) for number, match in rows], "sentences with counts")


def _read_stamina(lines: list[Line]) -> Rows:
    """`+` or `-`, then the symbols. StaMinA's test strings have `?` instead."""
    signed = _matched(lines, _SIGNED.fullmatch, "+ or -, then the symbols")
    rows = [(number, {"sentence": match[2] or "", "label": match[1]}) for number, match in signed]
    return Rows(_without_unknown_labels(rows, "?"), "StaMinA's format")


def _matched(
    lines: list[Line], match: Callable[[str], re.Match[str] | None], expected: str
) -> list[tuple[int, re.Match[str]]]:
    found = []
    for number, line in lines:
        if not (matched := match(line)):
            raise LineError(number, f"expected {expected}")
        found.append((number, matched))
    return found


def read_competition(lines: list[Line], format: str | None, name: str) -> Rows | None:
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
        label = {"label": each[0]} if has_labels else {}
        rows.append((number, {"sentence": " ".join(symbols), **label}))
    form = "Abbadingo's format" if has_labels else "PAutomaC's and SPiCe's format"
    form += ", without FlexFringe's attributes" * has_attributes
    return Rows(_without_unknown_labels(rows, "-1"), form)


def _has_length(words: list[str]) -> bool:
    """Whether the first word is the number of the others."""
    return words[:1] == [str(len(words) - 1)]


def _without_unknown_labels(rows: list[Row], unknown: str) -> list[Row]:
    """A file whose every label is the mark for unknown has no labels."""
    if all(cells.get("label") == unknown for _, cells in rows):
        return [(number, {"sentence": cells["sentence"]}) for number, cells in rows]
    return rows


def read_starred(lines: list[Line], is_named: bool = False) -> Rows:
    """A linguist's list. `is_named`: the user said so, and so no line is a doubtful heading."""
    examples = _examples(lines)
    is_numbered = 2 * sum(bool(match["number"]) for _, match in examples) > len(examples)
    rows: list[Row] = []
    section = None
    for number, match in examples:
        line, mark, sentence = match.string, match["mark"], match["sentence"]
        if heading := _LABEL_HEADING.fullmatch(line):
            section = number, heading
        elif not re.match(r"\s*#+(\s|$)", line):
            if section and bool(section[1]["good"]) == bool(mark):
                raise _section_error(*section)
            _check_marks(number, mark, sentence)
            is_bare = is_numbered and not (match["number"] or mark or PROSE.search(sentence))
            if not is_named and (is_bare or _OTHER_HEADING.fullmatch(line)):
                raise LineError(
                    number,
                    f"{quoted(line.strip())} may be a heading or a good sentence: start a heading "
                    "with # and a space, or set data.format=starred to take it as a sentence",
                )
            rows.append((number, {"sentence": sentence, "label": not mark}))
    skipped = len(lines) - len(rows)
    form = "a list with * before each bad sentence"
    return Rows(rows, f"{form} (comments and headings: {skipped:,})" if skipped else form)


def _examples(lines: list[Line], containing: str = "") -> list[tuple[int, re.Match[str]]]:
    """Each line that matches `containing`, parted into its number, its mark and its sentence."""
    wanted = re.compile(containing).search
    bare = [(number, line.translate(_LIST_CHARACTERS)) for number, line in lines if wanted(line)]
    return _matched(bare, _EXAMPLE.fullmatch, "a sentence")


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

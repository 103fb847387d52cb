"""Files with one sentence a line: plain text, or a list in which `*` marks the bad sentences."""

import re
import warnings

from gramnet.text.examples import Example
from gramnet.text.fields import Found, Line, RowError, quoted, sentence_of

PROSE = re.compile(r"[^\W\d]{2}[.?!]$")
# Stars as word processors set them, and invisible characters that may stand before one.
_LIST_CHARACTERS = str.maketrans("∗＊⁎", "***", "\ufeff\u200b\u200e")
# An example's number, as in "(12) a.", "(3b)" or "7.", then its judgement.
_LISTED = re.compile(
    r"\s*+(?:[-•]\s+)?"
    r"(?P<number>(?:(?:\(\d+[a-z]?\)|\d+[a-z]?[.)])\s*(?=\D))?(?:(?:\([a-z]\)|[a-z][.)])\s+)?)"
    r"(?P<mark>[*?#%]*)(?P<sentence>.*)",
    re.DOTALL,
)
_LABEL_HEADING = re.compile(
    r"""[\W\d_]{0,60}+ (?:(?:the|section|part|label)[\W\d]{1,9})?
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
_HOW_TO_LABEL = "give a table with the header sentence,label, or put * before each bad sentence"


def read_starred_list(lines: list[Line], name: str) -> Found | None:
    """None if no line is starred, as then nothing shows a label."""
    listed = _listed(lines)
    if not any("*" in match["mark"] for _, match in listed):
        refuse_sections(lines)
        return None
    has_headings = 2 * sum(bool(match["number"]) for _, match in listed) > len(listed)
    examples, comments = [], []
    section = None
    for number, match in listed:
        mark, sentence = match["mark"], match["sentence"]
        is_skipped = bool(re.match(r"\s*#+(\s|$)", match.string)) or (
            has_headings and not (match["number"] or mark or PROSE.search(sentence))
        )
        heading = _LABEL_HEADING.fullmatch(match.string)
        if heading and (is_skipped or _stands_out(match.string)):
            section = number, heading
            comments.append(number)
        elif is_skipped:
            comments.append(number)
        elif section and bool(section[1]["good"]) == bool(mark):
            raise _section_error(section[0], section[1].string)
        else:
            _check_listed(number, match)
            examples.append(Example(sentence_of(sentence, number), not mark))
    bad = sum(not example.label for example in examples)
    if 100 * bad < len(examples):
        raise RowError(
            next(number for number, match in listed if "*" in match["mark"]),
            f"only {bad} of {len(examples):,} lines are starred, too few to trust that all the "
            "others are good: give a table with the header sentence,label",
        )
    if comments:
        warnings.warn(
            f"{name}, line {comments[0]}: a comment or a heading is skipped "
            f"({len(comments)} in all)",
            stacklevel=2,
        )
    return Found(examples, "a list with * before each bad sentence")


def read_plain_text(lines: list[Line], name: str) -> Found:
    """Every line is a sentence, unless so many are starred that the stars must be judgements."""
    # A star before a space is as likely a bullet, or a symbol, and one of two may be emphasis.
    starred = [
        number
        for number, match in _listed([line for line in lines if re.search("[*∗＊⁎]", line[1])])
        if "*" in match["mark"] and re.fullmatch(r"[^\s*][^*]*", match["sentence"])
    ]
    marked = len(starred)
    if marked > 1 and 5 * marked >= len(lines) and (found := read_starred_list(lines, name)):
        return found
    refuse_sections(lines)
    if marked > 2 and 20 * marked >= len(lines):
        raise RowError(
            starred[0],
            f"{marked:,} of {len(lines):,} lines start with a star, which may mark them as bad: "
            "remove those lines, or to keep them as text, make the first line: sentence",
        )
    form = "plain text, a sentence a line"
    if blank := lines[-1][0] - len(lines):
        form += f" (blank lines skipped: {blank:,})"
    return Found(as_they_are(lines), form, labelled=False)


def as_they_are(lines: list[Line]) -> list[Example]:
    return [Example(sentence_of(line, number), True) for number, line in lines]


def refuse_sections(lines: list[Line]) -> None:
    headings = [(n, match) for n, line in lines if (match := _LABEL_HEADING.fullmatch(line))]
    if len({bool(match["good"]) for _, match in headings}) == 2 and 2 * len(headings) <= len(lines):
        raise _section_error(headings[0][0], headings[0][1].string)


def no_labels_error(number: int, line: str, hint: str) -> RowError:
    return RowError(number, f"no labels found in {quoted(line)} or below: {_HOW_TO_LABEL}; {hint}")


def _section_error(number: int, heading: str) -> RowError:
    return RowError(
        number,
        f"{quoted(heading.strip())} heads a section by its label, and sections aren't read: "
        f"{_HOW_TO_LABEL} and no other",
    )


def _stands_out(heading: str) -> bool:
    """A lone "good" or "*bad" may be a sentence, but no sentence is just "Ungrammatical"."""
    return not re.fullmatch(r"\s*\*?[a-z]{3,5}\s*", heading)


def _listed(lines: list[Line]) -> list[tuple[int, re.Match[str]]]:
    bare = ((number, line.translate(_LIST_CHARACTERS)) for number, line in lines)
    return [(number, match) for number, line in bare if (match := _LISTED.fullmatch(line))]


def _check_listed(number: int, match: re.Match[str]) -> None:
    mark, sentence = match["mark"], match["sentence"]
    if mark and "*" not in mark:
        raise RowError(number, f"{mark!r} is neither good nor bad: write * or remove the mark")
    if re.search(r"\(\*\w|\*\(\w|/\*\w", mark + sentence):
        raise RowError(number, "a star on part of a sentence: write out both sentences")
    if "*" in sentence and not mark:
        raise RowError(number, "a star that is not at the line's start: move it, or use a table")
    if "\t" in sentence.strip() and " " in sentence.strip():
        raise RowError(
            number, "a tab starts a second column: remove it, or give the table a header"
        )
    if _OTHER_HEADING.fullmatch(match.string):
        raise RowError(
            number,
            f"{quoted(match.string.strip())} seems to head a section, which might label the "
            "sentences in it: if the stars alone do, start the line with # and a space",
        )

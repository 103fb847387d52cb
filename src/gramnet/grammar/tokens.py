"""Cutting a grammar's text into statements of labels, words, arrows and probabilities.

NLTK's reader names no line for most faults, refuses the labels of treebanks, and takes a second
to import.
"""

import re
from collections.abc import Iterator, Set
from itertools import islice
from typing import NamedTuple

from gramnet.errors import InputError

APOSTROPHES = "a label can't hold a prime, and a word with an apostrophe needs double quotes"
NO_FEATURES = "feature grammars aren't supported"

MAX_TOKENS = 10_000_000
_ARROW = r"(?:-{1,40}>|→|::=)"
_TOKEN = re.compile(
    rf"""(?P<arrow>{_ARROW})
      | (?P<name>[\w/](?:[\w/^<>$\u0300-\u167f\u1681-\u1fff]|-(?!-{{0,39}}>))*  # with its marks
          (?:\|<[^\s\[]*)?)  # as NLTK names the parts of a binarised rule
      | (?P<angled><[^\s<>|"'](?:[^<>|"']*[^\s<>|"'])?>)
      | (?P<word>"[^"]*"|'[^']*'|[“”„][^“”„]*[“”]|[‘’](?:[^‘’]|(?<=\w)’(?=\w))*[‘’])
      | (?P<bar>\|)
      | (?P<probability>\[[^\[\]]*\])
      | (?P<directive>%\s*\w*)
      | (?P<comment>\#.*)
      | (?P<continuation>\\\s*$)
      | (?P<stray>\S)""",
    re.VERBOSE,
)
# Of labels that start as a word or a comment would, only the Penn Treebank's '' and # are taken.
_LEFT_SIDE = re.compile(
    rf"""^[^\S\n]*+(?:([^\s\["'“”„‘’\#|%][^\s\[]*+|'')[^\S\n]++{_ARROW}
      | (\#)[^\S\n]++{_ARROW}[^\S\n]*+(?:'[^'\s]+'|"[^"\s]+")[^\S\n]*+(?:[\[|]|$))""",
    re.VERBOSE | re.MULTILINE,
)
_CHUNK = re.compile(r"\s*+(?<!\S)([^\s\[]++)")
_PRINTED_BY_NLTK = re.compile(r"\s*Grammar with \d+ productions \(start state = (\S+)\)\s*")
_FEATURES = re.compile(r"\[\s*[-+?]\s*[^\W\d]|.*=")
_NUMBER = re.compile(r"\[\s*[-+]?[.,]?\d")


class Token(NamedTuple):
    kind: str
    text: str
    place: str


def left_sides(text: str) -> Iterator[str]:
    """What stands before the arrow, in each rule that has a space there."""
    return (match[1] or match[2] for match in _LEFT_SIDE.finditer(text))


def statements(text: str, labels: Set[str], source: str) -> Iterator[list[Token]]:
    """A statement goes on after a backslash, and in a line that starts with a bar.

    Each of `labels` is a label wherever it stands between spaces, whatever it is made of.
    """
    _check_length(text, labels, source)
    # An odd label is one that the pattern for names would cut up or mistake, such as -LRB- or ''.
    odd = {x for x in labels if not (match := _TOKEN.fullmatch(x)) or match.lastgroup != "name"}
    odd = {label for label in odd if not re.match(f"[^<]*{_ARROW}", label)}  # Not S->A -> B.
    statement: list[Token] = []
    continued = False
    for number, line in enumerate(text.split("\n"), 1):
        place = f"{source}, line {number}"
        if heading := _PRINTED_BY_NLTK.fullmatch(line):
            line = f"%start {heading[1]}"
        if not (tokens := list(_tokens(line, odd, labels, place))):
            continue
        if statement and not continued and tokens[0].kind != "bar":
            yield statement
            statement = []
        continued = tokens[-1].kind == "continuation"
        statement += tokens[:-1] if continued else tokens
    if statement:
        yield statement


def _check_length(text: str, labels: Set[str], source: str) -> None:
    """Counting the tokens beforehand is many times quicker than reading them."""
    if len(text) > MAX_TOKENS:
        text = text.replace("#", "_") if "#" in labels else text  # Then it may start no comment.
        if excess := next(islice(_TOKEN.finditer(text), MAX_TOKENS, None), None):
            line = text.count("\n", 0, excess.start()) + 1
            raise InputError(
                f"{source}, line {line}: past the limit of {MAX_TOKENS:,} labels, words and signs"
            )


def _tokens(line: str, odd: Set[str], labels: Set[str], place: str) -> Iterator[Token]:
    position, kind = 0, None
    while True:
        chunk = _CHUNK.match(line, position) if odd else None
        if chunk and chunk[1] in odd and (chunk[1] != "#" or _is_tag(chunk, kind, labels)):
            token, position = Token("name", chunk[1], place), chunk.end()
        elif (match := _TOKEN.search(line, position)) and match.lastgroup != "comment":
            token, position = _token(match, kind, place), match.end()
        else:
            return
        kind = token.kind
        yield token


def _is_tag(sign: re.Match[str], previous: str | None, labels: Set[str]) -> bool:
    """In a grammar with a rule for #, it starts a comment only where no label could stand."""
    if previous is None:
        return bool(_LEFT_SIDE.match(sign.string))
    following = sign.string[sign.end() :].split(maxsplit=1)[:1]
    return previous != "probability" and all(x in labels or x[0] in "|['\"" for x in following)


def _token(match: re.Match[str], previous: str | None, place: str) -> Token:
    kind, text = str(match.lastgroup), match[0]
    before = match.string[max(match.start() - 1, 0) : match.start()]
    on_a_label = previous == "name" and not before.isspace()
    if text[0] == "[" and (_FEATURES.match(text) or (on_a_label and not _NUMBER.match(text))):
        raise InputError(f"{place}: {text}: {NO_FEATURES}")
    if text == "?" and before == "/":
        raise InputError(f"{place}: /?: {NO_FEATURES}")
    if kind == "word" and before.isalnum() and re.match(r"['’].*[\s|]", text):
        raise InputError(f"{place}: {text} reads as a quoted word; {APOSTROPHES}")
    if kind == "angled":  # A label in a tree's text ends at a space.
        return Token("name", "_".join(text.split()), place)
    return Token(kind, text, place)

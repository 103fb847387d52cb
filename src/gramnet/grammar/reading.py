"""Reading and writing grammars: NLTK's CFG and PCFG text, BNF, or NLTK's objects.

NLTK's own reader names no line for most faults, refuses the labels of treebanks, and takes a second
to import.
"""

import math
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator, Set
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gramnet.errors import InputError
from gramnet.files import read_text
from gramnet.grammar.rules import SPACE, Grammar, Rule, Symbol
from gramnet.phrasing import some_of

MAX_RULES = 500_000
MAX_TOKENS = 10_000_000
_SUM_TOLERANCE = 0.01  # NLTK's, for the probabilities of one symbol's rules
_TEXT_MARKS = ("->", "→", "::=", "\n")  # which tell a grammar's text from a path

_APOSTROPHES = "a label can't hold a prime, and a word with an apostrophe needs double quotes"
_NO_FEATURES = "feature grammars aren't supported"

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


class _Token(NamedTuple):
    kind: str  # a group of the pattern above
    text: str
    place: str


class _Written(NamedTuple):
    """One alternative of a rule."""

    left: str
    right: tuple[Symbol, ...]
    probability: float | None
    place: str


def as_grammar(source: Any) -> Grammar:
    """From a file's path, a grammar's text, or an NLTK grammar."""
    if isinstance(source, str) and (not source or any(mark in source for mark in _TEXT_MARKS)):
        return grammar_from_text(source)
    return read_grammar(source) if isinstance(source, str | Path) else grammar_from_nltk(source)


def read_grammar(path: str | Path) -> Grammar:
    return grammar_from_text(read_text(path), str(path))


def grammar_from_text(text: str, source: str = "grammar") -> Grammar:
    """`source` starts each message about a fault."""
    start = None
    rules: list[_Written] = []
    text = unicodedata.normalize("NFC", text)
    labels = set()
    for count, left_side in enumerate(_LEFT_SIDE.finditer(text), 1):
        _check_size(count, source)
        labels.add(left_side[1] or left_side[2])
    for tokens in _statements(text, labels, source):
        if tokens[0].kind == "directive":
            if tokens[0].text[1:].strip() != "start" or [t.kind for t in tokens[1:]] != ["name"]:
                raise InputError(f"{tokens[0].place}: the only directive is %start SYMBOL")
            start = tokens[1].text
        else:
            rules += islice(_alternatives(tokens), MAX_RULES + 1)
        _check_size(len(rules), source)
    if not rules:
        raise InputError(f"{source}: no rules; a rule looks like S -> NP VP | 'word'")
    return _checked(start or rules[0].left, rules, source)


def grammar_from_nltk(grammar: Any) -> Grammar:
    """Take an `nltk.CFG` or an `nltk.PCFG`."""
    if not hasattr(grammar, "productions"):
        raise InputError(f"a grammar is a path, text or an nltk.CFG, not {type(grammar).__name__}")
    if isinstance(grammar.start(), dict):
        raise InputError(f"grammar: {_NO_FEATURES}")
    _check_size(len(grammar.productions()), "grammar")
    rules = []
    for production in grammar.productions():
        right: list[Symbol] = []
        for item in production.rhs():
            is_category = hasattr(item, "symbol")
            right += [Symbol(str(item), False)] if is_category else _terminals(str(item))
        probability = production.prob() if hasattr(production, "prob") else None
        place = f"grammar, rule {production}"
        if len((left := str(production.lhs())).split()) != 1:
            raise InputError(f"{place}: a tree's text can't hold a label with a space, or none")
        rules.append(_Written(left, tuple(right), probability, place))
    return _checked(str(grammar.start()), rules, "grammar")


def grammar_text(grammar: Grammar, weighted: bool) -> str:
    """In NLTK's format, a rule a line."""

    def written(symbol: Symbol) -> str:
        if not symbol.terminal:
            return symbol.name
        quotes = "''" if "'" not in symbol.name else '""' if '"' not in symbol.name else "“”"
        return symbol.name.join(quotes)

    lines = [f"%start {grammar.start}"]
    for left, right, weight in grammar.rules:
        probability = [f"[{np.format_float_positional(weight, trim='0')}]"] if weighted else []
        lines.append(" ".join([left, "->", *map(written, right), *probability]))
    text = "\n".join(lines) + "\n"
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        if grammar_from_text(text).rules == grammar.rules:
            return text
    raise InputError("a label or a word can't be written in a grammar's file: use to_nltk()")


def grammar_as_nltk(grammar: Grammar, weighted: bool) -> Any:
    import nltk

    def production(left: str, right: tuple[Symbol, ...], weight: float) -> Any:
        sides = nltk.Nonterminal(left), [x if word else nltk.Nonterminal(x) for x, word in right]
        if weighted:
            return nltk.ProbabilisticProduction(*sides, prob=weight)
        return nltk.Production(*sides)

    kind = nltk.PCFG if weighted else nltk.CFG
    return kind(nltk.Nonterminal(grammar.start), [production(*rule) for rule in grammar.rules])


def split_words(text: str) -> list[str]:
    """For sentences and quoted terminals alike, so that an accent matches however it was typed."""
    return unicodedata.normalize("NFC", text).split()


def _terminals(text: str) -> list[Symbol]:
    """A lone space stays, for `_with_spaces_read` to decide on."""
    return [Symbol(word, True) for word in ([text] if text == " " else split_words(text))]


def _with_spaces_read(written: list[_Written]) -> list[_Written]:
    """A quoted space becomes the word `SPACE` if all words are characters, and else is dropped."""
    symbols, space = {symbol for rule in written for symbol in rule.right}, Symbol(" ", True)
    if space not in symbols:
        return written
    is_symbol = all(len(name) == 1 for name, terminal in symbols if terminal)
    new = {space: [Symbol(SPACE, True)] if is_symbol else []}
    return [
        rule._replace(right=tuple(part for old in rule.right for part in new.get(old, [old])))
        for rule in written
    ]


def _check_size(rule_count: int, source: str) -> None:
    if rule_count > MAX_RULES:
        raise InputError(f"{source}: more than the limit of {MAX_RULES:,} rules")


def _statements(text: str, labels: Set[str], source: str) -> Iterator[list[_Token]]:
    """A statement goes on after a backslash, and in a line that starts with a bar.

    Each of `labels` is a label wherever it stands between spaces, whatever it is made of.
    """
    _check_length(text, labels, source)
    # An odd label is one that the pattern for names would cut up or mistake, such as -LRB- or ''.
    odd = {x for x in labels if not (match := _TOKEN.fullmatch(x)) or match.lastgroup != "name"}
    odd = {label for label in odd if not re.match(f"[^<]*{_ARROW}", label)}  # Not S->A -> B.
    statement: list[_Token] = []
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


def _tokens(line: str, odd: Set[str], labels: Set[str], place: str) -> Iterator[_Token]:
    position, kind = 0, None
    while True:
        chunk = _CHUNK.match(line, position) if odd else None
        if chunk and chunk[1] in odd and (chunk[1] != "#" or _is_tag(chunk, kind, labels)):
            token, position = _Token("name", chunk[1], place), chunk.end()
        elif (match := _TOKEN.search(line, position)) and match.lastgroup != "comment":
            token, position = _token(match, kind, place), match.end()
        else:
            return
        kind = token.kind
        yield token


def _is_tag(sign: re.Match[str], previous: str | None, labels: Set[str]) -> bool:
    """Whether a # is the label of that name, in a grammar that has one, and not a comment."""
    if previous is None:
        return bool(_LEFT_SIDE.match(sign.string))
    following = sign.string[sign.end() :].split(maxsplit=1)[:1]
    return previous != "probability" and all(x in labels or x[0] in "|['\"" for x in following)


def _token(match: re.Match[str], previous: str | None, place: str) -> _Token:
    kind, text = str(match.lastgroup), match[0]
    before = match.string[max(match.start() - 1, 0) : match.start()]
    on_a_label = previous == "name" and not before.isspace()
    if text[0] == "[" and (_FEATURES.match(text) or (on_a_label and not _NUMBER.match(text))):
        raise InputError(f"{place}: {text}: {_NO_FEATURES}")
    if text == "?" and before == "/":
        raise InputError(f"{place}: /?: {_NO_FEATURES}")
    if kind == "word" and before.isalnum() and re.match(r"['’].*[\s|]", text):
        raise InputError(f"{place}: {text} reads as a quoted word; {_APOSTROPHES}")
    if kind == "angled":  # A label in a tree's text ends at a space.
        return _Token("name", "_".join(text.split()), place)
    return _Token(kind, text, place)


def _alternatives(tokens: list[_Token]) -> Iterator[_Written]:
    head = tokens[0]
    if [token.kind for token in tokens[:2]] != ["name", "arrow"]:
        raise InputError(f"{head.place}: expected one symbol and an arrow, as in S -> NP VP")
    if "(" in head.text or ")" in head.text:
        raise InputError(f"{head.place}: a tree's text can't hold the label {head.text}: rename it")
    right: list[Symbol] = []
    probability, place, closed = None, head.place, False
    for token in [*tokens[2:], _Token("bar", "|", "")]:
        if closed and token.kind in ("name", "word"):
            raise InputError(f"{token.place}: {token.text} follows a probability; is a | missing?")
        if token.kind == "name":
            right.append(Symbol(token.text, False))
        elif token.kind == "word":
            right += _terminals(token.text[1:-1])
        elif token.kind == "probability" and probability is None:
            probability, closed = _probability(token), bool(right)
        elif token.kind == "bar":
            yield _Written(head.text, tuple(right), probability, place)
            right, probability, place, closed = [], None, token.place, False
        elif token.text in "\"'“”„‘’":
            hint = f"; {_APOSTROPHES}" if token.text in "'’" else ""
            raise InputError(f"{token.place}: the quote {token.text} is never closed{hint}")
        else:
            hint = "put a word in quotes" if token.kind == "stray" else "is a | or a line missing?"
            if token.text in "(){}*+?[]":
                hint += ", and write an option or a repetition as rules of its own"
            raise InputError(f"{token.place}: unexpected {token.text}; {hint}")


def _probability(token: _Token) -> float:
    try:
        value = float(token.text[1:-1].replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise InputError(f"{token.place}: {token.text} is not a probability from 0 to 1")
    return value


def _checked(start: str, written: list[_Written], source: str) -> Grammar:
    written, defined = _with_spaces_read(written), {rule.left for rule in written}
    if start not in defined:
        raise InputError(f"{source}: the start symbol {start} has no rule")
    undefined: dict[str, str] = {}
    for rule in written:
        for name, terminal in rule.right:
            if not terminal and name not in defined:
                undefined.setdefault(name, rule.place)
    grammar, fault = Grammar(start, _weighted(written), undefined), ""
    if undefined:
        first, *others = undefined
        fault = grammar.missing_rule(first)
        fault += f"; nor have {some_of(others, 10)}" if others else ""
    if not grammar.useful_rules:
        cause = fault or f"{source}: no derivation from {start} ever ends"
        raise InputError(f"{cause}, so the language is empty")
    if fault:  # Large real grammars have such labels, and must still load.
        warnings.warn(fault, stacklevel=5)
    return grammar


def _weighted(written: list[_Written]) -> tuple[Rule, ...]:
    """A repeated rule counts once in a CFG; in a PCFG its probabilities add up."""
    if all(rule.probability is None for rule in written):
        return tuple(dict.fromkeys(Rule(rule.left, rule.right, 1.0) for rule in written))
    weights: dict[tuple[str, tuple[Symbol, ...]], float] = defaultdict(float)
    totals: dict[str, float] = defaultdict(float)
    for left, right, probability, place in written:
        if probability is None:
            raise InputError(f"{place}: a rule of {left} has no [probability], but others do")
        weights[left, right] += probability
        totals[left] += probability
    for rule in written:
        if abs(totals[rule.left] - 1) > _SUM_TOLERANCE + 1e-9:
            raise InputError(
                f"{rule.place}: the probabilities of {rule.left} "
                f"add up to {totals[rule.left]:.4g}, not 1"
            )
    return tuple(Rule(left, right, weight) for (left, right), weight in weights.items())

"""Reading grammars: NLTK's CFG and PCFG text, BNF, or NLTK's objects."""

import math
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from gramnet.errors import InputError
from gramnet.files import read_text
from gramnet.grammar.rules import Grammar, Rule, Symbol
from gramnet.grammar.tokens import APOSTROPHES, NO_FEATURES, Token, left_sides, statements

MAX_RULES = 500_000
_SUM_TOLERANCE = 0.01  # NLTK's, for the probabilities of one symbol's rules
_TEXT_MARKS = ("->", "→", "::=", "\n")  # which tell a grammar's text from a path


class _Written(NamedTuple):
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
    for count, label in enumerate(left_sides(text), 1):
        _check_size(count, source)
        labels.add(label)
    for tokens in statements(text, labels, source):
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
        raise InputError(f"grammar: {NO_FEATURES}")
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


def split_words(text: str) -> list[str]:
    """Sentences and quoted terminals alike: an accent matches however it was typed."""
    return unicodedata.normalize("NFC", text).split()


def _terminals(text: str) -> list[Symbol]:
    return [Symbol(word, True) for word in split_words(text)]


def _check_size(rule_count: int, source: str) -> None:
    if rule_count > MAX_RULES:
        raise InputError(f"{source}: more than the limit of {MAX_RULES:,} rules")


def _alternatives(tokens: list[Token]) -> Iterator[_Written]:
    head = tokens[0]
    if [token.kind for token in tokens[:2]] != ["name", "arrow"]:
        raise InputError(f"{head.place}: expected one symbol and an arrow, as in S -> NP VP")
    if "(" in head.text or ")" in head.text:
        raise InputError(f"{head.place}: a tree's text can't hold the label {head.text}: rename it")
    right: list[Symbol] = []
    probability, place, closed = None, head.place, False
    for token in [*tokens[2:], Token("bar", "|", "")]:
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
            hint = f"; {APOSTROPHES}" if token.text in "'’" else ""
            raise InputError(f"{token.place}: the quote {token.text} is never closed{hint}")
        else:
            hint = "put a word in quotes" if token.kind == "stray" else "is a | or a line missing?"
            if token.text in "(){}*+?[]":
                hint += ", and write an option or a repetition as rules of its own"
            raise InputError(f"{token.place}: unexpected {token.text}; {hint}")


def _probability(token: Token) -> float:
    try:
        value = float(token.text[1:-1].replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise InputError(f"{token.place}: {token.text} is not a probability from 0 to 1")
    return value


def _checked(start: str, written: list[_Written], source: str) -> Grammar:
    defined = {rule.left for rule in written}
    if start not in defined:
        raise InputError(f"{source}: the start symbol {start} has no rule")
    grammar = Grammar(start, _weighted(written))
    undefined: dict[str, str] = {}
    for rule in written:
        for name, terminal in rule.right:
            if not terminal and name not in defined:
                undefined.setdefault(name, rule.place)
    fault = ""
    if undefined:
        (name, place), *others = undefined.items()
        fault = f"{place}: {name} has no rule (a word needs quotes; an empty rule, nothing at all)"
        if others:
            fault += f"; nor have {', '.join(other for other, _ in others[:10])}"
            fault += f" and {len(others) - 10} more" if len(others) > 10 else ""
    if not grammar.useful_rules:
        cause = fault or f"{source}: no derivation from {start} ever ends"
        raise InputError(f"{cause}, so the language is empty")
    if fault:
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

"""A grammar in the form that charts and networks are built from.

Each production has one or two children, none is empty, and the unary ones form no cycle. Words
hang under input symbols (the paper's terminal categories), which have no productions.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from weakref import WeakKeyDictionary

import numpy as np

from gramnet.chart.rules import Rules
from gramnet.grammar.cycles import find_cycle, without_cycles
from gramnet.grammar.empties import Empty, empty_derivations, without_empties
from gramnet.grammar.productions import Production, Symbols, rule_table
from gramnet.grammar.rules import Grammar, Rule, Symbol

Lexicon = dict[str, dict[int, float]]  # word -> input symbol -> log weight


@dataclass(frozen=True, eq=False)
class BinaryGrammar:
    names: list[str]
    labels: list[str | None]  # None for a helper symbol
    start: int
    productions: list[Production]  # by parent; a unary child's come before its parent's
    lexicon: Lexicon
    empties: dict[int, Empty]  # of the symbols that can vanish
    cyclic_labels: frozenset[str]  # on the unary cycles that span words
    self_deriving: str | None  # one label on any cycle

    @cached_property
    def rules(self) -> Rules:
        """The productions, in their order."""
        return Rules(len(self.names), self.start, rule_table(self.productions))

    @cached_property
    def totals(self) -> np.ndarray:
        return np.array([p.total for p in self.productions], dtype=float)

    @cached_property
    def bests(self) -> np.ndarray:
        return np.array([p.best for p in self.productions], dtype=float)

    @cached_property
    def is_input(self) -> np.ndarray:
        mask = np.zeros(len(self.names), dtype=np.bool_)
        mask[[symbol for entry in self.lexicon.values() for symbol in entry]] = True
        return mask

    def word_weights(self, words: Sequence[str]) -> np.ndarray:
        """[words, symbols]: the log weight of each word under each input symbol, else -inf."""
        weights = np.full((len(words), len(self.names)), -np.inf)
        for position, word in enumerate(words):
            for symbol, weight in self.lexicon.get(word, {}).items():
                weights[position, symbol] = weight
        return weights


_BINARY_FORMS: WeakKeyDictionary[Grammar, BinaryGrammar] = WeakKeyDictionary()


def binary_form(grammar: Grammar) -> BinaryGrammar:
    """`binarise`, done once for each grammar."""
    if grammar not in _BINARY_FORMS:
        _BINARY_FORMS[grammar] = binarise(grammar)
    return _BINARY_FORMS[grammar]


def binarise(grammar: Grammar, watched: frozenset[str] = frozenset()) -> BinaryGrammar:
    """Ways round a unary cycle are kept apart if they differ in the `watched` labels they pass."""
    symbols, productions, lexicon = _split(grammar.useful_rules, grammar.start)
    cycle = find_cycle(productions)
    self_deriving = next(filter(None, (symbols.labels[symbol] for symbol in cycle)), None)
    if cycle:
        # Infinitely many trees can't weigh the same: each symbol's rules share a weight of one.
        totals: dict[str, float] = defaultdict(float)
        for rule in grammar.rules:
            totals[rule.left] += rule.weight
        rules = [r._replace(weight=r.weight / totals[r.left]) for r in grammar.useful_rules]
        symbols, productions, lexicon = _split(rules, grammar.start)
    start = symbols.labels.index(grammar.start)
    empties = empty_derivations(productions, symbols)
    inputs = {symbol for entry in lexicon.values() for symbol in entry}
    productions = without_empties(productions, empties, inputs)
    on_cycle: set[int] = set()
    if cycle:
        productions, on_cycle = without_cycles(productions, symbols, watched)

    order: TopologicalSorter[int] = TopologicalSorter()
    for p in productions:
        order.add(p.parent, *(p.children if len(p.children) == 1 else ()))
    rank = {symbol: number for number, symbol in enumerate(order.static_order())}
    productions.sort(key=lambda p: rank[p.parent])
    cyclic_labels = frozenset(filter(None, (symbols.labels[symbol] for symbol in on_cycle)))
    return BinaryGrammar(
        symbols.names,
        symbols.labels,
        start,
        productions,
        lexicon,
        empties,
        cyclic_labels,
        self_deriving,
    )


def _split(rules: Sequence[Rule], start: str) -> tuple[Symbols, list[Production], Lexicon]:
    """Move words to the lexicon, and cut long rules at prefixes that all rules share."""
    symbols = Symbols()
    numbers = {Symbol(n, False): symbols.add(n, n) for n in dict.fromkeys(r.left for r in rules)}
    phrasal = {start} | {rule.left for rule in rules if not _is_lexical(rule)}
    lexicon: Lexicon = {}
    productions = []
    word_classes: dict[int, int] = {}
    prefixes: dict[tuple[int, ...], int] = {}
    for rule in rules:
        parent = numbers[Symbol(rule.left, False)]
        if _is_lexical(rule):
            if rule.left in phrasal and parent not in word_classes:
                word_classes[parent] = symbols.add(f"{rule.left}:word")
                productions.append(Production(parent, (word_classes[parent],)))
            entry = lexicon.setdefault(rule.right[0].name, {})
            entry[word_classes.get(parent, parent)] = math.log(rule.weight)
            continue
        children: tuple[int, ...] = ()
        for symbol in rule.right:
            if symbol not in numbers:
                numbers[symbol] = symbols.add(repr(symbol.name))
                lexicon.setdefault(symbol.name, {})[numbers[symbol]] = 0.0
            if len(children) == 2:
                if children not in prefixes:
                    # Cut short, so that the names of a very long rule's prefixes stay small.
                    name = "+".join(symbols.names[child] for child in children)[-80:]
                    prefixes[children] = symbols.add(name)
                    productions.append(Production(prefixes[children], children))
                children = (prefixes[children],)
            children += (numbers[symbol],)
        weight = math.log(rule.weight)
        productions.append(Production(parent, children, weight, weight))
    return symbols, productions, lexicon


def _is_lexical(rule: Rule) -> bool:
    return len(rule.right) == 1 and rule.right[0].terminal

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

import numpy as np

from gramnet.grammar import empties_and_cycles as silent
from gramnet.grammar.empties_and_cycles import Production, Symbols
from gramnet.grammar.rules import Grammar, Rule, Symbol
from gramnet.grammar.trees import Tree

Lexicon = dict[str, dict[int, float]]  # word -> input symbol -> log weight


@dataclass(frozen=True, eq=False)
class BinaryGrammar:
    names: list[str]
    labels: list[str | None]  # None for a helper symbol
    start: int
    productions: list[Production]  # by parent; a unary child's come before its parent's
    lexicon: Lexicon
    empty_tree: Tree | None  # the parse of the empty sentence
    empty_weight: float  # of all its parses
    cyclic_labels: frozenset[str]  # on the unary cycles that span words
    self_deriving: str | None  # one label on any cycle

    @cached_property
    def table(self) -> np.ndarray:
        """[productions, 3]: parent, left child, right child or -1."""
        rows = [(p.parent, *p.children, -1)[:3] for p in self.productions]
        return np.array(rows, dtype=np.int32).reshape(-1, 3)

    @cached_property
    def log_weights(self) -> np.ndarray:
        return np.log([p.weight for p in self.productions])

    @cached_property
    def is_input(self) -> np.ndarray:
        mask = np.zeros(len(self.names), dtype=np.bool_)
        mask[[symbol for entry in self.lexicon.values() for symbol in entry]] = True
        return mask

    @cached_property
    def unary(self) -> np.ndarray:
        """The unary rows of `table`, children first."""
        return self.table[self.table[:, 2] < 0]

    @cached_property
    def by_left_child(self) -> tuple[np.ndarray, np.ndarray]:
        """The binary rows of `table` by left child, and where each child's rows begin."""
        rows = self.table[self.table[:, 2] >= 0]
        rows = rows[np.argsort(rows[:, 1], kind="stable")]
        return rows, np.searchsorted(rows[:, 1], np.arange(len(self.names) + 1))

    def categories(self, words: Sequence[str]) -> np.ndarray:
        """[words, symbols]: the input symbols that each word activates."""
        active = np.zeros((len(words), len(self.names)), dtype=np.bool_)
        for position, word in enumerate(words):
            for symbol in self.lexicon.get(word, ()):
                active[position, symbol] = True
        return active


def binarise(grammar: Grammar) -> BinaryGrammar:
    symbols, productions, lexicon = _split(grammar.useful_rules, grammar.start)
    cycle = silent.find_cycle(productions)
    self_deriving = next(filter(None, (symbols.labels[symbol] for symbol in cycle)), None)
    if cycle:
        # Infinitely many trees can't weigh the same: each symbol's rules share a weight of one.
        totals: dict[str, float] = defaultdict(float)
        for rule in grammar.rules:
            totals[rule.left] += rule.weight
        rules = [r._replace(weight=r.weight / totals[r.left]) for r in grammar.useful_rules]
        symbols, productions, lexicon = _split(rules, grammar.start)
    start = symbols.labels.index(grammar.start)
    empties = silent.empty_derivations(productions, symbols)
    inputs = {symbol for entry in lexicon.values() for symbol in entry}
    productions = silent.without_empties(productions, empties, inputs)
    on_cycle: set[int] = set()
    if cycle:
        productions, on_cycle = silent.without_cycles(productions, symbols)

    order: TopologicalSorter[int] = TopologicalSorter()
    for p in productions:
        order.add(p.parent, *(p.children if len(p.children) == 1 else ()))
    rank = {symbol: number for number, symbol in enumerate(order.static_order())}
    productions.sort(key=lambda p: rank[p.parent])
    empty_weight, (empty_tree,) = empties.get(start, (0.0, (None,)))
    assert not isinstance(empty_tree, str)
    cyclic_labels = frozenset(filter(None, (symbols.labels[symbol] for symbol in on_cycle)))
    return BinaryGrammar(
        symbols.names,
        symbols.labels,
        start,
        productions,
        lexicon,
        empty_tree,
        empty_weight,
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
                productions.append(Production(parent, (word_classes[parent],), 1.0))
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
                    productions.append(Production(prefixes[children], children, 1.0))
                children = (prefixes[children],)
            children += (numbers[symbol],)
        productions.append(Production(parent, children, rule.weight))
    return symbols, productions, lexicon


def _is_lexical(rule: Rule) -> bool:
    return len(rule.right) == 1 and rule.right[0].terminal

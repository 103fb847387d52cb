"""The main and binder units as one layer, which a chart can sum over or draw from at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gramnet.grammar.binary import BinaryGrammar
from gramnet.grammar.chart_kernel import check_size
from gramnet.grammar.chart_rules import NONE, Derivation, Node, Rules
from gramnet.grammar.productions import Production, derived_tree
from gramnet.grammar.trees import Span, Tree


class Marks(NamedTuple):
    """Which symbols put which labels in a tree. Over one span, a label has one of its own on."""

    symbol: np.ndarray
    label: np.ndarray
    chance: np.ndarray  # under 1 only on a unary cycle


@dataclass(frozen=True, eq=False)
class Layer:
    """The symbols that have marks come first: they are the scored ones, with thresholds."""

    rules: Rules
    totals: np.ndarray  # [rules]: the log weight of all the variants that a rule stands for
    bests: np.ndarray  # [rules]: and of the likeliest
    labels: Sequence[str]
    marks: Marks
    dense: bool = False  # as in TreeDistribution

    @cached_property
    def scored(self) -> int:
        return int(self.marks.symbol.max(initial=-1)) + 1

    def symbols_of(self, label: str) -> np.ndarray:
        return self.marks.symbol[self.marks.label == self.label_numbers.get(label, NONE)]

    @cached_property
    def label_numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.labels)}

    def by_label(self, counts: np.ndarray) -> np.ndarray:
        """From [start, end, scored] to [start, end, labels]."""
        symbol, label, chance = self.marks
        shares = np.zeros((*counts.shape[:2], len(self.labels)))
        for start, end in zip(*np.nonzero(counts.any(axis=2)), strict=True):
            weights = counts[start, end, symbol] * chance
            shares[start, end] = np.bincount(label, weights, len(self.labels))
        return shares

    def supported(self, inputs: np.ndarray) -> np.ndarray:
        """No tree uses other rules, if `inputs` [position, symbols] may stand over the words.

        Each symbol gathers the places where it could start and end, as bits, modulo 64. A rule
        needs a place where its left child could end and its right child start.
        """
        positions, symbols = inputs.nonzero()
        starts, ends = edges = np.zeros((2, self.rules.symbols + 1), dtype=np.uint64)
        for side, bits in enumerate(edges):
            np.bitwise_or.at(bits, symbols, np.uint64(1) << ((positions + side) % 64).astype("u8"))
        starts[NONE] = ~np.uint64(0)
        parent, left, right = self.rules.table.T.copy()
        last, growing = np.where(right == NONE, left, right), True
        while growing:
            rules, growing = np.flatnonzero(ends[left] & starts[right] != 0), False
            for bits, child in ((starts, left[rules]), (ends, last[rules])):
                fresh = np.flatnonzero(bits[child] & ~bits[parent[rules]] != 0)
                np.bitwise_or.at(bits, parent[rules[fresh]], bits[child[fresh]])
                growing |= bool(len(fresh))
        parent, children = parent[rules], np.stack([left[rules], last[rules]])
        wanted = np.arange(self.rules.symbols) == self.rules.start
        while not wanted[below := children.compress(wanted[parent], axis=1)].all():
            wanted[below] = True
        return rules[wanted[parent]]


class Part(NamedTuple):
    """Some of a layer's rules, as a layer of their own."""

    layer: Layer
    symbols: np.ndarray  # the whole layer's number for each symbol
    rules: np.ndarray  # for each rule
    labels: np.ndarray  # and for each label

    @classmethod
    def of(cls, whole: Layer, rules: np.ndarray) -> "Part":
        table = whole.rules.table[rules]
        used = np.zeros(whole.rules.symbols + 1, dtype=np.bool_)
        used[table] = used[whole.rules.start] = True
        numbers, symbols = np.append(used[:-1].cumsum() - 1, NONE), np.flatnonzero(used[:-1])
        symbol, label, chance = (column[used[whole.marks.symbol]] for column in whole.marks)
        labels, label = np.unique(label, return_inverse=True)
        layer = Layer(
            Rules(len(symbols), int(numbers[whole.rules.start]), numbers[table]),
            whole.totals[rules],
            whole.bests[rules],
            [whole.labels[number] for number in labels],
            Marks(numbers[symbol], label, chance),
            whole.dense,
        )
        return cls(layer, symbols, rules, labels)

    def sentence(self, whole: "ScoredSentence") -> "ScoredSentence":
        thresholds = whole.thresholds
        if thresholds is not None:
            thresholds = thresholds[:, :, self.symbols[: self.layer.scored]]
        return ScoredSentence(self.layer, whole.words.take(self.symbols, axis=1), thresholds)

    def in_whole(self, derivation: Derivation) -> Derivation:
        symbols, rules = self.symbols.item, self.rules.item
        return [
            Node(symbols(symbol), start, end, NONE if rule == NONE else rules(rule))
            for symbol, start, end, rule in derivation
        ]


@dataclass(frozen=True, eq=False)
class ScoredSentence:
    """A layer with a sentence clamped on it. Scores are log weights; -inf forbids."""

    layer: Layer
    words: np.ndarray  # [position, symbols]
    thresholds: np.ndarray | None = None  # [start, end, scored]

    def __len__(self) -> int:
        return len(self.words)

    @property
    def all_thresholds(self) -> np.ndarray:
        shape = len(self), len(self) + 1, self.layer.scored
        return np.zeros(shape) if self.thresholds is None else self.thresholds

    def biased(self, biases: Iterable[tuple[Span, float]]) -> "ScoredSentence":
        thresholds = self.all_thresholds.astype(float)
        for (label, start, end), strength in biases:
            thresholds[start, end, self.layer.symbols_of(label)] += strength
        return replace(self, thresholds=thresholds)

    def unweighted(self) -> "ScoredSentence":
        """With the same trees, all of weight 1."""

        def level(scores: np.ndarray) -> np.ndarray:
            return np.where(scores > -np.inf, 0.0, scores)

        layer = replace(self.layer, totals=level(self.layer.totals), bests=level(self.layer.bests))
        thresholds = None if self.thresholds is None else level(self.thresholds)
        return ScoredSentence(layer, level(self.words), thresholds)

    def log_weight(self, derivation: Derivation, by_rule: np.ndarray) -> float:
        weight = 0.0
        for symbol, start, end, rule in derivation:
            weight += self.words[start, symbol] if rule == NONE else by_rule[rule]
            if self.thresholds is not None and symbol < self.layer.scored:
                weight += self.thresholds[start, end, symbol]
        return float(weight)


class WrittenLayer:
    """The layer of a written grammar, with the ways in from words and out to trees."""

    def __init__(self, grammar: BinaryGrammar) -> None:
        self._grammar, self._productions = grammar, list(grammar.productions)
        symbols = len(grammar.names)
        marks = [(symbol, label, 1.0) for symbol, label in enumerate(grammar.labels) if label]
        for number, production in enumerate(grammar.productions):
            if production.visits:  # A route round a cycle needs a unit, to bear its labels.
                marks += [(symbols, *visit) for visit in production.visits.items()]
                self._productions[number] = production._replace(children=(symbols,))
                self._productions.append(Production(symbols, production.children))
                symbols += 1
        marked, labels, chances = zip(*marks, strict=True)
        order = np.argsort(np.bincount(marked, minlength=symbols) == 0, kind="stable")
        self._numbers = numbers = np.append(np.argsort(order), NONE)
        spare = [None] * (symbols - len(grammar.names))
        unordered = [*grammar.labels, *spare]
        self.symbol_labels = [unordered[symbol] for symbol in order.tolist()]
        table = np.array([(p.parent, *p.children, NONE)[:3] for p in self._productions], dtype=int)
        named = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        self.layer = Layer(
            Rules(symbols, int(numbers[grammar.start]), numbers[table.reshape(-1, 3)]),
            np.pad(grammar.totals, (0, len(spare))),
            np.pad(grammar.bests, (0, len(spare))),
            list(named),
            Marks(numbers[list(marked)], np.array([named[x] for x in labels]), np.array(chances)),
        )

    def scored(self, words: Sequence[str]) -> ScoredSentence:
        check_size(len(words), self.layer.rules.symbols)
        known = self._grammar.word_weights(words)
        weights = np.full((len(words), self.layer.rules.symbols), -np.inf)
        weights[:, self._numbers[: known.shape[1]]] = known
        return ScoredSentence(self.layer, weights)

    def tree(self, words: Sequence[str], derivation: Derivation) -> Tree:
        return derived_tree(derivation, words, self._productions, self.symbol_labels)

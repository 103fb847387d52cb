"""What a chart reads: numbered rules, their weights and a sentence. And what it gives back."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

NONE = -1  # in place of a right child, a rule or a symbol

# (label, start, end): words count from 0, and the end is excluded.
Span = tuple[str, int, int]


class Node(NamedTuple):
    """A symbol over a span, and the rule that expands it: NONE straight over a word."""

    symbol: int
    start: int
    end: int
    rule: int


Derivation = tuple[Node, ...]  # a parent before its children, and the left child before the right


@dataclass(frozen=True, eq=False)
class Rules:
    """Rules of one or two children over the symbols 0, 1, ... The unary ones form no cycle."""

    symbols: int
    start: int
    table: np.ndarray  # [rules, 3] int64: parent, left child, right child or NONE

    @cached_property
    def is_unary(self) -> np.ndarray:
        return self.table[:, 2] == NONE

    @cached_property
    def heights(self) -> np.ndarray:
        """[symbols]: the longest chain of unary rules below each."""
        parents, children, _ = self.table[self.is_unary].T
        heights = np.zeros(self.symbols, dtype=np.int64)
        while len(parents):
            heights[parents] += 1
            deeper = np.isin(children, parents, kind="table")
            if deeper.all():
                raise ValueError("the unary rules form a cycle")
            parents, children = parents[deeper], children[deeper]
        return heights

    @cached_property
    def unary(self) -> np.ndarray:
        """The unary rules, each after those of its child."""
        rules = np.flatnonzero(self.is_unary)
        return rules[np.argsort(self.heights[self.table[rules, 0]], kind="stable")]

    @cached_property
    def is_wide(self) -> np.ndarray:
        """[symbols]: whether each could span more than one word."""
        wide = np.zeros(self.symbols, dtype=np.bool_)
        wide[self.table[~self.is_unary, 0]] = True
        parents, children, _ = self.table[self.is_unary].T
        while (fresh := wide[children] & ~wide[parents]).any():
            wide[parents[fresh]] = True
        return wide

    @cached_property
    def by_parent(self) -> tuple[np.ndarray, np.ndarray]:
        return grouped(np.arange(len(self.table)), self.table[:, 0], self.symbols)

    @cached_property
    def by_left_child(self) -> tuple[np.ndarray, ...]:
        """The binary rules, grouped; and in that order their parents and their right children.

        The key is 2 * left, plus 1 if the right child is never wide.
        """
        rules = np.flatnonzero(~self.is_unary)
        _, left, right = self.table[rules].T
        rules, first = grouped(rules, 2 * left + ~self.is_wide[right], 2 * self.symbols)
        return rules, first, *(self.table[rules, side].astype(np.uint32) for side in (0, 2))


def grouped(items: np.ndarray, keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The items sorted by key, and `first`: those of key k are at first[k] : first[k + 1]."""
    first = np.concatenate([[0], np.bincount(keys, minlength=count).cumsum()])
    return items[np.argsort(keys, kind="stable")], first


class Marks(NamedTuple):
    """Which symbols put which labels in a tree. Over one span, a tree marks a label only once."""

    symbol: np.ndarray
    label: np.ndarray
    chance: np.ndarray  # under 1 only on a unary cycle


@dataclass(frozen=True, eq=False)
class Layer:
    """Rules with weights and labels: a Boltzmann machine's units, as a chart sums over them.

    The symbols that have marks come first. They are the *scored* ones, which can have thresholds.
    A *threshold* is a score that is added to a symbol over a span.
    """

    rules: Rules
    # A rule may stand for several variants, which differ in empty subtrees or unary cycles.
    totals: np.ndarray  # [rules]: the log weight of all its variants
    bests: np.ndarray  # [rules]: the log weight of the likeliest
    labels: Sequence[str]
    marks: Marks

    @cached_property
    def scored(self) -> int:
        return int(self.marks.symbol.max(initial=-1)) + 1

    @cached_property
    def symbols_of(self) -> dict[str, list[int]]:
        """The symbols that mark each label. Any other label has none."""
        symbols = defaultdict(list)
        for symbol, label in np.column_stack(self.marks[:2]).tolist():
            symbols[self.labels[label]].append(symbol)
        return symbols

    def constituents(self, derivation: Derivation) -> set[Span]:
        """The labelled spans of a tree."""
        nodes = np.array(derivation)
        node, mark = np.nonzero(nodes[:, :1] == self.marks.symbol)
        labels = (self.labels[label] for label in self.marks.label[mark].tolist())
        return set(zip(labels, nodes[node, 1].tolist(), nodes[node, 2].tolist(), strict=True))

    def by_label(self, counts: np.ndarray) -> np.ndarray:
        """Marginals, from those of the symbols [start, end, scored] to [start, end, labels]."""
        symbol, label, chance = self.marks
        shares = np.zeros((*counts.shape[:2], len(self.labels)))
        for mark in np.flatnonzero(np.take(counts.any(axis=(0, 1)), symbol)).tolist():
            shares[..., label[mark]] += chance[mark] * counts[..., symbol[mark]]
        return shares


@dataclass(frozen=True, eq=False)
class ScoredSentence:
    """A layer with a sentence clamped on it. Scores are log weights, and -inf forbids."""

    layer: Layer
    words: np.ndarray  # [position, symbols]: of a symbol straight over the word
    thresholds: np.ndarray | None = None  # [start, end, scored]: of a symbol over a span

    def __len__(self) -> int:
        return len(self.words)

    def biased(self, biases: Mapping[Span, float]) -> "ScoredSentence":
        """With each strength added to its constituent's thresholds."""
        thresholds = np.zeros((len(self), len(self) + 1, self.layer.scored))
        if self.thresholds is not None:
            thresholds += self.thresholds
        for (label, start, end), strength in biases.items():
            thresholds[start, end, self.layer.symbols_of[label]] += strength
        return replace(self, thresholds=thresholds)

    def log_weight(self, derivation: Derivation, by_rule: np.ndarray) -> float:
        """`by_rule` is the layer's `bests` or its `totals`."""
        weight = 0.0
        for symbol, start, end, rule in derivation:
            weight += self.words[start, symbol] if rule == NONE else by_rule[rule]
            if self.thresholds is not None and symbol < self.layer.scored:
                weight += self.thresholds[start, end, symbol]
        return float(weight)

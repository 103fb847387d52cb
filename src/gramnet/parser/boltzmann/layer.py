"""The main and binder units as one layer, which a chart can sum over or draw from at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gramnet.chart.rules import NONE, Derivation, Rules
from gramnet.grammar.trees import Span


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

        def zeroed(scores: np.ndarray) -> np.ndarray:
            return np.where(scores > -np.inf, 0.0, scores)

        layer = replace(
            self.layer, totals=zeroed(self.layer.totals), bests=zeroed(self.layer.bests)
        )
        thresholds = None if self.thresholds is None else zeroed(self.thresholds)
        return ScoredSentence(layer, zeroed(self.words), thresholds)

    def log_weight(self, derivation: Derivation, by_rule: np.ndarray) -> float:
        weight = 0.0
        for symbol, start, end, rule in derivation:
            weight += self.words[start, symbol] if rule == NONE else by_rule[rule]
            if self.thresholds is not None and symbol < self.layer.scored:
                weight += self.thresholds[start, end, symbol]
        return float(weight)

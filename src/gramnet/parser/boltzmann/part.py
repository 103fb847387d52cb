"""The part of a layer that some sentences can use, on which a chart is quicker."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramnet.chart.rules import NONE, Derivation, Node, Rules
from gramnet.parser.boltzmann.layer import Layer, Marks, ScoredSentence


class Part(NamedTuple):
    """Some of a layer's rules, as a layer of their own."""

    layer: Layer
    symbols: np.ndarray  # the whole layer's number for each symbol
    rules: np.ndarray  # for each rule
    labels: np.ndarray  # and for each label
    whole: Layer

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
        return cls(layer, symbols, rules, labels, whole)

    @classmethod
    def supported_by(cls, sentences: Sequence[ScoredSentence]) -> "Part":
        """Without the rules that need other words. The sentences share one layer."""
        whole, longest = sentences[0].layer, max(map(len, sentences))
        inputs = np.zeros((longest, whole.rules.symbols), dtype=np.bool_)
        for sentence in sentences:
            inputs[: len(sentence)] |= sentence.words > -np.inf
        return cls.of(whole, _supported_rules(whole, inputs))

    def sentence(self, whole: ScoredSentence) -> ScoredSentence:
        thresholds = whole.thresholds
        if thresholds is not None:
            thresholds = thresholds[:, :, self.symbols[: self.layer.scored]]
        return ScoredSentence(self.layer, whole.words.take(self.symbols, axis=1), thresholds)

    def whole_derivation(self, derivation: Derivation) -> Derivation:
        symbols, rules = self.symbols.item, self.rules.item
        return [
            Node(symbols(symbol), start, end, NONE if rule == NONE else rules(rule))
            for symbol, start, end, rule in derivation
        ]

    def whole_labels(self, values: np.ndarray) -> np.ndarray:
        """From [..., labels] to the whole layer's labels, with 0 for those that it lacks."""
        widened = np.zeros((*values.shape[:-1], len(self.whole.labels)))
        widened[..., self.labels] = values
        return widened


def _supported_rules(layer: Layer, inputs: np.ndarray) -> np.ndarray:
    """No tree uses other rules, if `inputs` [position, symbols] may stand over the words.

    Each symbol gathers the places where it could start and end, as bits, modulo 64, and the
    fewest words that it could span. A rule needs a place where its left child could end and its
    right child start, and room in the sentence for both.
    """
    positions, symbols = inputs.nonzero()
    starts, ends = edges = np.zeros((2, layer.rules.symbols + 1), dtype=np.uint64)
    for side, bits in enumerate(edges):
        np.bitwise_or.at(bits, symbols, np.uint64(1) << ((positions + side) % 64).astype("u8"))
    fewest = np.where(starts != 0, 1, len(inputs) + 1)
    starts[NONE], fewest[NONE] = ~np.uint64(0), 0
    parent, left, right = layer.rules.table.T.copy()
    last, changed = np.where(right == NONE, left, right), fewest == 1
    supported = np.zeros(len(parent), dtype=np.bool_)
    while len(rules := np.flatnonzero(changed[left] | changed[last])):
        words = fewest[left[rules]] + fewest[right[rules]]
        fits = (ends[left[rules]] & starts[right[rules]] != 0) & (words <= len(inputs))
        rules, before = rules[fits], (edges.copy(), fewest.copy())
        np.bitwise_or.at(starts, parent[rules], starts[left[rules]])
        np.bitwise_or.at(ends, parent[rules], ends[last[rules]])
        np.minimum.at(fewest, parent[rules], words[fits])
        supported[rules] = True
        changed = (edges != before[0]).any(axis=0) | (fewest != before[1])
    # Of those, only the rules that the start symbol can reach.
    rules = np.flatnonzero(supported)
    parent, children = parent[rules], np.stack([left[rules], last[rules]])
    wanted = np.arange(layer.rules.symbols) == layer.rules.start
    while not wanted[below := children.compress(wanted[parent], axis=1)].all():
        wanted[below] = True
    return rules[wanted[parent]]

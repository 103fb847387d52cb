"""Exact answers about sentences: their likeliest trees, their total weight, and marginals.

Each comes from the CPU kernel if `device` is None, and else from tensor ops on that torch device.
The sentences of one call share a layer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Context, Decimal
from itertools import islice
from typing import NamedTuple

import numpy as np

from gramnet.chart.kernel import best_first, inside, outside
from gramnet.chart.rules import NONE, Derivation, Layer, Marks, Node, Rules, ScoredSentence, Span

_FEWEST_AT_ONCE, _MOST_AT_ONCE = 16, 512  # sentences
_SYMBOLS_AT_ONCE = 250_000  # sentences times symbols
_COUNTED_DIGITS = Context(prec=12)  # A chart of logs gets about so many right.


class Question(NamedTuple):
    """Which parts of a `Solution` to compute."""

    trees: int = 1  # how many of the likeliest
    log_partition: bool = False
    marginals: bool = False  # These need the log partition.


class Solution(NamedTuple):
    derivations: list[Derivation]  # the likeliest first; none if the sentence has no tree
    log_partition: float = np.nan  # the log of the total weight of its trees
    marginals: np.ndarray | None = None  # [start, end, labels]
    prefixes: Sequence[float] = ()  # the log partition of the words up to each position


def solve(
    sentences: Sequence[ScoredSentence], question: Question, device: str | None
) -> list[Solution]:
    """A sentence's first derivation is the same however many are asked for."""
    if device is None:
        return [_by_kernel(sentence, question) for sentence in sentences]
    found: dict[int, Solution] = {}
    for rows, pruned in _batches(sentences, device):
        found.update(zip(rows, _by_tensor_ops(pruned, question, device), strict=True))
    return [found[row] for row in range(len(sentences))]


class Counts(NamedTuple):
    """How often a sentence's tree uses each rule and word, on average."""

    log_partitions: np.ndarray  # [sentences]
    rules: np.ndarray  # [rules], summed over the sentences
    words: list[np.ndarray]  # for each sentence [position, symbols], valid for input symbols


def expected_counts(
    sentences: Sequence[ScoredSentence], times: Sequence[int], device: str | None
) -> Counts:
    """The gradient of the sentences' log partitions. Each sentence counts so many `times`."""
    layer = sentences[0].layer
    logs, by_rule = np.zeros(len(sentences)), np.zeros(len(layer.totals))
    by_word = [np.zeros(sentence.words.shape) for sentence in sentences]
    if device is None:
        for row, sentence in enumerate(sentences):
            cells = inside(layer.rules, layer.totals, sentence.words, total=True)
            flows, rules = outside(layer.rules, layer.totals, cells)
            logs[row], by_word[row] = cells[-1, 0, layer.rules.start], times[row] * flows[1]
            by_rule += times[row] * rules
        return Counts(logs, by_rule, by_word)
    from gramnet.chart.tree_distribution import TreeDistribution, floats, on_host

    for rows, pruned in _batches(sentences, device):
        chart = TreeDistribution.of(pruned.sentences, pruned.layer.totals, device)
        counts = chart.counts(0, floats(np.take(times, rows), device))
        logs[rows], rules, words = on_host(chart.log_partition, counts.weights, counts.words)
        by_rule[pruned.rules] += rules
        for row, padded in zip(rows, words, strict=True):
            by_word[row][:, pruned.symbols] = padded[: len(sentences[row])]
    return Counts(logs, by_rule, by_word)


def count_trees(sentences: Sequence[ScoredSentence], device: str | None) -> list[int]:
    """How many derivations each sentence has, to 12 significant digits."""
    solutions = solve(_unweighted(sentences), Question(0, log_partition=True), device)
    return [count_of_log(found.log_partition) for found in solutions]


def count_of_log(log: float) -> int:
    return round(_COUNTED_DIGITS.exp(Decimal(log)))


def possible_spans(sentence: ScoredSentence, device: str | None) -> set[Span]:
    """The constituents that some tree of the sentence holds, however improbable it is."""
    (found,) = solve(_unweighted([sentence]), Question(0, True, marginals=True), device)
    held = np.argwhere(np.asarray(found.marginals)).tolist()
    return {(sentence.layer.labels[label], start, end) for start, end, label in held}


def used_rules(sentence: ScoredSentence, device: str | None) -> np.ndarray:
    """The rules that some tree of the sentence uses."""
    return np.flatnonzero(expected_counts(_unweighted([sentence]), [1], device).rules)


def sentences_at_once(symbols: int) -> int:
    """How many sentences to score at a time: enough to fill a batch, in little memory."""
    return min(max(_SYMBOLS_AT_ONCE // symbols, _FEWEST_AT_ONCE), _MOST_AT_ONCE)


def _unweighted(sentences: Sequence[ScoredSentence]) -> list[ScoredSentence]:
    """With every tree at a weight of 1. The sentences have no thresholds."""
    if not sentences:
        return []
    layer = sentences[0].layer
    layer = replace(layer, totals=np.where(layer.totals > -np.inf, 0.0, -np.inf))
    return [ScoredSentence(layer, np.where(s.words > -np.inf, 0.0, -np.inf)) for s in sentences]


def _by_kernel(sentence: ScoredSentence, question: Question) -> Solution:
    layer, words, thresholds = sentence.layer, sentence.words, sentence.thresholds
    trees, marginals = [], None
    if question.trees:
        cells = inside(layer.rules, layer.bests, words, thresholds, total=False)
        trees = list(islice(best_first(layer.rules, layer.bests, words, cells), question.trees))
        del cells  # to make room for the next chart
    if not question.log_partition:
        return Solution(trees)
    cells = inside(layer.rules, layer.totals, words, thresholds, total=True)
    if question.marginals:
        flows, _ = outside(layer.rules, layer.totals, cells, thresholds)
        starts, ends = np.triu_indices(len(words) + 1, 1)
        by_symbol = np.zeros((len(words), len(words) + 1, layer.scored))
        by_symbol[starts, ends] = flows[ends - starts, starts, : layer.scored]
        marginals = layer.by_label(by_symbol)
    prefixes = cells[1:, 0, layer.rules.start].tolist()
    return Solution(trees, prefixes[-1], marginals, prefixes)


def _by_tensor_ops(pruned: "PrunedLayer", question: Question, device: str) -> list[Solution]:
    import torch

    from gramnet.chart.tree_distribution import TreeDistribution

    layer, sentences = pruned.layer, pruned.sentences
    trees: list[list[Derivation]] = [[] for _ in sentences]
    with torch.inference_mode():
        if question.trees:
            listed = TreeDistribution.of(sentences, layer.bests, device).k_best(question.trees)
            trees = [list(map(pruned.whole_derivation, own)) for own in listed]
        if not question.log_partition:
            return [Solution(own) for own in trees]
        chart = TreeDistribution.of(sentences, layer.totals, device)
        totals = chart.prefix_totals.tolist()
        found = chart.counts(layer.scored).thresholds.cpu().numpy() if question.marginals else None
    return [
        Solution(
            trees[row],
            totals[row][length - 1],
            None if found is None else pruned.whole_marginals(found[row, :length, : length + 1]),
            totals[row][:length],
        )
        for row, length in enumerate(map(len, sentences))
    ]


def _batches(
    sentences: Sequence[ScoredSentence], device: str
) -> Iterator[tuple[list[int], "PrunedLayer"]]:
    """Sentences of like length, with their numbers.

    Each batch is pruned, since tensor ops can't skip what the words don't support as a kernel can.
    """
    from gramnet.chart.tree_distribution import batch_size  # torch is slow to import.

    order = sorted(range(len(sentences)), key=lambda row: -len(sentences[row]))
    while order:
        size = batch_size(sentences[order[0]], device)
        rows, order = order[:size], order[size:]
        yield rows, PrunedLayer([sentences[row] for row in rows])


class PrunedLayer:
    """The rules that some sentences could use, as a smaller `layer` with those `sentences` on it.

    `rules` and `symbols` give the whole layer's number for each of its own. The caller may give the
    `rules` to keep.
    """

    def __init__(
        self, sentences: Sequence[ScoredSentence], rules: np.ndarray | None = None
    ) -> None:
        self._whole = whole = sentences[0].layer
        self.rules = _supported_rules(sentences) if rules is None else rules
        table = whole.rules.table[self.rules]
        used = np.zeros(whole.rules.symbols + 1, dtype=np.bool_)  # The last stands for NONE.
        used[table] = used[whole.rules.start] = True
        numbers, self.symbols = np.append(used[:-1].cumsum() - 1, NONE), np.flatnonzero(used[:-1])
        symbol, label, chance = (column[used[whole.marks.symbol]] for column in whole.marks)
        labels, label = np.unique(label, return_inverse=True)
        self.layer = Layer(
            Rules(len(self.symbols), int(numbers[whole.rules.start]), numbers[table]),
            whole.totals[self.rules],
            whole.bests[self.rules],
            [whole.labels[number] for number in labels],
            Marks(numbers[symbol], label, chance),
        )
        self._scored = scored = self.symbols[: self.layer.scored]
        self.sentences = [
            ScoredSentence(
                self.layer,
                sentence.words.take(self.symbols, axis=1),
                None if sentence.thresholds is None else sentence.thresholds.take(scored, axis=2),
            )
            for sentence in sentences
        ]

    def whole_derivation(self, derivation: Derivation) -> Derivation:
        """The same tree, in the whole layer's numbers."""
        symbols, rules = self.symbols.item, self.rules.item
        return tuple(
            Node(symbols(symbol), start, end, NONE if rule == NONE else rules(rule))
            for symbol, start, end, rule in derivation
        )

    def whole_marginals(self, by_symbol: np.ndarray) -> np.ndarray:
        """From [start, end, its own scored symbols] to [start, end, the whole layer's labels]."""
        whole = np.zeros((*by_symbol.shape[:2], self._whole.scored))
        whole[..., self._scored] = by_symbol
        return self._whole.by_label(whole)


def _supported_rules(sentences: Sequence[ScoredSentence]) -> np.ndarray:
    """The rules that could be built up from the sentences' words. No tree uses any other.

    Each symbol gathers the places where it could start and end, as bits, modulo 64, and the
    fewest words that it could span. A rule needs a place where its left child could end and its
    right child start, and room in the sentence for both.
    """
    layer = sentences[0].layer
    inputs = np.zeros((max(map(len, sentences)), layer.rules.symbols), dtype=np.bool_)
    for sentence in sentences:
        inputs[: len(sentence)] |= sentence.words > -np.inf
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
    return np.flatnonzero(supported)

"""Exact answers about sentences: their likeliest trees, their total weight, and marginals."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Context, Decimal
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from gramnet.chart.kernel import best_first, inside, outside
from gramnet.chart.rules import NONE, Derivation, Layer, Marks, Node, Rules, ScoredSentence, Span

_FEWEST_AT_ONCE, _MOST_AT_ONCE = 16, 512  # sentences
_SYMBOLS_AT_ONCE = 250_000  # sentences times symbols
_COUNTED_DIGITS = Context(prec=12)  # A chart of logs gets about so many right.

Answer = TypeVar("Answer")


class Question(NamedTuple):
    """Which parts of a `Solution` to compute."""

    trees: int = 1  # how many of the likeliest
    log_partition: bool = False
    counts: bool = False  # These need the log partition.


class Solution(NamedTuple):
    derivations: list[Derivation]  # the likeliest first; none if the sentence has no tree
    log_partition: float = np.nan  # the log of the total weight of its trees
    counts: np.ndarray | None = None  # [start, end, labels]: the share of it that holds each label


def solve(
    sentences: Sequence[ScoredSentence], question: Question, device: str | None
) -> list[Solution]:
    """By the CPU kernel if `device` is None, else as tensor ops. The sentences share one layer.

    A sentence's first derivation is the same however many are asked for.
    """
    if device is None:
        return [_by_kernel(sentence, question) for sentence in sentences]
    return _in_batches(sentences, device, lambda b, _: _by_tensor_ops(b, question, device))


def prefix_totals(sentences: Sequence[ScoredSentence], device: str | None) -> list[np.ndarray]:
    """For each sentence, [position]: the log weight of the trees of its words up to there."""

    def by_kernel(sentence: ScoredSentence) -> np.ndarray:
        layer = sentence.layer
        cells = inside(layer.rules, layer.totals, sentence.words, total=True)
        return cells[1:, 0, layer.rules.start].copy()

    if device is None:
        return list(map(by_kernel, sentences))
    from gramnet.chart.tree_distribution import TreeDistribution

    def by_tensor_ops(batch: list[ScoredSentence], _: list[int]) -> list[np.ndarray]:
        pruned = PrunedLayer(batch)
        chart = TreeDistribution.of(pruned.sentences, pruned.layer.totals, device)
        rows = chart.prefix_totals.cpu().numpy().astype(float)
        return [row[: len(sentence)] for row, sentence in zip(rows, batch, strict=True)]

    return _in_batches(sentences, device, by_tensor_ops)


class Counts(NamedTuple):
    log_totals: np.ndarray  # [sentences]
    rules: np.ndarray  # [rules], summed over the sentences
    words: list[np.ndarray]  # for each sentence [position, symbols], valid for input symbols


def expected_counts(
    sentences: Sequence[ScoredSentence], times: Sequence[int], device: str | None
) -> Counts:
    """The gradient of the log totals of sentences, each of which counts so many `times`."""
    layer = sentences[0].layer
    by_rule = np.zeros(len(layer.totals))

    def by_kernel(sentence: ScoredSentence, weight: int) -> tuple[float, np.ndarray]:
        cells = inside(layer.rules, layer.totals, sentence.words, total=True)
        flows, rules = outside(layer.rules, layer.totals, cells)
        by_rule[:] += weight * rules
        return cells[-1, 0, layer.rules.start], weight * flows[1]

    def by_tensor_ops(on: str, batch: list[ScoredSentence], rows: list[int]) -> list[tuple]:
        import torch

        from gramnet.chart.tree_distribution import TreeDistribution, floats

        pruned = PrunedLayer(batch)
        chart = TreeDistribution.of(pruned.sentences, pruned.layer.totals, on)
        counts = chart.counts(0, floats(np.array([times[row] for row in rows]), on))
        whole = torch.cat([chart.log_partition, counts.weights, counts.words.flatten()]).cpu()
        totals, rules, flat = np.split(whole.numpy(), np.cumsum([len(rows), len(pruned.rules)]))
        by_rule[pruned.rules] += rules
        words = np.zeros((*counts.words.shape[:2], layer.rules.symbols))
        words[..., pruned.symbols] = flat.reshape(counts.words.shape)
        return [(totals[row], words[row, : len(s)]) for row, s in enumerate(batch)]

    if device is None:
        found = list(map(by_kernel, sentences, times))
    else:
        found = _in_batches(sentences, device, partial(by_tensor_ops, device))
    return Counts(np.array([total for total, _ in found], float), by_rule, [w for _, w in found])


def count_trees(sentences: Sequence[ScoredSentence], device: str | None) -> list[int]:
    """How many derivations each sentence has, to 12 significant digits."""
    solutions = solve(_unweighted(sentences), Question(0, True), device)
    return [count_of_log(found.log_partition) for found in solutions]


def count_of_log(log: float) -> int:
    return round(_COUNTED_DIGITS.exp(Decimal(log)))


def sentences_at_once(symbols: int) -> int:
    """How many sentences to score at a time, so that a batch fills without holding them all."""
    return min(max(_SYMBOLS_AT_ONCE // symbols, _FEWEST_AT_ONCE), _MOST_AT_ONCE)


def _in_batches(
    sentences: Sequence[ScoredSentence],
    device: str,
    answer: Callable[[list[ScoredSentence], list[int]], list[Answer]],
) -> list[Answer]:
    """`answer` is given sentences of like length, and their numbers."""
    from gramnet.chart.tree_distribution import batch_size  # torch is slow to import.

    order = sorted(range(len(sentences)), key=lambda number: -len(sentences[number]))
    found: dict[int, Answer] = {}
    while numbers := order[len(found) :]:
        numbers = numbers[: batch_size(sentences[numbers[0]], device)]
        found.update(zip(numbers, answer([sentences[n] for n in numbers], numbers), strict=True))
    return [found[number] for number in range(len(sentences))]


def _unweighted(sentences: Sequence[ScoredSentence]) -> list[ScoredSentence]:
    """With every tree at a weight of 1."""

    def zeroed(scores: np.ndarray) -> np.ndarray:
        return np.where(scores > -np.inf, 0.0, scores)

    layers = [replace(s.layer, totals=zeroed(s.layer.totals)) for s in sentences[:1]]
    return [
        ScoredSentence(
            layers[0], zeroed(s.words), None if s.thresholds is None else zeroed(s.thresholds)
        )
        for s in sentences
    ]


def possible_spans(sentence: ScoredSentence, device: str | None) -> set[Span]:
    """The constituents that some tree of the sentence holds, however improbable it is."""
    ((_, _, shares),) = solve(_unweighted([sentence]), Question(0, True, True), device)
    assert shares is not None
    held = np.argwhere(shares).tolist()
    return {(sentence.layer.labels[label], start, end) for start, end, label in held}


def used_rules(sentence: ScoredSentence, device: str | None) -> np.ndarray:
    """The rules that some tree of a sentence without thresholds uses."""
    return np.flatnonzero(expected_counts(_unweighted([sentence]), [1], device).rules)


def _by_kernel(sentence: ScoredSentence, question: Question) -> Solution:
    layer, words, thresholds = sentence.layer, sentence.words, sentence.thresholds
    trees, counts = [], None
    if question.trees:
        cells = inside(layer.rules, layer.bests, words, thresholds, total=False)
        trees = list(islice(best_first(layer.rules, layer.bests, words, cells), question.trees))
        del cells  # to make room for the next chart
    if not question.log_partition:
        return Solution(trees)
    cells = inside(layer.rules, layer.totals, words, thresholds, total=True)
    if question.counts:
        flows, _ = outside(layer.rules, layer.totals, cells, thresholds)
        starts, ends = np.triu_indices(len(words) + 1, 1)
        counts = np.zeros((len(words), len(words) + 1, layer.scored))
        counts[starts, ends] = flows[ends - starts, starts, : layer.scored]
        counts = layer.by_label(counts)
    return Solution(trees, float(cells[-1, 0, layer.rules.start]), counts)


def _by_tensor_ops(batch: list[ScoredSentence], question: Question, device: str) -> list[Solution]:
    import torch

    from gramnet.chart.tree_distribution import TreeDistribution

    pruned = PrunedLayer(batch)  # The kernel skips what the words can't support; tensor ops can't.
    layer, sentences = pruned.layer, pruned.sentences
    solutions = [Solution([]) for _ in batch]
    with torch.inference_mode():
        if question.trees:
            listed = TreeDistribution.of(sentences, layer.bests, device).k_best(question.trees)
            solutions = [Solution(list(map(pruned.whole_derivation, trees))) for trees in listed]
        if not question.log_partition:
            return solutions
        chart = TreeDistribution.of(sentences, layer.totals, device)
        totals = chart.log_partition.tolist()
        found = chart.counts(layer.scored).thresholds.cpu().numpy() if question.counts else None
    for row, length in enumerate(map(len, batch)):
        counts = None
        if found is not None:
            counts = np.zeros((length, length + 1, batch[0].layer.scored))
            counts[..., pruned.symbols[: layer.scored]] = found[row, :length, : length + 1]
            counts = batch[0].layer.by_label(counts)
        solutions[row] = Solution(solutions[row].derivations, totals[row], counts)
    return solutions


class PrunedLayer:
    """The rules that some sentences could use, as a smaller `layer` with those `sentences` on it.

    `rules` and `symbols` give the whole layer's number for each of its own. The caller may give the
    `rules` to keep.
    """

    def __init__(
        self, sentences: Sequence[ScoredSentence], rules: np.ndarray | None = None
    ) -> None:
        whole = sentences[0].layer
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
        scored = self.symbols[: self.layer.scored]
        self.sentences = [
            ScoredSentence(
                self.layer,
                sentence.words.take(self.symbols, axis=1),
                None if sentence.thresholds is None else sentence.thresholds.take(scored, axis=2),
            )
            for sentence in sentences
        ]

    def whole_derivation(self, derivation: Derivation) -> Derivation:
        symbols, rules = self.symbols.item, self.rules.item
        return tuple(
            Node(symbols(symbol), start, end, NONE if rule == NONE else rules(rule))
            for symbol, start, end, rule in derivation
        )


def _supported_rules(sentences: Sequence[ScoredSentence]) -> np.ndarray:
    """No tree of these sentences uses any other rule.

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
    # Of those, only the rules that the start symbol can reach.
    rules = np.flatnonzero(supported)
    parent, children = parent[rules], np.stack([left[rules], last[rules]])
    wanted = np.arange(layer.rules.symbols) == layer.rules.start
    while not wanted[below := children.compress(wanted[parent], axis=1)].all():
        wanted[below] = True
    return rules[wanted[parent]]

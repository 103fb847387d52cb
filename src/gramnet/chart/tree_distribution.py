"""A distribution over the trees of each sentence in a batch, in the manner of torch-struct."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gramnet.chart.kernel import best_first, check_size
from gramnet.chart.rules import NONE, Derivation, Layer, Rules, ScoredSentence
from gramnet.chart.semirings import Best, MatrixTotal, Semiring, Total
from gramnet.chart.tensor_chart import Chart, ChartScores, Trees, descend
from gramnet.chart.tensor_rules import tensor_rules

_CPU_BATCH_BYTES = 32_000_000  # A CPU gains nothing from more than its cache holds.
_MEMORY_SHARE = 0.125  # of a GPU's, for one batch. The outside pass takes about as much again.
_OTHER_MEMORY = 8_000_000_000  # bytes, of a device that doesn't say, such as Apple's MPS


class TreeDistribution:
    """A tree's log weight is the sum of the scores that it uses; -inf forbids one.

    `weights` [rules] are shared by the batch. `words` [batch, position, symbols] score a symbol
    straight over a word. `thresholds` [batch, start, end, scored] score the first `scored` symbols
    over each span; `end` runs to the number of positions, inclusive. `lengths` [batch] are at least
    1, and the scores past them are ignored. With `dense`, totals are taken by matrix products.

    Half precision is too coarse for a chart, so it works in float32 or more, under autocast too.
    """

    def __init__(
        self,
        rules: Rules,
        weights: Tensor,
        words: Tensor,
        thresholds: Tensor | None = None,
        lengths: Tensor | None = None,
        *,
        dense: bool = False,
    ) -> None:
        batch, length, _ = words.shape
        if lengths is None:
            lengths = torch.full((batch,), length, device=words.device)
        else:
            padding = torch.arange(length, device=words.device) >= lengths[:, None]
            words = words.masked_fill(padding[:, :, None], -math.inf)
        if thresholds is None:
            thresholds = words.new_zeros(batch, length, length + 1, 0)
        self._rules, self._lengths = rules, lengths
        dtype = torch.promote_types(words.dtype, torch.float32)
        self._scores = ChartScores(weights.to(dtype), words.to(dtype), thresholds.to(dtype))
        self._indices = tensor_rules(rules, words.device)
        self._dense = dense and not rules.is_unary.all()

    @classmethod
    def of(
        cls, sentences: Sequence[ScoredSentence], weights: np.ndarray, device: str
    ) -> "TreeDistribution":
        """Of sentences that share a layer. `weights` are its `bests` or its `totals`."""
        layer, lengths = sentences[0].layer, list(map(len, sentences))
        check_size(longest := max(lengths), _entries_a_span(layer))
        scored = layer.scored * any(sentence.thresholds is not None for sentence in sentences)
        words = np.zeros((len(sentences), longest, layer.rules.symbols))
        thresholds = np.zeros((len(sentences), longest, longest + 1, scored))
        for row, sentence in enumerate(sentences):
            words[row, : len(sentence)] = sentence.words
            if sentence.thresholds is not None:
                thresholds[row, : len(sentence), : len(sentence) + 1] = sentence.thresholds
        scores = floats(weights, device), floats(words, device), floats(thresholds, device)
        return cls(layer.rules, *scores, torch.tensor(lengths, device=device))

    @cached_property
    def log_partition(self) -> Tensor:
        """[batch], -inf without a tree. Its gradient in each score is that score's mean count."""
        counts = partial(_counts, self._totals, self._scores.thresholds.shape[-1])
        return LogPartition.apply(self._totals.root, counts, *self._scores)

    @cached_property
    def marginals(self) -> Tensor:
        """Shaped as `thresholds`: the probability of each symbol over each span."""
        return self.counts(self._scores.thresholds.shape[-1]).thresholds

    def counts(self, scored: int, times: Tensor | None = None) -> ChartScores:
        """The mean counts of the rules (summed over the batch), words and first symbols.

        Each sentence counts once, or so many `times`.
        """
        times = torch.ones_like(self._totals.root) if times is None else times
        return _counts(self._totals, scored, times)

    @property
    def prefix_totals(self) -> Tensor:
        """[batch, position]: `log_partition`, were each sentence to end with that word."""
        return self._totals.cells[1:, 0, :, self._rules.start].T

    @cached_property
    def argmax(self) -> Trees:
        """Each sentence's likeliest tree."""
        return descend(self._bests, self._rows(), lambda options: options)

    def k_best(self, count: int) -> list[list[Derivation]]:
        """Each sentence's likeliest trees. The first is `argmax`; the host lists the others."""
        found = [[tree] if tree else [] for tree in self.argmax.derivations()]
        if count == 1:
            return found
        arrays = self._scores.weights, self._scores.words, self._bests.cells.permute(2, 0, 1, 3)
        weights, words, cells = (x.detach().cpu().double().contiguous().numpy() for x in arrays)
        for row, (trees, length) in enumerate(zip(found, self._lengths.tolist(), strict=True)):
            listed = best_first(self._rules, weights, words[row, :length], cells[row])
            others = (tree for tree in listed if tree != trees[0])
            trees += list(islice(others, count - 1))
        return found

    def sample(self, count: int = 1, generator: torch.Generator | None = None) -> Trees:
        """Independent, exact draws: a tree of every sentence, `count` times over."""

        def gumbel_noise(options: Tensor) -> Tensor:
            """With it, each option wins as often as its weight says."""
            lots = torch.empty_like(options).uniform_(generator=generator)
            return options - lots.clamp_(min=1e-30).log_().neg_().log_()

        return descend(self._totals, self._rows().repeat(count), gumbel_noise)

    def score(self, trees: Trees) -> Tensor:
        """[trees]: their log weights, differentiable in the scores."""
        weights, words, thresholds = self._scores
        row, symbol, rule = trees.row[:, None], trees.symbol, trees.rule
        by_rule = torch.cat([weights, weights.new_zeros(1)])[rule]
        terms = torch.where(rule == NONE, words[row, trees.start, symbol], by_rule)
        if scored := thresholds.shape[-1]:
            by_span = thresholds[row, trees.start, trees.end, symbol.clamp(max=scored - 1)]
            terms = terms + torch.where(symbol < scored, by_span, 0)
        return torch.where(symbol == NONE, 0, terms).sum(1)

    @cached_property
    def _totals(self) -> Chart:
        return self._chart(MatrixTotal if self._dense else Total)

    @cached_property
    def _bests(self) -> Chart:
        return self._chart(Best)

    def _chart(self, semiring: type[Semiring]) -> Chart:
        scores = ChartScores(*(values.detach() for values in self._scores))
        with torch.autocast(scores.words.device.type, enabled=False):
            return Chart(semiring, self._indices, scores, self._lengths)

    def _rows(self) -> Tensor:
        return torch.arange(len(self._lengths), device=self._lengths.device)


class LogPartition(torch.autograd.Function):
    """Gives a chart's `totals` a gradient in its scores: the `counts` of its outside pass.

    Autograd would keep every split's terms, which grow as length³. The outside pass needn't.
    """

    @staticmethod
    def forward(context: Any, totals: Tensor, counts: Callable, *_: Tensor) -> Tensor:
        context.counts = counts
        return totals.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, emphasis: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *context.counts(emphasis)


def _counts(chart: Chart, scored: int, emphasis: Tensor) -> ChartScores:
    with torch.autocast(emphasis.device.type, enabled=False):
        return chart.counts(emphasis, scored)


def floats(values: np.ndarray, device: str) -> Tensor:
    """In float64, except on Apple's MPS, which has none."""
    dtype = torch.float32 if torch.device(device).type == "mps" else torch.float64
    return torch.as_tensor(values, dtype=dtype).to(device)


def on_host(*tensors: Tensor) -> list[np.ndarray]:
    """In one copy, so that the host waits for a device only once."""
    flat = torch.cat([tensor.detach().flatten() for tensor in tensors]).cpu().numpy()
    parts = np.split(flat, np.cumsum([tensor.numel() for tensor in tensors[:-1]]))
    return [part.reshape(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def batch_bytes(device: torch.device) -> int:
    """The memory that the chart of one batch may take."""
    if device.type == "cpu":
        return _CPU_BATCH_BYTES
    is_cuda = device.type == "cuda"
    memory = torch.cuda.get_device_properties(device).total_memory if is_cuda else _OTHER_MEMORY
    return int(_MEMORY_SHARE * memory)


def batch_size(sentence: ScoredSentence, device: str) -> int:
    """How many charts as large as this sentence's go in one batch."""
    each = len(sentence) ** 2 * _entries_a_span(sentence.layer) * np.float64().itemsize
    return max(batch_bytes(torch.device(device)) // each, 1)


def _entries_a_span(layer: Layer) -> int:
    """At most: its symbols, and its pairs of children."""
    return layer.rules.symbols + min(len(layer.totals), layer.rules.symbols**2)

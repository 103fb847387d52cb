"""The chart of a learned parser: a few symbols, each with a threshold over every span.

`KernelChart` and `TensorChart` answer alike. Both take `weights` [parent, left, right] for the
rules, and `thresholds` [spans, symbols] for a batch of sentences. Any symbol can be the root.
"""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from gramnet.chart import dense_kernel
from gramnet.chart.dense_kernel import Cells, DenseRules, span_number
from gramnet.chart.rules import NONE, Rules
from gramnet.chart.semirings import exp_
from gramnet.chart.tree_distribution import LogPartition, TreeDistribution

_LOG_2 = math.log(2)


@lru_cache(maxsize=8)
def span_ends(length: int) -> tuple[np.ndarray, np.ndarray]:
    """The last word and the first of each span of a sentence."""
    return np.tril_indices(length)


class Spans(NamedTuple):
    """Every span of every sentence, by sentence, then end, then start."""

    longest: int
    lengths: Tensor  # [sentences]
    first: Tensor  # [sentences] the number of each sentence's first span
    row: Tensor  # [spans] the sentence
    start: Tensor  # [spans]
    end: Tensor  # [spans]

    @classmethod
    def of(cls, lengths: np.ndarray) -> "Spans":
        counts = span_number(0, lengths + 1)
        first, row = counts.cumsum() - counts, np.repeat(np.arange(len(lengths)), counts)
        last, start = span_ends(int(lengths.max()))
        within = np.arange(len(row)) - first[row]
        parts = lengths, first, row, start[within], last[within] + 1
        return cls(int(lengths.max()), *map(torch.tensor, parts))

    def to(self, device: torch.device) -> "Spans":
        return Spans(self.longest, *(part.to(device, non_blocking=True) for part in self[1:]))

    def number(self, row: Tensor | int, start: Tensor | int, end: Tensor | int) -> Tensor:
        return self.first[row] + span_number(start, end)


class AllowedRules:
    """Which rules [parent, left, right] there are, in the form that each chart reads."""

    def __init__(self, allowed: np.ndarray, device: torch.device) -> None:
        start = len(allowed)  # one more symbol, above the root
        roots = [(start, root, NONE) for root in range(start)]
        self.rules = Rules(start + 1, start, np.vstack([np.argwhere(allowed), roots]))
        self.places = torch.tensor(np.flatnonzero(allowed), device=device)
        self.mask, self.rights = allowed, np.flatnonzero(allowed.any((0, 1)))


class TensorChart:
    """As tensor ops, on any device. The host never waits for it."""

    def __init__(
        self, allowed: AllowedRules, weights: Tensor, thresholds: Tensor, spans: Spans
    ) -> None:
        self._spans, self._symbols = spans, (symbols := len(weights))
        shape = len(spans.lengths), spans.longest, spans.longest + 1, symbols
        grid = thresholds.new_zeros(shape).index_put(
            (spans.row, spans.start, spans.end), thresholds
        )
        words = pad(thresholds.new_zeros(*shape[:2], symbols), (0, 1), value=-math.inf)
        weights = pad(weights.flatten()[allowed.places], (0, symbols))
        self._trees = TreeDistribution(
            allowed.rules, weights, words, grid, spans.lengths, dense=True
        )

    @property
    def log_partition(self) -> Tensor:
        """[sentences]. Its gradient in each weight and threshold is their mean count."""
        return self._trees.log_partition

    @property
    def marginals(self) -> Tensor:
        """[spans, symbols] probabilities."""
        return self._trees.marginals[self._spans.row, self._spans.start, self._spans.end]

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """[count, spans] exact draws: the symbol over each span, or NONE."""
        trees, spans = self._trees.sample(count, generator), self._spans
        is_on = (trees.symbol != NONE) & (trees.symbol < self._symbols)
        place = spans.number(trees.row[:, None], trees.start, trees.end)
        on = place.new_full((count, len(spans.row) + 1), NONE)  # The last takes the unused nodes.
        place = place.where(is_on, len(spans.row)).view(count, -1)
        return on.scatter_(1, place, trees.symbol.view(count, -1))[:, :-1]


class KernelChart:
    """By the compiled kernels, a sentence at a time. The tensors are on the CPU."""

    def __init__(
        self, allowed: AllowedRules, weights: Tensor, thresholds: Tensor, spans: Spans
    ) -> None:
        self._scores, self._rights = (weights, thresholds), allowed.rights
        self._rules = DenseRules.of(_array(weights.exp()) * allowed.mask, allowed.rights)
        self._slices = []  # of each sentence's spans
        self._cells = []
        # The kernel takes each span's thresholds as weights of at most 1, times a power of two.
        exponents = (thresholds.detach().amax(1, keepdim=True).double() / _LOG_2).ceil_()
        scaled = _array(exp_((thresholds.detach() - (exponents * _LOG_2).to(thresholds)).float()))
        whole = exponents[:, 0].long().numpy()
        for first, length in zip(spans.first.tolist(), spans.lengths.tolist(), strict=True):
            self._slices.append(own := slice(first, first + span_number(0, length + 1)))
            self._cells.append(Cells.empty(length, self._rules))
            dense_kernel.inside(self._rules, scaled[own], whole[own], self._cells[-1])

    @property
    def log_partition(self) -> Tensor:
        roots = [(cells.left[0, -1].sum(), cells.exponents[0, -1]) for cells in self._cells]
        weights, exponents = torch.tensor(roots, dtype=torch.float64).T
        dtype = torch.promote_types(self._scores[1].dtype, torch.float32)
        totals = (weights.log() + _LOG_2 * exponents).to(dtype)
        return LogPartition.apply(totals, self._counts, *self._scores)

    @cached_property
    def marginals(self) -> Tensor:
        return self._counts(None)[1]

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        on = []
        for cells, own in zip(self._cells, self._slices, strict=True):
            lots = torch.rand(count, 2 * len(cells.left), generator=generator, dtype=torch.float64)
            on.append(np.full((count, own.stop - own.start), NONE))
            dense_kernel.draw(self._rules, cells, lots.numpy(), on[-1])
        return torch.from_numpy(np.hstack(on))

    def _counts(self, emphasis: Tensor | None) -> tuple[Tensor, Tensor]:
        """The mean counts of the rules and the thresholds, each sentence's times its `emphasis`.

        With no emphasis, each sentence counts once, and the rules are left out.
        """
        weights, thresholds = self._scores
        flows, by_parent = np.empty(thresholds.shape, np.float32), self._rules.by_parent
        by_rule = np.zeros_like(by_parent)
        times = [1.0] * len(self._cells) if emphasis is None else emphasis.tolist()
        for cells, own, scale in zip(self._cells, self._slices, times, strict=True):
            counted = by_rule[: 0 if emphasis is None else None]
            dense_kernel.outside(self._rules, cells, scale, flows[own], counted)
        counts = np.zeros(weights.shape, np.float32)
        counts[:, :, self._rights] = (by_rule * by_parent).reshape(*weights.shape[:2], -1)
        return torch.from_numpy(counts), torch.from_numpy(flows)


def _array(values: Tensor) -> np.ndarray:
    return values.detach().float().numpy()

"""One sentence's layer on a device, under the biases that the hidden units of couplings send."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from gramnet.chart.tensor_ops import add_at, pick
from gramnet.chart.tree_distribution import TreeDistribution
from gramnet.grammar.trees import Span
from gramnet.parser.boltzmann.layer import ScoredSentence
from gramnet.parser.sampling.tensor_batches import batch_size, floats


class CoupledLayer:
    """The units are the constituents `spans`. Biases on them are [..., units]."""

    def __init__(
        self,
        sentence: ScoredSentence,
        spans: Sequence[Span],
        device: str,
        generator: torch.Generator,
    ) -> None:
        self._layer = layer = sentence.layer
        self._generator, self._batch = generator, batch_size(layer, len(sentence), device)
        self._weights, self._words = floats(layer.totals, device), floats(sentence.words, device)
        self._thresholds = floats(sentence.all_thresholds, device)
        entries = [
            (unit, np.ravel_multi_index((start, end, symbol), self._thresholds.shape))
            for unit, (label, start, end) in enumerate(spans)
            for symbol in layer.symbols_of(label)
        ]
        self._units, self._places = torch.tensor(entries, device=device).T
        marks = np.zeros((layer.scored, len(layer.labels)))
        marks[layer.marks.symbol, layer.marks.label] = layer.marks.chance
        self._marks = floats(marks, device)
        self.log_weights = self._weights[:0]  # of the trees last drawn, without their biases

    def draw(self, biases: Tensor) -> Tensor:
        """Whether one tree drawn under each row of biases has each unit on."""
        held, scores = [], []
        for chart in self._charts(biases):
            trees = chart.sample(generator=self._generator)
            held.append(
                pick(trees.units(len(self._words), len(self._marks)).flatten(1), self._places)
            )
            scores.append(chart.score(trees))
        on = add_at(
            torch.zeros_like(biases).flatten(0, -2), self._units, torch.cat(held).to(biases)
        )
        on = on.view_as(biases)
        self.log_weights = torch.cat(scores).view(on.shape[:-1]) - (on * biases).sum(-1)
        return on

    def marginals(self, biases: Tensor) -> Tensor:
        """[rows, start, end, labels]: exact, given each row of biases."""
        return torch.cat([chart.marginals @ self._marks for chart in self._charts(biases)])

    def _charts(self, biases: Tensor) -> Iterator[TreeDistribution]:
        for rows in biases.flatten(0, -2).split(self._batch):
            thresholds = self._thresholds.repeat(len(rows), 1, 1, 1)
            add_at(thresholds.flatten(1), self._places, pick(rows, self._units))
            words = self._words.expand(len(rows), -1, -1)
            yield TreeDistribution(
                self._layer.rules, self._weights, words, thresholds, dense=self._layer.dense
            )

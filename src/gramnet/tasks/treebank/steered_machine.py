"""A learned parser's machine for one sentence, in the form in which any parser is steered.

Sums and draws are `SpanMachine`'s. The likeliest trees are read off a chart in which every unit and
every tag is a symbol, as a written grammar's are.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gramnet.chart import dense_kernel
from gramnet.chart.dense_kernel import Cells, DenseRules, span_number
from gramnet.chart.exact import Question, Solution, count_of_log
from gramnet.chart.kernel import best_first
from gramnet.chart.rules import NONE, Derivation, Layer, Marks, Rules, Span
from gramnet.chart.span_chart import Spans, span_ends
from gramnet.grammar.trees import Tree
from gramnet.parser.couplings import Costs, Posterior, SteerableMachine
from gramnet.parser.request import Biases, Request
from gramnet.tasks.treebank.bracketing import Bracketing
from gramnet.tasks.treebank.couplings import weighed_marginals
from gramnet.tasks.treebank.span_machine import FORBIDDEN, WORD, SpanGrammar, SpanMachine

# In the units of `Costs`:
_TERMS_PER_COST = 100  # The kernel multiplies and adds so many terms in one.
_SPAN_COST, _SWEEP_COST = 100, 100_000  # a span's thresholds; starting a sweep
_WEIGHING_COST, _WEIGHING_PATTERNS = 1e8, 32  # `weigh` costs this, or as much as so many patterns


class _Symbols(NamedTuple):
    """The symbols between the units and the tags, which join them by unary rules."""

    above_rare: int  # a child that is any of the rare units
    below_rare: int  # what any of them expands to
    tagged: int  # above the tags
    start: int
    first_tag: int

    @classmethod
    def of(cls, grammar: SpanGrammar) -> "_Symbols":
        return cls(*range(grammar.units, grammar.units + len(cls._fields)))


@lru_cache(maxsize=4)
def _unweighted_layer(grammar: SpanGrammar) -> Layer:
    """Every unit and tag as a symbol. The binary rules come first, ordered as `allowed_rules`."""
    units, shared = grammar.units, grammar.symbols - 1
    above_rare, below_rare, tagged, start, first_tag = _Symbols.of(grammar)
    tags, binary = (
        range(first_tag, first_tag + len(grammar.tags)),
        np.argwhere(grammar.allowed_rules),
    )
    unary = [
        *((above_rare, unit) for unit in range(shared, units)),
        *((unit, below_rare) for unit in range(shared, units)),
        *((unit, tagged) for unit in (WORD, *range(grammar.first_chain, shared), below_rare)),
        *((tagged, tag) for tag in tags),
        *((start, unit) for unit in np.flatnonzero(grammar.allowed_units[1, 0])),
    ]
    table = np.vstack(
        [
            np.where(binary == shared, [below_rare, above_rare, above_rare], binary),
            np.pad(np.array(unary), ((0, 0), (0, 1)), constant_values=NONE),
        ]
    )
    labels = list(dict.fromkeys([*grammar.labels, *grammar.tags]))
    held = np.argwhere(grammar.brackets[:, : len(grammar.labels)])
    symbol, label = np.vstack([held, np.c_[tags, [labels.index(tag) for tag in grammar.tags]]]).T
    zeros, marks = np.zeros(len(table)), Marks(symbol, label, np.ones(len(symbol)))
    return Layer(Rules(tags.stop, start, table), zeros, zeros, labels, marks)


@dataclass(frozen=True, eq=False)
class SteeredMachine(SteerableMachine):
    """Without biases, a tree's weight is its probability."""

    layer: Layer
    grammar: SpanGrammar
    words: Sequence[str]
    rule_weights: np.ndarray  # [parent, left, right]
    thresholds: np.ndarray  # [spans, units]; -inf forbids
    tags: np.ndarray  # [words, tags] likewise

    @classmethod
    def of(
        cls, machine: SpanMachine, words: Sequence[str], log_partition: float, tags: np.ndarray
    ) -> "SteeredMachine":
        grammar, rule_weights = machine.grammar, machine.rule_weights.numpy()
        layer = _unweighted_layer(grammar)
        weights, own = np.zeros_like(layer.bests), rule_weights[grammar.allowed_rules]
        weights[: len(own)] = own
        thresholds = torch.threshold(machine.thresholds, FORBIDDEN / 2, -math.inf).numpy()
        tags = tags - log_partition / len(words)
        layer = replace(layer, totals=weights, bests=weights)
        return cls(layer, grammar, words, rule_weights, thresholds, tags)

    @property
    def _first_tag(self) -> int:
        return self.layer.rules.symbols - len(self.grammar.tags)

    def costs(self) -> Costs:
        length, (symbols, _, rights) = len(self.words), self.grammar.allowed_rules.shape
        rights -= self.grammar.first_chain - 1  # No part is a right child.
        terms = (length / 6 + symbols / 2) * length**2 * symbols * rights
        chart = terms / _TERMS_PER_COST + len(self.thresholds) * _SPAN_COST
        return Costs(
            2 * chart, chart, _SWEEP_COST, max(_WEIGHING_COST, _WEIGHING_PATTERNS * 2 * chart)
        )

    def biased(self, biases: Biases) -> "SteeredMachine":
        """With each strength added to the units and tags that put its constituent in a tree."""
        if not biases:
            return self
        thresholds, tags = self.thresholds.copy(), self.tags.copy()
        for (span, bias), unit, tag in zip(biases.items(), *self.marks(list(biases)), strict=True):
            thresholds[span_number(*span[1:]), unit] += bias
            tags[span[1], tag] += bias
        return replace(self, thresholds=thresholds, tags=tags)

    def possible(self, spans: Sequence[Span]) -> set[Span]:
        """Those of the constituents that some tree holds."""
        units, tags = self.marks(spans)
        return {
            (label, start, end)
            for (label, start, end), unit, tag in zip(spans, units, tags, strict=True)
            if (self.thresholds[span_number(start, end), unit] > -np.inf).any() or tag.any()
        }

    def marks(self, spans: Sequence[Span]) -> tuple[np.ndarray, np.ndarray]:
        """[spans, units] and [spans, tags]: those that put each constituent in a tree."""
        marks = np.zeros((len(spans), self.layer.rules.symbols), np.bool_)
        for row, (label, start, end) in zip(marks, spans, strict=True):
            row[self.layer.symbols_of[label]] = True
            row[self._first_tag :] &= end == start + 1
        return marks[:, : self.grammar.units], marks[:, self._first_tag :]

    def solve(self, biases: Iterable[Biases], question: Question) -> list[Solution]:
        return [self.biased(further)._solution(question) for further in biases]

    def charts(self, spans: Sequence[Span], device: str | None) -> "_Charts":
        return _Charts(self, spans, device)

    def weigh(self, request: Request, tolerance: float, best_gain: float) -> Posterior | None:
        if any(label in self.grammar.tags for pair in request.couplings for label, _, _ in pair):
            return None  # The draws have no tags.
        machine = self._span_machine()
        if not (found := weighed_marginals(machine, request, tolerance, best_gain)):
            return None
        marginals, errors = (_by_label(machine, values)[0].numpy() for values in found[1:])
        return Posterior(self._log_partition(machine) + found[0], marginals, errors, converged=True)

    def log_weight(self, derivation: Derivation, by_rule: np.ndarray) -> float:
        symbol, start, end, rule = np.array(derivation).T
        is_unit, is_tag = symbol < self.grammar.units, rule == NONE
        units = self.thresholds[span_number(start, end)[is_unit], symbol[is_unit]]
        tags = self.tags[start[is_tag], symbol[is_tag] - self._first_tag]
        return float(units.sum(dtype=float) + tags.sum() + by_rule[rule[~is_tag]].sum())

    def tree(self, derivation: Derivation) -> Tree:
        grammar, first_tag = self.grammar, self._first_tag
        tags = (grammar.tags[n.symbol - first_tag] for n in derivation if n.rule == NONE)
        units = ((n.start, n.end, n.symbol) for n in derivation if n.symbol < grammar.units)
        return Bracketing(tuple(self.words), tuple(tags), grammar.chains_of(units)).tree()

    def labels_of(self, symbol: int) -> tuple[str, ...]:
        """The labels that a symbol puts in a tree, from the top down. A helper has none."""
        grammar, first_tag = self.grammar, self._first_tag
        if grammar.first_chain <= symbol < grammar.units:
            return grammar.chains[symbol - grammar.first_chain]
        return (grammar.tags[symbol - first_tag],) if symbol >= first_tag else ()

    def count_trees(self) -> int:
        """To 12 digits. Spans of one width have as many trees, so no chart is needed."""
        grammar, length = self.grammar, len(self.words)
        # [is the root, is one word, symbols]: how many units each symbol stands for
        units = np.add.reduceat(grammar.allowed_units * 1.0, np.arange(grammar.symbols), axis=2)
        # A width's counts are scaled to add up to 1, and the log of the scale is kept.
        counts, logs = np.ones((length + 1, grammar.symbols)), np.zeros(length + 1)  # by width
        for width in range(1, length + 1):
            if width > 1:
                logs[width] = (scales := logs[1:width] + logs[width - 1 : 0 : -1]).max()
                pairs = (
                    counts[1:width].T * np.exp(scales - logs[width]) @ counts[width - 1 : 0 : -1]
                )
                counts[width] = np.tensordot(grammar.allowed_rules, pairs)
            counts[width] *= units[int(width == length), int(width == 1)]
            logs[width] += math.log(total := counts[width].sum())
            counts[width] /= total
        return count_of_log(logs[length] + np.log((self.tags > -np.inf).sum(1)).sum())

    def best_chart(self) -> tuple[np.ndarray, np.ndarray]:
        """The words and cells of the layer's chart of best trees, as `best_first` reads them."""
        grammar, length, shared = self.grammar, len(self.words), self.grammar.symbols - 1
        above_rare, below_rare, tagged, root, first_tag = _Symbols.of(grammar)
        allowed, (last, start) = grammar.allowed_rules, span_ends(length)
        logs = np.where(allowed, self.rule_weights, -np.inf)
        rules = DenseRules.of(logs, np.flatnonzero(allowed.any((0, 1))))
        table = np.empty((len(start), first_tag), np.float32)  # by span
        own, rare = table[:, :shared], table[:, shared : grammar.units]
        table[:, : grammar.units] = self.thresholds
        thresholds = np.column_stack([own, rare.max(1)])
        dense_kernel.best_rules(
            rules, thresholds, Cells.empty(length, rules), bests := np.empty_like(thresholds)
        )
        own += bests[:, :shared]
        rare += bests[:, shared:]
        # `below_rare` and `tagged` never have a rival, so it only matters where they are possible.
        table[:, above_rare] = thresholds[:, shared] + bests[:, shared]
        table[:, below_rare], table[:, tagged] = 0, np.where(last == start, 0, -np.inf)
        table[:, root] = (
            table[span_number(0, length), : grammar.units].max() + self.tags.max(1).sum()
        )
        cells = np.empty((length + 1, length, self.layer.rules.symbols), np.float32)
        cells[last + 1 - start, start, :first_tag], cells[1, :, first_tag:] = table, self.tags
        return np.pad(self.tags, ((0, 0), (first_tag, 0)), constant_values=-np.inf), cells

    def _solution(self, question: Question) -> Solution:
        trees = []
        if question.trees:
            listed = best_first(self.layer.rules, self.layer.bests, *self.best_chart())
            trees = list(islice(listed, question.trees))
        if not question.log_partition:
            return Solution(trees)
        machine = self._span_machine()
        shares = _by_label(machine, machine.brackets())[0].numpy() if question.marginals else None
        return Solution(trees, self._log_partition(machine), shares)

    def _span_machine(self) -> SpanMachine:
        rules, thresholds = map(torch.from_numpy, (self.rule_weights, self.thresholds))
        spans = Spans.of(np.array([len(self.words)]))
        # In float64, since the bias that forces a constituent is large, and is taken off again.
        return SpanMachine(self.grammar, rules, thresholds.double().clamp_(min=FORBIDDEN), spans)

    def _log_partition(self, machine: SpanMachine) -> float:
        return machine.log_partition.item() + np.logaddexp.reduce(self.tags, axis=1).sum()


class _Charts:
    """The sampler's `Charts`. With a device they are tensor ops."""

    def __init__(self, machine: SteeredMachine, spans: Sequence[Span], device: str | None) -> None:
        self._grammar, self._length, self._device = machine.grammar, len(machine.words), device
        start, end = np.array([ends for _, *ends in spans], np.int64).reshape(-1, 2).T
        self._words, self._places = (
            torch.tensor(places, device=device) for places in (start, span_number(start, end))
        )
        arrays = machine.rule_weights, machine.thresholds, machine.tags, *machine.marks(spans)
        self._rules, self._thresholds, self._tags, self._unit_marks, self._tag_marks = (
            torch.tensor(values, dtype=torch.float32, device=device).clamp_(min=FORBIDDEN)
            for values in arrays
        )
        self._batch = machine.grammar.batch_size(self._length, self._rules.device)
        self._spans: dict[int, Spans] = {}  # by the number of rows

    def _machine(self, biases: Tensor) -> SpanMachine:
        if (rows := len(biases)) not in self._spans:
            self._spans[rows] = Spans.of(np.full(rows, self._length)).to(self._rules.device)
        thresholds = _with_biases(self._thresholds, self._places, self._unit_marks, biases)
        scores = self._rules, thresholds.flatten(0, 1)
        return SpanMachine(self._grammar, *scores, self._spans[rows], self._device is not None)

    def draw(self, biases: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """The log weights leave out the rules and tags, since they only rank the draws."""
        units, scores = [], []
        for rows in biases.split(self._batch):
            machine = self._machine(rows)
            units.append(drawn := machine.draw(1, generator).T)
            scores.append(machine.thresholds.gather(1, drawn).where(drawn != WORD, 0))
        unit, score = (torch.cat(parts).view(len(biases), -1) for parts in (units, scores))
        logs = _with_biases(self._tags, self._words, self._tag_marks, biases)
        tag = (logs - torch.empty_like(logs).exponential_(generator=generator).log_()).argmax(2)
        on = self._unit_marks.T.gather(0, unit[:, self._places])
        on += self._tag_marks.T.gather(0, tag[:, self._words])
        return on.to(biases), score.sum(1)

    def marginals(self, biases: Tensor) -> Tensor:
        machines = map(self._machine, biases.split(self._batch))
        return torch.cat([_by_label(machine, machine.brackets()) for machine in machines])


def _with_biases(scores: Tensor, places: Tensor, marks: Tensor, biases: Tensor) -> Tensor:
    """[rows, *scores]: each row's `biases` [rows, spans] go to the marked options at each place."""
    return scores.repeat(len(biases), 1, 1).index_add_(
        1, places, biases.to(marks)[..., None] * marks
    )


def _by_label(machine: SpanMachine, brackets: Tensor) -> Tensor:
    """From [spans, brackets] to [sentences, start, end, labels], which are those of phrases."""
    spans, phrases = machine.spans, brackets[:, : len(machine.grammar.labels)]
    shape = len(spans.lengths), spans.longest, spans.longest + 1, phrases.shape[1]
    return phrases.new_zeros(shape).index_put_((spans.row, spans.start, spans.end), phrases)

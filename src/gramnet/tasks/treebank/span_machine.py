"""A learned parser's Boltzmann machine, and the small grammar that it reads off its trees.

A span of a binarised tree holds one unit: a chain of labels, a bare word, or the first few
children of a longer phrase (a part, written `@NP`). Rules join symbols. Each of the commonest
units is a symbol; the rare chains share one, and so do the rare parts. Every tree has exactly one
derivation, and any rule that keeps it so is allowed, so that every sentence has a tree.

A tree's weight is the exponential of its units' thresholds and its rules' weights, summed. Rare
units share a symbol, so the chart takes their total, and the choice among them is made afterwards.
"""

import math
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from gramnet.chart.rules import NONE, Rules
from gramnet.chart.tree_distribution import TreeDistribution
from gramnet.errors import InputError
from gramnet.tasks.treebank.bracketing import Bracketing, Chain

COMMON_CHAINS = 200  # are learned whole; a rarer one is learned without its lowest labels
MAX_LABELS = 1000
MAX_TAGS = 2000
WORD, RARE_PART = 0, 1  # the first two units and symbols
FORBIDDEN = -1e4  # a threshold that no bias outweighs; -inf would give NaN gradients

_UNSEEN_RULE = 0.1  # the count of a rule that no tree has
_BRACKET_COST = 0.42  # A bracket raises F1 if its probability is above half of the F1.
_ANY_BRACKETING = Rules(1, 0, np.zeros((1, 3), np.int64))


@dataclass(frozen=True)
class SpanGrammar:
    """Units are numbered: the word, the rare part, `parts`, then `chains`, commonest first."""

    tags: tuple[str, ...]
    parts: tuple[str, ...]
    chains: tuple[Chain, ...]
    symbols: int  # The last stands for its own unit and all later ones.
    at_root: tuple[Chain, ...]  # the chains seen over a whole sentence
    only_at_root: tuple[Chain, ...]

    @classmethod
    def read_off(cls, trees: Sequence[Bracketing], symbols: int) -> "SpanGrammar":
        """A grammar of at most so many symbols, which derives each tree that has a phrase."""
        seen = Counter(chain for tree in trees for chain in tree.chains.values())
        if not seen:
            raise InputError("the trees have tags but no phrases, so there is nothing to learn")
        tags = tuple(sorted({tag for tree in trees for tag in tree.tags}))
        labels = {label for chain in seen for label in chain}
        for name, found, most in (("tags", tags, MAX_TAGS), ("labels", labels, MAX_LABELS)):
            if len(found) > most:
                raise InputError(f"the trees have {len(found):,} {name}; the limit is {most:,}")
        common = dict(seen.most_common(COMMON_CHAINS))
        roots: Counter[Chain] = Counter()
        chains: Counter[Chain] = Counter()
        parts: Counter[str] = Counter()
        for tree in trees:
            learned = {span: _shortened(chain, common) for span, chain in tree.chains.items()}
            chains.update(learned.values())
            roots.update([learned[0, len(tree.words)]] if learned else [])
            for span, cuts in _families(tree):
                parts[learned[span][-1]] += len(cuts) - 3
        # A chain and a part with a symbol of their own are among the commonest of both kinds.
        counts = sorted([*chains.values(), *parts.values()], reverse=True)
        least = counts[symbols - 3] if symbols - 3 < len(counts) else 0
        own_parts = tuple(label for label, count in parts.most_common() if count > least)
        kept = tuple(chain for chain, _ in chains.most_common())
        return cls(
            tags,
            own_parts,
            kept,
            min(symbols, 2 + len(own_parts) + len(kept)),
            tuple(chain for chain in kept if roots[chain]),
            tuple(chain for chain in kept if roots[chain] == chains[chain]),
        )

    @property
    def first_chain(self) -> int:
        return 2 + len(self.parts)

    @property
    def units(self) -> int:
        return self.first_chain + len(self.chains)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The labels of phrases."""
        return tuple(dict.fromkeys(label for chain in self.chains for label in chain))

    @cached_property
    def brackets(self) -> np.ndarray:
        """[units, brackets] 1 where a unit holds a bracket.

        The first brackets are the `labels`. The rest are repeats: the second NP in (NP (NP ...)).
        """
        held = [[(x, chain[:at].count(x)) for at, x in enumerate(chain)] for chain in self.chains]
        kinds = [(label, 0) for label in self.labels] + [kind for row in held for kind in row]
        columns = {kind: column for column, kind in enumerate(dict.fromkeys(kinds))}
        table = np.zeros((self.units, len(columns)), np.float32)
        for unit, row in enumerate(held, self.first_chain):
            table[unit, [columns[kind] for kind in row]] = 1
        return table

    @cached_property
    def allowed_units(self) -> np.ndarray:
        """[2, 2, units], by whether the span is the whole sentence and whether it is one word."""
        allowed = np.zeros((2, 2, self.units), bool)
        allowed[0, :, self.first_chain :] = [c not in self.only_at_root for c in self.chains]
        allowed[1, :, self.first_chain :] = [c in self.at_root for c in self.chains]
        allowed[0, 0, RARE_PART : self.first_chain] = True
        allowed[0, 1, WORD] = True
        return allowed

    @cached_property
    def allowed_rules(self) -> np.ndarray:
        """[parent, left, right]. A part is the left child of its own phrase, or of itself.

        The word has rules too, which `allowed_units` bars: the chart is quickest if all have some.
        """
        whole = np.ones(self.symbols, bool)
        whole[RARE_PART : self.first_chain] = False
        left = np.tile(whole, (self.symbols, 1))
        for parent in range(RARE_PART, self.symbols):
            left[parent, self._part_of(parent)] = True
        return left[:, :, None] & whole

    def derivation(self, tree: Bracketing) -> tuple[np.ndarray, np.ndarray]:
        """The units [2 words - 1, (start, end, unit)] and rules [words - 1, 3] of a tree.

        It is one of those that the grammar was read off, or one of the machine's own.
        """
        units = {(start, start + 1): WORD for start in range(len(tree.words))}
        for span, chain in tree.chains.items():
            units[span] = self._chain_units[_shortened(chain, self._chain_units)]
        rules = []
        for span, (start, *cuts) in _families(tree):
            units |= dict.fromkeys([(start, cut) for cut in cuts[1:-1]], self._part_of(units[span]))
            for cut, end in pairwise(cuts):
                rules.append((units[start, end], units[start, cut], units[cut, end]))
        table = np.array([(*span, unit) for span, unit in units.items()])
        return table, np.array(rules, np.int64).reshape(-1, 3).clip(max=self.symbols - 1)

    def chains_of(self, units: Iterable[Sequence[int]]) -> dict[tuple[int, int], Chain]:
        """The phrases among units (start, end, unit). No trace of binarising is left."""
        first = self.first_chain
        return {(start, end): self.chains[u - first] for start, end, u in units if u >= first}

    def rule_weights(self, rules: np.ndarray) -> np.ndarray:
        """Where learning starts: log P(left, right | parent), from the `rules` of derivations."""
        counts = np.full((self.symbols,) * 3, _UNSEEN_RULE)
        np.add.at(counts, tuple(rules.T), 1)
        return np.log(counts / counts.sum((1, 2), keepdims=True)).astype(np.float32)

    @cached_property
    def _chain_units(self) -> dict[Chain, int]:
        return {chain: unit for unit, chain in enumerate(self.chains, self.first_chain)}

    def _part_of(self, unit: int) -> int:
        if unit < self.first_chain:
            return unit
        label = self.chains[unit - self.first_chain][-1]
        is_own_symbol = unit < self.symbols - 1
        return 2 + self.parts.index(label) if is_own_symbol and label in self.parts else RARE_PART


def _shortened(chain: Chain, known: Container[Chain]) -> Chain:
    """Without its lowest labels, until it is known or only the top one is left."""
    while len(chain) > 1 and chain not in known:
        chain = chain[:-1]
    return chain


def _families(tree: Bracketing) -> Iterator[tuple[tuple[int, int], list[int]]]:
    """The span of each phrase of two or more words, with the boundaries of its children."""
    ends = list(range(1, len(tree.words) + 1))  # of the widest phrase so far from each start
    for start, end in sorted(tree.chains, key=lambda span: span[1] - span[0]):
        if end - start > 1:
            cuts = [start]
            while cuts[-1] < end:
                cuts.append(ends[cuts[-1]])
            ends[start] = end
            yield (start, end), cuts


def span_number(start: Any, end: Any) -> Any:
    """A span's place among those of its sentence, which are ordered by end, then start."""
    return end * (end - 1) // 2 + start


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
        counts = lengths * (lengths + 1) // 2
        first, row = counts.cumsum() - counts, np.repeat(np.arange(len(lengths)), counts)
        last, start = np.tril_indices(lengths.max())
        within = np.arange(len(row)) - first[row]
        parts = lengths, first, row, start[within], last[within] + 1
        return cls(int(lengths.max()), *map(torch.tensor, parts))

    def to(self, device: torch.device) -> "Spans":
        return Spans(self.longest, *(part.to(device, non_blocking=True) for part in self[1:]))

    def number(self, row: Tensor | int, start: Tensor | int, end: Tensor | int) -> Tensor:
        return self.first[row] + span_number(start, end)

    def distribution(
        self, rules: Rules, weights: Tensor, scores: Tensor, dense: bool
    ) -> TreeDistribution:
        """The chart, with `scores` [spans, symbols] as the thresholds of the first symbols."""
        shape = len(self.lengths), self.longest, self.longest + 1, scores.shape[1]
        grid = scores.new_zeros(shape).index_put((self.row, self.start, self.end), scores)
        words = scores.new_zeros(*shape[:2], rules.symbols)
        words[..., scores.shape[1] :].fill_(-math.inf)
        return TreeDistribution(rules, weights, words, grid, self.lengths, dense=dense)


class SpanMachine:
    """The machine for a batch of sentences.

    `thresholds` are [spans, units], and `rule_weights` [parent, left, right].
    """

    def __init__(
        self, grammar: SpanGrammar, rule_weights: Tensor, thresholds: Tensor, spans: Spans
    ) -> None:
        self.grammar, self.rule_weights, self.spans = grammar, rule_weights, spans
        widths = spans.end - spans.start
        place = 2 * (widths == spans.lengths[spans.row]) + (widths == 1)
        self._tables = _tables(grammar, thresholds.device)
        self.holds = self._tables.holds.to(thresholds)  # [units, brackets]
        self._barred = self._tables.barred.index_select(0, place)
        self.thresholds = thresholds + self._barred

    @property
    def log_partition(self) -> Tensor:
        """[sentences]. Its gradient is the free statistics."""
        return self._trees.log_partition

    def log_weight(self, units: Tensor, rules: Tensor) -> Tensor:
        """Of derivations, summed. Its gradient is the clamped statistics.

        A unit is (row, start, end, unit), and a rule is (parent, left, right).
        """
        row, start, end, unit = units.T
        by_unit = self.thresholds[self.spans.number(row, start, end), unit]
        return by_unit.sum() + self.rule_weights[rules.unbind(1)].sum()

    def brackets(self) -> Tensor:
        """[spans, brackets] the exact probability of each of the grammar's brackets."""
        symbols = self._trees.marginals[self.spans.row, self.spans.start, self.spans.end]
        units = torch.cat([symbols[:, :-1], symbols[:, -1:] * self._split[1].softmax(1)], 1)
        return (units @ self.holds).clamp(0, 1)

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """[count, spans] exact draws: the unit that is on over each span, or 0 if none is."""
        trees, shared = self._trees.sample(count, generator), self.grammar.symbols - 1
        is_unit = (trees.symbol != NONE) & (trees.symbol <= shared)
        span = self.spans.number(trees.row[:, None], trees.start, trees.end)[is_unit]
        unit, draw = trees.symbol[is_unit], is_unit.nonzero()[:, 0] // len(self.spans.lengths)
        shares = self._split[1][span[unit == shared]].softmax(1)
        unit[unit == shared] += torch.multinomial(shares, 1, generator=generator)[:, 0]
        return unit.new_zeros(count, len(self.thresholds)).index_put_((draw, span), unit)

    def best_chains(self, brackets: Tensor) -> list[dict[tuple[int, int], Chain]]:
        """Each sentence's tree with the most brackets expected to be right, less a cost for each.

        `brackets` [spans, brackets] are their probabilities. See Goodman (1996).
        """
        gains, units = ((brackets - _BRACKET_COST) @ self.holds.T + self._barred).max(1)
        chart = self.spans.distribution(_ANY_BRACKETING, gains.new_zeros(1), gains[:, None], False)
        row, symbol, start, end, _ = chart.argmax
        unit = units[self.spans.number(row[:, None], start, end).where(symbol != NONE, 0)]
        nodes = torch.stack([start, end, unit.where(symbol != NONE, WORD)], -1)
        return [self.grammar.chains_of(tree) for tree in nodes.tolist()]

    @cached_property
    def _split(self) -> tuple[Tensor, ...]:
        """The thresholds of the units with a symbol of their own, and of the rest."""
        return self.thresholds.tensor_split([self.grammar.symbols - 1], 1)

    @cached_property
    def _trees(self) -> TreeDistribution:
        own, rare = self._split
        by_symbol = torch.cat([own, rare.logsumexp(1, keepdim=True)], 1)
        rules, binary = self._tables.rules, self._tables.binary
        weights = pad(self.rule_weights.flatten()[binary], (0, len(rules.table) - len(binary)))
        return self.spans.distribution(rules, weights, by_symbol, dense=True)


class _Tables(NamedTuple):
    rules: Rules  # the grammar's, then those from one more symbol, the start, to each root
    binary: Tensor  # the former's places in the flattened weights
    barred: Tensor  # [4, units] FORBIDDEN or 0, as in `allowed_units`
    holds: Tensor


@lru_cache(maxsize=4)
def _tables(grammar: SpanGrammar, device: torch.device) -> _Tables:
    """Made once, so that a training step copies nothing to the device."""
    start = grammar.symbols
    roots = np.unique(np.flatnonzero(grammar.allowed_units[1, 0]).clip(max=start - 1))
    table = np.vstack([np.argwhere(grammar.allowed_rules), [(start, r, NONE) for r in roots]])
    barred = np.float32(FORBIDDEN) * ~grammar.allowed_units.reshape(4, -1)
    arrays = np.flatnonzero(grammar.allowed_rules), barred, grammar.brackets
    with torch.inference_mode(False):  # They may serve a gradient later.
        return _Tables(
            Rules(start + 1, start, table), *(torch.tensor(x, device=device) for x in arrays)
        )

"""A learned parser's Boltzmann machine, and the small grammar that it reads off its trees.

A span of a binarised tree holds one unit: a chain of labels, a bare word, or the first few
children of a longer phrase (a part, written `@NP`). Rules join symbols. Each of the commonest
units is a symbol; the rare chains share one, and so do the rare parts. Every tree has exactly one
derivation, and any rule that keeps it so is allowed, so that every sentence has a tree.

A tree's weight is the exponential of its units' thresholds and its rules' weights, summed. Rare
units share a symbol, so the chart takes their total, and the choice among them is made afterwards.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from gramnet.chart.dense_kernel import best_bracketing, span_number
from gramnet.chart.span_chart import AllowedRules, KernelChart, Spans, TensorChart, span_ends
from gramnet.chart.tree_distribution import batch_bytes
from gramnet.errors import InputError
from gramnet.tasks.treebank.bracketing import Bracketing, Chain

COMMON_CHAINS = 200  # are learned whole; a rarer one is learned without its lowest labels
MAX_LABELS = 1000
MAX_TAGS = 2000
WORD, RARE_PART = 0, 1  # the first two units and symbols
FORBIDDEN = -1e4  # a threshold that no bias outweighs; -inf would give NaN gradients

_UNSEEN_RULE = 0.1  # the count of a rule that no tree has
_BRACKET_COST = 0.42  # A bracket raises F1 if its probability is above half of the F1.
_NETWORK_FLOATS = 512  # the network's memory for each span, on a GPU
_WORD_SPANS = 4  # The words' states take about as much memory as so many more words' spans.
_LEAST_RARE_SHARE = -60.0  # in logs; a CPU is very slow to take the exp of far less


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

    def batch_size(self, length: int, device: torch.device) -> int:
        """How many sentences of so many words to parse at once."""
        # As tensor ops, a span has its pairs of children, copies of its cell and its thresholds, a
        # scale for each split, and the network's layer below the thresholds. The kernel has fewer.
        floats = 2 * self.units + 6 * self.symbols
        if device.type != "cpu":
            floats += self.symbols**2 + 6 * self.symbols + length + _NETWORK_FLOATS
        return max(batch_bytes(device) // (4 * floats * (length + _WORD_SPANS) ** 2), 1)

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

    def best_chains(self, brackets: np.ndarray, length: int) -> dict[tuple[int, int], Chain]:
        """The tree with the most brackets expected to be right, less a cost for each.

        `brackets` [spans, brackets] are their probabilities. See Goodman (1996).
        """
        # No other span can gain, so it is best left without a phrase.
        likely = np.flatnonzero(brackets > _BRACKET_COST) // brackets.shape[1]
        likely = np.append(likely, root := span_number(0, length))
        lasts, starts = span_ends(length)
        allowed = self.allowed_units[1 * (likely == root), 1 * (starts[likely] == lasts[likely])]
        options = np.where(allowed, (brackets[likely] - _BRACKET_COST) @ self.brackets.T, -np.inf)
        gains, units = np.zeros(len(brackets)), np.full(len(brackets), WORD)
        gains[likely], units[likely] = options.max(1), options.argmax(1)
        best_bracketing(gains, nodes := np.empty((2 * length - 1, 2), np.int64))
        return self.chains_of(np.column_stack([nodes, units[span_number(*nodes.T)]]).tolist())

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


class SpanMachine:
    """The machine for a batch of sentences.

    `thresholds` are [spans, units], and `rule_weights` [parent, left, right]. On a CPU its chart is
    a compiled kernel, unless `tensor_ops` are asked for.
    """

    def __init__(
        self,
        grammar: SpanGrammar,
        rule_weights: Tensor,
        thresholds: Tensor,
        spans: Spans,
        tensor_ops: bool = False,
    ) -> None:
        self.grammar, self.rule_weights, self.spans = grammar, rule_weights, spans
        self._chart_class = TensorChart if tensor_ops or not thresholds.is_cpu else KernelChart
        self._allowed, barred, self.holds = _tables(grammar, thresholds.device)
        widths = spans.end - spans.start
        place = 2 * (widths == spans.lengths[spans.row]) + (widths == 1)
        self.thresholds = barred.index_select(0, place) + thresholds

    @property
    def log_partition(self) -> Tensor:
        """[sentences]. Its gradient is the free statistics."""
        return self._chart.log_partition

    def log_weight(self, units: Tensor, rules: Tensor) -> Tensor:
        """Of derivations, summed. Its gradient is the clamped statistics.

        A unit is (row, start, end, unit), and a rule is (parent, left, right).
        """
        row, start, end, unit = units.T
        by_unit = self.thresholds[self.spans.number(row, start, end), unit]
        return by_unit.sum() + self.rule_weights[rules.unbind(1)].sum()

    def brackets(self) -> Tensor:
        """[spans, brackets] the exact probability of each of the grammar's brackets."""
        symbols, shared = self._chart.marginals.to(self.holds), self.grammar.symbols - 1
        rare = (self._rare[1].to(self.holds) @ self.holds[shared:]).mul_(symbols[:, shared:])
        return rare.addmm_(symbols[:, :shared], self.holds[:shared]).clamp_(0, 1)

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """[count, spans] exact draws: the unit that is on over each span, or 0 if none is."""
        symbols, bounds = self._chart.draw(count, generator), self._rare[1].cumsum(1)
        lots = bounds.new_empty(len(bounds), count).uniform_(generator=generator)
        rare = torch.searchsorted(bounds, lots * bounds[:, -1:], right=True).T
        return symbols.clamp(min=0) + rare * (symbols == self.grammar.symbols - 1)

    @cached_property
    def _rare(self) -> tuple[Tensor, Tensor]:
        """The threshold [spans, 1] of the symbol that the rare units share, and their shares."""
        rare = self.thresholds[:, self.grammar.symbols - 1 :]
        top = rare.detach().amax(1, keepdim=True)
        weights = (rare - top).clamp(min=_LEAST_RARE_SHARE).exp()
        total = weights.sum(1, keepdim=True)
        return top + total.log(), weights.detach() / total.detach()

    @cached_property
    def _chart(self) -> KernelChart | TensorChart:
        by_symbol = torch.cat([self.thresholds[:, : self.grammar.symbols - 1], self._rare[0]], 1)
        return self._chart_class(self._allowed, self.rule_weights, by_symbol, self.spans)


@lru_cache(maxsize=4)
def _tables(grammar: SpanGrammar, device: torch.device) -> tuple[AllowedRules, Tensor, Tensor]:
    """The rules; FORBIDDEN or 0, as in `allowed_units`; and the `brackets`.

    They are made once, so that a training step copies nothing to the device.
    """
    barred = np.float32(FORBIDDEN) * ~grammar.allowed_units.reshape(4, -1)
    with torch.inference_mode(False):  # They may serve a gradient later.
        return (
            AllowedRules(grammar.allowed_rules, device),
            torch.tensor(barred, device=device),
            torch.tensor(grammar.brackets, device=device),
        )

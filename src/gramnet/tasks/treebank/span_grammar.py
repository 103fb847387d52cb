"""The small grammar that a learned parser reads off its trees.

A span of a binarised tree holds one unit: a chain of labels, a bare word, or the first few
children of a longer phrase (a part, written `@NP`). Rules join symbols. Each of the commonest
units is a symbol; the rare chains share one, and so do the rare parts. Every tree has exactly one
derivation, and any rule that keeps it so is allowed, so that every sentence has a tree.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from gramnet.errors import InputError
from gramnet.tasks.treebank.bracketing import Bracketing, Chain

MAX_CHAINS = 200
MAX_TAGS = 2000
WORD, RARE_PART = 0, 1  # the first two units and symbols
_UNSEEN_RULE = 0.1  # the count of a rule that no tree has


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
        roots: Counter[Chain] = Counter()
        chains: Counter[Chain] = Counter()
        parts: Counter[str] = Counter()
        for tree in trees:
            chains.update(tree.chains.values())
            if len(tree.words) > 1 or tree.chains:
                roots[tree.chains[0, len(tree.words)]] += 1
            for chain, cuts in _families(tree):
                parts[chain[-1]] += len(cuts) - 3
        if not roots:
            raise InputError("the trees have tags but no phrases, so there is nothing to learn")
        tags = tuple(sorted({tag for tree in trees for tag in tree.tags}))
        if len(tags) > MAX_TAGS:
            raise InputError(f"the trees have {len(tags):,} tags; the limit is {MAX_TAGS:,}")
        kept = [chain for chain, _ in chains.most_common(MAX_CHAINS - 1)]
        kept = list(dict.fromkeys([*kept, roots.most_common(1)[0][0]]))
        # A chain and a part with a symbol of their own are among the commonest of both kinds.
        counts = sorted([*chains.values(), *parts.values()], reverse=True)
        least = counts[symbols - 3] if symbols - 3 < len(counts) else 0
        common = tuple(label for label, count in parts.most_common() if count > least)
        return cls(
            tags,
            common,
            tuple(kept),
            min(symbols, 2 + len(common) + len(kept)),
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
        """Of phrases."""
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

    def derivation(self, tree: Bracketing) -> tuple[np.ndarray, np.ndarray] | None:
        """The units [2 words - 1, (start, end, unit)] and rules [words - 1, 3] of a tree.

        None if it has a chain that the grammar lacks, or has in another place.
        """
        length = len(tree.words)
        units = {(start, start + 1): WORD for start in range(length)}
        for span, chain in tree.chains.items():
            if (unit := self._chain_units.get(chain)) is None:
                return None
            units[span] = unit
        rules = []
        for chain, (start, *cuts) in _families(tree):
            part = self._part_of(self._chain_units[chain])
            units |= {(start, cut): part for cut in cuts[1:-1]}
            for cut, end in pairwise(cuts):
                rules.append((units[start, end], units[start, cut], units[cut, end]))
        table = np.array([(*span, unit) for span, unit in units.items()])
        widths = table[:, 1] - table[:, 0]
        if not self.allowed_units[1 * (widths == length), 1 * (widths == 1), table[:, 2]].all():
            return None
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


def _families(tree: Bracketing) -> Iterator[tuple[Chain, list[int]]]:
    """Each phrase of two or more words, with the boundaries of its children."""
    ends = list(range(1, len(tree.words) + 1))  # of the widest phrase so far from each start
    for start, end in sorted(tree.chains, key=lambda span: span[1] - span[0]):
        if end - start > 1:
            cuts = [start]
            while cuts[-1] < end:
                cuts.append(ends[cuts[-1]])
            ends[start] = end
            yield tree.chains[start, end], cuts

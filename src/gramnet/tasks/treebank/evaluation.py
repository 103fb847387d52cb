"""Judging a learned parser on test trees, beside the plain PCFG."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gramnet.grammar.rules import Grammar
from gramnet.parser.parser import Parser
from gramnet.parser.results import Marginal
from gramnet.parser.sampling.settings import Sampling
from gramnet.tasks.treebank.bracketing import ROOT_LABELS, TOP, BracketCounts, Bracketing, compare
from gramnet.tasks.treebank.plain_pcfg import UNKNOWN_WORD

SHORT = 40  # words: evalb's second summary
PCFG_WORDS = 100  # The chart of a large PCFG is slow beyond this.
LEAST_CALIBRATED = 0.05
_BINS = 10


@dataclass(frozen=True)
class Comparison:
    """A parser's trees beside the gold ones. None is a sentence that got no tree."""

    gold: Sequence[Bracketing]
    found: Sequence[Bracketing | None]

    @cached_property
    def by_sentence(self) -> list[BracketCounts]:
        return [BracketCounts.total(labels.values()) for labels in self._counts]

    @cached_property
    def by_label(self) -> dict[str, BracketCounts]:
        rows = defaultdict(list)
        for labels in self._counts:
            for label, counts in labels.items():
                rows[label].append(counts)
        return {label: BracketCounts.total(counts) for label, counts in rows.items()}

    def total(self, shortest: int = 1, longest: float = np.inf) -> BracketCounts:
        pairs = zip(self.gold, self.by_sentence, strict=True)
        return BracketCounts.total(c for tree, c in pairs if shortest <= len(tree.words) <= longest)

    @property
    def tag_accuracy(self) -> float:
        pairs = ((g.tags, f.tags) for g, f in zip(self.gold, self.found, strict=True) if f)
        right = sum(a == b for pair in pairs for a, b in zip(*pair, strict=True))
        return right / sum(len(tree.words) for tree in self.gold)

    @cached_property
    def _counts(self) -> list[dict[str, BracketCounts]]:
        return list(map(compare, self.gold, self.found))


class Reliability(NamedTuple):
    """Constituents with a probability above 0.05, in the bins of width 0.1 that have any."""

    counts: np.ndarray
    stated: np.ndarray  # their mean probability
    right: np.ndarray  # the share that are in the gold tree

    @classmethod
    def of(
        cls, gold: Iterable[Bracketing], marginals: Iterable[Sequence[Marginal]]
    ) -> "Reliability":
        rows = []
        for tree, listed in zip(gold, marginals, strict=True):
            phrases = set(tree.phrases())
            rows += [
                (m.probability, m[:3] in phrases)
                for m in listed
                if m.probability > LEAST_CALIBRATED and m.label not in ROOT_LABELS
            ]
        return cls.binned(*np.array(rows, float).reshape(-1, 2).T)

    @classmethod
    def binned(cls, chances: np.ndarray, hits: np.ndarray) -> "Reliability":
        tenths = (chances * _BINS).astype(int).clip(max=_BINS - 1)
        _, bins, counts = np.unique(tenths, return_inverse=True, return_counts=True)
        return cls(counts, *(np.bincount(bins, values) / counts for values in (chances, hits)))

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return float(self.counts @ np.abs(self.stated - self.right) / max(self.counts.sum(), 1))


class Tested(NamedTuple):
    learned: Comparison
    pcfg: Comparison
    reliability: Reliability


def pcfg_trees(grammar: Grammar, sentences: Sequence[Sequence[str]]) -> list[Bracketing | None]:
    """The plain PCFG's likeliest trees, from words alone."""
    known = set(grammar.terminals)
    rows = [row for row, words in enumerate(sentences) if len(words) <= PCFG_WORDS]
    spelled = [[word if word in known else UNKNOWN_WORD for word in sentences[row]] for row in rows]
    trees: list[Bracketing | None] = [None] * len(sentences)
    for row, parse in zip(rows, Parser(grammar, False, Sampling()).parse_all(spelled), strict=True):
        if parse.tree:  # Whatever the start symbol is called, it is no bracket to be scored.
            flat = Bracketing.of(parse.tree._replace(label=TOP))
            trees[row] = flat._replace(words=tuple(sentences[row]))
    return trees

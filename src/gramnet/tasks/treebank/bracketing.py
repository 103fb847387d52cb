"""A treebank's tree laid flat, and how a parser's trees and probabilities are judged against it.

Brackets are counted as the standard scorer, evalb, counts them with its COLLINS.prm.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from gramnet.grammar.trees import Span, Tree
from gramnet.parser.results import Marginal, Parse

# The labels that stand over one span, from the top down: ("S", "VP") in (S (VP to go)).
Chain = tuple[str, ...]

TOP = "TOP"
ROOT_LABELS = frozenset({TOP, "ROOT", "VROOT", "S1"})  # the usual names of a root that is no phrase
SHORT = 40  # words: evalb gives a second figure, for the sentences of at most so many
# Calibration counts only brackets above this probability: the countless others would drown them.
LEAST_CALIBRATED = 0.05

_UNSCORED = frozenset({TOP, ",", ":", "``", "''", "."})  # labels, and the tags of unscored words
_SCORED_AS = {"PRT": "ADVP"}
_BINS = 10


class Bracketing(NamedTuple):
    """A tree in which every word has a tag. A phrase is any constituent above the tags."""

    words: tuple[str, ...]
    tags: tuple[str, ...]
    chains: dict[tuple[int, int], Chain]  # the phrases, by start and end

    @classmethod
    def of(cls, tree: Tree) -> "Bracketing":
        """The inverse of `tree`."""
        tags: list[str] = []
        chains: dict[tuple[int, int], Chain] = {}
        for label, start, end in tree.spans():
            if end > len(tags):  # The first constituent to cover a word is its tag.
                tags.append(label)
            else:
                chains[start, end] = (label, *chains.get((start, end), ()))
        return cls(tree.words(), tuple(tags), chains)

    def tree(self) -> Tree:
        """The same tree, nested."""
        # The finished subtrees that have no parent yet, each with its end, by their start.
        tops = {
            start: (Tree(tag, (word,)), start + 1)
            for start, (word, tag) in enumerate(zip(self.words, self.tags, strict=True))
        }
        for start, end in sorted(self.chains, key=lambda span: span[1] - span[0]):
            children, position = [], start
            while position < end:
                child, position = tops.pop(position)
                children.append(child)
            for label in reversed(self.chains[start, end]):
                children = [Tree(label, tuple(children))]
            tops[start] = children[0], end
        ((root, _),) = tops.values()
        return root

    def phrases(self) -> list[Span]:
        """Each as (label, start, end)."""
        return [(label, *span) for span, chain in self.chains.items() for label in chain]

    def for_evalb(self) -> "Bracketing":
        """With a root such as ROOT renamed TOP, the only one that evalb leaves out."""
        whole = 0, len(self.words)
        root, *below = self.chains.get(whole, ("",))
        if root not in ROOT_LABELS:
            return self
        return self._replace(chains=self.chains | {whole: (TOP, *below)})


class BracketCounts(NamedTuple):
    """How many brackets are in both trees, in the gold one, and in the parser's."""

    matched: int = 0
    gold: int = 0
    found: int = 0

    @classmethod
    def total(cls, counts: Iterable["BracketCounts"]) -> "BracketCounts":
        return cls(*map(sum, zip(*counts, strict=True)))

    @property
    def precision(self) -> float:
        return self.matched / max(self.found, 1)

    @property
    def recall(self) -> float:
        return self.matched / max(self.gold, 1)

    @property
    def f1(self) -> float:
        return 2 * self.matched / max(self.gold + self.found, 1)


@dataclass(frozen=True)
class Comparison:
    """A parser's trees beside the gold ones. None is a sentence that got no tree."""

    gold: Sequence[Bracketing]
    found: Sequence[Bracketing | None]

    @classmethod
    def of_parses(cls, gold: Sequence[Bracketing], parses: Iterable[Parse]) -> "Comparison":
        return cls(gold, [parse.tree and Bracketing.of(parse.tree) for parse in parses])

    @cached_property
    def by_sentence(self) -> list[BracketCounts]:
        counts = self._counted_by(field=0)
        return [counts.get(number, BracketCounts()) for number in range(len(self.gold))]

    @cached_property
    def by_label(self) -> dict[str, BracketCounts]:
        return self._counted_by(field=1)

    def total(self, shortest: int = 1, longest: float = np.inf) -> BracketCounts:
        """Over the sentences of so many words."""
        pairs = zip(self.gold, self.by_sentence, strict=True)
        return BracketCounts.total(c for tree, c in pairs if shortest <= len(tree.words) <= longest)

    @property
    def tag_accuracy(self) -> float:
        pairs = ((g.tags, f.tags) for g, f in zip(self.gold, self.found, strict=True) if f)
        right = sum(a == b for pair in pairs for a, b in zip(*pair, strict=True))
        return right / sum(len(tree.words) for tree in self.gold)

    def evalb_files(self) -> tuple[str, str]:
        """The gold trees and the parser's, one a line, from which evalb gets the same counts.

        Both have the gold tags. A sentence without a tree is written without brackets, since evalb
        would skip an empty line.
        """
        found = (
            gold._replace(chains=own.chains if own else {(0, len(gold.words)): (TOP,)})
            for gold, own in zip(self.gold, self.found, strict=True)
        )
        first, second = (
            "".join(f"{tree.for_evalb().tree()}\n" for tree in side) for side in (self.gold, found)
        )
        return first, second

    def _counted_by(self, field: int) -> dict[Any, BracketCounts]:
        """For each value in this field of the `_brackets`."""
        wanted, given = (Counter(self._brackets(trees)) for trees in (self.gold, self.found))
        sides = wanted & given, wanted, given
        columns = [Counter(bracket[field] for bracket in side.elements()) for side in sides]
        return {key: BracketCounts(*(c[key] for c in columns)) for key in columns[1] | columns[2]}

    def _brackets(self, trees: Sequence[Bracketing | None]) -> Iterator[tuple[int, str, int, int]]:
        """Each as (sentence, label, start, end), where the ends count no punctuation.

        The gold tags say what is punctuation, so a wrong tag never drops the sentence as in evalb.
        """
        for number, (gold, tree) in enumerate(zip(self.gold, trees, strict=True)):
            places = [0, *accumulate(tag not in _UNSCORED for tag in gold.tags)]
            for label, start, end in tree.for_evalb().phrases() if tree else ():
                if places[start] < places[end] and label not in _UNSCORED:
                    yield number, _SCORED_AS.get(label, label), places[start], places[end]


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
    """All that a run finds out on its test trees."""

    learned: Comparison
    pcfg: Comparison
    reliability: Reliability

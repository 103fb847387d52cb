"""A treebank's tree laid flat, and labelled brackets counted as evalb counts them."""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from gramnet.grammar.trees import Span, Tree

# The labels that stand over one span, from the top down: ("S", "VP") in (S (VP to go)).
Chain = tuple[str, ...]

# evalb's COLLINS.prm, with the other usual names of the root.
TOP = "TOP"
ROOT_LABELS = frozenset({TOP, "ROOT", "VROOT", "S1"})
PUNCTUATION_TAGS = frozenset({",", ":", "``", "''", "."})
_SCORED_AS = {"PRT": "ADVP"}


class Bracketing(NamedTuple):
    """A tree in which every word has a tag. A phrase is any constituent above the tags."""

    words: tuple[str, ...]
    tags: tuple[str, ...]
    chains: dict[tuple[int, int], Chain]  # the phrases, by start and end

    @classmethod
    def of(cls, tree: Tree) -> "Bracketing":
        tags: list[str] = []
        chains: dict[tuple[int, int], Chain] = {}
        for label, start, end in tree.spans():
            if end > len(tags):  # The first constituent to cover a word is its tag.
                tags.append(label)
            else:
                chains[start, end] = (label, *chains.get((start, end), ()))
        return cls(tree.words(), tuple(tags), chains)

    def tree(self) -> Tree:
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
        return [(label, *span) for span, chain in self.chains.items() for label in chain]


class BracketCounts(NamedTuple):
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


def compare(gold: Bracketing, found: Bracketing | None) -> dict[str, BracketCounts]:
    """The counts for each label. Where a parser found no tree, it missed every bracket.

    The gold tags say which words are punctuation, in both trees, so that a wrong tag never drops
    the sentence from the score as it does in evalb.
    """
    places = [0, *accumulate(tag not in PUNCTUATION_TAGS for tag in gold.tags)]
    wanted, given = (
        Counter(
            (_SCORED_AS.get(label, label), places[start], places[end])
            for label, start, end in (tree.phrases() if tree else ())
            if places[start] < places[end] and label not in ROOT_LABELS
        )
        for tree in (gold, found)
    )
    columns = [
        Counter(label for label, _, _ in brackets.elements())
        for brackets in (wanted & given, wanted, given)
    ]
    labels = columns[1] | columns[2]
    return {label: BracketCounts(*(column[label] for column in columns)) for label in labels}


def bracket_counts(gold: Iterable[Bracketing], found: Iterable[Bracketing | None]) -> BracketCounts:
    pairs = zip(gold, found, strict=True)
    return BracketCounts.total(counts for pair in pairs for counts in compare(*pair).values())

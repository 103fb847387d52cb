"""New training trees, made by putting a phrase of one tree in the place of a like one in another.

A network soon knows a small treebank's sentences by heart, so each epoch gets new ones. See Shi,
Livescu and Gimpel (2021).
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gramnet.tasks.treebank.bracketing import Bracketing, Chain

_FUNCTION_WORDS = 100  # the commonest words


class Phrase(NamedTuple):
    tree: int
    start: int
    end: int


class Grafter:
    """Phrases are alike if they have the same labels, first and last tags, and any function word
    at their start. So a phrase with "of" is replaced by another, which attaches as it did."""

    def __init__(self, trees: Sequence[Bracketing]) -> None:
        self._trees = trees
        self._firsts = list(accumulate((len(tree.words) for tree in trees), initial=0))
        self._longest = max(len(tree.words) for tree in trees)
        counts = Counter(word for tree in trees for word in tree.words)
        self._function_words = dict(counts.most_common(_FUNCTION_WORDS))
        self._phrases: dict[object, list[Phrase]] = defaultdict(list)
        for number, tree in enumerate(trees):
            for span in _inner_spans(tree):
                self._phrases[self._kind(tree, *span)].append(Phrase(number, *span))

    def grafted(
        self, number: int, grafts: int, rng: np.random.Generator
    ) -> tuple[Bracketing, list[int]]:
        """That tree after so many tries at a graft, and each word's place in the whole treebank."""
        tree, places = self._trees[number], list(range(*self._firsts[number : number + 2]))
        for _ in range(grafts):
            if not (spans := _inner_spans(tree)):
                break
            start, end = spans[rng.integers(len(spans))]
            # An earlier graft may have given this phrase ends that no other has.
            if not (alike := self._phrases.get(self._kind(tree, start, end))):
                continue
            new = alike[rng.integers(len(alike))]
            if len(places) + (new.end - new.start) - (end - start) <= self._longest:
                first = self._firsts[new.tree]
                places[start:end] = range(first + new.start, first + new.end)
                tree = _replaced(tree, start, end, self._trees[new.tree], new)
        return tree, places

    def _kind(self, tree: Bracketing, start: int, end: int) -> tuple[Chain, str, str, str]:
        first = tree.words[start] if tree.words[start] in self._function_words else ""
        return tree.chains[start, end], first, tree.tags[start], tree.tags[end - 1]


def _inner_spans(tree: Bracketing) -> list[tuple[int, int]]:
    """Sorted, since a stored run lists them in another order than a file does."""
    return sorted(tree.chains.keys() - {(0, len(tree.words))})


def _replaced(tree: Bracketing, start: int, end: int, donor: Bracketing, new: Phrase) -> Bracketing:
    growth, shift = (new.end - new.start) - (end - start), start - new.start
    chains = {
        (i + growth * (i >= end), j + growth * (j >= end)): chain
        for (i, j), chain in tree.chains.items()
        if i < start or j > end
    }
    for (i, j), chain in donor.chains.items():
        if new.start <= i and j <= new.end:
            chains[i + shift, j + shift] = chain
    words = tree.words[:start] + donor.words[new.start : new.end] + tree.words[end:]
    tags = tree.tags[:start] + donor.tags[new.start : new.end] + tree.tags[end:]
    return Bracketing(words, tags, chains)

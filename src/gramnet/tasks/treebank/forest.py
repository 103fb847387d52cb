"""One sentence's likeliest phrases, as a written grammar that preferences can be compiled into.

The whole machine allows every rule, and would be far too large once its labels were split.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from itertools import count, pairwise
from typing import NamedTuple

from gramnet.chart.kernel import expansions, inside
from gramnet.chart.rules import NONE, ScoredSentence
from gramnet.grammar.rules import Grammar, Rule, Symbol

MOST_PHRASES = 3000  # each a constituent with one choice of children
_MOST_LOSS = 200.0  # nats; a float still holds such a weight

Place = tuple[int, int, int]  # a symbol, its start and its end


class Forest(NamedTuple):
    grammar: Grammar  # Its best tree weighs 1.
    energy: float  # of that tree, in the machine
    depth: float  # It has every tree within so many nats of the best; inf if it has them all.


def forest(
    sentence: ScoredSentence, words: Sequence[str], labels_of: Callable[[int], Sequence[str]]
) -> Forest:
    """Add phrases in order of their *loss*: how far their best tree falls short of the very best.

    `labels_of` gives a symbol's chain of labels, which is empty for one that no tree shows.
    """
    layer, root = sentence.layer, (sentence.layer.rules.start, 0, len(words))
    cells = inside(layer.rules, layer.bests, sentence.words, sentence.thresholds, total=False)
    expansion = expansions(layer.rules, layer.bests, sentence.words, cells)
    shown: dict[str, str | None] = {"root": None}
    rules: list[tuple[int, Rule]] = []  # each with its width
    ties = count(1)  # Of equal losses, a new constituent's comes first: its number is negative.
    # A phrase in the making: its loss, and the part of it that is its own; its symbol and width;
    # its children so far; the places left to go through; and which expansion the first one takes.
    waiting: list[tuple] = [(0.0, next(ties), 0.0, "root", len(words), (), (root,), 0)]

    def constituent(place: Place, loss: float) -> Symbol:
        labels, width = labels_of(place[0]), place[2] - place[1]
        names = [f"{place} {level}" for level in range(len(labels))]
        if names[0] not in shown:
            for level, label in enumerate(labels):  # As in (NP (NP ...)), which counts as one.
                shown[names[level]] = f"{label} {level}" if label in labels[:level] else label
            for above, below in pairwise(names):
                rules.append((width, Rule(above, (Symbol(below, False),), 1.0)))
            heapq.heappush(waiting, (loss, -next(ties), 0.0, names[-1], width, (), (place,), 0))
        return Symbol(names[0], False)

    depth = 0.0
    while waiting and (len(rules) < MOST_PHRASES or waiting[0][1] < 0):
        depth, _, own, name, width, right, places, rank = heapq.heappop(waiting)
        while places:
            (_, start, end), (score, _, split, *children) = places[0], expansion(places[0], rank)
            if depth + (gap := score - expansion(places[0], rank + 1)[0]) < _MOST_LOSS:
                other = own + gap, name, width, right, places, rank + 1
                heapq.heappush(waiting, (depth + gap, next(ties), *other))
            below = zip(children, (start, split), (split, end), strict=True)
            places, rank = (*(place for place in below if place[0] != NONE), *places[1:]), 0
            if children[0] == NONE:
                right += (Symbol(words[start], True),)
            while places and labels_of(places[0][0]):
                right, places = (*right, constituent(places[0], depth)), places[1:]
        rules.append((width, Rule(name, right, math.exp(-own))))
    # With children before their parents, preferences are compiled in few passes.
    narrowest_first = tuple(rule for _, rule in sorted(rules, key=lambda item: -item[0]))[::-1]
    grammar = Grammar("root", narrowest_first, shown=shown)
    return Forest(grammar, -float(cells[-1, 0, root[0]]), depth if waiting else math.inf)

"""Stated preferences on a learned parser, which are tried on the sentence's likeliest phrases.

The whole machine allows every rule, and would be far too large once its labels were split. So
those phrases, its *forest*, are written out as a grammar that preferences can be compiled into.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import count, pairwise
from typing import NamedTuple

from gramnet.chart.kernel import expansions
from gramnet.chart.rules import NONE, Span
from gramnet.grammar.rules import Grammar, Rule, Symbol
from gramnet.parser.by_blocks import steered_parse
from gramnet.parser.chains import Sampling
from gramnet.parser.preferences import Pattern, Preferences, folded
from gramnet.parser.request import Request
from gramnet.parser.results import Parse
from gramnet.parser.steering import Steering
from gramnet.tasks.treebank.forest_machine import ForestMachine
from gramnet.tasks.treebank.span_machine import SpanGrammar
from gramnet.tasks.treebank.steered_machine import SteeredMachine

MOST_PHRASES = 3000  # each a constituent with one choice of children
_MOST_LOSS = 200.0  # nats; a float still holds such a weight

Place = tuple[int, int, int]  # a symbol, its start and its end


class Forest(NamedTuple):
    grammar: Grammar  # Its best tree weighs 1.
    energy: float  # of that tree, in the machine
    depth: float  # It has every tree within so many nats of the best; inf if it has them all.


def possible_ways(
    preferences: Preferences, grammar: SpanGrammar, words: Sequence[str] | None = None
) -> list[list[tuple[Pattern, ...]]]:
    """`Preferences.patterns`, without those that no tree has: of any sentence, or of these words.

    Any phrase may have any children, but a tag has only its word.
    """
    tags, present = set(grammar.tags) - set(grammar.labels), set(map(folded, words or ()))

    def is_possible(part: Pattern) -> bool:
        below = [(child.label, child.children) for child in part.children]
        has_head = not (words and part.heads and part.heads.isdisjoint(present))
        return has_head and (part.label not in tags or below in ([], [(None, ())]))

    return [
        [way for way in ways if all(is_possible(part) for top in way for part in top.parts())]
        for ways in preferences.patterns({*grammar.labels, *grammar.tags})
    ]


def parse_with_preferences(
    machine: SteeredMachine, preferences: Preferences, request: Request, sampling: Sampling
) -> Parse:
    """The likeliest trees of the forest. The machine has the request's biases already."""
    words, labels = machine.words, machine.layer.labels
    # Biases lead the forest to the ends of a coupling, and to a preferred tag, however unlikely
    # those are. They are taken off again below, where the coupling or the preference itself counts.
    leads: dict[Span, float] = defaultdict(float)
    for pair, strength in request.couplings.items():
        for span in pair:
            leads[span] += max(strength, 0) / 2
    tags = set(machine.grammar.tags) - set(machine.grammar.labels)
    for preference, ways in zip(preferences.stated, preferences.patterns(labels), strict=True):
        for span in tag_spans((way[0] for way in ways if len(way) == 1), words, tags):
            leads[span] += preference.strength
    near = forest(machine.biased(leads))
    steering = Steering(near.grammar, preferences, labels)
    split = ForestMachine(steering.binary(), words)
    held = set(split.symbols_of)
    couplings = {pair: j for pair, j in request.couplings.items() if held.issuperset(pair)}
    biases = {span: -strength for span, strength in leads.items() if span in held}
    request = steering.request(request._replace(biases=biases, couplings=couplings), held)
    split.add_biases(request.biases)
    parse = steering.unflagged(steered_parse(split, request, replace(sampling, device=None)))
    assert parse.energy is not None
    parse = replace(parse, energy=parse.energy + near.energy)
    return parse if near.depth == math.inf else replace(parse, exact=False, searched=near.depth)


def tag_spans(patterns: Iterable[Pattern], words: Sequence[str], tags: Container[str]) -> set[Span]:
    """The tags of words that would match one of the patterns."""
    return {
        (pattern.label, at, at + 1)
        for pattern in patterns
        if pattern.label and pattern.label in tags
        for at, word in enumerate(words)
        if all(part.heads is None or folded(word) in part.heads for part in pattern.parts())
    }


def forest(machine: SteeredMachine) -> Forest:
    """Add phrases in order of their *loss*: how far their best tree falls short of the best."""
    layer, words, labels_of = machine.layer, machine.words, cache(machine.labels_of)
    root, (tags, cells) = (layer.rules.start, 0, len(words)), machine.best_chart()
    expansion = expansions(layer.rules, layer.bests, tags, cells)
    shown: dict[str, str | None] = {"root": None}
    symbols: dict[Place, Symbol] = {}
    rules: list[tuple[int, Rule]] = []  # each with its width
    ties = count(1)  # Of equal losses, a new constituent's comes first: its number is negative.
    # A phrase in the making: its loss, and the part of it that is its own; its symbol and width;
    # its children so far; the places left to go through; and which expansion the first one takes.
    waiting: list[tuple] = [(0.0, next(ties), 0.0, "root", len(words), (), (root,), 0)]

    def constituent(place: Place, loss: float) -> Symbol:
        if place in symbols:
            return symbols[place]
        labels, width = labels_of(place[0]), place[2] - place[1]
        names = [f"{place} {level}" for level in range(len(labels))]
        for level, label in enumerate(labels):  # As in (NP (NP ...)), which counts as one.
            shown[names[level]] = f"{label} {level}" if label in labels[:level] else label
        for above, below in pairwise(names):
            rules.append((width, Rule(above, (Symbol(below, False),), 1.0)))
        heapq.heappush(waiting, (loss, -next(ties), 0.0, names[-1], width, (), (place,), 0))
        return symbols.setdefault(place, Symbol(names[0], False))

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

"""A grammar as a distribution over sentences, in forms whose charts give totals and no trees."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array, eye_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from gramnet.chart.rules import NONE, Layer, Marks, Rules, ScoredSentence
from gramnet.errors import InputError
from gramnet.grammar.binary import Lexicon, is_lexical, split_rules, word_weights
from gramnet.grammar.productions import Production, empty_derivations, settled, without_empties
from gramnet.grammar.rules import Grammar, Rule, Symbol

MAX_RECURSIVE_SYMBOLS = 2000
END = " "  # the word after a sentence's last. No user's word or label has a space.
_ROOT = " root"
_DAMPING = 1e-12  # keeps counts finite: under A -> A A |, an empty A's mean size is infinite


def proper(grammar: Grammar) -> tuple[Grammar, float]:
    """With each tree's weight divided by the total of all trees, so every label's total is 1.

    The total of all trees comes with it. A PCFG's is under 1 if some derivations never end. The new
    weights are Chi's (1999).
    """
    rules = grammar.probabilistic.useful_rules
    numbers = {label: n for n, label in enumerate(dict.fromkeys(rule.left for rule in rules))}
    shapes = [
        (numbers[left], tuple(sorted(numbers[name] for name, terminal in right if not terminal)))
        for left, right, _ in rules
    ]
    alike = defaultdict(list)  # Every word has a total of 1, so only the labels matter.
    for shape, rule in zip(shapes, rules, strict=True):
        alike[shape].append(rule.weight)
    productions = [Production(*shape, math.log(math.fsum(w))) for shape, w in alike.items()]
    bounds: dict[int, float] = {}  # the log weight of some tree of each label
    while len(bounds) < len(numbers):
        for parent, children, weight, *_ in productions:
            if parent not in bounds and all(child in bounds for child in children):
                bounds[parent] = weight + sum(bounds[child] for child in children)
    fault = (
        "the weights of the trees of {} add up to infinity, so they give no probabilities: "
        "make each label's rules add up to exactly 1"
    )
    logs = settled(productions, bounds, list(numbers), fault)
    scaled = (
        rule._replace(
            weight=math.exp(math.log(rule.weight) + sum(map(logs.__getitem__, c)) - logs[p])
        )
        for rule, (p, c) in zip(rules, shapes, strict=True)
    )
    return Grammar(grammar.start, tuple(scaled)), math.exp(logs[numbers[grammar.start]])


def ended(grammar: Grammar) -> Grammar:
    """With END after every sentence, so that none is empty and none begins another."""
    root = Rule(_ROOT, (Symbol(grammar.start, False), Symbol(END, True)), 1.0)
    return Grammar(_ROOT, (*grammar.rules, root))


def prefixes(grammar: Grammar) -> Grammar:
    """The grammar that gives words the probability that a sentence begins with them.

    Each label gets a twin, for a constituent that holds the last word given. What follows that word
    has a total of 1 in a `proper` grammar, and is dropped (Jelinek and Lafferty 1991).
    """
    phrasal = {rule.left for rule in grammar.rules if not is_lexical(rule)}
    twins = {Symbol(label, False): Symbol(f"{label} begun", False) for label in phrasal}
    weights: dict[tuple[str, tuple[Symbol, ...]], float] = defaultdict(float)
    for left, right, weight in grammar.rules:
        for place, last in enumerate(right if left in phrasal else ()):
            weights[f"{left} begun", (*right[:place], twins.get(last, last))] += weight
    begun = (Rule(*rule, weight) for rule, weight in weights.items())
    return Grammar(f"{grammar.start} begun", (*grammar.rules, *begun))


class SummedGrammar:
    """As `BinaryGrammar`, but a cycle is just its total weight: a matrix's inverse.

    So cycles may be large, as left recursion makes those of `prefixes`. No sentence is empty.
    """

    def __init__(self, grammar: Grammar) -> None:
        self.rules = grammar.useful_rules
        symbols, self._split, self.lexicon, self._rule_places = split_rules(self.rules, grammar)
        self._size = size = len(symbols.names)
        self._empties = empty_derivations(self._split, symbols)
        inputs = {symbol for entry in self.lexicon.values() for symbol in entry}
        numbered = [p._replace(source=number) for number, p in enumerate(self._split)]
        self._with_words = without_empties(numbered, self._empties, inputs)
        table = np.array(
            [(p.parent, *p.children, NONE)[:3] for p in self._with_words], dtype=np.int64
        )
        weights = np.array([p.total for p in self._with_words])

        parent, child, is_unary = table[:, 0], table[:, 1], table[:, 2] == NONE
        graph = coo_array((np.ones(is_unary.sum()), table[is_unary, :2].T), shape=(size, size))
        _, group = connected_components(graph, connection="strong")
        self._is_inner = inner = is_unary & (group[parent] == group[child])
        cyclic = np.unique(parent[inner])
        if len(cyclic) > MAX_RECURSIVE_SYMBOLS:
            raise InputError(
                f"{len(cyclic):,} symbols are left-recursive or lie on unary cycles; "
                f"the limit for probabilities is {MAX_RECURSIVE_SYMBOLS:,}"
            )
        self._steps = tuple(cyclic.searchsorted(table[inner, :2].T))  # from, to
        self._step_weights, steps = np.exp(weights[inner]), np.zeros((len(cyclic),) * 2)
        np.add.at(steps, self._steps, self._step_weights)
        # [from, to]: the weight of all walks. Inverted by columns, no row is swapped or cancels.
        self._walks = np.linalg.inv(np.eye(len(cyclic)) - steps.T).T
        self._routes = top, bottom = np.nonzero(self._walks > 0)
        # The rules that leave a cycle move to a new symbol, which a route leads to.
        exits = np.arange(size)
        exits[cyclic] = size + np.arange(len(cyclic))
        table[:, 0] = exits[parent]
        routes = np.stack([cyclic[top], size + bottom, np.full(len(top), NONE)], 1)
        totals = np.concatenate([weights[~inner], np.log(self._walks[self._routes])])
        start = symbols.names.index(grammar.start)
        rules = Rules(size + len(cyclic), start, np.vstack([table[~inner], routes]))
        self.layer = Layer(rules, totals, totals, [], Marks(*np.zeros((3, 0), dtype=np.int64)))

    def scored(self, words: Sequence[str]) -> ScoredSentence:
        weights = word_weights(self.lexicon, words, self.layer.rules.symbols)
        return ScoredSentence(self.layer, weights)

    def rule_counts(self, by_rule: np.ndarray, by_word: Lexicon) -> np.ndarray:
        """The expected counts of `rules`, from those of the layer's, and of each word's symbols."""
        inner, walks = self._is_inner, self._walks
        solid, slopes = np.zeros(len(inner)), np.zeros_like(walks)
        solid[~inner], routes = np.split(by_rule, [np.count_nonzero(~inner)])
        slopes[self._routes] = routes / walks[self._routes]
        solid[inner] = (walks.T @ slopes @ walks.T)[self._steps] * self._step_weights
        counts = np.bincount([p.source for p in self._with_words], solid, len(self._split))
        if self._empties:
            vanished = np.array([p.vanished for p in self._with_words])
            gone = vanished != NONE
            counts += self._within_empties(np.bincount(vanished[gone], solid[gone], self._size))
        found = np.zeros(len(self.rules))
        for number, (rule, place) in enumerate(zip(self.rules, self._rule_places, strict=True)):
            if not is_lexical(rule):
                found[number] = counts[place]
            elif rule.right[0].name in by_word:
                found[number] = by_word[rule.right[0].name][place]
        return found

    def _within_empties(self, vanished: np.ndarray) -> np.ndarray:
        """Each production's count within empty subtrees, from how often each symbol `vanished`."""
        shares, below = np.zeros(len(self._split)), coo_array((self._size,) * 2).todok()
        for number, (parent, children, weight, *_) in enumerate(self._split):
            if all(child in self._empties for child in children):
                weight += sum(self._empties[child].total for child in children)
                shares[number] = math.exp(weight - self._empties[parent].total)
                for child in children:
                    below[child, parent] += shares[number]
        nodes = spsolve(((1 + _DAMPING) * eye_array(self._size) - below).tocsc(), vanished)
        return shares * nodes[[p.parent for p in self._split]].clip(min=0)

"""A grammar in the form that charts and networks are built from.

Each production has one or two children, none is empty, and the unary ones form no cycle. Words
hang under input symbols (the paper's terminal categories), which have no productions.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from gramnet.chart.kernel import best_first, check_size, inside
from gramnet.chart.rules import NONE, Derivation, Layer, Marks, Rules, ScoredSentence
from gramnet.grammar.productions import (
    Nodes,
    Production,
    Symbols,
    empty_derivations,
    find_cycle,
    without_cycles,
    without_empties,
    wrapped,
)
from gramnet.grammar.rules import Grammar, Rule, Symbol, derivable
from gramnet.grammar.trees import Tree

Lexicon = dict[str, dict[int, float]]  # word -> input symbol -> log weight


class BinaryGrammar:
    """The productions are the rules of `layer`. `names`, `labels` and `marks` are as in `Symbols`.

    A bias can name a label on a unary cycle only if that label is `watched`. The ways round the
    cycle that pass it are then kept apart from those that don't.
    """

    def __init__(self, grammar: Grammar, watched: frozenset[str] = frozenset()) -> None:
        symbols, productions, lexicon, _ = split_rules(grammar.useful_rules, grammar)
        cycle = find_cycle(productions)
        # One label that derives itself, if any does.
        self.self_deriving = next(filter(None, (symbols.labels[symbol] for symbol in cycle)), None)
        if cycle and not grammar.shown:  # One split for preferences has its weights already.
            # Infinitely many trees can't weigh the same: these labels' rules share a weight of 1.
            endless = _endless_labels(grammar)
            grammar = grammar.reweighted([r.weight * (r.left in endless) for r in grammar.rules])
            symbols, productions, lexicon, _ = split_rules(grammar.useful_rules, grammar)
        self.weighted_rules = grammar.useful_rules
        empties = empty_derivations(productions, symbols)
        inputs = {symbol for entry in lexicon.values() for symbol in entry}
        productions = without_empties(productions, empties, inputs)
        self.empties = {symbols.names[symbol]: empty for symbol, empty in empties.items()}
        self.empty_sentence = empties.get(start := symbols.names.index(grammar.start))
        on_cycle: set[int] = set()
        if cycle:
            productions, on_cycle = without_cycles(productions, symbols, watched)
        self.watched = watched
        self.cyclic_labels = frozenset(filter(None, (symbols.labels[s] for s in on_cycle)))

        # A layer wants the symbols with marks first, so all are numbered anew.
        order = sorted(range(len(symbols.names)), key=lambda symbol: not symbols.marks[symbol])
        numbers = np.append(np.argsort(order), NONE)  # The last entry maps NONE to itself.
        self.names = [symbols.names[symbol] for symbol in order]
        self.labels = [symbols.labels[symbol] for symbol in order]
        self.marks = [symbols.marks[symbol] for symbol in order]
        self.lexicon: Lexicon = {
            word: {numbers.item(symbol): weight for symbol, weight in entry.items()}
            for word, entry in lexicon.items()
        }
        self.is_input = np.isin(order, list(inputs))
        self.steps = [p.steps for p in productions]
        table = np.array([(p.parent, *p.children, NONE)[:3] for p in productions], dtype=np.int64)
        self.rules = Rules(len(order), numbers.item(start), numbers[table.reshape(-1, 3)])
        self.totals = np.array([p.total for p in productions], dtype=float)
        self.bests = np.array([p.best for p in productions], dtype=float)

    @cached_property
    def layer(self) -> Layer:
        labels = {label: n for n, label in enumerate(dict.fromkeys(filter(None, self.labels)))}
        marks = [
            (symbol, labels[label], chance)
            for symbol, chances in enumerate(self.marks)
            for label, chance in chances.items()
        ]
        columns = Marks(*map(np.array, zip(*marks, strict=True)))
        return Layer(self.rules, self.totals, self.bests, list(labels), columns)

    def word_weights(self, words: Sequence[str]) -> np.ndarray:
        return word_weights(self.lexicon, words, len(self.names))

    def scored(self, words: Sequence[str]) -> ScoredSentence:
        return ScoredSentence(self.layer, self.word_weights(words))

    def derivable_spans(self, words: np.ndarray | int) -> np.ndarray:
        """[width, start, symbol]: whether the symbol derives that stretch of the `word_weights`.

        Given only a number of words: whether it derives any of that width. There is then one start.
        """
        length = None
        if isinstance(words, int):
            check_size(length := words, len(self.names))
            words = np.where(self.is_input, 0.0, -np.inf)[None]
        cells = inside(self.rules, self.bests, words, total=False, length=length)
        chart = np.zeros(cells.shape, dtype=np.bool_)
        for width in range(1, len(cells)):  # Only the spans within the sentence are written.
            chart[width, : len(cells) - width] = cells[width, : len(cells) - width] > -np.inf
        return chart

    def tree(self, words: Sequence[str], derivation: Derivation) -> Tree:
        """The likeliest variant of a derivation, in the user's own rules."""
        finished: list[Nodes] = []
        for symbol, start, _, rule in reversed(derivation):
            nodes: Nodes = (words[start],)
            if rule != NONE:
                nodes = finished.pop()
                if self.rules.table.item(rule, 2) != NONE:
                    nodes += finished.pop()
                for before, label, after in reversed(self.steps[rule]):
                    nodes = before + wrapped(label, nodes) + after
            finished.append(wrapped(self.labels[symbol], nodes))
        ((tree,),) = finished
        assert isinstance(tree, Tree)
        return tree


class BestChart:
    """The likeliest trees over each stretch of some words. `cells` are [width, start, symbol]."""

    def __init__(
        self, grammar: BinaryGrammar, words: Sequence[str], scores: np.ndarray | None = None
    ) -> None:
        self.grammar, self.words = grammar, words
        self._scores = grammar.word_weights(words) if scores is None else scores
        self.cells = inside(grammar.rules, grammar.bests, self._scores, total=False)

    def tree(self, top: tuple[int, int, int] | None = None) -> Tree | None:
        """The likeliest of a (symbol, start, end); by default, of the whole sentence."""
        found = best_first(self.grammar.rules, self.grammar.bests, self._scores, self.cells, top)
        return next((self.grammar.tree(self.words, best) for best in found), None)


# For each grammar: its plain form under False, and the latest that watches labels under True.
_FORMS: WeakKeyDictionary[Grammar, dict[bool, BinaryGrammar]] = WeakKeyDictionary()


def binary_form(grammar: Grammar, watched: frozenset[str] = frozenset()) -> BinaryGrammar:
    """Made once, and kept for as long as the grammar is."""
    forms, key = _FORMS.setdefault(grammar, {}), bool(watched)
    if key not in forms or forms[key].watched != watched:
        forms[key] = BinaryGrammar(grammar, watched)
    return forms[key]


def _endless_labels(grammar: Grammar) -> set[str]:
    """The labels that derive themselves, and those that can vanish on such a way round."""
    import networkx as nx  # Slow to import, and few grammars need it.

    rules = [(Symbol(rule.left, False), rule.right) for rule in grammar.useful_rules]
    nullable, graph, vanishing = derivable(rules), nx.DiGraph(), []
    for left, right in rules:
        if len(solid := [child for child in right if child not in nullable]) <= 1:
            graph.add_edges_from((left, child) for child in solid or right)
            vanishing += [(child, [left]) for child in right if child in nullable]
    groups = (group for group in nx.strongly_connected_components(graph) if len(group) > 1)
    cyclic = set(nx.nodes_with_selfloops(graph)).union(*groups)
    return {symbol.name for symbol in derivable([*((s, []) for s in cyclic), *vanishing])}


def word_weights(lexicon: Lexicon, words: Sequence[str], symbols: int) -> np.ndarray:
    """[words, symbols]: the log weight of each word under each input symbol, else -inf."""
    check_size(len(words), symbols)
    weights = np.full((len(words), symbols), -np.inf)
    for position, word in enumerate(words):
        for symbol, weight in lexicon.get(word, {}).items():
            weights[position, symbol] = weight
    return weights


def split_rules(
    rules: Sequence[Rule], grammar: Grammar
) -> tuple[Symbols, list[Production], Lexicon, list[int]]:
    """Move words to the lexicon, and cut long rules at prefixes that all rules share.

    The last result has each rule's production, or its input symbol if it is lexical.
    """
    symbols, rule_places = Symbols(), []
    names = dict.fromkeys(rule.left for rule in rules)
    numbers = {Symbol(name, False): symbols.add(name, grammar.label(name)) for name in names}
    phrasal = {grammar.start} | {rule.left for rule in rules if not is_lexical(rule)}
    lexicon: Lexicon = {}
    productions = []
    word_classes: dict[int, int] = {}
    prefixes: dict[tuple[int, ...], int] = {}
    for rule in rules:
        parent = numbers[Symbol(rule.left, False)]
        if is_lexical(rule):
            if rule.left in phrasal and parent not in word_classes:
                word_classes[parent] = symbols.add(f"{rule.left}:word")
                productions.append(Production(parent, (word_classes[parent],)))
            rule_places.append(word_classes.get(parent, parent))
            lexicon.setdefault(rule.right[0].name, {})[rule_places[-1]] = math.log(rule.weight)
            continue
        children: tuple[int, ...] = ()
        for symbol in rule.right:
            if symbol not in numbers:
                numbers[symbol] = symbols.add(repr(symbol.name))
                lexicon.setdefault(symbol.name, {})[numbers[symbol]] = 0.0
            if len(children) == 2:
                if children not in prefixes:
                    # Cut short, so that the names of a very long rule's prefixes stay small.
                    name = "+".join(symbols.names[child] for child in children)[-80:]
                    prefixes[children] = symbols.add(name)
                    productions.append(Production(prefixes[children], children))
                children = (prefixes[children],)
            children += (numbers[symbol],)
        weight = math.log(rule.weight)
        rule_places.append(len(productions))
        productions.append(Production(parent, children, weight, weight))
    return symbols, productions, lexicon, rule_places


def is_lexical(rule: Rule) -> bool:
    return len(rule.right) == 1 and rule.right[0].terminal

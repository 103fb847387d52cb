"""The layer of a written grammar, with the ways in from words and out to trees."""

from collections.abc import Sequence

import numpy as np

from gramnet.chart.kernel import check_size
from gramnet.chart.rules import NONE, Derivation, Rules
from gramnet.grammar.binary import BinaryGrammar
from gramnet.grammar.productions import Production, derived_tree, rule_table
from gramnet.grammar.trees import Tree
from gramnet.parser.boltzmann.layer import Layer, Marks, ScoredSentence


class WrittenLayer:
    """It numbers the grammar's symbols anew, so that those with marks come first."""

    def __init__(self, grammar: BinaryGrammar) -> None:
        self._grammar, self._productions = grammar, list(grammar.productions)
        symbols = len(grammar.names)
        marks = [(symbol, label, 1.0) for symbol, label in enumerate(grammar.labels) if label]
        for number, production in enumerate(grammar.productions):
            if production.visits:  # A route round a cycle needs a unit, to bear its labels.
                marks += [(symbols, *visit) for visit in production.visits.items()]
                self._productions[number] = production._replace(children=(symbols,))
                self._productions.append(Production(symbols, production.children))
                symbols += 1
        marked, labels, chances = zip(*marks, strict=True)
        order = np.argsort(np.bincount(marked, minlength=symbols) == 0, kind="stable")
        # The layer's number for each of the grammar's symbols. The last entry maps NONE to itself.
        self._numbers = numbers = np.append(np.argsort(order), NONE)
        routes = [None] * (symbols - len(grammar.names))
        unordered = [*grammar.labels, *routes]
        self.symbol_labels = [unordered[symbol] for symbol in order.tolist()]
        named = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        self.layer = Layer(
            Rules(symbols, int(numbers[grammar.start]), numbers[rule_table(self._productions)]),
            np.pad(grammar.totals, (0, len(routes))),
            np.pad(grammar.bests, (0, len(routes))),
            list(named),
            Marks(numbers[list(marked)], np.array([named[x] for x in labels]), np.array(chances)),
        )

    def scored(self, words: Sequence[str]) -> ScoredSentence:
        check_size(len(words), self.layer.rules.symbols)
        known = self._grammar.word_weights(words)
        weights = np.full((len(words), self.layer.rules.symbols), -np.inf)
        weights[:, self._numbers[: known.shape[1]]] = known
        return ScoredSentence(self.layer, weights)

    def tree(self, words: Sequence[str], derivation: Derivation) -> Tree:
        return derived_tree(derivation, words, self._productions, self.symbol_labels)

"""A learned parser's machine for one sentence, written out as a grammar's layer would be.

In that form it takes biases and couplings, and gives readings, exactly as a written grammar does.
Every unit and every tag is a symbol here, and unary rules stand in for what the units share.
"""

import numpy as np

from gramnet.chart.rules import NONE, Derivation, Rules
from gramnet.grammar.trees import Tree
from gramnet.parser.boltzmann.layer import Layer, Marks, ScoredSentence
from gramnet.tasks.treebank.bracketing import Bracketing
from gramnet.tasks.treebank.span_grammar import WORD, SpanGrammar
from gramnet.tasks.treebank.span_machine import FORBIDDEN, SpanMachine


class SpanLayer:
    """The symbols are the units, the tags, and four that join them."""

    def __init__(self, grammar: SpanGrammar, rule_weights: np.ndarray) -> None:
        self._grammar, units, shared = grammar, grammar.units, grammar.symbols - 1
        tags = range(units, units + len(grammar.tags))
        above_rare, below_rare, tagged, start = range(tags.stop, tags.stop + 4)
        binary = np.argwhere(grammar.allowed_rules)
        unary = [
            *((above_rare, unit) for unit in range(shared, units)),
            *((unit, below_rare) for unit in range(shared, units)),
            *((unit, tagged) for unit in (WORD, *range(grammar.first_chain, shared), below_rare)),
            *((tagged, tag) for tag in tags),
            *((start, unit) for unit in np.flatnonzero(grammar.allowed_units[1, 0])),
        ]
        table = np.vstack(
            [
                np.where(binary == shared, [below_rare, above_rare, above_rare], binary),
                np.pad(np.array(unary), ((0, 0), (0, 1)), constant_values=NONE),
            ]
        )
        weights = np.pad(rule_weights[grammar.allowed_rules].astype(float), (0, len(unary)))
        labels = list(dict.fromkeys([*grammar.labels, *grammar.tags]))
        held = np.argwhere(grammar.brackets[:, : len(grammar.labels)])
        marks = np.vstack([held, np.c_[tags, [labels.index(tag) for tag in grammar.tags]]])
        (symbol, label), chances = marks.T, np.ones(len(marks))
        rules = Rules(start + 1, start, table)
        self.layer = Layer(
            rules, weights, weights, labels, Marks(symbol, label, chances), dense=True
        )

    def scored(self, machine: SpanMachine, tags: np.ndarray) -> ScoredSentence:
        """A tree's weight is its probability. `tags` [words, tags] are log probabilities."""
        spans, units = machine.spans, self._grammar.units
        given = machine.thresholds.cpu().double().numpy()
        thresholds = np.zeros((len(tags), len(tags) + 1, self.layer.scored))
        places = spans.start.cpu().numpy(), spans.end.cpu().numpy(), slice(units)
        thresholds[places] = np.where(given < FORBIDDEN / 2, -np.inf, given)
        thresholds[0, -1, :units] -= machine.log_partition.item()
        words = np.full((len(tags), self.layer.rules.symbols), -np.inf)
        words[:, units : self.layer.scored] = tags
        return ScoredSentence(self.layer, words, thresholds)

    def tree(self, words: list[str], derivation: Derivation) -> Tree:
        grammar = self._grammar
        tags = (grammar.tags[n.symbol - grammar.units] for n in derivation if n.rule == NONE)
        units = ((n.start, n.end, n.symbol) for n in derivation if n.symbol < grammar.units)
        return Bracketing(tuple(words), tuple(tags), grammar.chains_of(units)).tree()

"""The sentence of a grammar that is nearest to some words.

It is the best tree under a grammar that may also make mistakes (Aho and Peterson 1972). Each edit
costs more than any tree's rules do, so the fewest edits win, and then the likeliest tree.
"""

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gramnet.chart.kernel import best_first, inside
from gramnet.chart.rules import NONE, Rules
from gramnet.errors import InputError
from gramnet.grammar.binary import BestChart, BinaryGrammar, word_weights
from gramnet.grammar.trees import Tree
from gramnet.parser.results import Edit, Parse, Repair

MAX_EDITS = 400
_EDIT = 1e6  # nats for each edit
_SPELLING = 1e-6  # nats for a changed word that looks like the given one: it only breaks ties
_MOST_ALIKE = 10  # like spellings that are tried for each word


def with_repair(parse: Parse, repair: Callable[[str], Repair]) -> tuple[Parse, Repair | None]:
    """An impossible sentence's repair. Past a limit, the result's reason says why it has none."""
    try:
        return parse, repair(parse.sentence) if parse.status == "impossible" else None
    except InputError as error:
        return replace(parse, reason=f"{parse.reason}; no repair is given: {error}"), None


@dataclass(frozen=True, eq=False)
class _CyclicRules(Rules):
    """Rules that add words are unary and form cycles, so a cell takes them several times over."""

    order: np.ndarray

    @cached_property
    def unary(self) -> np.ndarray:
        return self.order


class Repairer:
    """Holds the grammar that makes mistakes: the given one, and rules that add and drop words."""

    def __init__(self, grammar: BinaryGrammar) -> None:
        self._grammar, rules, weights = grammar, grammar.rules, grammar.bests
        self._junk = junk = rules.symbols  # the symbol over a word that is dropped
        self._words: dict[int, str] = {}  # each input symbol's likeliest
        self._changes = np.full(junk + 1, -np.inf)  # the score of reading any word as that
        for word, entry in grammar.lexicon.items():
            for symbol, weight in entry.items():
                if weight - _EDIT > self._changes[symbol]:
                    self._words[symbol], self._changes[symbol] = word, weight - _EDIT
        self._changes[junk] = -_EDIT
        self._tied = defaultdict(list)  # each word's symbols that have no likelier word
        for word, entry in grammar.lexicon.items():
            for symbol, weight in entry.items():
                if weight - _EDIT == self._changes[symbol]:
                    self._tied[word].append(symbol)

        # The score of adding a whole constituent, and the rule that it starts with.
        self._whole, self._first = np.append(self._changes[:-1], 0.0), np.full(junk, NONE)
        parent, left, right = rules.table.T
        while True:
            scores = weights + self._whole[left] + self._whole[right]
            if not len(better := np.flatnonzero(scores > self._whole[parent])):
                break
            np.maximum.at(self._whole, parent, scores)
            better = better[scores[better] == self._whole[parent[better]]]
            self._first[parent[better]] = better

        # After the grammar's rules: those that add a left child, a right child, and drop a word.
        pairs = rules.table[~rules.is_unary]
        self._added = np.concatenate([pairs[:, 1], pairs[:, 2]])
        adding = np.c_[np.tile(pairs[:, 0], 2), np.r_[pairs[:, 2], pairs[:, 1]]]
        dropping = [(rules.start, junk, rules.start), *((s, s, junk) for s in self._words)]
        self._table = np.vstack([rules.table, np.c_[adding, np.full(len(adding), NONE)], dropping])
        added = np.tile(weights[~rules.is_unary], 2) + self._whole[self._added]
        self._weights = np.concatenate([weights, added, np.zeros(len(dropping))])

    def repair(self, words: Sequence[str]) -> Repair:
        grammar, empty = self._grammar, self._grammar.empty_sentence
        score, pairs = self._aligned(words)
        if empty and empty.best - _EDIT * len(words) >= score:
            pairs = ((word, None) for word in words)
        elif -score > _EDIT * (MAX_EDITS + 1):
            raise InputError(f"the nearest sentence is more than {MAX_EDITS} edits away")
        edits, mended, position = [], [], 0
        for old, new in pairs:
            if old != new:
                edits.append(Edit(position, old, new))
            mended += [new] if new else []
            position += old is not None
        tree = BestChart(grammar, mended).tree() if mended else empty and empty.nodes[0]
        assert isinstance(tree, Tree)
        return Repair(tuple(mended), tuple(edits), tree)

    def _aligned(
        self, words: Sequence[str]
    ) -> tuple[float, Iterator[tuple[str | None, str | None]]]:
        """The best score of a sentence with words, and its (given word, new word) pairs."""
        plain, start = self._grammar.rules, self._grammar.rules.start
        if not words or self._whole[start] < -_EDIT * (MAX_EDITS + len(words) + 1):
            return self._whole[start], ((None, word) for word in self._shortest(start))
        known = word_weights(self._grammar.lexicon, words, self._junk + 1)
        scores, rounds = np.maximum(known, self._changes), 1
        respelled = {}  # by place and symbol
        for at, word in enumerate(word[:100] for word in words):
            for alike in difflib.get_close_matches(word, self._tied, _MOST_ALIKE):
                bonus = _SPELLING * difflib.SequenceMatcher(None, alike, word).ratio()
                for symbol in self._tied[alike]:
                    if (score := self._changes[symbol] + bonus) > scores[at, symbol]:
                        scores[at, symbol], respelled[at, symbol] = score, alike
        # Each unknown word takes an edit that adds nothing.
        unknown = sum(word not in self._grammar.lexicon for word in words)
        adding = len(plain.table) + np.arange(len(self._added))
        while True:  # Each round lets a cell add once more. As many as the edits are enough.
            order = np.concatenate([plain.unary, *[adding, plain.unary] * rounds])
            rules = _CyclicRules(self._junk + 1, start, self._table, order)
            cells = inside(rules, self._weights, scores, total=False)
            if rounds >= min(-cells[-1, 0, start] / _EDIT - unknown - 0.5, MAX_EDITS):
                break
            rounds *= 2

        def pairs() -> Iterator[tuple[str | None, str | None]]:
            nodes, pending = iter(next(best_first(rules, self._weights, scores, cells))), [NONE]
            while pending:  # NONE stands for the next node, and a symbol for one that is added.
                if (added := pending.pop()) != NONE:
                    yield from ((None, word) for word in self._shortest(added))
                    continue
                symbol, at, _, rule = next(nodes)
                if rule == NONE:
                    changed = respelled.get((at, symbol), self._words.get(symbol))
                    yield words[at], words[at] if known[at, symbol] > -np.inf else changed
                elif 0 <= (place := rule - len(plain.table)) < len(adding):
                    added = self._added.item(place)
                    pending += [NONE, added] if 2 * place < len(adding) else [added, NONE]
                else:
                    pending += [NONE] * (1 if self._table[rule, 2] == NONE else 2)

        return cells[-1, 0, start], pairs()

    def _shortest(self, symbol: int) -> Iterator[str]:
        """The words of the symbol's shortest tree; of those, the likeliest."""
        pending = [symbol]
        while pending:
            if (symbol := pending.pop()) in self._words:
                yield self._words[symbol]
            elif symbol != NONE:
                pending += self._grammar.rules.table[self._first[symbol], :0:-1].tolist()

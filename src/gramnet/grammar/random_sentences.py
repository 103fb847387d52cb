"""Drawing sentences of a chosen length from a grammar."""

from bisect import bisect_right
from collections import defaultdict

import numpy as np

from gramnet.errors import InputError
from gramnet.grammar.rules import Grammar


class StringDrawer:
    """Draws a tree among those of a length, and gives its words.

    A PCFG's trees come up by their probability, and a plain CFG's equally often.
    """

    def __init__(self, grammar: Grammar, max_length: int) -> None:
        self._grammar = binary = grammar.binary
        self._words: dict[int, dict[str, float]] = defaultdict(dict)
        for word, entry in binary.lexicon.items():
            for symbol, log_weight in entry.items():
                self._words[symbol][word] = log_weight
        # [width, symbol]: the log of the total weight of the symbol's trees of that width.
        self._inside = inside = np.full((max(max_length, 1) + 1, len(binary.names)), -np.inf)
        for symbol, words in self._words.items():
            inside[1, symbol] = np.logaddexp.reduce(list(words.values()))
        is_pair = binary.table[:, 2] >= 0
        parent, left, right = binary.table[is_pair].T
        unary = list(zip(binary.unary.tolist(), binary.log_weights[~is_pair], strict=True))
        for width in range(1, max_length + 1):
            row = inside[width]
            splits = inside[1:width, left] + inside[width - 1 : 0 : -1, right]
            np.logaddexp.at(row, parent, np.logaddexp.reduce(splits) + binary.log_weights[is_pair])
            for (above, below, _), log_weight in unary:
                row[above] = np.logaddexp(row[above], row[below] + log_weight)
        possible = np.isfinite(inside[: max_length + 1, binary.start])
        possible[0] = binary.empty_tree is not None
        self.lengths: tuple[int, ...] = tuple(np.flatnonzero(possible).tolist())
        self._choices: dict[tuple[int, int], tuple[list, list[float]]] = {}

    def draw(self, length: int, rng: np.random.Generator) -> tuple[str, ...]:
        if length not in self.lengths:
            raise InputError(f"the grammar has no sentence of {length} words to draw")
        words = []
        pending = [(self._grammar.start, length)] if length else []
        while pending:
            item = pending.pop()
            if item not in self._choices:
                self._choices[item] = self._expansions(*item)
            options, bounds = self._choices[item]
            choice = options[bisect_right(bounds, rng.random())]
            if isinstance(choice, str):
                words.append(choice)
            else:
                pending += reversed(choice)
        return tuple(words)

    def _expansions(self, symbol: int, width: int) -> tuple[list, list[float]]:
        """Each word, or list of (child, width), and the bounds between their probabilities."""
        scored: list[tuple] = list(self._words.get(symbol, {}).items())
        for number in np.flatnonzero(self._grammar.table[:, 0] == symbol):
            children = self._grammar.productions[number].children
            cuts = [(k, width - k) for k in range(1, width)] if len(children) == 2 else [(width,)]
            for widths in cuts:
                score = self._grammar.log_weights[number] + self._inside[widths, children].sum()
                if np.isfinite(score):
                    scored.append((list(zip(children, widths, strict=True)), score))
        options, scores = zip(*scored, strict=True)
        bounds = np.cumsum(np.exp(np.array(scores) - self._inside[width, symbol]))
        return list(options), bounds[:-1].tolist()

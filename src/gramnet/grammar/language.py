"""A grammar's language: whether a string is in it, and random strings of a chosen length."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gramnet.chart.kernel import inside
from gramnet.chart.rules import NONE
from gramnet.errors import InputError
from gramnet.grammar.binary import BestChart, binary_form
from gramnet.grammar.rules import Grammar
from gramnet.phrasing import counted


def recognises(grammar: Grammar, words: Sequence[str]) -> bool:
    """Whether the words are a sentence of the grammar."""
    binary = binary_form(grammar)
    if not len(words):
        return binary.empty_sentence is not None
    return bool(BestChart(binary, words).cells[-1, 0, binary.rules.start] > -np.inf)


class StringDrawer:
    """Draws a tree among those of a length, and gives its words.

    A PCFG's trees come up by their probability, and a plain CFG's equally often. `lengths` are
    those, up to `max_length`, at which the grammar has a sentence.
    """

    def __init__(self, grammar: Grammar, max_length: int) -> None:
        self._grammar = binary = binary_form(grammar)
        self._words: dict[int, dict[str, float]] = defaultdict(dict)
        for word, entry in binary.lexicon.items():
            for symbol, log_weight in entry.items():
                self._words[symbol][word] = log_weight
        any_word = np.full((1, len(binary.names)), -np.inf)
        for symbol, words in self._words.items():
            any_word[0, symbol] = np.logaddexp.reduce(list(words.values()))
        cells = inside(binary.rules, binary.totals, any_word, total=True, length=max(max_length, 1))
        # [width, symbol]: the log of the total weight of the symbol's trees of that width.
        self._inside = cells[:, 0]
        possible = np.isfinite(self._inside[: max_length + 1, binary.rules.start])
        possible[0] = binary.empty_sentence is not None
        self.lengths: tuple[int, ...] = tuple(np.flatnonzero(possible).tolist())
        self._choices: dict[tuple[int, int], tuple[list, list[float]]] = {}

    def draw(self, length: int, rng: np.random.Generator) -> tuple[str, ...]:
        if length not in self.lengths:
            raise InputError(f"the grammar has no sentence of {counted(length, 'word')} to draw")
        words = []
        pending = [(self._grammar.rules.start, length)] if length else []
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

    def sample(self, count: int, lengths: range, rng: np.random.Generator) -> list[tuple[str, ...]]:
        """Strings spread evenly over those of the lengths that have any. They may repeat."""
        possible = [length for length in self.lengths if length in lengths]
        sizes = rng.choice(possible, count).tolist() if possible else []
        return [self.draw(size, rng) for size in sizes]

    def _expansions(self, symbol: int, width: int) -> tuple[list, list[float]]:
        """Each word, or list of (child, width), and the bounds between their probabilities."""
        scored: list[tuple] = list(self._words.get(symbol, {}).items())
        for number in np.flatnonzero(self._grammar.rules.table[:, 0] == symbol):
            children = [c for c in self._grammar.rules.table[number, 1:].tolist() if c != NONE]
            cuts = [(k, width - k) for k in range(1, width)] if len(children) == 2 else [(width,)]
            for widths in cuts:
                score = self._grammar.totals[number] + self._inside[widths, children].sum()
                if np.isfinite(score):
                    scored.append((list(zip(children, widths, strict=True)), score))
        options, scores = zip(*scored, strict=True)
        bounds = np.cumsum(np.exp(np.array(scores) - self._inside[width, symbol]))
        return list(options), bounds[:-1].tolist()

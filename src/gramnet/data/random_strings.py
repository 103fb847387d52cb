"""Drawing labelled strings from a language, balanced by label and by length."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.special import logsumexp

from gramnet.automata.dfa import Automaton
from gramnet.data.examples import Example
from gramnet.encoding.symbols import Encoding
from gramnet.errors import InputError
from gramnet.grammar.chart import recognises
from gramnet.grammar.random_sentences import StringDrawer
from gramnet.grammar.rules import Grammar

_TRIES = 10  # at a near miss, or at a random string outside a grammar's language


class Source(Protocol):
    alphabet: tuple[str, ...]

    def accepts(self, string: Encoding) -> bool: ...

    def draw(
        self, label: bool, count: int, lengths: range, rng: np.random.Generator
    ) -> list[Encoding]:
        """Strings with this label, spread evenly over the lengths that have any; else none."""


def source_of(target: Automaton | Grammar, longest: int) -> Source:
    source: Source
    if isinstance(target, Automaton):
        source = _AutomatonSource(target, longest)
    else:
        source = _GrammarSource(target, longest)
    if spaced := [symbol for symbol in source.alphabet if symbol.split() != [symbol]]:
        raise InputError(
            f"the target's symbol {spaced[0]!r} holds a space, which separates symbols"
        )
    return source


def draw_examples(
    source: Source, count: int, lengths: range, rng: np.random.Generator
) -> list[Example]:
    """Half of each label, in random order. Strings can repeat, as short ones must.

    A third of each label's strings are near misses, one edit away from a string of the other.
    """
    drawn = {
        label: source.draw(label, (count + label) // 2, lengths, rng) for label in (True, False)
    }
    examples = []
    for label, strings in drawn.items():
        parents = drawn[not label][: len(strings) // 3]
        for index, string in enumerate(strings):
            if index < len(parents):
                edits = (_edited(parents[index], source.alphabet, rng) for _ in range(_TRIES))
                fitting = (e for e in edits if len(e) in lengths and source.accepts(e) == label)
                string = next(fitting, string)
            examples.append(Example(" ".join(string), label))
    return [examples[index] for index in rng.permutation(len(examples))]


def _edited(string: Encoding, alphabet: Sequence[str], rng: np.random.Generator) -> Encoding:
    place, symbol, edit = (rng.random(3) * (len(string) + 1, len(alphabet), 3)).astype(int).tolist()
    removed, added = ((1, 1), (1, 0), (0, 1))[edit]
    return string[:place] + (alphabet[symbol],) * added + string[place + removed :]


def _spread(lengths: Sequence[int], count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(np.resize(rng.permutation(lengths), count if lengths else 0)).astype(int)


class _AutomatonSource:
    """Half of the strings are uniform among those of their label and length.

    The others come from a walk that takes each next state alike, however few symbols lead there,
    and so reaches the states that uniform strings seldom do.
    """

    def __init__(self, automaton: Automaton, longest: int):
        self.alphabet, self._automaton = automaton.alphabet, automaton
        self._table = table = automaton.transitions
        edges = np.arange(len(table))[:, None] * len(table) + table
        _, edge, symbols_on_edge = np.unique(edges, return_inverse=True, return_counts=True)
        walk = 1 / symbols_on_edge[edge].reshape(table.shape)
        self._weights = np.log([np.ones_like(walk), walk / walk.sum(axis=1, keepdims=True)])
        # The log weight of all ways to end with a label: [steps left, label, walk or not, states].
        ending = np.where([~automaton.accepting, automaton.accepting], 0.0, -np.inf)
        ways = [np.repeat(ending[:, None], 2, axis=1)]
        for _ in range(longest):
            ways.append(logsumexp(self._weights + ways[-1][:, :, table], axis=-1))
        self._ways = np.stack(ways)

    def accepts(self, string: Encoding) -> bool:
        return self._automaton.accepts(string)

    def draw(
        self, label: bool, count: int, lengths: range, rng: np.random.Generator
    ) -> list[Encoding]:
        ways = self._ways[:, int(label)]
        sizes = _spread([n for n in lengths if np.isfinite(ways[n, 0, 0])], count, rng)
        walks, states = rng.integers(2, size=len(sizes)), np.zeros(len(sizes), int)
        strings: list[list[str]] = [[] for _ in sizes]
        for time in range(sizes.max(initial=0)):
            rows = np.flatnonzero(sizes > time)
            walk, targets = walks[rows], self._table[states[rows]]
            onward = ways[(sizes[rows] - time - 1)[:, None], walk[:, None], targets]
            odds = self._weights[walk, states[rows]] + onward
            symbols = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
            states[rows] = targets[np.arange(len(rows)), symbols]
            for row, symbol in zip(rows.tolist(), symbols.tolist(), strict=True):
                strings[row].append(self.alphabet[symbol])
        return [tuple(string) for string in strings]


class _GrammarSource:
    def __init__(self, grammar: Grammar, longest: int):
        self.alphabet = grammar.terminals
        self._grammar, self._drawer = grammar, StringDrawer(grammar, longest)

    def accepts(self, string: Encoding) -> bool:
        return recognises(self._grammar, string)

    def draw(
        self, label: bool, count: int, lengths: range, rng: np.random.Generator
    ) -> list[Encoding]:
        if label:
            possible = [length for length in self._drawer.lengths if length in lengths]
            return [self._drawer.draw(size, rng) for size in _spread(possible, count, rng).tolist()]
        found: list[Encoding] = []
        for size in _spread(lengths, count * _TRIES, rng).tolist():
            string = tuple(self.alphabet[i] for i in rng.integers(len(self.alphabet), size=size))
            if not self.accepts(string):
                found.append(string)
                if len(found) == count:
                    break
        return [found[index % len(found)] for index in range(count if found else 0)]

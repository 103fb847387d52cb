"""Formal languages, built in or the user's own, and labelled strings drawn from them."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import Protocol

import numpy as np
from scipy.special import logsumexp

from gramnet.automata.machines import Automaton, load_machine, machine_of
from gramnet.errors import InputError
from gramnet.files import naming
from gramnet.grammar.language import StringDrawer, recognises
from gramnet.grammar.reading import grammar_from_text, read_grammar
from gramnet.grammar.rules import Grammar
from gramnet.kernels import kernel
from gramnet.text.examples import MAX_SYMBOLS, Example

String = tuple[str, ...]

# Drawing from an automaton needs a table with a row of states for each length. Each row takes one
# pass over the transitions.
MAX_STATES_BY_LENGTH = 10_000_000
MAX_TRANSITIONS_BY_LENGTH = 250_000_000
_TRANSITIONS_AT_ONCE = 2**18
_TRIES = 10  # at a near miss, or at a random string outside a grammar's language
_GRAFTS = 0.8  # the share of those tries that are grafts
# Of a label's different strings, the shortest are never held out: this share, and at least so many.
_KEPT_SHORT_SHARE, _KEPT_SHORT = 0.2, 3

# Tomita 1982. For each state: where 0 and 1 lead, and whether it accepts.
_TOMITA = {
    # 1*
    "1": [(1, 0, True), (1, 1, False)],
    # (10)*
    "2": [(2, 1, True), (0, 2, False), (2, 2, False)],
    # No odd run of 1s is directly followed by an odd run of 0s.
    "3": [(0, 1, True), (2, 0, True), (3, 4, False), (2, 1, True), (4, 4, False)],
    # No 000.
    "4": [(1, 0, True), (2, 0, True), (3, 0, True), (3, 3, False)],
    # An even number of 0s and an even number of 1s.
    "5": [(1, 2, True), (0, 3, False), (3, 0, False), (2, 1, False)],
    # The numbers of 0s and 1s differ by a multiple of 3.
    "6": [(1, 2, True), (2, 0, False), (0, 1, False)],
    # 0*1*0*1*
    "7": [(0, 1, True), (2, 1, True), (2, 3, True), (4, 3, True), (4, 4, False)],
}
_BRACKETS = "S -> '(' S ')' S |"
# After Elman (1991): verbs agree with their subjects across relative clauses, which can nest.
_AGREEMENT = """
S -> NPs VPs | NPp VPp
NPs -> Ns | Ns 'who' VPs | Ns 'who' Gap | 'mary'
NPp -> Np | Np 'who' VPp | Np 'who' Gap
Gap -> NPs Ts | NPp Tp
VPs -> 'walks' | Ts NPs | Ts NPp
VPp -> 'walk' | Tp NPs | Tp NPp
Ts -> 'chases' | 'feeds'
Tp -> 'chase' | 'feed'
Ns -> 'boy' | 'cat'
Np -> 'boys' | 'cats'
"""
_GRAMMARS = {"brackets": _BRACKETS, "agreement": _AGREEMENT}
LANGUAGES = (*_TOMITA, *_GRAMMARS)


def built_in_language(name: str) -> Automaton | Grammar:
    """One of `LANGUAGES`."""
    if name in _GRAMMARS:
        return grammar_from_text(_GRAMMARS[name])
    rows = np.array(_TOMITA[name])
    return Automaton(("0", "1"), rows[:, :2], rows[:, 2].astype(bool))


def read_target(path: str) -> Automaton | Grammar:
    """The grammar or the automaton in a file, as its suffix says."""
    if Path(path).suffix.lower() in (".cfg", ".pcfg", ".bnf", ".fcfg", ".txt"):
        return read_grammar(path)
    loaded = load_machine(path)
    # Sentences are read with composed accents, so the target's symbols must have them too.
    composed = {symbol: unicodedata.normalize("NFC", symbol) for symbol in loaded.alphabet}
    with naming(path):
        tables = loaded.transitions, loaded.outputs, loaded.labels
        target = machine_of([*composed.values()], *tables, composed.get(loaded.unknown or ""))
    if not isinstance(target, Automaton):
        raise InputError(
            f"{path}: a Moore machine with the labels {list(target.labels[:5])}, where a target "
            "accepts or rejects: its labels must be 1 and 0, or True and False"
        )
    return target


class Source(Protocol):
    """A language that can judge strings and draw them."""

    alphabet: tuple[str, ...]

    def accepts(self, string: String) -> bool: ...

    def draw(
        self, label: bool, count: int, lengths: range, rng: np.random.Generator
    ) -> list[String]:
        """Strings with this label, spread evenly over the lengths that have any; else none."""


def source_of(target: Automaton | Grammar, longest: int) -> Source:
    """Prepare to draw strings of up to `longest` symbols. A target past a limit is refused."""
    alphabet = target.alphabet if isinstance(target, Automaton) else target.terminals
    if len(alphabet) > MAX_SYMBOLS:
        raise InputError(f"the target has {len(alphabet):,} symbols; the limit is {MAX_SYMBOLS:,}")
    if spaced := [symbol for symbol in alphabet if symbol.split() != [symbol]]:
        raise InputError(
            f"the target's symbol {spaced[0]!r} holds a space, which separates symbols"
        )
    if not isinstance(target, Automaton):
        return _GrammarSource(target, longest)
    for count, what, limit in (
        (len(target), "states", MAX_STATES_BY_LENGTH),
        (target.transitions.size, "transitions", MAX_TRANSITIONS_BY_LENGTH),
    ):
        if count * longest > limit:
            raise InputError(
                f"the target's {count:,} {what} times the longest string's {longest:,} symbols is "
                f"past the limit of {limit:,}: lower data.max_length and data.test_lengths"
            )
    return _AutomatonSource(target, longest)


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


def split_drawn(drawn: Sequence[Example], share: float) -> tuple[list[Example], list[Example]]:
    """Return (kept, held out) of strings drawn in random order. No string is on both sides.

    Each label's shortest strings are always kept: they are few, and they define the language.
    """
    held: set[str] = set()
    for label in (True, False):
        copies = Counter(example.text for example in drawn if example.label == label)
        by_length = sorted(copies, key=lambda text: len(text.split()))
        short = set(by_length[: max(_KEPT_SHORT, int(_KEPT_SHORT_SHARE * len(copies)))])
        wanted = share * copies.total()
        for text, count in copies.items():
            if wanted > 0 and text not in short:
                held.add(text)
                wanted -= count
    return [e for e in drawn if e.text not in held], [e for e in drawn if e.text in held]


def _edited(string: String, alphabet: Sequence[str], rng: np.random.Generator) -> String:
    """The string with one symbol replaced, deleted or inserted."""
    place, symbol, edit = (rng.random(3) * (len(string) + 1, len(alphabet), 3)).astype(int).tolist()
    removed, added = ((1, 1), (1, 0), (0, 1))[edit]
    return string[:place] + (alphabet[symbol],) * added + string[place + removed :]


def _spread(lengths: Sequence[int], count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` of these lengths, each about equally often, in random order."""
    return rng.permutation(np.resize(rng.permutation(lengths), count if lengths else 0)).astype(int)


class _AutomatonSource:
    """Half of the strings are uniform among those of their label and length.

    The others come from a walk that takes each next state alike, however few symbols lead there,
    and so reaches the states that uniform strings seldom do.
    """

    def __init__(self, automaton: Automaton, longest: int):
        self.alphabet, self._automaton = automaton.alphabet, automaton
        self._table = table = automaton.transitions
        rows = max(1, _TRANSITIONS_AT_ONCE // table.shape[1])
        parts = [slice(first, first + rows) for first in range(0, len(table), rows)]
        self._walk = np.empty(table.shape)
        for part in parts:
            self._walk[part] = _log_walk(table[part], len(table))
        # The log weight of all ways to end with a label: [steps left, label, walk or not, states].
        self._ways = np.empty((longest + 1, 2, 2, len(table)))
        self._ways[0] = np.where([~automaton.accepting, automaton.accepting], 0.0, -np.inf)[:, None]
        for left, part in product(range(longest), parts):
            odds = self._ways[left][:, :, table[part]]
            odds[:, 1] += self._walk[part]
            self._ways[left + 1, :, :, part] = logsumexp(odds, axis=-1)

    def accepts(self, string: String) -> bool:
        return self._automaton.accepts(string)

    def draw(
        self, label: bool, count: int, lengths: range, rng: np.random.Generator
    ) -> list[String]:
        ways = np.ascontiguousarray(self._ways[:, int(label)])
        sizes = _spread([n for n in lengths if np.isfinite(ways[n, 0, 0])], count, rng)
        walks = rng.integers(2, size=len(sizes))
        rows = np.zeros((len(sizes), sizes.max(initial=0)), np.int32)
        _draw_symbols(self._table, self._walk, ways, sizes, walks, rng, rows)
        return [
            tuple(self.alphabet[symbol] for symbol in row[:size].tolist())
            for row, size in zip(rows, sizes.tolist(), strict=True)
        ]


def _log_walk(rows: np.ndarray, states: int) -> np.ndarray:
    """Each transition's log probability, if a state's successors are all as likely."""
    edges = np.arange(len(rows))[:, None] * states + rows
    _, edge, symbols_on_edge = np.unique(edges, return_inverse=True, return_counts=True)
    walk = 1 / symbols_on_edge[edge].reshape(rows.shape)
    return np.log(walk / walk.sum(axis=1, keepdims=True))


@kernel
def _draw_symbols(
    table: np.ndarray,
    walk: np.ndarray,
    ways: np.ndarray,
    sizes: np.ndarray,
    walks: np.ndarray,
    rng: np.random.Generator,
    symbols: np.ndarray,
) -> None:
    """Fill `symbols` [strings, longest] with those whose log odds plus Gumbel noise are highest.

    NumPy's `gumbel` gives the same strings, but over 1,000 symbols it takes six times as long.
    """
    states, odds = np.zeros(len(sizes), np.int64), np.empty(table.shape[1])
    for time in range(symbols.shape[1]):
        for row in np.flatnonzero(sizes > time):
            state, onward = states[row], ways[sizes[row] - time - 1, walks[row]]
            highest = -np.inf
            for symbol in range(len(odds)):
                odds[symbol] = walks[row] * walk[state, symbol] + onward[table[state, symbol]]
                highest = max(highest, odds[symbol])
            # The noise -log(-log(1 - u)) is below -log u, so a large u needs no logarithms.
            best, hopeless = -np.inf, np.inf
            for symbol in range(len(odds)):
                uniform = rng.random()
                if uniform < hopeless:
                    score = odds[symbol] - np.log(-np.log(1 - uniform))
                    if score > best:
                        best, hopeless, symbols[row, time] = score, np.exp(highest - score), symbol
            states[row] = table[state, symbols[row, time]]


def _grafts(good: list[String], rng: np.random.Generator) -> Iterator[String]:
    """Good strings, each with a piece replaced by a piece of another. Half keep their length.

    Of a few tries, it takes the first in which all neighbours are neighbours in good strings too.
    """
    neighbours = {pair for string in good for pair in pairwise(("", *string, ""))}
    while True:
        for first, second, *shares in rng.random((_TRIES, 7)).tolist():
            host, donor = good[int(first * len(good))], good[int(second * len(good))]
            start, source = int(shares[0] * len(host)), int(shares[1] * len(donor))
            # Cubes make short pieces the likelier.
            added = donor[source : source + 1 + int(shares[2] ** 3 * (len(donor) - source))]
            removed = len(added) if shares[3] < 0.5 else int(shares[4] ** 3 * (len(host) + 1))
            graft = host[:start] + added + host[start + removed :]
            if neighbours.issuperset(pairwise(("", *graft, ""))):
                break
        yield graft


class _GrammarSource:
    """Good strings come from random trees. Bad ones are grafts and random strings without a tree.

    A graft has a piece of one good string in another. It is right nearly everywhere, so only the
    language's structure tells it from a good string.

    Among all trees of a length, a long rule is rare. So every other tree of a plain CFG takes each
    label's rules alike.
    """

    def __init__(self, grammar: Grammar, longest: int):
        self.alphabet = grammar.terminals
        self._grammar = grammar
        self._drawers = [StringDrawer(each, longest) for each in (grammar, grammar.probabilistic)]

    def accepts(self, string: String) -> bool:
        return recognises(self._grammar, string)

    def draw(
        self, label: bool, count: int, lengths: range, rng: np.random.Generator
    ) -> list[String]:
        if label:
            possible = [length for length in self._drawers[0].lengths if length in lengths]
            sizes = _spread(possible, count, rng).tolist()
            return [self._drawers[n % 2].draw(size, rng) for n, size in enumerate(sizes)]
        good = self.draw(True, count // 2, lengths, rng)
        grafts = _grafts(good, rng)
        found: list[String] = []
        for size in _spread(lengths, count * _TRIES, rng).tolist():
            if good and rng.random() < _GRAFTS:
                string = next(grafts)
            else:
                string = tuple(
                    self.alphabet[i] for i in rng.integers(len(self.alphabet), size=size)
                )
            if len(string) in lengths and not self.accepts(string):
                found.append(string)
                if len(found) == count:
                    break
        return [found[index % len(found)] for index in range(count if found else 0)]

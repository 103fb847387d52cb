"""Where two judges of strings differ: models, automata, grammars and parsers."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, product
from pathlib import Path
from typing import Any

import numpy as np

from gramnet.automata.machines import Machine
from gramnet.automata.walks import access_strings
from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.extraction.budget import Budget
from gramnet.extraction.context_free.categories import as_characters, as_sequences, spans
from gramnet.extraction.context_free.learner import neighbours
from gramnet.extraction.context_free.result import GrammarExtraction, Share, shown
from gramnet.extraction.extract import extract
from gramnet.extraction.oracle import Function, Labels, Oracle, call
from gramnet.extraction.recogniser import Recogniser, judge
from gramnet.extraction.result import Extraction
from gramnet.extraction.strings import (
    String,
    checked_alphabet,
    encoded,
    random_strings,
    sampled,
    spelled,
)
from gramnet.grammar.language import StringDrawer, recognises
from gramnet.grammar.reading import as_grammar
from gramnet.grammar.rules import Grammar, Rule, Symbol
from gramnet.plurals import counted
from gramnet.sequences import Sequences
from gramnet.text.examples import meanings_of

_ALL_STRINGS = 40_000  # the most that are gone through, length by length
_REACH = 40  # symbols, of the strings that are drawn, unless the given ones are longer
_DRAWN, _CHANGED = 400, 4000  # strings: at random and from each grammar; made from those
_MOST_STATES = 200  # of the extracted machine
_KEPT, _SHOWN = 20, 5  # disagreements
_LENGTHS_IN_A_ROW = 8  # of the printed table, where strings were sampled


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. It prints a summary.

    Attributes:
        disagreements: Up to 20 strings that the judges label differently, the shortest first.
        labels: For each of those, the first judge's label and the second's.
        complete_up_to: Every string of up to this many symbols was tried.
        by_length: For each length, a `Share`: the `hits` that differ among a `total`. Beyond
            `complete_up_to` it is of a sample: given, random and drawn strings, and some near them.
        queries: How many strings each judge was asked about.
        interrupted: Whether Ctrl-C ended the search.

    Example:
        >>> found = compare("S -> 'a' | S S", "S -> 'a' | 'a' 'a' S", "a")
        >>> found.disagreements[0], found.labels[0]
        (('a', 'a'), (True, False))
    """

    disagreements: list[String]
    complete_up_to: int
    queries: int
    labels: list[tuple[Any, Any]] = field(repr=False)
    by_length: dict[int, Share] = field(repr=False)
    alphabet: tuple[str, ...] = field(repr=False)
    interrupted: bool = field(repr=False)

    def __str__(self) -> str:
        lines = [
            f"The judges {'differ' if self.disagreements else 'were not seen to differ'}. They "
            f"were asked about {counted(self.queries, 'string')}: all of up to "
            f"{counted(self.complete_up_to, 'symbol')}, and a search among longer ones."
        ]
        for string, (one, other) in zip(self.disagreements[:_SHOWN], self.labels, strict=False):
            lines.append(f"{one!r} against {other!r}: {shown(string, self.alphabet)}")
        rows = [[length] for length in self.by_length if length <= self.complete_up_to]
        rows = [row for row in rows if self.by_length[row[0]].hits][: 2 * _SHOWN]
        longer = [length for length in self.by_length if length > self.complete_up_to]
        rows += [longer[k:][:_LENGTHS_IN_A_ROW] for k in range(0, len(longer), _LENGTHS_IN_A_ROW)]
        for row in rows if self.disagreements else ():
            share = Share(*map(sum, zip(*map(self.by_length.__getitem__, row), strict=True)))
            lengths = f"{row[0]} to {row[-1]} symbols" if row[1:] else counted(row[0], "symbol")
            kind = "strings" if row[0] <= self.complete_up_to else "sampled strings"
            lines.append(f"At {lengths} they differ on {share} {kind}.")
        return "\n".join(lines)


def compare(
    first: Any,
    second: Any,
    alphabet: Sequence[str],
    strings: Iterable[Sequence[str]] = (),
    *,
    seconds: float | None = None,
    max_length: int | None = None,
    seed: int = 0,
) -> Comparison:
    """Find strings that two judges label differently. Each is checked on the judges themselves.

    Args:
        first, second: Each a model as `extract` takes it, a `Classifier`, an automaton, a grammar
            as `compile_grammar` takes it, a `Parser`, or the result of an extraction. Labels such
            as "good" and "bad" count as True and False.
        alphabet: The symbols, each some text.
        strings: Inputs on which the judges are used. The search stays near them.
        seconds: Return what was found after about this long. Ctrl-C does the same.
        max_length: The judges are never asked about a longer string.
        seed: Without `seconds`, it fixes the result.

    Returns:
        A `Comparison`: the `disagreements`, their share `by_length`, and `complete_up_to`.

    Example:
        >>> at_most_two = lambda strings: [0 < len(string) < 3 for string in strings]
        >>> compare(at_most_two, "S -> 'a' | S S", "a").disagreements[0]
        ('a', 'a', 'a')
    """
    budget, names = Budget(None, seconds, max_length), checked_alphabet(alphabet)
    rng = np.random.default_rng(seed := whole_number(seed, "the seed", least=0))
    given = encoded(sampled(strings, "strings", rng, _CHANGED), names)
    judges = [_plain(each, names) for each in (first, second)]
    both, complete = _Both(judges, names), 0
    oracle = Oracle(both.differ, names, budget)
    tried: Counter[tuple[int, int]] = Counter()  # by length, and whether they differ

    def tally(some: Sequences) -> None:
        some = some[np.array([*{key: n for n, key in enumerate(oracle.keys(some))}.values()], int)]
        tried.update(zip(some.lengths.tolist(), oracle.within(some, 0.5).tolist(), strict=True))

    with oracle.bar, budget.interruptible():
        for length in count(1):
            total = oracle.queries + len(names) ** length
            if length > min(budget.max_length, _REACH) or (length > 1 and total > _ALL_STRINGS):
                break
            tally(Sequences.of(list(product(range(len(names)), repeat=length))))
            if tried[length, -1]:  # The time ran out.
                break
            complete = length
        both.check_labels()
        with suppress(Exception):  # Many models can't read the empty string.
            tally(Sequences.of([()]))

        seeds = given + _own_strings(judges, names, given, budget, rng)
        symbols = [*map(chr, range(len(names)))]
        near = seeds + as_sequences(neighbours(as_characters(seeds), symbols, _CHANGED, rng))
        tally(near[near.lengths > complete])
        with budget.share(0.7):
            _search_with_machines(both, oracle, seeds, seed)
        while _shorten(both, oracle, complete):
            pass
    found = both.shortest()
    lengths = sorted({length for length, answer in tried if answer >= 0})
    return Comparison(
        disagreements=found,
        complete_up_to=complete,
        queries=oracle.queries,
        labels=[both.differing[string] for string in found],
        by_length={n: Share(tried[n, 1], tried[n, 0] + tried[n, 1]) for n in lengths},
        alphabet=names,
        interrupted=budget.interrupted,
    )


def _plain(source: Any, names: tuple[str, ...]) -> Any:
    """A judge as a `Grammar`, a `Machine`, or a model."""
    if isinstance(source, GrammarExtraction | Extraction):
        return source.automaton if isinstance(source, Extraction) else source.rules
    source = getattr(source, "_grammar", source)  # a Parser's
    if not isinstance(source, str | Path | Grammar) and not hasattr(source, "productions"):
        return source
    if all(name.split() == [name] for name in names):
        return source if isinstance(source, Grammar) else as_grammar(source)
    if not hasattr(source, "productions"):
        raise InputError("a symbol holds a space, so give the grammar as an nltk.CFG")
    rules = (
        Rule(str(rule.lhs()), tuple(Symbol(str(s), isinstance(s, str)) for s in rule.rhs()), 1)
        for rule in source.productions()
    )
    return Grammar(str(source.start()), tuple(rules))


def _as_function(source: Any, names: tuple[str, ...]) -> Function:
    if isinstance(source, Grammar):
        return lambda strings: [recognises(source, string) for string in strings]
    if isinstance(source, Machine):
        return lambda strings: [*map(source.output, strings)]
    if isinstance(source, Recogniser):
        return lambda strings: judge(source, encoded(strings, names))
    if not callable(function := getattr(source, "predict", source)):
        raise InputError(
            "a judge is a function of a list of strings, a Classifier, an automaton, a grammar or "
            f"a parser, not a {type(source).__name__}"
        )
    return function


class _Both:
    """Asks the two judges, and keeps every disagreement, whichever search came upon it."""

    def __init__(self, judges: list[Any], names: tuple[str, ...]) -> None:
        self.judges, self._names = judges, names
        self._asked = [(_as_function(each, names), Labels()) for each in judges]
        self.differing: dict[String, tuple[Any, Any]] = {}
        self.answers: dict[String, tuple[Any, Any]] = {}

    def differ(self, strings: Sequences) -> list[int]:
        columns = []
        for function, labels in self._asked:
            numbers = labels.numbered(call(function, strings, self._names), len(strings))
            meant = [*map(_meaning, labels)]
            columns.append([meant[number] for number in numbers])
        pairs = dict(zip(spelled(strings, self._names), zip(*columns, strict=True), strict=True))
        self.answers |= pairs
        self.differing |= {string: pair for string, pair in pairs.items() if pair[0] != pair[1]}
        return [int(one != other) for one, other in zip(*columns, strict=True)]

    def check_labels(self) -> None:
        ones, others = ({*map(_meaning, labels)} for _, labels in self._asked)
        if ones and {isinstance(x, str) for x in ones}.isdisjoint(
            isinstance(x, str) for x in others
        ):
            raise InputError(
                f"one judge answers {min(map(repr, ones))} and the other {min(map(repr, others))}, "
                "so they would differ everywhere: make one give the other's labels"
            )

    def shortest(self) -> list[String]:
        return sorted(self.differing, key=lambda string: (len(string), string))[:_KEPT]


def _meaning(label: Any) -> Any:
    meant = meanings_of([label])[0] if isinstance(label, str) else None
    return label if meant is None else meant


def _own_strings(
    judges: list[Any],
    names: tuple[str, ...],
    given: Sequences,
    budget: Budget,
    rng: np.random.Generator,
) -> Sequences:
    """Random strings, each grammar's sentences, and a way to each state of an automaton."""
    reach = int(min(budget.max_length, max(_REACH, given.lengths.mean() if len(given) else 0)))
    own: list[String] = []
    for each in judges:
        if isinstance(each, Grammar):
            drawer = StringDrawer(each, reach)
            lengths = rng.choice(drawer.lengths, _DRAWN).tolist() if drawer.lengths else []
            own += [drawer.draw(length, rng) for length in lengths]
        elif isinstance(each, Machine):
            own += spelled(access_strings(each.minimised().transitions)[:_DRAWN], each.alphabet)
    known = encoded(filter(set(names).issuperset, own), names)
    return known + random_strings(len(names), rng.integers(1, reach + 1, _DRAWN), rng)


def _search_with_machines(both: _Both, oracle: Oracle, seeds: Sequences, seed: int) -> None:
    """Two automata are compared exactly. Otherwise a machine is extracted that gives both labels.

    Its own tests reach rare states, and so does the shortest way to each.
    """
    names, budget = oracle.alphabet, oracle.budget
    if all(isinstance(each, Machine) for each in both.judges):
        witness = both.judges[0].counterexample(both.judges[1])
        if witness and set(witness) <= set(names):
            oracle(encoded([witness], names))
        return

    def joint(strings: list[String]) -> list[str]:
        oracle(encoded(filter(None, strings), names))
        return [repr(both.answers.get(string)) for string in strings]

    budget.check()
    with warnings.catch_warnings(action="ignore"):  # They are advice about one model.
        found = extract(
            joint,
            names,
            spelled(seeds, names),
            max_states=_MOST_STATES,
            seconds=None if np.isinf(budget.left) else max(budget.left, 1e-3),
            max_length=None if np.isinf(budget.max_length) else int(budget.max_length),
            seed=seed,
            rounds=0,
        )
    budget.interrupted |= found.interrupted
    ways = access_strings(found.automaton.transitions)
    oracle(ways[ways.lengths > 0])


def _shorten(both: _Both, oracle: Oracle, complete: int) -> bool:
    """Drop each piece from the shortest disagreements. Say whether the very shortest shrank."""
    before = both.shortest()[:_SHOWN]
    long = [string for string in before if len(string) > complete + 1]
    cuts = [s[:i] + s[j:] for s in long for i, j in spans(" " * len(s), _REACH) if j - i < len(s)]
    oracle(encoded(cuts, oracle.alphabet))
    return bool(long) and len(both.shortest()[0]) < len(before[0])

"""Where two judges of strings differ: models, automata, grammars and parsers."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from gramnet.automata.machines import Automaton, Machine, MealyMachine
from gramnet.automata.walks import access_strings
from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.extraction.budget import Budget
from gramnet.extraction.context_free.result import GrammarExtraction, Share, shown
from gramnet.extraction.context_free.strings import as_characters, as_sequences, neighbours, spans
from gramnet.extraction.extract import extract
from gramnet.extraction.hugging_face import default_limits
from gramnet.extraction.oracle import UNASKED, Function, Labels, Oracle, call
from gramnet.extraction.recogniser import Recogniser, judge
from gramnet.extraction.result import Extraction
from gramnet.extraction.strings import (
    String,
    checked_alphabet,
    decoded,
    encoded,
    random_strings,
    sampled,
)
from gramnet.grammar.language import StringDrawer, recognises
from gramnet.grammar.reading import as_grammar
from gramnet.grammar.rules import SPACE, Grammar
from gramnet.phrasing import counted
from gramnet.sequences import Sequences
from gramnet.text.labels import meanings_of

_ALL_STRINGS = 40_000  # the most that are gone through, length by length
_REACH = 40  # symbols, of the strings that are drawn, unless the given ones are longer
_DRAWN, _CHANGED = 400, 4000  # strings: at random and from each grammar; made from those
_WEIGHTINGS = 20  # of a grammar's rules, from each of which a tenth as many are drawn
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
            A sampled string that both judges reject isn't counted.
        equivalent: True if two automata were proved to agree on every string, False if the judges
            differ, and otherwise None.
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
    equivalent: bool | None
    labels: list[tuple[Any, Any]] = field(repr=False)
    by_length: dict[int, Share] = field(repr=False)
    alphabet: tuple[str, ...] = field(repr=False)
    interrupted: bool = field(repr=False)
    longest: int = field(repr=False)  # of the strings that were tried
    was_cut: bool = field(repr=False)  # by `seconds` or Ctrl-C

    def __str__(self) -> str:
        if self.equivalent:
            return "The two automata are equivalent: they agree on every string, of any length."
        longer = f", and some of up to {self.longest}" if self.longest > self.complete_up_to else ""
        lines = [
            f"The judges {'differ' if self.disagreements else 'were not seen to differ'}. They "
            f"were asked about {counted(self.queries, 'string')}: all of up to "
            f"{counted(self.complete_up_to, 'symbol')}{longer}."
            + (" The search was cut short." if self.was_cut else "")
        ]
        for string, (one, other) in zip(self.disagreements[:_SHOWN], self.labels, strict=False):
            lines.append(
                f"The first says {one!r}, the second {other!r}: {shown(string, self.alphabet)}"
            )
        rows = [[length] for length in self.by_length if length <= self.complete_up_to]
        rows = [row for row in rows if self.by_length[row[0]].hits][: 2 * _SHOWN]
        rest = [length for length in self.by_length if length > self.complete_up_to]
        rows += [rest[k:][:_LENGTHS_IN_A_ROW] for k in range(0, len(rest), _LENGTHS_IN_A_ROW)]
        for row in rows if self.disagreements else ():
            share = Share.joined(self.by_length[length] for length in row)
            lengths = f"{row[0]} to {row[-1]} symbols" if row[1:] else counted(row[0], "symbol")
            kind = "all" if row[0] <= self.complete_up_to else "sampled, not rejected by both"
            lines.append(f"At {lengths} they differ on {share} ({kind}).")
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
            as "good" and "bad" count as True and False. Judges may have more than two labels, but
            then neither can be a grammar, unless it was extracted for one `label`.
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
    names = checked_alphabet(alphabet)
    for each in (first, second):
        seconds, max_length = default_limits(each, names, seconds, max_length)
    budget = Budget(None, seconds, max_length)
    rng = np.random.default_rng(seed := whole_number(seed, "the seed", least=0))
    given = encoded(sampled(strings, "strings", rng, _CHANGED), names)
    both, complete, is_proved = _Both([first, second], names), 0, False
    oracle = Oracle(both.differ, names, budget)
    tried: dict[String, int] = {}  # whether they differ, or UNASKED

    def tally(some: Sequences, share: float) -> bool:
        answers = oracle.within(some, share)
        tried.update(zip(decoded(some, names), answers.tolist(), strict=True))
        return UNASKED not in answers

    with oracle.bar, budget.interruptible():
        seeds = given + _own_strings(both.judges, names, given, budget, rng)
        tally(seeds[seeds.lengths > 0], 0.2)
        for length in range(1, int(min(budget.max_length, _REACH)) + 1):
            if length > 1 and sum(len(names) ** n for n in range(1, length + 1)) > _ALL_STRINGS:
                break
            if not tally(Sequences.of(list(product(range(len(names)), repeat=length))), 0.3):
                break
            complete = length
        both.check_labels()
        with suppress(Exception):  # Many models can't read the empty string.
            tally(Sequences.of([()]), 0.1)

        # Changing a string that both reject seldom gives one that either accepts.
        parents = encoded([s for s in decoded(seeds, names) if both.matters(s)], names) or seeds
        symbols = [*map(chr, range(len(names)))]
        tally(as_sequences(neighbours(as_characters(parents), symbols, _CHANGED, rng)), 0.5)
        with budget.share(0.7):
            is_proved = _search_with_machines(both, oracle, seeds, seed)
        while _shorten(both, oracle, complete):
            pass
    found = both.shortest()
    counts = Counter(
        (len(string), differ)
        for string, differ in tried.items()
        if differ != UNASKED and (len(string) <= complete or both.matters(string))
    )
    lengths = sorted({length for length, _ in counts})
    return Comparison(
        disagreements=found,
        complete_up_to=complete,
        queries=oracle.queries,
        equivalent=False if found else is_proved or None,
        labels=[both.answers[string] for string in found],
        by_length={n: Share(counts[n, 1], counts[n, 0] + counts[n, 1]) for n in lengths},
        alphabet=names,
        interrupted=budget.interrupted,
        longest=max(map(len, both.answers), default=0),
        was_cut=bool(budget.timeouts or budget.interrupted),
    )


def _plain(source: Any, names: tuple[str, ...]) -> Any:
    """A judge as a `Grammar`, a `Machine`, or a model."""
    if isinstance(source, GrammarExtraction | Extraction):
        source = source.automaton if isinstance(source, Extraction) else source.rules
    source = getattr(source, "_grammar", source)  # a Parser's
    if isinstance(source, MealyMachine):
        raise InputError("a judge labels whole strings: for Mealy machines, use .counterexample")
    if isinstance(source, str | Path) or hasattr(source, "productions"):
        source = as_grammar(source)
    if isinstance(source, Grammar):
        known = {*names, SPACE} if " " in names else {*names}
        if foreign := sorted({*source.terminals} - known):
            raise InputError(f"a grammar has the symbol {foreign[0]!r}, which the alphabet lacks")
    return source


def _as_function(source: Any, names: tuple[str, ...]) -> Function:
    if isinstance(source, Grammar):
        return lambda strings: [recognises(source, source.spelled(string)) for string in strings]
    if isinstance(source, Machine):
        return lambda strings: [*map(source.output, strings)]
    if isinstance(source, Recogniser):
        return lambda strings: judge(source, encoded(strings, names))
    if not callable(function := source if callable(source) else getattr(source, "predict", None)):
        raise InputError(
            "a judge is a function of a list of strings, a Classifier, an automaton, a grammar or "
            f"a parser, not a {type(source).__name__}"
        )
    return function


class _Both:
    """Asks the two judges, and keeps every disagreement, whichever search came upon it."""

    def __init__(self, sources: list[Any], names: tuple[str, ...]) -> None:
        self.judges, self._names = [_plain(each, names) for each in sources], names
        self._asked = [(_as_function(each, names), Labels()) for each in self.judges]
        self._has_acceptor = any(isinstance(each, Grammar | Automaton) for each in self.judges)
        # The label of the strings that an extracted grammar derives.
        self._label = next((s.label for s in sources if isinstance(s, GrammarExtraction)), True)
        self.answers: dict[String, tuple[Any, Any]] = {}

    def differ(self, strings: Sequences) -> list[int]:
        columns = []
        for each, (function, labels) in zip(self.judges, self._asked, strict=True):
            numbers = labels.numbered(call(function, strings, self._names), len(strings))
            meant = [self._meaning(label, each) for label in labels]
            columns.append([meant[number] for number in numbers])
        self.answers.update(
            zip(decoded(strings, self._names), zip(*columns, strict=True), strict=True)
        )
        return [int(one != other) for one, other in zip(*columns, strict=True)]

    def _meaning(self, label: Any, judge: Any) -> Any:
        if self._label != 1 and not isinstance(judge, Grammar):
            return label == self._label
        if label == -1 and self._has_acceptor:
            return False
        meant = meanings_of([label])[0] if isinstance(label, str) else None
        return label if meant is None else meant

    def matters(self, string: String) -> bool:
        """Whether it was asked about, and not rejected by both."""
        return self.answers.get(string, (0, 0)) != (0, 0)

    def check_labels(self) -> None:
        ones, others = ({pair[side] for pair in self.answers.values()} for side in (0, 1))
        if self._has_acceptor and (odd := (ones | others) - {0, 1}):
            raise InputError(
                f"one judge only accepts or rejects, and the other answers {min(map(repr, odd))}, "
                "so they would differ everywhere it does: make that one give True or False"
            )
        if ones and {isinstance(x, str) for x in ones}.isdisjoint(
            isinstance(x, str) for x in others
        ):
            raise InputError(
                f"one judge answers {min(map(repr, ones))} and the other {min(map(repr, others))}, "
                "so they would differ everywhere: make one give the other's labels"
            )

    def shortest(self) -> list[String]:
        differing = (string for string, (one, other) in self.answers.items() if one != other)
        return sorted(differing, key=lambda string: (len(string), string))[:_KEPT]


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
            # With random weights, some draws repeat one rule, and so nest as deeply as they can.
            for number in range(_WEIGHTINGS):
                weights = rng.random(len(each.rules)) ** (number % 5) + 1e-9
                drawer = StringDrawer(each.reweighted(weights) if number else each, reach)
                own += drawer.sample(_DRAWN // 10, range(reach + 1), rng)
                if len(each.rules) > _DRAWN:  # A large grammar is slow to weigh anew.
                    break
        elif isinstance(each, Machine):
            own += decoded(access_strings(each.minimised().transitions)[:_DRAWN], each.alphabet)
    if " " in names:
        own = [tuple(" " if symbol == SPACE else symbol for symbol in string) for string in own]
    known = encoded(filter(set(names).issuperset, own), names)
    return known + random_strings(len(names), rng.integers(1, reach + 1, _DRAWN), rng)


def _search_with_machines(both: _Both, oracle: Oracle, seeds: Sequences, seed: int) -> bool:
    """Two automata are compared exactly. Otherwise a machine is extracted that gives both labels.

    Its own tests reach rare states, and so does the shortest way to each. The result says
    whether the judges were proved equivalent.
    """
    names, budget = oracle.alphabet, oracle.budget
    if all(isinstance(each, Machine) for each in both.judges):
        witness = both.judges[0].counterexample(both.judges[1])
        if witness and set(witness) <= set(names):
            oracle(encoded([witness], names))
        return witness is None

    def joint(strings: list[String]) -> list[str]:
        oracle(encoded(filter(None, strings), names))
        return [repr(both.answers.get(string)) for string in strings]

    budget.check()
    with warnings.catch_warnings(action="ignore"):  # They are advice about one model.
        found = extract(
            joint,
            names,
            decoded(seeds, names),
            max_states=_MOST_STATES,
            seconds=None if np.isinf(budget.left) else max(budget.left, 1e-3),
            max_length=None if np.isinf(budget.max_length) else int(budget.max_length),
            seed=seed,
            rounds=0,
        )
    budget.interrupted |= found.interrupted
    ways = access_strings(found.automaton.transitions)
    oracle(ways[ways.lengths > 0])
    return False


def _shorten(both: _Both, oracle: Oracle, complete: int) -> bool:
    """Drop each piece from the shortest disagreements. Say whether the very shortest shrank."""
    before = both.shortest()[:_SHOWN]
    long = [string for string in before if len(string) > complete + 1]
    cuts = [s[:i] + s[j:] for s in long for i, j in spans(" " * len(s), _REACH) if j - i < len(s)]
    oracle(encoded(cuts, oracle.alphabet))
    return bool(long) and len(both.shortest()[0]) < len(before[0])

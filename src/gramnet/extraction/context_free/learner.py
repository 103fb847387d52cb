"""The learner's loop: choose categories, cover strings, refute rules, look for missed strings."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, filterfalse, islice
from typing import NamedTuple

import numpy as np

from gramnet.extraction.budget import Budget
from gramnet.extraction.context_free.categories import (
    START,
    Ask,
    Categories,
    Context,
    Rule,
    is_category,
    shortest_first,
    spans,
)
from gramnet.extraction.context_free.covering import Cover, Coverer, matching_pairs
from gramnet.grammar import rules as written
from gramnet.grammar.language import StringDrawer, recognises

_FIRST_TABLE, _TABLE_GROWTH = (400, 300), (40, 30)  # pieces and contexts
_NEW_STRINGS = 25  # that a round adds to those on which categories are chosen
_COVERED_MISSES = 100  # in a round
_GENERATIONS, _INSTANCES = 5, 100  # of a random expansion; for each rule in each
_NEIGHBOURS = 6000  # asked about in a search for missed strings
_WIDEST_ITEM = 5  # parts of a rule, that are tried as the item of a list
_PARSED = 1000  # of those that are accepted
_USUAL_LENGTH = 24  # Strings grow this long, however short the examples are; with noise, half.
_NOISY = 3  # With more noisy cells in a row of its table, a model is not taken to be exact.
_LONG = 40  # A longer string is cut down before it is covered.
_MOST_PIECES = 20_000  # of the missed strings that a round covers
_FREE_SIZE, _FREE_ERROR = 50, 0.01  # Differences well under these hardly count.
_LARGE = 150  # symbols. Past them, a thorough choice costs far more than all the other rounds.
_LIST, _SHRINKING = 600, 0.75  # Rules of so many symbols that shrink no faster just list strings.
_SPROUTING = 80  # new categories in a round: a network's errors make them, an exact model doesn't
_ROUNDS, _PATIENCE = 30, 5


class Attempt(NamedTuple):
    """One round's grammar. The least `loss` is best."""

    loss: float
    rules: list[Rule]
    exact: bool = False  # The model was taken to be exact.
    flawless: bool = False  # Neither a wrong rule nor a missed string was found.


def as_grammar(rules: Iterable[Rule], start: str = START) -> written.Grammar:
    """For the chart. Its words and labels are the learner's characters.

    A category's rules are equally likely, and its single symbols count as one rule. Among all
    trees alike, nearly every one would be a long word over the largest class.
    """
    rules = list(rules)
    kinds = [(left, right if right[1:] or is_category(right) else "") for left, right in rules]
    alike, options = Counter(kinds), Counter(left for left, _ in set(kinds))
    found = (
        written.Rule(
            left,
            tuple(written.Symbol(part, not is_category(part)) for part in right),
            1 / (alike[kind] * options[left]),
        )
        for (left, right), kind in zip(rules, kinds, strict=True)
    )
    return written.Grammar(start, tuple(found))


def drawn(drawer: StringDrawer, lengths: range, count: int, rng: np.random.Generator) -> list[str]:
    """Random strings, spread evenly over those of the lengths that have any, without copies."""
    possible = [length for length in drawer.lengths if length in lengths]
    sizes = rng.choice(possible, count).tolist() if possible else []
    return list(dict.fromkeys("".join(drawer.draw(size, rng)) for size in sizes))


def deriver(rules: Iterable[Rule], start: str = START) -> Callable[[str], bool]:
    """A function that says whether the rules derive a string."""
    grammar = as_grammar(rules, start)
    return lambda string: bool(grammar.useful_rules) and recognises(grammar, string)


def useful(rules: Iterable[Rule]) -> list[Rule]:
    """Those that occur in some tree."""
    kept = as_grammar(rules).useful_rules
    return [(rule.left, "".join(symbol.name for symbol in rule.right)) for rule in kept]


def size(rules: Iterable[Rule]) -> int:
    """In symbols, on both sides."""
    return sum(1 + len(right) for _, right in rules)


def neighbours(
    strings: Sequence[str], alphabet: Sequence[str], count: int, rng: np.random.Generator
) -> list[str]:
    """Each is one of the strings with a piece dropped, doubled, or replaced: a graft or an edit."""
    found = []
    for host, donor, symbol, kind, *places in rng.random((count, 8)).tolist():
        string, other = strings[int(host * len(strings))], strings[int(donor * len(strings))]
        start, first = int(places[0] * (len(string) + 1)), int(places[1] * len(other))
        if kind < 0.35:
            new, end = alphabet[int(symbol * len(alphabet))], start + (places[2] < 0.5)
        else:  # Cubes make short pieces the likelier.
            end = start + int(places[2] ** 3 * (len(string) - start + 1))
            new = other[first : first + 1 + int(places[3] ** 3 * (len(other) - first))]
            new = new if kind < 0.75 else string[start:end] * 2 if kind < 0.9 else ""
        found.append(string[:start] + new + string[end:])
    return [string for string in dict.fromkeys(found) if string]


def _variations(rules: list[Rule], alphabet: Sequence[str]) -> Iterator[Rule]:
    """A part of a rule may be optional, or a list's item. Or it may end as another rule does."""
    endings = defaultdict(set)
    for left, right in (phrasal := [rule for rule in rules if rule[1][1:]]):
        for start, part in enumerate(right):
            endings[left, part].add(right[start:])
    for left, right in phrasal:
        for start, end in spans(right, _WIDEST_ITEM):
            lists = (right[start:end] + symbol + right[start:end] for symbol in ["", *alphabet])
            yield from ((left, right[:start] + new + right[end:]) for new in ["", *lists])
        for start, part in enumerate(right):
            yield from ((left, right[:start] + ending) for ending in sorted(endings[left, part]))


def pruned(rules: list[Rule], strings: list[str], spared: int, budget: Budget) -> list[Rule]:
    """Without each rule whose loss costs at most `spared` of these strings, the longest first."""
    strings = list(filter(deriver(rules), dict.fromkeys(strings)))
    for rule in sorted(rules, key=lambda rule: -len(rule[1])):
        budget.check()
        others = [other for other in rules if other != rule]
        derives, symbols = deriver(others), set(filterfalse(is_category, rule[1]))
        losing = (string for string in strings if symbols.issubset(string) and not derives(string))
        if len(lost := list(islice(losing, spared + 1))) <= spared:
            rules, strings = others, [string for string in strings if string not in lost]
    return useful(rules)


class Learner:
    """Learns from accepted `examples`, the shortest first, and from the model's answers.

    Taken to be `exact`, a model must be matched on every string. Otherwise only the examples are
    covered, and a rule that serves just one of them is left out as an exception.
    """

    def __init__(
        self, ask: Ask, symbols: int, examples: list[str], exact: bool, budget: Budget, seed: int
    ) -> None:
        self._ask, self._exact, self._budget = ask, exact, budget
        self._rng = np.random.default_rng(seed)
        least = _USUAL_LENGTH if exact else _USUAL_LENGTH // 2
        self._longest = int(min(max(len(examples[-1]), least), budget.max_length))
        reach = budget.max_length if exact else self._longest
        self._categories = Categories(ask, symbols, exact, reach, self._rng)
        self._valid: dict[Rule, bool] = {}
        self._examples = examples
        self._pairs = matching_pairs(examples)

    def attempts(self) -> Iterator[Attempt]:
        """Grammars, until nothing is left to mend, or several rounds bring none better."""
        categories, examples, exact = self._categories, self._examples, self._exact
        probes = self._accepted_near(examples)[::3]  # Every round is judged on the same.
        known = examples + probes if exact else examples
        strings = self._missed([], examples)[:_NEW_STRINGS]  # Categories are chosen on these.
        categories.grow(shortest_first(strings + examples), *_FIRST_TABLE)
        if exact and categories.noise * len(categories.contexts) > _NOISY:
            return
        cover, thorough, was_thorough = Cover(), False, False
        losses, sizes = [], [math.inf]
        for _ in range(_ROUNDS):
            coverer, offered = self._coverer(categories.tests, strings), len(categories.tests)
            for cover in coverer.choose(cover.categories, thorough):  # noqa: B020
                yield Attempt(math.inf, cover.rules)  # in case the time runs out
            covered = strings + self._missed(cover.rules, known)
            wider = self._coverer(cover.categories, covered).cover(cover.categories)
            rules = pruned(wider.rules, covered + known, int(not exact), self._budget)
            rules = self._with_whole_classes(rules)
            own = self._sentences(rules)
            is_sound = not self._refute(rules) and not (exact and (self._ask(own) == 0).any())
            missed = []
            if exact and is_sound:
                near = self._accepted_near(examples + own) + self._accepted_variations(rules)
                missed = self._missed(rules, near + known)[:_NEW_STRINGS]
            losses.append(self._loss(rules, own, probes))
            yield Attempt(losses[-1], rules, exact, exact and is_sound and not missed)

            new = [string for string in dict.fromkeys(wider.sources) if string not in strings]
            new = new[:_NEW_STRINGS] + missed
            is_settled = is_sound and not new
            is_done = is_settled and (was_thorough or cover.size > _LARGE)
            sizes.append(size(rule for rule in wider.rules if rule[1][1:]))
            is_a_list = sizes[-1] > max(_LIST, _SHRINKING * sizes[-2])
            if is_done or is_a_list or len(losses) - 1 - np.argmin(losses) >= _PATIENCE:
                return
            if new:
                strings = shortest_first(strings + new)
                categories.grow(new, *_TABLE_GROWTH)
            if exact and not is_sound and len(categories.tests) > offered + _SPROUTING:
                return
            thorough, was_thorough = is_settled, was_thorough or is_settled
            if thorough and not exact:  # Exceptions must not shape the categories.
                strings, known = (list(filter(deriver(rules), some)) for some in (strings, known))

    def _coverer(self, offered: Iterable[str], strings: list[str]) -> Coverer:
        return Coverer(self._categories, offered, strings, self._valid, self._pairs, self._budget)

    def _accepted_near(self, strings: list[str]) -> list[str]:
        near = neighbours(strings, self._categories.alphabet, _NEIGHBOURS, self._rng)
        near = [string for string in near if len(string) <= self._longest]
        return list(compress(near, self._ask(near) > 0))[:_PARSED]

    def _accepted_variations(self, rules: list[Rule]) -> list[str]:
        """Strings of rules that are like these, and that random changes would seldom come upon."""
        categories, tried = self._categories, []
        varied = list(dict.fromkeys(_variations(rules, categories.alphabet)))
        for row in self._rng.permutation(len(varied))[: 4 * _NEIGHBOURS].tolist():
            left, right = varied[row]
            before, after = categories.tests[left][0]
            tried += [before + s + after for s in categories.instances(right, categories.drawn, 1)]
        tried = list(filter(None, tried))
        return list(compress(tried, self._ask(tried) > 0))[:_PARSED]

    def _missed(self, rules: list[Rule], strings: list[str]) -> list[str]:
        """The shortest of these accepted strings that the rules don't derive, made shorter."""
        derives = deriver(rules)
        found = list(islice(filterfalse(derives, shortest_first(strings)), _COVERED_MISSES))
        for place, string in enumerate(found[:_NEW_STRINGS]):
            while self._exact and len(string) > _LONG:
                cuts = np.sort(self._rng.integers(len(string) + 1, size=(_PARSED, 2))).tolist()
                tried = [string[:i] + string[j:] for i, j in cuts if 0 < j - i <= len(string) / 2]
                accepted = shortest_first(compress(tried, self._ask(tried) > 0))
                found[place] = next(filterfalse(derives, accepted), string)
                string = found[place] if found[place] != string else ""
        # Covering takes a query for each of a string's pieces, so few long ones can be afforded.
        found = shortest_first(found)
        return list(compress(found, np.cumsum([len(s) ** 2 / 2 for s in found]) <= _MOST_PIECES))

    def _with_whole_classes(self, rules: list[Rule]) -> list[Rule]:
        """A category that has a rule of one symbol gets one for each that passes its test."""
        members = self._categories.members
        classes = {left for left, right in rules if len(right) == 1 and not is_category(right)}
        for category in sorted(classes, key=lambda c: (len(members[c]), c)):
            symbols = (member for member in members[category] if len(member) == 1)
            rules = rules + [(category, s) for s in filterfalse(deriver(rules, category), symbols)]
        return rules

    def _sentences(self, rules: list[Rule]) -> list[str]:
        if not rules:
            return []
        drawer = StringDrawer(as_grammar(rules), self._longest)
        return drawn(drawer, range(self._longest + 1), _PARSED // 2, self._rng)

    def _expand(self, rules: list[Rule]) -> dict[str, list[str]]:
        """Random phrases of each category that pass its test, made from the bottom up."""
        members: dict[str, list[str]] = {}
        made: dict[str, set[str]] = defaultdict(set)
        for _ in range(_GENERATIONS + len(dict(rules))):
            for left, right in rules:
                if all(part in members for part in filter(is_category, right)):
                    some = self._categories.instances(right, members, _INSTANCES)
                    made[left].update(s for s in some if len(s) <= self._longest)
            for category in sorted(made):
                if found := sorted(self._categories.passing(category, made[category])):
                    # Short phrases are few, and must not be crowded out.
                    lengths = np.array([*map(len, found)])
                    weights = 1 / (np.bincount(lengths)[lengths] * lengths)
                    rows = self._rng.choice(len(found), 8 * _INSTANCES, p=weights / weights.sum())
                    members[category] = [found[index] for index in rows.tolist()]
        return members

    def _refute(self, rules: list[Rule]) -> bool:
        """Strike the wrong rules, and say whether there were any.

        A rule is wrong if its parts pass their tests, and the whole fails its own. The parts and
        their contexts join the table, which then tells apart what it had confused.
        """
        members = self._expand(rules)
        parts_of = {rule: set(filter(is_category, rule[1])) for rule in rules}
        checked = [rule for rule, parts in parts_of.items() if parts and parts <= members.keys()]
        faults = self._categories.faults(checked, members, 4 * _INSTANCES)
        places: list[tuple[str, Context]] = [
            (part, (before + "".join(parts[:place]), "".join(parts[place + 1 :]) + after))
            for (_, right), ((before, after), parts) in faults.items()
            for place, part in enumerate(parts)
            if is_category(right[place])
        ]
        if faults:
            self._categories.add([part for part, _ in places], [context for _, context in places])
            # The larger table may refute more of the rules that were thought valid.
            self._valid = {rule: False for rule, valid in self._valid.items() if not valid}
            self._valid.update(dict.fromkeys(faults, False))
        return bool(faults)

    def _loss(self, rules: list[Rule], own: list[str], probes: list[str]) -> float:
        """Size times error: a grammar twice as large must be half as wrong."""
        derives = deriver(rules)
        error = float(np.mean(self._ask(own) == 0)) if own else 1
        for accepted in (self._examples, probes):
            error += sum(not derives(string) for string in accepted) / max(1, len(accepted))
        return (size(rules) + _FREE_SIZE) * (error + _FREE_ERROR)

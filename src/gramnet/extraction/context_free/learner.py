"""The learner's loop: choose categories, cover strings, refute rules, look for missed strings."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, filterfalse, islice
from statistics import median_low
from typing import NamedTuple

import numpy as np

from gramnet.extraction.budget import Budget
from gramnet.extraction.context_free.categories import (
    LEAST_ERROR,
    START,
    Ask,
    Categories,
    Rule,
    Trial,
    is_category,
)
from gramnet.extraction.context_free.covering import Cover, Coverer, matching_pairs
from gramnet.extraction.context_free.rules import deriver, drawn, pruned, size
from gramnet.extraction.context_free.strings import neighbours, short_strings, shortest_first, spans

MANY_EXAMPLES = 80  # Fewer can't show all of a language.
_SHORTEST_REACH = 12  # symbols, however short the examples are; twice that if they are too few
_ROUNDS, _PATIENCE = 30, 4  # the most in all, and the most without a better grammar

# How much is asked and covered.
_FIRST_TABLE, _TABLE_GROWTH = (300, 200), (40, 30)  # pieces and contexts; the second in a round
_LARGE_TABLE = (400, 300)  # to start again with, where the examples are too few
_TABLE_STRINGS = 200  # the shortest examples, which give the first table
_NEW_STRINGS = 25  # that a round adds to those on which categories are chosen
_MOST_MISSES, _MOST_PIECES = 100, 20_000  # the missed strings that a round covers; their pieces
_DRAWN = 500  # random strings of the grammar, for one check
_INSTANCES = 300  # of a rule, to refute it
_GENERATIONS, _PHRASES = 5, 60  # of the grammar's random expansion; for each rule in each
_LONG, _CUTS = (
    40,
    1000,
)  # A longer missed string is shortened, by the best of so many cuts.
_MOST_THOROUGH = 150  # symbols. Past them, a thorough choice costs far more than all other rounds.
_NEIGHBOURS, _VARIATIONS = 6000, 24_000  # that a search for missed strings asks about
_MOST_FOUND = 1000  # accepted strings that it keeps, of each kind
_WIDEST_ITEM = 5  # parts of a rule, that are tried as the item of a list

# When a grammar is good enough, or hopeless.
_FREE_SIZE, _FREE_ERROR = 50, 0.03  # Differences well under these hardly count in a grammar's rank.
_SMALL_ERROR, _HOPELESS_ERROR = 0.1, 0.5  # of a grammar, or of the table's cells
_MOST_GROWTH = 1.25  # of a good grammar, to match the model beyond the examples
_MERE_LIST, _LEAST_SHRINKING = 600, 0.75  # Rules of so many symbols must shrink so in each round.

# Which doubtful examples are exceptions.
_RARE = 2000  # A rule that serves only one example, or one in so many, is left out.
_COMMON = 0.02  # But a string that is this share of the examples keeps its rule.


class Attempt(NamedTuple):
    """One round's grammar."""

    rules: list[Rule]
    rejected: float = math.inf  # the share of its own strings, once that is measured
    flawless: bool = False  # Neither a wrong rule nor a missed string was found.


class Learner:
    """Learns from accepted `examples`, which may repeat, and from the model's answers.

    Examples are `doubtful` if the model picked them from among good and bad strings. `best` is the
    best grammar so far, whenever the time runs out.
    """

    def __init__(
        self, ask: Ask, symbols: int, examples: list[str], doubtful: bool, budget: Budget, seed: int
    ) -> None:
        self._ask, self._symbols, self._doubtful, self._budget = ask, symbols, doubtful, budget
        self._rng = np.random.default_rng(seed)
        self._copies, self._examples = Counter(examples), shortest_first(examples)
        self._pairs = matching_pairs(self._examples)
        self._longest = int(min(max(len(self._examples[-1]), _SHORTEST_REACH), budget.max_length))
        self._valid: dict[Rule, bool] = {}  # what is known of rules
        self._found: list[str] = []  # accepted strings beyond the examples
        self._strings: list[str] = []  # on which categories are chosen
        self._exceptions: set[str] = set()  # doubtful examples that must not shape the categories
        self.best = Attempt([(START, self._examples[0])])

    @property
    def sources(self) -> set[str]:
        """The strings that rules were made for."""
        return {*self._examples, *self._strings, *self._found}

    def learn(self, noisy: bool) -> None:
        """Learn the examples' grammar, and then try to match the model on every string.

        A network's errors are as regular as its rules, so the strings that it accepts beyond the
        examples prove nothing. They are believed only if a grammar comes to derive them all, or if
        the examples are too few to show the language.
        """
        examples, are_many = self._examples, self._copies.total() >= MANY_EXAMPLES
        self._start_afresh(exact=False)
        self._mend(_ROUNDS if are_many or noisy else _PATIENCE)
        rules, rejected, _ = first = self.best
        if are_many and self._missed_share(rules) > _HOPELESS_ERROR:
            return  # With so many examples and no grammar for them, no search will help.

        # The examples suffice if the rules that several of them share explain nearly all.
        shared = pruned(rules, self._copies.elements(), 1, self._budget)
        suffice = are_many and rejected + self._missed_share(shared) < _SMALL_ERROR
        if not suffice:
            self._longest = int(
                min(max(self._longest, 2 * _SHORTEST_REACH), self._budget.max_length)
            )
        self._exceptions.clear()
        own = self._drawn(rules, self._longest)
        near = self._accepted_near(rules, own)
        missed = self._missed(rules, near + examples)[: _NEW_STRINGS // 2]
        self.best = first._replace(flawless=not missed and 0 not in self._ask(own))
        is_noisy = noisy or self._categories.noise > (_SMALL_ERROR if suffice else _HOPELESS_ERROR)
        if is_noisy or self.best.flawless:
            return

        self._found = near[::3]  # The rest are left to measure by.
        if not suffice:
            self._start_afresh(exact=True)
            self._mend(_ROUNDS)
            return
        self._categories.believe_every_answer(self._budget.max_length)
        self._categories.grow(missed or examples, *_TABLE_GROWTH)
        self._strings, self._valid = shortest_first(self._strings + missed), {}
        try:  # A network's errors each need a rule, so a few of them soon swell a good grammar.
            self._mend(_ROUNDS, largest=_MOST_GROWTH * _phrasal_size(rules) + _FREE_SIZE / 2)
        finally:
            self.best = self.best if self.best.flawless else first

    def _start_afresh(self, exact: bool) -> None:
        """With a new table, and no category but the start."""
        # A network is at its best well within the lengths that it knows.
        reach = max((len(self._examples[0]) + 2 * self._longest) // 3, _SHORTEST_REACH)
        self._categories = Categories(
            self._ask, self._symbols, min(reach, self._longest), self._rng
        )
        if exact:
            self._categories.believe_every_answer(self._budget.max_length)
        self._valid, self._chosen = {}, frozenset({START})
        self._strings = self._missed([], self._examples)[:_NEW_STRINGS]
        strings = shortest_first(self._strings + self._examples[:_TABLE_STRINGS])
        self._categories.grow(strings, *(_LARGE_TABLE if exact else _FIRST_TABLE))

    def _mend(self, rounds: int, largest: float = math.inf) -> None:
        """Until nothing is left to mend, no grammar gets better, or it grows past `largest`.

        The first time that nothing is left, one more round chooses the categories thoroughly.
        """
        categories, known = self._categories, self._examples + self._found
        thorough, was_thorough, size_before, ranks = False, False, math.inf, []
        for _ in range(rounds):
            first = self._choose_categories(thorough)
            if _phrasal_size(rules := first.rules) > largest:
                return
            covered = self._strings + self._missed(rules, known)
            cover = self._coverer(self._chosen, covered).cover(self._chosen)
            cover_size = _phrasal_size(cover.rules)
            if cover_size <= _MERE_LIST:  # Checking a mere list is slow, and tells little.
                rules = pruned(cover.rules, covered + known, 0, self._budget)
            rules = self._without_exceptions(self._with_whole_classes(rules), covered)

            is_sound, missed = not self._refute(trials := self._trials(rules)), []
            if categories.exact and is_sound:
                own = self._drawn(rules, self._longest)
                if is_sound := 0 not in self._ask(own):
                    missed = self._missed(rules, self._accepted_near(rules, own) + known)
            ranks.append(self._offer(rules, categories.exact and is_sound and not missed))

            old = {*self._strings, *self._exceptions}
            new = [string for string in dict.fromkeys(cover.sources) if string not in old]
            new = new[:_NEW_STRINGS] + missed[:_NEW_STRINGS]
            self._strings = self._unexceptional(self._strings + new)
            is_settled = is_sound and not new
            if is_settled and (was_thorough or first.size > _MOST_THOROUGH):
                # Most rules are right by now, so the median is the model's own error.
                errors = [trial.rejected / trial.asked for trial in trials.values()] or [0]
                categories.error = min(categories.error, median_low(errors) + LEAST_ERROR)
                if not self._refute(trials):
                    return
                is_settled, ranks = False, ranks[-1:]
            has_stalled = len(ranks) - ranks.index(min(ranks)) > _PATIENCE
            if has_stalled or cover_size > max(_MERE_LIST, _LEAST_SHRINKING * size_before):
                return
            if new:
                categories.grow(new, *_TABLE_GROWTH)
            thorough, was_thorough, size_before = is_settled, was_thorough or is_settled, cover_size

    def _choose_categories(self, thorough: bool) -> Cover:
        """Those that cover `_strings` with the smallest rules."""
        coverer = self._coverer(self._categories.tests, self._strings)
        for cover in coverer.choose(self._chosen, thorough):
            self._chosen = cover.categories
            if self.best.rejected == math.inf:  # in case the time runs out in the first round
                self.best = Attempt(cover.rules)
        return cover

    def _coverer(self, offered: Iterable[str], strings: list[str]) -> Coverer:
        return Coverer(self._categories, offered, strings, self._valid, self._pairs, self._budget)

    def _missed(self, rules: list[Rule], strings: list[str]) -> list[str]:
        """The shortest of these accepted strings that the rules don't derive, made shorter."""
        derives = deriver(rules)
        found = list(islice(filterfalse(derives, self._unexceptional(strings)), _MOST_MISSES))
        for place, string in enumerate(found[:_NEW_STRINGS]):
            while self._categories.exact and len(string) > _LONG:
                cuts = np.sort(self._rng.integers(len(string) + 1, size=(_CUTS, 2))).tolist()
                tried = [string[:i] + string[j:] for i, j in cuts if 0 < j - i <= len(string) / 2]
                accepted = shortest_first(compress(tried, self._ask(tried) > 0))
                if not (string := next(filterfalse(derives, accepted), "")):
                    break
                found[place] = string
        # Covering takes a query for each of a string's pieces, so few long ones can be afforded.
        found = shortest_first(found)
        return list(compress(found, np.cumsum([len(s) ** 2 / 2 for s in found]) <= _MOST_PIECES))

    def _unexceptional(self, strings: list[str]) -> list[str]:
        return shortest_first(string for string in strings if string not in self._exceptions)

    def _missed_share(self, rules: list[Rule]) -> float:
        missed = filterfalse(deriver(rules), self._copies)
        return sum(self._copies[string] for string in missed) / self._copies.total()

    def _with_whole_classes(self, rules: list[Rule]) -> list[Rule]:
        """A category that has a rule of one symbol gets one for each that passes its test.

        With noise, only a symbol of the examples does, and only if no rule holds it yet.
        """
        categories = self._categories
        unused = set().union(*self._examples).difference(*(right for _, right in rules))
        classes = {left for left, right in rules if len(right) == 1 and not is_category(right)}
        for category in sorted(classes, key=lambda c: (len(categories.members[c]), c)):
            symbols = (m for m in categories.members[category] if len(m) == 1)
            symbols = (m for m in symbols if categories.exact or m in unused)
            rules = rules + [(category, s) for s in filterfalse(deriver(rules, category), symbols)]
        return rules

    def _without_exceptions(self, rules: list[Rule], covered: list[str]) -> list[Rule]:
        """Among doubtful examples, a rule that hardly any need is taken for the model's error."""
        if self._categories.exact or not self._doubtful:
            return rules
        total, most_lost = self._copies.total(), 1 + self._copies.total() // _RARE
        # A short near miss recurs too, so copies count only where there are many.
        common = [string for string, copies in self._copies.items() if copies > _COMMON * total]
        rules = pruned(rules, self._examples + common * most_lost, most_lost, self._budget)
        if self._missed_share(rules) < _SMALL_ERROR:
            self._exceptions.update(filterfalse(deriver(rules), covered))
        return rules

    def _trials(self, rules: list[Rule]) -> dict[Rule, Trial]:
        """Of the rules that hold categories, on the grammar's own phrases."""
        phrases = self._phrases(rules)
        inner = {rule: set(filter(is_category, rule[1])) for rule in rules}
        checked = [rule for rule in rules if inner[rule] and inner[rule] <= phrases.keys()]
        return self._categories.trials(checked, phrases, _INSTANCES)

    def _refute(self, trials: dict[Rule, Trial]) -> bool:
        """Strike the wrong rules, and say whether there were any.

        A rule is wrong if its parts pass their tests, and the whole fails its own. The parts and
        their contexts join the table, which then tells apart what it had confused.
        """
        categories = self._categories
        wrong = {rule: t for rule, t in trials.items() if not t.passes(categories.error)}
        places = [
            (part, (before + "".join(parts[:place]), "".join(parts[place + 1 :]) + after))
            for (_, right), (_, _, (before, after), parts) in wrong.items()
            for place, part in enumerate(parts)
            if is_category(right[place])
        ]
        if wrong:
            categories.add([part for part, _ in places], [context for _, context in places])
            # The larger table may refute more of the rules that were thought valid.
            struck = [rule for rule, is_valid in self._valid.items() if not is_valid]
            self._valid = dict.fromkeys([*struck, *wrong], False)
        return bool(wrong)

    def _phrases(self, rules: list[Rule]) -> dict[str, list[str]]:
        """Random phrases of each category that pass its test, made from the bottom up."""
        members: dict[str, list[str]] = {}
        longest = min(self._longest, self._categories.reach)
        made: dict[str, set[str]] = defaultdict(set)
        for _ in range(_GENERATIONS + len(dict(rules))):
            for left, right in rules:
                if all(part in members for part in filter(is_category, right)):
                    some = self._categories.instances(right, members, _PHRASES)
                    made[left].update(s for s in map("".join, some) if len(s) <= longest)
            for category in sorted(made):
                if found := sorted(self._categories.passing(category, made[category])):
                    # Short phrases are few, and must not be crowded out.
                    lengths = np.array([*map(len, found)])
                    weights = 1 / (np.bincount(lengths)[lengths] * lengths)
                    rows = self._rng.choice(len(found), 8 * _PHRASES, p=weights / weights.sum())
                    members[category] = [found[index] for index in rows.tolist()]
        return members

    def _drawn(self, rules: list[Rule], longest: float) -> list[str]:
        return drawn(rules, range(1, int(longest) + 1), _DRAWN, self._rng)

    def _accepted_near(self, rules: list[Rule], own: list[str]) -> list[str]:
        """Accepted strings: short ones, neighbours of known ones, and those of varied rules."""
        categories, alphabet = self._categories, self._categories.alphabet
        near = neighbours(self._examples + own, alphabet, _NEIGHBOURS, self._rng)
        varied, of_varied = list(dict.fromkeys(_variations(rules, alphabet))), []
        for row in self._rng.permutation(len(varied))[:_VARIATIONS].tolist():
            left, right = varied[row]
            for parts in categories.instances(right, categories.drawn, 1):
                before, after = categories.tests[left][0]
                of_varied.append(before + "".join(parts) + after)
        found: list[str] = []
        short = short_strings(alphabet, self._longest, _NEIGHBOURS)
        near = [string for string in near if len(string) <= self._longest]
        for some in (short, near, [*filter(None, of_varied)]):
            found += islice(compress(some, self._ask(some) > 0), _MOST_FOUND)
        return found

    def _offer(self, rules: list[Rule], flawless: bool) -> tuple[bool, float]:
        """Keep a grammar if it is the best, and give its rank."""
        own = self._drawn(rules, min(self._longest, self._categories.reach))
        new = Attempt(rules, float(np.mean(self._ask(own) == 0)) if own else math.inf, flawless)
        self.best = min(self.best, new, key=self._rank)
        return self._rank(new)

    def _rank(self, attempt: Attempt) -> tuple[bool, float]:
        """The least is best. A grammar twice as large must be half as wrong."""
        lost = len([*filterfalse(deriver(attempt.rules), self._found)]) / max(1, len(self._found))
        error = attempt.rejected + self._missed_share(attempt.rules) + lost
        return not attempt.flawless, (size(attempt.rules) + _FREE_SIZE) * (error + _FREE_ERROR)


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


def _phrasal_size(rules: list[Rule]) -> int:
    """Without the rules of one symbol, of which a large alphabet needs many."""
    return size(rule for rule in rules if rule[1][1:])

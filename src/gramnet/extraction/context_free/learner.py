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
from gramnet.extraction.context_free.covering import Chosen, Coverer, matching_pairs
from gramnet.extraction.context_free.rules import as_grammar, deriver, drawn, pruned, size
from gramnet.extraction.context_free.strings import neighbours, short_strings, shortest_first, spans
from gramnet.grammar.language import StringDrawer

Members = dict[str, list[str]]  # random phrases of each category

# Pieces and contexts: at first, added in a round, and where the examples are too few.
_FIRST_TABLE, _TABLE_GROWTH, _LARGE_TABLE = (300, 200), (40, 30), (400, 300)
_NEW_STRINGS = 25  # that a round adds to those on which categories are chosen
_COVERED_MISSES = 100  # in a round
_TABLE_STRINGS = 200  # the shortest examples, which give the first table
_GENERATIONS, _INSTANCES = 5, 60  # of a random expansion; for each rule in each
_NEIGHBOURS = 6000  # strings of each kind that a search for missed ones asks about
_WIDEST_ITEM = 5  # parts of a rule, that are tried as the item of a list
_SAMPLE = 1000  # the most strings that are parsed or drawn for one check
_LEAST_REACH = 12  # symbols, however short the examples are; twice that if they are too few
MANY_EXAMPLES = 80  # Fewer can't show all of a language.
_LONG = 40  # A longer string is cut down before it is covered.
_MOST_PIECES = 20_000  # of the missed strings that a round covers
_FREE_SIZE, _FREE_ERROR = 50, 0.03  # Differences well under these hardly count in a grammar's rank.
_LARGE = 150  # symbols. Past them, a thorough choice costs far more than all the other rounds.
_LARGEST_COVER = 600  # symbols. Past them, it must shrink by a quarter in each round.
_RARE = 2000  # doubtful examples. A rule that serves only one in so many is an exception.
_COMMON = 0.02  # A string that is this share of them is no exception.
_FEW = 0.1  # as a share of the examples, of a grammar's strings, or of a table's accepted cells
_ROUNDS, _PATIENCE = 30, 4


class Attempt(NamedTuple):
    """One round's grammar."""

    rules: list[Rule]
    rejected: float = math.inf  # the share of its own strings, once that is measured
    flawless: bool = False  # Neither a wrong rule nor a missed string was found.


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


class Learner:
    """Learns from accepted `examples`, which may repeat, and from the model's answers.

    Examples are `doubtful` if the model picked them from among good and bad strings. `best` is the
    best grammar so far, whenever the time runs out.
    """

    def __init__(
        self, ask: Ask, symbols: int, examples: list[str], doubtful: bool, budget: Budget, seed: int
    ) -> None:
        self._ask, self._budget, self._rng = ask, budget, np.random.default_rng(seed)
        self._copies, self._examples = Counter(examples), shortest_first(examples)
        self._pairs = matching_pairs(self._examples)
        self._longest = int(min(max(len(self._examples[-1]), _LEAST_REACH), budget.max_length))
        # A network is at its best well within the lengths that it knows.
        inner = max((len(self._examples[0]) + 2 * self._longest) // 3, _LEAST_REACH)
        self._categories = Categories(ask, symbols, min(inner, self._longest), self._rng)
        self._spared = 1 + len(examples) // _RARE if doubtful else 0
        self._strings: list[str] = []  # on which categories are chosen
        self._chosen: Chosen = frozenset({START})
        self._valid: dict[Rule, bool] = {}
        self._found: list[str] = []  # accepted strings beyond the examples
        self._exceptions: set[str] = set()
        self.best = Attempt([(START, self._examples[0])])

    def learn(self, noisy: bool) -> None:
        """Learn the examples' grammar, and then try to match the model on every string.

        A network's errors are as regular as its rules, so the strings that it accepts beyond the
        examples prove nothing. They are believed only if a grammar comes to derive them all, or if
        the examples are too few to show the language.
        """
        examples, is_many = self._examples, self._copies.total() >= MANY_EXAMPLES
        self._begin(_FIRST_TABLE)
        self._rounds(_ROUNDS if is_many or noisy else _PATIENCE)

        rules, rejected, _ = first = self.best
        if is_many and self._missed_share(rules) > 0.5:
            return  # With so many examples and no grammar for them, no search will help.
        shared = pruned(rules, self._copies.elements(), 1, self._budget)
        suffices = is_many and rejected + self._missed_share(shared) < _FEW
        if not suffices:
            self._longest = int(min(max(self._longest, 2 * _LEAST_REACH), self._budget.max_length))
        self._exceptions.clear()
        own = self._sentences(rules, self._longest)
        near = self._accepted_near(rules, own)
        missed = self._missed(rules, near + examples)[: _NEW_STRINGS // 2]
        self.best = first._replace(flawless=not missed and 0 not in self._ask(own))
        if noisy or self.best.flawless or self._categories.noise > (_FEW if suffices else 0.5):
            return

        self._found, self._spared, self._valid = near[::3], 0, {}
        if not suffices:
            self._categories = Categories(self._ask, len(self._categories.alphabet), 0, self._rng)
            self._categories.believe_every_answer(self._budget.max_length)
            self._begin(_LARGE_TABLE)
            self._rounds(_ROUNDS)
            return
        self._categories.believe_every_answer(self._budget.max_length)
        self._categories.grow(missed or examples, *_TABLE_GROWTH)
        self._strings = shortest_first(self._strings + missed)
        try:  # A network's errors each need a rule, so a few of them soon swell a good grammar.
            self._rounds(_ROUNDS, largest=1.25 * _phrasal_size(rules) + _FREE_SIZE / 2)
        finally:
            self.best = self.best if self.best.flawless else first

    def _begin(self, table: tuple[int, int]) -> None:
        self._strings = self._missed([], self._examples)[:_NEW_STRINGS]
        self._chosen = frozenset({START})
        strings = shortest_first(self._strings + self._examples[:_TABLE_STRINGS])
        self._categories.grow(strings, *table)

    @property
    def sources(self) -> set[str]:
        """The strings that rules were made for."""
        return {*self._examples, *self._strings, *self._found}

    def _rounds(self, count: int, largest: float = math.inf) -> None:
        """Until nothing is left to mend, no grammar gets better, or it grows past `largest`."""
        categories, exact = self._categories, self._categories.exact
        known = [*self._copies.elements(), *self._found]
        thorough, was_thorough, listed, ranks = False, False, math.inf, []
        for _ in range(count):
            strings = self._strings
            for cover in self._coverer(categories.tests, strings).choose(self._chosen, thorough):
                self._chosen = cover.categories
                if self.best.rejected == math.inf:
                    self.best = Attempt(cover.rules)
            if _phrasal_size(cover.rules) > largest:
                return
            covered = strings + self._missed(cover.rules, known)
            wider = self._coverer(self._chosen, covered).cover(self._chosen)
            before, listed = listed, _phrasal_size(wider.rules)
            if (
                listed > _LARGEST_COVER
            ):  # Checking a mere list of strings is slow, and tells little.
                rules = cover.rules
            else:
                rules = pruned(wider.rules, covered + known, 0, self._budget)
            rules = self._with_whole_classes(rules)
            if self._spared:
                # A short near miss recurs too, so copies count only where there are many.
                least = _COMMON * self._copies.total()
                common = [string for string, copies in self._copies.items() if copies > least]
                strings_served = self._examples + common * self._spared
                rules = pruned(rules, strings_served, self._spared, self._budget)
                if self._missed_share(rules) < _FEW:  # They must not shape the categories.
                    self._exceptions.update(filterfalse(deriver(rules), covered))
            trials = self._trials(rules)
            is_sound, missed = not self._refute(trials), []
            if exact and is_sound:
                own = self._sentences(rules, self._longest)
                if is_sound := 0 not in self._ask(own):
                    missed = self._missed(rules, self._accepted_near(rules, own) + known)
            ranks.append(self._offer(rules, exact and is_sound and not missed))

            new = [
                s for s in dict.fromkeys(wider.sources) if s not in {*strings, *self._exceptions}
            ]
            new = new[:_NEW_STRINGS] + missed[:_NEW_STRINGS]
            self._strings = shortest_first(s for s in strings + new if s not in self._exceptions)
            is_settled = is_sound and not new
            if is_settled and (was_thorough or cover.size > _LARGE):
                # Most rules are right by now, so the median is the model's own error.
                errors = [t.rejected / t.asked for t in trials.values()] or [0]
                categories.error = min(categories.error, median_low(errors) + LEAST_ERROR)
                if not self._refute(trials):
                    return
                is_settled, ranks = False, ranks[-1:]
            if len(ranks) - ranks.index(min(ranks)) > _PATIENCE or listed > max(
                _LARGEST_COVER, 0.75 * before
            ):
                return
            if new:
                categories.grow(new, *_TABLE_GROWTH)
            thorough, was_thorough = is_settled, was_thorough or is_settled

    def _offer(self, rules: list[Rule], flawless: bool) -> tuple[bool, float]:
        """Keep a grammar if it is the best, and give its rank."""
        own = self._sentences(rules, min(self._longest, self._categories.reach))
        new = Attempt(rules, float(np.mean(self._ask(own) == 0)) if own else math.inf, flawless)
        self.best = min(self.best, new, key=self._rank)
        return self._rank(new)

    def _rank(self, attempt: Attempt) -> tuple[bool, float]:
        """The least is best. A grammar twice as large must be half as wrong."""
        lost = sum(1 for _ in filterfalse(deriver(attempt.rules), self._found))
        error = attempt.rejected + self._missed_share(attempt.rules) + _FREE_ERROR
        error += lost / max(1, len(self._found))
        return not attempt.flawless, (size(attempt.rules) + _FREE_SIZE) * error

    def _missed_share(self, rules: list[Rule]) -> float:
        missed = filterfalse(deriver(rules), self._copies)
        return sum(self._copies[string] for string in missed) / self._copies.total()

    def _coverer(self, offered: Iterable[str], strings: list[str]) -> Coverer:
        return Coverer(self._categories, offered, strings, self._valid, self._pairs, self._budget)

    def _accepted_near(self, rules: list[Rule], own: list[str]) -> list[str]:
        """Accepted strings: short ones, neighbours of known ones, and those of varied rules."""
        categories, alphabet = self._categories, self._categories.alphabet
        near = neighbours(self._examples + own, alphabet, _NEIGHBOURS, self._rng)
        varied, of_rules = list(dict.fromkeys(_variations(rules, alphabet))), []
        for row in self._rng.permutation(len(varied))[: 4 * _NEIGHBOURS].tolist():
            left, right = varied[row]
            made = categories.instances(right, categories.drawn, 1)
            of_rules += ["".join(parts).join(categories.tests[left][0]) for parts in made]
        found: list[str] = []
        for some in (short_strings(alphabet, self._longest, _NEIGHBOURS), near, of_rules):
            some = [s for s in some if 0 < len(s) <= self._longest or (s and some is of_rules)]
            found += islice(compress(some, self._ask(some) > 0), _SAMPLE)
        return found

    def _missed(self, rules: list[Rule], strings: list[str]) -> list[str]:
        """The shortest of these accepted strings that the rules don't derive, made shorter."""
        derives = deriver(rules)
        strings = shortest_first(filterfalse(self._exceptions.__contains__, strings))
        found = list(islice(filterfalse(derives, strings), _COVERED_MISSES))
        for place, string in enumerate(found[:_NEW_STRINGS]):
            while self._categories.exact and len(string) > _LONG:
                cuts = np.sort(self._rng.integers(len(string) + 1, size=(_SAMPLE, 2))).tolist()
                tried = [string[:i] + string[j:] for i, j in cuts if 0 < j - i <= len(string) / 2]
                accepted = shortest_first(compress(tried, self._ask(tried) > 0))
                if not (string := next(filterfalse(derives, accepted), "")):
                    break
                found[place] = string
        # Covering takes a query for each of a string's pieces, so few long ones can be afforded.
        found = shortest_first(found)
        return list(compress(found, np.cumsum([len(s) ** 2 / 2 for s in found]) <= _MOST_PIECES))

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

    def _sentences(self, rules: list[Rule], longest: float) -> list[str]:
        if not rules:
            return []
        drawer = StringDrawer(as_grammar(rules), int(longest))
        return drawn(drawer, range(int(longest) + 1), _SAMPLE // 2, self._rng)

    def _expand(self, rules: list[Rule]) -> Members:
        """Random phrases of each category that pass its test, made from the bottom up."""
        members: Members = {}
        longest = min(self._longest, self._categories.reach)
        made: dict[str, set[str]] = defaultdict(set)
        for _ in range(_GENERATIONS + len(dict(rules))):
            for left, right in rules:
                if all(part in members for part in filter(is_category, right)):
                    some = self._categories.instances(right, members, _INSTANCES)
                    made[left].update(s for s in map("".join, some) if len(s) <= longest)
            for category in sorted(made):
                if found := sorted(self._categories.passing(category, made[category])):
                    # Short phrases are few, and must not be crowded out.
                    lengths = np.array([*map(len, found)])
                    weights = 1 / (np.bincount(lengths)[lengths] * lengths)
                    rows = self._rng.choice(len(found), 8 * _INSTANCES, p=weights / weights.sum())
                    members[category] = [found[index] for index in rows.tolist()]
        return members

    def _trials(self, rules: list[Rule]) -> dict[Rule, Trial]:
        """Of the rules that hold categories, on the grammar's own phrases."""
        members = self._expand(rules)
        parts_of = {rule: set(filter(is_category, rule[1])) for rule in rules}
        checked = [rule for rule, parts in parts_of.items() if parts and parts <= members.keys()]
        return self._categories.trials(checked, members, 5 * _INSTANCES)

    def _refute(self, trials: dict[Rule, Trial]) -> bool:
        """Strike the wrong rules, and say whether there were any.

        A rule is wrong if its parts pass their tests, and the whole fails its own. The parts and
        their contexts join the table, which then tells apart what it had confused.
        """
        faults = {r: t for r, t in trials.items() if not t.passes(self._categories.error)}
        places = [
            (part, (before + "".join(parts[:place]), "".join(parts[place + 1 :]) + after))
            for (_, right), (_, _, (before, after), parts) in faults.items()
            for place, part in enumerate(parts)
            if is_category(right[place])
        ]
        if faults:
            self._categories.add([part for part, _ in places], [context for _, context in places])
            # The larger table may refute more of the rules that were thought valid.
            self._valid = {rule: False for rule, valid in self._valid.items() if not valid}
            self._valid.update(dict.fromkeys(faults, False))
        return bool(faults)

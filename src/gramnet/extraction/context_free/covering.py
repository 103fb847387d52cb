"""Covering strings with valid rules, and choosing the categories that make the rules fewest."""

import math
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product

import numpy as np

from gramnet.extraction.budget import Budget
from gramnet.extraction.context_free.categories import START, Categories, Rule, is_category
from gramnet.extraction.context_free.strings import spans

Goal = tuple[str, str]  # a category, and a string that it is to derive
Chosen = frozenset[str]  # categories

_INSTANCES = (3, 24)  # of a rule: a few rule out most, and only the rest get the full check
_PAIRED_SYMBOLS = 100  # the commonest, among which brackets are looked for
_UNPAIRED = 0.1  # the share of strings in which noise may leave a bracket alone
_SPLIT_PAIR = 2  # the cost, in symbols, of a rule that holds a bracket without its partner


@dataclass
class Cover:
    """The rules that derive some strings, and the strings that called for them."""

    rules: list[Rule] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    size: float = 0  # infinite if it was given up

    @property
    def categories(self) -> Chosen:
        return frozenset({START, *(left for left, _ in self.rules)})


def matching_pairs(strings: Sequence[str]) -> list[tuple[str, str]]:
    """Symbols that are equally frequent in nearly every string that has either, as brackets are."""
    symbols = [symbol for symbol, _ in Counter("".join(strings)).most_common(_PAIRED_SYMBOLS)]
    counts = np.array([[string.count(symbol) for string in strings] for symbol in symbols])
    unequal = (counts[:, None] != counts).sum(axis=2)
    present = (counts[:, None] + counts > 0).sum(axis=2)
    found = np.argwhere(np.triu((unequal <= _UNPAIRED * present) & (present > 1), 1))
    return [(symbols[first], symbols[second]) for first, second in found.tolist()]


class Coverer:
    """Derives strings from the top, and makes a rule wherever none fits.

    `valid` holds what is known of rules, and outlives this object. A cover is a generator that
    yields each rule of which nothing is known. So many covers run side by side, and the model is
    asked about their rules in one batch.
    """

    def __init__(
        self,
        categories: Categories,
        offered: Iterable[str],
        strings: Sequence[str],
        valid: dict[Rule, bool],
        pairs: list[tuple[str, str]],
        budget: Budget,
    ) -> None:
        self._categories, self._strings, self._valid = categories, strings, valid
        self._pairs, self._budget = pairs, budget
        pieces = {string[start:end] for string in strings for start, end in spans(string)}
        # The widest first. A rule of one category leads only to a later one, so there is no cycle.
        order = sorted(offered, key=lambda c: (-len(categories.members[c]), c))
        self._rank = {category: rank for rank, category in enumerate(order)}
        self._members = {category: categories.passing(category, pieces) for category in order}
        self._categories_of = defaultdict(list)  # by piece
        for category in order:
            for piece in self._members[category]:
                self._categories_of[piece].append(category)
        self._matches: dict[tuple[str, str], list[Goal] | None] = {}
        self._made: dict[tuple[str, str, Chosen], tuple[str, list[Goal]]] = {}
        self._places = cache(self._find_places)
        self._cost = cache(self._find_cost)

    def choose(self, chosen: Chosen, thorough: bool) -> Iterator[Cover]:
        """Covers, each smaller than the last, from a search that starts with these categories.

        A `thorough` search also exchanges categories, and starts again from the classes of symbols.
        """
        useful = [c for c in self._rank if len(self._members[c]) > 1 and c != START]
        classes = {c for c in useful if max(map(len, self._members[c])) == 1}
        least = math.inf
        for start in [chosen, frozenset({START, *classes})] if thorough else [chosen]:
            for cover in self._descend(start, useful, thorough):
                if cover.size < least:
                    least = cover.size
                    yield cover

    def _descend(self, start: Chosen, useful: list[str], exchanging: bool) -> Iterator[Cover]:
        """Add and drop categories greedily. Those that keep brackets together come first."""
        whole = [c for c in useful if not any(map(self._splits_a_pair, self._members[c]))]
        yield (best := self.cover(start))
        for offered in [useful] if whole == useful else [whole, useful]:
            promising = offered
            while True:
                now, is_full = best.categories, promising is offered
                added, old = [c for c in promising if c not in now], sorted(now - {START})
                choices = [now | {c} for c in added] + [now - {c} for c in old]
                covers = self._covers(choices, best.size)
                # Only those that helped are tried again, until none of them helps.
                promising = [
                    c for c, new in zip(added, covers, strict=False) if new.size < math.inf
                ]
                if exchanging and is_full and all(new.size == math.inf for new in covers):
                    pairs = [pair for pair in product(old, added) if self._overlap(*pair)]
                    covers = self._covers([now ^ set(pair) for pair in pairs], best.size)
                better = min([best, *covers], key=lambda cover: cover.size)
                if better is not best:
                    yield (best := better)
                elif is_full:
                    break
                else:
                    promising = offered

    def _overlap(self, first: str, second: str) -> bool:
        """Whether the shortest member of one is a piece of a member of the other."""
        ones, others = self._members[first], self._members[second]
        return any(
            shortest in member
            for some, rest in ((ones, others), (others, ones))
            for shortest in [min(some, key=lambda piece: (len(piece), piece), default="")]
            for member in rest
        )

    def cover(self, chosen: Iterable[str]) -> Cover:
        return self._covers([frozenset(chosen)], math.inf)[0]

    def _covers(self, choices: list[Chosen], limit: float) -> list[Cover]:
        """One for each choice. A cover is given up once its size reaches the limit."""
        covers = [Cover() for _ in choices]
        running = [self._fill(*each, limit) for each in zip(covers, choices, strict=True)]
        while running:
            self._budget.check()
            waiting = {run: rule for run in running if (rule := next(run, None))}
            running, rules = list(waiting), list(dict.fromkeys(waiting.values()))
            self._valid.update(dict.fromkeys(rules, False))
            for count in _INSTANCES:
                trials = self._categories.trials(rules, self._categories.drawn, count)
                rules = [rule for rule in rules if trials[rule].passes(self._categories.error)]
            self._valid.update(dict.fromkeys(rules, True))
        return covers

    def _fill(self, cover: Cover, chosen: Chosen, limit: float) -> Iterator[Rule]:
        """Derive each string, and add the rules that it needs to the cover."""
        derived: set[Goal] = set()
        rights: dict[str, list[str]] = defaultdict(list)  # those that hold a category
        for source in self._strings:
            goals = [(START, source)]
            while goals:
                category, string = goal = goals.pop()
                if goal in derived:
                    continue
                derived.add(goal)
                for right in rights[category]:
                    if parts := self._match(right, string):
                        break
                else:
                    # Most choices of categories differ in none that this string holds.
                    key = category, string, frozenset(self._places(string).keys() & chosen)
                    if key not in self._made:
                        self._made[key] = yield from self._new_rule(*key)
                    right, parts = self._made[key]
                    if parts:
                        rights[category].append(right)
                    cover.rules.append((category, right))
                    cover.sources.append(source)
                    cover.size += self._cost(right)
                    if cover.size >= limit:
                        cover.size = math.inf
                        return
                goals += parts

    def _new_rule(
        self, category: str, string: str, chosen: Chosen
    ) -> Generator[Rule, None, tuple[str, list[Goal]]]:
        """Replace the string's widest parts by categories, for as long as the rule stays valid."""
        right, parts, taken = list(string), [], 0  # `taken` has a bit for each replaced symbol.
        places = self._places(string)
        for _, start, rank, end, inner in sorted(p for each in chosen for p in places[each]):
            bits = (1 << end) - (1 << start)
            if taken & bits or (end - start == len(string) and rank <= self._rank[category]):
                continue
            tried = [*right[:start], inner, *[""] * (end - start - 1), *right[end:]]
            if (rule := (category, "".join(tried))) not in self._valid:
                yield rule
            if self._valid[rule]:
                right, taken = tried, taken | bits
                parts.append((inner, string[start:end]))
        return "".join(right), parts

    def _find_places(self, string: str) -> dict[str, list[tuple[int, int, int, int, str]]]:
        """For each category, where its members stand in the string.

        A place is (-width, start, rank, end, category), so that the widest sort first.
        """
        places = defaultdict(list)
        for start, end in spans(string):
            for category in self._categories_of.get(string[start:end], ()):
                places[category].append((start - end, start, self._rank[category], end, category))
        return dict(places)

    def _match(self, right: str, string: str) -> list[Goal] | None:
        """A way to cut the string into the right side's symbols and members of its categories."""
        if not right or len(string) < len(right):
            return None if right or string else []
        if (right, string) not in self._matches:
            first, found = right[0], None
            if not is_category(first):
                found = self._match(right[1:], string[1:]) if string[0] == first else None
            else:
                for end in range(1, len(string) - len(right) + 2):
                    fits = string[:end] in self._members[first]
                    if fits and (rest := self._match(right[1:], string[end:])) is not None:
                        found = [(first, string[:end]), *rest]
                        break
            self._matches[right, string] = found
        return self._matches[right, string]

    def _find_cost(self, right: str) -> int:
        return 1 + len(right) + _SPLIT_PAIR * self._splits_a_pair(right)

    def _splits_a_pair(self, string: str) -> bool:
        return any(string.count(first) != string.count(second) for first, second in self._pairs)

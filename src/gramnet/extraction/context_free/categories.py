"""Categories of phrases, read off a table of pieces in contexts (Clark 2010; Yoshinaka 2011).

A symbol is a character, and a category is one more, so a rule's right side is a `str` too.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, islice, repeat, zip_longest
from typing import NamedTuple

import numpy as np

from gramnet.extraction.context_free.strings import spans

Context = tuple[str, str]  # what stands to the left, and to the right
Test = tuple[Context, ...]  # A category's members are the strings that fit in all of these.
Rule = tuple[str, str]  # a category, and a right side
Parts = tuple[str, ...]  # a string for each part of a right side
Ask = Callable[[list[str]], np.ndarray]  # 1 for accepted, 0 for rejected, -1 for too long to ask

START = chr(0x80000)  # The other categories follow it, and the symbols come before it.
_LONGEST_PIECE = 12  # symbols, in the table
_SMALL_TABLE = 50  # With fewer rows or columns, noise can't be told from structure.
_LONGEST_TEST = 5  # contexts
LEAST_ERROR = 0.005  # the share of good strings that a noisy model may always reject
_SPARE_CONTEXTS = 3  # With noise, a member must fit in one of these as well as pass its test.
_DRAWN_MEMBERS = 256  # of each category
_CANDIDATES = 3  # instances that are made for each one needed, since many are past `reach`


def is_category(character: str) -> bool:
    return character >= START


def _length(context: Context) -> int:
    return len(context[0]) + len(context[1])


def _in_turns(sources: Iterable[Iterable[Context]]) -> Iterator[Context]:
    return filter(None, chain.from_iterable(zip_longest(*sources)))


def _denoised(table: np.ndarray) -> np.ndarray:
    """A table of booleans without the singular values that noise explains.

    The threshold is Gavish and Donoho's (2014, equation 5), which needs no estimate of the noise.
    """
    left, values, right = np.linalg.svd(table.astype(np.float32), full_matrices=False)
    ratio = min(table.shape) / max(table.shape)
    kept = values > np.polyval([0.56, -0.95, 1.82, 1.43], ratio) * np.median(values)
    return (left[:, kept] * values[kept]) @ right[kept] > 0.5


class Trial(NamedTuple):
    """How a rule's instances fared in the context where most were rejected."""

    rejected: int
    asked: int
    context: Context
    parts: Parts  # of the shortest that was rejected, if any

    def passes(self, error: float) -> bool:
        """Whether a model that rejects this share of good strings explains it, within 3 sigma."""
        expected = error * self.asked
        return self.asked > 0 and self.rejected <= expected + 3 * expected**0.5


class Categories:
    """The table, the categories that it suggests, and which rules over them are valid.

    At first the model may be noisy: the table is denoised, and a rule may fail as often as the
    model's `error` explains. Where there is a choice, strings are no longer than `reach`.
    """

    def __init__(self, ask: Ask, symbols: int, reach: float, rng: np.random.Generator) -> None:
        self.exact, self.reach, self._ask, self._rng = False, reach, ask, rng
        self.alphabet = [chr(symbol) for symbol in range(symbols)]
        self.error = 0.0  # the share of good strings that the model rejects
        self.noise = 0.0  # the cells that denoising changes, for each accepted one
        self.tests: dict[str, Test] = {START: (("", ""),)}
        self.members: dict[str, list[str]] = {}  # among the table's pieces
        self.drawn: dict[str, list[str]] = {}  # random members, with every kind of row alike
        self._pieces: list[str] = []
        self._contexts: list[Context] = []
        self._answers = self._table = np.zeros((0, 0), bool)  # [pieces, contexts]: raw; believed
        self._spares: dict[str, list[Context]] = defaultdict(list)  # by category
        self._asked: dict[Context, set[str]] = defaultdict(set)  # strings outside the table
        self._fitting: dict[Context, set[str]] = defaultdict(set)  # those of them that fit

    def believe_every_answer(self, reach: float) -> None:
        """It takes effect with the table's next growth."""
        self.exact, self.reach, self.error = True, reach, 0.0
        self._spares.clear()

    def grow(self, strings: Sequence[str], pieces: int, contexts: int) -> None:
        """Add so many frequent, short pieces of these strings, and contexts in which they stood."""
        places, widest = defaultdict(list), int(min(_LONGEST_PIECE, self.reach / 2 + 0.5))
        room = max(self.reach - widest, min(map(len, strings)) - 1)  # for a context
        for string in strings:
            for start, end in spans(string, widest):
                places[string[start:end]].append((string[:start], string[end:]))
        ranked = sorted(places, key=lambda piece: -len(places[piece]) / len(piece))
        # Each piece in turn gives its shortest context, then its second shortest, and so on. Those
        # let in the most, so every third context is a random one of a very frequent piece.
        by_piece = [sorted(places[piece], key=_length) for piece in ranked[: 2 * pieces]]
        mixed = [
            [some[index] for index in self._rng.permutation((len(some) + 1) // 2).tolist()]
            for some in by_piece[: contexts // 10]
        ]
        shortest = _in_turns(by_piece)
        turns = _in_turns([shortest, shortest, _in_turns(mixed)])
        offered = dict.fromkeys(context for context in turns if _length(context) <= room)
        whole = [string for string in strings if 0 < len(string) <= widest][: pieces // 10]
        old = {*self._pieces, *self._contexts}
        self.add(
            [*self.alphabet, *whole, *islice((p for p in ranked if p not in old), pieces)],
            [("", ""), *islice((c for c in offered if c not in old), contexts)],
        )

    def add(self, pieces: Iterable[str], contexts: Iterable[Context]) -> None:
        """Ask about every piece in every context, and find the categories anew."""
        rows, columns = self._answers.shape
        pieces = list(dict.fromkeys([*self._pieces, *pieces]))
        contexts = list(dict.fromkeys([*self._contexts, *contexts]))
        wider = np.hstack([self._answers, self._cells(pieces[:rows], contexts[columns:])])
        answers = np.vstack([wider, self._cells(pieces[rows:], contexts)])
        self._pieces, self._contexts, self._answers = pieces, contexts, answers
        is_believed = self.exact or min(answers.shape) < _SMALL_TABLE
        self._table = answers if is_believed else _denoised(answers)
        if not (rows or self.exact):  # Later rows and columns are chosen for being odd.
            accepted = max(1, self._table.sum())
            self.error = LEAST_ERROR + np.sum(self._table & ~answers) / accepted
            self.noise = np.sum(self._table != answers) / accepted
        self._find_tests()
        self._draw_members()
        if not self.exact:
            self._find_spares()

    def _cells(self, pieces: list[str], contexts: list[Context]) -> np.ndarray:
        strings = [left + piece + right for piece in pieces for left, right in contexts]
        return self._ask(strings).reshape(len(pieces), len(contexts)) > 0

    def _find_tests(self) -> None:
        """A piece's category holds the pieces that fit wherever it does.

        Its test takes the piece's contexts one by one, each time the one that shuts out most other
        pieces. The wider sets on the way there are categories too, and so is each context's own.
        """
        order = np.argsort([*map(_length, self._contexts)], kind="stable")
        table, contexts = self._table[:, order], [self._contexts[column] for column in order]
        seen = {self._passes(test).tobytes() for test in self.tests.values()}

        def offer(test: Test, passing: np.ndarray) -> None:
            if passing.sum() > 1 and passing.tobytes() not in seen:
                seen.add(passing.tobytes())
                self.tests[chr(ord(START) + len(self.tests))] = test

        for context, column in zip(contexts, table.T, strict=True):
            offer((context,), column)
        for row in {row.tobytes(): row for row in table if row.any()}.values():
            columns, passing = np.flatnonzero(row), np.ones(len(table), bool)
            test: Test = ()
            while len(test) < _LONGEST_TEST:
                remaining = table[passing][:, columns].sum(axis=0)
                if remaining.min() == passing.sum():
                    break
                best = columns[remaining.argmin()]
                test, passing = (*test, contexts[best]), passing & table[:, best]
                offer(test, passing)

    def _passes(self, test: Test) -> np.ndarray:
        """[pieces]: whether each is a member."""
        return np.asarray(self._table[:, [*map(self._contexts.index, test)]].all(axis=1))

    def _draw_members(self) -> None:
        """A wrong rule often fails on one rare kind of member, so kinds of rows are drawn alike.

        From an exact model, half are odd members: those that fail in contexts where most others
        fit. With noise those are often errors, so the weight goes to short members instead.
        """
        pieces, rows = np.array(self._pieces, object), [row.tobytes() for row in self._table]
        alike = np.array([*map(Counter(rows).__getitem__, rows)])
        weights = alike**-1.0 if self.exact else alike**-0.5 / [*map(len, pieces)]
        for category, test in self.tests.items():
            members = pieces[passes := self._passes(test)]
            shares, fails = weights[passes] / weights[passes].sum(), ~self._table[passes]
            failures = fails.sum(axis=0)
            oddness = fails @ ((2 * failures <= len(members)) / failures.clip(1))
            if self.exact and oddness.any():
                shares = (shares + oddness / oddness.sum()) / 2
            some = self._rng.choice(members, _DRAWN_MEMBERS, p=shares) if len(members) else members
            self.members[category], self.drawn[category] = members.tolist(), some.tolist()

    def _find_spares(self) -> None:
        """For each category, the most selective other contexts in which all its members fit."""
        selective_first = np.argsort(self._table.sum(axis=0))
        for category, test in self.tests.items():
            if self.members[category]:
                fitting = self._table[self._passes(test)].all(axis=0)[selective_first]
                shared = (self._contexts[column] for column in selective_first[fitting])
                self._spares[category] = [c for c in shared if c not in test][:_SPARE_CONTEXTS]

    def passing(self, category: str, strings: set[str]) -> set[str]:
        """Those that are members. With noise, a member must also fit in a spare context."""
        others = strings.difference(self._pieces)
        for context in self.tests[category]:
            others = self._fit(context, others)
        if spares := self._spares[category]:
            others = set().union(*(self._fit(context, others) for context in spares))
        return others | strings.intersection(self.members[category])

    def _fit(self, context: Context, strings: set[str]) -> set[str]:
        left, right = context
        new = sorted(strings - self._asked[context])
        answers = self._ask([left + string + right for string in new])
        self._fitting[context].update(compress(new, answers > 0))
        self._asked[context].update(new)
        return strings & self._fitting[context]

    def instances(self, right: str, members: Mapping[str, list[str]], count: int) -> list[Parts]:
        """Up to `count` ways to fill a right side with random `members`. They may repeat."""
        columns: list[Iterable[str]] = []
        for part in right:
            if is_category(part):
                first = int(self._rng.random() * max(1, len(members[part]) - count))
                columns.append(members[part][first : first + count])
            else:
                columns.append(repeat(part, count))
        return list(zip(*columns, strict=False))

    def trials(
        self, rules: Sequence[Rule], members: Mapping[str, list[str]], count: int
    ) -> dict[Rule, Trial]:
        """Put `count` instances of each rule to the test of its left side.

        So a rule's validity doesn't depend on the other rules.
        """
        checks = []
        for rule in rules:
            made = self.instances(rule[1], members, count if self.exact else _CANDIDATES * count)
            texts = [*map("".join, made)]
            shortest, parts = min(map(len, texts), default=0), dict(zip(texts, made, strict=True))
            for left, right in self.tests[rule[0]]:
                room = max(self.reach - len(left + right), shortest)
                within = [text for text in texts if len(text) <= room][:count]
                checks.append((rule, (left, right), within, parts))
        strings = [left + text + right for _, (left, right), some, _ in checks for text in some]
        answers, found = iter(self._ask(strings).tolist()), defaultdict(list)
        for rule, context, some, parts in checks:
            own = list(islice(answers, len(some)))
            failing = [text for text, answer in zip(some, own, strict=True) if answer == 0]
            witness = parts[min(failing, key=len)] if failing else ()
            found[rule].append(Trial(len(failing), len(own) - own.count(-1), context, witness))
        return {  # Each rule's worst context.
            rule: max(some, key=lambda trial: (not trial.passes(self.error), trial.rejected))
            for rule, some in found.items()
        }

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
_SPARE_CONTEXTS = 3
_DRAWN_MEMBERS = 256


def is_category(character: str) -> bool:
    return character >= START


def _in_turns(sources: Iterable[Iterable[Context]]) -> Iterator[Context]:
    return filter(None, chain.from_iterable(zip_longest(*sources)))


def denoised(table: np.ndarray) -> np.ndarray:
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
    context: Context = ("", "")
    parts: Parts = ()  # of the shortest that was rejected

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
        self.ask, self.exact, self.reach, self._rng = ask, False, reach, rng
        self.alphabet = [chr(symbol) for symbol in range(symbols)]
        self.pieces: list[str] = []
        self.contexts: list[Context] = []
        self.error = 0.0  # the share of good strings that the model rejects
        self.noise = 0.0  # the cells that denoising changes, for each accepted one
        self.tests: dict[str, Test] = {START: (("", ""),)}
        self.members: dict[str, list[str]] = {}  # among the table's pieces
        self.drawn: dict[str, list[str]] = {}  # random members, with every kind of row alike
        self._answers = self._table = np.zeros((0, 0), bool)  # [pieces, contexts]: raw; believed
        self._spares: dict[str, list[Context]] = defaultdict(list)
        self._asked: dict[Context, set[str]] = defaultdict(set)
        self._fitting: dict[Context, set[str]] = defaultdict(set)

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
        short = [sorted(places[p], key=lambda c: len(c[0] + c[1])) for p in ranked[: 2 * pieces]]
        mixed = [
            [some[index] for index in self._rng.permutation((len(some) + 1) // 2).tolist()]
            for some in short[: contexts // 10]
        ]
        shortest = _in_turns(short)
        turns = _in_turns([shortest, shortest, _in_turns(mixed)])
        offered = dict.fromkeys(c for c in turns if len(c[0] + c[1]) <= room)
        old_pieces, old_contexts = set(self.pieces), set(self.contexts)
        whole = [string for string in strings if 0 < len(string) <= widest][: pieces // 10]
        self.add(
            [*self.alphabet, *whole, *islice((p for p in ranked if p not in old_pieces), pieces)],
            [("", ""), *islice((c for c in offered if c not in old_contexts), contexts)],
        )

    def add(self, pieces: Iterable[str], contexts: Iterable[Context]) -> None:
        """Ask about every piece in every context, and find the categories anew."""
        rows, columns = self._answers.shape
        pieces = list(dict.fromkeys([*self.pieces, *pieces]))
        contexts = list(dict.fromkeys([*self.contexts, *contexts]))
        answers = np.zeros((len(pieces), len(contexts)), bool)
        answers[:rows, :columns] = self._answers
        answers[:rows, columns:] = self._cells(pieces[:rows], contexts[columns:])
        answers[rows:] = self._cells(pieces[rows:], contexts)
        self.pieces, self.contexts, self._answers = pieces, contexts, answers
        is_believed = self.exact or min(answers.shape) < _SMALL_TABLE
        self._table = answers if is_believed else denoised(answers)
        if not (rows or self.exact):
            accepted = max(1, self._table.sum())
            self.error = LEAST_ERROR + np.sum(self._table & ~answers) / accepted
            self.noise = np.sum(self._table != answers) / accepted
        self._find_tests()
        self._draw_members()

    def _cells(self, pieces: list[str], contexts: list[Context]) -> np.ndarray:
        strings = [left + piece + right for piece in pieces for left, right in contexts]
        return self.ask(strings).reshape(len(pieces), len(contexts)) > 0

    def _find_tests(self) -> None:
        """A piece's category holds the pieces that fit wherever it does.

        Its test takes the piece's contexts one by one, each time the one that shuts out most other
        pieces. The wider sets on the way there are categories too, and so is each context's own.
        """
        order = np.argsort([len(left + right) for left, right in self.contexts], kind="stable")
        table, contexts = self._table[:, order], [self.contexts[column] for column in order]
        seen = {self._extent(test).tobytes() for test in self.tests.values()}

        def offer(test: Test, extent: np.ndarray) -> None:
            if extent.sum() > 1 and extent.tobytes() not in seen:
                seen.add(extent.tobytes())
                self.tests[chr(ord(START) + len(self.tests))] = test

        for context, column in zip(contexts, table.T, strict=True):
            offer((context,), column)
        for row in {row.tobytes(): row for row in table if row.any()}.values():
            columns, extent = np.flatnonzero(row), np.ones(len(table), bool)
            test: list[Context] = []
            while len(test) < _LONGEST_TEST:
                left = table[extent][:, columns].sum(axis=0)
                if left.min() == extent.sum():
                    break
                test.append(contexts[columns[left.argmin()]])
                extent = extent & table[:, columns[left.argmin()]]
                offer(tuple(test), extent)

    def _extent(self, test: Test) -> np.ndarray:
        """[pieces]: whether each passes."""
        columns = [self.contexts.index(context) for context in test]
        return np.asarray(self._table[:, columns].all(axis=1))

    def _draw_members(self) -> None:
        """A wrong rule often fails on one rare kind of member, so kinds of rows are drawn alike.

        From an exact model, half are the members that fail in contexts where most others fit. With
        noise those are often errors, so the weight goes to short members instead.
        """
        rows = [row.tobytes() for row in self._table]
        counts = Counter(rows)
        weights = np.array([counts[row] for row in rows]) ** (-1.0 if self.exact else -0.5)
        if not self.exact:
            weights /= [*map(len, self.pieces)]
        pieces, selective = np.array(self.pieces, object), np.argsort(self._table.sum(axis=0))
        for category, test in self.tests.items():
            extent = self._extent(test)
            self.members[category], self.drawn[category] = pieces[extent].tolist(), []
            if extent.any():
                shares = weights[extent] / weights[extent].sum()
                if self.exact:
                    fails = ~self._table[extent]
                    odd = fails @ (1 / fails.sum(axis=0).clip(1) * (fails.mean(axis=0) <= 0.5))
                    shares = (shares + odd / odd.sum()) / 2 if odd.any() else shares
                drawn = self._rng.choice(pieces[extent], _DRAWN_MEMBERS, p=shares)
                self.drawn[category] = drawn.tolist()
                if not self.exact:
                    shared = selective[self._table[extent].all(axis=0)[selective]]
                    others = (self.contexts[c] for c in shared if self.contexts[c] not in test)
                    self._spares[category] = list(islice(others, _SPARE_CONTEXTS))

    def passing(self, category: str, strings: set[str]) -> set[str]:
        """Those that are members. With noise, a member must also fit in a spare context."""
        others = strings.difference(self.pieces)
        for context in self.tests[category]:
            others = self._fit(context, others)
        if spares := self._spares[category]:
            others = set().union(*(self._fit(context, others) for context in spares))
        return others | strings.intersection(self.members[category])

    def _fit(self, context: Context, strings: set[str]) -> set[str]:
        left, right = context
        new = sorted(strings - self._asked[context])
        answers = self.ask([left + string + right for string in new])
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
            made = self.instances(rule[1], members, count if self.exact else 3 * count)
            texts = [*map("".join, made)]
            shortest, parts = min(map(len, texts), default=0), dict(zip(texts, made, strict=True))
            for left, right in self.tests[rule[0]]:
                room = max(self.reach - len(left + right), shortest)
                within = [text for text in texts if len(text) <= room][:count]
                checks.append((rule, (left, right), within, parts))
        strings = [left + text + right for _, (left, right), some, _ in checks for text in some]
        answers, found = iter(self.ask(strings).tolist()), defaultdict(list)
        for rule, context, some, parts in checks:
            own = list(islice(answers, len(some)))
            failing = [text for text, answer in zip(some, own, strict=True) if answer == 0]
            witness = parts[min(failing, key=len)] if failing else ()
            found[rule].append(Trial(len(failing), len(own) - own.count(-1), context, witness))
        return {
            rule: max(some, key=lambda trial: (not trial.passes(self.error), trial.rejected))
            for rule, some in found.items()
        }

"""Labelled sentences as the rest of gramnet takes them, and how some of them are held out.

In order: a sentence, which is text with single spaces; the checks of what Python callers give;
a data set's `LabelSet`; the `Example`; and the splits.
"""

import random
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from gramnet.checks import rows_of
from gramnet.errors import InputError
from gramnet.files import check_unicode, naming
from gramnet.phrasing import counted, some_of
from gramnet.text.labels import (
    MARKED,
    MARKS,
    STARS,
    Name,
    is_number,
    meaning_of,
    meanings_of,
    plain_label,
)

if TYPE_CHECKING:
    from gramnet.automata.machines import Automaton

MAX_SENTENCE_WORDS = 1000
MAX_SYMBOLS = 10_000
MAX_LABELS = 1000
_TALLIED_LABELS = 20  # the most that a description lists
_EMPTY_CELLS = ("", "nan", "<NA>", "NaT")
_CURLY_APOSTROPHE = re.compile(r"(?<=\w)[‘’]|[‘’](?=\w)")


class Listed(str):
    """The text of a sentence that was given as a list. An encoder of symbols reads `symbols`."""

    symbols: tuple[str, ...]


def tidied(text: str) -> str:
    """Return the text with single spaces, composed accents and straight apostrophes."""
    if "\0" in text:
        raise InputError("the sentence holds a NUL character")
    if not text.isascii():
        check_unicode(text, "the sentence")
        text = _CURLY_APOSTROPHE.sub("'", unicodedata.normalize("NFC", text))
        text = text.replace("\ufeff", "").replace("\u200b", "")
    words = text.split(maxsplit=MAX_SENTENCE_WORDS)
    if len(words) > MAX_SENTENCE_WORDS:
        raise InputError(f"the sentence is longer than the limit of {MAX_SENTENCE_WORDS} words")
    return " ".join(words)


def given_texts(sentences: Any, by_characters: bool = False) -> list[str]:
    """`given_text` for each row of a list, an array or a column."""
    rows = rows_of(sentences, "the sentences")
    return [given_text(row, f"sentence {at}", by_characters) for at, row in enumerate(rows, 1)]


def given_text(sentence: Any, place: str, by_characters: bool = False) -> str:
    """From text, or from a sequence of symbols. `place` starts the message of any refusal."""
    with naming(place):
        if isinstance(sentence, str):
            return sentence if isinstance(sentence, Listed) else tidied(sentence)
        if not isinstance(sentence, Iterable) or isinstance(sentence, bytes | Mapping | Set):
            hint = "; is a cell empty?" if sentence is None or isinstance(sentence, float) else ""
            raise InputError(f"expected text or a list of symbols, not {sentence!r:.60}{hint}")
        return listed(rows_of(sentence, "its symbols"), by_characters)


def listed(symbols: Iterable[object], by_characters: bool = False) -> Listed:
    """Each symbol is text without spaces, or a whole number."""
    names = tuple(_symbol(symbol, by_characters) for symbol in symbols)
    text = Listed(tidied(" ".join(names)))
    text.symbols = names
    return text


def _symbol(symbol: object, by_characters: bool) -> str:
    if not isinstance(symbol, str | Integral) or isinstance(symbol, bool):
        raise InputError(f"a symbol is text or a whole number, not {symbol!r:.60}")
    text = str(symbol)
    if text.split() != [text]:
        raise InputError(
            f"the symbol {text!r:.60} is empty or holds a space, which separates symbols"
        )
    if by_characters and len(tidied(text)) > 1:
        raise InputError(f"the symbol {text!r:.60} is not one character, and split is characters")
    return text


def given_labels(labels: Any, count: int) -> list[Name]:
    """One for each of so many sentences, as Python's own values and not NumPy's or torch's."""
    found = [
        label.item() if hasattr(label, "item") else label for label in rows_of(labels, "labels")
    ]
    _check_count(found, "label", count)
    for number, label in enumerate(found, 1):
        if not isinstance(label, Name) or label != label:
            raise InputError(f"label {number} is {label!r:.60}, not text, a number or a boolean")
    return found


def given_items(groups: Any, count: int) -> list[str | None]:
    """From `fit`'s groups. None for a sentence in no group, as an empty cell is."""
    found = [None] * count if groups is None else list(rows_of(groups, "groups"))
    _check_count(found, "group", count)
    return [None if each is None or str(each) in _EMPTY_CELLS else str(each) for each in found]


def _check_count(found: list[Any], noun: str, sentences: int) -> None:
    if len(found) != sentences:
        raise InputError(f"got {counted(sentences, 'sentence')}, but {counted(len(found), noun)}")


@dataclass(frozen=True)
class LabelSet:
    """A classifier's labels. Examples, networks and machines know each by its number here."""

    names: tuple[Name, ...] = (False, True)
    are_good_and_bad: bool = True  # There are then two: the bad one, and the good one.
    # Whether the second label is treated as the good one is: a score is its probability, and it
    # wins among a sentence's encodings. Runs before format 3 do so with any two labels.
    favours_second: bool = True

    @classmethod
    def of(cls, given: Iterable[Name]) -> "LabelSet":
        """Two labels are good and bad if one is a known word, such as `wrong`; 1 and 2 are not."""
        distinct = list(dict.fromkeys(given))
        if len(distinct) > MAX_LABELS:
            raise InputError(f"{len(distinct):,} different labels; the limit is {MAX_LABELS:,}")
        if len({isinstance(name, str) for name in distinct}) > 1:
            raise InputError(f"the labels mix text and numbers: {_listed(distinct)}")
        if len(distinct) != 2:
            return cls(tuple(sorted(distinct)), False, False)
        first, second = meanings_of(distinct)
        if first is not None and first == second:
            raise InputError(f"the labels {_listed(distinct)} mean the same; training needs two")
        is_first_good = first is not False and second is not True
        found = cls.in_order(distinct[::-1] if is_first_good else distinct)
        return replace(found, favours_second=found.are_good_and_bad)

    @classmethod
    def in_order(cls, names: Sequence[Name]) -> "LabelSet":
        """Two labels, as given. They are good and bad only if the bad one comes first."""
        bad, good = meanings_of(names)
        are_known = (bad is False, good is True)
        return cls(tuple(names), all(are_known) if all(map(is_number, names)) else any(are_known))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def titles(self) -> list[str]:
        """What reports and messages call them."""
        if self.are_good_and_bad:
            return ["ungrammatical", "grammatical"]
        return [str(name) for name in self.names]

    @property
    def good(self) -> int | None:
        """The number of the label that means good, if any: `ok` beside `marginal` and `bad`."""
        if self.are_good_and_bad:
            return True
        meanings = [None if is_number(name) else meaning_of(name) for name in self.names]
        return meanings.index(True) if len(self) > 2 and {True, False} <= {*meanings} else None

    @cached_property
    def _numbers(self) -> dict[Name, int]:
        numbers = (False, True) if len(self) == 2 else range(len(self))
        exact = dict(zip(self.names, numbers, strict=True))
        return {plain_label(str(name)): number for name, number in exact.items()} | exact

    def number(self, name: Name, meaning: bool | None = None) -> int:
        """A label in any letter case. Among good and bad, its `meaning` decides if it has one."""
        if self.are_good_and_bad and meaning is not None:
            return meaning
        number = self._numbers.get(name, self._numbers.get(plain_label(str(name))))
        if number is None:
            known = _listed(self.names)
            raise InputError(f"the label {name!r:.60} is not one of training's: {known}")
        return number

    def numbers(self, given: Sequence[Name]) -> list[int]:
        """Each label's `number`. Where training had `good` and `bad`, these may be 1 and 0."""
        meant = zip(given, meanings_of(given), strict=True)
        return [self.number(x, None if x in self._numbers else meaning) for x, meaning in meant]

    def scores(self, chances: np.ndarray) -> np.ndarray:
        """From [sentences, labels] probabilities: the good label's, or else the likeliest's."""
        return chances[:, 1] if self.favours_second else chances.max(axis=1)

    def tally(self, numbers: Iterable[int]) -> str:
        """How many of these have each label, in words."""
        counts = Counter(numbers)
        if self.are_good_and_bad:
            return f"{counts[True]:,} grammatical and {counts[False]:,} ungrammatical"
        shown = [f"{self.names[k]!r} ({n:,})" for k, n in counts.most_common()]
        return f"{counted(len(counts), 'label')}: {some_of(shown, _TALLIED_LABELS)}"


def _listed(names: Sequence[Name]) -> str:
    return some_of([f"{name!r:.40}" for name in names], 8)


@dataclass(frozen=True)
class Example:
    """A sentence with its label. Runs store these fields in this order."""

    text: str
    label: int  # its number in a `LabelSet`; of two labels, False or True
    item: str | None = None  # such as a minimal pair: no split parts the examples of one item
    report_group: str | None = None  # such as a phenomenon, to break test figures down by


@dataclass(frozen=True)
class Corpus:
    """All of a classifier's sentences."""

    train: list[Example]
    validation: list[Example]
    test: list[Example]
    origin: str
    target: "Automaton | None" = None
    closed_alphabet: list[str] = field(default_factory=list)  # a drawn language's symbols
    file_notes: list[str] = field(default_factory=list)  # how each file was read
    labels: LabelSet = field(default_factory=LabelSet)
    target_rules: list[str] = field(default_factory=list)  # a target grammar's, for people


def starting_with(marks: str, texts: Sequence[object]) -> dict[int, re.Match[str]]:
    """The texts that start with one of these marks: each one's index, and its match of `MARKED`.

    If as many texts have such a mark further in, it is a symbol of their language: none is given.
    """
    has_mark = re.compile(f"[{marks}]").search
    parted = {
        index: match
        for index, text in enumerate(texts)
        if isinstance(text, str) and not isinstance(text, Listed) and has_mark(text)
        if (match := MARKED.fullmatch(text)) and match["sentence"].strip()
    }
    judged = {index: match for index, match in parted.items() if has_mark(match["mark"])}
    inner = sum(bool(has_mark(match["sentence"].rstrip("?\"”' "))) for match in parted.values())
    return judged if len(judged) > inner else {}


def without_marks(examples: Sequence[Example], good_label: int | None = True) -> list[Example]:
    """The examples without the `*`, `?`, `#` or `%` that would give a bad sentence's label away.

    A mark that is not much commoner before bad sentences than before good ones is a symbol, and
    stays. Otherwise a star before a good sentence is refused. Where no label means good, all stay.
    """
    found, texts = list(examples), [example.text for example in examples]
    sizes = Counter(example.label == good_label for example in examples)
    for marks in () if good_label is None else (STARS, *MARKS.removeprefix(STARS)):
        judged = starting_with(marks, texts)
        good = [texts[index] for index in judged if examples[index].label == good_label]
        if good and (len(judged) - len(good)) * sizes[True] <= 2 * len(good) * sizes[False]:
            continue
        if good and marks == STARS:
            raise InputError(
                f"{good[0]!r:.80} is labelled good, but has a star as the bad sentences do: "
                "correct its label, or remove the star"
            )
        for index, match in judged.items():
            text = texts[index][: match.start("mark")] + match["sentence"].lstrip()
            found[index] = replace(examples[index], text=text)
    return found


def with_validation(corpus: Corpus, share: float, seed: int) -> Corpus:
    """The corpus, with this share of its training sentences held out."""
    given = with_two_labels(corpus.train, corpus.labels, corpus.origin)
    train, validation = split(given, share, seed)
    if share and not validation:
        raise InputError(f"{corpus.origin}: too few different sentences to hold some out")
    return replace(corpus, train=train, validation=validation)


def with_two_labels(examples: list[Example], labels: LabelSet, origin: str) -> list[Example]:
    """The same examples, which are refused if they all have one label."""
    if lone := lone_label(examples, labels):
        raise InputError(f"{origin}: every sentence is {lone}; training needs two labels or more")
    return examples


def lone_label(examples: Sequence[Example], labels: LabelSet) -> str | None:
    """The examples' label in words, if they have just one."""
    if len(numbers := {example.label for example in examples}) != 1:
        return None
    title = labels.titles[numbers.pop()]
    return title if labels.are_good_and_bad else f"labelled {title!r:.60}"


def split(
    examples: Sequence[Example], share: float, seed: int
) -> tuple[list[Example], list[Example]]:
    """Return (kept, held out), each in the given order, with about `share` of each label held out.

    Items and equal texts stay together. Every label is among those kept. Of two labels, both
    are also held out, whenever the data allow it.
    """
    if share == 0:
        return list(examples), []
    blocks = inseparable_blocks(examples)
    random.Random(seed).shuffle(blocks)
    # The blocks of each label, and under None those with several.
    greatest = max([1, *(example.label for example in examples)])
    strata: dict[int | None, list[list[int]]] = {k: [] for k in [*range(greatest, -1, -1), None]}
    for block in blocks:
        labels = {examples[index].label for index in block}
        strata[labels.pop() if len(labels) == 1 else None].append(block)

    # 1. Each side is given blocks that hold every label: a mixed block, or one of each label.
    *pure, mixed = (stratum[:2] for stratum in strata.values())
    varied = mixed + [[*chain(*one_of_each)] for one_of_each in zip(*pure, strict=False)]
    reserved = sorted(varied[:2], key=len, reverse=True) or blocks[:1]
    placed = {index for block in reserved for index in block}
    held = set(reserved[1]) if len(reserved) == 2 else set()
    # 2. Of each stratum, blocks are held out until it is nearest to its share.
    for stratum in strata.values():
        wanted = sum(len(block) * (share - (block[0] in held)) for block in stratum)
        for block in stratum:
            if block[0] not in placed and (wanted >= len(block) / 2 or not held):
                held.update(block)
                wanted -= len(block)
    # 3. A label that would be lost to training gets a block back.
    kept_labels = {example.label for index, example in enumerate(examples) if index not in held}
    for block in blocks:
        if not (labels := {examples[index].label for index in block}) <= kept_labels:
            held.difference_update(block)
            kept_labels |= labels
    return _parted(examples, held)


def fold_of(
    examples: Sequence[Example], folds: int, fold: int, seed: int
) -> tuple[list[Example], list[Example]]:
    """Return (the rest, this fold). The folds share the labels evenly, and part no item."""
    blocks = inseparable_blocks(examples)
    if len(blocks) < folds:
        few = counted(len(blocks), "sentence or pair", "sentences or pairs")
        raise InputError(f"data.folds={folds}: the data have only {few}")
    random.Random(seed).shuffle(blocks)
    blocks.sort(key=lambda block: sorted({examples[index].label for index in block}))
    held = {index for block in blocks[fold::folds] for index in block}
    return _parted(examples, held)


def _parted(examples: Sequence[Example], held: set[int]) -> tuple[list[Example], list[Example]]:
    return (
        [example for index, example in enumerate(examples) if index not in held],
        [example for index, example in enumerate(examples) if index in held],
    )


def inseparable_blocks(examples: Sequence[Example]) -> list[list[int]]:
    """Return the indices of examples that are linked by a chain of equal texts or items."""
    texts = DisjointSet(example.text for example in examples)
    first_of_item: dict[str, str] = {}
    for example in examples:
        if example.item is not None:
            texts.merge(first_of_item.setdefault(example.item, example.text), example.text)
    blocks = defaultdict(list)
    for index, example in enumerate(examples):
        blocks[texts[example.text]].append(index)
    return list(blocks.values())

"""Labelled sentences: what a star before one means, and how some sentences are held out."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING

from scipy.cluster.hierarchy import DisjointSet

from gramnet.errors import InputError
from gramnet.phrasing import counted
from gramnet.text.labels import STARS, LabelSet
from gramnet.text.sentences import Listed

if TYPE_CHECKING:
    from gramnet.automata.machines import Automaton

MAX_SYMBOLS = 10_000

MARKS = f"{STARS}?#%"  # what a linguist puts before a sentence that is bad, or doubtful
_LETTER = "(?:[a-z]|[ivx]{2,5})['′’]*"
# A bullet; an example's number, as in "(12) a.", "(2.3b)", "7." or "(ii)"; then its judgement.
MARKED = re.compile(
    r"[\s\ufeff\u200b\u200e]*+(?:[-•]\s+)?"
    rf"(?P<number>(?:\(?\d+(?:\.\d+)*[a-z]?['′’]*[.)](?:\s+(?=\D)|(?=[{MARKS}]*[^\W\d])))?"
    rf"(?:(?:\({_LETTER}\)|{_LETTER}[.)])\s+)?)"
    rf"(?P<mark>[{MARKS}]*)(?P<sentence>.*)",
    re.DOTALL,
)

_KEPT_SHORT_SHARE, _KEPT_SHORT = 0.2, 3  # of a label's distinct drawn strings


@dataclass(frozen=True)
class Example:
    """Examples of one `group`, such as a minimal pair, never straddle a split."""

    text: str
    label: int  # its number in a `LabelSet`; of two labels, False or True
    group: str | None = None
    category: str | None = None  # such as a phenomenon, to break test figures down by


@dataclass(frozen=True)
class Corpus:
    """All of a classifier's sentences."""

    train: list[Example]
    validation: list[Example]
    test: list[Example]
    origin: str
    target: "Automaton | None" = None
    closed_alphabet: list[str] = field(default_factory=list)  # a drawn language's symbols
    readings: list[str] = field(default_factory=list)  # how each file was read
    labels: LabelSet = field(default_factory=LabelSet)
    target_rules: list[str] = field(default_factory=list)  # a target grammar's, for people


def starting_with(marks: str, texts: Sequence[object]) -> dict[int, re.Match[str]]:
    """By their indices, the texts that one of these marks judges, parted by `MARKED`.

    There are none if as many texts hold such a mark further in: it is then a symbol.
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

    Groups and equal texts stay together. Every label is among those kept. Of two labels, both
    are also held out, whenever the data allow it.
    """
    if not 0 <= share < 1:
        raise InputError(f"the share to hold out must be at least 0 and under 1, not {share}")
    if share == 0:
        return list(examples), []
    blocks = inseparable_blocks(examples)
    random.Random(seed).shuffle(blocks)
    greatest = max([1, *(example.label for example in examples)])
    strata: dict[int | None, list[list[int]]] = {k: [] for k in [*range(greatest, -1, -1), None]}
    for block in blocks:
        labels = {examples[index].label for index in block}
        strata[labels.pop() if len(labels) == 1 else None].append(block)

    # Each side is first given a set of blocks with all labels in it; the larger set is kept.
    *pure, mixed = (stratum[:2] for stratum in strata.values())
    varied = mixed + [[*chain(*one_of_each)] for one_of_each in zip(*pure, strict=False)]
    reserved = sorted(varied[:2], key=len, reverse=True) or blocks[:1]
    placed = {index for block in reserved for index in block}
    held = set(reserved[1]) if len(reserved) == 2 else set()
    for stratum in strata.values():
        wanted = sum(len(block) * (share - (block[0] in held)) for block in stratum)
        for block in stratum:
            if block[0] not in placed and (wanted >= len(block) / 2 or not held):
                held.update(block)
                wanted -= len(block)
    kept_labels = {example.label for index, example in enumerate(examples) if index not in held}
    for block in blocks:
        if not (labels := {examples[index].label for index in block}) <= kept_labels:
            held.difference_update(block)
            kept_labels |= labels
    return _parted(examples, held)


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
    return _parted(drawn, {index for index, example in enumerate(drawn) if example.text in held})


def fold_of(
    examples: Sequence[Example], folds: int, fold: int, seed: int
) -> tuple[list[Example], list[Example]]:
    """Return (the rest, this fold). The folds share the labels evenly, and part no group."""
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
    """Return the indices of examples that are linked by a chain of equal texts or groups."""
    texts = DisjointSet(example.text for example in examples)
    first_of_group: dict[str, str] = {}
    for example in examples:
        if example.group is not None:
            texts.merge(first_of_group.setdefault(example.group, example.text), example.text)
    blocks = defaultdict(list)
    for index, example in enumerate(examples):
        blocks[texts[example.text]].append(index)
    return list(blocks.values())

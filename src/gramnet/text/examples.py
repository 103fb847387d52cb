"""Labelled sentences: what a label means, and how some sentences are held out."""

import random
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from scipy.cluster.hierarchy import DisjointSet

from gramnet.errors import InputError
from gramnet.plurals import counted
from gramnet.text.sentences import MAX_SENTENCE_WORDS as MAX_SENTENCE_WORDS  # MOVED

MAX_SYMBOLS = 10_000

# The one vocabulary of labels, for files and for Python. Case doesn't matter, and a hyphen or an
# underscore counts as a space. A spreadsheet may write 1 as 1.0, 1,00 or 1.0e+00.
_DECIMALS = r"([.,]0+)?(e[+-]?0+)?"
_GOOD_WORDS = "grammatical|acceptable|accept(ed)?|correct|valid|well ?formed|good|ok(ay)?"
_GOOD = re.compile(rf"1{_DECIMALS}|true|yes|y|\+|pos(itive)?|{_GOOD_WORDS}")
_BAD = re.compile(
    rf"0{_DECIMALS}|false|no|n|-|\*|neg(ative)?|(un|in|non|not) ?({_GOOD_WORDS})"
    r"|reject(ed)?|wrong|(ill|mal) ?formed|bad"
)
_KEPT_SHORT_SHARE, _KEPT_SHORT = 0.2, 3  # of a label's distinct drawn strings


@dataclass(frozen=True)
class Example:
    """Examples of one `group`, such as a minimal pair, never straddle a split."""

    text: str
    label: bool
    group: str | None = None
    category: str | None = None  # such as a phenomenon, to break test figures down by


def meaning_of(label: object) -> bool | None:
    """True for a label that means grammatical, False for its opposite, and None for any other."""
    return _meaning_of_word(str(label))


@lru_cache(maxsize=1024)  # A file has many rows, and few labels.
def _meaning_of_word(word: str) -> bool | None:
    word = unicodedata.normalize("NFKC", word).strip().lower()
    word = re.sub(r"(?<=[a-z])[-_ ]+(?=[a-z])", " ", word)
    return True if _GOOD.fullmatch(word) else False if _BAD.fullmatch(word) else None


def split(
    examples: Sequence[Example], share: float, seed: int
) -> tuple[list[Example], list[Example]]:
    """Return (kept, held out), each in the given order, with about `share` of each label held out.

    Groups and equal texts stay together. Both sides get both labels whenever the data allow it.
    """
    if not 0 <= share < 1:
        raise InputError(f"the share to hold out must be at least 0 and under 1, not {share}")
    if share == 0:
        return list(examples), []
    blocks = inseparable_blocks(examples)
    random.Random(seed).shuffle(blocks)
    strata: dict[bool | None, list[list[int]]] = {True: [], False: [], None: []}
    for block in blocks:
        labels = {examples[index].label for index in block}
        strata[labels.pop() if len(labels) == 1 else None].append(block)

    # Each side is first given a set of blocks with both labels in it; the larger set is kept.
    with_both = strata[None][:2] + [
        good + bad for good, bad in zip(strata[True][:2], strata[False][:2], strict=False)
    ]
    reserved = sorted(with_both[:2], key=len, reverse=True) or blocks[:1]
    placed = {index for block in reserved for index in block}
    held = set(reserved[1]) if len(reserved) == 2 else set()
    for stratum in strata.values():
        wanted = sum(len(block) * (share - (block[0] in held)) for block in stratum)
        for block in stratum:
            if block[0] not in placed and (wanted >= len(block) / 2 or not held):
                held.update(block)
                wanted -= len(block)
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

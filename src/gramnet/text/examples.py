"""A labelled sentence, and holding some of them out."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from gramnet.errors import InputError
from gramnet.plurals import counted

MAX_SENTENCE_WORDS = 1000
MAX_SYMBOLS = 10_000


@dataclass(frozen=True)
class Example:
    """Examples of one `group`, such as a minimal pair, never straddle a split."""

    text: str
    label: bool
    group: str | None = None
    category: str | None = None  # such as a phenomenon, to break test figures down by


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

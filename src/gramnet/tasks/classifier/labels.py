"""A caller's labels and groups, and which of the two labels means "grammatical"."""

import re
from typing import Any

from gramnet.checks import rows_of
from gramnet.errors import InputError
from gramnet.plurals import counted
from gramnet.text.examples import meanings_of

GivenLabel = bool | int | float | str
_EMPTY_CELLS = ("", "nan", "<NA>", "NaT")


def given_labels(labels: Any, count: int) -> list[GivenLabel]:
    found = [
        label.item() if hasattr(label, "item") else label for label in rows_of(labels, "labels")
    ]
    _check_count(found, "label", count)
    for number, label in enumerate(found, 1):
        if not isinstance(label, GivenLabel) or label != label:
            raise InputError(f"label {number} is {label!r:.60}, not text, a number or a boolean")
    return found


def given_groups(groups: Any, count: int) -> list[str | None]:
    """None for a sentence in no group, as an empty cell is."""
    found = [None] * count if groups is None else list(rows_of(groups, "groups"))
    _check_count(found, "group", count)
    return [None if each is None or str(each) in _EMPTY_CELLS else str(each) for each in found]


def _check_count(found: list[Any], noun: str, sentences: int) -> None:
    if len(found) != sentences:
        raise InputError(f"got {counted(sentences, 'sentence')}, but {counted(len(found), noun)}")


def bad_and_good(labels: list[GivenLabel]) -> tuple[GivenLabel, GivenLabel]:
    """Return the two labels, with the one that means grammatical last.

    One known word settles both. Other labels, such as "spam" and "ham" or 1 and 2, mean neither:
    the first sentence's comes last, and `has_meaning` is false.
    """
    distinct = list(dict.fromkeys(labels))
    if len(distinct) != 2 or isinstance(distinct[0], str) != isinstance(distinct[1], str):
        shown = ", ".join(map(repr, distinct[:5])) + ", ..." * (len(distinct) > 5)
        raise InputError(f"training needs exactly two labels, of one type; these are: {shown}")
    first, second = distinct
    meanings = meanings_of(distinct)
    if meanings[0] is not None and meanings[0] == meanings[1]:
        raise InputError(
            f"the labels {first!r} and {second!r} mean the same; training needs both kinds"
        )
    is_first_good = meanings[0] is not False and meanings[1] is not True
    return (second, first) if is_first_good else (first, second)


def has_meaning(names: tuple[GivenLabel, GivenLabel]) -> bool:
    """Whether the first label means ungrammatical, and the second grammatical.

    A run of gramnet 0.2 may have them the other way round.
    """
    bad, good = meanings_of(names)
    is_known = (bad is False, good is True)
    return all(is_known) if all(map(_is_number, names)) else any(is_known)


def refuse_without_meaning(names: tuple[GivenLabel, GivenLabel]) -> None:
    """For an answer that depends on which label is good, as what an automaton accepts does."""
    if not has_meaning(names):
        raise InputError(
            f"the labels {names[0]!r} and {names[1]!r} don't say which sentences an automaton "
            f"should accept: fit on True and False, as in labels == {names[1]!r}"
        )


def _is_number(label: GivenLabel) -> bool:
    return not isinstance(label, str) or bool(re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", label))


def truth(labels: list[GivenLabel], names: tuple[GivenLabel, GivenLabel]) -> list[bool]:
    """Whether each label is the grammatical one."""
    usual = meanings_of(labels) if has_meaning(names) else [None] * len(labels)
    meanings = [x == names[1] if x in names else own for x, own in zip(labels, usual, strict=True)]
    if None in meanings:
        wrong = labels[meanings.index(None)]
        raise InputError(f"the label {wrong!r:.60} is neither {names[0]!r} nor {names[1]!r}")
    return list(map(bool, meanings))

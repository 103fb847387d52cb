"""A caller's labels and groups, and which of the two labels means "grammatical"."""

import warnings
from typing import Any

import numpy as np

from gramnet.checks import rows_of
from gramnet.errors import InputError
from gramnet.plurals import counted
from gramnet.text.fields import as_label

Label = bool | int | float | str
_EMPTY_CELLS = ("nan", "<NA>", "NaT")


def given_labels(labels: Any, count: int) -> list[Label]:
    is_one_column = isinstance(labels, np.ndarray) and labels.shape[1:] == (1,)
    labels = labels[:, 0] if is_one_column else labels
    found = [
        label.item() if hasattr(label, "item") else label for label in rows_of(labels, "labels")
    ]
    _check_count(found, "label", count)
    for number, label in enumerate(found, 1):
        if not isinstance(label, Label) or label != label:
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


def bad_and_good(labels: list[Label]) -> tuple[Label, Label]:
    """As in files where the labels say which is which; else, as in scikit-learn, by their order."""
    distinct = list(dict.fromkeys(labels))
    if len(distinct) != 2 or isinstance(distinct[0], str) != isinstance(distinct[1], str):
        shown = ", ".join(map(repr, distinct[:5])) + ", ..." * (len(distinct) > 5)
        raise InputError(f"training needs exactly two labels, of one type; these are: {shown}")
    low, high = sorted(distinct)
    meanings = as_label(low), as_label(high)
    if meanings[0] is not None and meanings[0] == meanings[1]:
        raise InputError(
            f"the labels {low!r} and {high!r} mean the same; training needs both kinds"
        )
    if None not in meanings:
        return (high, low) if meanings[0] else (low, high)
    if isinstance(low, str) and (low, high) != ("bad", "good"):
        warnings.warn(f"{high!r} is taken as the grammatical label", stacklevel=3)
    return low, high


def truth(labels: list[Label], names: tuple[Label, Label]) -> list[bool]:
    """Whether each label is the grammatical one."""
    meanings = [label == names[1] if label in names else as_label(label) for label in labels]
    if None in meanings:
        wrong = labels[meanings.index(None)]
        raise InputError(f"the label {wrong!r:.60} is neither {names[0]!r} nor {names[1]!r}")
    return list(map(bool, meanings))

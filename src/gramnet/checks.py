"""Checks of a Python caller's arguments. Each names the argument that it refuses."""

import math
import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any

import numpy as np

from gramnet.errors import InputError


def whole_number(value: Any, name: str, least: float = -math.inf) -> int:
    """Python's or NumPy's, or a tensor that holds one."""
    try:
        number = None if isinstance(value, bool | np.bool_) else operator.index(value)
    except TypeError:
        number = None
    if number is None:
        raise InputError(f"{name} must be a whole number, not {value!r:.60}")
    if number < least:
        raise InputError(f"{name} must be at least {least}")
    return number


def rows_of(values: Any, name: str, *, any_order: bool = False) -> Iterable[Any]:
    """The rows of a list, an array or a table's one column. An iterator is left unread.

    With `any_order`, a set will do, and so will a dict's keys.
    """
    if hasattr(values, "columns"):  # A data frame would give its columns' names.
        if len(values.columns) != 1:
            raise InputError(f"{name}: give one column of the table, not {len(values.columns)}")
        values = values[values.columns[0]]
    has_rows = isinstance(values, Iterable) or hasattr(values, "__getitem__")
    is_single = isinstance(values, str | bytes) or getattr(values, "ndim", 1) == 0
    if not has_rows or is_single or (isinstance(values, Mapping | Set) and not any_order):
        raise InputError(f"{name}: expected a list, an array or a column, not {values!r:.60}")
    if not hasattr(values, "tolist"):
        return values
    is_column = getattr(values, "shape", ())[1:] == (1,)  # as scikit-learn's tools pass one
    return [cell for (cell,) in values.tolist()] if is_column else values.tolist()


def in_order(items: Any, name: str) -> tuple[Any, ...]:
    """The items as a tuple. A set's order changes from run to run, and so would the meaning."""
    if isinstance(items, set | frozenset) and len(items) > 1:
        raise InputError(f"{name} must be in an order, and a set has none: pass a list")
    try:
        return tuple(items)
    except TypeError as error:
        raise InputError(f"{name} must be a sequence, not {type(items).__name__}") from error


def check_distinct(items: Iterable[Hashable], holder: str) -> None:
    item, count = Counter(items).most_common(1)[0]
    if count > 1:
        raise InputError(f"{holder} {item!r} more than once")


def as_array(values: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"the rows of {name} differ in length") from error
    except (TypeError, RuntimeError) as error:  # Such as a tensor that is on another device.
        raise InputError(f"{name} cannot be read as an array: {error}") from error

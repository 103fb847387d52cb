"""Checks of a Python caller's arguments. Each names the argument that it refuses."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

import numpy as np

from gramnet.errors import InputError


def whole_number(value: object, name: str, least: float = -math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r:.60}")
    if int(value) < least:
        raise InputError(f"{name} must be at least {least}")
    return int(value)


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

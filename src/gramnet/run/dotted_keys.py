"""Nested settings under the dotted keys that override them."""

from collections.abc import Mapping
from typing import Any


def dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat.update({f"{key}.{inner}": found for inner, found in dotted(value).items()})
        else:
            flat[key] = value
    return flat


def spelled(value: object) -> str:
    """A setting's value, as on the command line."""
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)

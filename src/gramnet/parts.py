"""The parts that a user can replace: a cell, an optimiser, a schedule, a callback, a logger.

A part is the short name of one of ours, a mapping with a `_target_`, or in Python a class or a
partial. Checking and storing a part imports nothing; only `maker_of` does.
"""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import JsonValue, PlainSerializer, PlainValidator, TypeAdapter, ValidationError

from gramnet.errors import InputError

TARGET = "_target_"
_PLAIN_VALUE: TypeAdapter[JsonValue] = TypeAdapter(JsonValue)


def one_of(names: Collection[str]) -> PlainValidator:
    """For a field of the type `Annotated[Part, one_of(names)]`."""

    def check(part: object) -> object:
        is_named = isinstance(part, str) and part in names
        if is_named or (isinstance(part, Mapping) and isinstance(part.get(TARGET), str)):
            return dict(part) if isinstance(part, Mapping) else part
        if isinstance(part, partial) and part.args:
            raise ValueError("a partial may set keywords only")
        if isinstance(part, type | partial) or hasattr(part, "__qualname__"):
            return part
        choices = f"choose from {', '.join(names)}, or " if names else ""
        raise ValueError(f"{choices}name a class with {TARGET} (in Python: give the class)")

    return PlainValidator(check)


def described(part: Any) -> Any:
    """The part as a run's folder stores it."""
    if isinstance(part, partial):
        return described(part.func) | {key: described(v) for key, v in part.keywords.items()}
    if isinstance(part, np.generic):
        return part.item()
    if hasattr(part, "__qualname__"):
        # A function of torch's, such as torch.tanh, is found under its short name alone.
        is_short = getattr(sys.modules.get(part.__module__), part.__name__, None) is part
        name = part.__name__ if is_short else part.__qualname__
        return {TARGET: f"{part.__module__}.{name}", "_partial_": True}
    try:
        return _PLAIN_VALUE.validate_python(list(part) if isinstance(part, tuple) else part)
    except ValidationError:
        return {TARGET: f"<{type(part).__name__}>"}  # No import finds this, so it can't be saved.


Part = Annotated[Any, PlainSerializer(described, when_used="json")]


def targets(value: object) -> Iterator[str]:
    """Every name in some settings that instantiating them would import."""
    if isinstance(value, Mapping):
        if TARGET in value:
            yield str(value[TARGET])
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from targets(item)


def maker_of(part: Any, ours: Mapping[str, Callable[..., Any]]) -> Callable[..., Any]:
    """What makes the part, given the arguments that its settings leave open."""
    if isinstance(part, str):
        return ours[part]
    if not isinstance(part, Mapping):
        return part
    from hydra.errors import InstantiationException
    from hydra.utils import instantiate

    try:
        return instantiate(part, _partial_=True, _convert_="all")
    except InstantiationException as error:
        cause = " ".join(str(error.__cause__ or error).split())
        where = "; its module must be installed, or in the working folder or the --config-dir"
        hint = where * ("No module" in cause)
        raise InputError(f"{TARGET}={part[TARGET]}: {cause}{hint}") from error


def made(maker: Callable[..., Any], key: str, *arguments: Any, **defaults: Any) -> Any:
    """Call the maker. Its own settings come before these `defaults`."""
    try:
        return maker(*arguments, **(defaults | getattr(maker, "keywords", {})))
    except (TypeError, ValueError) as error:
        hint = "; set training.weight_decay=0" if "weight_decay" in str(error) else ""
        raise InputError(f"{key}: it could not be made: {error}{hint}") from error

"""Checked settings: their kinds of value, the wording of their faults, and their dotted keys."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from gramnet.errors import InputError


class Section(BaseModel):
    """A part of the config. A key that it doesn't declare is refused.

    `conf/` holds the defaults. A key has one here only if some experiment or stored run lacks it.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _takes_no_boolean_for_a_number(cls, given: Any, validate: Any) -> Any:
        value = validate(given)
        if isinstance(given, bool) and not isinstance(value, bool):
            raise ValueError("expected a number")
        return value


def _as_text(value: object) -> object:
    if value == "":
        raise ValueError("the value is empty; is a shell variable unset?")
    return str(value) if type(value) is int or hasattr(value, "__fspath__") else value


Text = Annotated[str, BeforeValidator(_as_text)]
# Past this, sums overflow in single precision.
Positive = Annotated[float, Field(gt=0, le=1e30)]
NonNegative = Annotated[float, Field(ge=0, le=1e30)]
Share = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(ge=1, le=4096)]

Checked = TypeVar("Checked", bound=Section)


def checked(kind: type[Checked], values: dict[str, Any]) -> Checked:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise InputError(f"unknown key {key}") from error
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "less_than_equal":  # Its own message spells 1e30 out.
            cause = f"the limit is {first['ctx']['le']:,.10g}"
        if isinstance(first["input"], dict):
            raise InputError(f"{key}: {cause}" if key else cause) from error
        raise InputError(f"{key}={first['input']}: {cause}") from error


def dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings under the keys that override them, such as `model.units`."""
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

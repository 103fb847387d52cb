"""From Hydra's config to checked settings."""

from typing import Any, Literal, TypeVar

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gramnet.errors import InputError


class Section(BaseModel):
    """A part of the config. A key that it doesn't declare is refused."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class RunSettings(Section):
    """The keys of `conf/train.yaml`, which every experiment has."""

    name: str
    task: str
    seed: int = Field(ge=0, lt=2**32)
    device: Literal["auto", "cpu", "cuda"]
    backend: Literal["auto", "torch"] = "auto"
    from_run: str | None
    resume: str | None

    def torch_device(self) -> torch.device:
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("device=cuda: torch finds no CUDA device; use device=auto or cpu")
        use_cuda = self.device != "cpu" and torch.cuda.is_available()
        return torch.device("cuda" if use_cuda else "cpu")


Settings = TypeVar("Settings", bound=RunSettings)


def checked(kind: type[Settings], config: dict[str, Any]) -> Settings:
    try:
        return kind.model_validate(config)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            raise InputError(f"unknown key {key}") from error
        cause = first["msg"].removeprefix("Value error, ")
        if isinstance(first["input"], dict):
            raise InputError(f"{key}: {cause}" if key else cause) from error
        raise InputError(f"{key}={first['input']}: {cause}") from error

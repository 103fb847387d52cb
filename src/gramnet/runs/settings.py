"""The keys that every run has, and those of every run that trains a network."""

from typing import Annotated, Any, Literal

import torch
from pydantic import Field, field_validator

from gramnet.errors import InputError
from gramnet.parts import TARGET, Part, one_of
from gramnet.sections import Section, Text
from gramnet.training.recipe import Recipe
from gramnet.training.trainer_options import TrainerOptions

SMALL_UNITS = 128


class RunSettings(Section):
    """The keys of `conf/train.yaml`."""

    name: Text
    task: str
    seed: int = Field(ge=0, lt=2**32)
    device: Literal["auto", "cpu", "cuda"]
    backend: Literal["auto", "torch"] = "auto"
    from_run: Text | None
    resume: Text | None
    trust: bool = Field(False, exclude=True)  # A stored run has no say in this.

    def torch_device(self) -> torch.device:
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("device=cuda: torch finds no CUDA device; use device=auto or cpu")
        use_cuda = self.device != "cpu" and torch.cuda.is_available()
        return torch.device("cuda" if use_cuda else "cpu")


class TrainedSettings(RunSettings):
    """A subclass narrows `model` and `training`, and adds `data` and any other section."""

    model: Any
    training: Recipe
    trainer: TrainerOptions = TrainerOptions()
    callbacks: dict[str, Annotated[Part, one_of(())]] = Field({})
    logger: dict[str, Annotated[Part, one_of(())]] = Field({}, exclude=True)

    @field_validator("callbacks", "logger", mode="before")
    @classmethod
    def _by_name(cls, parts: Any) -> Any:
        """One part alone, or a list of them, may stand for a mapping."""
        parts = [parts] if isinstance(parts, dict) and TARGET in parts else parts or {}
        parts = dict(enumerate(parts)) if isinstance(parts, list) else parts
        is_mapping = isinstance(parts, dict)
        return {str(k): part for k, part in parts.items() if part} if is_mapping else parts

    @property
    def is_small(self) -> bool:
        """A small network runs on one thread: more gain nothing, and would change its rounding."""
        return False

    def torch_device(self) -> torch.device:
        device = super().torch_device()
        if device.type == "cuda" and self.training.processes > torch.cuda.device_count():
            raise InputError("training.processes is more than the number of GPUs; try device=cpu")
        return device

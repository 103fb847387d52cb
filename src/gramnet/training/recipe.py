"""A network's shape and the way it is trained: the `model` and `training` config sections."""

from typing import Annotated, Literal

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)
from pydantic.dataclasses import dataclass

Width = Annotated[int, Field(ge=1, le=4096)]
_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True, config=_STRICT)
class Architecture:
    """The defaults are those of Roa and Nino 2003."""

    cell: Literal["elman", "gru", "lstm"] = "elman"
    activation: Literal["logistic", "tanh"] = "logistic"
    units: Width = 20
    embedding: Width = 32  # the width of a symbol's vector, where the input is symbols
    init_range: PositiveFloat | None = 2.0  # weights uniform in [-r, r]; None suits tanh


@dataclass(frozen=True, config=_STRICT)
class Recipe:
    """The defaults are those of Roa and Nino 2003. `docs/configuration.md` explains each."""

    loss: Literal["squared", "cross_entropy"] = "squared"
    optimizer: Literal["sgd", "adamw"] = "sgd"
    learning_rate: PositiveFloat = 0.2
    schedule: Literal["search_then_converge", "cooldown"] = "search_then_converge"
    tau: PositiveFloat = 500.0
    epochs: PositiveInt | None = 4000
    updates: PositiveInt = 4000  # sets the epochs, where those are None
    batch_size: PositiveInt = 1
    bptt: Literal["epochwise", "truncated"] = "epochwise"
    h: PositiveInt = 4
    h_prime: PositiveInt = 2
    kernel: bool = True
    weight_decay: NonNegativeFloat = 0.0
    clip: PositiveFloat | None = None
    balance: bool = False
    noise: NonNegativeFloat = 0.0
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    hint_weight: NonNegativeFloat = 0.0
    attempts: PositiveInt = 1
    patience: PositiveInt = 15
    teacher: bool = False
    processes: PositiveInt = 1

    def __post_init__(self) -> None:
        if self.bptt == "truncated" and self.h_prime > self.h:
            raise ValueError("truncated BPTT(h, h') needs h_prime to be at most h")
        if self.processes > self.batch_size:
            raise ValueError("processes share each mini-batch, so batch_size must be as large")


def fits_the_kernel(architecture: Architecture, recipe: Recipe) -> bool:
    """Whether this is the paper's network under plain per-sentence SGD, with the kernel wanted."""
    extras = (recipe.weight_decay, recipe.clip, recipe.balance, recipe.noise, recipe.dropout)
    return (
        (architecture.cell, architecture.activation) == ("elman", "logistic")
        and (recipe.loss, recipe.optimizer, recipe.batch_size) == ("squared", "sgd", 1)
        and recipe.kernel
        and not any(extras)
    )

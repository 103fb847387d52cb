"""The `training` section of the config. `docs/configuration.md` explains each key."""

import math
from typing import Annotated, ClassVar, Literal, Self

from pydantic import PositiveInt, model_validator

from gramnet.nn.network import Architecture
from gramnet.parts import Part, one_of
from gramnet.run.training.optimisers import OPTIMIZERS, SCHEDULES
from gramnet.sections import NonNegative, Positive, Section, Share

_ROUND_UPDATES = 100
_FORMAT_1_ROUND_UPDATES = 40_000  # on the kernel
_MOST_EPOCHS = 300  # where `epochs` is null


class Recipe(Section):
    """What the training loop needs, whatever it trains."""

    fewest_epochs: ClassVar[int] = 8  # where `epochs` is null

    optimizer: Annotated[Part, one_of(OPTIMIZERS)]
    learning_rate: Positive
    weight_decay: NonNegative
    clip: Positive | None
    schedule: Annotated[Part, one_of(SCHEDULES)]
    tau: Positive = 500.0
    epochs: PositiveInt | None
    updates: PositiveInt = 4000  # sets the epochs, where those are None
    batch_size: PositiveInt
    patience: PositiveInt
    processes: PositiveInt

    @model_validator(mode="after")
    def _has_work_for_each_process(self) -> Self:
        if self.processes > self.batch_size:
            raise ValueError("processes share each mini-batch, so batch_size must be as large")
        return self

    def batches(self, examples: int) -> int:
        return max(1, examples // self.batch_size)

    def round_epochs(self, examples: int, updates: int = _ROUND_UPDATES) -> int:
        """A round is the fewest whole epochs that reach this many updates."""
        return math.ceil(updates / self.batches(examples))

    def attempt_epochs(self, examples: int) -> int:
        enough = self.round_epochs(examples, self.updates)
        return self.epochs or min(max(enough, self.fewest_epochs), _MOST_EPOCHS)


class ClassifierRecipe(Recipe):
    loss: Literal["squared", "cross_entropy"]
    bptt: Literal["epochwise", "truncated"]
    h: PositiveInt
    h_prime: PositiveInt
    kernel: bool
    balance: bool
    noise: NonNegative
    dropout: Share
    hint_weight: NonNegative
    attempts: PositiveInt
    teacher: bool

    @model_validator(mode="after")
    def _truncates_within_reach(self) -> Self:
        if self.bptt == "truncated" and self.h_prime > self.h:
            raise ValueError("truncated BPTT(h, h') needs h_prime to be at most h")
        return self

    def rounds_in_one_of_format_1(self, examples: int) -> int:
        """Runs of format 1 counted the kernel's patience in longer rounds."""
        return self.round_epochs(examples, _FORMAT_1_ROUND_UPDATES) // self.round_epochs(examples)

    def fits_the_kernel(self, architecture: Architecture) -> bool:
        """Whether this is the paper's network under per-sentence SGD, with the kernel wanted."""
        extras = (self.weight_decay, self.clip, self.balance, self.noise, self.dropout)
        return (
            (architecture.cell, architecture.activation) == ("elman", "logistic")
            and (self.loss, self.optimizer, self.batch_size) == ("squared", "sgd", 1)
            and self.kernel
            and not any(extras)
        )

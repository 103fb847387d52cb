"""How a network is to be trained: the `training` and `trainer` sections of the config.

Each estimator's docstring explains its keys. Opening a run reads these sections, so this module
doesn't import Lightning, which is slow to load.
"""

import inspect
import math
from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import PositiveInt, field_validator, model_validator
from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from gramnet.errors import InputError
from gramnet.parts import Part, made, maker_of, one_of
from gramnet.sections import NonNegative, Positive, Section

_ROUND_UPDATES = 100
_MOST_EPOCHS = 300  # where `epochs` is null
_OPTIMIZERS: dict[str, Any] = {"sgd": partial(SGD, fused=True), "adamw": partial(AdamW, fused=True)}


class SearchThenConverge(LRScheduler):
    """The paper's schedule: η(t) = η₀ / (1 + t / τ), with t in epochs."""

    def __init__(self, optimizer: Optimizer, tau: float):
        self.tau = tau
        super().__init__(optimizer)

    def get_lr(self) -> list[float | Tensor]:
        return [rate / (1 + self.last_epoch / self.tau) for rate in self.base_lrs]


def cooldown(optimizer: Optimizer, epochs: int) -> LRScheduler:
    """Keep the first rate for half of the epochs, then lower it in a straight line."""
    return LambdaLR(optimizer, lambda epoch: min(1.0, 0.02 + 2 * (1 - epoch / epochs)))


class TrainingSection(Section):
    """The keys of the `training` section that every task has."""

    fewest_epochs: ClassVar[int] = 8  # where `epochs` is null

    optimizer: Annotated[Part, one_of(_OPTIMIZERS)]
    learning_rate: Positive
    weight_decay: NonNegative
    clip: Positive | None
    schedule: Annotated[Part, one_of(("search_then_converge", "cooldown"))]
    tau: Positive = 500.0
    epochs: PositiveInt | None
    updates: PositiveInt = 4000  # sets the epochs, where those are None
    batch_size: PositiveInt
    patience: PositiveInt  # in rounds
    processes: PositiveInt

    @model_validator(mode="after")
    def _has_work_for_each_process(self) -> Self:
        if self.processes > self.batch_size:
            raise ValueError("processes share each mini-batch, so batch_size must be as large")
        return self

    def batches(self, examples: int) -> int:
        """The batches of one epoch. Examples that are left over are spread among them."""
        return max(1, examples // self.batch_size)

    def round_epochs(self, examples: int, updates: int = _ROUND_UPDATES) -> int:
        """The fewest whole epochs that make this many updates: by default, those of a round."""
        return math.ceil(updates / self.batches(examples))

    def attempt_epochs(self, examples: int) -> int:
        """The most epochs from one set of first weights."""
        enough = self.round_epochs(examples, self.updates)
        return self.epochs or min(max(enough, self.fewest_epochs), _MOST_EPOCHS)

    def new_optimizer(self, parameters: Iterable[Tensor]) -> Optimizer:
        maker, options = maker_of(self.optimizer, _OPTIMIZERS), {"lr": self.learning_rate}
        # Some optimisers decay by default, so they must be told of a decay of 0 too.
        if self.weight_decay or "weight_decay" in inspect.signature(maker).parameters:
            options["weight_decay"] = self.weight_decay
        optimizer = made(maker, "training.optimizer", parameters, **options)
        if not isinstance(optimizer, Optimizer):
            raise InputError("training.optimizer: expected a torch optimiser")
        return optimizer

    def new_schedule(self, optimizer: Optimizer, epochs: int) -> LRScheduler:
        """The learning rate's schedule, which steps once an epoch."""
        ours: dict[str, Any] = {
            "search_then_converge": partial(SearchThenConverge, tau=self.tau),
            "cooldown": partial(cooldown, epochs=epochs),
        }
        schedule = made(maker_of(self.schedule, ours), "training.schedule", optimizer)
        if not isinstance(schedule, LRScheduler) or isinstance(schedule, ReduceLROnPlateau):
            raise InputError("training.schedule: expected a torch scheduler that needs no metric")
        return schedule


# Why an argument of Lightning's Trainer is refused, or what to set in its place.
_REFUSED = {
    "accelerator": "set device",
    "callbacks": "set callbacks",
    "devices": "set training.processes",
    "strategy": "set training.processes",
    "num_nodes": "one run uses one machine",
    "logger": "set logger",
    "precision": "networks are trained and stored in single precision",
    "enable_checkpointing": "a run always keeps checkpoints; in Python, add gramnet.Checkpoints",
    "default_root_dir": "set hydra.run.dir",
    "min_epochs": "set training.patience",
    "min_steps": "set training.patience",
    "fast_dev_run": "set trainer.max_steps=1",
}
_OF_SINGLE_UPDATES = {"max_steps", "accumulate_grad_batches", "gradient_clip_val", "detect_anomaly"}


class TrainerOptions(Section):
    """The `trainer` section: the arguments of Lightning's Trainer that a user may set.

    None leaves an argument as it is. The three limits count over all attempts.
    """

    max_epochs: PositiveInt | None = None
    max_steps: PositiveInt | None = None
    max_time: str | dict[Literal["days", "hours", "minutes", "seconds"], float] | None = None
    accumulate_grad_batches: PositiveInt | None = None
    gradient_clip_val: Positive | None = None
    gradient_clip_algorithm: Literal["norm", "value"] | None = None
    deterministic: bool | Literal["warn"] | None = None
    benchmark: bool | None = None
    detect_anomaly: bool | None = None
    profiler: Literal["simple", "advanced"] | None = None
    enable_progress_bar: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuses_the_rest(cls, values: Any) -> Any:
        for name in sorted(values.keys() - cls.model_fields) if isinstance(values, dict) else ():
            from lightning import Trainer

            if name in inspect.signature(Trainer).parameters:
                why = _REFUSED.get(name, "gramnet makes the batches, validates and logs by itself")
                raise ValueError(f"{name} is not supported: {why}")
        return values

    @field_validator("max_epochs", "max_steps", mode="before")
    @classmethod
    def _takes_lightnings_no_limit(cls, value: Any) -> Any:
        return None if value == -1 else value

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    @property
    def acts_on_single_updates(self) -> bool:
        """If so, the paper's kernel can't be used: it makes an epoch's updates in one call."""
        return any(self.arguments.get(name) for name in _OF_SINGLE_UPDATES)

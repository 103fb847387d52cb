"""The config's sections that tasks share: a run's keys, its sentences' files, and its training.

Each estimator's docstring explains its keys. Opening a run reads them, so this module doesn't
import Lightning, which is slow to load.
"""

import inspect
import math
from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

import torch
from pydantic import Field, PositiveInt, field_validator, model_validator
from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from gramnet.errors import InputError
from gramnet.parts import TARGET, Part, made, maker_of, one_of
from gramnet.sections import NonNegative, Positive, Section, Text
from gramnet.text.lines import FORMATS

SMALL_UNITS = 128  # A network of up to this many runs on one thread.
COLUMN_KEYS = {
    "format",
    *(f"{role}_column" for role in ("sentence", "label", "good", "bad", "count")),
}
_ROUND_UPDATES = 100
_MOST_EPOCHS = 300  # where `epochs` is null
_OPTIMIZERS: dict[str, Any] = {"sgd": partial(SGD, fused=True), "adamw": partial(AdamW, fused=True)}


class SentenceFiles(Section):
    """The keys of the `data` section that say which files hold the sentences, and where."""

    train: Text | None
    test: Text | None
    test_share: float = Field(gt=0, lt=1)
    sentence_column: Text | None
    label_column: Text | None
    good_column: Text | None = None
    bad_column: Text | None = None
    group_column: Text | None = None
    count_column: Text | None = None
    format: Literal[*FORMATS] | None = None  # type: ignore[valid-type]

    @property
    def columns(self) -> dict[str, str | None]:
        """As the readers' keywords."""
        return self.model_dump(include=COLUMN_KEYS)


class SentenceSettings(SentenceFiles):
    split: Literal["words", "characters"] | None = None  # None is words, if the text has any

    @property
    def by_characters(self) -> bool:
        return self.split == "characters"


class Extracting(Section):
    """The keys of the `extract` section that a classifier and a language model share."""

    enabled: bool
    grammar: bool = False
    max_states: PositiveInt | None = None
    seconds: Positive | None = None
    max_length: PositiveInt | None = None

    @property
    def wants_automaton(self) -> bool:
        return True

    @property
    def keywords(self) -> dict[str, Any]:
        """Those that an estimator's `extract` takes."""
        return self.model_dump(exclude={"enabled", "grammar", "dfa", "nfa_data"})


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
_ON_EACH_UPDATE = {"max_steps", "accumulate_grad_batches", "gradient_clip_val", "detect_anomaly"}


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
        if isinstance(values, dict) and (others := values.keys() - cls.model_fields):
            from lightning import Trainer

            if name := min(others & inspect.signature(Trainer).parameters.keys(), default=None):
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
        return any(self.arguments.get(name) for name in _ON_EACH_UPDATE)


class RunSettings(Section):
    """The keys of `conf/train.yaml`."""

    name: Text
    task: str
    seed: int = Field(ge=0, lt=2**32)
    device: Literal["auto", "cpu", "cuda"]
    backend: Literal["auto", "torch"] = "auto"
    from_run: Text | None
    resume: Text | None
    report: bool = Field(True, exclude=True)  # write report.html, and TensorBoard's pictures
    trust: bool = Field(False, exclude=True)  # A stored run has no say in this.

    def torch_device(self) -> torch.device:
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("device=cuda: torch finds no CUDA device; use device=auto or cpu")
        use_cuda = self.device != "cpu" and torch.cuda.is_available()
        return torch.device("cuda" if use_cuda else "cpu")


class TrainedSettings(RunSettings):
    """A subclass narrows `model` and `training`, and adds `data` and any other section."""

    model: Any
    training: TrainingSection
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

    @property
    def without_effect(self) -> list[str]:
        """Settings that are accepted, since a sweep may cross them with others, and not used."""
        cell, is_logistic = self.model.cell, self.model.activation == "logistic"
        why = f"model.activation=logistic has no effect: the {cell} cell always uses tanh"
        return [why] if isinstance(cell, str) and cell != "elman" and is_logistic else []

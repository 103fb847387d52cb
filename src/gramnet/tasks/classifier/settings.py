"""The config of the experiments that train a classifier."""

from typing import Annotated, Literal, Self

import torch
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from gramnet.gas.gas import MAX_UNITS
from gramnet.nn.network import Architecture
from gramnet.run.settings import (
    SMALL_UNITS,
    Extracting,
    SentenceSettings,
    TrainedSettings,
    TrainingSection,
)
from gramnet.sections import NonNegative, Share, Text, dotted
from gramnet.text.examples import MAX_SENTENCE_WORDS
from gramnet.text.languages import LANGUAGES

Length = Annotated[int, Field(ge=0, le=MAX_SENTENCE_WORDS)]
Count = Annotated[int, Field(ge=10, le=1_000_000)]
Units = Annotated[int, Field(ge=2, le=MAX_UNITS)]
_FORMAT_1_ROUND_UPDATES = 40_000  # on the kernel
_ENCODINGS_THAT_USE = {
    **dict.fromkeys(("data.window", "data.sliding"), ("windows",)),
    **dict.fromkeys(("data.model", "data.layer"), ("pretrained",)),
    "model.embedding": ("symbols", "tags"),
}


class DataSettings(SentenceSettings):
    encoding: Literal["windows", "tags", "symbols", "pretrained"]
    item_column: Text | None = None
    labels: Literal["checked", "as_written"] = "checked"
    folds: int | None = Field(None, ge=2, le=1000)
    fold: NonNegativeInt | None = None
    validation_share: Share
    target: Text | None
    language: Text | None
    default_language: Literal["brackets", "agreement"] = "brackets"
    strings: Count
    max_length: Length
    test_strings: Count
    test_lengths: tuple[Length, Length] | None
    window: PositiveInt = Field(2, le=MAX_SENTENCE_WORDS)
    sliding: bool = False
    model: Text | Literal[""] = ""
    layer: NonNegativeInt | None = None
    cache: Text | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.language not in (None, *LANGUAGES):
            raise ValueError(f"language={self.language}: choose from {', '.join(LANGUAGES)}")
        if self.language and (self.target or self.train):
            raise ValueError(
                "language excludes train and target; for those, use experiment=strings"
            )
        if self.test_lengths and self.test_lengths[0] > self.test_lengths[1]:
            raise ValueError("test_lengths is [shortest,longest]")
        if (self.folds is None) != (self.fold is None) or (self.fold or 0) >= (self.folds or 1):
            raise ValueError(
                "folds and fold go together, and fold counts from 0, as in: -m data.folds=5 "
                '"data.fold=range(5)"'
            )
        if self.by_characters and self.encoding != "symbols":
            raise ValueError("split=characters goes with experiment=strings")
        if self.encoding == "pretrained" and not self.model:
            raise ValueError("model is empty: give a name on the Hugging Face hub, or a folder")
        return self


class ClassifierTraining(TrainingSection):
    """A classifier's `training` section."""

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


class ExtractSettings(Extracting):
    dfa: bool
    initial_units: Units
    max_units: Units | None
    target_error: NonNegative
    rounds: NonNegativeInt
    nfa_data: Literal["train", "all"]

    @property
    def wants_automaton(self) -> bool:
        return self.dfa


class ClassifierSettings(TrainedSettings):
    data: DataSettings
    model: Architecture
    training: ClassifierTraining
    extract: ExtractSettings

    @property
    def is_small(self) -> bool:
        return self.model.units <= SMALL_UNITS and self.data.encoding != "pretrained"

    @property
    def without_effect(self) -> list[str]:
        given = dotted(self.model_dump(include={"data", "model"}, exclude_defaults=True))
        return super().without_effect + [
            f"{key}={given[key]} has no effect: it goes with data.encoding={' or '.join(encodings)}"
            for key, encodings in _ENCODINGS_THAT_USE.items()
            if key in given and self.data.encoding not in encodings
        ]

    @property
    def may_use_kernel(self) -> bool:
        """Whether the compiled kernel could make this run's updates."""
        is_allowed = self.backend == "auto" and self.device != "cuda"
        is_plain = self.data.encoding == "windows" and not self.trainer.acts_on_single_updates
        return is_allowed and is_plain and self.training.fits_the_kernel(self.model)

    def torch_device(self) -> torch.device:
        """The kernel comes before a GPU, which one sentence at a time would leave idle."""
        return torch.device("cpu") if self.may_use_kernel else super().torch_device()

    @model_validator(mode="after")
    def _has_symbols_to_predict(self) -> Self:
        if self.data.encoding not in ("symbols", "tags") and (
            self.training.hint_weight or self.training.teacher
        ):
            raise ValueError(
                f"data.encoding={self.data.encoding} has no symbols to predict: set "
                "training.hint_weight=0 and training.teacher=false"
            )
        return self

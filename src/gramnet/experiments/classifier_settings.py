"""The config of the experiments that train a classifier. `conf/` holds the defaults."""

from typing import Annotated, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from gramnet.data.examples import MAX_SENTENCE_WORDS
from gramnet.data.languages import LANGUAGES
from gramnet.errors import InputError
from gramnet.experiments.settings import RunSettings, Section
from gramnet.gas.gas import MAX_UNITS
from gramnet.training.recipe import Architecture, Recipe, fits_the_kernel

FileName = Annotated[str, Field(min_length=1)]  # An unset shell variable gives "".
Length = Annotated[int, Field(ge=0, le=MAX_SENTENCE_WORDS)]
Count = Annotated[int, Field(ge=10, le=1_000_000)]
Units = Annotated[int, Field(ge=2, le=MAX_UNITS)]


class DataSettings(Section):
    encoding: Literal["windows", "tags", "symbols", "pretrained"]
    train: FileName | None
    test: FileName | None
    sentence_column: str | None
    label_column: str | None
    test_share: float = Field(gt=0, lt=1)
    validation_share: float = Field(ge=0, lt=1)
    target: FileName | None
    language: str | None
    strings: Count
    max_length: Length
    test_strings: Count
    test_lengths: tuple[Length, Length] | None
    window: PositiveInt = Field(2, le=MAX_SENTENCE_WORDS)
    sliding: bool = False
    model: str = ""
    layer: NonNegativeInt | None = None
    cache: str | None = None

    @model_validator(mode="after")
    def _names_one_language(self) -> Self:
        if self.language not in (None, *LANGUAGES):
            raise ValueError(f"language={self.language}: choose from {', '.join(LANGUAGES)}")
        if self.language and (self.target or self.train):
            raise ValueError(
                "language excludes train and target; for those, use experiment=strings"
            )
        if self.test_lengths and self.test_lengths[0] > self.test_lengths[1]:
            raise ValueError("test_lengths is [shortest,longest]")
        return self


class ExtractSettings(Section):
    enabled: bool
    dfa: bool
    initial_units: Units
    max_units: Units | None
    target_error: NonNegativeFloat
    rounds: NonNegativeInt
    nfa_data: Literal["train", "all"]


class ClassifierSettings(RunSettings):
    data: DataSettings
    model: Architecture
    training: Recipe
    extract: ExtractSettings

    def torch_device(self) -> torch.device:
        """Left to choose, take the fused kernel over a GPU: an update a sentence can't fill one."""
        fused = self.data.encoding == "windows" and fits_the_kernel(self.model, self.training)
        device = torch.device("cpu") if self.device == "auto" and fused else super().torch_device()
        if device.type == "cuda" and self.training.processes > torch.cuda.device_count():
            raise InputError("training.processes is more than the number of GPUs; try device=cpu")
        return device

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.data.encoding == "pretrained" and self.extract.enabled:
            raise ValueError("extraction needs discrete symbols: set extract.enabled=false")
        if self.data.encoding not in ("symbols", "tags") and (
            self.training.hint_weight or self.training.teacher
        ):
            raise ValueError(
                f"data.encoding={self.data.encoding} has no symbols to predict: set "
                "training.hint_weight=0 and training.teacher=false"
            )
        return self

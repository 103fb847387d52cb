"""The config of the experiment that trains a language model."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from gramnet.nn.language import LanguageArchitecture
from gramnet.run.settings import (
    SMALL_UNITS,
    Extracting,
    SentenceSettings,
    TrainedSettings,
    TrainingSection,
)
from gramnet.sections import Share

Units = Annotated[int, Field(ge=2, le=2000)]


class LanguageTraining(TrainingSection):
    dropout: Share | None


class TextSettings(SentenceSettings):
    encoding: Literal["symbols", "tags"]
    min_count: PositiveInt
    validation_share: float = Field(gt=0, lt=1)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.by_characters and self.encoding != "symbols":
            raise ValueError("split=characters goes with encoding=symbols, not with English tags")
        if self.group_column and not self.test:
            raise ValueError("group_column sorts the sentences of data.test: give that too")
        return self


class ProbabilisticExtractSettings(Extracting):
    initial_units: Units
    max_units: Units | None


class LanguageSettings(TrainedSettings):
    data: TextSettings
    model: LanguageArchitecture
    training: LanguageTraining
    extract: ProbabilisticExtractSettings

    @property
    def is_small(self) -> bool:
        return self.model.units <= SMALL_UNITS

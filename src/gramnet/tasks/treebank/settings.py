"""The config of the experiments that learn a parser."""

from typing import Self

from pydantic import Field, NonNegativeInt, model_validator

from gramnet.run.settings import SMALL_UNITS, TrainedSettings, TrainingSection
from gramnet.sections import NonNegative, Section, Share, Text
from gramnet.tasks.treebank.learned_parser import MAX_WORDS
from gramnet.tasks.treebank.network import SpanArchitecture
from gramnet.tasks.treebank.reading import Conventions


class TreebankTraining(TrainingSection):
    fewest_epochs = 4  # A large treebank's epoch takes minutes.

    dropout: Share
    word_dropout: Share
    tag_weight: NonNegative
    grafts: NonNegative = 0.0  # as in runs that were stored without this key


class TreebankDataSettings(Section):
    train: Text | None
    test: Text | None
    test_share: float = Field(gt=0, lt=1)
    validation_share: Share
    max_words: int = Field(ge=1, le=MAX_WORDS)
    conventions: Conventions = "auto"
    model: Text | None
    layer: NonNegativeInt | None
    cache: Text | None


class TreebankSettings(TrainedSettings):
    data: TreebankDataSettings
    model: SpanArchitecture
    training: TreebankTraining

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.model.couplings and not self.data.validation_share:
            raise ValueError("couplings are learned on validation trees: set data.validation_share")
        if self.data.layer is not None and self.data.model is None:
            raise ValueError("data.layer is a layer of data.model, which is not set")
        return self

    @property
    def is_small(self) -> bool:
        return self.model.units <= SMALL_UNITS and self.data.model is None

    @property
    def tensor_ops(self) -> bool:
        """Whether the chart runs as tensor ops on a CPU too."""
        return self.backend == "torch"

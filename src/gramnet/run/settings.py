"""The keys that every run has, and those of every run that trains a network."""

from typing import Annotated, Any, Literal

import torch
from pydantic import Field, PositiveInt, field_validator

from gramnet.errors import InputError
from gramnet.parts import TARGET, Part, one_of
from gramnet.run.training.settings import TrainerOptions, TrainingSection
from gramnet.sections import Positive, Section, Text
from gramnet.text.lines import FORMATS

SMALL_UNITS = 128
COLUMN_KEYS = {
    "format",
    *(f"{role}_column" for role in ("sentence", "label", "good", "bad", "count")),
}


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
    def keywords(self) -> dict[str, Any]:
        """Those that an estimator's `extract` takes."""
        return self.model_dump(exclude={"enabled", "grammar", "dfa", "nfa_data"})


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
        return [why] if cell in ("gru", "lstm") and is_logistic else []

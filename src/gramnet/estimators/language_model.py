"""`gramnet.LanguageModel`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from lightning import Callback
from lightning.pytorch.loggers import TensorBoardLogger

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.encoding.given_text import given_text, given_texts
from gramnet.errors import InputError
from gramnet.estimators.estimator import Estimator
from gramnet.estimators.language_data import LanguageData
from gramnet.estimators.language_results import write_results
from gramnet.estimators.recipes import recipe_values
from gramnet.extraction.budget import Budget
from gramnet.extraction.forecasts import NetworkPredictor
from gramnet.extraction.probabilistic import ProbabilisticExtraction, ProbabilisticSearch
from gramnet.files import as_path
from gramnet.networks.batch import Batch
from gramnet.networks.checkpoint_files import Checkpoint, restored
from gramnet.networks.language_network import LanguageNetwork, log_probabilities, perplexity
from gramnet.runs.folder import RunFolder
from gramnet.runs.language_files import Texts, held_out, stored_texts
from gramnet.runs.language_settings import LanguageSettings, ProbabilisticExtractSettings
from gramnet.sections import checked
from gramnet.sequences import Sequences
from gramnet.training.language_module import LanguageModule

Using = Literal["network", "automaton"]

_EXPERIMENTS = {"strings": "language_model", "sentences": "language_model_sentences"}


class LanguageModel(Estimator):
    """A recurrent network that predicts each next symbol, and a probabilistic automaton from it.

    `recipe` is "strings" for words or any other symbols, or "sentences" for English function words
    and tags. Any key of the `data`, `model` or `training` section of `experiment=language_model`
    is a keyword, such as `units=32` or `split="characters"`. So are `device`, `backend`, `trainer`
    (a dict), `callbacks` and `logger`.
    """

    _task, _kind = "language_model", LanguageSettings
    _file_keys = frozenset(
        {"train", "test", "test_share"}
        | {"sentence_column", "label_column", "good_column", "bad_column"}
    )
    automaton_: ProbabilisticAutomaton | None
    _extracted: tuple[ProbabilisticExtraction, float] | None  # with its seconds
    _extract_defaults: dict[str, Any]

    def __init__(self, recipe: str = "strings", seed: int = 0, **settings: Any):
        super().__init__(recipe, seed, **settings)

    def fit(self, sentences: Any, y: None = None) -> Self:
        """Train on sentences, each text or a sequence of symbols. A part validates."""
        if isinstance(sentences, LanguageData):  # An experiment has prepared it.
            return self._fit(sentences)
        if y is not None:
            raise InputError("a language model takes no labels: give it the good sentences alone")
        settings = self._settings()
        given = given_texts(sentences, settings.data.split == "characters")
        parts = held_out(given, settings.data.validation_share, settings.seed, "the sentences")
        return self._fit(LanguageData.of(settings, Texts("the sentences", *parts, test=[])))

    def log_probability(self, sentences: Any, using: Using = "network") -> np.ndarray:
        """For each sentence, the natural log of the probability of its symbols and its end."""
        return log_probabilities(self._surprisals(self._texts(sentences), using))

    def surprisals(
        self, sentences: Any, using: Using = "network"
    ) -> list[list[tuple[str | None, float]]]:
        """For each sentence, each word with minus its natural log probability. None is the end."""
        texts, encoder = self._texts(sentences), self._fitted_data.encoder
        values = iter(self._surprisals(texts, using).values.tolist())
        return [[(word, next(values)) for word in (*encoder.words(t), None)] for t in texts]

    def perplexity(self, sentences: Any, using: Using = "network") -> float:
        """For each symbol, the end included."""
        if not (texts := self._texts(sentences)):
            raise InputError("there are no sentences to score")
        return perplexity(self._surprisals(texts, using))

    def score(self, sentences: Any, y: None = None) -> float:
        """The mean log probability of a symbol: higher is better, as scikit-learn expects."""
        return -float(np.log(self.perplexity(sentences)))

    @torch.no_grad()
    def states(self, sentence: str | Sequence[str]) -> np.ndarray:
        """[symbols, state size]: the hidden state after each symbol."""
        encoder = self._fitted_data.encoder
        text = given_text(sentence, "the sentence", encoder.split == "characters")
        read, _ = self.network_.framed(self._strings([text]))
        return self.network_(Batch.of(read).to(self.network_.start().device))[2:].cpu().numpy()

    def extract(
        self, max_states: int | None = None, seconds: float | None = None, **options: Any
    ) -> ProbabilisticExtraction:
        """Read a probabilistic automaton off the network. It becomes `automaton_`.

        The `options` are the config's `initial_units` and `max_units`.
        """
        data, started = self._fitted_data, time.perf_counter()
        if unknown := options.keys() - {"initial_units", "max_units"}:
            raise InputError(f"extract has no option {min(unknown)}")
        budget, settings, encoder = Budget(max_states, seconds), data.settings, data.encoder
        asked = {"max_states": budget.max_states, "seconds": seconds, "enabled": True}
        chosen = checked(ProbabilisticExtractSettings, self._extract_defaults | options | asked)
        search = ProbabilisticSearch(
            encoder.alphabet,
            encoder.unknown,
            budget,
            settings.seed,
            chosen.initial_units,
            chosen.max_units,
            batched=settings.backend == "torch",
        )
        train, validation = map(data.strings, (data.texts.train, data.texts.validation))
        with self._threads(settings):
            found = search.fitting(NetworkPredictor(self.network_), train, validation)
        self._data = replace(data, settings=settings.model_copy(update={"extract": chosen}))
        self.automaton_, self._extracted = found.automaton, (found, time.perf_counter() - started)
        return found

    @classmethod
    def load(cls, folder: str | Path, *, trust: bool = False) -> Self:
        """The model of a run's folder, with the run's `automaton_` and `metrics_`."""
        model, run = super().load(folder, trust=trust), RunFolder(as_path(folder))
        if run.is_finished:
            model.metrics_ = run.metrics()
        if "automaton/states" in model.metrics_:
            model.automaton_ = ProbabilisticAutomaton.load(run.path / "automaton.json")
            if model.automaton_.alphabet != model.alphabet_:
                raise InputError(f"{run.path / 'automaton.json'}: its alphabet is not this run's")
        return model

    @property
    def notes_(self) -> list[str]:
        """What was read, and how much of it is unknown."""
        return self._fitted_data.notes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _texts(self, sentences: Any) -> list[str]:
        return given_texts(sentences, self._fitted_data.encoder.split == "characters")

    def _strings(self, texts: list[str]) -> Sequences:
        encoder = self._fitted_data.encoder
        return encoder.sequences([encoder.encodings(text)[0] for text in texts])

    def _symbols(self, texts: list[str]) -> list[list[str]]:
        """What the model reads for each word."""
        return [[self.alphabet_[n] for n in string] for string in self._strings(texts).tuples()]

    def _surprisals(self, texts: list[str], using: Using) -> Sequences:
        data = self._fitted_data
        if using not in ("network", "automaton"):
            raise InputError(f"using must be 'network' or 'automaton', not {using!r:.60}")
        strings = self._strings(texts)
        if using == "network":
            with self._threads(data.settings):
                return self.network_.surprisals(strings)
        if self.automaton_ is None:
            raise InputError(
                "no automaton has been extracted: call extract(), or run gramnet train from_run=RUN"
            )
        return self.automaton_._surprisals(strings)

    def _module(self, data: LanguageData, callbacks: list[Callback]) -> LanguageModule:
        settings, symbols = data.settings, len(data.encoder.alphabet)
        train, validation = map(data.strings, (data.texts.train, data.texts.validation))
        return LanguageModule(
            settings.model, settings.training, symbols, train, validation, settings.seed
        )

    def _adopt(self, data: LanguageData, best: Checkpoint) -> None:
        self.alphabet_ = data.encoder.alphabet
        network = restored(lambda: LanguageNetwork(data.settings.model, len(self.alphabet_)), best)
        self.network_ = network.to(data.settings.torch_device())
        self.automaton_ = self._extracted = None
        self.metrics_: dict[str, float] = {}
        self._extract_defaults = data.settings.extract.model_dump()

    def _write_results(self, folder: RunFolder, board: TensorBoardLogger) -> list[str]:
        self.metrics_, notes = write_results(
            self.network_,
            self.automaton_,
            self._extracted,
            self._fitted_data,
            self._record,
            folder,
            board,
        )
        return notes

    @classmethod
    def _stored_data(cls, folder: RunFolder, settings: LanguageSettings) -> LanguageData:
        return LanguageData(settings, *stored_texts(folder))

    def _given(self, data: LanguageData) -> object:
        return sorted(data.texts.train + data.texts.validation)

    @classmethod
    def _recipe_values(cls, recipe: str) -> dict[str, Any]:
        if not isinstance(recipe, str) or recipe not in _EXPERIMENTS:
            raise InputError(f"recipe={recipe!r}: choose from {', '.join(_EXPERIMENTS)}")
        return recipe_values(_EXPERIMENTS[recipe])

    @classmethod
    def _of(cls, settings: Any, **observers: Any) -> Self:
        recipe = "sentences" if settings.data.encoding == "tags" else "strings"
        return super()._of(settings, **observers).set_params(recipe=recipe)

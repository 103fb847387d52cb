"""`gramnet.LanguageModel`."""

import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from lightning import Callback
from lightning.pytorch.loggers import TensorBoardLogger

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.errors import InputError
from gramnet.extraction.budget import Budget
from gramnet.extraction.forecasts import NetworkPredictor
from gramnet.extraction.probabilistic import ProbabilisticExtraction, ProbabilisticSearch
from gramnet.nn.batch import Batch
from gramnet.nn.language_network import LanguageNetwork, log_probabilities, perplexity
from gramnet.run.folder import RunFolder
from gramnet.run.settings import SentenceFiles
from gramnet.run.text_estimator import TextEstimator
from gramnet.run.training.checkpoint_files import Checkpoint, restored
from gramnet.sequences import Sequences
from gramnet.tasks.classifier.corpus import caveat_of
from gramnet.tasks.language_model.data import LanguageData
from gramnet.tasks.language_model.files import stored_texts
from gramnet.tasks.language_model.module import LanguageModule
from gramnet.tasks.language_model.results import write_results
from gramnet.tasks.language_model.settings import LanguageSettings
from gramnet.tasks.language_model.texts import Texts, held_out
from gramnet.tasks.language_model.vocabulary import word_surprisals
from gramnet.text.sentences import given_texts

Using = Literal["network", "automaton"]


class LanguageModel(TextEstimator):
    """A recurrent network that predicts each next symbol, and a probabilistic automaton from it.

    `recipe` is "strings" for words or any other symbols, or "sentences" for English function words
    and tags. Any key of the `data`, `model` or `training` section of `experiment=language_model`
    is a keyword, such as `units=32` or `split="characters"`. So are `device`, `backend`, `trainer`
    (a dict), `callbacks` and `logger`.
    """

    _task, _settings_class = "language_model", LanguageSettings
    _file_keys = frozenset(SentenceFiles.model_fields)
    automaton_: ProbabilisticAutomaton | None
    _extracted: tuple[ProbabilisticExtraction, float] | None  # with its seconds
    _caveat: str | None  # until it has been given, at the first use

    def __init__(self, recipe: str = "strings", seed: int = 0, **settings: Any):
        super().__init__(recipe, seed, **settings)

    def fit(self, sentences: Any, y: None = None) -> Self:
        """Train on sentences, each text or a sequence of symbols. A part validates."""
        if y is not None:
            raise InputError("a language model takes no labels: give it the good sentences alone")
        settings = self._settings()
        given = given_texts(sentences, settings.data.by_characters)
        parts = held_out(given, settings.data.validation_share, settings.seed, "the sentences")
        return self._fit(LanguageData.of(settings, Texts("the sentences", *parts, test=[])))

    def log_probability(self, sentences: Any, using: Using = "network") -> np.ndarray:
        """For each sentence, the natural log of the probability of its words and its end.

        An unknown word gets a ten-millionth of the probability of `<unk>`, which stands for all.
        """
        return log_probabilities(self._word_surprisals(self._texts(sentences), using))

    def surprisals(
        self, sentences: Any, using: Using = "network"
    ) -> list[list[tuple[str | None, float]]]:
        """For each sentence, each word with minus its natural log probability. None is the end."""
        texts, encoder = self._texts(sentences), self._fitted_data.encoder
        values = iter(self._word_surprisals(texts, using).values.tolist())
        return [[(word, next(values)) for word in (*encoder.words(t), None)] for t in texts]

    def perplexity(self, sentences: Any, using: Using = "network") -> float:
        """For each symbol, the end included. All unknown words are the one symbol `<unk>`."""
        return perplexity(self._surprisals(self._some_texts(sentences), using))

    def score(self, sentences: Any, y: None = None) -> float:
        """The mean log probability of a word or an end: higher is better, as scikit-learn expects.

        Unlike perplexity, it can be compared between models that know different words.
        """
        return -float(self._word_surprisals(self._some_texts(sentences), "network").values.mean())

    @torch.no_grad()
    def states(self, sentence: str | Sequence[str]) -> np.ndarray:
        """[symbols, state size]: the hidden state after each symbol."""
        strings = self._strings([self._text(sentence)])
        read, _ = self.network_.framed(strings)
        return self.network_(Batch.of(read).to(self.network_.start().device))[2:].cpu().numpy()

    def extract(
        self, max_states: int | None = None, seconds: float | None = None, **options: Any
    ) -> ProbabilisticExtraction:
        """Read a probabilistic automaton off the network. It becomes `automaton_`.

        The `options` are the config's `initial_units` and `max_units`.
        """
        started, budget = time.perf_counter(), Budget(max_states, seconds)
        data = self._data_to_extract_on(max_states=budget.max_states, seconds=seconds, **options)
        settings, encoder = data.settings, data.encoder
        search = ProbabilisticSearch(
            encoder.alphabet,
            encoder.unknown,
            budget,
            settings.seed,
            settings.extract.initial_units,
            settings.extract.max_units,
            batched=settings.backend == "torch",
        )
        train, validation = map(data.strings, (data.texts.train, data.texts.validation))
        with self._threads(settings):
            found = search.fitting(NetworkPredictor(self.network_), train, validation)
        self._data, self._extracted = data, (found, time.perf_counter() - started)
        self.automaton_ = found.automaton
        return found

    def _strings(self, texts: list[str]) -> Sequences:
        encoder = self._fitted_data.encoder
        return encoder.sequences([encoder.encodings(text)[0] for text in texts])

    def _symbols(self, texts: list[str]) -> list[list[str]]:
        """What the model reads for each word."""
        return [[self.alphabet_[n] for n in string] for string in self._strings(texts).tuples()]

    def _some_texts(self, sentences: Any) -> list[str]:
        if not (texts := self._texts(sentences)):
            raise InputError("there are no sentences to score")
        return texts

    def _word_surprisals(self, texts: list[str], using: Using) -> Sequences:
        encodings = [self._fitted_data.encoder.encodings(text)[0] for text in texts]
        return word_surprisals(self._surprisals(texts, using), encodings, self.alphabet_)

    def _surprisals(self, texts: list[str], using: Using) -> Sequences:
        data = self._fitted_data
        if using not in ("network", "automaton"):
            raise InputError(f"using must be 'network' or 'automaton', not {using!r:.60}")
        strings = self._strings(texts)
        if self._caveat:
            warnings.warn(self._caveat, stacklevel=3)
            self._caveat = None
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
        self.alphabet_, self._caveat = data.encoder.alphabet, caveat_of(data.texts.origin)
        network = restored(lambda: LanguageNetwork(data.settings.model, len(self.alphabet_)), best)
        self.network_ = network.to(data.settings.torch_device())
        self.automaton_ = self._extracted = None

    def _write_results(self, folder: RunFolder, board: TensorBoardLogger) -> list[str]:
        network, automaton, extracted = self.network_, self.automaton_, self._extracted
        return write_results(network, automaton, extracted, self._data, self._record, folder, board)

    def _stored_automaton(self, path: Path) -> ProbabilisticAutomaton:
        automaton = ProbabilisticAutomaton.load(path)
        if automaton.alphabet != self.alphabet_:
            raise InputError(f"{path}: its alphabet is not this run's")
        return automaton

    @classmethod
    def _stored_data(cls, folder: RunFolder, settings: LanguageSettings) -> LanguageData:
        return LanguageData(settings, *stored_texts(folder))

    def _given(self, data: LanguageData) -> object:
        return sorted(data.texts.train + data.texts.validation)

    @classmethod
    def _experiments(cls) -> dict[str, str]:
        return {"strings": "language_model", "sentences": "language_model_sentences"}

    @classmethod
    def _recipe_of(cls, settings: LanguageSettings) -> str:
        return "sentences" if settings.data.encoding == "tags" else "strings"

"""`gramnet.Classifier`."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from lightning import Callback
from lightning.pytorch.loggers import TensorBoardLogger
from sklearn.base import ClassifierMixin

from gramnet.automata.dfa import Automaton
from gramnet.errors import InputError
from gramnet.extraction.result import Extraction
from gramnet.nn.batch import Batch
from gramnet.nn.recurrence import has_drive
from gramnet.run.folder import RunFolder
from gramnet.run.settings import SentenceFiles
from gramnet.run.text_estimator import TextEstimator
from gramnet.run.training.checkpoint_files import Checkpoint
from gramnet.run.training.checkpoints import Checkpoints
from gramnet.run.training.fitting import watches_single_updates
from gramnet.tasks.classifier.corpus import caveat_of, with_validation
from gramnet.tasks.classifier.data import ClassifierData, prepare
from gramnet.tasks.classifier.encoded import (
    Encoded,
    network_scores,
    sentence_scores,
    warn_of_foreign_symbols,
)
from gramnet.tasks.classifier.extraction import Extracted, extract_from
from gramnet.tasks.classifier.familiarity import Familiarity
from gramnet.tasks.classifier.files import (
    stored_corpus,
    stored_encoder,
    stored_familiarity,
    stored_network,
    stored_settings,
)
from gramnet.tasks.classifier.labels import bad_and_good, given_groups, given_labels, truth
from gramnet.tasks.classifier.module import ClassifierModule
from gramnet.tasks.classifier.results import write_results
from gramnet.tasks.classifier.settings import ClassifierSettings
from gramnet.text.examples import Example
from gramnet.text.given_text import given_texts


class Classifier(ClassifierMixin, TextEstimator):
    """A recurrent network that learns to judge sentences, and an automaton read off it.

    `recipe` names an experiment: "sentences" for English, "strings" for any symbols, "tomita",
    "pretrained", or Roa and Nino's "window1", "window2" and "window15". Any key of its `data`,
    `model` or `training` section is a keyword, such as `units=32` or `split="characters"`. So are
    `device`, `backend`, `trainer` (a dict), `callbacks` and `logger`.
    """

    _task, _settings_class = "classifier", ClassifierSettings
    _file_keys = frozenset(
        {*SentenceFiles.model_fields, "item_column", "folds", "fold"}
        | {"target", "language", "strings", "max_length", "test_strings", "test_lengths"}
    )
    _stored_settings = staticmethod(stored_settings)
    automaton_: Automaton | None
    _extracted: Extracted | None
    _familiar: Familiarity | None

    def __init__(self, recipe: str = "sentences", seed: int = 0, **settings: Any):
        super().__init__(recipe, seed, **settings)

    def fit(self, sentences: Any, labels: Any = None, groups: Any = None) -> Self:
        """Train on sentences, each text or a sequence of symbols, with two kinds of label.

        A part is held out for validation. Sentences of one of the `groups`, such as a minimal
        pair, stay on one side of that split.
        """
        settings = self._settings()
        texts = given_texts(sentences, settings.data.by_characters)
        given = given_labels(labels, len(texts))
        names = bad_and_good(given)
        examples = list(map(Example, texts, truth(given, names), given_groups(groups, len(texts))))
        corpus = with_validation(examples, [], "the sentences", settings.data, settings.seed)
        extract = settings.extract.model_copy(update={"enabled": False})  # until `extract`
        settings = settings.model_copy(update={"extract": extract})
        return self._fit(prepare(settings, replace(corpus, label_names=names)))

    def predict(self, sentences: Any) -> np.ndarray:
        """A label for each sentence, of the kind that `fit` was given."""
        verdicts = self._scores(sentences) > 0.5
        return np.array(self._fitted_data.corpus.label_names)[verdicts.astype(int)]

    def predict_proba(self, sentences: Any) -> np.ndarray:
        """[sentences, 2], in the order of `classes_`: the network's scores, not calibrated."""
        good = self._scores(sentences).astype(float)
        is_good = self.classes_ == self._fitted_data.corpus.label_names[1]
        return np.where(is_good, good[:, None], 1 - good[:, None])

    def score(self, sentences: Any, labels: Any, sample_weight: Any = None) -> float:
        """The share of the sentences that get their label."""
        verdicts = self._scores(sentences) > 0.5
        if not len(verdicts):
            raise InputError("there are no sentences to score")
        wanted = truth(given_labels(labels, len(verdicts)), self._fitted_data.corpus.label_names)
        if sample_weight is not None and np.shape(sample_weight) != verdicts.shape:
            raise InputError("sample_weight needs one number for each sentence")
        return float(np.average(verdicts == wanted, weights=sample_weight))

    def doubts(self, sentences: Any) -> list[tuple[str, ...]]:
        """For each sentence, the ways in which training showed nothing like it: mostly none."""
        texts = self._texts(sentences)
        return self._familiarity().doubts(self.network_, self._data.encoder, texts)

    @torch.no_grad()
    def states(self, sentence: str | Sequence[str]) -> np.ndarray:
        """[steps, state size]: the hidden state after each symbol, window or token.

        Of a sentence with several encodings, it follows the one that decides the verdict.
        """
        encoder, network = self._fitted_data.encoder, self.network_
        encoded = Encoded.of_texts([self._text(sentence)], encoder)
        warn_of_foreign_symbols(encoder, encoded)
        deciding = encoded.encodings[network_scores(network, encoder, encoded.encodings).argmax()]
        batch = Batch.of(encoder.sequences([deciding])).to(network.start().device)
        return network(batch)[1:].cpu().numpy()

    def extract(
        self, max_states: int | None = None, seconds: float | None = None, **options: Any
    ) -> Extraction:
        """Read an automaton off the network. It becomes `automaton_`, which `save` stores.

        The `options` are the config's `initial_units`, `max_units`, `target_error` and `rounds`.
        """
        data = self._data_to_extract_on(max_states=max_states, seconds=seconds, **options)
        with self._threads(data.settings):
            self._data, self._extracted = data, extract_from(self.network_, data)
        self.automaton_ = self._extracted.extraction.automaton
        return self._extracted.extraction

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _familiarity(self) -> Familiarity:
        if self._familiar is None:
            corpus, encoder = self._data.corpus, self._data.encoder
            with self._threads(self._data.settings):
                known = (corpus.train, corpus.validation)
                self._familiar = Familiarity.learned(self.network_, encoder, *known)
        return self._familiar

    def _scores(self, sentences: Any) -> np.ndarray:
        data = self._fitted_data
        encoded = Encoded.of_texts(self._texts(sentences), data.encoder)
        warn_of_foreign_symbols(data.encoder, encoded)
        if caveat := caveat_of(data.corpus.origin):
            warnings.warn(caveat, stacklevel=3)
        with self._threads(data.settings):
            return sentence_scores(self.network_, data.encoder, encoded)

    def _module(self, data: ClassifierData, callbacks: list[Callback]) -> ClassifierModule:
        settings = data.settings
        fused = settings.may_fuse and not any(map(watches_single_updates, callbacks))
        if settings.may_fuse and not fused:
            warnings.warn(
                "a callback watches single updates, so tensor ops make them, far more slowly than "
                "the compiled kernel would",
                stacklevel=4,
            )
        module = ClassifierModule(
            settings.model,
            settings.training,
            data.encoder.features,
            data.labelled(data.train),
            data.labelled(data.validation) if data.validation.labels else None,
            seed=settings.seed,
            fused=fused,
            watching=not all(isinstance(callback, Checkpoints) for callback in callbacks),
        )
        if settings.training.noise and not has_drive(module.network.cell):
            warnings.warn(
                "this cell has no drive and advance methods, so training.noise goes on its inputs, "
                "not on its potentials as in ours: set noise to 0 for a fair comparison",
                stacklevel=4,
            )
        return module

    def _adopt(self, data: ClassifierData, best: Checkpoint) -> None:
        network = stored_network(data.settings, data.encoder, best)
        self.network_ = network.to(data.settings.torch_device())
        self.classes_ = np.array(sorted(data.corpus.label_names))
        self.automaton_ = self._extracted = self._familiar = None

    def _write_results(self, folder: RunFolder, board: TensorBoardLogger) -> list[str]:
        network, data, record = self.network_, self._data, self._record
        automaton, extracted, familiarity = self.automaton_, self._extracted, self._familiarity()
        return write_results(
            network, automaton, extracted, familiarity, data, record, folder, board
        )

    def _take_results(self, folder: RunFolder) -> None:
        super()._take_results(folder)
        self._familiar = stored_familiarity(folder)

    def _stored_automaton(self, path: Path) -> Automaton:
        return Automaton.load(path)

    def _given(self, data: ClassifierData) -> object:
        return sorted((e.text, e.label) for e in data.corpus.train + data.corpus.validation)

    @classmethod
    def _stored_data(cls, folder: RunFolder, settings: ClassifierSettings) -> ClassifierData:
        return prepare(settings, stored_corpus(folder), stored_encoder(folder))

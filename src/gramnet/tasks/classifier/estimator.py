"""`gramnet.Classifier`."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import torch
from sklearn.base import ClassifierMixin

from gramnet.automata.machines import load_machine
from gramnet.errors import InputError
from gramnet.nn.cells import Batch, has_drive
from gramnet.nn.network import Network
from gramnet.run.estimator import Estimator, keeps_given_settings
from gramnet.run.folder import RunFolder
from gramnet.tasks.classifier.data import ClassifierData, Encoded, refuse_grammar_without_good_label
from gramnet.tasks.classifier.familiarity import Familiarity
from gramnet.tasks.classifier.settings import ClassifierSettings
from gramnet.tasks.classifier.verdicts import (
    network_chances,
    network_verdicts,
    warn_of_foreign_symbols,
)
from gramnet.text.encoders import SymbolEncoder
from gramnet.text.examples import (
    Corpus,
    Example,
    LabelSet,
    given_items,
    given_labels,
    given_text,
    given_texts,
    with_validation,
    without_marks,
)
from gramnet.text.labels import doubtful_label

if TYPE_CHECKING:
    from gramnet.extraction.context_free.result import GrammarExtraction
    from gramnet.extraction.result import Extraction
    from gramnet.run.results import Results
    from gramnet.run.terminal import Summary

_RECIPES = ("pretrained", "sentences", "strings", "tomita", "window1", "window15", "window2")


class Classifier(ClassifierMixin, Estimator):
    """A recurrent network that learns to label sentences, and an automaton read off it.

    The defaults in the signature are those of `recipe="sentences"`. Under another recipe, a setting
    that you don't give takes that recipe's value, which `get_params()` shows.

    Args:
        recipe: "sentences" for English, "strings" for any symbols, "tomita" for small formal
            languages, "pretrained" over a language model's vectors, or Roa and Nino's "window1",
            "window2" and "window15".
        seed: Fixes every random choice.
        device: "auto", "cpu" or "cuda".
        backend: "auto" uses compiled kernels on a CPU, and "torch" tensor ops on any device.
        encoding: What the network reads: "tags", "symbols", "windows" or "pretrained".
        split: How text is cut into symbols: "words" or "characters". None is words, but refuses
            text that has no spaces.
        labels: "checked" refuses a label that looks like a slip, an id or a rating, where there
            are more than two. "as_written" takes them all.
        validation_share: The share that is held out to decide when to stop.
        window: Under "windows", the words read at a step.
        sliding: Whether that window moves by one word.
        model: Under "pretrained", a name on the Hugging Face hub, or a folder.
        layer: Its layer. None is five sixths of the way up.
        cache: A folder in which to keep its vectors.
        cell: "elman", "gru", "lstm", or a class of your own.
        activation: The Elman cell's: "tanh" or "logistic".
        units: The size of the hidden state.
        embedding: The width of a symbol's vector.
        init_range: Weights start uniform within plus and minus this. With None, the recurrent ones
            start near the identity.
        loss: "cross_entropy", or the paper's "squared".
        optimizer: "adamw", "sgd", or a class.
        learning_rate: The rate at the start.
        schedule: "cooldown", "search_then_converge", or a class.
        tau: The epoch at which "search_then_converge" has halved the rate.
        epochs: The most epochs of one attempt. None is enough for `updates`, from 8 to 300.
        updates: How many updates to aim at.
        batch_size: Sentences in an update.
        bptt: "epochwise" takes the gradient through the whole sentence, "truncated" does not.
        h: The steps through which a truncated gradient goes back.
        h_prime: The steps between two truncated gradients.
        kernel: Use the compiled loop, where the recipe is the paper's.
        weight_decay: Passed to the optimiser.
        clip: The gradient's largest norm.
        balance: Weight all labels equally.
        noise: The standard deviation of the noise on each unit's summed input.
        dropout: The share of each input vector that is dropped.
        hint_weight: The weight of a second task: predicting a good string's next symbol.
        attempts: The most starts from new weights.
        patience: The validations without gain that end an attempt.
        teacher: If the network stalls, let it learn from an automaton found by state merging.
        processes: How many processes share the training.
        trainer: Arguments of Lightning's `Trainer`, as a dict.
        callbacks: Lightning callbacks, such as `gramnet.Checkpoints`.
        logger: Lightning loggers.

    Attributes:
        classes_: The labels, sorted.
        automaton_: The latest automaton that was extracted or loaded, or None.
        metrics_: The metrics of the folder last saved or loaded. Extracting anew drops those of the
            old automaton or grammar, and `save` measures the new one.

    Example:
        model = gramnet.Classifier("strings", units=16).fit(strings, labels)
        model.predict(["a b a"])
        model.extract().automaton
    """

    _task, _settings_class, _data_class = "classifier", ClassifierSettings, ClassifierData
    _recipes: ClassVar[Mapping[str, str]] = {name: name for name in _RECIPES}
    automaton_: Any  # an Automaton or a MooreMachine, or None
    _familiarity: Familiarity | None

    @keeps_given_settings
    def __init__(
        self,
        recipe: str = "sentences",
        seed: int = 0,
        *,
        device: Literal["auto", "cpu", "cuda"] = "auto",
        backend: Literal["auto", "torch"] = "auto",
        encoding: Literal["tags", "symbols", "windows", "pretrained"] = "tags",
        split: Literal["words", "characters"] | None = None,
        labels: Literal["checked", "as_written"] = "checked",
        validation_share: float = 0.1,
        window: int = 2,
        sliding: bool = False,
        model: str = "",
        layer: int | None = None,
        cache: str | None = None,
        cell: Any = "elman",
        activation: Literal["tanh", "logistic"] = "tanh",
        units: int = 64,
        embedding: int = 32,
        init_range: float | None = None,
        loss: Literal["cross_entropy", "squared"] = "cross_entropy",
        optimizer: Any = "adamw",
        learning_rate: float = 0.005,
        schedule: Any = "cooldown",
        tau: float = 500.0,
        epochs: int | None = None,
        updates: int = 4000,
        batch_size: int = 64,
        bptt: Literal["epochwise", "truncated"] = "epochwise",
        h: int = 4,
        h_prime: int = 2,
        kernel: bool = True,
        weight_decay: float = 0.01,
        clip: float | None = 1.0,
        balance: bool = True,
        noise: float = 0.3,
        dropout: float = 0.0,
        hint_weight: float = 1.0,
        attempts: int = 3,
        patience: int = 15,
        teacher: bool = False,
        processes: int = 1,
        trainer: dict[str, Any] | None = None,
        callbacks: Any = None,
        logger: Any = None,
    ):
        """Keep the settings. They are checked by `fit`."""

    def fit(self, sentences: Any, labels: Any = None, groups: Any = None, *, y: Any = None) -> Self:
        """Train the network. A part of the sentences is held out to decide when to stop.

        Args:
            sentences: A list, an array or a column. Each is text, or a sequence of symbols.
            labels: One for each sentence, of two kinds or more: text, whole numbers or booleans.
            groups: One for each sentence. A group, such as a minimal pair, is held out whole, as
                under `data.item_column`.
            y: scikit-learn's name for `labels`.

        Returns:
            This estimator, fitted.

        Example:
            model.fit(["a b", "b b", ...], ["good", "bad", ...])
        """
        settings = self._settings()
        texts = given_texts(sentences, settings.data.by_characters)
        given = given_labels(_labels_or_y(labels, y), len(texts))
        if not texts:
            raise InputError("there are no sentences to fit")
        known = LabelSet.of(given)
        is_checked = len(known) > 2 and settings.data.labels == "checked"
        if is_checked and (doubt := doubtful_label(Counter(given))):
            name, cause = doubt
            raise InputError(
                f"label {given.index(name) + 1}, {name!r:.60}, {cause}. If each label is meant as "
                'it is written, give the Classifier labels="as_written"'
            )
        examples = [*map(Example, texts, known.numbers(given), given_items(groups, len(texts)))]
        corpus = Corpus(without_marks(examples, known.good), [], [], "the sentences", labels=known)
        corpus = with_validation(corpus, settings.data.validation_share, settings.seed)
        extract = settings.extract.model_copy(update={"enabled": False})  # until `extract`
        settings = settings.model_copy(update={"extract": extract})
        return self._fit(ClassifierData.of(settings, corpus))

    def predict(self, sentences: Any) -> np.ndarray:
        """Judge sentences.

        Args:
            sentences: A list, an array or a column. Each is text, or a sequence of symbols.

        Returns:
            A label for each, of the kind that `fit` was given.

        Example:
            model.predict(["a b", "b b"])
        """
        verdicts = self._chances(self._texts(sentences)).argmax(axis=1)
        return np.array(self._data.corpus.labels.names)[verdicts]

    def predict_proba(self, sentences: Any) -> np.ndarray:
        """Give each label's score. They sum to 1, but 0.9 need not be right 9 times in 10.

        Args:
            sentences: A list, an array or a column. Each is text, or a sequence of symbols.

        Returns:
            An array [sentences, labels], in the order of `classes_`.

        Example:
            model.predict_proba(["a b"])[0]
        """
        chances = self._chances(self._texts(sentences)).astype(float)
        chances /= chances.sum(axis=1, keepdims=True)  # scikit-learn checks in double precision.
        return chances[:, np.argsort(self._data.corpus.labels.names)]

    def score(
        self, sentences: Any, labels: Any = None, sample_weight: Any = None, *, y: Any = None
    ) -> float:
        """Measure accuracy.

        Args:
            sentences: A list, an array or a column. Each is text, or a sequence of symbols.
            labels: The right label of each.
            sample_weight: How much each counts.
            y: scikit-learn's name for `labels`.

        Returns:
            The share of the sentences that get their label.

        Example:
            model.score(["a b", "b b"], [True, False])
        """
        if not (texts := self._texts(sentences)):
            raise InputError("there are no sentences to score")
        if sample_weight is not None and np.shape(sample_weight) != (len(texts),):
            raise InputError("sample_weight needs one number for each sentence")
        known = self._data.corpus.labels
        wanted = known.numbers(given_labels(_labels_or_y(labels, y), len(texts)))
        texts = [each.text for each in without_marks([*map(Example, texts, wanted)], known.good)]
        is_right = self._chances(texts).argmax(axis=1) == wanted
        return float(np.average(is_right, weights=sample_weight))

    def doubts(self, sentences: Any) -> list[tuple[str, ...]]:
        """Say where a verdict would be a guess, because training showed nothing like the sentence.

        Args:
            sentences: A list, an array or a column. Each is text, or a sequence of symbols.

        Returns:
            For each, its reasons for doubt: mostly none.

        Example:
            model.doubts(["a c"])
        """
        texts = self._texts(sentences)
        return self._get_familiarity().doubts(self.network_, self._data.encoder, texts)

    @torch.no_grad()
    def states(self, sentence: str | Sequence[str]) -> np.ndarray:
        """Give the hidden states. Of several encodings, it follows the one that decides.

        Args:
            sentence: Text, or a sequence of symbols.

        Returns:
            An array [steps, state size]: the state after each symbol, window or token.

        Example:
            model.states("a b b")[-1]
        """
        data, network = self._fitted_data, self.network_
        encoder = data.encoder
        text = given_text(sentence, "the sentence", data.settings.data.by_characters)
        encoded = Encoded.of_texts([text], encoder)
        warn_of_foreign_symbols(encoder, encoded)
        (row,), _ = network_verdicts(network, encoder, data.corpus.labels, encoded)
        batch = Batch.of(encoder.sequences([encoded.encodings[row]])).to(network.start().device)
        return network(batch)[1:].cpu().numpy()

    def extract(
        self, max_states: int | None = None, seconds: float | None = None, **options: Any
    ) -> "Extraction":
        """Read an automaton off the network. It becomes `automaton_`, which `save` stores.

        Args:
            max_states: The largest automaton wanted. Without it, fidelity comes first.
            seconds: A time budget.
            **options: Further keywords of `gramnet.extract`, such as `max_length`.

        Returns:
            The automaton, with its fidelity and the other sizes that were tried. It accepts the
            good sentences or, where the labels are not good and bad, is a `MooreMachine`.

        Example:
            model.extract(max_states=20).automaton
        """
        from gramnet.tasks.classifier.extraction import extract_from

        data = self._data_to_extract_on(max_states=max_states, seconds=seconds, **options)
        with self._computing():
            return self._keep_automaton(data, extract_from(self.network_, data))

    def extract_grammar(
        self, seconds: float | None = None, max_length: int | None = None
    ) -> "GrammarExtraction":
        """Read a context-free grammar off the network. `save` then writes it as `grammar.cfg`.

        Args:
            seconds: A time budget.
            max_length: The network is never asked about a longer string.

        Returns:
            The grammar of the good sentences, with its precision and recall against the network.

        Example:
            print(model.extract_grammar())
        """
        from gramnet.tasks.classifier.extraction import extract_grammar_from

        data = self._fitted_data
        refuse_grammar_without_good_label(data.corpus.labels)
        self._take_changed_weights()
        with self._computing():
            found = extract_grammar_from(self.network_, data, seconds, max_length)
        return self._keep_grammar(found)

    def _texts(self, sentences: Any) -> list[str]:
        return given_texts(sentences, self._fitted_data.settings.data.by_characters)

    def _chances(self, texts: list[str]) -> np.ndarray:
        """[texts, labels]"""
        encoder = self._data.encoder
        encoded = Encoded.of_texts(texts, encoder)
        warn_of_foreign_symbols(encoder, encoded)
        with self._answering():
            return network_verdicts(self.network_, encoder, self._data.corpus.labels, encoded)[1]

    def _get_familiarity(self) -> Familiarity:
        if self._familiarity is None:
            data, corpus = self._data, self._data.corpus
            with self._computing():
                known = (corpus.train, corpus.validation)
                self._familiarity = Familiarity.learned(self.network_, data.encoder, *known)
        return self._familiarity

    def _new_network(self, settings: ClassifierSettings) -> Network:
        encoder, labels = self._data.encoder, len(self._data.corpus.labels)
        return Network(settings.model, encoder.features, isinstance(encoder, SymbolEncoder), labels)

    def _training_module(self, data: ClassifierData, callbacks: list[Any]) -> Any:
        from gramnet.run.training.loop import watches_single_updates
        from gramnet.tasks.classifier.module import ClassifierModule

        settings = data.settings
        use_kernel = settings.may_use_kernel and not any(map(watches_single_updates, callbacks))
        if settings.may_use_kernel and not use_kernel:
            warnings.warn(
                "a callback watches single updates, so training can't use the compiled kernel, and "
                "is far slower",
                stacklevel=4,
            )
        module = ClassifierModule(
            settings.model,
            settings.training,
            data.encoder.features,
            data.labelled(data.train),
            data.labelled(data.validation) if data.validation.labels else None,
            labels=len(data.corpus.labels),
            seed=settings.seed,
            use_kernel=use_kernel,
        )
        if settings.training.noise and not has_drive(module.network.cell):
            warnings.warn(
                "this cell has no drive and advance methods, so training.noise goes on its inputs, "
                "not on its potentials as in ours: set noise to 0 for a fair comparison",
                stacklevel=4,
            )
        return module

    def _set_fitted_attributes(self, folder: RunFolder | None) -> None:
        self.classes_ = np.array(sorted(self._data.corpus.labels.names))
        self._familiarity = Familiarity.stored(folder) if folder else None
        has_automaton = folder and "automaton/states" in self.metrics_
        self.automaton_ = load_machine(folder.automaton) if folder and has_automaton else None

    def _forget_old_weights(self) -> None:
        self._familiarity = None

    def _sample_answers(self) -> np.ndarray:
        encoder, encodings = self._data.encoder, self._data.train.encodings
        return network_chances(self.network_, encoder, encodings[:: 1 + len(encodings) // 20])

    def _results(self, folder: RunFolder) -> "Results":
        from gramnet.tasks.classifier.results import results_of

        found = (self._origin_of_automaton, self._found_grammar, self._get_familiarity())
        return results_of(self.network_, self.automaton_, *found, self._data, self._record, folder)

    @staticmethod
    def _summary(settings: ClassifierSettings, metrics: Mapping[str, float]) -> "Summary":
        from gramnet.tasks.classifier.results import summary_of

        return summary_of(settings, metrics)

    @classmethod
    def _stored_settings(cls, folder: RunFolder) -> ClassifierSettings:
        """Format 1 counted the kernel's patience in longer rounds, so that is converted."""
        settings: ClassifierSettings = super()._stored_settings(folder)
        with folder.reading_run() as run:
            is_format_1 = run["version"] == 1
        if not (is_format_1 and settings.may_use_kernel and settings.data.validation_share):
            return settings
        training, train = settings.training, ClassifierData.stored(folder, settings).train
        patience = training.patience * training.rounds_in_one_of_format_1(len(train.labels))
        training = training.model_copy(update={"patience": patience})
        return settings.model_copy(update={"training": training})


def _labels_or_y(labels: Any, y: Any) -> Any:
    if labels is not None and y is not None:
        raise InputError("give the labels once: y is another name for them")
    return y if labels is None else labels

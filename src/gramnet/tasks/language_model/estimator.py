"""`gramnet.LanguageModel`."""

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch

from gramnet.automata.probabilistic import MAX_DRAWN_LENGTH, ProbabilisticAutomaton
from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.nn.cells import Batch
from gramnet.nn.language import LanguageNetwork, log_probabilities, perplexity
from gramnet.run.estimator import Estimator, keeps_given_settings
from gramnet.run.folder import RunFolder
from gramnet.sequences import Sequences
from gramnet.tasks.language_model.data import LanguageData, Texts, held_out, word_surprisals
from gramnet.tasks.language_model.settings import LanguageSettings
from gramnet.text.examples import given_text, given_texts
from gramnet.viz.surprisals import Surprisals

if TYPE_CHECKING:
    from gramnet.extraction.context_free.result import GrammarExtraction
    from gramnet.extraction.probabilistic import ProbabilisticExtraction
    from gramnet.run.results import Results
    from gramnet.run.terminal import Summary

Using = Literal["network", "automaton"]

_LOST_SENTENCE = 5  # what a threshold loses by a rejected sentence, in accepted near misses


class _Extracted(NamedTuple):
    extraction: "ProbabilisticExtraction"
    seconds: float


def _threshold(good: np.ndarray, edited: np.ndarray) -> float:
    """Between two samples of surprisals. Of the cuts that part them about as well, the middle."""
    cuts = np.linspace(np.median(good), max(good.max(), edited.max()), 200)
    kept, let_in = ((sample[:, None] <= cuts).mean(axis=0) for sample in (good, edited))
    gains = _LOST_SENTENCE * kept - let_in
    return float(np.median(cuts[gains >= gains.max() - 0.002]))


class LanguageModel(Estimator):
    """A recurrent network that predicts each next symbol, and a probabilistic automaton from it.

    Args:
        recipe: "strings" for words or any other symbols, or "sentences" for English function words
            and tags.
        seed: Fixes every random choice.
        device: "auto", "cpu" or "cuda".
        backend: "auto" uses compiled kernels on a CPU, and "torch" tensor ops on any device.
        encoding: "symbols" or "tags". It follows the recipe unless you give it.
        split: How text is cut into symbols: "words" or "characters". None is words, but refuses
            text that has no spaces.
        min_count: A symbol that training shows less often is read as `<unk>`.
        validation_share: The share that is held out to decide when to stop.
        cell: "elman", "gru", "lstm", or a class of your own.
        activation: The Elman cell's: "tanh" or "logistic".
        units: The size of the hidden state.
        embedding: The width of a symbol's vector. None is 32; but with over 256 symbols, a symbol's
            output weights are also its vector.
        init_range: Weights start uniform within plus and minus this. With None, the recurrent ones
            start near the identity.
        dropout: On inputs and outputs. None is from 0 to 0.4, as the alphabet is large for the
            corpus.
        optimizer: "adamw", "sgd", or a class.
        learning_rate: The rate at the start.
        weight_decay: Passed to the optimiser.
        clip: The gradient's largest norm.
        schedule: "cooldown", "search_then_converge", or a class.
        tau: The epoch at which "search_then_converge" has halved the rate.
        epochs: The most epochs. None is enough for `updates`, from 8 to 300, or down to 5 on a
            large corpus.
        updates: How many updates to aim at.
        batch_size: Sentences in an update.
        patience: The validations without gain that end training.
        processes: How many processes share the training.
        trainer: Arguments of Lightning's `Trainer`, as a dict.
        callbacks: Lightning callbacks, such as `gramnet.Checkpoints`.
        logger: Lightning loggers.

    Attributes:
        alphabet_: The symbols that it knows, with `<unk>` last.
        automaton_: The latest automaton that was extracted or loaded, or None.
        metrics_: The metrics of the folder last saved or loaded. Extracting anew drops those of the
            old automaton or grammar, and `save` measures the new one.

    Example:
        model = gramnet.LanguageModel(units=64).fit(sentences)
        model.surprisals(["the dog runs"])
        model.extract().automaton.sample(5)
    """

    _task, _settings_class, _data_class = "language_model", LanguageSettings, LanguageData
    _recipes: ClassVar[Mapping[str, str]] = {
        "strings": "language_model",
        "sentences": "language_model_sentences",
    }
    automaton_: ProbabilisticAutomaton | None

    @keeps_given_settings
    def __init__(
        self,
        recipe: str = "strings",
        seed: int = 0,
        *,
        device: Literal["auto", "cpu", "cuda"] = "auto",
        backend: Literal["auto", "torch"] = "auto",
        encoding: Literal["symbols", "tags"] = "symbols",
        split: Literal["words", "characters"] | None = None,
        min_count: int = 2,
        validation_share: float = 0.1,
        cell: Any = "elman",
        activation: Literal["tanh", "logistic"] = "tanh",
        units: int = 128,
        embedding: int | None = None,
        init_range: float | None = None,
        dropout: float | None = None,
        optimizer: Any = "adamw",
        learning_rate: float = 0.005,
        weight_decay: float = 0.1,
        clip: float | None = 1.0,
        schedule: Any = "cooldown",
        tau: float = 500.0,
        epochs: int | None = None,
        updates: int = 4000,
        batch_size: int = 64,
        patience: int = 15,
        processes: int = 1,
        trainer: dict[str, Any] | None = None,
        callbacks: Any = None,
        logger: Any = None,
    ):
        """Keep the settings. They are checked by `fit`."""

    def fit(self, sentences: Any, y: None = None) -> Self:
        """Train the network. A part of the sentences is held out to decide when to stop.

        Args:
            sentences: A list, an array or a column. Each is text, or a sequence of symbols.
            y: None. It is here for scikit-learn's tools.

        Returns:
            This estimator, fitted.

        Example:
            model.fit(["the dog runs", "the cat sleeps", ...])
        """
        if y is not None:
            raise InputError("a language model takes no labels: give it the good sentences alone")
        settings = self._settings()
        given = given_texts(sentences, settings.data.by_characters)
        parts = held_out(given, settings.data.validation_share, settings.seed, "the sentences")
        return self._fit(LanguageData.of(settings, Texts("the sentences", *parts, test=[])))

    def log_probability(self, sentences: Any, using: Using = "network") -> np.ndarray:
        """Score whole sentences. An unknown word gets a ten-millionth of `<unk>`'s probability.

        Args:
            sentences: A list, an array or a column. Each is text, or a sequence of symbols.
            using: "network", or "automaton" for the one that was extracted.

        Returns:
            An array: the natural log of the probability of each sentence, with its end.

        Example:
            model.log_probability(["the dog runs"])
        """
        return log_probabilities(self._word_surprisals(self._texts(sentences), using))

    def surprisals(self, sentences: Any, using: Using = "network") -> list[Surprisals]:
        """Score each word: its surprisal is minus its natural log probability.

        Args:
            sentences: A list, an array or a column. Each is text, or a sequence of symbols.
            using: "network", or "automaton" for the one that was extracted.

        Returns:
            For each sentence, (word, nats) pairs. The last word is None, for the end. In Jupyter
            they draw themselves.

        Example:
            model.surprisals(["the dog runs"])[0]
        """
        texts, encoder = self._texts(sentences), self._fitted_data.encoder
        values = iter(self._word_surprisals(texts, using).values.tolist())
        pairs = ([(word, next(values)) for word in (*encoder.words(t), None)] for t in texts)
        return list(map(Surprisals, pairs))

    def next_words(self, prefix: str | Sequence[str]) -> dict[str | None, float]:
        """What the network expects after the first words of a sentence.

        Args:
            prefix: Text, or a sequence of symbols. It may be empty.

        Returns:
            {symbol: probability}, the likeliest first. None is the end, and `<unk>` stands for all
            unknown words together.

        Example:
            model.next_words("the dog")["runs"]
        """
        by_characters = self._fitted_data.settings.data.by_characters
        string = self._strings([given_text(prefix, "the prefix", by_characters)])
        with self._answering():
            chances = self.network_.next_symbols(string).tolist()
        return dict(sorted(zip((*self.alphabet_, None), chances, strict=True), key=lambda x: -x[1]))

    def sample(self, count: int, seed: int = 0) -> list[tuple[str, ...]]:
        """Draw independent sentences from the network.

        Args:
            count: How many.
            seed: Fixes them.

        Returns:
            A tuple of symbols for each.

        Example:
            [" ".join(sentence) for sentence in model.sample(5, seed=1)]
        """
        alphabet, count = self._fitted_data.encoder.alphabet, whole_number(count, "count", least=0)
        rng = np.random.default_rng(whole_number(seed, "the seed", least=0))
        with self._answering():
            strings = self.network_.sample(count, rng, MAX_DRAWN_LENGTH)
        return [tuple(alphabet[symbol] for symbol in string) for string in strings]

    def perplexity(self, sentences: Any, using: Using = "network") -> float:
        """Measure how unsure the model is. All unknown words are the one symbol `<unk>`.

        Args:
            sentences: A list, an array or a column. Each is text, or a sequence of symbols.
            using: "network", or "automaton" for the one that was extracted.

        Returns:
            e to the mean surprisal of a symbol, the ends included. Lower is better.

        Example:
            model.perplexity(held_out)
        """
        return perplexity(self._surprisals(self._some_texts(sentences), using))

    def score(self, sentences: Any, y: None = None) -> float:
        """Measure fit. Unlike perplexity, it compares models that know different words.

        Args:
            sentences: A list, an array or a column. Each is text, or a sequence of symbols.
            y: Ignored. It is here for scikit-learn's tools.

        Returns:
            The mean log probability of a word or an end. Higher is better.

        Example:
            model.score(held_out)
        """
        return -float(self._word_surprisals(self._some_texts(sentences), "network").values.mean())

    @torch.no_grad()
    def states(self, sentence: str | Sequence[str]) -> np.ndarray:
        """Give the hidden states.

        Args:
            sentence: Text, or a sequence of symbols.

        Returns:
            An array [symbols, state size]: the state after each symbol.

        Example:
            model.states("the dog runs")[-1]
        """
        by_characters = self._fitted_data.settings.data.by_characters
        strings = self._strings([given_text(sentence, "the sentence", by_characters)])
        read, _ = self.network_.framed(strings)
        return self.network_(Batch.of(read).to(self.network_.start().device))[2:].cpu().numpy()

    def extract(
        self, max_states: int | None = None, seconds: float | None = None, **options: Any
    ) -> "ProbabilisticExtraction":
        """Read a probabilistic automaton off the network. It becomes `automaton_`.

        Args:
            max_states: The largest automaton wanted.
            seconds: A time budget.
            **options: Further keywords of `gramnet.extract_probabilistic`, such as `max_length`.

        Returns:
            The automaton, with its perplexity beside the network's.

        Example:
            model.extract(max_states=20).automaton
        """
        from gramnet.extraction.probabilistic import extract_from_network

        started = time.perf_counter()
        data = self._data_to_extract_on(max_states=max_states, seconds=seconds, **options)
        settings, encoder = data.settings, data.encoder
        with self._computing():
            found = extract_from_network(
                self.network_,
                encoder.alphabet,
                data.strings(data.texts.train),
                data.strings(data.texts.validation),
                unknown=encoder.unknown,
                seed=settings.seed,
                backend=settings.backend,
                **settings.extract.keywords,
            )
        return self._keep_automaton(data, _Extracted(found, time.perf_counter() - started))

    def extract_grammar(
        self, seconds: float | None = None, max_length: int | None = None
    ) -> "GrammarExtraction":
        """Read a context-free grammar off the network. `save` then writes it as `grammar.cfg`.

        The network accepts a string if no symbol, nor the end, is more surprising than a threshold:
        the one that best tells the held-out sentences from random edits of them.

        Args:
            seconds: A time budget.
            max_length: The network is never asked about a longer string.

        Returns:
            The grammar, with its precision and recall against what the network accepts.

        Example:
            print(model.extract_grammar())
        """
        from gramnet.extraction.context_free.extract import extract_grammar
        from gramnet.extraction.strings import edits

        data = self._fitted_data
        seed = data.settings.seed
        self._take_changed_weights()

        def greatest_surprisal(strings: Sequences) -> np.ndarray:
            found = self.network_.surprisals(strings)
            return np.maximum.reduceat(found.values, found.offsets[:-1])

        with self._computing():
            good, rng = data.strings(data.texts.validation), np.random.default_rng(seed)
            threshold = _threshold(
                *map(greatest_surprisal, (good, edits(good, 2 * len(good), rng)))
            )
            grammar = extract_grammar(
                lambda strings: greatest_surprisal(data.encoder.sequences(strings)) <= threshold,
                self.alphabet_,
                self._symbols(data.texts.train),
                seconds=seconds,
                max_length=max_length,
                seed=seed,
                noisy=True,
            )
        return self._keep_grammar(grammar)

    def _texts(self, sentences: Any) -> list[str]:
        return given_texts(sentences, self._fitted_data.settings.data.by_characters)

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
        if using not in ("network", "automaton"):
            raise InputError(f"using must be 'network' or 'automaton', not {using!r:.60}")
        strings = self._strings(texts)
        with self._answering():
            if using == "network":
                return self.network_.surprisals(strings)
            if (automaton := self._own_automaton()) is None:
                raise InputError(
                    "no automaton has been extracted: call extract(), or run gramnet train "
                    "from_run=RUN"
                )
            return automaton._surprisals(strings)

    def _own_automaton(self) -> ProbabilisticAutomaton | None:
        """It is given symbols by their numbers, so it must number them as the network does."""
        if self.automaton_ is not None and self.automaton_.alphabet != self.alphabet_:
            raise InputError("the automaton's alphabet is not this model's alphabet_, in its order")
        return self.automaton_

    def _new_network(self, settings: LanguageSettings) -> LanguageNetwork:
        return LanguageNetwork(settings.model, len(self.alphabet_))

    def _training_module(self, data: LanguageData, callbacks: list[Any]) -> Any:
        from gramnet.tasks.language_model.module import LanguageModule

        settings, symbols = data.settings, len(data.encoder.alphabet)
        train, validation = map(data.strings, (data.texts.train, data.texts.validation))
        return LanguageModule(
            settings.model, settings.training, symbols, train, validation, settings.seed
        )

    def _set_fitted_attributes(self, folder: RunFolder | None) -> None:
        self.alphabet_ = self._data.encoder.alphabet
        self.automaton_ = None
        if folder and "automaton/states" in self.metrics_:
            self.automaton_ = ProbabilisticAutomaton.load(folder.automaton)

    def _sample_answers(self) -> np.ndarray:
        return self.network_.surprisals(self._strings(self._data.texts.train[:20])).values

    def _results(self, folder: RunFolder) -> "Results":
        from gramnet.tasks.language_model.results import results_of

        extracted = self._origin_of_automaton
        found = self._own_automaton(), extracted and extracted.extraction, self._found_grammar
        return results_of(self.network_, *found, self._data, self._record, folder)

    @staticmethod
    def _summary(settings: LanguageSettings, metrics: Mapping[str, float]) -> "Summary":
        from gramnet.tasks.language_model.results import summary_of

        return summary_of(settings, metrics)

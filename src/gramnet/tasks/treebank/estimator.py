"""`gramnet.TreebankParser`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import TypeAdapter

from gramnet.checks import rows_of
from gramnet.errors import InputError
from gramnet.files import write_text
from gramnet.grammar.trees import Tree
from gramnet.parser.chains import Sampling
from gramnet.parser.preferences import Preferences, as_preferences
from gramnet.parser.request import Biases, Couplings, Request, Sentence
from gramnet.parser.results import Parse
from gramnet.progress import ProgressBar
from gramnet.run.estimator import Estimator, keeps_given_settings
from gramnet.run.folder import RunFolder
from gramnet.tasks.treebank.bracketing import Comparison
from gramnet.tasks.treebank.data import TreebankData
from gramnet.tasks.treebank.learned_parser import Calibration, LearnedParser
from gramnet.tasks.treebank.reading import Conventions, read_treebank
from gramnet.tasks.treebank.settings import TreebankSettings

if TYPE_CHECKING:
    from gramnet.run.results import Results
    from gramnet.run.terminal import Summary

_CALIBRATION = "calibration.json"
_SENTENCES_AT_ONCE = 1024


class TreebankParser(Estimator):
    """A parser learned from trees: Elman networks set a Boltzmann machine's thresholds.

    Args:
        recipe: "treebank", or "treebank_pretrained" to add a language model's vectors. That one has
            its own `model`, `layers`, `learning_rate`, `updates` and `grafts`, unless given.
        seed: Fixes every random choice.
        device: "auto", "cpu" or "cuda".
        backend: "auto", or "torch" to run the chart as tensor ops on a CPU too.
        conventions: How the trees are marked up: "penn", "historical", or "auto" to tell from them.
        validation_share: The share at the end that is held out: 1,000 trees at most. With 0, the
            probabilities are not calibrated.
        max_words: Longer sentences are left out of training and validation.
        model: A language model whose vectors are added: its name on the hub, or a folder.
        layer: Its layer. None is two thirds of the way up.
        cache: A folder in which to keep its vectors.
        cell: "elman", "gru", "lstm", or a class of your own.
        activation: The Elman cell's: "tanh" or "logistic".
        units: The size of the hidden state, in each direction.
        layers: How many layers of cells.
        embedding: The width of a word's input.
        init_range: Always None here.
        span_units: The width of the layer before a span's thresholds.
        symbols: The grammar's symbols, from 4 to 64. The rarer labels share one.
        couplings: Learn couplings between conjuncts, and between repeated phrases.
        dropout: On the inputs and the hidden states.
        word_dropout: How often a word or an affix passes for an unknown one.
        tag_weight: The weight of the tagging loss, beside the trees'.
        grafts: How many phrases of a training tree, on average, are swapped for other trees'.
        optimizer: "adamw", "sgd", or a class.
        learning_rate: The rate at the start.
        weight_decay: Passed to the optimiser.
        clip: The gradient's largest norm.
        schedule: "cooldown", "search_then_converge", or a class.
        tau: The epoch at which "search_then_converge" has halved the rate.
        epochs: The most epochs. None is enough for `updates`, from 4 to 300.
        updates: How many updates to aim at.
        batch_size: Sentences in an update.
        patience: The validations without gain that end training.
        processes: How many processes share the training.
        trainer: Arguments of Lightning's `Trainer`, as a dict.
        callbacks: Lightning callbacks, such as `gramnet.Checkpoints`.
        logger: Lightning loggers.

    Example:
        parser = gramnet.TreebankParser(epochs=5).fit("trees/")
        print(parser.predict(["The cells died."])[0])
    """

    _task, _settings_class, _data_class = "treebank", TreebankSettings, TreebankData
    _recipes: ClassVar[Mapping[str, str]] = {
        name: name for name in ("treebank", "treebank_pretrained")
    }
    _calibration: Calibration

    @keeps_given_settings
    def __init__(
        self,
        recipe: str = "treebank",
        seed: int = 0,
        *,
        device: Literal["auto", "cpu", "cuda"] = "auto",
        backend: Literal["auto", "torch"] = "auto",
        conventions: Conventions = "auto",
        validation_share: float = 0.05,
        max_words: int = 80,
        model: str | None = None,
        layer: int | None = None,
        cache: str | None = None,
        cell: Any = "elman",
        activation: Literal["tanh", "logistic"] = "tanh",
        units: int = 128,
        layers: int = 3,
        embedding: int = 128,
        init_range: None = None,
        span_units: int = 192,
        symbols: int = 24,
        couplings: bool = False,
        dropout: float = 0.25,
        word_dropout: float = 0.1,
        tag_weight: float = 1.0,
        grafts: float = 1.0,
        optimizer: Any = "adamw",
        learning_rate: float = 0.003,
        weight_decay: float = 0.2,
        clip: float | None = 1.0,
        schedule: Any = "cooldown",
        tau: float = 500.0,
        epochs: int | None = None,
        updates: int = 7000,
        batch_size: int = 12,
        patience: int = 10,
        processes: int = 1,
        trainer: dict[str, Any] | None = None,
        callbacks: Any = None,
        logger: Any = None,
    ):
        """Keep the settings. They are checked by `fit`."""

    def fit(self, trees: Any, y: None = None) -> Self:
        """Train the parser. The last few trees are held out, and `notes_` says what was left out.

        Args:
            trees: A file or folder of Penn brackets, or a list of NLTK's trees or bracketed text.
            y: None. It is here for scikit-learn's tools.

        Returns:
            This estimator, fitted.

        Example:
            parser.fit(["(S (NP (N otters)) (VP (V swim)))", ...])
        """
        if y is not None:
            raise InputError("fit takes the trees alone, since they hold their sentences")
        settings = self._settings()
        treebank = read_treebank(trees, settings.data.conventions)
        return self._fit(
            TreebankData.of(settings, treebank.trees, [f"Read {treebank.description}."])
        )

    def sentences(self, text: str) -> list[str]:
        """Split running text into its sentences, by what the treebank shows of its abbreviations.

        Args:
            text: Any number of paragraphs. An empty line ends a sentence, and so does a short line
                before a capital, such as a heading.

        Returns:
            The sentences, as `predict` and `parse_all` take them.

        Example:
            trees = parser.predict(parser.sentences("The cells died. The mice lived."))
        """
        if not isinstance(text, str):
            raise InputError(f"expected text, not {text!r:.60}")
        return self._fitted_data.encoder.tokeniser.sentences(text)

    def predict(self, sentences: Any) -> list[Tree]:
        """Parse sentences.

        Args:
            sentences: Each is one sentence, as ordinary text or as a list of words. The method
                `sentences` splits running text.

        Returns:
            A tree for each, which prints in brackets and draws itself in Jupyter.

        Example:
            print(parser.predict(["The cells died."])[0])
        """
        trees = []
        for number, parse in enumerate(self.parse_all(sentences), 1):
            if parse.tree is None:
                raise InputError(f"sentence {number}: it has no words")
            trees.append(parse.tree)
        return trees

    def score(self, trees: Any, y: None = None) -> float:
        """Parse the trees' words, and compare. A tree too long to parse has all brackets missed.

        Args:
            trees: As for `fit`.
            y: Ignored. It is here for scikit-learn's tools.

        Returns:
            Labelled F1 as evalb counts it, from 0 to 1.

        Example:
            parser.score("test.mrg")
        """
        settings = self._fitted_data.settings
        gold = read_treebank(trees, settings.data.conventions).trees
        with self._answering():
            parses = self._parser.parse_batch([tree.words for tree in gold], Request.of())
        return Comparison.of_parses(gold, parses).total().f1

    def parse(
        self,
        sentence: Sentence,
        *,
        marginals: bool = False,
        readings: bool | int = False,
        preferences: Preferences | str | Path | None = None,
        biases: Biases | None = None,
        couplings: Couplings | None = None,
        seed: int = 0,
        sampling: Sampling | None = None,
    ) -> Parse:
        """Find the tree with the most brackets expected to be right.

        With `preferences`, `biases` or `couplings`, it is the likeliest tree, as in `Parser.parse`.

        Args:
            sentence: Ordinary text, or a list of words. Spans count the words of its tree.
            marginals: Also give each phrase's probability. The tree stays the same.
            readings: Also give so many of the likeliest trees. True means 20.
            preferences: A `Preferences`, or the path or the text of a file of them.
            biases: {constituent: strength}. Each multiplies the weight of the trees that hold the
                constituent by exp(strength).
            couplings: {(constituent, constituent): strength}, for the trees that hold both.
            seed: Fixes an answer that is sampled.
            sampling: The sampler's budget. Its method must be "blocks".

        Returns:
            A `Parse`.

        Example:
            parser.parse("Tom saw the fox with a lamp.", biases={("NP", 2, 7): 5}).tree
        """
        if not isinstance(sampling, Sampling | None) or (sampling and sampling.method != "blocks"):
            raise InputError(f"sampling is a Sampling whose method is blocks, not {sampling!r:.60}")
        request = Request.of(marginals, readings, biases, couplings, seed)
        words = self._parser.words(sentence, "the sentence")
        return self._parsed([sentence], [words], request, self._checked(preferences), sampling)[0]

    def parse_all(
        self,
        sentences: Any,
        *,
        marginals: bool = False,
        readings: bool | int = False,
        preferences: Preferences | str | Path | None = None,
        seed: int = 0,
        progress: bool = True,
    ) -> Iterator[Parse]:
        """Parse many sentences, in batches.

        Args:
            sentences: As for `predict`. All are checked before the first is parsed.
            marginals: As for `parse`, like `readings`, `preferences` and `seed`.
            progress: Whether to show a progress bar.

        Returns:
            An iterator over each sentence's `Parse`, in order.

        Example:
            energies = [parse.energy for parse in parser.parse_all(sentences)]
        """
        request, stated = Request.of(marginals, readings, seed=seed), self._checked(preferences)
        if isinstance(sentences, str):
            raise InputError("expected a list of sentences, such as sentences(text) makes of text")
        given = list(rows_of(sentences, "the sentences"))
        words = [self._parser.words(s, f"sentence {at}") for at, s in enumerate(given, 1)]

        def parses() -> Iterator[Parse]:
            with ProgressBar("parsing", len(given), unit="sentence") as bar:
                bar.disable |= not progress
                for first in range(0, len(given), _SENTENCES_AT_ONCE):
                    some = slice(first, first + _SENTENCES_AT_ONCE)
                    yield from self._parsed(given[some], words[some], request, stated)
                    bar.update(len(words[some]))

        return parses()

    @property
    def temperature_(self) -> float:
        """What the thresholds are divided by, so that the probabilities are calibrated."""
        return self._parser.calibration.temperature

    @property
    def couplings_(self) -> dict[str, float]:
        """The learned weight of each kind of coupling; empty without `couplings=True`."""
        return dict(self._parser.calibration.couplings)

    @property
    def _parser(self) -> LearnedParser:
        network, data = self.network_, self._data
        return LearnedParser(network, data.encoder, self._calibration, data.settings.tensor_ops)

    def _checked(self, preferences: Preferences | str | Path | None) -> Preferences | None:
        if stated := as_preferences(preferences):
            self._parser.check(stated)
        return stated

    def _parsed(
        self,
        given: Sequence[Sentence],
        words: list[list[str]],
        request: Request,
        preferences: Preferences | None,
        sampling: Sampling | None = None,
    ) -> list[Parse]:
        with self._answering():
            parses = self._parser.parse_batch(words, request, sampling, preferences=preferences)
        return [
            replace(parse, sentence=sentence) if isinstance(sentence, str) else parse
            for sentence, parse in zip(given, parses, strict=True)
        ]

    def _new_network(self, settings: TreebankSettings) -> Any:
        return self._data.encoder.new_network(settings.model)

    def _training_module(self, data: TreebankData, callbacks: list[Any]) -> Any:
        from gramnet.tasks.treebank.module import Examples, TreebankModule

        settings, tensor_ops = data.settings, data.settings.tensor_ops
        train, validation = (Examples(t, data.words(t)) for t in (data.train, data.validation))
        return TreebankModule(
            settings.model,
            settings.training,
            data.encoder,
            train,
            validation,
            settings.seed,
            tensor_ops,
        )

    def _set_fitted_attributes(self, folder: RunFolder | None) -> None:
        if folder:
            with folder.reading(_CALIBRATION) as stored:
                self._calibration = TypeAdapter(Calibration).validate_python(stored)
            return
        data, settings, self._calibration = self._data, self._data.settings, Calibration()
        held_out = data.validation, data.words(data.validation)
        calibrated = self._parser.calibrated(*held_out, settings.model.couplings, settings.seed)
        self._calibration = calibrated.calibration

    def _sample_answers(self) -> list[float]:
        sentences = [tree.words for tree in self._data.train[:3]]
        return [parse.energy or 0.0 for parse in self._parser.parse_batch(sentences, Request.of())]

    def _results(self, folder: RunFolder) -> "Results":
        from gramnet.tasks.treebank.results import results_of

        write_text(
            folder.path / _CALIBRATION, json.dumps(asdict(self._calibration), indent=1) + "\n"
        )
        return results_of(self._parser, self._data, self._record, folder)

    @staticmethod
    def _summary(settings: TreebankSettings, metrics: Mapping[str, float]) -> "Summary":
        from gramnet.tasks.treebank.results import summary_of

        return summary_of(settings, metrics)

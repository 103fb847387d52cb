"""`gramnet.TreebankParser`."""

import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any, Self

from lightning import Callback
from lightning.pytorch.loggers import TensorBoardLogger
from pydantic import TypeAdapter
from sklearn.utils.validation import check_is_fitted

from gramnet.checks import rows_of
from gramnet.errors import InputError
from gramnet.files import write_text
from gramnet.grammar.trees import Tree
from gramnet.parser.boltzmann.preferences import Biases, Couplings
from gramnet.parser.request import Request, Sentence
from gramnet.parser.results import Parse
from gramnet.parser.sampling.settings import Sampling
from gramnet.progress import ProgressBar
from gramnet.run.estimator import Estimator
from gramnet.run.folder import RunFolder
from gramnet.run.training.checkpoint_files import Checkpoint, restored
from gramnet.tasks.treebank.bracketing import Bracketing, bracket_counts
from gramnet.tasks.treebank.data import TreebankData
from gramnet.tasks.treebank.learned_parser import Calibration, LearnedParser
from gramnet.tasks.treebank.module import Examples, TreebankModule
from gramnet.tasks.treebank.reading import read_treebank
from gramnet.tasks.treebank.results import write_results
from gramnet.tasks.treebank.settings import TreebankSettings

_CALIBRATION = "calibration.json"
_SENTENCES_AT_ONCE = 1024


class TreebankParser(Estimator):
    """A parser learned from trees: Elman networks set a Boltzmann machine's thresholds.

    `recipe` is "treebank", or "treebank_pretrained" to add a language model's vectors. Any key of
    its `data`, `model` or `training` section is a keyword, such as `epochs=5` or `couplings=True`.
    So are `device`, `trainer` (a dict), `callbacks` and `logger`.
    """

    _task, _settings_class = "treebank", TreebankSettings
    _file_keys = frozenset({"train", "test", "test_share"})
    _caveat: str | None  # until it has been given, at the first use

    def __init__(self, recipe: str = "treebank", seed: int = 0, **settings: Any):
        super().__init__(recipe, seed, **settings)

    def fit(self, trees: Any, y: None = None) -> Self:
        """Train on a file or folder of Penn brackets, or a list of NLTK's trees or bracketed text.

        The last few trees are held out for validation. `notes_` says what was left out.
        """
        if y is not None:
            raise InputError("fit takes the trees alone, since they hold their sentences")
        settings = self._settings()
        treebank = read_treebank(trees, settings.data.conventions)
        return self._fit(TreebankData.of(settings, treebank.trees, [f"Read {treebank}."]))

    def predict(self, sentences: Any) -> list[Tree]:
        """A tree for each sentence, which is ordinary text or a list of words."""
        trees = []
        for number, parse in enumerate(self.parse_all(sentences), 1):
            if parse.tree is None:
                raise InputError(f"sentence {number}: it has no words")
            trees.append(parse.tree)
        return trees

    def score(self, trees: Any, y: None = None) -> float:
        """Labelled F1 from the trees' words alone, as evalb counts it, from 0 to 1.

        Every tree counts. One that is too long to parse has all its brackets missed.
        """
        settings = self._fitted_data.settings
        gold = read_treebank(trees, settings.data.conventions).trees
        self._warn_of_toy_data()
        with self._threads(settings):
            parses = self._parser.parse_batch([tree.words for tree in gold], Request.of())
        return bracket_counts(gold, (p.tree and Bracketing.of(p.tree) for p in parses)).f1

    def parse(
        self,
        sentence: Sentence,
        *,
        marginals: bool = False,
        readings: bool = False,
        biases: Biases | None = None,
        couplings: Couplings | None = None,
        seed: int = 0,
        sampling: Sampling | None = None,
    ) -> Parse:
        """The tree with the most brackets expected to be right.

        With `biases` or `couplings`, it is the likeliest tree, as a written grammar's parser gives.
        `marginals` and `readings` add to the result, and never change its tree. Spans count the
        words of that tree.
        """
        if not isinstance(sampling, Sampling | None) or (sampling and sampling.method != "blocks"):
            raise InputError(f"sampling is a Sampling whose method is blocks, not {sampling!r:.60}")
        request = Request.of(marginals, readings, biases, couplings, seed)
        words = self._parser.words(sentence, "the sentence")
        self._warn_of_toy_data()
        return self._parsed([sentence], [words], request, sampling)[0]

    def parse_all(
        self, sentences: Any, *, marginals: bool = False, seed: int = 0, progress: bool = True
    ) -> Iterator[Parse]:
        """Parse in order, many sentences at a time."""
        request = Request.of(marginals, seed=seed)
        given = list(rows_of(sentences, "the sentences"))
        words = [self._parser.words(s, f"sentence {at}") for at, s in enumerate(given, 1)]
        self._warn_of_toy_data()

        def parses() -> Iterator[Parse]:
            with ProgressBar("parsing", len(given), unit="sentence") as bar:
                bar.disable |= not progress
                for first in range(0, len(given), _SENTENCES_AT_ONCE):
                    some = slice(first, first + _SENTENCES_AT_ONCE)
                    yield from self._parsed(given[some], words[some], request)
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
        check_is_fitted(self)
        return self._learned

    def _warn_of_toy_data(self) -> None:
        if self._caveat:
            warnings.warn(self._caveat, stacklevel=3)
            self._caveat = None

    def _parsed(
        self,
        given: Sequence[Sentence],
        words: list[list[str]],
        request: Request,
        sampling: Sampling | None = None,
    ) -> list[Parse]:
        with self._threads(self._fitted_data.settings):
            parses = self._parser.parse_batch(words, request, sampling)
        return [
            replace(parse, sentence=sentence) if isinstance(sentence, str) else parse
            for sentence, parse in zip(given, parses, strict=True)
        ]

    def _module(self, data: TreebankData, callbacks: list[Callback]) -> TreebankModule:
        settings = data.settings
        train, validation = (self._examples(data, trees) for trees in (data.train, data.validation))
        return TreebankModule(
            settings.model, settings.training, data.encoder, train, validation, settings.seed
        )

    @staticmethod
    def _examples(data: TreebankData, trees: Sequence[Bracketing]) -> Examples:
        sentences, settings = [tree.words for tree in trees], data.settings
        words = data.encoder.encode(sentences, settings.torch_device(), settings.data.cache)
        return Examples(trees, words)

    def _adopt(self, data: TreebankData, best: Checkpoint) -> None:
        network = restored(lambda: data.encoder.new_network(data.settings.model), best)
        self.network_ = network.to(data.settings.torch_device())
        self._learned = LearnedParser(self.network_, data.encoder, Calibration())
        self._caveat = data.caveat

    def _calibrate(self) -> Self:
        data = self._fitted_data
        settings, held_out = data.settings, self._examples(data, data.validation)
        with self._threads(settings):
            self._learned = self._learned.calibrated(
                *held_out, settings.model.couplings, settings.seed
            )
        return self

    def _fit(self, data: Any) -> Self:
        return super()._fit(data)._calibrate()

    def _restore(self, data: Any, folder: RunFolder) -> Self:
        super()._restore(data, folder)
        if not folder.is_finished:  # It was interrupted after training, or is from another run.
            return self._calibrate()
        with folder.reading(_CALIBRATION) as stored:
            calibration = TypeAdapter(Calibration).validate_python(stored)
        self._learned = replace(self._learned, calibration=calibration)
        return self

    def _write_results(self, folder: RunFolder, board: TensorBoardLogger) -> list[str]:
        calibration = asdict(self._parser.calibration)
        write_text(folder.path / _CALIBRATION, json.dumps(calibration, indent=1) + "\n")
        return write_results(self._parser, self._fitted_data, self._record, folder, board)

    @classmethod
    def _stored_data(cls, folder: RunFolder, settings: TreebankSettings) -> TreebankData:
        return TreebankData.stored(folder, settings)

"""A classifier's finished run, which explains its verdicts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import torch

from gramnet.automata.description import Description
from gramnet.automata.machines import Automaton
from gramnet.checks import rows_of
from gramnet.errors import InputError
from gramnet.tasks.classifier.data import Encoded, automatons_encoder, encoder_for
from gramnet.tasks.classifier.estimator import Classifier
from gramnet.tasks.classifier.verdicts import NO_LABEL, machine_verdicts, warn_of_foreign_symbols
from gramnet.text.wording import usage_of


class _Missing(InputError, AttributeError):
    """From a property, so that `hasattr` answers False."""


@dataclass(frozen=True)
class Judgement:
    """One sentence's verdict, from `Run.classify`.

    Attributes:
        sentence: As it was given.
        label: The verdict, as one of the labels that training was given. A Moore machine gives
            None if it lacks one of the symbols.
        grammatical: The same as True or False. None if the labels don't mean good and bad.
        score: The probability that it is grammatical or, where the labels don't mean good and bad,
            that of `label`. An automaton gives 0 or 1.
        symbols: What the automaton read. This and the next three are None for the network.
        path: Its states, from the start state on.
        doomed_after: How many symbols it had read when acceptance, or any label, became
            impossible. Otherwise None.
        doomed_word: The last of them, as a word of the sentence.
        unfamiliar: Training showed nothing like the sentence, so the verdict is a guess.
        doubts: The reasons for that.
        scores: Each label's probability, where the labels don't mean good and bad.

    Example:
        run.classify(["1 0 0 0 1"], using="automaton")[0].doomed_word
    """

    sentence: str
    label: Any
    grammatical: bool | None
    score: float
    symbols: tuple[str, ...] | None = None
    path: tuple[int, ...] | None = None
    doomed_after: int | None = None
    doomed_word: str | None = None
    unfamiliar: bool = False
    doubts: tuple[str, ...] = ()
    scores: dict[Any, float] | None = field(default=None, hash=False)


class Run(Classifier):
    """The fitted `Classifier` of a run's folder, as `gramnet.load_run` gives it.

    `network`, `metrics` and `automaton` are `network_`, `metrics_` and `automaton_`, but the last
    two raise an error where the run has none.

    Example:
        run = gramnet.load_run("outputs/first")
        run.metrics["test/accuracy"], len(run.automaton)
        run.classify(["I am eager to be here"], using="automaton")
    """

    @property
    def network(self) -> torch.nn.Module:
        """The torch module."""
        return self.network_

    @property
    def metrics(self) -> dict[str, float]:
        """`metrics.json` as a dict, without the figures of an automaton that was replaced."""
        if not self.metrics_:
            raise _Missing(
                "this network has no metrics yet: save measures them, and so does resume=RUN for "
                "an unfinished run"
            )
        return self.metrics_

    @property
    def automaton(self) -> Any:
        """The `Automaton` or `MooreMachine` that was extracted."""
        if self.automaton_ is None:
            raise _Missing(
                "there is no automaton yet: call extract(), or for a stored run, gramnet train "
                "from_run=RUN"
            )
        return self.automaton_

    def describe(self) -> Description:
        """Put the automaton's states in words, from the run's training sentences.

        Returns:
            A description that prints, and shows itself in Jupyter.

        Example:
            print(run.describe())
        """
        encoder = encoder_for(self.automaton, self._data.encoder)
        usage = usage_of([example.text for example in self._data.corpus.train], encoder)
        is_stored = self.automaton is self._measured_automaton
        fidelity = self.metrics_.get("automaton/val_fidelity") if is_stored else None
        return usage.describe(self.automaton, fidelity)

    def classify(
        self,
        sentences: Iterable[str | Sequence[str]],
        using: Literal["network", "automaton"] = "network",
    ) -> list[Judgement]:
        """Judge sentences, and say which are unlike the training data.

        Args:
            sentences: Each is text, or a sequence of symbols.
            using: "network", or "automaton", which also gives its path.

        Returns:
            A `Judgement` for each sentence.

        Example:
            [each.grammatical for each in run.classify(["I am eager to be here"])]
        """
        if using not in ("network", "automaton"):
            raise InputError(f"using={using!r}: choose network or automaton")
        many = [sentences] if isinstance(sentences, str) else sentences
        given = list(rows_of(many, "the sentences", any_order=True))  # A set will do.
        texts, encoder = self._texts(given), self._data.encoder
        shown = [g if isinstance(g, str) else text for g, text in zip(given, texts, strict=True)]
        if using == "network":
            judgements = list(map(self._judgement, shown, self._chances(texts)))
        else:
            with self._answering():
                judgements = self._traced(shown, texts)
        # An automaton's user needn't trust the network, or load its language model.
        is_trusted = not self._untrusted or isinstance(self._data.settings.model.cell, str)
        is_at_hand = using == "network" or (is_trusted and automatons_encoder(encoder) is encoder)
        network = self.network_ if is_at_hand else None
        doubts = self._get_familiarity().doubts(network, encoder, texts)
        return [
            replace(judgement, unfamiliar=bool(reasons), doubts=reasons)
            for judgement, reasons in zip(judgements, doubts, strict=True)
        ]

    def _judgement(self, sentence: str, chances: np.ndarray, *trace: Any) -> Judgement:
        labels, number = self._data.corpus.labels, int(chances.argmax())
        label, score = labels.names[number] if chances.any() else None, labels.scores(chances[None])
        if labels.are_good_and_bad:
            return Judgement(sentence, label, bool(number), score.item(), *trace)
        scores = dict(sorted(zip(labels.names, chances.tolist(), strict=True)))
        return replace(Judgement(sentence, label, None, score.item(), *trace), scores=scores)

    def _traced(self, shown: list[str], texts: list[str]) -> list[Judgement]:
        automaton, encoder = self.automaton, encoder_for(self.automaton, self._data.encoder)
        encoded = Encoded.of_texts(texts, encoder)
        warn_of_foreign_symbols(self._data.encoder, encoded)
        labels, judgements = self._data.corpus.labels, []
        verdicts = machine_verdicts(automaton, labels, encoded)
        for sentence, text, row, number in zip(shown, texts, *verdicts, strict=True):
            symbols = encoded.encodings[row]
            path = tuple(automaton.path(symbols))
            doomed = len(path) if number == NO_LABEL else None
            if isinstance(automaton, Automaton):
                doomed = automaton.doomed_after(symbols)
            word = encoder.words(text)[doomed - 1] if doomed else None
            chances = 1.0 * (np.arange(len(labels)) == number)
            judgements.append(self._judgement(sentence, chances, symbols, path, doomed, word))
        return judgements

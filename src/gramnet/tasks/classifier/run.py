"""Using a classifier's finished run."""

import random
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Literal

import torch

from gramnet.automata.description import Description
from gramnet.automata.dfa import Automaton
from gramnet.checks import rows_of
from gramnet.errors import InputError
from gramnet.files import as_path
from gramnet.nn.network import Network
from gramnet.run.folder import RunFolder
from gramnet.tasks.classifier.corpus import caveat_of
from gramnet.tasks.classifier.encoded import (
    DiscreteEncoder,
    Encoded,
    automatons_encoder,
    sentence_scores,
    warn_of_foreign_symbols,
)
from gramnet.tasks.classifier.familiarity import Familiarity
from gramnet.tasks.classifier.files import (
    stored_corpus,
    stored_encoder,
    stored_familiarity,
    stored_network,
)
from gramnet.tasks.classifier.settings import ClassifierSettings
from gramnet.text.given_text import given_texts
from gramnet.text.symbols import SymbolEncoder
from gramnet.text.wording import usage_of

_RELEARNED = 2000  # sentences, each time that a run without familiarity.json is opened


@dataclass(frozen=True)
class Judgement:
    """`symbols`, `path` and the two `doomed_` fields come from an automaton only."""

    sentence: str
    grammatical: bool
    score: float  # over 0.5 is grammatical; an automaton gives 0 or 1
    symbols: tuple[str, ...] | None = None
    path: tuple[int, ...] | None = None  # states, from the start state on
    doomed_after: int | None = None  # symbols read when acceptance became impossible
    doomed_word: str | None = None  # the last of them, as a word of the sentence
    unfamiliar: bool = False  # Training showed nothing like it, so the verdict is a guess.
    doubts: tuple[str, ...] = ()  # why


class Run:
    """A classifier run's folder, opened by `load_run`."""

    def __init__(self, folder: str | Path, *, trust: bool = False):
        self._folder, self._trust = RunFolder(as_path(folder)), trust
        self._settings = self._folder.settings(ClassifierSettings, "classifier")
        self._encoder = stored_encoder(self._folder)
        self._checkpoint = self._folder.best_checkpoint()

    @property
    def network(self) -> torch.nn.Module:
        return self._network

    @cached_property
    def _network(self) -> Network:
        """Made on first use, so that the automaton and the metrics of any run open untrusted."""
        if not self._trust:
            self._folder.refuse_imports(self._settings.model.cell)
        return stored_network(self._settings, self._encoder, self._checkpoint)

    @cached_property
    def caveat(self) -> str | None:
        """What to know before believing any of its verdicts. `classify` gives it as a warning."""
        with self._folder.reading("data.json") as data:
            return caveat_of(data["origin"])

    @cached_property
    def metrics(self) -> dict[str, float]:
        return self._folder.metrics()

    @cached_property
    def automaton(self) -> Automaton:
        path = self._folder.automaton
        if not path.exists():
            raise InputError(
                f"{self._folder.path}: the run has no automaton.json; extract one with "
                f"gramnet train from_run={self._folder.path}"
            )
        return Automaton.load(path)

    def describe(self) -> Description:
        """The automaton in words, from the run's training sentences."""
        automaton, texts = self.automaton, [each.text for each in stored_corpus(self._folder).train]
        usage = usage_of(texts, self._symbols)
        return usage.describe(automaton, self.metrics.get("automaton/val_fidelity"))

    @cached_property
    def _symbols(self) -> DiscreteEncoder:
        """What turns text into the automaton's symbols."""
        encoder, automaton = automatons_encoder(self._encoder), self.automaton
        if isinstance(encoder, SymbolEncoder):
            return replace(encoder, alphabet=automaton.alphabet, unknown=automaton.unknown)
        return encoder

    def classify(
        self,
        sentences: Iterable[str | Sequence[str]],
        using: Literal["network", "automaton"] = "network",
    ) -> list[Judgement]:
        if using not in ("network", "automaton"):
            raise InputError(f"using={using!r}: choose network or automaton")
        many = [sentences] if isinstance(sentences, str) else sentences
        given = list(rows_of(many, "the sentences", any_order=True))  # A judgement names its own.
        texts = given_texts(given, self._settings.data.by_characters)
        shown = [
            was if isinstance(was, str) else now for was, now in zip(given, texts, strict=True)
        ]
        judgements = (self._traced if using == "automaton" else self._scored)(shown, texts)
        if self.caveat:
            warnings.warn(self.caveat, stacklevel=2)
        # An automaton's user needn't trust the network, or load its language model.
        is_at_hand = automatons_encoder(self._encoder) is self._encoder and (
            self._trust or isinstance(self._settings.model.cell, str)
        )
        network = self._network if using == "network" or is_at_hand else None
        found = zip(
            judgements, self._familiarity.doubts(network, self._encoder, texts), strict=True
        )
        return [replace(each, unfamiliar=bool(doubts), doubts=doubts) for each, doubts in found]

    @cached_property
    def _familiarity(self) -> Familiarity:
        if (stored := stored_familiarity(self._folder)) is not None:
            return stored
        corpus = stored_corpus(self._folder)
        train = random.Random(0).sample(corpus.train, min(len(corpus.train), _RELEARNED))
        return Familiarity.learned(self._network, self._encoder, train, corpus.validation)

    def _scored(self, shown: list[str], texts: list[str]) -> list[Judgement]:
        encoded = Encoded.of_texts(texts, self._encoder)
        warn_of_foreign_symbols(self._encoder, encoded)
        scores = sentence_scores(self._network, self._encoder, encoded).tolist()
        return [Judgement(text, s > 0.5, s) for text, s in zip(shown, scores, strict=True)]

    def _traced(self, shown: list[str], texts: list[str]) -> list[Judgement]:
        automaton, encoder = self.automaton, self._symbols
        encoded = Encoded.of_texts(texts, encoder)
        warn_of_foreign_symbols(self._encoder, encoded)
        judgements = []
        for owner, rows in groupby(range(len(encoded.owners)), encoded.owners.__getitem__):
            choices = [encoded.encodings[row] for row in rows]
            accepted = next(filter(automaton.accepts, choices), None)
            symbols, good = choices[-1] if accepted is None else accepted, accepted is not None
            doomed = automaton.doomed_after(symbols)
            word = encoder.words(texts[owner])[doomed - 1] if doomed else None
            path = tuple(automaton.path(symbols))
            judgements.append(
                Judgement(shown[owner], good, good * 1.0, symbols, path, doomed, word)
            )
        return judgements

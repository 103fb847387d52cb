"""Using a finished run."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from gramnet.automata.dfa import Automaton
from gramnet.data.examples import Example
from gramnet.data.fields import normalised
from gramnet.encoding.encoded import DiscreteEncoder, Encoded, foreign_symbols, network_scores
from gramnet.encoding.pretrained import PretrainedEncoder
from gramnet.errors import InputError
from gramnet.runs.folder import RunFolder


@dataclass(frozen=True)
class Judgement:
    """The last four fields come from an automaton only."""

    sentence: str
    grammatical: bool
    score: float  # over 0.5 is grammatical; an automaton gives 0 or 1
    symbols: tuple[str, ...] | None = None
    path: tuple[int, ...] | None = None  # states, from the start state on
    doomed_after: int | None = None  # symbols read when acceptance became impossible
    doomed_word: str | None = None  # the last of them, as a word of the sentence


class Run:
    """A classifier run's folder, opened by `load_run`."""

    def __init__(self, folder: str | Path):
        self._folder = RunFolder(Path(folder))
        self._encoder = self._folder.description()[1]
        if isinstance(self._encoder, PretrainedEncoder):
            self._encoder = replace(self._encoder, cache=None, device="cpu")
        self._network = self._folder.trained()[0]

    @property
    def network(self) -> torch.nn.Module:
        return self._network

    @cached_property
    def metrics(self) -> dict[str, float]:
        return self._folder.metrics()

    @cached_property
    def automaton(self) -> Automaton:
        path = self._folder.path / "automaton.json"
        if not path.exists():
            raise InputError(f"{self._folder.path}: the run has no automaton.json")
        return Automaton.load(path)

    def classify(
        self, sentences: Iterable[str], using: Literal["network", "automaton"] = "network"
    ) -> list[Judgement]:
        if using not in ("network", "automaton"):
            raise InputError(f"using={using!r}: choose network or automaton")
        texts = [sentences] if isinstance(sentences, str) else list(sentences)
        if not texts:
            return []
        read = [readable(text, f"sentence {number}") for number, text in enumerate(texts, 1)]
        encoded = Encoded.of([Example(text, True) for text in read], self._encoder)
        self._warn_of_foreign_symbols(encoded)
        if using == "automaton":
            return self._traced(texts, encoded, self.automaton)
        scores = encoded.by_sentence(network_scores(self._network, self._encoder, encoded))
        return [Judgement(t, s > 0.5, s) for t, s in zip(texts, scores.tolist(), strict=True)]

    def _traced(self, texts: list[str], encoded: Encoded, automaton: Automaton) -> list[Judgement]:
        assert isinstance(self._encoder, DiscreteEncoder)
        judgements = []
        for owner, rows in groupby(np.arange(len(encoded.owners)), encoded.owners.__getitem__):
            choices = [encoded.encodings[row] for row in rows]
            accepted = next(filter(automaton.accepts, choices), None)
            symbols, good = choices[-1] if accepted is None else accepted, accepted is not None
            doomed = automaton.doomed_after(symbols)
            word = self._encoder.words(normalised(texts[owner]))[doomed - 1] if doomed else None
            path = tuple(automaton.path(symbols))
            judgements.append(
                Judgement(texts[owner], good, good * 1.0, symbols, path, doomed, word)
            )
        return judgements

    def _warn_of_foreign_symbols(self, encoded: Encoded) -> None:
        found = sorted(set(chain.from_iterable(foreign_symbols(self._encoder, encoded.encodings))))
        if found:
            unknown = getattr(self._encoder, "unknown", None)
            fate = f"read as {unknown}" if unknown else "their strings are rejected"
            more = f" and {len(found) - 5} more" if len(found) > 5 else ""
            names = ", ".join(map(repr, found[:5])) + more
            warnings.warn(f"symbols that training never showed ({names}): {fate}", stacklevel=3)


def load_run(folder: str | Path) -> Run:
    """Open a classifier run's folder. It may have moved, and its data files may be gone."""
    return Run(folder)


def readable(text: str, place: str) -> str:
    """The text as training would have read it. `place` starts the message if it is refused."""
    try:
        return normalised(text)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error

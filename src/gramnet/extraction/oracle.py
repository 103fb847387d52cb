"""What stands between any model and any learner: strings in, numbered labels out."""

import math
import time
import warnings
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import nullcontext
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import torch

from gramnet.automata.io.tables import Label
from gramnet.errors import InputError
from gramnet.extraction.answers import Labels, refusing_training_mode
from gramnet.extraction.budget import Budget
from gramnet.extraction.evidence import Evidence
from gramnet.sequences import Sequences

String = tuple[str, ...]
Function = Callable[[list[String]], Any]  # as users write it: one label for each string
Model = Callable[[Sequences], Any]  # the same, for strings of indices

_FIRST_BATCH = 4  # strings. Each batch may be this many times as large as the one before.
_SYMBOLS_A_STRING = 32  # A batch of longer strings holds fewer of them.
_SORTED_BATCHES = 8  # are sorted by length together, so that a model pads little
_ROUNDING = 0.01  # the share of answers that rounding may turn from one batch to another
_UNASKED = -1


def spelled(strings: Sequences, alphabet: tuple[str, ...]) -> list[String]:
    symbols = tuple(np.array(alphabet, object)[strings.values].tolist())
    return [symbols[start:end] for start, end in pairwise(strings.offsets.tolist())]


def _distinct_rows(keys: list[bytes]) -> np.ndarray:
    """A row of each key, in the order in which the keys first occur."""
    rows = dict(zip(keys, range(len(keys)), strict=True))
    return np.fromiter(rows.values(), np.int64, len(rows))


class Oracle:
    """Asks in batches, within the budget's time, and asks no string twice except to check."""

    def __init__(self, model: Model, alphabet: tuple[str, ...], budget: Budget, batch: int = 1024):
        self._model, self._alphabet, self._budget, self._largest = model, alphabet, budget, batch
        self._known: dict[bytes, int] = {}
        self._batch, self._quickest = _FIRST_BATCH, math.inf
        self.labels = Labels()
        self.queries = self.symbols = 0
        self.on_batch: Callable[[], None] = lambda: None

    def __call__(self, strings: Sequences) -> np.ndarray:
        """[strings]: the number of each one's label."""
        keys = strings.as_bytes(len(self._alphabet))
        self._ask_the_new(strings, keys, _distinct_rows(keys))
        return self._looked_up(keys)

    def known(self, strings: Sequences) -> Evidence:
        """Those that have been asked, each once, with how often it occurs as its weight."""
        keys = strings.as_bytes(len(self._alphabet))
        return self._answered(strings, keys, _distinct_rows(keys))

    def evidence(self, strings: Sequences, share: float = 1.0) -> Evidence:
        """As many of the strings as this share of the time allows, from the first on."""
        keys = strings.as_bytes(len(self._alphabet))
        rows = _distinct_rows(keys)
        with self._budget.share(share):
            self._ask_the_new(strings, keys, rows)
        return self._answered(strings, keys, rows)

    def has_time(self, share: float) -> bool:
        """Whether this share of the time holds a call. If not, drawing strings would waste it."""
        with self._budget.share(share):
            self._budget.check(self._quickest if self.queries else 0)
            return True
        return False

    def prime(self, strings: Sequences, answers: list[Label]) -> None:
        numbers = self.labels.numbered(answers, len(strings))
        self._known.update(zip(strings.as_bytes(len(self._alphabet)), numbers, strict=True))

    def ask_the_empty_string(self, otherwise: int) -> None:
        """Many models were never meant to read it, but an automaton's start needs a label."""
        try:
            self(Sequences.of([()]))
        except Exception as error:
            label = list(self.labels)[otherwise]
            warnings.warn(
                f"the model fails on the empty string ({error}), so it gets the label {label!r}",
                stacklevel=2,
            )
            self._known[b""] = otherwise

    def check_steadiness(self, evidence: Evidence) -> None:
        """Ask again, in other company, about as many of these as a batch holds."""
        fitting = evidence.strings.offsets[1:] <= self._batch * _SYMBOLS_A_STRING
        evidence = evidence[fitting & (evidence.strings.lengths > 0)][: self._batch][::-1]
        if not len(evidence):
            return
        again = self._ask(evidence.strings)
        turned = np.flatnonzero(again != evidence.labels)
        if not len(turned):
            return
        labels, row = list(self.labels), turned[0]
        problem = (
            f"the model answers one string in two ways: {labels[evidence.labels[row]]!r} and then "
            f"{labels[again[row]]!r} for {spelled(evidence.strings, self._alphabet)[row]!r:.200}"
        )
        if self._ask(evidence.strings) != again:
            raise InputError(f"{problem}. Is it random, or is dropout on?")
        problem += ". Its answer depends on the rest of the batch, or on earlier calls"
        if len(turned) > max(1, _ROUNDING * len(evidence)):
            raise InputError(f"{problem}: is padding masked?")
        warnings.warn(f"{problem}, perhaps through rounding. The first is kept.", stacklevel=2)

    def _looked_up(self, keys: Collection[bytes]) -> np.ndarray:
        return np.fromiter(map(self._known.get, keys, repeat(_UNASKED)), np.int32, len(keys))

    def _answered(self, strings: Sequences, keys: list[bytes], rows: np.ndarray) -> Evidence:
        counts = Counter(keys)  # in the order of `rows`
        labels, weights = self._looked_up(counts), np.fromiter(counts.values(), float, len(counts))
        asked = labels != _UNASKED
        return Evidence(strings[rows[asked]], labels[asked], weights[asked])

    def _ask_the_new(self, strings: Sequences, keys: list[bytes], rows: np.ndarray) -> None:
        rows = rows[self._looked_up(keys)[rows] == _UNASKED]
        while len(rows):
            some, rows = np.split(rows, [_SORTED_BATCHES * self._batch])
            some = some[np.argsort(strings.lengths[some], kind="stable")]
            while len(some):
                lengths = strings.lengths[some[: self._batch]]
                padded = lengths * np.arange(1, len(lengths) + 1)
                count = max(1, int((padded <= self._batch * _SYMBOLS_A_STRING).sum()))
                batch, some = np.split(some, [count])
                labels = self._ask(strings[batch], is_full=len(some) > 0)
                self._known.update(zip([keys[row] for row in batch.tolist()], labels, strict=True))

    @torch.no_grad()
    def _ask(self, strings: Sequences, is_full: bool = False) -> list[int]:
        if self._known:  # Without one answer there is no automaton to return.
            self._budget.check(self._quickest if self.queries else 0)
        started = time.perf_counter()
        with nullcontext() if self.queries else refusing_training_mode():
            labels = self.labels.numbered(self._model(strings), len(strings))
        taken = max(time.perf_counter() - started, 1e-9)
        self.queries += len(strings)
        self.symbols += len(strings.values)
        self._quickest = min(self._quickest, taken)
        # No batch is quicker than the quickest call, however small.
        room = max(self._budget.left / 4, 2 * self._quickest) / taken
        if is_full or room < 1:
            self._batch = int(np.clip(self._batch * min(room, _FIRST_BATCH), 1, self._largest))
        self.on_batch()
        return labels

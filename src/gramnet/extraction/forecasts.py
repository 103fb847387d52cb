"""What a language model expects after each prefix of some strings, given or drawn from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from gramnet.errors import InputError
from gramnet.nn.language_network import LanguageNetwork
from gramnet.sequences import Sequences

# As users write it: for each prefix, the probability of each symbol and then of the end.
NextSymbols = Callable[[list[tuple[str, ...]]], Any]

WIDTH = 32  # Of a larger alphabet, so many draws stand for each distribution.
_SUM_ERROR = 0.01  # Half precision errs by less; logits, or a missing outcome, by more.
_FEATURES = 64


class Predictor(Protocol):
    """A language model that reads many strings at once. A context is what it keeps of them."""

    def begin(self, count: int) -> Any: ...

    def advance(self, context: Any, kept: np.ndarray, symbols: np.ndarray) -> Any:
        """The context of the `kept` strings, each one symbol longer."""

    def predict(self, context: Any) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities [strings, symbols + 1], and states for the gas [strings, any]."""


@dataclass(frozen=True)
class Forecasts:
    """A row for each prefix of each string, from the empty one to the whole."""

    strings: Sequences
    outcomes: np.ndarray  # [rows, width] int32: symbols, or their count for the end
    shares: np.ndarray  # [rows, width] float32; each row sums to 1

    @classmethod
    def observed(cls, strings: Sequences, symbols: int) -> "Forecasts":
        """All on what did come next."""
        outcomes = np.insert(strings.values, strings.offsets[1:], symbols).astype(np.int32)
        return cls(strings, outcomes[:, None], np.ones((len(outcomes), 1), np.float32))

    @classmethod
    def joined(cls, parts: Sequence["Forecasts"]) -> "Forecasts":
        values, lengths, outcomes, shares = map(
            np.concatenate,
            zip(
                *((p.strings.values, p.strings.lengths, p.outcomes, p.shares) for p in parts),
                strict=True,
            ),
        )
        return cls(Sequences.of_flat(values, lengths), outcomes, shares)

    def __len__(self) -> int:
        return len(self.shares)

    @cached_property
    def offsets(self) -> np.ndarray:
        """[strings + 1]: each string's first row."""
        return self.strings.offsets + np.arange(len(self.strings) + 1)

    @cached_property
    def arrivals(self) -> np.ndarray:
        """[rows]: the prefix's last symbol, or -1."""
        return np.insert(self.strings.values, self.strings.offsets[:-1], -1).astype(np.int32)


def forecast(
    model: Predictor,
    strings: Sequences | np.ndarray,
    rng: np.random.Generator,
    has_time: Callable[[], bool],
) -> tuple[Forecasts, np.ndarray]:
    """The forecasts, and the model's state in each row. Strings are cut where time runs out.

    In place of `strings`, an array of the greatest lengths has the model draw its own.
    """
    limits = strings.lengths if isinstance(strings, Sequences) else strings
    running, context = np.arange(len(limits)), model.begin(len(limits))
    steps: list[tuple[np.ndarray, ...]] = []
    while len(running):
        probabilities, states = model.predict(context)
        outcomes, shares = _narrowed(probabilities, rng)
        going = (limits[running] > len(steps)) & has_time()
        following = np.full(len(running), -1, np.int32)
        if isinstance(strings, Sequences):
            following[going] = strings.values[strings.offsets[running[going]] + len(steps)]
        else:
            bounds = shares.cumsum(1)
            places = (bounds <= rng.random((len(bounds), 1)) * bounds[:, -1:]).sum(1)
            drawn = outcomes[np.arange(len(places)), places]
            going &= drawn < probabilities.shape[1] - 1
            following[going] = drawn[going]
        steps.append((running, following, outcomes, shares, states))
        running = running[going]
        if len(running):
            context = model.advance(context, np.flatnonzero(going), following[going])
    owners, *columns = map(np.concatenate, zip(*steps, strict=True))
    order = np.argsort(owners, kind="stable")
    following, outcomes, shares, states = (column[order] for column in columns)
    read = Sequences.of_flat(following[following >= 0], np.bincount(owners) - 1)
    return Forecasts(read, outcomes, shares), states


def _narrowed(probabilities: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each distribution whole, or as evenly spaced draws, whose expectation it is."""
    rows, size = probabilities.shape
    if size <= WIDTH:
        return np.tile(np.arange(size, dtype=np.int32), (rows, 1)), probabilities
    bounds = torch.from_numpy(probabilities).cumsum(1)
    marks = torch.from_numpy((np.arange(WIDTH) + rng.random((rows, 1))) / WIDTH).float()
    outcomes = torch.searchsorted(bounds, marks * bounds[:, -1:], out_int32=True)
    return outcomes.clamp(max=size - 1).numpy(), np.full((rows, WIDTH), 1 / WIDTH, np.float32)


class NetworkPredictor:
    def __init__(self, network: LanguageNetwork):
        self._network = network

    def begin(self, count: int) -> Tensor:
        boundaries = np.full(count, self._network.boundary)
        return self.advance(self._network.start()[None], np.zeros(count, np.int64), boundaries)

    @torch.no_grad()
    def advance(self, context: Tensor, kept: np.ndarray, symbols: np.ndarray) -> Tensor:
        rows, inputs = (torch.tensor(x, device=context.device).long() for x in (kept, symbols))
        return self._network.step(context[rows], inputs)

    @torch.no_grad()
    def predict(self, context: Tensor) -> tuple[np.ndarray, np.ndarray]:
        return self._network.potentials(context).softmax(1).cpu().numpy(), context.cpu().numpy()


class FunctionPredictor:
    """A function shows no state, so the square roots of its probabilities stand for one."""

    def __init__(self, function: NextSymbols, alphabet: tuple[str, ...], rng: np.random.Generator):
        self._function, self._alphabet = function, alphabet
        size = len(alphabet) + 1
        projection = np.eye(size) if size <= _FEATURES else rng.normal(size=(size, _FEATURES))
        self._projection = projection.astype(np.float32)

    def begin(self, count: int) -> list[tuple[str, ...]]:
        return [()] * count

    def advance(
        self, context: list[tuple[str, ...]], kept: np.ndarray, symbols: np.ndarray
    ) -> list[tuple[str, ...]]:
        steps = zip(kept.tolist(), symbols.tolist(), strict=True)
        return [(*context[row], self._alphabet[symbol]) for row, symbol in steps]

    def predict(self, context: list[tuple[str, ...]]) -> tuple[np.ndarray, np.ndarray]:
        numbers: dict[tuple[str, ...], int] = {}
        rows = [numbers.setdefault(prefix, len(numbers)) for prefix in context]
        with torch.no_grad():
            probabilities = self._checked(self._function(list(numbers)), list(numbers))
        return probabilities[rows], (np.sqrt(probabilities) @ self._projection)[rows]

    def _checked(self, answer: Any, prefixes: list[tuple[str, ...]]) -> np.ndarray:
        shape = (len(prefixes), len(self._alphabet) + 1)
        rule = (
            f"the model must give a row of {shape[1]} probabilities for each prefix: one for each "
            "symbol of the alphabet, in order, and then one for the end"
        )
        try:
            answer = answer.detach().float().cpu() if isinstance(answer, Tensor) else answer
            rows = np.asarray(answer, np.float64)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{rule}; it gives {answer!r:.80}") from error
        if rows.shape != shape:
            raise InputError(f"{rule}; for {shape[0]} it gives the shape {list(rows.shape)}")
        with np.errstate(invalid="ignore"):
            sums = rows.sum(1)
        for row in np.flatnonzero(~(abs(sums - 1) <= _SUM_ERROR) | (rows < 0).any(1))[:1]:
            raise InputError(
                f"{rule}; after {prefixes[row]!r:.80} they sum to {sums[row]:.4g}, and the least "
                f"is {rows[row].min():.4g}. Logits or logs need a softmax"
            )
        return (rows / sums[:, None]).astype(np.float32)

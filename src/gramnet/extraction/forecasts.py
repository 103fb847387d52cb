"""What a language model expects after each prefix of some strings, given or drawn from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from scipy.special import entr
from torch import Tensor

from gramnet.errors import InputError
from gramnet.extraction.budget import Budget
from gramnet.extraction.oracle import UNASKED, Function, Oracle, call
from gramnet.extraction.strings import decoded
from gramnet.nn.language import LanguageNetwork
from gramnet.sequences import Sequences

STORED_OUTCOMES = 32  # Of a larger alphabet, so many draws stand for each distribution.
_SUM_ERROR = 0.01  # Half precision errs by less; logits, or a missing outcome, by more.
_ALIKE = 0.9998  # Two forecasts are of one *kind* from this Bhattacharyya coefficient on.
_ROUNDING_NATS = 1e-5  # the mean divergence that rounding may put between equal forecasts
_ROUNDING_CHANGE = 0.05  # of a probability, from one batch to another, in half precision
_MOST_KINDS = 100  # of forecast. Later ones get the label of the nearest.
_MOST_LANES, _PROBABILITIES_AT_ONCE = 1024, 10**7
_ROWS_PER_LANE = 10  # at least, so that strings which have begun don't run far past the rows wanted
_COLUMNS = ("outcomes", "shares", "labels", "entropies", "ends")


@dataclass(frozen=True)
class Forecasts:
    """A row for each prefix of each string, from the empty one to the whole."""

    strings: Sequences
    outcomes: np.ndarray  # [rows, width] int32: symbols, or their count for the end
    shares: np.ndarray  # [rows, width] float32; each row sums to 1
    labels: np.ndarray  # [rows]: the same for forecasts that are alike, or UNASKED
    entropies: np.ndarray  # [rows] in nats
    ends: np.ndarray  # [rows] bool: the string ended here. One that was cut off has no such row.

    @classmethod
    def observed(cls, strings: Sequences, symbols: int) -> "Forecasts":
        """All on what did come next."""
        outcomes = np.insert(strings.values, strings.offsets[1:], symbols).astype(np.int32)[:, None]
        unknown = np.full(len(outcomes), UNASKED)
        shares, ends = np.ones(outcomes.shape, np.float32), outcomes[:, 0] == symbols
        return cls(strings, outcomes, shares, unknown, 0 * unknown, ends)

    def __len__(self) -> int:
        return len(self.shares)

    def __getitem__(self, kept: np.ndarray) -> "Forecasts":
        """The rows of the strings that this mask keeps."""
        rows = np.repeat(kept, self.strings.lengths + 1)
        return Forecasts(self.strings[kept], *(getattr(self, name)[rows] for name in _COLUMNS))

    def __add__(self, other: "Forecasts") -> "Forecasts":
        if not self or not other:  # An empty one may have another width.
            return self or other
        columns = (np.concatenate([getattr(self, name), getattr(other, name)]) for name in _COLUMNS)
        return Forecasts(self.strings + other.strings, *columns)

    @cached_property
    def offsets(self) -> np.ndarray:
        """[strings + 1]: each string's first row."""
        return self.strings.offsets + np.arange(len(self.strings) + 1)

    @cached_property
    def arrivals(self) -> np.ndarray:
        """[rows]: the prefix's last symbol, or -1."""
        return np.insert(self.strings.values, self.strings.offsets[:-1], -1).astype(np.int32)


class Predictor(Protocol):
    """A language model that reads many strings side by side, each in a *lane*."""

    oracle: Oracle

    def advance(
        self, kept: np.ndarray, symbols: np.ndarray, new: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Read a symbol in each of the `kept` lanes, and open `new` ones after those.

        Returns each lane's probabilities [lanes, symbols + 1], its label and its entropy.
        """


def forecast(
    model: Predictor,
    given: Sequences,
    rows: int,
    longest: float,
    share: float,
    rng: np.random.Generator,
) -> Forecasts:
    """About this many rows, or as many as this share of the time allows.

    Every other string is one of `given`, while they last. The rest are drawn from the model, up to
    `longest` symbols.
    """
    size = len(model.oracle.alphabet)
    most = max(1, min(_MOST_LANES, _PROBABILITIES_AT_ONCE // size, rows // _ROWS_PER_LANE))
    # For each lane: its string's number and length. For each that goes on: itself, and its symbol.
    owners = lengths = kept = following = np.zeros(0, np.int64)
    steps: list[tuple[np.ndarray, ...]] = []
    done = begun = 0
    with model.oracle.budget.share(share):
        while len(kept) or done < rows:
            new = max(0, min(most, model.oracle.batch) - len(kept)) if done < rows else 0
            probabilities, labels, entropies = model.advance(kept, following, new)
            owners = np.append(owners[kept], begun + np.arange(new))
            lengths = np.append(lengths[kept] + 1, np.zeros(new, np.int64))
            outcomes, shares = _narrowed(probabilities, rng)
            arrivals = np.append(following, np.full(new, -1))
            done, begun = done + len(owners), begun + new

            # Draw what comes next in each lane.
            bounds = shares.cumsum(1)
            places = (bounds <= rng.random((len(bounds), 1)) * bounds[:, -1:]).sum(1)
            following = outcomes[np.arange(len(places)), places].astype(np.int64)
            # Those that read a given string take its next symbol, or its end.
            lanes = np.flatnonzero((owners % 2 == 0) & (owners // 2 < len(given)))
            following[lanes] = size
            lanes = lanes[lengths[lanes] < given.lengths[owners[lanes] // 2]]
            following[lanes] = given.values[given.offsets[owners[lanes] // 2] + lengths[lanes]]
            steps.append((owners, arrivals, outcomes, shares, labels, entropies, following == size))
            kept = np.flatnonzero((following < size) & (lengths < longest))
            following = following[kept]
    if not steps:
        return Forecasts.observed(given[:0], size)
    owners, arrivals, *columns = map(np.concatenate, zip(*steps, strict=True))
    order = np.argsort(owners, kind="stable")
    arrivals = arrivals[order].astype(np.int32)
    strings = Sequences.of_flat(arrivals[arrivals >= 0], np.bincount(owners) - 1)
    return Forecasts(strings, *(column[order] for column in columns))


def _narrowed(probabilities: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each distribution whole, or as evenly spaced draws, whose expectation it is."""
    rows, size = probabilities.shape
    if size <= STORED_OUTCOMES:
        return np.tile(np.arange(size, dtype=np.int32), (rows, 1)), probabilities
    bounds = torch.from_numpy(probabilities).cumsum(1)
    marks = torch.from_numpy(
        (np.arange(STORED_OUTCOMES) + rng.random((rows, 1))) / STORED_OUTCOMES
    ).float()
    outcomes = torch.searchsorted(bounds, marks * bounds[:, -1:], out_int32=True)
    return outcomes.clamp(max=size - 1).numpy(), np.full_like(marks.numpy(), 1 / STORED_OUTCOMES)


class NetworkPredictor:
    """One of our own networks. It is also a `Recogniser`, so that the gas can map its states."""

    def __init__(self, network: LanguageNetwork, alphabet: tuple[str, ...], budget: Budget):
        self._network = network
        self.oracle = Oracle(lambda strings: [UNASKED] * len(strings), alphabet, budget)
        self.oracle.batch = _MOST_LANES
        self._states = self.start()[None]

    @torch.no_grad()
    def start(self) -> Tensor:
        state = self._network.start()[None]
        return self.step(state, torch.tensor([self._network.boundary], device=state.device))[0]

    def step(self, states: Tensor, symbols: Tensor) -> Tensor:
        return self._network.step(states, symbols)

    def verdict(self, states: Tensor) -> Tensor:
        """No two hidden states forecast quite alike, so each gets a label of its own."""
        return torch.arange(len(states))

    @torch.no_grad()
    def advance(
        self, kept: np.ndarray, symbols: np.ndarray, new: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self.oracle.budget.check()
        rows, inputs = (torch.from_numpy(x).to(self._states.device) for x in (kept, symbols))
        going_on = [self.step(self._states[rows], inputs)] if len(kept) else []
        self._states = torch.cat([*going_on, self.start().repeat(new, 1)])
        probabilities = self._network.potentials(self._states).softmax(1).cpu().numpy()
        self.oracle.queries += (lanes := len(probabilities))
        self.oracle.bar.update(lanes)
        return probabilities, np.full(lanes, UNASKED), np.zeros(lanes)


class FunctionPredictor:
    """A user's function. Its oracle gives one label to forecasts that are alike.

    So the discrimination tree learns from it just as from a model that gives labels.
    """

    IMPOSSIBLE = 0  # the label of a prefix that has no probability

    def __init__(self, function: Function, alphabet: tuple[str, ...], budget: Budget):
        self._function, self.oracle = function, Oracle(self._labelled, alphabet, budget)
        self._prefixes = Sequences.of([])
        # The square roots of the first forecast of each kind.
        self._roots = np.zeros((0, len(alphabet) + 1), np.float32)
        # A label stands for a kind, and for the symbols that can come next, a bit for each.
        self._labels: dict[tuple[int, bytes], int] = {(-1, bytes(len(alphabet) // 8 + 1)): 0}
        self._has_zeros = False
        self._divergence = 0.0  # in nats, of all forecasts from the first of their kind

    @property
    def kinds_are_exact(self) -> bool:
        """Whether the forecasts of one kind have been equal, but for rounding."""
        return self._divergence <= _ROUNDING_NATS * self.oracle.queries

    def check_steadiness(self, strings: Sequences) -> None:
        """Refuse a model that answers at random, or by the other prefixes in its batch."""
        # In half precision, a batch's rounding alone can turn many forecasts into another kind.
        self.oracle.check_steadiness(strings, rounding=1)
        if not strings.lengths.any():
            return
        # So compare the probabilities, of short prefixes with and without long ones to pad to.
        longest = strings.lengths.max()
        lengths = np.unique(np.minimum([0, 1, 2, longest - 1, longest], longest))
        prefixes = strings[np.full(len(lengths), strings.lengths.argmax())].prefixes(lengths)
        self.oracle.ask(prefixes)
        together = self._latest
        for count in sorted({2, len(prefixes) - 1}):
            self.oracle.ask(prefixes[:count])
            if (change := abs(self._latest - together[:count]).max()) > _ROUNDING_CHANGE:
                raise InputError(
                    f"a probability changes by {change:.2f} when the model is asked again. Its "
                    "answer depends on the rest of the batch, or on earlier calls: is padding "
                    "masked, and dropout off?"
                )

    def advance(
        self, kept: np.ndarray, symbols: np.ndarray, new: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        longer = self._prefixes[kept].followed_by(Sequences.of_singles(symbols))
        self._prefixes = longer + Sequences.of([()] * new)
        keys, numbers = self.oracle.keys(self._prefixes), dict[bytes, int]()
        rows = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        labels = self.oracle.ask(self._prefixes[np.unique(rows, return_index=True)[1]])
        self.oracle.cache.update(zip(numbers, labels, strict=True))
        return self._latest[rows], np.array(labels)[rows], entr(self._latest).sum(1)[rows]

    def labels(self, strings: Sequences) -> np.ndarray:
        """The oracle's, but the model is never given a prefix that it holds impossible."""
        possible = np.ones(len(strings), bool)
        for length in range(strings.lengths.max(initial=0) if self._has_zeros else 0):
            rows = np.flatnonzero(possible & (strings.lengths > length))
            labels = self.oracle(strings.pieces(strings.offsets[rows], np.full(len(rows), length)))
            allowed = np.frombuffer(b"".join(bits for _, bits in self._labels), np.uint8)
            symbols = strings.values[strings.offsets[rows] + length]
            packed = allowed.reshape(len(self._labels), -1)[labels, symbols // 8]
            possible[rows] = packed >> (symbols % 8) & 1
        labels = np.full(len(strings), self.IMPOSSIBLE)
        labels[possible] = self.oracle(strings[possible])
        return labels

    def _labelled(self, prefixes: Sequences) -> list[int]:
        answer = call(self._function, prefixes, self.oracle.alphabet)
        self._latest = rows = self._checked(answer, prefixes)
        roots = np.sqrt(rows)
        likeness = roots @ self._roots.T
        while (
            len(self._roots) < _MOST_KINDS and not (is_known := (likeness >= _ALIKE).any(1)).all()
        ):
            self._roots = np.vstack([self._roots, roots[is_known.argmin()]])
            likeness = np.column_stack([likeness, roots @ self._roots[-1]])
        # The first kind that is alike, and not the nearest, so that later kinds change no label.
        kinds = np.minimum(likeness, _ALIKE).argmax(1).tolist()
        # Between close forecasts, the divergence is twice the squared distance of their roots.
        self._divergence += 2 * float(np.square(roots - self._roots[kinds]).sum())
        self._has_zeros |= not rows[:, :-1].all()
        supports = map(bytes, np.packbits(rows > 0, axis=1, bitorder="little"))
        return [
            self._labels.setdefault(key, len(self._labels))
            for key in zip(kinds, supports, strict=True)
        ]

    def _checked(self, answer: Any, prefixes: Sequences) -> np.ndarray:
        shape = (len(prefixes), len(self.oracle.alphabet) + 1)
        rule = (
            f"the model must give a row of {shape[1]} probabilities for each prefix: one for each "
            "symbol of the alphabet, in order, and then one for the end"
        )
        try:
            if isinstance(answer, list | tuple) and answer and isinstance(answer[0], Tensor):
                answer = torch.stack(answer)
            answer = answer.detach().float().cpu() if isinstance(answer, Tensor) else answer
            rows = np.asarray(answer, np.float64)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{rule}; it gives {answer!r:.80}") from error
        if rows.shape != shape:
            raise InputError(f"{rule}; for {shape[0]} it gives the shape {list(rows.shape)}")
        with np.errstate(invalid="ignore"):
            sums = rows.sum(1)
        if not (is_valid := (abs(sums - 1) <= _SUM_ERROR) & (rows >= 0).all(1)).all():
            prefix = decoded(prefixes, self.oracle.alphabet)[row := is_valid.argmin()]
            raise InputError(
                f"{rule}; after {prefix!r:.80} they sum to {sums[row]:.4g}, and the least "
                f"is {rows[row].min():.4g}. Logits or logs need a softmax"
            )
        return (rows / sums[:, None]).astype(np.float32)

"""Asking a user's model: in batches, within a budget, and with its mistakes named."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, TypeGuard

import numpy as np
import torch
from torch import Tensor, nn

from gramnet.automata.tables import Label
from gramnet.errors import InputError
from gramnet.extraction.budget import Budget
from gramnet.extraction.hugging_face import as_label_function
from gramnet.extraction.recogniser import Recogniser, TorchRecogniser, check_recogniser, judge
from gramnet.extraction.strings import String, decoded, encoded
from gramnet.phrasing import counted
from gramnet.progress import ProgressBar
from gramnet.sequences import Sequences

Function = Callable[[list[String]], Any]  # a model as users write it: an answer for each string
Model = Callable[[Sequences], list[int]]  # as the oracle takes it: a number for each answer

UNASKED = -1  # in place of an answer's number
MAX_LABELS = 1000
_FIRST_BATCH, _BATCH_GROWTH = 4, 4  # strings in the first call; each may have so many times more
_MOST_CALLED, _MOST_STEPPED = 1024, 8192  # strings at once, for a function and for a recogniser
_CALLS_IN_A_BUDGET = 32  # A call can't be cut short, so each is sized to so small a part of it.
_SYMBOLS_PER_STRING = 32  # A batch of longer strings holds fewer of them.
_SORTED_BATCHES = 8  # So many are sorted by length together, so that a model pads little.
_RECHECKED = 256  # strings that are asked twice, or put to a user's own forward function too
_ROUNDING = 0.01  # the share of answers that rounding may turn from one batch to another
_DROPOUT = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.AlphaDropout)


class Oracle:
    """Numbered answers for strings of indices. It asks no string twice, except to check.

    Any question may leave the budget's innermost block, if its time is spent. `largest` is the most
    strings in a call.
    """

    def __init__(
        self, model: Model, alphabet: tuple[str, ...], budget: Budget, largest: int = _MOST_CALLED
    ):
        self._model, self.alphabet, self.budget, self._largest = model, alphabet, budget, largest
        self.cache: dict[bytes, int] = {}  # by `keys`
        self.withheld: set[bytes] = set()  # strings that are never to become evidence
        self.taggings = Taggings()  # what the answers stand for, if the model is a tagger
        self.batch = _FIRST_BATCH  # strings, as many as the model's speed allows
        self.queries = self.symbols = 0
        self.rate = math.inf  # strings a second, in the latest call
        self.bar = ProgressBar("extracting", unit=" queries", unit_scale=True)

    def __call__(self, strings: Sequences) -> np.ndarray:
        """[strings]: each one's answer, or UNASKED if it is longer than `max_length`."""
        keys = self.keys(strings)
        self._ask_the_new(strings, keys)
        return self._cached(keys)

    def within(self, strings: Sequences, share: float) -> np.ndarray:
        """The same, as far as this share of the time allows. The later strings are UNASKED."""
        keys = self.keys(strings)
        with self.budget.share(share):
            self._ask_the_new(strings, keys)
        return self._cached(keys)

    def known(self, strings: Sequences) -> np.ndarray:
        """The same, with no query."""
        return self._cached(self.keys(strings))

    def keys(self, strings: Sequences) -> list[bytes]:
        return strings.as_bytes(len(self.alphabet))

    def affordable(self, count: float, share: float) -> int:
        """`count`, or fewer if this share of the time could not hold that many queries."""
        return math.ceil(min(count, max(self.batch, 2 * self.rate * share * self.budget.left)))

    def check_steadiness(self, strings: Sequences, rounding: float = _ROUNDING) -> None:
        """Ask about some of these again, and refuse a model that answers at random.

        The batch is another, and that may turn the share `rounding` of the answers.
        """
        strings = strings[(self.known(strings) != UNASKED) & (strings.lengths > 0)]
        strings = strings[: min(self.batch, _RECHECKED)][::-1]
        strings = strings[strings.offsets[1:] <= self.batch * _SYMBOLS_PER_STRING]
        again = self.ask(strings) if len(strings) else []
        turned = np.flatnonzero(again != self.known(strings))
        if not len(turned):
            return
        string = decoded(strings, self.alphabet)[turned[0]]
        problem = f"the model answers one string in two ways: {string!r:.200}"
        if self.ask(strings) != again:
            raise InputError(f"{problem}. Is it random, or is dropout on?")
        if len(turned) > max(1, rounding * len(strings)):
            raise InputError(
                f"{problem}. Its answer depends on the rest of the batch, or on earlier calls: is "
                "padding masked?"
            )

    @torch.no_grad()
    def ask(self, strings: Sequences) -> list[int]:
        """One call of the model, past the cache. Its time sets the size of later batches."""
        budget = self.budget
        if self.queries:  # Without one answer there is no automaton to return.
            budget.check(budget.shortest_call)
        started = time.perf_counter()
        with nullcontext() if self.queries else _refusing_training_mode():
            answers = self._model(strings)
        taken = max(time.perf_counter() - started, 1e-9)
        budget.shortest_call = min(budget.shortest_call or taken, taken)
        self.rate = len(strings) / taken
        # How many times longer a call may take. Smaller batches can't beat the shortest call.
        room = max(budget.seconds / _CALLS_IN_A_BUDGET, 2 * budget.shortest_call) / taken
        wanted = min(room * len(strings), _BATCH_GROWTH * self.batch, self._largest)
        self.batch = int(max(wanted, self.batch if room >= 1 else 1))
        self.queries += len(strings)
        self.symbols += len(strings.values)
        self.bar.update(len(strings))
        return answers

    def _cached(self, keys: list[bytes]) -> np.ndarray:
        return np.fromiter(map(self.cache.get, keys, repeat(UNASKED)), np.int32, len(keys))

    def _ask_the_new(self, strings: Sequences, keys: list[bytes]) -> None:
        is_new = (self._cached(keys) == UNASKED) & (strings.lengths <= self.budget.max_length)
        distinct = {keys[row]: row for row in np.flatnonzero(is_new).tolist()}
        rows = np.fromiter(distinct.values(), np.int64, len(distinct))
        while len(rows):
            some, rows = np.split(rows, [_SORTED_BATCHES * self.batch])
            some = some[np.argsort(strings.lengths[some], kind="stable")]
            while len(some):
                lengths = strings.lengths[some[: self.batch]]
                padded = lengths * np.arange(1, len(lengths) + 1)
                count = max(1, int((padded <= self.batch * _SYMBOLS_PER_STRING).sum()))
                batch, some = np.split(some, [count])
                answers = self.ask(strings[batch])
                self.cache.update(zip([keys[row] for row in batch.tolist()], answers, strict=True))


@dataclass(frozen=True)
class PartlyAnswered:
    """A slow function, and some of its answers, which go straight into the oracle's cache.

    If the function gave them, at no cost, the oracle would think it quick and ask too much at once.
    """

    function: Function
    answers: Mapping[String, Label]

    def __call__(self, strings: list[String]) -> Any:
        return self.function(strings)


def oracle_for(
    network: Recogniser | Function,
    labels: "Labels",
    names: tuple[str, ...],
    strings: Sequences,
    budget: Budget,
    may_tag: bool = False,
) -> Oracle:
    """For any kind of model that gives labels. It is checked on some of `strings`.

    With `may_tag`, a function is asked about the longest of them to see whether it is a tagger.
    """
    if isinstance(network, Recogniser):
        with _refusing_training_mode():
            check_recogniser(network, len(names))
        if isinstance(network, TorchRecogniser):
            _check_against_the_strings(network, strings[strings.lengths > 0], names)
        return Oracle(
            lambda some: labels.numbered(judge(network, some), len(some)),
            names,
            budget,
            _MOST_STEPPED,
        )
    if not callable(network):
        raise InputError(
            f"a {type(network).__name__} lacks start, step or verdict: give a function from a "
            "list of strings to their labels or a Hugging Face pipeline, or wrap a torch network "
            "in gramnet.TorchRecogniser"
        )

    def numbered(some: Sequences) -> list[int]:
        answer = call(network, some, names)
        if oracle.taggings or (may_tag and not oracle.queries and _is_tagging(answer)):
            return oracle.taggings.numbered(labels.tags(answer, some, names))
        return labels.numbered(answer, len(some))

    oracle = Oracle(numbered, names, budget)
    if may_tag:
        longest = strings[strings.lengths.argmax(0, keepdims=True)]
        # The tag of a single symbol could pass for a label.
        is_single = len(longest.values) == 1 < budget.max_length
        oracle(longest + longest.followed_by(longest) if is_single else longest)
    if isinstance(network, PartlyAnswered):
        numbers = labels.numbered([*network.answers.values()], len(network.answers))
        oracle.cache.update(zip(oracle.keys(encoded(network.answers, names)), numbers, strict=True))
    return oracle


def _check_against_the_strings(
    network: TorchRecogniser, strings: Sequences, names: tuple[str, ...]
) -> None:
    """Compare it with the user's `forward` or, without one, look for the usual mistakes."""
    if network.forward is None:
        for name, marker in (("begin", network.begin), ("end", network.end)):
            if marker is not None and marker in strings.values:
                raise InputError(
                    f"{name}={marker} is also the index of {names[marker]!r}, which the strings "
                    "hold. Give strings without markers, and the alphabet in the network's order. "
                    "If the network does use one index for both, pass it as forward= too"
                )
        network.check_readout()
        return
    strings, labels = strings[:_RECHECKED], Labels()
    wanted = oracle_for(network.forward, labels, names, strings, Budget())(strings)
    given = labels.numbered(judge(network, strings), len(strings))
    if len(wrong := strings[wanted != given]):
        raise InputError(
            f"the TorchRecogniser and forward disagree on {len(wrong)} of {len(strings)} strings, "
            f"such as {min(decoded(wrong, names), key=len)!r:.200}. Check begin, end, start, "
            "layers, the readout and the alphabet's order"
        )


def call(function: Function, strings: Sequences, alphabet: tuple[str, ...]) -> Any:
    """The user's function on the strings as tuples of symbols. An error says what was asked."""
    function = as_label_function(function)
    try:
        answer = function(decoded(strings, alphabet))
        return list(answer) if isinstance(answer, Iterator) else answer
    except Exception as error:
        if isinstance(function, nn.Module) and isinstance(error, TypeError | AttributeError):
            raise InputError(
                f"a {type(function).__name__} fails on strings ({error}): give a function of a "
                "list of strings, or wrap a torch network in gramnet.TorchRecogniser"
            ) from error
        error.add_note(
            f"The model was given a list of {len(strings)}, each a tuple of "
            f"{strings.lengths.min()} to {strings.lengths.max()} symbols. Queries can be longer "
            "than the given strings: if the model has a limit, pass it as max_length."
        )
        raise


class Labels(dict[Label, int]):
    """Numbers the labels in the order in which the model first gives them."""

    def numbered(self, answer: Any, count: int) -> list[int]:
        """From what a model gives for `count` strings."""
        values = _listed(answer, count)
        try:
            return [self[value] for value in values]
        except (KeyError, TypeError):
            numbers = [self.setdefault(_label(value), len(self)) for value in values]
        if len(self) > MAX_LABELS:
            raise InputError(
                f"the model gives more than {MAX_LABELS:,} different labels. If it labels each "
                "symbol, it must give a list for each string"
            )
        return numbers

    def tags(self, answer: Any, strings: Sequences, alphabet: tuple[str, ...]) -> Sequences:
        """From what a tagger gives for these strings."""
        rows = [*answer] if _is_row(answer) else []
        if len(rows) != len(strings) or not all(map(_is_row, rows)):
            raise InputError(
                f"a tagger must give a list for each string. For {counted(len(strings), 'string')} "
                f"it gave {answer!r:.200}"
            )
        if (differs := strings.lengths != [*map(len, rows)]).any():
            row = differs.argmax()
            raise InputError(
                f"for {decoded(strings[row : row + 1], alphabet)[0]!r:.200} the model gave "
                f"{counted(len(rows[row]), 'value')}. A classifier gives one label, so take the "
                "argmax of scores. A tagger gives exactly one label for each symbol: cut off any "
                'padding and markers, give "" for a deleted symbol, and join an inserted one to '
                "its neighbour's label"
            )
        tags = chain.from_iterable(row.tolist() if hasattr(row, "tolist") else row for row in rows)
        numbers = self.numbered([*tags], len(strings.values))
        return Sequences(np.array(numbers, np.int16), strings.offsets)


def _is_tagging(answer: Any) -> bool:
    """Whether the answer for the last string, of several symbols, is a row and not one label."""
    row = [None, *answer][-1] if _is_row(answer) else None
    return isinstance(row, list | tuple) or (_is_row(row) and len(row) > 1)


def _is_row(value: Any) -> TypeGuard[Any]:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


class Taggings:
    """Numbers a tagger's answers, each a row of tags' numbers. The empty row is 0.

    It is true once it has another row, which is to say that the model is a tagger.
    """

    def __init__(self) -> None:
        self._numbers, self._rows = {b"": 0}, [b""]

    def __bool__(self) -> bool:
        return len(self._rows) > 1

    def __getitem__(self, numbers: np.ndarray) -> Sequences:
        """UNASKED gives the empty row."""
        rows = [self._rows[number] for number in numbers.clip(0).tolist()]
        tags = np.frombuffer(b"".join(rows), np.uint16).astype(np.int32)
        return Sequences.of_flat(tags, [len(row) // 2 for row in rows])

    def numbered(self, tags: Sequences) -> list[int]:
        rows = tags.as_bytes(MAX_LABELS)  # two bytes a tag
        for row in rows:
            if self._numbers.setdefault(row, len(self._rows)) == len(self._rows):
                self._rows.append(row)
        return [self._numbers[row] for row in rows]


def _listed(answer: Any, count: int) -> list[Any]:
    """A model's answer for `count` strings, as a list with a value for each."""
    shape, strings = tuple(getattr(answer, "shape", (count,))), counted(count, "string")
    if count == 1 and not shape:  # `squeeze()` takes the batch's dimension too.
        return [answer]
    if len(shape) > 1 and shape != (count, 1):
        raise InputError(
            f"the model's answer for {strings} has the shape {list(shape)}: it must give one "
            "label for each, so take the argmax of scores"
        )
    if not shape or not isinstance(answer, Iterable) or isinstance(answer, str | Mapping | Set):
        raise InputError(
            f"the model gave a single {type(answer).__name__} for a list of {strings}: it "
            "must give a list with one label for each"
        )
    if hasattr(answer, "shape"):
        answer = (answer if isinstance(answer, Tensor) else np.asarray(answer)).reshape(-1).tolist()
    values = list(answer)
    if len(values) != count:
        labels = counted(len(values), "label")
        raise InputError(f"the model's answer has the wrong length: {labels} for {strings}")
    return values


def _label(value: Any) -> Label:
    if isinstance(value, Tensor | np.ndarray | np.generic) and math.prod(value.shape) == 1:
        value = value.item()
    if isinstance(value, float):
        if math.isnan(value):
            raise InputError("the model answered NaN, which is no label")
        if not value.is_integer():
            raise InputError(
                f"the model answered {value:.4g}, which is a score and no label: compare it with a "
                "threshold, or take the argmax"
            )
        return int(value)
    if isinstance(value, Tensor | np.ndarray | list | tuple):
        raise InputError(
            f"the model's answer has the wrong shape: {value!r:.60}, where it must give one label. "
            "Take the argmax of scores, or the tag out of a pair. Only extract takes a tagger"
        )
    if not isinstance(value, int | str):
        advice = ", so wrap a match in bool()" if isinstance(value, re.Match | None) else ""
        raise InputError(
            f"the model answered {value!r:.80}: a label is a boolean, an integer or text{advice}"
        )
    return value


@contextmanager
def _refusing_training_mode() -> Iterator[None]:
    """Stop at a torch module that would answer at random, wherever the model hides it."""

    def check(module: nn.Module, _: object) -> None:
        normalises = isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d)
        drops = (
            (isinstance(module, _DROPOUT) and module.p)
            or (isinstance(module, nn.MultiheadAttention) and module.dropout)
            or (isinstance(module, nn.RNNBase) and module.num_layers > 1 and module.dropout)
        )
        if module.training and (normalises or drops):
            raise InputError(
                f"the model's {type(module).__name__} is in training mode, where "
                f"{'dropout' if drops else 'batch normalisation'} changes its answers: call "
                ".eval() on the model first"
            )

    with nn.modules.module.register_module_forward_pre_hook(check):
        yield

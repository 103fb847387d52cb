"""What a caller asks of the parser, checked once."""

import math
import warnings
from collections.abc import Collection, Container, Mapping, Sequence, Set
from itertools import chain
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from gramnet.chart.rules import Span
from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.grammar.reading import split_words

MAX_WORDS = 200
MAX_SCORED_WORDS = 1000  # where only probabilities are wanted
USUAL_READINGS, MAX_READINGS = 20, 100_000
MAX_STRENGTH = 20.0  # odds of 500 million to one

# What Selman and Hirst (1985, section 5) call the next logical step.
Biases = Mapping[Span, float]
Couplings = Mapping[tuple[Span, Span], float]
Sentence = str | Sequence[str]


class Request(NamedTuple):
    marginals: bool
    readings: int
    biases: Biases
    couplings: Couplings
    seed: int
    least_marginal: float = 1e-12  # A smaller one is not listed.

    @classmethod
    def of(
        cls,
        marginals: bool = False,
        readings: bool | int = False,
        biases: Biases | None = None,
        couplings: Couplings | None = None,
        seed: int = 0,
    ) -> "Request":
        seed = whole_number(seed, "the seed", least=0)
        if isinstance(readings, bool | np.bool_):
            readings = USUAL_READINGS if readings else 0
        if (readings := whole_number(readings, "readings", least=0)) > MAX_READINGS:
            raise InputError(f"readings={readings}: the limit is {MAX_READINGS:,}")
        return cls(marginals, readings, _strengths(biases), _strengths(couplings), seed)

    @property
    def readings_listed(self) -> int:
        """Asking for marginals also lists the usual number of readings."""
        return self.readings or (USUAL_READINGS if self.marginals else 0)

    @property
    def trees_wanted(self) -> int:
        """How many of the likeliest to find."""
        return max(self.readings_listed, 1)

    @property
    def spans(self) -> list[Span]:
        """The constituents that its biases and couplings name."""
        return list(chain(self.biases, *self.couplings))

    def among(self, possible: Container[Span]) -> "Request":
        """Drop the couplings that can't apply. Warn of any such constituent, as a likely slip."""
        if absent := [span for span in self.spans if span not in possible]:
            warnings.warn(f"no tree of this sentence can hold {absent[0]}", stacklevel=2)
        for one, other in self.couplings:
            (a, b), (c, d) = sorted((one[1:], other[1:]))
            if a < c < b < d:
                warnings.warn(f"no tree can hold both {one} and {other}, which cross", stacklevel=2)
                break
        kept = {
            (a, b): j
            for (a, b), j in self.couplings.items()
            if j and a in possible and b in possible
        }
        return self._replace(couplings=kept)

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def _strengths(given: Any) -> dict:
    if hasattr(given, "items"):
        return dict(given.items())
    if given is None:
        return {}
    raise InputError(f"biases and couplings are dicts of strengths, not {given!r:.60}")


def check_biases_and_couplings(
    labels: Collection[str | None], length: int, biases: Biases, couplings: Couplings
) -> None:
    for pair in couplings:
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise InputError(f"{pair!r}: a coupling joins two constituents")
    named = [*biases.items(), *((span, w) for pair, w in couplings.items() for span in pair)]
    for span, strength in named:
        match span:
            case (str(), Integral(), Integral()):
                label, start, end = span
            case _:
                raise InputError(
                    f"{span!r}: a constituent is (label, start, end): str, int, int; "
                    "biases name one, and couplings two"
                )
        if label not in labels:
            raise InputError(f"{span}: no tree of the grammar has the symbol {label}")
        if not 0 <= start < end <= length:
            raise InputError(f"{span}: a span needs 0 <= start < end <= {length}")
        check_strength(strength, str(span))


def check_strength(strength: object, place: str) -> None:
    if not isinstance(strength, Real) or math.isnan(strength):
        raise InputError(f"{place}: the strength {strength!r:.60} is not a number")
    if abs(float(strength)) > MAX_STRENGTH:
        raise InputError(
            f"{place}: the strength {strength!r} is outside ±{MAX_STRENGTH:g}, "
            "which all but forces or forbids"
        )


def strength_held(held: Set[Span], biases: Biases, couplings: Couplings) -> float:
    """What biases and couplings add to the log weight of a tree with these constituents."""
    biased = sum(strength for span, strength in biases.items() if span in held)
    return float(biased + sum(j for pair, j in couplings.items() if held >= set(pair)))


def sentence_text(sentence: Sentence) -> str:
    if isinstance(sentence, str):
        return sentence
    is_ordered = np.iterable(sentence) and not isinstance(sentence, Set | Mapping | bytes)
    words = list(sentence) if is_ordered else []
    if not is_ordered or not all(isinstance(word, str) for word in words):
        raise InputError(f"a sentence is text or a list of words as text, not {sentence!r:.60}")
    if odd := [word for word in words if word.split() != [word]]:
        raise InputError(
            f"the word {odd[0]!r:.60} is empty or holds a space; list each word by itself"
        )
    return " ".join(words)


def sentence_words(sentence: Sentence, most: int = MAX_WORDS) -> list[str]:
    words = split_words(sentence_text(sentence))
    if len(words) > most:
        raise InputError(f"{len(words):,} words, more than the limit of {most:,}")
    return words

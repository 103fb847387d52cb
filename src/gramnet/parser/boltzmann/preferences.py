"""Biases and couplings on constituents: what the paper calls the next logical step (section 5)."""

import warnings
from collections.abc import Collection, Container, Mapping, Set
from dataclasses import replace
from itertools import chain, product
from numbers import Integral, Real

import numpy as np

from gramnet.errors import InputError
from gramnet.grammar.trees import Span
from gramnet.parser.boltzmann.decoding import constituent_units
from gramnet.parser.boltzmann.exact_weights import Problem

MAX_STRENGTH = 20.0  # odds of 500 million to one

Biases = Mapping[Span, float]
Couplings = Mapping[tuple[Span, Span], float]


def check_preferences(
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
                raise InputError(f"{span!r}: a constituent is (label, start, end): str, int, int")
        if label not in labels:
            raise InputError(f"{span}: no tree of the grammar has the symbol {label}")
        if not 0 <= start < end <= length:
            raise InputError(f"{span}: a span needs 0 <= start < end <= {length}")
        if not (isinstance(strength, Real) and abs(strength) <= MAX_STRENGTH):
            raise InputError(f"{span}: the strength {strength!r} is outside ±{MAX_STRENGTH:g}")


def warn_of_absent(possible: Container[Span], biases: Biases, couplings: Couplings) -> None:
    if absent := [span for span in chain(biases, *couplings) if span not in possible]:
        warnings.warn(f"no tree of this sentence can hold {absent[0]}", stacklevel=2)


def strength_held(held: Set[Span], biases: Biases, couplings: Couplings) -> float:
    """What the preferences add to the log weight of a tree with these constituents."""
    biased = sum(strength for span, strength in biases.items() if span in held)
    return float(biased + sum(j for pair, j in couplings.items() if held >= set(pair)))


def with_preferences(problem: Problem, biases: Biases, couplings: Couplings) -> Problem:
    """Multiply a tree's weight by exp(strength) for each constituent, or pair, that it holds."""
    if not biases and not couplings:
        return problem
    units = constituent_units(problem.network, problem.units)
    warn_of_absent(units, biases, couplings)
    bias = problem.machine.bias.copy()
    pairs, costs = [], []
    for span, strength in biases.items():
        bias[list(units.get(span, ()))] -= strength
    for (one, other), strength in couplings.items():
        for first, second in product(units.get(one, ()), units.get(other, ())):
            if first == second:
                bias[first] -= strength
            else:
                pairs.append((first, second))
                costs.append(-float(strength))
    machine = replace(
        problem.machine,
        bias=bias,
        pairs=np.array(pairs, dtype=np.int64).reshape(-1, 2),
        couplings=np.array(costs),
    )
    return replace(problem, machine=machine)

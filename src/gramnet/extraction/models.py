"""An oracle for each kind of model that a user may bring."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from torch import nn

from gramnet.automata.io.tables import Label
from gramnet.errors import InputError
from gramnet.extraction.answers import refusing_training_mode
from gramnet.extraction.arguments import encoded
from gramnet.extraction.budget import Budget
from gramnet.extraction.oracle import Function, Oracle, String, spelled
from gramnet.extraction.recogniser import Recogniser, check_recogniser, judge
from gramnet.extraction.torch_recogniser import TorchRecogniser
from gramnet.sequences import Sequences

_STEPPED_AT_ONCE = 8192  # strings
_COMPARED = 256  # strings, with a user's own forward function


@dataclass(frozen=True)
class Primed:
    """A function with some of its answers, which then cost no query."""

    function: Function
    answers: Mapping[String, Label]

    def __call__(self, strings: list[String]) -> Any:
        return self.function(strings)


def oracle_for(
    network: Recogniser | Function, names: tuple[str, ...], data: Sequences, budget: Budget
) -> Oracle:
    if isinstance(network, Recogniser):
        with refusing_training_mode():
            check_recogniser(network, len(names))
        oracle = Oracle(partial(judge, network), names, budget, _STEPPED_AT_ONCE)
        if isinstance(network, TorchRecogniser) and network._forward:
            _compare(oracle, oracle_for(network._forward, names, data, budget), data, names)
        elif isinstance(network, TorchRecogniser):
            _warn_of_markers_in(data, network, names)
        return oracle
    advice = (
        "give a function from a list of strings to their labels, or wrap a torch network in "
        "gramnet.TorchRecogniser"
    )
    if not callable(network):
        raise InputError(f"a {type(network).__name__} lacks start, step or verdict: {advice}")

    def model(strings: Sequences) -> object:
        try:
            return network(spelled(strings, names))
        except Exception as error:
            if isinstance(network, nn.Module) and isinstance(error, TypeError | AttributeError):
                kind = type(network).__name__
                raise InputError(f"a {kind} fails on strings ({error}): {advice}") from error
            error.add_note(
                f"extract gave the model a list of {len(strings)}, each a tuple of "
                f"{strings.lengths.min()} to {strings.lengths.max()} symbols. It must label any "
                "string over the alphabet, also one that is longer than the given ones."
            )
            raise

    oracle = Oracle(model, names, budget)
    if isinstance(network, Primed):
        oracle.prime(encoded(network.answers, names), list(network.answers.values()))
    return oracle


def _warn_of_markers_in(data: Sequences, network: TorchRecogniser, names: tuple[str, ...]) -> None:
    for name, marker in (("begin", network._begin), ("end", network._end)):
        if marker is not None and marker in data.values:
            warnings.warn(
                f"{name}={marker} is also the index of {names[marker]!r}, which the strings hold. "
                "Give strings without markers, and an alphabet in the network's own order",
                stacklevel=4,
            )


def _compare(ours: Oracle, theirs: Oracle, data: Sequences, names: tuple[str, ...]) -> None:
    asked = theirs.evidence(data[data.lengths > 0][:_COMPARED], 0.1)
    own = ours.evidence(asked.strings, 0.5)
    if len(own) < len(asked):
        asked = theirs.known(own.strings)
    wanted = np.array(list(theirs.labels), object)[asked.labels]
    given = np.array(list(ours.labels), object)[own.labels]
    if len(rows := np.flatnonzero(wanted != given)):
        row = rows[own.strings.lengths[rows].argmin()]
        raise InputError(
            f"the TorchRecogniser and forward disagree on {len(rows)} of {len(own)} strings, such "
            f"as {spelled(own.strings, names)[row]!r:.200}: {given[row]!r} against {wanted[row]!r}."
            " Check begin, end, start, layers, the readout and the alphabet's order"
        )

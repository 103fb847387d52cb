"""From any model to a small automaton that agrees with it."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from gramnet.automata.io.tables import check_size
from gramnet.automata.usage import Usage, Worded, sampled_rows
from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.extraction.arguments import MOST_STRINGS, checked_alphabet, encoded, sampled
from gramnet.extraction.budget import Budget
from gramnet.extraction.findings import findings
from gramnet.extraction.from_queries import MOST_STATES, QueryLearner
from gramnet.extraction.from_states import GasSettings, StateLearner
from gramnet.extraction.models import oracle_for
from gramnet.extraction.oracle import Function, spelled
from gramnet.extraction.probes import typical
from gramnet.extraction.recogniser import Recogniser
from gramnet.extraction.result import Extraction
from gramnet.extraction.search import Search

_GAS_SECONDS = 2  # With fewer, queries alone get further.
_GAS_SUFFICES = 0.99  # fidelity for each label


def extract(
    network: Recogniser | Function,
    alphabet: Sequence[str],
    strings: Iterable[Sequence[str]],
    *,
    validation: Iterable[Sequence[str]] | None = None,
    initial_units: int = 100,
    max_units: int | None = None,
    target_error: float = 0.0,
    rounds: int = 12,
    seed: int = 0,
    backend: str = "auto",
    max_states: int | None = None,
    seconds: float | None = None,
) -> Extraction:
    """Extract a complete, deterministic, minimal automaton that agrees with `network`.

    `network` is a function from a list of strings, each a tuple of symbols, to one label for each.
    Or it is a `Recogniser`, which knows `alphabet[i]` as i. `strings` show where it is used; they
    need no labels. The automaton's size is chosen on `validation` or, without it, on mutations of
    `strings`, drawn for that alone. After `seconds`, or on Ctrl-C, the best so far is returned.
    """
    if max_states is None and max_units is not None:  # a state for each unit, and the start
        max_states = whole_number(max_units, "max_units", least=2) + 1
    budget = Budget(max_states, seconds)
    names, seed = checked_alphabet(alphabet), whole_number(seed, "the seed", least=0)
    rounds = max(0, whole_number(rounds, "rounds"))
    initial_units = whole_number(initial_units, "initial_units", least=2)
    if max_units is None:  # A round of the gas costs units squared, times symbols.
        units = min(2000, math.isqrt(100_000_000 // len(names)))
        most_states = min(MOST_STATES, 10_000_000 // len(names))
    else:
        units = most_states = whole_number(max_units, "max_units", least=2)
    check_size(units + 1, len(names))
    if not isinstance(target_error, Real) or not target_error >= 0:
        raise InputError(f"target_error must be a number, at least 0, not {target_error!r}")
    if backend not in ("auto", "torch"):
        raise InputError(f"the backend must be 'auto' or 'torch', not {backend!r}")

    rng = np.random.default_rng(seed)
    listed = sampled(strings, "strings", rng, most=None)
    data = encoded(listed[:MOST_STRINGS], names)
    if not len(data) or not (data := typical(data)).lengths.any():
        raise InputError("extraction needs at least one string that isn't empty")
    given = encoded([] if validation is None else sampled(validation, "validation", rng), names)
    oracle, learner = oracle_for(network, names, data, budget), None
    if isinstance(network, Recogniser):
        settings = GasSettings(initial_units, units, target_error, seed, backend == "torch")
        learner = StateLearner(network, settings)

    search = Search(oracle, budget, names, data, given if given.lengths.any() else None, rng)
    reason = ""
    try:
        with budget.spending():
            search.begin()
            if learner and budget.left >= _GAS_SECONDS:
                with budget.share(0.5):
                    reason = learner.run(search, rounds)
            if search.flawless is None and (not reason or _falls_short(search)):
                rival = search.best(allowed_only=False) if reason else None
                reason = QueryLearner(search, most_states).run(rounds, rival) or reason
    finally:
        search.end()
    if not len(search.seen):
        raise KeyboardInterrupt  # before the model's first answer
    if len(oracle.labels) == 1 and not budget.interrupted:
        advice = (
            "is it trained, and does its readout give logits rather than probabilities?"
            if learner
            else "if it has other labels, add strings that get them, and mind that it is given "
            "tuples of symbols, not text"
        )
        warnings.warn(f"the network gives one verdict on all the strings: {advice}", stacklevel=2)
    if len(data) < len(listed):
        search.caveats.append(f"{len(data):,} of the {len(listed):,} given strings were used")
    found = findings(search, learner if learner and learner.states is not None else None, reason)
    shown = spelled(data[sampled_rows(data.lengths)], names)
    return replace(found, _usage=Usage([[Worded(string, string)] for string in shown]))


def _falls_short(search: Search) -> bool:
    best = search.best(allowed_only=False)
    shares = [*search.seen.label_fidelity(best).values()]
    return min(*shares, *search.unseen.label_fidelity(best).values(), 1) < _GAS_SUFFICES

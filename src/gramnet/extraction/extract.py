"""From any model that labels strings to a small automaton that agrees with it."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from gramnet.automata.description import Usage, Worded, sampled_rows
from gramnet.automata.machines import MooreMachine, machine_of
from gramnet.automata.tables import Label, check_size
from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.extraction.budget import Budget, Stop
from gramnet.extraction.engine import Search
from gramnet.extraction.evidence import Evidence, hold_out, stayed_unseen
from gramnet.extraction.labels import LabelGoal
from gramnet.extraction.oracle import Function, Labels, Oracle, call, refusing_training_mode
from gramnet.extraction.proposers import Clusters, DiscriminationTree
from gramnet.extraction.recogniser import Recogniser, TorchRecogniser, check_recogniser, judge
from gramnet.extraction.regularity import Regularity, regularity
from gramnet.extraction.result import Extraction
from gramnet.extraction.strings import String, checked_alphabet, encoded, sampled, spelled, typical
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.plurals import counted
from gramnet.sequences import Sequences

_MOST_UNITS = 2000
_GAS_WORK = 100_000_000  # Connecting the gas's units costs their number squared, times symbols.
_GAS_SECONDS = 2  # With fewer, queries alone get further.
_STEPPED_AT_ONCE = 8192  # strings, through a recogniser
_COMPARED = 256  # strings, with a user's own forward function
_HELD_OF_STRINGS, _HELD_OF_VALIDATION = 0.15, 0.5
_SEARCHING_TIME = 0.93  # The rest is for the final measuring.
_SHOWN_DISAGREEMENTS = 10


@dataclass(frozen=True)
class Primed:
    """A function with some of its answers, which then cost no query."""

    function: Function
    answers: Mapping[String, Label]

    def __call__(self, strings: list[String]) -> Any:
        return self.function(strings)


def extract(
    network: Recogniser | Function,
    alphabet: Sequence[str],
    strings: Iterable[Sequence[str]],
    *,
    validation: Iterable[Sequence[str]] | None = None,
    max_states: int | None = None,
    seconds: float | None = None,
    max_length: int | None = None,
    seed: int = 0,
    initial_units: int = 100,
    max_units: int | None = None,
    target_error: float = 0.0,
    rounds: int = 12,
    backend: str = "auto",
) -> Extraction:
    """Find a complete, deterministic, minimal automaton that agrees with a model.

    Args:
        network: A function from a list of strings, each a tuple of symbols, to one label for
            each. Or a `Recogniser`, which knows `alphabet[i]` as i.
        alphabet: The symbols, each some text.
        strings: Inputs on which the model is used. They need no labels. Without `validation`, a
            part is held out to measure fidelity.
        validation: More such strings. Half choose the automaton's size, and half measure it.
        max_states: The largest automaton wanted. Without it, fidelity comes first.
        seconds: Return the best so far after about this long. Ctrl-C does the same.
        max_length: The model is never asked about a longer string.
        seed: Without `seconds`, it fixes the result.
        initial_units, max_units: The gas's first and greatest size, for a `Recogniser`.
        target_error: The quantisation error at which the gas's first growth stops.
        rounds: The most rounds after the first. Each asks four times as much, and three are all.
        backend: "torch" runs the gas as tensor ops on a CPU too.

    Returns:
        An `Extraction`: the `automaton`, its `fidelity`, and whether the model `looks_regular`.

    Example:
        >>> even = lambda strings: [string.count("a") % 2 == 0 for string in strings]
        >>> len(extract(even, "ab", ["abba", "aaa", "b"]).automaton)
        2
    """
    budget, names = Budget(max_states, seconds, max_length), checked_alphabet(alphabet)
    rng = np.random.default_rng(whole_number(seed, "the seed", least=0))
    rounds = whole_number(rounds, "rounds", least=0)
    initial_units = whole_number(initial_units, "initial_units", least=2)
    units = min(_MOST_UNITS, math.isqrt(_GAS_WORK // len(names)))
    units = units if max_units is None else whole_number(max_units, "max_units", least=2)
    check_size(units + 1, len(names))
    if not isinstance(target_error, Real) or not target_error >= 0:
        raise InputError(f"target_error must be a number, at least 0, not {target_error!r}")
    if backend not in ("auto", "torch"):
        raise InputError(f"the backend must be 'auto' or 'torch', not {backend!r}")
    given = _usable(strings, "strings", names, budget, rng)
    if not given.lengths.any():
        limit = "" if max_length is None else f", and has at most {counted(max_length, 'symbol')}"
        raise InputError(f"extraction needs at least one string that isn't empty{limit}")
    spare = _usable(() if validation is None else validation, "validation", names, budget, rng)

    labels = Labels()
    oracle = oracle_for(network, labels, names, given, budget)
    with oracle.bar:
        data, choosing, held = _labelled(oracle, labels, given, spare, rng)
        goal, clusters = LabelGoal(oracle, data, choosing, rng), None
        search = Search(goal, budget)
        search.tried.append(goal.majority())
        with budget.interruptible(_SEARCHING_TIME):
            budget.check()
            if isinstance(network, Recogniser) and budget.left >= _GAS_SECONDS:
                gas = GrowingNeuralGas(len(network.start()), units, batched=backend == "torch")
                clusters = Clusters(
                    oracle, rng, network, lambda some: labels.numbered(some, len(some)), gas
                ).fit(data.strings, min(initial_units, units), target_error)
            search.run(clusters or DiscriminationTree(oracle, rng), rounds)
        found = _measured(search, goal, oracle, labels, held, clusters, rng)
    if len(labels) == 1 and not budget.interrupted:
        advice = (
            "is it trained, and does its readout give logits rather than probabilities?"
            if isinstance(network, Recogniser)
            else "if it has other labels, add strings that get them, and mind that it is given "
            "tuples of symbols, not text"
        )
        warnings.warn(f"the network gives one verdict on all the strings: {advice}", stacklevel=2)
    return found


def oracle_for(
    network: Recogniser | Function,
    labels: Labels,
    names: tuple[str, ...],
    strings: Sequences,
    budget: Budget,
) -> Oracle:
    """For any kind of model that gives labels. It is checked on some of `strings`."""
    if isinstance(network, Recogniser):
        with refusing_training_mode():
            check_recogniser(network, len(names))
        if isinstance(network, TorchRecogniser):
            _check_against_the_strings(network, strings[strings.lengths > 0], names)
        return Oracle(
            lambda some: labels.numbered(judge(network, some), len(some)),
            names,
            budget,
            _STEPPED_AT_ONCE,
        )
    if not callable(network):
        raise InputError(
            f"a {type(network).__name__} lacks start, step or verdict: give a function from a "
            "list of strings to their labels, or wrap a torch network in gramnet.TorchRecogniser"
        )
    oracle = Oracle(
        lambda some: labels.numbered(call(network, some, names), len(some)), names, budget
    )
    if isinstance(network, Primed):
        numbers = labels.numbered([*network.answers.values()], len(network.answers))
        oracle.cache.update(zip(oracle.keys(encoded(network.answers, names)), numbers, strict=True))
    return oracle


def _check_against_the_strings(
    network: TorchRecogniser, strings: Sequences, names: tuple[str, ...]
) -> None:
    if network.forward is None:
        for name, marker in (("begin", network.begin), ("end", network.end)):
            if marker is not None and marker in strings.values:
                warnings.warn(
                    f"{name}={marker} is also the index of {names[marker]!r}, which the strings "
                    "hold. Give strings without markers, and the alphabet in the network's order",
                    stacklevel=4,
                )
        return
    strings, labels = strings[:_COMPARED], Labels()
    wanted = oracle_for(network.forward, labels, names, strings, Budget())(strings)
    given = labels.numbered(judge(network, strings), len(strings))
    if len(wrong := strings[wanted != given]):
        raise InputError(
            f"the TorchRecogniser and forward disagree on {len(wrong)} of {len(strings)} strings, "
            f"such as {min(spelled(wrong, names), key=len)!r:.200}. Check begin, end, start, "
            "layers, the readout and the alphabet's order"
        )


def _usable(
    strings: Iterable[Sequence[str]],
    name: str,
    names: tuple[str, ...],
    budget: Budget,
    rng: np.random.Generator,
) -> Sequences:
    found = encoded(sampled(strings, name, rng), names)
    found = found[found.lengths <= budget.max_length]
    return typical(found) if len(found) else found


def _labelled(
    oracle: Oracle, labels: Labels, given: Sequences, spare: Sequences, rng: np.random.Generator
) -> tuple[Evidence, Evidence, Evidence]:
    """The user's strings, labelled: those to learn from, to choose by, and to measure by."""
    budget, readable = oracle.budget, given[given.lengths > 0]
    with budget.interruptible():
        first = oracle.within(readable, 0.25)
        try:
            oracle.cache[b""] = oracle.ask(Sequences.of([()]))[0]
        except Exception as error:  # Many models can't read it, but the start needs a label.
            oracle.cache[b""] = int(np.bincount(first[first >= 0]).argmax())
            label = list(labels)[oracle.cache[b""]]
            warnings.warn(
                f"the model fails on the empty string ({error}), so it gets the label {label!r}",
                stacklevel=3,
            )
        oracle.within(spare, 0.15)
        oracle.check_steadiness(readable)
    data, validation = (Evidence.asked(oracle, part, None) for part in (given, spare))
    if not len(data):
        raise KeyboardInterrupt  # before the model's first answer
    validation, held = hold_out(oracle, validation, _HELD_OF_VALIDATION, data, rng)
    if not len(held):
        data, held = hold_out(oracle, data, _HELD_OF_STRINGS, validation, rng)
    return data, validation, held


def _measured(
    search: Search[MooreMachine],
    goal: LabelGoal,
    oracle: Oracle,
    labels: Labels,
    held: Evidence,
    clusters: Clusters | None,
    rng: np.random.Generator,
) -> Extraction:
    """Nothing is learned or chosen from here on."""
    budget = oracle.budget
    has_figure = stayed_unseen(oracle, held)
    judged = held if has_figure else goal.fresh or goal.data
    kind = "held-out string" if has_figure else "mutated string" if goal.fresh else "given string"
    verdict = Regularity(False, "the search was interrupted", Evidence.none())
    if not budget.interrupted:
        with budget.interruptible():
            best, learned = search.chosen(search.tried), int(goal.learned.strings.lengths.max())
            verdict = regularity(best, oracle, goal.data, learned, rng)
            if best is search.exact and verdict.evidence.loss(best):
                search.refute()
                if (other := search.chosen(search.tried)) != best:
                    verdict = regularity(other, oracle, goal.data, learned, rng)
    chosen, by_size, stop = search.outcome()
    known = [goal.learned, goal.validation, goal.fresh, held, verdict.evidence]
    missed = sum((part.missed_by(chosen) for part in known), Evidence.none()).strings
    shortest = missed[np.argsort(missed.lengths, kind="stable")[: 100 * _SHOWN_DISAGREEMENTS]]
    disagreements = sorted(set(spelled(shortest, oracle.alphabet)), key=lambda s: (len(s), s))
    if disagreements and stop is Stop.AGREES:
        stop = Stop.MISSED_SOME

    names = list(labels)
    order = sorted(range(len(names)), key=lambda k: (isinstance(names[k], str), names[k]))
    candidates = [
        machine_of(
            oracle.alphabet, m.transitions, np.argsort(order)[m.outputs], [names[k] for k in order]
        )
        for m in by_size
    ]
    by_label = judged.label_fidelity(chosen) if has_figure else {}
    data = goal.data.strings[np.repeat(np.arange(len(goal.data)), goal.data.weights.astype(int))]
    shown = spelled(data[sampled_rows(data.lengths)], oracle.alphabet)
    return Extraction(
        automaton=candidates[by_size.index(chosen)],
        fidelity=judged.fidelity(chosen) if has_figure else None,
        looks_regular=verdict.holds,
        regularity=verdict.seen,
        stop_reason=stop,
        queries=oracle.queries,
        measured_on=counted(len(judged), kind),
        label_fidelity={names[k]: by_label[k] for k in order if k in by_label},
        mutation_fidelity=goal.fresh.fidelity(chosen) if len(goal.fresh) else None,
        disagreements=disagreements[:_SHOWN_DISAGREEMENTS],
        tradeoff=[(len(machine), judged.fidelity(machine)) for machine in by_size],
        candidates=candidates,
        interrupted=budget.interrupted,
        gas=clusters and clusters.gas,
        quantization_error=clusters and clusters.gas.quantization_error(clusters.states),
        growth=clusters.growth if clusters else [],
        usage=Usage([[Worded(string, string)] for string in shown]),
    )

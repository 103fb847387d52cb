"""From any model that labels strings to a small automaton that agrees with it."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from gramnet.automata.description import Usage, Worded, sampled_rows
from gramnet.automata.machines import Machine, MealyMachine, machine_of
from gramnet.automata.tables import Label, check_size
from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.extraction.budget import Budget, Stop
from gramnet.extraction.engine import Search
from gramnet.extraction.evidence import Evidence, FidelitySample, hold_out, stayed_unseen
from gramnet.extraction.hugging_face import default_limits
from gramnet.extraction.label_goal import LabelGoal
from gramnet.extraction.oracle import UNASKED, Function, Labels, Oracle, oracle_for
from gramnet.extraction.proposers import Clusters, DiscriminationTree, Proposer, TaggerTree
from gramnet.extraction.recogniser import Recogniser
from gramnet.extraction.regularity import Regularity, regularity
from gramnet.extraction.result import Extraction
from gramnet.extraction.strings import (
    MOST_STRINGS,
    checked_alphabet,
    decoded,
    encoded,
    sampled,
    typical,
)
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.phrasing import counted, percent
from gramnet.sequences import Sequences

_MOST_UNITS = 2000  # of the gas, by default
_GAS_WORK = 100_000_000  # Connecting the gas's units costs their number squared, times symbols.
_GAS_SECONDS = 2  # Fitting the gas would use up a shorter time, so the tree proposes states.
_FEWEST_READ = 1000  # of the given strings, however short the time
_FEWEST_LENGTHS = 3  # With so many, a label as long as each string is no coincidence.
_HELD_OF_STRINGS, _HELD_OF_VALIDATION = 0.15, 0.5
_SEARCHING_TIME = 0.93  # The rest is for the final measuring.
_SHOWN_DISAGREEMENTS = 10
_MOSTLY_UNSEEN = 0.95  # of new strings. Under this, the summary says how many are repeats.


@dataclass(frozen=True)
class _GivenStrings:
    """The user's strings, labelled, by what they are for."""

    data: Evidence  # to learn from
    validation: Evidence  # to choose by
    held: Evidence  # to measure by
    outliers: Evidence  # too long to learn from
    sample: FidelitySample | None  # if the held-out ones can give a figure
    is_complete: bool  # whether there was the time to label them all
    held_from_validation: bool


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
    rounds: int = 3,
    backend: str = "auto",
) -> Extraction:
    """Find a complete, deterministic, minimal automaton that agrees with a model.

    Args:
        network: A function from a list of strings, each a tuple of symbols, to one label for
            each; or, for a tagger, to a list with a label for each symbol. Or a Hugging Face
            text-classification pipeline. Or a `Recogniser`, which knows `alphabet[i]` as i.
        alphabet: The symbols, each some text.
        strings: Inputs on which the model is used. They need no labels. Without `validation`, a
            part is held out to measure fidelity.
        validation: More such strings. Half choose the automaton's size, and half measure it.
        max_states: The largest automaton wanted. Without it, fidelity comes first.
        seconds: Return the best so far after about this long. Ctrl-C does the same. For a
            pipeline, None is 60.
        max_length: The model is never asked about a longer string. For a pipeline, it is at most
            as many words as are sure to fit.
        seed: Without `seconds`, it fixes the result.
        initial_units, max_units: The gas's first and greatest size, for a `Recogniser`.
        target_error: The quantisation error at which the gas's first growth stops.
        rounds: The most rounds of the search after the first. More than 3 change nothing.
        backend: "torch" runs the gas as tensor ops on a CPU too.

    Returns:
        An `Extraction`: the `automaton`, its `fidelity`, and whether the model `looks_regular`.

    Example:
        >>> even = lambda strings: [string.count("a") % 2 == 0 for string in strings]
        >>> len(extract(even, "ab", ["abba", "aaa", "b"]).automaton)
        2
    """
    names = checked_alphabet(alphabet)
    seconds, max_length = default_limits(network, names, seconds, max_length)
    budget = Budget(max_states, seconds, max_length)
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
    notes: list[str] = []
    given = _usable(strings, "strings", names, budget, rng, notes)
    if not typical(given).lengths.any():
        limit = "" if max_length is None else f", and has at most {counted(max_length, 'symbol')}"
        raise InputError(f"extraction needs at least one string that isn't empty{limit}")
    validation = () if validation is None else validation
    validating = _usable(validation, "validation strings", names, budget, rng, notes)

    labels = Labels()
    oracle = oracle_for(network, labels, names, typical(given), budget, may_tag=True)
    with oracle.bar:
        parts = _labelled(oracle, given, validating, rng, notes)
        _refuse_rewritten_text(parts.data, labels)
        goal, clusters = LabelGoal(oracle, parts.data, parts.validation, rng), None
        search = Search(goal, budget)
        search.tried.append(majority := goal.majority())
        with budget.interruptible(_SEARCHING_TIME):
            budget.check()
            proposer: Proposer
            if oracle.taggings:
                proposer = TaggerTree(oracle, rng, majority)
            elif isinstance(network, Recogniser) and budget.left >= _GAS_SECONDS:
                gas = GrowingNeuralGas(len(network.start()), units, batched=backend == "torch")
                proposer = clusters = Clusters(
                    oracle, rng, network, lambda some: labels.numbered(some, len(some)), gas
                ).fit(parts.data.strings, min(initial_units, units), target_error)
            else:
                proposer = DiscriminationTree(oracle, rng)
            search.run(proposer, rounds)
        if not stayed_unseen(oracle, parts.held):
            parts = replace(parts, sample=None)
        verdict = _regularity_of_the_best(search, goal, parts.outliers, rng)
    if len(labels) == 1 and not budget.interrupted:
        advice = (
            "is it trained?"
            if isinstance(network, Recogniser)
            else "if it has other labels, add strings that get them, and mind that it is given "
            "tuples of symbols, not text"
        )
        warnings.warn(f"the model gave every string the same label: {advice}", stacklevel=2)
    return _measured(search, goal, verdict, list(labels), parts, clusters, notes)


def _usable(
    strings: Iterable[Sequence[str]],
    name: str,
    names: tuple[str, ...],
    budget: Budget,
    rng: np.random.Generator,
    notes: list[str],
) -> Sequences:
    """A sample of the strings, encoded. A note says if any are over `max_length`."""
    # Under a second, merely reading all of them would use up the time.
    most = max(_FEWEST_READ, int(MOST_STRINGS * min(1, budget.seconds)))
    found = encoded(sampled(strings, name.split()[0], rng, most), names)
    if count := np.count_nonzero(found.lengths > budget.max_length):
        notes.append(
            f"{count:,} of the {name} {'was' if count == 1 else 'were'} left out, being longer "
            f"than max_length: {percent(count / len(found))}. No figure covers such strings."
        )
    return found[found.lengths <= budget.max_length]


def _labelled(
    oracle: Oracle,
    given: Sequences,
    validating: Sequences,
    rng: np.random.Generator,
    notes: list[str],
) -> _GivenStrings:
    """Ask about the user's strings, and hold some out."""
    with oracle.budget.interruptible():
        first = oracle.within(given[given.lengths > 0], 0.25)
        try:
            oracle.cache[b""] = 0 if oracle.taggings else oracle.ask(Sequences.of([()]))[0]
        except InputError:
            raise
        except Exception as error:
            # The tree needs a label for its start state. This one never becomes evidence.
            oracle.cache[b""] = int(np.bincount(first[first >= 0]).argmax())
            oracle.withheld.add(b"")
            notes.append(
                f"The model fails on the empty string ({error}), so the automaton's label for "
                "that string means nothing."
            )
        oracle.within(validating, 0.15)
        oracle.check_steadiness(typical(given))
    data, validation = (Evidence.known(oracle, part) for part in (given, validating))
    if not len(data):
        raise KeyboardInterrupt  # before the model's first answer
    outliers = data[data.strings.lengths > typical(given).lengths.max()]
    outliers += validation[validation.strings.lengths > typical(validating).lengths.max(initial=0)]
    # Shorter strings are asked first. So if time ran out, only those before the first that has no
    # answer are a fair sample.
    given_in_time, validation_in_time = (
        part[np.minimum.accumulate(oracle.known(part)) != UNASKED] for part in (given, validating)
    )
    # Strings are held out of the validation strings or, if those are too few, of the given ones.
    source, others = Evidence.known(oracle, validation_in_time), data
    held = hold_out(oracle, source, _HELD_OF_VALIDATION, others, rng)[1]
    if not (held_from_validation := bool(held)):
        source, others = Evidence.known(oracle, given_in_time), validation
        held = hold_out(oracle, source, _HELD_OF_STRINGS, others, rng)[1]
    return _GivenStrings(
        data=Evidence.known(oracle, typical(given)),
        validation=Evidence.known(oracle, typical(validating)),
        held=held,
        outliers=outliers,
        sample=FidelitySample.of(oracle, source, others) if held else None,
        is_complete=len(given_in_time) + len(validation_in_time) == len(given) + len(validating),
        held_from_validation=held_from_validation,
    )


def _refuse_rewritten_text(data: Evidence, labels: Labels) -> None:
    """A rule from text to text would pass for a classifier with a great many labels."""
    lengths = np.array([len(label) if isinstance(label, str) else -1 for label in labels])
    is_as_long = np.array_equal(lengths[data.labels], data.strings.lengths)
    if is_as_long and len(np.unique(data.strings.lengths)) >= _FEWEST_LENGTHS:
        raise InputError(
            "the model gives each string a text that is just as long. If that is a label for each "
            "symbol, give it as a list: list(text)"
        )


def _regularity_of_the_best(
    search: Search[Machine], goal: LabelGoal, outliers: Evidence, rng: np.random.Generator
) -> Regularity:
    """Whether the best automaton, of any size, holds away from what it learned from.

    If that shows the first disagreement with it, it competes with the other candidates after all.
    """
    oracle, given = goal.oracle, goal.data + goal.validation
    longest_learned = int(max(part.strings.lengths.max() for part in (goal.learned, given)))
    if not oracle.budget.interrupted:
        with oracle.budget.interruptible():
            best = search.chosen(search.tried)
            verdict = regularity(best, oracle, given, outliers, longest_learned, rng)
            if best is search.unrefuted and verdict.evidence.loss(best):
                search.refute()
                if (other := search.chosen(search.tried)) != best:
                    return regularity(other, oracle, given, outliers, longest_learned, rng)
            return verdict
    return Regularity(False, "the search was interrupted", Evidence.none())


def _why_no_figure(parts: _GivenStrings) -> str:
    if parts.held:
        return "so few strings are possible that the search's queries spelled those held out too"
    if not parts.is_complete:
        return "the model labelled too few of the strings in time to hold any out"
    return "too few different strings could be held out of the search. Give more, or longer ones"


def _fidelity_notes(
    parts: _GivenStrings, sample: FidelitySample, machine: Machine
) -> Iterator[str]:
    """What else a reader of the fidelity should know."""
    if (whole := sample.whole).tags:
        right = np.average(whole.losses(machine) == 0, weights=whole.weights)
        yield f"It has every label right in {percent(right)} of the strings."
    if sample.unseen_share < _MOSTLY_UNSEEN:
        yield (
            f"That counts in the {percent(1 - sample.unseen_share, 0)} of new strings that can "
            "be expected to repeat a given one. On the others it is "
            f"{percent(sample.unseen.fidelity(machine))}."
        )
    if (validation := parts.validation) and not parts.held_from_validation:
        yield (
            f"It is right on {np.count_nonzero(validation.losses(machine) == 0):,} of the "
            f"{len(validation):,} different validation strings. Those chose its size, so the "
            "fidelity is measured on held-out ones of the main strings instead."
        )


def _measured(
    search: Search[Machine],
    goal: LabelGoal,
    verdict: Regularity,
    labels: list[Label],
    parts: _GivenStrings,
    clusters: Clusters | None,
    notes: list[str],
) -> Extraction:
    """The held-out strings are first looked at here, when the choice is made."""
    oracle, held, sample = goal.oracle, parts.held, parts.sample
    judged = sample.whole if sample else goal.fresh or goal.data
    kind = "held-out string" if sample else "mutated string" if goal.fresh else "given string"
    chosen, by_size, stop = search.outcome()
    known = [goal.learned, goal.validation, goal.fresh, held, parts.outliers, verdict.evidence]
    missed = sum((part.missed_by(chosen) for part in known), Evidence.none()).strings
    shortest = missed[np.argsort(missed.lengths, kind="stable")[: 100 * _SHOWN_DISAGREEMENTS]]
    disagreements = sorted(set(decoded(shortest, oracle.alphabet)), key=lambda s: (len(s), s))
    if disagreements and stop is Stop.AGREES:
        stop = Stop.MISSED_SOME

    # So far the labels were numbered as they came. The user gets them sorted.
    order = sorted(range(len(labels)), key=lambda k: (isinstance(labels[k], str), labels[k]))
    make, names = MealyMachine if oracle.taggings else machine_of, tuple(labels[k] for k in order)
    candidates = [
        make(oracle.alphabet, each.transitions, np.argsort(order)[each.outputs], names)
        for each in by_size
    ]
    by_label = judged[np.isin(judged.labels, held.labels)].label_fidelity(chosen) if sample else {}
    data = goal.data.strings[np.repeat(np.arange(len(goal.data)), goal.data.weights.astype(int))]
    shown = decoded(data[sampled_rows(data.lengths)], oracle.alphabet)
    return Extraction(
        automaton=candidates[by_size.index(chosen)],
        fidelity=judged.fidelity(chosen) if sample else None,
        fidelity_interval=sample.interval(chosen) if sample else None,
        why_no_figure="" if sample else _why_no_figure(parts),
        notes=[*_fidelity_notes(parts, sample, chosen), *notes] if sample else notes,
        looks_regular=verdict.holds,
        regularity=verdict.seen,
        stop_reason=stop,
        queries=oracle.queries,
        measured_on=counted(len(held if sample else judged), kind),
        label_fidelity={labels[k]: by_label[k] for k in order if k in by_label},
        mutation_fidelity=goal.fresh.fidelity(chosen) if len(goal.fresh) else math.nan,
        disagreements=disagreements[:_SHOWN_DISAGREEMENTS],
        tradeoff=[(len(machine), judged.fidelity(machine)) for machine in by_size],
        choosing_losses={len(m): float(goal.losses(m).sum()) for m in by_size},
        candidates=candidates,
        interrupted=oracle.budget.interrupted,
        gas=clusters.gas if clusters else None,
        quantization_error=clusters.gas.quantization_error(clusters.states)
        if clusters
        else math.nan,
        growth=clusters.growth if clusters else [],
        usage=Usage([[Worded(string, string)] for string in shown]),
    )

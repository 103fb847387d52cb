"""From any model that labels strings to a small automaton that agrees with it."""

import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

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
from gramnet.extraction.labels import LabelGoal
from gramnet.extraction.oracle import (
    UNASKED,
    Function,
    Labels,
    Oracle,
    call,
    is_tagging,
    refusing_training_mode,
)
from gramnet.extraction.proposers import Clusters, DiscriminationTree, Proposer, TaggerTree
from gramnet.extraction.recogniser import Recogniser, TorchRecogniser, check_recogniser, judge
from gramnet.extraction.regularity import Regularity, regularity
from gramnet.extraction.result import Extraction
from gramnet.extraction.strings import (
    MOST_STRINGS,
    String,
    checked_alphabet,
    decoded,
    encoded,
    sampled,
    typical,
)
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.phrasing import counted, percent
from gramnet.sequences import Sequences

_MOST_UNITS = 2000
_GAS_WORK = 100_000_000  # Connecting the gas's units costs their number squared, times symbols.
_GAS_SECONDS = 2  # Fitting the gas would use up a shorter time, so the tree proposes states.
_STEPPED_AT_ONCE = 8192  # strings, through a recogniser
_FEWEST_READ = 1000  # of the given strings, however short the time
_FEWEST_LENGTHS = 3  # of strings, at which labels as long as they are can be no coincidence
_COMPARED = 256  # strings, with a user's own forward function
_HELD_OF_STRINGS, _HELD_OF_VALIDATION = 0.15, 0.5
_SEARCHING_TIME = 0.93  # The rest is for the final measuring.
_SHOWN_DISAGREEMENTS = 10
_MOSTLY_UNSEEN = 0.95  # of new strings. Under this, the summary says how many are repeats.


@dataclass(frozen=True)
class PartlyAnswered:
    """A function with some of its answers. They are not asked for, so it does not seem quick."""

    function: Function
    answers: Mapping[String, Label]

    def __call__(self, strings: list[String]) -> Any:
        return self.function(strings)


@dataclass(frozen=True)
class _GivenStrings:
    """The user's strings, labelled, by what they are for."""

    data: Evidence  # to learn from
    validation: Evidence  # to choose by
    held: Evidence  # to measure by
    outliers: Evidence  # too long to learn from
    sample: FidelitySample | None  # if any are held out
    is_complete: bool  # whether there was the time to label them all
    validation_measures: bool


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
    further = _usable(validation, "validation strings", names, budget, rng, notes)

    labels = Labels()
    oracle = oracle_for(network, labels, names, typical(given), budget, may_tag=True)
    with oracle.bar:
        parts = _labelled(oracle, given, further, rng, notes)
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
        found = _measured(search, goal, oracle, labels, parts, clusters, notes, rng)
    if len(labels) == 1 and not budget.interrupted:
        advice = (
            "is it trained?"
            if isinstance(network, Recogniser)
            else "if it has other labels, add strings that get them, and mind that it is given "
            "tuples of symbols, not text"
        )
        warnings.warn(f"the model gave every string the same label: {advice}", stacklevel=2)
    return found


def oracle_for(
    network: Recogniser | Function,
    labels: Labels,
    names: tuple[str, ...],
    strings: Sequences,
    budget: Budget,
    may_tag: bool = False,
) -> Oracle:
    """For any kind of model that gives labels. It is checked on some of `strings`.

    With `may_tag`, a function is asked about the longest of them to see whether it is a tagger.
    """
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
            "list of strings to their labels or a Hugging Face pipeline, or wrap a torch network "
            "in gramnet.TorchRecogniser"
        )

    def numbered(some: Sequences) -> list[int]:
        answer = call(network, some, names)
        if oracle.taggings or (may_tag and not oracle.queries and is_tagging(answer)):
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
    strings, labels = strings[:_COMPARED], Labels()
    wanted = oracle_for(network.forward, labels, names, strings, Budget())(strings)
    given = labels.numbered(judge(network, strings), len(strings))
    if len(wrong := strings[wanted != given]):
        raise InputError(
            f"the TorchRecogniser and forward disagree on {len(wrong)} of {len(strings)} strings, "
            f"such as {min(decoded(wrong, names), key=len)!r:.200}. Check begin, end, start, "
            "layers, the readout and the alphabet's order"
        )


def _usable(
    strings: Iterable[Sequence[str]],
    name: str,
    names: tuple[str, ...],
    budget: Budget,
    rng: np.random.Generator,
    notes: list[str],
) -> Sequences:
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
    oracle: Oracle, given: Sequences, further: Sequences, rng: np.random.Generator, notes: list[str]
) -> _GivenStrings:
    """`further` are the validation strings."""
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
        oracle.within(further, 0.15)
        oracle.check_steadiness(typical(given))
    # Shorter strings are asked first, so where time ran out only those before the gap are fair.
    fair = [part[np.minimum.accumulate(oracle.known(part)) != UNASKED] for part in (given, further)]
    data, validation = (Evidence.asked(oracle, part, None) for part in (given, further))
    if not len(data):
        raise KeyboardInterrupt  # before the model's first answer
    outliers = (data + validation)[
        np.append(
            data.strings.lengths > typical(given).lengths.max(),
            validation.strings.lengths > typical(further).lengths.max(initial=0),
        )
    ]
    sample = None
    for strings, other, share in (
        (fair[1], data, _HELD_OF_VALIDATION),
        (fair[0], validation, _HELD_OF_STRINGS),
    ):
        pool = Evidence.asked(oracle, strings, None)
        if held := hold_out(oracle, pool, share, other, rng)[1]:
            sample = FidelitySample.of(oracle, pool, other)
            break
    return _GivenStrings(
        data=Evidence.asked(oracle, typical(given), None),
        validation=Evidence.asked(oracle, typical(further), None),
        held=held,
        outliers=outliers,
        sample=sample,
        is_complete=len(fair[0]) + len(fair[1]) == len(given) + len(further),
        validation_measures=other is data,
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


def _best_and_regularity(
    search: Search[Machine],
    goal: LabelGoal,
    oracle: Oracle,
    outliers: Evidence,
    rng: np.random.Generator,
) -> tuple[Machine, Regularity]:
    """The best automaton of any size, and whether it holds away from what it learned from.

    If that shows the first disagreement with it, it competes with the other candidates after all.
    """
    best, given = search.chosen(search.tried), goal.data + goal.validation
    verdict = Regularity(False, "the search was interrupted", Evidence.none())
    learned = int(max(part.strings.lengths.max() for part in (goal.learned, given)))
    if not oracle.budget.interrupted:
        with oracle.budget.interruptible():
            verdict = regularity(best, oracle, given, outliers, learned, rng)
            if best is search.unrefuted and verdict.evidence.loss(best):
                search.refute()
                if (other := search.chosen(search.tried)) != best:
                    verdict, best = regularity(other, oracle, given, outliers, learned, rng), other
    return best, verdict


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
    if (validation := parts.validation) and not parts.validation_measures:
        yield (
            f"It is right on {np.count_nonzero(validation.losses(machine) == 0):,} of the "
            f"{len(validation):,} different validation strings. They chose its size, and too few "
            "were left to hold out, so the fidelity is for the other strings."
        )


def _measured(
    search: Search[Machine],
    goal: LabelGoal,
    oracle: Oracle,
    labels: Labels,
    parts: _GivenStrings,
    clusters: Clusters | None,
    notes: list[str],
    rng: np.random.Generator,
) -> Extraction:
    """The held-out strings are first looked at here, when the choice is made."""
    budget, held = oracle.budget, parts.held
    sample = parts.sample if stayed_unseen(oracle, held) else None
    judged = sample.whole if sample else goal.fresh or goal.data
    kind = "held-out string" if sample else "mutated string" if goal.fresh else "given string"
    best, verdict = _best_and_regularity(search, goal, oracle, parts.outliers, rng)
    chosen, by_size, stop = search.outcome()
    known = [goal.learned, goal.validation, goal.fresh, held, parts.outliers, verdict.evidence]
    missed = sum((part.missed_by(chosen) for part in known), Evidence.none()).strings
    shortest = missed[np.argsort(missed.lengths, kind="stable")[: 100 * _SHOWN_DISAGREEMENTS]]
    disagreements = sorted(set(decoded(shortest, oracle.alphabet)), key=lambda s: (len(s), s))
    if disagreements and stop is Stop.AGREES:
        stop = Stop.MISSED_SOME

    names = list(labels)
    order = sorted(range(len(names)), key=lambda k: (isinstance(names[k], str), names[k]))
    candidates = [
        (MealyMachine if oracle.taggings else machine_of)(
            oracle.alphabet,
            m.transitions,
            np.argsort(order)[m.outputs],
            tuple(names[k] for k in order),
        )
        for m in by_size
    ]
    by_label = judged[np.isin(judged.labels, held.labels)].label_fidelity(chosen) if sample else {}
    other = f"another automaton, of {counted(len(best), 'state')},"
    data = goal.data.strings[np.repeat(np.arange(len(goal.data)), goal.data.weights.astype(int))]
    shown = decoded(data[sampled_rows(data.lengths)], oracle.alphabet)
    return Extraction(
        automaton=candidates[by_size.index(chosen)],
        fidelity=judged.fidelity(chosen) if sample else None,
        fidelity_interval=sample.interval(chosen) if sample else None,
        why_no_figure="" if sample else _why_no_figure(parts),
        notes=[
            *(_fidelity_notes(parts, sample, chosen) if sample else ()),
            *notes,
        ],
        looks_regular=verdict.holds,
        regularity=re.sub("^{}", "the automaton" if best == chosen else other, verdict.seen),
        stop_reason=stop,
        queries=oracle.queries,
        measured_on=counted(len(held if sample else judged), kind),
        label_fidelity={names[k]: by_label[k] for k in order if k in by_label},
        mutation_fidelity=goal.fresh.fidelity(chosen) if len(goal.fresh) else math.nan,
        disagreements=disagreements[:_SHOWN_DISAGREEMENTS],
        tradeoff=[(len(machine), judged.fidelity(machine)) for machine in by_size],
        choosing_losses={len(m): float(goal.losses(m).sum()) for m in by_size},
        candidates=candidates,
        interrupted=budget.interrupted,
        gas=clusters.gas if clusters else None,
        quantization_error=clusters.gas.quantization_error(clusters.states)
        if clusters
        else math.nan,
        growth=clusters.growth if clusters else [],
        usage=Usage([[Worded(string, string)] for string in shown]),
    )

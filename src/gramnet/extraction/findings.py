"""What a finished search tells its user, and how far that can be trusted."""

import math

import numpy as np

from gramnet.automata.dfa import MooreMachine, machine_of
from gramnet.automata.machine import Machine
from gramnet.extraction.choice import fits
from gramnet.extraction.evidence import Evidence
from gramnet.extraction.from_states import StateLearner
from gramnet.extraction.oracle import spelled
from gramnet.extraction.result import Extraction
from gramnet.extraction.search import NO_DISAGREEMENT, Search
from gramnet.plurals import counted

_NOT_REGULAR = "no small automaton fits: the model doesn't look regular on these strings"
_TOO_EARLY = "no automaton fits yet, and it is too early to tell whether the model is regular"
_SHOWN_DISAGREEMENTS = 10
_NOTABLE = 0.1  # a share of repeated strings, or of strings that were learned from


def findings(search: Search, learner: StateLearner | None, reason: str) -> Extraction:
    """`learner` is None unless its gas was fitted. `reason` is why the last learner stopped."""
    labels, best = list(search.oracle.labels), search.best()
    order = sorted(range(len(labels)), key=lambda k: (isinstance(labels[k], str), labels[k]))

    def for_the_user(machine: Machine) -> Machine:
        outputs = np.argsort(order)[machine.outputs]
        return machine_of(search.alphabet, machine.transitions, outputs, [labels[k] for k in order])

    def listed(numbers: set[int]) -> str:
        return ", ".join(repr(labels[k]) for k in order if k in numbers)

    judged = search.unseen if len(search.unseen) else search.seen
    sizes = search.candidates.by_size(judged.loss, best)
    on_judged = judged.label_fidelity(best)
    by_label = search.seen.label_fidelity(best) | on_judged
    caveats = [*search.caveats]
    if only_seen := by_label.keys() - on_judged.keys():
        caveats.append(
            f"none has the label {listed(only_seen)}, which is judged on the given strings"
        )
    if unjudged := set(order) - by_label.keys():
        caveats.append(f"none has the label {listed(unjudged)}, which the model gave elsewhere")

    unlimited = search.best(allowed_only=False)
    looks_regular = fits(unlimited, judged)
    error = math.nan
    if learner and learner.states is not None:
        error = learner.gas.quantization_error(learner.states)
    return Extraction(
        automaton=for_the_user(best),
        fidelity=judged.fidelity(best),
        mutation_fidelity=search.mutated.fidelity(best),
        tradeoff=[(len(machine), judged.fidelity(machine)) for machine in sizes],
        disagreements=_shortest_disagreements(search, best),
        stop_reason=_stop_reason(search, reason, best, unlimited, looks_regular),
        gas=learner.gas if learner else None,
        quantization_error=error,
        growth=learner.growth if learner else [],
        candidates=[for_the_user(machine) for machine in sizes],
        label_fidelity={labels[k]: by_label[k] for k in order if k in by_label},
        queries=search.oracle.queries,
        looks_regular=looks_regular,
        interrupted=search.budget.interrupted,
        _judged_on=_judged_on(search, judged, caveats),
    )


def _shortest_disagreements(search: Search, best: MooreMachine) -> list[tuple[str, ...]]:
    known = search.seen + search.unseen + search.mutated + search.probed
    missed = known[known.missed_by(best)].strings
    shortest = missed[np.argsort(missed.lengths, kind="stable")[: 100 * _SHOWN_DISAGREEMENTS]]
    wrong = sorted(set(spelled(shortest, search.alphabet)), key=lambda s: (len(s), s))
    return wrong[:_SHOWN_DISAGREEMENTS]


def _stop_reason(
    search: Search, reason: str, best: MooreMachine, unlimited: MooreMachine, looks_regular: bool
) -> str:
    budget = search.budget
    reason = NO_DISAGREEMENT if search.flawless else budget.stop_reason or reason
    if reason.startswith(NO_DISAGREEMENT):
        like_the_data = search.seen + search.unseen + search.mutated
        if like_the_data.loss(best) or search.flawless not in (None, best):
            reason = f"for another automaton than this, {reason}"
    reason += budget.note_on_size(unlimited)
    if looks_regular:
        return reason
    # A search that was cut short rules nothing out, however large its automata grew.
    return f"{reason}; {_TOO_EARLY if budget.stop_reason else _NOT_REGULAR}"


def _judged_on(search: Search, judged: Evidence, caveats: list[str]) -> str:
    keys, count = judged.strings.as_bytes(len(search.alphabet)), judged.weights.sum()
    different, notes = set(keys), []
    if len(different) < (1 - _NOTABLE) * count:
        notes.append(f"{len(different):,} without repeats")
    if judged is not search.seen and not search.has_validation:
        for studied in (search.seen.strings, *search.studied):
            different.difference_update(studied.as_bytes(len(search.alphabet)))
        if (share := judged.weights @ [key not in different for key in keys] / count) > _NOTABLE:
            notes.append(f"{share:.0%} were also learned from")
    said = f" ({'; '.join(notes + caveats)})" if notes or caveats else ""
    if judged is search.seen:
        return f"the {counted(round(count), 'string')} that it was learned from{said}"
    if search.has_validation:
        return counted(round(count), "validation string") + said
    return f"{counted(round(count), 'mutation')} of the given strings{said}"

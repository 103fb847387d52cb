"""Simplifying an automaton against evidence: merging states, and redirecting transitions."""

import numpy as np

from gramnet.automata.dfa import Automaton
from gramnet.extraction.evidence import Arrays, Evidence
from gramnet.kernels import kernel

_CANDIDATES = 12  # kept states that each state is tried against, the most alike first
_TARGETS = 24  # likewise, for a transition
_SUFFIXES = 512
_HOPELESS = 8  # more rows broken than mended


def merged(
    automaton: Automaton, evidence: Evidence, price: float, rng: np.random.Generator
) -> Automaton:
    """Keep a state only if that saves more than `price` of the evidence's weight.

    States are decided outward from the start, the most visited first. Each is either kept, or
    replaced by the kept state that loses the least.
    """
    table, accepting = automaton.transitions.copy(), automaton.accepting
    order = _likeness_order(automaton, evidence, rng)
    stand_in = _merge(
        table, accepting, order, evidence.arrays, evidence.missed_by(automaton), price
    )
    return Automaton(automaton.alphabet, stand_in[table], accepting).minimised()


def rewired(
    automaton: Automaton, evidence: Evidence, margin: float, rng: np.random.Generator
) -> Automaton:
    """Redirect each transition that another target serves better by more than `margin`."""
    table, accepting = automaton.transitions.copy(), automaton.accepting
    order = _likeness_order(automaton, evidence, rng)
    _rewire(table, accepting, order, evidence.arrays, evidence.missed_by(automaton), margin)
    return Automaton(automaton.alphabet, table, accepting).minimised()


def _likeness_order(
    automaton: Automaton, evidence: Evidence, rng: np.random.Generator
) -> np.ndarray:
    """For each state, all states: first those that judge the evidence's endings most alike."""
    endings = evidence.strings[rng.integers(len(evidence.strings), size=_SUFFIXES)]
    endings = endings.suffixes(rng.integers(endings.lengths + 1))
    behaviour = _verdicts_from_each_state(
        automaton.transitions, automaton.accepting, endings.values, endings.offsets
    )
    # Whole numbers of 16 bits take the radix sort.
    return np.argsort((-behaviour @ behaviour.T).astype(np.int16), kind="stable").astype(np.int32)


@kernel
def _verdicts_from_each_state(
    table: np.ndarray, accepting: np.ndarray, symbols: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    signs = np.empty((len(table), len(starts) - 1), np.float32)
    for start in range(len(table)):
        for row in range(len(starts) - 1):
            state = start
            for symbol in symbols[starts[row] : starts[row + 1]]:
                state = table[state, symbol]
            signs[start, row] = 1 if accepting[state] else -1
    return signs


@kernel
def _extra_loss(
    table: np.ndarray,
    stand_in: np.ndarray,
    accepting: np.ndarray,
    evidence: Arrays,
    rows: np.ndarray,
    wrong: np.ndarray,
    bound: float,
) -> float:
    """What a change adds to the loss on these rows, of which `wrong` says how they fared before.

    It gives up on a change that is past `bound` and keeps breaking more rows than it mends. With
    an infinite bound, the change is final and `wrong` is brought up to date.
    """
    symbols, starts, verdicts, weights = evidence
    extra, broken = 0.0, 0
    for row in rows:
        state = 0
        for position in range(starts[row], starts[row + 1]):
            state = stand_in[table[state, symbols[position]]]
        change = int(accepting[state] != verdicts[row]) - int(wrong[row])
        if change:
            extra, broken = extra + change * weights[row], broken + change
            if bound == np.inf:
                wrong[row] = change > 0
            elif extra >= bound and broken >= _HOPELESS:
                break
    return extra


@kernel
def _merge(
    table: np.ndarray,
    accepting: np.ndarray,
    likeness_order: np.ndarray,
    evidence: Arrays,
    wrong: np.ndarray,
    price: float,
) -> np.ndarray:
    """Return the state that stands in for each state."""
    symbols, starts, _, weights = evidence
    states = len(table)
    stand_in = np.arange(states)
    kept, waiting = np.zeros(states, np.bool_), np.zeros(states, np.bool_)
    # Who has ever passed through a state: a superset of those whom its merging can change.
    visitors = np.zeros((states, len(starts) - 1), np.bool_)
    traffic = np.zeros(states)
    moved = np.arange(len(starts) - 1)
    waiting[0] = True
    while waiting.any():
        for row in moved:
            state = 0
            for position in range(starts[row], starts[row + 1]):
                state = stand_in[table[state, symbols[position]]]
                if not visitors[state, row]:
                    visitors[state, row] = True
                    traffic[state] += weights[row]
        chosen = -1
        for state in range(states):
            if waiting[state] and (chosen < 0 or traffic[state] > traffic[chosen]):
                chosen = state
        waiting[chosen] = False
        moved = np.nonzero(visitors[chosen])[0]

        best, bound, tried = chosen, price, 0
        for candidate in likeness_order[chosen]:
            if kept[candidate]:
                stand_in[chosen] = candidate
                extra = _extra_loss(table, stand_in, accepting, evidence, moved, wrong, bound)
                if extra < bound:
                    best, bound = candidate, extra
                tried += 1
                if tried == _CANDIDATES:
                    break
        stand_in[chosen] = best
        if best != chosen:
            _extra_loss(table, stand_in, accepting, evidence, moved, wrong, np.inf)
            continue
        kept[chosen], moved = True, moved[:0]
        for target in table[chosen]:
            if not kept[target] and stand_in[target] == target:
                waiting[target] = True
    return stand_in


@kernel
def _rewire(
    table: np.ndarray,
    accepting: np.ndarray,
    likeness_order: np.ndarray,
    evidence: Arrays,
    wrong: np.ndarray,
    margin: float,
) -> None:
    weights, itself = evidence[3], np.arange(len(table))
    offsets, travellers = _travellers(table, evidence[0], evidence[1])
    for edge in range(table.size):
        rows, mendable = travellers[offsets[edge] : offsets[edge + 1]], 0.0
        for row in rows:
            mendable += wrong[row] * weights[row]
        if mendable <= margin:
            continue
        source, symbol = divmod(edge, table.shape[1])
        first = best = table[source, symbol]
        bound = -margin
        for target in likeness_order[first, :_TARGETS]:
            if target != first:
                table[source, symbol] = target
                extra = _extra_loss(table, itself, accepting, evidence, rows, wrong, bound)
                if extra < bound:
                    best, bound = target, extra
        table[source, symbol] = best
        if best != first:
            _extra_loss(table, itself, accepting, evidence, rows, wrong, np.inf)


@kernel
def _travellers(
    table: np.ndarray, symbols: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that take transition e are `travellers[offsets[e] : offsets[e + 1]]`, in order."""
    offsets, travellers = np.zeros(table.size + 2, np.int64), np.empty(len(symbols), np.int64)
    for filling in range(2):  # Count, then fill.
        latest = np.full(table.size, -1)
        for row in range(len(starts) - 1):
            state = 0
            for position in range(starts[row], starts[row + 1]):
                edge = state * table.shape[1] + symbols[position]
                if latest[edge] != row:
                    latest[edge] = row
                    if filling:
                        travellers[offsets[edge + 1]] = row
                    offsets[edge + 2 - filling] += 1
                state = table[state, symbols[position]]
        if not filling:
            offsets = offsets.cumsum()
    return offsets, travellers

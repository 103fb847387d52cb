"""Simplifying an automaton against evidence: merging states, and redirecting transitions."""

import numpy as np

from gramnet.automata.dfa import Automaton
from gramnet.automata.evidence import Evidence
from gramnet.kernels import kernel

_CANDIDATES = 12  # kept states that each state is tried against, the most alike first
_TARGETS = 24  # likewise, for a transition
_SUFFIXES = 512


def merged(
    automaton: Automaton, evidence: Evidence, price: float, rng: np.random.Generator
) -> Automaton:
    """Keep a state only if that saves more than `price` of the evidence's weight.

    States are decided outward from the start, the most visited first. Each is either kept, or
    replaced by the kept state that loses the least.
    """
    table, accepting = automaton.transitions.copy(), automaton.accepting
    order = _likeness_order(automaton, evidence, rng)
    stand_in = _merge(table, accepting, order, *evidence.arrays, price)
    return Automaton(automaton.alphabet, stand_in[table], accepting).minimised()


def rewired(
    automaton: Automaton, evidence: Evidence, margin: float, rng: np.random.Generator
) -> Automaton:
    """Redirect each transition that another target serves better by more than `margin`."""
    table, accepting = automaton.transitions.copy(), automaton.accepting
    _rewire(table, accepting, _likeness_order(automaton, evidence, rng), *evidence.arrays, margin)
    return Automaton(automaton.alphabet, table, accepting).minimised()


def _likeness_order(
    automaton: Automaton, evidence: Evidence, rng: np.random.Generator
) -> np.ndarray:
    """For each state, all states: first those that judge the evidence's endings most alike."""
    endings = evidence.strings[rng.integers(len(evidence.strings), size=_SUFFIXES)]
    endings = endings.suffixes(rng.integers(endings.lengths + 1))
    behaviour = _verdicts_from_each_state(
        automaton.transitions, automaton.accepting, endings.symbols, endings.lengths
    )
    # Whole numbers of 16 bits take the radix sort.
    return np.argsort((-behaviour @ behaviour.T).astype(np.int16), kind="stable").astype(np.int32)


@kernel
def _verdicts_from_each_state(
    table: np.ndarray, accepting: np.ndarray, symbols: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    signs = np.empty((len(table), len(lengths)), np.float32)
    for start in range(len(table)):
        for row in range(len(lengths)):
            state = start
            for symbol in symbols[row, : lengths[row]]:
                state = table[state, symbol]
            signs[start, row] = 1 if accepting[state] else -1
    return signs


@kernel
def _merge(
    table: np.ndarray,
    accepting: np.ndarray,
    likeness_order: np.ndarray,
    symbols: np.ndarray,
    lengths: np.ndarray,
    verdicts: np.ndarray,
    weights: np.ndarray,
    price: float,
) -> np.ndarray:
    """Return the state that stands in for each state."""
    states = len(table)
    stand_in = np.arange(states).astype(np.int32)
    kept, waiting = np.zeros(states, np.bool_), np.zeros(states, np.bool_)
    # Who has ever passed through a state: a superset of those whom its merging can change.
    visitors = np.zeros((states, len(lengths)), np.bool_)
    traffic = np.zeros(states)
    moved = np.arange(len(lengths))
    waiting[0] = True
    while waiting.any():
        for row in moved:
            state = 0
            for symbol in symbols[row, : lengths[row]]:
                state = stand_in[table[state, symbol]]
                if not visitors[state, row]:
                    visitors[state, row] = True
                    traffic[state] += weights[row]
        chosen = np.argmax(np.where(waiting, traffic, -1.0))
        waiting[chosen] = False
        moved = np.nonzero(visitors[chosen])[0]

        best, allowed, tried = chosen, np.inf, 0
        for rank in range(-1, states):
            candidate = chosen if rank < 0 else likeness_order[chosen, rank]
            if rank >= 0 and not kept[candidate]:
                continue
            stand_in[chosen] = candidate
            lost = 0.0
            for row in moved:
                state = 0
                for symbol in symbols[row, : lengths[row]]:
                    state = stand_in[table[state, symbol]]
                if accepting[state] != verdicts[row]:
                    lost += weights[row]
                    if lost >= allowed:
                        break
            if lost < allowed:
                best, allowed = candidate, lost + price if rank < 0 else lost
            tried += 1
            if tried > _CANDIDATES or allowed == 0:
                break
        stand_in[chosen] = best
        if best == chosen:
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
    symbols: np.ndarray,
    lengths: np.ndarray,
    verdicts: np.ndarray,
    weights: np.ndarray,
    margin: float,
) -> None:
    width = table.shape[1]
    flat = table.reshape(-1)
    # For each transition, a linked list of the strings that take it, and where they first do.
    newest = np.full(len(flat), -1, np.int32)
    visits = np.empty((lengths.sum(), 3), np.int32)  # string, position, the visit before
    traffic, count = np.zeros(len(flat)), 0
    for row in range(len(lengths)):
        state = 0
        for position in range(lengths[row]):
            edge = state * width + symbols[row, position]
            if newest[edge] < 0 or visits[newest[edge], 0] != row:
                visits[count, 0], visits[count, 1], visits[count, 2] = row, position, newest[edge]
                newest[edge], count = count, count + 1
                traffic[edge] += weights[row]
            state = flat[edge]
    for edge in range(len(flat)):
        if traffic[edge] <= margin:
            continue
        first = best = flat[edge]
        allowed = np.inf
        for rank in range(-1, min(_TARGETS, len(table))):
            flat[edge] = first if rank < 0 else likeness_order[first, rank]
            lost, visit = 0.0, newest[edge]
            while visit >= 0 and lost < allowed:
                row, state = visits[visit, 0], 0
                for symbol in symbols[row, : lengths[row]]:
                    state = flat[state * width + symbol]
                if accepting[state] != verdicts[row]:
                    lost += weights[row]
                visit = visits[visit, 2]
            if lost < allowed:
                best, allowed = flat[edge], lost - margin if rank < 0 else lost
            if allowed <= 0:
                break
        flat[edge] = best

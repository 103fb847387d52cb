"""Merging states that the evidence gives no reason to tell apart."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from gramnet.automata.dfa import Automaton
from gramnet.automata.strings import Strings
from gramnet.kernels import kernel

_CANDIDATES = 12  # kept states that each state is tried against, the most alike first
_SUFFIXES = 256


@dataclass(frozen=True)
class Evidence:
    """Strings with the network's verdicts, and what it costs to get each wrong."""

    strings: Strings
    verdicts: np.ndarray
    weights: np.ndarray

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.strings + other.strings,
            np.concatenate([self.verdicts, other.verdicts]),
            np.concatenate([self.weights, other.weights]),
        )

    def missed_by(self, automaton: Automaton) -> np.ndarray:
        return (
            automaton.accepts_encoded(self.strings.symbols, self.strings.lengths) != self.verdicts
        )


def merged(
    automaton: Automaton,
    vectors: np.ndarray,
    evidence: Evidence,
    prices: list[float],
    rng: np.random.Generator,
) -> list[Automaton]:
    """One minimal automaton for each price: it keeps a state only if that saves more evidence.

    States are decided outward from the start, the most visited first. Each is either kept, or
    replaced by the kept state that loses the least weight of evidence.
    """
    endings = evidence.strings[rng.integers(len(evidence.strings), size=_SUFFIXES)]
    endings = endings.suffixes(rng.integers(endings.lengths + 1))
    table, accepting = automaton.transitions, automaton.accepting
    behaviour = _verdicts_from_each_state(table, accepting, endings.symbols, endings.lengths)
    # States are alike if they judge endings alike; their vectors' distance settles near ties.
    apart = cdist(vectors, vectors, "sqeuclidean").astype(np.float32)
    unlike = _SUFFIXES - behaviour @ behaviour.T + 8 * apart / (apart.mean() + 1e-12)
    likeness_order = np.argsort(unlike, axis=1).astype(np.int32)
    results = []
    for price in prices:
        stand_in = _merge(
            table,
            accepting,
            likeness_order,
            evidence.strings.symbols,
            evidence.strings.lengths,
            evidence.verdicts,
            evidence.weights,
            price,
        )
        results.append(Automaton(automaton.alphabet, stand_in[table], accepting).minimised())
    return results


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

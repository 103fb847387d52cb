"""Walks over a transition table [states, symbols] that starts in state 0."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from gramnet.kernels import kernel
from gramnet.sequences import Sequences


def final_states(table: np.ndarray, strings: Sequences) -> np.ndarray:
    """[strings]: where each string ends, or -1 if it has an index outside the table."""
    return run_stretches(table, -1, strings.values, strings.offsets[:-1], strings.lengths)


def run_stretches(
    table: np.ndarray, unknown: int, symbols: np.ndarray, starts: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """The last state of each string `symbols[start : start + length]`.

    An index outside the table is read as the column `unknown`. If that is -1, so is the answer.
    """
    _run(table, unknown, symbols, starts, lengths, finals := np.full(len(starts), -1, np.int32))
    return finals


def visited_states(table: np.ndarray, strings: Sequences) -> Sequences:
    """Each string's states: 0, then one after each symbol."""
    if len(strings.values) and not 0 <= strings.values.min() <= strings.values.max() < len(table.T):
        raise IndexError("a symbol has no column in the table")
    states = np.zeros(len(strings.values) + len(strings), np.int32)
    _visit(table, strings.values, strings.offsets, states)
    return Sequences(states, strings.offsets + np.arange(len(strings.offsets)))


def reachable(table: np.ndarray) -> np.ndarray:
    """The states that some string leads to, in the order of their access strings."""
    order, arrivals, depths = np.zeros((3, len(table)), np.int64)
    return order[: _breadth_first(table, order, arrivals, depths)]


def access_strings(table: np.ndarray) -> Sequences:
    """For each state, the first of the shortest strings that lead to it; empty if none does."""
    order, arrivals, depths = np.zeros((3, len(table)), np.int64)
    _breadth_first(table, order, arrivals, depths)
    strings = Sequences.of_flat(np.empty(depths.sum(), np.int32), depths)
    states = np.flatnonzero(depths)
    ends = strings.offsets[1:][states]
    while len(states):  # All strings are spelled at once, from their last symbols back.
        ends = ends - 1
        states, strings.values[ends] = np.divmod(arrivals[states], table.shape[1])
        states, ends = states[states > 0], ends[states > 0]
    return strings


def can_reach(table: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """[states] bool: whether some string leads from the state to one that `goals` marks."""
    states, symbols = table.shape
    offsets = np.arange(states + 1, dtype=np.int32) * symbols
    backwards = csr_array((np.ones(table.size, bool), table.ravel(), offsets), (states, states)).T
    distances = dijkstra(backwards, indices=np.flatnonzero(goals), min_only=True, unweighted=True)
    return np.isfinite(distances)


# The kernels fill arrays that they are given, since making one there takes long to compile.


@kernel
def _breadth_first(
    table: np.ndarray, order: np.ndarray, arrivals: np.ndarray, depths: np.ndarray
) -> int:
    """Search from state 0, trying the symbols in their order, which SciPy's search doesn't promise.

    Returns how many states were found, and lists them in `order`. Each state gets the transition
    that found it, as source * symbols + symbol, and its distance from state 0.
    """
    visited, found, symbols = 0, 1, table.shape[1]
    while visited < found:
        state = order[visited]
        for symbol in range(symbols):
            target = table[state, symbol]
            if target != 0 and depths[target] == 0:
                order[found] = target
                arrivals[target], depths[target] = state * symbols + symbol, depths[state] + 1
                found += 1
        visited += 1
    return found


@kernel
def _run(
    table: np.ndarray,
    unknown: int,
    symbols: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    finals: np.ndarray,
) -> None:
    for string in range(len(starts)):
        state = 0
        for value in symbols[starts[string] : starts[string] + lengths[string]]:
            symbol = np.int64(value) if 0 <= value < table.shape[1] else np.int64(unknown)
            if symbol < 0:
                break
            # Unsigned indices spare Numba its test for negative ones.
            state = table[np.uint32(state), np.uint32(symbol)]
        else:
            finals[string] = state


@kernel
def _visit(table: np.ndarray, symbols: np.ndarray, offsets: np.ndarray, states: np.ndarray) -> None:
    for string in range(len(offsets) - 1):
        for step in range(offsets[string], offsets[string + 1]):
            states[step + string + 1] = table[states[step + string], symbols[step]]

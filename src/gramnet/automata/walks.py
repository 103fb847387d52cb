"""Walks over a transition table [states, symbols] that starts in state 0."""

import numpy as np

from gramnet.kernels import kernel
from gramnet.sequences import Sequences


def final_states(table: np.ndarray, strings: Sequences) -> np.ndarray:
    """[strings]: where each string ends, or -1 if it has an index outside the table."""
    return run_stretches(table, -1, strings.values, strings.offsets[:-1], strings.lengths)


def visited_states(table: np.ndarray, strings: Sequences) -> Sequences:
    """Each string's states: 0, then one after each symbol."""
    if len(strings.values) and not 0 <= strings.values.min() <= strings.values.max() < len(table.T):
        raise IndexError("a symbol has no column in the table")
    states = _visit(table, strings.values, strings.offsets)
    return Sequences(states, strings.offsets + np.arange(len(strings.offsets)))


def reachable(table: np.ndarray) -> np.ndarray:
    """The states that some string leads to, in the order of their access strings."""
    return _from_the_start(table)[0]


def access_strings(table: np.ndarray) -> Sequences:
    """For each state, the first of the shortest strings that lead to it; empty if none does."""
    _, arrivals, depths = _from_the_start(table)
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
    offsets, sources = predecessors(table)
    by_state = offsets[: table.size + 1 : table.shape[1]].astype(np.int64)
    reaches = np.zeros(len(table), bool)
    reaches[_breadth_first(by_state, sources, np.flatnonzero(goals))[0]] = True
    return reaches


def _from_the_start(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets = np.arange(len(table) + 1) * table.shape[1]
    return _breadth_first(offsets, table.ravel(), np.zeros(1, np.int64))


@kernel
def _breadth_first(
    offsets: np.ndarray, targets: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Search the graph in which state s leads to `targets[offsets[s] : offsets[s + 1]]`.

    Returns the states in the order found and, for each state, the index in `targets` of the edge
    that found it and its distance from the starts.
    """
    states = len(offsets) - 1
    order, seen = np.empty(states, np.int64), np.zeros(states, np.bool_)
    arrivals, depths = np.zeros(states, np.int64), np.zeros(states, np.int64)
    visited, found = 0, 0
    for state in starts:
        seen[state], order[found] = True, state
        found += 1
    while visited < found:
        state = order[visited]
        for edge in range(offsets[state], offsets[state + 1]):
            target = targets[edge]
            if not seen[target]:
                seen[target], order[found] = True, target
                arrivals[target], depths[target] = edge, depths[state] + 1
                found += 1
        visited += 1
    return order[:found], arrivals, depths


@kernel
def predecessors(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`sources[offsets[key] : offsets[key + 1]]` lead to t on s, where key = t * symbols + s."""
    states, symbols = table.shape
    offsets = np.zeros(states * symbols + 2, np.int32)
    for state in range(states):
        for symbol in range(symbols):
            offsets[table[state, symbol] * symbols + symbol + 2] += 1
    for key in range(1, len(offsets)):
        offsets[key] += offsets[key - 1]
    sources = np.empty(states * symbols, np.int32)
    for state in range(states):
        for symbol in range(symbols):
            slot = table[state, symbol] * symbols + symbol + 1
            sources[offsets[slot]] = state
            offsets[slot] += 1
    return offsets, sources


@kernel
def run_stretches(
    table: np.ndarray, unknown: int, symbols: np.ndarray, starts: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """`final_states`, for any stretches of `symbols`.

    An index outside the table is read as the column `unknown`. If that is -1, so is the answer.
    """
    finals = np.full(len(starts), -1, np.int32)
    for string in range(len(starts)):
        state = 0
        for value in symbols[starts[string] : starts[string] + lengths[string]]:
            symbol = np.int64(value)
            if symbol < 0 or symbol >= table.shape[1]:
                symbol = np.int64(unknown)
                if symbol < 0:
                    break
            state = table[np.uint32(state), np.uint32(symbol)]  # Unsigned: no wrap-around test.
        else:
            finals[string] = state
    return finals


@kernel
def _visit(table: np.ndarray, symbols: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    states = np.zeros(len(symbols) + len(offsets) - 1, np.int32)
    for string in range(len(offsets) - 1):
        for step in range(offsets[string], offsets[string + 1]):
            states[step + string + 1] = table[states[step + string], symbols[step]]
    return states

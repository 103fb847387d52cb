"""Running many strings through a transition table [states, symbols], from state 0."""

import numpy as np

from gramnet.kernels import kernel
from gramnet.sequences import Sequences


def paths(table: np.ndarray, strings: Sequences) -> Sequences:
    """The states that each string visits: one more than it has symbols."""
    states = _paths(table, strings.values, strings.offsets)
    return Sequences(states, strings.offsets + np.arange(len(strings.offsets)))


def final_states(table: np.ndarray, strings: Sequences) -> np.ndarray:
    return _final_states(table, strings.values, strings.offsets)


@kernel
def _paths(table: np.ndarray, symbols: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    states = np.zeros(len(symbols) + len(offsets) - 1, np.int32)
    for row in range(len(offsets) - 1):
        for place in range(offsets[row], offsets[row + 1]):
            states[place + row + 1] = table[states[place + row], symbols[place]]
    return states


@kernel
def _final_states(table: np.ndarray, symbols: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    states = np.zeros(len(offsets) - 1, np.int32)
    for row in range(len(states)):
        state = 0
        for place in range(offsets[row], offsets[row + 1]):
            state = table[state, symbols[place]]
        states[row] = state
    return states

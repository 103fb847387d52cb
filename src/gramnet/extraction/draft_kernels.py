"""The passes over all forecasts that reshaping a probabilistic automaton needs.

Rows are those of `Forecasts`. `states` and `edges` give each row's state, and the edge into it.
"""

import numpy as np

from gramnet.kernels import kernel


@kernel
def add_counts(
    counts: np.ndarray, states: np.ndarray, outcomes: np.ndarray, shares: np.ndarray
) -> None:
    """To `counts` [states, outcomes]."""
    for row in range(len(states)):
        for column in range(outcomes.shape[1]):
            counts[states[row], outcomes[row, column]] += shares[row, column]


@kernel
def add_regrets(
    regrets: np.ndarray,
    targets: np.ndarray,
    costs: np.ndarray,
    offsets: np.ndarray,
    arrivals: np.ndarray,
    states: np.ndarray,
    edges: np.ndarray,
    outcomes: np.ndarray,
    shares: np.ndarray,
) -> None:
    """To `regrets` [edges, states]: the loss that the rest of each string would add from there.

    `targets` [symbols, states] and `costs` [outcomes, states] are the automaton, transposed.
    """
    size = costs.shape[1]
    now, later = np.zeros(size, np.float32), np.zeros(size, np.float32)
    for string in range(len(offsets) - 1):
        now[:] = 0
        for row in range(offsets[string + 1] - 1, offsets[string] - 1, -1):
            for column in range(outcomes.shape[1]):
                share, cost = shares[row, column], costs[outcomes[row, column]]
                for state in range(size):
                    now[state] += share * cost[state]
            own, total = now[states[row]], regrets[edges[row]]
            for state in range(size):
                later[state] = now[state] - own
                total[state] += later[state]
            if arrivals[row] >= 0:
                target = targets[arrivals[row]]
                for state in range(size):
                    now[state] = later[np.uint32(target[state])]


@kernel
def add_errors(
    errors: np.ndarray,
    scales: np.ndarray,
    centres: np.ndarray,
    shifts: np.ndarray,
    discount: float,
    offsets: np.ndarray,
    states: np.ndarray,
    edges: np.ndarray,
    outcomes: np.ndarray,
    shares: np.ndarray,
) -> None:
    """To `errors` [edges, a power of 2]: what the states mispredict from each row on, discounted.

    An outcome's error goes to the slot `outcome + shifts[state]`, times its signed `scales`: a
    count sketch (Charikar et al. 2002). `centres` are the sketches of the states' own predictions.
    """
    size = errors.shape[1]
    ahead, fade = np.zeros(size, np.float32), np.float32(discount)
    for string in range(len(offsets) - 1):
        ahead[:] = 0
        for row in range(offsets[string + 1] - 1, offsets[string] - 1, -1):
            state, total = states[row], errors[edges[row]]
            for slot in range(size):
                ahead[slot] = fade * ahead[slot] - centres[state, slot]
            for column in range(outcomes.shape[1]):
                outcome = outcomes[row, column]
                slot = (outcome + shifts[state]) & (size - 1)
                ahead[slot] += shares[row, column] * scales[state, outcome]
            for slot in range(size):
                total[slot] += ahead[slot]

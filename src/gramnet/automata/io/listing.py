"""An automaton as text formats give it: a list of transitions, of which some may be missing."""

from collections.abc import Callable, Sequence

import numpy as np

from gramnet.automata.io.tables import check_size
from gramnet.errors import InputError

# How other tools write a transition that reads no symbol, in lower case.
EPSILONS = frozenset({"ε", "ϵ", "𝜀", "𝜖", "eps", "epsilon", "<eps>", "<epsilon>", "\\epsilon"})


def completed(
    states: int,
    alphabet: Sequence[str],
    arcs: tuple[np.ndarray, np.ndarray, np.ndarray],
    source_of: Callable[[int], str],
) -> np.ndarray:
    """The table of the arcs (sources, columns, targets), and a row for a sink if it needs one.

    `source_of` names the state that an arc leaves, for a message.
    """
    if not alphabet:
        raise InputError("holds no transitions")
    check_size(states, len(alphabet))
    sources, columns, targets = arcs
    table = np.full((states + 1, len(alphabet)), states, np.int32)
    table[sources, columns] = targets
    for overwritten in np.flatnonzero(table[sources, columns] != targets)[:1]:
        column = columns[overwritten]
        alike = np.flatnonzero((sources == sources[overwritten]) & (columns == column))
        second = alike[targets[alike] != targets[alike[0]]][0]
        raise InputError(
            f"{source_of(second)} has two transitions on {alphabet[column]!r}, "
            "so the automaton is not deterministic"
        )
    return table if (table[:states] == states).any() else table[:states]

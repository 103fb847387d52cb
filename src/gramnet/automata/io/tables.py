"""An automaton as plain tables, which is all that the file formats know of one."""

from typing import NamedTuple

import numpy as np

from gramnet.errors import InputError

MAX_STATES = 100_000
MAX_TRANSITIONS = 50_000_000

Label = str | int | bool
VERDICTS: tuple[Label, ...] = (False, True)


class Tables(NamedTuple):
    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols]
    outputs: np.ndarray  # [states]: indices into `labels`
    labels: tuple[Label, ...]
    unknown: str | None = None

    @property
    def is_acceptor(self) -> bool:
        return all(isinstance(label, bool) for label in self.labels)

    @property
    def state_labels(self) -> list[Label]:
        return [self.labels[output] for output in self.outputs.tolist()]


class ProbabilityTables(NamedTuple):
    alphabet: tuple[str, ...]
    transitions: np.ndarray  # [states, symbols]
    probabilities: np.ndarray  # [states, symbols + 1]: the last is of stopping
    unknown: str | None = None


def check_size(states: int, symbols: int) -> None:
    if states > MAX_STATES or states * symbols > MAX_TRANSITIONS:
        size = f"{states:,} states" + f" and {symbols:,} symbols" * (states <= MAX_STATES)
        raise InputError(
            f"an automaton of {size} is past the limit of "
            f"{MAX_STATES:,} states and {MAX_TRANSITIONS:,} transitions"
        )

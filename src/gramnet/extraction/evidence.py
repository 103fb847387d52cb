"""Strings with the model's labels, and what it costs to get each wrong."""

from dataclasses import dataclass

import numpy as np

from gramnet.automata.dfa import MooreMachine
from gramnet.automata.walks import final_states
from gramnet.sequences import Sequences

# As the kernels take it: symbols, offsets, labels and weights.
Arrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

_FAIR_SHARE = 0.5  # A label is rare under this part of an equal share.
_MOST_BOOST = 100


def hypothesis(alphabet: tuple[str, ...], table: np.ndarray, outputs: np.ndarray) -> MooreMachine:
    """An automaton as the learners hold it: its labels are the numbers that the oracle gives."""
    return MooreMachine(alphabet, table, outputs, tuple(range(int(np.max(outputs)) + 1)))


def constant(alphabet: tuple[str, ...], label: int) -> MooreMachine:
    return hypothesis(alphabet, np.zeros((1, len(alphabet)), np.int32), np.array([label]))


@dataclass(frozen=True)
class Evidence:
    strings: Sequences
    labels: np.ndarray  # [strings] int32, as the oracle numbers them
    weights: np.ndarray  # [strings]

    @classmethod
    def none(cls) -> "Evidence":
        return cls(Sequences.of([]), np.zeros(0, np.int32), np.zeros(0))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Evidence":
        return Evidence(self.strings[chosen], self.labels[chosen], self.weights[chosen])

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.strings + other.strings,
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.weights, other.weights]),
        )

    def __mul__(self, factors: float | np.ndarray) -> "Evidence":
        return Evidence(self.strings, self.labels, self.weights * factors)

    @property
    def arrays(self) -> Arrays:
        return self.strings.values, self.strings.offsets, self.labels, self.weights

    def balanced(self, share: float = _FAIR_SHARE) -> "Evidence":
        """With more weight on a rare label, which would otherwise be cheap to lose."""
        if not len(self):
            return self
        totals = np.bincount(self.labels, self.weights)
        fair = share * totals.sum() / np.count_nonzero(totals)
        return self * np.clip(fair / totals[self.labels], 1, _MOST_BOOST)

    def shuffled(self, rng: np.random.Generator) -> "Evidence":
        return self[rng.permutation(len(self))]

    def missed_by(self, machine: MooreMachine) -> np.ndarray:
        return machine.outputs[final_states(machine.transitions, self.strings)] != self.labels

    def loss(self, machine: MooreMachine) -> float:
        return float(self.weights[self.missed_by(machine)].sum())

    def fidelity(self, machine: MooreMachine) -> float:
        return 1 - self.loss(machine) / float(self.weights.sum()) if len(self) else float("nan")

    def label_fidelity(self, machine: MooreMachine) -> dict[int, float]:
        """For each label that the model gave: the share of those strings that get it too."""
        totals = np.bincount(self.labels, self.weights)
        lost = np.bincount(self.labels, self.weights * self.missed_by(machine))
        return {int(k): float(1 - lost[k] / totals[k]) for k in np.flatnonzero(totals)}

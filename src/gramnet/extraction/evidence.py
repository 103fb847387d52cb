"""Strings with the network's verdicts, and what it costs to get each wrong."""

from dataclasses import dataclass

import numpy as np

from gramnet.automata.dfa import Automaton
from gramnet.extraction.paths import final_states
from gramnet.extraction.probes import distinct
from gramnet.extraction.recogniser import Recogniser, judge
from gramnet.sequences import Sequences

# As the kernels take it: symbols, offsets, verdicts and weights.
Arrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Evidence:
    strings: Sequences
    verdicts: np.ndarray
    weights: np.ndarray

    @classmethod
    def asked(cls, network: Recogniser, strings: Sequences, weight: float) -> "Evidence":
        """Each string counts for `weight`. Equal ones are asked once, and their weights add up."""
        unique, counts = distinct(strings)
        return cls(unique, judge(network, unique), weight * counts)

    def __getitem__(self, chosen: np.ndarray) -> "Evidence":
        return Evidence(self.strings[chosen], self.verdicts[chosen], self.weights[chosen])

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.strings + other.strings,
            np.concatenate([self.verdicts, other.verdicts]),
            np.concatenate([self.weights, other.weights]),
        )

    @property
    def arrays(self) -> Arrays:
        return self.strings.values, self.strings.offsets, self.verdicts, self.weights

    def missed_by(self, automaton: Automaton) -> np.ndarray:
        accepted = automaton.accepting[final_states(automaton.transitions, self.strings)]
        return accepted != self.verdicts

    def loss(self, automaton: Automaton) -> float:
        return float(self.weights[self.missed_by(automaton)].sum())

    def fidelity(self, automaton: Automaton) -> float:
        return 1 - self.loss(automaton) / float(self.weights.sum())

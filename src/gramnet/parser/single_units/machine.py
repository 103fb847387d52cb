"""A pairwise Boltzmann machine over units s in {0, 1}.

    penalty(s) = sum over constraints c of (offset_c + sum over units u of sign_cu s_u)^2
    cost(s)    = constant + sum of bias_u s_u + sum over pairs (u, v) of coupling_uv s_u s_v
    P(s)       ~ exp(-(stiffness * penalty(s) + cost(s)) / temperature)

The squares are kept as they are: multiplied out, their couplings would grow as length^4.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from gramnet.chart.rules import grouped

FREE = -1  # in place of 0 or 1, for a unit that isn't clamped


@dataclass(frozen=True, eq=False)
class BoltzmannMachine:
    constraints: np.ndarray  # [units, 3] int32: the constraints that a unit is in
    signs: np.ndarray  # [units, 3] int32: -1 or 1, and 0 in an unused slot
    offsets: np.ndarray  # [constraints] int32
    bias: np.ndarray  # [units]
    pairs: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), dtype=np.int64))
    couplings: np.ndarray = field(default_factory=lambda: np.zeros(0))  # [pairs]
    constant: float = 0.0

    @property
    def size(self) -> int:
        return len(self.bias)

    def residuals(self, state: np.ndarray) -> np.ndarray:
        on = np.flatnonzero(state)
        sums = np.bincount(self.constraints[on].ravel(), self.signs[on].ravel(), len(self.offsets))
        return self.offsets + sums.astype(np.int32)

    def penalty(self, state: np.ndarray) -> int:
        return int(np.square(self.residuals(state)).sum())

    def cost(self, state: np.ndarray) -> float:
        both = state[self.pairs[:, 0]] * state[self.pairs[:, 1]]
        return float(self.constant + self.bias @ state + self.couplings @ both)

    def shifted(self, potentials: np.ndarray) -> "BoltzmannMachine":
        """Add each constraint's residual times its potential. A tree's cost stays as it is."""
        return replace(
            self,
            bias=self.bias + np.einsum("us,us->u", potentials[self.constraints], self.signs),
            constant=self.constant + float(potentials @ self.offsets),
        )

    def clamped(self, values: np.ndarray) -> "BoltzmannMachine":
        """The machine of the units whose value is FREE, with the others held at 0 or 1."""
        is_free, held = values == FREE, (values == 1).astype(np.int8)
        free = np.flatnonzero(is_free)
        units, others, couplings = self.links
        bias = self.bias + np.bincount(units, couplings * held[others], self.size)
        kept = is_free[self.pairs].all(axis=1)
        return BoltzmannMachine(
            self.constraints.take(free, axis=0),
            self.signs.take(free, axis=0),
            self.residuals(held),
            bias[free],
            np.searchsorted(free, self.pairs[kept]),
            self.couplings[kept],
            self.cost(held),
        )

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The couplings by unit: where each unit's entries begin, the other unit, the strength."""
        units, others, couplings = self.links
        order, first = grouped(np.arange(len(units)), units, self.size)
        return first, others[order], couplings[order]

    @property
    def links(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each coupling in both directions: the unit, the other unit, the strength."""
        return self.pairs.ravel(), self.pairs[:, ::-1].ravel(), np.repeat(self.couplings, 2)


class ReplicaRecord(NamedTuple):
    """What one machine's replicas did during one `advance`. The first axis is the replica."""

    state: np.ndarray  # [replicas, units], at the end
    penalty: np.ndarray  # at the end
    mean: np.ndarray  # [replicas, units]: the time average
    mean_energy: np.ndarray
    tree_time: np.ndarray  # the time spent at zero penalty
    tree: np.ndarray  # [replicas, units]: the state at a random moment of that time


class Sampler(Protocol):
    """Replicas of several machines. Time is counted in sweeps."""

    def advance(
        self, stiffness: np.ndarray, temperature: float, sweeps: int, until_tree: bool = False
    ) -> list[ReplicaRecord]:
        """Run each replica at its `stiffness` [machines, replicas].

        With `until_tree`, a machine may stop as soon as one of its replicas has zero penalty.
        """

"""Heat-bath Gibbs sampling as tensor ops, on any device.

The machines lie end to end along the first axis and the replicas along the second. Units of one
colour share no constraint or coupling, so they are drawn together.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gramnet.kernels import kernel
from gramnet.parser.single_units.machine import BoltzmannMachine, ReplicaRecord
from gramnet.parser.single_units.rejection_free import constraint_members


class _Colour(NamedTuple):
    units: slice
    constraints: Tensor  # [units * 3]
    signs: Tensor  # [units, 3, 1]
    degree: Tensor  # [units, 1]: how many constraints
    targets: Tensor  # [links]: a coupling's unit in this colour, counted from the colour's first
    sources: Tensor  # [links]: its other unit
    couplings: Tensor  # [links, 1]


class Gibbs:
    """A `Sampler` that runs all the replicas of all the machines at once."""

    def __init__(
        self,
        machines: Sequence[BoltzmannMachine],
        states: Sequence[np.ndarray],
        rng: np.random.Generator,
        device: str,
    ):
        self._device = torch.device(device)
        self._generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
        self._constants = [m.constant for m in machines]
        self._bounds = np.cumsum([0, *(m.size for m in machines)])
        whole = _joined(machines)
        members = constraint_members(whole)
        colours = _colour(whole.constraints, whole.signs, *members[:2], *whole.neighbours[:2])
        order = np.argsort(colours, kind="stable")  # Each colour becomes a slice.
        self._place = np.argsort(order)
        edges = np.cumsum([0, *np.bincount(colours)]).tolist()
        self._colours = [self._slice(whole, order, *bounds) for bounds in pairwise(edges)]

        numbers = np.arange(len(machines))
        owners = np.repeat(numbers, np.diff(self._bounds))[order]
        self._owner = self._indices(owners)
        self._constraint_owner = self._indices(numbers.repeat([len(m.offsets) for m in machines]))
        self._bias = self._floats(whole.bias[order, None])
        self._pairs = self._indices(self._place[whole.pairs].T)
        self._couplings = self._floats(whole.couplings[:, None])
        start = np.hstack(states)  # [replicas, units]
        self._residuals = self._floats(np.column_stack([whole.residuals(row) for row in start]))

        # A CUDA graph replays fixed addresses, so these are only ever written in place.
        def zeros(*shape: int) -> Tensor:
            return torch.zeros(*shape, len(start), dtype=torch.float32, device=device)

        self._state, self._unit_stiffness, self._noise = zeros(3, whole.size)
        self._penalty, self._cost, self._stiffness, self._lot = zeros(4, len(machines))
        self._unit_sums = zeros(2, whole.size)  # time on; the tree that is kept
        self._machine_sums = zeros(2, len(machines))  # energy; time in a tree
        self._state.copy_(self._floats(start.T[order]))
        self._step = self._captured() if self._device.type == "cuda" else self.sweep

    def advance(
        self, stiffness: np.ndarray, temperature: float, sweeps: int, until_tree: bool = False
    ) -> list[ReplicaRecord]:
        # It never stops at a tree: looking for one would make the host wait for the device.
        self._stiffness.copy_(self._floats(stiffness))
        self._unit_stiffness.copy_(self._stiffness[self._owner])
        self.run(temperature, sweeps)
        return self._records(sweeps)

    def run(self, temperature: float, sweeps: int) -> None:
        """The inner loop, in which the host never waits."""
        self._unit_sums.zero_()
        self._machine_sums.zero_()
        for _ in range(sweeps):
            # An energy is under T logit(uniform) with probability 1 / (1 + exp(energy / T)).
            self._noise.uniform_(generator=self._generator).logit_().mul_(temperature)
            self._lot.uniform_(generator=self._generator)
            self._step()

    def sweep(self) -> None:
        """Draw every unit once from the noise at hand, and add the new state to the sums."""
        state, residuals = self._state, self._residuals
        for units, constraints, signs, degree, targets, sources, couplings in self._colours:
            old = state[units]
            pull = (residuals.index_select(0, constraints).unflatten(0, (-1, 3)) * signs).sum(1)
            gain = 2 * pull + degree * (1 - 2 * old)  # the penalty when on, less that when off
            energy = torch.addcmul(self._bias[units], self._unit_stiffness[units], gain)
            if len(targets):
                energy.index_add_(0, targets, couplings * state.index_select(0, sources))
            change = (energy < self._noise[units]).float() - old
            residuals.index_add_(0, constraints, (signs * change.unsqueeze(1)).flatten(0, 1))
            old.add_(change)

        first, second = self._pairs
        coupled = self._couplings * state[first] * state[second]
        self._penalty.zero_().index_add_(0, self._constraint_owner, residuals.square())
        self._cost.zero_().index_add_(0, self._owner, self._bias * state)
        self._cost.index_add_(0, self._owner[first], coupled)
        on, tree = self._unit_sums
        energy_sum, tree_time = self._machine_sums
        is_tree = self._penalty == 0
        energy_sum.add_(self._stiffness * self._penalty + self._cost)
        tree_time.add_(is_tree)
        on.add_(state)
        keep = is_tree & (self._lot * tree_time <= 1)  # The k-th tree wins with chance 1/k.
        tree.copy_(torch.where(keep[self._owner], state, tree))

    def _captured(self) -> Callable[[], None]:
        """A sweep as a CUDA graph, which starts its many small ops at once."""
        # With this noise the warm-up sweep leaves every unit as it is.
        self._noise.copy_(torch.where(self._state > 0, torch.inf, -torch.inf))
        with torch.cuda.device(self._device):
            stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self.sweep()
            torch.cuda.current_stream().wait_stream(stream)
            with torch.cuda.graph(graph, stream=stream):
                self.sweep()
        return graph.replay

    def _records(self, sweeps: int) -> list[ReplicaRecord]:
        by_unit = torch.cat([self._state[None], self._unit_sums]).cpu().numpy()[:, self._place]
        by_machine = torch.stack([self._penalty, *self._machine_sums]).cpu().numpy()
        records = []
        for number, (first, end) in enumerate(pairwise(self._bounds)):
            state, on, tree = by_unit[:, first:end].swapaxes(1, 2).astype(float)
            penalty, energy_sum, tree_time = by_machine[:, number].astype(float)
            energy = energy_sum / sweeps + self._constants[number]
            state, tree = state.astype(np.int8), tree.astype(np.int8)
            records.append(ReplicaRecord(state, penalty, on / sweeps, energy, tree_time, tree))
        return records

    def _slice(self, whole: BoltzmannMachine, order: np.ndarray, first: int, end: int) -> _Colour:
        signs = whole.signs[order[first:end]]
        targets, sources, couplings = whole.links
        inside = (first <= self._place[targets]) & (self._place[targets] < end)
        return _Colour(
            slice(first, end),
            self._indices(whole.constraints[order[first:end]].ravel()),
            self._floats(signs[:, :, None]),
            self._floats(np.abs(signs).sum(axis=1, keepdims=True)),
            self._indices(self._place[targets[inside]] - first),
            self._indices(self._place[sources[inside]]),
            self._floats(couplings[inside, None]),
        )

    def _floats(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)

    def _indices(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self._device)


def _joined(machines: Sequence[BoltzmannMachine]) -> BoltzmannMachine:
    """One machine with the units and constraints of them all, end to end."""
    parts, units, constraints = [], 0, 0
    for m in machines:
        parts.append(
            (m.constraints + constraints, m.signs, m.offsets, m.bias, m.pairs + units, m.couplings)
        )
        units, constraints = units + m.size, constraints + len(m.offsets)
    arrays: list = [np.concatenate(column) for column in zip(*parts, strict=True)]
    return BoltzmannMachine(*arrays)


@kernel
def _colour(
    constraints: np.ndarray,
    signs: np.ndarray,
    first_member: np.ndarray,
    member: np.ndarray,
    first_neighbour: np.ndarray,
    neighbour: np.ndarray,
) -> np.ndarray:
    """Greedy colouring, straight from the constraints: their graph would be far larger."""
    colours = np.full(len(signs), -1)
    taken_near = np.full(len(signs) + 1, -1)  # by colour; the last entry takes the uncoloured
    for unit in range(len(signs)):
        for slot in range(3):
            if signs[unit, slot]:
                constraint = constraints[unit, slot]
                for entry in range(first_member[constraint], first_member[constraint + 1]):
                    taken_near[colours[member[entry]]] = unit
        for entry in range(first_neighbour[unit], first_neighbour[unit + 1]):
            taken_near[colours[neighbour[entry]]] = unit
        colours[unit] = 0
        while taken_near[colours[unit]] == unit:
            colours[unit] += 1
    return colours

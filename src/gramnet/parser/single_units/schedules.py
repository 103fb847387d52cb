"""Simulated annealing and parallel tempering, over a sampler of single units."""

from collections.abc import Iterator, Sequence
from itertools import count, cycle, islice
from typing import NamedTuple

import numpy as np

from gramnet.parser.single_units.machine import BoltzmannMachine, ReplicaRecord, Sampler
from gramnet.parser.single_units.rejection_free import RejectionFree

FROZEN = 0.9  # In a frozen machine, every unit's average output is at least this far from 0.


class Ladder(NamedTuple):
    """Both are [machines, rungs], from hot to cold."""

    stiffness: np.ndarray
    temperature: np.ndarray


class Annealing(NamedTuple):
    """The time averages of one cooling, as in the paper's figure 5."""

    names: tuple[str, ...]  # of the units
    temperatures: np.ndarray  # from hot to cold
    outputs: np.ndarray  # [temperatures, units], from -1 to 1
    energies: np.ndarray  # [temperatures]

    @property
    def freezing_point(self) -> float | None:
        """The first temperature at which the machine stays in one state, if any."""
        frozen = self.temperatures[(np.abs(self.outputs) >= FROZEN).all(axis=1)]
        return float(frozen[0]) if len(frozen) else None


def all_off(machines: Sequence[BoltzmannMachine], replicas: int) -> list[np.ndarray]:
    return [np.zeros((replicas, machine.size), dtype=np.int8) for machine in machines]


def make_sampler(
    machines: Sequence[BoltzmannMachine],
    states: Sequence[np.ndarray],
    rng: np.random.Generator,
    device: str | None,
) -> Sampler:
    """The compiled CPU kernel if `device` is None, else tensor ops on that torch device.

    Each machine's replicas start from its `states`, [replicas, units].
    """
    if device is None:
        return RejectionFree(machines, states, rng)
    from gramnet.parser.single_units.gibbs import Gibbs  # torch is slow to import.

    return Gibbs(machines, states, rng, device)


def anneal(
    sampler: Sampler, ladder: Ladder, replicas: int, sweeps: int, until_tree: bool = False
) -> Iterator[list[ReplicaRecord]]:
    """Take every replica down the ladder, `sweeps` a rung, and then start again from the top."""
    for rung in cycle(range(ladder.stiffness.shape[1])):
        stiffness, temperature = (values[:, [rung] * replicas] for values in ladder)
        yield sampler.advance(stiffness, temperature, sweeps, until_tree)


def temper(
    sampler: Sampler,
    ladder: Ladder,
    chains: int,
    sweeps: int,
    rng: np.random.Generator,
    until_tree: bool = False,
) -> Iterator[tuple[list[ReplicaRecord], np.ndarray]]:
    """Each chain has a replica on every rung. After each `sweeps`, neighbours may trade rungs.

    Yields the records, and [machines, chains, rungs]: the replica that stood on each rung.
    """
    machines, rungs = ladder.stiffness.shape
    standing = np.tile(np.arange(chains * rungs).reshape(chains, rungs), (machines, 1, 1))
    machine = np.arange(machines)[:, None, None]
    for turn in count():
        rung_of = np.argsort(standing.reshape(machines, -1)) % rungs
        stiffness, temperature = (values[machine[:, 0], rung_of] for values in ladder)
        records = sampler.advance(stiffness, temperature, sweeps, until_tree)
        yield records, standing.copy()

        penalty = np.array([record.penalty for record in records])[machine, standing]
        cost = np.array([record.cost for record in records])[machine, standing]
        log_odds = (  # [machines, chains, rungs - 1], for trading with the next colder rung
            np.diff(ladder.stiffness / ladder.temperature)[:, None] * np.diff(penalty)
            + np.diff(1 / ladder.temperature)[:, None] * np.diff(cost)
        )
        accepted = -rng.exponential(size=log_odds.shape) < log_odds
        accepted[..., turn % 2 :: 2] = False  # Even and odd pairs take turns.
        hotter, colder = standing[..., :-1], standing[..., 1:]
        hotter[accepted], colder[accepted] = colder[accepted], hotter[accepted]


def record_annealing(
    machine: BoltzmannMachine,
    names: Sequence[str],
    stiffness: float,
    temperatures: Sequence[float],
    sweeps: int,
    rng: np.random.Generator,
    device: str | None,
) -> Annealing:
    """Cool one replica once, with `sweeps` at each temperature."""
    ladder = Ladder(np.full((1, len(temperatures)), stiffness), np.array([temperatures], float))
    stages = anneal(make_sampler([machine], all_off([machine], 1), rng, device), ladder, 1, sweeps)
    records = [record for (record,) in islice(stages, len(temperatures))]
    outputs = np.array([2 * record.mean[0] - 1 for record in records])
    energies = np.array([record.mean_energy[0] for record in records])
    return Annealing(tuple(names), ladder.temperature[0], outputs, energies)

"""Simulated annealing and parallel tempering, over a sampler of single units.

Both run at temperature 1, on a *ladder* of rising stiffness, [machines, rungs].
"""

from collections.abc import Iterator, Sequence
from itertools import count, cycle
from typing import NamedTuple

import numpy as np

from gramnet.parser.single_units.machine import BoltzmannMachine, ReplicaRecord, Sampler
from gramnet.parser.single_units.rejection_free import RejectionFree

FROZEN = 0.9  # In a frozen machine, every unit's average output is at least this far from 0.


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


def make_sampler(
    machines: Sequence[BoltzmannMachine],
    replicas: int,
    rng: np.random.Generator,
    device: str | None,
    start: np.ndarray | int = 0,
) -> Sampler:
    """The compiled CPU kernel if `device` is None, else tensor ops on that torch device.

    The replicas begin in the state `start`; by default, with all units off.
    """
    states = [np.full((replicas, machine.size), start, np.int8) for machine in machines]
    if device is None:
        return RejectionFree(machines, states, rng)
    from gramnet.parser.single_units.gibbs import Gibbs  # torch is slow to import.

    return Gibbs(machines, states, rng, device)


def anneal(
    sampler: Sampler, ladder: np.ndarray, replicas: int, sweeps: int
) -> Iterator[list[ReplicaRecord]]:
    """Search: take all replicas along the ladder, `sweeps` a rung, and then start it again."""
    for rung in cycle(range(ladder.shape[1])):
        yield sampler.advance(ladder[:, [rung] * replicas], 1.0, sweeps, until_tree=True)


def temper(
    sampler: Sampler,
    ladder: np.ndarray,
    chains: int,
    sweeps: int,
    rng: np.random.Generator,
    until_tree: bool = False,
) -> Iterator[list[ReplicaRecord]]:
    """Each chain has a replica on every rung. After each `sweeps`, neighbours may trade rungs."""
    machines, rungs = ladder.shape
    # [machines, chains, rungs]: the replica that stands on each rung
    standing = np.tile(np.arange(chains * rungs).reshape(chains, rungs), (machines, 1, 1))
    machine = np.arange(machines)[:, None, None]
    for turn in count():
        rung_of = np.argsort(standing.reshape(machines, -1)) % rungs
        records = sampler.advance(ladder[machine[:, 0], rung_of], 1.0, sweeps, until_tree)
        yield records

        penalty = np.array([record.penalty for record in records])[machine, standing]
        log_odds = np.diff(ladder)[:, None] * np.diff(penalty)  # for a trade with the next rung
        accepted = -rng.exponential(size=log_odds.shape) < log_odds
        accepted[..., turn % 2 :: 2] = False  # Even and odd pairs take turns.
        softer, stiffer = standing[..., :-1], standing[..., 1:]
        softer[accepted], stiffer[accepted] = stiffer[accepted], softer[accepted]


def record_annealing(
    machine: BoltzmannMachine,
    names: Sequence[str],
    stiffness: float,
    temperatures: Sequence[float],
    sweeps: int,
    rng: np.random.Generator,
    device: str | None,
) -> Annealing:
    """Cool one replica once, as the paper does: at one stiffness, with `sweeps` a temperature."""
    sampler, fixed = make_sampler([machine], 1, rng, device), np.full((1, 1), stiffness)
    records = [sampler.advance(fixed, temperature, sweeps)[0] for temperature in temperatures]
    outputs = np.array([2 * record.mean[0] - 1 for record in records])
    energies = np.array([record.mean_energy[0] for record in records])
    return Annealing(tuple(names), np.array(temperatures, float), outputs, energies)

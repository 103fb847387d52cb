"""Simulated annealing and parallel tempering, over either sampler."""

from collections.abc import Iterator
from itertools import count, cycle
from typing import NamedTuple

import numpy as np

from gramnet.boltzmann.sampler import Record, Sampler

FROZEN = 0.95  # the mean square of the units' average -1/+1 outputs in a frozen machine


class Ladder(NamedTuple):
    """Both are [machines, rungs], from hot to cold."""

    stiffness: np.ndarray
    temperature: np.ndarray


def anneal(
    sampler: Sampler, ladder: Ladder, replicas: int, sweeps: int, until_tree: bool = False
) -> Iterator[list[Record]]:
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
) -> Iterator[tuple[list[Record], np.ndarray]]:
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


def freezing_point(temperatures: np.ndarray, outputs: np.ndarray) -> float | None:
    """The highest temperature from which on the machine stays in one state, if there is any.

    `outputs` is [temperatures, units], hot to cold: time averages from -1 to 1.
    """
    moving = np.flatnonzero(np.square(outputs).mean(axis=1) < FROZEN)
    first_frozen = moving[-1] + 1 if len(moving) else 0
    return float(temperatures[first_frozen]) if first_frozen < len(temperatures) else None

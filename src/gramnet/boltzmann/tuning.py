"""Pilot runs that fit the machine and its ladder to one sentence, before marginals are sampled.

They add only terms that are zero on every tree, so they change the speed and never the answer.
"""

import math
from itertools import islice

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import lsqr

from gramnet.boltzmann.exact_weights import Problem
from gramnet.boltzmann.machine import Machine
from gramnet.boltzmann.sampler import make_sampler
from gramnet.boltzmann.schedules import Ladder, temper

_PILOTS = 12
_LEVELLINGS = 3
_PILOT_CHAINS = 4
# Of the coldest rung's time. Any colder, and a tree seldom melts far enough to become another.
_TREE_SHARE = 0.5
_LADDER = np.array([[0.8, 1.0]])  # a loose fragment's price, as a share of the coldest rung's


def tune(
    problem: Problem, sweeps: int, device: str | None, rng: np.random.Generator
) -> tuple[Machine, Ladder]:
    price = 0.5 * math.log(len(problem.words) + 2)
    machine, activity = problem.unweighted(), np.zeros(problem.machine.size)
    levellings = _LEVELLINGS if problem.is_weighted else 0
    for pilot in range(levellings + _PILOTS):
        ladder = _ladder(problem, price)
        sampler = make_sampler([problem.tilted(machine)], _PILOT_CHAINS * _LADDER.size, rng, device)
        means, shares = [], []
        for (record,), standing in islice(
            temper(sampler, ladder, _PILOT_CHAINS, sweeps, rng), 2, 6
        ):
            means.append(record.mean.mean(axis=0))
            shares.append(record.tree_time[standing[0, :, -1]].mean() / sweeps)
        if pilot < levellings:
            activity = activity / 4 + np.mean(means, axis=0)
            machine = _levelled(machine if pilot else problem.machine, activity)
            continue
        # The odds of being in a tree go about as the price to the 7th power; the step is damped.
        shortfall = _logit(_TREE_SHARE) - _logit(float(np.clip(np.mean(shares), 0.02, 0.98)))
        price *= math.exp(shortfall / 10)
        if abs(shortfall) < 0.7:
            break
    return problem.tilted(machine), _ladder(problem, price)


def _logit(share: float) -> float:
    return math.log(share / (1 - share))


def _ladder(problem: Problem, price: float) -> Ladder:
    return Ladder(price * _LADDER + problem.tilt, np.ones_like(_LADDER))


def _levelled(machine: Machine, activity: np.ndarray) -> Machine:
    """Keep each tree's cost, but bring those of the active units near 0, by least squares.

    Otherwise a defect would be cheaper than a rare rule, and trees would seldom come up.
    """
    units, others, couplings = machine.links
    felt = machine.bias + np.bincount(units, couplings * activity[others], machine.size) / 2
    weights = np.sqrt(activity + 1e-4)
    matrix = diags_array(weights) @ machine.constraint_matrix().T
    scales = 1 / np.sqrt(matrix.power(2).sum(axis=0) + 1e-12)  # for faster convergence
    solution = lsqr(matrix @ diags_array(scales), -weights * felt, atol=1e-4, iter_lim=300)[0]
    return machine.shifted(scales * solution)

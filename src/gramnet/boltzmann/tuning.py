"""Fitting the machine and its ladder to one sentence, before marginals are sampled.

Only terms that are zero on every tree are added, so they change the speed and never the answer.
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

_PILOTS = 8
_PILOT_CHAINS = 4
# Of the coldest rung's time. Any colder, and a tree seldom melts far enough to become another.
_TREE_SHARE = 0.2
_PRICES = np.array([[0.87, 1.0]])  # of a loose fragment, as a share of the coldest rung's
_REWEIGHTINGS = 6


def tuned_ladder(
    problem: Problem, machine: Machine, sweeps: int, device: str | None, rng: np.random.Generator
) -> Ladder:
    """Short pilot runs set the stiffness, until the tilted `machine` is often enough a tree."""
    price = 0.5 * math.log(len(problem.words) + 2)
    sampler = make_sampler([machine], _PILOT_CHAINS * _PRICES.size, rng, device)
    for _ in range(_PILOTS):
        rounds = temper(sampler, _ladder(problem, price), _PILOT_CHAINS, sweeps, rng)
        times = [record.tree_time[at[0, :, -1]] for (record,), at in islice(rounds, 2, 6)]
        shortfall = _logit(_TREE_SHARE) - _logit(float(np.clip(np.mean(times) / sweeps, 0.02, 0.9)))
        # The odds of a tree go about as the price to the 7th power; the step is damped.
        price *= math.exp(shortfall / 10)
        if abs(shortfall) < 0.7:
            break
    return _ladder(problem, price)


def _logit(share: float) -> float:
    return math.log(share / (1 - share))


def _ladder(problem: Problem, price: float) -> Ladder:
    return Ladder(price * _PRICES + problem.tilt, np.ones_like(_PRICES))


def levelled(machine: Machine, activity: np.ndarray) -> Machine:
    """Keep each tree's cost, but bring the costs of the active units near 0.

    Otherwise a defect would be cheaper than a rare rule, and trees would seldom come up. The least
    squares are reweighted to be lenient with positive costs, which only make a rare rule rare, and
    strict with negative ones, which are traps.
    """
    signs, emphasis = machine.constraint_matrix().T, np.ones(machine.size)
    for _ in range(_REWEIGHTINGS):
        weights = np.sqrt((activity + 1e-4) * emphasis)
        matrix = diags_array(weights) @ signs
        scales = 1 / np.sqrt(matrix.power(2).sum(axis=0) + 1e-12)  # for faster convergence
        step = lsqr(matrix @ diags_array(scales), -weights * machine.bias, atol=1e-3, iter_lim=200)
        machine = machine.shifted(scales * step[0])
        emphasis = np.where(machine.bias > 0, 1 / (1 + np.abs(machine.bias)), 1 - machine.bias / 2)
    return machine

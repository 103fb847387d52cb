"""Fitting the machine and its ladder to one sentence, while its trees are sampled.

Only terms that are zero on every tree are added, so they change the speed and never the answer.
"""

import math
from collections.abc import Iterator
from itertools import chain, islice, repeat

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import lsqr

from gramnet.boltzmann.exact_weights import Problem
from gramnet.boltzmann.machine import Machine
from gramnet.boltzmann.network import ROOT
from gramnet.sampling.sampler import Record, make_sampler
from gramnet.sampling.schedules import Ladder, temper

CHAINS = 16  # independent ladders: the error comes from their disagreement
SETTLING_STAGES = (2, 2, 2, 2)  # rounds; the first stages, after which the price is about right

_STAGE = 4  # rounds between one fitting and the next
# Of the coldest rung's time. Any colder, and a tree seldom melts far enough to become another.
_TREE_SHARE = 0.2
_RUNGS = np.array([[-0.15, 0.0]])  # a loose fragment's price, above the coldest rung's
_LEAST_PRICE = 0.3
_SURCHARGE = 2.0  # on a loose fragment that isn't known to lead to a tree
_SUPPORTED = 3e-4  # of the time; a unit that the words don't support is on far less
_REWEIGHTINGS = 6


class Funnel:
    """Leads a melted tree back to a tree, by a surcharge on the fragments that may lead nowhere.

    They far outnumber the useful ones, so that without it a deep tree would seldom form again.
    """

    def __init__(self, problem: Problem, first_tree: np.ndarray) -> None:
        self._problem = problem
        self._states = np.tile(first_tree, (CHAINS * _RUNGS.size, 1))
        # The last entry is a missing right child.
        self._useful = np.append(problem.network.is_input, True)
        self._useful[ROOT] = True
        self._learn(first_tree)

    def rounds(
        self, machine: Machine, sweeps: int, device: str | None, rng: np.random.Generator
    ) -> Iterator[Record]:
        """Temper without end, and fit the price and the surcharges again after each stage."""
        problem, price = self._problem, 1.0
        machine = problem.tilted(machine)
        for length in chain(SETTLING_STAGES, repeat(_STAGE)):
            funnelled = problem.discounted(machine, -_SURCHARGE * ~self._useful[:-1])
            sampler = make_sampler([funnelled], [self._states], rng, device)
            ladder = Ladder(problem.tilt + price + _RUNGS, np.ones_like(_RUNGS))
            share, activity = 0.0, np.zeros(machine.size)
            for (record,), (at,) in islice(temper(sampler, ladder, CHAINS, sweeps, rng), length):
                share += record.tree_time[at[:, -1]].mean() / (sweeps * length)
                activity += record.mean.mean(axis=0) / length
                self._states = record.state[at.ravel()]
                yield record
            self._learn(activity)
            # The deeper a tree, the more its odds change with the price.
            shortfall = _logit(_TREE_SHARE) - _logit(min(max(share, 0.02), 0.9))
            price = max(price + shortfall / (4 + len(problem.words) / 3), _LEAST_PRICE)

    def _learn(self, activity: np.ndarray) -> None:
        """A fragment is useful once a binder has joined it into a useful one."""
        network, useful = self._problem.network, self._useful
        on = np.zeros(network.size)
        on[self._problem.units] = activity
        supported = useful | np.append(on[: len(network.nodes)] > _SUPPORTED, True)
        binders = network.binders[on[len(network.nodes) :] > 0]
        binders = binders[supported[binders[:, 1]] & supported[binders[:, 2]]]
        while not useful[children := binders[useful[binders[:, 0]], 1:3]].all():
            useful[children] = True


def _logit(share: float) -> float:
    return math.log(share / (1 - share))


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

"""Observing the single-unit machine: the time that its chains spend in each tree.

At temperature 1 the states of zero penalty follow the posterior whatever the stiffness, so every
rung counts. The stiffness only decides how often trees come up, and how fast they change.
"""

import math
from collections import defaultdict
from itertools import islice
from typing import NamedTuple

import numpy as np

from gramnet.grammar.trees import Span
from gramnet.parser.boltzmann.decoding import constituent_units
from gramnet.parser.boltzmann.exact_weights import Problem
from gramnet.parser.sampling.agreement import chains_agree, standard_errors
from gramnet.parser.sampling.schedules import Ladder, temper
from gramnet.parser.sampling.search import holding_stiffness
from gramnet.parser.sampling.settings import Sampling
from gramnet.parser.sampling.single_units import make_sampler

_CHAINS, _RUNGS = 12, 5
_ROUND = 250  # sweeps, in which each replica hands in one tree
_BURN_IN, _FIRST_LOOK = 4, 16  # rounds
_LOOSEST = 0.7  # the price of a loose fragment on the hottest rung

Units = tuple[int, ...]  # the machine's units that a tree has on


class TimeAverages(NamedTuple):
    shares: dict[Units, float]  # of the trees met, the first included
    marginals: dict[Span, tuple[float, float]]  # probability and error, of the constituents met
    converged: bool


def average_over_time(
    problem: Problem, first_tree: np.ndarray, sampling: Sampling, rng: np.random.Generator
) -> TimeAverages:
    """Sample until the chains agree within the tolerance, or the budget is spent."""
    sweeps = min(_ROUND, sampling.sweeps)
    budget = sampling.sweeps // sweeps
    burn_in, look = min(_BURN_IN, budget - 1), min(_FIRST_LOOK, budget)
    states = np.tile(first_tree, (_CHAINS * _RUNGS, 1))
    sampler = make_sampler([problem.tilted(problem.machine)], [states], rng, sampling.device)
    rounds = temper(sampler, _ladder(problem, first_tree), _CHAINS, sweeps, rng)
    times: dict[Units, np.ndarray] = defaultdict(lambda: np.zeros(_CHAINS))
    times[_units(first_tree)] = np.zeros(_CHAINS)
    for turn, ((record,), _) in enumerate(islice(rounds, burn_in, budget), burn_in + 1):
        for replica in np.flatnonzero(record.tree_time).tolist():
            times[_units(record.tree[replica])][replica // _RUNGS] += record.tree_time[replica]
        if turn == look:
            found = _estimate(problem, times, _CHAINS * (turn - burn_in))
            if (
                found.converged
                and max(e for _, e in found.marginals.values()) <= sampling.tolerance
            ):
                break
            look = min(math.ceil(1.5 * look), budget)
    return found


def _ladder(problem: Problem, first_tree: np.ndarray) -> Ladder:
    """On the coldest rung a defect costs more than it could save in rules or preferences."""
    machine = problem.machine
    savings = [machine.bias[first_tree > 0], -machine.bias, np.abs(machine.couplings)]
    coldest = holding_stiffness(problem) - problem.tilt
    prices = np.geomspace(_LOOSEST, coldest + np.concatenate(savings).max(initial=0) / 2, _RUNGS)
    return Ladder(problem.tilt + prices[None], np.ones((1, _RUNGS)))


def _estimate(problem: Problem, times: dict[Units, np.ndarray], draws: int) -> TimeAverages:
    spent = np.array(list(times.values()))  # [trees, chains]
    held_a_tree = spent.any(axis=0)
    if held_a_tree.sum() < 2:  # Nothing is known but the trees met.
        spent = np.ones_like(spent)
    spent = spent[:, spent.any(axis=0)]
    spent /= spent.sum(axis=0)
    by_unit = np.zeros((problem.machine.size, spent.shape[1]))
    for units, shares in zip(times, spent, strict=True):
        by_unit[list(units)] += shares
    met = np.unique(np.concatenate([np.array(units, dtype=int) for units in times]))
    constituents = constituent_units(problem.network, problem.units[met])
    means = np.array([list(u.values()) @ by_unit[met[list(u)]] for u in constituents.values()]).T
    means = means.clip(0, 1)
    rows = zip(means.mean(axis=0).tolist(), standard_errors(means, draws).tolist(), strict=True)
    return TimeAverages(
        dict(zip(times, spent.mean(axis=1).tolist(), strict=True)),
        dict(zip(constituents, rows, strict=True)),
        bool(held_a_tree.all()) and chains_agree(means),
    )


def _units(state: np.ndarray) -> Units:
    return tuple(state.nonzero()[0].tolist())

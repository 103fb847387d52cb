"""Sampling the trees by their weight: marginals, readings and their errors.

At temperature 1 the zero-penalty states follow the posterior whatever the stiffness, so every rung
of the ladder counts. The stiffness only decides how often trees come up, and how fast they change.
"""

import math
from itertools import islice

import numpy as np

from gramnet.boltzmann.exact_weights import Problem
from gramnet.sampling.search import Sampling
from gramnet.sampling.tally import Posterior, Tally
from gramnet.sampling.tuning import SETTLING_STAGES, Funnel, levelled

_ROUND = 500  # sweeps, in which each replica hands in one tree
_MOST_SCOUTING = 3  # looks


def sample_posterior(
    problem: Problem, first_tree: np.ndarray, sampling: Sampling, rng: np.random.Generator
) -> Posterior:
    """Sample until the errors are within the tolerance or the budget is spent."""
    sweeps = min(_ROUND, sampling.sweeps)
    budget = sampling.sweeps // sweeps
    # A reading that no chain has met shows no error, so a finer tolerance means looking longer.
    look = min(math.ceil(0.2 / sampling.tolerance), budget)
    tally, funnel = Tally(problem, first_tree), Funnel(problem, first_tree)

    # Weights can wall a likely reading off. Scouts that ignore them walk straight in, and go on
    # until a whole look has brought no new constituent.
    scouts = funnel.rounds(problem.unweighted(), sweeps, sampling.device, rng)
    met, activity, last_news = first_tree > 0, np.zeros(problem.machine.size), 0
    is_node = problem.units < len(problem.network.nodes)
    for turn, record in enumerate(islice(scouts, min(_MOST_SCOUTING * look, budget)), 1):
        tally.scout(record)
        activity += record.mean.mean(axis=0)
        if (news := record.tree.any(axis=0) & is_node & ~met).any():
            met, last_news = met | news, turn
        if turn >= last_news + look:
            break

    machine = levelled(problem.machine, activity / turn) if problem.is_weighted else problem.machine
    rounds, burn_in = funnel.rounds(machine, sweeps, sampling.device, rng), sum(SETTLING_STAGES)
    for turn, record in enumerate(islice(rounds, burn_in, burn_in + budget), 1):
        tally.add(record)
        if turn == look:
            posterior = tally.estimate()
            if posterior.error <= sampling.tolerance:
                break
            look = min(math.ceil(1.5 * look), budget)
    return posterior

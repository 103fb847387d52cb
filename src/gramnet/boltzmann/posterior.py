"""Sampling the trees by their weight: marginals, readings and their errors.

At temperature 1 the zero-penalty states follow the posterior whatever the stiffness, so every rung
of the ladder counts. The stiffness only decides how often trees come up, and how fast they change.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from gramnet.boltzmann.exact_weights import Problem
from gramnet.boltzmann.machine import Machine
from gramnet.boltzmann.sampler import Record, make_sampler
from gramnet.boltzmann.schedules import temper
from gramnet.boltzmann.search import Sampling
from gramnet.boltzmann.tally import CHAINS, Posterior, Tally
from gramnet.boltzmann.tuning import levelled, tuned_ladder

_ROUND = 500  # sweeps, in which each replica hands in one tree
_BURN_IN = 3  # rounds


def sample_posterior(
    problem: Problem, first_tree: np.ndarray, sampling: Sampling, rng: np.random.Generator
) -> Posterior:
    """Sample until the errors are within the tolerance or the budget is spent."""
    sweeps = min(_ROUND, sampling.sweeps)
    budget = sampling.sweeps // sweeps
    # A reading that no chain has met shows no error, so a finer tolerance means looking longer.
    look = min(math.ceil(0.2 / sampling.tolerance), budget)

    def rounds(machine: Machine) -> Iterator[Record]:
        machine = problem.tilted(machine)
        ladder = tuned_ladder(problem, machine, sweeps, sampling.device, rng)
        sampler = make_sampler([machine], CHAINS * ladder.stiffness.size, rng, sampling.device)
        for (record,), _ in islice(temper(sampler, ladder, CHAINS, sweeps, rng), _BURN_IN, None):
            yield record

    tally, machine = Tally(problem, first_tree), problem.machine
    if problem.is_weighted:
        # Weights can wall a likely reading off. Scouts that ignore them walk straight in.
        activity = np.zeros(machine.size)
        for record in islice(rounds(problem.unweighted()), look):
            tally.scout(record)
            activity += record.mean.mean(axis=0) / look
        machine = levelled(machine, activity)
    for turn, record in enumerate(islice(rounds(machine), budget), 1):
        tally.add(record)
        if turn == look:
            posterior = tally.estimate()
            if posterior.error <= sampling.tolerance:
                break
            look = min(math.ceil(1.5 * look), budget)
    return posterior

"""Sampling the trees by their weight: marginals, readings and their errors.

At temperature 1 the zero-penalty states follow the posterior whatever the stiffness, so every rung
of the ladder counts. The stiffness only decides how often trees come up, and how fast they change.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from gramnet.boltzmann.decoding import constituent_units
from gramnet.boltzmann.exact_weights import Problem
from gramnet.boltzmann.sampler import make_sampler
from gramnet.boltzmann.schedules import temper
from gramnet.boltzmann.search import Sampling
from gramnet.boltzmann.tuning import tune
from gramnet.grammar.trees import Span

_CHAINS = 16  # independent ladders: the error is the spread between them
_ROUND = 500  # sweeps, in which each replica hands in one tree
_BURN_IN = 3  # rounds


@dataclass(frozen=True)
class Posterior:
    marginals: dict[Span, tuple[float, float]]  # probability, standard error
    trees: list[tuple[int, ...]]  # the machine's units that each has on; the cheapest comes first
    shares: np.ndarray  # [trees]


def sample_posterior(
    problem: Problem, sampling: Sampling, rng: np.random.Generator
) -> Posterior | None:
    """Sample until the errors are within the tolerance or the budget is spent.

    None if too few chains ever held a tree for an error to be estimated.
    """
    sweeps = min(_ROUND, sampling.sweeps)
    machine, ladder = tune(problem, sweeps, sampling.device, rng)
    rungs = ladder.stiffness.shape[1]
    sampler = make_sampler([machine], _CHAINS * rungs, rng, sampling.device)
    rounds = islice(temper(sampler, ladder, _CHAINS, sweeps, rng), _BURN_IN, None)
    tally = _Tally(problem)
    budget = sampling.sweeps // sweeps
    # A reading that no chain has met shows no error, so a finer tolerance means looking longer.
    look = min(math.ceil(0.2 / sampling.tolerance), budget)
    for turn, ((record,), _) in enumerate(islice(rounds, budget), 1):
        for replica in np.flatnonzero(record.tree_time).tolist():
            tally.add(record.tree[replica], replica // rungs, record.tree_time[replica])
        if turn == look:
            posterior = tally.estimate()
            if posterior and max(e for _, e in posterior.marginals.values()) <= sampling.tolerance:
                break
            look = min(math.ceil(1.5 * look), budget)
    return posterior


class _Tally:
    """The time that each chain spent in each tree."""

    def __init__(self, problem: Problem) -> None:
        self._machine = problem.machine
        self._times: dict[tuple[int, ...], np.ndarray] = defaultdict(lambda: np.zeros(_CHAINS))
        self._costs: dict[tuple[int, ...], float] = {}
        self._draws = 0
        constituents = constituent_units(problem.network, problem.units)
        self._spans = list(constituents)
        rows = [
            (chance, unit, column)
            for column, units in enumerate(constituents.values())
            for unit, chance in units.items()
        ]
        chances, *places = zip(*rows, strict=True)
        self._membership = csr_array((chances, places), (self._machine.size, len(self._spans)))

    def add(self, state: np.ndarray, chain: int, time: float) -> None:
        tree = tuple(state.nonzero()[0].tolist())
        if tree not in self._costs:
            self._costs[tree] = self._machine.cost(state)
        self._times[tree][chain] += time
        self._draws += 1

    def estimate(self) -> Posterior | None:
        trees = sorted(self._costs, key=self._costs.__getitem__)
        times = np.array([self._times[tree] for tree in trees]).reshape(-1, _CHAINS)
        totals = times.sum(axis=0)
        if np.count_nonzero(totals) < _CHAINS // 2:
            return None
        times = _spread_by_weight(times, np.array([self._costs[tree] for tree in trees]))
        units, first = np.concatenate(trees), np.cumsum([0, *map(len, trees)])
        states = csr_array((np.ones(len(units)), units, first), (len(trees), self._machine.size))
        sums = self._membership.T @ (states.T @ times)  # [spans, chains]
        means = sums.sum(axis=1) / totals.sum()
        spread = (sums - np.outer(means, totals)).std(axis=1, ddof=1) / totals.mean()
        # The second term allows for a reading too rare to have been drawn.
        errors = np.hypot(spread / math.sqrt(_CHAINS), 1 / self._draws)
        rows = zip(self._spans, means.clip(max=1).tolist(), errors.tolist(), strict=True)
        marginals = {span: (mean, error) for span, mean, error in rows if mean > 0}
        return Posterior(marginals, trees, times.sum(axis=1) / totals.sum())


def _spread_by_weight(times: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Spread each chain's time in the trees that other chains met over them, as exp(-cost).

    That set doesn't depend on the chain, and the odds within it are known, so `times`
    [trees, chains] keeps its expectation. Only the trees that one chain alone met stay noisy.
    """
    met = times > 0
    known = met.sum(axis=1, keepdims=True) > met
    known_costs = np.where(known, costs[:, None], np.inf)
    weights = np.exp(known_costs.min(axis=0) - known_costs)
    return np.where(known, weights / weights.sum(axis=0) * (times * known).sum(axis=0), times)

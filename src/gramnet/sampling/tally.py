"""From the time that the chains spent in each tree to marginals and their standard errors."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gramnet.boltzmann.decoding import constituent_units
from gramnet.boltzmann.exact_weights import Problem
from gramnet.grammar.trees import Span
from gramnet.sampling.sampler import Record
from gramnet.sampling.tuning import CHAINS

Units = tuple[int, ...]  # the machine's units that a tree has on


@dataclass(frozen=True)
class Posterior:
    marginals: dict[Span, tuple[float, float]]  # probability, standard error
    trees: list[Units]  # the cheapest first
    shares: np.ndarray  # [trees]

    @property
    def error(self) -> float:
        return max(error for _, error in self.marginals.values())


class Tally:
    def __init__(self, problem: Problem, first_tree: np.ndarray) -> None:
        self._machine = problem.machine
        self._costs: dict[Units, float] = {}
        self._times: dict[Units, np.ndarray] = defaultdict(lambda: np.zeros(CHAINS))
        self._scouted = Counter([self._known(first_tree)])
        self._draws = 0
        constituents = constituent_units(problem.network, problem.units)
        self._spans = list(constituents)
        entries = [
            (chance, row, unit)
            for row, units in enumerate(constituents.values())
            for unit, chance in units.items()
        ]
        chances, *places = zip(*entries, strict=True)
        self._membership = csr_array((chances, places), (len(self._spans), self._machine.size))

    def scout(self, record: Record) -> None:
        """Learn of trees from a machine with other weights, whose times mean nothing here."""
        self._scouted.update(map(self._known, record.tree[record.tree_time > 0]))

    def add(self, record: Record) -> None:
        rungs = len(record.tree) // CHAINS
        for replica in np.flatnonzero(record.tree_time).tolist():
            tree = self._known(record.tree[replica])
            self._times[tree][replica // rungs] += record.tree_time[replica]
            self._draws += 1

    def estimate(self) -> Posterior:
        trees = sorted(self._costs, key=self._costs.__getitem__)
        costs = np.array([self._costs[tree] for tree in trees])
        scouted = np.array([tree in self._scouted for tree in trees])
        times = np.array([self._times[tree] for tree in trees]).T  # [chains, trees]
        times = times[times.any(axis=1)]
        units, first = np.concatenate(trees), np.cumsum([0, *map(len, trees)])
        states = csr_array((np.ones(len(units)), units, first), (len(trees), self._machine.size))

        def marginals(shares: np.ndarray) -> np.ndarray:
            return self._membership @ (shares @ states)

        weights = np.exp(costs[0] - costs)
        shares = readings = weights / weights.sum()
        if len(times) >= CHAINS // 2:
            shares = _shares(times, scouted, costs)
            # A single tree's own time is mostly luck, so its share goes by its weight. The scale
            # is the time that a unit of weight got, among the trees that a chain could have known.
            known = _known_to_others(times, scouted)
            scale = (times * known).sum() / (times.sum(axis=1) @ (known @ weights))
            readings = np.minimum(readings, scale * weights)
            jackknife = [
                marginals(_shares(np.delete(times, chain, axis=0), scouted, costs))
                for chain in range(len(times))
            ]
            # The second term allows for a reading too rare to have been drawn.
            errors = np.hypot(
                np.std(jackknife, axis=0) * math.sqrt(len(times) - 1), 1 / self._draws
            )
        else:
            # The chains hardly held a tree, so weigh the known ones. The share of the scouts'
            # draws that were met only once estimates the share of the trees that are unknown.
            once = sum(count == 1 for count in self._scouted.values())
            errors = np.full(len(self._spans), max(once, 1) / self._scouted.total())
        rows = zip(self._spans, marginals(shares).round(12).tolist(), errors.tolist(), strict=True)
        return Posterior({span: (p, error) for span, p, error in rows if p > 0}, trees, readings)

    def _known(self, state: np.ndarray) -> Units:
        tree = tuple(state.nonzero()[0].tolist())
        if tree not in self._costs:
            self._costs[tree] = self._machine.cost(state)
        return tree


def _known_to_others(times: np.ndarray, scouted: np.ndarray) -> np.ndarray:
    met = times > 0
    return (met.sum(axis=0) > met) | scouted


def _shares(times: np.ndarray, scouted: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Spread each chain's time in the trees that others met over those trees, as exp(-cost).

    That set doesn't depend on the chain, and the odds within it are known, so the time averages
    keep their expectation. Only the trees that one chain alone met stay noisy.
    """
    known = _known_to_others(times, scouted)
    known_costs = np.where(known, costs, np.inf)
    weights = np.exp(known_costs.min(axis=1, keepdims=True) - known_costs)
    spread = ((times * known).sum(axis=1) / weights.sum(axis=1)) @ weights
    return (spread + (times * ~known).sum(axis=0)) / times.sum()

"""Couplings: the search for the likeliest trees, the exact sum, and what sampling would cost.

Once it is settled whether one constituent of a coupling is in the tree, the coupling is a bias on
the other, or nothing. So pick a *cover*: a few constituents that touch every coupling. Each on/off
*pattern* of those is then one chart.

`TreeSearch` finds the likeliest trees. Their shares and the marginals come by one of three routes:

- `sum_patterns` is exact, and serves where the patterns are few.
- `SteerableMachine.weigh` is importance sampling, for weak couplings on a learned parser.
- `block_sampler.py` is Gibbs sampling, for all the rest.
"""

import heapq
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from gramnet.chart.exact import Question, Solution
from gramnet.chart.rules import Derivation, Layer, Span
from gramnet.grammar.trees import Tree
from gramnet.parser.chains import Sampling
from gramnet.parser.request import Biases, Couplings, Request

if TYPE_CHECKING:
    import torch

FEWEST_CHAINS, MOST_CHAINS = 16, 256
FEWEST_SWEEPS = 48  # before chains can count as agreeing
OFF, ON, OPEN = 0, 1, -1  # a constituent in a pattern

_BATCH = 32  # patterns
_FORCING_MARGIN = 40.0  # A tree that lacks a forced constituent keeps e^-40 of its weight.
_ROUNDING = 1e-9  # of a log weight
_BLEND_STEP = 0.25  # how far the search moves a coupling's blend at a time
_MOST_RUNGS = 8
_NORM_PER_RUNG = 3.0  # The sampler gets one more rung for so much of the strengths' norm.
_MOST_WORK = 1.3e9  # of the sampler, in the units of `Costs`, at the default `sweeps`


class Costs(NamedTuple):
    """Work is counted, not timed, so that a seed fixes the result. Its unit is about 15 ns."""

    pattern: float  # one pattern's chart
    draw: float  # one of the sampler's charts, with its tree
    sweep: float  # what a sweep costs, however few charts it has
    weighing: float = math.inf  # a whole answer by `SteerableMachine.weigh`


class Posterior(NamedTuple):
    """What draws say about the trees under the couplings."""

    log_partition: float
    marginals: np.ndarray  # [start, end, labels]
    errors: np.ndarray
    converged: bool


class Charts(Protocol):
    """What the sampler needs of a machine: a chart for each row of `biases` [rows, spans]."""

    def draw(
        self, biases: "torch.Tensor", generator: "torch.Generator"
    ) -> "tuple[torch.Tensor, torch.Tensor]":
        """A tree from each: which of the spans it holds, and its log weight with those biases."""

    def marginals(self, biases: "torch.Tensor") -> "torch.Tensor":
        """[rows, start, end, labels]"""


class SteerableMachine(ABC):
    """One sentence's trees, under a written grammar or a learned parser, with the user's biases."""

    layer: Layer

    @abstractmethod
    def costs(self) -> Costs:
        """Estimates, by which a route is chosen."""

    @abstractmethod
    def solve(self, biases: Iterable[Biases], question: Question) -> list[Solution]:
        """An answer under each set of further biases."""

    @abstractmethod
    def charts(self, spans: Sequence[Span], device: str | None) -> Charts:
        """For the sampler, which puts biases on these spans."""

    @abstractmethod
    def log_weight(self, derivation: Derivation, by_rule: np.ndarray) -> float:
        """`by_rule` is the layer's `bests` or its `totals`."""

    @abstractmethod
    def tree(self, derivation: Derivation) -> Tree:
        """In the user's labels."""

    def weigh(self, request: Request, tolerance: float, best_gain: float) -> Posterior | None:
        """Importance sampling from exact draws; None unless those are cheap and the couplings weak.

        `best_gain` is what the couplings add to the likeliest tree's log weight.
        """
        return None


class CouplingGraph:
    """The coupled constituents are `spans`, and `pairs` [couplings, 2] are places among them."""

    def __init__(self, couplings: Couplings) -> None:
        self.spans = list(dict.fromkeys(chain(*couplings)))
        places = {span: place for place, span in enumerate(self.spans)}
        ends = [places[span] for span in chain(*couplings)]
        self.pairs = np.array(ends, dtype=np.int64).reshape(-1, 2)
        self.strengths = np.array(list(couplings.values()), dtype=float)
        # Greedily: take the constituent with the most couplings left, until none is.
        self.in_cover, left = np.zeros(len(self.spans), dtype=np.bool_), self.pairs
        while len(left):
            self.in_cover[np.bincount(left.ravel()).argmax()] = True
            left = left[~self.in_cover[left].any(axis=1)]

    def patterns(self, most: float) -> np.ndarray | None:
        """[patterns, spans]: all in which no two that are on cross. None if over `most`."""
        starts, ends = np.array([span[1:] for span in self.spans], dtype=int).reshape(-1, 2).T
        patterns = np.where(self.in_cover, OFF, OPEN).astype(np.int8)[None]
        for unit in np.flatnonzero(self.in_cover):
            before = (starts < starts[unit]) & (starts[unit] < ends) & (ends < ends[unit])
            after = (starts[unit] < starts) & (starts < ends[unit]) & (ends[unit] < ends)
            with_room = patterns[(patterns[:, before | after] != ON).all(axis=1)]
            if len(patterns) + len(with_room) > most:
                return None
            with_room[:, unit] = ON
            patterns = np.vstack([patterns, with_room])
        return patterns

    def by_span(self, biases: np.ndarray) -> Biases:
        return dict(zip(self.spans, biases.tolist(), strict=True))

    def as_biases(
        self, pattern: np.ndarray, blends: np.ndarray | float
    ) -> tuple[np.ndarray, float]:
        """Biases [spans] and a constant that stand for the couplings, in the trees of a pattern.

        For units a and b, and any *blend* t from 0 to 1, J a b is at most J (t a + (1 - t) b) if J
        is positive, and J t (a + b - 1) if not. Where a or b is settled, t makes the two equal.

        A constituent is barred by a bias of -inf, and forced by a bias so large that the trees
        without it count for nothing. The constant takes that bias off again.
        """
        (first, second), is_positive = pattern[self.pairs].T, self.strengths > 0
        blends = np.where(second == OPEN, blends, second)
        on_first = self.strengths * np.where(first == OPEN, blends, first != is_positive)
        on_second = np.where(is_positive, self.strengths - on_first, on_first)
        biases = np.bincount(self.pairs.T.ravel(), np.append(on_first, on_second), len(pattern))
        forces = (np.abs(self.strengths).sum() + _FORCING_MARGIN) * (pattern == ON)
        constant = -on_first[~is_positive].sum() - forces.sum()
        return np.where(pattern == OFF, -np.inf, biases + forces), float(constant)


class TreeSearch:
    """Branch and bound for the `count` likeliest trees.

    The chart of a partly settled pattern bounds the weight of all its trees, by `as_biases`. Where
    that bound is loose, one more constituent is settled, and the blends move to tighten it.
    """

    def __init__(self, machine: SteerableMachine, graph: CouplingGraph, count: int) -> None:
        self._machine, self._graph, self._count = machine, graph, count
        # The likeliest trees so far, in order, each with its log weight and the couplings' part.
        self._met: dict[Derivation, tuple[float, float]] = {}

    @property
    def trees(self) -> dict[Derivation, float]:
        """The likeliest first, each with what the couplings add to its log weight."""
        return {derivation: coupled for derivation, (_, coupled) in self._met.items()}

    def run(self, most_charts: float) -> bool:
        """Whether it finished, which proves that no other tree is likelier."""
        graph, charts = self._graph, 0
        is_positive = graph.strengths > 0
        # A heap of: minus a pattern's bound, a number that breaks ties, the pattern, its blends.
        waiting = [(-math.inf, 0, np.full(len(graph.spans), OPEN), is_positive / 2)]
        while waiting and -waiting[0][0] > self._least() + _ROUNDING:
            if (charts := charts + 1) > most_charts:
                return False
            inherited, _, pattern, blends = heapq.heappop(waiting)
            bounds, held = self.look_into(pattern, blends)
            if len(bounds) < self._count or bounds[-1] <= self._least() + _ROUNDING:
                continue  # Any other tree of this pattern weighs less than all that are kept.
            first, second = held[:, graph.pairs].astype(float).transpose(2, 0, 1)  # [trees, pairs]
            # The bound's slope in each blend, and how far it lies above each coupling.
            slopes = graph.strengths * np.where(is_positive, first - second, first + second - 1)
            slack = blends * slopes + graph.strengths * second * (is_positive - first)
            slack = slack.sum(axis=0) * (pattern[graph.pairs] == OPEN).all(axis=1)
            loose = np.bincount(graph.pairs.ravel(), slack.repeat(2), len(pattern))
            if not (loose := loose * graph.in_cover).any():
                continue  # Only rounding kept the bound above these trees.
            blends = (blends - _BLEND_STEP * np.sign(slopes[0]) * (slack > 0)).clip(0, 1)
            for value in (OFF, ON):
                settled = np.where(np.arange(len(pattern)) == loose.argmax(), value, pattern)
                bound = max(inherited, -bounds[0])
                heapq.heappush(waiting, (bound, -2 * charts - value, settled, blends))
        return True

    def look_into(
        self, pattern: np.ndarray, blends: np.ndarray | float = 0.0
    ) -> tuple[list[float], np.ndarray]:
        """Try the best trees of a pattern's chart. Returns their bounds, and what they hold."""
        machine, graph, bounds = self._machine, self._graph, []
        biases, constant = graph.as_biases(pattern, blends)
        derivations = machine.solve([graph.by_span(biases)], Question(self._count))[0].derivations
        constituents = map(machine.layer.constituents, derivations)
        held = np.array([[span in own for span in graph.spans] for own in constituents], np.bool_)
        for derivation, on in zip(derivations, held, strict=True):
            own = machine.log_weight(derivation, machine.layer.bests)
            coupled = float(on[graph.pairs].all(axis=1) @ graph.strengths)
            self._met[derivation] = own + coupled, coupled
            bounds.append(own + biases[on].sum() + constant)
        self._met = dict(sorted(self._met.items(), key=lambda item: -item[1][0])[: self._count])
        return bounds, held

    def _least(self) -> float:
        """The log weight that a tree must beat to be kept."""
        return min(self._met.values())[0] if len(self._met) == self._count else -math.inf


def sum_patterns(
    machine: SteerableMachine, graph: CouplingGraph, patterns: np.ndarray, marginals: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each pattern's log weight; and if asked, the marginals among the trees of them all."""
    log_weights, mean, so_far = [], None, -np.inf
    for first in range(0, len(patterns), _BATCH):
        batch = [graph.as_biases(pattern, 0.0) for pattern in patterns[first : first + _BATCH]]
        solutions = machine.solve(
            (graph.by_span(b) for b, _ in batch), Question(0, True, marginals)
        )
        for (_, constant), found in zip(batch, solutions, strict=True):
            log_weights.append(weight := found.log_partition + constant)
            if found.marginals is not None and weight > -np.inf:  # a running, weighted mean
                so_far = np.logaddexp(so_far, weight)
                share = np.exp(weight - so_far)
                mean = (0 if mean is None else (1 - share) * mean) + share * found.marginals
    return np.array(log_weights), mean


class BlockSchedule(NamedTuple):
    """How the block sampler would run on one sentence."""

    betas: np.ndarray  # the couplings' scale on each rung: from 1 to 0, where draws are exact
    chains: int
    sweeps: int  # at most
    cost_in_patterns: float  # how many could be summed in the time that it is expected to take

    @classmethod
    def of(cls, costs: Costs, graph: CouplingGraph, sampling: Sampling) -> "BlockSchedule":
        norm = np.linalg.norm(graph.strengths)
        rungs = min(max(1 + math.ceil(norm / _NORM_PER_RUNG), 2), _MOST_RUNGS)
        per_chain = (rungs + 1) * costs.draw  # The marginals take about one chart more.
        # Chains are nearly free until their charts outweigh the cost of starting a sweep.
        chains = min(max(2 * int(costs.sweep / per_chain), FEWEST_CHAINS), MOST_CHAINS)
        per_sweep = chains * per_chain + costs.sweep
        allowance = max(sampling.sweeps / Sampling.sweeps, 1)
        sweeps = min(sampling.sweeps, int(allowance * max(_MOST_WORK / per_sweep, FEWEST_SWEEPS)))
        # A marginal moves by up to a quarter of the strengths on it, as its partners come and go.
        pull = np.bincount(graph.pairs.ravel(), np.abs(graph.strengths).repeat(2)).max(initial=0)
        needed = (min(pull / 4, 0.5) / sampling.tolerance) ** 2 / chains
        cost = max(min(needed, sweeps), FEWEST_SWEEPS) * per_sweep / costs.pattern
        return cls(np.linspace(1, 0, rungs), chains, sweeps, cost)

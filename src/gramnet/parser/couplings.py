"""Couplings: the search for the likeliest trees, the exact sum, and what sampling would cost.

Once it is settled whether one constituent of a coupling is in the tree, the coupling is a bias on
the other, or nothing. So pick a *cover*: a few constituents that touch every coupling. Each on/off
*pattern* of those is then one chart, and the sum over the patterns is exact.
"""

import heapq
import math
from collections.abc import Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from gramnet.chart.exact import Question, Solution
from gramnet.chart.rules import Derivation, Layer, Span
from gramnet.grammar.trees import Tree
from gramnet.parser.chains import Sampling
from gramnet.parser.request import Couplings, Request

if TYPE_CHECKING:
    import torch

FEWEST_CHAINS, MOST_CHAINS = 16, 256
FEWEST_SWEEPS = 48  # before chains can count as agreeing
OFF, ON, OPEN = 0, 1, -1  # a constituent in a pattern

_BATCH = 32  # patterns
_MARGIN = 40.0  # A tree that lacks a forced constituent counts at most e^-40 of its weight.
_ROUNDING = 1e-9  # of a log weight
_FIRST_STEP, _STEP_DECAY = 0.25, 0.7  # of a coupling's blend, in the search
_MOST_RUNGS = 8
_NORM_PER_RUNG = 3.0  # of the strengths
_WORK = 1.3e9  # the sampler's most, at the default `sweeps`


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


class SteerableMachine(Protocol):
    """One sentence's trees, under a written grammar or a learned parser, with the user's biases."""

    @property
    def layer(self) -> Layer: ...

    @property
    def costs(self) -> Costs: ...

    def solve(
        self, spans: Sequence[Span], biases: np.ndarray, question: Question
    ) -> list[Solution]:
        """For each row of further `biases` [rows, spans]. The counts are [start, end, labels]."""

    def charts(self, spans: Sequence[Span], device: str | None) -> Charts: ...

    def weigh(self, request: Request, tolerance: float, best_gain: float) -> Posterior | None:
        """Importance sampling from exact draws, if those are cheap and the couplings are weak.

        `best_gain` is what the couplings add to the likeliest tree.
        """

    def log_weight(self, derivation: Derivation, by_rule: np.ndarray) -> float:
        """`by_rule` is the layer's `bests` or its `totals`."""

    def tree(self, derivation: Derivation) -> Tree: ...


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
        forces = (np.abs(self.strengths).sum() + _MARGIN) * (pattern == ON)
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
        is_positive, steps = graph.strengths > 0, np.full(len(graph.pairs), _FIRST_STEP)
        # Minus a bound; a number that breaks ties; the pattern; the blends; and their next steps.
        waiting = [(-math.inf, 0, np.full(len(graph.spans), OPEN), is_positive / 2, steps)]
        while waiting and -waiting[0][0] > self._least() + _ROUNDING:
            if (charts := charts + 1) > most_charts:
                return False
            inherited, _, pattern, blends, steps = heapq.heappop(waiting)
            bounds, held = self.look_into(pattern, blends)
            if len(bounds) < self._count or bounds[-1] <= self._least() + _ROUNDING:
                continue  # Any other tree of this pattern weighs less than all that are kept.
            first, second = held[:, graph.pairs].astype(float).transpose(2, 0, 1)  # [trees, pairs]
            # The bound's slope in each blend, and how far it lies above each coupling.
            slopes = graph.strengths * np.where(is_positive, first - second, first + second - 1)
            slack = blends * slopes + graph.strengths * second * (is_positive - first)
            slack = slack.sum(axis=0) * (pattern[graph.pairs] == OPEN).all(axis=1)
            by_span = np.bincount(graph.pairs.ravel(), slack.repeat(2), len(pattern))
            if not (by_span := by_span * graph.in_cover).any():
                continue  # Only rounding kept the bound above these trees.
            moves = np.sign(slopes[0]) * (slack > 0)
            blends, steps = (blends - moves * steps).clip(0, 1), steps * _STEP_DECAY ** abs(moves)
            for value in (OFF, ON):
                settled = np.where(np.arange(len(pattern)) == by_span.argmax(), value, pattern)
                bound = max(inherited, -bounds[0])
                heapq.heappush(waiting, (bound, -2 * charts - value, settled, blends, steps))
        return True

    def look_into(
        self, pattern: np.ndarray, blends: np.ndarray | float = 0.0
    ) -> tuple[list[float], np.ndarray]:
        """Meet the best trees of a pattern's chart. Returns their bounds, and what they hold."""
        machine, graph, bounds = self._machine, self._graph, []
        biases, constant = graph.as_biases(pattern, blends)
        ((derivations, _, _),) = machine.solve(graph.spans, biases[None], Question(self._count))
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
    log_weights, shares, so_far = [], None, -np.inf
    given = (graph.as_biases(pattern, 0.0) for pattern in patterns)
    while batch := list(islice(given, _BATCH)):
        biases, constants = map(np.array, zip(*batch, strict=True))
        solutions = machine.solve(graph.spans, biases, Question(0, True, marginals))
        for constant, (_, total, counts) in zip(constants, solutions, strict=True):
            log_weights.append(weight := total + constant)
            if counts is not None and weight > -np.inf:  # a running mean, weighted by the patterns
                so_far = np.logaddexp(so_far, weight)
                share = np.exp(weight - so_far)
                shares = (0 if shares is None else (1 - share) * shares) + share * counts
    return np.array(log_weights), shares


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
        sweeps = min(sampling.sweeps, int(allowance * max(_WORK / per_sweep, FEWEST_SWEEPS)))
        # A marginal moves by up to a quarter of the strengths on it, as its partners come and go.
        pull = np.bincount(graph.pairs.ravel(), np.abs(graph.strengths).repeat(2)).max(initial=0)
        needed = (min(pull / 4, 0.5) / sampling.tolerance) ** 2 / chains
        cost = max(min(needed, sweeps), FEWEST_SWEEPS) * per_sweep / costs.pattern
        return cls(np.linspace(1, 0, rungs), chains, sweeps, cost)

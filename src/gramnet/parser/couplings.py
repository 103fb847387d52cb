"""Couplings, summed exactly; and what sampling them would cost instead.

Once it is settled whether one constituent of a coupling is in the tree, the coupling is a bias on
the other, or nothing. So settle a few constituents that touch every coupling. Each on/off *pattern*
of those is then one chart, and the sum over the patterns is exact.
"""

import math
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from gramnet.chart.exact import Question, solve
from gramnet.chart.rules import Derivation, ScoredSentence
from gramnet.parser.chains import Sampling
from gramnet.parser.request import Couplings

FEWEST_SWEEPS = 48  # before chains can count as agreeing

_BATCH = 32  # patterns
_MARGIN = 40.0  # A tree that lacks a forced constituent counts at most e^-40 of its weight.
_ROUNDING = 1e-9  # of a log weight
_FEWEST_CHAINS, _MOST_CHAINS = 16, 256
_MOST_RUNGS = 8
_NORM_PER_RUNG = 3.0  # of the strengths
# Work is counted in terms of a chart, and not timed, so that a seed fixes the result.
_WORK = 1.3e9  # the sampler's most, at the default `sweeps`
_SWEEP_TERMS_PER_WORD = 50_000  # for starting a sweep's many small tensor ops
_DRAW_TERMS_PER_WORD = 80  # for drawing one tree
_PATTERN_TERMS_PER_WORD = 1_500  # for reading and weighing one pattern's best tree


class CouplingGraph:
    """The coupled constituents are `spans`, and `pairs` [couplings, 2] are places among them."""

    def __init__(self, couplings: Couplings) -> None:
        self.spans = list(dict.fromkeys(chain(*couplings)))
        places = {span: place for place, span in enumerate(self.spans)}
        ends = [places[span] for span in chain(*couplings)]
        self.pairs = np.array(ends, dtype=np.int64).reshape(-1, 2)
        self.strengths = np.array(list(couplings.values()), dtype=float)
        # A greedy vertex cover: settle the constituent with the most couplings left, until none is.
        self.is_settled, left = np.zeros(len(self.spans), dtype=np.bool_), self.pairs
        while len(left):
            self.is_settled[np.bincount(left.ravel()).argmax()] = True
            left = left[~self.is_settled[left].any(axis=1)]

    def patterns(self, most: float) -> np.ndarray | None:
        """[patterns, spans]: all in which no two that are on cross. None if over `most`."""
        starts, ends = np.array([span[1:] for span in self.spans], dtype=int).reshape(-1, 2).T
        patterns = np.zeros((1, len(self.spans)), dtype=np.bool_)
        for unit in np.flatnonzero(self.is_settled):
            before = (starts < starts[unit]) & (starts[unit] < ends) & (ends < ends[unit])
            after = (starts[unit] < starts) & (starts < ends[unit]) & (ends[unit] < ends)
            with_room = patterns[~patterns[:, before | after].any(axis=1)]
            if len(patterns) + len(with_room) > most:
                return None
            with_room[:, unit] = True
            patterns = np.vstack([patterns, with_room])
        return patterns

    def given(self, sentence: ScoredSentence, on: np.ndarray) -> tuple[ScoredSentence, float]:
        """The sentence under one pattern, and what to add to the log weights of its chart.

        A constituent is barred by a bias of -inf, and forced by a bias so large that the trees
        without it count for nothing. That bias is taken off again.
        """
        force = np.abs(self.strengths).sum() + _MARGIN
        sent = self.strengths[:, None] * on[self.pairs[:, ::-1]]  # to each end, by the other
        biases = np.bincount(self.pairs.ravel(), sent.ravel(), len(on))
        biases = np.where(self.is_settled, np.where(on, force, -np.inf), biases)
        biased = sentence.biased(zip(self.spans, biases.tolist(), strict=True))
        return biased, self.log_weight(on) - force * on.sum()

    def held_by(self, sentence: ScoredSentence, derivation: Derivation) -> np.ndarray:
        """[spans]: whether the tree holds each."""
        nodes, symbols_of = {node[:3] for node in derivation}, sentence.layer.symbols_of
        held = [any((s, *ends) in nodes for s in symbols_of[label]) for label, *ends in self.spans]
        return np.array(held, dtype=np.bool_)

    def log_weight(self, on: np.ndarray) -> float:
        """The sum of the couplings that have both ends on."""
        return float(on[self.pairs].all(axis=1) @ self.strengths)


def sum_patterns(
    sentence: ScoredSentence,
    graph: CouplingGraph,
    patterns: np.ndarray,
    question: Question,
    device: str | None,
) -> tuple[dict[Derivation, float], np.ndarray, np.ndarray | None]:
    """Answer a question about the trees that show one of the `patterns`.

    Returns the likeliest trees in order, each with what the couplings add to its log weight; each
    pattern's log weight; and the counts, as in a `Solution`.
    """
    bests = sentence.layer.bests
    # The likeliest trees so far, in order, each with its log weight and the couplings' part of it.
    met: dict[Derivation, tuple[float, float]] = {}

    def meet(derivations: list[Derivation]) -> None:
        nonlocal met
        for derivation in derivations:
            coupled = graph.log_weight(graph.held_by(sentence, derivation))
            met[derivation] = sentence.log_weight(derivation, bests) + coupled, coupled
        met = dict(sorted(met.items(), key=lambda item: -item[1][0])[: question.trees])

    bounds, log_weights = np.full((2, len(patterns)), -np.inf)  # of its best tree, and of all
    counts, so_far = None, -np.inf
    for first in range(0, len(patterns), _BATCH):
        given = [graph.given(sentence, on) for on in patterns[first : first + _BATCH]]
        solutions = solve([biased for biased, _ in given], question._replace(trees=1), device)
        for number, ((biased, offset), found) in enumerate(
            zip(given, solutions, strict=True), first
        ):
            if found.derivations:
                meet(found.derivations)
                bounds[number] = biased.log_weight(found.derivations[0], bests) + offset
                log_weights[number] = weight = found.log_partition + offset
                if found.counts is not None:  # a running mean, weighted by the patterns
                    so_far = np.logaddexp(so_far, weight)
                    share = np.exp(weight - so_far)
                    counts = (0 if counts is None else (1 - share) * counts) + share * found.counts

    # Listing trees is slow, so only the patterns that could add a likelier one go on.
    best = dict(islice(met.items(), 1))
    for number in np.argsort(-bounds, kind="stable") if question.trees > 1 else ():
        least = min(met.values())[0] if len(met) == question.trees else -np.inf
        if bounds[number] <= least + _ROUNDING:
            break
        biased, _ = graph.given(sentence, patterns[number])
        meet(solve([biased], Question(question.trees), device)[0].derivations)
    # The best stays first, though a tree that ties with it may round to a higher weight.
    listed = islice((best | met).items(), question.trees)
    return {derivation: coupled for derivation, (_, coupled) in listed}, log_weights, counts


class BlockSchedule(NamedTuple):
    """How the block sampler would run on one sentence."""

    betas: np.ndarray  # the couplings' scale on each rung: from 1 to 0, where draws are exact
    chains: int
    sweeps: int  # at most
    cost_in_patterns: float  # how many could be summed in the time that it is expected to take

    @classmethod
    def of(
        cls, sentence: ScoredSentence, graph: CouplingGraph, sampling: Sampling
    ) -> "BlockSchedule":
        length, rules = len(sentence), sentence.layer.rules
        norm = np.linalg.norm(graph.strengths)
        rungs = min(max(1 + math.ceil(norm / _NORM_PER_RUNG), 2), _MOST_RUNGS)
        _, left, right = rules.table[~rules.is_unary].T
        pairs = np.unique(
            (left * rules.symbols + right)[rules.is_wide[left] & rules.is_wide[right]]
        )
        chart = length**3 * len(pairs) / 6 + length**2 * (len(rules.table) + rules.symbols)
        per_chain = rungs * (chart + length * _DRAW_TERMS_PER_WORD)
        # Chains are nearly free until their terms outweigh the cost of starting the ops.
        overhead = length * _SWEEP_TERMS_PER_WORD
        chains = min(max(2 * int(overhead / per_chain), _FEWEST_CHAINS), _MOST_CHAINS)
        per_sweep = chains * per_chain + overhead
        allowance = max(sampling.sweeps / Sampling.sweeps, 1)
        sweeps = min(sampling.sweeps, int(allowance * max(_WORK / per_sweep, FEWEST_SWEEPS)))
        # Independent draws of an even chance would reach the tolerance in so many sweeps.
        needed = 0.25 / sampling.tolerance**2 / chains
        per_pattern = chart / 2 + length * _PATTERN_TERMS_PER_WORD  # The kernel is twice as quick.
        cost = max(min(needed, sweeps), FEWEST_SWEEPS) * per_sweep / per_pattern
        return cls(np.linspace(1, 0, rungs), chains, sweeps, cost)

"""Tempered block Gibbs sampling, as tensor ops: a restricted Boltzmann machine over trees.

Each coupling has a hidden unit. Given the tree, these are independent. Given them, the tree has
only biases, and is drawn whole. For a strength J between the 0/1 units a and b, of sign s,

    exp(J a b) = exp(|J| (a + s b)² / 2 - |J| (a + b) / 2)

and the square is the mean of exp(sqrt|J| (a + s b) h) over a standard normal h.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gramnet.chart.exact import Question
from gramnet.chart.rules import Derivation, ScoredSentence
from gramnet.chart.semirings import add_at, pick
from gramnet.chart.tree_distribution import TreeDistribution, batch_size, floats
from gramnet.parser.chains import Sampling, chains_agree, standard_errors
from gramnet.parser.couplings import FEWEST_SWEEPS, BlockSchedule, CouplingGraph, sum_patterns
from gramnet.parser.request import Request

_FIRST_STAGE, _GROWTH = 8, 1.3  # sweeps between one look at the chains and the next
_BURN_IN = 0.15  # of the sweeps, at least
_THINNING = 3  # sweeps for each outside pass
_LOOKED_UP = 24  # the commonest patterns, and as many of the heaviest, whose best trees are found


class CouplingModel(NamedTuple):
    """The couplings on a device. Its units are the coupled constituents."""

    pairs: Tensor  # [couplings, 2]: units
    strengths: Tensor  # [couplings]
    units: int

    def log_weight(self, on: Tensor) -> Tensor:
        """What the couplings add to a tree's, from [..., chains, units] to [..., chains]."""
        first, second = (pick(on, side) for side in self.pairs.T)
        return (self.strengths * first * second).sum(-1)

    def hidden_biases(self, on: Tensor, betas: Tensor, generator: torch.Generator) -> Tensor:
        """Draw the hidden units given the trees, and return the biases that they send back."""
        first, second = self.pairs.T
        size, sign = betas[:, None, None] * self.strengths.abs(), self.strengths.sign()
        mean = size.sqrt() * (pick(on, first) + sign * pick(on, second))
        sent = size.sqrt() * (mean + torch.empty_like(mean).normal_(generator=generator))
        biases = add_at(torch.zeros_like(on), first, sent - size / 2)
        return add_at(biases, second, sign * sent - size / 2)

    def scattered(self, chains: int, generator: torch.Generator) -> Tensor:
        """[chains, units]: starts that run from no coupling in play to every one.

        Chains that all began where the grammar likes could agree, and all miss a rare pair of
        constituents that a strong coupling makes likely.
        """
        lots = self.strengths.new_empty(2, chains, len(self.pairs)).uniform_(generator=generator)
        in_play = lots[0] < torch.linspace(0, 1, chains, device=lots.device)[:, None]
        on = lots.new_zeros(chains, self.units)
        for side, chosen in zip(self.pairs.T, (lots[1] < 0.5, lots[1] >= 0.5), strict=True):
            add_at(on, side, (in_play & (chosen | (self.strengths > 0))).to(on))
        return on.clamp_(max=1)


class BlockSampler:
    """Independent chains, each with a replica on every rung. The host never waits for a sweep.

    `on` [rungs, chains, units] says which coupled constituents the trees last drawn hold.
    """

    def __init__(
        self,
        sentence: ScoredSentence,
        graph: CouplingGraph,
        schedule: BlockSchedule,
        seed: int,
        device: str,
    ) -> None:
        self._layer = layer = sentence.layer
        self._generator = generator = torch.Generator(device).manual_seed(seed)
        self._batch = batch_size(sentence, device)
        self._weights, self._words = floats(layer.totals, device), floats(sentence.words, device)
        assert sentence.thresholds is not None
        self._thresholds = floats(sentence.thresholds, device)
        # Each unit's places among the flattened thresholds.
        entries = [
            (unit, np.ravel_multi_index((start, end, symbol), self._thresholds.shape))
            for unit, (label, start, end) in enumerate(graph.spans)
            for symbol in layer.symbols_of[label]
        ]
        self._units, self._places = torch.tensor(entries, device=device).T
        marks = np.zeros((layer.scored, len(layer.labels)))
        marks[layer.marks.symbol, layer.marks.label] = layer.marks.chance
        self._marks, self._betas = floats(marks, device), floats(schedule.betas, device)
        pairs = torch.tensor(graph.pairs, device=device)
        self._model = CouplingModel(pairs, floats(graph.strengths, device), len(graph.spans))
        self.on = self._model.scattered(schedule.chains, generator).expand(len(self._betas), -1, -1)
        self._turn = 0

    def sweep(self) -> Tensor:
        """Draw the hidden units, then the trees. Returns the first rung's log weights, [chains]."""
        self._biases = self._model.hidden_biases(self._traded(), self._betas, self._generator)
        held, scores = [], []
        for chart in self._charts(self._biases):
            trees = chart.sample(generator=self._generator)
            units = trees.units(len(self._words), len(self._marks))
            held.append(pick(units.flatten(1), self._places))
            scores.append(chart.score(trees))
        self.on = torch.zeros_like(self._biases)
        add_at(self.on.flatten(0, 1), self._units, torch.cat(held).to(self.on))
        on = self.on[0]
        unbiased = torch.cat(scores)[: len(on)] - (on * self._biases[0]).sum(-1)
        return unbiased + self._model.log_weight(on)

    def marginals(self) -> Tensor:
        """[chains, start, end, labels]: exact, given the first rung's hidden units."""
        return torch.cat([chart.marginals @ self._marks for chart in self._charts(self._biases[0])])

    def _charts(self, biases: Tensor) -> Iterator[TreeDistribution]:
        for rows in biases.flatten(0, -2).split(self._batch):
            thresholds = self._thresholds.repeat(len(rows), 1, 1, 1)
            add_at(thresholds.flatten(1), self._places, pick(rows, self._units))
            words = self._words.expand(len(rows), -1, -1)
            yield TreeDistribution(
                self._layer.rules, self._weights, words, thresholds, dense=self._layer.dense
            )

    def _traded(self) -> Tensor:
        """Neighbouring rungs may swap trees; even and odd pairs take turns."""
        self._turn ^= 1
        colder, hotter = slice(self._turn, -1, 2), slice(self._turn + 1, None, 2)
        weights = self._model.log_weight(self.on)
        gaps = (self._betas[colder] - self._betas[hotter])[:, None]
        log_odds = gaps * (weights[hotter] - weights[colder])
        lots = torch.empty_like(log_odds).uniform_(generator=self._generator)
        swapped, traded = (lots.log_() < log_odds)[..., None], self.on.clone()
        traded[colder] = torch.where(swapped, self.on[hotter], self.on[colder])
        traded[hotter] = torch.where(swapped, self.on[colder], self.on[hotter])
        return traded


class _Stage(NamedTuple):
    """What an observer saw of the first rung, over some sweeps."""

    on: np.ndarray  # [sweeps, chains, units]: the raw draws
    log_weights: np.ndarray  # [sweeps, chains]
    marginals: np.ndarray  # [chains, start, end, labels], summed
    looks: int  # over so many sweeps


def _observe(sampler: BlockSampler, sweeps: int) -> _Stage:
    """Given the hidden units the marginals are exact, so their mean is steadier than a count."""
    on, log_weights, looks, marginals = [], [], 0, torch.zeros(())
    for remaining in reversed(range(sweeps)):
        log_weights.append(sampler.sweep())
        on.append(sampler.on[0].bool())
        if remaining % _THINNING == 0:
            marginals, looks = marginals + sampler.marginals(), looks + 1
    seen = torch.stack(on), torch.stack(log_weights), marginals
    draws, weights, sums = (values.cpu().numpy() for values in seen)
    return _Stage(draws, weights, sums, looks)


def used_rules(sentence: ScoredSentence, device: str | None) -> np.ndarray:
    """[rules]: whether some tree uses each. Every sweep is quicker without the others."""
    chart = TreeDistribution.of([sentence], sentence.layer.totals, device or "cpu")
    return chart.counts(0).weights.cpu().numpy() > 0


class Posterior(NamedTuple):
    trees: dict[Derivation, float]  # the likeliest of those met, as from `sum_patterns`
    log_partition: float
    marginals: np.ndarray  # [start, end, labels]
    errors: np.ndarray
    converged: bool


@torch.inference_mode()
def sample_posterior(
    sentence: ScoredSentence,
    graph: CouplingGraph,
    request: Request,
    sampling: Sampling,
) -> Posterior:
    """Sample until the chains agree within the tolerance, or the schedule's sweeps are spent.

    Some tree of the sentence must be able to hold each of the coupled constituents.
    """
    schedule = BlockSchedule.of(sentence, graph, sampling)
    seed = int(request.generator().integers(2**63))
    sampler = BlockSampler(sentence, graph, schedule, seed, sampling.device or "cpu")
    stages: list[_Stage] = []
    sweeps, burnt, length = 0, 0, float(_FIRST_STAGE)
    while sweeps < schedule.sweeps:
        stages.append(_observe(sampler, min(int(length), schedule.sweeps - sweeps)))
        sweeps, length = sweeps + len(stages[-1].on), length * _GROWTH
        while burnt < _BURN_IN * sweeps and len(stages) > 1:
            burnt += len(stages.pop(0).on)
        on = np.concatenate([stage.on for stage in stages])
        means = sum(stage.marginals for stage in stages) / sum(stage.looks for stage in stages)
        errors = standard_errors(np.asarray(means), len(on) * schedule.chains)
        converged = sweeps >= FEWEST_SWEEPS and chains_agree(on.mean(axis=0))
        if converged and errors.max() <= sampling.tolerance:
            break

    # The charts know the weight of some patterns, and the draws say what share of the whole it is.
    log_weights = np.concatenate([stage.log_weights for stage in stages])
    patterns, common, share = _promising_patterns(on & graph.is_settled, log_weights)
    question = Question(request.trees, log_partition=True)
    trees, weights, _ = sum_patterns(sentence, graph, patterns, question, sampling.device)
    total = max(np.logaddexp.reduce(weights[:common]) - np.log(share), np.logaddexp.reduce(weights))
    return Posterior(trees, float(total), np.mean(means, axis=0), errors, converged)


def _promising_patterns(on: np.ndarray, log_weights: np.ndarray) -> tuple[np.ndarray, int, float]:
    """The commonest patterns drawn, then the heaviest; how many are of the first kind; their share.

    Half of the chains choose the commonest and the others count them, so that the choice doesn't
    inflate the share.
    """
    # Each draw's pattern becomes one string of bytes, so that NumPy can number them.
    packed = np.ascontiguousarray(np.packbits(on, axis=-1))
    keys = packed.view(f"V{packed.shape[-1]}").ravel()
    _, first, drawn = np.unique(keys, return_index=True, return_inverse=True)
    patterns, drawn = on.reshape(len(keys), -1)[first], drawn.reshape(log_weights.shape)
    common = np.argsort(-np.bincount(drawn[:, ::2].ravel()), kind="stable")[:_LOOKED_UP]
    common = common[np.isin(common, drawn[:, ::2])]
    by_weight = dict.fromkeys(drawn.ravel()[np.argsort(-log_weights.ravel())].tolist())
    chosen = list(dict.fromkeys([*common.tolist(), *list(by_weight)[:_LOOKED_UP]]))
    share = max(np.isin(drawn[:, 1::2], common).mean(), 2 / drawn.size)
    return patterns[chosen], len(common), share

"""Tempered block Gibbs sampling, as tensor ops: a restricted Boltzmann machine over trees.

Each coupling has a hidden unit. Given the tree, these are independent. Given them, the tree has
only biases, and is drawn whole. For a strength J between the 0/1 units a and b, of sign s,

    exp(J a b) = exp(|J| (a + s b)² / 2 - |J| (a + b) / 2)

and the square is the mean of exp(sqrt|J| (a + s b) h) over a standard normal h.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gramnet.chart.rules import ScoredSentence, Span
from gramnet.chart.semirings import add_at, pick
from gramnet.chart.tree_distribution import TreeDistribution, batch_size, floats
from gramnet.parser.chains import Sampling, chains_agree, standard_errors
from gramnet.parser.couplings import (
    FEWEST_SWEEPS,
    OPEN,
    BlockSchedule,
    Charts,
    CouplingGraph,
    Posterior,
    SteerableMachine,
    sum_patterns,
)
from gramnet.parser.request import Request
from gramnet.progress import ProgressBar

_FIRST_STAGE, _GROWTH = 8, 1.3  # A stage is the sweeps between two checks. Each is longer.
_BURN_IN = 0.15  # At least this share of the sweeps, from the start, is thrown away.
_THINNING = 3  # The marginals are computed once in so many sweeps.
_LOOKED_UP = 24  # the commonest patterns, and as many of the heaviest, whose best trees are found


class GrammarCharts:
    """A written grammar's `Charts`."""

    def __init__(self, sentence: ScoredSentence, spans: Sequence[Span], device: str) -> None:
        self._layer = layer = sentence.layer
        self._batch = batch_size(sentence, device)
        self._weights, self._words = floats(layer.totals, device), floats(sentence.words, device)
        assert sentence.thresholds is not None
        self._thresholds = floats(sentence.thresholds, device)
        # Each span's places among the flattened thresholds.
        entries = [
            (unit, np.ravel_multi_index((start, end, symbol), self._thresholds.shape))
            for unit, (label, start, end) in enumerate(spans)
            for symbol in layer.symbols_of[label]
        ]
        self._units, self._places = torch.tensor(entries, device=device).T
        marks = np.zeros((layer.scored, len(layer.labels)))
        marks[layer.marks.symbol, layer.marks.label] = layer.marks.chance
        self._marks = floats(marks, device)

    def draw(self, biases: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        held, scores = [], []
        for chart in self._charts(biases):
            trees = chart.sample(generator=generator)
            units = trees.units(len(self._words), len(self._marks))
            held.append(pick(units.flatten(1), self._places))
            scores.append(chart.score(trees))
        on = add_at(torch.zeros_like(biases), self._units, torch.cat(held).to(biases))
        return on, torch.cat(scores)

    def marginals(self, biases: Tensor) -> Tensor:
        return torch.cat([chart.marginals @ self._marks for chart in self._charts(biases)])

    def _charts(self, biases: Tensor) -> Iterator[TreeDistribution]:
        for rows in biases.split(self._batch):
            thresholds = self._thresholds.repeat(len(rows), 1, 1, 1)
            add_at(thresholds.flatten(1), self._places, pick(rows, self._units))
            words = self._words.expand(len(rows), -1, -1)
            yield TreeDistribution(self._layer.rules, self._weights, words, thresholds)


class CouplingModel(NamedTuple):
    """The couplings on a device. Its units are the coupled constituents."""

    pairs: Tensor  # [couplings, 2]: units
    strengths: Tensor  # [couplings]
    units: int

    def log_weight(self, on: Tensor) -> Tensor:
        """What the couplings add to a tree's, from [..., chains, units] to [..., chains]."""
        first, second = (pick(on, side) for side in self.pairs.T)
        return (self.strengths * first * second).sum(-1)

    def hidden_biases(self, on: Tensor, betas: Tensor, noise: Tensor) -> Tensor:
        """The biases that the hidden units send back, given the trees.

        `noise` [rungs, chains, couplings] is how far each is from its mean: a standard normal.
        """
        first, second = self.pairs.T
        size, sign = betas[:, None, None] * self.strengths.abs(), self.strengths.sign()
        sent = size * (pick(on, first) + sign * pick(on, second)) + size.sqrt() * noise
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
        self, charts: Charts, graph: CouplingGraph, schedule: BlockSchedule, seed: int, device: str
    ) -> None:
        self._charts, self._betas = charts, floats(schedule.betas, device)
        self._generator = generator = torch.Generator(device).manual_seed(seed)
        pairs = torch.tensor(graph.pairs, device=device)
        self._model = CouplingModel(pairs, floats(graph.strengths, device), len(graph.spans))
        self.on = self._model.scattered(schedule.chains, generator).expand(len(self._betas), -1, -1)
        self._turn = 0

    def sweep(self) -> Tensor:
        """Draw the hidden units, then the trees. Returns the first rung's log weights, [chains]."""
        biases = self._model.hidden_biases(self._traded(), self._betas, self._noise(len(self.on)))
        on, scores = self._charts.draw(biases.flatten(0, 1), self._generator)
        self.on, on = on.view_as(biases), on[: biases.shape[1]]
        return scores[: len(on)] - (on * biases[0]).sum(-1) + self._model.log_weight(on)

    def marginals(self) -> Tensor:
        """[chains, start, end, labels]: exact, given hidden units drawn for the first rung.

        Each draw is paired with its mirror image, which cancels most of what its noise does.
        """
        noise, on = self._noise(1), self.on[:1].expand(2, -1, -1)
        biases = self._model.hidden_biases(on, self._betas[:1], torch.cat([noise, -noise]))
        return self._charts.marginals(biases.flatten(0, 1)).unflatten(0, (2, -1)).mean(0)

    def _noise(self, rungs: int) -> Tensor:
        shape = rungs, self.on.shape[1], len(self._model.pairs)
        return self.on.new_empty(shape).normal_(generator=self._generator)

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
    """What the first rung did, over some sweeps."""

    looks: int  # how often the marginals were computed
    on: np.ndarray  # [sweeps, chains, units]: the raw draws
    log_weights: np.ndarray  # [sweeps, chains]
    marginals: np.ndarray  # [chains, start, end, labels], summed over the looks


def _observe(sampler: BlockSampler, sweeps: int, bar: ProgressBar) -> _Stage:
    """Given the hidden units the marginals are exact, so their mean is steadier than a count."""
    on, log_weights, looks, marginals = [], [], 0, torch.zeros(())
    for remaining in reversed(range(sweeps)):
        log_weights.append(sampler.sweep())
        on.append(sampler.on[0].bool())
        bar.update()
        if remaining % _THINNING == 0:
            marginals, looks = marginals + sampler.marginals(), looks + 1
    seen = torch.stack(on), torch.stack(log_weights), marginals
    return _Stage(looks, *(values.cpu().numpy() for values in seen))


@torch.inference_mode()
def sample_posterior(
    machine: SteerableMachine, graph: CouplingGraph, request: Request, sampling: Sampling
) -> tuple[Posterior, np.ndarray]:
    """Sample until the chains agree within the tolerance, or the schedule's sweeps are spent.

    The second result has the patterns [patterns, spans] in which to look for the likeliest trees.
    """
    schedule = BlockSchedule.of(machine.costs(), graph, sampling)
    seed, device = int(request.generator().integers(2**63)), sampling.device
    sampler = BlockSampler(
        machine.charts(graph.spans, device), graph, schedule, seed, device or "cpu"
    )
    stages: list[_Stage] = []
    sweeps, burnt, length = 0, 0, float(_FIRST_STAGE)
    with ProgressBar("sampling", schedule.sweeps, unit="sweep", leave=False) as bar:
        while sweeps < schedule.sweeps:
            stages.append(_observe(sampler, min(int(length), schedule.sweeps - sweeps), bar))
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
    patterns, common, share = _promising_patterns(on & graph.in_cover, log_weights)
    patterns = np.where(graph.in_cover, patterns, OPEN)
    weights, _ = sum_patterns(machine, graph, patterns, marginals=False)
    total = max(np.logaddexp.reduce(weights[:common]) - np.log(share), np.logaddexp.reduce(weights))
    return Posterior(float(total), np.mean(means, axis=0), errors, converged), patterns


def _promising_patterns(on: np.ndarray, log_weights: np.ndarray) -> tuple[np.ndarray, int, float]:
    """Returns the commonest patterns drawn and then those of the heaviest trees; how many are of
    the first kind; and the share of the draws that have one of those.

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

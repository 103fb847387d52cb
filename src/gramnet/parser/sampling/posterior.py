"""Running the block sampler on one sentence, and observing its chains."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gramnet.parser.boltzmann.layer import ScoredSentence
from gramnet.parser.boltzmann.part import Part
from gramnet.parser.sampling.agreement import chains_agree, standard_errors
from gramnet.parser.sampling.blocks import BlockSampler, CouplingModel, ladder
from gramnet.parser.sampling.coupled_layer import CoupledLayer
from gramnet.parser.sampling.patterns import Coupled, Weighed, in_whole, mix
from gramnet.parser.sampling.settings import Sampling
from gramnet.parser.sampling.solution import Wanted
from gramnet.parser.sampling.tensor_batches import distribution, floats, supported_part

_FEWEST_CHAINS, _MOST_CHAINS = 16, 256
_FEWEST_SWEEPS = 48
_WORK = 1.3e9  # terms of the chart, over all sweeps
_TERMS_A_WORD = 50_000  # what a sweep's many small tensor ops cost, counted in terms
_TERMS_A_NODE = 80  # and what drawing one node of a tree costs
_FIRST_STAGE, _GROWTH = 8, 1.3  # sweeps between one look at the chains and the next
_BURN_IN = 0.15  # of the sweeps, at least
_THINNING = 3  # sweeps for each outside pass
_PATTERNS = 24  # the commonest, and as many of the heaviest, whose best trees are looked up


class Posterior(NamedTuple):
    trees: list[Weighed]  # the likeliest of those met
    log_partition: float
    marginals: np.ndarray  # [start, end, labels]
    errors: np.ndarray
    converged: bool


class _Stage(NamedTuple):
    on: np.ndarray  # [sweeps, chains, units]: the raw draws
    log_weights: np.ndarray  # [sweeps, chains]
    marginals: np.ndarray  # [chains, start, end, labels], summed
    looks: int  # over so many sweeps


def sample_posterior(
    sentence: ScoredSentence, coupled: Coupled, trees: int, sampling: Sampling, seed: int
) -> Posterior:
    """Sample until the chains agree within the tolerance, or the budget is spent.

    Some tree of the sentence must be able to hold each of the coupled constituents.
    """
    device, whole = sampling.device or "cpu", sentence
    with torch.inference_mode():
        part = _live_part(whole, device)
        sentence = part.sentence(whole)
        strengths = floats(coupled.strengths, device)
        model = CouplingModel(
            torch.tensor(coupled.pairs, device=device), strengths, len(coupled.spans)
        )
        betas = ladder(strengths)
        chains, budget = _plan(sentence, len(betas), sampling.sweeps)
        generator = torch.Generator(device).manual_seed(seed)
        layer = CoupledLayer(sentence, coupled.spans, device, generator)
        sampler = BlockSampler(
            model, layer.draw, betas, model.scattered(chains, generator), generator
        )

        stages: list[_Stage] = []
        sweeps, burnt, length = 0, 0, float(_FIRST_STAGE)
        while sweeps < budget:
            stages.append(_observe(sampler, layer, model, min(int(length), budget - sweeps)))
            sweeps, length = sweeps + len(stages[-1].on), length * _GROWTH
            while burnt < _BURN_IN * sweeps and len(stages) > 1:
                burnt += len(stages.pop(0).on)
            on = np.concatenate([stage.on for stage in stages])
            means = sum(stage.marginals for stage in stages) / sum(stage.looks for stage in stages)
            errors = standard_errors(np.asarray(means), len(on) * chains)
            converged = sweeps >= _FEWEST_SWEEPS and chains_agree(on.mean(axis=0))
            if converged and errors.max() <= sampling.tolerance:
                break

    log_weights = np.concatenate([stage.log_weights for stage in stages])
    met, log_partition = _best_met(sentence, coupled, on, log_weights, trees, sampling.device)
    marginals, errors = map(part.whole_labels, (np.mean(means, axis=0), errors))
    return Posterior(in_whole(part, met), log_partition, marginals, errors, converged)


def _observe(
    sampler: BlockSampler, layer: CoupledLayer, model: CouplingModel, sweeps: int
) -> _Stage:
    """Given the hidden units the marginals are exact, so their mean is steadier than a count."""
    on: list[Tensor] = []
    log_weights, looks, marginals = [], 0, torch.zeros(())
    for remaining in reversed(range(sweeps)):
        on.append(sampler.sweep().bool())
        log_weights.append(layer.log_weights[0] + model.log_weight(sampler.on[0]))
        if remaining % _THINNING == 0:
            marginals, looks = marginals + layer.marginals(sampler.biases[0]), looks + 1
    draws, weights, sums = (
        x.cpu().numpy() for x in (*map(torch.stack, (on, log_weights)), marginals)
    )
    return _Stage(draws, weights, sums, looks)


def _live_part(sentence: ScoredSentence, device: str) -> Part:
    """The rules that some tree of this sentence uses."""
    part = supported_part([sentence])
    counts = distribution([part.sentence(sentence)], part.layer.totals, device).counts(0)
    return Part.of(sentence.layer, part.rules[counts.weights.cpu().numpy() > 0])


def _plan(sentence: ScoredSentence, rungs: int, sweeps: int) -> tuple[int, int]:
    """The chains and the most sweeps. Work is counted, not timed, so a seed fixes the result."""
    length, rules = len(sentence), sentence.layer.rules
    _, left, right = rules.table[~rules.is_unary].T
    pairs = len(
        np.unique((left * rules.symbols + right)[rules.is_wide[left] & rules.is_wide[right]])
    )
    cells = length**2 * (len(rules.table) + rules.symbols)
    terms = rungs * (length**3 * pairs / 6 + cells + length * _TERMS_A_NODE)
    work = _WORK * max(sweeps / Sampling.sweeps, 1)
    # Chains are nearly free until their terms outweigh the cost of starting the ops.
    overhead = length * _TERMS_A_WORD
    chains = min(max(2 * int(overhead / terms), _FEWEST_CHAINS), _MOST_CHAINS)
    affordable = int(work / (chains * terms + overhead))
    return chains, min(sweeps, max(affordable, int(_FEWEST_SWEEPS * work / _WORK)))


def _best_met(
    sentence: ScoredSentence,
    coupled: Coupled,
    on: np.ndarray,
    log_weights: np.ndarray,
    trees: int,
    device: str | None,
) -> tuple[list[Weighed], float]:
    """The likeliest trees of the most promising patterns met, and the log partition.

    The chart knows those patterns' weight, and the draws say what share of the whole that is. Half
    of the chains choose them and the others count them, so that the choice flatters nothing.
    """
    # Each draw's pattern becomes one string of bytes, so that NumPy can number them.
    packed = np.ascontiguousarray(np.packbits(on, axis=-1))
    keys = packed.view(f"V{packed.shape[-1]}").ravel()
    _, first, drawn = np.unique(keys, return_index=True, return_inverse=True)
    patterns, drawn = on.reshape(len(keys), -1)[first], drawn.reshape(log_weights.shape)
    common = np.argsort(-np.bincount(drawn[:, ::2].ravel()), kind="stable")[:_PATTERNS]
    common = common[np.isin(common, drawn[:, ::2])]
    by_weight = dict.fromkeys(drawn.ravel()[np.argsort(-log_weights.ravel())].tolist())
    chosen = list(dict.fromkeys([*common.tolist(), *list(by_weight)[:_PATTERNS]]))
    found = mix(sentence, coupled, patterns[chosen], Wanted(trees, log_partition=True), device)
    share = max(np.isin(drawn[:, 1::2], common).mean(), 2 / drawn.size)
    scaled = np.logaddexp.reduce(found.log_partitions[: len(common)]) - np.log(share)
    return found.trees, float(max(scaled, np.logaddexp.reduce(found.log_partitions)))

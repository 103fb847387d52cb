"""The layer without couplings, where nothing needs sampling: Viterbi and inside-outside."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from gramnet.chart.k_best import best_first
from gramnet.chart.kernel import inside, outside
from gramnet.parser.boltzmann.layer import ScoredSentence
from gramnet.parser.sampling.solution import Solution, Wanted


def solve(
    sentences: Sequence[ScoredSentence], wanted: Wanted, device: str | None
) -> list[Solution]:
    """By the compiled CPU kernel if `device` is None, else in batches. All share one layer."""
    if device is None:
        return [_by_kernel(sentence, wanted) for sentence in sentences]
    from gramnet.parser.sampling.tensor_batches import solve_in_batches  # torch is slow to import.

    return solve_in_batches(sentences, wanted, device)


def _by_kernel(sentence: ScoredSentence, wanted: Wanted) -> Solution:
    layer, words, thresholds = sentence.layer, sentence.words, sentence.thresholds
    derivations = []
    if wanted.trees:
        cells = inside(layer.rules, layer.bests, words, thresholds, total=False)
        derivations = list(islice(best_first(layer.rules, layer.bests, words, cells), wanted.trees))
        del cells
    if not wanted.totals:
        return Solution(derivations)
    cells = inside(layer.rules, layer.totals, words, thresholds, total=True)
    log_partition, marginals = float(cells[-1, 0, layer.rules.start]), None
    if wanted.marginals:
        flows = outside(layer.rules, layer.totals, cells, thresholds)
        starts, ends = np.triu_indices(len(words) + 1, 1)
        counts = np.zeros((len(words), len(words) + 1, layer.scored))
        counts[starts, ends] = flows[ends - starts, starts, : layer.scored]
        marginals = layer.by_label(counts)
    return Solution(derivations, log_partition, marginals)

"""The layer without couplings, where nothing needs sampling: Viterbi and inside-outside."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from gramnet.boltzmann.layer import ScoredSentence
from gramnet.grammar.chart_kernel import inside, outside
from gramnet.grammar.chart_rules import Derivation
from gramnet.grammar.k_best import best_first


class Wanted(NamedTuple):
    trees: int  # how many of the likeliest
    log_partition: bool = False
    marginals: bool = False  # They come with the log partition.


class Solution(NamedTuple):
    derivations: list[Derivation]  # the likeliest first; none if the sentence has no tree
    log_partition: float = np.nan
    marginals: np.ndarray | None = None  # [start, end, labels]


def solve(
    sentences: Sequence[ScoredSentence], wanted: Wanted, device: str | None
) -> list[Solution]:
    """By the compiled CPU kernel if `device` is None, else in batches. All share one layer."""
    if device is None:
        return [_by_kernel(sentence, wanted) for sentence in sentences]
    from gramnet.sampling.tensor_batches import solve_in_batches  # torch is slow to import.

    return [Solution(*found) for found in solve_in_batches(sentences, *wanted, device)]


def _by_kernel(sentence: ScoredSentence, wanted: Wanted) -> Solution:
    layer, words, thresholds = sentence.layer, sentence.words, sentence.thresholds
    derivations = []
    if wanted.trees:
        cells = inside(layer.rules, layer.bests, words, thresholds, total=False)
        derivations = list(islice(best_first(layer.rules, layer.bests, words, cells), wanted.trees))
        del cells
    if not (wanted.log_partition or wanted.marginals):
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

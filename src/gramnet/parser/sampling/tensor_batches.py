"""Scored sentences as tensors on a device, in batches of like length and bounded size."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from gramnet.chart.kernel import check_size
from gramnet.chart.tree_distribution import TreeDistribution
from gramnet.parser.boltzmann.layer import Layer, ScoredSentence
from gramnet.parser.boltzmann.part import Part
from gramnet.parser.sampling.solution import Solution, Wanted

# Words squared times `breadth`, over a batch. A CPU gains nothing from more than its cache holds.
_CPU_ENTRIES, _ACCELERATOR_ENTRIES = 4_000_000, 200_000_000


def floats(values: np.ndarray, device: str) -> Tensor:
    """Apple's MPS has no float64."""
    dtype = torch.float32 if torch.device(device).type == "mps" else torch.float64
    return torch.as_tensor(values, dtype=dtype).to(device)


def breadth(layer: Layer) -> int:
    """At most this many numbers are kept for each span."""
    return layer.rules.symbols + min(len(layer.totals), layer.rules.symbols**2)


def batch_size(layer: Layer, length: int, device: str) -> int:
    entries = _CPU_ENTRIES if torch.device(device).type == "cpu" else _ACCELERATOR_ENTRIES
    return max(entries // (length**2 * breadth(layer)), 1)


def supported_part(sentences: Sequence[ScoredSentence]) -> Part:
    """Tensor ops can't skip a rule, so those that need other words are dropped beforehand."""
    part = Part.supported_by(sentences)
    check_size(max(map(len, sentences)), breadth(part.layer))
    return part


def distribution(
    sentences: Sequence[ScoredSentence], weights: np.ndarray, device: str
) -> TreeDistribution:
    layer, longest = sentences[0].layer, max(map(len, sentences))
    scored = layer.scored * any(sentence.thresholds is not None for sentence in sentences)
    words = np.zeros((len(sentences), longest, layer.rules.symbols))
    thresholds = np.zeros((len(sentences), longest, longest + 1, scored))
    for row, sentence in enumerate(sentences):
        words[row, : len(sentence)] = sentence.words
        if sentence.thresholds is not None:
            thresholds[row, : len(sentence), : len(sentence) + 1] = sentence.thresholds
    scores = floats(weights, device), floats(words, device), floats(thresholds, device)
    lengths = torch.tensor([len(sentence) for sentence in sentences], device=device)
    return TreeDistribution(layer.rules, *scores, lengths, dense=layer.dense)


def solve_in_batches(
    sentences: Sequence[ScoredSentence], wanted: Wanted, device: str
) -> list[Solution]:
    order = sorted(range(len(sentences)), key=lambda number: -len(sentences[number]))
    found: dict[int, Solution] = {}
    while order:
        longest = sentences[order[0]]
        size = batch_size(longest.layer, len(longest), device)
        numbers, order = order[:size], order[size:]
        batch = [sentences[number] for number in numbers]
        with torch.inference_mode():
            answers = _solve(batch, wanted, device)
            found.update(zip(numbers, answers, strict=True))
    return [found[number] for number in range(len(sentences))]


def _solve(batch: list[ScoredSentence], wanted: Wanted, device: str) -> Iterator[Solution]:
    part = supported_part(batch)
    layer, batch = part.layer, [part.sentence(sentence) for sentence in batch]
    chart = distribution(batch, layer.bests, device)
    if wanted.trees == 1:
        listed = [[tree] if tree else [] for tree in chart.argmax.derivations()]
    else:
        listed = chart.k_best(wanted.trees) if wanted.trees else [[] for _ in batch]
    log_partitions, counts = [np.nan] * len(batch), None
    if wanted.totals:
        chart = distribution(batch, layer.totals, device)
        log_partitions = chart.log_partition.tolist()
        counts = chart.counts(layer.scored).thresholds.cpu().numpy() if wanted.marginals else None
    for row, length in enumerate(map(len, batch)):
        shares = None
        if counts is not None:
            shares = part.whole_labels(layer.by_label(counts[row, :length, : length + 1]))
        yield Solution(list(map(part.whole_derivation, listed[row])), log_partitions[row], shares)

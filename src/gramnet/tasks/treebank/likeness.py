"""The couplings that a learned parser can learn: between constituents that are alike.

Each joins two constituents, which a chart of thresholds can't do. Its strength is the sum of the
weights of the kinds that it is of.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Runs store their weights under these names.
KINDS = (
    "conjuncts",  # on either side of a conjunction
    "conjuncts with one label",
    "conjuncts of like length",  # neither more than half as long again as the other
    "conjuncts with one first tag",
    "conjuncts with one last word",
    "repeated words",  # two or more, under one label
    "repeated tags",  # three or more, under one label
)
MAX_COUPLINGS = 100  # in a sentence: those of which the machine is least sure

_CONJUNCTIONS = ("CC", "CCONJ", "CONJ", "KON")
_LEAST_PROBABILITY = 0.02  # of a constituent that is coupled
_LEAST_VARIANCE = 0.005  # of a pair's being on


class Likenesses(NamedTuple):
    constituents: np.ndarray  # [couplings, 2, (label, start, end)]
    kinds: np.ndarray  # [couplings, KINDS] 0 or 1


def likenesses(words: Sequence[str], tags: Sequence[str], marginals: np.ndarray) -> Likenesses:
    """`marginals` [spans, labels] are the machine's without couplings, in the order of `Spans`."""
    span, label = np.nonzero(marginals >= _LEAST_PROBABILITY)
    last, start = (index[span] for index in np.tril_indices(len(words)))
    end, probability = last + 1, marginals[span, label]
    a, b = np.nonzero(end[:, None] <= start)
    variance = probability[a] * probability[b] * (1 - probability[a] * probability[b])

    def alike(values: Sequence[object] | np.ndarray) -> np.ndarray:
        return np.asarray(values)[a] == np.asarray(values)[b]

    def repeated(symbols: Sequence[str], least: int) -> np.ndarray:
        numbers: dict[tuple[str, ...], int] = {}
        runs = (tuple(symbols[i:j]) for i, j in zip(start, end, strict=True))
        is_same = alike([numbers.setdefault(run, len(numbers)) for run in runs])
        return is_same & alike(label) & (width[a] >= least)

    lower, width, gap = [word.lower() for word in words], end - start, start[b] - end[a]
    is_joined = np.isin(tags, _CONJUNCTIONS)[start[b] - 1]
    conjuncts = is_joined & ((gap == 1) | ((gap == 2) & (np.array(lower)[end[a]] == ",")))
    kinds = np.stack(
        [
            conjuncts,
            conjuncts & alike(label),
            conjuncts & (2 * np.maximum(width[a], width[b]) <= 3 * np.minimum(width[a], width[b])),
            conjuncts & alike(np.array(tags)[start]),
            conjuncts & alike(np.array(lower)[last]),
            repeated(lower, 2),
            repeated(tags, 3),
        ],
        1,
    )
    kept = np.flatnonzero(kinds.any(1) & (variance >= _LEAST_VARIANCE))
    kept = kept[np.argsort(-variance[kept], kind="stable")[:MAX_COUPLINGS]]
    table = np.stack([label, start, end], 1)
    return Likenesses(np.stack([table[a[kept]], table[b[kept]]], 1), kinds[kept].astype(np.float32))

"""Couplings, one pattern of their constituents at a time.

Once it is settled which of the coupled constituents are on, the couplings are a constant and the
rest is a chart. A few constituents have few patterns, so a sum over them all is exact.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramnet.boltzmann.layer import ScoredSentence
from gramnet.boltzmann.preferences import Couplings
from gramnet.grammar.chart_rules import Derivation
from gramnet.grammar.trees import Span
from gramnet.sampling.exact import Wanted, solve

_BATCH = 32  # patterns
_MARGIN = 40.0  # A tree that lacks a forced constituent counts at most e^-40 of its weight.


class Coupled(NamedTuple):
    spans: list[Span]
    pairs: np.ndarray  # [couplings, 2]: places in `spans`
    strengths: np.ndarray  # [couplings]

    @classmethod
    def of(cls, couplings: Couplings) -> "Coupled":
        spans = list(dict.fromkeys(span for pair in couplings for span in pair))
        places = {span: place for place, span in enumerate(spans)}
        pairs = np.array([[places[span] for span in pair] for pair in couplings], dtype=np.int64)
        return cls(spans, pairs.reshape(-1, 2), np.array(list(couplings.values()), dtype=float))


class Weighed(NamedTuple):
    derivation: Derivation
    best: float  # the log weight of the tree that it shows
    total: float  # and with that of its variants


class Mixture(NamedTuple):
    trees: list[Weighed]  # the likeliest first
    log_partitions: np.ndarray  # [patterns]
    marginals: np.ndarray | None  # [start, end, labels], among the trees of these patterns


def all_patterns(count: int) -> np.ndarray:
    return (np.arange(2**count)[:, None] >> np.arange(count)) & 1 == 1


def weighed(sentence: ScoredSentence, derivation: Derivation, extra: float = 0.0) -> Weighed:
    best, total = (
        sentence.log_weight(derivation, by_rule) + extra
        for by_rule in (sentence.layer.bests, sentence.layer.totals)
    )
    return Weighed(derivation, best, total)


def mix(
    sentence: ScoredSentence,
    coupled: Coupled,
    patterns: np.ndarray,
    wanted: Wanted,
    device: str | None,
) -> Mixture:
    """Among the trees that show one of `patterns` [patterns, spans]."""
    force = np.abs(coupled.strengths).sum() + _MARGIN
    trees: dict[tuple, Weighed] = {}
    log_partitions: list[float] = []
    marginals, so_far = None, -np.inf
    for first in range(0, len(patterns), _BATCH):
        batch = patterns[first : first + _BATCH]
        strengths = np.where(batch, force, -np.inf)
        forced = [sentence.biased(zip(coupled.spans, row, strict=True)) for row in strengths]
        for on, found in zip(batch, solve(forced, wanted, device), strict=True):
            extra = float(on[coupled.pairs].all(axis=1) @ coupled.strengths)
            spans = [span for span, is_on in zip(coupled.spans, on, strict=True) if is_on]
            for derivation in found.derivations:
                if _holds(sentence, derivation, spans):
                    trees[tuple(derivation)] = weighed(sentence, derivation, extra)
            log_partitions.append(weight := found.log_partition + extra - force * len(spans))
            if found.marginals is not None and weight > -np.inf:
                so_far = np.logaddexp(so_far, weight)
                share = np.exp(weight - so_far)
                earlier = 0.0 if marginals is None else (1 - share) * marginals
                marginals = earlier + share * found.marginals
    ranked = sorted(trees.values(), key=lambda tree: -tree.best)[: wanted.trees]
    return Mixture(ranked, np.array(log_partitions), marginals)


def _holds(sentence: ScoredSentence, derivation: Derivation, spans: Sequence[Span]) -> bool:
    units = {node[:3] for node in derivation}
    return all(
        any((symbol, start, end) in units for symbol in sentence.layer.symbols_of(label).tolist())
        for label, start, end in spans
    )

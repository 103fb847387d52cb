"""Couplings, one pattern of their constituents at a time.

Once it is settled which of the coupled constituents are on, the couplings are a constant and the
rest is a chart. A few constituents have few patterns, so a sum over them all is exact.
"""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from gramnet.chart.rules import Derivation
from gramnet.grammar.trees import Span
from gramnet.parser.boltzmann.layer import ScoredSentence
from gramnet.parser.boltzmann.part import Part
from gramnet.parser.boltzmann.preferences import Couplings
from gramnet.parser.sampling.exact import solve
from gramnet.parser.sampling.solution import Wanted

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


def nesting_patterns(spans: Sequence[Span], most: int) -> np.ndarray | None:
    """[patterns, spans]: all in which no two that are on cross. None if there are over `most`."""
    starts, ends = np.array([span[1:] for span in spans], dtype=int).reshape(-1, 2).T
    patterns = np.zeros((1, 0), dtype=np.bool_)
    for unit, (_, start, end) in enumerate(spans):
        before = (starts < start) & (start < ends) & (ends < end)
        after = (start < starts) & (starts < end) & (end < ends)
        with_room = patterns[~(patterns & (before | after)[:unit]).any(axis=1)]
        is_on = np.arange(len(patterns) + len(with_room)) >= len(patterns)
        patterns = np.column_stack([np.vstack([patterns, with_room]), is_on])
        if len(patterns) > most:
            return None
    return patterns


def weighed(sentence: ScoredSentence, derivation: Derivation, extra: float = 0.0) -> Weighed:
    best, total = (
        sentence.log_weight(derivation, by_rule) + extra
        for by_rule in (sentence.layer.bests, sentence.layer.totals)
    )
    return Weighed(derivation, best, total)


def in_whole(part: Part, trees: list[Weighed]) -> list[Weighed]:
    return [tree._replace(derivation=part.whole_derivation(tree.derivation)) for tree in trees]


def mix(
    sentence: ScoredSentence,
    coupled: Coupled,
    patterns: np.ndarray,
    wanted: Wanted,
    device: str | None,
) -> Mixture:
    """Among the trees that show one of `patterns` [patterns, spans]."""
    part = Part.supported_by([sentence])  # So many charts repay the work of finding it.
    charts = _PatternCharts(part.sentence(sentence), coupled, device)
    bounds, log_partitions = np.empty((2, len(patterns)))
    marginals, so_far = None, -np.inf
    for first in range(0, len(patterns), _BATCH):
        found = charts.solve(patterns[first : first + _BATCH], wanted._replace(trees=1))
        for number, (bound, weight, shares) in enumerate(found, first):
            bounds[number], log_partitions[number] = bound, weight
            if shares is not None and weight > -np.inf:
                so_far = np.logaddexp(so_far, weight)
                share = np.exp(weight - so_far)
                marginals = (0.0 if marginals is None else (1 - share) * marginals) + share * shares
    # Listing trees is slow, so only the patterns that could add a likelier one go on.
    waiting = np.argsort(-bounds, kind="stable")
    while wanted.trees > 1:
        listed = charts.likeliest(wanted.trees)
        least = listed[-1].best if len(listed) == wanted.trees else -np.inf
        if not len(waiting := waiting[bounds[waiting] > least]):
            break
        list(charts.solve(patterns[waiting[:_BATCH]], Wanted(wanted.trees)))
        waiting = waiting[_BATCH:]
    return Mixture(
        in_whole(part, charts.likeliest(wanted.trees)),
        log_partitions,
        None if marginals is None else part.whole_labels(marginals),
    )


class _PatternCharts:
    """A chart for each pattern, and the trees that they have found.

    A constituent is barred by a bias of -inf, and forced by a bias so large that the trees without
    it count for nothing. That bias is taken off the results again.
    """

    def __init__(self, sentence: ScoredSentence, coupled: Coupled, device: str | None) -> None:
        self._sentence, self._coupled, self._device = sentence, coupled, device
        self._force = np.abs(coupled.strengths).sum() + _MARGIN
        self._trees: dict[tuple, Weighed] = {}

    def solve(
        self, patterns: np.ndarray, wanted: Wanted
    ) -> Iterator[tuple[float, float, np.ndarray | None]]:
        """For each: a bound on its trees' log weights, its log partition and its marginals."""
        sentence, coupled, force = self._sentence, self._coupled, self._force
        strengths = np.where(patterns, force, -np.inf)
        forced = [sentence.biased(zip(coupled.spans, row, strict=True)) for row in strengths]
        for on, found in zip(patterns, solve(forced, wanted, self._device), strict=True):
            extra = float(on[coupled.pairs].all(axis=1) @ coupled.strengths)
            spans, bound = list(compress(coupled.spans, on)), -np.inf
            for derivation in found.derivations:
                tree = weighed(sentence, derivation, extra)
                if not (lacking := _lacking(sentence, derivation, spans)):
                    self._trees[tuple(derivation)] = tree
                bound = max(bound, tree.best - force * lacking)
            yield bound, found.log_partition + extra - force * len(spans), found.marginals

    def likeliest(self, count: int) -> list[Weighed]:
        return sorted(self._trees.values(), key=lambda tree: -tree.best)[:count]


def _lacking(sentence: ScoredSentence, derivation: Derivation, spans: Sequence[Span]) -> int:
    """How many of the constituents the tree doesn't hold."""
    units = {node[:3] for node in derivation}
    return sum(
        units.isdisjoint(
            (symbol, start, end) for symbol in sentence.layer.symbols_of(label).tolist()
        )
        for label, start, end in spans
    )

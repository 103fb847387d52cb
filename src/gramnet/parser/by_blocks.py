"""The `blocks` method: from scored sentences to results, exact wherever that is affordable."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gramnet.chart.rules import Derivation
from gramnet.grammar.trees import Span, Tree
from gramnet.parser.boltzmann.layer import ScoredSentence
from gramnet.parser.boltzmann.preferences import warn_of_absent
from gramnet.parser.request import Request
from gramnet.parser.results import Marginal, Parse, Reading, doubts, in_order
from gramnet.parser.sampling.agreement import widest_errors
from gramnet.parser.sampling.exact import solve
from gramnet.parser.sampling.patterns import Coupled, Weighed, mix, nesting_patterns, weighed
from gramnet.parser.sampling.settings import Sampling, rough
from gramnet.parser.sampling.solution import Solution, Wanted

MOST_SUMMED = 2048  # patterns, a chart each; the shortest sampling takes about as many charts
_LEAST_LISTED = 1e-12  # of a marginal

ReadTree = Callable[[Derivation], Tree]


def parse_by_blocks(
    sentences: Sequence[ScoredSentence],
    readers: Sequence[ReadTree],
    request: Request,
    sampling: Sampling,
) -> list[Parse | None]:
    """A result for each sentence, without its text; None for one that has no tree."""
    wanted = Wanted(request.trees, request.trees > 1, request.marginals)
    if request.biases or request.couplings:
        return [
            _with_preferences(sentence, read, wanted, request, sampling)
            for sentence, read in zip(sentences, readers, strict=True)
        ]
    solutions = solve(sentences, wanted, sampling.device)
    return [
        _exact(sentence, read, solution, request)
        for sentence, read, solution in zip(sentences, readers, solutions, strict=True)
    ]


def possible_spans(sentence: ScoredSentence, device: str | None) -> set[Span]:
    """The constituents that some tree of the sentence holds, however improbable it is."""
    ((_, _, marginals),) = solve([sentence.unweighted()], Wanted(0, marginals=True), device)
    assert marginals is not None
    labels = sentence.layer.labels
    return {(labels[label], start, end) for start, end, label in np.argwhere(marginals).tolist()}


def _with_preferences(
    sentence: ScoredSentence, read: ReadTree, wanted: Wanted, request: Request, sampling: Sampling
) -> Parse | None:
    sentence, device = sentence.biased(request.biases.items()), sampling.device
    if not (possible := possible_spans(sentence, device)):
        return None
    warn_of_absent(possible, request.biases, request.couplings)
    coupled = Coupled.of(
        {pair: j for pair, j in request.couplings.items() if j and possible.issuperset(pair)}
    )
    if (patterns := nesting_patterns(coupled.spans, MOST_SUMMED)) is not None:
        found = mix(sentence, coupled, patterns, wanted, device)
        total = np.logaddexp.reduce(found.log_partitions) if wanted.log_partition else math.nan
        return _result(sentence, read, found.trees, total, found.marginals, None, request)

    from gramnet.parser.sampling.posterior import sample_posterior  # torch is slow to import.

    sampling = sampling if request.marginals else rough(sampling)
    seed = int(request.generator().integers(2**63))
    trees, total, marginals, errors, converged = sample_posterior(
        sentence, coupled, wanted.trees, sampling, seed
    )
    errors = errors if converged else widest_errors(marginals)
    parse = _result(sentence, read, trees, total, marginals, errors, request)
    error = float(errors.max()) if request.trees > 1 else 0.0
    reason = doubts(converged, error, sampling.tolerance, request.marginals)
    return replace(parse, exact=False, converged=converged, reason=reason)


def _exact(
    sentence: ScoredSentence, read: ReadTree, solution: Solution, request: Request
) -> Parse | None:
    derivations, log_partition, marginals = solution
    trees = [weighed(sentence, derivation) for derivation in derivations]
    return (
        _result(sentence, read, trees, log_partition, marginals, None, request) if trees else None
    )


def _result(
    sentence: ScoredSentence,
    read: ReadTree,
    trees: list[Weighed],
    log_partition: float,
    marginals: np.ndarray | None,
    errors: np.ndarray | None,
    request: Request,
) -> Parse:
    parse = Parse("", "parsed", read(trees[0].derivation), 0.0 - trees[0].best, exact=True)
    if request.trees > 1:
        shares = (min(math.exp(tree.total - log_partition), 1.0) for tree in trees)
        readings = map(Reading, (read(tree.derivation) for tree in trees), shares)
        parse = replace(parse, readings=tuple(readings))
    if request.marginals:
        assert marginals is not None
        listed = (marginals >= _LEAST_LISTED).nonzero()
        starts, ends, labels = (column.tolist() for column in listed)
        shares_held = marginals[listed].round(13).clip(max=1).tolist()
        stated = [0.0] * len(starts) if errors is None else errors[listed].tolist()
        names = (sentence.layer.labels[label] for label in labels)
        rows = map(Marginal, names, starts, ends, shares_held, stated)
        parse = replace(parse, marginals=in_order(rows))
    return parse

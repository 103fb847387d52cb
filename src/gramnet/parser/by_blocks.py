"""The `blocks` method: from scored sentences to results, exact wherever that is affordable."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gramnet.chart.exact import PrunedLayer, Question, count_trees, possible_spans, solve
from gramnet.chart.rules import Derivation, ScoredSentence
from gramnet.grammar.trees import Tree
from gramnet.parser.chains import Sampling, loosened, sampling_caveat, widest_errors
from gramnet.parser.couplings import BlockSchedule, CouplingGraph, sum_patterns
from gramnet.parser.request import Request
from gramnet.parser.results import Marginal, Parse, Reading, sorted_marginals

MOST_SUMMED = 100_000  # patterns, whatever sampling would cost: all are listed at once
_LEAST_LISTED = 1e-12  # of a marginal

ReadTree = Callable[[Derivation], Tree]


def parse_by_blocks(
    sentences: Sequence[ScoredSentence],
    readers: Sequence[ReadTree],
    request: Request,
    sampling: Sampling,
) -> list[Parse | None]:
    """A result for each sentence, without its text; None for one that has no tree."""
    parses = _parses(sentences, readers, request, sampling)
    return with_reading_counts(parses, sentences, request, sampling) if request.listed else parses


def with_reading_counts(
    parses: list[Parse | None],
    sentences: Sequence[ScoredSentence],
    request: Request,
    sampling: Sampling,
) -> list[Parse | None]:
    """An exact list that came out shorter than was asked has them all. Otherwise a chart counts."""
    counts = {row: len(parse.readings) for row, parse in enumerate(parses) if parse and parse.tree}
    sure = {row for row, parse in enumerate(parses) if parse and parse.exact}
    rows = [row for row in counts if row not in sure or counts[row] == request.listed]
    counts |= zip(rows, count_trees([sentences[row] for row in rows], sampling.device), strict=True)
    return [p and replace(p, reading_count=counts.get(row)) for row, p in enumerate(parses)]


def _parses(
    sentences: Sequence[ScoredSentence],
    readers: Sequence[ReadTree],
    request: Request,
    sampling: Sampling,
) -> list[Parse | None]:
    question = Question(request.trees, request.listed > 0, request.marginals)
    if request.spans:
        return [
            _with_preferences(sentence, read, question, request, sampling)
            for sentence, read in zip(sentences, readers, strict=True)
        ]
    parses: list[Parse | None] = []
    solutions = solve(sentences, question, sampling.device)
    for sentence, read, (derivations, total, counts) in zip(
        sentences, readers, solutions, strict=True
    ):
        trees = dict.fromkeys(derivations, 0.0)
        shares = None if counts is None else sentence.layer.by_label(counts)
        parses.append(_result(sentence, read, request, trees, total, shares) if trees else None)
    return parses


def _with_preferences(
    whole: ScoredSentence, read: ReadTree, question: Question, request: Request, sampling: Sampling
) -> Parse | None:
    """Sum over the couplings' patterns, or sample them if that is estimated to cost less."""
    pruned, device = PrunedLayer([whole]), sampling.device
    sentence = pruned.sentences[0].biased(request.biases.items())
    if not (possible := possible_spans(sentence, device)):
        return None
    request.warn_of_absent(possible)
    graph = CouplingGraph(
        {pair: j for pair, j in request.couplings.items() if j and possible.issuperset(pair)}
    )

    def read_pruned(derivation: Derivation) -> Tree:
        return read(pruned.whole_derivation(derivation))

    sampling = sampling if request.marginals else loosened(sampling)
    affordable = min(BlockSchedule.of(sentence, graph, sampling).cost_in_patterns, MOST_SUMMED)
    if (patterns := graph.patterns(affordable)) is not None:
        trees, log_weights, counts = sum_patterns(sentence, graph, patterns, question, device)
        total = np.logaddexp.reduce(log_weights) if question.log_partition else math.nan
        shares = None if counts is None else sentence.layer.by_label(counts)
        return _result(sentence, read_pruned, request, trees, total, shares)

    # Imported here, since torch is slow to import.
    from gramnet.parser.block_sampler import sample_posterior, used_rules

    pruned = PrunedLayer([whole], pruned.rules[used_rules(sentence, device)])
    sentence = pruned.sentences[0].biased(request.biases.items())
    trees, total, shares, errors, converged = sample_posterior(sentence, graph, request, sampling)
    errors = errors if converged else widest_errors(shares)
    parse = _result(sentence, read_pruned, request, trees, total, shares, errors)
    error = float(errors.max()) if request.listed else 0.0
    reason = sampling_caveat(converged, error, sampling.tolerance, request.marginals)
    return replace(parse, exact=False, converged=converged, reason=reason)


def _result(
    sentence: ScoredSentence,
    read: ReadTree,
    request: Request,
    trees: dict[Derivation, float],
    log_partition: float,
    shares: np.ndarray | None,
    errors: np.ndarray | None = None,
) -> Parse:
    """`trees` are the likeliest first, each with what the couplings add to its log weight.

    The constituents' `shares`, and their `errors` if they are sampled, are [start, end, labels].
    """
    layer, (best, coupled) = sentence.layer, next(iter(trees.items()))
    energy = 0.0 - sentence.log_weight(best, layer.bests) - coupled
    readings, marginals = [], None
    for derivation, coupled in trees.items() if request.listed else ():
        log_share = sentence.log_weight(derivation, layer.totals) + coupled - log_partition
        readings.append(Reading(read(derivation), min(math.exp(log_share), 1.0)))
    if request.marginals and shares is not None:
        listed = (shares >= _LEAST_LISTED).nonzero()
        starts, ends, labels = (column.tolist() for column in listed)
        probabilities = shares[listed].round(13).clip(max=1).tolist()
        stated = [0.0] * len(starts) if errors is None else errors[listed].tolist()
        names = (layer.labels[label] for label in labels)
        marginals = sorted_marginals(map(Marginal, names, starts, ends, probabilities, stated))
    return Parse(
        "", "parsed", read(best), energy, marginals=marginals, readings=tuple(readings), exact=True
    )

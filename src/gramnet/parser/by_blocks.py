"""The `blocks` method: from scored sentences to results, exact wherever that is affordable.

A block is all of a tree's units, set at once by a chart. Without couplings this is chart parsing.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from gramnet.chart.exact import (
    PrunedLayer,
    Question,
    Solution,
    count_trees,
    possible_spans,
    solve,
    used_rules,
)
from gramnet.chart.rules import Derivation, Layer, ScoredSentence, Span
from gramnet.grammar.trees import Tree
from gramnet.parser.chains import BEST_MET, Sampling, loosened, sampling_caveat, widest_errors
from gramnet.parser.couplings import (
    BlockSchedule,
    Charts,
    Costs,
    CouplingGraph,
    SteerableMachine,
    TreeSearch,
    sum_patterns,
)
from gramnet.parser.request import Request
from gramnet.parser.results import Marginal, Parse, Reading, sorted_marginals

MOST_SUMMED = 100_000  # patterns, whatever sampling would cost: all are listed at once
_SEARCH_SHARE = 0.25  # of what sampling would cost: the search's budget, if sampling may follow
# In the units of `Costs`, for each word:
_READING_COST = 1_500  # a pattern's work outside its chart
_DRAW_COST = 80  # drawing one tree
_SWEEP_COST = 50_000  # starting a sweep's many small tensor ops

ReadTree = Callable[[Derivation], Tree]


class GrammarMachine(NamedTuple):
    """A written grammar's `SteerableMachine`."""

    sentence: ScoredSentence
    tree: ReadTree
    device: str | None

    @property
    def layer(self) -> Layer:
        return self.sentence.layer

    @property
    def costs(self) -> Costs:
        length, rules = len(self.sentence), self.layer.rules
        _, left, right = rules.table[~rules.is_unary].T
        pairs = np.unique(
            (left * rules.symbols + right)[rules.is_wide[left] & rules.is_wide[right]]
        )
        chart = length**3 * len(pairs) / 6 + length**2 * (len(rules.table) + rules.symbols)
        pattern = chart / 2 + length * _READING_COST  # The kernel is twice as quick.
        return Costs(pattern, chart + length * _DRAW_COST, length * _SWEEP_COST)

    def solve(
        self, spans: Sequence[Span], biases: np.ndarray, question: Question
    ) -> list[Solution]:
        biased = [self.sentence.biased(zip(spans, row, strict=True)) for row in biases.tolist()]
        return solve(biased, question, self.device)

    def charts(self, spans: Sequence[Span], device: str | None) -> Charts:
        from gramnet.parser.block_sampler import GrammarCharts  # torch is slow to import.

        return GrammarCharts(self.sentence, spans, device or "cpu")

    def weigh(self, request: Request, tolerance: float, best_gain: float) -> None:
        """No importance sampling, since a draw costs too much here: the caller sums or samples."""

    def log_weight(self, derivation: Derivation, by_rule: np.ndarray) -> float:
        return self.sentence.log_weight(derivation, by_rule)


def parse_by_blocks(
    sentences: Sequence[ScoredSentence],
    readers: Sequence[ReadTree],
    request: Request,
    sampling: Sampling,
) -> list[Parse | None]:
    """A result for each sentence, without its text; None for one that has no tree."""
    pairs = zip(sentences, readers, strict=True)
    machines = [GrammarMachine(sentence, read, sampling.device) for sentence, read in pairs]
    if request.spans:
        parses = [_pruned_and_steered(machine, request, sampling) for machine in machines]
    else:
        question = Question(request.trees, request.listed > 0, request.marginals)
        solutions = zip(machines, solve(sentences, question, sampling.device), strict=True)
        parses = [
            _result(machine, request, dict.fromkeys(trees, 0.0), total, shares) if trees else None
            for machine, (trees, total, shares) in solutions
        ]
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


def _pruned_and_steered(
    whole: GrammarMachine, request: Request, sampling: Sampling
) -> Parse | None:
    """Many charts may follow, and each is quicker without the rules that no tree uses."""
    sentence, device = whole.sentence, whole.device
    pruned = PrunedLayer([sentence], used_rules(sentence, device) if request.couplings else None)
    if not (possible := possible_spans(pruned.sentences[0], device)):
        return None
    machine = whole._replace(
        sentence=pruned.sentences[0].biased(request.biases.items()),
        tree=lambda derivation: whole.tree(pruned.whole_derivation(derivation)),
    )
    return steered_parse(machine, request.among(possible), sampling)


def steered_parse(machine: SteerableMachine, request: Request, sampling: Sampling) -> Parse:
    """Search for the likeliest trees. For their shares, sum over the couplings' patterns, or
    sample if that is estimated to cost less. Some tree must hold each coupled constituent.
    """
    graph, costs, rough = CouplingGraph(request.couplings), machine.costs, loosened(sampling)
    sampling = sampling if request.marginals else rough
    budget, affordable = (
        min(BlockSchedule.of(costs, graph, how).cost_in_patterns, MOST_SUMMED)
        for how in (rough, sampling)
    )
    patterns = graph.patterns(affordable)
    # The tree has a search of its own, so that among ties it doesn't depend on the readings.
    searches = [TreeSearch(machine, graph, count) for count in sorted({1, request.trees})]
    budget = _SEARCH_SHARE * budget if patterns is None else math.inf
    unfinished = [search for search in searches if not search.run(budget)]
    is_proved, posterior = searches[0] not in unfinished, None

    def found() -> dict[Derivation, float]:
        return dict(islice((searches[0].trees | searches[-1].trees).items(), request.trees))

    if is_proved and not request.listed:
        return _result(machine, request, found(), math.nan, None)
    if is_proved and (patterns is None or len(patterns) * costs.pattern > costs.weighing):
        posterior = machine.weigh(request, sampling.tolerance, next(iter(found().values())))
    if posterior is None and patterns is not None:
        log_weights, shares = sum_patterns(machine, graph, patterns, request.marginals)
        return _result(machine, request, found(), np.logaddexp.reduce(log_weights), shares)
    if posterior is None:
        from gramnet.parser.block_sampler import sample_posterior  # torch is slow to import.

        posterior, promising = sample_posterior(machine, graph, request, sampling)
        for search, pattern in product(unfinished, promising):
            search.look_into(pattern)
    total, shares, errors, converged = posterior
    errors = errors if converged else widest_errors(shares)
    parse = _result(machine, request, found(), total, shares, errors)
    error = float(errors.max()) if request.listed else 0.0
    caveat = sampling_caveat(converged, error, sampling.tolerance, request.marginals)
    standing = (caveat and "the tree is proved the likeliest") if is_proved else BEST_MET
    reason = "; ".join(filter(None, [caveat, standing]))
    return replace(parse, exact=False, converged=converged, reason=reason or None)


def _result(
    machine: SteerableMachine,
    request: Request,
    trees: dict[Derivation, float],
    log_partition: float,
    shares: np.ndarray | None,
    errors: np.ndarray | None = None,
) -> Parse:
    """`trees` are the likeliest first, each with what the couplings add to its log weight.

    The constituents' `shares`, and their `errors` if they are sampled, are [start, end, labels].
    """
    layer, (best, coupled) = machine.layer, next(iter(trees.items()))
    energy = 0.0 - machine.log_weight(best, layer.bests) - coupled
    readings, marginals = [], None
    for derivation, coupled in trees.items() if request.listed else ():
        log_share = machine.log_weight(derivation, layer.totals) + coupled - log_partition
        readings.append(Reading(machine.tree(derivation), math.exp(min(log_share, 0.0))))
    if request.marginals and shares is not None:
        listed = (shares >= request.least_marginal).nonzero()
        starts, ends, labels = (column.tolist() for column in listed)
        probabilities = shares[listed].round(13).clip(max=1).tolist()
        stated = [0.0] * len(starts) if errors is None else errors[listed].tolist()
        names = (layer.labels[label] for label in labels)
        marginals = sorted_marginals(map(Marginal, names, starts, ends, probabilities, stated))
    tree = machine.tree(best)
    return Parse("", "parsed", tree, energy, marginals=marginals, readings=(*readings,), exact=True)

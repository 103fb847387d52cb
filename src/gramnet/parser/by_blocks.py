"""The `blocks` method: from sentences to results, exact wherever that is affordable.

A block is all of a tree's units, set at once by a chart. Without couplings this is chart parsing.
With them, `steered_parse` chooses among the routes that `couplings.py` lists.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product

import numpy as np

from gramnet.chart.exact import PrunedLayer, Question, Solution, possible_spans, solve, used_rules
from gramnet.chart.rules import Derivation, Layer, ScoredSentence, Span
from gramnet.grammar.binary import BinaryGrammar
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
from gramnet.parser.request import Biases, Request
from gramnet.parser.results import Marginal, Parse, Reading, sorted_marginals

MOST_SUMMED = 100_000  # patterns, whatever sampling would cost, since all are held in memory
_SEARCH_SHARE = 0.25  # The search's budget, as a share of what sampling would cost.
# In the units of `Costs`, for each word:
_PATTERN_COST = 1_500  # a pattern's work outside its chart
_DRAW_COST = 80  # drawing one tree
_SWEEP_COST = 50_000  # starting a sweep's many small tensor ops


@dataclass(frozen=True)
class GrammarMachine(SteerableMachine):
    """One sentence's trees under a written grammar."""

    layer: Layer
    sentence: ScoredSentence
    read_tree: Callable[[Derivation], Tree]
    device: str | None

    def costs(self) -> Costs:
        length, rules = len(self.sentence), self.layer.rules
        _, left, right = rules.table[~rules.is_unary].T
        has_splits = rules.is_wide[left] & rules.is_wide[right]
        pairs = len(np.unique((left * rules.symbols + right)[has_splits]))
        chart = length**3 * pairs / 6 + length**2 * (len(rules.table) + rules.symbols)
        pattern = chart / 2 + length * _PATTERN_COST  # The kernel is twice as quick as tensor ops.
        return Costs(pattern, chart + length * _DRAW_COST, length * _SWEEP_COST)

    def solve(self, biases: Iterable[Biases], question: Question) -> list[Solution]:
        return solve(list(map(self.sentence.biased, biases)), question, self.device)

    def charts(self, spans: Sequence[Span], device: str | None) -> Charts:
        from gramnet.parser.block_sampler import GrammarCharts  # torch is slow to import.

        return GrammarCharts(self.sentence, spans, device or "cpu")

    def log_weight(self, derivation: Derivation, by_rule: np.ndarray) -> float:
        return self.sentence.log_weight(derivation, by_rule)

    def tree(self, derivation: Derivation) -> Tree:
        return self.read_tree(derivation)


def parse_by_blocks(
    grammar: BinaryGrammar, batch: Sequence[Sequence[str]], request: Request, sampling: Sampling
) -> list[Parse | None]:
    """A result for each list of words, without its text; None for one that has no tree."""
    if request.spans:
        return [_pruned_and_steered(grammar, words, request, sampling) for words in batch]
    machines = [
        GrammarMachine(grammar.layer, grammar.scored(words), partial(grammar.tree, words), None)
        for words in batch
    ]
    question = Question(request.trees_wanted, request.readings_listed > 0, request.marginals)
    solutions = solve([machine.sentence for machine in machines], question, sampling.device)
    return [
        _result(machine, request, dict.fromkeys(trees, 0.0), total, marginals) if trees else None
        for machine, (trees, total, marginals, _) in zip(machines, solutions, strict=True)
    ]


def _pruned_and_steered(
    grammar: BinaryGrammar, words: Sequence[str], request: Request, sampling: Sampling
) -> Parse | None:
    """Many charts may follow, and each is quicker without the rules that no tree uses."""
    sentence, device = grammar.scored(words), sampling.device
    pruned = PrunedLayer([sentence], used_rules(sentence, device) if request.couplings else None)
    if not (possible := possible_spans(pruned.sentences[0], device)):
        return None
    machine = GrammarMachine(
        pruned.layer,
        pruned.sentences[0].biased(request.biases),
        lambda derivation: grammar.tree(words, pruned.whole_derivation(derivation)),
        device,
    )
    return steered_parse(machine, request.among(possible), sampling)


def steered_parse(machine: SteerableMachine, request: Request, sampling: Sampling) -> Parse:
    """Search for the likeliest trees, then find their shares by the cheapest route.

    Some tree must hold each coupled constituent.
    """
    graph, costs, rough = CouplingGraph(request.couplings), machine.costs(), loosened(sampling)
    sampling = sampling if request.marginals else rough

    def cost_in_patterns(sampling: Sampling) -> float:
        return min(BlockSchedule.of(costs, graph, sampling).cost_in_patterns, MOST_SUMMED)

    patterns = graph.patterns(most=cost_in_patterns(sampling))  # None if sampling costs less
    budget = _SEARCH_SHARE * cost_in_patterns(rough) if patterns is None else math.inf
    # The best tree has a search of its own, so that among ties it doesn't depend on the readings.
    searches = [TreeSearch(machine, graph, count) for count in sorted({1, request.trees_wanted})]
    unfinished = [search for search in searches if not search.run(budget)]
    is_proved, posterior = searches[0] not in unfinished, None

    def found() -> dict[Derivation, float]:
        return dict(islice((searches[0].trees | searches[-1].trees).items(), request.trees_wanted))

    if is_proved and not request.readings_listed:
        return _result(machine, request, found(), math.nan, None)
    if is_proved and (patterns is None or len(patterns) * costs.pattern > costs.weighing):
        posterior = machine.weigh(request, sampling.tolerance, next(iter(found().values())))
    if posterior is None and patterns is not None:
        log_weights, marginals = sum_patterns(machine, graph, patterns, request.marginals)
        return _result(machine, request, found(), np.logaddexp.reduce(log_weights), marginals)
    if posterior is None:
        from gramnet.parser.block_sampler import sample_posterior  # torch is slow to import.

        posterior, promising = sample_posterior(machine, graph, request, sampling)
        for search, pattern in product(unfinished, promising):
            search.look_into(pattern)
    total, marginals, errors, converged = posterior
    errors = errors if converged else widest_errors(marginals)
    parse = _result(machine, request, found(), total, marginals, errors)
    error = float(errors.max()) if request.readings_listed else 0.0
    caveat = sampling_caveat(converged, error, sampling.tolerance, request.marginals)
    about_the_tree = (caveat and "the tree is proved the likeliest") if is_proved else BEST_MET
    reason = "; ".join(filter(None, [caveat, about_the_tree]))
    return replace(parse, exact=False, converged=converged, reason=reason or None)


def _result(
    machine: SteerableMachine,
    request: Request,
    trees: dict[Derivation, float],
    log_partition: float,
    marginals: np.ndarray | None,
    errors: np.ndarray | None = None,
) -> Parse:
    """`trees` are the likeliest first, each with what the couplings add to its log weight.

    The `marginals`, and their `errors` if they are sampled, are [start, end, labels].
    """
    layer, (best, coupled) = machine.layer, next(iter(trees.items()))
    energy = 0.0 - machine.log_weight(best, layer.bests) - coupled  # The 0.0 avoids -0.0.
    readings, rows = [], None
    for derivation, coupled in trees.items() if request.readings_listed else ():
        log_share = machine.log_weight(derivation, layer.totals) + coupled - log_partition
        readings.append(Reading(machine.tree(derivation), math.exp(min(log_share, 0.0))))
    if request.marginals and marginals is not None:
        listed = (marginals >= request.least_marginal).nonzero()
        starts, ends, labels = (column.tolist() for column in listed)
        probabilities = marginals[listed].round(13).clip(max=1).tolist()
        stated = [0.0] * len(starts) if errors is None else errors[listed].tolist()
        names = (layer.labels[label] for label in labels)
        rows = sorted_marginals(map(Marginal, names, starts, ends, probabilities, stated))
    tree = machine.tree(best)
    return Parse("", "parsed", tree, energy, marginals=rows, readings=(*readings,), exact=True)

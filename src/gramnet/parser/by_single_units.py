"""The `tempering` and `annealing` methods: the paper's machine, which flips one unit at a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gramnet.grammar.binary import BinaryGrammar
from gramnet.grammar.chart import length_chart, word_chart
from gramnet.grammar.trees import Tree
from gramnet.parser.boltzmann.decoding import read_tree
from gramnet.parser.boltzmann.exact_weights import Problem, clamp_sentence, exact_machine
from gramnet.parser.boltzmann.machine import Machine
from gramnet.parser.boltzmann.network import MAX_UNITS, Network, TooLargeError, build_network
from gramnet.parser.boltzmann.written_layer import WrittenLayer
from gramnet.parser.by_blocks import possible_spans
from gramnet.parser.request import Request
from gramnet.parser.results import Marginal, Parse, Reading, doubts, in_order
from gramnet.parser.sampling.agreement import widest_errors
from gramnet.parser.sampling.search import find_trees
from gramnet.parser.sampling.settings import Sampling, rough
from gramnet.parser.sampling.time_averages import TimeAverages, average_over_time
from gramnet.plurals import counted


class Networks:
    """A grammar's networks: one for each length, which is kept, or a pruned one a sentence."""

    def __init__(self, grammar: BinaryGrammar, prune: bool) -> None:
        self._grammar, self.prune = grammar, prune
        self._by_length: dict[int, tuple[Network, Machine] | None] = {}

    def problem(self, words: Sequence[str]) -> Problem | None:
        """None if the network would have no root."""
        if self.prune:
            compiled = self._compile(word_chart(self._grammar, words))
        else:
            compiled = self._of_length(len(words))
        return None if compiled is None else clamp_sentence(*compiled, words)

    def _of_length(self, length: int) -> tuple[Network, Machine] | None:
        if length not in self._by_length:
            if sum(kept[0].size for kept in self._by_length.values() if kept) > MAX_UNITS:
                self._by_length.clear()
            try:
                self._by_length[length] = self._compile(length_chart(self._grammar, length))
            except TooLargeError as error:
                hint = "--prune (prune=True) builds only the units that the words support"
                raise TooLargeError(f"{error}; {hint}") from None
        return self._by_length[length]

    def _compile(self, chart: np.ndarray) -> tuple[Network, Machine] | None:
        if not chart[-1, 0, self._grammar.start]:
            return None
        network = build_network(self._grammar, chart)
        return network, exact_machine(network)


def parse_by_single_units(
    problems: Sequence[Problem],
    written: WrittenLayer,
    request: Request,
    sampling: Sampling,
    pruned: bool,
) -> list[Parse]:
    """A result for each problem, without its text."""
    rng = request.generator()
    advice = (
        "though the pruning chart shows that there is one; try more --sweeps, or --method blocks"
        if pruned
        else "which doesn't prove that there is none; --method blocks or --prune would tell"
    )
    reason = f"no tree in {counted(sampling.sweeps, 'sweep')}, {advice}"
    not_found = Parse("", "not_found", reason=reason)
    return [
        not_found
        if state is None
        else _from_first_tree(problem, state, written, request, sampling, rng)
        for problem, state in zip(problems, find_trees(problems, sampling, rng), strict=True)
    ]


def _from_first_tree(
    problem: Problem,
    state: np.ndarray,
    written: WrittenLayer,
    request: Request,
    sampling: Sampling,
    rng: np.random.Generator,
) -> Parse:
    """Sample further if shares or weights matter: the search took no notice of them."""
    if request.trees == 1 and not problem.is_weighted:
        return Parse("", "parsed", _tree(problem, on := state.nonzero()[0]), _energy(problem, on))
    sampling = sampling if request.marginals else rough(sampling)
    found = average_over_time(problem, state, sampling, rng)
    met = sorted((_energy(problem, np.array(on, dtype=int)), on) for on in found.shares)
    readings = tuple(
        Reading(_tree(problem, on), found.shares[on]) for _, on in met[: request.trees]
    )
    parse = Parse("", "parsed", readings[0].tree, met[0][0])
    remarks = ["the best tree met: a likelier tree may exist"] * problem.is_weighted
    if request.trees > 1:
        marginals, converged, doubt = _checked_marginals(problem, found, written, request, sampling)
        listed = marginals if request.marginals else None
        parse = replace(parse, marginals=listed, readings=readings, converged=converged)
        remarks += [doubt] if doubt else []
    return replace(parse, reason="; ".join(remarks) or None)


def _checked_marginals(
    problem: Problem,
    found: TimeAverages,
    written: WrittenLayer,
    request: Request,
    sampling: Sampling,
) -> tuple[tuple[Marginal, ...], bool, str | None]:
    """The marginals, whether they converged, and what is in doubt.

    No chain can show what none reached, so the chart lists what there was to reach.
    """
    reached = {span for span, (share, _) in found.marginals.items() if share > 0}
    missed = possible_spans(written.scored(problem.words), sampling.device) - reached
    rows = found.marginals | dict.fromkeys(missed, (0.0, 0.0))
    if not (converged := found.converged and not missed):
        rows = {span: (share, float(widest_errors(share))) for span, (share, _) in rows.items()}
    largest = max(error for _, error in rows.values())
    doubt = doubts(converged, largest, sampling.tolerance, request.marginals)
    if missed:
        doubt = f"not converged: no chain reached {len(missed):,} of the possible constituents"
    return in_order(Marginal(*span, *row) for span, row in rows.items()), converged, doubt


def _tree(problem: Problem, on: Sequence[int] | np.ndarray) -> Tree:
    return read_tree(problem.network, problem.words, problem.units[np.asarray(on, dtype=int)])


def _energy(problem: Problem, on: np.ndarray) -> float:
    """That of the tree shown. The machine weighs it together with its variants."""
    network, state = problem.network, np.zeros(problem.machine.size, dtype=np.int8)
    state[on] = 1
    binders = problem.units[on] - len(network.nodes)
    used = network.binders[binders[binders >= 0], 3]
    variants = (network.grammar.totals[used] - network.grammar.bests[used]).sum()
    return problem.machine.cost(state) + float(variants)

"""From the search's first tree to the result that users see."""

from dataclasses import replace

import numpy as np

from gramnet.boltzmann.decoding import read_tree
from gramnet.boltzmann.exact_weights import Problem
from gramnet.grammar.trees import Tree
from gramnet.parsing.results import Marginal, Parse, Reading
from gramnet.sampling.search import Sampling

_MAX_READINGS = 20
# Enough to tell the likely readings from the rest.
_ROUGH_TOLERANCE = 0.02
_ROUGH_SWEEPS = 20_000


def rough(sampling: Sampling) -> Sampling:
    return replace(sampling, sweeps=min(sampling.sweeps, _ROUGH_SWEEPS), tolerance=_ROUGH_TOLERANCE)


def not_found(sampling: Sampling, pruned: bool) -> Parse:
    advice = (
        "though the pruning chart shows that there is one; try more --sweeps"
        if pruned
        else "which doesn't prove that there is none; --prune would tell"
    )
    return Parse("", "not_found", reason=f"no tree in {sampling.sweeps:,} sweeps, {advice}")


def outcome(
    problem: Problem,
    state: np.ndarray,
    marginals: bool,
    readings: bool,
    sampling: Sampling,
    rng: np.random.Generator,
) -> Parse:
    """Sample on where the trees' weights matter: the search took no notice of them."""
    machine = problem.machine
    parse = Parse("", "parsed", _tree(problem, state.nonzero()[0]), machine.cost(state))
    if not (marginals or readings or problem.is_weighted):
        return parse
    from gramnet.sampling.posterior import sample_posterior  # SciPy is slow to import.

    sampling = sampling if marginals else rough(sampling)
    posterior = sample_posterior(problem, state, sampling, rng)
    likeliest = np.isin(np.arange(machine.size), posterior.trees[0])
    if (energy := machine.cost(likeliest)) < machine.cost(state) - 1e-9:
        parse = replace(parse, tree=_tree(problem, likeliest.nonzero()[0]), energy=energy)
    if posterior.error > sampling.tolerance:
        parse = replace(parse, reason=_doubt(posterior.error, marginals, readings))
    readings_met = zip(posterior.trees[:_MAX_READINGS], posterior.shares.tolist(), strict=False)
    spans = sorted(posterior.marginals, key=lambda span: (span[1], -span[2], span[0]))
    return replace(
        parse,
        marginals=tuple(Marginal(*span, *posterior.marginals[span]) for span in spans),
        readings=tuple(Reading(_tree(problem, np.array(on)), share) for on, share in readings_met),
    )


def _doubt(error: float, marginals: bool, readings: bool) -> str:
    if marginals:
        return f"the marginals' error is still up to {error:.3f}; --prune and more --sweeps help"
    doubt = "the readings were sampled only roughly" if readings else "a likelier tree may exist"
    return f"{doubt}; --marginals samples for longer"


def _tree(problem: Problem, on: np.ndarray) -> Tree:
    tree = read_tree(problem.network, problem.words, problem.units[on])
    assert tree is not None  # Every state of zero penalty is a tree.
    return tree

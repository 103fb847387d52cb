"""From the search's first tree to the result that users see."""

from dataclasses import replace

import numpy as np

from gramnet.boltzmann.decoding import read_tree
from gramnet.boltzmann.exact_weights import Problem
from gramnet.boltzmann.results import Marginal, Parse, Reading
from gramnet.boltzmann.search import Sampling
from gramnet.grammar.trees import Tree

_MAX_READINGS = 20
# Enough to tell the likely readings from the rest.
_ROUGH_TOLERANCE = 0.02
_ROUGH_SWEEPS = 20_000


def outcome(
    problem: Problem,
    state: np.ndarray | None,
    marginals: bool,
    readings: bool,
    sampling: Sampling,
    rng: np.random.Generator,
) -> Parse:
    """Sample on where the trees' weights matter: the search took no notice of them."""
    machine, sentence = problem.machine, " ".join(problem.words)
    if state is None:
        reason = f"no tree in {sampling.sweeps:,} sweeps, which doesn't prove that there is none"
        return Parse(sentence, "not_found", reason=reason)
    parse = Parse(sentence, "parsed", _tree(problem, state.nonzero()[0]), machine.cost(state))
    if not (marginals or readings or problem.is_weighted):
        return parse
    from gramnet.boltzmann.posterior import sample_posterior  # SciPy is slow to import.

    if not marginals:
        sweeps = min(sampling.sweeps, _ROUGH_SWEEPS)
        sampling = replace(sampling, sweeps=sweeps, tolerance=_ROUGH_TOLERANCE)
    posterior = sample_posterior(problem, state, sampling, rng)
    likeliest = np.isin(np.arange(machine.size), posterior.trees[0])
    if (energy := machine.cost(likeliest)) < machine.cost(state) - 1e-9:
        parse = replace(parse, tree=_tree(problem, likeliest.nonzero()[0]), energy=energy)
    if posterior.error > sampling.tolerance:
        parse = replace(parse, reason=f"the sweeps ran out at an error of {posterior.error:.3f}")
    readings_met = zip(posterior.trees[:_MAX_READINGS], posterior.shares.tolist(), strict=False)
    spans = sorted(posterior.marginals, key=lambda span: (span[1], -span[2], span[0]))
    return replace(
        parse,
        marginals=tuple(Marginal(*span, *posterior.marginals[span]) for span in spans),
        readings=tuple(Reading(_tree(problem, np.array(on)), share) for on, share in readings_met),
    )


def _tree(problem: Problem, on: np.ndarray) -> Tree:
    tree = read_tree(problem.network, problem.words, problem.units[on])
    assert tree is not None  # Every state of zero penalty is a tree.
    return tree

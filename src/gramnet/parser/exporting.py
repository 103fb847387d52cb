"""A sentence's machine for export, so stiff that its lowest state is the likeliest tree."""

from functools import partial

from gramnet.parser.boltzmann.exact_weights import Problem
from gramnet.parser.boltzmann.preferences import strength_held
from gramnet.parser.boltzmann.spins import SpinNetwork, spin_network
from gramnet.parser.boltzmann.written_layer import WrittenLayer
from gramnet.parser.by_blocks import parse_by_blocks
from gramnet.parser.request import Request
from gramnet.parser.sampling.search import holding_stiffness
from gramnet.parser.sampling.settings import Sampling


def exported(problem: Problem, written: WrittenLayer, request: Request) -> SpinNetwork:
    stiffness = holding_stiffness(problem)
    if problem.is_weighted and (cost := _cost_of_a_tree(problem, written, request)) is not None:
        machine = problem.machine  # One defect must cost more than it could ever save.
        stiffness += cost - machine.bias.clip(max=0).sum() - machine.couplings.clip(max=0).sum()
    return spin_network(problem, stiffness)


def _cost_of_a_tree(problem: Problem, written: WrittenLayer, request: Request) -> float | None:
    """At least that of the likeliest, from the chart. None if the sentence has no tree."""
    words = problem.words
    (parse,) = parse_by_blocks(
        [written.scored(words)], [partial(written.tree, words)], Request.of(), Sampling()
    )
    if parse is None:
        return None
    assert parse.tree is not None and parse.energy is not None
    return parse.energy - strength_held(set(parse.tree.spans()), request.biases, request.couplings)

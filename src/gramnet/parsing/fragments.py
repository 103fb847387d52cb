"""What the machine makes of a sentence that has no parse."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from gramnet.boltzmann.decoding import read_subtrees
from gramnet.boltzmann.exact_weights import Problem
from gramnet.grammar.trees import Tree
from gramnet.sampling.search import Sampling, search_rounds

_ROUNDS = 100


class Fragment(NamedTuple):
    start: int
    end: int
    tree: Tree | str  # a bare word if it has no category of its own


class Diagnosis(NamedTuple):
    fragments: tuple[Fragment, ...]  # the fewest that the sampler covered the sentence with
    faults: tuple[str, ...]  # the constraints that they leave unmet


def diagnose(problem: Problem, sampling: Sampling, rng: np.random.Generator) -> Diagnosis:
    rounds = islice(search_rounds([problem], sampling, rng, until_tree=False), _ROUNDS)
    # Helper symbols join what no rule of the user's joins, so the penalty alone can't choose.
    states = (record.state[record.penalty.argmin()] for (record,) in rounds)
    fragments = min((_cover(problem, state) for state in states), key=len)
    return Diagnosis(fragments, _faults(problem, fragments))


def _cover(problem: Problem, state: np.ndarray) -> tuple[Fragment, ...]:
    words, network = problem.words, problem.network
    longest = [Fragment(start, start + 1, word) for start, word in enumerate(words)]
    # Parents come after their children, so the last subtree at each start is the largest.
    for node, nodes in read_subtrees(network, words, problem.units[state == 1]).items():
        symbol, start, end = network.nodes[node].tolist()
        if network.grammar.labels[symbol] is not None:
            longest[start] = Fragment(start, end, nodes[0])
    cover = [longest[0]]
    while cover[-1].end < len(words):
        cover.append(longest[cover[-1].end])
    return tuple(cover)


def _faults(problem: Problem, fragments: Sequence[Fragment]) -> tuple[str, ...]:
    grammar = problem.network.grammar
    root = f"{grammar.names[grammar.start]}[0:{len(problem.words)}]"
    names = [
        f"{tree.label}[{start}:{end}]" if isinstance(tree, Tree) else f"{tree!r}[{start}:{end}]"
        for start, end, tree in fragments
    ]
    if names == [root]:
        return ()
    return (f"nothing expands {root}", *(f"nothing uses {name}" for name in names))

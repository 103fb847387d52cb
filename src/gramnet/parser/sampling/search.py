"""Looking for one tree by flipping single units."""

import math
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np

from gramnet.parser.boltzmann.exact_weights import Problem
from gramnet.parser.boltzmann.machine import Machine
from gramnet.parser.sampling.record import Record
from gramnet.parser.sampling.schedules import Annealing, Ladder, anneal, record_annealing, temper
from gramnet.parser.sampling.settings import Sampling
from gramnet.parser.sampling.single_units import all_off, make_sampler

_RUNGS = 4
_SIDES = (None, "right", "left")  # the end of the sentence that is pulled, in each attempt in turn
_PULL = 0.8  # taken off a fragment's price for each word that it holds
_WATCHED_TEMPERATURES = np.array([[6.0, 4.0, 3.5, 3.0, 2.5, 2.0, 1.5, 1.0, 0.5]])
_WATCHED_SWEEPS = 2000
_TENSOR_CHAINS = 8  # A batch costs a device little more than one chain.


def search_ladder(problems: Sequence[Problem]) -> Ladder:
    """A loose fragment's price runs from where trees melt to where they last.

    A tree of n words can break in about n places, so it lasts once that price passes log n.
    """
    coldest = np.array([math.log(len(problem.words) + 2) + 0.5 for problem in problems])
    prices = 1.5 + np.outer(coldest - 1.5, np.arange(_RUNGS) / (_RUNGS - 1))
    tilts = np.array([[problem.tilt] for problem in problems])
    return Ladder(prices + tilts, np.ones_like(prices))


def holding_stiffness(problem: Problem) -> float:
    """That of the search's coldest rung, at which a tree lasts."""
    return float(search_ladder([problem]).stiffness[0, -1])


def _search_rounds(
    problems: Sequence[Problem], sampling: Sampling, rng: np.random.Generator
) -> Iterator[list[Record]]:
    """Run the unweighted machines until the budget is spent, starting afresh now and then."""
    # Long enough to be worth the kernel's first pass over all the units.
    spell = 400 + max(problem.machine.size for problem in problems) // 20
    chains, sweeps = (1, spell) if sampling.device is None else (_TENSOR_CHAINS, 50)
    sweeps = min(sweeps, sampling.sweeps)

    def attempts() -> Iterator[list[Record]]:
        for attempt in count():
            turn, side = divmod(attempt, len(_SIDES))
            machines, ladder = _pulled(problems, _SIDES[side])
            states = all_off(machines, chains * _RUNGS)
            sampler = make_sampler(machines, states, rng, sampling.device)
            if sampling.method == "annealing":
                rounds = anneal(sampler, ladder, chains * _RUNGS, sweeps, until_tree=True)
            else:
                rounds = (
                    r for r, _ in temper(sampler, ladder, chains, sweeps, rng, until_tree=True)
                )
            yield from islice(rounds, (turn + 1) * _RUNGS * spell // sweeps)

    return islice(attempts(), sampling.sweeps // sweeps)


def _pulled(problems: Sequence[Problem], side: str | None) -> tuple[list[Machine], Ladder]:
    """Make a fragment at that end of the sentence cheaper, the more words it holds.

    A deep one-sided tree must grow word by word from one end, while the other words stay loose.
    Without the pull, they bind into fragments that lead nowhere.
    """
    ladder = search_ladder(problems)
    if side is None:
        return [problem.tilted(problem.unweighted()) for problem in problems], ladder
    machines = []
    for problem, stiffness in zip(problems, ladder.stiffness, strict=True):
        _, starts, ends = problem.network.nodes.T
        touching = starts == 0 if side == "left" else ends == len(problem.words)
        extra = _PULL * len(problem.words) / 2  # or the discounts would pay for guesses
        stiffness += extra
        machine = problem.tilted(problem.unweighted(), extra)
        machines.append(problem.discounted(machine, _PULL * (ends - starts) * touching))
    return machines, ladder


def find_trees(
    problems: Sequence[Problem], sampling: Sampling, rng: np.random.Generator
) -> list[np.ndarray | None]:
    """For each problem, the first state of zero penalty, or None if the budget runs out."""
    found: list[np.ndarray | None] = [None] * len(problems)
    for records in _search_rounds(problems, sampling, rng):
        for number, record in enumerate(records):
            if found[number] is None and record.tree_time.any():
                found[number] = record.tree[record.tree_time.argmax()]
        if all(state is not None for state in found):
            break
    return found


def watch_annealing(problem: Problem, sampling: Sampling, rng: np.random.Generator) -> Annealing:
    """Cool the search's machine, at its coldest stiffness, from where the words are all loose."""
    # The tilt must hold at the hottest temperature too.
    extra = (_WATCHED_TEMPERATURES.max() - 1) * problem.tilt
    stiffness = holding_stiffness(problem) + extra
    ladder = Ladder(np.full_like(_WATCHED_TEMPERATURES, stiffness), _WATCHED_TEMPERATURES)
    machine = problem.tilted(problem.unweighted(), extra)
    averages = record_annealing(machine, ladder, _WATCHED_SWEEPS, rng, sampling.device)
    return Annealing(problem.unit_names(), ladder.temperature[0].copy(), *averages)

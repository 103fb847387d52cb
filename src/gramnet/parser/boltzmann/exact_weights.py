"""The default weights, whose zero-penalty states are exactly the parse trees.

Each constraint's residual is demand minus supply:

    a main unit is expanded once if it is on    x - sum of the binders that expand it
    and is used once, except the root           sum of the binders that use it - x
    each word is used once                      sum of the binders that use its input group - 1

A binder costs -log p(rule), so at temperature 1 the trees come up by their probability.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gramnet.chart.rules import NONE
from gramnet.parser.boltzmann.machine import FREE, Machine
from gramnet.parser.boltzmann.network import ROOT, Network


@dataclass(frozen=True, eq=False)
class Problem:
    """A network with a sentence clamped on its input groups."""

    network: Network
    words: tuple[str, ...]
    units: np.ndarray  # the network's number for each unit of the machine
    machine: Machine

    @cached_property
    def tilt(self) -> float:
        """What an unmet demand costs above the stiffness, and an unused supply below it.

        There are many ways to guess at a constituent from above, and few to build one from the
        words. A price that outweighs their number keeps the guesses from flooding the network.
        """
        return 0.5 * math.log(self.machine.size + 1) + 2.0

    def tilted(self, machine: Machine, extra: float = 0.0) -> Machine:
        potentials = np.full(len(machine.offsets), self.tilt + extra)
        potentials[ROOT] *= -1  # The root's demand is always there, and no guess.
        return machine.shifted(potentials)

    def discounted(self, machine: Machine, discounts: np.ndarray) -> Machine:
        """Take each node's discount off its price as a loose fragment. No tree's cost changes."""
        return machine.shifted(np.concatenate([discounts, discounts, np.zeros(len(self.words))]))

    @property
    def is_weighted(self) -> bool:
        return bool(self.machine.bias.any() or self.machine.couplings.any())

    def unit_names(self) -> tuple[str, ...]:
        return tuple(map(self.network.unit_name, self.units.tolist()))

    def unweighted(self) -> Machine:
        """The machine that holds all trees equal: rare rules don't hinder a search there."""
        machine = self.machine
        return Machine(machine.constraints, machine.signs, machine.offsets, np.zeros(machine.size))


def clamp_sentence(network: Network, machine: Machine, words: Sequence[str]) -> Problem:
    """Hold the root and the words' categories on, and the other input units off.

    A binder can't use an input unit that is off, and pays for the word of one that is on.
    """
    lexicon = network.grammar.lexicon
    inputs = np.flatnonzero(network.is_input)
    word_costs = np.zeros(len(network.nodes) + 1)  # The last is that of a missing right child.
    entries = [lexicon.get(word, {}) for word in words]
    word_costs[inputs] = [-entries[at].get(symbol, -math.inf) for _, symbol, at in network.inputs]
    costs = word_costs[network.binders[:, 1]] + word_costs[network.binders[:, 2]]
    blocked = np.isinf(costs)
    values = np.full(network.size, FREE, dtype=np.int8)
    values[ROOT] = 1
    values[inputs] = np.isfinite(word_costs[inputs])
    values[len(network.nodes) :][blocked] = 0
    bias = machine.bias.copy()
    bias[len(network.nodes) :] += np.where(blocked, 0.0, costs)
    free = np.flatnonzero(values == FREE)
    return Problem(network, tuple(words), free, replace(machine, bias=bias).clamped(values))


def exact_machine(network: Network) -> Machine:
    """Constraint n expands node n, constraint nodes + n uses it, and the words' come last."""
    count = len(network.nodes)
    nodes = np.arange(count)
    use = np.where(network.is_input, 2 * count + network.nodes[:, 1], count + nodes)
    parent, left, right, production = network.binders.T
    constraints = np.zeros((network.size, 3), dtype=np.int32)
    signs = np.zeros_like(constraints)
    constraints[:count, 0], signs[:count, 0] = nodes, 1
    constraints[:count, 1], signs[:count, 1] = use, -1
    signs[ROOT, 1] = 0
    signs[:count][network.is_input] = 0
    constraints[count:] = np.column_stack([parent, use[left], use[right]])
    signs[count:, 0], signs[count:, 1], signs[count:, 2] = -1, 1, right != NONE
    offsets = np.repeat(np.array([0, -1], dtype=np.int32), [2 * count, network.length])
    bias = np.concatenate([np.zeros(count), -network.grammar.totals[production]])
    return Machine(constraints, signs, offsets, bias)

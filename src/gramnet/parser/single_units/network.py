"""A parsing network: its layout (the paper's section 2.1), its weights, and a sentence on it.

A *node* is a symbol over a span: an input unit if the symbol is an input symbol, else a main unit.
A *binder* applies one rule at one split. Units are numbered nodes first, then binders.

The states of zero penalty are exactly the parse trees. Each constraint's residual is demand minus
supply:

    a main unit is expanded once if it is on    x - sum of the binders that expand it
    and is used once, except the root           sum of the binders that use it - x
    each word is used once                      sum of the binders that use its input group - 1

A binder costs -log p(rule), so at temperature 1 the trees come up by their probability.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from gramnet.chart.rules import NONE, Node, Span
from gramnet.errors import InputError
from gramnet.grammar.binary import BinaryGrammar
from gramnet.grammar.trees import Tree
from gramnet.kernels import kernel
from gramnet.parser.request import Request
from gramnet.parser.single_units.machine import FREE, BoltzmannMachine
from gramnet.phrasing import counted

MAX_UNITS = 2_000_000
ROOT = 0  # the node of the start symbol over all the words


class ParsingNetwork:
    """The constituents of a `chart` that the root can reach, and the binders between them.

    The chart is from `derivable_spans`. That of a length gives the network for all sentences of
    that length, and that of some words gives a pruned one.
    """

    def __init__(self, grammar: BinaryGrammar, chart: np.ndarray) -> None:
        self.grammar, self.length, rules = grammar, len(chart) - 1, grammar.rules
        # Only the pages of these that get written take memory.
        numbers = np.zeros((len(chart), self.length, rules.symbols), dtype=np.int32)
        nodes = np.empty((MAX_UNITS + 3, 3), dtype=np.int32)
        binders = np.empty((MAX_UNITS + 1, 4), dtype=np.int32)
        node_count, binder_count = _lay_out(
            chart, rules.table, *rules.by_parent, rules.start, numbers, nodes, binders
        )
        self.size = node_count + binder_count
        if self.size > MAX_UNITS:
            hint = "; --prune (prune=True) builds only the units that the words support"
            raise InputError(
                f"the network for {counted(self.length, 'word')} would pass the limit of "
                f"{MAX_UNITS:,} units{hint * (chart.shape[1] == 1)}"
            )
        self.nodes = nodes[:node_count].copy()  # [nodes, 3]: symbol, start, end
        # [binders, 4]: the parent node, the left node, the right node or NONE, and the rule
        self.binders = binders[:binder_count].copy()
        self.is_input = grammar.is_input[self.nodes[:, 0]]
        inputs = np.flatnonzero(self.is_input)
        # [input units, 3]: the node, the symbol and the position
        self.inputs = np.column_stack([inputs, self.nodes[inputs, :2]])

    @cached_property
    def machine(self) -> BoltzmannMachine:
        """Constraint n expands node n, constraint nodes + n uses it, and the words' come last."""
        count = len(self.nodes)
        nodes = np.arange(count)
        use = np.where(self.is_input, 2 * count + self.nodes[:, 1], count + nodes)
        parent, left, right, rule = self.binders.T
        constraints, signs = np.zeros((2, self.size, 3), dtype=np.int32)
        constraints[:count, 0], signs[:count, 0] = nodes, 1
        constraints[:count, 1], signs[:count, 1] = use, -1
        signs[ROOT, 1] = 0
        signs[:count][self.is_input] = 0
        constraints[count:] = np.column_stack([parent, use[left], use[right]])
        signs[count:, 0], signs[count:, 1], signs[count:, 2] = -1, 1, right != NONE
        offsets = np.repeat(np.array([0, -1], dtype=np.int32), [2 * count, self.length])
        bias = np.concatenate([np.zeros(count), -self.grammar.totals[rule]])
        return BoltzmannMachine(constraints, signs, offsets, bias)

    def clamped(self, words: Sequence[str]) -> "ClampedNetwork":
        """Hold the root and the words' categories on, and the other input units off.

        A binder can't use an input unit that is off, and pays for the word of one that is on.
        """
        inputs, symbols, positions = self.inputs.T
        word_costs = np.zeros(len(self.nodes) + 1)  # The last is that of a missing right child.
        word_costs[inputs] = -self.grammar.word_weights(words)[positions, symbols]
        costs = word_costs[self.binders[:, 1]] + word_costs[self.binders[:, 2]]
        blocked = np.isinf(costs)
        values = np.full(self.size, FREE, dtype=np.int8)
        values[ROOT] = 1
        values[inputs] = np.isfinite(word_costs[inputs])
        values[len(self.nodes) :][blocked] = 0
        bias = self.machine.bias.copy()
        bias[len(self.nodes) :] += np.where(blocked, 0.0, costs)
        machine = replace(self.machine, bias=bias).clamped(values)
        return ClampedNetwork(self, tuple(words), np.flatnonzero(values == FREE), machine)

    def tree(self, words: Sequence[str], on: np.ndarray) -> Tree:
        """The tree of a state of zero penalty, in which the units `on` are on."""
        count = len(self.nodes)
        binders = {parent: rest for parent, *rest in self.binders[on[on >= count] - count].tolist()}
        derivation, pending = [], [ROOT]
        while pending:
            left, right, rule = binders.get(node := pending.pop(), (NONE, NONE, NONE))
            derivation.append(Node._make([*self.nodes[node].tolist(), rule]))
            pending += [child for child in (right, left) if child != NONE]
        return self.grammar.tree(words, tuple(derivation))

    def constituents(self, units: np.ndarray) -> dict[Span, dict[int, float]]:
        """For each constituent: the places in `units` that put it in a tree, and with what chance.

        A tree has at most one of them on. The chance is under 1 only on a unary cycle.
        """
        nodes, is_input = self.nodes.tolist(), self.is_input.tolist()
        found: dict[Span, dict[int, float]] = defaultdict(dict)
        places = np.flatnonzero(units >= len(nodes))
        binders = self.binders[units[places] - len(nodes)].tolist()
        for place, (parent, left, right, _) in zip(places.tolist(), binders, strict=True):
            for node in [parent, *(c for c in (left, right) if c != NONE and is_input[c])]:
                symbol, start, end = nodes[node]
                for label, chance in self.grammar.marks[symbol].items():
                    found[label, start, end][place] = chance
        return dict(found)

    def unit_name(self, unit: int) -> str:
        if unit < len(self.nodes):
            symbol, start, end = self.nodes[unit]
            return f"{self.grammar.names[symbol]}[{start}:{end}]"
        parent, *children, rule = self.binders[unit - len(self.nodes)]
        below = " ".join(self.unit_name(child) for child in children if child != NONE)
        # Rules that differ only in an empty subtree join the same nodes.
        variant = f" #{rule}" if self.grammar.steps[rule] else ""
        return f"{self.unit_name(parent)} -> {below}{variant}"


@dataclass(frozen=True, eq=False)
class ClampedNetwork:
    """A network with a sentence on its input groups. `machine` has only the units left free."""

    network: ParsingNetwork
    words: tuple[str, ...]
    units: np.ndarray  # the network's number for each unit of the machine
    machine: BoltzmannMachine

    @property
    def tilt(self) -> float:
        """What an unmet demand costs above the stiffness, and an unused supply below it.

        There are many ways to guess at a constituent from above, and few to build one from the
        words. A price that outweighs their number keeps the guesses from flooding the network.
        """
        return 0.5 * math.log(self.machine.size + 1) + 2.0

    @property
    def holding_price(self) -> float:
        """The cost of a loose fragment, the stiffness less the tilt, at which a tree lasts.

        A tree of n words can break in about n places, so it must pass log n.
        """
        return math.log(len(self.words) + 2) + 0.5

    @property
    def is_weighted(self) -> bool:
        """Whether its trees can differ in energy."""
        grammar, machine = self.network.grammar, self.machine
        has_variants = (grammar.totals != grammar.bests).any()
        return bool(machine.bias.any() or machine.couplings.any() or has_variants)

    def tilted(self, extra: float = 0.0, *, weighted: bool) -> BoltzmannMachine:
        """The machine with its tilt. Unweighted, it holds all trees equal, which helps a search."""
        machine = self.machine
        if not weighted:
            zeros = np.zeros(machine.size)
            machine = BoltzmannMachine(machine.constraints, machine.signs, machine.offsets, zeros)
        potentials = np.full(len(machine.offsets), self.tilt + extra)
        potentials[ROOT] *= -1  # The root must always be expanded, so its demand is no guess.
        return machine.shifted(potentials)

    def steered(self, request: Request) -> "ClampedNetwork":
        """With the request's biases and couplings."""
        units = self.network.constituents(self.units)
        request = request.among(units)
        bias, pairs, costs = self.machine.bias.copy(), [], []
        for span, strength in request.biases.items():
            bias[list(units.get(span, ()))] -= strength
        for (one, other), strength in request.couplings.items():
            for first, second in product(units[one], units[other]):
                if first == second:
                    bias[first] -= strength
                else:
                    pairs.append((first, second))
                    costs.append(-float(strength))
        joined = np.array(pairs, dtype=np.int64).reshape(-1, 2)
        machine = replace(self.machine, bias=bias, pairs=joined, couplings=np.array(costs))
        return replace(self, machine=machine)

    def unit_names(self) -> tuple[str, ...]:
        return tuple(map(self.network.unit_name, self.units.tolist()))

    def tree(self, state: np.ndarray) -> Tree:
        """The tree of a state of zero penalty."""
        return self.network.tree(self.words, self.units[state > 0])

    def energy(self, state: np.ndarray) -> float:
        """The energy of the state's tree alone. The machine's cost includes its variants."""
        grammar, binders = self.network.grammar, self.units[state > 0] - len(self.network.nodes)
        used = self.network.binders[binders[binders >= 0], 3]
        return self.machine.cost(state) + float((grammar.totals[used] - grammar.bests[used]).sum())


class NetworkBuilder:
    """Builds a network for each length, and keeps it; or with `prune`, one for each sentence."""

    def __init__(self, prune: bool) -> None:
        self.prune = prune
        self._kept: dict[tuple[BinaryGrammar, int], ParsingNetwork] = {}

    def clamped(
        self, grammar: BinaryGrammar, words: Sequence[str], request: Request
    ) -> ClampedNetwork | None:
        """None if the network would have no root."""
        if not (network := self._kept.get((grammar, len(words)))):
            given = grammar.word_weights(words) if self.prune else len(words)
            if not (chart := grammar.derivable_spans(given))[-1, 0, grammar.rules.start]:
                return None
            if sum(kept.size for kept in self._kept.values()) > MAX_UNITS:
                self._kept.clear()
            network = ParsingNetwork(grammar, chart)
            if not self.prune:
                self._kept[grammar, len(words)] = network
        clamped = network.clamped(words)
        return clamped.steered(request) if request.spans else clamped


@kernel
def _lay_out(
    chart: np.ndarray,
    table: np.ndarray,
    by_parent: np.ndarray,
    first: np.ndarray,
    root: int,
    numbers: np.ndarray,
    nodes: np.ndarray,
    binders: np.ndarray,
) -> tuple[int, int]:
    """Fill `nodes` and `binders` breadth first from the root, or until they pass the limit."""
    last = chart.shape[1] - 1  # In a chart of lengths, one column stands for every start.
    node_count = binder_count = parent = 0

    def number(symbol: int, start: int, end: int) -> int:
        nonlocal node_count
        if not numbers[end - start, start, symbol]:
            nodes[node_count, 0], nodes[node_count, 1], nodes[node_count, 2] = symbol, start, end
            node_count += 1
            numbers[end - start, start, symbol] = node_count
        return numbers[end - start, start, symbol] - 1

    number(root, 0, len(chart) - 1)
    while parent < node_count:
        symbol, start, end = nodes[parent, 0], nodes[parent, 1], nodes[parent, 2]
        for rule in by_parent[first[symbol] : first[symbol + 1]]:
            left, right = table[rule, 1], table[rule, 2]
            for split in range(end if right == NONE else start + 1, end + (right == NONE)):
                if chart[split - start, min(start, last), left] and (
                    right == NONE or chart[end - split, min(split, last), right]
                ):
                    if node_count + binder_count >= len(binders):
                        return node_count, binder_count
                    binders[binder_count, 0], binders[binder_count, 3] = parent, rule
                    binders[binder_count, 1] = number(left, start, split)
                    binders[binder_count, 2] = NONE if right == NONE else number(right, split, end)
                    binder_count += 1
        parent += 1
    return node_count, binder_count

"""Selman and Hirst's own weights and thresholds (rules 5a-5f), for reproducing their results.

A rule is a primitive: its units excite each other. A main unit with several rules to expand it, or
to use it, chooses through a binary tree of binder pairs, whose leaves stand for it in the
primitives. Nothing is clamped but the input groups.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from gramnet.chart.rules import NONE
from gramnet.errors import InputError
from gramnet.grammar.binary import binary_form
from gramnet.grammar.reading import grammar_from_text
from gramnet.grammar.trees import Tree
from gramnet.parser.single_units.machine import FREE, BoltzmannMachine
from gramnet.parser.single_units.network import ROOT, ParsingNetwork
from gramnet.parser.single_units.schedules import Annealing, record_annealing

GRAMMAR_6 = """
S -> NP VP | VP
VP -> verb | verb NP | VP PP
PP -> preposition NP
NP -> determiner NP2 | NP2 | NP PP
NP2 -> noun | adjective NP2
noun -> 'noun'
verb -> 'verb'
preposition -> 'preposition'
determiner -> 'determiner'
adjective -> 'adjective'
"""
MAX_PAPER_WORDS = 12

_EXCITATION = {3: 1.0, 2: 2.0}  # by the units in a primitive (5a, 5b)
_SYMMETRICAL_THRESHOLD = -2.0  # (5e)
_CLOSE_TO_ONE = 0.5  # the average output from which a unit is part of the parse


@dataclass(frozen=True)
class PaperWeights:
    inhibition: float = -3.0  # (5c)
    binder_threshold: float = 2.0  # (5f)
    zero_threshold: int | None = None  # the unit whose threshold (5e) section 4 takes away


class PaperNetwork:
    """Grammar (6) with a sentence on its input groups. The units are the nodes, then the binders.

    `groups` gives the terminals that each position has units for; None is all of them.
    """

    def __init__(
        self, words: Sequence[str], groups: Sequence[Sequence[str]] | None, weights: PaperWeights
    ) -> None:
        grammar = binary_form(grammar_from_text(GRAMMAR_6))
        groups = [list(grammar.lexicon)] * len(words) if groups is None else groups
        _check_groups(words, groups, grammar.lexicon.keys())
        allowed = np.array([grammar.word_weights(group).max(axis=0) for group in groups])
        self.network = ParsingNetwork(grammar, grammar.derivable_spans(allowed))
        self._words = words
        self._inhibition = weights.inhibition
        count = len(self.network.nodes)
        self.names = [self.network.unit_name(node) for node in range(count)]
        self.links: dict[tuple[int, int], float] = {}
        self._pairs_at = [0] * count
        self._primitives = self._wire()
        self.symmetrical = [node for node in range(count) if self._is_symmetrical(node)]
        self.thresholds = np.full(len(self.names), weights.binder_threshold)
        self.thresholds[:count] = 0.0  # (5d)
        self.thresholds[self.symmetrical] = _SYMMETRICAL_THRESHOLD
        if weights.zero_threshold is not None:
            if weights.zero_threshold not in self.symmetrical:
                choices = ", ".join(f"{unit} ({self.names[unit]})" for unit in self.symmetrical)
                raise InputError(
                    f"unit {weights.zero_threshold} is not in a symmetrical environment; "
                    f"these are: {choices or 'none'}"
                )
            self.thresholds[weights.zero_threshold] = 0.0

    def machine(self) -> BoltzmannMachine:
        """Equations 2 and 3, with 2 x - 1 put for each output."""
        pairs = np.array(list(self.links), dtype=np.int64).reshape(-1, 2)
        weights = np.array(list(self.links.values()))
        size = len(self.names)
        unused = np.zeros((size, 3), dtype=np.int32)
        bias = 2 * self.thresholds + 2 * np.bincount(pairs.ravel(), weights.repeat(2), size)
        constant = float(-weights.sum() - self.thresholds.sum())
        return BoltzmannMachine(
            unused, unused, np.zeros(1, np.int32), bias, pairs, -4 * weights, constant
        )

    def anneal(
        self,
        temperatures: Sequence[float],
        sweeps: int,
        rng: np.random.Generator,
        device: str | None = None,
    ) -> Annealing:
        """Clamp the words and cool. The result includes the input units."""
        inputs, symbols, starts = self.network.inputs.T
        values = np.full(len(self.names), FREE)
        values[inputs] = self.network.grammar.word_weights(self._words)[starts, symbols] > -np.inf
        machine = self.machine().clamped(values)
        free = record_annealing(machine, self.names, 0.0, temperatures, sweeps, rng, device)
        outputs = np.tile(2.0 * values - 1, (len(temperatures), 1))
        outputs[:, values == FREE] = free.outputs
        return free._replace(outputs=outputs)

    def tree(self, outputs: np.ndarray) -> Tree | None:
        """The parse, if the main units close to +1 and their primitives are exactly one."""
        on = outputs > _CLOSE_TO_ONE
        state = np.append(on[: len(self.network.nodes)], [on[p].all() for p in self._primitives])
        if not state[ROOT] or self.network.machine.penalty(state):
            return None
        return self.network.tree(self._words, np.flatnonzero(state))

    def _wire(self) -> list[list[int]]:
        """Make all the links, and return the units of each of the network's rule applications."""
        expanding, using = defaultdict(list), defaultdict(list)
        primitives: list[list[int]] = [[] for _ in self.network.binders]
        for number, (parent, *children, _) in enumerate(self.network.binders.tolist()):
            expanding[parent].append(number)
            for child in children:
                if child != NONE and self.network.is_input[child]:
                    primitives[number].append(child)
                elif child != NONE:
                    using[child].append(number)
        for role, choices in (("expands", expanding), ("uses {} in", using)):
            for node, numbers in choices.items():
                rules = [self.network.unit_name(len(self.network.nodes) + n) for n in numbers]
                leaves = self._switch(node, f"binder that {role.format(self.names[node])}", rules)
                self._pairs_at[node] += len(numbers) > 1
                for number, leaf in zip(numbers, leaves, strict=True):
                    primitives[number].append(leaf)
        for units in primitives:
            self.links.update(
                dict.fromkeys(combinations(sorted(units), 2), _EXCITATION[len(units)])
            )
        return primitives

    def _switch(self, unit: int, name: str, rules: list[str]) -> list[int]:
        """Hang a tree of binder pairs on the unit, as in figure 2, and return its leaves."""
        if len(rules) == 1:
            return [unit]
        one, other = len(self.names), len(self.names) + 1
        halves = rules[: len(rules) // 2], rules[len(rules) // 2 :]
        self.names += [f"{name} {', or '.join(half)}" for half in halves]
        self.links[unit, one] = self.links[unit, other] = _EXCITATION[2]
        self.links[one, other] = self._inhibition
        return self._switch(one, name, halves[0]) + self._switch(other, name, halves[1])

    def _is_symmetrical(self, node: int) -> bool:
        """Linked only to pairs of binders, and to at most one other binder."""
        linked = [sum(pair) - node for pair in self.links if node in pair]
        only_binders = all(unit >= len(self.network.nodes) for unit in linked)
        paired = 2 * self._pairs_at[node]
        return only_binders and paired > 0 and len(linked) <= paired + 1


def _check_groups(
    words: Sequence[str], groups: Sequence[Sequence[str]], terminals: Collection[str]
) -> None:
    if not 1 <= len(words) <= MAX_PAPER_WORDS:
        raise InputError(f"the paper's network takes 1 to {MAX_PAPER_WORDS} words")
    if unknown := set(words).union(*groups).difference(terminals):
        raise InputError(f"{min(unknown)!r} is none of {', '.join(terminals)}")
    if len(words) != len(groups) or any(w not in g for w, g in zip(words, groups, strict=True)):
        raise InputError("each word needs an input group that holds it; groups=null holds any")

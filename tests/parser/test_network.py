"""Zero-penalty states against parse trees, each enumerated on its own."""

import math
import runpy
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gramnet.grammar.binary import binary_form
from gramnet.grammar.language import StringDrawer, recognises
from gramnet.grammar.rules import Grammar, Rule, Symbol
from gramnet.grammar.trees import Tree
from gramnet.parser.chains import Sampling
from gramnet.parser.parser import Parser
from gramnet.parser.single_units.network import ParsingNetwork
from gramnet.parser.single_units.spins import constraint_matrix

TRUTHS = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "scripts/parser_truths.py"))
SYMBOLS = st.sampled_from([Symbol(name, name.islower()) for name in "SABab"])


@st.composite
def cases(draw, shortest_rule):
    rules = []
    for left in "SAB":
        bodies = st.lists(SYMBOLS, min_size=shortest_rule, max_size=3).map(tuple)
        rights = draw(st.lists(bodies, min_size=2, max_size=3, unique=True))
        rights = list(dict.fromkeys([*rights, (Symbol(draw(st.sampled_from("ab")), True),)]))
        weights = [draw(st.integers(1, 3)) for _ in rights[1:]] + [4]
        rules += [Rule(left, r, w / sum(weights)) for r, w in zip(rights, weights, strict=True)]
    grammar = Grammar("S", tuple(rules))
    drawer = StringDrawer(grammar, 4 if shortest_rule else 3)
    length = draw(st.sampled_from([n for n in reversed(drawer.lengths) if n]))
    words = drawer.draw(length, np.random.default_rng(draw(st.integers(0, 9))))
    if draw(st.integers(0, 3)) == 3:  # Often not a sentence.
        words = tuple(draw(st.sampled_from("ab")) for _ in words)
    binary = binary_form(grammar)
    given = binary.word_weights(words) if draw(st.booleans()) else length
    network = ParsingNetwork(binary, binary.derivable_spans(given))
    assume(network.size < 250)
    return grammar, network.clamped(words)


def zero_penalty_states(machine):
    """Branch and propagate over the constraints, knowing nothing of trees."""
    matrix = constraint_matrix(machine).toarray()
    pending, states = [np.full(machine.size, -1)], []
    while pending:
        values = pending.pop()
        free = matrix * (values < 0)
        residuals = machine.offsets + matrix @ (values == 1)
        low, high = residuals + free.clip(max=0).sum(1), residuals + free.clip(min=0).sum(1)
        if (low > 0).any() or (high < 0).any():
            continue
        push = (high == 0).astype(int) @ free - (low == 0).astype(int) @ free
        if (values >= 0).all():
            states.append(values)
            assume(len(states) < 200)
        elif push.any():
            pending.append(np.where(push, push > 0, values))
        else:
            unit = np.argmax((values < 0) * (1 + (residuals != 0) @ np.abs(free)))
            pending += [np.where(np.arange(machine.size) == unit, v, values) for v in (0, 1)]
    return states


def all_trees(grammar, label, words):
    """For grammars without empty rules or unary cycles."""

    def sequences(symbols, words):
        if not symbols:
            yield from [()] * (not words)
            return
        (name, terminal), rest = symbols[0], symbols[1:]
        for cut in range(1, len(words) - len(rest) + 1) if rest else [len(words)]:
            heads = [name] * (words[:cut] == (name,))
            for head in heads if terminal else all_trees(grammar, name, words[:cut]):
                yield from ((head, *tail) for tail in sequences(rest, words[cut:]))

    rules = [rule for rule in grammar.rules if rule.left == label]
    return [Tree(label, children) for rule in rules for children in sequences(rule.right, words)]


def tree_weight(grammar, tree):
    """Fails on a rule that the grammar lacks."""
    right = tuple(
        Symbol(c, True) if isinstance(c, str) else Symbol(c.label, False) for c in tree[1]
    )
    (rule,) = (rule for rule in grammar.rules if rule[:2] == (tree.label, right))
    below = (tree_weight(grammar, child) for child in tree.children if isinstance(child, Tree))
    return rule.weight * math.prod(below)


@settings(max_examples=20)
@given(cases(shortest_rule=1))
def test_zero_penalty_states_are_the_parse_trees(case):
    grammar, clamped = case
    assume(not binary_form(grammar).cyclic_labels)
    states = zero_penalty_states(clamped.machine)
    trees = [clamped.tree(state) for state in states]
    assert Counter(trees) == Counter(all_trees(grammar, "S", clamped.words))
    shifted = clamped.tilted(weighted=True)
    for state, tree in zip(states, trees, strict=True):
        for machine in (clamped.machine, shifted):
            assert machine.cost(state) == pytest.approx(-math.log(tree_weight(grammar, tree)))


@settings(max_examples=20)
@given(cases(shortest_rule=0))
def test_with_empty_rules_and_cycles_the_states_share_out_all_trees(case):
    grammar, clamped = case
    states = zero_penalty_states(clamped.machine)
    trees = [clamped.tree(state) for state in states]
    assert len(set(trees)) == len(trees)
    assert all(tree.words() == clamped.words and tree_weight(grammar, tree) for tree in trees)
    assert bool(trees) == recognises(grammar, clamped.words)

    total, marginals = TRUTHS.exact_marginals(grammar, clamped.words)
    weights = [math.exp(-clamped.machine.cost(state)) for state in states]
    assert sum(weights) == pytest.approx(total)
    if states:
        on = np.average(states, axis=0, weights=weights)
        for span, units in clamped.network.constituents(clamped.units).items():
            share = sum(on[unit] * chance for unit, chance in units.items())
            assert share == pytest.approx(marginals.pop(span, 0), abs=1e-6)
    assert not marginals


@settings(max_examples=20)
@given(cases(shortest_rule=0), st.sampled_from([None, "cpu"]))
def test_blocks_agrees_with_the_rules_as_written(case, device):
    grammar, clamped = case
    parse = Parser(grammar, False, Sampling(device=device)).parse(clamped.words, marginals=True)
    total, marginals = TRUTHS.exact_marginals(grammar, clamped.words)
    assert parse.exact and (parse.status == "parsed") == (total > 0)
    assert {m[:3]: m.probability for m in parse.marginals if m.probability > 1e-9} == pytest.approx(
        marginals, abs=1e-6
    )
    if parse.tree:
        assert parse.energy == pytest.approx(-math.log(tree_weight(grammar, parse.tree)))
        weights = [tree_weight(grammar, tree) for tree, _ in parse.readings]
        assert weights[0] == pytest.approx(max(weights))
        if len(weights) < 20:
            assert sum(share for _, share in parse.readings) == pytest.approx(1)

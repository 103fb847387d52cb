from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramnet.automata.walks import final_states, visited_states
from gramnet.extraction.evidence import Evidence, constant, hypothesis
from gramnet.extraction.lookalikes import Lookalikes
from gramnet.extraction.merging import merged, rewired, unfolded
from gramnet.extraction.merging_kernels import _best_target
from gramnet.extraction.probes import mutations, transition_cover
from gramnet.sequences import Sequences


def outputs_of(machine, strings):
    return machine.outputs[final_states(machine.transitions, strings)]


AB = ("a", "b")
PARITY = hypothesis(AB, np.array([[1, 0], [0, 1]]), np.array([1, 0]))


def all_strings(longest):
    return Sequences.of([s for n in range(longest + 1) for s in product((0, 1), repeat=n)])


def random_machine(seed, states, labels=2):
    rng = np.random.default_rng(seed)
    return hypothesis(AB, rng.integers(states, size=(states, 2)), rng.integers(labels, size=states))


def evidence_of(machine, longest=7):
    strings = all_strings(longest)
    whole = Evidence(strings, outputs_of(machine, strings), np.ones(len(strings)))
    return whole.shuffled(np.random.default_rng(0))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_state_that_holds_only_noise_is_merged_away(rng):
    table = np.array([[1, 0], [2, 1], [1, 3], [1, 0]])  # parity, but wrong on reaching state 3
    noisy = hypothesis(AB, table, np.array([1, 0, 1, 0]))
    assert merged(noisy, evidence_of(PARITY), 0.5, rng) == PARITY


def test_a_wrong_transition_is_rewired(rng):
    wrong = hypothesis(AB, np.array([[1, 0], [0, 0]]), PARITY.outputs)
    assert rewired(wrong, evidence_of(PARITY), 0.5, rng) == PARITY


def test_one_state_has_nowhere_to_rewire_to(rng):
    assert len(rewired(constant(AB, 0), evidence_of(PARITY), 0.5, rng)) == 1


@given(st.integers(0, 1000), st.integers(0, 11))
def test_the_race_finds_the_target_that_trying_each_does(seed, edge):
    machine = random_machine(seed, 6, labels=3)
    evidence = evidence_of(random_machine(seed + 1, 3, labels=3), longest=6)[:7]  # too few to guess
    losses = []
    for target in range(6):
        table = machine.transitions.copy()
        table.flat[edge] = target
        losses.append(evidence.loss(hypothesis(AB, table, machine.outputs)))
    table, wrong = machine.transitions.copy(), evidence.missed_by(machine)
    choice = (np.arange(7), np.array([edge]), np.arange(6, dtype=np.int32))
    assert _best_target(table, machine.outputs, evidence.arrays, wrong, *choice, np.inf)
    assert table.flat[edge] == np.argmin(losses)


@given(st.integers(0, 1000), st.integers(1, 6))
def test_merging_keeps_to_a_limit_and_loses_nothing_at_no_price(seed, most):
    machine, rng = random_machine(seed, 12, labels=3).minimised(), np.random.default_rng(0)
    evidence = evidence_of(machine)
    assert len(merged(machine, evidence, 0.5, rng, most)) <= most
    assert evidence.loss(merged(machine, evidence, 0.5, rng)) == 0


@given(st.integers(0, 1000))
def test_copying_states_changes_no_answer(seed):
    machine = random_machine(seed, 5)
    assert unfolded(machine, evidence_of(PARITY), 4).counterexample(machine) is None


def test_copying_and_rewiring_learn_without_queries(rng):
    ends_in_a = hypothesis(AB, np.array([[1, 0], [1, 0]]), np.array([0, 1]))
    evidence = evidence_of(ends_in_a)
    grown = rewired(unfolded(constant(AB, 0), evidence, 2), evidence, 0.5, rng)
    assert merged(grown, evidence, 2, rng) == ends_in_a


def test_the_cover_takes_every_transition(rng):
    machine, data = random_machine(0, 20).minimised(), Sequences.of([[0]])
    cover = transition_cover(machine, data, machine.transitions.size, rng)
    sources = visited_states(machine.transitions, cover).prefixes(cover.lengths).values
    assert len(set(zip(sources, cover.values, strict=True))) == machine.transitions.size > 10


def test_mutations_hold_edits_and_crosses(rng):
    found = set(mutations(Sequences.of([[0, 1, 2], [3, 1, 4]]), 4000, rng).tuples())
    assert {(0, 1, 4), (3, 1, 2), (0, 2), (0, 0, 1, 2)} <= found


def test_lookalikes_are_new_but_as_long_as_the_data_and_of_its_pieces(rng):
    steps = rng.integers(1, 3, size=(200, 20))  # Each symbol is 1 or 2 above the last, modulo 5.
    data = Sequences.of(steps.cumsum(1) % 5)
    evidence = Evidence(data, np.arange(200) % 2, np.ones(200))
    drawn = Lookalikes(evidence).draw(1000, evidence.weights, rng)
    assert set(drawn.lengths) == {20} and len(set(drawn.tuples()) - set(data.tuples())) > 700
    assert np.isin(np.diff(drawn.values.reshape(-1, 20)) % 5, (1, 2)).mean() > 0.97

"""The engine's parts, each against enumeration or a known automaton."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramnet.automata.walks import final_states, visited_states
from gramnet.extraction.budget import Budget
from gramnet.extraction.engine import Search
from gramnet.extraction.evidence import Evidence, FidelitySample, hold_out, numbered_machine
from gramnet.extraction.label_goal import LabelGoal
from gramnet.extraction.merging import merged, relabelled, rewired
from gramnet.extraction.oracle import Oracle
from gramnet.extraction.proposers import DiscriminationTree
from gramnet.extraction.strings import Mutator, transition_cover
from gramnet.sequences import Sequences

AB = ("a", "b")
PARITY = numbered_machine(AB, np.array([[1, 0], [0, 1]]), np.array([1, 0]))


def outputs_of(machine, strings):
    return machine.outputs[final_states(machine.transitions, strings)]


def oracle_of(machine):
    return Oracle(lambda strings: outputs_of(machine, strings).tolist(), AB, Budget())


def all_strings(longest):
    return Sequences.of([s for n in range(longest + 1) for s in product((0, 1), repeat=n)])


def random_machine(seed, states, labels=2):
    rng = np.random.default_rng(seed)
    table = rng.integers(states, size=(states, 2))
    return numbered_machine(AB, table, rng.integers(labels, size=states))


def evidence_of(machine, longest=7):
    strings = all_strings(longest)
    whole = Evidence(strings, outputs_of(machine, strings), np.ones(len(strings)))
    return whole[np.random.default_rng(0).permutation(len(whole))]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@given(st.integers(0, 1000))
def test_each_counterexample_gives_the_tree_a_state_and_never_one_too_many(seed):
    target = random_machine(seed, 9, labels=3).minimised()
    evidence = evidence_of(target, longest=9)
    tree = DiscriminationTree(oracle_of(target), np.random.default_rng(seed))
    tree.complete()
    while missed := evidence.missed_by(before := tree.machine()):
        tree.split(missed[:1], most=100)
        tree.complete()
        assert len(before) < len(tree.machine()) <= len(target)


def test_a_state_that_holds_only_noise_is_merged_away(rng):
    table = np.array([[1, 0], [2, 1], [1, 3], [1, 0]])  # parity, but wrong on reaching state 3
    noisy = numbered_machine(AB, table, np.array([1, 0, 1, 0]))
    assert merged(noisy, evidence_of(PARITY), 0.5, rng, Budget()) == PARITY


def test_a_state_stays_exactly_while_it_saves_its_price(rng):
    evidence = evidence_of(PARITY, longest=3)  # One state gets the 7 odd strings wrong.
    assert [len(merged(PARITY, evidence, price, rng, Budget())) for price in (6.5, 7.5)] == [2, 1]


@given(st.integers(0, 1000), st.integers(1, 6))
def test_merging_keeps_to_a_limit_and_loses_nothing_at_no_price(seed, most):
    machine, rng = random_machine(seed, 12, labels=3).minimised(), np.random.default_rng(0)
    evidence = evidence_of(machine)
    assert len(merged(machine, evidence, 0.5, rng, Budget(), most)) <= most
    assert evidence.loss(merged(machine, evidence, 0.5, rng, Budget())) == 0


@pytest.mark.parametrize(("errors", "wanted"), [(2, 1), (4, 2)])
def test_a_smaller_automaton_is_chosen_only_if_noise_explains_its_loss(rng, errors, wanted):
    even, odd = Sequences.of([(1,)] * 6), Sequences.of([(0,)] * errors)
    validation = Evidence(even + odd, outputs_of(PARITY, even + odd), np.ones(6 + errors))
    data = Evidence(Sequences.of([(1, 1)]), np.array([1]), np.ones(1))
    goal = LabelGoal(oracle_of(PARITY), data, validation, rng)
    larger = numbered_machine(AB, np.array([[1, 0], [0, 1], [2, 2]]), np.array([1, 0, 0]))
    sizes = {1: goal.majority(), 2: larger}
    assert Search(goal, Budget()).chosen(sizes.values()) is sizes[wanted]


def test_held_out_strings_have_the_mix_of_labels_and_never_become_evidence(rng):
    oracle, strings = oracle_of(PARITY), all_strings(8)
    odd = strings[outputs_of(PARITY, strings) == 0]
    pool = Evidence.asked(oracle, strings + odd[:40] + odd[:40] + odd)
    learned = pool[:100]
    kept, held = hold_out(oracle, pool, 0.2, learned, rng)
    assert len(kept) + len(held) == len(strings) and len(held) == pytest.approx(82, abs=1)
    assert not {*held.strings.tuples()} & {*kept.strings.tuples(), *learned.strings.tuples()}
    whole = FidelitySample.of(oracle, pool, Evidence.none()).whole
    assert np.bincount(whole.labels, whole.weights) == pytest.approx([2 * 255 + 80, 256])
    assert {*Evidence.asked(oracle, strings).strings.tuples()} == {*kept.strings.tuples()}


def test_the_cover_takes_every_transition(rng):
    machine, data = random_machine(0, 20).minimised(), Sequences.of([[0]])
    cover = transition_cover(machine, data, machine.transitions.size, rng)
    sources = visited_states(machine.transitions, cover).prefixes(cover.lengths).values
    assert len(set(zip(sources, cover.values, strict=True))) == machine.transitions.size > 10


def test_mutations_are_new_but_as_long_as_the_data_and_of_its_pieces(rng):
    steps = rng.integers(1, 3, size=(200, 20))  # Each symbol is 1 or 2 above the last, modulo 5.
    data = Sequences.of(steps.cumsum(1) % 5)
    drawn = Mutator(data, np.arange(200) % 2).draw(1000, np.ones(200), rng)
    assert set(drawn.lengths) == {20} and len(set(drawn.tuples()) - set(data.tuples())) > 700
    assert np.isin(np.diff(drawn.values.reshape(-1, 20)) % 5, (1, 2)).mean() > 0.97


def test_close_mutations_keep_to_a_context_and_loose_ones_leave_it(rng):
    data = Sequences.of([(0, 2, 0) * 3, (1, 2, 1) * 3] * 50)  # After 2 comes what came before it.
    drawn = Mutator(data, np.zeros(100, int)).draw(1000, np.ones(100), rng).tuples()
    is_given = np.array([string in data.tuples()[:2] for string in drawn])
    assert 0.65 < is_given.mean() < 0.72  # Without contexts it is 0.6.


def test_a_large_alphabet_costs_the_tree_few_queries(rng):
    alphabet = tuple(map(str, range(1000)))
    oracle = Oracle(lambda strings: (strings.lengths % 2).tolist(), alphabet, Budget())
    tree = DiscriminationTree(oracle, rng)
    assert tree.split(Evidence.asked(oracle, Sequences.of([(7,)])), most=5)
    assert len(tree.machine()) == 2 and oracle.queries < 10


@pytest.mark.parametrize(("states", "is_chosen"), [(10, True), (20, False)])
def test_a_state_must_save_half_of_a_choosing_string(rng, states, is_chosen):
    validation = evidence_of(PARITY, longest=3)  # One state gets the 7 odd strings wrong.
    goal = LabelGoal(oracle_of(PARITY), validation[validation.labels == 1], validation, rng)
    goal.gather(0)
    table, outputs = np.resize(PARITY.transitions, (states, 2)), np.resize(PARITY.outputs, states)
    candidates = [goal.majority(), numbered_machine(AB, table, outputs)]
    assert (Search(goal, Budget()).chosen(candidates) is candidates[1]) == is_chosen


def test_a_wrong_transition_is_rewired(rng):
    wrong = numbered_machine(AB, np.array([[1, 0], [0, 0]]), PARITY.outputs)
    assert rewired(wrong, evidence_of(PARITY), 0.5, rng, Budget()) == PARITY


@pytest.mark.parametrize(("margin", "outputs"), [(6.5, [0, 1]), (7.5, [0, 0]), (8.5, [1, 0])])
def test_a_label_is_changed_exactly_if_that_saves_the_margin(margin, outputs):
    opposite = numbered_machine(AB, PARITY.transitions, 1 - PARITY.outputs)
    evidence = evidence_of(opposite, longest=3)  # 8 even strings, and 7 odd
    assert relabelled(PARITY, evidence, margin).outputs.tolist() == outputs


def test_a_merged_state_takes_the_label_of_the_strings_that_now_reach_it(rng):
    only_empty = numbered_machine(AB, np.array([[1, 1], [1, 1]]), np.array([1, 0]))
    goal = LabelGoal(oracle_of(only_empty), evidence_of(only_empty), Evidence.none(), rng)
    *_, smallest = goal.simplified(only_empty, agrees=True)
    assert smallest.outputs.tolist() == [0]  # Merging alone keeps the start state's.


def test_fresh_mutations_rank_the_candidates_that_validation_cannot(rng):
    def labelled(*strings):
        strings = Sequences.of(strings)
        return Evidence(strings, outputs_of(PARITY, strings), np.ones(len(strings)))

    # Both miss the validation's "a". One misses a single fresh string, and the other three.
    no_odd = numbered_machine(AB, np.zeros((1, 2), int), np.array([1]))
    late_odd = numbered_machine(AB, np.array([[1, 2], [1, 1], [3, 2], [2, 3]]), np.arange(4) < 3)
    goal = LabelGoal(oracle_of(PARITY), labelled(*[(1,)] * 20), labelled((0,), (0, 0)), rng)
    assert goal.costs([no_odd, late_odd]).tolist() == [1 + 3 * 1, 1 + 3 * 4]
    goal.fresh = labelled((0, 1), (1, 0), (1, 1, 0), (1,), (1, 1))
    expected = 2 * 20 / 2 * np.array([3 / 4, 1 / 4])
    assert goal.costs([no_odd, late_odd]) == pytest.approx(np.add([4, 13], expected))
    goal.validation = Evidence.none()
    assert goal.costs([no_odd, late_odd]).tolist() == [1.5 * 1, 1.5 * 4]

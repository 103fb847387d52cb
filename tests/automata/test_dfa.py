from itertools import product

import numpy as np
import pytest
from aalpy.automata import Dfa
from aalpy.utils import bisimilar
from hypothesis import given
from hypothesis import strategies as st

from gramnet.automata.machines import Automaton
from gramnet.automata.tables import MAX_STATES
from gramnet.errors import InputError

NO_TWO_BS = Automaton(("a", "b"), [[0, 1], [0, 2], [2, 2]], [True, True, False])


@st.composite
def automata(draw, most_states=4, alphabets=("ab",)):
    alphabet, states = draw(st.sampled_from(alphabets)), draw(st.integers(1, most_states))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    table = rng.integers(states, size=(states, len(alphabet)))
    return Automaton(tuple(alphabet), table, rng.random(states) < 0.5)


def strings_to(length, alphabet="ab"):
    return [string for size in range(length + 1) for string in product(alphabet, repeat=size)]


def in_aalpy(automaton):
    rows = zip(automaton.accepting.tolist(), automaton.transitions.tolist(), strict=True)
    return Dfa.from_state_setup(
        {
            state: (accepts, dict(zip(automaton.alphabet, row, strict=True)))
            for state, (accepts, row) in enumerate(rows)
        }
    )


def inflated(automaton, copies, seed=0):
    """The same language, with each state `copies` times."""
    table = np.tile(automaton.transitions, (copies, 1))
    table += len(automaton) * np.random.default_rng(seed).integers(copies, size=table.shape)
    return Automaton(automaton.alphabet, table, np.tile(automaton.accepting, copies))


def test_it_accepts_its_language_and_names_the_fatal_symbol():
    for string in map("".join, strings_to(5)):
        assert NO_TWO_BS.accepts(string) == ("bb" not in string)
        assert NO_TWO_BS.doomed_after(string) == (string.find("bb") + 2 if "bb" in string else None)
    assert NO_TWO_BS.path("abba") == [0, 0, 1, 2, 2]


def test_a_foreign_symbol_rejects_or_is_read_as_unknown():
    assert not NO_TWO_BS.accepts("aza")
    assert NO_TWO_BS.doomed_after("aza") == 2
    lenient = Automaton(("a", "<unk>"), NO_TWO_BS.transitions, NO_TWO_BS.accepting, "<unk>")
    assert lenient.accepts("aza")
    assert not lenient.accepts("ayz")
    rows = np.array([[0, 7, 0], [0, -1, 2]], np.int32)
    assert lenient.accepts_encoded(rows, [3, 3]).tolist() == [True, False]
    assert NO_TWO_BS.accepts_encoded(rows, [3, 1]).tolist() == [False, True]
    assert lenient.counterexample(NO_TWO_BS) is None  # It reads b as <unk>.


@given(automata(most_states=8))
def test_encoded_strings_get_aalpys_verdicts(automaton):
    strings, peer = strings_to(4), in_aalpy(automaton)
    rows = np.array([["ab".index(s) for s in row] + [9] * (4 - len(row)) for row in strings], "i4")
    expected = [peer.execute_sequence(peer.initial_state, string)[-1] for string in strings[1:]]
    verdicts = automaton.accepts_encoded(rows, [len(string) for string in strings])
    assert verdicts.tolist() == [automaton.accepting[0], *expected]


@given(automata(most_states=6))
def test_minimising_leaves_one_state_for_each_future(automaton):
    strings, minimal = strings_to(len(automaton) - 1), automaton.minimised()
    access = {automaton.path(prefix)[-1]: prefix for prefix in strings}
    futures = {tuple(automaton.accepts(p + s) for s in strings) for p in access.values()}
    assert len(minimal) == len(futures)
    assert all(minimal.accepts(string) == automaton.accepts(string) for string in strings_to(7))
    for state, prefix in access.items():
        assert automaton.live[state] == any(automaton.accepts(prefix + s) for s in strings)


@given(automata(most_states=30, alphabets=("a", "ab", "abcd")), st.integers(1, 9))
def test_the_minimal_automaton_is_canonical_and_aalpy_agrees(automaton, copies):
    large, minimal = inflated(automaton, copies), automaton.minimised()
    assert large.minimised() == minimal
    assert large.counterexample(automaton) is None
    assert bisimilar(in_aalpy(minimal), in_aalpy(large))
    assert in_aalpy(minimal).is_minimal()


@given(automata(3, ("ab", "ba")), automata(3, ("ab", "a", "bc")))
def test_a_counterexample_is_a_shortest_difference(one, other):
    # With their sinks they have at most 8 states, so any difference shows by length 6.
    differences = (s for s in strings_to(6, "abc") if one.accepts(s) != other.accepts(s))
    shortest, found = next(differences, None), one.counterexample(other)
    assert (found is None) == (shortest is None)
    if found is not None:
        assert len(found) == len(shortest)
        assert one.accepts(found) != other.accepts(found)


@given(automata(most_states=20), st.integers(0, 1000))
def test_one_changed_verdict_is_found_as_aalpy_finds_it(automaton, chosen):
    large = inflated(automaton, 3)
    flipped = large.accepting ^ (np.arange(len(large)) == chosen % len(large))
    changed = Automaton(large.alphabet, large.transitions, flipped)
    found = automaton.counterexample(changed)
    theirs = bisimilar(in_aalpy(automaton), in_aalpy(changed), return_cex=True)
    assert (found is None) == (theirs is None)
    assert found is None or len(found) == len(theirs)


def test_a_chain_of_the_most_states_is_minimal():
    states = np.arange(MAX_STATES)
    chain = Automaton(("a",), np.roll(states, -1)[:, None], states == MAX_STATES - 1)
    assert chain.minimised() == chain


def test_it_is_not_changed_through_the_arrays_it_was_given():
    table = np.zeros((2, 1), np.int32)
    automaton = Automaton(("a",), table, np.array([True, False]))
    table[0] = 1
    assert automaton.accepts("a")
    with pytest.raises(ValueError, match="read-only"):
        automaton.transitions[0] = 1


def test_its_graph_groups_parallel_transitions():
    graph = NO_TWO_BS.to_networkx()
    assert dict(graph.nodes(data="accepting")) == {0: True, 1: True, 2: False}
    assert graph.edges[2, 2]["symbols"] == ("a", "b")
    assert graph.number_of_edges() == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((), [[]], [True]), "at least one symbol"),
        (((0, 1), [[0, 0]], [True]), "must be some text"),
        (("aa", [[0, 0]], [True]), "'a' more than once"),
        (("a", [[0]], [True], "b"), "not in the alphabet"),
        (("ab", [[0, 0], [0]], [True, True]), "differ in length"),
        (("ab", [[0.0, 0.0]], [True]), "must be integers"),
        (("ab", [[0, 1]], [True]), "outside the states"),
        (("ab", [[0, 0]], [1]), "booleans"),
        (("a", np.zeros((MAX_STATES + 1, 1), int), [True]), "past the limit"),
    ],
)
def test_a_bad_table_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Automaton(*arguments)


@pytest.mark.parametrize(
    ("rows", "lengths"), [([[0]], [2]), ([[0]], [-1]), ([0], [1]), ([[0]], [])]
)
def test_lengths_that_do_not_fit_the_rows_are_refused(rows, lengths):
    with pytest.raises(InputError, match="length"):
        NO_TWO_BS.accepts_encoded(rows, lengths)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.accepts([1, 1]), "symbols are text, such as 'a'.*the int 1"),
        (lambda a: a.accepts(b"ab"), "symbols are text"),
        (lambda a: a.path([["a"], ["b"]]), "symbols are text"),
        (lambda a: a.doomed_after(float("nan")), "must be a sequence, not float"),
        (lambda a: a.output({"a", "b"}), "a set has none"),
        (lambda a: a.accepts_encoded([[0], [0, 1]], [1, 2]), "differ in length"),
        (lambda a: a.accepts_encoded([[0]], ["1"]), "whole number"),
        (lambda a: a.accepts_encoded([[0]], [0.5]), "whole number"),
        (lambda a: a.counterexample("ab"), "expected an automaton"),
        (lambda a: a.save(None), "a file's path"),
        (lambda a: a.load(3), "a file's path"),
        (lambda a: Automaton({"a", "b"}, a.transitions, a.accepting), "a set has none"),
        (lambda a: Automaton(None, a.transitions, a.accepting), "must be a sequence"),
        (lambda a: Automaton("ab", None, a.accepting), "must be integers"),
        (lambda a: Automaton("ab", a.transitions, {0, 1}), "booleans"),
        (lambda a: Automaton("ab", a.transitions, a.accepting, np.ones(2)), "not in the alphabet"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(NO_TWO_BS)

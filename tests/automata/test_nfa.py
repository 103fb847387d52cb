import json
from itertools import product

import pygraphviz
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramnet.automata.machines import Automaton
from gramnet.automata.nfa import WinnerAutomaton
from gramnet.errors import InputError

units = st.sampled_from([2, 3, 7, 40])
steps = st.lists(st.tuples(st.integers(0, 1), units), max_size=5)
# On "a", unit 5 was seen to go both to 7, which accepts, and to 9.
FORKED = WinnerAutomaton.observe(
    ["a", 'say "b"'], [[5, 7], [5, 9, 9]], [[0], [0, 1]], [True, False]
)


@given(st.lists(st.tuples(units, steps, st.booleans()), min_size=1, max_size=8))
def test_it_accepts_when_an_observed_path_ends_in_a_mostly_grammatical_unit(runs):
    paths = [[start, *(unit for _, unit in moves)] for start, moves, _ in runs]
    strings = [[symbol for symbol, _ in moves] for _, moves, _ in runs]
    labels = [label for _, _, label in runs]
    seen = {
        (path[time], "ab"[symbol], path[time + 1])
        for path, string in zip(paths, strings, strict=True)
        for time, symbol in enumerate(string)
    }
    ends = [(path[-1], label) for path, label in zip(paths, labels, strict=True)]

    def accepts_from(unit, rest):
        if not rest:
            return ends.count((unit, True)) > ends.count((unit, False))
        return any(accepts_from(to, rest[1:]) for at, on, to in seen if (at, on) == (unit, rest[0]))

    automaton = WinnerAutomaton.observe("ab", paths, strings, labels)
    asked = [string for length in range(4) for string in product("abz", repeat=length)]
    expected = [any(accepts_from(path[0], string) for path in paths) for string in asked]
    assert automaton.accepts_all(asked).tolist() == expected
    assert len(automaton) == len({unit for path in paths for unit in path})


def test_one_accepting_path_is_enough_and_an_unseen_transition_rejects():
    assert FORKED.accepts_all([["a"], ["a", "a"]]).tolist() == [True, False]
    assert not len(FORKED.accepts_all([]))


def test_json_names_states_by_their_units(tmp_path):
    FORKED.save(tmp_path / "nfa.json")
    assert json.loads((tmp_path / "nfa.json").read_text()) == {
        "format": "gramnet-winner-automaton",
        "version": 1,
        "alphabet": ["a", 'say "b"'],
        "states": [5, 7, 9],
        "starts": [5],
        "accepting": [7],
        "transitions": [[5, 0, 7], [5, 0, 9], [9, 1, 9]],
    }


def test_dot_loads_in_graphviz_but_not_as_a_deterministic_automaton(tmp_path):
    FORKED.save(tmp_path / "nfa.dot")
    graph = pygraphviz.AGraph(tmp_path / "nfa.dot")
    assert sorted(graph.edges()) == [("__start0", "s5"), ("s5", "s7"), ("s5", "s9"), ("s9", "s9")]
    assert [node for node in graph if node.attr["shape"] == "doublecircle"] == ["s7"]
    with pytest.raises(InputError, match="not deterministic"):
        Automaton.load(tmp_path / "nfa.dot")

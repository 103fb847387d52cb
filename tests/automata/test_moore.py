import json
import pickle
from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest
from aalpy.utils import (
    generate_random_moore_machine,
    load_automaton_from_file,
    save_automaton_to_file,
)
from hypothesis import given
from hypothesis import strategies as st

from gramnet.automata import walks
from gramnet.automata.machines import Automaton, MooreMachine, machine_of
from gramnet.errors import InputError
from gramnet.sequences import Sequences

LABELS = ("none", 7, True, "7", "True")
AWKWARD = ("a|b", "{x}", "<p>", "->", " x ", "a  b", '"', "\\", "&amp;", "", "é", "label", -3, 0)


@st.composite
def machines(draw, most_states=6, alphabets=("ab",)):
    alphabet, states = draw(st.sampled_from(alphabets)), draw(st.integers(1, most_states))
    labels = draw(st.permutations(LABELS))[: draw(st.integers(1, len(LABELS)))]
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    table = rng.integers(states, size=(states, len(alphabet)))
    return MooreMachine(tuple(alphabet), table, rng.integers(len(labels), size=states), labels)


def counter(labels):
    """The label at the number of a's, modulo the number of labels."""
    states = np.arange(len(labels))
    return MooreMachine(("a", "b"), np.stack([np.roll(states, -1), states], 1), states, labels)


def strings_to(length, alphabet="ab"):
    return [string for size in range(length + 1) for string in product(alphabet, repeat=size)]


def test_it_gives_the_label_of_the_last_state():
    machine = counter(LABELS)
    for string in strings_to(6):
        assert machine.output(string) is LABELS[string.count("a") % 5]
    with pytest.raises(InputError, match="'z' is not in the alphabet"):
        machine.output("az")
    assert replace(machine, unknown="a").output("az") is True
    assert pickle.loads(pickle.dumps(machine)) == machine
    assert machine.to_networkx().nodes[1] == {"output": 7}


def test_the_labels_decide_the_kind():
    table, outputs = np.array([[1], [0]]), np.array([0, 1])
    for labels in ([True, False], np.array([1, 0])):
        assert machine_of("a", table, outputs, labels) == Automaton("a", table, [True, False])
    assert machine_of("a", table, outputs, [True, False]).output("z") is False
    assert machine_of("a", table, outputs, np.array(["no", "yes"])).output("a") == "yes"
    assert type(machine_of("a", table, outputs, np.array([0, 2])).output("a")) is int


@given(machines())
def test_minimising_leaves_one_state_for_each_future(machine):
    strings, minimal = strings_to(len(machine) - 1), machine.minimised()
    access = {machine.path(prefix)[-1]: prefix for prefix in strings}
    futures = {tuple(machine.output(p + s) for s in strings) for p in access.values()}
    assert len(minimal) == len(futures)
    assert all(minimal.output(string) == machine.output(string) for string in strings_to(6))


@given(machines(40, ("a", "abc")), st.integers(2, 6))
def test_copies_of_states_are_merged_again(machine, copies):
    table = np.tile(machine.transitions, (copies, 1))
    table += len(machine) * np.random.default_rng(0).integers(copies, size=table.shape)
    large = replace(machine, transitions=table, outputs=np.tile(machine.outputs, copies))
    assert large.minimised() == machine.minimised()
    assert large.minimised().counterexample(large) is None


@given(machines(4), st.integers(0, 3), st.sampled_from(LABELS))
def test_a_counterexample_is_a_shortest_difference_whatever_the_labels_order(one, state, label):
    outputs = [LABELS.index(one.labels[output]) for output in one.outputs]
    outputs[state % len(one)] = LABELS.index(label)
    other = MooreMachine(one.alphabet, one.transitions, outputs, LABELS)
    shortest = next((s for s in strings_to(4) if one.output(s) != other.output(s)), None)
    assert one.counterexample(other) == shortest


def test_a_symbol_that_one_cannot_read_is_a_difference():
    nothing = Automaton(("a",), [[0]], [False])
    assert MooreMachine(("a", "b"), [[0, 0]], [0], [False]).counterexample(nothing) is None
    wider = Automaton(("a", "b"), [[0, 0]], [False])
    assert MooreMachine(("a",), [[0]], [0], [False]).counterexample(wider) == ("b",)


@given(machines(8))
def test_walks_over_many_strings_equal_those_over_one(machine):
    table, indices = machine.transitions, strings_to(7, (0, 1))
    paths = [machine.path(["ab"[symbol] for symbol in string]) for string in indices]
    strings = Sequences.of(indices)
    assert walks.visited_states(table, strings).tuples() == list(map(tuple, paths))
    assert walks.final_states(table, strings).tolist() == [path[-1] for path in paths]
    first = {}
    for string, path in zip(indices, paths, strict=True):
        first.setdefault(path[-1], string)
    assert walks.reachable(table).tolist() == list(first)
    assert walks.access_strings(table).tuples() == [first.get(s, ()) for s in range(len(table))]


@pytest.mark.parametrize("suffix", [".json", ".dot"])
@pytest.mark.parametrize("labels", [LABELS, AWKWARD])
def test_labels_and_their_types_survive_a_file(tmp_path, suffix, labels):
    counter(labels).save(tmp_path / f"m{suffix}")
    again = Automaton.load(tmp_path / f"m{suffix}")
    assert again == counter(labels)
    assert repr(again.labels) == repr(labels)


def test_only_a_moore_machine_needs_version_2(tmp_path):
    for version, labels in ((1, [True, False]), (2, ["x", "y"])):
        counter(labels).save(tmp_path / "m.json")
        assert json.loads((tmp_path / "m.json").read_text())["version"] == version
        assert MooreMachine.load(tmp_path / "m.json").counterexample(counter(labels)) is None
    with pytest.raises(InputError, match="no place for the labels"):
        counter(LABELS).save(tmp_path / "m.att")


def test_graphviz_draws_each_label_as_it_is(tmp_path):
    counter(AWKWARD).save(tmp_path / "m.dot")
    picture = pygraphviz.AGraph(tmp_path / "m.dot").draw(format="svg", prog="dot")
    drawn = {t.text.replace("\xa0", " ") for t in ElementTree.XML(picture).iterfind(".//{*}text")}
    assert drawn > {str(label) for label in AWKWARD if label != ""}


def test_aalpy_reads_our_dot(tmp_path):
    machine = counter(["noun phrase", 3, "it's", "label", 0])
    machine.save(tmp_path / "m.dot")
    peer = load_automaton_from_file(tmp_path / "m.dot", "moore")
    for string in strings_to(5)[1:]:
        assert peer.execute_sequence(peer.initial_state, string)[-1] == machine.output(string)


def test_we_read_aalpys_dot(tmp_path):
    peer = generate_random_moore_machine(9, ["a", "b"], ["x y", 2, 30, "z"])
    save_automaton_to_file(peer, tmp_path / "m")
    machine = MooreMachine.load(tmp_path / "m.dot")
    for string in strings_to(6)[1:]:
        assert peer.execute_sequence(peer.initial_state, string)[-1] == machine.output(string)


@pytest.mark.parametrize(
    ("outputs", "labels", "message"),
    [
        ([0], [], "at least one label"),
        ([0], [0.5], "text, an integer or a boolean"),
        ([0], [1, True], "more than once"),
        ([0], {"x", "y"}, "a set has none"),
        ([0], ["\ud83d"], "half of a character"),
        ([1], ["x"], "index of a label"),
        (["x"], ["x"], "integers, one for each state"),
    ],
)
def test_bad_labels_are_named(outputs, labels, message):
    with pytest.raises(InputError, match=message):
        MooreMachine(("a",), [[0]], outputs, labels)

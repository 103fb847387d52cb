from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramnet.automata.machines import Automaton
from gramnet.viz.diagram import plan_diagram
from gramnet.viz.layout import RADIUS, in_layers


@st.composite
def automata(draw):
    states, symbols = draw(st.integers(1, 7)), draw(st.integers(1, 4))
    row = st.lists(st.integers(0, states - 1), min_size=symbols, max_size=symbols)
    table = draw(st.lists(row, min_size=states, max_size=states))
    accepting = draw(st.lists(st.booleans(), min_size=states, max_size=states))
    return Automaton(tuple("abcd"[:symbols]), np.array(table), np.array(accepting)).minimised()


def random_automaton(states, symbols):
    """The last state is a sink."""
    random = np.random.default_rng(0)
    table = random.integers(states, size=(states, symbols))
    table[random.random(table.shape) < 0.1] = table[-1] = states - 1
    accepting = (np.arange(states) % 2 == 0) & (np.arange(states) < states - 1)
    return Automaton(tuple(f"w{n}" for n in range(symbols)), table, accepting)


def assert_tidy(diagram):
    left, top, width, height = diagram.layout.box
    for centre in diagram.layout.centres.values():
        assert left < centre.real < left + width and top < centre.imag < top + height
    assert all(abs(a - b) > 2 * RADIUS for a, b in combinations(diagram.layout.centres.values(), 2))
    for (source, target), route in diagram.layout.routes.items():
        tail, head = diagram.layout.centres[source], diagram.layout.centres[target]
        assert abs(route.curve[0] - tail) == pytest.approx(RADIUS, abs=3)
        assert abs(route.tip - head) == pytest.approx(RADIUS, abs=3)


@given(automata())
def test_a_small_automaton_is_drawn_whole_but_for_its_sink(automaton):
    diagram = plan_diagram(automaton, [])
    graph = automaton.to_networkx().subgraph(np.flatnonzero(automaton.live))
    assert set(diagram.layout.centres) == set(graph) | {0}
    drawn = {pair: tuple(edge.symbols) for pair, edge in diagram.edges.items()}
    assert drawn == nx.get_edge_attributes(graph, "symbols")
    assert not diagram.note
    assert_tidy(diagram)


@pytest.mark.parametrize("states", [20, 300])
def test_a_dense_automaton_keeps_a_way_to_each_state_and_the_examples_edges(
    states, monkeypatch, capfd
):
    monkeypatch.setenv("PATH", "")  # No `dot` program.
    automaton = random_automaton(states, 40)
    example = next(
        pair for pair in combinations(automaton.alphabet, 2) if automaton.doomed_after(pair) is None
    )
    diagram = plan_diagram(automaton, [example])
    drawn = nx.DiGraph(list(diagram.edges))
    assert nx.descendants(drawn, 0) == set(range(1, states - 1))
    assert nx.is_path(drawn, automaton.path(example))
    edges = automaton.to_networkx().subgraph(range(states - 1)).number_of_edges()
    assert f"only {len(diagram.edges)} of {edges:,} edges" in diagram.note
    assert_tidy(diagram)
    assert capfd.readouterr() == ("", "")


def test_a_loops_wide_label_is_moved_clear_of_the_next():
    sizes = {(0, 0): 90 + 39j, (0, 1): 60 + 39j, (1, 0): 60 + 39j}
    routes = in_layers([0, 1], sizes, "LR").routes
    for one, other in combinations(sizes, 2):
        gap, room = routes[one].label - routes[other].label, (sizes[one] + sizes[other]) / 2
        assert abs(gap.real) >= room.real or abs(gap.imag) >= room.imag


def test_states_that_nothing_reaches_are_drawn_too():
    automaton = Automaton(("a", "b"), np.arange(50).repeat(2).reshape(50, 2), np.ones(50, bool))
    diagram = plan_diagram(automaton, [])
    assert len(diagram.layout.centres) == len(diagram.edges) == 50
    assert_tidy(diagram)


def test_long_labels_are_abridged_with_the_commonest_symbols_first():
    alphabet = tuple(f"word{n}" for n in range(20))
    table = [[0] * 10 + [1] * 10, [1] * 19 + [2], [2] * 20]
    automaton = Automaton(alphabet, np.array(table), np.ones(3, bool))
    labels = {pair: e.label for pair, e in plan_diagram(automaton, [["word7"]]).edges.items()}
    assert labels[0, 0] == ["word7 | word0", "word1 | word2", "(+6 more)"]
    assert labels[1, 1] == ["(any but)", "word19"]
    assert labels[1, 2] == ["word19"]
    assert labels[2, 2] == ["(any)"]


def test_labels_are_wrapped_by_their_drawn_width():
    accents = ("e\u0301" * 5, "می\u200cرود")  # Accents and joiners take no room, and are kept.
    edge = plan_diagram(Automaton(accents, [[0, 0]], [True])).edges[0, 0]
    assert edge.label == [" | ".join(accents)]
    wide = ("猫が見た", "犬" * 12)
    edge = plan_diagram(Automaton(wide, [[0, 0]], [True])).edges[0, 0]
    assert edge.label == ["猫が見た", "犬" * 7 + "…"]

from xml.etree import ElementTree

import numpy as np

from gramnet.automata.machines import Automaton, MooreMachine
from gramnet.automata.tables import MAX_STATES


def texts(automaton, group):
    picture = ElementTree.XML(automaton._repr_svg_())
    groups = [g for g in picture.iterfind(".//{*}g") if g.get("class") == group]
    return [[text.text for text in g.iterfind("{*}text")] for g in groups]


def test_an_automaton_draws_itself_and_says_what_is_hidden():
    no_bb = Automaton(("<a>", "b\x01"), [[0, 1], [0, 2], [2, 2]], [False, True, False])
    assert texts(no_bb, "state") == [["0"]]
    assert texts(no_bb, "state accepting") == [["1"]]
    assert sorted(texts(no_bb, "label")) == [["<a>"], ["<a>"], ["b\ufffd"]]
    assert texts(no_bb, "key") == [["The rejecting sink is hidden."]]


def test_a_moore_machine_shows_every_state_with_its_label():
    machine = MooreMachine(("a",), [[1], [2], [2]], [0, 1, 2], ["<negative>", 4, False])
    assert texts(machine, "state") == [["0", "<neg…"], ["1", "4"], ["2", "False"]]
    assert texts(machine, "key") == [["<negative>"], ["4"], ["False"]]


def test_a_huge_automaton_shows_the_states_near_its_start():
    table = np.roll(np.arange(MAX_STATES), 1)[:, None].repeat(2, 1)
    countdown = Automaton(("a", "b"), table, np.arange(MAX_STATES) == 1)
    drawn = {int(state) for [state] in texts(countdown, "state")}
    assert drawn == {0, *range(MAX_STATES - 39, MAX_STATES)}
    assert "the 40 states nearest the start, of 100,000" in texts(countdown, "key")[0][0]
    wide = Automaton(tuple(map(str, range(50_000))), np.zeros((1, 50_000), int), [True])
    assert len(wide._repr_svg_()) < 5000

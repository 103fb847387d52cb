from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gramnet.automata.blue_fringe import learn_automaton
from gramnet.automata.machines import Automaton
from gramnet.automata.walks import final_states
from gramnet.sequences import Sequences

COMPLETE = Sequences.of([s for n in range(9) for s in product((0, 1), repeat=n)])


def verdicts(automaton, strings):
    return automaton.accepting[final_states(automaton.transitions, strings)]


@given(st.integers(0, 1000))
def test_a_small_automaton_is_found_from_a_complete_sample(seed):
    rng = np.random.default_rng(seed)
    target = Automaton("01", rng.integers(4, size=(4, 2)), rng.integers(2, size=4) > 0)
    assert learn_automaton(COMPLETE, verdicts(target, COMPLETE), 2) == target.minimised()


@given(
    st.dictionaries(st.lists(st.integers(0, 2), max_size=6).map(tuple), st.booleans(), min_size=1)
)
def test_the_automaton_agrees_with_every_label(sample):
    strings, labels = Sequences.of(list(sample)), np.array(list(sample.values()))
    assert verdicts(learn_automaton(strings, labels, 3), strings).tolist() == labels.tolist()


def test_three_labels_give_their_moore_machine():
    strings = Sequences.of(
        [[number >> bit & 1 for bit in range(n)] for n in range(6) for number in range(2**n)]
    )
    found = learn_automaton(strings, np.array([sum(s) % 3 for s in strings.tuples()]), 2)
    assert found.transitions.tolist() == [[0, 1], [1, 2], [2, 0]]
    assert found.outputs.tolist() == [0, 1, 2]

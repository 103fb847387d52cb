import re
from collections import Counter
from itertools import accumulate, groupby, pairwise, product

import numpy as np
import pytest

from gramnet import Automaton, InputError
from gramnet.text import languages
from gramnet.text.languages import built_in_language, draw_examples, source_of


def has_odd_ones_then_odd_zeros(text):
    runs = [(symbol, len(list(run)) % 2) for symbol, run in groupby(text)]
    return (("1", 1), ("0", 1)) in pairwise(runs)


def is_balanced(text):
    depths = [0, *accumulate(1 if symbol == "(" else -1 for symbol in text)]
    return min(depths) == depths[-1] == 0


DEFINITIONS = {
    "1": lambda text: "0" not in text,
    "2": lambda text: re.fullmatch("(10)*", text) is not None,
    "3": lambda text: not has_odd_ones_then_odd_zeros(text),
    "4": lambda text: "000" not in text,
    "5": lambda text: text.count("0") % 2 == text.count("1") % 2 == 0,
    "6": lambda text: (text.count("0") - text.count("1")) % 3 == 0,
    "7": lambda text: re.fullmatch("0*1*0*1*", text) is not None,
    "brackets": is_balanced,
}


def drawn(target, count, lengths):
    return draw_examples(source_of(target, lengths[-1]), count, lengths, np.random.default_rng(0))


@pytest.mark.parametrize(("name", "states"), [*zip("1234567", [2, 3, 5, 4, 4, 3, 5], strict=True)])
def test_tomitas_automata_are_minimal_and_meet_their_definitions(name, states):
    automaton = built_in_language(name)
    assert len(automaton) == len(automaton.minimised()) == states
    for string in (s for length in range(9) for s in product("01", repeat=length)):
        assert automaton.accepts(string) == DEFINITIONS[name]("".join(string))


@pytest.mark.parametrize("name", DEFINITIONS)
def test_labels_are_right_and_balanced(name):
    examples = drawn(built_in_language(name), 400, range(13))
    assert all(e.label == DEFINITIONS[name](e.text.replace(" ", "")) for e in examples)
    assert Counter(example.label for example in examples) == {True: 200, False: 200}
    assert {len(example.text.split()) for example in examples} == set(range(13))


def test_lengths_are_even_within_each_label():
    examples = drawn(built_in_language("6"), 6000, range(31, 41))
    counts = Counter((example.label, len(example.text.split())) for example in examples)
    assert len(counts) == 20 and 250 < min(counts.values()) <= max(counts.values()) < 350


def test_near_misses_are_drawn():
    negatives = [e.text for e in drawn(built_in_language("1"), 600, range(20, 30)) if not e.label]
    assert sum(text.count("0") == 1 for text in negatives) >= 80


def test_strings_of_one_length_are_uniform_where_each_symbol_has_its_own_target():
    source = source_of(built_in_language("5"), 4)
    counts = Counter(source.draw(True, 4000, range(4, 5), np.random.default_rng(0)))
    assert len(counts) == 8 and min(counts.values()) > 430


def test_a_finite_language_has_only_negatives_among_long_strings():
    only_a = Automaton(("a",), np.array([[1], [2], [2]]), np.array([False, True, False]))
    assert {example.label for example in drawn(only_a, 20, range(5, 9))} == {False}


def test_a_symbol_with_a_space_is_refused():
    with pytest.raises(InputError, match="'a b' holds a space"):
        source_of(Automaton(("a b",), np.array([[0]]), np.array([True])), 3)


def test_the_kernel_draws_what_numpys_gumbel_noise_would():
    table = np.random.default_rng(0).integers(4, size=(4, 30)).astype(np.int32)
    source = source_of(Automaton(tuple(map(str, range(30))), table, np.arange(4) == 1), 3)
    found = source.draw(True, 200, range(3, 4), np.random.default_rng(1))
    rng = np.random.default_rng(1)
    languages._spread([3], 200, rng)
    walks, states, columns = rng.integers(2, size=(200, 1)), np.zeros(200, int), []
    for left in (2, 1, 0):
        odds = walks * source._walk[states] + source._ways[left, 1][walks, table[states]]
        columns.append((odds + rng.gumbel(size=odds.shape)).argmax(axis=1))
        states = table[states, columns[-1]]
    assert found == [tuple(map(str, row)) for row in zip(*columns, strict=True)]


@pytest.mark.parametrize(
    ("states", "symbols", "longest", "message"),
    [
        (1, 10_001, 5, "10,001 symbols"),
        (10_001, 1, 1000, "states"),
        (26, 10**4, 1000, "transitions"),
    ],
)
def test_a_target_past_a_limit_is_refused_before_any_work(states, symbols, longest, message):
    table = np.zeros((states, symbols), int)
    target = Automaton(tuple(map(str, range(symbols))), table, np.ones(states, bool))
    with pytest.raises(InputError, match=f"{message}.*limit"):
        source_of(target, longest)

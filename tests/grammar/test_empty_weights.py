"""The weight of a symbol's empty subtrees, against the roots of its equation."""

import math

import pytest

from gramnet import InputError
from gramnet.grammar.binary import binary_form
from gramnet.grammar.reading import grammar_from_text


def weights(text):
    grammar = binary_form(grammar_from_text(text))
    return {name: math.exp(empty.total) for name, empty in grammar.empties.items()}


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("A -> A A [0.5] | 'a' [1e-7] | [0.4999999]", 1 - math.sqrt(2e-7)),
        ("A -> A [0.999999] | [0.0000005] | 'a' [0.0000005]", 0.5),
        ("A -> B B [0.501] | [0.499]\nB -> A [1]", 0.499 / 0.501),
        ("S -> A 'a'\nA -> A A | B\nB -> B B | C\nC -> C C | D\nD -> D D |", 1),
        ("A -> B B B [0.5] | 'a' [0.5]\nB -> B B [0.5] | [0.5]", 0.5),
    ],
)
def test_slow_recursions_reach_their_least_root(text, truth):
    assert weights(text)["A"] == pytest.approx(truth, abs=1e-9)


def test_a_recursion_too_slow_for_floats_is_refused():
    with pytest.raises(InputError, match="A derives itself with a probability so near 1"):
        weights("A -> A [1] | [1e-30] | 'a' [1e-30]")

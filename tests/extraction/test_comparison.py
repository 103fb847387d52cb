"""`compare`, held to enumeration and to differences that were planted."""

from itertools import product

import nltk
import pytest

from gramnet import Automaton, InputError, compare, compile_grammar

NESTED = "S -> 'a' S 'b' | 'a' 'b'"
A_THEN_B = Automaton("ab", [[1, 3], [1, 2], [3, 2], [3, 3]], [False, False, True, False])


def nested(strings):
    return [bool(s) and "".join(s) == "a" * (len(s) // 2) + "b" * (len(s) // 2) for s in strings]


@pytest.mark.parametrize("kind", [str, nltk.CFG.fromstring, compile_grammar])
def test_short_strings_are_gone_through_completely(kind):
    found = compare(kind(NESTED), A_THEN_B, "ab", max_length=6)
    strings = [s for n in range(7) for s in product("ab", repeat=n)]
    assert found.disagreements == [s for s in strings if nested([s])[0] != A_THEN_B.accepts(s)]
    assert (found.complete_up_to, found.by_length[4]) == (6, (2, 16))
    assert "False against True: a a b" in str(found)


def test_a_difference_far_beyond_the_short_strings_is_found_and_shortened():
    def tiring(strings):
        verdicts = zip(nested(strings), strings, strict=True)
        return ["good" if verdict and len(string) < 30 else "bad" for verdict, string in verdicts]

    found = compare(tiring, NESTED, "abcdefghijklmno")
    assert found.complete_up_to == 3
    assert (found.disagreements[0], found.labels[0]) == (tuple("a" * 15 + "b" * 15), (False, True))


def test_two_automata_are_compared_at_any_length():
    def counting(states):
        return Automaton(
            "a", [[(n + 1) % states] for n in range(states)], [n == 0 for n in range(states)]
        )

    assert compare(counting(500), counting(501), "a").disagreements[0] == ("a",) * 500
    assert compare(counting(5), counting(5), "a").disagreements == []


@pytest.mark.parametrize(
    ("judge", "message"), [(3, "not a int"), (lambda s: ["spam"] * len(s), "differ everywhere")]
)
def test_judges_that_cannot_be_compared_are_refused(judge, message):
    with pytest.raises(InputError, match=message):
        compare(judge, nested, "ab", max_length=3)

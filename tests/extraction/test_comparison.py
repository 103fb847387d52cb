"""`compare`, held to enumeration and to differences that were planted."""

from itertools import product
from string import ascii_letters

import nltk
import pytest

from gramnet import Automaton, InputError, MooreMachine, compare, compile_grammar, extract_grammar
from gramnet.grammar.language import recognises
from gramnet.grammar.reading import grammar_from_text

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
    assert "The first says False, the second True: a a b" in str(found)
    assert "all of up to 6 symbols." in str(found)


def test_a_difference_far_beyond_the_short_strings_is_found_and_shortened():
    def tiring(strings):
        verdicts = zip(nested(strings), strings, strict=True)
        return ["good" if verdict and len(string) < 30 else "bad" for verdict, string in verdicts]

    found = compare(tiring, NESTED, ascii_letters[:35], max_length=34)
    assert found.complete_up_to == 2
    assert (found.disagreements[0], found.labels[0]) == (tuple("a" * 15 + "b" * 15), (False, True))


def test_two_automata_are_compared_at_any_length():
    def counting(states):
        return Automaton(
            "a", [[(n + 1) % states] for n in range(states)], [n == 0 for n in range(states)]
        )

    assert compare(counting(500), counting(501), "a").disagreements[0] == ("a",) * 500
    assert compare(counting(5), counting(5), "a").equivalent


def test_a_limit_on_depth_is_found_beside_shallow_examples():
    def shallow(strings):
        texts = map("".join, strings)
        return [recognises(grammar, text) and "(" * 9 not in text for text in texts]

    grammar = grammar_from_text("S -> S S | '(' S ')' | '[' S ']' | '(' ')' | '[' ']'")
    found = compare(shallow, grammar, "()[]" + ascii_letters[:36], ["()"], max_length=22)
    assert "(" * 9 in "".join(found.disagreements[0])


def test_judges_of_many_labels_are_compared_label_by_label():
    modulo = MooreMachine("a", [[1], [2], [0]], [0, 1, 2], ("x", "y", "z"))
    found = compare(
        modulo, lambda strings: ["xyzxyx"[len(s) % 6] for s in strings], "a", max_length=7
    )
    assert (found.disagreements, found.labels) == ([("a",) * 5], [("z", "x")])


@pytest.mark.parametrize(
    ("yes", "no", "label"), [(1, -1, None), (False, True, False), ("in", "out", "in")]
)
def test_a_model_agrees_with_its_own_grammar_whatever_its_labels(yes, no, label):
    def model(strings):
        return [yes if verdict else no for verdict in nested(strings)]

    grammar = extract_grammar(model, "ab", ["ab", "aabb", "aaabbb"], label=label, max_length=8)
    assert compare(model, grammar, "ab", max_length=6).disagreements == []


@pytest.mark.parametrize(
    ("judge", "message"),
    [
        (3, "not a int"),
        (lambda strings: ["spam"] * len(strings), "differ everywhere"),
        (lambda strings: [len(string) for string in strings], "answers 2"),
        ("S -> 'a' 'c'", "'c', which the alphabet lacks"),
    ],
)
def test_judges_that_cannot_be_compared_are_refused(judge, message):
    with pytest.raises(InputError, match=message):
        compare(judge, NESTED, "ab", max_length=3)

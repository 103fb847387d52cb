"""Grammars read off functions, held to those functions on every short string."""

import re
from itertools import product
from zlib import crc32

import nltk
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gramnet import InputError, compile_grammar, extract, extract_grammar
from gramnet.extraction.context_free.categories import START
from gramnet.extraction.context_free.readable import by_category, for_people, tidied
from gramnet.extraction.context_free.rules import deriver, size, useful
from gramnet.grammar.language import StringDrawer
from gramnet.grammar.reading import grammar_from_text


def up_to(length, alphabet):
    return [s for n in range(1, length + 1) for s in product(alphabet, repeat=n)]


def balanced(string):
    text = "".join(string)
    while (shorter := text.replace("()", "").replace("[]", "")) != text:
        text = shorter
    return bool(string) and not text


def nested(string):
    half = len(string) // 2
    return half > 0 and "".join(string) == "a" * half + "b" * half


def each(accepts):
    return lambda strings: [accepts(string) for string in strings]


BRACKETS = "S -> S S | '(' ')' | '[' ']' | '(' S ')' | '[' S ']'"
NESTED = ["ab", "aabb", "aaabbb", "aab"]


@pytest.fixture(scope="module")
def brackets():
    return extract_grammar(each(balanced), "()[]", ["()", "[]", "([])", "()[]", "[()()]", "(]"])


def test_two_kinds_of_brackets_give_the_five_rules(brackets):
    assert {str(rule) for rule in brackets.grammar.productions()} == {
        "S -> S S",
        "S -> '(' ')'",
        "S -> '[' ']'",
        "S -> '(' S ')'",
        "S -> '[' S ']'",
    }
    assert (brackets.fidelity, brackets.looks_context_free) == (1, True)
    assert brackets.disagreements == []
    assert brackets.by_length[-1].precision.value == 1
    assert "S -> ('(' ')' | '[' ']' | '(' S ')' | '[' S ']')+" in str(brackets)


def test_the_saved_text_is_read_by_nltk_and_parses(brackets, tmp_path):
    brackets.save(path := tmp_path / "found.cfg")
    assert nltk.CFG.fromstring(path.read_text("utf-8")).productions() == (
        brackets.grammar.productions()
    )
    for grammar in (path, brackets.grammar):
        assert str(compile_grammar(grammar).parse("[ ]").tree) == "(S [ ])"


def test_symbols_and_lists_that_no_example_shows_are_found():
    def accepts(string):
        return bool(re.fullmatch(r"<[abc](,[abc])*>", "".join(string)))

    found = extract_grammar(each(accepts), "<>,abc", ["<a>", "<b>"])
    strings = [("<", *inner, ">") for inner in up_to(5, ",ac")] + up_to(3, "<>,abc")
    assert all(found.accepts(string) == accepts(string) for string in strings)
    page = found._repr_html_()
    assert "&lt;" in page
    assert "<svg" in page
    assert "'<'" not in page


def test_noise_is_left_out_and_shown():
    def noisy(string):
        return balanced(string) != (crc32("".join(string).encode()) % 101 < 3)

    examples = [s for s in up_to(12, "()") if balanced(s) or crc32(repr(s).encode()) % 40 == 0]
    found = extract_grammar(each(noisy), "()", examples)
    assert all(found.accepts(string) == balanced(string) for string in up_to(10, "()"))
    assert found.looks_context_free
    assert found.disagreements
    assert all(noisy(string) != balanced(string) for string in found.disagreements)


def test_errors_that_follow_a_rule_are_left_out_and_shown():
    def careless(string):
        return balanced(
            re.sub(r"\[\(+\]\)|\(\[+\)\]|\[\)\(\]|\]\]\[\[\[|\)\)\(\(\(", "", "".join(string))
        )

    language = StringDrawer(grammar_from_text(BRACKETS), 12)
    rng = np.random.default_rng(0)
    found = extract_grammar(
        each(careless), "()[]", [language.draw(2 + n % 4 * 2, rng) for n in range(200)]
    )
    assert (len(found.grammar.productions()), found.looks_context_free) == (5, True)
    assert all(found.accepts(string) == balanced(string) for string in up_to(6, "()[]"))
    assert len(found.disagreements[0]) == 6


def test_errors_beyond_the_examples_are_the_disagreements():
    examples = ["a" * n + "b" * n for n in range(1, 9)]
    found = extract_grammar(each(lambda s: nested(s) and len(s) < 32), "ab", examples)
    assert found.disagreements[0] == tuple("a" * 16 + "b" * 16)
    assert found.looks_context_free
    assert "Only the grammar accepts: a a" in str(found)


def test_a_few_falsely_accepted_examples_do_not_turn_the_verdict():
    given = ["a" * n + "b" * n for n in range(1, 7)] * 20 + up_to(5, "ab")
    found = extract_grammar(
        each(lambda s: nested(s) or "".join(s) in ("bab", "abaa")), "ab", given, noisy=True
    )
    assert (len(found.grammar.productions()), found.looks_context_free) == (2, True)
    assert found.disagreements == [tuple("bab"), tuple("abaa")]


def test_a_common_string_keeps_a_rule_of_its_own():
    given = ["a" * n + "b" * n for n in range(1, 7)] * 20 + ["bab"] * 20 + up_to(4, "ab")
    model = each(lambda string: nested(string) or string == tuple("bab"))
    assert extract_grammar(model, "ab", given, noisy=True, max_length=12).accepts("bab")


def test_a_space_among_characters_survives_saving_and_parsing(tmp_path):
    found = extract_grammar(
        each(lambda s: bool(re.fullmatch("ab( ab)*", "".join(s)))), "ab ", ["ab", "ab ab"]
    )
    found.save(path := tmp_path / "found.cfg")
    for grammar in (path, found.grammar):
        parser = compile_grammar(grammar)
        for sentence in ("ab ab", list("ab ab"), "a b ␣ a b"):
            assert parser.parse(sentence).tree.words() == tuple("ab␣ab")
        assert [parser.parse(text).status for text in ("ab", "abab")] == ["parsed", "impossible"]


def three_counts(string):
    return "".join(string) == "".join(letter * (len(string) // 3) for letter in "abc")


def copied(string):
    return string[: len(string) // 2] * 2 == string


def hashed(string):
    return crc32("".join(string).encode()) % 101 < 50


TRIPLES = ["a" * n + "b" * n + "c" * n for n in range(1, 6)]


@pytest.mark.parametrize(
    ("accepts", "alphabet", "strings", "options"),
    [
        (three_counts, "abc", TRIPLES, {"max_length": 15}),
        (copied, "ab", [s * 2 for s in up_to(3, "ab")], {"max_length": 8}),
        (copied, "ab", [s * 2 for s in up_to(3, "ab")], {"max_length": 15, "noisy": True}),
        (hashed, "ab", up_to(7, "ab"), {"max_length": 15}),
        (hashed, "ab", up_to(3, "ab"), {"max_length": 15, "noisy": True}),
    ],
)
def test_what_is_not_context_free_does_not_look_so(accepts, alphabet, strings, options):
    assert extract_grammar(each(accepts), alphabet, strings, **options).looks_context_free is False


def test_max_length_holds_and_a_seed_fixes_the_result():
    asked = []

    def model(strings):
        asked.extend(strings)
        return [*map(nested, strings)]

    first, second = (extract_grammar(model, "ab", NESTED, max_length=9) for _ in range(2))
    assert max(map(len, asked)) == 9
    assert str(first) == str(second)
    assert first.accepts("a" * 20 + "b" * 20)


def test_the_empty_string_is_derived_if_the_model_accepts_it():
    found = extract_grammar(each(lambda s: not s or nested(s)), "ab", NESTED)
    assert [*map(str, found.grammar.productions())] == ["S -> ", "S -> 'a' S 'b'"]


def test_of_two_labels_in_words_the_rarer_accepts():
    model = each(lambda string: "ham" if nested(string) else "spam")
    found = extract_grammar(model, "ab", NESTED[::-1])
    assert (found.label, found.accepts("aaaabbbb"), found.accepts("ba")) == ("ham", True, False)


def test_a_label_that_means_good_accepts_though_it_is_the_commoner():
    found = extract_grammar(
        each(lambda s: "bad" if s[:3] == tuple("bbb") else "good"),
        "ab",
        ["bbb", *NESTED],
        max_length=5,
    )
    assert (found.label, found.accepts("ab")) == ("good", True)


@pytest.mark.parametrize(
    ("model", "message"),
    [(each(lambda string: False), "accepts none of the 4"), (each(len), "name the one")],
)
def test_a_model_without_accepted_strings_or_two_labels_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        extract_grammar(model, "ab", NESTED)


def test_ctrl_c_gives_the_best_so_far_without_figures():
    asked = []

    def model(strings):
        asked.extend(strings)
        if len(asked) > 100:
            raise KeyboardInterrupt
        return [*map(nested, strings)]

    found = extract_grammar(model, "ab", NESTED)
    assert (found.interrupted, found.fidelity, found.looks_context_free) == (True, None, None)
    assert found.accepts("ab")
    assert "interrupted" in str(found)


def test_extract_points_here_when_a_model_is_not_regular():
    assert "extract_grammar" in str(extract(each(nested), "ab", NESTED, rounds=0))


@pytest.mark.parametrize(
    ("rules", "shown"),
    [
        ("A -> 'x' | A 'x'", "'x'+"),
        ("A -> | 'x' | A A", "'x'*"),
        ("A -> 'x' | A ',' A", "'x' (',' 'x')*"),
        ("A -> 'x' | 'y' | '-' A", "'-'* ('x' | 'y')"),
        ("A -> 'x' | A 'y' | '-' A", "'x' | A 'y' | '-' A"),
        ("A -> '0' | '1' | '2' | '3' | '5'", "'0'..'3' | '5'"),
    ],
)
def test_repetition_and_ranges_are_shown_as_such(rules, shown):
    assert for_people("A", by_category(grammar_from_text(rules))["A"]) == shown


CATEGORIES = [chr(ord(START) + n) for n in range(3)]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(CATEGORIES), st.text([*"abab", *CATEGORIES], min_size=1, max_size=3)
        ),
        min_size=4,
        max_size=10,
        unique=True,
    )
)
def test_tidying_keeps_the_language_and_adds_nothing(rules):
    rules = useful(dict.fromkeys([*((category, "a") for category in CATEGORIES), *rules]))
    before, after = deriver(rules), deriver(tidy := tidied(rules))
    assert size(tidy) <= size(rules)
    assert all(before(string) == after(string) for string in up_to(5, "ab"))

"""What the parser says about a sentence that has no tree."""

from pathlib import Path

import pytest

from gramnet import InputError, compile_grammar

INPUTS = Path(__file__).parents[1] / "inputs"


def test_a_mistyped_label_is_blamed_and_its_likely_spelling_is_given():
    with pytest.warns(UserWarning, match="line 3: Np has no rule.*did you mean NP"):
        parser = compile_grammar(INPUTS / "typo.cfg")
    assert parser.parse("otters swim").tree
    reason = parser.parse("otters eat fish").reason
    assert "typo.cfg, line 3: Np has no rule (did you mean NP?)" in reason
    assert "stood for 'fish'; it fails at word 2, 'eat', where the grammar wants" in reason


@pytest.mark.filterwarnings("ignore:.*has no rule")
@pytest.mark.parametrize(
    ("sentence", "named", "not_named"),
    [
        ("we see the dog", "Nuon has no rule (did you mean Noun?)", "Gap"),
        ("we see with we", "Gap has no rule", "Nuon"),
        ("see see we", "no tree of S covers these words", "has no rule"),
        ("we sleep", "sleep has no rule", "Gap"),
        ("we nap", "eps has no rule", "Gap"),
    ],
)
def test_only_the_label_that_the_sentence_needs_is_blamed(sentence, named, not_named):
    grammar = """
    S -> NP VP
    VP -> V | V NP | V 'with' Gap | sleep | 'nap' eps
    NP -> 'we' | Noun | 'the' Nuon
    V -> 'see'
    Noun -> 'dog'
    """
    reason = compile_grammar(grammar).parse(sentence).reason
    assert named in reason and not_named not in reason and "%start" not in reason


@pytest.mark.filterwarnings("ignore:.*has no rule")
def test_a_likely_slip_is_blamed_first_and_a_catch_all_never():
    parser = compile_grammar("S -> NP VP | Frag\nVP -> V | V Comp | V Np\nNP -> 'we'\nV -> 'see'")
    assert "Np has no rule" in parser.parse("we see we").reason
    assert "has no rule" not in parser.parse("see see see").reason


@pytest.mark.parametrize("word", ["New York", ""])
def test_a_listed_word_is_never_split_or_dropped(word):
    with pytest.raises(InputError, match="empty or holds a space"):
        compile_grammar("S -> 'New York' 'swims' | 'swims'").parse([word, "swims"])

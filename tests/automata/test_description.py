"""Automata in words: the counts, the glosses and the tables."""

import pickle
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gramnet
from gramnet.automata.description import Gloss, Usage, Worded, sampled_rows
from gramnet.automata.machines import Automaton, MooreMachine
from gramnet.run.report.automata import transitions_table
from gramnet.text.encoders import SymbolEncoder, WindowEncoder
from gramnet.text.english import lexicon
from gramnet.text.english.classes import CLASSES, class_gloss
from gramnet.text.english.fine_tags import tag_gloss, tag_of
from gramnet.text.english.tagging import Word
from gramnet.text.wording import usage_of, worded

WINDOWS = WindowEncoder("windows", 2, False, 2)


@given(st.lists(st.text("abc", max_size=6).map(tuple), min_size=1), st.integers(0, 99))
def test_the_counts_are_those_of_listing_every_prefix(strings, seed):
    random = np.random.default_rng(seed)
    table = random.integers(4, size=(4, 3))
    machine = MooreMachine(tuple("abc"), table, random.integers(3, size=4), ("x", "y", "z"))
    found = Usage([[Worded(string, string)] for string in strings]).describe(machine)
    prefixes = Counter(string[:end] for string in strings for end in range(len(string) + 1))
    for number, state in enumerate(found.states):
        own = Counter({p: n for p, n in prefixes.items() if machine.path(p)[-1] == number})
        assert state.visits == own.total() == state.ends + sum(s.count for s in state.follows)
        assert [b.count for b in state.beginnings] == [n for _, n in own.most_common(3)]
        assert all(own[tuple(b.text.split())] == b.count for b in state.beginnings)
        assert state.ends == sum(machine.path(string)[-1] == number for string in strings)
        for step in state.follows:
            assert {table[number, "abc".index(s)] for s in step.symbols} == {step.target}
            assert step.count == sum(prefixes[*p, s] for p in own for s in step.symbols)
        assert not state.shortest or machine.path(state.shortest)[-1] == number
        assert state.label == "xyz"[machine.outputs[number]]
    for one, other in product(range(3), repeat=2):
        together = any({"abc"[one], "abc"[other]} <= set(group) for group in found.groups)
        assert together == (table[:, one] == table[:, other]).all()


def test_a_word_that_an_encoding_leaves_out_joins_the_next():
    without, whole = worded("Mary wants to give the book to John's friend.", WINDOWS)
    assert (
        " / ".join(without.words) == "Mary / wants / to give / the / book / to / John / 's / friend"
    )
    assert without.symbols[2:6] == ("v6", "det", "n2", "p1") and whole.words[2] == "to"


def test_real_sentences_give_the_beginnings_and_the_examples():
    texts = ["The dog's friend sleeps.", "A cat's friend wants to sleep.", "The dog's son sleeps."]
    table = np.array([[int(name == "mrkr") for name in CLASSES], [2] * 23, [2] * 23])
    found = usage_of(texts, WINDOWS).describe(Automaton(CLASSES, table, np.arange(3) == 2))
    (beginning,), (step,) = found.states[1].beginnings, found.states[1].follows
    assert (beginning.text, beginning.count) == ("The dog's", 3)  # Two encodings count once.
    assert (step.symbols, step.words, step.target) == (("n2",), ("friend", "son"), 2)
    assert found.glosses["v8"] == Gloss("verb with an infinitive", ("wants",))
    assert found.glosses["v6"].words == ("give",) and found.groups[1] == ("mrkr",)
    assert "The dog's (3)" in str(found) and "The dog&#x27;s (3)" in found._repr_html_()


def test_every_class_and_tag_has_its_own_gloss_and_example_words():
    words = [Word("", "verb", form, kind) for kind, form in lexicon.VERB_FRAME_AND_FORM.values()]
    words += [Word("", "noun", form, kind) for kind, form in lexicon.NOUN_KIND_AND_NUMBER.values()]
    words += [Word("", "adjective", kind=kind) for kind in lexicon.ADJECTIVE_FRAME.values()]
    tags = {tag_of(word, "to") for word in words}
    tags |= {"N", "NAME", "NAME.f", "NAME.m", "ADJ", "ADJ.er", "ADJ.est", "ADJ.past", "ADV", "NUM"}
    for glosses in ([*map(tag_gloss, tags)], [*map(class_gloss, CLASSES)]):
        assert len({meaning for meaning, _ in glosses}) == len(glosses)
        assert all(examples for _, examples in glosses)
    assert tag_gloss("V.obj.base")[0] == "verb; takes an object and an infinitive; bare form"


def test_text_in_a_runs_own_tags_is_not_tagged_again():
    encoder = SymbolEncoder("tags", ("N.pl", "V.s", "the"), tagger=2)
    assert encoder.encodings("the N.pl V.s") == encoder.encodings("The dogs barks.")
    assert encoder.words("the N.pl") == ["the", "N.pl"]


def test_extract_describes_its_automaton_or_a_smaller_one():
    strings = [tuple("a" * count + "b") for count in range(60)]
    found = gramnet.extract(lambda asked: [s.count("a") % 23 < 12 for s in asked], "ab", strings)
    whole, small = found.describe(), found.describe(max_states=12)
    assert whole.automaton == found.automaton and len(whole.states) == 23 and not whole.glosses
    assert [(each.text, each.count) for each in whole.states[1].beginnings[:1]] == [("a", 59)]
    best = max(share for size, share in found.tradeoff if size <= 12)
    assert (len(small.states), best) in found.tradeoff
    assert small.fidelity is None  # Sixty strings are too few to hold any out.
    assert pickle.loads(pickle.dumps(found)).describe() == whole
    for size in (0, "12"):
        with pytest.raises(gramnet.InputError, match="max_states"):
            found.describe(size)


def test_a_large_corpus_is_sampled_throughout_and_a_large_alphabet_abridged():
    rows = sampled_rows([1000] * 5000)
    assert len(rows) == 100 and rows.max() > 4000
    table = np.ones((2, 100), int)
    table[0, 7] = 0
    automaton = Automaton(tuple(map(str, range(100))), table, np.array([True, False]))
    assert transitions_table(automaton).rows == [
        (0, "0", "7"),
        (0, "1 (sink)", "(every other symbol)"),
        (1, "1 (sink)", "(every symbol)"),
    ]

"""How a learned parser reads words: tokenising and spelling."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramnet.errors import InputError
from gramnet.tasks.treebank.reading import read_treebank
from gramnet.tasks.treebank.tokeniser import Tokeniser
from gramnet.tasks.treebank.words import SLOTS, Spelling

SPLITTING = Tokeniser([["wild", "-", "type", "anti-viral", "-", "1/2"], ["long", "-", "term"]])
JOINING = Tokeniser([["wild-type", "long-term", "-", "`"]])
SHOWN = """\
The Ca2+ level + 1 / 2 , 3 , 4 rose ( see Suppl. 2 ) , as the the the cells did .
The Ca2+ fell at 10:30 or 11:15 : no , no : No. 5 : Suppl. 3 ms ."""
SCIENCE = Tokeniser([line.split() for line in SHOWN.splitlines()])


@pytest.mark.parametrize(
    ("tokeniser", "text", "words"),
    [
        (JOINING, "Mr. Lee’s well-fed cat didn't.", "Mr. Lee 's well-fed cat did n't ."),
        (JOINING, '"Pay $3,000 (now)," he said', "`` Pay $ 3,000 ( now ) , '' he said"),
        (JOINING, "It fell - again.", "It fell - again ."),
        (SPLITTING, "Well-fed, anti-social mice/rats?", "Well - fed , anti-social mice/rats ?"),
        (JOINING, "Lee's dog , too", "Lee 's dog , too"),
        (JOINING, "She said 'stay' and left…", "She said ` stay ' and left ..."),
        (JOINING, "AT&T's debt, at Lee & Co, grew.", "AT&T 's debt , at Lee & Co , grew ."),
        (JOINING, "It cost £4 (US$6) in the '90s.", "It cost £ 4 ( US$ 6 ) in the '90s ."),
        (JOINING, "It rose -- then fell -- today.", "It rose -- then fell -- today ."),
        (SPLITTING, "", ""),
        (JOINING, "The cells died. The mice lived.", "The cells died . The mice lived ."),
        (JOINING, "It rose 5 % - or 6 % - in May.", "It rose 5 % - or 6 % - in May ."),
        (JOINING, "Mice , rats , and voles ate (daily)", "Mice , rats , and voles ate ( daily )"),
        (SPLITTING, "See http://a.org/b-c, 'now'", "See http://a.org/b-c , ' now '"),
        (SCIENCE, "Ca2+/K+ at 12:45, 1:9 [7,8]", "Ca2+ / K + at 12:45 , 1 : 9 [ 7 , 8 ]"),
        (SCIENCE, "(ftp://a.b/c?x=1#y), a+b@c.org.", "( ftp://a.b/c?x=1#y ) , a+b@c.org ."),
        (JOINING, "Cells died. Mice lived ( 3 ) .", "Cells died . Mice lived ( 3 ) ."),
        (SCIENCE, "1,000 cells, 2,500,000/ml", "1,000 cells , 2,500,000 / ml"),
    ],
)
def test_ordinary_sentences_are_cut_as_the_treebank_would(tokeniser, text, words):
    assert tokeniser.words(text) == words.split()


@pytest.mark.parametrize(
    "text",
    ["AT&T cannot buy Acme Inc. .", "a well-fed 5' end -LRB- 2 -RRB-", "Is Gen. Lee well-fed ?"],
)
def test_tokenised_text_is_left_alone(text):
    assert SPLITTING.words(text) == text.split()


@pytest.mark.parametrize(
    "marked",
    [
        "The cells died. |The mice lived! |Why? |(Nobody knows.) |It was May. |mRNA fell.",
        "Dr. Lee and J. Smith et al. (2001) saw E. coli, e.g. in the U.S. Army. |Some ran.",
        "It is in Suppl. A, or the U.S. |The answer is no. |No. 5 had 3 oz. of it on Jan. 3.",
        '"Go!" he said. |"Why?" |1. She did. |the cells died .',
        "It took 20 ms. |Neurons fired.",
        "Our methods\n|Mice came from the\nJackson lab (1), see\nhttps://a.org/" + "b" * 60,
        "It rose at the\nJackson Laboratory, as all of the cells there did. |See:\n|- one\n|- two",
        "the zorbs ran. |they hid",
        "Results\r\n|The cells were all sent on a long journey to\nBoston, and\ndied\n \n|the end",
    ],
)
def test_running_text_is_split_into_sentences(marked):
    sentences = [" ".join(sentence.split()) for sentence in marked.split("|")]
    assert SCIENCE.sentences(marked.replace("|", "")) == sentences


def test_a_word_that_was_cut_at_a_lines_end_is_joined():
    (sentence,) = JOINING.sentences("a well-\nlit mi\N{SOFT HYPHEN}ce cage -\nyes")
    assert JOINING.words(sentence) == ["a", "well-lit", "mice", "cage", "-", "yes"]


PIECES = [
    *' \n.,?!()[]-/+:;%&$°"’…`“”',
    "'",
    " ",
    " ",
    "\n\n",
    "The",
    "cells",
    "anti",
    "U.S.",
    "Dr.",
    "1",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_character_is_lost_or_added(text):
    tokeniser = Tokeniser([["a", "-", "b", "/", "anti-c", "+", ",", "Inc."]])
    sentences = tokeniser.sentences(text)
    words = [word for sentence in sentences for word in tokeniser.words(sentence)]
    assert all(sentences) and all(words)
    same = str.maketrans({"…": "...", '"': "''", "`": "'", "’": "'"})  # NLTK respells these.
    assert "".join(words).translate(same) == "".join(text.split()).translate(same)


def test_a_final_abbreviation_keeps_its_stop_as_in_the_treebank():
    twice = Tokeniser([["Lee", "Inc.", "."], ["no", "no", "no.", "5"]])
    once = Tokeniser([["Lee", "Inc."]])
    trees = read_treebank(Path(__file__).parents[2] / "inputs/final_abbreviation.mrg").trees
    sentences = [tree.words for tree in trees]
    assert tuple(Tokeniser(sentences).words("otters left the U.S.")) == sentences[0]
    assert twice.words("Visit the U.K.") == ["Visit", "the", "U.K.", "."]
    assert twice.words('"Buy Acme Inc."') == ["``", "Buy", "Acme", "Inc.", ".", "''"]
    assert twice.words("Say no.") == ["Say", "no", "."]
    assert once.words("Buy Acme Inc.") == ["Buy", "Acme", "Inc."]


@pytest.mark.parametrize("text", ["猫が見た。", "猫が見た", "TV を見た。", "แมวกินปลา"])
def test_unspaced_text_is_refused_with_advice(text):
    with pytest.raises(InputError, match="Put spaces between them"):
        JOINING.words(text)


@pytest.mark.parametrize("text", ["猫 が 見 た 。", "猫", "They saw 東京、大阪 today", "고양이"])
def test_spaced_text_in_any_script_is_taken(text):
    assert JOINING.words(text) == text.split()


def test_straight_quotes_are_the_treebanks_own():
    spelling = Spelling.of([["``", "a", "''"]] * 2)
    straight, penn = (spelling.encode([[x, "a", y]]).values for x, y in ('""', ("``", "''")))
    assert (straight == penn).all() and (penn[:, 0] >= SLOTS).all()


def test_a_new_word_is_known_by_its_spelling():
    spelling = Spelling.of([["walked", "talked", "walked", "-LRB-", "-LRB-"]])
    encoded = spelling.encode([["walked", "balked"], ["(", "-LRB-", "猫"]])
    known, new, bracket, escaped, foreign = encoded.values
    assert encoded.lengths.tolist() == [2, 3]
    assert known[0] >= SLOTS and new[0] == 0
    assert (new[-4:] == known[-4:]).all() and (new[-4:] >= SLOTS).all()
    assert (bracket == escaped).all() and bracket[0] >= SLOTS
    assert foreign.tolist() == list(range(SLOTS))

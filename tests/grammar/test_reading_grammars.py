import unicodedata
from pathlib import Path

import nltk
import pytest

from gramnet.errors import InputError
from gramnet.grammar import reading
from gramnet.grammar.reading import grammar_from_nltk, grammar_from_text, read_grammar

INPUTS = Path(__file__).parents[1] / "inputs"
CLEAN = "S -> NP 'rió' | NP\nNP -> 'él' | \"o'clock\" |\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n\r\n").encode(),
        unicodedata.normalize("NFD", CLEAN).encode(),
        CLEAN.replace(" -> ", "->").encode(),
        CLEAN.replace("->", "→").replace(" ", "\xa0").encode(),
        "# a title\n\tS -> NP ‘rió’ # why\n  | NP\nNP -> ’él’ | \\\n “o'clock” | ''".encode(),
        (CLEAN + "S -> NP\n%start S").encode(),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_grammar(tmp_path, content):
    (tmp_path / "g.cfg").write_bytes(content)
    grammar = read_grammar(tmp_path / "g.cfg")
    assert (grammar.start, grammar.rules) == ("S", grammar_from_text(CLEAN).rules)
    assert grammar.terminals == ("o'clock", "rió", "él")


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (nltk.CFG, "%start B\nA-1/x -> 'a#' B | '|'\nB -> A-1/x \"'\" b |\nb -> 'b'"),
        (nltk.PCFG, "S -> S S [0.25] | 'new york' [.7] | [0.05]"),
        (nltk.PCFG, "S -> [0.5] S'a' | 'b' [0.5]"),
    ],
)
def test_text_is_read_as_nltk_reads_it(kind, text):
    ours, theirs = grammar_from_text(text), grammar_from_nltk(kind.fromstring(text))
    assert (ours.start, ours.rules) == (theirs.start, theirs.rules)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S -> 'a'\nS 'b'", "line 2: expected one symbol and an arrow"),
        ("\nS -> 'a", "line 2: the quote ' is never closed"),
        ("S -> 'a' ;", "line 1: unexpected ;"),
        ("S -> A A -> 'a'", "line 1: unexpected ->"),
        ("S -> 'a' [x]", r"line 1: \[x\] is not a probability"),
        ("S -> 'a' [0.5] | 'b' [0.2]", "line 1: the probabilities of S add up to 0.7"),
        ("S -> 'a' [1]\nS -> 'b'", "line 2: a rule of S has no"),
        ("%begin S\nS -> 'a'", "line 1: the only directive"),
        ("%start T\nS -> 'a'", "start symbol T has no rule"),
        ("S -> A\nA -> dog", "line 2: dog has no rule.*the language is empty"),
        ("S -> S 'a'", "no derivation from S ever ends"),
        ("# nothing", "no rules"),
        ("NP -> Det N' | Adj N'", "line 1: .* can't hold a prime"),
        ("S -> N'", "never closed; a label can't hold a prime"),
        ("S -> 'x' | 'don't' | 'can't'", "needs double quotes"),
        ("S -> 'a' [0.5] 'b' | 'c' [0.5]", "line 1: 'b' follows a probability"),
        ("NP[NUM=?n] -> 'a'", "line 1: .*feature grammars"),
        ((INPUTS / "feature_sign.fcfg").read_text(), "line 1: .*feature grammars aren't supported"),
        ("S -> V[AGR=[NUM=sg]]", "feature grammars"),
        ("S -> V[fin] | V [+aux]", r"\[fin\]: feature grammars"),
        ("S -> NP S/?x", "feature grammars"),
        ("<n> ::= <digit>+", "unexpected \\+.*repetition as rules"),
        ("S -> ( 'a'\n( -> 'b'", "line 2: .*can't hold the label"),
        ("S -> 'a' .", "unexpected .; put a word in quotes"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(InputError, match=message):
        grammar_from_text(text)


def test_combining_marks_and_curly_apostrophes_stay_in_their_symbols():
    grammar = grammar_from_text("S -> वाक्य\nवाक्य -> ‘don’t’ ‘go’")
    assert (grammar.rules[1].left, grammar.terminals) == ("वाक्य", ("don’t", "go"))


def test_nltk_objects_that_no_tree_could_show_are_refused():
    with pytest.raises(InputError, match="feature grammars"):
        grammar_from_nltk(nltk.grammar.FeatureGrammar.fromstring("S[N=?n] -> 'he'"))
    label = nltk.Nonterminal("A b")
    with pytest.raises(InputError, match="label with a space"):
        grammar_from_nltk(nltk.CFG(label, [nltk.Production(label, ["a"])]))


def test_an_undefined_symbol_only_warns_where_the_rest_can_parse():
    with pytest.warns(UserWarning, match="line 2: X has no rule"):
        grammar = grammar_from_text("S -> 'a'\nS -> X")
    assert len(grammar.useful_rules) == 1


def test_too_many_rules_are_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_RULES", 2)
    with pytest.raises(InputError, match="limit of 2 rules"):
        grammar_from_text("S -> 'a' | 'b' | 'c'")


def test_endless_rules_are_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_TOKENS", 6)
    assert len(grammar_from_text("S -> A\nA -> 'a'").rules) == 2
    with pytest.raises(InputError, match=r"line 2: past the limit of 6"):
        grammar_from_text("S -> A\nA -> 'a' 'b'")


def test_a_treebanks_labels_are_labels_once_they_have_rules():
    grammar = read_grammar(INPUTS / "treebank_labels.pcfg")
    assert grammar.rules[0].right == (("N", False), ("V", False), (".", False))
    assert grammar.terminals == (".", "otters", "swim")


@pytest.mark.parametrize("binarised", [False, True])
def test_what_nltk_prints_of_a_treebanks_grammar_is_read_back(binarised):
    tree = nltk.Tree.fromstring(
        """(TOP (S (`` ``) (NP-SBJ=1 (PRP$ my) (-LRB- -LRB-) (QP (# #) ($ $) (CD 5) (# #))
        (-RRB- -RRB-)) (, ,) (S (VP (ADVP|PRT up) (-NONE- *T*-1) (POS 's))) (: ;) (. ?) ('' '')))"""
    )
    if binarised:
        tree.collapse_unary()
        tree.chomsky_normal_form(horzMarkov=2, vertMarkov=1)
    rules = tree.productions()
    for theirs in (nltk.induce_pcfg(rules[0].lhs(), rules[::-1]), nltk.CFG(rules[0].lhs(), rules)):
        ours, expected = grammar_from_text(f"# Induced\n{theirs}"), grammar_from_nltk(theirs)
        assert (ours.start, ours.rules) == (expected.start, expected.rules)


def test_comments_stay_comments():
    text = "#S -> 'b'\n# S -> 'c'\n# -> is the arrow\nS -> 'a' # S"
    assert grammar_from_text(text).rules == grammar_from_text("S -> 'a'").rules
    with_a_tag = grammar_from_text("S -> # 'a' # a price\n# a comment\n# -> '£'")
    assert [rule.right for rule in with_a_tag.rules] == [
        (("#", False), ("a", True)),
        (("£", True),),
    ]


def test_bnf_keeps_its_angle_brackets():
    grammar = read_grammar(INPUTS / "angle.bnf")
    assert grammar.rules[1].right == (("<sum>", False), ("+", True), ("<digit>", False))
    tight = grammar_from_text('<a list>::=<x><a list>|""\n<x> ::= "x"')
    assert [rule.right for rule in tight.rules[:2]] == [(("<x>", False), ("<a_list>", False)), ()]

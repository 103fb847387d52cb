"""Preferences by labels, heads and classes, against matching each tree that NLTK lists."""

import json
import math
from collections import Counter
from itertools import combinations

import nltk
import pytest

from gramnet import InputError, Preferences, Sampling, compile_grammar
from gramnet.cli import main

GRAMMAR = """
S -> NP VP
VP -> V NP | VP PP | V NP PP
NP -> N | 'the' N | NP PP | NP 'and' NP
PP -> 'with' NP
V -> 'ate' | 'sold'
N -> 'Ann' | 'noodles' | 'prawns' | 'forks' | 'spoons'
"""
CLASSES = {"eating": ["ate"], "food": ["noodles", "prawns"], "tool": ["forks", "spoons"]}
FILE = """
eating = ate  # a comment
food = noodles, prawns
tool = ‘Forks’ spoons
instrument: +3 (VP:eating (PP 'with' NP:tool))
ingredient: 2 (NP:food (PP:'with' NP:food))
alike: +1.5 (NP NP:?x 'and' NP:?x)
far: -0.5 NP:food ... (PP NP:tool)
bare: 0.25 (NP:tool N)
"""
STRENGTHS = {"instrument": 3, "ingredient": 2, "alike": 1.5, "far": -0.5, "bare": 0.25}


def kind(tree):
    """The class of the head word."""
    while not isinstance(tree, str):
        tree = tree[-1] if tree[0] == "the" else tree[0]
    return next((name for name, words in CLASSES.items() if tree in words), None)


def met(tree):
    def is_with(node, wanted):
        return not isinstance(node, str) and node.label() == "PP" and kind(node[1]) == wanted

    found = Counter()
    for node in tree.subtrees():
        own = node.label(), kind(node)
        found["instrument"] += own == ("VP", "eating") and is_with(node[-1], "tool")
        found["ingredient"] += own == ("NP", "food") and is_with(node[-1], "food")
        found["alike"] += "and" in node and kind(node[0]) == kind(node[2]) is not None
        found["bare"] += own == ("NP", "tool") and any(
            x in tree.subtrees(lambda t: t.label() == "N") for x in node
        )
    for first, second in combinations(
        [p for p in tree.treepositions() if not isinstance(tree[p], str)], 2
    ):
        is_food = (tree[first].label(), kind(tree[first])) == ("NP", "food")
        found["far"] += is_food and second[: len(first)] != first and is_with(tree[second], "tool")
    return +found


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize(
    "sentence",
    [
        "Ann ate the noodles with prawns with forks",
        "Ann sold noodles with forks and the spoons",
        "Ann ate noodles with forks and prawns",
        "Ann sold Ann",
    ],
)
def test_every_reading_has_the_share_that_its_matches_give(sentence, device):
    trees = list(nltk.ChartParser(nltk.CFG.fromstring(GRAMMAR)).parse(sentence.split()))
    matches = {tree.pformat(margin=999): met(tree) for tree in trees}
    logs = {t: sum(STRENGTHS[name] * n for name, n in m.items()) for t, m in matches.items()}
    total = sum(map(math.exp, logs.values()))
    parser = compile_grammar(GRAMMAR, sampling=Sampling(device=device))
    parse = parser.parse(sentence, preferences=FILE, readings=100, marginals=True)
    assert parse.exact and parse.reading_count == len(trees)
    shares = {str(tree): share for tree, share in parse.readings}
    assert shares == pytest.approx({tree: math.exp(log) / total for tree, log in logs.items()})
    assert parse.energy == pytest.approx(-max(logs.values()))
    assert Counter(one.name for one in parse.applied) == matches[str(parse.tree)]
    assert all(set(one.constituents) <= set(parse.tree.spans()) for one in parse.applied)
    for *span, probability, _ in parse.marginals:
        held = sum(share for tree, share in parse.readings if tuple(span) in tree.spans())
        assert probability == pytest.approx(held)


def test_they_add_to_biases_and_steer_single_units_and_many_sentences():
    liked = Preferences({"(VP:eating VP (PP NP:tool))": 3}, classes=CLASSES)
    parser, sentence = compile_grammar(GRAMMAR), "Ann ate noodles with forks"
    first, none, empty = parser.parse_all([sentence, "Ann ate", ""], preferences=liked)
    assert first.applied[0].constituents == (("VP", 1, 5),) and not none.tree and not empty.tree
    assert parser.parse(sentence, preferences=liked, biases={("NP", 2, 5): 4}).applied == ()
    searcher = compile_grammar(GRAMMAR, prune=True, sampling=Sampling("tempering", 2000))
    assert searcher.parse(sentence, preferences=liked).tree == first.tree


def test_a_cycle_counts_a_preference_once_and_keeps_the_other_weights():
    parser = compile_grammar(
        "S -> A [0.5] | B [0.5]\nA -> C [0.5] | 'a' E [0.5]\nC -> A [1]\nB -> 'a' [1]\nE -> [1]"
    )
    parse = parser.parse("a", preferences="2 A:'a'", marginals=True)
    share = math.exp(2) / (1 + math.exp(2))
    expected = {"S": 1, "A": share, "B": 1 - share, "C": share / 2}
    assert {m.label: m.probability for m in parse.marginals} == pytest.approx(expected)


def test_each_constituent_of_a_unary_chain_counts():
    parse = compile_grammar(GRAMMAR).parse(
        "Ann ate forks", preferences="1 *:'Ann' ... V", readings=1
    )
    assert [one.constituents[0][0] for one in parse.applied] == ["N", "NP"]
    assert parse.energy == -2 and parse.readings[0].share == pytest.approx(1)


def test_a_head_can_be_named():
    parser = compile_grammar("X -> A B\nA -> 'a'\nB -> 'b'")
    assert parser.parse("a b", preferences="head X = B\n1 X:'b'").energy == -1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n1 (VP Pp)", "line 2: no tree has the label Pp"),
        ("1 PP:with", "no class with.*needs quotes"),
        ("1 NP:'ate'", "can never apply"),
        ("1 (PP NP 'with')", "can never apply"),
        ("1 VP ... VP", "can never apply"),
        ("1 (VP PP", "expected one pattern"),
        ("1 NP VP", "expected one pattern"),
        ("30 NP", "outside ±20"),
        ("1 NP:?x", "define some"),
        ("(VP PP)\n", "line 1: expected a class"),
        ("head VP = W\n1 VP", "no tree has the label W"),
        ("# nothing\n", "no preferences"),
        ("3 'and'", "LABEL:'and'"),
        ("1 V ... ('with' NP)", "LABEL:'with'"),
        ("tool = [forks, spoons]\n1 NP:tool", r"line 1: .*'\[forks'"),
        ("tool = forks; spoons\n1 NP:tool", "'forks;'"),
        ("tool = forks|spoons\n1 NP:tool", r"'forks\|spoons'"),
        ("tool = forks# x\n1 NP:tool", "'forks#'"),
        ("thing = tool Ann\ntool = forks\n1 NP:thing", "line 1: tool is a class"),
        ("food = 'ice cream' prawns\n1 NP:food", "'ice cream' is not one word"),
        ("likeV = +3 V\n1 NP", "likeV: \\+3 V"),
        ("tool = forks\n1 (VP (PP tool))", "NP:tool"),
        ("1 VP\nhead VP = 'ate'", "line 2: .*labels, not words"),
        ("(VP PP)", "with its strength"),
        ({"(VP PP)": "2"}, "not a number"),
    ],
)
def test_what_can_never_apply_is_refused_before_any_sentence(text, message):
    with pytest.raises(InputError, match=message):
        compile_grammar(GRAMMAR).parse_all([], preferences=text)


def test_the_commands(tmp_path, capsys):
    (grammar := tmp_path / "g.cfg").write_text(GRAMMAR)
    (liked := tmp_path / "liked.txt").write_text(FILE)

    def printed(*arguments):
        assert not main([str(argument) for argument in arguments])
        return capsys.readouterr().out

    sentences = "Ann ate noodles with forks", "Ann ate with the forks"
    text = printed("parse", grammar, *sentences, "--preferences", liked)
    assert "3 readings in all" in text and "preferred: instrument (+3) at VP[1:5]" in text
    assert "it fails at word 3, 'with', where the grammar wants 'Ann', " in text
    assert (
        "nearest sentence: Ann ate the forks  (drop word 3, 'with')" in text and "unmet" not in text
    )
    lines = printed("parse", grammar, *sentences, "--preferences", liked, "--readings=2", "--json")
    parsed, failed = map(json.loads, lines.splitlines())
    assert (len(parsed["readings"]), parsed["applied"][0]["name"]) == (2, "instrument")
    assert failed["repair"]["edits"] == [{"position": 2, "old": "with", "new": None}]
    good, bad = map(json.loads, printed("score", grammar, *sentences, "--json").splitlines())
    assert good["log_probability"] == pytest.approx(
        compile_grammar(GRAMMAR).log_probability(sentences)[0]
    )
    assert bad["log_probability"] is None and bad["surprisals"][2:] == [None] * 4


OPTIONAL = """
S -> NP VP E
NP -> Det N Num
VP -> Aux Main
Det -> 'the' |
Num -> 'two' |
Aux -> 'will' |
E ->
N -> 'men'
Main -> 'eat'
"""


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("1 VP:'eat'", [1, 0]),
        ("1 VP:'will'", [0, 1]),
        ("head VP = Aux Main\n1 S:'eat'", [1, 0]),
        ("head NP = Num\n1 NP:'men'", [1, 0]),
        ("1 (NP Det N)", [0, 1]),
        ("1 (VP * *)", [0, 1]),
    ],
)
def test_an_empty_constituent_is_no_head_and_meets_no_pattern(text, counts):
    sentences = ["men eat", "the men two will eat"]
    parses = compile_grammar(OPTIONAL).parse_all(sentences, preferences=text)
    assert [(len(p.applied), -p.energy) for p in parses] == [(n, n) for n in counts]


def test_the_answer_names_the_head_words():
    parse = compile_grammar(OPTIONAL).parse("men eat", preferences="1 NP ... VP", readings=5)
    assert parse.remarks == [
        "1 reading in all",
        "preferred: NP ... VP (+1) at NP[0:1] (head 'men') and VP[1:2] (head 'eat')",
    ]


def test_a_label_that_is_always_empty_is_refused():
    with pytest.raises(InputError, match="can never apply"):
        compile_grammar(OPTIONAL).parse_all([], preferences="3 E")


@pytest.mark.parametrize(("sentence", "count"), [("rice rice", 1), ("rice oats soup", 2)])
def test_a_pair_counts_once_however_many_classes_it_shares(sentence, count):
    parser = compile_grammar("S -> N | N S\nN -> 'rice' | 'oats' | 'soup'")
    text = "food = rice soup\ngrain = rice oats\n1 N:?x ... N:?x"
    parse = parser.parse(sentence, preferences=text)
    assert (len(parse.applied), parse.energy) == (count, -count)


def test_class_members_that_the_grammar_lacks_are_named():
    with pytest.warns(UserWarning, match="'spons' in tool"):
        compile_grammar(GRAMMAR).parse_all([], preferences="tool = Forks spons\n1 NP:tool")
    with pytest.raises(InputError, match="'ice cream' is not one word"):
        Preferences("1 NP:food", classes={"food": ["ice cream"]})
    quoted = Preferences("x = 'C#', ';' , | \"'s\" 'tis 1,000 'y'\ny = y\n1 NP:x")
    assert quoted.classes == {"x": ["C#", ";", "|", "'s", "'tis", "1,000", "y"], "y": ["y"]}


@pytest.mark.parametrize(
    ("rule", "head"),
    [
        ("NP -> NP POS N", 2),
        ("NP -> NP CC NP", 0),
        ("NP -> N NP", 1),
        ("NP -> N Num", 0),
        ("AP -> Adv A", 1),
        ("AP -> Adv Adj", 1),
        ("VP -> V VP", 1),
        ("s -> np vp", 1),
    ],
)
def test_default_heads(rule, head):
    parent, _, *children = rule.split()
    assert Preferences("1 *").head_order(parent, children)[0] == head


@pytest.mark.parametrize(
    ("text", "strength"),
    [("–2 VP", -2), ("+ 3 VP", 3), ("1e-1 VP", 0.1), ("Head VP = V\n1 (VP V)# why", 1)],
)
def test_preferences_as_people_type_them(text, strength):
    parse = compile_grammar(GRAMMAR).parse("Ann ate Ann", preferences=text)
    assert parse.energy == pytest.approx(-strength)


def test_the_commands_say_what_they_cannot_give(tmp_path, capsys):
    rules = "\n".join(f"A{n} -> A{n + 1} A{n + 1}" for n in range(10)) + "\nA10 -> 'a'"
    (grammar := tmp_path / "g.cfg").write_text(rules)
    assert not main(["parse", str(grammar), "a"])
    assert "more than 400 edits away" in capsys.readouterr().out
    for options in ([], ["--json"]):
        assert not main(["score", str(grammar), "a b", *options])
        assert "unknown word 'b'" in capsys.readouterr().out

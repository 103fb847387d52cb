"""Reading treebanks, and what is read off them."""

from pathlib import Path

import nltk
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gramnet.errors import InputError
from gramnet.grammar.reading import grammar_from_text
from gramnet.grammar.trees import Tree
from gramnet.tasks.treebank.bracketing import (
    BracketCounts,
    Bracketing,
    Comparison,
)
from gramnet.tasks.treebank.plain_pcfg import nltk_text, pcfg_trees, plain_pcfg
from gramnet.tasks.treebank.reading import MAX_DEPTH, read_treebank
from gramnet.tasks.treebank.span_machine import COMMON_CHAINS, MAX_LABELS, MAX_TAGS, SpanGrammar

INPUTS = Path(__file__).parents[2] / "inputs"
RELEASED = """\
*x*  A notice.  *x*

( (S
    (NP-SBJ-1 (PRP$ Her) (NN otter) )
    (VP (VBD tried)
      (S (NP-SBJ (-NONE- *-1) )
        (VP=2 (TO to) (PRN (-LRB- -LRB-) (VB swim) (-RRB- -RRB-) ))))
    (. .) ))
((X (-NONE- *?*)))
(NP (SYM \\) (NN café))
"""
CLEAN = [
    "(S (NP (PRP$ Her) (NN otter)) (VP (VBD tried) (S (VP (TO to) "
    "(PRN (-LRB- -LRB-) (VB swim) (-RRB- -RRB-))))) (. .))",
    "(NP (SYM \\ ) (NN café))",
]


def texts(treebank):
    return [str(tree.tree()) for tree in treebank.trees]


def flat(text):
    return read_treebank([text]).trees[0]


def phrases_over(children):
    branches = st.lists(children, min_size=1, max_size=4).map(tuple)
    return st.builds(Tree, st.sampled_from(["S", "NP", "VP"]), branches)


TAGGED = st.builds(Tree, st.sampled_from(["N", "V"]), st.just(("w",)))
TREES = phrases_over(st.recursive(TAGGED, phrases_over, max_leaves=6))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.filterwarnings("ignore:.*read as UTF-16")
def test_a_file_as_released(tmp_path, encoding):
    (tmp_path / "a.mrg").write_text(RELEASED, encoding, newline="\r\n")
    treebank = read_treebank(tmp_path / "a.mrg")
    assert texts(treebank) == CLEAN
    assert treebank.description == "2 trees, 10 words; left out: 1 without words"


def test_a_folder_is_read_in_order_and_names_what_it_passes_over(tmp_path):
    (tmp_path / "00").mkdir()
    files = {"b.mrg": CLEAN[1], "00/z": CLEAN[0], "README.md": "About (these)", ".DS_Store": "\0"}
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    (tmp_path / "b.mrg~").write_text(CLEAN[0])
    (tmp_path / "00" / "loop").symlink_to(tmp_path)
    treebank = read_treebank(str(tmp_path))
    assert texts(treebank) == CLEAN
    assert "not read: README.md, b.mrg~" in treebank.description


@pytest.mark.parametrize(
    ("name", "words", "first"),
    [
        ("id_nodes.psd", 48, "(IP (NP (D the) (N otter)) (VBD swam) (. .))"),
        ("star_empties.psd", 48, "(IP (VBD saw) (NP (N otter) (CP (C that) (IP (VBD swam)))))"),
        ("nbsp_word.mrg", 5, "(S (NP (CD 3\xa01/4) (NNS cups)) (VP (VBD spilled)))"),
        ("escaped_bracket.mrg", 3, "(S (NP (PRP we)) (VP (VBD won)) (SYM :-RRB-))"),
    ],
)
def test_other_treebanks_conventions(name, words, first):
    treebank = read_treebank(INPUTS / name)
    assert (sum(len(tree.words) for tree in treebank.trees), texts(treebank)[0]) == (words, first)


HISTORICAL = {
    "a written 0 or star": (
        "( (IP-MAT (NP-SBJ *con*) (VB *) (NUM 0) (SYM *) (CP-THT (C 0) (NP *-1) (N *p))) (ID a,1))",
        "(IP (NUM 0) (SYM *) (CP (N *p)))",
    ),
    "Keyaki": (
        ";; a note\n( (IP-MAT (PP (N 猫) (P が)) (NP-SBJ *が*) (NP;*SBJ* (NUM 二)) (SCON *)"
        " (NP-OB1;{X} (PRO;{X} 彼)) (NP *speaker+pro*) (PU 。)) (ID 1_cats;JP))",
        "(IP (PP (N 猫) (P が)) (NP (NUM 二)) (NP (PRO 彼)) (PU 。))",
    ),
    "IcePaHC": (
        "( (VERSION (FORMAT dash)))\n( (IP-MAT=1 (NP-SBJ (NS-N otrar$-otur) (D-N $nir-hinn))"
        " (CODE {COM:a b}) (VBPI-2 synda-synda) (, ---) (- <dash/>-<dash/>)"
        " (NUM-A 0-0) (P 0) (P {af})"
        " (NPR-D Suður-Vík-suður-vík) (. .-.)) (ID 1.OTRAR,.1))",
        "(IP (NP (NS-N otrar) (D-N nir)) (VBPI synda) (, -) (- -) "
        "(NUM-A 0) (NPR-D Suður-Vík) (. .))",
    ),
    "the Penn corpora, as CorpusSearch writes them": (
        "/*\nnotes (of a search\n*/\n/~*\nWe're well-fed.\n(a,1)\n*~/\n( (CODE <P_1>))\n"
        "( (IP-MAT (CODING-IP a:b) (NP-SBJ (PRO We@)) (BEP @'re) (LB |) (ADJ $well-fed) (NUM $5))"
        " (METADATA (AUTHOR (NAME Lee))) (ID a,1))",
        "(IP (NP (PRO We)) (BEP 're) (ADJ well-fed) (NUM $5))",
    ),
    "YCOE": (
        "( (CODE <T1>) (NP-NOM (N^N (N^N oter) (CONJ and) (N^N fisc))) (ID a,1))",
        "(NP (N (N^N oter) (CONJ and) (N^N fisc)))",
    ),
    "only an ID tells": ("( (S (N a) (C 0)) (ID 7))", "(S (N a))"),
}


@pytest.mark.parametrize(("text", "clean"), HISTORICAL.values(), ids=HISTORICAL)
def test_the_historical_corporas_conventions(text, clean):
    treebank = read_treebank(text)
    assert texts(treebank) == [clean]
    assert "historical corpora's conventions" in treebank.description
    assert texts(read_treebank(clean)) == [clean]  # as a run writes it out


@pytest.mark.parametrize(
    "text",
    [
        "(S (CD 0) (SYM *) (UH *sigh*) (NN @lee) ($ US$) (LB bei) (JJ well-fed))",
        "(E (ID x) (OP *) (E (INT 0)))",
        "(2 (2 0) (3 *))",
        "(S (EQ 1=1) (N holds))",
    ],
)
def test_words_that_only_look_like_markup_stay(text):
    assert texts(read_treebank([text])) == [text]


@pytest.mark.parametrize(
    "text",
    [
        "( (CODE (SYM SpeakerA1) (. .)) )\n( (S (NP (N we)) (IP (-DFL- \\+)) (V go) (-DFL- E_S)) )",
        "(S (CODE <TURN>) (NP (N we) (-NONE- *)) (V go))",
        "(S (NP (N we)) (VP (*T1* *T1*)) (V go))",
        "(S (NP (N we) (-none- *)) (V go))",
        "(S (NP##head=we## (N##lem=we|cpos=N## we)) (V##lem=go## go))",
        "(S (NP:ON (N we)) (V go))",
        "(S (S|<NP-V> (NP^<S-TOP> (N we)) (V go)))",
        "<DOC>\n<DOCID>CHTB 1</DOCID>\n<S ID=1>\n( (S (NP (N we)) (V go)) )\n</S>\n</DOC>",
    ],
)
def test_annotations_are_neither_words_nor_labels(text):
    assert texts(read_treebank(text)) == ["(S (NP (N we)) (V go))"]


def test_a_dollar_sign_without_a_second_half_is_no_split_mark():
    assert flat("( (IP-MAT (N US$) (NUM $5)) (ID a,1))").words == ("US$", "$5")


def test_two_readings_are_refused_until_one_is_chosen():
    text = "(S (V said) (C 0) (N so))"
    with pytest.raises(InputError, match=r"line 1.*Penn Treebank.*historical.*data\.conventions"):
        read_treebank(text)
    assert texts(read_treebank(text, "penn")) == [text]
    assert texts(read_treebank(text, "historical")) == ["(S (V said) (N so))"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (INPUTS / "crossing.dbr", "line 1: the tree is discontinuous"),
        (INPUTS / "dependencies.conllu", "line 2: .* dependency trees"),
        ("( (IP-MAT (N (ORTHO a) (META (LEMMA a)))) (ID 1))", "deep format"),
    ],
)
def test_other_kinds_of_tree_are_refused_by_name(source, message):
    with pytest.raises(InputError, match=message):
        read_treebank(source)


def test_a_file_that_balances_neither_way_gets_both_faults():
    with pytest.raises(InputError, match=r"line 1: .*too many; or, .*line 2: .*lacks a \)"):
        read_treebank("(S (SYM :\\)))\n(S (N a)")


def test_numbered_words_in_order_lose_their_numbers():
    assert flat("(S (V 0=put) (N 1=a=b))").words == ("put", "a=b")


def test_no_break_spaces_between_brackets_are_spaces():
    assert texts(read_treebank("(S\n\xa0\xa0(N\xa0a)\xa0(V b\xa0))")) == ["(S (N a) (V b))"]


def test_trees_from_python():
    given_trees = [nltk.Tree.fromstring(f"( {CLEAN[0]} )"), nltk.ParentedTree.fromstring(CLEAN[1])]
    assert texts(read_treebank(given_trees)) == CLEAN
    assert texts(read_treebank(flat(text).tree() for text in CLEAN)) == CLEAN
    assert texts(read_treebank(RELEASED)) == CLEAN
    assert texts(read_treebank(["( (NP (N a)) (. .))", "(ROOT (S (N a)))"])) == [
        "(TOP (NP (N a)) (. .))",
        "(ROOT (S (N a)))",
    ]


@pytest.mark.parametrize(
    ("third_line", "message"),
    [
        ("( (S (N a) )", "unbalanced tree: it starts here"),
        ("(S (N a)))", "unbalanced tree: a \\) too many"),
        ("()", "empty tree"),
        ("( (S (NP ) (N a)) )", "empty tree: \\(NP\\)"),
        ("(S (NP the dog))", "'dog' in \\(NP ...\\) needs a tag"),
        ("(S ((N a)))", "a bracket inside the tree has no label"),
        ("1\t(S (N a))", "'1' stands outside"),
    ],
)
def test_a_bad_tree_gets_its_file_and_line(tmp_path, third_line, message):
    (tmp_path / "bad.mrg").write_text(f"(S (N a))\n\n{third_line}\n(S (N a))\n")
    with pytest.raises(InputError, match=f"bad.mrg, line 3: {message}"):
        read_treebank(tmp_path)


@pytest.mark.parametrize(
    "source",
    [
        *(None, 3, [], [3], [None], ["a b"], ["(S (N a)) (S (N b))"], "no such file", "", "a\0"),
        nltk.Tree("S", [nltk.Tree("N", ["a"])]),
        [nltk.Tree("S", [("a", "N")])],
        [nltk.Tree("S", [nltk.Tree("N", ["a b"])])],
        [nltk.Tree(1, ["a"])],
        ["(S (N \ud83d))"],
    ],
)
def test_what_is_no_treebank(source):
    with pytest.raises(InputError):
        read_treebank(source)


def test_the_limits_on_depth_and_tags():
    def nested(depth):
        return "(S " * (depth - 1) + "(N a" + ")" * depth

    assert str(flat(nested(MAX_DEPTH)).tree()) == nested(MAX_DEPTH)
    for source in ([nested(MAX_DEPTH + 1)], [Tree("S", (flat(nested(MAX_DEPTH)).tree(),))]):
        with pytest.raises(InputError, match=f"limit of {MAX_DEPTH} levels"):
            read_treebank(source)
    trees = read_treebank([f"(S (T{n} a))" for n in range(MAX_TAGS + 1)]).trees
    assert len(SpanGrammar.read_off(trees[1:], 8).tags) == MAX_TAGS
    with pytest.raises(InputError, match="the limit is 2,000"):
        SpanGrammar.read_off(trees, 8)
    with pytest.raises(InputError, match="1,001 labels; the limit is 1,000"):
        SpanGrammar.read_off([flat(f"(X{n} (N a))") for n in range(MAX_LABELS + 1)], 8)


EDITS = st.tuples(
    st.integers(0, len(RELEASED)),
    st.integers(0, 12),
    st.sampled_from([b"(", b")", b"()", b" ", b"\n", b"\\", b"-NONE-", b"=", b"\xff", b"\0", b""]),
)


@settings(max_examples=50)
@given(edits=st.lists(EDITS, min_size=1, max_size=3))
@pytest.mark.filterwarnings("ignore")
def test_a_mutated_file_gives_trees_or_a_refusal(tmp_path_factory, edits):
    content = bytearray(RELEASED.encode())
    for start, length, new in edits:
        content[start : start + length] = new
    (path := tmp_path_factory.getbasetemp() / "mutated.mrg").write_bytes(content)
    try:
        treebank = read_treebank(path)
    except InputError as error:
        assert "mutated.mrg" in str(error)
    else:
        assert texts(read_treebank(texts(treebank), "penn")) == texts(treebank)


@given(trees=st.lists(TREES, min_size=1, max_size=3), symbols=st.integers(4, 12))
def test_binarising_loses_nothing_and_keeps_to_the_grammar(trees, symbols):
    flats = [Bracketing.of(tree) for tree in trees]
    assert [tree.tree() for tree in flats] == trees
    grammar = SpanGrammar.read_off(flats, symbols)
    for tree in flats:
        units, rules = grammar.derivation(tree)
        assert (len(units), len(rules)) == (2 * len(tree.words) - 1, len(tree.words) - 1)
        assert grammar.allowed_rules[tuple(rules.T)].all()
        assert grammar.chains_of(units.tolist()) == tree.chains


def test_a_rare_chain_is_learned_without_its_lowest_labels():
    common = [f"(S (X{n} (Y (N a))) (N b))" for n in range(COMMON_CHAINS - 1)]
    trees = read_treebank(
        [*common * 2, "(S (X0 (Y (Z (N a)))) (N b))", "(R (Q (N a) (N b)))"]
    ).trees
    grammar = SpanGrammar.read_off(trees, 8)
    deep, rooted = (grammar.derivation(tree)[0].tolist() for tree in trees[-2:])
    assert grammar.chains_of(deep) == {(0, 1): ("X0", "Y"), (0, 2): ("S",)}
    assert grammar.chains_of(rooted) == {(0, 2): ("R",)}
    assert grammar.at_root == (("S",), ("R",))


def test_brackets_are_counted_as_evalb_counts_them():
    gold = flat("(TOP (S (NP (NP (N a))) (VP (V b) (PRT (R c)) (X (, ,))) (. .)))")
    found = flat("(S (NP (N a)) (VP (V b) (ADVP (R c)) (N ,) (. .)) )")
    assert Comparison([gold], [found]).by_label == {
        "S": (1, 1, 1),
        "NP": (1, 2, 1),  # A repeated bracket counts twice.
        "VP": (1, 1, 1),  # Punctuation is no part of a span.
        "ADVP": (1, 1, 1),
    }
    total = Comparison([gold, gold], [found, None]).total()
    assert total == BracketCounts(4, 10, 4)
    assert (total.precision, total.recall, total.f1) == (1, 0.4, pytest.approx(4 / 7))


@pytest.mark.parametrize("root", ["ROOT", "S1", "VROOT"])
def test_the_files_for_evalb_have_the_only_root_that_it_leaves_out(root):
    gold = flat(f"({root} (S (S1 (N a)) (. b)))")
    found = flat(f"({root} (S (N a) (V b)))")
    comparison = Comparison([gold, gold], [found, None])
    assert comparison.total() == (1, 4, 1)
    assert comparison.evalb_files() == (
        "(TOP (S (S1 (N a)) (. b)))\n" * 2,
        "(TOP (S (N a) (. b)))\n(TOP (N a) (. b))\n",
    )


def test_a_file_rooted_in_root_is_written_for_evalb_under_top():
    trees = read_treebank(INPUTS / "root_label.mrg").trees
    comparison = Comparison(trees, trees)
    for text in comparison.evalb_files():
        brackets = [s for line in text.splitlines() for s in flat(line).phrases() if s[0] != "TOP"]
        assert len(brackets) == comparison.total().gold == 3 * len(trees)


def test_the_plain_pcfg_is_nltks_own_and_loads_in_both():
    awkward = """(S (`` ") (POS 's) ($ $) (# #) (, 5'") (COMMA |) ('' '') (ADVP|PRT (: ->)))"""
    trees = read_treebank([*CLEAN, awkward] * 2).trees
    grammar = plain_pcfg(trees)
    rooted = [nltk.Tree("TOP", [nltk.Tree.fromstring(str(tree.tree()))]) for tree in trees]
    peer = nltk.induce_pcfg(nltk.Nonterminal("TOP"), [p for t in rooted for p in t.productions()])
    assert {(left, tuple(s.name for s in right)): p for left, right, p in grammar.rules} == {
        (str(p.lhs()), tuple(str(s).replace("5'\"", "<unk>") for s in p.rhs())): p.prob()
        for p in peer.productions()
    }
    text = nltk_text(grammar)
    theirs, ours = nltk.PCFG.fromstring(text), grammar_from_text(text)
    assert [p.prob() for p in theirs.productions()] == [rule.weight for rule in grammar.rules]
    assert len({p.lhs() for p in theirs.productions()}) == len({r.left for r in grammar.rules})
    assert (ours.start, ours.terminals) == ("TOP", grammar.terminals)
    assert "# PRP_DOLLAR_SIGN is the label PRP$" in text


def test_words_seen_once_make_room_for_unknown_ones():
    grammar = plain_pcfg(read_treebank(["(ROOT (N a) (N a) (N b))"]).trees)
    assert grammar.start == "ROOT"
    words = {rule.right[0].name: rule.weight for rule in grammar.rules if rule.left == "N"}
    assert words == {"a": 0.5, "b": 0.25, "<unk>": 0.25}


def test_newswire_in_the_penn_treebanks_conventions():
    treebank = read_treebank(INPUTS / "newswire.mrg")
    assert treebank.description == "31 trees, 202 words; left out: 1 without words"
    assert {
        "(S (S (NP (NNS Bonds)) (VP (VBD fell) (NP (CD 2) (NN %)))) (CC and) "
        "(S (NP (NNS stocks)) (NP (CD 3) (NN %))) (. .))",
        "(S (NP (NNS Traders)) (VP (VBD bid) (NP (NNS prices)) (ADVP|PRT (RB back))) (. .))",
        "(X (SYM \\*) (: -) (NP (JJ Revised) (NNS figures)))",
        "(NNP Ends)",
        "(S (VP (VB Sell)))",
        "(TOP (S (NP (NNS Profits)) (VP (VBD fell))) (. .))",
    } <= set(texts(treebank))


@pytest.mark.parametrize(
    ("other", "start"), [("( (S (V b)) (. .))", "TOP"), ("(S (V b) (TOP wa))", "TOP_")]
)
def test_the_plain_pcfgs_own_root_is_no_bracket(other, start):
    trees = read_treebank(["(S (NP (N a)) (V b))", other]).trees
    grammar = plain_pcfg(trees)
    assert grammar.start == start
    found = pcfg_trees(grammar, [tree.words for tree in trees])
    assert Comparison(trees, found).total() == (3, 3, 3)


def test_a_released_treebank(public_data):
    treebank = read_treebank(public_data / "treebank/dev/17244351.tree")
    labels = {label for tree in treebank.trees for label, _, _ in tree.phrases()}
    assert {"NP", "NML", "HEADING"} <= labels
    assert all(label.isalpha() for label in labels)
    assert all("-NONE-" not in tree.tags for tree in treebank.trees)

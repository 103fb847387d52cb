from gramnet import compile_grammar
from gramnet.grammar.trees import Tree
from gramnet.parser.text import describe, draw


def test_a_tree_is_drawn_over_its_words():
    tree = Tree("S", (Tree("NOUN", ("I",)), "see", Tree("E", ())))
    assert draw([tree, "x"]).split("\n") == [
        "      S",
        "  ┌───┴┬───┐",
        "NOUN   │   E",
        "  │    │   │",
        "  I   see  ε  x",
    ]


def test_a_long_label_widens_only_the_words_at_its_ends():
    words = draw([Tree("HEADING", tuple("abcd"))]).split("\n")[-1]
    assert words == "   a     b  c     d"


def test_a_wide_tree_becomes_an_outline():
    long = "w" * 200
    tree = Tree("S", (Tree("A", (Tree("B", ("b", "c")),)), long))
    assert draw([tree]).split("\n") == ["S", "├ A ─ B", "│ ├ b", "│ └ c", f"└ {long}"]


def test_a_very_deep_tree_needs_no_recursion():
    tree = "a"
    for _ in range(3000):
        tree = Tree("S", (tree,))
    assert draw([tree]).count("S") == str(tree).count("(S") == len(tree.spans()) == 3000


def test_a_long_table_of_marginals_keeps_the_tree_and_its_likeliest_rivals():
    parse = compile_grammar("S -> S S | 'a'").parse("a " * 12, marginals=True)
    *rows, rest = describe(parse, None).split("marginals, exact:\n")[1].split("\n")
    shown = {row.split()[1] for row in rows}
    assert shown >= {f"S[{start}:{end}]" for _, start, end in parse.tree.spans()}
    assert len(rows) == 23 + 20 and rows[0] == "1.000  S[0:12]   a a a a ... a a a a"
    most = max(m.probability for m in parse.marginals if f"S[{m.start}:{m.end}]" not in shown)
    assert rest == f"and {78 - 43} other constituents, of up to {most:.3f}; --json lists them all"

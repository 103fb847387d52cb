from gramnet.grammar.trees import Tree
from gramnet.report.parser_text import draw


def test_a_tree_is_drawn_over_its_words():
    tree = Tree("S", (Tree("NOUN", ("I",)), "see", Tree("E", ())))
    assert draw([tree, "x"]).split("\n") == [
        "      S",
        "  ┌───┴┬───┐",
        "NOUN   │   E",
        "  │    │   │",
        "  I   see  ε  x",
    ]


def test_a_wide_tree_becomes_an_outline():
    long = "w" * 200
    tree = Tree("S", (Tree("A", (Tree("B", ("b", "c")),)), long))
    assert draw([tree]).split("\n") == ["S", "├ A ─ B", "│ ├ b", "│ └ c", f"└ {long}"]


def test_a_very_deep_tree_needs_no_recursion():
    tree = "a"
    for _ in range(3000):
        tree = Tree("S", (tree,))
    assert draw([tree]).count("S") == str(tree).count("(S") == len(tree.spans()) == 3000

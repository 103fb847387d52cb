import runpy
from collections import Counter
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import nltk
import numpy as np
import pytest

from gramnet.errors import InputError
from gramnet.grammar.binary import binary_form
from gramnet.grammar.language import StringDrawer, recognises
from gramnet.grammar.reading import grammar_from_text
from gramnet.grammar.trees import Tree

TRUTHS = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "scripts/parser_truths.py"))


@pytest.mark.parametrize(
    ("text", "belongs"),
    [
        ("S -> 'a' S 'b' S | 'b' S 'a' S |", lambda w: w.count("a") == w.count("b")),
        ("S -> 'a' S 'a' | 'b' S 'b' | 'a' | 'b' |", lambda w: w == w[::-1]),
        ("S -> T | S S | 'a'\nT -> S | T", lambda w: set(w) == {"a"}),
    ],
)
def test_the_chart_recognises_known_languages(text, belongs):
    grammar = grammar_from_text(text)
    strings = [w for n in range(7) for w in product("ab", repeat=n)]
    assert [w for w in strings if recognises(grammar, w)] == list(filter(belongs, strings))
    assert StringDrawer(grammar, 6).lengths == tuple(
        sorted({len(w) for w in strings if belongs(w)})
    )
    assert not recognises(grammar, ["z"])


def test_strings_are_drawn_by_their_probability():
    grammar = grammar_from_text("S -> S S [.3] | 'a' S 'b' [.2] | 'a' [.3] | 'b' [.1] | [.1]")
    drawer, rng = StringDrawer(grammar, 3), np.random.default_rng(0)
    counts = Counter(drawer.draw(3, rng) for _ in range(5000))
    weights = {w: TRUTHS.exact_marginals(grammar, w)[0] for w in product("ab", repeat=3)}
    for words, weight in weights.items():
        assert counts[words] / 5000 == pytest.approx(weight / sum(weights.values()), abs=0.02)
    with pytest.raises(InputError, match="no sentence of 4 words"):
        drawer.draw(4, rng)


def test_a_sample_has_only_the_lengths_asked_for_that_the_grammar_has():
    drawer, rng = StringDrawer(grammar_from_text("S -> 'a' 'a' S |"), 8), np.random.default_rng(0)
    assert set(map(len, drawer.sample(30, range(1, 7), rng))) == {2, 4, 6}
    assert drawer.sample(30, range(3, 4), rng) == []


def test_exact_marginals_agree_with_nltks_trees():
    text = "S -> S S [.3] | S 'b' S [.1] | A [.6]\nA -> 'a' [.7] | A 'b' [.3]"
    words = list("abaaba")
    weights = Counter()
    trees = list(nltk.InsideChartParser(nltk.PCFG.fromstring(text)).parse(words))

    def ours(tree):
        return tree if isinstance(tree, str) else Tree(tree.label(), tuple(map(ours, tree)))

    for tree in trees:
        weights.update(dict.fromkeys(ours(tree).spans(), tree.prob()))
    total, marginals = TRUTHS.exact_marginals(grammar_from_text(text), words)
    assert total == pytest.approx(sum(tree.prob() for tree in trees))
    assert marginals == pytest.approx({span: weight / total for span, weight in weights.items()})


def test_any_tree_loads_in_nltk():
    tree = Tree("S", ("(", Tree("E", ()), Tree("A", ("\\",)), ":)"))
    loaded = nltk.Tree.fromstring(str(tree))
    assert loaded.leaves() == ["-LRB-", "\\", ":-RRB-"]
    assert [child.label() for child in loaded.subtrees()] == ["S", "E", "A"]


def test_the_chart_is_false_outside_the_sentence():
    grammar = binary_form(grammar_from_text("S -> S S | 'a'"))
    chart = grammar.derivable_spans(grammar.word_weights(["a"] * 3))
    widths, starts = chart[..., grammar.rules.start].nonzero()
    assert (widths.tolist(), starts.tolist()) == ([1, 1, 1, 2, 2, 3], [0, 1, 2, 0, 1, 0])

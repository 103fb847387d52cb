"""Training trees made by swapping like phrases."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gramnet.tasks.treebank.grafting import Grafter
from gramnet.tasks.treebank.reading import SAMPLE, read_treebank

TREES = read_treebank(SAMPLE).trees
GRAFTER = Grafter(TREES)


def productions(tree):
    pending, found = [tree.tree()], Counter()
    while pending:
        label, children = pending.pop()
        found[label, tuple(getattr(child, "label", child) for child in children)] += 1
        pending += [child for child in children if not isinstance(child, str)]
    return found


KNOWN = set().union(*map(productions, TREES))
WORDS = [word for tree in TREES for word in tree.words]


@given(number=st.integers(0, len(TREES) - 1), grafts=st.integers(0, 6), seed=st.integers(0, 99))
def test_a_grafted_tree_keeps_to_the_treebanks_rules(number, grafts, seed):
    tree, places = GRAFTER.grafted(number, grafts, np.random.default_rng(seed))
    assert tree.tree().words() == tree.words == tuple(WORDS[place] for place in places)
    assert productions(tree).keys() <= KNOWN
    assert len(places) <= max(len(each.words) for each in TREES)
    assert grafts or tree == TREES[number]


def test_only_like_phrases_are_swapped():
    phrases = "(P of) (N ice)", "(P of) (A hot) (N tea)", "(P in) (N May)"
    trees = read_treebank([f"(S (N n{n}) (PP {p}))" for n, p in enumerate(phrases)]).trees
    rng = np.random.default_rng(0)
    found = {" ".join(Grafter(trees).grafted(0, 1, rng)[0].words) for _ in range(30)}
    assert found == {"n0 of ice", "n0 of hot tea"}

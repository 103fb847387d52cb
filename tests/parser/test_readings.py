"""Asking for the readings never changes which tree is the answer, even among trees that tie."""

from itertools import product

import pytest

from gramnet import Sampling, compile_grammar
from gramnet.parser import by_blocks

PLAIN = "S -> S S | S A | 'a'\nA -> 'a' | S S"
WEIGHTED = "S -> S S [.3] | S A [.1] | 'a' [.6]\nA -> 'a' [.7] | A S [.3]"
PAIRS = [(("S", i, i + 2), ("S", j, j + 2)) for i in range(6) for j in range(i + 2, 6)]
ALONE, BIASED, COUPLED = (
    {},
    {"biases": {("S", 2, 4): 0.1}},
    {"couplings": dict.fromkeys(PAIRS, 0.1)},
)


@pytest.mark.parametrize(
    ("sampling", "grammar", "preferences"),
    [
        *product([Sampling()], [PLAIN, WEIGHTED], [ALONE, BIASED, COUPLED]),
        *product([Sampling(device="cpu")], [PLAIN], [ALONE, COUPLED]),
        (Sampling("tempering", 600), PLAIN, ALONE),
        (Sampling("tempering", 600), PLAIN, COUPLED),
        (Sampling("annealing", 600), WEIGHTED, BIASED),
    ],
)
def test_the_tree_is_the_same_with_readings(grammar, preferences, sampling):
    parser = compile_grammar(grammar, sampling=sampling)
    alone = parser.parse("a " * 7, **preferences)
    listed = parser.parse("a " * 7, readings=True, **preferences)
    assert alone.tree == listed.tree == listed.readings[0].tree
    assert (alone.energy, alone.exact) == (listed.energy, listed.exact)
    assert len({tree for tree, _ in listed.readings}) == len(listed.readings) > 1


def test_the_same_holds_for_a_batch_of_single_unit_machines():
    parser = compile_grammar(PLAIN, sampling=Sampling("tempering", 50, device="cpu"))
    alone, listed = (parser.parse_all(["a a", "a a a"], readings=r) for r in (False, True))
    assert [parse.tree for parse in alone] == [parse.tree for parse in listed]


def test_the_same_holds_for_sampled_couplings(monkeypatch):
    monkeypatch.setattr(by_blocks, "MOST_SUMMED", 0)
    parser, couplings = (
        compile_grammar(PLAIN, sampling=Sampling(sweeps=2)),
        dict.fromkeys(PAIRS, 0.1),
    )
    alone, listed = (parser.parse("a " * 7, couplings=couplings, readings=r) for r in (False, True))
    assert alone.tree == listed.tree == listed.readings[0].tree and not alone.exact


@pytest.mark.parametrize(
    "sampling",
    [Sampling(), Sampling(device="cpu"), Sampling("tempering", 600)],
    ids=["kernel", "tensors", "tempering"],
)
def test_as_many_readings_as_asked_and_their_number_in_all(sampling):
    parser = compile_grammar("S -> S S | 'a'", sampling=sampling)
    for asked, given in ((1, 1), (3, 3), (True, 20), (40, 40), (50, 42)):
        parse = parser.parse("a " * 6, readings=asked)
        least = given if parse.exact else min(given, 20)  # A sampler lists those that it met.
        assert least <= len(parse.readings) <= given and parse.reading_count == 42


def test_readings_are_counted_to_twelve_digits():
    parser = compile_grammar("S -> S S [0.4] | 'a' [0.6]")
    assert parser.parse("a " * 21, readings=1).reading_count == 6_564_120_420  # Catalan's number
    assert parser.parse("a " * 100, readings=1).remarks == ["about 2.28e+56 readings in all"]
    assert parser.parse("a").reading_count is None


def test_a_cycle_in_a_plain_grammar_leaves_the_other_labels_alone():
    with pytest.warns(UserWarning, match="C can derive itself"):
        parser = compile_grammar("S -> A | B | 'x' C\nA -> 'a' | 'b' | 'c'\nB -> 'a'\nC -> C | 'c'")
    assert [share for _, share in parser.parse("a", readings=True).readings] == [0.5, 0.5]

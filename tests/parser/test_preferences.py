"""Biases and couplings under `blocks`, against truths found by other means."""

import math
import runpy
from collections import Counter
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramnet import Sampling, compile_grammar
from gramnet.grammar.binary import binary_form
from gramnet.grammar.reading import grammar_from_text
from gramnet.parser import by_blocks
from gramnet.parser.couplings import CouplingGraph, TreeSearch

pytestmark = pytest.mark.filterwarnings("ignore:no tree can hold both")

TRUTHS = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "scripts/parser_truths.py"))
BRACKETS = "S -> S S | 'a'"
UNARY = {
    "A": {"A": 0.1, "B": 0.2, "C": 0.1},
    "B": {"A": 0.3, "C": 0.2},
    "C": {"B": 0.25, "C": 0.05},
}
CYCLES = "S -> A B [1]\n" + "\n".join(
    f"{a} -> 'w' [{1 - sum(row.values())}] | " + " | ".join(f"{b} [{p}]" for b, p in row.items())
    for a, row in UNARY.items()
)


@pytest.fixture
def by_few_chains(monkeypatch):
    """Couplings are sampled where they could be summed."""
    monkeypatch.setattr(by_blocks, "MOST_SUMMED", 0)
    monkeypatch.setattr("gramnet.parser.couplings.MOST_CHAINS", 64)


def misses(parse, truth):
    found = {m[:3]: m for m in parse.marginals}
    assert found.keys() <= truth.keys()
    return [abs(found[s].probability - p) if s in found else p for s, p in truth.items()]


def test_the_two_truths_agree():
    preferences = TRUTHS.random_preferences(7, 1, 5, 4, seed=0)
    listed = TRUTHS.listed_marginals(7, *preferences)
    assert TRUTHS.summed_marginals(7, *preferences) == pytest.approx(listed)


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize(("count", "strength"), [(0, 0), (3, 4)])
def test_strong_biases_and_a_few_couplings_are_exact(count, strength, device):
    biases, couplings = TRUTHS.random_preferences(12, 3, count, strength, seed=0)
    parser = compile_grammar(BRACKETS, sampling=Sampling(device=device))
    parse = parser.parse("a " * 12, marginals=True, biases=biases, couplings=couplings)
    assert parse.exact and parse.converged is None
    assert max(misses(parse, TRUTHS.summed_marginals(12, biases, couplings))) < 1e-9


def test_many_couplings_are_sampled_within_their_errors(by_few_chains):
    biases, couplings = TRUTHS.random_preferences(7, 1, 15, 4, seed=1)
    parser = compile_grammar(BRACKETS, sampling=Sampling(sweeps=50))
    parse = parser.parse("a " * 7, marginals=True, biases=biases, couplings=couplings)
    truth = TRUTHS.listed_marginals(7, biases, couplings)
    assert (parse.exact, parse.converged) == (False, True)
    assert all(abs(m.probability - truth[m[:3]]) < 3.5 * m.error < 0.12 for m in parse.marginals)
    weights = TRUTHS.reweighed(TRUTHS.bracketings(0, 7), biases, couplings)
    assert parse.energy == pytest.approx(-weights.max())
    assert parse.readings[0].share == pytest.approx(TRUTHS.softmax(weights).max(), abs=0.03)


def test_a_seed_fixes_the_samples(by_few_chains):
    _, couplings = TRUTHS.random_preferences(7, 0, 15, 1, seed=1)
    parser = compile_grammar(BRACKETS, sampling=Sampling(sweeps=3))
    runs = [parser.parse("a " * 7, marginals=True, couplings=couplings, seed=s) for s in (0, 1, 0)]
    assert runs[0].marginals == runs[2].marginals != runs[1].marginals
    assert runs[0].converged is False


def test_chains_that_cannot_cross_to_a_hidden_pair_say_so(request):
    """The couplings just make up for the biases, so the trees with all four spans count too."""
    a, b, c, d = spans = [("S", 0, 2), ("S", 2, 4), ("S", 0, 4), ("S", 4, 6)]
    couplings = {(one, other): 13.5 for one in spans for other in spans if one < other}
    preferences = {"biases": dict.fromkeys((a, b, c, d), -20), "couplings": couplings}
    parser = compile_grammar(BRACKETS, sampling=Sampling(sweeps=50))
    summed = parser.parse("a " * 6, marginals=True, **preferences)
    assert max(misses(summed, TRUTHS.listed_marginals(6, **preferences))) < 1e-9
    request.getfixturevalue("by_few_chains")
    sampled = parser.parse("a " * 6, marginals=True, **preferences)
    assert sampled.converged is False and "chains disagree" in sampled.reason
    assert all(
        2 * m.error >= max(m.probability, 1 - m.probability) - 1e-9 for m in sampled.marginals
    )


def test_a_group_that_pays_only_when_whole_is_summed_exactly():
    """No chain can leave the trees that hold all eight, or find them."""
    spans = [("S", 0, end) for end in range(2, 10)]
    biases, couplings = dict.fromkeys(spans, -3.0), dict.fromkeys(combinations(spans, 2), 1.0)
    parse = compile_grammar(BRACKETS).parse(
        "a " * 10, marginals=True, biases=biases, couplings=couplings
    )
    assert parse.exact and parse.energy == pytest.approx(8 * 3 - 28)
    assert max(misses(parse, TRUTHS.listed_marginals(10, biases, couplings))) < 1e-9


@pytest.mark.parametrize("seed", range(2))
def test_crossing_constituents_leave_few_patterns_and_the_readings_are_the_likeliest(seed):
    biases, couplings = TRUTHS.random_preferences(6, 1, 30, 4, seed)
    assert len({span for pair in couplings for span in pair}) > 11
    parse = compile_grammar(BRACKETS).parse(
        "a " * 6, readings=True, biases=biases, couplings=couplings
    )
    shares = TRUTHS.softmax(TRUTHS.reweighed(TRUTHS.bracketings(0, 6), biases, couplings))
    assert parse.exact
    assert [share for _, share in parse.readings] == pytest.approx(sorted(shares)[::-1][:20])


@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([0.5, 4, 20]))
def test_the_search_finds_the_likeliest_of_all_trees(seed, count, strength):
    rng, trees = np.random.default_rng(seed), TRUTHS.bracketings(0, 7)
    spans = sorted(set().union(*trees))
    biases = dict(zip(spans, rng.normal(size=len(spans)).tolist(), strict=True))
    ends = rng.integers(len(spans), size=(count, 2))
    couplings = {(spans[a], spans[b]): rng.uniform(-strength, strength) for a, b in ends}
    parse = compile_grammar(BRACKETS).parse("a " * 7, biases=biases, couplings=couplings)
    assert parse.exact
    assert parse.energy == pytest.approx(-TRUTHS.reweighed(trees, biases, couplings).max())


def test_the_search_needs_few_charts_for_a_billion_patterns():
    binary = binary_form(grammar_from_text("S -> S A | S B | A | B\nA -> 'a'\nB -> 'a'"))
    rng, spans = np.random.default_rng(0), [("A", n, n + 1) for n in range(60)]
    biases, strengths = rng.normal(0, 2, (30, 2)), rng.uniform(-4, 4, 30)
    sentence = binary.scored(["a"] * 60).biased(dict(zip(spans, biases.ravel(), strict=True)))
    graph = CouplingGraph({(spans[2 * n], spans[2 * n + 1]): j for n, j in enumerate(strengths)})
    search = TreeSearch(by_blocks.GrammarMachine(binary.layer, sentence, str, None), graph, 1)
    assert search.run(most_charts=100)
    ((best, coupled),) = search.trees.items()
    by_pair = np.column_stack([biases, biases.sum(1) + strengths]).max(1).clip(min=0)
    assert sentence.log_weight(best, binary.bests) + coupled == pytest.approx(by_pair.sum())


def test_a_coupling_whose_ends_cross_gets_a_warning():
    with pytest.warns(UserWarning, match="no tree can hold both .* which cross"):
        compile_grammar(BRACKETS).parse("a a a", couplings={(("S", 1, 3), ("S", 0, 2)): 1})


def test_only_one_end_of_each_coupling_is_summed_over():
    """Two hubs touch all 15 couplings, so there are four patterns."""
    hubs = [("S", 0, 2), ("S", 2, 4)]
    leaves = [("S", start, end) for start in range(4, 9) for end in range(start + 2, 11)]
    couplings = {(hubs[n % 2], leaf): (-1) ** (n // 2) * 0.7 for n, leaf in enumerate(leaves)}
    graph = CouplingGraph(couplings)
    assert len(graph.patterns(4)) == 4 and graph.patterns(3) is None
    parse = compile_grammar(BRACKETS).parse("a " * 10, marginals=True, couplings=couplings)
    assert parse.exact and max(misses(parse, TRUTHS.listed_marginals(10, {}, couplings))) < 1e-9


@pytest.mark.parametrize(("count", "exact"), [(7, True), (16, False)])
def test_couplings_are_sampled_only_where_that_costs_less(count, exact):
    parser = compile_grammar(
        "S -> S A | S B | A | B\nA -> 'a'\nB -> 'a'", sampling=Sampling(sweeps=1)
    )
    couplings = {(("A", 2 * n, 2 * n + 1), ("B", 2 * n + 1, 2 * n + 2)): 1 for n in range(count)}
    assert parser.parse("a a " * count, couplings=couplings).exact
    parse = parser.parse("a a " * count, couplings=couplings, readings=1)
    assert parse.exact == exact
    assert parse.energy == -sum(set(parse.tree.spans()) >= set(pair) for pair in couplings)
    assert parse.energy == -count


@pytest.mark.filterwarnings("error")
def test_a_constituent_too_rare_for_a_float_is_still_possible():
    parser = compile_grammar("S -> 'a' [1] | A [1e-300]\nA -> B [1e-300] | 'b' [1]\nB -> 'a' [1]")
    assert parser.parse("a", biases={("B", 0, 1): 1}).energy == 0


def walks(top, position):
    """For each set of constituents over one word: the total weight of its walks, and the best."""
    totals, bests = Counter(), Counter()
    ahead = {(top, frozenset({(top, position, position + 1)})): (1.0, 1.0)}
    for _ in range(50):
        here, ahead = ahead, {}
        for (label, held), (total, best) in here.items():
            stop = 1 - sum(UNARY[label].values())
            totals[held] += total * stop
            bests[held] = max(bests[held], best * stop)
            for below, p in UNARY[label].items():
                state = below, held | {(below, position, position + 1)}
                before = ahead.get(state, (0, 0))
                ahead[state] = before[0] + total * p, max(before[1], best * p)
    return [(held, totals[held], bests[held]) for held in totals]


ON_CYCLES = [
    ({("C", 0, 1): 20, ("C", 1, 2): -1}, {}),
    ({("B", 0, 1): 1}, {(("B", 0, 1), ("A", 1, 2)): 3, (("A", 1, 2), ("B", 1, 2)): -1}),
    ({("A", 1, 2): 2, ("B", 0, 1): 2}, {(("C", 0, 1), ("C", 1, 2)): 4}),
]


@pytest.mark.parametrize(
    ("case", "how"), [(0, "summed"), (1, "summed"), (2, "summed"), (2, "tensors"), (1, "sampled")]
)
def test_a_label_on_a_unary_cycle_counts_once(request, case, how):
    biases, couplings = ON_CYCLES[case]
    if how == "sampled":
        request.getfixturevalue("by_few_chains")
    sampling = Sampling(sweeps=50, device="cpu" if how == "tensors" else None)
    parser = compile_grammar(CYCLES, sampling=sampling)
    parse = parser.parse("w w", marginals=True, biases=biases, couplings=couplings)
    trees = [
        (left | right | {("S", 0, 2)}, total * more, best * other)
        for left, total, best in walks("A", 0)
        for right, more, other in walks("B", 1)
    ]
    held, totals, bests = zip(*trees, strict=True)
    factors = [math.exp(weight) for weight in TRUTHS.reweighed(held, biases, couplings)]
    truth = Counter()
    for spans, total, factor in zip(held, totals, factors, strict=True):
        truth.update(dict.fromkeys(spans, total * factor))
    truth = {span: weight / truth["S", 0, 2] for span, weight in truth.items()}
    assert max(misses(parse, truth)) < (1e-9 if parse.exact else 0.02)
    likeliest = max(best * factor for best, factor in zip(bests, factors, strict=True))
    assert parse.energy == pytest.approx(-math.log(likeliest))
    assert set(parse.tree.spans()) in held

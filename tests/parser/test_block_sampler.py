"""The block sampler's raw draws, against a list of all the trees."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import chisquare

from gramnet.grammar.binary import binary_form
from gramnet.grammar.reading import grammar_from_text
from gramnet.parser.block_sampler import BlockSampler, GrammarCharts, _promising_patterns
from gramnet.parser.chains import chains_agree, standard_errors
from gramnet.parser.couplings import BlockSchedule, CouplingGraph

TRUTHS = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "scripts/parser_truths.py"))
LENGTH, BETAS = 5, [1.0, 0.5, 0.0]
BIASES, COUPLINGS = TRUTHS.random_preferences(LENGTH, 0.5, 12, 2, seed=3)
SPANS = list(BIASES)  # all that can be on or off, so a draw's units name its tree
COUPLINGS[SPANS[0], SPANS[0]] = -1.0


def block_sampler(chains, device):
    sentence = binary_form(grammar_from_text("S -> S S | 'a'")).scored(["a"] * LENGTH)
    graph = CouplingGraph({(span, span): 0.0 for span in SPANS} | COUPLINGS)
    schedule = BlockSchedule(np.array(BETAS), chains, 0, 0)
    charts = GrammarCharts(sentence.biased(BIASES), graph.spans, device)
    return BlockSampler(charts, graph, schedule, 0, device)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_raw_draws_fit_the_enumeration_on_every_rung(device):
    sampler = block_sampler(1500, device)
    for _ in range(12):
        sampler.sweep()
    trees = TRUTHS.bracketings(0, LENGTH)
    units = np.array([[span in tree for span in SPANS] for tree in trees])
    for beta, drawn in zip(BETAS, sampler.on.cpu().numpy(), strict=True):
        scaled = {pair: beta * strength for pair, strength in COUPLINGS.items()}
        counts = (drawn[:, None] == units).all(axis=2).sum(axis=0)
        expected = len(drawn) * softmax(TRUTHS.reweighed(trees, BIASES, scaled))
        assert chisquare(counts, expected).pvalue > 1e-3


def test_the_host_never_waits_for_a_sweep(no_host_sync):
    sampler = block_sampler(4, "cpu")
    sampler.sweep()
    with no_host_sync():
        log_weights, marginals = sampler.sweep(), sampler.marginals()
    trees = [{span for span, on in zip(SPANS, row, strict=True) if on} for row in sampler.on[0]]
    assert [len(tree) for tree in trees] == [LENGTH - 2] * 4
    assert log_weights.tolist() == pytest.approx(TRUTHS.reweighed(trees, BIASES, COUPLINGS))
    assert marginals.sum((1, 2, 3)).tolist() == pytest.approx([2 * LENGTH - 1] * 4)


def test_mirrored_noise_cancels_under_weak_couplings():
    sentence = binary_form(grammar_from_text("S -> S S | 'a'")).scored(["a"] * LENGTH).biased({})
    graph = CouplingGraph({(("S", 0, 2), ("S", 2, 4)): 1e-4})
    charts, schedule = GrammarCharts(sentence, graph.spans, "cpu"), BlockSchedule([1.0], 50, 0, 0)
    # Unpaired noise would move a marginal by the root of the strength, times about a quarter.
    assert BlockSampler(charts, graph, schedule, 0, "cpu").marginals().std(0).max() < 2e-4


def test_the_heaviest_trees_patterns_are_tried_however_rarely_they_are_drawn():
    on, log_weights = np.zeros((10, 4, 2), bool), np.zeros((10, 4))  # [sweeps, chains, ...]
    on[3, 1], log_weights[3, 1] = True, 5.0
    patterns, common, share = _promising_patterns(on, log_weights)
    assert (patterns.tolist(), common, share) == ([[False, False], [True, True]], 1, 19 / 20)


def test_errors_and_agreement_come_from_the_spread_between_chains():
    shares = np.random.default_rng(0).binomial(100, 0.3, size=(400, 1)) / 100
    assert standard_errors(shares, 40_000) == pytest.approx((0.21 / 40_000) ** 0.5, rel=0.1)
    assert chains_agree(shares) and chains_agree(np.ones((16, 1)))
    assert not chains_agree(np.eye(16)[:, :1])

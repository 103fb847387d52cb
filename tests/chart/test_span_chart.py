"""The dense kernels beside the tensor ops, which are tested against a list of all the trees."""

from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gramnet.chart.dense_kernel import Cells, DenseRules, best_bracketing, best_rules, span_number
from gramnet.chart.rules import NONE
from gramnet.chart.span_chart import AllowedRules, KernelChart, Spans, TensorChart

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def random_chart(kind, seed, symbols, lengths, device="cpu", spread=3):
    """The chart, its rules' weights and its thresholds. Some symbols are never a right child."""
    rng, spans = np.random.default_rng(seed), Spans.of(np.array(lengths))
    allowed = (rng.random((symbols,) * 3) < 0.8) & (rng.random(symbols) < 0.8)
    allowed[:, 0, 0] = True
    scores = [
        torch.tensor(rng.normal(0, spread, shape), device=device).float().requires_grad_()
        for shape in (allowed.shape, (len(spans.row), symbols))
    ]
    return kind(AllowedRules(allowed, device), *scores, spans.to(device)), *scores


@pytest.mark.parametrize("device", DEVICES)
@settings(max_examples=12)
@given(
    st.integers(0, 999), st.integers(1, 19), st.lists(st.integers(1, 11), min_size=1, max_size=3)
)
def test_totals_marginals_and_gradients_agree(device, seed, symbols, lengths):
    def answers(kind, device):
        chart, *scores = random_chart(kind, seed, symbols, lengths, device)
        emphasis = torch.tensor([1.0, -0.5, 0.0][: len(lengths)], device=device)
        gradients = torch.autograd.grad(chart.log_partition @ emphasis, scores)
        return [x.cpu() for x in (chart.log_partition, chart.marginals, *gradients)]

    found, expected = answers(KernelChart, "cpu"), answers(TensorChart, device)
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("kind", "device"),
    [
        (KernelChart, "cpu"),
        (TensorChart, "cpu"),
        pytest.param(TensorChart, "cuda", marks=pytest.mark.cuda),
    ],
)
def test_draws_have_the_marginals(kind, device):
    chart, *_ = random_chart(kind, 0, 9, [5, 1, 3], device, spread=1)
    drawn = chart.draw(3000, torch.Generator(device).manual_seed(0))
    assert ((drawn != NONE).sum(1) == 9 + 1 + 5).all()
    shares = (drawn[..., None] == torch.arange(9, device=device)).float().mean(0)
    torch.testing.assert_close(shares, chart.marginals, atol=0.035, rtol=0)


@pytest.mark.parametrize("threshold", [-300.0, 300.0])
def test_a_long_sentence_neither_underflows_nor_overflows(threshold):
    spans, one_rule = Spans.of(np.array([100])), AllowedRules(np.ones((1, 1, 1), bool), "cpu")
    chart = KernelChart(one_rule, torch.zeros(1, 1, 1), torch.full((5050, 1), threshold), spans)
    log_catalan = np.log(np.arange(101, 199) / np.arange(2, 100)).sum()
    assert chart.log_partition.item() == pytest.approx(log_catalan + 199 * threshold, abs=0.02)
    assert chart.marginals.sum().item() == pytest.approx(199, abs=0.01)


@pytest.mark.parametrize("symbols", [3, 8, 13])
def test_the_best_rules_equal_a_plain_recursion(symbols):
    rng, length = np.random.default_rng(0), 11
    weights = np.where(rng.random((symbols,) * 3) < 0.7, rng.normal(size=(symbols,) * 3), -np.inf)
    thresholds = rng.normal(size=(span_number(0, length + 1), symbols)).astype(np.float32)

    @cache
    def best(start, end):
        pairs = (best(start, cut)[:, None] + best(cut, end) for cut in range(start + 1, end))
        below = [(weights + pair).max((1, 2)) for pair in pairs] or [np.zeros(symbols)]
        return thresholds[span_number(start, end)] + np.max(below, axis=0)

    rules, found = DenseRules.of(weights, np.arange(symbols)), np.empty_like(thresholds)
    best_rules(rules, thresholds, Cells.empty(length, rules), found)
    expected = [best(start, end) for end in range(1, length + 1) for start in range(end)]
    np.testing.assert_allclose(found + thresholds, expected, atol=1e-4)


@given(st.integers(0, 999), st.integers(1, 6))
def test_the_best_bracketing_gains_the_most(seed, length):
    gains = np.random.default_rng(seed).normal(size=span_number(0, length + 1))

    def most(start, end):
        splits = (most(start, cut) + most(cut, end) for cut in range(start + 1, end))
        return gains[span_number(start, end)] + max(splits, default=0)

    best_bracketing(gains, nodes := np.empty((2 * length - 1, 2), np.int64))
    assert gains[span_number(*nodes.T)].sum() == pytest.approx(most(0, length))

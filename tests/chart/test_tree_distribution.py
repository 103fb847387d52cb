"""The chart, as tensor ops and as the kernel, against a list of all the trees."""

from collections import Counter
from functools import cache
from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from gramnet.chart import kernel as chart_kernel
from gramnet.chart.rules import NONE, Node, Rules
from gramnet.chart.tree_distribution import TreeDistribution

SYMBOLS, SCORED = 5, 3
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def random_case(seed, lengths):
    """Symbols 3 and 4 span one word only. Some scores forbid, and some rules may be repeated."""
    rng = np.random.default_rng(seed)
    binary = rng.integers([3, SYMBOLS, SYMBOLS], size=(rng.integers(8), 3)).tolist()
    if seed % 5 == 0:  # every pair of children
        binary = [[a, b, c] for a in range(2) for b in range(2) for c in range(2)]
    unary = [[a, b, NONE] for a in range(4) for b in range(a + 1, SYMBOLS) if rng.random() < 0.25]
    table = rng.permutation(np.array(binary + unary, dtype=np.int64).reshape(-1, 3))

    def scores(forbidden, *shape):
        values = np.where(rng.random(shape) < forbidden, -np.inf, rng.normal(size=shape))
        return torch.tensor(values, requires_grad=True)

    batch, longest = len(lengths), max(lengths)
    words = scores(0.4, batch, longest, SYMBOLS)
    thresholds = scores(0.05, batch, longest, longest + 1, SCORED)
    return Rules(SYMBOLS, 0, table), scores(0.05, len(table)), words, thresholds


def listed(rules, weights, words, thresholds, length):
    """Every derivation of one sentence, and their log weights as a differentiable tensor."""
    flat = torch.cat([weights, words.flatten(), thresholds.flatten()])
    places = np.split(np.arange(len(flat)), np.cumsum([len(weights), words.numel()]))
    of_word, of_span = places[1].reshape(words.shape), places[2].reshape(thresholds.shape)
    allowed = flat.isfinite().tolist()

    @cache
    def trees(symbol, start, end):
        found = [(NONE, (), (of_word[start, symbol],))] if end - start == 1 else []
        for rule, (parent, left, right) in enumerate(rules.table.tolist()):
            if parent == symbol and right == NONE:
                found += [(rule, nodes, (rule, *used)) for nodes, used in trees(left, start, end)]
            elif parent == symbol:
                found += [
                    (rule, one + other, (rule, *used, *more))
                    for split in range(start + 1, end)
                    for one, used in trees(left, start, split)
                    for other, more in trees(right, split, end)
                ]
        own = (of_span[start, end, symbol],) if symbol < SCORED else ()
        found = [((Node(symbol, start, end, r), *nodes), used + own) for r, nodes, used in found]
        return [(nodes, used) for nodes, used in found if all(allowed[place] for place in used)]

    found = trees(rules.start, 0, length)
    counts = np.array([np.bincount(used, minlength=len(flat)) for _, used in found], dtype=float)
    scores = torch.tensor(counts.reshape(-1, len(flat))) @ flat.nan_to_num(neginf=0)
    return [nodes for nodes, _ in found], scores


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.lists(st.integers(1, 4), min_size=1, max_size=3), st.booleans())
def test_everything_equals_an_enumeration(seed, lengths, dense):
    rules, *scores = random_case(seed, lengths)
    weights, words, thresholds = scores
    chart = TreeDistribution(rules, *scores, torch.tensor(lengths), dense=dense)
    argmax, k_best = chart.argmax.derivations(), chart.k_best(30)
    for row, length in enumerate(lengths):
        trees, logs = listed(rules, weights, words[row], thresholds[row], length)
        total = logs.logsumexp(0)
        assert chart.log_partition[row].item() == pytest.approx(total.item())
        ours = torch.autograd.grad(chart.log_partition[row], scores, retain_graph=True)
        expected = torch.autograd.grad(total, scores)
        torch.testing.assert_close(ours, expected)
        torch.testing.assert_close(chart.marginals[row], expected[2][row])
        by_tree = dict(zip(trees, logs.tolist(), strict=True))
        ranked = sorted(by_tree.values(), reverse=True)[:30]
        assert [by_tree[tuple(tree)] for tree in k_best[row]] == pytest.approx(ranked)
        assert len(set(map(tuple, k_best[row]))) == len(ranked)
        if trees:
            assert by_tree[tuple(argmax[row])] == pytest.approx(ranked[0])
            assert chart.score(chart.argmax)[row].item() == pytest.approx(ranked[0])
        else:
            assert argmax[row] == ()

        arrays = [x.detach().numpy() for x in (weights, words[row, :length], thresholds[row])]
        cells = chart_kernel.inside(rules, *arrays, total=True)
        assert cells[length, 0, 0] == pytest.approx(total.item())
        flows, _ = chart_kernel.outside(rules, arrays[0], cells, arrays[2])
        for start, end in zip(*np.triu_indices(length + 1, 1), strict=True):
            shares = expected[2][row, start, end].tolist()
            assert flows[end - start, start, :SCORED] == pytest.approx(shares, abs=1e-9)
        bests = chart_kernel.inside(rules, *arrays, total=False)
        found = islice(chart_kernel.best_first(rules, *arrays[:2], bests), 30)
        assert [by_tree[tuple(tree)] for tree in found] == pytest.approx(ranked)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dense", [False, True])
def test_raw_draws_fit_the_enumeration(dense, device):
    lengths, draws, tested = [4, 3], 1500, 0
    for seed in range(25):
        rules, *scores = random_case(seed, lengths)
        moved = [values.to(device) for values in (*scores, torch.tensor(lengths))]
        generator = torch.Generator(device).manual_seed(seed)
        trees, logs = listed(rules, scores[0], scores[1][1], scores[2][1], lengths[1])
        expected = draws * logs.softmax(0).detach().numpy()
        if (common := expected > 6).sum() < 8:
            continue
        drawn = TreeDistribution(rules, *moved, dense=dense).sample(draws, generator)
        counts = Counter(map(tuple, type(drawn)(*(x[1::2] for x in drawn)).derivations()))
        observed = np.array([counts[tree] for tree in trees])
        assert observed.sum() == draws
        rescaled = expected[common] * observed[common].sum() / expected[common].sum()
        assert chisquare(observed[common], rescaled).pvalue > 1e-3
        if (tested := tested + 1) == 3:
            break
    assert tested == 3


@pytest.mark.parametrize("dense", [False, True])
def test_the_host_never_waits(no_host_sync, dense):
    rules, *scores = random_case(1, [4, 2])
    chart = TreeDistribution(rules, *scores, torch.tensor([4, 2]), dense=dense)
    with no_host_sync():
        chart.log_partition.sum().backward()
        on = chart.sample(2).units(4, SCORED)
        chart.score(chart.argmax)
    assert on.shape == (4, 4, 5, SCORED)


@pytest.mark.parametrize("dense", [False, True])
def test_a_hundred_rare_words_do_not_underflow_in_float32(dense):
    rules = Rules(1, 0, np.array([[0, 0, 0]]))
    words = torch.full((1, 100, 1), -30.0, requires_grad=True)
    log_partition = TreeDistribution(rules, torch.zeros(1), words, dense=dense).log_partition
    log_catalan = np.log(np.arange(101, 199) / np.arange(2, 100)).sum()
    assert log_partition.item() == pytest.approx(log_catalan - 3000, rel=1e-5)
    log_partition.backward()
    torch.testing.assert_close(words.grad, torch.ones_like(words), atol=0.01, rtol=0)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autocast_changes_nothing(dense, dtype):
    rules, *scores = random_case(0, [4, 4])
    scores = [values.detach().to(dtype).requires_grad_() for values in scores]

    def answers(scores):
        chart = TreeDistribution(rules, *scores, dense=dense)
        gradients = torch.autograd.grad(chart.log_partition.sum(), scores)
        return chart.log_partition, chart.marginals, chart.score(chart.argmax), *gradients

    with torch.autocast("cpu"):
        found = answers(scores)
    expected = answers([values.float() for values in scores])
    assert expected[0].isfinite().any()
    torch.testing.assert_close(found[:3], expected[:3])
    torch.testing.assert_close(found[3:], [gradient.to(dtype) for gradient in expected[3:]])

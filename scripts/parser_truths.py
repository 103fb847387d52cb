"""Exact answers by other means, for the tests and the results to measure the parser against.

They work on the rules as written, so they share nothing with the binary form or the chart.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from itertools import combinations, product

import numpy as np
import torch
from scipy.special import softmax

from gramnet.grammar.rules import Grammar, Rule
from gramnet.grammar.trees import Span

_MOST_ITERATIONS = 1000


def exact_marginals(grammar: Grammar, words: Sequence[str]) -> tuple[float, dict[Span, float]]:
    """The total weight of the sentence's trees, and the share of it that holds each constituent.

    Entry k of each inside weight leaves out the trees that hold constituent k; the last, none.
    """
    length = len(words)
    labels = sorted({rule.left for rule in grammar.useful_rules})
    spans = [(label, *ends) for ends in combinations(range(length + 1), 2) for label in labels]
    entry = {span: number for number, span in enumerate(spans)}
    inside: dict[Span, np.ndarray] = {}

    def weight(rule: Rule, start: int, end: int) -> np.ndarray:
        reached = {start: np.full(len(spans) + 1, rule.weight)}
        for name, terminal in rule.right:
            before, reached = reached, defaultdict(lambda: np.zeros(len(spans) + 1))
            for left, so_far in before.items():
                for right in range(left, end + 1):
                    if terminal and right == left + 1 and words[left] == name:
                        reached[right] += so_far
                    elif not terminal and (name, left, right) in inside:
                        reached[right] += so_far * inside[name, left, right]
        return reached.get(end, np.zeros(len(spans) + 1))

    for width in range(length + 1):
        for start in range(length - width + 1):
            for _ in range(_MOST_ITERATIONS):  # Unary and empty rules make a span need itself.
                cell: dict[Span, np.ndarray] = defaultdict(lambda: np.zeros(len(spans) + 1))
                for rule in grammar.useful_rules:
                    cell[rule.left, start, start + width] += weight(rule, start, start + width)
                cell = {span: total for span, total in cell.items() if total[-1]}
                for span in cell.keys() & entry.keys():
                    cell[span][entry[span]] = 0.0
                change = [abs(1 - inside[s][-1] / cell[s][-1]) if s in inside else 1 for s in cell]
                inside.update(cell)
                if max(change, default=0) < 1e-12:
                    break
    if (totals := inside.get((grammar.start, 0, length))) is None:
        return 0.0, {}
    shares = zip(spans, (1 - totals[:-1] / totals[-1]).tolist(), strict=True)
    return float(totals[-1]), {span: share for span, share in shares if share > 1e-9}


def bracketings(start: int, end: int) -> list[frozenset[Span]]:
    """The constituents of each tree of S -> S S | 'a' over those words."""
    own = frozenset({("S", start, end)})
    return [
        own | left | right
        for split in range(start + 1, end)
        for left, right in product(bracketings(start, split), bracketings(split, end))
    ] or [own]


def reweighed(trees: Sequence[Set[Span]], biases: Mapping, couplings: Mapping) -> np.ndarray:
    """The log weight that the preferences give to each tree."""
    return np.array(
        [
            sum(strength for span, strength in biases.items() if span in tree)
            + sum(strength for (a, b), strength in couplings.items() if a in tree and b in tree)
            for tree in trees
        ],
        dtype=float,
    )


def listed_marginals(length: int, biases: Mapping, couplings: Mapping) -> dict[Span, float]:
    """Of S -> S S | 'a', from a list of all the trees."""
    trees, marginals = bracketings(0, length), defaultdict(float)
    for tree, share in zip(trees, softmax(reweighed(trees, biases, couplings)), strict=True):
        for span in tree:
            marginals[span] += share
    return dict(marginals)


def summed_marginals(length: int, biases: Mapping, couplings: Mapping) -> dict[Span, float]:
    """The same where the trees are too many to list, for a few couplings of moderate strength.

    exp(J a b) = 1 + (e^J - 1) a b, so the partition function is a sum over the subsets of the
    couplings. A subset's constituents are forced by barring every span that crosses one of them.
    """
    ends = list(combinations(range(length + 1), 2))
    logs = torch.tensor([biases.get(("S", *e), 0.0) for e in ends], dtype=torch.float64)
    logs.requires_grad_()
    subsets = np.array(list(product((0.0, 1.0), repeat=len(couplings))))
    crossing = [
        [any(i < s < j < e or s < i < e < j for _, s, e in pair) for i, j in ends]
        for pair in couplings
    ]
    allowed = torch.tensor(subsets @ np.reshape(crossing, (-1, len(ends))) == 0)
    weights = dict(zip(ends, (logs.exp() * allowed).unbind(1), strict=True))
    inside = {}
    for i, j in sorted(ends, key=lambda e: e[1] - e[0]):
        splits = [inside[i, k] * inside[k, j] for k in range(i + 1, j)]
        inside[i, j] = weights[i, j] * (sum(splits) if splits else 1)
    factors = np.where(subsets, np.expm1(list(couplings.values())), 1).prod(axis=1)
    (inside[0, length] @ torch.tensor(factors)).log().backward()
    return {("S", *e): share for e, share in zip(ends, logs.grad.tolist(), strict=True)}


def random_preferences(
    length: int, deviation: float, count: int, strength: float, seed: int
) -> tuple[dict, dict]:
    """For S -> S S | 'a': a normal bias on every span, and `count` couplings within ±strength."""
    rng = np.random.default_rng(seed)
    spans = [("S", i, j) for i, j in combinations(range(length + 1), 2) if 1 < j - i < length]
    biases = dict(zip(spans, rng.normal(0, deviation, len(spans)).tolist(), strict=True))
    # Couplings between spans that are hardly ever on would change nothing.
    shares = summed_marginals(length, biases, {})
    chances = np.array([shares[span] * (1 - shares[span]) for span in spans])
    couplings: dict = {}
    while len(couplings) < count:
        a, b = sorted(rng.choice(len(spans), 2, replace=False, p=chances / chances.sum()))
        couplings[spans[a], spans[b]] = rng.uniform(-strength, strength)
    return biases, couplings

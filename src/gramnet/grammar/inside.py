"""Exact marginals, to measure the sampler against. The parser never calls this.

It works on the rules as written, so it shares nothing with the binary form.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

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

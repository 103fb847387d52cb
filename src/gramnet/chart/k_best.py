"""The likeliest derivations in order, read lazily off a chart of best weights.

A derivation is a rank at each of its nodes, and loses each rank's regret against the best choice
there. So the next best differs from an earlier one by one step (Lawler 1972).
"""

import heapq
from collections.abc import Iterator
from functools import cache

import numpy as np

from gramnet.chart.kernel import expansions
from gramnet.chart.rules import NONE, Derivation, Node, Rules


def best_first(
    rules: Rules,
    weights: np.ndarray,
    words: np.ndarray,
    cells: np.ndarray,
    top: tuple[int, int, int] | None = None,
) -> Iterator[Derivation]:
    """`cells` is [width, start, symbols], and `words` is [position, symbols].

    The `top` is a symbol, its start and its end; by default, the start symbol over all the words.
    """
    top = top or (rules.start, 0, len(words))
    if cells[top[2] - top[1], top[1], top[0]] == -np.inf:
        return

    @cache
    def options(symbol: int, start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        return expansions(cells, words, rules.table, weights, *rules.by_parent, symbol, start, end)

    waiting: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]  # regret; the first nodes' ranks
    while waiting:
        regret, ranks = heapq.heappop(waiting)
        derivation: Derivation = []
        pending = [top]
        while pending:
            symbol, start, end = pending.pop()
            rank = ranks[len(derivation)] if len(derivation) < len(ranks) else 0
            rule, left, right, split = options(symbol, start, end)[1][rank].tolist()
            derivation.append(Node(symbol, start, end, rule))
            if right != NONE:
                pending.append((right, split, end))
            if left != NONE:
                pending.append((left, start, split))
        yield derivation
        padded = ranks + (0,) * (len(derivation) - len(ranks))
        for place in range(max(len(ranks) - 1, 0), len(derivation)):
            scores, rank = options(*derivation[place][:3])[0], padded[place]
            if rank + 1 < len(scores):
                loss = float(scores[rank] - scores[rank + 1])
                heapq.heappush(waiting, (regret + loss, (*padded[:place], rank + 1)))

"""The chart of one sentence as a compiled CPU kernel, which needs no torch.

It computes what `tensor_chart` does, and skips the symbols that the words can't support.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from gramnet.chart.rules import NONE, Derivation, Node, Rules
from gramnet.errors import InputError
from gramnet.kernels import kernel

MAX_CHART_ENTRIES = 500_000_000
_NEGLIGIBLE = -40.0  # the log of a term's share, below which a float64 sum is the same without it
_NO_THRESHOLDS = np.zeros((0, 0, 0))

# From a (symbol, start, end) and a rank, the node's score, rule, split and children.
Expansion = Callable[[tuple[int, int, int], int], tuple[float, int, int, int, int]]


def check_size(length: int, symbols: int) -> None:
    """Refuse a chart that would take too much memory."""
    if length**2 * symbols > MAX_CHART_ENTRIES:
        raise InputError(
            f"a chart of {symbols:,} symbols over {length} words "
            f"would pass the limit of {MAX_CHART_ENTRIES:,} entries"
        )


def inside(
    rules: Rules,
    weights: np.ndarray,
    words: np.ndarray,
    thresholds: np.ndarray | None = None,
    *,
    total: bool,
    length: int | None = None,
) -> np.ndarray:
    """[width, start, symbols]: the log weight of the best tree, or the `total` of all trees.

    `words` is [position, symbols] and `thresholds` is [start, end, scored]. With a `length`, one
    row of `words` stands for every position, and the chart has a single start.
    """
    if length is None:
        check_size(length := len(words), rules.symbols)
    cells = np.empty((length + 1, *words.shape))  # Width 0 and starts too late are never written.
    # The kernel's arrays are made here, since each way of making one takes long to compile.
    lefts = np.empty(cells.size, dtype=np.uint32)  # Only what is written takes memory.
    bounds = np.zeros((len(words), length + 1, 2), dtype=np.int64)
    scratch = lefts, bounds, *np.empty((2, rules.symbols)), np.empty(rules.symbols, dtype=np.bool_)
    order, *by_left_child = rules.by_left_child
    binary, unary = (weights[order], *by_left_child), (rules.table, weights, rules.unary)
    _inside(cells, cells.ravel(), words, _as_array(thresholds), binary, unary, scratch, total)
    return cells


def outside(
    rules: Rules, weights: np.ndarray, cells: np.ndarray, thresholds: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The share of the trees that has each symbol over each span, and each rule's mean count.

    The first is [width, start, symbols].
    """
    flows, by_rule = np.zeros(cells.shape), np.zeros(len(weights))
    flows[-1, 0, rules.start] = np.isfinite(cells[-1, 0, rules.start])
    grammar = rules.table, weights, *rules.by_parent, rules.unary, rules.is_wide
    _outside(cells, flows, by_rule, np.empty(rules.symbols), _as_array(thresholds), *grammar)
    return flows, by_rule


def expansions(
    rules: Rules, weights: np.ndarray, words: np.ndarray, cells: np.ndarray
) -> Expansion:
    """Of `inside`'s chart of best weights. A node's ranks must be asked for in order."""
    chart = cells, words, rules.table, weights, *rules.by_parent
    listed: dict[tuple[int, int, int], list] = defaultdict(list)  # each node's best ways so far

    def expansion(node: tuple[int, int, int], rank: int) -> tuple[float, int, int, int, int]:
        if rank == len(known := listed[node]):
            last = known[-1][:3] if known else (np.inf, NONE, NONE)
            known.append(_next_expansion(*chart, *node, *last))
        return known[rank]

    return expansion


def best_first(
    rules: Rules,
    weights: np.ndarray,
    words: np.ndarray,
    cells: np.ndarray,
    top: tuple[int, int, int] | None = None,
) -> Iterator[Derivation]:
    """The derivations in order of weight, read lazily off `inside`'s chart of best weights.

    The `top` is a symbol, its start and its end; by default, the start symbol over all the words.
    """
    top = top or (rules.start, 0, len(words))
    if cells[top[2] - top[1], top[1], top[0]] > -np.inf:
        yield from derivations(expansions(rules, weights, words, cells), top)


def derivations(expansion: Expansion, top: tuple[int, int, int]) -> Iterator[Derivation]:
    """In order of weight.

    A derivation is a rank at each of its nodes, and loses each rank's gap to the best choice there.
    So the next best differs from an earlier one by one step (Lawler 1972).
    """
    waiting: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]  # the loss; the first nodes' ranks
    while waiting:
        loss, ranks = heapq.heappop(waiting)
        nodes: list[Node] = []
        pending = [top]
        while pending:
            _, start, end = node = pending.pop()
            rank = ranks[len(nodes)] if len(nodes) < len(ranks) else 0
            _, rule, split, left, right = expansion(node, rank)
            nodes.append(Node(*node, rule))
            if right != NONE:
                pending.append((right, split, end))
            if left != NONE:
                pending.append((left, start, split))
        yield tuple(nodes)
        padded = ranks + (0,) * (len(nodes) - len(ranks))
        for place in range(max(len(ranks) - 1, 0), len(nodes)):
            node, rank = nodes[place][:3], padded[place]
            if (gap := expansion(node, rank)[0] - expansion(node, rank + 1)[0]) < np.inf:
                heapq.heappush(waiting, (loss + gap, (*padded[:place], rank + 1)))


def _as_array(thresholds: np.ndarray | None) -> np.ndarray:
    return _NO_THRESHOLDS if thresholds is None else np.ascontiguousarray(thresholds, float)


@kernel
def _inside(
    cells: np.ndarray,
    flat: np.ndarray,  # the same cells, in which unsigned places spare the checks for negative ones
    words: np.ndarray,
    thresholds: np.ndarray,
    binary_rules: tuple,
    unary_rules: tuple,
    scratch: tuple,
    total: bool,
) -> None:
    length, columns, symbols = cells.shape[0] - 1, cells.shape[1], cells.shape[2]
    ordered, first, parents, rights = binary_rules
    table, weights, unary = unary_rules
    # `lefts` lists the symbols that can be a left child, cell after cell, between their `bounds`.
    # An unfinished symbol's total is exp(cell) * sums; its threshold is still to be added.
    lefts, bounds, cell, sums, finished = scratch
    listed = 0

    def add(symbol: int, term: float) -> None:
        if not total:
            cell[symbol] = max(cell[symbol], term)
        elif term > cell[symbol]:
            gap = cell[symbol] - term
            sums[symbol] = sums[symbol] * np.exp(gap) + 1 if gap > _NEGLIGIBLE else 1.0
            cell[symbol] = term
        elif term > cell[symbol] + _NEGLIGIBLE:
            sums[symbol] += np.exp(term - cell[symbol])

    def finish(symbol: int, start: int, end: int) -> None:
        if not finished[symbol]:
            finished[symbol] = True
            if total:
                cell[symbol] += np.log(sums[symbol])
            if symbol < thresholds.shape[2]:
                cell[symbol] += thresholds[start, end, symbol]

    for width in range(1, length + 1):
        for start in range(min(columns, length - width + 1)):
            for symbol in range(symbols):
                cell[symbol] = words[start, symbol] if width == 1 else -np.inf
                sums[symbol], finished[symbol] = 1.0, False
            for split in range(1, width):
                for entry in range(bounds[start, split, 0], bounds[start, split, 1]):
                    left = np.int64(lefts[entry])
                    weight = cells[split, start, left]
                    right_cell = (width - split) * columns + min(start + split, columns - 1)
                    # Rules whose right child is never wide come second, and need it one word long.
                    offset, kinds = np.uint64(right_cell * symbols), 1 + (width - split == 1)
                    for row in range(first[2 * left], first[2 * left + kinds]):
                        at = np.uint64(row)
                        add(parents[at], weight + flat[offset + rights[at]] + ordered[at])
            for rule in unary:
                child = table[rule, 1]
                if cell[child] > -np.inf:
                    finish(child, start, start + width)
                    add(table[rule, 0], cell[child] + weights[rule])
            bounds[start, width, 0] = listed
            for symbol in range(symbols):
                if cell[symbol] > -np.inf:
                    finish(symbol, start, start + width)
                    if first[2 * symbol] < first[2 * symbol + 2]:
                        lefts[listed] = symbol
                        listed += 1
                cells[width, start, symbol] = cell[symbol]
            bounds[start, width, 1] = listed


@kernel
def _outside(
    cells: np.ndarray,
    flows: np.ndarray,
    by_rule: np.ndarray,
    totals: np.ndarray,  # room for one span's cell, without its thresholds
    thresholds: np.ndarray,
    table: np.ndarray,
    weights: np.ndarray,
    by_parent: np.ndarray,
    first: np.ndarray,
    unary: np.ndarray,
    is_wide: np.ndarray,
) -> None:
    length = cells.shape[1]

    for width in range(length, 0, -1):
        for start in range(length - width + 1):
            flow = flows[width, start]
            for symbol in range(len(flow)):
                totals[symbol] = cells[width, start, symbol]
            for symbol in range(thresholds.shape[2]):
                totals[symbol] -= thresholds[start, start + width, symbol]
            for rule in unary[::-1]:
                parent, child = table[rule, 0], table[rule, 1]
                if flow[parent] > 0:
                    term = cells[width, start, child] + weights[rule]
                    share = flow[parent] * np.exp(term - totals[parent])
                    flow[child] += share
                    by_rule[rule] += share
            for parent in range(len(flow)):
                if flow[parent] == 0:
                    continue
                for rule in by_parent[first[parent] : first[parent + 1]]:
                    left, right = table[rule, 1], table[rule, 2]
                    if right == NONE:
                        continue
                    # A child that spans only one word leaves a single split.
                    lowest = 1 if is_wide[right] else max(width - 1, 1)
                    for split in range(lowest, width if is_wide[left] else min(width, 2)):
                        term = cells[split, start, left]
                        if term > -np.inf:
                            term += cells[width - split, start + split, right]
                        if term > -np.inf:
                            share = flow[parent] * np.exp(term + weights[rule] - totals[parent])
                            flows[split, start, left] += share
                            flows[width - split, start + split, right] += share
                            by_rule[rule] += share


@kernel
def _next_expansion(
    cells: np.ndarray,
    words: np.ndarray,
    table: np.ndarray,
    weights: np.ndarray,
    by_parent: np.ndarray,
    first: np.ndarray,
    symbol: int,
    start: int,
    end: int,
    last_score: float,
    last_rule: int,
    last_split: int,
) -> tuple[float, int, int, int, int]:
    """The best way to expand a node after the `last` one: its score, rule, split and children.

    Equal scores go in order of rule, then split. The score is -inf when none is left.
    """
    best = -np.inf, NONE, NONE, NONE, NONE
    if end - start == 1 and words[start, symbol] < last_score:
        best = words[start, symbol], NONE, NONE, NONE, NONE
    for entry in range(first[symbol], first[symbol + 1]):
        rule = by_parent[entry]
        left, right = table[rule, 1], table[rule, 2]
        for split in range(end if right == NONE else start + 1, end + (right == NONE)):
            score = cells[split - start, start, left] + weights[rule]
            if right != NONE and score > -np.inf:
                score += cells[end - split, split, right]
            if score > best[0]:
                is_later = rule > last_rule or (rule == last_rule and split > last_split)
                if score < last_score or (score == last_score and is_later):
                    best = score, rule, split, left, right
    return best

"""Evidence-driven state merging in the blue-fringe order (Lang, Pearlmutter and Price 1998)."""

import numpy as np

from gramnet.automata.machines import Machine, machine_of
from gramnet.kernels import kernel
from gramnet.sequences import Sequences

_MOST_STATES = 150
# How many blue nodes are weighed for each merge, the most travelled first. Each breadth can
# make an early wrong merge that the other avoids, so both are tried and the smaller result is kept.
_BREADTHS = (256, 1)
_MOST_CELLS = 30_000_000  # of the prefix tree: nodes times symbols
_MOST_WORK = 2_000_000_000  # cells compared. A count, not a clock, so that runs repeat.


def learn_automaton(strings: Sequences, labels: np.ndarray, symbols: int) -> Machine | None:
    """An automaton that agrees with every label, or None if no small one turns up.

    Symbols are named by their indices, and labels are booleans or integers from 0.
    Equal strings must have equal labels.
    """
    if strings.lengths.sum() * symbols > _MOST_CELLS:
        return None
    found = (_learn(strings, labels, symbols, breadth) for breadth in _BREADTHS)
    return min(filter(None, found), key=len, default=None)


def _learn(strings: Sequences, labels: np.ndarray, symbols: int, breadth: int) -> Machine | None:
    """Red nodes are the states so far, and their other children are blue.

    Each step merges a blue node into a red one, or turns red one that fits none.
    """
    nodes = int(strings.lengths.sum()) + 1
    # Each node's child for each symbol, and then its label. -1 is none.
    tree, visits = np.full((nodes, symbols + 1), -1, np.int32), np.zeros(nodes, np.int32)
    _fill_prefix_tree(strings.values, strings.offsets, labels.astype(np.int32), tree, visits)
    pairs, changes = np.empty((2, 2 * nodes, 2), np.int32)  # `_fold` writes to these.
    red, work = np.zeros(1, np.int32), 0
    while len(red) <= _MOST_STATES and work < _MOST_WORK:
        children = tree[red, :-1]
        traffic = np.where(children < 0, 0, visits[children]).ravel()
        if not len(edges := np.flatnonzero(traffic)):
            return _as_machine(tree, red, int(labels.max()))
        rows, columns = np.divmod(
            edges[np.argsort(-traffic[edges], stable=True)[:breadth]], symbols
        )
        edge, state, folded = _best_merge(tree, red, red[rows], columns, pairs, changes)
        blue, work = children[rows[edge], columns[edge]], work + folded * symbols
        if state < 0:
            red = np.append(red, blue)
        else:
            tree[red[rows[edge]], columns[edge]] = state
            kept, gone = pairs[: _fold(tree, np.int32(state), blue, pairs, changes)[1]].T
            np.add.at(visits, kept, visits[gone])
        visits[red] = 0  # So only the edges to blue nodes have traffic.
    return None


def _as_machine(tree: np.ndarray, red: np.ndarray, highest_label: int) -> Machine:
    symbols = tree.shape[1] - 1
    number = np.full(len(tree) + 1, len(red))  # A transition that no string took, -1, is to a sink.
    number[red] = np.arange(len(red))
    table = np.vstack([number[tree[red, :-1]], np.full(symbols, len(red))])
    outputs, labels = np.append(tree[red, -1].clip(0), 0), range(max(2, highest_label + 1))
    return machine_of(tuple(map(str, range(symbols))), table, outputs, labels).minimised()


@kernel
def _fill_prefix_tree(
    symbols: np.ndarray,
    offsets: np.ndarray,
    labels: np.ndarray,
    tree: np.ndarray,
    visits: np.ndarray,  # how many strings pass through each node
) -> None:
    size = 1
    for row in range(len(offsets) - 1):
        node = 0
        for place in range(offsets[row], offsets[row + 1]):
            if tree[node, symbols[place]] < 0:
                tree[node, symbols[place]], size = size, size + 1
            node = tree[node, symbols[place]]
            visits[node] += 1
        tree[node, -1] = labels[row]


@kernel
def _best_merge(
    tree: np.ndarray,
    red: np.ndarray,
    parents: np.ndarray,
    symbols: np.ndarray,
    pairs: np.ndarray,
    changes: np.ndarray,
) -> tuple[int, int, int]:
    """Try each blue node, `tree[parent, symbol]`, on each red one, and undo it.

    Returns the index of the best blue node, its red one, and how many pairs were folded. A blue
    node that fits no red one is returned at once, with -1.
    """
    best_edge, best_state, best_evidence, work = -1, -1, -1, 0
    for edge in range(len(parents)):
        blue, fits = tree[parents[edge], symbols[edge]], False
        for state in red:
            tree[parents[edge], symbols[edge]] = state
            evidence, folded, changed = _fold(tree, state, blue, pairs, changes)
            for change in range(changed):
                tree[changes[change, 0], changes[change, 1]] = -1
            work, fits = work + folded, fits or evidence >= 0
            if evidence > best_evidence:
                best_edge, best_state, best_evidence = edge, state, evidence
        tree[parents[edge], symbols[edge]] = blue
        if not fits:
            return edge, -1, work
    return best_edge, best_state, work


@kernel
def _fold(
    tree: np.ndarray, state: np.int32, blue: np.int32, pairs: np.ndarray, changes: np.ndarray
) -> tuple[int, int, int]:
    """Fold the tree under `blue` onto `state`.

    Returns the evidence, which is how many labels agree or -1 if two conflict; how many `pairs` of
    nodes were folded; and how many empty cells were filled, as `changes` lists them.
    """
    pairs[0, 0], pairs[0, 1] = state, blue
    folded, queued, changed, evidence = 0, 1, 0, 0
    while folded < queued:
        kept, gone = pairs[folded, 0], pairs[folded, 1]
        folded += 1
        if tree[kept, -1] >= 0 and tree[gone, -1] >= 0:
            if tree[kept, -1] != tree[gone, -1]:
                return -1, folded, changed
            evidence += 1
        for column in range(tree.shape[1]):
            if tree[gone, column] < 0:
                continue
            if tree[kept, column] < 0:
                tree[kept, column] = tree[gone, column]
                changes[changed, 0], changes[changed, 1] = kept, column
                changed += 1
            elif column < tree.shape[1] - 1:
                pairs[queued, 0], pairs[queued, 1] = tree[kept, column], tree[gone, column]
                queued += 1
    return evidence, folded, changed

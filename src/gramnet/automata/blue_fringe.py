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
    nodes = int(strings.lengths.sum()) + 1
    children, marks = np.full((nodes, symbols), -1, np.int32), np.zeros(nodes, np.int16)
    weights = _prefix_tree(strings.values, strings.offsets, labels, children, marks)
    red = _merge_all(children, marks, weights, breadth)
    if not len(red):
        return None
    number = np.full(nodes + 1, len(red))  # A transition that no string took, -1, is to a sink.
    number[red] = np.arange(len(red))
    table = np.vstack([number[children[red]], np.full(symbols, len(red))])
    outputs = np.append(np.maximum(marks[red] - 1, 0), 0)
    names = range(max(2, int(labels.max()) + 1))
    return machine_of(tuple(map(str, range(symbols))), table, outputs, names).minimised()


@kernel
def _prefix_tree(
    symbols: np.ndarray,
    offsets: np.ndarray,
    labels: np.ndarray,
    children: np.ndarray,
    marks: np.ndarray,  # 1 + the label, or 0 where it is unknown
) -> np.ndarray:
    """Fill the tree in. Return how many strings pass through each node."""
    weights, size = np.zeros(len(marks), np.int32), 1
    for row in range(len(offsets) - 1):
        node = 0
        for symbol in symbols[offsets[row] : offsets[row + 1]]:
            if children[node, symbol] < 0:
                children[node, symbol], size = size, size + 1
            node = children[node, symbol]
            weights[node] += 1
        marks[node] = labels[row] + 1
    return weights


@kernel
def _merge_all(
    children: np.ndarray, marks: np.ndarray, weights: np.ndarray, breadth: int
) -> np.ndarray:
    """Merge in place. Return the red nodes, which are the states, or none on giving up."""
    red, is_red, count = np.zeros(_MOST_STATES, np.int64), np.zeros(len(marks), np.bool_), 1
    is_red[0] = True
    scratch = np.empty((2 * len(marks) + 2, 4), np.int32)
    work = 0
    width = children.shape[1]
    while work < _MOST_WORK:
        traffic = np.zeros(count * width)  # through each transition from a red node to a blue one
        for edge in range(len(traffic)):
            child = children[red[edge // width], edge % width]
            if child >= 0 and not is_red[child]:
                traffic[edge] = weights[child]
        best_edge, best, best_score = -1, -1, -1
        for _ in range(breadth):
            edge = int(traffic.argmax())
            if traffic[edge] == 0:
                break
            parent, symbol, traffic[edge] = red[edge // width], edge % width, 0
            blue, merges = children[parent, symbol], False
            for state in red[:count]:
                children[parent, symbol] = state
                score, pairs = _fold(children, marks, weights, state, blue, scratch, False)
                work += pairs * width
                merges |= score >= 0
                if score > best_score:
                    best_edge, best, best_score = edge, state, score
            children[parent, symbol] = blue
            if not merges:  # It is a state of its own.
                best_edge, best = edge, -1
                break
        if best_edge < 0:
            return red[:count]
        parent, symbol = red[best_edge // width], best_edge % width
        blue = children[parent, symbol]
        if best >= 0:
            children[parent, symbol] = best
            _fold(children, marks, weights, best, blue, scratch, True)
        elif count == _MOST_STATES:
            break
        else:
            red[count], is_red[blue], count = blue, True, count + 1
    return red[:0]


@kernel
def _fold(
    children: np.ndarray,
    marks: np.ndarray,
    weights: np.ndarray,
    kept: int,
    blue: int,
    scratch: np.ndarray,  # columns 0-1: pairs to fold; 2-3: changes to undo
    commit: bool,
) -> tuple[int, int]:
    """Fold `blue`'s tree onto `kept`. Return the evidence, -1 on a conflict, and the pairs seen."""
    scratch[0, 0], scratch[0, 1] = kept, blue
    done, queued, changes, agreeing = 0, 1, 0, 0
    while done < queued:
        onto, node = scratch[done, 0], scratch[done, 1]
        done += 1
        if marks[node] != 0:
            if marks[onto] != 0 and marks[onto] != marks[node]:
                agreeing = -1
                break
            if marks[onto] == 0:
                marks[onto], scratch[changes, 2], scratch[changes, 3] = marks[node], onto, -1
                changes += 1
            else:
                agreeing += 1
        if commit:
            weights[onto] += weights[node]
        for column in range(children.shape[1]):
            child = children[node, column]
            if child >= 0 and children[onto, column] >= 0:
                scratch[queued, 0], scratch[queued, 1] = children[onto, column], child
                queued += 1
            elif child >= 0:
                children[onto, column], scratch[changes, 2], scratch[changes, 3] = (
                    child,
                    onto,
                    column,
                )
                changes += 1
    if not commit:
        for change in range(changes):
            if scratch[change, 3] < 0:
                marks[scratch[change, 2]] = 0
            else:
                children[scratch[change, 2], scratch[change, 3]] = -1
    return agreeing, done

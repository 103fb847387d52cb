"""Which states of a transition table [states, symbols] have the same future.

`outputs` holds each state's label as an index or, for a Mealy machine, a row of them.
"""

import numpy as np

from gramnet.kernels import kernel


def ranks(outputs: np.ndarray) -> np.ndarray:
    """[states]: the same number, from 0 up, for states that have the same outputs."""
    return np.unique(outputs, return_inverse=True, axis=0 if outputs.ndim == 2 else None)[1].ravel()


def equivalence_classes(table: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The same number for states that give the same label after every string (Hopcroft 1971)."""
    # The first blocks hold the states of each label, and block 0 is the largest.
    label = ranks(outputs)
    block = np.argsort(np.argsort(-np.bincount(label), kind="stable"))[label]
    sizes, members = np.bincount(block, minlength=len(table)), np.argsort(block, kind="stable")
    partition = block, members, np.argsort(members), sizes.cumsum() - sizes, sizes.cumsum()
    offsets, sources = np.zeros((2, table.size + 1), np.int32)
    _turn_round(table, offsets, sources)
    scratch = np.zeros((3, len(table)), np.int64)
    _refine(offsets, sources, table.shape[1], partition, label.max() + 1, *scratch)
    return block


@kernel
def _turn_round(table: np.ndarray, offsets: np.ndarray, sources: np.ndarray) -> None:
    """With key = target * symbols + symbol, list its sources from `offsets[key]` on.

    SciPy's sparse transpose would make minimising a small machine 4 times as slow.
    """
    states, symbols = table.shape
    for state in range(states):
        for symbol in range(symbols):
            offsets[table[state, symbol] * symbols + symbol] += 1
    for key in range(1, len(offsets)):
        offsets[key] += offsets[key - 1]
    for state in range(states):
        for symbol in range(symbols):
            key = table[state, symbol] * symbols + symbol
            offsets[key] -= 1
            sources[offsets[key]] = state


@kernel
def _refine(
    offsets: np.ndarray,
    sources: np.ndarray,
    symbols: int,
    partition: tuple[np.ndarray, ...],
    blocks: int,
    marked: np.ndarray,
    touched: np.ndarray,
    targets: np.ndarray,
) -> None:
    """Split each block of which a symbol leads only some states into the splitter, in place.

    Block b is `members[first[b] : end[b]]`, and `place` is where each state stands in `members`.
    A block's `marked` states stand at its front, and `touched` lists the blocks that have any.
    """
    block, members, place, first, end = partition
    splitter = 1  # A new block is always the smaller part, so 1, 2, ... are all that need a turn.
    while splitter < blocks < len(block):
        size = end[splitter] - first[splitter]
        for index in range(size):  # A copy, since the splitter may be split too.
            targets[index] = members[first[splitter] + index]
        for symbol in range(symbols):
            touches = 0
            for index in range(size):
                key = targets[index] * symbols + symbol
                for slot in range(offsets[key], offsets[key + 1]):
                    state, own = sources[slot], block[sources[slot]]
                    if marked[own] == 0:
                        touched[touches], touches = own, touches + 1
                    front = first[own] + marked[own]
                    displaced = members[front]
                    members[place[state]], members[front] = displaced, state
                    place[displaced], place[state] = place[state], front
                    marked[own] += 1
            for index in range(touches):
                own = touched[index]
                cut, marked[own] = first[own] + marked[own], 0
                if cut == end[own]:
                    continue
                if cut - first[own] <= end[own] - cut:
                    first[blocks], end[blocks], first[own] = first[own], cut, cut
                else:
                    first[blocks], end[blocks], end[own] = cut, end[own], cut
                for moved in range(first[blocks], end[blocks]):
                    block[members[moved]] = blocks
                blocks += 1
        splitter += 1


def shortest_difference(
    table: np.ndarray, outputs: np.ndarray, left: int, right: int
) -> list[int] | None:
    """The columns of a shortest string that gets other labels from these two states, if any."""
    pairs = np.zeros((len(table), 4), np.int64)  # two states, the pair before, and the symbol
    pairs[0, :2] = left, right
    pair = _first_differing(table, ranks(outputs), pairs, np.arange(len(table)))
    if pair < 0:
        return None
    # A Mealy machine shows the difference on one more symbol.
    backwards = [np.not_equal(*outputs[pairs[pair, :2]]).argmax()] if outputs.ndim == 2 else []
    while pair > 0:
        pair, column = pairs[pair, 2:]
        backwards.append(column)
    return backwards[::-1]


@kernel
def _first_differing(
    table: np.ndarray, outputs: np.ndarray, pairs: np.ndarray, parent: np.ndarray
) -> int:
    """Hopcroft and Karp's test, breadth-first from `pairs[0]`. `parent` is a union-find forest.

    It lists the pairs that it meets, and returns the first with different outputs, or -1.
    """
    parent[pairs[0, 0]] = pairs[0, 1]
    visited, found = 0, 1
    while visited < found:
        left, right = pairs[visited, 0], pairs[visited, 1]
        if outputs[left] != outputs[right]:
            return visited
        for symbol in range(table.shape[1]):
            one, other = table[left, symbol], table[right, symbol]
            one_root, other_root = _root(parent, one), _root(parent, other)
            if one_root != other_root:
                parent[one_root] = other_root
                pairs[found, 0], pairs[found, 1] = one, other
                pairs[found, 2], pairs[found, 3] = visited, symbol
                found += 1
        visited += 1
    return -1


@kernel
def _root(parent: np.ndarray, state: int) -> int:
    while parent[state] != state:
        parent[state] = parent[parent[state]]
        state = parent[state]
    return state

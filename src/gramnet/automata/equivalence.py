"""Which states of a transition table [states, symbols] have the same future.

`outputs` holds each state's label as an index or, for a Mealy machine, a row of them.
"""

import numpy as np

from gramnet.kernels import kernel


def ranks(outputs: np.ndarray) -> np.ndarray:
    """[states]: the same number, from 0 up, for states that have the same outputs."""
    return np.unique(outputs, return_inverse=True, axis=0 if outputs.ndim == 2 else None)[1].ravel()


def equivalence_classes(table: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The same number for states that give the same label after every string."""
    sizes = np.bincount(label := ranks(outputs))
    largest_first = np.argsort(-sizes, kind="stable")
    block = np.argsort(largest_first)[label]
    members = np.argsort(block, kind="stable")
    return _refine(*_predecessors(table), table.shape[1], block, members, sizes[largest_first])


@kernel
def _predecessors(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The transitions turned round, as `offsets` and `sources`.

    With key = target * symbols + symbol, they come from `sources[offsets[key]:offsets[key + 1]]`.
    """
    states, symbols = table.shape
    offsets = np.zeros(states * symbols + 2, np.int32)
    for state in range(states):
        for symbol in range(symbols):
            offsets[table[state, symbol] * symbols + symbol + 2] += 1
    for key in range(1, len(offsets)):
        offsets[key] += offsets[key - 1]
    sources = np.empty(states * symbols, np.int32)
    for state in range(states):
        for symbol in range(symbols):
            slot = table[state, symbol] * symbols + symbol + 1
            sources[offsets[slot]] = state
            offsets[slot] += 1
    return offsets, sources


@kernel
def _refine(
    offsets: np.ndarray,
    sources: np.ndarray,
    symbols: int,
    block: np.ndarray,
    members: np.ndarray,
    sizes: np.ndarray,
) -> np.ndarray:
    """Hopcroft's partition refinement, from blocks of which 0 is the largest."""
    states, blocks = len(block), len(sizes)
    # Block b is members[first[b] : end[b]], and its marked states stand at its front.
    place, marked = np.empty(states, np.int64), np.zeros(states, np.int64)
    for index in range(states):
        place[members[index]] = index
    first, end = np.zeros(states, np.int64), np.zeros(states, np.int64)
    for own in range(blocks):
        first[own] = end[own - 1] if own else 0
        end[own] = first[own] + sizes[own]
    touched, chosen = np.empty(states, np.int64), np.empty(states, np.int64)
    count = 0

    # A new block is always the smaller part, so blocks 1, 2, ... are the queue of splitters.
    splitter, symbol, splitter_members = 0, symbols, members[:0].copy()
    while True:
        touches = 0
        for state in chosen[:count]:
            own = block[state]
            if marked[own] == 0:
                touched[touches] = own
                touches += 1
            front = first[own] + marked[own]
            displaced = members[front]
            members[place[state]], members[front] = displaced, state
            place[displaced], place[state] = place[state], front
            marked[own] += 1
        for own in touched[:touches]:
            cut, marked[own] = first[own] + marked[own], 0
            if cut == end[own]:
                continue
            if cut - first[own] <= end[own] - cut:
                first[blocks], end[blocks], first[own] = first[own], cut, cut
            else:
                first[blocks], end[blocks], end[own] = cut, end[own], cut
            for state in members[first[blocks] : end[blocks]]:
                block[state] = blocks
            blocks += 1

        if symbol == symbols:
            splitter, symbol = splitter + 1, 0
            if splitter == blocks or blocks == states:
                return block
            splitter_members = members[first[splitter] : end[splitter]].copy()
        count = 0
        for target in splitter_members:
            key = target * symbols + symbol
            for slot in range(offsets[key], offsets[key + 1]):
                chosen[count] = sources[slot]
                count += 1
        symbol += 1


@kernel
def _root(parent: np.ndarray, state: int) -> int:
    while parent[state] != state:
        parent[state] = parent[parent[state]]
        state = parent[state]
    return state


@kernel
def distinguish(
    table: np.ndarray, outputs: np.ndarray, left: int, right: int
) -> tuple[int, np.ndarray]:
    """Hopcroft and Karp's test of two states, breadth-first so that its witness is a shortest.

    Returns the index of the first pair with different labels, or -1, and the pairs that were
    met, as rows of (left, right, the pair before, the symbol that led here).
    """
    parent = np.arange(len(table))
    pairs = np.zeros((len(table), 4), np.int64)
    pairs[0, 0], pairs[0, 1], parent[left] = left, right, right
    visited, found = 0, 1
    while visited < found:
        left, right = pairs[visited, 0], pairs[visited, 1]
        if outputs[left] != outputs[right]:
            return visited, pairs
        for symbol in range(table.shape[1]):
            one, other = table[left, symbol], table[right, symbol]
            one_root, other_root = _root(parent, one), _root(parent, other)
            if one_root != other_root:
                parent[one_root] = other_root
                pairs[found, 0], pairs[found, 1] = one, other
                pairs[found, 2], pairs[found, 3] = visited, symbol
                found += 1
        visited += 1
    return -1, pairs

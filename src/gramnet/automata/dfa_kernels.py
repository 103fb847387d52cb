"""The loops behind `Automaton`, on its transition table [states, symbols]."""

import numpy as np

from gramnet.kernels import kernel


@kernel
def run_strings(
    table: np.ndarray, accepting: np.ndarray, unknown: int, symbols: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Each row's verdict. An index outside the table is read as `unknown`, which rejects if -1."""
    verdicts = np.zeros(len(symbols), np.bool_)
    for row in range(len(symbols)):
        state = 0
        for position in range(lengths[row]):
            symbol = np.int64(symbols[row, position])
            if symbol < 0 or symbol >= table.shape[1]:
                symbol = np.int64(unknown)
                if symbol < 0:
                    break
            state = table[np.uint32(state), np.uint32(symbol)]  # Unsigned: no wrap-around test.
        else:
            verdicts[row] = accepting[state]
    return verdicts


@kernel
def breadth_first(table: np.ndarray) -> np.ndarray:
    """The states that state 0 reaches, in breadth-first order."""
    order, seen = np.zeros(len(table), np.int32), np.zeros(len(table), np.bool_)
    seen[0] = True
    visited, found = 0, 1
    while visited < found:
        for target in table[order[visited]]:
            if not seen[target]:
                seen[target] = True
                order[found] = target
                found += 1
        visited += 1
    return order[:found]


@kernel
def _predecessors(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`sources[offsets[key] : offsets[key + 1]]` lead to t on s, where key = t * symbols + s."""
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
def can_accept(table: np.ndarray, accepting: np.ndarray) -> np.ndarray:
    """For each state, whether some string leads from it to an accepting state."""
    offsets, sources = _predecessors(table)
    symbols, live = table.shape[1], accepting.copy()
    stack = [state for state in range(len(table)) if live[state]]
    while stack:
        target = stack.pop()
        for source in sources[offsets[target * symbols] : offsets[(target + 1) * symbols]]:
            if not live[source]:
                live[source] = True
                stack.append(np.int64(source))  # type: ignore[arg-type]
    return live


@kernel
def equivalence_classes(table: np.ndarray, accepting: np.ndarray) -> np.ndarray:
    """Hopcroft's partition refinement: the same number for states with the same future."""
    states, symbols = table.shape
    offsets, sources = _predecessors(table)
    # Block b is members[first[b] : end[b]], and its marked states stand at its front.
    members, place = np.arange(states), np.arange(states)
    block, marked = np.zeros(states, np.int64), np.zeros(states, np.int64)
    first, end = np.zeros(states, np.int64), np.zeros(states, np.int64)
    end[0] = states
    touched, chosen = np.empty(states, np.int64), np.empty(states, np.int64)
    blocks, count = 1, 0
    for state in range(states):
        if accepting[state]:
            chosen[count] = state
            count += 1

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
    table: np.ndarray, accepting: np.ndarray, left: int, right: int
) -> tuple[int, np.ndarray]:
    """Hopcroft and Karp's test of two states, breadth-first so that its witness is a shortest.

    Returns the index of the first pair with different verdicts, or -1, and the pairs that were
    met, as rows of (left, right, the pair before, the symbol that led here).
    """
    parent = np.arange(len(table))
    pairs = np.zeros((len(table), 4), np.int64)
    pairs[0, 0], pairs[0, 1], parent[left] = left, right, right
    visited, found = 0, 1
    while visited < found:
        left, right = pairs[visited, 0], pairs[visited, 1]
        if accepting[left] != accepting[right]:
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

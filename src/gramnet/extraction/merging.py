"""Making an automaton with labels smaller: merging its states, and redirecting transitions.

The evidence must be in random order, since a change is given up on seeing a part of it.
"""

import numpy as np

from gramnet.automata.machines import MooreMachine
from gramnet.automata.walks import final_states
from gramnet.extraction.evidence import Arrays, Evidence, numbered_machine
from gramnet.kernels import kernel

_ENDINGS = 256  # on which states are compared for likeness
_CANDIDATES = 12  # kept states that each state is tried against, the most alike first
_TARGETS = 24  # likewise, for a transition
_OPEN = -1  # in the table: a transition whose target is being chosen
_FEWEST_BROKEN = 8  # rows broken, before their rate is believed
_STANDARD_ERRORS = 2.0  # standard errors by which that rate must be too high


def merged(
    machine: MooreMachine,
    evidence: Evidence,
    price: float,
    rng: np.random.Generator,
    most: int | None = None,
) -> MooreMachine:
    """Keep a state only if that saves more than `price` of the evidence's weight.

    States are decided outward from the start, the most visited first. Each is either kept, or
    replaced by the kept state that loses the least. After `most`, none is kept.
    """
    table = machine.transitions.copy()
    edges = np.argsort(table, axis=None, kind="stable")
    firsts = np.searchsorted(table.ravel()[edges], np.arange(len(table) + 1))
    _merge(
        table,
        machine.outputs,
        evidence.arrays,
        evidence.wrong(machine),
        _likeness_order(machine, evidence, rng),
        (edges, firsts),
        float(price),
        most or len(table),
    )
    return numbered_machine(machine.alphabet, table, machine.outputs).minimised()


def rewired(
    machine: MooreMachine, evidence: Evidence, margin: float, rng: np.random.Generator
) -> MooreMachine:
    """Change each state's label and each transition, where that saves more than `margin`."""
    machine = _relabelled(machine, evidence, margin)
    table, wrong = machine.transitions.copy(), evidence.wrong(machine)
    if wrong.any():
        order = _likeness_order(machine, evidence, rng)
        _rewire(table, machine.outputs, evidence.arrays, wrong, order, float(margin))
    return numbered_machine(machine.alphabet, table, machine.outputs).minimised()


def _relabelled(machine: MooreMachine, evidence: Evidence, margin: float) -> MooreMachine:
    count = int(max(machine.outputs.max(), evidence.labels.max())) + 1
    votes = np.zeros((len(machine), count))
    votes[np.arange(len(machine)), machine.outputs] = margin
    finals = final_states(machine.transitions, evidence.strings)
    np.add.at(votes, (finals, evidence.labels), evidence.weights)
    return numbered_machine(machine.alphabet, machine.transitions, votes.argmax(1))


def _likeness_order(
    machine: MooreMachine, evidence: Evidence, rng: np.random.Generator
) -> np.ndarray:
    """For each state, all states: first those that label the evidence's endings most alike."""
    endings = evidence.strings[rng.integers(len(evidence), size=_ENDINGS)]
    endings = endings.suffixes(rng.integers(endings.lengths + 1))
    labels = _labels_from_each_state(
        machine.transitions, machine.outputs, endings.values, endings.offsets
    )
    # Labels that differ, differ in a bit.
    bits = [labels >> bit & 1 for bit in range(max(1, int(labels.max()).bit_length()))]
    signs = 2 * np.vstack(bits).astype(np.float32) - 1
    # Whole numbers of 16 bits take the radix sort.
    return np.argsort((-signs.T @ signs).astype(np.int16), kind="stable").astype(np.int32)


@kernel
def _labels_from_each_state(
    table: np.ndarray, outputs: np.ndarray, symbols: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """[strings, states]"""
    labels = np.empty((len(offsets) - 1, len(table)), np.int32)
    for row in range(len(labels)):
        states = np.arange(len(table))
        for symbol in symbols[offsets[row] : offsets[row + 1]]:
            for start in range(len(table)):
                states[start] = table[np.uint32(states[start]), np.uint32(symbol)]
        for start in range(len(table)):
            labels[row, start] = outputs[states[start]]
    return labels


@kernel
def _is_wrong(table: np.ndarray, outputs: np.ndarray, evidence: Arrays, row: int) -> bool:
    symbols, offsets, labels, _ = evidence
    state = np.uint32(0)  # Unsigned: no wrap-around test.
    for place in range(offsets[row], offsets[row + 1]):
        state = np.uint32(table[state, np.uint32(symbols[np.uint64(place)])])
    return outputs[state] != labels[row]


@kernel
def _read_with_each(
    table: np.ndarray, string: np.ndarray, targets: np.ndarray, states: np.ndarray, count: int
) -> None:
    """Leave in `states` where the string ends if the open transitions lead to each of `targets`.

    While all are in one state, as they often soon are again, one walk serves for all.
    """
    place, shared = 0, 0
    while True:
        while place < len(string) and shared != _OPEN:
            shared = table[np.uint32(shared), np.uint32(string[np.uint64(place)])]
            place += 1
        for lane in range(count):
            states[lane] = targets[lane] if shared == _OPEN else shared
        differ = 1
        while place < len(string) and differ:
            symbol, differ = np.uint32(string[np.uint64(place)]), 0
            for lane in range(count):
                state = table[np.uint32(states[lane]), symbol]
                states[lane] = targets[lane] if state == _OPEN else state
                differ |= states[lane] ^ states[0]
            place += 1
        if place == len(string):
            return
        shared = states[0]


@kernel
def _best_target(
    table: np.ndarray,
    outputs: np.ndarray,
    evidence: Arrays,
    wrong: np.ndarray,
    rows: np.ndarray,
    edges: np.ndarray,
    targets: np.ndarray,
    bound: float,
) -> bool:
    """Lead these transitions to the target that adds the least loss, if that is under `bound`.

    `rows` take them, and are in random order. Only the few that are wrong can be mended, so those
    come first. On the rest the targets race: one drops out when it has broken too many rows, or is
    on course to. Returns whether one won, and then `wrong` is out of date for `rows`.
    """
    (symbols, offsets, labels, weights), flat = evidence, table.reshape(-1)
    first, count, right_rows, right_count, mendable = (
        flat[edges[0]],
        len(targets),
        np.empty_like(rows),
        0,
        0.0,
    )
    for row in rows:
        wrong[row] = wrong[row] and _is_wrong(table, outputs, evidence, row)
        if wrong[row]:
            mendable += float(weights[row])
        else:
            right_rows[right_count], right_count = row, right_count + 1
    if not count or bound + mendable <= 0:
        return False
    for edge in edges:
        flat[edge] = _OPEN
    targets, states = targets.copy(), np.empty_like(targets)
    tally = np.zeros((count, 4))  # weight mended, weight lost, its squares, rows broken
    for row in rows:
        if wrong[row]:
            _read_with_each(table, symbols[offsets[row] : offsets[row + 1]], targets, states, count)
            for lane in range(count):
                tally[lane, 0] += weights[row] * (outputs[states[lane]] == labels[row])
    count = _still_racing(targets, tally, count, bound, 1.0, 0.0)
    for read in range(right_count):
        if not count:
            break
        row, broke = right_rows[read], False
        _read_with_each(table, symbols[offsets[row] : offsets[row + 1]], targets, states, count)
        for lane in range(count):
            if outputs[states[lane]] != labels[row]:
                tally[lane, 1] += weights[row]
                tally[lane, 2] += weights[row] ** 2
                tally[lane, 3] += 1
                broke = True
        if broke:
            count = _still_racing(
                targets, tally, count, bound, right_count / (read + 1), float(weights[row])
            )
    best = 0
    for lane in range(count):
        if tally[lane, 1] - tally[lane, 0] < tally[best, 1] - tally[best, 0]:
            best = lane
    for edge in edges:
        flat[edge] = targets[best] if count else first
    return count > 0


@kernel
def _still_racing(
    targets: np.ndarray, tally: np.ndarray, count: int, bound: float, scale: float, unit: float
) -> int:
    """Keep those in front that may yet win, in order, and count them.

    `scale` is all rows over those read, and `unit` a row's weight.
    """
    left, to_beat = 0, bound
    for lane in range(count):  # The leader, at its worst, is what the others must beat.
        spread = _STANDARD_ERRORS * np.sqrt(tally[lane, 2] + unit**2)
        to_beat = min(to_beat, (tally[lane, 1] + spread) * scale - tally[lane, 0])
    for lane in range(count):
        mended, lost, squares = tally[lane, 0], tally[lane, 1], tally[lane, 2]
        expected = (
            (lost - _STANDARD_ERRORS * np.sqrt(squares)) * scale
            if tally[lane, 3] >= _FEWEST_BROKEN
            else 0.0
        )
        if lost - mended < bound and (not expected or expected - mended < to_beat):
            targets[left] = targets[lane]
            for column in range(4):
                tally[left, column] = tally[lane, column]
            left += 1
    return left


@kernel
def _merge(
    table: np.ndarray,
    outputs: np.ndarray,
    evidence: Arrays,
    wrong: np.ndarray,
    likeness_order: np.ndarray,
    arrivals: tuple[np.ndarray, np.ndarray],
    price: float,
    most: int,
) -> None:
    """Change the table so that only kept states are reached, and at most `most` of them.

    `arrivals` are the transitions sorted by their target, and where each state's begin.
    """
    symbols, offsets, labels, weights = evidence
    states, (edges, firsts) = len(table), arrivals
    decided, waiting = np.zeros(states, np.bool_), np.zeros(states, np.bool_)
    kept, count = np.zeros(states, np.bool_), 0
    # A bit for each row that has ever passed through a state: its merging changes no other row.
    visitors = np.zeros((states, len(weights) // 8 + 1), np.uint8)
    traffic, rows = np.zeros(states), np.arange(len(weights))
    targets = np.empty(_CANDIDATES, np.int32)
    moved, waiting[0] = len(rows), True
    while True:
        for row in rows[:moved]:
            state, byte, bit = np.uint32(0), np.uint32(row >> 3), np.uint8(1 << (row & 7))
            for place in range(offsets[row], offsets[row + 1]):
                state = np.uint32(table[state, np.uint32(symbols[np.uint64(place)])])
                if not decided[state] and not visitors[state, byte] & bit:
                    visitors[state, byte] |= bit
                    traffic[state] += weights[row]
            wrong[row] = outputs[state] != labels[row]
        chosen = -1
        for other in range(states):
            if waiting[other] and (chosen < 0 or traffic[other] > traffic[chosen]):
                chosen = other
        if chosen < 0:
            return
        waiting[chosen], decided[chosen], moved, tried = False, True, 0, 0
        for group in range(visitors.shape[1]):
            if visitors[chosen, group]:
                for shift in range(8):
                    if visitors[chosen, group] >> shift & 1:
                        rows[moved], moved = 8 * group + shift, moved + 1
        for other in likeness_order[chosen]:
            if kept[other] and tried < _CANDIDATES:
                targets[tried], tried = other, tried + 1
        into, bound = edges[firsts[chosen] : firsts[chosen + 1]], price if count < most else np.inf
        if not count or not _best_target(
            table, outputs, evidence, wrong, rows[:moved], into, targets[:tried], bound
        ):
            kept[chosen], count, moved = True, count + 1, 0
            for target in table[chosen]:
                waiting[target] = not decided[target]


@kernel
def _rewire(
    table: np.ndarray,
    outputs: np.ndarray,
    evidence: Arrays,
    wrong: np.ndarray,
    likeness_order: np.ndarray,
    margin: float,
) -> None:
    offsets, travellers = _travellers(table, evidence[0], evidence[1])
    edges, flat = np.arange(table.size), table.reshape(-1)
    for edge in edges:
        rows = travellers[offsets[edge] : offsets[edge + 1]].astype(np.int64)
        if len(rows):
            alike = likeness_order[flat[edge], : _TARGETS + 1]
            one, targets = edges[edge : edge + 1], alike[alike != flat[edge]]
            if _best_target(table, outputs, evidence, wrong, rows, one, targets, -margin):
                for row in rows:
                    wrong[row] = _is_wrong(table, outputs, evidence, row)


@kernel
def _travellers(
    table: np.ndarray, symbols: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that take transition e are `travellers[offsets[e] : offsets[e + 1]]`, in order."""
    offsets, travellers = np.zeros(table.size + 2, np.int64), np.empty(len(symbols), np.int32)
    for filling in range(2):  # Count, then fill.
        latest = np.full(table.size, -1, np.int32)
        for row in range(len(starts) - 1):
            state = 0
            for symbol in symbols[starts[row] : starts[row + 1]]:
                edge = state * table.shape[1] + symbol
                if latest[edge] != row:
                    latest[edge] = row
                    if filling:
                        travellers[offsets[edge + 1]] = row
                    offsets[edge + 2 - filling] += 1
                state = table[state, symbol]
        if not filling:
            offsets = offsets.cumsum()
    return offsets, travellers

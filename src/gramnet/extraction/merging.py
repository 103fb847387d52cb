"""Making an automaton with labels smaller: merging its states, and redirecting transitions.

The kernels read *rows*. A row is a string with its label or, for a Mealy machine, a prefix with the
tag of the symbol after it. The evidence must be in random order, since a change is given up on
seeing a part of it.
"""

import numpy as np

from gramnet.automata.machines import Machine
from gramnet.extraction.budget import Budget
from gramnet.extraction.evidence import Evidence, numbered_machine, output_places
from gramnet.kernels import kernel

# The symbols of all strings. For each row: where it starts and ends in those, the column of its
# last state's outputs that has its label, that label, and its weight.
Rows = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]

_MOST_PREFIX_SYMBOLS = 4_000_000  # in a tagger's rows; past that, a sample
_STATES_AT_ONCE = 8  # in a kernel, between looks at the clock
_ENDINGS = 256  # on which states are compared for likeness
_CANDIDATES = 12  # kept states that each state is tried against, the most alike first
_TARGETS = 24  # likewise, for a transition
_OPEN = -1  # in the table: a transition whose target is being chosen
_UNSEEN, _WAITING, _KEPT, _MERGED = range(4)  # A state waits once a kept one leads to it.
_FEWEST_BROKEN = 8  # rows broken, before their rate is believed
_STANDARD_ERRORS = 2.0  # standard errors by which that rate must be too high


def merged(
    machine: Machine,
    evidence: Evidence,
    price: float,
    rng: np.random.Generator,
    budget: Budget,
    most: int | None = None,
) -> Machine:
    """Keep a state only if that saves more than `price` of the evidence's weight.

    States are decided outward from the start, the most visited first. Each is either kept, or
    replaced by the kept state that loses the least. After `most`, none is kept.
    """
    table, outputs = machine.transitions.copy(), machine.outputs.reshape(len(machine), -1)
    rows, wrong = _rows(machine, evidence, rng)
    order, edges = _likeness_order(table, outputs, rows, rng), np.argsort(table, None, "stable")
    arrivals = edges, np.searchsorted(table.ravel()[edges], np.arange(len(table) + 1))
    marks, traffic = np.full(len(table), _UNSEEN, np.int8), np.zeros(len(table))
    visitors = np.zeros((len(table), len(wrong) // 8 + 1), np.uint8)
    progress, most, marks[0] = (marks, traffic, visitors), most or len(table), _WAITING
    while (marks == _WAITING).any():
        budget.check()
        _merge(table, outputs, rows, wrong, order, arrivals, progress, float(price), most)
    return numbered_machine(machine.alphabet, table, machine.outputs).minimised()


def rewired(
    machine: Machine, evidence: Evidence, margin: float, rng: np.random.Generator, budget: Budget
) -> Machine:
    """Change each transition, where that saves more than `margin`."""
    table, outputs = machine.transitions.copy(), machine.outputs.reshape(len(machine), -1)
    rows, wrong = _rows(machine, evidence, rng)
    if wrong.any():
        order, travellers = _likeness_order(table, outputs, rows, rng), _travellers(table, rows)
        step = _STATES_AT_ONCE * table.shape[1]
        for edges in np.split(np.arange(table.size), range(step, table.size, step)):
            budget.check()
            _rewire(table, outputs, rows, wrong, order, travellers, edges, float(margin))
    return numbered_machine(machine.alphabet, table, machine.outputs).minimised()


def relabelled(machine: Machine, evidence: Evidence, margin: float) -> Machine:
    """Change each output to the one that the evidence favours, if that saves more than `margin`."""
    places, outputs = output_places(machine, evidence.strings), machine.outputs.copy()
    answers, weights = evidence.answers, evidence.answer_weights
    wrong, count = outputs.take(places) != answers, np.int64(answers.max(initial=0)) + 1
    rivals, which = np.unique(places[wrong] * count + answers[wrong], return_inverse=True)
    votes = np.bincount(which, weights[wrong])
    gains = votes - np.bincount(places, weights * ~wrong)[rivals // count]
    winners = rivals[gains > margin][np.argsort(gains[gains > margin], kind="stable")]
    outputs.put(*np.divmod(winners, count))  # The last is the best for its place, and stays.
    return numbered_machine(machine.alphabet, machine.transitions, outputs)


def _rows(
    machine: Machine, evidence: Evidence, rng: np.random.Generator
) -> tuple[Rows, np.ndarray]:
    """The evidence as rows, and whether the machine gets each wrong."""
    strings, wrong = evidence.strings, evidence.wrong(machine)
    symbols, labels, weights = strings.values, evidence.answers, evidence.answer_weights
    if not evidence.tags:
        bounds = strings.offsets[:-1], strings.offsets[1:]
        return (symbols, *bounds, np.zeros_like(labels), labels, weights), wrong
    lengths = strings.places()[1]
    ends = rng.permutation(len(symbols))
    ends = ends[lengths[ends].cumsum() <= _MOST_PREFIX_SYMBOLS]
    weights = weights[ends] * (len(symbols) / len(ends))
    return (symbols, ends - lengths[ends], ends, symbols[ends], labels[ends], weights), wrong[ends]


def _likeness_order(
    table: np.ndarray, outputs: np.ndarray, rows: Rows, rng: np.random.Generator
) -> np.ndarray:
    """For each state, all states: first those that label the rows' endings most alike."""
    symbols, starts, ends, columns, _, _ = rows
    some = rng.integers(len(starts), size=_ENDINGS)
    finals = _from_each_state(
        table, symbols, rng.integers(starts[some], ends[some] + 1), ends[some]
    )
    labels = outputs[finals, columns[some, None]]
    # Labels that differ, differ in a bit. The endings take turns at the bits.
    bits = np.arange(_ENDINGS) % max(1, int(labels.max()).bit_length())
    signs = 2 * (labels >> bits[:, None] & 1).astype(np.float32) - 1
    # Whole numbers of 16 bits take the radix sort.
    return np.argsort((-signs.T @ signs).astype(np.int16), kind="stable").astype(np.int32)


@kernel
def _from_each_state(
    table: np.ndarray, symbols: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """[strings, states]: where each stretch of the symbols leads."""
    finals = np.empty((len(starts), len(table)), np.int32)
    for row in range(len(finals)):
        states = finals[row]
        for start in range(len(table)):
            states[start] = start
        for symbol in symbols[starts[row] : ends[row]]:
            for start in range(len(table)):
                states[start] = table[np.uint32(states[start]), np.uint32(symbol)]
    return finals


@kernel
def _is_wrong(table: np.ndarray, outputs: np.ndarray, evidence: Rows, row: int) -> bool:
    symbols, starts, ends, columns, labels, _ = evidence
    state = np.uint32(0)  # Unsigned: no wrap-around test.
    for place in range(starts[row], ends[row]):
        state = np.uint32(table[state, np.uint32(symbols[np.uint64(place)])])
    return outputs[state, columns[row]] != labels[row]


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
    evidence: Rows,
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
    (symbols, starts, ends, columns, labels, weights), flat = evidence, table.reshape(-1)
    first, count = flat[edges[0]], len(targets)
    right_rows, right_count, mendable = np.empty_like(rows), 0, 0.0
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
            _read_with_each(table, symbols[starts[row] : ends[row]], targets, states, count)
            for lane in range(count):
                tally[lane, 0] += weights[row] * (
                    outputs[states[lane], columns[row]] == labels[row]
                )
    count = _still_racing(targets, tally, count, bound, 1.0, 0.0)
    for read in range(right_count):
        if not count:
            break
        row, broke = right_rows[read], False
        _read_with_each(table, symbols[starts[row] : ends[row]], targets, states, count)
        for lane in range(count):
            if outputs[states[lane], columns[row]] != labels[row]:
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
    evidence: Rows,
    wrong: np.ndarray,
    likeness_order: np.ndarray,
    arrivals: tuple[np.ndarray, np.ndarray],
    progress: tuple[np.ndarray, np.ndarray, np.ndarray],
    price: float,
    most: int,
) -> None:
    """Decide a few more states, changing the table so that those merged are no longer reached.

    `arrivals` are the transitions sorted by their target, and where each state's begin.
    `progress` has each state's mark, and the rows that have ever passed through it: their weight,
    and a bit for each. Merging the state changes no other row.
    """
    symbols, starts, ends, columns, labels, weights = evidence
    (edges, firsts), (marks, traffic, visitors) = arrivals, progress
    rows, targets = np.empty(len(weights), np.int64), np.empty(_CANDIDATES, np.int32)
    for _ in range(_STATES_AT_ONCE):
        chosen, kept = -1, 0
        for other in range(len(marks)):
            kept += marks[other] == _KEPT
            if marks[other] == _WAITING and (chosen < 0 or traffic[other] > traffic[chosen]):
                chosen = other
        if chosen < 0:
            return
        marks[chosen], moved, tried = _MERGED, 0, 0
        for group in range(visitors.shape[1]):
            if visitors[chosen, group] or not kept:  # Every row passes through the start.
                for row in range(8 * group, min(8 * group + 8, len(rows))):
                    rows[moved] = row
                    moved += visitors[chosen, group] >> (row & 7) & 1 or not kept
        for other in likeness_order[chosen]:
            if marks[other] == _KEPT and tried < _CANDIDATES:
                targets[tried], tried = other, tried + 1
        into, bound = edges[firsts[chosen] : firsts[chosen + 1]], price if kept < most else np.inf
        if not kept or not _best_target(
            table, outputs, evidence, wrong, rows[:moved], into, targets[:tried], bound
        ):
            marks[chosen] = _KEPT
            for target in table[chosen]:
                marks[target] = max(marks[target], _WAITING)
            if kept:
                continue
        for row in rows[:moved]:
            state, byte, bit = np.uint32(0), np.uint32(row >> 3), np.uint8(1 << (row & 7))
            for place in range(starts[row], ends[row]):
                state = np.uint32(table[state, np.uint32(symbols[np.uint64(place)])])
                if marks[state] <= _WAITING and not visitors[state, byte] & bit:
                    visitors[state, byte] |= bit
                    traffic[state] += weights[row]
            wrong[row] = outputs[state, columns[row]] != labels[row]


@kernel
def _rewire(
    table: np.ndarray,
    outputs: np.ndarray,
    evidence: Rows,
    wrong: np.ndarray,
    likeness_order: np.ndarray,
    by_edge: tuple[np.ndarray, np.ndarray],
    edges: np.ndarray,
    margin: float,
) -> None:
    """Try other targets for these transitions. `by_edge` is what `_travellers` gives."""
    (offsets, travellers), flat = by_edge, table.reshape(-1)
    for at, edge in enumerate(edges):
        rows = travellers[offsets[edge] : offsets[edge + 1]].astype(np.int64)
        if len(rows):
            alike = likeness_order[flat[edge], : _TARGETS + 1]
            one, targets = edges[at : at + 1], alike[alike != flat[edge]]
            if _best_target(table, outputs, evidence, wrong, rows, one, targets, -margin):
                for row in rows:
                    wrong[row] = _is_wrong(table, outputs, evidence, row)


@kernel
def _travellers(table: np.ndarray, evidence: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows that take transition e are `travellers[offsets[e] : offsets[e + 1]]`, in order."""
    symbols, starts, ends = evidence[:3]
    offsets = np.zeros(table.size + 2, np.int64)
    travellers = np.empty(ends.sum() - starts.sum(), np.int32)
    for filling in range(2):  # Count, then fill.
        latest = np.full(table.size, -1, np.int32)
        for row in range(len(starts)):
            state = 0
            for symbol in symbols[starts[row] : ends[row]]:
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

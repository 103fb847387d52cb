"""Making an automaton with labels smaller: merging its states, and redirecting transitions.

Both come down to one step, `_redirect`: send some transitions to the state that costs the fewest
disagreements with the evidence. Merging a state redirects all the transitions into it.
"""

from typing import NamedTuple

import numpy as np

from gramnet.automata.machines import Machine
from gramnet.extraction.budget import Budget
from gramnet.extraction.evidence import Evidence, numbered_machine, output_places
from gramnet.kernels import kernel

_MOST_PREFIX_SYMBOLS = 4_000_000  # in a tagger's rows; past that, a sample
_STATES_AT_ONCE = 8  # in a kernel, between looks at the clock
_ENDINGS = 256  # on which states are compared, to see which are alike
_MERGE_TARGETS = 12  # kept states that each state is tried against, the most alike first
_REWIRE_TARGETS = 24  # likewise, for a transition
_OPEN = -1  # in the table: a transition whose target is being chosen
_UNSEEN, _WAITING, _KEPT, _MERGED = range(4)  # A state waits once a kept one leads to it.


class _Rows(NamedTuple):
    """The evidence as the kernels read it.

    A row is a string with its label or, for a Mealy machine, a prefix with the tag of the symbol
    after it.
    """

    symbols: np.ndarray  # of all strings, end to end
    starts: np.ndarray  # [rows]: in `symbols`
    ends: np.ndarray
    columns: np.ndarray  # [rows]: which of its last state's outputs is compared with its label
    labels: np.ndarray
    weights: np.ndarray
    wrong: np.ndarray  # [rows] bool: whether the machine errs on it. The kernels change this.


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
    rows = _rows(machine, evidence, rng)
    alike, edges = _by_likeness(table, outputs, rows, rng), np.argsort(table, None, "stable")
    arrivals = edges, np.searchsorted(table.ravel()[edges], np.arange(len(table) + 1))
    marks = np.full(len(table), _UNSEEN, np.int8)
    marks[table[0]], marks[0] = _WAITING, _KEPT
    visits = np.zeros((len(table), len(rows.labels) // 8 + 1), np.uint8), np.zeros(len(table))
    _record_visits(table, outputs, rows, np.arange(len(rows.labels)), marks, visits)
    while (marks == _WAITING).any():
        budget.check()
        _merge(
            table, outputs, rows, alike, arrivals, marks, visits, float(price), most or len(table)
        )
    return numbered_machine(machine.alphabet, table, machine.outputs).minimised()


def rewired(
    machine: Machine, evidence: Evidence, margin: float, rng: np.random.Generator, budget: Budget
) -> Machine:
    """Change each transition, where that saves more than `margin`."""
    table, outputs = machine.transitions.copy(), machine.outputs.reshape(len(machine), -1)
    if (rows := _rows(machine, evidence, rng)).wrong.any():
        alike, by_edge = _by_likeness(table, outputs, rows, rng), _rows_by_edge(table, rows)
        step = _STATES_AT_ONCE * table.shape[1]
        for edges in np.split(np.arange(table.size), range(step, table.size, step)):
            budget.check()
            _rewire(table, outputs, rows, alike, by_edge, edges, float(margin))
    return numbered_machine(machine.alphabet, table, machine.outputs).minimised()


def relabelled(machine: Machine, evidence: Evidence, margin: float = 0.0) -> Machine:
    """Change each output to the one that the evidence favours, if that saves over `margin`."""
    places, outputs = output_places(machine, evidence.strings), machine.outputs.copy()
    answers, weights = evidence.answers, evidence.answer_weights
    wrong, count = outputs.take(places) != answers, np.int64(answers.max(initial=0)) + 1
    # A rival is a place among the outputs with another answer for it: place * count + answer.
    rivals, which = np.unique(places[wrong] * count + answers[wrong], return_inverse=True)
    votes = np.bincount(which, weights[wrong])
    gains = votes - np.bincount(places, weights * ~wrong)[rivals // count]
    winners = rivals[gains > margin][np.argsort(gains[gains > margin], kind="stable")]
    outputs.put(*np.divmod(winners, count))  # The last is the best for its place, and stays.
    return numbered_machine(machine.alphabet, machine.transitions, outputs)


def _rows(machine: Machine, evidence: Evidence, rng: np.random.Generator) -> _Rows:
    strings, wrong = evidence.strings, evidence.wrong(machine)
    symbols, labels, weights = strings.values, evidence.answers, evidence.answer_weights
    if not evidence.tags:
        bounds = strings.offsets[:-1], strings.offsets[1:]
        return _Rows(symbols, *bounds, np.zeros_like(labels), labels, weights, wrong)
    lengths = strings.places()[1]
    ends = rng.permutation(len(symbols))
    ends = ends[lengths[ends].cumsum() <= _MOST_PREFIX_SYMBOLS]
    starts, weights = ends - lengths[ends], weights[ends] * (len(symbols) / len(ends))
    return _Rows(symbols, starts, ends, symbols[ends], labels[ends], weights, wrong[ends])


def _by_likeness(
    table: np.ndarray, outputs: np.ndarray, rows: _Rows, rng: np.random.Generator
) -> np.ndarray:
    """[states, states]: for each, all states, first those that label some endings most alike."""
    some = rng.integers(len(rows.starts), size=_ENDINGS)
    starts, ends = rng.integers(rows.starts[some], rows.ends[some] + 1), rows.ends[some]
    labels = outputs[_from_each_state(table, rows.symbols, starts, ends), rows.columns[some, None]]
    # One product counts the agreements if each label is +1 or -1. So each ending looks at one bit
    # of the labels, in turns.
    bits = np.arange(_ENDINGS) % max(1, int(labels.max()).bit_length())
    signs = 2 * (labels >> bits[:, None] & 1).astype(np.float32) - 1
    # NumPy sorts integers of 16 bits far quicker than others.
    return np.argsort((-signs.T @ signs).astype(np.int16), kind="stable").astype(np.int32)


# The kernels index with unsigned integers, which spares Numba its test for negative ones.


@kernel
def _from_each_state(
    table: np.ndarray, symbols: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """[strings, states]: where each stretch of the symbols leads."""
    finals = np.empty((len(starts), len(table)), np.int32)
    for row, states in enumerate(finals):
        for start in range(len(table)):
            states[start] = start
        for symbol in symbols[starts[row] : ends[row]]:
            for start in range(len(table)):
                states[start] = table[np.uint32(states[start]), np.uint32(symbol)]
    return finals


@kernel
def _is_wrong(table: np.ndarray, outputs: np.ndarray, rows: _Rows, row: int) -> bool:
    state = np.uint32(0)
    for place in range(rows.starts[row], rows.ends[row]):
        state = np.uint32(table[state, np.uint32(rows.symbols[np.uint64(place)])])
    return outputs[state, rows.columns[row]] != rows.labels[row]


@kernel
def _read_with_each(
    table: np.ndarray, string: np.ndarray, targets: np.ndarray, states: np.ndarray, count: int
) -> None:
    """Leave in `states` where the string ends if the open transitions lead to each of `targets`.

    Only the first `count` are tried. While all are in one state, as they often soon are again, one
    walk serves for all.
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
def _redirect(
    table: np.ndarray,
    outputs: np.ndarray,
    rows: _Rows,
    affected: np.ndarray,
    edges: np.ndarray,
    targets: np.ndarray,
    bound: float,
) -> bool:
    """Lead these transitions to the target that adds the least loss, if that is under `bound`.

    `affected` are the rows that take them. Those that are wrong are read first, since only they can
    lower a loss. On the rest, a target drops out as soon as its loss reaches the bound.

    Returns whether one won, and then `rows.wrong` is out of date. It overwrites `targets`.
    """
    flat, wrong, mendable = table.reshape(-1), rows.wrong, 0.0
    for row in affected:  # Earlier changes may have mended some.
        wrong[row] = wrong[row] and _is_wrong(table, outputs, rows, row)
        mendable += rows.weights[row] * wrong[row]
    if bound + mendable <= 0:
        return False
    present, count = flat[edges[0]], len(targets)
    for edge in edges:
        flat[edge] = _OPEN
    losses, states = np.zeros(count), np.empty_like(targets)
    for is_wrong in (True, False):
        for row in affected:
            if not count:
                break
            if wrong[row] != is_wrong:
                continue
            string = rows.symbols[rows.starts[row] : rows.ends[row]]
            _read_with_each(table, string, targets, states, count)
            tried, count = count, 0
            for lane in range(tried):
                errs = outputs[states[lane], rows.columns[row]] != rows.labels[row]
                loss = losses[lane] + rows.weights[row] * (int(errs) - int(is_wrong))
                targets[count], losses[count] = targets[lane], loss
                count += is_wrong or loss < bound
    best = present
    for lane in range(count):
        if losses[lane] < bound:
            best, bound = targets[lane], losses[lane]
    for edge in edges:
        flat[edge] = best
    return best != present


@kernel
def _record_visits(
    table: np.ndarray,
    outputs: np.ndarray,
    rows: _Rows,
    some: np.ndarray,
    marks: np.ndarray,
    visits: tuple[np.ndarray, np.ndarray],
) -> None:
    """Read these rows, to bring `rows.wrong` and the undecided states' `visits` up to date.

    `visits` are the rows that have ever passed through each state, as a bit for each row, and their
    total weight. Merging the state changes no other row.
    """
    visitors, traffic = visits
    for row in some:
        state, byte, bit = np.uint32(0), np.uint32(row >> 3), np.uint8(1 << (row & 7))
        for place in range(rows.starts[row], rows.ends[row]):
            state = np.uint32(table[state, np.uint32(rows.symbols[np.uint64(place)])])
            if marks[state] <= _WAITING and not visitors[state, byte] & bit:
                visitors[state, byte] |= bit
                traffic[state] += rows.weights[row]
        rows.wrong[row] = outputs[state, rows.columns[row]] != rows.labels[row]


@kernel
def _merge(
    table: np.ndarray,
    outputs: np.ndarray,
    rows: _Rows,
    alike: np.ndarray,
    arrivals: tuple[np.ndarray, np.ndarray],
    marks: np.ndarray,
    visits: tuple[np.ndarray, np.ndarray],
    price: float,
    most: int,
) -> None:
    """Decide a few more states, changing the table so that those merged are no longer reached.

    `arrivals` are the transitions sorted by their target, and where each state's begin.
    """
    (edges, firsts), (visitors, traffic) = arrivals, visits
    affected, targets = np.empty(len(rows.labels), np.int64), np.empty(_MERGE_TARGETS, np.int32)
    for _ in range(_STATES_AT_ONCE):
        state, kept, count, tried = -1, 0, 0, 0
        for other in range(len(marks)):
            kept += marks[other] == _KEPT
            if marks[other] == _WAITING and (state < 0 or traffic[other] > traffic[state]):
                state = other
        if state < 0:
            return
        for byte, bits in enumerate(visitors[state]):
            for bit in range(8 if bits else 0):
                if bits >> bit & 1:
                    affected[count], count = 8 * byte + bit, count + 1
        for other in alike[state]:
            if marks[other] == _KEPT and tried < _MERGE_TARGETS:
                targets[tried], tried = other, tried + 1
        into, bound = edges[firsts[state] : firsts[state + 1]], price if kept < most else np.inf
        if _redirect(table, outputs, rows, affected[:count], into, targets[:tried], bound):
            marks[state] = _MERGED
            _record_visits(table, outputs, rows, affected[:count], marks, visits)
        else:
            marks[state] = _KEPT
            for target in table[state]:
                marks[target] = max(marks[target], _WAITING)


@kernel
def _rewire(
    table: np.ndarray,
    outputs: np.ndarray,
    rows: _Rows,
    alike: np.ndarray,
    by_edge: tuple[np.ndarray, np.ndarray],
    edges: np.ndarray,
    margin: float,
) -> None:
    """Try other targets for each of these transitions. `by_edge` is from `_rows_by_edge`."""
    (offsets, takers), flat = by_edge, table.reshape(-1)
    for at, edge in enumerate(edges):
        affected = takers[offsets[edge] : offsets[edge + 1]]
        one, targets = edges[at : at + 1], alike[flat[edge], : _REWIRE_TARGETS + 1].copy()
        if _redirect(table, outputs, rows, affected, one, targets, -margin):
            for row in affected:
                rows.wrong[row] = _is_wrong(table, outputs, rows, row)


@kernel
def _rows_by_edge(table: np.ndarray, rows: _Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows that take transition e are `takers[offsets[e] : offsets[e + 1]]`, in order."""
    offsets = np.zeros(table.size + 2, np.int64)
    takers = np.empty(rows.ends.sum() - rows.starts.sum(), np.int64)
    for filling in range(2):  # Count, then fill.
        latest = np.full(table.size, -1, np.int32)
        for row in range(len(rows.starts)):
            state = 0
            for symbol in rows.symbols[rows.starts[row] : rows.ends[row]]:
                edge = state * table.shape[1] + symbol
                if latest[edge] != row:
                    latest[edge] = row
                    if filling:
                        takers[offsets[edge + 1]] = row
                    offsets[edge + 2 - filling] += 1
                state = table[state, symbol]
        if not filling:
            offsets = offsets.cumsum()
    return offsets, takers

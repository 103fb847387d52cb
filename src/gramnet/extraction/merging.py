"""Fitting an automaton to evidence: merging states, redirecting transitions, copying states.

The evidence must be in random order: a change is given up on seeing a part of it.
"""

import numpy as np

from gramnet.automata.dfa import MooreMachine
from gramnet.automata.walks import final_states
from gramnet.extraction import merging_kernels
from gramnet.extraction.evidence import Evidence, hypothesis
from gramnet.extraction.faults import blame

_SUFFIXES = 256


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
    merging_kernels.merge(
        table,
        machine.outputs,
        evidence.arrays,
        evidence.missed_by(machine),
        _likeness_order(machine, evidence, rng),
        (edges, firsts),
        float(price),
        most or len(table),
    )
    return hypothesis(machine.alphabet, table, machine.outputs).minimised()


def rewired(
    machine: MooreMachine, evidence: Evidence, margin: float, rng: np.random.Generator
) -> MooreMachine:
    """Change each state's label and each transition, where that saves more than `margin`."""
    machine = _relabelled(machine, evidence, margin)
    table, wrong = machine.transitions.copy(), evidence.missed_by(machine)
    if wrong.any():
        order = _likeness_order(machine, evidence, rng)
        merging_kernels.rewire(table, machine.outputs, evidence.arrays, wrong, order, float(margin))
    return hypothesis(machine.alphabet, table, machine.outputs).minimised()


def unfolded(machine: MooreMachine, evidence: Evidence, copies: int) -> MooreMachine:
    """The same answers from more states, which rewiring can then set apart.

    The transitions with the most errors on them get a copy of their target to themselves. There is
    also a sink for each label, which nothing leads to.
    """
    table, symbols = machine.transitions.copy(), len(machine.alphabet)
    costs = blame(table, evidence[evidence.missed_by(machine)])
    costs[np.bincount(table.ravel())[table.ravel()] == 1] = 0  # It has its target to itself.
    edges = np.argsort(-costs, kind="stable")[: min(copies, np.count_nonzero(costs))]
    originals = np.append(np.arange(len(table)), table.flat[edges])
    table.flat[edges] = len(table) + np.arange(len(edges))
    labels = np.unique(evidence.labels)
    sinks = np.repeat(len(originals) + np.arange(len(labels))[:, None], symbols, axis=1)
    outputs = np.append(machine.outputs[originals], labels)
    return hypothesis(machine.alphabet, np.vstack([table[originals], sinks]), outputs)


def _relabelled(machine: MooreMachine, evidence: Evidence, margin: float) -> MooreMachine:
    count = int(max(machine.outputs.max(), evidence.labels.max())) + 1
    votes = np.zeros((len(machine), count))
    votes[np.arange(len(machine)), machine.outputs] = margin
    finals = final_states(machine.transitions, evidence.strings)
    np.add.at(votes, (finals, evidence.labels), evidence.weights)
    return hypothesis(machine.alphabet, machine.transitions, votes.argmax(1))


def _likeness_order(
    machine: MooreMachine, evidence: Evidence, rng: np.random.Generator
) -> np.ndarray:
    """For each state, all states: first those that label the evidence's endings most alike."""
    endings = evidence.strings[rng.integers(len(evidence), size=_SUFFIXES)]
    endings = endings.suffixes(rng.integers(endings.lengths + 1))
    labels = merging_kernels.labels_from_each_state(
        machine.transitions, machine.outputs, endings.values, endings.offsets
    )
    # Labels that differ, differ in a bit.
    bits = [labels >> bit & 1 for bit in range(max(1, int(labels.max()).bit_length()))]
    signs = 2 * np.vstack(bits).astype(np.float32) - 1
    # Whole numbers of 16 bits take the radix sort.
    return np.argsort((-signs.T @ signs).astype(np.int16), kind="stable").astype(np.int32)

"""Heat-bath dynamics without the refused flips: the n-fold way (Bortz, Kalos and Lebowitz 1975).

Each unit flips at the rate 1 / (1 + exp(energy gain / temperature)) a sweep. The kernel draws the
next flip and the wait before it, and weighs each state by its wait.
"""

from collections.abc import Sequence

import numpy as np

from gramnet.boltzmann.machine import Machine
from gramnet.boltzmann.sampler import Record
from gramnet.kernels import kernel

_TABLED = 32  # the largest change of penalty whose exponential is looked up
_MAX_EXPONENT = 340.0  # the product of two such exponentials is still finite


class RejectionFree:
    def __init__(self, machines: Sequence[Machine], replicas: int, rng: np.random.Generator):
        self._rng = rng
        self._states = [np.zeros((replicas, m.size), dtype=np.int8) for m in machines]
        self._arrays = [
            (
                (m.constraints, m.signs, m.offsets, m.bias, m.constant),
                constraint_members(m.constraints, m.signs, len(m.offsets)),
                m.neighbours,
            )
            for m in machines
        ]

    def advance(
        self, stiffness: np.ndarray, temperature: np.ndarray, sweeps: int, until_tree: bool = False
    ) -> list[Record]:
        records = []
        for number, states in enumerate(self._states):
            mean = np.zeros(states.shape)
            penalty, cost, mean_energy, tree_time = totals = np.zeros((4, len(states)))
            tree = np.zeros_like(states)
            for replica, seed in enumerate(self._rng.integers(2**32, size=len(states))):
                totals[:, replica] = _run(
                    *self._arrays[number],
                    (states[replica], mean[replica], tree[replica]),
                    float(stiffness[number, replica]),
                    float(temperature[number, replica]),
                    float(sweeps),
                    until_tree,
                    seed,
                )
                if until_tree and tree_time[replica] > 0:
                    break
            records.append(Record(states.copy(), penalty, cost, mean, mean_energy, tree_time, tree))
        return records


@kernel
def constraint_members(
    constraints: np.ndarray, signs: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The units by constraint: where each constraint's entries begin, the unit, its sign."""
    first = np.zeros(count + 2, dtype=np.int64)
    for unit in range(len(signs)):
        for slot in range(3):
            first[constraints[unit, slot] + 2] += signs[unit, slot] != 0
    for constraint in range(count + 1):
        first[constraint + 1] += first[constraint]
    units = np.empty(first[-1], dtype=np.uint32)
    unit_signs = np.empty(first[-1], dtype=np.int32)
    for unit in range(len(signs)):
        for slot in range(3):
            if signs[unit, slot]:
                entry = first[constraints[unit, slot] + 1]
                units[entry], unit_signs[entry] = unit, signs[unit, slot]
                first[constraints[unit, slot] + 1] += 1
    return first[:-1], units, unit_signs


@kernel
def _run(
    machine: tuple,
    members: tuple,
    neighbours: tuple,
    outputs: tuple,
    stiffness: float,
    temperature: float,
    sweeps: float,
    until_tree: bool,
    seed: int,
) -> tuple[float, float, float, float]:
    """Advance one replica. Returns its penalty, cost, mean energy and time at zero penalty."""
    constraints, signs, offsets, bias, constant = machine
    first_member, member, member_sign = members
    first_neighbour, neighbour, coupling = neighbours
    state, mean, tree = outputs
    size = len(state)
    np.random.seed(seed)

    def boltzmann(energy: float) -> float:
        return np.exp(min(max(energy / temperature, -_MAX_EXPONENT), _MAX_EXPONENT))

    residuals, field, cost = offsets.copy(), bias.copy(), constant
    for unit in range(size):
        if state[unit]:
            cost += field[unit]
            for slot in range(3):
                residuals[constraints[unit, slot]] += signs[unit, slot]
            for entry in range(first_neighbour[unit], first_neighbour[unit + 1]):
                field[neighbour[entry]] += coupling[entry]
    penalty = 0
    for residual in residuals:
        penalty += residual * residual

    # A unit's flip would add `gain` to the penalty, and multiply exp(cost / T) by `odds`.
    gain, odds = np.empty(size, dtype=np.int32), np.empty(size)
    table = np.empty(2 * _TABLED + 1)
    for entry in range(len(table)):
        table[entry] = boltzmann(stiffness * (entry - _TABLED))
    # The rates are summed in blocks of about sqrt(size), so that a draw scans two short lists.
    shift = 2
    while 4**shift < size:
        shift += 1
    rates, blocks = np.zeros(size), np.zeros((size >> shift) + 1)

    def refresh(unit: int) -> None:
        index = np.uint64(gain[unit] + _TABLED)
        factor = table[index] if index <= 2 * _TABLED else boltzmann(stiffness * gain[unit])
        rate = 1.0 / (1.0 + factor * odds[unit])
        blocks[np.uint64(unit >> shift)] += rate - rates[unit]
        rates[unit] = rate

    for unit in range(size):
        direction = 1 - 2 * state[unit]
        gain[unit] = 0
        for slot in range(3):
            sign = signs[unit, slot]
            gain[unit] += sign * (2 * direction * residuals[constraints[unit, slot]] + sign)
        odds[unit] = boltzmann(direction * field[unit])
        refresh(unit)

    time = tree_time = energy_sum = 0.0
    while True:
        total = 0.0
        for block in range(len(blocks)):
            total += blocks[block]
        wait = -np.log(1.0 - np.random.random()) / total if total > 0 else np.inf
        finished = time + wait >= sweeps or (until_tree and penalty == 0)
        wait = sweeps - time if finished else wait
        time += wait
        energy_sum += wait * (stiffness * penalty + cost)
        if penalty == 0:
            tree_time += wait
            if np.random.random() * tree_time <= wait:
                for unit in range(size):
                    tree[unit] = state[unit]
        if finished:
            break

        target, block = np.random.random() * total, 0
        while block < len(blocks) - 1 and target >= blocks[block]:
            target -= blocks[block]
            block += 1
        unit, end = block << shift, min((block + 1) << shift, size)
        while unit < end and target >= rates[unit]:
            target -= rates[unit]
            unit += 1
        if unit == end:  # Only rounding put this much in the block's sum.
            blocks[block] = 0.0
            for unit in range(block << shift, end):
                blocks[block] += rates[unit]
            continue

        direction = 1 - 2 * state[unit]
        state[unit] += direction
        penalty += gain[unit]
        cost += direction * field[unit]
        # An interval adds its end and takes away its start.
        mean[unit] -= direction * time
        undoing = -gain[unit]
        for slot in range(3):
            change = 2 * direction * signs[unit, slot]
            if change:
                constraint = constraints[unit, slot]
                for entry in range(first_member[constraint], first_member[constraint + 1]):
                    other = member[np.uint64(entry)]
                    gain[other] += change * member_sign[np.uint64(entry)] * (1 - 2 * state[other])
                    refresh(other)
        for entry in range(first_neighbour[unit], first_neighbour[unit + 1]):
            other = neighbour[entry]
            field[other] += direction * coupling[entry]
            odds[other] = boltzmann((1 - 2 * state[other]) * field[other])
            refresh(other)
        gain[unit], odds[unit] = undoing, 1.0 / odds[unit]
        refresh(unit)

    for unit in range(size):
        mean[unit] = (mean[unit] + state[unit] * sweeps) / sweeps
    return float(penalty), cost, energy_sum / sweeps, tree_time

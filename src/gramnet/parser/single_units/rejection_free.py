"""Heat-bath dynamics without the refused flips: the n-fold way (Bortz, Kalos and Lebowitz 1975).

Each unit flips at the rate 1 / (1 + exp(energy gain / temperature)) a sweep. The kernel draws the
next flip and the wait before it, and weighs each state by its wait.

It lists only the few lively units. The quiet rest are each proposed at one small rate, and accepted
so as to give their true one (thinning; Lewis and Shedler 1979). The dynamics stay exact.
"""

from collections.abc import Sequence

import numpy as np

from gramnet.kernels import kernel
from gramnet.parser.single_units.machine import BoltzmannMachine, ReplicaRecord

_QUIET_PROPOSALS = 0.1  # a sweep, over all the units


class RejectionFree:
    """A `Sampler` that runs one replica at a time."""

    def __init__(
        self,
        machines: Sequence[BoltzmannMachine],
        states: Sequence[np.ndarray],
        rng: np.random.Generator,
    ):
        self._rng = rng
        self._states = [start.astype(np.int8) for start in states]
        self._arrays = [
            (
                (m.constraints, m.signs, m.offsets, m.bias, m.constant),
                constraint_members(m),
                m.neighbours,
            )
            for m in machines
        ]

    def advance(
        self, stiffness: np.ndarray, temperature: np.ndarray, sweeps: int, until_tree: bool = False
    ) -> list[ReplicaRecord]:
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
            records.append(
                ReplicaRecord(states.copy(), penalty, cost, mean, mean_energy, tree_time, tree)
            )
        return records


def constraint_members(machine: BoltzmannMachine) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The units by constraint: where each constraint's entries begin, the unit, its sign."""
    first = np.zeros(len(machine.offsets) + 2, dtype=np.int64)
    entries = np.count_nonzero(machine.signs)
    units, signs = np.empty(entries, dtype=np.uint32), np.empty(entries)
    _counting_sort(machine.constraints, machine.signs, first, units, signs)
    return first[:-1], units, signs


@kernel
def _counting_sort(
    constraints: np.ndarray,
    signs: np.ndarray,
    first: np.ndarray,
    units: np.ndarray,
    unit_signs: np.ndarray,
) -> None:
    for unit in range(len(signs)):
        for slot in range(3):
            first[constraints[unit, slot] + 2] += signs[unit, slot] != 0
    for constraint in range(len(first) - 1):
        first[constraint + 1] += first[constraint]
    for unit in range(len(signs)):
        for slot in range(3):
            if signs[unit, slot]:
                entry = first[constraints[unit, slot] + 1]
                units[entry], unit_signs[entry] = unit, signs[unit, slot]
                first[constraints[unit, slot] + 1] += 1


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

    gap = np.empty(size)  # the energy with the unit on, less that with it off
    quiet_rate = _QUIET_PROPOSALS / max(size, 1)
    quiet_gap = -temperature * np.log(quiet_rate)
    # The first `count` of `lively` and `rates` are the list; `place` is -1 for a unit not in it.
    lively, rates, place = np.empty(size, np.int32), np.zeros(size), np.full(size, -1, np.int32)
    count = 0
    # A hot machine's list is long, so its rates are summed in blocks of about sqrt(size).
    shift = 2
    while 4**shift < size:
        shift += 1
    blocks = np.zeros((size >> shift) + 1)

    def set_rate(entry: int, rate: float) -> None:
        blocks[entry >> shift] += rate - rates[entry]
        rates[entry] = rate

    def flip_rate(rise: float) -> float:
        return 1.0 / (1.0 + np.exp(rise / temperature))

    def relist(unit: int, count: int) -> int:
        rise = (1 - 2 * state[unit]) * gap[unit]
        if rise < quiet_gap:
            if place[unit] < 0:
                place[unit], lively[count] = count, unit
                count += 1
            set_rate(place[unit], flip_rate(rise))
        elif place[unit] >= 0:
            count -= 1
            set_rate(place[unit], rates[count])
            set_rate(count, 0.0)
            lively[place[unit]] = lively[count]
            place[lively[count]] = place[unit]
            place[unit] = -1
        return count

    for unit in range(size):
        gain = 0
        for slot in range(3):
            sign = signs[unit, slot]
            gain += sign * (2 * residuals[constraints[unit, slot]] + (1 - 2 * state[unit]) * sign)
        gap[unit] = stiffness * gain + field[unit]
        count = relist(unit, count)

    time = tree_time = energy_sum = 0.0
    while True:
        total = quiet_rate * size
        for block in range((count >> shift) + 1):
            total += blocks[block]
        wait = -np.log(1.0 - np.random.random()) / total
        finished = not time + wait < sweeps or (until_tree and penalty == 0)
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

        # Choose the unit: a lively one by its rate, or else propose a quiet one.
        target, block = np.random.random() * total, 0
        while block < count >> shift and target >= blocks[block]:
            target -= blocks[block]
            block += 1
        entry = block << shift
        while entry < count and target >= rates[entry]:
            target -= rates[entry]
            entry += 1
        if entry < count:
            unit = lively[entry]
        else:
            unit = min(int(target / quiet_rate), size - 1)
            rate = flip_rate((1 - 2 * state[unit]) * gap[unit])
            if place[unit] >= 0 or np.random.random() * quiet_rate >= rate:
                continue

        # Flip it, and update the gap of each unit that shares a constraint or coupling with it.
        direction, own_gap = 1 - 2 * state[unit], gap[unit]
        state[unit] += direction
        cost += direction * field[unit]
        # Its time on: each interval adds its end and takes away its start.
        mean[unit] -= direction * time
        for slot in range(3):
            change, constraint = direction * signs[unit, slot], constraints[unit, slot]
            if change:
                penalty += 2 * change * residuals[constraint] + 1
                residuals[constraint] += change
                step = 2 * stiffness * change
                for entry in range(first_member[constraint], first_member[constraint + 1]):
                    other = member[np.uint64(entry)]
                    before = gap[other]
                    gap[other] = after = before + step * member_sign[np.uint64(entry)]
                    if ((min(before, after) < quiet_gap) | state[other]) & (other != unit):
                        count = relist(other, count)
        for entry in range(first_neighbour[unit], first_neighbour[unit + 1]):
            other = neighbour[entry]
            field[other] += direction * coupling[entry]
            gap[other] += direction * coupling[entry]
            count = relist(other, count)
        gap[unit] = own_gap  # A unit's gap doesn't depend on its own state.
        count = relist(unit, count)

    for unit in range(size):
        mean[unit] = (mean[unit] + state[unit] * sweeps) / sweeps
    return float(penalty), cost, energy_sum / sweeps, tree_time

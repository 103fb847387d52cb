"""Heat-bath dynamics without the refused flips: the n-fold way (Bortz, Kalos and Lebowitz 1975).

Each unit flips at the rate 1 / (1 + exp(energy gain / temperature)) a sweep. The kernel draws the
next flip and the wait before it, and weighs each state by its wait.

It lists only the few *lively* units. The *quiet* rest are each proposed at one small rate, and
accepted so as to give their true one (thinning; Lewis and Shedler 1979). The dynamics stay exact.

The kernel is cut into small functions, and given its arrays, since it then compiles much quicker.
"""

from collections.abc import Sequence

import numpy as np
from numba.extending import register_jitable

from gramnet.kernels import kernel
from gramnet.parser.single_units.machine import BoltzmannMachine, ReplicaRecord

_QUIET_PROPOSALS = 0.1  # a sweep, over all the units

# With Numba's runtime, each call would count references to its arrays: up to 60% slower.
_inlined = register_jitable(forceinline=True, _nrt=False)


class RejectionFree:
    """A `Sampler` that runs one replica at a time."""

    def __init__(
        self,
        machines: Sequence[BoltzmannMachine],
        states: Sequence[np.ndarray],
        rng: np.random.Generator,
    ):
        self._rng, self._machines = rng, machines
        self._states = [start.astype(np.int8) for start in states]
        self._members = list(map(constraint_members, machines))

    def advance(
        self, stiffness: np.ndarray, temperature: np.ndarray, sweeps: int, until_tree: bool = False
    ) -> list[ReplicaRecord]:
        records = []
        for number, (machine, states) in enumerate(zip(self._machines, self._states, strict=True)):
            mean, tree = np.zeros(states.shape), np.zeros_like(states)
            penalty, cost, mean_energy, tree_time = totals = np.zeros((4, len(states)))
            for replica, seed in enumerate(self._rng.integers(2**32, size=len(states))):
                totals[:, replica] = _run(
                    (machine.constraints, machine.signs, machine.constant),
                    self._members[number],
                    machine.neighbours,
                    (machine.offsets.copy(), machine.bias.copy(), np.empty(machine.size)),
                    _empty_list(machine.size),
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


def _empty_list(size: int) -> tuple:
    """The lively units; their rates; each unit's place among them, or -1; and the blocks.

    A hot machine's list is long, so its rates are also summed in blocks of 2**shift, which is about
    the square root of the size.
    """
    shift = max(((size - 1).bit_length() + 1) // 2, 2)
    places, blocks = np.full(size, -1, np.int32), np.zeros((size >> shift) + 1)
    return np.empty(size, np.int32), np.zeros(size), places, blocks, shift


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


@_inlined
def _relist(
    lively: tuple, count: int, unit: int, rise: float, quiet_rise: float, temperature: float
) -> int:
    """Enter or strike a unit whose flip would raise the energy so much. Returns the new count."""
    units, rates, places, blocks, shift = lively
    place = places[unit]
    if rise < quiet_rise:
        if place < 0:
            place = places[unit] = count
            units[place], count = unit, count + 1
        rate = 1.0 / (1.0 + np.exp(rise / temperature))
        blocks[place >> shift] += rate - rates[place]
        rates[place] = rate
    elif place >= 0:  # The last in the list takes its place.
        count -= 1
        blocks[place >> shift] += rates[count] - rates[place]
        blocks[count >> shift] -= rates[count]
        rates[place], units[place], places[units[count]] = rates[count], units[count], place
        rates[count], places[unit] = 0.0, -1
    return count


@register_jitable
def _start(
    machine: tuple, neighbours: tuple, sums: tuple, state: np.ndarray, stiffness: float
) -> tuple[int, float]:
    """Bring the `sums` from where all units are off to the state. Returns its penalty and cost."""
    constraints, signs, cost = machine
    first_neighbour, neighbour, coupling = neighbours
    residuals, field, gap = sums
    for unit in range(len(state)):
        if state[unit]:
            cost += field[unit]
            for slot in range(3):
                residuals[constraints[unit, slot]] += signs[unit, slot]
            for entry in range(first_neighbour[unit], first_neighbour[unit + 1]):
                field[neighbour[entry]] += coupling[entry]
    for unit in range(len(state)):
        gain = 0
        for slot in range(3):
            sign = signs[unit, slot]
            gain += sign * (2 * residuals[constraints[unit, slot]] + (1 - 2 * state[unit]) * sign)
        gap[unit] = stiffness * gain + field[unit]
    penalty = 0
    for residual in residuals:
        penalty += residual * residual
    return penalty, cost


@_inlined
def _choose(lively: tuple, count: int, target: float, quiet_rate: float) -> tuple[int, bool]:
    """The unit at `target` along all the rates, and whether it is only proposed as a quiet one."""
    units, rates, _, blocks, shift = lively
    block = 0
    while block < count >> shift and target >= blocks[block]:
        target -= blocks[block]
        block += 1
    for place in range(block << shift, count):
        if target < rates[place]:
            return units[place], False
        target -= rates[place]
    return min(int(target / quiet_rate), len(units) - 1), True


@kernel
def _run(
    machine: tuple,
    members: tuple,
    neighbours: tuple,
    sums: tuple,
    lively: tuple,
    outputs: tuple,
    stiffness: float,
    temperature: float,
    sweeps: float,
    until_tree: bool,
    seed: int,
) -> tuple[float, float, float, float]:
    """Advance one replica. Returns its penalty, cost, mean energy and time at zero penalty."""
    constraints, signs, _ = machine
    first_member, member, member_sign = members
    first_neighbour, neighbour, coupling = neighbours
    # A unit's *field* is its bias and couplings, and its *gap* the energy with it on less that
    # with it off.
    residuals, field, gap = sums
    _, _, places, blocks, shift = lively
    state, mean, tree = outputs
    size, count = len(state), 0
    np.random.seed(seed)
    penalty, cost = _start(machine, neighbours, sums, state, stiffness)
    quiet_rate = _QUIET_PROPOSALS / max(size, 1)
    quiet_rise = -temperature * np.log(quiet_rate)

    def relist(unit: int, count: int) -> int:
        rise = (1 - 2 * state[unit]) * gap[unit]
        return _relist(lively, count, unit, rise, quiet_rise, temperature)

    for unit in range(size):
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
        unit, is_proposed = _choose(lively, count, np.random.random() * total, quiet_rate)
        direction, own_gap = 1 - 2 * state[unit], gap[unit]
        if is_proposed:
            rate = 1.0 / (1.0 + np.exp(direction * own_gap / temperature))
            if places[unit] >= 0 or np.random.random() * quiet_rate >= rate:
                continue

        # Flip it, and update the gap of each unit that shares a constraint or coupling with it.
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
                    if ((min(before, after) < quiet_rise) | state[other]) & (other != unit):
                        count = relist(np.int64(other), count)
        for entry in range(first_neighbour[unit], first_neighbour[unit + 1]):
            other = neighbour[entry]
            field[other] += direction * coupling[entry]
            gap[other] += direction * coupling[entry]
            count = relist(np.int64(other), count)
        gap[unit] = own_gap  # A unit's gap doesn't depend on its own state.
        count = relist(unit, count)

    for unit in range(size):
        mean[unit] = (mean[unit] + state[unit] * sweeps) / sweeps
    return float(penalty), cost, energy_sum / sweeps, tree_time

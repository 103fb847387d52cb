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


class RejectionFree:
    """A `Sampler` that runs one replica at a time."""

    def __init__(
        self,
        machines: Sequence[BoltzmannMachine],
        states: Sequence[np.ndarray],
        rng: np.random.Generator,
    ):
        self._rng, self._machines, self._states = rng, machines, states
        self._members = list(map(constraint_members, machines))

    def advance(
        self, stiffness: np.ndarray, temperature: float, sweeps: int, until_tree: bool = False
    ) -> list[ReplicaRecord]:
        records = []
        for number, (machine, states) in enumerate(zip(self._machines, self._states, strict=True)):
            size, mean, tree = machine.size, np.zeros(states.shape), np.zeros_like(states)
            penalty, mean_energy, tree_time = totals = np.zeros((3, len(states)))
            for replica, seed in enumerate(self._rng.integers(2**32, size=len(states))):
                totals[:, replica] = _run(
                    (machine.constraints, machine.signs, machine.constant),
                    self._members[number],
                    machine.neighbours,
                    (machine.offsets.copy(), machine.bias.copy(), np.empty(size)),
                    (np.empty(size, np.int32), np.empty(size), np.full(size, -1, np.int32)),
                    (states[replica], mean[replica], tree[replica]),
                    float(stiffness[number, replica]),
                    float(temperature),
                    float(sweeps),
                    until_tree,
                    seed,
                )
                if until_tree and tree_time[replica] > 0:
                    break
            records.append(
                ReplicaRecord(states.copy(), penalty, mean, mean_energy, tree_time, tree)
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


# With Numba's runtime, each call would count references to its arrays: up to 60% slower.
@register_jitable(forceinline=True, _nrt=False)
def _relist(
    lively: tuple, count: int, unit: np.int64, rise: float, quiet_rise: float, temperature: float
) -> tuple[int, float]:
    """Enter or strike a unit, by how much its flip would raise the energy.

    Returns the list's new length, and the change in the sum of its rates.
    """
    units, rates, places = lively
    place = places[unit]
    before = rates[place] if place >= 0 else 0.0
    if rise < quiet_rise:
        if place < 0:
            place = places[unit] = count
            units[place], count = unit, count + 1
        rates[place] = 1.0 / (1.0 + np.exp(rise / temperature))
        return count, rates[place] - before
    if place >= 0:  # The last in the list takes its place.
        count -= 1
        rates[place], units[place], places[units[count]] = rates[count], units[count], place
        places[unit] = -1
    return count, -before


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
) -> tuple[float, float, float]:
    """Advance one replica. Returns its penalty, mean energy and time at zero penalty."""
    constraints, signs, _ = machine
    first_member, member, member_sign = members
    first_neighbour, neighbour, coupling = neighbours
    # A unit's *field* is its bias and couplings, and its *gap* the energy with it on less that
    # with it off.
    residuals, field, gap = sums
    # The first `count` units and rates are the list. A unit that isn't in it has the place -1.
    units, rates, places = lively
    state, mean, tree = outputs
    size = len(state)
    np.random.seed(seed)
    penalty, cost = _start(machine, neighbours, sums, state, stiffness)
    quiet_rate = _QUIET_PROPOSALS / max(size, 1)
    quiet_rise = -temperature * np.log(quiet_rate)
    count, total = 0, quiet_rate * size  # The total is the rate of all flips and proposals.

    def relist(unit: int) -> None:
        nonlocal count, total
        rise = (1 - 2 * state[unit]) * gap[unit]
        # Units come in several integer types, each of which would be compiled anew.
        count, change = _relist(lively, count, np.int64(unit), rise, quiet_rise, temperature)
        total += change

    for unit in range(size):
        relist(unit)
    time = tree_time = energy_sum = 0.0
    while True:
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

        # Choose a lively unit by its rate, or else propose a quiet one.
        target, place = np.random.random() * total, 0
        while place < count and target >= rates[place]:
            target -= rates[place]
            place += 1
        unit = units[place] if place < count else min(int(target / quiet_rate), size - 1)
        direction, own_gap = 1 - 2 * state[unit], gap[unit]
        if place == count:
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
                        relist(other)
        for entry in range(first_neighbour[unit], first_neighbour[unit + 1]):
            other = neighbour[entry]
            field[other] += direction * coupling[entry]
            gap[other] += direction * coupling[entry]
            relist(other)
        gap[unit] = own_gap  # A unit's gap doesn't depend on its own state.
        relist(unit)

    for unit in range(size):
        mean[unit] = (mean[unit] + state[unit] * sweeps) / sweeps
    return float(penalty), energy_sum / sweeps, tree_time

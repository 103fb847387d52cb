"""The gas on a CPU: Fritzke's sequential algorithm, and the search for the nearest units.

Units are stored as columns, so that one instruction measures a signal against many of them. A
free slot's column is infinite, so it never wins.
"""

import numpy as np

from gramnet.kernels import kernel

_LANES = 32  # Rows are padded to a multiple of this, so that loops run in whole SIMD blocks.
_ALL_ONES = np.uint32(2**32 - 1)
_UNROLLED = 4  # dimensions summed in one pass over the distances


def columns_of(vectors: np.ndarray) -> np.ndarray:
    units, dimensions = vectors.shape
    columns = np.full((dimensions, units + -units % _LANES), np.inf, vectors.dtype)
    columns[:, :units] = vectors.T
    return columns


@kernel
def _measure(signal: np.ndarray, columns: np.ndarray, distances: np.ndarray) -> None:
    for unit in range(len(distances)):
        distances[unit] = 0
    blocks = len(signal) // _UNROLLED
    for block in range(blocks):
        axis = block * _UNROLLED
        a, b, c, d = signal[axis], signal[axis + 1], signal[axis + 2], signal[axis + 3]
        for unit in range(len(distances)):
            p, q = a - columns[axis, unit], b - columns[axis + 1, unit]
            r, s = c - columns[axis + 2, unit], d - columns[axis + 3, unit]
            distances[unit] += p * p + q * q + r * r + s * s
    for axis in range(blocks * _UNROLLED, len(signal)):
        a = signal[axis]
        for unit in range(len(distances)):
            p = a - columns[axis, unit]
            distances[unit] += p * p


@kernel
def _least(bits: np.ndarray) -> int:
    """The first index of the least distance.

    Non-negative floats order as their bits do, and a minimum over integers vectorises.
    """
    least = first = _ALL_ONES
    for unit in range(len(bits)):
        least = min(least, bits[unit])
    for unit in range(len(bits)):
        first = min(first, np.uint32(unit) if bits[unit] == least else _ALL_ONES)
    return np.int64(first)  # type: ignore[return-value]


@kernel
def two_nearest(
    points: np.ndarray, columns: np.ndarray, pairs: np.ndarray, nearest: np.ndarray
) -> None:
    distances = np.empty(columns.shape[1], np.float32)
    bits = distances.view(np.uint32)
    for point in range(len(points)):
        _measure(points[point], columns, distances)
        winner = _least(bits)
        nearest[point], distances[winner] = distances[winner], np.inf
        pairs[point, 0], pairs[point, 1] = winner, _least(bits)


@kernel
def grow(
    columns: np.ndarray,
    errors: np.ndarray,
    ages: np.ndarray,
    degrees: np.ndarray,
    signals: np.ndarray,
    rates: tuple[float, float, int, float, float],
) -> float:
    """`growth.grow` with batches of one signal. A slot is free when its degree is 0."""
    winner_rate, neighbour_rate, max_age, split_decay, error_decay = rates
    distances = np.empty(columns.shape[1], np.float32)
    bits = distances.view(np.uint32)
    neighbours = np.empty(len(degrees) + 1, np.uint32)
    total = 0.0
    for period in range(len(signals)):
        # Errors decay once, when the period ends. Until then new ones are scaled up to match.
        decay = 1.0
        for step in range(signals.shape[1]):
            signal = signals[period, step]
            _measure(signal, columns, distances)
            winner = _least(bits)
            total += distances[winner]
            errors[winner] += distances[winner] / decay
            distances[winner] = np.inf
            second = _least(bits)
            decay *= error_decay
            for axis in range(len(signal)):
                columns[axis, winner] += winner_rate * (signal[axis] - columns[axis, winner])

            count = 0
            for unit in range(len(degrees)):
                neighbours[count] = unit
                count += ages[winner, unit] >= 0
            if ages[winner, second] < 0:
                degrees[winner] += 1
                degrees[second] += 1
            for entry in range(count):
                other = neighbours[entry]
                for axis in range(len(signal)):
                    columns[axis, other] += neighbour_rate * (signal[axis] - columns[axis, other])
                age = ages[winner, other] + 1
                if age > max_age and other != second:
                    age = -1
                    degrees[winner] -= 1
                    degrees[other] -= 1
                    if degrees[other] == 0:
                        for axis in range(len(signal)):
                            columns[axis, other] = np.inf
                ages[winner, other] = ages[other, winner] = age
            ages[winner, second] = ages[second, winner] = 0

        worst = partner = new = -1
        for unit in range(len(degrees)):
            errors[unit] *= decay
            if degrees[unit] == 0:
                new = unit if new < 0 else new
            elif worst < 0 or errors[unit] > errors[worst]:
                worst = unit
        if new < 0:
            continue
        for unit in range(len(degrees)):
            if ages[worst, unit] >= 0 and (partner < 0 or errors[unit] > errors[partner]):
                partner = unit
        for axis in range(len(columns)):
            columns[axis, new] = (columns[axis, worst] + columns[axis, partner]) / 2
        errors[worst] *= split_decay
        errors[partner] *= split_decay
        errors[new] = errors[worst]
        ages[worst, partner] = ages[partner, worst] = -1
        ages[new, worst] = ages[worst, new] = ages[new, partner] = ages[partner, new] = 0
        degrees[new] = 2
    return total / (len(signals) * signals.shape[1])

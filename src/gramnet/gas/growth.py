"""The gas on tensors: Fritzke's (1995) growth, a batch at a time, and the search for winners.

With batches of one signal this is the sequential algorithm. Shapes never depend on values, so
nothing here makes the host wait for a GPU: units live in fixed slots, and `alive` marks them.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gramnet.gas import kernels

NO_EDGE = -1
_DISTANCES_AT_ONCE = 2**22  # This bounds a search's memory.


class Rates(NamedTuple):
    winner_rate: float = 0.05  # Fritzke's epsilon_b
    neighbour_rate: float = 0.0006  # epsilon_n
    max_age: int = 50  # a_max
    split_decay: float = 0.5  # alpha
    error_decay: float = 0.9995  # d


class Slots(NamedTuple):
    positions: Tensor  # [slots, dimensions]
    errors: Tensor  # [slots]
    ages: Tensor  # [slots, slots] int16, symmetric
    alive: Tensor  # [slots] bool


def grow(slots: Slots, signals: Tensor, rates: Rates, batch_size: int) -> Tensor:
    """Adapt to each period of `signals` [periods, signals, dimensions], then insert a unit.

    Changes `slots` in place. Returns the signals' mean squared distance to their winners.
    """
    total = signals.new_zeros(())
    for period in signals:
        for batch in period.split(batch_size):
            total += _adapt(slots, batch, rates)
        _insert(slots, rates)
    return total / signals.shape[:2].numel()


def _adapt(slots: Slots, batch: Tensor, rates: Rates) -> Tensor:
    positions, errors, ages, alive = slots
    distances = squared_distances(batch, positions).masked_fill(~alive, torch.inf)
    nearest, pairs = distances.topk(2, largest=False)
    # Products with one-hot rows, unlike atomic additions, give the same sums in every run.
    won, second = (pairs.T[:, :, None] == torch.arange(len(alive), device=batch.device)).to(batch)
    wins, linked = won.sum(0), ages != NO_EDGE
    errors += nearest[:, 0].to(errors) @ won
    errors *= rates.error_decay ** len(batch)

    # A unit goes toward its signals' mean, as far as that many single steps would take it.
    beside = linked[pairs[:, 0]].to(batch)  # [batch, slots]
    pulls = rates.winner_rate * won + rates.neighbour_rate * beside
    means = pulls.T @ batch / pulls.sum(0).clamp(min=torch.finfo(pulls.dtype).tiny)[:, None]
    positions.lerp_(means, 1 - (1 - pulls).prod(0)[:, None])

    older = ages + (wins + wins[:, None]).to(ages)
    paired = won.T @ second
    kept = torch.where(linked & (older <= rates.max_age), older, NO_EDGE)
    ages.copy_(kept.masked_fill(paired + paired.T > 0, 0))
    alive.copy_((ages != NO_EDGE).any(1))
    return nearest[:, 0].sum()


def _insert(slots: Slots, rates: Rates) -> None:
    """Split the edge from the unit of most error to its neighbour of most, if a slot is free."""
    positions, errors, ages, alive = slots
    worst = errors.masked_fill(~alive, -1).argmax(0, keepdim=True)
    partner = errors.masked_fill(ages[worst][0] == NO_EDGE, -1).argmax(0, keepdim=True)
    numbers, has_room = torch.arange(len(alive), device=alive.device), ~alive.all()
    ends = ((numbers == worst) | (numbers == partner)) & has_room
    new = (numbers == alive.byte().argmin()) & has_room

    errors.copy_(torch.where(ends, errors * rates.split_decay, errors))
    errors.copy_(torch.where(new, errors[worst], errors))
    middle = (positions[worst] + positions[partner]) / 2
    positions.copy_(torch.where(new[:, None], middle, positions))
    ages.masked_fill_(ends & ends[:, None], NO_EDGE)
    ages.masked_fill_(new & ends[:, None] | ends & new[:, None], 0)
    alive |= new


def grow_sequentially(slots: Slots, signals: Tensor, rates: Rates) -> float:
    """`grow` with batches of one signal, on the CPU kernel."""
    positions, errors, ages, alive = (tensor.numpy() for tensor in slots)
    columns = kernels.columns_of(np.where(alive[:, None], positions, np.inf))
    degrees, packed = (ages != NO_EDGE).sum(1), ages.copy()
    error = kernels.grow(columns, errors, packed, degrees, signals.numpy(), rates[:])
    ages[:], alive[:] = packed, degrees > 0
    positions[alive] = columns.T[: len(alive)][alive]
    return error


def squared_distances(points: Tensor, vectors: Tensor) -> Tensor:
    """[points, vectors].

    The quick formula |p|^2 - 2 p.v + |v|^2 needs float64, or it loses the distance when p is near
    v. Apple's MPS has no float64, so there we square the differences, which is slower.
    """
    if points.is_mps:
        rows = max(1, _DISTANCES_AT_ONCE // vectors.numel())
        return torch.cat([(some[:, None] - vectors).square().sum(2) for some in points.split(rows)])
    origin = points[0].double()
    return torch.cdist(points - origin, vectors - origin).square()


def two_nearest(points: Tensor, vectors: Tensor, compiled: bool) -> tuple[Tensor, Tensor]:
    """The nearest and second vector [points, 2], and the squared distance to the first [points].

    A lone vector is its own second. `compiled` chooses the CPU kernel.
    """
    pairs = points.new_zeros((len(points), 2), dtype=torch.int64)
    distances = points.new_empty(len(points))
    if compiled:
        columns = kernels.columns_of(vectors.numpy())
        kernels.two_nearest(points.numpy(), columns, pairs.numpy(), distances.numpy())
        return pairs, distances
    size = max(1, _DISTANCES_AT_ONCE // max(vectors.shape))
    for start in range(0, len(points), size):
        rows = slice(start, start + size)
        found = squared_distances(points[rows], vectors).topk(min(2, len(vectors)), largest=False)
        pairs[rows], distances[rows] = found.indices, found.values[:, 0]
    return pairs, distances

"""Lloyd's step, with exchanges that get it out of local minima."""

import torch
from torch import Tensor

from gramnet.gas.search import ROWS_AT_ONCE, squared_distances


def lloyd_step(points: Tensor, vectors: Tensor, winners: Tensor, distances: Tensor) -> Tensor:
    """Better vectors, given each point's winner and its squared distance to it.

    Each unit moves to its points' mean. Then, wherever splitting one unit's points saves more
    error than merging two others' costs, the unit that the merge frees takes half of the split.
    Both amounts are exact, so the error never rises.
    """
    sizes, offsets = _halves(points, vectors, winners, distances)
    wins = sizes.sum(1)
    # Summing offsets, not points, keeps a unit exactly on a point that it alone serves.
    means = vectors + offsets.sum(1) / wins.clamp(min=1)[:, None]
    halves = vectors[:, None] + offsets / sizes.clamp(min=1)[:, :, None]
    savings = _ward(sizes[:, 0], sizes[:, 1]) * (halves[:, 0] - halves[:, 1]).square().sum(1)
    merges = _ward(wins, wins[:, None]) * squared_distances(means, means)
    costs, partners = merges.fill_diagonal_(torch.inf).min(1)

    units, counts = range(len(vectors)), wins.tolist()
    splits = sorted(zip(savings.tolist(), units, strict=True))
    changed: set[int] = set()
    for cost, freed, kept in sorted(zip(costs.tolist(), units, partners.tolist(), strict=True)):
        while splits and splits[-1][1] in changed:
            splits.pop()
        if not splits or splits[-1][0] <= cost:
            break
        # A unit that wins nothing is free without a merge.
        merged = {freed, kept} if counts[freed] else {freed}
        split = splits[-1][1]
        if split in merged or merged & changed:
            continue
        means[kept].lerp_(means[freed], counts[freed] / max(1, counts[freed] + counts[kept]))
        means[split], means[freed] = halves[split]
        changed |= merged | {split}
    return means


def _ward(one: Tensor, other: Tensor) -> Tensor:
    """The error of joining sets of these sizes, per squared distance between their means."""
    return one * other / (one + other).clamp(min=1)


def _halves(
    points: Tensor, vectors: Tensor, winners: Tensor, distances: Tensor
) -> tuple[Tensor, Tensor]:
    """Cut each unit's points across the line to its farthest one.

    Returns the halves' sizes [units, 2] and their summed offsets from it [units, 2, dimensions].
    """
    units, numbers = len(vectors), torch.arange(len(points), device=points.device)
    reach = distances.new_zeros(units).scatter_reduce(0, winners, distances, "amax")
    farthest = numbers * (distances == reach[winners])
    farthest = winners.new_zeros(units).scatter_reduce(0, winners, farthest, "amax")
    lines = points[farthest] - vectors
    sizes, sums = vectors.new_zeros(2 * units), vectors.new_zeros(2 * units, vectors.shape[1])
    for some, theirs in zip(points.split(ROWS_AT_ONCE), winners.split(ROWS_AT_ONCE), strict=True):
        offsets = some - vectors.index_select(0, theirs)
        halves = 2 * theirs + ((offsets * lines.index_select(0, theirs)).sum(1) > 0)
        sizes += torch.bincount(halves, minlength=2 * units)
        sums.index_add_(0, halves, offsets)
    return sizes.view(units, 2), sums.view(units, 2, -1)

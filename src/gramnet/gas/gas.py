"""Growing Neural Gas (Fritzke 1995): a vector quantiser that adds units where its error is."""

from typing import NamedTuple

import networkx
import numpy as np
import torch
from torch import Tensor, nn

from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.gas.growth import (
    NO_EDGE,
    Rates,
    Slots,
    grow,
    grow_sequentially,
    squared_distances,
    two_nearest,
)

MAX_UNITS = 5000  # edges are a dense matrix
_SEEDS = range(-(2**63), 2**64)  # the seeds that torch accepts
_SIGNALS_PER_UNIT = 300  # Fritzke's lambda
_PERIODS_PER_UNIT = 5  # growth gives up after this many, if removals keep undoing insertions
_ROWS_AT_ONCE = 2**12  # points; this bounds the memory
_INSERTED_AT_ONCE = 2**8
_MOST_POLISH_STEPS = 50
_POLISH_GAIN = 3e-4  # the share of the error that a Lloyd step must save for another to follow


class GrowthRecord(NamedTuple):
    step: int  # signals so far
    units: int
    error: float  # the mean squared distance from the latest signals to their winners


class GrowingNeuralGas(nn.Module):
    """Clusters vectors: it places units among them, and joins the units whose regions touch.

    It is an `nn.Module`, so `.to(device)` and `state_dict()` work. Points must be finite, and
    smaller than 1e12.

    Args:
        dimensions: The length of each vector.
        max_units: The most units that it can hold, from 2 to 5,000.
        batched: Adapt to all the signals between two insertions at once, as tensor operations.
            Every device but a CPU does so. By default a CPU runs the sequential algorithm.

    Example:
        >>> points = torch.rand(1000, 2)
        >>> gas = GrowingNeuralGas(dimensions=2, max_units=10)
        >>> gas.fit(points, seed=0)[-1].units
        10
        >>> winners = gas(points)  # for each point, its nearest unit
    """

    positions: Tensor  # [max_units, dimensions]; the first `count` are units
    errors: Tensor  # [max_units]
    ages: Tensor  # [max_units, max_units]
    count: Tensor

    def __init__(self, dimensions: int, max_units: int, *, batched: bool = False):
        super().__init__()
        dimensions = whole_number(dimensions, "dimensions")
        max_units = whole_number(max_units, "max_units")
        if dimensions < 1 or not 2 <= max_units <= MAX_UNITS:
            raise InputError(f"a gas has at least 1 dimension and from 2 to {MAX_UNITS} units")
        self._batched = batched
        self.register_buffer("positions", torch.zeros(max_units, dimensions))
        self.register_buffer("errors", torch.zeros(max_units))
        self.register_buffer("ages", torch.full((max_units, max_units), NO_EDGE, dtype=torch.int16))
        self.register_buffer("count", torch.tensor(0))

    @property
    def vectors(self) -> Tensor:
        """Where the units are.

        Returns:
            [units, dimensions]: a view, which changes with the gas.

        Example:
            >>> gas = GrowingNeuralGas(dimensions=1, max_units=3)
            >>> gas.insert(torch.tensor([[0.0], [4.0]]))
            2
            >>> gas.vectors.tolist()
            [[0.0], [4.0]]
        """
        return self.positions[: int(self.count)]

    def forward(self, points: Tensor) -> Tensor:
        """Find each point's winner. Call it as `gas(points)`.

        Args:
            points: [points, dimensions], as a tensor or an array.

        Returns:
            [points]: the index in `vectors` of each point's nearest unit.

        Example:
            >>> gas = GrowingNeuralGas(dimensions=1, max_units=3)
            >>> gas.insert(torch.tensor([[0.0], [4.0]]))
            2
            >>> gas(torch.tensor([[3.0], [1.0]])).tolist()
            [1, 0]
        """
        return self.nearest(points)[0]

    def nearest(self, points: Tensor, first: int = 0) -> tuple[Tensor, Tensor]:
        """Find each point's nearest unit, and how far that is.

        Args:
            points: [points, dimensions], as a tensor or an array.
            first: Units before this one are left out. After `insert`, only new ones can be nearer.

        Returns:
            [points] indices into `vectors`, and [points] squared distances.

        Example:
            >>> gas = GrowingNeuralGas(dimensions=1, max_units=3)
            >>> gas.insert(torch.tensor([[0.0], [4.0]]))
            2
            >>> gas.nearest(torch.tensor([[1.0]]), first=1)
            (tensor([1]), tensor([9.]))
        """
        pairs, distances = self._search(self._checked(points, 0), whole_number(first, "first", 0))
        return first + pairs[:, 0], distances

    def quantization_error(self, points: Tensor) -> float:
        """How well the units stand for some points.

        Args:
            points: [points, dimensions], as a tensor or an array.

        Returns:
            The mean squared distance from a point to its nearest unit.

        Example:
            >>> gas = GrowingNeuralGas(dimensions=1, max_units=3)
            >>> gas.insert(torch.tensor([[0.0], [4.0]]))
            2
            >>> gas.quantization_error(torch.tensor([[1.0], [4.0]]))
            0.5
        """
        return float(self._search(self._checked(points))[1].mean())

    def topology(self) -> networkx.Graph:
        """Which units are neighbours.

        Returns:
            A graph whose nodes are indices into `vectors`. Each edge has its `age`.

        Example:
            >>> gas = GrowingNeuralGas(dimensions=1, max_units=3)
            >>> gas.insert(torch.tensor([[0.0], [4.0]]))
            2
            >>> list(gas.topology().edges(data="age"))
            [(0, 1, 0)]
        """
        graph = networkx.empty_graph(int(self.count))
        ages = self.ages[: len(graph), : len(graph)]
        edges = (ages != NO_EDGE).triu()
        rows = torch.cat([edges.nonzero(), ages[edges][:, None]], dim=1)
        graph.add_weighted_edges_from(rows.tolist(), weight="age")
        return graph

    def fit(
        self, points: Tensor, seed: int, target_error: float = 0.0, units: int | None = None
    ) -> list[GrowthRecord]:
        """Forget all units, and grow new ones among the points.

        If there are units enough for all the distinct points, each may simply get its own.

        Args:
            points: [points, dimensions], as a tensor or an array.
            seed: Fixes the order in which the points are drawn.
            target_error: Growth ends early if the quantisation error is down to this.
            units: How many units to grow, from 2 to `max_units`, which is the default.

        Returns:
            A record of `step`, `units` and `error` for each round of growth. That error is over the
            round's signals, so it lags behind `quantization_error`.

        Example:
            >>> gas = GrowingNeuralGas(dimensions=2, max_units=50)
            >>> gas.fit(torch.rand(500, 2), seed=0, units=8)[-1].units
            8
        """
        points = self._checked(points)
        units = len(self.positions) if units is None else whole_number(units, "units")
        if (seed := whole_number(seed, "the seed")) not in _SEEDS:
            raise InputError("the seed must fit in 64 bits")
        if not 2 <= units <= len(self.positions) or not target_error >= 0:
            raise InputError(
                f"units must be from 2 to {len(self.positions)}, and target_error at least 0"
            )
        generator = torch.Generator().manual_seed(seed)
        distinct = _distinct(points, units + 1)
        history: list[GrowthRecord] = []
        if len(distinct) > (1 if target_error else units):
            self._restart(distinct[torch.randperm(len(distinct), generator=generator)[:2]])
            history = self._grow(points, generator, target_error, min(units, len(distinct)))
            if len(distinct) > units or self.quantization_error(points) <= target_error:
                return history
        self._restart(distinct)
        return [*history, GrowthRecord(history[-1].step if history else 0, len(distinct), 0.0)]

    def polish(self, points: Tensor) -> None:
        """Move the units, in place, to lower the error. Then draw the edges anew.

        Args:
            points: [points, dimensions], as a tensor or an array.

        Example:
            >>> gas = GrowingNeuralGas(dimensions=1, max_units=3)
            >>> gas.insert(torch.tensor([[0.0], [4.0]]))
            2
            >>> gas.polish(torch.tensor([[0.0], [1.0], [5.0]]))
            >>> gas.vectors.tolist()
            [[0.5], [5.0]]
        """
        points, vectors = self._checked(points), self.vectors
        pairs, distances = self._search(points)
        for _ in range(_MOST_POLISH_STEPS):
            before = distances.mean()
            vectors.copy_(lloyd_step(points, vectors, pairs[:, 0].contiguous(), distances))
            pairs, distances = self._search(points)
            if distances.mean() >= before * (1 - _POLISH_GAIN):
                break
        self.ages.fill_(NO_EDGE)
        self._link(pairs)

    def insert(self, vectors: Tensor) -> int:
        """Add units, in order, while there is room. Each is linked to its nearest.

        Args:
            vectors: [units, dimensions]: where. A place that has a unit, to within rounding, is
                skipped.

        Returns:
            How many units were added.

        Example:
            >>> gas = GrowingNeuralGas(dimensions=1, max_units=3)
            >>> gas.insert(torch.tensor([[0.0], [0.0], [4.0]]))
            2
        """
        first = count = int(self.count)
        for some in self._checked(vectors, least=0).split(_INSERTED_AT_ONCE):
            if count == len(self.positions) or not len(some):
                break
            # [some, units + some]: from each to the units, and to those of `some` before it.
            distances = squared_distances(some, torch.cat([self.positions[:count], some]))
            distances.masked_fill_(torch.ones_like(distances).triu(count).bool(), torch.inf)
            roundings = torch.finfo(some.dtype).eps * some.norm(dim=1)
            new = (distances.amin(1) > roundings.square()).nonzero()[
                : len(self.positions) - count, 0
            ]
            to_units = torch.cat([distances[new, :count], distances[new][:, count + new]], dim=1)
            units = count + torch.arange(len(new), device=new.device)
            self.positions[units] = some[new]
            self._link(torch.stack([units, to_units.argmin(1)], dim=1))
            count += len(new)
        self.count.fill_(count)
        return count - first

    @property
    def _compiled(self) -> bool:
        return self.positions.is_cpu and not self._batched

    def _checked(self, points: Tensor, least: int = 1) -> Tensor:
        dimensions = self.positions.shape[1]
        try:
            points = torch.as_tensor(points).detach().to(self.positions.dtype)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"points must be an array of numbers: {error}") from error
        points = points.to(self.positions.device).contiguous()
        if points.ndim != 2 or points.shape[1] != dimensions or len(points) < least:
            raise InputError(
                f"points must be [{least} or more, {dimensions}], not {list(points.shape)}"
            )
        # Beyond this bound, sums of squared distances overflow.
        if len(points) and not torch.stack(points.aminmax()).abs().max() < 1e12:
            raise InputError("points must be finite, and smaller than 1e12")
        return points

    def _search(self, points: Tensor, first: int = 0) -> tuple[Tensor, Tensor]:
        if not len(vectors := self.vectors[first:]):
            raise InputError(
                f"the gas has no units{f' from {first} on' if first else ': fit it first'}"
            )
        return two_nearest(points, vectors, self._compiled)

    def _link(self, pairs: Tensor) -> None:
        """Competitive Hebbian learning: an edge joins each point's two nearest units."""
        winners, seconds = pairs.T
        self.ages[winners, seconds] = self.ages[seconds, winners] = 0
        self.ages.fill_diagonal_(NO_EDGE)

    def _restart(self, vectors: Tensor) -> None:
        self.errors.zero_()
        self.ages.fill_(NO_EDGE)
        self.count.fill_(len(vectors))
        self.vectors.copy_(vectors)
        self._link(self._search(vectors)[0])

    def _grow(
        self, points: Tensor, generator: torch.Generator, target_error: float, units: int
    ) -> list[GrowthRecord]:
        """Grow by a tenth a round. Only between rounds does the host look at the device."""
        history, step, count = [], 0, int(self.count)
        while step < _PERIODS_PER_UNIT * _SIGNALS_PER_UNIT * units:
            # A period is the signals between two insertions. After the last insertion, one more
            # round lets the units settle.
            periods = 1 + count // 10
            size = min(count + periods, units)
            drawn = torch.randint(len(points), (periods * _SIGNALS_PER_UNIT,), generator=generator)
            signals = points.index_select(0, drawn.to(points.device))
            error = self._round(signals.view(periods, _SIGNALS_PER_UNIT, -1), size)
            step, was_full, count = step + len(drawn), count == units, int(self.count)
            history.append(GrowthRecord(step, count, error))
            if was_full and count == units:
                break
            if error <= target_error and self.quantization_error(points) <= target_error:
                break
        return history

    def _round(self, signals: Tensor, size: int) -> float:
        """Grow within the first `size` slots, then close the gaps that removals left."""
        alive = torch.arange(size, device=signals.device) < self.count
        slots = Slots(self.positions[:size], self.errors[:size], self.ages[:size, :size], alive)
        if self._compiled:
            error = grow_sequentially(slots, signals, Rates())
        else:
            error = float(grow(slots, signals, Rates(), batch_size=signals.shape[1]))
        if not alive.all():
            order = (~alive).argsort(stable=True)
            slots.positions.copy_(slots.positions[order])
            slots.errors.copy_((slots.errors * alive)[order])
            slots.ages.copy_(slots.ages[order][:, order])
        self.count.copy_(alive.sum())
        return error


def _distinct(points: Tensor, enough: int) -> Tensor:
    """All the distinct points, or at least `enough` of them."""
    found = points[:0]
    for some in (points[:enough], *points[enough:].split(_ROWS_AT_ONCE)):
        # NumPy does this far quicker than torch.
        found = torch.from_numpy(np.unique(torch.cat([found, some]).cpu().numpy(), axis=0)).to(some)
        if len(found) >= enough:
            break
    return found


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
    for some, theirs in zip(points.split(_ROWS_AT_ONCE), winners.split(_ROWS_AT_ONCE), strict=True):
        offsets = some - vectors.index_select(0, theirs)
        halves = 2 * theirs + ((offsets * lines.index_select(0, theirs)).sum(1) > 0)
        sizes += torch.bincount(halves, minlength=2 * units)
        sums.index_add_(0, halves, offsets)
    return sizes.view(units, 2), sums.view(units, 2, -1)

"""Finding each point's nearest units, in bounded memory."""

import torch
from torch import Tensor

from gramnet.gas import kernels

ROWS_AT_ONCE = 2**12
_DISTANCES_AT_ONCE = 2**22
_WITHOUT_FLOAT64 = ("mps",)


def squared_distances(points: Tensor, vectors: Tensor) -> Tensor:
    """[points, vectors]. In float32, |p|^2 - 2 p.v + |v|^2 cancels when p is near v.

    So it is taken in float64; where a device lacks that, the differences are squared one by one.
    """
    if points.device.type in _WITHOUT_FLOAT64:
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

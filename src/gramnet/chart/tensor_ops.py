"""Small operations along a tensor's last axis, and on log weights."""

import math

import torch
from torch import Tensor

LOWEST = -1e30  # stands in for -inf where it would be subtracted from itself


def pick(values: Tensor, index: Tensor) -> Tensor:
    """`values[..., index]`, by the quickest op."""
    return values.gather(-1, index.expand(*values.shape[:-1], -1))


def add_at(totals: Tensor, index: Tensor, values: Tensor) -> Tensor:
    """In place: `totals[..., index] += values`, where the index may repeat."""
    return totals.scatter_add_(-1, index.expand_as(values), values)


def largest_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """[..., count]: the largest value in each group; -inf for an empty one."""
    tops = values.new_full((*values.shape[:-1], count), -math.inf)
    return tops.scatter_reduce_(-1, groups.expand_as(values), values, "amax")


def log_floor(values: Tensor) -> float:
    """A log weight just above those whose exp is subnormal, which a CPU is very slow to make."""
    return math.log(torch.finfo(values.dtype).tiny) + 7


def exp_(values: Tensor) -> Tensor:
    """In place. What would be subnormal becomes 0."""
    floor = log_floor(values)
    return torch.threshold_(values.clamp_(min=floor).exp_(), 2 * math.exp(floor), 0.0)

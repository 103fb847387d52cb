"""Running a cell over a batch, and backpropagation through time."""

from typing import Any

import torch
from torch import Tensor

from gramnet.nn.batch import Batch
from gramnet.nn.cells import ElmanCell


def has_drive(cell: Any) -> bool:
    return hasattr(cell, "drive") and hasattr(cell, "advance")


def drive_of(cell: Any, inputs: Tensor) -> Tensor:
    """The inputs' share of the cell's potentials; the inputs, if the cell doesn't show that."""
    return cell.drive(inputs) if has_drive(cell) else inputs


def unroll(
    cell: Any, drive: Tensor, batch: Batch, state_size: int, first_steps: Tensor | None = None
) -> Tensor:
    """Every state, [1 + steps, state size], from a start state of zero.

    No gradient passes to a sequence's steps before its entry in `first_steps`.
    """
    cuts = None if first_steps is None else (first_steps[batch.owner] == batch.time)[:, None]
    if type(cell) is ElmanCell:
        weight = cell.recurrent.weight
        return _ElmanLoop.apply(drive, weight, batch.sizes, batch.previous, cuts, cell.logistic)
    advance = cell.advance if has_drive(cell) else cell
    states = [drive.new_zeros(1, state_size)]
    state, done = states[0].expand(len(batch.lengths), -1), 0
    for size, now in zip(batch.sizes, drive.split(batch.sizes), strict=True):
        state = state[:size]
        if cuts is not None:
            state = torch.where(cuts[done : done + size], state.detach(), state)
        state, done = advance(now, state), done + size
        states.append(state)
    return torch.cat(states)


class _ElmanLoop(torch.autograd.Function):
    """A whole batch as one node of the autograd graph: two operations a step each way."""

    @staticmethod
    def forward(
        ctx: Any,
        drive: Tensor,
        weight: Tensor,
        sizes: list[int],
        previous: Tensor,
        cuts: Tensor | None,
        logistic: bool,
    ) -> Tensor:
        states = torch.cat([drive.new_zeros(1, drive.shape[1]), drive])
        transposed = weight.T.contiguous()
        before = None
        for size, now in zip(sizes, states[1:].split(sizes), strict=True):
            if before is not None:  # The start state is zero.
                now.addmm_(before[:size], transposed)
            before = now.sigmoid_() if logistic else now.tanh_()
        ctx.save_for_backward(states, weight, previous, cuts)
        ctx.sizes, ctx.logistic = sizes, logistic
        return states

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, previous, cuts = ctx.saved_tensors
        outputs, sizes = states[1:], ctx.sizes
        slopes = outputs * (1 - outputs) if ctx.logistic else 1 - outputs * outputs
        deltas = gradient[1:].clone()
        stops = [None] * len(sizes) if cuts is None else cuts.split(sizes)
        after = None
        steps = zip(deltas.split(sizes), slopes.split(sizes), stops, strict=True)
        for delta, slope, stop in reversed(list(steps)):  # equation 4
            if after is not None:
                delta[: after.shape[0]].addmm_(after, weight)
            delta.mul_(slope)
            after = delta if stop is None else delta.masked_fill(stop, 0)
        weight_gradient = deltas.T @ states.index_select(0, previous)  # equation 5
        return deltas, weight_gradient, None, None, None, None

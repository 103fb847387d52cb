"""The Elman cell, and torch's gated cells in the same shape for comparison."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from gramnet.networks.batch import Batch


class ElmanCell(nn.Module):
    """y(n) = φ(W_in x(n) + W_rec y(n-1) + b), with φ the logistic function or tanh."""

    def __init__(self, features: int, units: int, activation: Literal["logistic", "tanh"]):
        super().__init__()
        self.input = nn.Linear(features, units)
        self.recurrent = nn.Linear(units, units, bias=False)
        self.logistic = activation == "logistic"
        self.state_size = units

    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        potential = self.input(inputs) + self.recurrent(state)
        return potential.sigmoid() if self.logistic else potential.tanh()

    def unroll(self, drive: Tensor, batch: Batch) -> Tensor:
        """Every state [1 + steps, units], from the input's share of each potential."""
        return _Recurrence.apply(
            drive, self.recurrent.weight, batch.sizes, batch.previous, self.logistic
        )


class _Recurrence(torch.autograd.Function):
    """A whole batch as one node of the autograd graph: two operations a step each way."""

    @staticmethod
    def forward(
        ctx: Any, drive: Tensor, weight: Tensor, sizes: list[int], previous: Tensor, logistic: bool
    ) -> Tensor:
        states = torch.cat([drive.new_zeros(1, drive.shape[1]), drive])
        transposed = weight.T.contiguous()
        before = None
        for size, now in zip(sizes, states[1:].split(sizes), strict=True):
            if before is not None:  # The start state is zero.
                now.addmm_(before[:size], transposed)
            before = now.sigmoid_() if logistic else now.tanh_()
        ctx.save_for_backward(states, weight, previous)
        ctx.sizes, ctx.logistic = sizes, logistic
        return states

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        states, weight, previous = ctx.saved_tensors
        outputs = states[1:]
        slopes = outputs * (1 - outputs) if ctx.logistic else 1 - outputs * outputs
        deltas = gradient[1:].clone()
        after = None
        steps = zip(deltas.split(ctx.sizes), slopes.split(ctx.sizes), strict=True)
        for delta, slope in reversed(list(steps)):  # equation 4
            if after is not None:
                delta[: after.shape[0]].addmm_(after, weight)
            after = delta.mul_(slope)
        return deltas, deltas.T @ states.index_select(0, previous), None, None, None  # equation 5


class GRUCell(nn.GRUCell):
    @property
    def state_size(self) -> int:
        return self.hidden_size


class LSTMCell(nn.Module):
    """Its state is one vector: the output, then the memory."""

    def __init__(self, features: int, units: int):
        super().__init__()
        self.gates = nn.LSTMCell(features, units)
        self.state_size = 2 * units

    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        return torch.cat(self.gates(inputs, state.chunk(2, dim=1)), dim=1)

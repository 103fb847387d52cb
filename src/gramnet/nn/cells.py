"""The Elman cell, and gated cells in the same shape for comparison.

A cell is a module made by `Cell(input_size, units)`, whose `forward(inputs, state)` gives the next
state. Ours split that in two: `drive` is the input's share of each potential, where training adds
its noise, and `advance` does the rest.
"""

from typing import Literal

import torch
from torch import Tensor, nn


class ElmanCell(nn.Module):
    """y(n) = φ(W_in x(n) + W_rec y(n-1) + b), with φ the logistic function or tanh."""

    def __init__(self, features: int, units: int, activation: Literal["logistic", "tanh"] = "tanh"):
        super().__init__()
        self.input = nn.Linear(features, units)
        self.recurrent = nn.Linear(units, units, bias=False)
        self.logistic = activation == "logistic"

    def drive(self, inputs: Tensor) -> Tensor:
        return self.input(inputs)

    def advance(self, drive: Tensor, state: Tensor) -> Tensor:
        potential = drive + self.recurrent(state)
        return potential.sigmoid() if self.logistic else potential.tanh()

    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        return self.advance(self.drive(inputs), state)


class GRUCell(nn.GRUCell):
    def drive(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs, self.weight_ih, self.bias_ih)

    def advance(self, drive: Tensor, state: Tensor) -> Tensor:
        recurrent = nn.functional.linear(state, self.weight_hh, self.bias_hh)
        gates = 2 * self.hidden_size
        reset, update = (drive[:, :gates] + recurrent[:, :gates]).sigmoid().chunk(2, dim=1)
        return (
            torch.addcmul(drive[:, gates:], reset, recurrent[:, gates:]).tanh().lerp(state, update)
        )


class LSTMCell(nn.Module):
    """Its state is one vector: the output, then the memory."""

    def __init__(self, features: int, units: int):
        super().__init__()
        self.gates = nn.LSTMCell(features, units)
        self.state_size = 2 * units

    def drive(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs, self.gates.weight_ih, self.gates.bias_ih)

    def advance(self, drive: Tensor, state: Tensor) -> Tensor:
        output, memory = state.chunk(2, dim=1)
        potentials = drive + nn.functional.linear(output, self.gates.weight_hh, self.gates.bias_hh)
        write, keep, new, show = potentials.chunk(4, dim=1)
        memory = keep.sigmoid() * memory + write.sigmoid() * new.tanh()
        return torch.cat([show.sigmoid() * memory.tanh(), memory], dim=1)

    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        return self.advance(self.drive(inputs), state)


CELLS = {"elman": ElmanCell, "gru": GRUCell, "lstm": LSTMCell}

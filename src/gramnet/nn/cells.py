"""The Elman cell, gated cells for comparison, and the rules that a user's cell must keep.

A cell is a module made by `Cell(input_size, units)`, whose `forward(inputs, state)` gives the next
state. Ours split that in two. `drive` gives the input's share of each unit's *potential*, its sum
before the activation; training adds its noise there. `advance` does the rest. A user's cell may do
the same.
"""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from gramnet.errors import InputError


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
        """Training and testing make the same step in the fused loop of `recurrence.py`."""
        potential = drive + self.recurrent(state)
        return potential.sigmoid() if self.logistic else potential.tanh()

    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        return self.advance(self.drive(inputs), state)


class GRUCell(nn.GRUCell):
    """torch's cell, with its step in two parts."""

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


def has_drive(cell: Any) -> bool:
    """Whether the cell makes its step in the two parts."""
    return hasattr(cell, "drive") and hasattr(cell, "advance")


@torch.no_grad()
def check_users_cell(cell: Any, twin: Any, input_size: int) -> None:
    """Try one step, to name a mistake before any training. `twin` is made in the same way."""
    inputs, state = torch.rand(2, input_size), torch.rand(2, cell.state_size)
    rule = (
        f"model.cell: forward(inputs, state) must take [batch, {input_size}] and "
        f"[batch, {cell.state_size}], and give one tensor of the state's shape"
    )
    try:
        after = cell.eval()(inputs, state)
        in_two_parts = cell.advance(cell.drive(inputs), state) if has_drive(cell) else after
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{rule}; it fails with: {error}") from error
    finally:
        cell.train()
    if not isinstance(after, Tensor) or after.shape != state.shape:
        raise InputError(f"{rule}; it gives {getattr(after, 'shape', type(after).__name__)}")
    if not _agree(after, in_two_parts):
        raise InputError(
            "model.cell: forward(inputs, state) differs from advance(drive(inputs), state)"
        )
    twin.load_state_dict(cell.state_dict())
    if not _agree(after, twin.eval()(inputs, state)):
        raise InputError(
            "model.cell: two such cells with one state_dict give different states, so the trained "
            "one could not be kept: make each random tensor a parameter or a persistent buffer, "
            "and draw nothing at random outside training mode"
        )


def _agree(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and torch.allclose(one, other, atol=1e-5)

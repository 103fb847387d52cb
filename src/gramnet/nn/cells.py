"""Recurrent cells, and running one over a batch of sequences, forwards and backwards.

A cell is a module made by `Cell(input_size, units)`, whose `forward(inputs, state)` gives the next
state. Ours split that in two. `drive` gives the input's share of each unit's *potential*, its sum
before the activation; training adds its noise there. `advance` does the rest. A user's cell may do
the same.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gramnet.errors import InputError
from gramnet.sequences import Sequences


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
        """Training and testing make the same step in `_ElmanLoop`, below."""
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


@contextmanager
def full_precision() -> Iterator[None]:
    """Switch a caller's `torch.autocast` off, as a block or a decorator.

    Rounding errors grow along a sequence, so half precision would change the answers.
    """
    with ExitStack() as stack:
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


class Batch(NamedTuple):
    """Sequences of different lengths, by time step and without padding.

    The longest come first, so that step t works on the first `sizes[t]` sequences.
    A network gives a state for each row of `inputs`, after the start state in row 0.
    """

    sizes: list[int]  # [longest]
    inputs: Tensor  # [steps] symbols or [steps, features] vectors
    places: Tensor  # [steps] each step's index in the sequences' `values`
    owner: Tensor  # [steps] the sequence of the batch that each step belongs to
    time: Tensor  # [steps] its position there
    previous: Tensor  # [steps] the row of the state before it
    lengths: Tensor  # [sequences]
    last: Tensor  # [sequences] the row of the final state

    @classmethod
    def of(cls, sequences: Sequences, chosen: np.ndarray | None = None) -> "Batch":
        """The `chosen` sequences, or all of them."""
        chosen = np.arange(len(sequences)) if chosen is None else chosen
        lengths = sequences.lengths[chosen]
        order = np.argsort(-lengths, kind="stable")
        running = np.arange(lengths.max())[:, None] < lengths[order]  # [longest, sequences]
        time, rank = (np.ascontiguousarray(index) for index in np.nonzero(running))
        rows = np.zeros((len(running) + 1, len(chosen)), dtype=np.int64)  # after t steps
        owner = order[rank]
        rows[time + 1, owner] = np.arange(1, len(time) + 1)
        last = rows[lengths, np.arange(len(chosen))]
        places = sequences.offsets[chosen][owner] + time
        inputs = sequences.values.take(places, axis=0)
        inputs = inputs.astype(np.int64) if inputs.dtype.kind == "i" else inputs
        parts = (inputs, places, owner, time, rows[time, owner], lengths, last)
        return cls(running.sum(1).tolist(), *map(torch.from_numpy, parts))

    @classmethod
    def in_order(cls, sequences: Sequences, size: int = 1024) -> Iterator["Batch"]:
        """All the sequences, `size` at a time."""
        for begin in range(0, len(sequences), size):
            yield cls.of(sequences, np.arange(begin, min(begin + size, len(sequences))))

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.sizes, *(part.to(device, non_blocking=True) for part in self[1:]))

    def by_sequence(self, values: Tensor) -> Tensor:
        """A value for each step, reordered to one sequence after another."""
        return values[torch.argsort(self.owner, stable=True)]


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
        after = None  # the deltas of the next time step
        steps = zip(deltas.split(sizes), slopes.split(sizes), stops, strict=True)
        for delta, slope, stop in reversed(list(steps)):  # the paper's equation 4
            if after is not None:
                delta[: after.shape[0]].addmm_(after, weight)
            delta.mul_(slope)
            after = delta if stop is None else delta.masked_fill(stop, 0)
        weight_gradient = deltas.T @ states.index_select(0, previous)  # equation 5
        return deltas, weight_gradient, None, None, None, None

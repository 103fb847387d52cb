"""Trying a user's cell for one step, to name a mistake before any training."""

from typing import Any

import torch
from torch import Tensor

from gramnet.errors import InputError
from gramnet.nn.recurrence import has_drive


@torch.no_grad()
def check_users_cell(cell: Any, twin: Any, input_size: int) -> None:
    """`twin` is a second cell, made in the same way."""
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

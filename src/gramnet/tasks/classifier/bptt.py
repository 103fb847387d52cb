"""The paper's error, and how far back it travels."""

import torch
from torch import Tensor

HIGH_TARGET, LOW_TARGET = 0.9, 0.1


def squared_error(potentials: Tensor, labels: Tensor) -> Tensor:
    """Equations 1-3 for each sentence. Only its last step has a target."""
    wanted = torch.stack([labels, ~labels], dim=1).to(potentials.dtype)
    targets = LOW_TARGET + (HIGH_TARGET - LOW_TARGET) * wanted
    return 0.5 * (targets - potentials.sigmoid()).square().sum(dim=1)


def first_trained_step(lengths: Tensor, h: int, h_prime: int) -> Tensor:
    """The earliest step, from 0, that BPTT(h, h') reaches (Williams and Peng 1990).

    It runs after every h' steps and at the end, and looks h - h' steps behind the newest chunk.
    The only error is at the last step, so only the last run changes anything.
    """
    last_chunk = (lengths - 1) // h_prime * h_prime
    return (last_chunk - (h - h_prime)).clamp(min=0)

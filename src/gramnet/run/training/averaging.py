"""A running average of weights, which validates better and more steadily than they do."""

import torch
from torch import nn


@torch.no_grad()
def move_average(average: nn.Module, latest: nn.Module, share: float) -> None:
    """Move the weights this share of the way to the latest. Buffers are copied."""
    for mean, weights in zip(average.parameters(), latest.parameters(), strict=True):
        mean.lerp_(weights, share)
    for kept, current in zip(average.buffers(), latest.buffers(), strict=True):
        kept.copy_(current)

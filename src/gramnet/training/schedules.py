"""Learning-rate schedules."""

from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler


class SearchThenConverge(LRScheduler):
    """The paper's: η(t) = η₀ / (1 + t / τ), with t in epochs."""

    def __init__(self, optimizer: Optimizer, tau: float):
        self.tau = tau
        super().__init__(optimizer)

    def get_lr(self) -> list[float | Tensor]:
        return [rate / (1 + self.last_epoch / self.tau) for rate in self.base_lrs]


def cooldown(epoch: int, epochs: int) -> float:
    """The share of the first rate: all of it for half of the epochs, then straight down."""
    return min(1.0, 0.02 + 2 * (1 - epoch / epochs))

"""The optimisers and learning-rate schedules that have short names. A schedule steps by epoch."""

from collections.abc import Callable
from functools import partial

from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler


class SearchThenConverge(LRScheduler):
    """The paper's: η(t) = η₀ / (1 + t / τ), with t in epochs."""

    def __init__(self, optimizer: Optimizer, tau: float):
        self.tau = tau
        super().__init__(optimizer)

    def get_lr(self) -> list[float | Tensor]:
        return [rate / (1 + self.last_epoch / self.tau) for rate in self.base_lrs]


def cooldown(optimizer: Optimizer, epochs: int) -> LRScheduler:
    """The first rate for half of the epochs, then straight down."""
    return LambdaLR(optimizer, lambda epoch: min(1.0, 0.02 + 2 * (1 - epoch / epochs)))


def schedules(tau: float, epochs: int) -> dict[str, Callable[..., LRScheduler]]:
    return {
        "search_then_converge": partial(SearchThenConverge, tau=tau),
        "cooldown": partial(cooldown, epochs=epochs),
    }


OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {
    "sgd": partial(SGD, fused=True),
    "adamw": partial(AdamW, fused=True),
}
SCHEDULES = tuple(schedules(1.0, 1))

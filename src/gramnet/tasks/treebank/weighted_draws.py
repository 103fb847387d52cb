"""Weak couplings, by importance sampling: exact draws without them, weighed by them.

One inside pass serves all the draws, which are independent, so this costs far less than tempered
Gibbs sampling. It fails where couplings are strong, and the effective number of draws shows that.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from gramnet.tasks.treebank.likeness import Likenesses
from gramnet.tasks.treebank.span_machine import SpanMachine

DRAWS = 256
_LEAST_EFFECTIVE = 30  # draws


class Estimate(NamedTuple):
    marginals: Tensor  # [spans, brackets]
    errors: Tensor
    converged: bool


class WeightedDraws:
    """Of a machine with one sentence."""

    def __init__(
        self, machine: SpanMachine, coupled: Likenesses, seed: int, draws: int = DRAWS
    ) -> None:
        device = machine.thresholds.device
        self._holds = machine.holds
        self._units = machine.draw(draws, torch.Generator(device).manual_seed(seed))
        label, start, end = torch.tensor(coupled.constituents, device=device).unbind(-1)
        on = self._holds[self._units[:, machine.spans.number(0, start, end)], label]
        # [draws, kinds]: how many couplings of each kind have both their constituents on
        self.statistics = on.prod(-1) @ on.new_tensor(coupled.kinds)

    def estimate(self, weights: Tensor, uncoupled: Tensor) -> Estimate:
        """The draws estimate only how far the couplings move the exact `uncoupled` marginals."""
        shares = (self.statistics @ weights).softmax(0)
        shifts = shares - 1 / len(shares)
        marginals = (uncoupled + self._summed(shifts)).clamp(0, 1)
        squares = shifts.square()  # The variance is the sum of shift² (on - marginal)².
        variance = self._summed(squares) * (1 - 2 * marginals) + squares.sum() * marginals.square()
        is_enough = bool(1 / shares.square().sum() >= _LEAST_EFFECTIVE)
        return Estimate(marginals, variance.clamp(min=0).sqrt(), is_enough)

    def _summed(self, by_draw: Tensor) -> Tensor:
        """[spans, brackets]: over the draws that hold each."""
        units = self._units.T
        sums = by_draw.new_zeros(len(units), len(self._holds))
        return sums.scatter_add_(1, units, by_draw.expand_as(units)) @ self._holds

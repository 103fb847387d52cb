"""Tempered block Gibbs sampling, as tensor ops: a restricted Boltzmann machine over trees.

Each coupling has a hidden unit. Given the tree, these are independent. Given them, the tree has
only biases, and is drawn whole. For a strength J between the 0/1 units a and b, of sign s,

    exp(J a b) = exp(|J| (a + s b)² / 2 - |J| (a + b) / 2)

and the square is the mean of exp(sqrt|J| (a + s b) h) over a standard normal h.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from gramnet.chart.tensor_ops import add_at, pick

# From biases on the coupled units to whether a tree drawn under them has each on.
# Both are [rungs, chains, units].
Draw = Callable[[Tensor], Tensor]

_MOST_RUNGS = 8
_NORM_A_RUNG = 3.0


class CouplingModel(NamedTuple):
    pairs: Tensor  # [couplings, 2]: units
    strengths: Tensor  # [couplings], or [chains, couplings]
    units: int

    def log_weight(self, on: Tensor) -> Tensor:
        """What the couplings add to a tree's, from [..., chains, units] to [..., chains]."""
        first, second = (pick(on, side) for side in self.pairs.T)
        return (self.strengths * first * second).sum(-1)

    def hidden_biases(self, on: Tensor, betas: Tensor, generator: torch.Generator | None) -> Tensor:
        """Draw the hidden units given the trees, and return the biases that they send back."""
        first, second = self.pairs.T
        size, sign = betas[:, None, None] * self.strengths.abs(), self.strengths.sign()
        mean = size.sqrt() * (pick(on, first) + sign * pick(on, second))
        sent = size.sqrt() * (mean + torch.empty_like(mean).normal_(generator=generator))
        biases = add_at(torch.zeros_like(on), first, sent - size / 2)
        return add_at(biases, second, sign * sent - size / 2)

    def scattered(self, chains: int, generator: torch.Generator | None) -> Tensor:
        """[chains, units]: starts that run from no coupling in play to every one.

        Chains that all began where the grammar likes could agree, and all miss a rare pair of
        constituents that a strong coupling makes likely.
        """
        lots = self.strengths.new_empty(2, chains, len(self.pairs)).uniform_(generator=generator)
        in_play = lots[0] < torch.linspace(0, 1, chains, device=lots.device)[:, None]
        on = lots.new_zeros(chains, self.units)
        for side, chosen in zip(self.pairs.T, (lots[1] < 0.5, lots[1] >= 0.5), strict=True):
            add_at(on, side, (in_play & (chosen | (self.strengths > 0))).to(on))
        return on.clamp_(max=1)


def ladder(strengths: Tensor) -> Tensor:
    """The couplings' scale on each rung: from 1 to 0, where draws are exact and independent."""
    norm = float(strengths.norm(dim=-1).max())
    rungs = min(max(1 + math.ceil(norm / _NORM_A_RUNG), 2), _MOST_RUNGS)
    return torch.linspace(1, 0, rungs).to(strengths)


class BlockSampler:
    """Independent chains, each with a replica on every rung. They `start` from [chains, units]."""

    def __init__(
        self,
        model: CouplingModel,
        draw: Draw,
        betas: Tensor,
        start: Tensor,
        generator: torch.Generator | None = None,
    ) -> None:
        self._model, self._draw, self._betas, self._generator = model, draw, betas, generator
        self._turn = 0
        self.on = start.to(betas).expand(len(betas), -1, -1)  # [rungs, chains, units]
        self.biases = torch.zeros_like(self.on)  # under which they were drawn

    def sweep(self) -> Tensor:
        """Returns the units of the trees drawn on the first rung, [chains, units]."""
        self.biases = self._model.hidden_biases(self._traded(), self._betas, self._generator)
        self.on = self._draw(self.biases).to(self._betas)
        return self.on[0]

    def _traded(self) -> Tensor:
        """Neighbouring rungs may swap trees; even and odd pairs take turns."""
        self._turn ^= 1
        colder, hotter = slice(self._turn, -1, 2), slice(self._turn + 1, None, 2)
        weights = self._model.log_weight(self.on)
        gaps = (self._betas[colder] - self._betas[hotter])[:, None]
        log_odds = gaps * (weights[hotter] - weights[colder])
        lots = torch.empty_like(log_odds).uniform_(generator=self._generator)
        swapped, traded = (lots.log_() < log_odds)[..., None], self.on.clone()
        traded[colder] = torch.where(swapped, self.on[hotter], self.on[colder])
        traded[hotter] = torch.where(swapped, self.on[colder], self.on[hotter])
        return traded

"""How the parser samples."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, get_args

from gramnet.checks import whole_number
from gramnet.errors import InputError

Method = Literal["blocks", "tempering", "annealing"]

_ROUGH_TOLERANCE = 0.02
_ROUGH_SWEEPS = 20_000


@dataclass(frozen=True)
class Sampling:
    """How to sample. The defaults need no tuning."""

    method: Method = "blocks"  # The other two flip single units.
    sweeps: int = 250_000  # the most that a replica runs, in the search and again for marginals
    tolerance: float = 0.004  # the standard error that marginals are sampled down to
    device: str | None = None  # a torch device for tensor ops; None is the compiled CPU kernel

    def __post_init__(self) -> None:
        if not isinstance(self.method, str) or self.method not in get_args(Method):
            raise InputError(f"method={self.method}: choose blocks, tempering or annealing")
        object.__setattr__(self, "sweeps", whole_number(self.sweeps, "sweeps", least=1))
        if not (isinstance(self.tolerance, Real) and 0 < self.tolerance < 1):
            raise InputError(f"tolerance={self.tolerance!r}: give a number between 0 and 1")
        if self.device is not None:
            import torch  # Slow to import, and the CPU kernel does without.

            try:
                torch.zeros(1, device=self.device).cpu()
            except (AssertionError, ImportError, RuntimeError, TypeError) as error:
                raise InputError(f"device={self.device}: torch finds no such device") from error


def rough(sampling: Sampling) -> Sampling:
    """Enough to tell the likely readings from the rest."""
    sweeps = min(sampling.sweeps, _ROUGH_SWEEPS)
    tolerance = max(sampling.tolerance, _ROUGH_TOLERANCE)
    return replace(sampling, sweeps=sweeps, tolerance=tolerance)

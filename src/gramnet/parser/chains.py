"""How long independent chains sample, and what they say about their own estimate."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, get_args

import numpy as np

from gramnet.checks import whole_number
from gramnet.errors import InputError

Method = Literal["blocks", "tempering", "annealing"]

BEST_MET = "the best tree met: a likelier tree may exist"

_ROUGH_TOLERANCE = 0.02
_ROUGH_SWEEPS = 20_000
_MOST_R_HAT = 1.1  # Gelman and Rubin's statistic, for chains that agree


@dataclass(frozen=True)
class Sampling:
    """How a parser works out its answers. The defaults need no tuning.

    Args:
        method: "blocks" handles all the units at once, and is exact unless there are many
            couplings. "tempering" and "annealing" flip single units, as Selman and Hirst did.
        sweeps: the most that a chain runs. A sweep draws a new tree under "blocks", and otherwise
            every unit once.
        tolerance: the standard error at which the sampling of marginals stops.
        device: a torch device, such as "cpu" or "cuda", on which batches of sentences run as
            tensor ops. None is a loop compiled for the CPU, which needs no torch. On a learned
            parser, only the sampler's chains go there.

    Example:
        >>> import gramnet
        >>> sampling = gramnet.Sampling(method="tempering", sweeps=10_000)
        >>> gramnet.compile_grammar("S -> 'a' S | 'a'", sampling=sampling).parse("a a").exact
        False
    """

    method: Method = "blocks"
    sweeps: int = 250_000
    tolerance: float = 0.004
    device: str | None = None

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


def loosened(sampling: Sampling) -> Sampling:
    """A smaller budget, which is enough to tell the likely readings from the rest."""
    sweeps = min(sampling.sweeps, _ROUGH_SWEEPS)
    tolerance = max(sampling.tolerance, _ROUGH_TOLERANCE)
    return replace(sampling, sweeps=sweeps, tolerance=tolerance)


def standard_errors(means: np.ndarray, draws: float) -> np.ndarray:
    """From the spread of the chains' `means`, plus one draw's worth for trees too rare to meet."""
    return np.hypot(means.std(axis=0, ddof=1) / np.sqrt(len(means)), 1 / draws)


def widest_errors(shares: np.ndarray | float) -> np.ndarray:
    """For chains that disagree, and so prove nothing: a share ± two of these covers 0 to 1."""
    return np.maximum(shares, 1 - shares) / 2


def chains_agree(shares: np.ndarray) -> bool:
    """Gelman and Rubin's (1992) test, on the share of each chain's draws that has each unit on."""
    within = (shares * (1 - shares)).mean(axis=0)
    return bool((shares.var(axis=0, ddof=1) <= (_MOST_R_HAT**2 - 1) * within + 1e-9).all())


def sampling_caveat(converged: bool, error: float, tolerance: float, marginals: bool) -> str | None:
    """The `reason` of a sampled result."""
    if not converged:
        return (
            "not converged: the chains disagree or were too short, so trust no share or marginal; "
            f"try more sweeps (Sampling(sweeps=...)){'' if marginals else ', with marginals'}"
        )
    if error <= tolerance:
        return None
    if marginals:
        return f"the marginals' error is still up to {error:.3f}; more sweeps help"
    return "the readings were sampled only roughly; marginals sample for longer"

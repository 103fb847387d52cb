"""What independent chains say about their own estimate."""

import numpy as np

_MOST_R_HAT = 1.1


def standard_errors(means: np.ndarray, draws: float) -> np.ndarray:
    """From the chains' own means, along the first axis. A tree too rare to be drawn adds a bit."""
    return np.hypot(means.std(axis=0, ddof=1) / np.sqrt(len(means)), 1 / draws)


def widest_errors(shares: np.ndarray | float) -> np.ndarray:
    """Chains that disagree show nothing of how far off they are: two of these reach 0 and 1."""
    return np.maximum(shares, 1 - shares) / 2


def chains_agree(shares: np.ndarray) -> bool:
    """Gelman and Rubin's (1992) test, on the share of each chain's draws that has each unit on."""
    within = (shares * (1 - shares)).mean(axis=0)
    return bool((shares.var(axis=0, ddof=1) <= (_MOST_R_HAT**2 - 1) * within + 1e-9).all())

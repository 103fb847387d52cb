"""What every kind of run adds to a test figure: its interval, and its value in each group."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import beta

from gramnet.percentages import percent
from gramnet.run.report.metrics import GROUP_SIZES


def interval_metrics(key: str, hits: ArrayLike, sizes: ArrayLike) -> dict[str, float]:
    return dict(zip((f"{key}_low", f"{key}_high"), share_interval(hits, sizes), strict=True))


def share_interval(hits: ArrayLike, sizes: ArrayLike) -> tuple[float, float]:
    """95%, from each block's hits and trials. Only whole blocks are independent of each other.

    A block is a minimal pair, say, or one tree's brackets. This is Clopper and Pearson's interval
    for the number of independent trials that would vary as much (Korn and Graubard 1998).
    """
    hits, sizes = np.broadcast_arrays(np.asarray(hits, float), sizes)
    total = max(sizes.sum(), 1)
    share = hits.sum() / total
    variance = np.square(hits - share * sizes).sum() / total**2
    trials = min(share * (1 - share) / variance, total) if variance > 1e-15 else len(hits)
    right, wrong = share * trials, (1 - share) * trials
    low = beta.ppf(0.025, right, wrong + 1) if right else 0.0
    return float(low), float(beta.ppf(0.975, right + 1, wrong) if wrong else 1.0)


def group_metrics(key: str, names: Sequence[str | None], right: np.ndarray) -> dict[str, float]:
    groups = defaultdict(list)
    for name, is_right in zip(names, right, strict=True):
        if name is not None:
            groups[name].append(is_right)
    shares = {f"{key}_by/{name}": float(np.mean(groups[name])) for name in sorted(groups)}
    return shares | {GROUP_SIZES + name: len(groups[name]) for name in sorted(groups)}


def beside_chance(metrics: dict[str, float], key: str, chance: float, how: str) -> list[str]:
    """A note, unless the figure's interval lies above what one gets `how`."""
    low, high = metrics[f"{key}_low"], metrics[f"{key}_high"]
    if chance < low or chance == 1:
        return []
    figure = key.replace("/", " ").replace("_", " ")
    verdict = "is below" if high < chance else "can't be told from"
    return [
        f"The {figure} {verdict} the {percent(chance)} of {how}: its 95% interval is "
        f"{percent(low)} to {percent(high)}."
    ]

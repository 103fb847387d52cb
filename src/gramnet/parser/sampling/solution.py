"""What a chart is asked about a sentence, and what it answers."""

from typing import NamedTuple

import numpy as np

from gramnet.chart.rules import Derivation


class Wanted(NamedTuple):
    trees: int  # how many of the likeliest
    log_partition: bool = False
    marginals: bool = False  # They come with the log partition.

    @property
    def totals(self) -> bool:
        return self.log_partition or self.marginals


class Solution(NamedTuple):
    derivations: list[Derivation]  # the likeliest first; none if the sentence has no tree
    log_partition: float = np.nan
    marginals: np.ndarray | None = None  # [start, end, labels]

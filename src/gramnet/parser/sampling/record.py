"""What a sampler of single units does, and what it reports. Time is counted in sweeps."""

from typing import NamedTuple, Protocol

import numpy as np


class Record(NamedTuple):
    """What one machine's replicas did during one `advance`. The first axis is the replica."""

    state: np.ndarray  # [replicas, units], at the end
    penalty: np.ndarray  # at the end
    cost: np.ndarray  # at the end
    mean: np.ndarray  # [replicas, units]: the time average
    mean_energy: np.ndarray
    tree_time: np.ndarray  # the time spent at zero penalty
    tree: np.ndarray  # [replicas, units]: the state at a random moment of that time


class Sampler(Protocol):
    """Replicas of several machines."""

    def advance(
        self, stiffness: np.ndarray, temperature: np.ndarray, sweeps: int, until_tree: bool = False
    ) -> list[Record]:
        """Run at `stiffness` and `temperature`, both [machines, replicas].

        With `until_tree`, a machine may stop as soon as one of its replicas has zero penalty.
        """
        ...

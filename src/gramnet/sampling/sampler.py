"""What the two samplers share. Both follow heat-bath dynamics; time is counted in sweeps."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from gramnet.boltzmann.machine import Machine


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


def all_off(machines: Sequence[Machine], replicas: int) -> list[np.ndarray]:
    return [np.zeros((replicas, machine.size), dtype=np.int8) for machine in machines]


def make_sampler(
    machines: Sequence[Machine],
    states: Sequence[np.ndarray],
    rng: np.random.Generator,
    device: str | None,
) -> Sampler:
    """The compiled CPU kernel if `device` is None, else tensor ops on that torch device.

    Each machine's replicas start from its `states`, [replicas, units].
    """
    if device is None:
        from gramnet.sampling.rejection_free import RejectionFree

        return RejectionFree(machines, states, rng)
    from gramnet.sampling.gibbs import Gibbs

    return Gibbs(machines, states, rng, device)

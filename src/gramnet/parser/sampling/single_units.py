"""The paper's sampler, which flips single units by the heat-bath rule: a kernel, or tensor ops."""

from collections.abc import Sequence

import numpy as np

from gramnet.parser.boltzmann.machine import Machine
from gramnet.parser.sampling.record import Sampler
from gramnet.parser.sampling.rejection_free import RejectionFree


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
        return RejectionFree(machines, states, rng)
    from gramnet.parser.sampling.gibbs import Gibbs  # torch is slow to import.

    return Gibbs(machines, states, rng, device)

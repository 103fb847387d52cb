"""The gas against minigng and k-means, on the hidden states of a random Elman network."""

from pathlib import Path

import numpy as np
import torch
from minigng import MiniGNG
from sklearn.cluster import KMeans

from gramnet.gas.gas import GrowingNeuralGas

from .measure import Comparison, Growth, measure_growth, median_seconds

DIMENSIONS, UNITS, STATES, SEEDS = 20, 150, 30_000, 5


def hidden_states(count: int) -> torch.Tensor:
    """Strings of 10 symbols out of 23, through logistic units with weights in [-2, 2]."""
    generator = torch.Generator().manual_seed(0)
    weights = 4 * torch.rand(DIMENSIONS + 23, DIMENSIONS, generator=generator) - 2
    recurrent, inputs = weights.split([DIMENSIONS, 23])
    states = torch.empty(count // 1000, 100, 10, DIMENSIONS)
    for strings in states:  # In pieces: large freed blocks would hide the gas's own memory.
        state = torch.zeros(100, DIMENSIONS)
        for time, symbols in enumerate(torch.randint(23, (10, 100), generator=generator)):
            strings[:, time] = state = (state @ recurrent + inputs[symbols]).sigmoid()
    return states.view(count, DIMENSIONS)


def polished(points: torch.Tensor, seed: int) -> float:
    gas = GrowingNeuralGas(DIMENSIONS, UNITS).to(points.device)
    gas.fit(points, seed)
    gas.polish(points)
    return gas.quantization_error(points)


def comparisons(device: str, data: Path) -> list[Comparison]:
    points = hidden_states(STATES).to(device)
    polished(points, 0)  # Compiles the kernels.
    return [_against_minigng(points), _against_kmeans(points)]


def _against_minigng(points: torch.Tensor) -> Comparison:
    gas = GrowingNeuralGas(DIMENSIONS, UNITS).to(points.device)
    steps = gas.fit(points, 0)[-1].step
    ours = median_seconds(lambda: gas.fit(points, 0), repeats=51)  # about as long as the peer

    # The same number of signals under the same rules. partial_fit does nothing but the steps.
    peer = MiniGNG(max_units=UNITS, sigma=300, eps_b=0.05, eps_n=0.0006, d=0.9995, shuffle=False)
    np.random.seed(0)
    signals = points.cpu().numpy()[np.random.randint(len(points), size=steps)]
    theirs = median_seconds(lambda: peer.partial_fit(signals), repeats=1)
    vectors = torch.from_numpy(np.stack([unit.prototype for unit in peer.units]))
    their_error = torch.cdist(points.cpu(), vectors).amin(1).square().mean()
    return Comparison(
        f"the gas: {steps:,} steps, {DIMENSIONS} dimensions, {UNITS} units",
        "minigng",
        ours,
        theirs,
        goal=80,
        quality=f"error {gas.quantization_error(points):.4f} against {their_error:.4f}",
    )


def _against_kmeans(points: torch.Tensor) -> Comparison:
    our_errors: list[float] = []
    their_errors: list[float] = []
    array = points.cpu().numpy()

    def k_means() -> None:
        fitted = KMeans(UNITS, random_state=len(their_errors)).fit(array)
        their_errors.append(fitted.inertia_ / len(array))

    ours = median_seconds(lambda: our_errors.append(polished(points, len(our_errors))), SEEDS)
    theirs = median_seconds(k_means, SEEDS)
    error, peer_error = np.mean(our_errors), np.mean(their_errors)
    return Comparison(
        f"the gas, grown and polished: {STATES:,} states, {UNITS} units",
        "scikit-learn's KMeans",
        ours,
        theirs,
        goal=1,
        quality=f"error {error:.4f} against {peer_error:.4f} ({error / peer_error - 1:+.1%})",
    )


def growth(device: str) -> list[Growth]:
    polished(hidden_states(1000).to(device), 0)  # Compiles the kernels.

    def measured(size: int) -> Growth:
        points = hidden_states(size).to(device)
        return measure_growth("states given to the gas", size, lambda: polished(points, 0))

    return [measured(100_000), measured(1_000_000)]

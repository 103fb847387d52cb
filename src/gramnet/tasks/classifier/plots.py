"""The figures of a classifier's report."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gramnet.percentages import percent
from gramnet.viz.style import BLUE, GREY, HALF_PAGE, INK, ORANGE, styled

_UNITS_ON_TOP = 200  # A larger gas would hide the states, so it lies under them.
_CLASSES = (("grammatical", True, BLUE), ("ungrammatical", False, ORANGE))


@styled
def confusion_matrix(labels: np.ndarray, verdicts: np.ndarray) -> Figure:
    counts = np.bincount(2 * ~labels + ~verdicts, minlength=4).reshape(2, 2)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    figure = Figure((HALF_PAGE, 2.9))
    axes = figure.subplots()
    shades = LinearSegmentedColormap.from_list("shades", ["#f5f7fa", "#93b8e6"])
    axes.pcolormesh(shares, cmap=shades, vmin=0, vmax=1, edgecolor="white", linewidth=2)
    for (row, column), count in np.ndenumerate(counts):
        x, y = column + 0.5, row + 0.5
        axes.text(x, y, f"{count:,}", ha="center", size=15, weight="bold")
        if counts[row].any():
            axes.text(x, y + 0.2, percent(shares[row, column]), ha="center")
    names = [name for name, _, _ in _CLASSES]
    axes.set_xticks([0.5, 1.5], names)
    axes.set_yticks([0.5, 1.5], names, rotation=90, va="center")
    axes.set(title="Confusion matrix", xlabel="the network's verdict", ylabel="label", ylim=(2, 0))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


@styled
def score_histogram(labels: np.ndarray, scores: np.ndarray) -> Figure:
    figure = Figure((HALF_PAGE, 2.9))
    axes = figure.subplots()
    axes.hist(
        [scores[labels == label].clip(0, 1) for _, label, _ in _CLASSES],
        bins=10,
        range=(0, 1),
        color=[colour for _, _, colour in _CLASSES],
        label=[name for name, _, _ in _CLASSES],
    )
    axes.axvline(0.5, color=GREY, linewidth=0.8, linestyle="--")
    axes.set(title="Scores", xlabel="score", ylabel="sentences", xticks=[0, 0.5, 1], xlim=(0, 1))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@styled
def hidden_states(
    states: np.ndarray, verdicts: np.ndarray, units: np.ndarray, edges: Sequence[tuple[int, int]]
) -> Figure:
    """States and units on the states' first two principal components."""
    mean = states.mean(axis=0)
    variances, directions = np.linalg.eigh((states - mean).T @ (states - mean))
    plane, shares = np.zeros((states.shape[1], 2)), np.zeros(2)  # One dimension gives a line.
    plane[:, : len(variances)] = directions[:, ::-1][:, :2]
    shares[: len(variances)] = variances[::-1][:2].clip(0) / (variances.sum() or 1)
    points, nodes = (states - mean) @ plane, (units - mean) @ plane

    figure = Figure((HALF_PAGE, 4.3))
    axes = figure.subplots()
    layer = 3 if len(units) <= _UNITS_ON_TOP else 1  # The states' is 2.
    for name, verdict, colour in _CLASSES:
        x, y = points[verdicts == verdict].T
        axes.plot(x, y, "o", color=colour, markersize=3.2, mew=0, alpha=0.5, label=name)
    thinning = min(1, 8 / np.sqrt(len(units) or 1))
    segments = [nodes[list(edge)] for edge in edges]
    axes.add_collection(
        LineCollection(segments, color=INK, linewidth=0.6 * thinning, alpha=0.5, zorder=layer)
    )
    size = 1 + 2.8 * thinning
    axes.plot(
        *nodes.T, "o", color=INK, mfc="white", ms=size, mew=size / 5, zorder=layer, label="unit"
    )
    axes.set(title="Hidden states and the gas", xticks=[], yticks=[])
    axes.set_xlabel(f"component 1 ({shares[0]:.0%} of the variance)")
    axes.set_ylabel(f"component 2 ({shares[1]:.0%})")
    figure.legend(loc="outside lower center", ncols=3, markerscale=1.8, handletextpad=0)
    return figure

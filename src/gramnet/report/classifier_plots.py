"""The figures of a classifier's report."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter

from gramnet.report.page import percent
from gramnet.report.style import BLUE, GREY, INK, ORANGE, styled

_PANELS = {
    "Error": {"train/error": "training error", "val/loss": "validation loss"},
    "Accuracy": {"train/accuracy": "training", "val/balanced_accuracy": "validation, balanced"},
    "Learning rate": {"lr": "learning rate"},
}
_CLASSES = (("grammatical", True, BLUE), ("ungrammatical", False, ORANGE))


@styled
def learning_curves(
    curves: Mapping[str, Sequence[tuple[int, float]]],
    layout: Mapping[str, Mapping[str, str]] = _PANELS,
) -> Figure | None:
    """`layout` gives each panel's title, and the label of each of its curves."""
    panels = {
        title: present
        for title, names in layout.items()
        if (present := {label: curves[key] for key, label in names.items() if curves.get(key)})
    }
    if not panels:
        return None
    figure = Figure((3.4 * len(panels), 2.6))
    for part, title in zip(figure.subfigures(1, len(panels), False)[0], panels, strict=True):
        axes = part.subplots()
        for label, points in panels[title].items():
            axes.plot(*zip(*points, strict=True), label=label, marker="." * (len(points) < 25))
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5], min_n_ticks=1))
        axes.locator_params("y", nbins=4)
        axes.grid(axis="y")
        if title == "Accuracy":
            _percent_axis(axes)
        else:
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_formatter("{x:g}")
        if title != "Learning rate":
            axes.legend()
    return figure


@styled
def confusion_matrix(labels: np.ndarray, verdicts: np.ndarray) -> Figure:
    counts = np.bincount(2 * ~labels + ~verdicts, minlength=4).reshape(2, 2)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    figure = Figure((4.9, 2.9))
    axes = figure.subplots()
    shades = LinearSegmentedColormap.from_list("shades", ["#f5f7fa", BLUE])
    axes.pcolormesh(shares, cmap=shades, vmin=0, vmax=1, edgecolor="white", linewidth=2)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.6 else INK
        x, y = column + 0.5, row + 0.5
        axes.text(x, y, f"{count:,}", ha="center", color=colour, size=15, weight="bold")
        if counts[row].any():
            axes.text(x, y + 0.2, percent(shares[row, column]), ha="center", color=colour)
    names = [name for name, _, _ in _CLASSES]
    axes.set_xticks([0.5, 1.5], names)
    axes.set_yticks([0.5, 1.5], names, rotation=90, va="center")
    axes.set(title="Confusion matrix", xlabel="the network's verdict", ylabel="label", ylim=(2, 0))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


@styled
def score_histogram(labels: np.ndarray, scores: np.ndarray) -> Figure:
    figure = Figure((4.9, 2.9))
    axes = figure.subplots()
    for name, label, colour in _CLASSES:
        counts, bounds = np.histogram(scores[labels == label].clip(0, 1), 20, (0, 1))
        axes.stairs(counts, bounds, fill=True, color=colour, alpha=0.55, label=name)
    axes.axvline(0.5, color=GREY, linewidth=0.8, linestyle="--")
    axes.set(title="Scores", xlabel="score", ylabel="sentences", xticks=[0, 0.5, 1], xlim=(0, 1))
    axes.set_ymargin(0.2)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.legend(loc="upper center", ncols=2, columnspacing=2.5)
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

    figure = Figure((4.9, 4.3))
    axes = figure.subplots()
    for name, verdict, colour in _CLASSES:
        x, y = points[verdicts == verdict].T
        axes.plot(x, y, "o", color=colour, markersize=3.2, mew=0, alpha=0.5, label=name)
    thinning = min(1, 8 / np.sqrt(len(units) or 1))
    segments = [nodes[list(edge)] for edge in edges]
    axes.add_collection(
        LineCollection(segments, color=INK, linewidth=0.6 * thinning, alpha=0.5, zorder=3)
    )
    size = 1 + 2.8 * thinning
    axes.plot(*nodes.T, "o", color=INK, mfc="white", ms=size, mew=size / 5, zorder=4, label="unit")
    axes.set(title="Hidden states under the gas", xticks=[], yticks=[])
    axes.set_xlabel(f"component 1 ({shares[0]:.0%} of the variance)")
    axes.set_ylabel(f"component 2 ({shares[1]:.0%})")
    figure.legend(loc="outside lower center", ncols=3, markerscale=1.8, handletextpad=0)
    return figure


@styled
def size_against_fidelity(
    tradeoff: Sequence[tuple[int, float]], exported: int, small: int | None
) -> Figure:
    sizes, fidelities = np.array(tradeoff).T
    figure = Figure((4.9, 4.3))
    axes = figure.subplots()
    steps = sorted(tradeoff, key=lambda point: (point[0], -point[1]))
    frontier = np.array([size for size, _ in steps]), np.maximum.accumulate([f for _, f in steps])
    axes.step(*frontier, where="post", color=BLUE, alpha=0.4, label="best up to that size")
    axes.plot(sizes, fidelities, "o", color=BLUE, markersize=4, clip_on=False, label="candidate")
    axes.axvline(exported, color=ORANGE, linewidth=1, linestyle="--", label="exported")
    if small:
        axes.axvline(small, color=GREY, linewidth=1, linestyle=":", label="the small one")
    spread = max(sizes.max(), exported) / max(1, min(sizes.min(), exported))
    if spread > 20:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(title="Size against fidelity", xlabel="states", ylabel="validation fidelity")
    axes.locator_params("y", nbins=5)
    axes.grid(axis="y")
    _percent_axis(axes)
    figure.legend(loc="outside lower center", ncols=2, columnspacing=1.2, handletextpad=0.4)
    return figure


def _percent_axis(axes: Axes) -> None:
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, 0), min(high, 1 + 0.04 * (1 - low)))
    axes.yaxis.set_major_formatter(PercentFormatter(1))

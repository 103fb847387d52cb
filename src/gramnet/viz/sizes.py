"""How good the automata of each size are, for notebooks and reports."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from gramnet.viz.style import BLUE, GREY, HALF_PAGE, ORANGE, percent_axis, styled

_LINEAR_SPREAD = 20  # of the automata's sizes; past it, their axis is logarithmic


@styled
def size_against_fidelity(
    tradeoff: Sequence[tuple[int, float]], exported: int, small: int | None, label: str = "exported"
) -> Figure:
    figure = Figure((HALF_PAGE, 4.3))
    axes = figure.subplots()
    sizes, fidelities = zip(*sorted(tradeoff), strict=True)
    best = np.maximum.accumulate(fidelities)
    axes.step(sizes, best, where="post", color=BLUE, alpha=0.4, label="best up to that size")
    plot_by_size(axes, tradeoff, exported, label)
    if small:
        axes.axvline(small, color=GREY, linewidth=1, linestyle=":", label="the small one")
    axes.set(title="Size against fidelity", ylabel="fidelity")
    percent_axis(axes)
    figure.legend(loc="outside lower center", ncols=2, columnspacing=1.2, handletextpad=0.4)
    return figure


def plot_by_size(
    axes: Axes, tradeoff: Sequence[tuple[int, float]], exported: int, label: str = "exported"
) -> None:
    """A dot for each automaton tried, and a line at the size of the exported one."""
    sizes, values = zip(*tradeoff, strict=True)
    axes.plot(sizes, values, "o", color=BLUE, markersize=4, clip_on=False, label="tried")
    axes.axvline(exported, color=ORANGE, linewidth=1, linestyle="--", label=label)
    if max(*sizes, exported) > _LINEAR_SPREAD * min(*sizes, exported):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.set(xlabel="states")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.locator_params("y", nbins=5)
    axes.grid(axis="y")

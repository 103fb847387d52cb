"""Matplotlib plots: the look that they share, and those that several tasks need.

Make each figure in a function marked `@styled`, and turn it into a picture with `picture_of`.
"""

import io
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import rc_context, style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from gramnet.viz.pictures import BLUE, GREEN, GREY, HALF_PAGE, INK, ORANGE, RULE, Picture, printable

Curves = Mapping[str, Sequence[tuple[int, float]]]  # by name: (epoch, value)

_MARKED_POINTS = 25  # A longer curve is only a line.
_LINEAR_SPREAD = 20  # If the largest automaton is more times the smallest, the axis is logarithmic.
_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.labelcolor": GREY,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": f"cycler(color={[BLUE, ORANGE, GREEN, GREY]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.06,
    "figure.dpi": 200,  # of the parts that are rasterised
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9.5,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "svg.fonttype": "none",
    "text.color": INK,
    # Users' `$` stays text. So a logarithmic axis needs a plain formatter, such as "{x:g}".
    "text.parse_math": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
}

# A decorator: the function draws in the reports' style, whatever the user's matplotlibrc says.
styled = style.context(["default", _STYLE])


@styled
def picture_of(figure: Figure, name: str, caption: str = "") -> Picture:
    """Draw the figure, once. Its subfigures are the picture's panels."""
    buffer = io.StringIO()
    # The salt keeps ids apart between a page's pictures, and equal between runs.
    with rc_context({"svg.hashsalt": name}), warnings.catch_warnings():
        # The text stays text, which the reader's browser draws in fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        FigureCanvasSVG(figure).print_svg(buffer, metadata=blank)  # savefig would draw it twice.
    width, height = 72 * figure.get_size_inches()
    boxes = [panel.bbox_relative for panel in figure.subfigs]
    panels = [
        (x.x0 * width, (1 - x.y1) * height, x.width * width, x.height * height) for x in boxes
    ]
    svg = "<svg" + buffer.getvalue().partition("<svg")[2]
    return Picture(name, printable(svg), caption, panels)


@styled
def learning_curves(
    curves: Curves, loss_title: str, losses: Mapping[str, str], accuracies: Mapping[str, str]
) -> Picture | None:
    """Losses, accuracies and the learning rate. The two mappings give each curve's label."""
    layout = {loss_title: losses, "Accuracy": accuracies, "Learning rate": {"lr": "learning rate"}}
    panels = {
        title: present
        for title, names in layout.items()
        if (present := {label: curves[key] for key, label in names.items() if curves.get(key)})
    }
    if not panels:
        return None
    figure = Figure((3.4 * len(panels), 2.7))
    for part, title in zip(figure.subfigures(1, len(panels), False)[0], panels, strict=True):
        axes = part.subplots()
        plot_by_epoch(axes, panels[title])
        axes.set(title=title)
        if title == "Accuracy":
            _percent_axis(axes)
        else:
            axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        if title != "Learning rate":
            axes.legend()
    return picture_of(figure, "learning_curves")


def plot_by_epoch(axes: Axes, curves: Curves) -> None:
    """`curves` are by their labels."""
    for label, points in curves.items():
        marker = "." if len(points) < _MARKED_POINTS else ""
        axes.plot(*zip(*points, strict=True), label=label, marker=marker)
    axes.set(xlabel="epoch")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5], min_n_ticks=1))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.locator_params("y", nbins=4)
    axes.grid(axis="y")


@styled
def size_against_fidelity(
    tradeoff: Sequence[tuple[int, float]], exported: int, small: int | None, label: str = "exported"
) -> Figure:
    """Each automaton tried, by its states and fidelity, with lines at the sizes that were kept."""
    figure = Figure((HALF_PAGE, 4.3))
    axes = figure.subplots()
    sizes, fidelities = zip(*sorted(tradeoff), strict=True)
    best = np.maximum.accumulate(fidelities)
    axes.step(sizes, best, where="post", color=BLUE, alpha=0.4, label="best up to that size")
    plot_by_size(axes, tradeoff, exported, label)
    if small:
        axes.axvline(small, color=GREY, linewidth=1, linestyle=":", label="the small one")
    axes.set(title="Size against fidelity", ylabel="fidelity")
    _percent_axis(axes)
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


def _percent_axis(axes: Axes) -> None:
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, 0), min(high, 1 + 0.04 * (1 - low)))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")

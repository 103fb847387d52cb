"""Learning curves."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gramnet.viz.style import percent_axis, styled

Curves = Mapping[str, Sequence[tuple[int, float]]]  # (epoch, value)

_MARKED_POINTS = 25  # A longer curve is only a line.


@styled
def learning_curves(
    curves: Curves, loss_title: str, losses: Mapping[str, str], accuracies: Mapping[str, str]
) -> Figure | None:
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
            percent_axis(axes)
        else:
            axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        if title != "Learning rate":
            axes.legend()
    return figure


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

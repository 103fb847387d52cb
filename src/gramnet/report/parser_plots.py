"""The parser's figures: trees, span charts and annealing."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gramnet.drawing.trees import lay_out
from gramnet.grammar.trees import Tree
from gramnet.parsing.results import Marginal
from gramnet.report.page import printable
from gramnet.report.style import BLUE, GREY, INK, ORANGE, PALE_BLUE, RULE, styled
from gramnet.sampling.schedules import Annealing

_PANELS = 6
_MOST_BARS = 200  # of a larger network, the units that are on the most
_MOST_SPANS = 120
_LEAST_SHOWN = 0.05
_INCHES_A_LETTER = 0.085


@styled
def tree_figure(trees: Sequence[Tree | str], least_inches: float = 4.8) -> Figure:
    """The trees side by side, with their words on one line."""
    figure = Figure()
    axes = figure.subplots()
    placed, letters = lay_out(trees)
    for text, x, y, children in placed:
        for child_x, top in children:
            heights = [y - 0.28, y - 0.68, top + 0.3]
            axes.plot([x, child_x, child_x], heights, color=GREY, linewidth=0.7)
        axes.text(x, y, printable(text), ha="center", va="center", color=BLUE if y else INK)
    height = max(node.level for node in placed) + 1
    inches = max(least_inches, _INCHES_A_LETTER * letters)
    margin = (inches / _INCHES_A_LETTER - letters) / 2
    axes.set(xlim=(-margin - 1, letters + margin), ylim=(-0.5, height - 0.5))
    axes.set_axis_off()
    figure.set_size_inches(inches, 0.33 * height + 0.1)
    return figure


@styled
def span_chart(words: Sequence[str], marginals: Sequence[Marginal]) -> Figure:
    """A bar over each constituent's words, filled as far as its probability goes."""
    likely = sorted(marginals, key=lambda m: -m.probability)[:_MOST_SPANS]
    figure = Figure()
    axes = figure.subplots()
    taken: list[set[int]] = []  # for each row, the words that its bars cover
    for label, start, end, probability, _ in sorted(likely, key=lambda m: m.end - m.start):
        if probability < _LEAST_SHOWN:
            continue
        span = set(range(start, end))
        row = next((number for number, used in enumerate(taken) if not used & span), len(taken))
        taken[row:] = [span.union(*taken[row : row + 1]), *taken[row + 1 :]]
        certain, width = probability >= 0.995, end - start - 0.08
        fill = PALE_BLUE if certain else ORANGE + "55"
        axes.barh(row, width * probability, 0.8, start + 0.04, color=fill)
        outline = BLUE if certain else ORANGE
        axes.barh(row, width, 0.8, start + 0.04, fill=False, edgecolor=outline, linewidth=0.6)
        text = printable(label) if certain else f"{printable(label)} {probability:.2f}"
        axes.text((start + end) / 2, row, text, ha="center", va="center", size=7.5)
    axes.set_xticks(np.arange(len(words)) + 0.5, map(printable, words))
    axes.set(xlim=(0, len(words)), ylim=(-0.6, len(taken) - 0.4), yticks=[])
    axes.tick_params(length=0, labelcolor=INK)
    axes.spines[:].set_visible(False)
    names = [*words, *(m.label for m in likely if m.end - m.start == 1)]
    inches = _INCHES_A_LETTER * len(words) * min(max(map(len, names)), 12)
    figure.set_size_inches(max(10, inches), 0.24 * len(taken) + 0.5)
    return figure


@styled
def annealing_panels(annealing: Annealing) -> Figure:
    """The paper's figure 5. Blue units end up on."""
    temperatures, outputs = annealing.temperatures, annealing.outputs
    units = np.sort(np.argsort(-outputs.max(axis=0), kind="stable")[:_MOST_BARS])
    stages = np.unique(np.linspace(0, len(temperatures) - 1, _PANELS).astype(int))
    colours = np.where(outputs[-1, units] > 0, BLUE, GREY)
    figure = Figure(figsize=(10, 4.6))
    panels = figure.subplots(2, _PANELS // 2, sharex=True, sharey=True).ravel()
    for axes, stage in zip(panels, stages, strict=False):
        _outputs(axes, outputs[stage, units], colours)
        axes.set_title(f"T = {temperatures[stage]:g}")
    for axes in panels[len(stages) :]:
        axes.set_axis_off()
    whole = len(units) == outputs.shape[1]
    figure.supxlabel("unit" if whole else f"the {len(units)} most active units", size=8.5)
    figure.supylabel("average output", size=8.5)
    return figure


def _outputs(axes: Axes, outputs: np.ndarray, colours: np.ndarray) -> None:
    units = np.arange(len(outputs))
    axes.axhline(0, color=RULE, linewidth=0.8)
    axes.vlines(units, -1, outputs, colors=colours.tolist(), linewidth=0.6, alpha=0.5)
    axes.scatter(units, outputs, s=9 if len(units) < 80 else 3, c=colours, linewidths=0)
    axes.set(ylim=(-1.1, 1.1), yticks=[-1, 0, 1])


@styled
def energy_figure(annealing: Annealing) -> Figure:
    figure = Figure(figsize=(4.8, 2.8))
    axes = figure.subplots()
    stages = np.arange(len(annealing.temperatures))
    axes.plot(stages, annealing.energies, marker="o", markersize=3.5)
    if annealing.freezing_point is not None:
        frozen = np.flatnonzero(annealing.temperatures == annealing.freezing_point)[0]
        axes.axvline(frozen, color=ORANGE, linestyle="--", linewidth=1, label="freezing point")
        axes.legend()
    ticks = stages[:: len(stages) // 12 + 1]
    axes.set_xticks(ticks, [f"{annealing.temperatures[stage]:g}" for stage in ticks])
    axes.set(xlabel="temperature, in the order of the schedule", ylabel="average energy")
    axes.grid(axis="y")
    return figure

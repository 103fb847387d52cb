"""The parser's figures: trees, span charts and annealing."""

from collections.abc import Collection, Sequence

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gramnet.drawing.trees import lay_out
from gramnet.grammar.trees import Tree
from gramnet.parsing.results import Marginal
from gramnet.report.page import printable
from gramnet.report.style import BLUE, GREY, INK, ORANGE, RULE, styled
from gramnet.sampling.schedules import Annealing

_PANELS = 6
_MOST_BARS = 200  # of a larger network, the units that are on the most
_MOST_SPANS = 120
_LEAST_SHOWN = 0.05
_INCHES_A_LETTER = 0.088
_LEAST_INCHES = 3.6  # A phone shows this much at its full size.


@styled
def tree_figure(trees: Sequence[Tree | str]) -> Figure:
    """The trees side by side, with their words on one line."""
    figure = Figure()
    axes = figure.subplots()
    placed, letters = lay_out(trees)
    for text, x, y, children in placed:
        for child_x, top in children:
            heights = [y - 0.28, y - 0.68, top + 0.3]
            axes.plot([x, child_x, child_x], heights, color=GREY, linewidth=0.7)
        style = "normal" if y else "italic"
        axes.text(x, y, printable(text), ha="center", va="center", style=style)
    height = max(node.level for node in placed) + 1
    inches = max(_LEAST_INCHES, _INCHES_A_LETTER * letters)
    margin = (inches / _INCHES_A_LETTER - letters) / 2
    axes.set(xlim=(-margin - 1, letters + margin), ylim=(-0.5, height - 0.5))
    axes.set_axis_off()
    figure.set_size_inches(inches, 0.33 * height + 0.1)
    return figure


@styled
def span_chart(
    words: Sequence[str],
    marginals: Sequence[Marginal],
    unary: Collection[tuple[str, str]],
    best: Tree | None = None,
) -> Figure:
    """A bar over each constituent's words, filled as far as its probability goes.

    Over one span, a parent stands above its child. `unary` has such pairs of labels, and the
    `best` tree orders those that form a cycle.
    """
    graph = nx.DiGraph(list(unary))
    heights = {label: len(nx.descendants(graph, label)) for label in graph}
    places = {span: place for place, span in enumerate(best.spans() if best else [])}

    def from_below(m: Marginal) -> tuple[int, int, int]:
        return m.end - m.start, heights.get(m.label, 0), places.get(m[:3], 0)

    likely = sorted(marginals, key=lambda m: -m.probability)[:_MOST_SPANS]
    figure = Figure()
    axes = figure.subplots()
    taken: list[set[int]] = []  # for each row, the words that its bars cover
    letters = max(map(len, words), default=1)  # of room for each word
    for label, start, end, probability, _ in sorted(likely, key=from_below):
        if probability < _LEAST_SHOWN:
            continue
        span = set(range(start, end))
        row = next((number for number, used in enumerate(taken) if not used & span), len(taken))
        taken[row:] = [span.union(*taken[row : row + 1]), *taken[row + 1 :]]
        certain, width = probability >= 0.995, end - start - 0.08
        fill = RULE if certain else ORANGE + "55"
        axes.barh(row, width * probability, 0.8, start + 0.04, color=fill)
        outline = GREY if certain else ORANGE
        axes.barh(row, width, 0.8, start + 0.04, fill=False, edgecolor=outline, linewidth=0.6)
        text = printable(label) if certain else f"{printable(label)} {probability:.2f}"
        letters = max(letters, -(-len(text) // max(end - start, 1)))
        axes.text((start + end) / 2, row, text, ha="center", va="center", size=9)
    axes.set_xticks(np.arange(len(words)) + 0.5, map(printable, words))
    axes.set(xlim=(0, len(words)), ylim=(-0.6, len(taken) - 0.4), yticks=[])
    axes.tick_params(length=0, labelcolor=INK)
    axes.spines[:].set_visible(False)
    inches = _INCHES_A_LETTER * len(words) * min(letters, 16)
    figure.set_size_inches(max(4.8, inches), 0.26 * len(taken) + 0.5)
    return figure


@styled
def annealing_panels(annealing: Annealing) -> Figure:
    """The paper's figure 5. Blue units end up on."""
    temperatures, outputs = annealing.temperatures, annealing.outputs
    units = np.sort(np.argsort(-outputs.max(axis=0), kind="stable")[:_MOST_BARS])
    stages = np.unique(np.linspace(0, len(temperatures) - 1, _PANELS).astype(int))
    colours = np.where(outputs[-1, units] > 0, BLUE, GREY)
    columns = min(len(stages), _PANELS // 2)
    rows = -(-len(stages) // columns)
    figure = Figure(figsize=(3.4 * columns, 2.2 * rows))
    grid = figure.add_gridspec(rows, columns)
    whole = len(units) == outputs.shape[1]
    for place, stage in enumerate(stages):
        axes = figure.add_subfigure(grid[place]).subplots()
        _outputs(axes, outputs[stage, units], colours)
        axes.set(title=f"T = {temperatures[stage]:g}", ylabel="average output")
        axes.set_xlabel("unit" if whole else f"the {len(units)} most active units")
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
    axes.plot(stages, annealing.energies, color=INK, marker="o", markersize=3.5)
    if annealing.freezing_point is not None:
        frozen = np.flatnonzero(annealing.temperatures == annealing.freezing_point)[0]
        axes.axvline(frozen, color=GREY, linestyle="--", linewidth=1, label="freezing point")
        axes.legend()
    ticks = stages[:: len(stages) // 11 + 1]
    axes.set_xticks(ticks, [f"{annealing.temperatures[stage]:g}" for stage in ticks])
    axes.set(xlabel="temperature, in the order of the schedule", ylabel="average energy")
    axes.grid(axis="y")
    return figure

"""The parser's figures: trees, span charts and annealing."""

from collections.abc import Collection, Sequence

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from rich.cells import cell_len

from gramnet.grammar.trees import Span, Tree
from gramnet.parser.results import Marginal
from gramnet.parser.sampling.schedules import FROZEN, Annealing
from gramnet.run.report.page import Block, Plot
from gramnet.viz.printable import printable
from gramnet.viz.style import BLUE, DARK_ORANGE, GREY, HALF_PAGE, INK, ORANGE, RULE, styled
from gramnet.viz.trees import lay_out

FREEZING = (
    "The freezing point is the first temperature at which every unit's average output is at least "
    f"{FROZEN} from 0, so that each spends {(1 + FROZEN) / 2:.0%} of the time on, or as much off. "
    "Units can still flip below it."
)
_PANELS = 6
_MOST_BARS = 200  # of a larger network, the units that are on the most
_MOST_SPANS = 120
_LEAST_SHOWN, _CERTAIN = 0.05, 0.995  # probabilities
_INCHES_A_LETTER = 0.08
_CAPITAL = 1.15  # letters: labels are mostly in capitals
_LEAST_INCHES = 3.6  # A phone shows this much at its full size.


@styled
def tree_plot(
    name: str, trees: Sequence[Tree | str], caption: str, marked: Collection[Span] = ()
) -> Plot:
    """The trees side by side, with their words on one line. `marked` constituents are orange."""
    figure = Figure()
    axes = figure.subplots()
    placed, letters = lay_out(trees)
    spans = (span for tree in trees if isinstance(tree, Tree) for span in tree.spans())
    branches = []
    for text, x, y, children in placed:
        for child_x, top in children:
            fork = y - 0.5
            branches.append([(x, y - 0.26), (x, fork), (child_x, fork), (child_x, top + 0.3)])
        label = axes.text(x, y, printable(text), ha="center", va="center", in_layout=False)
        if not children:
            label.set(style="italic")
        elif next(spans) in marked:
            label.set(color=DARK_ORANGE, weight="bold")
    axes.add_collection(LineCollection(branches, color=GREY, linewidth=0.7))
    height = max(node.level for node in placed) + 1
    inches = max(_LEAST_INCHES, _INCHES_A_LETTER * letters)
    margin = (inches / _INCHES_A_LETTER - letters) / 2
    axes.set(xlim=(-margin - 1, letters + margin), ylim=(-0.5, height - 0.5))
    axes.set_axis_off()
    figure.set_size_inches(inches, 0.33 * height + 0.1)
    return Plot(name, figure, caption, wide=inches > HALF_PAGE)


@styled
def span_plot(
    name: str,
    words: Sequence[str],
    marginals: Sequence[Marginal],
    unary: Collection[tuple[str, str]],
    caption: str,
    best: Tree | None = None,
) -> Plot:
    """A bar over each constituent's words, filled as far as its probability goes.

    Over one span, a parent stands above its child. `unary` has such pairs of labels, and the
    `best` tree orders those that form a cycle.
    """
    graph = nx.DiGraph(list(unary))
    heights = {label: len(nx.descendants(graph, label)) for label in graph}
    places = {span: place for place, span in enumerate(best.spans() if best else [])}

    def from_below(m: Marginal) -> tuple[int, int, int]:
        return m.end - m.start, heights.get(m.label, 0), places.get(m[:3], 0)

    likely = [m for m in marginals if m.probability >= _LEAST_SHOWN and m.start < m.end]
    caption += f" Grey bars round to 1. Those under {_LEAST_SHOWN} are left out"
    if len(likely) > _MOST_SPANS:
        caption += f", and only the {_MOST_SPANS} fullest of the rest are drawn"
    likely = sorted(sorted(likely, key=lambda m: -m.probability)[:_MOST_SPANS], key=from_below)
    texts = [
        printable(m.label) + ("" if m.probability >= _CERTAIN else f" {m.probability:.2f}")
        for m in likely
    ]
    edges = _word_edges(words, likely, texts)

    figure = Figure()
    axes = figure.subplots()
    taken: list[set[int]] = []  # for each row, the words that its bars cover
    for (_, start, end, probability, _), text in zip(likely, texts, strict=True):
        span = set(range(start, end))
        row = next((number for number, used in enumerate(taken) if not used & span), len(taken))
        taken[row:] = [span.union(*taken[row : row + 1]), *taken[row + 1 :]]
        left, width = edges[start] + 0.25, edges[end] - edges[start] - 0.5
        fill, outline = (RULE, GREY) if probability >= _CERTAIN else (ORANGE + "55", ORANGE)
        axes.barh(row, width * probability, 0.8, left, color=fill)
        axes.barh(row, width, 0.8, left, fill=False, edgecolor=outline, linewidth=0.6)
        # At the left, where the bar's filling starts: a long bar's middle may be out of view.
        axes.text(left + 0.4, row, text, va="center_baseline", in_layout=False)
    axes.set_xticks(edges[:-1] + 0.65, map(printable, words), ha="left", style="italic")
    axes.set(xlim=(0, edges[-1]), ylim=(-0.6, len(taken) - 0.4), yticks=[])
    axes.tick_params(length=0, labelcolor=INK)
    axes.spines[:].set_visible(False)
    inches = max(_LEAST_INCHES, _INCHES_A_LETTER * edges[-1] + 0.1)
    figure.set_size_inches(inches, 0.24 * len(taken) + 0.4)
    return Plot(name, figure, f"{caption}.", wide=inches > HALF_PAGE)


def _word_edges(words: Sequence[str], bars: Sequence[Marginal], texts: Sequence[str]) -> np.ndarray:
    """[words + 1], in letters: there is room for each word, and for each bar's text."""
    widths = np.array([cell_len(word) + 1.5 for word in words])
    for bar, text in zip(bars, texts, strict=True):
        own = widths[bar.start : bar.end]
        own += max(0, _CAPITAL * cell_len(text) + 1.5 - own.sum()) / len(own)
    return np.append(0, widths.cumsum())


def annealing_plots(annealing: Annealing, remark: str = "") -> list[Block]:
    outputs = (
        "Each unit's average output as the temperature T falls, from −1 (always off) to +1 (always "
        f"on). Blue units end up on.{remark}"
    )
    energy = "The machine's average energy at each temperature."
    return [
        Plot("annealing", _annealing_panels(annealing), outputs),
        Plot("energy", _energy_figure(annealing), energy, wide=False),
    ]


@styled
def _annealing_panels(annealing: Annealing) -> Figure:
    """The paper's figure 5."""
    temperatures, outputs = annealing.temperatures, annealing.outputs
    units = np.sort(np.argsort(-outputs.max(axis=0), kind="stable")[:_MOST_BARS])
    stages = np.unique(np.linspace(0, len(temperatures) - 1, _PANELS).astype(int))
    colours = np.where(outputs[-1, units] > 0, BLUE, GREY)
    columns = min(len(stages), _PANELS // 2)
    rows = -(-len(stages) // columns)
    figure = Figure((3.4 * columns, 2.2 * rows))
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
def _energy_figure(annealing: Annealing) -> Figure:
    figure = Figure((HALF_PAGE, 3))
    axes = figure.subplots()
    stages = np.arange(len(annealing.temperatures))
    axes.plot(stages, annealing.energies, color=INK, marker="o", markersize=3.5)
    if annealing.freezing_point is not None:
        frozen = np.flatnonzero(annealing.temperatures == annealing.freezing_point)[0]
        axes.axvline(frozen, color=GREY, linestyle="--", linewidth=1, label="freezing point")
        figure.legend(loc="outside upper right")
    ticks = stages[:: len(stages) // 11 + 1]
    axes.set_xticks(ticks, [f"{annealing.temperatures[stage]:g}" for stage in ticks])
    axes.set(xlabel="temperature, in the order of the schedule", ylabel="average energy")
    axes.grid(axis="y")
    return figure

"""The figures of a learned parser's report."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gramnet.tasks.treebank.bracketing import BracketCounts
from gramnet.tasks.treebank.evaluation import Reliability, Tested
from gramnet.viz.diagram import abridged
from gramnet.viz.style import BLUE, GREY, HALF_PAGE, INK, ORANGE, styled

_LENGTHS = ((1, 10), (11, 20), (21, 30), (31, 40), (41, 60), (61, np.inf))
_LABELS = 10


def f1_by_length(tested: Tested) -> Figure:
    groups = {}
    for shortest, longest in _LENGTHS:
        if count := sum(shortest <= len(tree.words) <= longest for tree in tested.learned.gold):
            name = f"{shortest}–{longest}" if longest < np.inf else f"{shortest}+"
            groups[f"{name} ({count:,})"] = [side.total(shortest, longest) for side in tested[:2]]
    return _paired_bars(groups, "F1 by words in the sentence")


def f1_by_label(tested: Tested) -> Figure:
    learned = tested.learned.by_label
    groups = {
        f"{abridged(label, 12)} ({learned[label].gold:,})": [
            side.by_label.get(label, BracketCounts()) for side in tested[:2]
        ]
        for label in sorted(learned, key=lambda label: -learned[label].gold)[:_LABELS]
        if learned[label].gold
    }
    return _paired_bars(groups, "F1 by label")


@styled
def _paired_bars(groups: Mapping[str, list[BracketCounts]], title: str) -> Figure:
    figure = Figure((HALF_PAGE, 4.6))
    axes, places = figure.subplots(), np.arange(len(groups))
    for side, (name, colour) in enumerate((("learned parser", BLUE), ("plain PCFG", ORANGE))):
        lengths = [100 * pair[side].f1 for pair in groups.values()]
        bars = axes.barh(places + 0.42 * side - 0.21, lengths, 0.38, color=colour, label=name)
        axes.bar_label(bars, fmt="%.0f%%", padding=3)
    axes.set_yticks(places, groups)
    axes.set(title=title, xlim=(0, 115), xticks=[], ylim=(max(len(groups), 4) - 0.4, -0.6))
    axes.tick_params(length=0, labelcolor=INK)
    axes.spines["bottom"].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@styled
def calibration_plot(reliability: Reliability) -> Figure:
    figure = Figure((HALF_PAGE, 4.2))
    shares, counts = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    shares.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
    shares.plot(reliability.stated, reliability.right, marker="o", markersize=4, clip_on=False)
    shares.set(ylabel="share that are gold", xlim=(0, 1), ylim=(0, 1))
    shares.grid()
    counts.vlines(reliability.stated, 0, reliability.counts, linewidth=5, clip_on=False)
    counts.set(xlabel="probability given", ylabel="phrases", ylim=(0, None))
    counts.yaxis.set_major_locator(MaxNLocator(2, integer=True))
    counts.yaxis.set_major_formatter("{x:,.0f}")
    return figure

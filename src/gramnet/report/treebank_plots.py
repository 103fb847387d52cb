"""The figures of a learned parser's report."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from gramnet.grammar.bracketing import BracketCounts
from gramnet.parsing.evaluation import Reliability, Tested
from gramnet.report.page import printable
from gramnet.report.style import BLUE, GREY, ORANGE, styled

_LENGTHS = ((1, 10), (11, 20), (21, 30), (31, 40), (41, 60), (61, np.inf))
_LABELS = 14


def f1_by_length(tested: Tested) -> Figure:
    groups = {}
    for shortest, longest in _LENGTHS:
        if count := sum(shortest <= len(tree.words) <= longest for tree in tested.learned.gold):
            name = f"{shortest}–{longest}" if longest < np.inf else f"{shortest}+"
            groups[f"{name}\n{count:,}"] = [side.total(shortest, longest) for side in tested[:2]]
    return _paired_bars(groups, "words in the sentence, and the number of sentences", 4.9)


def f1_by_label(tested: Tested) -> Figure:
    learned = tested.learned.by_label
    groups = {
        f"{printable(label[:10])}\n{learned[label].gold:,}": [
            side.by_label.get(label, BracketCounts()) for side in tested[:2]
        ]
        for label in sorted(learned, key=lambda label: -learned[label].gold)[:_LABELS]
        if learned[label].gold
    }
    return _paired_bars(groups, "label, and the number of gold brackets", 10)


@styled
def _paired_bars(groups: Mapping[str, list[BracketCounts]], title: str, inches: float) -> Figure:
    figure = Figure((inches, 3.3))
    axes, places = figure.subplots(), np.arange(len(groups))
    for side, (name, colour) in enumerate((("learned parser", BLUE), ("plain PCFG", ORANGE))):
        heights = [100 * pair[side].f1 for pair in groups.values()]
        bars = axes.bar(places + 0.4 * side - 0.2, heights, 0.38, color=colour, label=name)
        axes.bar_label(bars, fmt="%.0f", size=9, padding=1)
    axes.set_xticks(places, groups)
    axes.set(xlabel=title, ylabel="F1", ylim=(0, 106))
    axes.tick_params("x", length=0)
    axes.grid(axis="y")
    figure.legend(loc="outside upper right", ncols=2)
    return figure


@styled
def calibration_plot(reliability: Reliability) -> Figure:
    figure = Figure((4.9, 3.3))
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
    axes.plot(reliability.stated, reliability.right, marker="o", markersize=4, clip_on=False)
    for count, stated, right in zip(*reliability, strict=True):
        axes.annotate(
            f"{count:,}", (stated, right), (-4, 4), textcoords="offset points", ha="right", size=9
        )
    axes.set(xlabel="probability given", ylabel="share that are right", xlim=(0, 1), ylim=(0, 1.06))
    axes.grid()
    return figure

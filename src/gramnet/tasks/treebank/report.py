"""The report of `experiment=treebank`."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gramnet.phrasing import percent
from gramnet.run.report.page import Block, Page, Table, interval
from gramnet.tasks.treebank.bracketing import (
    LEAST_CALIBRATED,
    SHORT,
    BracketCounts,
    Bracketing,
    Comparison,
    Reliability,
    Tested,
)
from gramnet.viz.pictures import BLUE, GREY, HALF_PAGE, ORANGE, Picture, abridged, letters
from gramnet.viz.plots import Curves, learning_curves, picture_of, styled
from gramnet.viz.trees import lay_out, trees_svg

_LENGTHS = ((1, 10), (11, 20), (21, 30), (31, 40), (41, 60), (61, np.inf))
_PLOTTED_LABELS = 10
_WORST = 4  # sentences
_DRAWN_LETTERS = 140  # A wider tree does not fit a screen, or a sheet of paper.
_LISTED_LABELS = 100
_LOSSES = {"train/tree_loss": "trees", "train/tag_loss": "tags"}
_ACCURACY_TERMS = (
    "A bracket is a phrase's label with its first and last word, and a gold tree is the treebank's "
    "own. Precision is the share of the parser's brackets that are gold, and recall the share of "
    "gold brackets that it found. F1 is their harmonic mean. They are counted as the program evalb "
    "counts them, without tags and punctuation. The plain PCFG is a simple baseline: the training "
    "trees' rules, each as likely as it is frequent. Both parsers are given only the words."
)
_CALIBRATION_TERMS = (
    "The parser gives each phrase a probability of being in the tree. It is well calibrated if, of "
    "the phrases that it gives 0.7, about 70% are gold, and likewise for other values. The "
    "calibration error is the mean gap between the two."
)


def fill_page(
    page: Page, tested: Tested | None, couplings: Mapping[str, float], curves: Curves
) -> None:
    if tested:
        for label, key in (("Test F1", "f1"), (f"F1 up to {SHORT} words", f"f1_up_to_{SHORT}")):
            baseline = f"The plain PCFG scores {{test/pcfg_{key}:%}}."
            page.headline(label, f"{{test/{key}:%}}", interval(f"test/{key}"), baseline)
        baseline = f"The plain PCFG scores {percent(tested.pcfg.tag_accuracy)}."
        page.headline("Tags right", percent(tested.learned.tag_accuracy), baseline)
        detail = f"Of the {'sampled' if couplings else 'exact'} probabilities. 0 is best."
        page.headline("Calibration error", f"{tested.reliability.error:.3f}", detail)
        by_file = page.by_group("test/f1", "Trees", "F1")
        page.section("Accuracy", _ACCURACY_TERMS, *_accuracy(tested), by_file)
        page.section("Calibration", _CALIBRATION_TERMS, _calibration(tested.reliability))
        page.section("Worst parses", *_worst(tested.learned))
    else:
        detail = "The weights were chosen on these trees, so it may be too high for new ones."
        page.headline("Validation F1", "{val/f1:%}", detail)
    rows = [(kind, f"{weight:+.2f}") for kind, weight in couplings.items()]
    caption = (
        "Learned couplings. For each such pair that a tree holds, its weight is multiplied by "
        "exp(strength). Conjuncts stand on either side of a word such as “and”."
    )
    page.section(
        "Learning",
        page.say("The weights that were kept have an F1 of {val/f1:%} on validation."),
        learning_curves(curves, "Training loss per word", _LOSSES, {"val/f1": "validation F1"}),
        Table(("Pair of phrases", "Strength"), rows, caption, numeric=(1,), wide=False),
    )


def _accuracy(tested: Tested) -> list[Block]:
    learned, pcfg = tested.learned.by_label, tested.pcfg.by_label
    rows = [
        (
            label,
            f"{counts.gold:,}",
            f"{counts.found:,}",
            percent(counts.precision) if counts.found else "–",
            percent(counts.recall) if counts.gold else "–",
            percent(counts.f1),
            percent(pcfg.get(label, BracketCounts()).f1),
        )
        for label, counts in sorted(learned.items(), key=lambda row: -row[1].gold)[:_LISTED_LABELS]
    ]
    header = ("Label", "Gold", "Found", "Precision", "Recall", "F1", "The PCFG's F1")
    by_length = "In parentheses: the number of test sentences."
    by_label = "The commonest labels. In parentheses: how many the gold trees have."
    caption = "The brackets of each label. A dash means that there is nothing to take a share of."
    if len(rows) < len(learned):
        caption += f" These are the {len(rows)} commonest of {len(learned):,} labels."
    return [
        picture_of(_f1_by_length(tested), "f1_by_length", by_length),
        picture_of(_f1_by_label(tested), "f1_by_label", by_label),
        Table(header, rows, caption, numeric=range(1, len(header))),
    ]


def _worst(learned: Comparison) -> list[Block]:
    faults = [counts.gold + counts.found - 2 * counts.matched for counts in learned.by_sentence]
    drawable = (
        (row, found, learned.gold[row])
        for row in sorted(range(len(faults)), key=lambda row: -faults[row])
        if faults[row] and (found := learned.found[row]) and _fit(found, learned.gold[row])
    )
    blocks: list[Block] = []
    for rank, (row, found, gold) in enumerate(islice(drawable, _WORST), 1):
        f1 = percent(learned.by_sentence[row].f1)
        caption = f"The parser's tree for test sentence {row + 1:,}, with an F1 of {f1}."
        blocks += [
            _tree(f"worst_{rank}", found, gold, f"{caption} Orange phrases are wrong."),
            _tree(f"worst_{rank}_gold", gold, found, "Its gold tree. Orange phrases were missed."),
        ]
    lead = (
        "The test sentences with the most wrong and missed brackets, of those short enough to "
        "draw. predictions.tsv has every sentence."
    )
    return [lead, *blocks] if blocks else []


def _fit(*trees: Bracketing) -> bool:
    return all(lay_out([tree.tree()], letters)[1] <= _DRAWN_LETTERS for tree in trees)


def _tree(name: str, tree: Bracketing, other: Bracketing, caption: str) -> Picture:
    marked = set(tree.phrases()) - set(other.phrases())
    return Picture(name, trees_svg([tree.tree()], marked), caption)


def _f1_by_length(tested: Tested) -> Figure:
    groups = {}
    for shortest, longest in _LENGTHS:
        if count := sum(shortest <= len(tree.words) <= longest for tree in tested.learned.gold):
            name = f"{shortest}–{longest}" if longest < np.inf else f"{shortest}+"
            groups[f"{name} ({count:,})"] = [side.total(shortest, longest) for side in tested[:2]]
    return _paired_bars(groups, "F1 by words in the sentence")


def _f1_by_label(tested: Tested) -> Figure:
    learned = tested.learned.by_label
    groups = {
        f"{abridged(label, 12)} ({learned[label].gold:,})": [
            side.by_label.get(label, BracketCounts()) for side in tested[:2]
        ]
        for label in sorted(learned, key=lambda label: -learned[label].gold)[:_PLOTTED_LABELS]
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
    # We make room for the names ourselves: matplotlib can't measure scripts that its font lacks.
    for place, name in enumerate(groups):
        axes.text(-2, place, name, ha="right", va="center", in_layout=False)
    left = -4 - 2.9 * max(map(letters, groups), default=0)
    axes.set(title=title, xlim=(left, 115), ylim=(max(len(groups), 4) - 0.4, -0.6))
    axes.set_axis_off()
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@styled
def _calibration(reliability: Reliability) -> Picture:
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
    caption = (
        f"Phrases with a probability above {LEAST_CALIBRATED}, in bins of 0.1. Above the dashed "
        "line the parser is too modest, and below it too sure."
    )
    return picture_of(figure, "calibration", caption)

"""The report of `experiment=treebank`."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from gramnet.percentages import percent
from gramnet.run.report.curves import Curves, learning_curves
from gramnet.run.report.metrics import interval_in_words, record_section
from gramnet.run.report.page import Block, Headline, Plot, Section, Table, write_page
from gramnet.run.report.tree_plots import tree_plot
from gramnet.tasks.treebank.bracketing import BracketCounts, Bracketing
from gramnet.tasks.treebank.evaluation import LEAST_CALIBRATED, SHORT, Comparison, Tested
from gramnet.tasks.treebank.plots import calibration_plot, f1_by_label, f1_by_length
from gramnet.viz.trees import lay_out

_WORST = 4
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


def write_treebank_report(
    folder: Path,
    tested: Tested | None,
    couplings: Mapping[str, float],
    curves: Curves,
    notes: Sequence[str],
    metrics: Mapping[str, float],
    settings: Mapping[str, Any],
) -> dict[str, Figure]:
    headlines, sections = [], []
    if tested:
        headlines = _headlines(tested, metrics, sampled=bool(couplings))
        sections = [
            Section("Accuracy", _accuracy(tested)),
            Section("Calibration", _calibration(tested)),
            Section("Worst parses", _worst(tested.learned)),
        ]
    elif "val/f1" in metrics:
        detail = "The weights were chosen on these trees, so it may be too high for new ones."
        headlines = [Headline("Validation F1", percent(metrics["val/f1"]), detail)]
    figure = learning_curves(curves, "Training loss per word", _LOSSES, {"val/f1": "validation F1"})
    training: list[Block] = [Plot("learning_curves", figure)] if figure else []
    if couplings:
        rows = [(kind, f"{weight:+.2f}") for kind, weight in couplings.items()]
        caption = (
            "Learned couplings. For each such pair that a tree holds, its weight is multiplied by "
            "exp(strength). Conjuncts stand on either side of a word such as “and”."
        )
        training.append(Table(("Pair of phrases", "Strength"), rows, caption, (1,), wide=False))
    sections += [Section("Learning", training), record_section(metrics, settings)]
    title = f"{settings['name']}, seed {settings['seed']}"
    return write_page(folder, title, headlines, notes, sections)


def _headlines(tested: Tested, metrics: Mapping[str, float], sampled: bool) -> list[Headline]:
    learned, pcfg, reliability = tested
    headlines = [
        Headline(
            label,
            percent(metrics[f"test/{key}"]),
            interval_in_words(metrics, f"test/{key}")
            + f"The plain PCFG scores {percent(metrics[f'test/pcfg_{key}'])}.",
        )
        for label, key in (("Test F1", "f1"), (f"F1 up to {SHORT} words", f"f1_up_to_{SHORT}"))
        if f"test/{key}" in metrics
    ]
    kind = "sampled" if sampled else "exact"
    return [
        *headlines,
        Headline(
            "Tags right",
            percent(learned.tag_accuracy),
            f"The plain PCFG scores {percent(pcfg.tag_accuracy)}.",
        ),
        Headline(
            "Calibration error",
            f"{reliability.error:.3f}",
            f"Of the {kind} probabilities. 0 is best.",
        ),
    ]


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
        _ACCURACY_TERMS,
        Plot("f1_by_length", f1_by_length(tested), by_length, wide=False),
        Plot("f1_by_label", f1_by_label(tested), by_label, wide=False),
        Table(header, rows, caption, numeric=range(1, len(header))),
    ]


def _calibration(tested: Tested) -> list[Block]:
    caption = (
        f"Phrases with a probability above {LEAST_CALIBRATED}, in bins of 0.1. Above the dashed "
        "line the parser is too modest, and below it too sure."
    )
    figure = calibration_plot(tested.reliability)
    return [_CALIBRATION_TERMS, Plot("calibration", figure, caption, wide=False)]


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
    return all(lay_out([tree.tree()])[1] <= _DRAWN_LETTERS for tree in trees)


def _tree(name: str, tree: Bracketing, other: Bracketing, caption: str) -> Plot:
    return tree_plot(name, [tree.tree()], caption, set(tree.phrases()) - set(other.phrases()))

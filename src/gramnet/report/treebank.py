"""The report of `experiment=treebank`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from gramnet.grammar.bracketing import BracketCounts, Bracketing
from gramnet.parsing.evaluation import LEAST_CALIBRATED, SHORT, Comparison, Tested
from gramnet.report.classifier_plots import learning_curves
from gramnet.report.page import (
    Block,
    Headline,
    Plot,
    Section,
    Table,
    metrics_table,
    percent,
    settings_table,
    write_page,
)
from gramnet.report.parser_pages import tree_plot
from gramnet.report.treebank_plots import (
    calibration_plot,
    f1_by_label,
    f1_by_length,
)

_WORST = 4
_DRAWN_LETTERS = 140  # A wider tree is too small to read on the page.
_LISTED_LABELS = 100
_CURVES = {
    "Training loss, a word": {"train/tree_loss": "trees", "train/tag_loss": "tags"},
    "Accuracy": {"val/f1": "validation F1"},
    "Learning rate": {"lr": "learning rate"},
}


def write_treebank_report(
    folder: Path,
    tested: Tested | None,
    couplings: Mapping[str, float],
    curves: Mapping[str, Sequence[tuple[int, float]]],
    notes: Sequence[str],
    metrics: Mapping[str, float],
    settings: Mapping[str, Any],
) -> dict[str, Figure]:
    headlines, sections = [], []
    if tested:
        headlines = _headlines(tested, sampled=bool(couplings))
        sections = [
            Section("Accuracy", _accuracy(tested)),
            Section("Worst parses", _worst(tested[0])),
        ]
    elif "val/f1" in metrics:
        headlines = [Headline("Validation F1", percent(metrics["val/f1"]), "it chose the weights")]
    figure = learning_curves(curves, _CURVES)
    training: list[Block] = [Plot("learning_curves", figure)] if figure else []
    if couplings:
        rows = [(kind, f"{weight:+.2f}") for kind, weight in couplings.items()]
        caption = "Learned couplings. A tree's weight is multiplied by exp(weight) for each pair."
        training.append(Table(("Pair of constituents", "Weight"), rows, caption, (1,), wide=False))
    sections += [
        Section("Training", training),
        Section("The run", [metrics_table(metrics), settings_table(settings)]),
    ]
    title = f"{settings['name']}, seed {settings['seed']}"
    return write_page(folder, title, headlines, notes, sections)


def _headlines(tested: Tested, sampled: bool) -> list[Headline]:
    learned, pcfg, reliability = tested
    headlines = [
        Headline(label, percent(ours.f1), f"the plain PCFG: {percent(theirs.f1)}")
        for label, ours, theirs in (
            ("Test F1", learned.total(), pcfg.total()),
            (f"Up to {SHORT} words", learned.total(longest=SHORT), pcfg.total(longest=SHORT)),
        )
        if ours.gold
    ]
    kind = "sampled" if sampled else "exact"
    return [
        *headlines,
        Headline(
            "Tags right", percent(learned.tag_accuracy), f"PCFG: {percent(pcfg.tag_accuracy)}"
        ),
        Headline("Calibration error", f"{reliability.error:.3f}", f"of {kind} marginals"),
    ]


def _accuracy(tested: Tested) -> list[Block]:
    learned, pcfg = tested.learned.by_label, tested.pcfg.by_label
    rows = [
        (
            label,
            f"{counts.gold:,}",
            f"{counts.found:,}",
            *map(percent, (counts.precision, counts.recall, counts.f1)),
            percent(pcfg.get(label, BracketCounts()).f1),
        )
        for label, counts in sorted(learned.items(), key=lambda row: -row[1].gold)[:_LISTED_LABELS]
    ]
    header = ("Label", "Gold", "Found", "Precision", "Recall", "F1", "The PCFG's F1")
    calibration = (
        f"Constituents with a probability above {LEAST_CALIBRATED}, and how many are in each bin. "
        "On the diagonal, those given p are right p of the time."
    )
    return [
        "Labelled brackets as evalb counts them, without tags and punctuation. Both parsers are "
        "given only the words.",
        Plot("f1_by_length", f1_by_length(tested), "F1 by length.", wide=False),
        Plot("calibration", calibration_plot(tested.reliability), calibration, wide=False),
        Plot("f1_by_label", f1_by_label(tested), "F1 for the commonest labels."),
        Table(header, rows, numeric=range(1, len(header))),
    ]


def _worst(learned: Comparison) -> list[Block]:
    faults = {
        row: counts.gold + counts.found - 2 * counts.matched
        for row, counts in enumerate(learned.by_sentence)
        if counts.f1 < 1 and _letters(learned.gold[row]) <= _DRAWN_LETTERS
    }
    blocks: list[Block] = []
    for rank, row in enumerate(sorted(faults, key=lambda row: -faults[row])[:_WORST], 1):
        gold, found = learned.gold[row], learned.found[row]
        assert found is not None
        if faults[row]:
            f1 = percent(learned.by_sentence[row].f1)
            blocks += [
                _tree(f"worst_{rank}", f"Test sentence {row + 1}, F1 {f1}. Not gold:", found, gold),
                _tree(f"worst_{rank}_gold", "Its gold tree. Missed:", gold, found),
            ]
    lead = (
        "The test sentences with the most wrong and missed brackets, of those short enough to "
        "draw. predictions.tsv has every sentence."
    )
    return [lead, *blocks] if blocks else []


def _letters(tree: Bracketing) -> int:
    return sum(max(map(len, pair)) + 2 for pair in zip(tree.words, tree.tags, strict=True))


def _tree(name: str, caption: str, tree: Bracketing, other: Bracketing) -> Plot:
    own = sorted(set(tree.phrases()) - set(other.phrases()), key=lambda span: (span[1], -span[2]))
    listed = ", ".join(f"{label} {start}–{end}" for label, start, end in own) or "none"
    return tree_plot(name, [tree.tree()], f"{caption} {listed}.")

"""The report of a run that trains a classifier and extracts its automaton."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gramnet.automata.description import Description, Worded
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.percentages import percent
from gramnet.plurals import counted
from gramnet.run.report.automata import acceptor_blocks, glossary
from gramnet.run.report.page import EMPTY_STRING, Block, Page, Table, interval
from gramnet.text.encoders import DiscreteEncoder
from gramnet.viz.pictures import BLUE, GREY, HALF_PAGE, INK, ORANGE
from gramnet.viz.plots import Curves, learning_curves, picture_of, size_against_fidelity, styled

_LISTED = 10  # errors, and disagreements
_UNITS_ON_TOP = 200  # A larger gas would hide the states, so it lies under them.
_CLASSES = (("grammatical", True, BLUE), ("ungrammatical", False, ORANGE))
_LOSSES = {"train/error": "training error", "val/loss": "validation loss"}
_ACCURACIES = {"train/accuracy": "training", "val/balanced_accuracy": "validation, balanced"}
_TEST_TERMS = (
    "Balanced accuracy is the mean of the accuracies on the two labels. The Matthews correlation "
    "is 1 for perfect verdicts, and 0 for guessing. A bag of n-grams is a simple baseline: a "
    "linear model of which runs of one to three words or characters a sentence holds."
)
_EXAMPLES = (
    "The automaton reads each word as one of these symbols. The examples are the commonest in the "
    "training sentences or, for a symbol that those lack, from the lexicon."
)
_EXTRACTION_TERMS = (
    "Extraction looks for a finite automaton that gives the network's verdicts. It tries several "
    "sizes, and exports one as automaton.json. An automaton's fidelity is how often it agrees with "
    "the network, whether or not the network is right."
)
_COLUMNS = ("", "States", "Training accuracy", "Test accuracy", "Matthews correlation")
_MODELS = [
    ("The network", "", "{train/accuracy:%}", "{test/accuracy:%}", "{test/mcc:.2f}"),
    ("Always the commoner label", "", "", "{test/majority_accuracy:%}", ""),
    ("A bag of n-grams", "", "", "{test/ngram_accuracy:%}", "{test/ngram_mcc:.2f}"),
    ("The same over the tags", "", "", "{test/tag_ngram_accuracy:%}", "{test/tag_ngram_mcc:.2f}"),
    (
        "The automaton made by Roa and Nino's method",
        "{nfa/states:,.0f}",
        "{nfa/train_accuracy:%}",
        "{nfa/test_accuracy:%}",
        "",
    ),
    (
        "The exported automaton",
        "{automaton/states:,.0f}",
        "",
        "{automaton/test_accuracy:%}",
        "{automaton/test_mcc:.2f}",
    ),
]
_PAPERS_FIGURES = {
    "Training accuracy": "{train/accuracy:%}",
    "Training error, E_avg": "{train/error:.5f}",
    "Test accuracy": "{test/accuracy:%}",
    "Test accuracy on grammatical sentences": "{test/grammatical_accuracy:%}",
    "Test accuracy on ungrammatical sentences": "{test/ungrammatical_accuracy:%}",
    "Their automaton's states": "{nfa/states:,.0f}",
    "Its training accuracy": "{nfa/train_accuracy:%}",
    "Its test accuracy": "{nfa/test_accuracy:%}",
    "Its gas's quantisation error": "{nfa/quantization_error:.3f}",
}
_FURTHER_FIGURES = (
    "The network's training error, Roa and Nino's E_avg, is {train/error:.5f}.",
    "Its balanced accuracy on validation is {val/balanced_accuracy:%}.",
    "It is right on {test/grammatical_accuracy:%} of the grammatical test sentences, and on "
    "{test/ungrammatical_accuracy:%} of the ungrammatical.",
    "It flags {test/unfamiliar:%} of the test sentences as unlike those that it learned from.",
)


@dataclass(frozen=True)
class ExtractionView:
    """What the report shows of an extraction."""

    exported: Description
    small: Description | None  # a stand-in for a large automaton
    judged_on: str  # what their fidelities were measured on
    encoder: DiscreteEncoder
    # Sentences with their encodings. They can be traced, and they choose the edges to draw.
    sentences: list[tuple[str, list[Worded]]]
    states: np.ndarray  # [points, dimensions]
    state_verdicts: np.ndarray  # [points] bool
    gas: GrowingNeuralGas | None
    tradeoff: list[tuple[int, float]]  # (states, validation fidelity)
    disagreements: list[tuple[str, ...]]


@dataclass(frozen=True)
class ClassifierReport:
    title: str
    metrics: dict[str, float]
    notes: list[str]
    curves: Curves
    sentences: list[str]  # The test set.
    labels: np.ndarray  # [sentences] bool
    scores: np.ndarray  # [sentences]; over 0.5 is grammatical
    settings: dict[str, Any]
    extraction: ExtractionView | None = None
    paper: dict[str, float] = field(default_factory=dict)  # Roa and Nino's, under our names
    grammar: list[Block] = field(default_factory=list)


def write_classifier_report(report: ClassifierReport, folder: Path) -> None:
    """Write `report.html` and `figures/*.svg`."""
    page = Page(report.title, report.metrics, report.settings, report.notes)
    _add_headlines(page)
    if report.paper:
        theirs = Page("", report.paper, {})
        rows = [(name, cell, theirs.say(cell)) for name, cell in _PAPERS_FIGURES.items()]
        page.section(
            "Beside the paper",
            "Roa and Nino (2003) measured their figures on their own corpus.",
            page.comparison(("", "This run", "The paper"), rows),
        )
    page.section("The grammar", *report.grammar)
    page.section(
        "Results",
        page.comparison(_COLUMNS, _MODELS),
        page.say(*_FURTHER_FIGURES),
        page.by_group("test/accuracy", "Sentences"),
        *(_test_blocks(report) if report.sentences else ()),
    )
    page.section("Learning", learning_curves(report.curves, "Error", _LOSSES, _ACCURACIES))
    if view := report.extraction:
        page.section("Extraction", _EXTRACTION_TERMS, *_extraction_blocks(view))
        if view.small:
            page.section(
                "A small automaton",
                f"The exported automaton has {_size_and_fidelity(view.exported)}. This small one "
                f"was tried too. It has {_size_and_fidelity(view.small)}. Read it as a sketch: "
                "verdicts come from the exported one.",
                *acceptor_blocks(view.small, "small_automaton", view.sentences, None),
            )
        blocks = acceptor_blocks(view.exported, "automaton", view.sentences, view.encoder)
        page.section("The automaton", *blocks)
        page.section("The symbols", *glossary(view.exported.glosses, _EXAMPLES))
    page.write(folder)


def _add_headlines(page: Page) -> None:
    metrics = page.metrics
    is_weak = metrics.get("test/accuracy", 1) <= metrics.get("test/majority_accuracy", 0)
    page.headline(
        "Test accuracy",
        "{test/accuracy:%}",
        interval("test/accuracy"),
        "No better than the commoner label's {test/majority_accuracy:%}."
        if is_weak
        else "Always giving the commoner label scores {test/majority_accuracy:%}.",
    )
    page.headline(
        "Balanced accuracy",
        "{test/balanced_accuracy:%}",
        "Chance scores 50%.",
        "Matthews correlation: {test/mcc:.2f}.",
        "That of a bag of n-grams: {test/ngram_mcc:.2f}.",
    )
    target = {1: "Exactly the target's language.", 0: "Not the target's language."}
    page.headline(
        "Automaton",
        "{automaton/states:states}",
        target.get(round(metrics.get("automaton/equivalent", -1)), ""),
        "Test accuracy: {automaton/test_accuracy:%}.",
    )
    page.headline(
        "Grammar",
        "{grammar/rules:,.0f} rules",
        "Test accuracy: {grammar/test_accuracy:%}.",
        "It agrees with the network on {grammar/test_fidelity:%} of the test sentences.",
    )
    page.headline(
        "Fidelity",
        "{automaton/test_fidelity:%}",
        "The share of test sentences on which automaton and network agree.",
        "On mutated strings: {automaton/mutation_fidelity:%}.",
    )


def _test_blocks(report: ClassifierReport) -> list[Block]:
    labels, scores = np.asarray(report.labels, bool), np.asarray(report.scores, float)
    wrong = np.flatnonzero((scores > 0.5) != labels)
    worst = wrong[np.argsort(-abs(scores[wrong] - 0.5), kind="stable")[:_LISTED]]
    rows = [
        (report.sentences[row] or EMPTY_STRING, _word(labels[row]), f"{scores[row]:.3f}")
        for row in worst
    ]
    caption = f"The worst errors, most confident first: {len(worst)} of {len(wrong):,}."
    return [
        _TEST_TERMS,
        picture_of(
            confusion_matrix(labels, scores > 0.5),
            "confusion_matrix",
            f"{counted(len(labels), 'test sentence')}. Each row's shares add up to 100%.",
        ),
        picture_of(
            score_histogram(labels, scores),
            "scores",
            "The network's scores, by label. A score over 0.5 is the verdict “grammatical”.",
        ),
        Table(("Sentence", "Label", "Score"), rows, caption, numeric=(2,))
        or "The network makes no error on the test set.",
    ]


def _extraction_blocks(view: ExtractionView) -> list[Block]:
    blocks: list[Block] = []
    if view.gas is not None and len(view.states):
        units = view.gas.vectors.detach().cpu().double().numpy()
        states, verdicts = np.asarray(view.states, float), np.asarray(view.state_verdicts, bool)
        figure = hidden_states(states, verdicts, units, list(view.gas.topology().edges))
        caption = (
            f"{counted(len(states), 'hidden state')} of the network, coloured by its verdict there "
            f"and projected from {counted(states.shape[1], 'dimension')}. The gas (a growing "
            f"neural gas) sorts them into clusters: one for each of its {len(units):,} units."
        )
        blocks.append(picture_of(figure, "hidden_states", caption))
    if view.tradeoff:
        small = len(view.small.states) if view.small else None
        figure = size_against_fidelity(view.tradeoff, len(view.exported.states), small)
        caption = f"Each automaton tried. Its fidelity is measured on {view.judged_on}."
        blocks.append(picture_of(figure, "size_against_fidelity", caption))
    rows = []
    for symbols in sorted(view.disagreements, key=len)[:_LISTED]:
        accepted = view.exported.automaton.accepts(symbols)
        rows.append((" ".join(symbols) or EMPTY_STRING, _word(not accepted), _word(accepted)))
    caption = (
        "The shortest known strings on which network and automaton disagree. Such strings are "
        "often unlike the data."
    )
    return [*blocks, Table(("Symbols", "Network", "Automaton"), rows, caption)]


def _size_and_fidelity(description: Description) -> str:
    size = counted(len(description.states), "state")
    if description.fidelity is None:
        return size
    return f"{size} and a fidelity of {percent(description.fidelity)}"


def _word(grammatical: bool) -> str:
    return "grammatical" if grammatical else "ungrammatical"


@styled
def confusion_matrix(labels: np.ndarray, verdicts: np.ndarray) -> Figure:
    counts = np.bincount(2 * ~labels + ~verdicts, minlength=4).reshape(2, 2)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    figure = Figure((HALF_PAGE, 2.9))
    axes = figure.subplots()
    shades = LinearSegmentedColormap.from_list("shades", ["#f5f7fa", "#93b8e6"])
    axes.pcolormesh(shares, cmap=shades, vmin=0, vmax=1, edgecolor="white", linewidth=2)
    for (row, column), count in np.ndenumerate(counts):
        x, y = column + 0.5, row + 0.5
        axes.text(x, y, f"{count:,}", ha="center", size=15, weight="bold")
        if counts[row].any():
            axes.text(x, y + 0.2, percent(shares[row, column]), ha="center")
    names = [name for name, _, _ in _CLASSES]
    axes.set_xticks([0.5, 1.5], names)
    axes.set_yticks([0.5, 1.5], names, rotation=90, va="center")
    axes.set(title="Confusion matrix", xlabel="the network's verdict", ylabel="label", ylim=(2, 0))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


@styled
def score_histogram(labels: np.ndarray, scores: np.ndarray) -> Figure:
    figure = Figure((HALF_PAGE, 2.9))
    axes = figure.subplots()
    axes.hist(
        [scores[labels == label].clip(0, 1) for _, label, _ in _CLASSES],
        bins=10,
        range=(0, 1),
        color=[colour for _, _, colour in _CLASSES],
        label=[name for name, _, _ in _CLASSES],
    )
    axes.axvline(0.5, color=GREY, linewidth=0.8, linestyle="--")
    axes.set(title="Scores", xlabel="score", ylabel="sentences", xticks=[0, 0.5, 1], xlim=(0, 1))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@styled
def hidden_states(
    states: np.ndarray, verdicts: np.ndarray, units: np.ndarray, edges: Sequence[tuple[int, int]]
) -> Figure:
    """States and units on the states' first two principal components."""
    mean = states.mean(axis=0)
    variances, directions = np.linalg.eigh((states - mean).T @ (states - mean))
    plane, shares = np.zeros((states.shape[1], 2)), np.zeros(2)  # One dimension gives a line.
    plane[:, : len(variances)] = directions[:, ::-1][:, :2]
    shares[: len(variances)] = variances[::-1][:2].clip(0) / (variances.sum() or 1)
    points, nodes = (states - mean) @ plane, (units - mean) @ plane

    figure = Figure((HALF_PAGE, 4.3))
    axes = figure.subplots()
    layer = 3 if len(units) <= _UNITS_ON_TOP else 1  # The states' is 2.
    for name, verdict, colour in _CLASSES:
        x, y = points[verdicts == verdict].T
        axes.plot(x, y, "o", color=colour, markersize=3.2, mew=0, alpha=0.5, label=name)
    thinning = min(1, 8 / np.sqrt(len(units) or 1))
    # One line with a gap after each edge is far quicker to draw than a line for each.
    ends = np.append(nodes, [[np.nan, np.nan]], 0)[[at for edge in edges for at in (*edge, -1)]]
    axes.plot(*ends.T, color=INK, linewidth=0.6 * thinning, alpha=0.5, zorder=layer)
    size = 1 + 2.8 * thinning
    axes.plot(
        *nodes.T, "o", color=INK, mfc="white", ms=size, mew=size / 5, zorder=layer, label="unit"
    )
    for line in axes.lines:  # Thousands of marks would make a large, slow SVG.
        line.set_rasterized(True)
    axes.set(title="Hidden states and the gas", xticks=[], yticks=[])
    axes.set_xlabel(f"component 1 ({shares[0]:.0%} of the variance)")
    axes.set_ylabel(f"component 2 ({shares[1]:.0%})")
    figure.legend(loc="outside lower center", ncols=3, markerscale=1.8, handletextpad=0)
    return figure

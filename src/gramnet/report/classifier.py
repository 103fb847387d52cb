"""The report of a run that trains a classifier and extracts its automaton."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gramnet.automata.description import Description
from gramnet.automata.usage import Worded
from gramnet.drawing.diagram import plan_diagram
from gramnet.encoding.encoded import DiscreteEncoder
from gramnet.encoding.symbols import Encoding
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.report import classifier_plots as plots
from gramnet.report.explorer import diagram_figure, diagram_svg, explorer, viewer
from gramnet.report.in_words import glossary, groups_table, states_table, transitions_table
from gramnet.report.page import (
    Block,
    Headline,
    Plot,
    Section,
    Table,
    metrics_table,
    percent,
    save_svg,
    settings_table,
    write_page,
)

_ROWS = 10
_EMPTY = "(the empty string)"


@dataclass(frozen=True)
class ExtractionView:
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
    stop_reason: str


@dataclass(frozen=True)
class ClassifierReport:
    title: str
    metrics: dict[str, float]
    notes: list[str]
    curves: dict[str, list[tuple[int, float]]]  # (epoch, value)
    sentences: list[str]  # The test set.
    labels: np.ndarray  # [sentences] bool
    scores: np.ndarray  # [sentences]; over 0.5 is grammatical
    settings: dict[str, Any]
    extraction: ExtractionView | None = None
    categories: Sequence[str | None] = ()  # of the test sentences


def write_classifier_report(report: ClassifierReport, folder: Path) -> dict[str, Figure]:
    """Write `report.html` and `figures/*.svg`, and return the figures by name."""
    curves = plots.learning_curves(report.curves)
    sections = [
        Section("On the test set", _test_blocks(report)),
        Section("Learning", [Plot("learning_curves", curves)] if curves else []),
    ]
    figures = {}
    if view := report.extraction:
        strings = [each.symbols for _, encodings in view.sentences for each in encodings]
        diagram = plan_diagram(view.exported.automaton, strings)
        picture = save_svg(folder, "automaton", diagram_svg(diagram))
        figures["automaton"] = diagram_figure(diagram)
        box = explorer(diagram, picture, view.encoder, view.sentences)
        sections += [
            Section("Extraction", _extraction_blocks(view)),
            Section("A small automaton", _small_blocks(view, strings, folder)),
            Section("The automaton", [box, *_tables(view.exported)]),
            Section("The symbols", glossary(view.exported)),
        ]
    record = [metrics_table(report.metrics), settings_table(report.settings)]
    sections.append(Section("Metrics and settings", [table for table in record if table.rows]))
    headlines = _headlines(report.metrics)
    return write_page(folder, report.title, headlines, report.notes, sections) | figures


def _headlines(metrics: dict[str, float]) -> list[Headline]:
    def said(key: str, wording: str) -> str:
        value = metrics.get(key)
        return "" if value is None else wording.format(value, share=percent(value))

    baseline = said("test/majority_accuracy", "Always giving the commoner label scores {share}.")
    if metrics.get("test/accuracy", 1) <= metrics.get("test/majority_accuracy", 0):
        baseline = said("test/majority_accuracy", "No better than the commoner label's {share}.")
    if "test/accuracy_low" in metrics:
        ends = (percent(metrics[f"test/accuracy_{end}"]) for end in ("low", "high"))
        baseline = "95% interval: {} to {}. ".format(*ends) + baseline
    baseline += said("test/ngram_accuracy", " A bag of n-grams scores {share}.")
    size = said("automaton/states", "{:,.0f} state")
    size += "s" * (bool(size) and metrics["automaton/states"] != 1)
    target = {1: "Exactly the target's language. ", 0: "Not the target's language. "}
    headlines = [
        Headline("Test accuracy", said("test/accuracy", "{share}"), baseline),
        Headline(
            "Balanced accuracy",
            said("test/balanced_accuracy", "{share}"),
            "Chance scores 50%."
            + said("test/mcc", " Matthews correlation: {:.2f}.")
            + said("test/ngram_mcc", " That of a bag of n-grams: {:.2f}."),
        ),
        Headline(
            "Automaton",
            size,
            target.get(round(metrics.get("automaton/equivalent", -1)), "")
            + said("automaton/test_accuracy", "Test accuracy: {share}."),
        ),
        Headline(
            "Fidelity",
            said("automaton/test_fidelity", "{share}"),
            "Test sentences on which automaton and network agree.",
        ),
    ]
    return [headline for headline in headlines if headline.value]


def _test_blocks(report: ClassifierReport) -> list[Block]:
    if not report.sentences:
        return []
    labels, scores = np.asarray(report.labels, bool), np.asarray(report.scores, float)
    verdicts = scores > 0.5
    blocks: list[Block] = [
        Plot(
            "confusion_matrix",
            plots.confusion_matrix(labels, verdicts),
            f"{len(labels):,} sentences. Shares are of each row.",
            wide=False,
        ),
        Plot(
            "scores",
            plots.score_histogram(labels, scores),
            "By label. A score over 0.5 is the verdict “grammatical”.",
            wide=False,
        ),
    ]
    wrong = np.flatnonzero(verdicts != labels)
    if sizes := Counter(filter(None, report.categories)):
        missed = Counter(report.categories[row] for row in wrong.tolist())
        groups = [
            (name, f"{n:,}", percent(1 - missed[name] / n)) for name, n in sorted(sizes.items())
        ]
        caption = "By group. A small group's accuracy is far less sure than the whole's."
        blocks.append(Table(("Group", "Sentences", "Accuracy"), groups, caption, numeric=(1, 2)))
    if not len(wrong):
        return [*blocks, "The network makes no error on the test set."]
    worst = wrong[np.argsort(-abs(scores[wrong] - 0.5), kind="stable")[:_ROWS]]
    rows = [
        (report.sentences[row] or _EMPTY, _word(labels[row]), f"{scores[row]:.3f}") for row in worst
    ]
    caption = f"The worst errors, most confident first: {len(worst)} of {len(wrong):,}."
    return [*blocks, Table(("Sentence", "Label", "Score"), rows, caption, numeric=(2,))]


def _extraction_blocks(view: ExtractionView) -> list[Block]:
    blocks: list[Block] = []
    if view.gas is not None and len(view.states):
        units = view.gas.vectors.detach().cpu().double().numpy()
        states, verdicts = np.asarray(view.states, float), np.asarray(view.state_verdicts, bool)
        figure = plots.hidden_states(states, verdicts, units, list(view.gas.topology().edges))
        caption = (
            f"{len(states):,} states, coloured by the network's verdict there, and the gas's graph "
            f"of {len(units):,} units, projected from {states.shape[1]} dimensions."
        )
        blocks.append(Plot("hidden_states", figure, caption, wide=False))
    if view.tradeoff:
        small = len(view.small.states) if view.small else None
        figure = plots.size_against_fidelity(view.tradeoff, len(view.exported.states), small)
        caption = "Each automaton tried, and how often it agrees with the network."
        blocks.append(Plot("size_against_fidelity", figure, caption, wide=False))
    if view.stop_reason:
        blocks.append(f"Why extraction stopped: {view.stop_reason}")
    if view.disagreements:
        rows = []
        for symbols in sorted(view.disagreements, key=len)[:_ROWS]:
            accepted = view.exported.automaton.accepts(symbols)
            rows.append((" ".join(symbols) or _EMPTY, _word(not accepted), _word(accepted)))
        caption = "The shortest known disagreements."
        blocks.append(Table(("Symbols", "Network", "Automaton"), rows, caption))
    return blocks


def _small_blocks(view: ExtractionView, strings: list[Encoding], folder: Path) -> list[Block]:
    small, exported = view.small, view.exported
    if small is None:
        return []
    assert small.fidelity is not None and exported.fidelity is not None
    lead = (
        f"The exported automaton has {len(exported.states):,} states, so here first is one of "
        f"{len(small.states)} that extraction also tried. It agrees with the network on "
        f"{percent(small.fidelity)} of {view.judged_on}; the exported one, on "
        f"{percent(exported.fidelity)}. Read it as a sketch: verdicts come from the exported one."
    )
    diagram = plan_diagram(small.automaton, strings)
    picture = save_svg(folder, "small_automaton", diagram_svg(diagram))
    return [lead, viewer(diagram, picture, "small"), *_tables(small)]


def _tables(description: Description) -> list[Block]:
    automaton = description.automaton
    return [states_table(description), groups_table(description), transitions_table(automaton)]


def _word(grammatical: bool) -> str:
    return "grammatical" if grammatical else "ungrammatical"

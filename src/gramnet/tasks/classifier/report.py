"""The report of a run that trains a classifier and extracts its automaton."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from gramnet.automata.description import Description
from gramnet.automata.dfa import Automaton
from gramnet.automata.usage import Worded
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.percentages import percent
from gramnet.plurals import counted
from gramnet.run.report.automaton_tables import (
    glossary,
    groups_table,
    states_table,
    transitions_table,
)
from gramnet.run.report.curves import Curves, learning_curves
from gramnet.run.report.diagram_figure import diagram_figure
from gramnet.run.report.explorer import verdict_explorer, viewer
from gramnet.run.report.metrics import (
    accuracy_by_group,
    automaton_size,
    interval_in_words,
    metric_in_words,
    record_section,
)
from gramnet.run.report.page import EMPTY_STRING, Block, Headline, Plot, Section, Table, write_page
from gramnet.run.report.pictures import save_svg
from gramnet.tasks.classifier import plots
from gramnet.tasks.classifier.encoded import DiscreteEncoder
from gramnet.viz.automaton_svg import Look, automaton_svg
from gramnet.viz.diagram import Diagram, plan_diagram
from gramnet.viz.sizes import size_against_fidelity

_ROWS = 10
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


def write_classifier_report(report: ClassifierReport, folder: Path) -> dict[str, Figure]:
    """Write `report.html` and `figures/*.svg`, and return the figures by name."""
    curves = learning_curves(report.curves, "Error", _LOSSES, _ACCURACIES)
    sections = [
        Section("On the test set", _test_blocks(report)),
        Section("Learning", [Plot("learning_curves", curves)] if curves else []),
    ]
    figures = {}
    if view := report.extraction:
        diagram, picture = _drawn(view.exported.automaton, view, folder, "automaton")
        figures["automaton"] = diagram_figure(diagram)
        box = verdict_explorer(diagram, picture, view.encoder, view.sentences)
        sections += [
            Section("Extraction", _extraction_blocks(view)),
            Section("A small automaton", _small_blocks(view, folder)),
            Section("The automaton", [box, *_tables(view.exported)]),
            Section("The symbols", glossary(view.exported.glosses, _EXAMPLES)),
        ]
    sections.append(record_section(report.metrics, report.settings))
    headlines = _headlines(report.metrics)
    return write_page(folder, report.title, headlines, report.notes, sections) | figures


def _headlines(metrics: dict[str, float]) -> list[Headline]:
    said = partial(metric_in_words, metrics)
    baseline = said("test/majority_accuracy", "Always giving the commoner label scores {share}.")
    if metrics.get("test/accuracy", 1) <= metrics.get("test/majority_accuracy", 0):
        baseline = said("test/majority_accuracy", "No better than the commoner label's {share}.")
    baseline = interval_in_words(metrics, "test/accuracy") + baseline
    baseline += said("test/ngram_accuracy", " A bag of n-grams scores {share}.")
    baseline += said("test/tag_ngram_accuracy", " One over the words' tags scores {share}.")
    target = {1: "Exactly the target's language. ", 0: "Not the target's language. "}
    return [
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
            automaton_size(metrics),
            target.get(round(metrics.get("automaton/equivalent", -1)), "")
            + said("automaton/test_accuracy", "Test accuracy: {share}."),
        ),
        Headline(
            "Fidelity",
            said("automaton/test_fidelity", "{share}"),
            "The share of test sentences on which automaton and network agree.",
        ),
    ]


def _test_blocks(report: ClassifierReport) -> list[Block]:
    if not report.sentences:
        return []
    labels, scores = np.asarray(report.labels, bool), np.asarray(report.scores, float)
    verdicts = scores > 0.5
    blocks: list[Block] = [
        _TEST_TERMS,
        Plot(
            "confusion_matrix",
            plots.confusion_matrix(labels, verdicts),
            f"{counted(len(labels), 'sentence')}. Each row's shares add up to 100%.",
            wide=False,
        ),
        Plot(
            "scores",
            plots.score_histogram(labels, scores),
            "The network's scores, by label. A score over 0.5 is the verdict “grammatical”.",
            wide=False,
        ),
    ]
    wrong = np.flatnonzero(verdicts != labels)
    blocks += accuracy_by_group(report.metrics, "test/accuracy", "Sentences")
    if not len(wrong):
        return [*blocks, "The network makes no error on the test set."]
    worst = wrong[np.argsort(-abs(scores[wrong] - 0.5), kind="stable")[:_ROWS]]
    rows = [
        (report.sentences[row] or EMPTY_STRING, _word(labels[row]), f"{scores[row]:.3f}")
        for row in worst
    ]
    caption = f"The worst errors, most confident first: {len(worst)} of {len(wrong):,}."
    return [*blocks, Table(("Sentence", "Label", "Score"), rows, caption, numeric=(2,))]


def _extraction_blocks(view: ExtractionView) -> list[Block]:
    blocks: list[Block] = [_EXTRACTION_TERMS]
    if view.gas is not None and len(view.states):
        units = view.gas.vectors.detach().cpu().double().numpy()
        states, verdicts = np.asarray(view.states, float), np.asarray(view.state_verdicts, bool)
        figure = plots.hidden_states(states, verdicts, units, list(view.gas.topology().edges))
        caption = (
            f"{counted(len(states), 'hidden state')} of the network, coloured by its verdict there "
            f"and projected from {counted(states.shape[1], 'dimension')}. The gas (a growing "
            f"neural gas) sorts them into clusters: one for each of its {len(units):,} units."
        )
        blocks.append(Plot("hidden_states", figure, caption, wide=False))
    if view.tradeoff:
        small = len(view.small.states) if view.small else None
        figure = size_against_fidelity(view.tradeoff, len(view.exported.states), small)
        caption = f"Each automaton tried. Its fidelity is measured on {view.judged_on}."
        blocks.append(Plot("size_against_fidelity", figure, caption, wide=False))
    if view.disagreements:
        rows = []
        for symbols in sorted(view.disagreements, key=len)[:_ROWS]:
            accepted = view.exported.automaton.accepts(symbols)
            rows.append((" ".join(symbols) or EMPTY_STRING, _word(not accepted), _word(accepted)))
        caption = (
            "The shortest known strings on which network and automaton disagree. Such strings are "
            "often unlike the data."
        )
        blocks.append(Table(("Symbols", "Network", "Automaton"), rows, caption))
    return blocks


def _small_blocks(view: ExtractionView, folder: Path) -> list[Block]:
    small, exported = view.small, view.exported
    if small is None:
        return []
    assert small.fidelity is not None and exported.fidelity is not None
    return [
        f"The exported automaton has {len(exported.states):,} states and a fidelity of "
        f"{percent(exported.fidelity)}, on {view.judged_on}. This small one was tried too. It has "
        f"{len(small.states)} states and a fidelity of {percent(small.fidelity)}. Read it as a "
        "sketch: verdicts come from the exported one.",
        viewer(*_drawn(small.automaton, view, folder, "small_automaton"), "small"),
        *_tables(small),
    ]


def _drawn(
    automaton: Automaton, view: ExtractionView, folder: Path, name: str
) -> tuple[Diagram[Automaton], Markup]:
    strings = [each.symbols for _, encodings in view.sentences for each in encodings]
    diagram = plan_diagram(automaton, strings)
    looks = {state: Look(automaton.accepting[state]) for state in diagram.centres}
    return diagram, save_svg(folder, name, automaton_svg(diagram, looks))


def _tables(description: Description) -> list[Block]:
    automaton = description.automaton
    return [states_table(description), groups_table(description), transitions_table(automaton)]


def _word(grammatical: bool) -> str:
    return "grammatical" if grammatical else "ungrammatical"

"""The report of a run that trains a language model and extracts its probabilistic automaton."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.run.report.automaton_tables import glossary, probabilities_table
from gramnet.run.report.curves import Curves, plot_by_epoch
from gramnet.run.report.explorer import surprisal_explorer
from gramnet.run.report.metrics import (
    accuracy_by_group,
    automaton_size,
    interval_in_words,
    metric_in_words,
    record_section,
)
from gramnet.run.report.page import EMPTY_STRING, Block, Headline, Plot, Section, Table, write_page
from gramnet.run.report.pictures import save_svg
from gramnet.text.symbols import Encoding, SymbolEncoder
from gramnet.text.wording import usage_of
from gramnet.viz.automaton_svg import weighted_svg
from gramnet.viz.diagram import plan_weighted_diagram
from gramnet.viz.sizes import plot_by_size
from gramnet.viz.style import GREEN, GREY, HALF_PAGE, styled

_DRAWS, _DRAWN_LETTERS = 8, 300
_TERMS = (
    "Perplexity says how unsure a model is of the next symbol: 10 is as unsure as a fair choice "
    "among 10. Lower is better. The trigram is a simple baseline, which predicts each symbol from "
    "the two before it."
)
_EXAMPLES = "The models read each word as one of these symbols. The examples are from the lexicon."


@dataclass(frozen=True)
class LanguageReport:
    title: str
    metrics: dict[str, float]
    notes: list[str]
    curves: Curves
    settings: dict[str, Any]
    encoder: SymbolEncoder
    examples: list[tuple[str, Encoding]]  # sentences to click, with their symbols
    automaton: ProbabilisticAutomaton | None
    tradeoff: list[tuple[int, float]]  # (states, validation perplexity)


def write_language_report(report: LanguageReport, folder: Path) -> dict[str, Figure]:
    """Write `report.html` and `figures/*.svg`, and return the figures by name."""
    metrics, automaton = report.metrics, report.automaton
    caption = "The training curve is measured while the network learns, with any dropout on."
    curves = Plot("learning_curves", _learning_curves(report.curves, metrics), caption, wide=False)
    learning: list[Block] = [_TERMS, curves]
    sections = []
    if automaton is not None:
        if report.tradeoff:
            figure = _size_against_perplexity(report.tradeoff, len(automaton), metrics)
            caption = (
                "The automata that were extracted from the network. The exported one is the "
                "smallest that is within a standard error of the best."
            )
            learning.append(Plot("size_against_perplexity", figure, caption, wide=False))
        sections = [
            Section("The automaton", _automaton_blocks(report, automaton, folder)),
            Section("The symbols", glossary(usage_of([], report.encoder).glosses, _EXAMPLES)),
        ]
    if groups := accuracy_by_group(metrics, "test/pair_accuracy", "Pairs"):
        sections.insert(0, Section("Minimal pairs", [*groups]))
    sections = [Section("Learning", learning), *sections, record_section(metrics, report.settings)]
    return write_page(folder, report.title, _headlines(metrics), report.notes, sections)


def _headlines(metrics: dict[str, float]) -> list[Headline]:
    said = partial(metric_in_words, metrics)
    part, name = ("test", "Test") if "test/perplexity" in metrics else ("val", "Validation")
    return [
        Headline(
            f"{name} perplexity",
            said(f"{part}/perplexity", "{:,.3f}"),
            said(f"{part}/trigram_perplexity", "A trigram's is {:,.3f}. ") + "Lower is better.",
        ),
        Headline(
            "Automaton",
            automaton_size(metrics),
            said(f"automaton/{part}_perplexity", "Its perplexity is {:,.3f}."),
        ),
        Headline(
            "Minimal pairs",
            said("test/pair_accuracy", "{share}"),
            "The share whose good sentence is the likelier. "
            + interval_in_words(metrics, "test/pair_accuracy")
            + "Chance scores 50%."
            + said("test/trigram_pair_accuracy", " A trigram: {share}.")
            + said("automaton/test_pair_accuracy", " The automaton: {share}."),
        ),
    ]


def _automaton_blocks(
    report: LanguageReport, automaton: ProbabilisticAutomaton, folder: Path
) -> list[Block]:
    diagram = plan_weighted_diagram(automaton, automaton.probabilities[:, :-1])
    picture = save_svg(folder, "automaton", weighted_svg(diagram, automaton.probabilities[:, -1]))
    draws = [" ".join(draw) or EMPTY_STRING for draw in automaton.sample(_DRAWS)]
    rows = [(text[:_DRAWN_LETTERS] + "…" * (len(text) > _DRAWN_LETTERS),) for text in draws]
    return [
        surprisal_explorer(diagram, picture, report.encoder, report.examples),
        probabilities_table(automaton),
        Table(("Random strings from the automaton",), rows),
    ]


@styled
def _learning_curves(curves: Curves, metrics: dict[str, float]) -> Figure:
    figure = Figure((HALF_PAGE, 3.6))
    axes = figure.subplots()
    perplexities = {
        label: [(epoch, np.exp(loss)) for epoch, loss in curves[key]]
        for key, label in (("train/loss", "training"), ("val/loss", "validation"))
    }
    plot_by_epoch(axes, perplexities)
    axes.set(title="The network", ylabel="perplexity")
    _plot_trigram(axes, metrics)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@styled
def _size_against_perplexity(
    tradeoff: list[tuple[int, float]], exported: int, metrics: dict[str, float]
) -> Figure:
    figure = Figure((HALF_PAGE, 3.6))
    axes = figure.subplots()
    plot_by_size(axes, tradeoff, exported)
    axes.axhline(metrics["val/perplexity"], color=GREEN, linewidth=1, label="the network")
    axes.set(title="Size against perplexity", ylabel="validation perplexity")
    _plot_trigram(axes, metrics)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _plot_trigram(axes: Axes, metrics: dict[str, float]) -> None:
    if (level := metrics.get("val/trigram_perplexity")) is not None:
        axes.axhline(level, color=GREY, linestyle=":", label="the trigram, on validation")

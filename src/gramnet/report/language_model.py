"""The report of a run that trains a language model and extracts its probabilistic automaton."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.encoding.symbols import Encoding, SymbolEncoder
from gramnet.report.explorer import reading
from gramnet.report.page import (
    Block,
    Headline,
    Plot,
    Section,
    Table,
    metrics_table,
    percent,
    render,
    save_svg,
    settings_table,
    write_page,
)
from gramnet.report.style import BLUE, GREEN, GREY, ORANGE, styled

_DRAWS, _DRAWN_LETTERS = 8, 300


@dataclass(frozen=True)
class LanguageReport:
    title: str
    metrics: dict[str, float]
    notes: list[str]
    curves: dict[str, list[tuple[int, float]]]  # (epoch, value)
    settings: dict[str, Any]
    encoder: SymbolEncoder
    examples: list[tuple[str, Encoding]]  # sentences to click, with their symbols
    automaton: ProbabilisticAutomaton | None
    tradeoff: list[tuple[int, float]]  # (states, validation perplexity)


def write_language_report(report: LanguageReport, folder: Path) -> dict[str, Figure]:
    """Write `report.html` and `figures/*.svg`, and return the figures by name."""
    metrics, automaton = report.metrics, report.automaton
    caption = "Training is measured as it goes, with any dropout on. Lower is better."
    plots = [Plot("learning_curves", _learning_curves(report.curves, metrics), caption, wide=False)]
    blocks: list[Block] = []
    if automaton is not None:
        picture = save_svg(folder, "automaton", automaton._repr_svg_())
        draws = [
            (" ".join(draw)[:_DRAWN_LETTERS] or "(the empty string)",)
            for draw in automaton.sample(_DRAWS)
        ]
        blocks = [
            _explorer(report, automaton, picture),
            Table(("Drawn from the automaton",), draws),
        ]
        if report.tradeoff:
            figure = _size_against_perplexity(report.tradeoff, len(automaton), metrics)
            caption = "The smallest that is within a standard error of the best is exported."
            plots.append(Plot("size_against_perplexity", figure, caption, wide=False))
    sections = [
        Section("Learning", plots),
        Section("The automaton", blocks),
        Section("Metrics and settings", [metrics_table(metrics), settings_table(report.settings)]),
    ]
    return write_page(folder, report.title, _headlines(metrics), report.notes, sections)


def _headlines(metrics: dict[str, float]) -> list[Headline]:
    def said(key: str, wording: str) -> str:
        value = metrics.get(key)
        return "" if value is None else wording.format(value, share=percent(value))

    part, name = ("test", "Test") if "test/perplexity" in metrics else ("val", "Validation")
    headlines = [
        Headline(
            f"{name} perplexity",
            said(f"{part}/perplexity", "{:,.3f}"),
            said(f"{part}/trigram_perplexity", "A trigram's is {:,.3f}. ") + "Lower is better.",
        ),
        Headline(
            "The automaton's states",
            said("automaton/states", "{:,.0f}"),
            said(f"automaton/{part}_perplexity", "Its perplexity is {:,.3f}."),
        ),
        Headline(
            "Good sentence likelier",
            said("test/pair_accuracy", "{share}"),
            "Chance scores 50%."
            + said("test/trigram_pair_accuracy", " A trigram: {share}.")
            + said("automaton/test_pair_accuracy", " The automaton: {share}."),
        ),
    ]
    return [headline for headline in headlines if headline.value]


def _explorer(report: LanguageReport, automaton: ProbabilisticAutomaton, picture: Markup) -> Markup:
    data = {
        "alphabet": automaton.alphabet,
        "unknown": automaton.unknown,
        "table": base64.b64encode(automaton.transitions.astype("<u2").tobytes()).decode(),
        "probabilities": base64.b64encode(automaton.probabilities.astype("<f8").tobytes()).decode(),
        "reading": reading(report.encoder),
        "examples": report.examples,
    }
    caption = (
        "An edge is as thick as it is likely. A bar is a symbol's surprisal: minus the natural log "
        "of its probability. A typed string runs on the whole automaton, and its figures are those "
        "of gramnet score RUN --with automaton."
    )
    values = {"data": data, "picture": picture, "caption": caption}
    return render("surprisals.html", **values, id="diagram", traces=True)


@styled
def _learning_curves(
    curves: Mapping[str, Sequence[tuple[int, float]]], metrics: dict[str, float]
) -> Figure:
    figure = Figure((4.9, 3.2))
    axes = figure.subplots()
    for key, label, colour in (("train/loss", "training", GREEN), ("val/loss", "validation", BLUE)):
        epochs, losses = np.array(curves[key]).T
        axes.plot(
            epochs, np.exp(losses), label=label, color=colour, marker="." * (len(epochs) < 25)
        )
    axes.set(title="The network", xlabel="epoch", ylabel="perplexity")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    _beside_the_trigram(axes, metrics)
    return figure


@styled
def _size_against_perplexity(
    tradeoff: Sequence[tuple[int, float]], exported: int, metrics: dict[str, float]
) -> Figure:
    figure = Figure((4.9, 3.2))
    axes = figure.subplots()
    axes.plot(*np.array(tradeoff).T, "o", color=BLUE, markersize=3.5, label="candidate")
    axes.axvline(exported, color=ORANGE, linewidth=1, linestyle="--", label="exported")
    axes.axhline(metrics["val/perplexity"], color=GREEN, linewidth=1, label="the network")
    axes.set(title="The automata", xlabel="states", ylabel="validation perplexity", xscale="log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    _beside_the_trigram(axes, metrics)
    return figure


def _beside_the_trigram(axes: Axes, metrics: dict[str, float]) -> None:
    if (level := metrics.get("val/trigram_perplexity")) is not None:
        axes.axhline(
            level, color=GREY, linewidth=1, linestyle=":", label="a trigram, on validation"
        )
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y")
    axes.legend()

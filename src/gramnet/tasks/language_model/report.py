"""The report of a run that trains a language model and extracts its probabilistic automaton."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.run.report.automata import glossary, probabilistic_blocks
from gramnet.run.report.page import EMPTY_STRING, Page, Table, interval
from gramnet.text.encoders import Encoding, SymbolEncoder
from gramnet.text.wording import usage_of
from gramnet.viz.pictures import GREEN, GREY, HALF_PAGE, Picture, abridged
from gramnet.viz.plots import Curves, picture_of, plot_by_epoch, plot_by_size, styled

_DRAWS, _DRAWN_LETTERS = 8, 300
_TERMS = (
    "Perplexity says how unsure a model is of the next symbol: 10 is as unsure as a fair choice "
    "among 10. Lower is better. The trigram is a simple baseline, which predicts each symbol from "
    "the two before it. Perplexity counts all unknown words as one symbol."
)
_EXAMPLES = "The models read each word as one of these symbols. The examples are from the lexicon."
_COLUMNS = ("", "Validation perplexity", "Test perplexity", "Minimal pairs right")
_MODELS = [
    (name, f"{{{val}perplexity:,.3f}}", f"{{{test}perplexity:,.3f}}", f"{{{test}pair_accuracy:%}}")
    for name, val, test in (
        ("The network", "val/", "test/"),
        ("A trigram", "val/trigram_", "test/trigram_"),
        ("The automaton", "automaton/val_", "automaton/test_"),
    )
]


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
    grammar: Sequence[tuple[str, str, str]] = ()  # each category, its rules, and some phrases


def write_language_report(report: LanguageReport, folder: Path) -> None:
    """Write `report.html` and `figures/*.svg`."""
    page = Page(report.title, report.metrics, report.settings, report.notes)
    _add_headlines(page)
    groups = page.by_group("test/pair_accuracy", "Pairs")
    page.section("Results", _TERMS, page.comparison(_COLUMNS, _MODELS), groups)
    rules = [(f"{left} → {rights}", phrases) for left, rights, phrases in report.grammar]
    page.section("The grammar", Table(("Rules, saved as grammar.cfg", "As in"), rules))
    page.section("Learning", _learning_curves(report), _size_against_perplexity(report))
    if (automaton := report.automaton) is not None:
        draws = [" ".join(draw) or EMPTY_STRING for draw in automaton.sample(_DRAWS)]
        rows = [(abridged(text, _DRAWN_LETTERS),) for text in draws]
        page.section(
            "The automaton",
            *probabilistic_blocks(automaton, report.encoder, report.examples),
            Table(("Random strings from the automaton",), rows),
        )
        page.section("The symbols", *glossary(usage_of([], report.encoder).glosses, _EXAMPLES))
    page.write(folder)


def _add_headlines(page: Page) -> None:
    part, name = ("test", "Test") if "test/perplexity" in page.metrics else ("val", "Validation")
    page.headline(
        f"{name} perplexity",
        f"{{{part}/perplexity:,.3f}}",
        f"A trigram's is {{{part}/trigram_perplexity:,.3f}}.",
        "Lower is better.",
    )
    page.headline(
        "Automaton",
        "{automaton/states:states}",
        f"Its perplexity is {{automaton/{part}_perplexity:,.3f}}.",
    )
    page.headline(
        "Minimal pairs",
        "{test/pair_accuracy:%}",
        "The share whose good sentence is the likelier.",
        interval("test/pair_accuracy"),
        "Chance scores 50%.",
        "A trigram: {test/trigram_pair_accuracy:%}.",
    )


@styled
def _learning_curves(report: LanguageReport) -> Picture:
    figure = Figure((HALF_PAGE, 3.6))
    axes = figure.subplots()
    perplexities = {
        label: [(epoch, np.exp(loss)) for epoch, loss in report.curves[key]]
        for key, label in (("train/loss", "training"), ("val/loss", "validation"))
        if report.curves.get(key)
    }
    plot_by_epoch(axes, perplexities)
    axes.set(title="The network", ylabel="perplexity")
    caption = "The training curve is measured while the network learns, with any dropout on."
    return picture_of(_with_the_trigram(figure, report), "learning_curves", caption)


@styled
def _size_against_perplexity(report: LanguageReport) -> Picture | None:
    if report.automaton is None or not report.tradeoff:
        return None
    figure = Figure((HALF_PAGE, 3.6))
    axes = figure.subplots()
    plot_by_size(axes, report.tradeoff, len(report.automaton))
    axes.axhline(report.metrics["val/perplexity"], color=GREEN, linewidth=1, label="the network")
    axes.set(title="Size against perplexity", ylabel="validation perplexity")
    caption = "The automata that were extracted from the network, and the one that was exported."
    return picture_of(_with_the_trigram(figure, report), "size_against_perplexity", caption)


def _with_the_trigram(figure: Figure, report: LanguageReport) -> Figure:
    """Add a line at the trigram's perplexity, and the legend."""
    if (level := report.metrics.get("val/trigram_perplexity")) is not None:
        figure.axes[0].axhline(level, color=GREY, linestyle=":", label="the trigram, on validation")
    figure.legend(loc="outside lower center", ncols=2)
    return figure

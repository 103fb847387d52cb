"""The report of a run that trains a language model and extracts its probabilistic automaton."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.run.report.automata import glossary, probabilistic_blocks
from gramnet.run.report.page import EMPTY_STRING, Page, Table, interval
from gramnet.text.encoders import SymbolEncoder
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


def add_results(page: Page, grammar: Sequence[tuple[str, str, str]]) -> None:
    """`grammar` has each category, its rules, and some phrases."""
    _add_headlines(page)
    page.section(
        "Results",
        _TERMS,
        page.comparison(_COLUMNS, _MODELS),
        page.by_group("test/pair_accuracy", "Pairs"),
        page.by_group("test/perplexity", "Sentences", "Perplexity", ",.3f"),
    )
    rules = [(f"{left} → {rights}", phrases) for left, rights, phrases in grammar]
    page.section("The grammar", Table(("Rules, saved as grammar.cfg", "As in"), rules))


def add_learning(page: Page, curves: Curves, tradeoff: Sequence[tuple[int, float]]) -> None:
    """`tradeoff` has the states and the validation perplexity of each automaton tried."""
    sizes = _size_against_perplexity(tradeoff, page.metrics) if tradeoff else None
    page.section("Learning", _learning_curves(curves, page.metrics), sizes)


def add_automaton(
    page: Page, automaton: ProbabilisticAutomaton, encoder: SymbolEncoder, texts: Sequence[str]
) -> None:
    draws = [" ".join(draw) or EMPTY_STRING for draw in automaton.sample(_DRAWS)]
    rows = [(abridged(text, _DRAWN_LETTERS),) for text in draws]
    page.section(
        "The automaton",
        *probabilistic_blocks(automaton, encoder, texts),
        Table(("Random strings from the automaton",), rows),
    )
    page.section("The symbols", *glossary(usage_of([], encoder).glosses, _EXAMPLES))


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
def _learning_curves(curves: Curves, metrics: Mapping[str, float]) -> Picture:
    figure = Figure((HALF_PAGE, 3.6))
    axes = figure.subplots()
    perplexities = {
        label: [(epoch, np.exp(loss)) for epoch, loss in curves[key]]
        for key, label in (("train/loss", "training"), ("val/loss", "validation"))
        if curves.get(key)
    }
    plot_by_epoch(axes, perplexities)
    axes.set(title="The network", ylabel="perplexity")
    caption = "The training curve is measured while the network learns, with any dropout on."
    return picture_of(_with_the_trigram(figure, metrics), "learning_curves", caption)


@styled
def _size_against_perplexity(
    tradeoff: Sequence[tuple[int, float]], metrics: Mapping[str, float]
) -> Picture:
    figure = Figure((HALF_PAGE, 3.6))
    axes = figure.subplots()
    plot_by_size(axes, tradeoff, round(metrics["automaton/states"]))
    axes.axhline(metrics["val/perplexity"], color=GREEN, linewidth=1, label="the network")
    axes.set(title="Size against perplexity", ylabel="validation perplexity")
    caption = "The automata that were extracted from the network, and the one that was exported."
    return picture_of(_with_the_trigram(figure, metrics), "size_against_perplexity", caption)


def _with_the_trigram(figure: Figure, metrics: Mapping[str, float]) -> Figure:
    """Add a line at the trigram's perplexity, and the legend."""
    if (level := metrics.get("val/trigram_perplexity")) is not None:
        figure.axes[0].axhline(level, color=GREY, linestyle=":", label="the trigram, on validation")
    figure.legend(loc="outside lower center", ncols=2)
    return figure

"""The report of a run that trains a classifier and extracts its automaton."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import color_sequences
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gramnet.extraction.recogniser import hidden_states, judge
from gramnet.extraction.strings import encoded
from gramnet.nn.network import Network
from gramnet.phrasing import counted, percent
from gramnet.run.report.automata import glossary, machine_blocks
from gramnet.run.report.page import EMPTY_STRING, Block, Page, Table, interval
from gramnet.tasks.classifier.extraction import Extracted
from gramnet.text.encoders import DiscreteEncoder
from gramnet.text.examples import Corpus, Example, LabelSet
from gramnet.text.wording import usage_of
from gramnet.viz.pictures import BLUE, GREY, HALF_PAGE, INK, ORANGE, Picture, abridged, letters
from gramnet.viz.plots import Curves, learning_curves, picture_of, size_against_fidelity, styled

_LISTED = 10  # errors, and disagreements
_UNITS_ON_TOP = 200  # A larger gas would hide the states, so it lies under them.
_DRAWN_LABELS = 10  # With more, pictures can't tell them apart.
_LETTER = 0.09  # inches, of a tick's label
_DRAWN_STRINGS, _DRAWN_STATES = 300, 3000  # in the picture of hidden states
_LOSSES = {"train/error": "training error", "val/loss": "validation loss"}
_ACCURACIES = {"train/accuracy": "training", "val/balanced_accuracy": "validation, balanced"}
_TEST_TERMS = (
    "Balanced accuracy is the mean of the accuracies on each label. The Matthews correlation "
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
    ("Always the commonest label", "", "", "{test/majority_accuracy:%}", ""),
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


def add_headlines(page: Page, paper: Mapping[str, float], labels: int) -> None:
    """The main figures. `paper` has Roa and Nino's under our names, if they are comparable."""
    metrics = page.metrics
    is_weak = metrics.get("test/accuracy", 1) <= metrics.get("test/majority_accuracy", 0)
    page.headline(
        "Test accuracy",
        "{test/accuracy:%}",
        interval("test/accuracy"),
        "No better than the commonest label's {test/majority_accuracy:%}."
        if is_weak
        else "Always giving the commonest label scores {test/majority_accuracy:%}.",
    )
    page.headline(
        "Balanced accuracy",
        "{test/balanced_accuracy:%}",
        f"Chance scores {100 / labels:.3g}%.",
        "Matthews correlation: {test/mcc:.2f}.",
        "That of a bag of n-grams: {test/ngram_mcc:.2f}.",
        "Over the tags: {test/tag_ngram_mcc:.2f}.",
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
    if paper:
        theirs = Page("", paper, {})
        rows = [(name, cell, theirs.say(cell)) for name, cell in _PAPERS_FIGURES.items()]
        page.section(
            "Beside the paper",
            "Roa and Nino (2003) measured their figures on their own corpus.",
            page.comparison(("", "This run", "The paper"), rows),
        )


def add_results(
    page: Page, test: Sequence[Example], chances: np.ndarray, labels: LabelSet, curves: Curves
) -> None:
    """`chances` are the network's, [test sentences, labels]."""
    page.section(
        "Results",
        page.comparison(_COLUMNS, _MODELS),
        page.say(*_FURTHER_FIGURES),
        page.by_group("test/accuracy", "Sentences"),
        *(_test_blocks(test, chances, labels) if test else ()),
    )
    page.section("Learning", learning_curves(curves, "Error", _LOSSES, _ACCURACIES))


def _test_blocks(test: Sequence[Example], chances: np.ndarray, labels: LabelSet) -> list[Block]:
    titles = labels.titles
    wanted, verdicts = np.array([example.label for example in test], int), chances.argmax(axis=1)
    scores, wrong = labels.scores(chances), np.flatnonzero(verdicts != wanted)
    worst = wrong[np.argsort(-chances[wrong].max(axis=1), kind="stable")[:_LISTED]]
    rows = [
        (
            test[at].text or EMPTY_STRING,
            titles[wanted[at]],
            titles[verdicts[at]],
            f"{scores[at]:.3f}",
        )
        for at in worst
    ]
    caption = f"The worst errors, most confident first: {len(worst)} of {len(wrong):,}."
    return [
        _TEST_TERMS,
        confusion_matrix(wanted, verdicts, titles) if len(titles) <= _DRAWN_LABELS else None,
        score_histogram(wanted, verdicts, scores, labels),
        confusion_table(wanted, verdicts, titles),
        Table(("Sentence", "Label", "Verdict", "Score"), rows, caption, numeric=(3,))
        or "The network makes no error on the test set.",
    ]


def confusion_table(wanted: np.ndarray, verdicts: np.ndarray, titles: list[str]) -> Table:
    """A row for each label of the test set, so that it suits any number of them."""
    rows = []
    for number in np.unique(wanted).tolist():
        given = Counter(verdicts[wanted == number].tolist())
        size, right = given.total(), given.pop(number, 0)
        taken = ", ".join(f"{titles[other]} ({n:,})" for other, n in given.most_common())
        rows.append((titles[number], taken, f"{size:,}", f"{right:,}", percent(right / size)))
    header = ("Label", "Taken for", "Sentences", "Right", "Accuracy")
    return Table(header, rows, "Confusions between the labels, on the test set.", (2, 3, 4))


def add_extraction(page: Page, extracted: Extracted, network: Network, corpus: Corpus) -> None:
    extraction, encoder, titles = extracted.extraction, extracted.encoder, corpus.labels.titles
    sketch, curve = extraction.sketch, None
    if extraction.fidelity is not None:
        sizes = len(extraction.automaton), sketch and len(sketch)
        caption = f"Each automaton tried. Its fidelity is measured on {extraction.measured_on}."
        figure = size_against_fidelity(extraction.tradeoff, *sizes)
        curve = picture_of(figure, "size_against_fidelity", caption)
    page.section(
        "Extraction",
        _EXTRACTION_TERMS,
        _hidden_states_picture(extracted, network, titles),
        curve,
        _disagreements(extracted, network, titles),
    )
    if sketch:
        small = extraction.describe(len(sketch))
        exported = _size_and_fidelity(len(extraction.automaton), extraction.fidelity)
        page.section(
            "A small automaton",
            f"The exported automaton has {exported}. This small one was tried "
            f"too. It has {_size_and_fidelity(len(sketch), small.fidelity)}. Read it as a sketch: "
            "verdicts come from the exported one.",
            *machine_blocks(small, "small_automaton", _texts(corpus), encoder, traces=False),
        )


def add_automaton(page: Page, automaton: Any, encoder: DiscreteEncoder, corpus: Corpus) -> None:
    described = usage_of([example.text for example in corpus.train], encoder).describe(automaton)
    page.section("The automaton", *machine_blocks(described, "automaton", _texts(corpus), encoder))
    page.section("The symbols", *glossary(described.glosses, _EXAMPLES))


def _texts(corpus: Corpus) -> list[str]:
    return [example.text for example in corpus.test + corpus.validation + corpus.train]


def _hidden_states_picture(
    extracted: Extracted, network: Network, titles: list[str]
) -> Picture | None:
    if (gas := extracted.extraction.gas) is None:
        return None
    strings, recogniser = extracted.strings, extracted.encoder.recogniser(network)
    shown = encoded(strings[:: -(-len(strings) // _DRAWN_STRINGS)], extracted.encoder.alphabet)
    if not len(states := hidden_states(recogniser, shown)[:_DRAWN_STATES]):
        return None
    verdicts = recogniser.verdict(states).cpu().numpy()
    points, units = (each.detach().cpu().double().numpy() for each in (states, gas.vectors))
    caption = (
        f"{counted(len(states), 'hidden state')} of the network, coloured by its verdict there "
        f"and projected from {counted(states.shape[1], 'dimension')}. The gas (a growing "
        f"neural gas) sorts them into clusters: one for each of its {len(units):,} units."
    )
    figure = states_and_units(points, verdicts, titles, units, list(gas.topology().edges))
    return picture_of(figure, "hidden_states", caption)


def _disagreements(extracted: Extracted, network: Network, titles: list[str]) -> Table:
    automaton, encoder = extracted.extraction.automaton, extracted.encoder
    strings = sorted(extracted.extraction.disagreements, key=len)[:_LISTED]
    own = [automaton.outputs[automaton.path(symbols)[-1]] for symbols in strings]
    networks = [titles[1 - number] if len(titles) == 2 else "another label" for number in own]
    if strings and len(titles) > 2 and extracted.extraction.gas is not None:  # It reads symbols.
        verdicts = judge(encoder.recogniser(network), encoded(strings, encoder.alphabet))
        networks = [titles[number] for number in verdicts]
    rows = [
        (" ".join(symbols) or EMPTY_STRING, theirs, titles[number])
        for symbols, theirs, number in zip(strings, networks, own, strict=True)
    ]
    caption = (
        "The shortest known strings on which network and automaton disagree. Such strings are "
        "often unlike the data."
    )
    return Table(("Symbols", "Network", "Automaton"), rows, caption)


def _size_and_fidelity(states: int, fidelity: float | None) -> str:
    size = counted(states, "state")
    return size if fidelity is None else f"{size} and a fidelity of {percent(fidelity)}"


def _half_page(height: float, left: float, bottom: float) -> tuple[Figure, Axes]:
    """With margins in inches. Letting matplotlib fit them takes as long as the drawing."""
    figure = Figure((HALF_PAGE, height))
    figure.set_layout_engine("none")
    margins = {"left": left / HALF_PAGE, "bottom": bottom / height, "top": 1 - 0.3 / height}
    return figure, figure.subplots(gridspec_kw=margins | {"right": 0.97})


@styled
def confusion_matrix(wanted: np.ndarray, verdicts: np.ndarray, titles: list[str]) -> Picture:
    size = len(titles)
    counts = np.bincount(size * wanted + verdicts, minlength=size**2).reshape(size, size)
    if size == 2:  # As in the paper's tables, the good label comes first.
        counts, titles = counts[::-1, ::-1], titles[::-1]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    places, names = np.arange(size) + 0.5, [abridged(title, 14) for title in titles]
    room = _LETTER * max(map(letters, names))
    is_crowded = size * room > HALF_PAGE - room - 0.6
    bottom = 0.35 + (room if is_crowded else 0.15)
    figure, axes = _half_page((2.4 if size < 5 else 3.5) + bottom, 0.4 + room, bottom)
    shades = LinearSegmentedColormap.from_list("shades", ["#f5f7fa", "#93b8e6"])
    axes.pcolormesh(shares, cmap=shades, vmin=0, vmax=1, edgecolor="white", linewidth=2)
    for (row, column), count in np.ndenumerate(counts):
        share = f"\n{percent(shares[row, column])}" if size < 5 and counts[row].any() else ""
        text, points = f"{count:,}{share}", max(7, 15 - size * 1.5)
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=points)
    axes.set_xticks(places, names, rotation=90 * is_crowded)
    axes.set_yticks(places, names)
    axes.set(title="Confusion matrix", xlabel="the network's verdict", ylabel="label")
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    caption = f"{counted(len(wanted), 'test sentence')}, shaded by their share of the row."
    return picture_of(figure, "confusion_matrix", caption)


@styled
def score_histogram(
    wanted: np.ndarray, verdicts: np.ndarray, scores: np.ndarray, labels: LabelSet
) -> Picture:
    figure, axes = _half_page(2.9, left=0.7, bottom=0.8)
    is_first, names = verdicts == wanted, ["right", "wrong"]
    caption = "The scores that the network gives its own verdicts."
    if labels.favours_second:
        is_first, names = wanted == 1, [abridged(title, 20) for title in labels.titles[::-1]]
        caption = f"The network's scores, by label. A score over 0.5 is the verdict “{names[0]}”."
        axes.axvline(0.5, color=GREY, linewidth=0.8, linestyle="--")
    parts = [scores[is_first].clip(0, 1), scores[~is_first].clip(0, 1)]
    axes.hist(parts, bins=10, range=(0, 1), color=[BLUE, ORANGE])
    axes.set(title="Scores", xlabel="score", ylabel="sentences", xticks=[0, 0.5, 1], xlim=(0, 1))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    figure.legend(axes.patches[::10], names, loc="lower center", ncols=2)
    return picture_of(figure, "scores", caption)


@styled
def states_and_units(
    states: np.ndarray,
    verdicts: np.ndarray,
    titles: list[str],
    units: np.ndarray,
    edges: Sequence[tuple[int, int]],
) -> Figure:
    """States and units on the states' first two principal components."""
    mean = states.mean(axis=0)
    variances, directions = np.linalg.eigh((states - mean).T @ (states - mean))
    plane, shares = np.zeros((states.shape[1], 2)), np.zeros(2)  # One dimension gives a line.
    plane[:, : len(variances)] = directions[:, ::-1][:, :2]
    shares[: len(variances)] = variances[::-1][:2].clip(0) / (variances.sum() or 1)
    points, nodes = (states - mean) @ plane, (units - mean) @ plane

    names = [abridged(title, 14) for title in titles[:_DRAWN_LABELS]]
    figure, axes = _half_page(4.3, left=0.3, bottom=0.6 + 0.2 * (len(names) // 3))
    layer = 3 if len(units) <= _UNITS_ON_TOP else 1  # The states' is 2.
    colours = [ORANGE, BLUE, *color_sequences["tab10"][2:]]
    if len(titles) > _DRAWN_LABELS:
        names[-1] = "any other"
    for number, colour in enumerate(colours[: len(names)]):
        x, y = points[verdicts.clip(max=len(names) - 1) == number].T
        axes.plot(x, y, "o", color=colour, markersize=3.2, mew=0, alpha=0.5)
    thinning = min(1, 8 / np.sqrt(len(units) or 1))
    # One line with a gap after each edge is far quicker to draw than a line for each.
    ends = np.append(nodes, [[np.nan, np.nan]], 0)[[at for edge in edges for at in (*edge, -1)]]
    axes.plot(*ends.T, color=INK, linewidth=0.6 * thinning, alpha=0.5, zorder=layer)
    size = 1 + 2.8 * thinning
    axes.plot(*nodes.T, "o", color=INK, mfc="white", ms=size, mew=size / 5, zorder=layer)
    for line in axes.lines:  # Thousands of marks would make a large, slow SVG.
        line.set_rasterized(True)
    axes.set(title="Hidden states and the gas", xticks=[], yticks=[])
    axes.set_xlabel(f"component 1 ({shares[0]:.0%} of the variance)")
    axes.set_ylabel(f"component 2 ({shares[1]:.0%})")
    marks = [*axes.lines[: len(names)], axes.lines[-1]]
    figure.legend(
        marks, [*names, "unit"], loc="lower center", ncols=3, markerscale=1.8, handletextpad=0
    )
    return figure

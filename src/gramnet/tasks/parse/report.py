"""The report of `experiment=parse`, and the pictures that `selman1985` shares with it."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from gramnet.grammar.trees import Tree
from gramnet.parser.results import Diagnosis, Marginal, Parse, Repair
from gramnet.parser.single_units.schedules import FROZEN, Annealing
from gramnet.phrasing import counted, percent
from gramnet.run.report.page import Block, Page, Table
from gramnet.viz.pictures import BLUE, GREY, HALF_PAGE, INK, RULE, Picture
from gramnet.viz.plots import picture_of, styled
from gramnet.viz.trees import chart_svg, trees_svg

FREEZING = (
    "The freezing point is the first temperature at which every unit's average output is at least "
    f"{FROZEN} from 0, so that each spends {(1 + FROZEN) / 2:.0%} of the time on, or as much off. "
    "Units can still flip below it."
)
_PANELS = 6  # temperatures at which the units are drawn
_MOST_UNITS = 200  # Of a larger network, those that are on the most.
_MOST_BARS, _LEAST_SHOWN = 120, 0.05  # in a chart: constituents, and a probability
_LISTED = 200  # sentences
_TERMS = (
    "A reading is one of a sentence's trees. A tree's energy is minus the log of its weight under "
    "the grammar, so a likelier tree has a lower energy. NP[3:5] is an NP over words 3 and 4, "
    "counted from 0."
)
_ANNEALING = (
    "To anneal is to let a machine flip its units, one at a time, while its temperature falls. In "
    "this machine every tree has an energy of 0, whatever its weight."
)


def write_parse_report(
    folder: Path,
    parses: Sequence[Parse],
    shown: Sequence[Parse],
    failures: Sequence[tuple[Parse, Diagnosis, Repair | None]],
    annealing: Annealing | None,
    metrics: Mapping[str, float],
    settings: Mapping[str, Any],
) -> None:
    """`shown` are drawn with their marginals; `annealing` is that of the first of them."""
    parser = settings["parser"]
    pruning = (
        "" if parser["method"] == "blocks" else ", pruned" if parser["prune"] else ", not pruned"
    )
    method = f"Of {counted(len(parses), 'sentence')}. Method: {parser['method']}{pruning}."
    page = Page("The Boltzmann parser", metrics, settings, [_TERMS])
    page.headline("Parsed", "{parse/parsed:%}", method)
    page.headline("Not found", "{parse/not_found:%}", "The search gave up, so a tree may exist.")
    page.headline("Impossible", "{parse/impossible:%}", "Proved to have no tree.")
    page.headline("Exact answers", "{parse/exact:%}", "Computed or proved, and not sampled.")
    unary = {pair for parse in (*shown, *parses[:_LISTED]) for pair in _unary_pairs(parse)}
    for number, parse in enumerate(shown, 1):
        page.section(f"Parse {number}", *_readings(parse, number, unary))
    for number, (parse, diagnosis, repair) in enumerate(failures, 1):
        blocks: list[Block] = [f"“{parse.sentence}”: {parse.reason}."]
        if repair:
            blocks.append(f"The nearest sentence: {repair}.")
        if diagnosis.fragments:
            pieces = [fragment.tree for fragment in diagnosis.fragments]
            caption = "The fewest fragments that cover the words."
            if diagnosis.faults:
                caption += f" They make no tree, because {'; '.join(diagnosis.faults)}."
            blocks.append(Picture(f"fragments_{number}", trees_svg(pieces), caption))
        page.section(f"No parse {number}", *blocks)
    if annealing:
        page.section("Annealing parse 1", f"{_ANNEALING} {FREEZING}", *annealing_plots(annealing))
    rows = [
        (parse.sentence, "; ".join([parse.summary, *parse.remarks])) for parse in parses[:_LISTED]
    ]
    caption = "parses.jsonl has every sentence, with its tree."
    if len(rows) < len(parses):
        caption = f"The first {len(rows)} of {len(parses):,}. {caption}"
    page.section("Sentences", Table(("Sentence", "Answer"), rows, caption))
    page.write(folder)


def _readings(parse: Parse, number: int, unary: set[tuple[str, str]]) -> list[Block]:
    blocks: list[Block] = [f"“{parse.sentence}”: {'; '.join([parse.summary, *parse.remarks])}."]
    if not parse.marginals:
        assert parse.tree
        return [*blocks, Picture(f"tree_{number}_1", trees_svg([parse.tree]), "A tree.")]
    for rank, (tree, share) in enumerate(parse.readings[:2], 1):
        caption = (
            f"Reading {rank}: {'' if parse.exact else 'about '}{percent(share)} of the probability."
        )
        blocks.append(Picture(f"tree_{number}_{rank}", trees_svg([tree]), caption))
    error = max(marginal.error for marginal in parse.marginals)
    kind = (
        "These are exact." if parse.exact else f"These are sampled, with errors up to {error:.3f}."
    )
    caption = (
        "A bar stands over a constituent's words. It is filled as far as the constituent's "
        f"marginal: the probability that the sentence's tree holds it. {kind}"
    )
    words, name = parse.sentence.split(), f"marginals_{number}"
    return [*blocks, chart(name, words, parse.marginals, unary, caption, parse.tree)]


def _unary_pairs(parse: Parse) -> set[tuple[str, str]]:
    """(parent, child) for each constituent of its trees that has the span of its parent."""
    trees = [tree for tree, _ in parse.readings] + ([parse.tree] if parse.tree else [])
    return {
        (parent[0], child[0])
        for tree in trees
        for child, parent in pairwise(span for span in tree.spans() if span[1] < span[2])
        if child[1:] == parent[1:]
    }


def chart(
    name: str,
    words: Sequence[str],
    marginals: Sequence[Marginal],
    unary: Collection[tuple[str, str]],
    caption: str,
    best: Tree | None = None,
) -> Picture:
    """A bar over each constituent's words, filled as far as its probability goes.

    Over one span, a parent stands above its child. `unary` has such pairs of labels, and the
    `best` tree orders those that form a cycle.
    """
    graph = nx.DiGraph(list(unary))
    heights = {label: len(nx.descendants(graph, label)) for label in graph}
    places = {span: place for place, span in enumerate(best.spans() if best else [])}

    def from_below(m: Marginal) -> tuple[int, int, int]:
        return m.end - m.start, heights.get(m.label, 0), places.get(m[:3], 0)

    likely = [m for m in marginals if m.probability >= _LEAST_SHOWN and m.start < m.end]
    caption += f" Grey bars round to 1. Those under {_LEAST_SHOWN} are left out"
    if len(likely) > _MOST_BARS:
        caption += f", and only the {_MOST_BARS} fullest of the rest are drawn"
    likely = sorted(sorted(likely, key=lambda m: -m.probability)[:_MOST_BARS], key=from_below)
    return Picture(name, chart_svg(words, [marginal[:4] for marginal in likely]), f"{caption}.")


def annealing_plots(annealing: Annealing, remark: str = "") -> list[Block]:
    outputs = (
        "Each unit's average output as the temperature T falls, from −1 (always off) to +1 (always "
        f"on). Blue units end up on.{remark}"
    )
    energy = "The machine's average energy at each temperature."
    return [
        picture_of(_annealing_panels(annealing), "annealing", outputs),
        picture_of(_energy_figure(annealing), "energy", energy),
    ]


@styled
def _annealing_panels(annealing: Annealing) -> Figure:
    """The paper's figure 5."""
    temperatures, outputs = annealing.temperatures, annealing.outputs
    units = np.sort(np.argsort(-outputs.max(axis=0), kind="stable")[:_MOST_UNITS])
    stages = np.unique(np.linspace(0, len(temperatures) - 1, _PANELS).astype(int))
    colours = np.where(outputs[-1, units] > 0, BLUE, GREY)
    columns = min(len(stages), _PANELS // 2)
    rows = -(-len(stages) // columns)
    figure = Figure((3.4 * columns, 2.2 * rows))
    grid = figure.add_gridspec(rows, columns)
    whole = len(units) == outputs.shape[1]
    for place, stage in enumerate(stages):
        axes = figure.add_subfigure(grid[place]).subplots()
        places, heights = np.arange(len(units)), outputs[stage, units]
        axes.axhline(0, color=RULE, linewidth=0.8)
        axes.vlines(places, -1, heights, colors=colours.tolist(), linewidth=0.6, alpha=0.5)
        axes.scatter(places, heights, s=9 if len(units) < 80 else 3, c=colours, linewidths=0)
        axes.set(title=f"T = {temperatures[stage]:g}", ylabel="average output")
        axes.set(ylim=(-1.1, 1.1), yticks=[-1, 0, 1])
        axes.set_xlabel("unit" if whole else f"the {len(units)} most active units")
    return figure


@styled
def _energy_figure(annealing: Annealing) -> Figure:
    figure = Figure((HALF_PAGE, 3))
    axes = figure.subplots()
    stages = np.arange(len(annealing.temperatures))
    axes.plot(stages, annealing.energies, color=INK, marker="o", markersize=3.5)
    if annealing.freezing_point is not None:
        frozen = np.flatnonzero(annealing.temperatures == annealing.freezing_point)[0]
        axes.axvline(frozen, color=GREY, linestyle="--", linewidth=1, label="freezing point")
        figure.legend(loc="outside upper right")
    ticks = stages[:: len(stages) // 11 + 1]
    axes.set_xticks(ticks, [f"{annealing.temperatures[stage]:g}" for stage in ticks])
    axes.set(xlabel="temperature, in the order of the schedule", ylabel="average energy")
    axes.grid(axis="y")
    return figure

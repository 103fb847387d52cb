"""The report of `experiment=parse`, and the parts that `selman1985` shares with it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from gramnet.grammar.trees import Tree
from gramnet.parsing.fragments import Diagnosis
from gramnet.parsing.results import Parse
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
from gramnet.report.parser_plots import annealing_panels, energy_figure, span_chart, tree_figure
from gramnet.sampling.schedules import Annealing

FREEZING = (
    "The freezing point is the first temperature at which every unit's average output is at least "
    "0.9 from 0, so that each spends 95% of the time on, or 95% off. Units can still flip below it."
)
_LISTED = 200  # sentences
_HALF_PAGE = 4.9  # inches; a wider tree gets a row of its own


def write_parse_report(
    folder: Path,
    parses: Sequence[Parse],
    shown: Sequence[Parse],
    failures: Sequence[tuple[Parse, Diagnosis]],
    annealing: Annealing | None,
    metrics: Mapping[str, float],
    settings: Mapping[str, Any],
) -> dict[str, Figure]:
    """`shown` are drawn with their marginals; `annealing` is that of the first of them."""
    parser = settings["parser"]
    pruning = (
        "" if parser["method"] == "blocks" else ", pruned" if parser["prune"] else ", not pruned"
    )
    method = f"of {len(parses):,}, by {parser['method']}{pruning}"
    headlines = [
        Headline("Parsed", percent(metrics["parse/parsed"]), method),
        Headline("Exact", percent(metrics["parse/exact"]), "the other answers are sampled"),
        Headline("Not found", percent(metrics["parse/not_found"]), "the budget ran out"),
        Headline("Impossible", percent(metrics["parse/impossible"]), "proved to have no tree"),
    ]
    unary = {pair for parse in (*shown, *parses[:_LISTED]) for pair in _unary_pairs(parse)}
    sections = [
        Section(f"Parse {number}", _readings(parse, number, unary))
        for number, parse in enumerate(shown, 1)
    ]
    for number, (parse, diagnosis) in enumerate(failures, 1):
        blocks: list[Block] = [f"“{parse.sentence}”: {parse.reason}."]
        if diagnosis.fragments:
            pieces = tree_figure([fragment.tree for fragment in diagnosis.fragments])
            unmet = "Unmet: " + "; ".join(diagnosis.faults) if diagnosis.faults else ""
            blocks.append(Plot(f"fragments_{number}", pieces, f"The best fragments. {unmet}"))
        sections.append(Section(f"No parse {number}", blocks))
    if annealing:
        note = (
            "The single-unit machine, in which every tree has an energy of 0 whatever its weight."
        )
        sections.append(
            Section("Annealing parse 1", [f"{note} {FREEZING}", *annealing_plots(annealing)])
        )
    rows = [
        (
            p.sentence,
            p.status,
            "exact" if p.exact else "sampled",
            "" if p.energy is None else f"{p.energy:.4g}",
            p.reason or "",
        )
        for p in parses[:_LISTED]
    ]
    caption = f"{len(rows)} of {len(parses):,}. All are in parses.jsonl, with their trees."
    table = Table(("Sentence", "Status", "Answer", "Energy", "Reason"), rows, caption, numeric=(3,))
    sections += [Section("Sentences", [table]), run_section(metrics, settings)]
    return write_page(folder, "The Boltzmann parser", headlines, [], sections)


def _readings(parse: Parse, number: int, unary: set[tuple[str, str]]) -> list[Block]:
    blocks: list[Block] = [f"“{parse.sentence}”: {parse.summary}."]
    if not parse.marginals:
        assert parse.tree
        return [*blocks, tree_plot(f"tree_{number}_1", [parse.tree], "A tree.")]
    for rank, (tree, share) in enumerate(parse.readings[:2], 1):
        caption = (
            f"Reading {rank}: {'' if parse.exact else 'about '}{percent(share)} of the probability."
        )
        blocks.append(tree_plot(f"tree_{number}_{rank}", [tree], caption))
    error = max(marginal.error for marginal in parse.marginals)
    kind = "They are exact." if parse.exact else f"They are sampled, with errors up to {error:.3f}."
    caption = f"Marginals from 0.05. Grey ones round to 1; orange ones are in doubt. {kind}"
    chart = span_chart(parse.sentence.split(), parse.marginals, unary, parse.tree)
    return [*blocks, Plot(f"marginals_{number}", chart, caption)]


def _unary_pairs(parse: Parse) -> set[tuple[str, str]]:
    """(parent, child) for each constituent of its trees that has the span of its parent."""
    trees = [tree for tree, _ in parse.readings] + ([parse.tree] if parse.tree else [])
    return {
        (parent[0], child[0])
        for tree in trees
        for child, parent in pairwise(span for span in tree.spans() if span[1] < span[2])
        if child[1:] == parent[1:]
    }


def tree_plot(name: str, trees: Sequence[Tree | str], caption: str) -> Plot:
    figure = tree_figure(trees)
    return Plot(name, figure, caption, wide=figure.get_figwidth() > _HALF_PAGE)


def annealing_plots(annealing: Annealing, remark: str = "") -> list[Block]:
    caption = f"Each unit's average output as the machine cools. Blue units end up on.{remark}"
    return [
        Plot("annealing", annealing_panels(annealing), caption),
        Plot("energy", energy_figure(annealing), "Energy against temperature.", wide=False),
    ]


def run_section(metrics: Mapping[str, float], settings: Mapping[str, Any]) -> Section:
    return Section("The run", [metrics_table(metrics), settings_table(settings)])

"""The reports of `experiment=parse` and `experiment=selman1985`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from gramnet.parsing.fragments import Diagnosis
from gramnet.parsing.paper_weights import PaperNetwork
from gramnet.parsing.results import Marginal, Parse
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

_LISTED = 200  # sentences, and units
_HALF_PAGE = 6.0  # inches; a wider tree gets a row of its own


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
    sections = [
        Section(f"Parse {number}", _readings(parse, number))
        for number, parse in enumerate(shown, 1)
    ]
    for number, (parse, diagnosis) in enumerate(failures, 1):
        blocks: list[Block] = [f"“{parse.sentence}”: {parse.reason}."]
        if diagnosis.fragments:
            pieces = tree_figure([fragment.tree for fragment in diagnosis.fragments], 10)
            unmet = "Unmet: " + "; ".join(diagnosis.faults) if diagnosis.faults else ""
            blocks.append(Plot(f"fragments_{number}", pieces, f"The best fragments. {unmet}"))
        sections.append(Section(f"No parse {number}", blocks))
    if annealing:
        note = (
            "The single-unit machine, in which every tree has an energy of 0 whatever its weight."
        )
        sections.append(Section("Annealing parse 1", [note, *_annealing(annealing)]))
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
    sections += [Section("Sentences", [table]), _run(metrics, settings)]
    return write_page(folder, "The Boltzmann parser", headlines, [], sections)


def write_selman_report(
    folder: Path,
    parse: Parse,
    network: PaperNetwork,
    annealing: Annealing,
    metrics: Mapping[str, float],
    settings: Mapping[str, Any],
) -> dict[str, Figure]:
    freezing = annealing.freezing_point
    headlines = [
        Headline("Parse", "found" if parse.tree else "not found", parse.sentence),
        Headline(
            "Freezing point", f"{freezing:g}" if freezing else "not reached", "paper: about 1"
        ),
        Headline("Units", str(len(network.names)), "paper: 45"),
    ]
    note = "The network is a reconstruction from the paper's text, not a copy of its figure 4."
    # The paper reads the averages just above the freezing point.
    warm = max(int((annealing.temperatures > (freezing or 0)).sum()) - 1, 0)
    names = network.network.grammar.names
    spans = [
        Marginal(names[symbol], start, end, (1 + annealing.outputs[warm, node]) / 2, 0.0)
        for node, (symbol, start, end) in enumerate(network.network.nodes.tolist())
    ]
    warm_name = f"T = {annealing.temperatures[warm]:g}"
    blocks = _annealing(annealing, " The input units are clamped, so they never move.")
    if parse.tree:
        blocks.append(_tree_plot("tree", tree_figure([parse.tree]), "The units close to +1."))
    chart = span_chart(parse.sentence.split(), spans)
    caption = f"The share of the time that each was on at {warm_name}. Blue ones were always on."
    blocks.append(Plot("spans", chart, caption))
    roles = dict.fromkeys(network.symmetrical, " (symmetrical)")
    roles |= {node: " (clamped input)" for node, _, _ in network.network.inputs}
    described = [name + roles.get(unit, "") for unit, name in enumerate(network.names)]
    rows = [
        (unit, described[unit], f"{network.thresholds[unit]:g}", f"{then:+.2f}", f"{last:+.2f}")
        for unit, (then, last) in enumerate(annealing.outputs[[warm, -1], :_LISTED].T)
    ]
    header = ("Unit", "Stands for", "Threshold", f"Output at {warm_name}", "Output at the end")
    sections = [
        Section("Annealing", blocks),
        Section("Units", [Table(header, rows, numeric=(0, 2, 3, 4))]),
        _run(metrics, settings),
    ]
    return write_page(folder, "Selman and Hirst 1985", headlines, [note], sections)


def _readings(parse: Parse, number: int) -> list[Block]:
    blocks: list[Block] = [f"“{parse.sentence}”: {parse.summary}."]
    if not parse.marginals:
        assert parse.tree
        return [*blocks, _tree_plot(f"tree_{number}_1", tree_figure([parse.tree]), "A tree.")]
    for rank, (tree, share) in enumerate(parse.readings[:2], 1):
        caption = (
            f"Reading {rank}: {'' if parse.exact else 'about '}{percent(share)} of the probability."
        )
        blocks.append(_tree_plot(f"tree_{number}_{rank}", tree_figure([tree]), caption))
    error = max(marginal.error for marginal in parse.marginals)
    kind = "They are exact." if parse.exact else f"They are sampled, with errors up to {error:.3f}."
    caption = f"Marginals from 0.05; orange ones are in doubt. {kind}"
    chart = span_chart(parse.sentence.split(), parse.marginals)
    return [*blocks, Plot(f"marginals_{number}", chart, caption)]


def _tree_plot(name: str, figure: Figure, caption: str) -> Plot:
    wide = figure.get_figwidth() > _HALF_PAGE
    if wide and figure.get_figwidth() < 10:
        figure.set_figwidth(10)
    return Plot(name, figure, caption, wide)


def _annealing(annealing: Annealing, remark: str = "") -> list[Block]:
    caption = f"Each unit's average output as the machine cools. Blue units end up on.{remark}"
    return [
        Plot("annealing", annealing_panels(annealing), caption),
        Plot("energy", energy_figure(annealing), "Energy against temperature.", wide=False),
    ]


def _run(metrics: Mapping[str, float], settings: Mapping[str, Any]) -> Section:
    return Section("The run", [metrics_table(metrics), settings_table(settings)])

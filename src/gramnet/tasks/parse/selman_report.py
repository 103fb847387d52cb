"""The report of `experiment=selman1985`: this run beside the paper's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gramnet.parser.results import Marginal, Parse
from gramnet.parser.single_units.schedules import FROZEN, Annealing
from gramnet.phrasing import counted, percent
from gramnet.run.report.page import Block, Page, Table
from gramnet.tasks.parse.paper_weights import GRAMMAR_6, PaperNetwork, PaperWeights
from gramnet.tasks.parse.report import FREEZING, annealing_plots, chart
from gramnet.viz.pictures import Picture
from gramnet.viz.trees import trees_svg

HEADER = ("Result", "The paper", "This run", "Verdict")

_HEADLINES = 3
_LISTED, _NAMED = 200, 8  # units, in the table and in a sentence
_SENTENCE_7 = "noun verb preposition determiner noun"
_TEMPERATURES, _SWEEPS = [10000, 4.0, 2.0, 1.8, 1.6, 1.4, 1.2, 1.0, 0.8, 0.6], 2000
_STRONG = PaperWeights(-20.0, 19.0)  # Section 4 finds that these change nothing.
_UNITS, _FREEZING, _STEP = 45, 1.0, 0.2
_TORN = 0.5  # An average nearer 0 than this is "about 0".
_TERMS = (
    "The network has a unit for each constituent that the sentence might have, and binder units "
    "that choose among the grammar's rules. A unit's output is +1 (on) or −1 (off). Units flip at "
    "random, and less often as the temperature T falls; a sweep is one update for each unit."
)
_SECTION_4 = (
    "The paper's section 4 has two more results. Run selman.inhibition=-20 "
    "selman.binder_threshold=19 for the one, and selman.zero_threshold=14 for the other. That "
    "run's table then compares its result with the paper's."
)
_ORIGINS = [
    ("The grammar, the sentence, the temperatures and the 2,000 sweeps at each", "the paper"),
    ("The rules for weights and thresholds (5a to 5f), and the energy", "the paper"),
    ("Which units there are, and how binders link them", "reconstructed from the paper's text"),
    ("Which three terminals each word's input group holds", "our choice; the text doesn't say"),
    ("The units' numbers", "ours; they are not the paper's"),
    ("The update rule, P(on) = 1 / (1 + exp(ΔE / T))", "ours; the paper doesn't write it out"),
    ("The bounds for “close to +1” (0.5) and for “frozen” (0.9)", "ours; the paper gives none"),
]


def write_selman_report(
    folder: Path,
    parse: Parse,
    network: PaperNetwork,
    annealing: Annealing,
    results: Sequence[Sequence[str]],
    metrics: Mapping[str, float],
    settings: Mapping[str, Any],
) -> None:
    """Write `report.html` and `figures/*.svg`. The `results` are those of `beside_the_paper`."""
    note = "The network is a reconstruction from the paper's text, not a copy of its figure 4."
    page = Page("Selman and Hirst 1985", metrics, settings, [note])
    for result, theirs, ours, _ in results[:_HEADLINES]:
        page.headline(result, ours, f"The paper: {theirs}.")
    warm = _just_above_freezing(annealing)
    caption = "This is one seed. A freezing point matches if it is within a step of the schedule."
    page.section(
        "Beside the paper",
        f"{_TERMS} {FREEZING}",
        Table(HEADER, results, caption),
        _SECTION_4,
        Table(("Part of the experiment", "Where it comes from"), _ORIGINS),
    )
    rules = [line.split(" -> ") for line in GRAMMAR_6.strip().splitlines() if "'" not in line]
    grammar = Table(("Category", "Expands to"), rules, "The paper's grammar (6).", wide=False)
    page.section("Annealing", *_pictures(parse, network, annealing, warm))
    page.section("Grammar and units", grammar, _units(network, annealing, warm))
    page.write(folder)


def _just_above_freezing(annealing: Annealing) -> int:
    """The stage at which the paper reads the averages."""
    return max(int((annealing.temperatures > (annealing.freezing_point or 0)).sum()) - 1, 0)


def beside_the_paper(
    parse: Parse, network: PaperNetwork, annealing: Annealing, selman: Mapping[str, Any]
) -> list[tuple[str, str, str, str]]:
    """The rows under `HEADER`, for the terminal and the report."""
    weights = PaperWeights(selman["inhibition"], selman["binder_threshold"])
    is_zeroed = selman["zero_threshold"] is not None
    is_the_papers = (
        parse.sentence.split() == _SENTENCE_7.split()
        and (list(selman["temperatures"]), selman["sweeps"]) == (_TEMPERATURES, _SWEEPS)
        and selman["groups"] is not None
        and (weights == PaperWeights() or (weights == _STRONG and not is_zeroed))
    )
    freezing, size = annealing.freezing_point, len(network.names)
    rows = [("Units", str(_UNITS), str(size), size == _UNITS)]
    if is_zeroed:
        warm = _just_above_freezing(annealing)
        torn = np.flatnonzero(abs(annealing.outputs[warm]) < _TORN)
        ours = f"{_named(torn)} at T = {annealing.temperatures[warm]:g}"
        rows += [
            ("Units that average about 0", "three, just above freezing", ours, len(torn) == 3),
            ("Freezes", "yes", "yes" if freezing else "no", freezing is not None),
        ]
    else:
        found, is_near = parse.tree is not None, round(abs((freezing or 0) - _FREEZING), 6) <= _STEP
        rows += [
            ("The units close to +1", "the parse", "the parse" if found else "no parse", found),
            ("Freezing point", "about 1", f"{freezing:g}" if freezing else "not reached", is_near),
        ]
    if freezing is not None and (colder := annealing.temperatures < freezing).any():
        thawed = np.flatnonzero((abs(annealing.outputs[colder]) < FROZEN).any(axis=0))
        ours = f"{_named(thawed)} thawed again" if len(thawed) else "it stays frozen"
        rows.append(("Below the freezing point", "it stays in one state", ours, not len(thawed)))
    verdicts = {True: "matches", False: "differs"}
    if not is_the_papers:
        verdicts = dict.fromkeys(verdicts, "not comparable: not the paper's settings")
    return [(result, theirs, ours, verdicts[matches]) for result, theirs, ours, matches in rows]


def _named(units: np.ndarray) -> str:
    if not 0 < len(units) <= _NAMED:
        return counted(len(units), "unit")
    return f"{'unit' if len(units) == 1 else 'units'} {', '.join(map(str, units))}"


def _pictures(parse: Parse, network: PaperNetwork, annealing: Annealing, warm: int) -> list[Block]:
    blocks = annealing_plots(annealing, " The input units are clamped, so they never move.")
    if parse.tree:
        caption = "The parse: the units that end close to +1."
        blocks.append(Picture("tree", trees_svg([parse.tree]), caption))
    names, nodes = network.network.grammar.names, network.network.nodes.tolist()
    spans = [
        Marginal(names[symbol], start, end, (1 + annealing.outputs[warm, node]) / 2, 0.0)
        for node, (symbol, start, end) in enumerate(nodes)
    ]
    binders = network.network.binders.tolist()
    unary = {(spans[up].label, spans[down].label) for up, down, other, _ in binders if other < 0}
    caption = (
        f"The share of the time that each unit was on at T = {annealing.temperatures[warm]:g}, "
        "which is (1 + its average output) / 2."
    )
    return [*blocks, chart("spans", parse.sentence.split(), spans, unary, caption)]


def _units(network: PaperNetwork, annealing: Annealing, warm: int) -> Table:
    roles = dict.fromkeys(network.symmetrical, " (symmetrical)")
    roles |= {node: " (clamped input)" for node, _, _ in network.network.inputs}
    last = len(annealing.temperatures) - 1
    stages = sorted({warm, min(warm + 1, last), last})
    rows = [
        (
            unit,
            name + roles.get(unit, ""),
            f"{network.thresholds[unit]:g}",
            percent((1 + annealing.outputs[warm, unit]) / 2),
            *(f"{output:+.2f}" for output in annealing.outputs[stages, unit]),
        )
        for unit, name in enumerate(network.names[:_LISTED])
    ]
    at = [f"T={temperature:g}" for temperature in annealing.temperatures[stages]]
    outputs = [f"Output at {name}" for name in at]
    header = ("Unit", "Stands for", "Threshold", f"Time on at {at[0]}", *outputs)
    caption = (
        "NP[3:5] is an NP over words 3 and 4, counted from 0. Binders come in rival pairs, which "
        "choose a rule. A symmetrical unit is linked only to binders, and rule 5e lowers its "
        "threshold. A clamped unit is held on or off by the words. Outputs are averages over time."
    )
    if len(rows) < len(network.names):
        caption += f" These are the first {len(rows)} units."
    return Table(header, rows, caption, numeric=(0, *range(2, len(header))))

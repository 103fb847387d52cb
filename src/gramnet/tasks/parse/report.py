"""The report of `experiment=parse`."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from gramnet.parser.fragments import Diagnosis
from gramnet.parser.results import Parse
from gramnet.parser.sampling.schedules import Annealing
from gramnet.percentages import percent
from gramnet.plurals import counted
from gramnet.run.report.metrics import record_section
from gramnet.run.report.page import Block, Headline, Section, Table, write_page
from gramnet.run.report.tree_plots import FREEZING, annealing_plots, span_plot, tree_plot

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
    method = f"Of {counted(len(parses), 'sentence')}. Method: {parser['method']}{pruning}."
    headlines = [
        Headline(label, percent(metrics[f"parse/{key}"]), detail)
        for label, key, detail in (
            ("Parsed", "parsed", method),
            ("Not found", "not_found", "The search gave up, so a tree may still exist."),
            ("Impossible", "impossible", "Proved to have no tree."),
            ("Exact answers", "exact", "Computed or proved, and not sampled."),
        )
    ]
    unary = {pair for parse in (*shown, *parses[:_LISTED]) for pair in _unary_pairs(parse)}
    sections = [
        Section(f"Parse {number}", _readings(parse, number, unary))
        for number, parse in enumerate(shown, 1)
    ]
    for number, (parse, diagnosis) in enumerate(failures, 1):
        blocks: list[Block] = [f"“{parse.sentence}”: {parse.reason}."]
        if diagnosis.fragments:
            pieces = [fragment.tree for fragment in diagnosis.fragments]
            caption = "The fewest fragments that cover the words."
            if diagnosis.faults:
                caption += f" They make no tree, because {'; '.join(diagnosis.faults)}."
            blocks.append(tree_plot(f"fragments_{number}", pieces, caption))
        sections.append(Section(f"No parse {number}", blocks))
    if annealing:
        blocks = [f"{_ANNEALING} {FREEZING}", *annealing_plots(annealing)]
        sections.append(Section("Annealing parse 1", blocks))
    rows = [(parse.sentence, parse.summary) for parse in parses[:_LISTED]]
    caption = "parses.jsonl has every sentence, with its tree."
    if len(rows) < len(parses):
        caption = f"The first {len(rows)} of {len(parses):,}. {caption}"
    table = Table(("Sentence", "Answer"), rows, caption)
    sections += [Section("Sentences", [table]), record_section(metrics, settings)]
    return write_page(folder, "The Boltzmann parser", headlines, [_TERMS], sections)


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
    kind = (
        "These are exact." if parse.exact else f"These are sampled, with errors up to {error:.3f}."
    )
    caption = (
        "A bar stands over a constituent's words. It is filled as far as the constituent's "
        f"marginal: the probability that the sentence's tree holds it. {kind}"
    )
    words, name = parse.sentence.split(), f"marginals_{number}"
    return [*blocks, span_plot(name, words, parse.marginals, unary, caption, parse.tree)]


def _unary_pairs(parse: Parse) -> set[tuple[str, str]]:
    """(parent, child) for each constituent of its trees that has the span of its parent."""
    trees = [tree for tree, _ in parse.readings] + ([parse.tree] if parse.tree else [])
    return {
        (parent[0], child[0])
        for tree in trees
        for child, parent in pairwise(span for span in tree.spans() if span[1] < span[2])
        if child[1:] == parent[1:]
    }

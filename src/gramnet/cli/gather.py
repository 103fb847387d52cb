"""`gramnet gather`: one table for a sweep, with the mean and spread over seeds."""

import argparse
import csv
import sys
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gramnet.cli.gathering import Group, gather
from gramnet.errors import InputError
from gramnet.run.dotted_keys import spelled

_HEADLINES = (
    "val/balanced_accuracy",
    "test/accuracy",
    "test/majority_accuracy",
    "test/ngram_accuracy",
    "test/tag_ngram_accuracy",
    "test/mcc",
    "test/perplexity",
    "test/trigram_perplexity",
    "test/pair_accuracy",
    "test/f1",
    "test/pcfg_f1",
    "automaton/states",
    "automaton/test_fidelity",
    "automaton/equivalent",
)


def run(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "gramnet gather", description="Tabulate runs: the mean ± standard deviation over seeds."
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="sweeps or runs")
    parser.add_argument("--metrics", nargs="+", metavar="NAME", help="names in metrics.json")
    parser.add_argument("--csv", action="store_true", help="print CSV, by default of all metrics")
    arguments = parser.parse_args(argv)
    groups = gather(arguments.folders)
    known = list(dict.fromkeys(name for group in groups for name in group.metrics))
    if missing := [name for name in arguments.metrics or () if name not in known]:
        raise InputError(f"no run has the metric {missing[0]}; they have {', '.join(known)}")
    if arguments.csv:
        _print_csv(groups, arguments.metrics or known)
    else:
        _print_table(groups, arguments.metrics or [n for n in _HEADLINES if n in known] or known)


def _lacks(group: Group, name: str) -> bool:
    """Whether some of its runs have the metric, and some don't."""
    return name in group.metrics and group.metrics[name].runs < group.runs


def _print_csv(groups: list[Group], names: list[str]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    columns = [f"{name} {figure}" for name in names for figure in ("mean", "sd")]
    columns += [f"{name} runs" for name in names if any(_lacks(g, name) for g in groups)]
    writer.writerow([*groups[0].settings, "runs", *columns])
    for group in groups:
        found = {name: group.metrics.get(name, (None, None, 0)) for name in names}
        figures = [figure for name in names for figure in found[name][:2]]
        figures += [found[name][2] for name in names if any(_lacks(g, name) for g in groups)]
        writer.writerow([*group.settings.values(), group.runs, *figures])


def _print_table(groups: list[Group], names: list[str]) -> None:
    figures = (Column(Text(name.replace("/", "/\n")), justify="right") for name in ["runs", *names])
    table = Table(*(Column(Text(key)) for key in groups[0].settings), *figures)
    for group in groups:
        cells = [*map(spelled, group.settings.values()), str(group.runs)]
        for name in names:
            mean, spread, runs = group.metrics.get(name, (None, None, 0))
            cell = "" if mean is None else f"{mean:.4g}"
            cell += "" if spread is None else f" ± {spread:.2g}"
            cells.append(cell + f" ({runs} of {group.runs})" * _lacks(group, name))
        table.add_row(*map(Text, cells))
    if any(group.runs > 1 for group in groups):
        table.caption = "mean ± standard deviation"
    Console(width=1000).print(table)  # A figure is never cut short to fit.

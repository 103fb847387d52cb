"""`gramnet gather`: one table for a sweep, with the mean and spread over seeds and folds."""

import argparse
import csv
import json
import math
import os
import statistics
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gramnet.errors import InputError
from gramnet.phrasing import counted
from gramnet.run.folder import AUTOMATON_KEYS, RunFolder, digest_of, digest_of_files
from gramnet.sections import dotted, spelled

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
_INCIDENTAL = {"seed", "resume", "from_run", "data.fold", "data.cache"}
_EXTRACTION_KEYS = (*AUTOMATON_KEYS, "nfa/")
_DATA = "data"  # the column that tells apart files of one name


class Spread(NamedTuple):
    mean: float
    deviation: float | None  # of the sample, if it has two runs
    runs: int  # that have the figure


@dataclass(frozen=True)
class Group:
    settings: dict[str, Any]  # the experiment's name, and what sets this group apart
    runs: int
    metrics: dict[str, Spread]


class _Finished(NamedTuple):
    settings: dict[str, Any]
    metrics: dict[str, float]
    digest: str | None  # of its input files; runs of format 1 have none
    network: object  # equal for the runs that took theirs from one run


def run(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "gramnet gather", description="Tabulate runs: the mean ± standard deviation over seeds."
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="sweeps or runs")
    parser.add_argument("--metrics", nargs="+", metavar="NAME", help="names in metrics.json")
    parser.add_argument("--csv", action="store_true", help="print CSV, by default of all metrics")
    arguments = parser.parse_args(argv)
    groups = _groups(arguments.folders)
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
            cells.append(cell + (f" ({runs} of {group.runs})" if _lacks(group, name) else ""))
        table.add_row(*map(Text, cells))
    if any(group.runs > 1 for group in groups):
        table.caption = "mean ± standard deviation"
    Console(width=1000).print(table)  # A figure is never cut short to fit.


def _groups(folders: list[Path]) -> list[Group]:
    runs = [_read(run) for run in _finished(folders)]
    keys = _varying_keys([run.settings for run in runs])
    by_settings = defaultdict(list)
    for run in runs:
        shown = {"experiment": run.settings["name"]} | {key: run.settings.get(key) for key in keys}
        by_settings[json.dumps(shown, default=str)].append(run)
    is_mixed = any(len({run.digest for run in same}) > 1 for same in by_settings.values())
    grouped = defaultdict(list)
    for key, same in by_settings.items():
        for run in same:
            data = {_DATA: run.digest or "unknown"} if is_mixed else {}
            grouped[json.dumps(json.loads(key) | data)].append(run)
    if is_mixed:
        _warn("runs whose files held different data, or whose weights were edited, are kept apart")
    has_folds = any(run.settings.get("data.folds") for run in runs)
    groups = []
    for key, found in grouped.items():
        distinct = list({_outcome(run): run for run in found}.values())
        if repeats := len(found) - len(distinct):
            _warn(f"left out {counted(repeats, 'run')} that only repeated another")
        settings, folds = json.loads(key), found[0].settings.get("data.folds")
        if has_folds:
            done = len({run.settings.get("data.fold") for run in found})
            settings["folds"] = f"{done} of {folds}" if folds else None
        groups.append(Group(settings, len(distinct), _spreads(distinct)))
    return groups


def _finished(folders: list[Path]) -> list[Path]:
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
    started = sorted({run for top in folders for run in _started(top)})
    finished = [run for run in started if RunFolder(run).is_finished]
    others = [run for run in started if run not in finished]
    unfinished = [r for r in others if RunFolder(r).holds_a_run and not RunFolder(r).failure]
    failed = [run for run in others if run not in unfinished]
    for kind, some in (("did not finish", unfinished), ("failed or stopped early", failed)):
        if some:
            shown = ", ".join(map(str, some[:10]))
            _warn(f"left out {counted(len(some), 'run')} that {kind}: {shown}")
    if not finished:
        raise InputError(f"{folders[0]}: holds no finished run")
    return finished


def _started(top: Path) -> Iterator[Path]:
    """Links are followed, and each folder is entered once."""
    seen = set()
    for name, below, files in os.walk(top, followlinks=True):
        folder = Path(name).resolve()
        if folder in seen:
            below.clear()
        elif (
            "run.json" in files
            or {"metrics.json", "hparams.yaml"} <= set(files)
            or RunFolder(folder).was_launched
        ):
            yield folder
        seen.add(folder)


def _read(run: Path) -> _Finished:
    try:
        settings = dotted(yaml.safe_load((run / "hparams.yaml").read_bytes()))
        figures = json.loads((run / "metrics.json").read_bytes()).items()
        metrics = {name: value for name, value in figures if value is not None}
        metrics = {name: value for name, value in metrics.items() if math.isfinite(value)}
        named = {"name": str(settings["name"]), "seed": settings["seed"]}
        digests = sorted(RunFolder(run).input_digests().items())
        digest = digest_of(digests)[:8] if digests else None
        network = digest_of_files(run / "checkpoints" / "best.ckpt") or run
        return _Finished({"backend": "auto"} | settings | named, metrics, digest, network)
    except (OSError, ValueError, TypeError, AttributeError, KeyError, yaml.YAMLError) as error:
        raise InputError(f"{run}: damaged run folder: {error}") from error


def _varying_keys(runs: list[dict[str, Any]]) -> list[str]:
    """The settings that vary among the runs of some experiment."""
    names = {settings["name"] for settings in runs}
    keys = dict.fromkeys(key for settings in runs for key in settings if key not in _INCIDENTAL)
    return [key for key in keys if len({(s["name"], repr(s.get(key))) for s in runs}) > len(names)]


def _outcome(run: _Finished) -> str:
    figures = {name: value for name, value in run.metrics.items() if not name.startswith("time/")}
    return repr((run.settings["seed"], run.settings.get("data.fold"), figures))


def _spreads(runs: list[_Finished]) -> dict[str, Spread]:
    """Runs that share a network count once for its figures, and each for those of extraction."""
    by_source: dict[str, dict[object, float]] = defaultdict(dict)
    for number, run in enumerate(runs):
        for name, value in run.metrics.items():
            by_source[name][number if name.startswith(_EXTRACTION_KEYS) else run.network] = value
    figures = {name: list(values.values()) for name, values in by_source.items()}
    return {
        name: Spread(
            statistics.fmean(found), statistics.stdev(found) if len(found) > 1 else None, len(found)
        )
        for name, found in figures.items()
    }


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)

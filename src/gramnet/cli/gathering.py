"""Grouping finished runs that differ only in their seed or their fold."""

import json
import math
import os
import statistics
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from gramnet.errors import InputError
from gramnet.plurals import counted
from gramnet.run.dotted_keys import dotted
from gramnet.run.input_digests import stored_digests
from gramnet.run.overwriting import FAILURE_FILE, holds_a_run

_INCIDENTAL = {"seed", "resume", "from_run", "data.fold", "data.cache"}
_DATA = "data"  # the column that tells apart files of one name


class Summary(NamedTuple):
    mean: float
    deviation: float | None  # of the sample, if it has two runs
    runs: int  # that have the figure


@dataclass(frozen=True)
class Group:
    settings: dict[str, Any]  # the experiment's name, and what sets this group apart
    runs: int
    metrics: dict[str, Summary]


class _Run(NamedTuple):
    settings: dict[str, Any]
    metrics: dict[str, float]
    digest: str | None  # of its input files; runs of format 1 have none


def gather(folders: list[Path]) -> list[Group]:
    runs = [_read(run) for run in _finished(folders)]
    keys = _telling_keys([run.settings for run in runs])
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
        _warn("files of one name held different data, so their runs are kept apart")
    if any(map(_has_twins, grouped.values())):
        _warn("some runs of a group have the same network or seed, so its spread is too small")
    for found in grouped.values():
        done = len({run.settings.get("data.fold") for run in found})
        if done < (folds := found[0].settings.get("data.folds") or 0):
            _warn(f"a group has only {done} of its {folds} folds")
    return [Group(json.loads(key), len(found), _summary(found)) for key, found in grouped.items()]


def _finished(folders: list[Path]) -> list[Path]:
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
    started = sorted({run for top in folders for run in _started(top)})
    finished = [run for run in started if (run / "metrics.json").exists()]
    others = [run for run in started if run not in finished]
    unfinished = [r for r in others if holds_a_run(r) and not (r / FAILURE_FILE).exists()]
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
        folder, marks = Path(name).resolve(), {*below, *files}
        if folder in seen:
            below.clear()
        elif {"run.json", ".hydra"} & marks or {"metrics.json", "hparams.yaml"} <= marks:
            yield folder
        seen.add(folder)


def _read(run: Path) -> _Run:
    try:
        settings = dotted(yaml.safe_load((run / "hparams.yaml").read_bytes()))
        figures = json.loads((run / "metrics.json").read_bytes()).items()
        metrics = {name: value for name, value in figures if value is not None}
        metrics = {name: value for name, value in metrics.items() if math.isfinite(value)}
        named = {"name": str(settings["name"]), "seed": settings["seed"]}
        return _Run({"backend": "auto"} | settings | named, metrics, stored_digests(run))
    except (OSError, ValueError, TypeError, AttributeError, KeyError, yaml.YAMLError) as error:
        raise InputError(f"{run}: damaged run folder: {error}") from error


def _telling_keys(runs: list[dict[str, Any]]) -> list[str]:
    """The settings that vary among the runs of some experiment."""
    names = {settings["name"] for settings in runs}
    keys = dict.fromkeys(key for settings in runs for key in settings if key not in _INCIDENTAL)
    return [key for key in keys if len({(s["name"], repr(s.get(key))) for s in runs}) > len(names)]


def _has_twins(runs: list[_Run]) -> bool:
    return len({run.metrics.get("train/error", run.settings["seed"]) for run in runs}) < len(runs)


def _summary(runs: list[_Run]) -> dict[str, Summary]:
    figures = defaultdict(list)
    for run in runs:
        for name, value in run.metrics.items():
            figures[name].append(value)
    return {
        name: Summary(
            statistics.fmean(found), statistics.stdev(found) if len(found) > 1 else None, len(found)
        )
        for name, found in figures.items()
    }


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)

"""Grouping finished runs that differ only in their seed."""

import json
import statistics
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gramnet.dotted_keys import dotted
from gramnet.errors import InputError

_INCIDENTAL = {"seed", "resume", "from_run"}


@dataclass(frozen=True)
class Group:
    settings: dict[str, Any]  # the experiment's name, and what sets this group apart
    runs: int
    metrics: dict[str, tuple[float, float | None]]  # mean, and sample deviation if there is one


def gather(folders: list[Path]) -> list[Group]:
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
    started = sorted({mark.parent.resolve() for top in folders for mark in top.rglob(".hydra")})
    finished = [run for run in started if (run / "metrics.json").exists()]
    if not finished:
        raise InputError(f"{folders[0]}: holds no finished run")
    if unfinished := [r for r in started if r not in finished and (r / "run.json").exists()]:
        warnings.warn(
            f"left out {len(unfinished)} unfinished runs, such as {unfinished[0]}", stacklevel=2
        )

    runs = [_read(run) for run in finished]
    values = defaultdict(set)
    for settings, _ in runs:
        for key, value in settings.items():
            values[key].add(repr(value))
    varied = [key for key in values if key not in _INCIDENTAL and len(values[key]) > 1]
    # A setting that follows from the experiment's name says nothing more.
    names = {settings["name"] for settings, _ in runs}
    keys = [
        key for key in varied if len({(s["name"], repr(s.get(key))) for s, _ in runs}) > len(names)
    ]
    grouped, networks = defaultdict(list), set()
    for settings, metrics in runs:
        shown = {"experiment": settings["name"]} | {key: settings.get(key) for key in keys}
        grouped[json.dumps(shown)].append(metrics)
        networks.add((json.dumps(shown), metrics.get("train/error", settings["seed"])))
    if len(networks) < len(runs):
        warnings.warn(
            "some runs of a group have the same network or seed, so its spread is too small",
            stacklevel=2,
        )
    return [Group(json.loads(key), len(found), _summary(found)) for key, found in grouped.items()]


def _read(run: Path) -> tuple[dict[str, Any], dict[str, float]]:
    try:
        settings = yaml.safe_load((run / "hparams.yaml").read_bytes())
        return dotted(settings), dict(json.loads((run / "metrics.json").read_bytes()))
    except (OSError, ValueError, TypeError, AttributeError, yaml.YAMLError) as error:
        raise InputError(f"{run}: damaged run folder: {error}") from error


def _summary(runs: list[dict[str, float]]) -> dict[str, tuple[float, float | None]]:
    figures = defaultdict(list)
    for metrics in runs:
        for name, value in metrics.items():
            figures[name].append(value)
    return {
        name: (statistics.fmean(found), statistics.stdev(found) if len(found) > 1 else None)
        for name, found in figures.items()
    }

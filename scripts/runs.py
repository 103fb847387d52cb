"""Running many experiments for a table, through the same entry point as `train.py`."""

import argparse
import json
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter, process_time, strftime

from gramnet.cli import main

Metrics = dict[str, float]


def data_arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="public data")
    return parser


def arguments(description: str, name: str) -> argparse.ArgumentParser:
    parser = data_arguments(description)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="runs at a time")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("outputs", name, strftime("%Y-%m-%d_%H-%M-%S")),
        help="where the runs go; finished ones that are there already are used again",
    )
    return parser


def run(folder: Path, overrides: list[str]) -> Metrics:
    """A run's metrics, with `seconds` and `cpu_seconds` of all of it. Its output goes to a log."""
    log, times = (folder.with_name(folder.name + suffix) for suffix in (".log", ".times.json"))
    if not times.exists():
        if folder.exists():  # It was cut short, and the time of its first part is lost.
            shutil.rmtree(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        start, cpu_start = perf_counter(), process_time()
        with log.open("w") as file, redirect_stdout(file), redirect_stderr(file):
            if main(["train", *overrides, f"hydra.run.dir={folder}"]):
                raise RuntimeError(f"the run failed: see {log}")
        taken = {"seconds": perf_counter() - start, "cpu_seconds": process_time() - cpu_start}
        times.write_text(json.dumps(taken))
    return json.loads((folder / "metrics.json").read_text()) | json.loads(times.read_text())


def run_all(options: argparse.Namespace, runs: dict[str, list[str]]) -> dict[str, Metrics]:
    os.environ["OMP_NUM_THREADS"] = str(max(1, (os.cpu_count() or 1) // options.jobs))
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        overrides = ([*given, "report=false"] for given in runs.values())
        results = pool.map(run, [options.out / name for name in runs], overrides)
        return dict(zip(runs, results, strict=True))


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    """In Markdown, as the docs have it."""
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)

"""Time gramnet and its peers on the same work, then measure how time and memory grow."""

import logging
import os
import platform
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

from runs import data_arguments, print_table

PARTS = ("main_job", "learning", "gas", "extraction", "parser", "treebank", "steering")


def call(part: str, function: str, *arguments: object) -> list:
    module = import_module(f"benchmarks.{part}")
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    return getattr(module, function)(*arguments)


def measured(parts: list[str], function: str, *arguments: object) -> list:
    """One part at a time, each in a new process, so that none inherits another's memory."""
    rows = []
    for part in parts:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            rows += pool.submit(call, part, function, *arguments).result()
    return rows


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{float(f'{seconds:.3g}'):,g} s"


def main() -> None:
    parser = data_arguments(__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=1, help="for both sides")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--skip", choices=["peers", "growth"])
    parser.add_argument("--parser", help="a run on CRAFT to steer; else one is briefly trained")
    options = parser.parse_args()
    os.environ["STEERED_RUN"] = options.parser or ""  # for the part's own process
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(options.threads)

    import torch

    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device")
    hardware = torch.cuda.get_device_name() if options.device == "cuda" else platform.machine()
    print(f"{hardware}, {options.threads} of {os.cpu_count()} cores, torch {torch.__version__}")
    if options.skip != "peers":
        rows = []
        for row in measured(options.only, "comparisons", options.device, options.data):
            ratio = row.peer_seconds / row.our_seconds
            times = map(duration, (row.our_seconds, row.peer_seconds))
            goal = f"{row.goal:g}" + ("" if ratio >= row.goal else ", missed")
            rows.append(
                [row.work, row.peer, *times, f"{ratio:.{1 + (ratio < 1)}f}", goal, row.quality]
            )
        header = ["work", "peer", "ours", "peer's", "ratio", "goal", "quality"]
        print_table("Median times", header, rows)
    if options.skip != "growth":
        rows = [
            [row.work, f"{row.size:,}", duration(row.seconds), f"{row.peak_mib:,.0f} MiB"]
            for row in measured(options.only, "growth", options.device)
        ]
        print_table("Growth", ["work", "size", "time", "rise in memory"], rows)


if __name__ == "__main__":
    main()

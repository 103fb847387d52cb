"""What a benchmark reports, and how it is timed."""

import statistics
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil

TURNS = 7  # A machine's speed drifts, so the two sides of a close race are timed in turns.


@dataclass(frozen=True)
class Comparison:
    """The same work done by us and by a peer, in the same run."""

    work: str
    peer: str
    our_seconds: float
    peer_seconds: float
    goal: float  # the least peer_seconds / our_seconds that we aim at
    quality: str  # what each side reached


@dataclass(frozen=True)
class Growth:
    """One job at one size."""

    work: str
    size: int
    seconds: float
    peak_mib: float


def median_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median wall time. On a GPU, `work` must wait for its results."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def in_turns(ours: Callable, theirs: Callable, turns: int = 3) -> tuple[float, float]:
    """The median time of each."""
    times = [(median_seconds(ours, 1), median_seconds(theirs, 1)) for _ in range(turns)]
    return tuple(map(statistics.median, zip(*times, strict=True)))


def measure_growth(name: str, size: int, work: Callable[[], object]) -> Growth:
    """Run `work` once. Its peak is the rise in resident memory, sampled every 5 ms."""
    process, done = psutil.Process(), threading.Event()
    resident = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            resident.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    seconds = median_seconds(work, repeats=1)
    done.set()
    watcher.join()
    return Growth(name, size, seconds, (max(resident) - resident[0]) / 2**20)

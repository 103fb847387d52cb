"""Extraction from a function against AALpy's KV, on TAYSIR's networks, and its growth."""

from pathlib import Path
from time import perf_counter

import numpy as np
from aalpy_kv import kv_steps
from taysir import KV_STATES, Problem, load_problem

from gramnet import extract

from .measure import Comparison, Growth, measure_growth

BUDGETS = [2 ** (step / 2) for step in range(-8, 5)]  # in KV's times


def at_kvs_error(problem: Problem) -> Comparison:
    """Ours is the time of the first run, under a rising `seconds`, whose choice errs no more."""
    given = problem.model, problem.alphabet, problem.train
    extract(*given, rounds=0)  # Loads the kernels.
    theirs = kv_steps(*given, KV_STATES)[-1]
    their_error = problem.error(theirs.automaton)
    for budget in BUDGETS:
        started = perf_counter()
        ours = extract(*given, seconds=budget * theirs.seconds).automaton
        seconds, error = perf_counter() - started, problem.error(ours)
        if error <= their_error:
            break
    return Comparison(
        f"TAYSIR {problem.name}, to KV's test error",
        "AALpy's KV",
        seconds,
        theirs.seconds,
        1,
        f"ours: {error:.4f} at {len(ours)} states; KV: {their_error:.4f} at {len(theirs.automaton)}"
        + ("; not reached in this time" if error > their_error else ""),
    )


def comparisons(device: str, data: Path) -> list[Comparison]:
    """The networks are tiny, so they stay on the CPU."""
    if not (data / "taysir").is_dir():
        print(f"No taysir in {data}, so its rows are left out.")
    return [at_kvs_error(load_problem(folder)) for folder in sorted(data.glob("taysir/*/"))]


def growth(device: str) -> list[Growth]:
    rng = np.random.default_rng(0)
    strings = rng.choice(list("abcd"), (1000, 20)).tolist()

    def measured(states: int) -> Growth:
        rows = [
            dict(zip("abcd", row, strict=True)) for row in rng.integers(states, size=(states, 4))
        ]
        labels = rng.integers(3, size=states).tolist()

        def label(string: tuple[str, ...]) -> int:
            state = 0
            for symbol in string:
                state = rows[state][symbol]
            return labels[state]

        return measure_growth(
            "extracting a random Moore machine from a function: states",
            states,
            lambda: extract(lambda some: [*map(label, some)], "abcd", strings),
        )

    return [measured(states) for states in (10, 100, 1000)][1:]  # The first loads the kernels.

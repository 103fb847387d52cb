"""Extraction from a function against AALpy's KV, on TAYSIR's networks and Mealy machines."""

import random
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from aalpy.learning_algs import run_KV
from aalpy.oracles import RandomWMethodEqOracle
from aalpy.SULs import AutomatonSUL
from aalpy.utils import bisimilar, generate_random_mealy_machine, save_automaton_to_file
from aalpy_kv import kv_steps
from taysir import KV_STATES, Problem, load_problem

from gramnet import Automaton, extract

from .measure import Comparison, Growth, measure_growth

BUDGETS = [1 / 8, 1 / 5, 1 / 3.3, 1 / 2, 1]  # in KV's times
SEEDS = range(5)
MEALY_MACHINES = [(10, 4, 3), (40, 6, 4), (100, 10, 5)]  # states, symbols and labels


def at_kvs_error(problem: Problem) -> Comparison:
    """Ours is the mean time of five seeds, under the first `seconds` at which they do as well.

    That is, their mean error and their mean size are at most KV's. KV draws nothing at random.
    """
    given = problem.model, problem.alphabet, problem.train
    extract(*given, rounds=0)  # Loads the kernels.
    theirs = kv_steps(*given, KV_STATES)[-1]
    their_error = problem.error(theirs.automaton)
    for budget in BUDGETS:
        started = perf_counter()
        ours = [extract(*given, seconds=budget * theirs.seconds, seed=s).automaton for s in SEEDS]
        seconds = (perf_counter() - started) / len(SEEDS)
        error, size = fmean(map(problem.error, ours)), fmean(map(len, ours))
        if is_reached := error <= their_error + 1e-12 and size <= len(theirs.automaton):
            break
    return Comparison(
        f"TAYSIR {problem.name}, to KV's test error and size",
        "AALpy's KV",
        seconds,
        theirs.seconds,
        3,
        f"ours: {error:.4f} at {size:g} states; KV: {their_error:.4f} at {len(theirs.automaton)}"
        + ("" if is_reached else "; not reached in this time"),
    )


def mealy_machine(states: int, symbols: int, labels: int) -> Comparison:
    """Neither learner sees the machine. Each tests its own result, KV by the random W-method."""
    random.seed(states)
    alphabet = [f"i{number}" for number in range(symbols)]
    target = generate_random_mealy_machine(states, alphabet, [f"o{k}" for k in range(labels)])
    strings = [random.choices(alphabet, k=random.randint(1, 20)) for _ in range(500)]

    def tagger(some: list) -> list:
        return [target.execute_sequence(target.initial_state, string) for string in some]

    extract(tagger, alphabet, strings[:5], rounds=0)  # Loads the kernels.
    started = perf_counter()
    ours = (found := extract(tagger, alphabet, strings)).automaton
    between, system = perf_counter(), AutomatonSUL(target)
    theirs = run_KV(
        alphabet, system, RandomWMethodEqOracle(alphabet, system), "mealy", print_level=0
    )
    ended = perf_counter()
    with TemporaryDirectory() as folder:
        path = Path(folder, "target.dot")
        path.write_text(save_automaton_to_file(target, file_type="string"))
        is_ours_right = ours.counterexample(Automaton.load(path)) is None
    quality = "; ".join(
        f"{name}: {'equivalent' if is_right else 'not equivalent'}, {queries:,} queries"
        for name, is_right, queries in (
            ("ours", is_ours_right, found.queries),
            ("KV", bisimilar(target, theirs), system.num_queries),
        )
    )
    work = f"a random Mealy machine of {states} states and {symbols} symbols"
    # There is no goal: `extract` also measures, and tests far more than KV does.
    return Comparison(work, "AALpy's KV", between - started, ended - between, 0, quality)


def comparisons(device: str, data: Path) -> list[Comparison]:
    """The networks are tiny, so they stay on the CPU."""
    if not (data / "taysir").is_dir():
        print(f"No taysir in {data}, so its rows are left out.")
    rows = [at_kvs_error(load_problem(folder)) for folder in sorted(data.glob("taysir/*/"))]
    return rows + [mealy_machine(*sizes) for sizes in MEALY_MACHINES]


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

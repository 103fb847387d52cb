"""Run the GPU's tests, then time each kind of work on it beside the CPU's kernels.

With --device cpu, the same tensor code runs on the CPU. It needs no data but the repository's.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from benchmark import duration

import gramnet
from benchmarks.measure import median_seconds
from gramnet.tasks.treebank.reading import SAMPLE, read_treebank
from runs import print_table

ROOT = Path(__file__).parents[1]
OUTCOMES = {"passed": None, "failed": "failure", "broken": "error", "skipped": "skipped"}
GRAMMAR = ROOT / "scripts/english.pcfg"

Job = Callable[[], object]


def run_tests(device: str) -> bool:
    """Those that are marked cuda; or those that run tensor ops on the CPU in their place."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "tests.xml")
        chosen = ["-m", "cuda"] if device == "cuda" else ["-k", "cpu and not cuda"]
        command = [sys.executable, "-m", "pytest", "-q", *chosen, f"--junitxml={report}"]
        status = subprocess.run(command, cwd=ROOT).returncode
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    counts = defaultdict(Counter)
    for case in cases:
        marks = (name for name, tag in OUTCOMES.items() if tag and case.find(tag) is not None)
        counts[case.get("classname") or case.get("name")][next(marks, "passed")] += 1
    rows = [[name, *(str(own[outcome]) for outcome in OUTCOMES)] for name, own in counts.items()]
    print_table(f"Tests on {device}", ["file", *OUTCOMES], rows)
    return status == 0


def jobs(device: str | None, count: int) -> dict[str, Job]:
    """A device of None stands for the CPU's kernels."""
    where = {"device": device or "cpu", "backend": "torch" if device else "auto"}
    sampling = gramnet.Sampling(device=device, tolerance=0.02)
    parser = gramnet.compile_grammar(GRAMMAR, sampling=sampling)
    sentences = [words for words in parser.sample(2 * count) if len(words) <= 40][:count]
    labels = [len(words) % 2 == 0 for words in sentences]
    tagger = gramnet.compile_grammar(
        "S -> S A | S B | A | B\nA -> 'a'\nB -> 'a'", sampling=sampling
    )
    couplings = {(("A", i, i + 1), ("A", j, j + 1)): 0.05 for j in range(16) for i in range(j)}
    text = [word for tree in read_treebank(SAMPLE).trees for word in tree.words]
    lengths = np.random.default_rng(0).gamma(3, 8, count).clip(1, 100).astype(int)  # as in CRAFT
    many = [text[at % 100 :][:length] for at, length in enumerate(lengths)]

    def learned_parser() -> gramnet.TreebankParser:
        return gramnet.TreebankParser(trainer={"max_steps": 10}, **where).fit(SAMPLE)

    learned = learned_parser()
    strong = {(("NP", at, at + 1), ("NP", at + 1, at + 3)): 4 for at in range(16)}
    few_sweeps = gramnet.Sampling(sweeps=8, device=device)
    classifier = gramnet.Classifier("strings", epochs=2, **where)
    return {
        f"a grammar's best trees, {count:,} sentences": lambda: list(parser.parse_all(sentences)),
        f"its surprisals, {count:,} sentences": lambda: parser.surprisals(sentences),
        "120 sampled couplings": lambda: tagger.parse(
            "a " * 16, couplings=couplings, marginals=True
        ),
        "training a parser, 10 updates": learned_parser,
        f"that parser, {count:,} sentences": lambda: learned.predict(many),
        "that parser, 8 sweeps of 16 couplings": lambda: learned.parse(
            text[:20], couplings=strong, marginals=True, sampling=few_sweeps
        ),
        f"training a classifier, 2 epochs of {count:,}": lambda: classifier.fit(sentences, labels),
        "its automaton, of up to 20 states": lambda: classifier.extract(max_states=20),
    }


def time_jobs(device: str, count: int) -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    kernels, tensors, rows = jobs(None, count), jobs(device, count), []
    for name in kernels:
        # The first run of each loads its kernels.
        here, there = (
            min(median_seconds(side[name], 1) for _ in range(2)) for side in (kernels, tensors)
        )
        rows.append([name, duration(there), duration(here), f"{here / there:.2f}"])
    print_table("Times", ["work", f"tensor ops on {device}", "the CPU's kernels", "speed-up"], rows)


def main() -> int:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    arguments.add_argument("--sentences", type=int, default=2000, help="in each timed job")
    arguments.add_argument("--skip", choices=["tests", "times"])
    options = arguments.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        arguments.error("torch finds no CUDA device; --device cpu runs the same code on the CPU")
    name = torch.cuda.get_device_name() if options.device == "cuda" else "the CPU"
    print(f"Tensor ops on {name}, torch {torch.__version__}", flush=True)
    is_sound = options.skip == "tests" or run_tests(options.device)
    if options.skip != "times":
        time_jobs(options.device, options.sentences)
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main())

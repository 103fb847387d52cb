"""The tables and the picture of docs/results-extraction.md."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from hashlib import sha256
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from aalpy_kv import kv_steps
from matplotlib.figure import Figure
from taysir import KV_STATES, Problem, load_problem

from gramnet import Automaton, extract, extract_probabilistic
from gramnet.text.languages import built_in_language, draw_examples, read_target, source_of
from runs import data_arguments, print_table

Curve = list[tuple[int, float]]  # states, and error on the test strings
Model = Callable[[list], list]

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
GENERATOR = "distilbert/distilgpt2"
GIVEN, FRESH = 1000, 4000  # strings


def draw(curves: dict[str, tuple[Curve, Curve, tuple[int, float]]], path: Path) -> None:
    figure = Figure((4.4 * len(curves), 3.2), layout="constrained")
    panels = figure.subplots(1, len(curves), squeeze=False)[0]
    for axes, (name, (ours, theirs, chosen)) in zip(panels, curves.items(), strict=True):
        for curve, label, colour in ((theirs, "AALpy's KV", "#888888"), (ours, "gramnet", "#26a")):
            shown = [point for point in curve if point[0] > 1]
            axes.plot(*zip(*shown, strict=True), ".", ms=5, color=colour, label=label)
        axes.plot(*chosen, "o", color="#dd6622", label="gramnet's choice")
        axes.set(title=f"network {name}", xscale="log", xlabel="states", ylabel="test error")
        axes.set_ylim(-ours[0][1] / 50, 1.05 * ours[0][1])  # up to the error of one state
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].legend(frameon=False)
    figure.savefig(path, metadata={"Date": None})


def taysir(options: Namespace) -> None:
    rows, curves = [], {}
    for folder in sorted(options.data.glob("taysir/*/")):
        problem = load_problem(folder)
        given = problem.model, problem.alphabet, problem.train
        runs = [extract(*given, seed=seed) for seed in range(options.seeds)]
        errors, sizes = zip(*(point(problem, run.automaton)[::-1] for run in runs), strict=True)
        theirs = [point(problem, step.automaton) for step in kv_steps(*given, KV_STATES)]
        ours = [point(problem, automaton) for automaton in runs[0].candidates]
        rows.append(
            [
                problem.name,
                f"{len(problem.test):,}",
                ", ".join(f"{error:.4f}" for error in errors),
                ", ".join(map(str, sizes)),
                f"{theirs[-1][1]:.4f} at {theirs[-1][0]}",
                f"{fmean(run.queries for run in runs):,.0f}",
            ]
        )
        if len(theirs) > 10:  # A network with a tiny exact automaton has no curve to speak of.
            curves[problem.name] = ours, theirs, point(problem, runs[0].automaton)
    header = ["network", "test strings", "our error, by seed", "our states", "KV", "our queries"]
    print_table("TAYSIR", header, rows)
    draw(curves, options.picture)


def point(problem: Problem, automaton: Automaton) -> tuple[int, float]:
    return len(automaton), problem.error(automaton)


def judged(name: str, model: Model, alphabet: Sequence[str], draw: Callable[[int], list]) -> list:
    """`draw` gives so many strings from the source: some to extract on, and then fresh ones."""
    found, fresh = extract(model, alphabet, draw(GIVEN)), draw(FRESH)
    agreement = fmean(np.equal([*map(found.automaton.output, fresh)], model(fresh)))
    printed = "no figure"
    if found.fidelity_interval:
        printed = "{:.3f} ({:.3f} to {:.3f})".format(found.fidelity, *found.fidelity_interval)
    return [name, str(found.looks_regular), str(len(found.automaton)), printed, f"{agreement:.3f}"]


def judged_language(name: str, target: Any, longest: int, rng: np.random.Generator) -> list:
    source = source_of(target, longest)

    def draw(count: int) -> list:
        return [
            tuple(e.text.split()) for e in draw_examples(source, count, range(longest + 1), rng)
        ]

    return judged(name, lambda some: [*map(source.accepts, some)], source.alphabet, draw)


def verdicts(options: Namespace) -> None:
    """Each language is given as an exact function."""
    rng = np.random.default_rng(0)
    header = ["model", "looks regular", "states", "printed fidelity", "on fresh strings"]
    rows = [
        judged_language(path.stem, read_target(str(path)), 16, rng)
        for path in sorted(options.data.glob("languages/*.cfg"))
    ]
    rows.append(
        judged(
            "a hash of the string",
            lambda some: [sha256("".join(string).encode()).digest()[0] < 128 for string in some],
            "abc",
            lambda count: [tuple(rng.choice([*"abc"], n)) for n in rng.integers(8, 17, size=count)],
        )
    )
    print_table("Context-free languages, and noise", header, rows)
    regular = {f"Tomita {n}": built_in_language(str(n)) for n in range(1, 8)}
    regular |= {p.stem: read_target(str(p)) for p in sorted(options.data.glob("mlregtest/*.att"))}
    rows = [
        [*judged_language(name, target, 29, rng), str(len(target.minimised()))]
        for name, target in regular.items()
    ]
    print_table("Regular languages", [*header, "the target's states"], rows)


def hugging_face(options: Namespace) -> None:
    """The manual's two examples, and the classifier's automaton on longer strings."""
    from transformers import AutoModelForCausalLM, pipeline

    classify = pipeline("text-classification", SENTIMENT, device="cpu")
    words = ["the", "film", "is", "not", "very", "good", "bad", "but"]
    found = extract(classify, words, product(words, repeat=5))
    fresh = np.random.default_rng(1).choice(words, (500, 6)).tolist()
    labels = [answer["label"] for answer in classify([*map(" ".join, fresh)], batch_size=64)]
    agreement = fmean(np.equal([*map(found.automaton.output, fresh)], labels))
    print(f"\n{SENTIMENT}\n{found}\nOn six words it agrees on {agreement:.1%}.")

    generate = AutoModelForCausalLM.from_pretrained(GENERATOR)
    words = ["the", "a", "dog", "dogs", "otter", "is", "are", "sleeping", "and", "."]
    predicting = extract_probabilistic(generate, words)
    print(f"\n{GENERATOR}\n{predicting}\nOne state has {predicting.tradeoff[0][1]:.3f}.")


def main() -> None:
    tables = {"taysir": taysir, "verdicts": verdicts, "hugging_face": hugging_face}
    parser = data_arguments(__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=[*tables])
    parser.add_argument("--seeds", type=int, default=5, help="for TAYSIR")
    parser.add_argument("--picture", type=Path, default=Path("docs/taysir.svg"))
    options = parser.parse_args()
    if not (options.data / "taysir").is_dir():
        parser.error(f"{options.data} has no taysir: docs/data.md says where it is from")
    for name in options.tables:
        tables[name](options)


if __name__ == "__main__":
    main()

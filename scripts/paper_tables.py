"""Print Roa and Nino's (2003) Tables 2-5 over 5 seeds, beside the paper's figures."""

import csv
import random
from pathlib import Path
from statistics import fmean, stdev

from gramnet.tasks.classifier.paper import published
from gramnet.text.reading import read_labelled
from runs import Metrics, arguments, print_table, run_all

SEEDS = range(5)
SAMPLE = {"train": (184, 181), "test": (96, 39)}  # grammatical, ungrammatical
WINDOWS = (1, 2, 15)
AUTOMATA = [(units, used) for units in (60, 100, 200) for used in ("train", "all")]


def cola_sample(cola: Path, folder: Path) -> list[str]:
    """Write a random sample of the paper's sizes, and return the overrides that read it."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in (("train", "in_domain_train.tsv"), ("test", "in_domain_dev.tsv")):
        examples, rng = read_labelled(cola / source).examples, random.Random(0)
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["sentence", "label"])
            for label, count in zip((True, False), SAMPLE[name], strict=True):
                chosen = rng.sample([e for e in examples if e.label == label], count)
                writer.writerows((example.text, int(label)) for example in chosen)
    return [f"data.{name}={folder / name}.csv" for name in SAMPLE]


def means(runs: list[Metrics], *columns: tuple[str, int, str]) -> str:
    return " / ".join(
        format(scale * fmean(run[name] for run in runs), style) for name, scale, style in columns
    )


def training_cell(runs: list[Metrics]) -> str:
    fitted = sum(run["train/accuracy"] == 1 and run["train/error"] < 0.001 for run in runs)
    figures = means(runs, ("train/accuracy", 1, ".1%"), ("train/error", 1, ".5f"))
    return f"{figures} / {fitted} of {len(runs)}" if len(runs) > 1 else figures


def test_cell(runs: list[Metrics]) -> str:
    kinds = ("grammatical_", "ungrammatical_", "")
    figures = means(runs, *((f"test/{kind}accuracy", 100, ".1f") for kind in kinds))
    accuracies = [run["test/accuracy"] for run in runs]
    return f"{figures} ± {100 * stdev(accuracies):.1f}" if len(runs) > 1 else figures


def automaton_cell(runs: list[Metrics]) -> str:
    accuracies = [(f"nfa/{name}_accuracy", 100, ".1f") for name in ("train", "test")]
    return means(runs, ("nfa/states", 1, ".0f"), *accuracies, ("nfa/quantization_error", 1, ".3f"))


def main() -> None:
    options = arguments(__doc__, "paper_tables").parse_args()
    corpora: dict[str, list[str]] = {"stand-in": []}
    if (options.data / "cola").is_dir():
        corpora["CoLA"] = cola_sample(options.data / "cola", options.out / "cola_sample")
    else:
        print(f"{options.data / 'cola'} is missing, so the stand-in runs alone; see --data.")
    common = {
        f"{corpus}/{window}/{seed}": [f"experiment=window{window}", f"seed={seed}", *overrides]
        for corpus, overrides in corpora.items()
        for window in WINDOWS
        for seed in SEEDS
    }
    found = run_all(options, {k: [*given, "extract.enabled=false"] for k, given in common.items()})
    found |= run_all(
        options,
        {
            f"{corpus}/{window}_{units}_{used}/{seed}": [
                f"from_run={options.out / corpus / str(window) / str(seed)}",
                *("extract.dfa=false", f"extract.max_units={units}", f"extract.nfa_data={used}"),
            ]
            for corpus in corpora
            for window in WINDOWS[:2]
            for units, used in AUTOMATA
            for seed in SEEDS
        },
    )

    def cells(cell, paper: Metrics, name: object) -> list[str]:
        ours = ([found[f"{corpus}/{name}/{seed}"] for seed in SEEDS] for corpus in corpora)
        return [cell(runs) for runs in ([paper], *ours)]

    print_table(
        "Table 2. Training: accuracy / E_avg / seeds at 100% with E_avg under 0.001",
        ["window", "paper", *corpora],
        [[str(window), *cells(training_cell, published(window), window)] for window in WINDOWS],
    )
    print_table(
        "Table 3. Test accuracy, %: grammatical / ungrammatical / all. The majority share is 71.1",
        ["window", "paper", *corpora],
        [[str(window), *cells(test_cell, published(window), window)] for window in WINDOWS],
    )
    for window in WINDOWS[:2]:
        sets = {"train": "training", "all": "all (test set seen)"}
        print_table(
            f"Table {3 + window}. Window {window}: states / train % / test % / gas's error",
            ["units", "set used", "paper", *corpora],
            [
                [
                    str(units),
                    sets[used],
                    *cells(
                        automaton_cell, published(window, units, used), f"{window}_{units}_{used}"
                    ),
                ]
                for units, used in AUTOMATA
            ],
        )


if __name__ == "__main__":
    main()

"""The tables of docs/results-treebank.md: the learned parser on the CRAFT treebank."""

import csv
import json
import time
from pathlib import Path

import numpy as np
import torch

from gramnet import TreebankParser
from gramnet.runs.folder import RunFolder
from gramnet.runs.treebank_files import TreebankData
from runs import Metrics, arguments, print_table, run

SEEDS, RESAMPLES = (0, 1, 2), 2000


def timed(folder: Path, overrides: list[str]) -> Metrics:
    """A run's metrics, with the processor time of all of it: reading, training and testing."""
    record, start = folder.with_name(folder.name + ".cpu"), time.process_time()
    metrics = run(folder, overrides)
    if not record.exists():
        record.write_text(f"{time.process_time() - start:.0f}")
    return metrics | {"cpu_seconds": float(record.read_text())}


def counts(folder: Path) -> np.ndarray:
    """[sentences of up to 40 words, (matched, gold, found)]"""
    with (folder / "predictions.tsv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if int(row["words"]) <= 40]
    return np.array([[int(row[key]) for key in ("matched", "gold", "found")] for row in rows])


def f1(totals: np.ndarray) -> np.ndarray:
    return 200 * totals[..., 0] / (totals[..., 1] + totals[..., 2])


def gain_interval(plain: list[Path], coupled: list[Path]) -> np.ndarray:
    """Of the seeds' mean gain in F1: 95%, by resampling the test sentences."""
    before, after = (np.stack([counts(folder) for folder in side]) for side in (plain, coupled))
    size = before.shape[1]
    times = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    return np.percentile((f1(times @ after) - f1(times @ before)).mean(axis=0), [2.5, 97.5])


def validation_f1(folder: Path) -> float:
    """After the second phase. A run's val/f1 is from before it."""
    stored = RunFolder(folder)
    trees = TreebankData.stored(stored, TreebankParser._stored_settings(stored)).validation
    return 100 * TreebankParser.load(folder).score([tree.tree() for tree in trees])


def main() -> None:
    options = arguments(__doc__, "treebank").parse_args()
    torch.set_num_threads(1)
    data = [f"data.train={options.data}/treebank/train", f"data.test={options.data}/treebank/dev"]
    plain, coupled = ([options.out / f"{arm}{s}" for s in SEEDS] for arm in ("seed", "coupled"))
    results = {
        f"`treebank`, seed {seed}": timed(folder, ["experiment=treebank", f"seed={seed}", *data])
        for seed, folder in zip(SEEDS, plain, strict=True)
    }
    results["`treebank_pretrained`, seed 0"] = timed(
        options.out / "pretrained", ["experiment=treebank_pretrained", *data]
    )
    shares = ("test/f1_up_to_40", "test/f1", "test/tag_accuracy")
    rows = [
        [
            name,
            *(f"{100 * metrics[key]:.1f}" for key in shares),
            f"{metrics['test/calibration_error']:.3f}",
            f"{metrics['cpu_seconds'] / 60:.1f}",
        ]
        for name, metrics in results.items()
    ]
    first = next(iter(results.values()))
    pcfg = (f"{100 * first[key]:.1f}" for key in ("test/pcfg_f1_up_to_40", "test/pcfg_f1"))
    header = ["parser", "F1, up to 40 words", "F1, all", "tags right", "calibration error"]
    print_table(
        "Accuracy", [*header, "CPU minutes"], [*rows, ["the plain PCFG", *pcfg, "", "", ""]]
    )

    rows = []
    for seed, before, after in zip(SEEDS, plain, coupled, strict=True):
        timed(after, ["experiment=treebank", f"from_run={before}", "model.couplings=true"])
        figures = [*map(validation_f1, (before, after))]
        figures += [f1(counts(folder).sum(axis=0)) for folder in (before, after)]
        rows.append([str(seed), *(f"{figure:.2f}" for figure in figures)])
    header = ["seed", "validation F1, without", "with", "test F1 up to 40 words, without", "with"]
    print_table("Couplings", header, rows)
    print(
        "\nMean gain on the test set, 95%: {:+.2f} to {:+.2f}".format(
            *gain_interval(plain, coupled)
        )
    )
    weights = [json.loads((f / "calibration.json").read_text())["couplings"] for f in coupled]
    rows = [[kind, *(f"{each[kind]:+.2f}" for each in weights)] for kind in weights[0]]
    print_table("Learned weights", ["kind", *(f"seed {seed}" for seed in SEEDS)], rows)


if __name__ == "__main__":
    main()

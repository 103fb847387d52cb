"""The tables of docs/results-treebank.md: the learned parser on the CRAFT treebank."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from gramnet import TreebankParser
from gramnet.parser.request import Request
from gramnet.tasks.treebank.bracketing import Bracketing
from gramnet.tasks.treebank.calibrating import coupling_statistics, coupling_weights
from gramnet.tasks.treebank.evaluation import SHORT, Comparison
from gramnet.tasks.treebank.learned_parser import LearnedParser
from gramnet.tasks.treebank.likeness import KINDS
from gramnet.tasks.treebank.reading import read_treebank
from runs import Metrics, arguments, print_table, run

RECIPES = ("treebank", "treebank_pretrained")
SEEDS, RESAMPLES = (0, 1, 2), 2000


def trained(recipe: str, treebank: Path, out: Path) -> Metrics:
    data = [f"data.train={treebank / 'train'}", f"data.test={treebank / 'dev'}"]
    return run(out / recipe, [f"experiment={recipe}", *data])


def accuracy(treebank: Path, out: Path) -> None:
    rows = []
    for recipe in RECIPES:
        metrics = trained(recipe, treebank, out)
        shares = (metrics[f"test/{key}"] for key in ("f1_up_to_40", "f1", "tag_accuracy"))
        rest = f"{metrics['test/calibration_error']:.3f}", f"{metrics['cpu_seconds'] / 60:.1f}"
        rows.append([f"`{recipe}`", *(f"{100 * share:.1f}" for share in shares), *rest])
    pcfg = (f"{100 * metrics[key]:.1f}" for key in ("test/pcfg_f1_up_to_40", "test/pcfg_f1"))
    rows.append(["the plain PCFG", *pcfg, "", "", ""])
    header = ["parser", "F1, up to 40 words", "F1, all", "tags right", "calibration error"]
    print_table("Accuracy", [*header, "CPU minutes"], rows)


def f1(totals: np.ndarray) -> np.ndarray:
    """From [..., (matched, gold, found)]."""
    return 200 * totals[..., 0] / (totals[..., 1] + totals[..., 2])


def counts(parser: LearnedParser, trees: Sequence[Bracketing]) -> np.ndarray:
    parses = parser.parse_batch([tree.words for tree in trees], Request.of())
    return np.array(Comparison(trees, [Bracketing.of(p.tree) for p in parses]).by_sentence)


def with_and_without(model: TreebankParser, test: Sequence[Bracketing]) -> tuple[list[str], dict]:
    """A row of the table, and the learned weights. One network serves both sides."""
    plain, validation = model._parser, model._data.validation

    def coupled(trees: Sequence[Bracketing]) -> LearnedParser:
        words = plain.encode([tree.words for tree in trees])
        weights = coupling_weights(*coupling_statistics(plain, trees, words, model.seed))
        learned = dict(zip(KINDS, weights.tolist(), strict=True))
        return replace(plain, calibration=replace(plain.calibration, couplings=learned))

    # Each half of the validation trees is scored with the couplings learned from the other.
    halves = validation[: len(validation) // 2], validation[len(validation) // 2 :]
    crossed = np.vstack([counts(coupled(one), other) for one, other in (halves, halves[::-1])])
    whole = coupled(validation)
    sides = counts(plain, validation), crossed, counts(plain, test), counts(whole, test)
    size = len(test)
    resampled = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    gains = f1(resampled @ sides[3]) - f1(resampled @ sides[2])
    interval = "{:+.2f} to {:+.2f}".format(*np.percentile(gains, [2.5, 97.5]))
    cells = [f"{f1(side.sum(axis=0)):.2f}" for side in sides]
    return [*cells, interval], whole.calibration.couplings


def couplings(treebank: Path, out: Path, epochs: int) -> None:
    test = read_treebank(treebank / "dev").up_to(SHORT).trees
    trained("treebank", treebank, out)
    results = {"the default run": with_and_without(TreebankParser.load(out / "treebank"), test)}
    for seed in SEEDS:
        model = TreebankParser(seed=seed, epochs=epochs).fit(treebank / "train")
        results[f"seed {seed}, {epochs} epochs"] = with_and_without(model, test)
    header = ["network", "validation: without", "with", "test: without", "with", "test gain, 95%"]
    print_table("Couplings", header, [[name, *row] for name, (row, _) in results.items()])
    weights = [each for _, each in results.values()]
    rows = [[kind, *(f"{each[kind]:+.2f}" for each in weights)] for kind in weights[0]]
    print_table("Learned weights", ["kind", *results], rows)


def main() -> None:
    parser = arguments(__doc__, "treebank")
    parser.add_argument("--only", choices=["accuracy", "couplings"])
    parser.add_argument("--epochs", type=int, default=2, help="of the couplings' three networks")
    options = parser.parse_args()
    torch.set_num_threads(1)
    if options.only != "couplings":
        accuracy(options.data / "treebank", options.out)
    if options.only != "accuracy":
        couplings(options.data / "treebank", options.out, options.epochs)


if __name__ == "__main__":
    main()

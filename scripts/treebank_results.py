"""The figures of docs/results-treebank.md: the learned parser on the CRAFT treebank."""

from pathlib import Path

from runs import Metrics, arguments, print_table, run

RECIPES = ("treebank", "treebank_pretrained")


def percents(metrics: Metrics, *keys: str) -> list[str]:
    return [f"{100 * metrics[f'test/{key}']:.1f}" for key in keys]


def accuracy(treebank: Path, out: Path) -> None:
    data = [f"data.train={treebank / 'train'}", f"data.test={treebank / 'dev'}"]
    runs = {recipe: run(out / recipe, [f"experiment={recipe}", *data]) for recipe in RECIPES}
    rows = [
        [
            f"`{recipe}`",
            *percents(metrics, "f1_up_to_40", "f1", "tag_accuracy"),
            f"{metrics['test/calibration_error']:.3f}",
            f"{metrics['cpu_seconds'] / 60:.1f}",
        ]
        for recipe, metrics in runs.items()
    ]
    pcfg = percents(runs["treebank"], "pcfg_f1_up_to_40", "pcfg_f1")
    rows.append(["the plain PCFG", *pcfg, "", "", ""])
    header = ["parser", "F1, up to 40 words", "F1, all", "tags right", "calibration error"]
    print_table("Accuracy", [*header, "CPU minutes"], rows)

    # Couplings are learned after the network, so this trains nothing.
    coupled = run(
        out / "treebank_couplings", [f"from_run={out / 'treebank'}", "model.couplings=true"]
    )
    row = [*percents(runs["treebank"], "f1_up_to_40"), *percents(coupled, "f1_up_to_40")]
    print_table("Learned couplings: F1, up to 40 words", ["without", "with"], [row])


def main() -> None:
    options = arguments(__doc__, "treebank").parse_args()
    accuracy(options.data / "treebank", options.out)


if __name__ == "__main__":
    main()

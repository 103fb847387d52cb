"""The figures of docs/results-treebank.md: the learned parser on the CRAFT treebank."""

import re
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import supar_peer

from gramnet import TreebankParser
from gramnet.tasks.treebank.bracketing import SHORT, Bracketing, Comparison
from gramnet.tasks.treebank.reading import read_treebank
from gramnet.tasks.treebank.words import plain_words
from runs import Metrics, arguments, print_table, run

RECIPES = ("treebank", "treebank_pretrained")
RACE_EPOCHS = 8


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


def beside_supar(treebank: Path, out: Path) -> None:
    """SuPar trains on the same trees, for as long as our first epochs took on an idle core."""
    data = [f"data.train={treebank / 'train'}", f"data.test={treebank / 'dev'}"]
    limit = f"trainer.max_epochs={RACE_EPOCHS}"
    ours = run(out / "treebank_race", ["experiment=treebank", *data, limit, "report=false"])
    trees = TreebankParser.load(out / "treebank_race")._data
    peer = supar_peer.trained(out / "supar", trees.train, trees.validation, ours["time/train_s"])
    found = supar_peer.predict(peer, [tree.words for tree in trees.test])
    theirs = Comparison(trees.test, read_treebank(found, "penn").trees)
    rows = [
        ["`treebank`", *percents(ours, "f1_up_to_40", "f1")],
        [supar_peer.NAME, *(f"{100 * t.f1:.1f}" for t in (theirs.total(1, SHORT), theirs.total()))],
    ]
    title = f"After {ours['time/train_s'] / 60:.0f} minutes"
    print_table(title, ["parser", "F1, up to 40 words", "F1, all"], rows)


def written(words: Sequence[str]) -> str:
    """A sentence as its author would have typed it, as nearly as its words tell."""
    text = re.sub(r"(?<=\d) , (?=[\d ,–-]+ \])", ",", " ".join(plain_words(words)))  # [7,8]
    text = re.sub(r" ([-+−]) / ([-+−]) ", r"\1/\2 ", text)  # Apcs-/- mice
    text = re.sub(r" ([-/–—]) ", r"\1", text)
    return re.sub(r" (?=[.,;:?!%)\]}”'′™]|n't)|(?<=[(\[{“$~]) ", "", text)


def running_text(trees: Sequence[Bracketing]) -> str:
    """A sentence without a stop, which is mostly a heading, ends its paragraph."""
    sentences = (written(tree.words) for tree in trees)
    return "".join(s + (" " if re.search(r"[.?!][)\]”']*$", s) else "\n\n") for s in sentences)


def f1_by_characters(gold: Sequence[Bracketing], found: Sequence[Bracketing]) -> float:
    """A bracket's ends are counted in characters through the whole text, so that a word or a
    sentence that was cut differently costs its brackets. Otherwise it is evalb's F1."""

    def characters(trees: Sequence[Bracketing]) -> Bracketing:
        tags: list[str] = []
        chains = {}
        for tree in trees:
            sizes = [len(word) for word in plain_words(tree.words)]
            places = list(accumulate(sizes, initial=len(tags)))
            tags += [tag for tag, size in zip(tree.tags, sizes, strict=True) for _ in range(size)]
            for (start, end), chain in tree.for_evalb().chains.items():
                chains[places[start], places[end]] = chain
        return Bracketing(("",) * len(tags), tuple(tags), chains)

    wanted, given = characters(gold), characters(found)
    assert len(wanted.tags) == len(given.tags), "the tokeniser lost or added characters"
    return Comparison([wanted], [given]).total().f1


def from_text(folder: Path, trees: Path) -> None:
    parser, gold = TreebankParser.load(folder), read_treebank(trees).trees
    inputs = {
        "the treebank's words": [tree.words for tree in gold],
        "running text": parser.sentences(running_text(gold)),
        "the same, as one line": parser.sentences(" ".join(running_text(gold).split())),
    }
    rows = []
    for name, sentences in inputs.items():
        found = [Bracketing.of(tree) for tree in parser.predict(sentences)]
        f1 = f1_by_characters(gold, found)
        assert name != "the treebank's words" or f1 == Comparison(gold, found).total().f1
        rows.append([name, f"{len(sentences):,}", f"{100 * f1:.1f}"])
    print_table("Running text", ["parsed from", "sentences", "F1, all"], rows)


def main() -> None:
    options = arguments(__doc__, "treebank").parse_args()
    accuracy(options.data / "treebank", options.out)
    beside_supar(options.data / "treebank", options.out)
    from_text(options.out / "treebank", options.data / "treebank/dev")


if __name__ == "__main__":
    main()

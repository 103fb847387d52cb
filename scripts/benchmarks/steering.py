"""Steering CRAFT's learned parser, beside its plain parse and beside the time that we allow."""

from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from gramnet import TreebankParser
from gramnet.tasks.treebank.reading import read_treebank

from .measure import Comparison, Growth, in_turns, median_seconds

UPDATES = 300  # Couplings need a parser that is sure of some phrases and in doubt about others.
PREFERENCES = "+2 (VP (PP IN:'in' NP))\n-1 (NP NP PP)"


def neighbours(count: int) -> dict:
    """Couplings between two-word NPs, side by side. They need four words each."""
    return {(("NP", 4 * n, 4 * n + 2), ("NP", 4 * n + 2, 4 * n + 4)): 0.5 for n in range(count)}


def among_doubtful(model: TreebankParser, words: list[str], count: int, strength: float) -> dict:
    """The hardest case: random pairs of the phrases whose probability is nearest one half."""
    marginals = sorted(model.parse(words, marginals=True).marginals, key=lambda m: abs(m[3] - 0.5))
    spans = [marginals[n][:3] for n in np.random.default_rng(0).permutation(2 * count)]
    return {(spans[2 * n], spans[2 * n + 1]): strength * (-1) ** n for n in range(count)}


def one_bias(model: TreebankParser, words: list[str]) -> Comparison:
    biased = partial(model.parse, words, biases={("NP", 0, 2): 2.0})
    quality = biased().summary
    times = in_turns(biased, partial(model.parse, words), 5)
    return Comparison(f"one bias, {len(words)} words", "our plain parse", *times, 0.5, quality)


def within(seconds: float, work: str, model: TreebankParser, words: list, **asked) -> Comparison:
    parses = []
    ours = median_seconds(lambda: parses.append(model.parse(words, **asked)), 3)
    name = f"{work}, {len(words)} words" + ", with marginals" * asked.get("marginals", False)
    return Comparison(name, f"{seconds:g} s", ours, seconds, 1, parses[0].summary)


def comparisons(device: str, data: Path) -> list[Comparison]:
    if not (data / "treebank").is_dir():
        print(f"No treebank in {data}, so the rows on steering are left out.")
        return []
    model = TreebankParser(device=device, updates=UPDATES, trainer={"max_steps": UPDATES})
    return rows(model.fit(data / "treebank/train"), data / "treebank/dev")


def rows(model: TreebankParser, dev: Path) -> list[Comparison]:
    sentences = [list(tree.words) for tree in read_treebank(dev).trees]
    usual = next(words for words in sentences if len(words) == 40)
    text = {length: list(islice(chain(*sentences), length)) for length in (80, 100, 300)}
    found = [one_bias(model, words) for words in (usual, text[100], text[300])]
    for seconds, work, words, couplings in (
        (2, "5 couplings of neighbours", usual, neighbours(5)),
        (10, "20 couplings of neighbours", text[80], neighbours(20)),
        (10, "20 couplings of ±0.5, all in doubt", usual, among_doubtful(model, usual, 20, 0.5)),
    ):
        for marginals in (False, True):
            found.append(
                within(seconds, work, model, words, couplings=couplings, marginals=marginals)
            )
    strong = among_doubtful(model, usual, 20, 4)
    return [
        *found,
        within(10, "20 couplings of ±4, all in doubt", model, usual, couplings=strong),
        within(2, "two stated preferences", model, usual, preferences=PREFERENCES),
        within(2, "two stated preferences", model, text[100], preferences=PREFERENCES),
    ]


def growth(device: str) -> list[Growth]:
    return []

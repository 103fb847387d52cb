"""Steering CRAFT's learned parser, beside its plain parse and beside the time that we allow."""

import os
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from gramnet import Sampling, TreebankParser
from gramnet.tasks.treebank.reading import read_treebank

from .measure import Comparison, Growth, in_turns, median_seconds

UPDATES = 300  # Couplings need a parser that is sure of some phrases and in doubt about others.
PREFERENCES = "+2 (VP (PP IN:'in' NP))\n-1 (NP NP PP)"


def neighbours(count: int) -> dict:
    """Couplings between two-word NPs, side by side. They need four words each."""
    return {(("NP", 4 * n, 4 * n + 2), ("NP", 4 * n + 2, 4 * n + 4)): 0.5 for n in range(count)}


def among_doubtful(model: TreebankParser, words: list[str], count: int, strength: float) -> dict:
    """Random pairs of the phrases whose probability is nearest one half."""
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
    ours = median_seconds(lambda: parses.append(model.parse(words, **asked)), 1)
    name = f"{work}, {len(words)} words" + ", with marginals" * asked.get("marginals", False)
    return Comparison(name, f"{seconds:g} s", ours, seconds, 1, parses[0].summary)


def beside_the_sum(model: TreebankParser, words: list[str]) -> Comparison:
    """A tolerance that no sampler could reach makes it sum all the patterns."""
    parse = partial(
        model.parse, words, marginals=True, couplings=among_doubtful(model, words, 10, 0.5)
    )
    ours, summed = parse(), parse(sampling=Sampling(tolerance=1e-6))
    found = {marginal[:3]: marginal.probability for marginal in ours.marginals}
    miss = max(abs(found.get(m[:3], 0) - m.probability) for m in summed.marginals)
    work = f"10 couplings of ±0.5, all in doubt, {len(words)} words, with marginals"
    quality = f"{ours.summary}; the largest miss is {miss:.3f}"
    return Comparison(work, "our exact sum", ours.seconds, summed.seconds, 1, quality)


def comparisons(device: str, data: Path) -> list[Comparison]:
    if not (data / "treebank").is_dir():
        print(f"No treebank in {data}, so the rows on steering are left out.")
        return []
    if run := os.environ.get("STEERED_RUN"):
        model = TreebankParser.load(run)
    else:
        model = TreebankParser(device=device, updates=UPDATES, trainer={"max_steps": UPDATES})
        model.fit(data / "treebank/train")
    return rows(model, data / "treebank/dev")


def rows(model: TreebankParser, dev: Path) -> list[Comparison]:
    sentences = [list(tree.words) for tree in read_treebank(dev).trees]
    usual = next(words for words in sentences if len(words) == 40)
    text = {length: list(islice(chain(*sentences), length)) for length in (80, 100, 300)}
    model.parse(usual[:5], preferences=PREFERENCES, marginals=True)  # Loads the kernels.
    model.parse(usual, couplings=neighbours(10), readings=1)
    found = [one_bias(model, words) for words in (usual, text[100], text[300])]
    for seconds, work, words, couplings in (
        (2, "5 couplings of neighbours", usual, neighbours(5)),
        (10, "10 couplings of neighbours", text[100], neighbours(10)),
        (10, "20 couplings of neighbours", text[80], neighbours(20)),
        (10, "20 couplings of ±0.5, all in doubt", usual, among_doubtful(model, usual, 20, 0.5)),
        (10, "20 couplings of ±4, all in doubt", usual, among_doubtful(model, usual, 20, 4)),
    ):
        for marginals in (False, True):
            found.append(
                within(seconds, work, model, words, couplings=couplings, marginals=marginals)
            )
    return [
        *found,
        beside_the_sum(model, usual),
        within(2, "two stated preferences", model, usual, preferences=PREFERENCES),
        within(2, "two stated preferences", model, text[100], preferences=PREFERENCES),
    ]


def growth(device: str) -> list[Growth]:
    return []

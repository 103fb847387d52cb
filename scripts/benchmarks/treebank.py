"""The learned parser against NLTK's Viterbi parser on the same treebank's plain PCFG."""

from functools import cache, partial
from pathlib import Path

import nltk

from gramnet import TreebankParser
from gramnet.tasks.treebank.bracketing import SHORT
from gramnet.tasks.treebank.plain_pcfg import UNKNOWN_WORD, nltk_text, plain_pcfg
from gramnet.tasks.treebank.reading import SAMPLE, read_treebank

from .measure import Comparison, Growth, measure_growth, median_seconds

WORDS, PEER_SENTENCES = 10, 3  # NLTK takes minutes over a sentence of average length.
RATE = 100  # sentences a second


@cache
def briefly_trained(trees: str, device: str) -> TreebankParser:
    """The default network and grammar. How long they were trained doesn't change their speed."""
    return TreebankParser(device=device, trainer={"max_steps": 20}).fit(trees)


def rate_in_batches(model: TreebankParser, sentences: list) -> Comparison:
    each = median_seconds(partial(model.predict, sentences), repeats=3) / len(sentences)
    return Comparison(
        f"a learned parser, in batches: a sentence of up to {max(map(len, sentences))} words",
        f"{RATE} sentences a second",
        each,
        1 / RATE,
        1,
        f"{1 / each:.0f} sentences a second, over {len(sentences):,} of CRAFT",
    )


def comparisons(device: str, data: Path) -> list[Comparison]:
    train, dev = data / "treebank/train", data / "treebank/dev"
    if not train.is_dir():
        print(f"No treebank in {data}, so its rows are left out.")
        return []
    model = briefly_trained(str(train), device)
    sentences = [tree.words for tree in read_treebank(dev).trees]
    usual = [words for words in sentences if len(words) <= SHORT]
    rates = [rate_in_batches(model, usual), rate_in_batches(model, sentences)]

    grammar = plain_pcfg(read_treebank(train).trees)
    viterbi = nltk.ViterbiParser(nltk.PCFG.fromstring(nltk_text(grammar)), max_time=None)
    known = set(grammar.terminals)
    short = [words for words in sentences if len(words) == WORDS][:PEER_SENTENCES]
    spelled = [[word if word in known else UNKNOWN_WORD for word in words] for words in short]
    theirs = median_seconds(lambda: [list(viterbi.parse(words)) for words in spelled], repeats=1)
    ours = median_seconds(lambda: [model.parse(words) for words in short])
    return [
        Comparison(
            f"a learned parser, {WORDS} words, one sentence at a time",
            "NLTK's ViterbiParser, on the plain PCFG",
            ours / len(short),
            theirs / len(short),
            100,
            "both from words alone",
        ),
        *rates,
    ]


def growth(device: str) -> list[Growth]:
    model = briefly_trained(SAMPLE, device)
    return [
        measure_growth("a learned parser: words", size, partial(model.parse, ["otters"] * size))
        for size in (30, 100, 300)
    ]

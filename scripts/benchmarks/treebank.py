"""The learned parser against SuPar's, and against NLTK's Viterbi parser on the plain PCFG."""

from functools import cache, partial
from pathlib import Path

import nltk
import supar_peer

from gramnet import TreebankParser
from gramnet.tasks.treebank.bracketing import SHORT
from gramnet.tasks.treebank.plain_pcfg import UNKNOWN_WORD, nltk_text, plain_pcfg
from gramnet.tasks.treebank.reading import SAMPLE, read_treebank

from .measure import Comparison, Growth, measure_growth, median_seconds

WORDS, PEER_SENTENCES = 10, 3  # NLTK takes minutes over a sentence of average length.
SUPAR_FOLDER, SUPAR_SECONDS = Path("outputs/benchmark_supar"), 5  # of training; kept between runs


@cache
def briefly_trained(trees: str, device: str) -> TreebankParser:
    """The default network and grammar. How long they were trained doesn't change their speed."""
    return TreebankParser(device=device, trainer={"max_steps": 20}).fit(trees)


def beside_supar(model: TreebankParser, sentences: list) -> list[Comparison]:
    """From lists of words to trees, each parser in its own batches."""
    peer = supar_peer.trained(
        SUPAR_FOLDER, model._data.train, model._data.validation[:1], SUPAR_SECONDS
    )
    groups = {
        f"up to {SHORT} words": [words for words in sentences if len(words) <= SHORT],
        f"{SHORT + 1} to {max(map(len, sentences))} words": [
            words for words in sentences if len(words) > SHORT
        ],
    }
    model.predict(sentences[:1])  # This compiles the chart's kernel.
    rows = []
    for name, group in groups.items():
        ours = median_seconds(partial(model.predict, group), repeats=3) / len(group)
        theirs = median_seconds(partial(supar_peer.predict, peer, group), repeats=1) / len(group)
        rates = (
            f"{1 / ours:.0f} and {1 / theirs:.0f} sentences a second, over {len(group)} of CRAFT"
        )
        work = f"a learned parser, in batches: a sentence of {name}"
        rows.append(Comparison(work, f"{supar_peer.NAME}'s CRF parser", ours, theirs, 6, rates))
    return rows


def comparisons(device: str, data: Path) -> list[Comparison]:
    train, dev = data / "treebank/train", data / "treebank/dev"
    if not train.is_dir():
        print(f"No treebank in {data}, so its rows are left out.")
        return []
    model = briefly_trained(str(train), device)
    sentences = [tree.words for tree in read_treebank(dev).trees]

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
        *beside_supar(model, sentences),
    ]


def growth(device: str) -> list[Growth]:
    model = briefly_trained(SAMPLE, device)
    return [
        measure_growth("a learned parser: words", size, partial(model.parse, ["otters"] * size))
        for size in (30, 100, 300)
    ]

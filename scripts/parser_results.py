"""Print the figures of docs/results-parser.md."""

import argparse
import re
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import nltk
import numpy as np
from omegaconf import OmegaConf

from gramnet import Parse, compile_grammar
from gramnet.experiments.launch import config_folder
from gramnet.files import read_text
from gramnet.grammar.chart import recognises
from gramnet.grammar.inside import exact_marginals
from gramnet.grammar.random_sentences import StringDrawer
from gramnet.grammar.reading import grammar_from_text
from gramnet.parsing.paper_weights import GRAMMAR_6, PaperNetwork, PaperWeights
from gramnet.sampling.schedules import Annealing
from runs import print_table

SELMAN = OmegaConf.load(config_folder() / "experiment" / "selman1985.yaml").selman
SEEDS = 20
ENGLISH = read_text(Path(__file__).with_name("english.pcfg"))
PCFGS = {
    "english.pcfg": ENGLISH,
    "grammar (6) with probabilities": """
        S -> NP VP [.9] | VP [.1]
        VP -> 'verb' [.2] | 'verb' NP [.5] | VP PP [.3]
        PP -> 'preposition' NP [1]
        NP -> 'determiner' NP2 [.5] | NP2 [.3] | NP PP [.2]
        NP2 -> 'noun' [.8] | 'adjective' NP2 [.2]""",
    "rare rules and ambiguous words": """
        S -> NP VP [.999] | S 'and' S [.001]
        VP -> V [.2] | V NP [.79] | VP PP [.009] | V NP PP [.001]
        PP -> P NP [1]
        NP -> 'the' N [.5] | N [.48] | NP PP [.01] | NP 'and' NP [.0001] | N N [.0099]
        N -> 'fish' [.001] | 'men' [.9] | 'time' [.099]
        V -> 'fish' [.3] | 'time' [.0001] | 'see' [.6999]
        P -> 'in' [.99] | 'see' [.01]""",
    "arithmetic without precedence": "E -> E '+' E [.2] | E '*' E [.1] | '-' E [.05] | 'x' [.65]",
    "every bracketing": "S -> S S [.3] | 'a' [.7]",
    "every bracketing, three labels": """
        S -> A B [.5] | B S [.3] | 'a' [.2]
        A -> S B [.1] | A A [.3] | 'a' [.5] | 'b' [.1]
        B -> B A [.2] | S S [.05] | 'b' [.7] | 'a' [.05]""",
}


def drawn(text: str, length: int, count: int) -> list[tuple[str, ...]]:
    drawer, rng = StringDrawer(grammar_from_text(text), length), np.random.default_rng(length)
    return [drawer.draw(length, rng) for _ in range(count)]


def valid_count(text: str, parses: Iterable[Parse]) -> str:
    """Each tree is checked by NLTK against the grammar as NLTK reads it."""
    grammar = (nltk.PCFG if "[" in text.split("->", 1)[1] else nltk.CFG).fromstring(text)
    parses = list(parses)
    rules = {(rule.lhs(), rule.rhs()) for rule in grammar.productions()}
    trees = [(nltk.Tree.fromstring(str(p.tree)), p.sentence.split()) for p in parses if p.tree]
    valid = sum(
        tree.leaves() == words
        and tree.label() == str(grammar.start())
        and all((rule.lhs(), rule.rhs()) in rules for rule in tree.productions())
        for tree, words in trees
    )
    return f"{valid}/{len(parses)} valid trees, {len(trees) - valid} invalid"


def annealed(network: PaperNetwork, seed: int) -> Annealing:
    return network.anneal(list(SELMAN.temperatures), SELMAN.sweeps, np.random.default_rng(seed))


def sentence_7() -> None:
    words = SELMAN.sentence.split()
    plain = PaperNetwork(words, SELMAN.groups, PaperWeights())
    parse_units = annealed(plain, 0).outputs[-1] > 0
    variants = {
        "rules 5a-5f": plain,
        "five terminals in every group": PaperNetwork(words, None, PaperWeights()),
        "weights -20, thresholds +19": PaperNetwork(words, SELMAN.groups, PaperWeights(-20, 19)),
    }
    for unit in plain.symmetrical:
        name = f"threshold 0 on unit {unit}, {plain.names[unit]}"
        variants[name] = PaperNetwork(words, SELMAN.groups, PaperWeights(zero_threshold=unit))
    rows = []
    for name, network in variants.items():
        runs = [annealed(network, seed) for seed in range(SEEDS)]
        found = sum(network.tree(run.outputs[-1]) is not None for run in runs)
        freezing = Counter(run.freezing_point for run in runs).most_common()
        unsettled = []
        if network.names == plain.names:
            outputs = np.mean([run.outputs for run in runs], axis=0)
            for unit in np.flatnonzero(parse_units & (outputs[-1] < 0.9)):
                unsettled.append(f"{network.names[unit]}: {outputs[2:, unit].round(2)}")
        rows.append([name, str(len(network.names)), str(found), str(freezing), " ".join(unsettled)])
    header = ["weights", "units", "parsed", "freezing points", "unsettled units, from T = 2 down"]
    print_table(f"Sentence (7) under the paper's schedule, {SEEDS} seeds", header, rows)


def by_length() -> None:
    parser, grammar = compile_grammar(GRAMMAR_6), grammar_from_text(GRAMMAR_6)
    rows = []
    for length in (3, 4, 5, 6, 7, 8, 10, 20, 40, 60):
        sentences, papers = drawn(GRAMMAR_6, length, 100), ""
        if length <= 8:
            networks = (PaperNetwork(words, None, PaperWeights()) for words in sentences)
            trees = [n.tree(annealed(n, seed).outputs[-1]) for seed, n in enumerate(networks)]
            papers = str(sum(tree is not None for tree in trees))
        rows.append([str(length), papers, valid_count(GRAMMAR_6, parser.parse_all(sentences))])
    rng = np.random.default_rng(0)
    shuffled = [rng.permutation(w).tolist() for n in (5, 10, 20) for w in drawn(GRAMMAR_6, n, 15)]
    wrong = [words for words in shuffled if not recognises(grammar, words)]
    rows.append(["non-sentences of 5 to 20", "", valid_count(GRAMMAR_6, parser.parse_all(wrong))])
    header = ["words", "the paper's weights", "the default"]
    print_table("Grammar (6), 100 random sentences a length, no pruning", header, rows)


def marginals() -> None:
    rows = []
    for name, text in PCFGS.items():
        grammar, parser = grammar_from_text(text), compile_grammar(text)
        parses, misses = [], []
        for length in (8, 11, 14):
            candidates = dict.fromkeys(drawn(text, length, 100))
            cases = ((words, exact_marginals(grammar, words)[1]) for words in candidates)
            ambiguous = (case for case in cases if min(case[1].values()) < 0.95)
            for _, (words, exact) in zip(range(3), ambiguous, strict=False):
                parses.append(parser.parse(words, marginals=True))
                found = {m[:3]: m.probability for m in parses[-1].marginals}
                misses.append(max(abs(found.get(s, 0) - exact.get(s, 0)) for s in found | exact))
        rows.append(
            [
                name,
                f"{sum(miss <= 0.02 for miss in misses)} of {len(misses)}",
                f"{max(misses):.4f}",
                f"{max(m.error for p in parses for m in p.marginals):.4f}",
                f"{max(p.seconds for p in parses):.1f} s",
            ]
        )
    header = ["PCFG", "within 0.02", "largest miss", "largest stated error", "slowest"]
    print_table("Marginals of ambiguous sentences of 8, 11 and 14 words", header, rows)


def english() -> None:
    # Without the probabilities, which the search ignores.
    plain = re.sub(r"\[.*?\]", "", ENGLISH)
    parser = compile_grammar(plain)
    rows = [
        [str(length), valid_count(plain, parser.parse_all(drawn(ENGLISH, length, 20)))]
        for length in (10, 20, 30, 40)
    ]
    print_table("english.pcfg, not pruned", ["words", "trees"], rows)


def public_grammars(folder: Path) -> None:
    lines = read_text(folder / "atis_sentences.txt").splitlines()
    cases = [line.split(" : ") for line in lines if line[:1].isdigit()]
    started = time.perf_counter()
    parser = compile_grammar(folder / "atis.cfg", prune=True)
    parses = [(count != "0", parser.parse(sentence)) for count, sentence in cases]
    title = f"Public grammars; ATIS took {time.perf_counter() - started:.1f} s in all"
    rows = []
    for name, wanted in (("ATIS, parsable", True), ("ATIS, the others", False)):
        part = [parse for parsable, parse in parses if parsable == wanted]
        rows.append([name, "yes", valid_count(read_text(folder / "atis.cfg"), part)])
    for name in ("toy.cfg", "spanish1.pcfg", "spanish2.cfg"):
        text = read_text(folder / name)
        lengths = StringDrawer(grammar_from_text(text), 20).lengths
        sentences = [words for length in lengths for words in drawn(text, length, 10)]
        trees = valid_count(text, compile_grammar(text).parse_all(sentences))
        rows.append([f"{name}, up to {lengths[-1]} words", "no", trees])
    print_table(title, ["grammar", "pruned", "trees"], rows)


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    grammars = options.parse_args().data / "grammars"
    sentence_7()
    by_length()
    english()
    marginals()
    if grammars.is_dir():
        public_grammars(grammars)
    else:
        print(f"No {grammars}: give --data a folder that holds NLTK's grammars in grammars/")

"""Print the figures of docs/results-parser.md."""

import argparse
import time
from collections import Counter
from pathlib import Path

import nltk
import numpy as np
from omegaconf import OmegaConf

from gramnet import Parse, compile_grammar
from gramnet.boltzmann.paper_weights import GRAMMAR_6, PaperNetwork, PaperWeights
from gramnet.boltzmann.schedules import Annealing
from gramnet.experiments.launch import config_folder
from gramnet.files import read_text
from gramnet.grammar.chart import recognises
from gramnet.grammar.drawing import StringDrawer
from gramnet.grammar.inside import exact_marginals
from gramnet.grammar.reading import grammar_from_text

SELMAN = OmegaConf.load(config_folder() / "experiment" / "selman1985.yaml").selman
SEEDS = 20
PCFGS = {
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


def valid_count(text: str, parses: list[Parse]) -> str:
    """Each tree is checked by NLTK against the grammar as NLTK reads it."""
    grammar = (nltk.PCFG if "[" in text.split("->", 1)[1] else nltk.CFG).fromstring(text)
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
    print(f"Sentence (7) under the paper's weights and schedule, {SEEDS} seeds")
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
    for name, network in variants.items():
        runs = [annealed(network, seed) for seed in range(SEEDS)]
        found = sum(network.tree(run.outputs[-1]) is not None for run in runs)
        freezing = Counter(run.freezing_point for run in runs).most_common()
        print(f"  {name}: {len(network.names)} units, parsed {found}, freezing points {freezing}")
        if name.startswith("threshold"):
            outputs = np.mean([run.outputs for run in runs], axis=0)
            for unit in np.flatnonzero(parse_units & (outputs[-1] < 0.9)):
                print(f"    {network.names[unit]} from T = 2 down: {outputs[2:, unit].round(2)}")


def by_length() -> None:
    print("Grammar (6), 100 random sentences a length, no pruning")
    parser, grammar = compile_grammar(GRAMMAR_6), grammar_from_text(GRAMMAR_6)
    for length in (3, 4, 5, 6, 7, 8, 10, 20, 40, 60):
        sentences = drawn(GRAMMAR_6, length, 100)
        line = (
            f"  {length} words: default {valid_count(GRAMMAR_6, list(parser.parse_all(sentences)))}"
        )
        if length <= 8:
            networks = (PaperNetwork(words, None, PaperWeights()) for words in sentences)
            trees = [n.tree(annealed(n, seed).outputs[-1]) for seed, n in enumerate(networks)]
            line += f"; paper's weights {sum(tree is not None for tree in trees)}/100"
        print(line, flush=True)
    rng = np.random.default_rng(0)
    shuffled = [rng.permutation(w).tolist() for n in (5, 10, 20) for w in drawn(GRAMMAR_6, n, 15)]
    wrong = [words for words in shuffled if not recognises(grammar, words)]
    trees = sum(parse.tree is not None for parse in parser.parse_all(wrong))
    print(f"  {len(wrong)} shuffled non-sentences of 5, 10 and 20 words: {trees} trees")


def marginals() -> None:
    print("Marginals against the exact ones: ambiguous sentences of 8, 11 and 14 words")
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
        print(
            f"  {name}: {sum(miss <= 0.02 for miss in misses)}/{len(misses)} within 0.02, "
            f"largest miss {max(misses):.4f}, "
            f"largest stated error {max(m.error for p in parses for m in p.marginals):.4f}, "
            f"slowest {max(p.seconds for p in parses):.1f} s",
            flush=True,
        )


def public_grammars(folder: Path) -> None:
    lines = read_text(folder / "atis_sentences.txt").splitlines()
    cases = [line.split(" : ") for line in lines if line[:1].isdigit()]
    started = time.perf_counter()
    parser = compile_grammar(folder / "atis.cfg", prune=True)
    parses = [(count != "0", parser.parse(sentence)) for count, sentence in cases]
    print(f"ATIS, pruned: {time.perf_counter() - started:.1f} s in all")
    for name, wanted in (("parsable", True), ("the others", False)):
        part = [parse for parsable, parse in parses if parsable == wanted]
        print(f"  {name}: {valid_count(read_text(folder / 'atis.cfg'), part)}")
    for name in ("toy.cfg", "spanish1.pcfg", "spanish2.cfg"):
        text = read_text(folder / name)
        lengths = StringDrawer(grammar_from_text(text), 20).lengths
        sentences = [words for length in lengths for words in drawn(text, length, 10)]
        parses = list(compile_grammar(text).parse_all(sentences))
        print(f"{name}, not pruned, up to {lengths[-1]} words: {valid_count(text, parses)}")


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    grammars = options.parse_args().data / "grammars"
    sentence_7()
    by_length()
    marginals()
    if grammars.is_dir():
        public_grammars(grammars)
    else:
        print(f"No {grammars}: give --data a folder that holds NLTK's grammars in grammars/")

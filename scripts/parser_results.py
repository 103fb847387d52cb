"""Print the figures of docs/results-parser.md."""

import re
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import nltk
import numpy as np
from omegaconf import OmegaConf
from parser_truths import listed_marginals, random_preferences, summed_marginals
from treebank_pcfg import NumpyChart, read_pcfg, tag_trees

from gramnet import Parse, Sampling, compile_grammar
from gramnet.files import config_folder, read_text
from gramnet.grammar.language import StringDrawer, recognises
from gramnet.grammar.reading import grammar_from_text
from gramnet.parser import by_blocks
from gramnet.parser.single_units.schedules import Annealing
from gramnet.tasks.parse.paper_weights import GRAMMAR_6, PaperNetwork, PaperWeights
from runs import data_arguments, print_table

SELMAN = OmegaConf.load(config_folder() / "experiment" / "selman1985.yaml").selman
SEEDS = 20
ENGLISH = read_text(Path(__file__).with_name("english.pcfg"))
SINGLE_UNITS = Sampling("tempering")
# Words, the biases' deviation, couplings, their largest strength, cases, and the way to the truth.
COUPLED = (
    (9, 0, 40, 4, 4, listed_marginals),
    (30, 1, 10, 4, 4, summed_marginals),
    (9, 1, 20, 20, 4, listed_marginals),
)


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
    parser, grammar = (
        compile_grammar(GRAMMAR_6, sampling=SINGLE_UNITS),
        grammar_from_text(GRAMMAR_6),
    )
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
    header = ["words", "the paper's weights", "our weights, tempering"]
    print_table("Grammar (6), 100 random sentences a length, no pruning", header, rows)


def treebank(folder: Path) -> None:
    grammar = read_pcfg(folder / "train")
    sentences = [tree.leaves() for tree in tag_trees(folder / "dev")]
    known = (tree.leaves() for tree in tag_trees(folder / "train"))
    longest = min((words for words in known if len(words) >= 100), key=len)
    sentences = [words for words in sentences if len(words) <= 40]
    chart, rows = NumpyChart(grammar), []
    energies = [chart.energy(words) for words in sentences]
    truths = [chart.marginals(words) for words in sentences[::50]]
    for device in (None, "cpu"):
        parser = compile_grammar(grammar, sampling=Sampling(device=device))
        found = [p.energy if p.tree else np.inf for p in parser.parse_all(sentences)]
        equal = np.isclose(found, energies, rtol=1e-9).sum()
        misses = []
        for parse, truth in zip(
            parser.parse_all(sentences[::50], marginals=True), truths, strict=True
        ):
            shares = {m[:3]: m.probability for m in parse.marginals}
            misses += [abs(shares.get(span, 0) - share) for span, share in truth.items()]
        rows.append(
            [
                str(device),
                f"{equal} of {len(found)}, {np.isinf(found).sum()} without a tree",
                f"{max(misses):.0e} in {len(truths)} sentences",
                f"{len(longest)} words: {parser.parse(longest).summary}",
            ]
        )
    header = ["device", "energies equal", "largest miss of a marginal", "a long sentence"]
    print_table(f"A treebank PCFG of {len(grammar.productions()):,} rules", header, rows)


def couplings() -> None:
    by_blocks.MOST_SUMMED = 0  # This measures the sampler, so no case is summed exactly.
    parser, rows = compile_grammar("S -> S S | 'a'", sampling=Sampling(device="cpu")), []
    for length, deviation, count, strength, cases, find_truth in COUPLED:
        largest, covered, seconds = [], [], []
        for seed in range(1, cases + 1):
            biases, coupled = random_preferences(length, deviation, count, strength, seed)
            truth, started = find_truth(length, biases, coupled), time.process_time()
            parse = parser.parse("a " * length, marginals=True, biases=biases, couplings=coupled)
            seconds.append(time.process_time() - started)
            found = [
                (abs(m.probability - truth[m[:3]]), m.error, truth[m[:3]]) for m in parse.marginals
            ]
            largest.append(f"{max(found)[0]:.3f}" + "*" * (not parse.converged))
            # A constituent that is all but certain, or all but absent, is too easily covered.
            covered += [miss <= 2 * error for miss, error, p in found if 0.01 < p < 0.99]
        name = f"{length} words, {count} couplings within ±{strength}"
        rows.append([name, " ".join(largest), f"{np.mean(covered):.1%}", f"{max(seconds):.0f} s"])
    header = ["case", "largest miss (* not converged)", "within two errors", "slowest"]
    print_table("Couplings on S -> S S | 'a'", header, rows)


def english() -> None:
    # Without the probabilities, which the search ignores.
    plain = re.sub(r"\[.*?\]", "", ENGLISH)
    parser = compile_grammar(plain, sampling=SINGLE_UNITS)
    rows = [
        [str(length), valid_count(plain, parser.parse_all(drawn(ENGLISH, length, 20)))]
        for length in (10, 20, 30, 40)
    ]
    print_table("english.pcfg, not pruned", ["words", "trees"], rows)


def public_grammars(folder: Path) -> None:
    lines = read_text(folder / "atis_sentences.txt").splitlines()
    cases = [line.split(" : ") for line in lines if line[:1].isdigit()]
    started = time.perf_counter()
    parser = compile_grammar(folder / "atis.cfg", prune=True, sampling=SINGLE_UNITS)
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
        trees = valid_count(text, compile_grammar(text, sampling=SINGLE_UNITS).parse_all(sentences))
        rows.append([f"{name}, up to {lengths[-1]} words", "no", trees])
    print_table(title, ["grammar", "pruned", "trees"], rows)


if __name__ == "__main__":
    options = data_arguments(__doc__)
    parts = {
        "treebank": lambda: treebank(arguments.data / "treebank"),
        "couplings": couplings,
        "sentence_7": sentence_7,
        "by_length": by_length,
        "english": english,
        "grammars": lambda: public_grammars(arguments.data / "grammars"),
    }
    options.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = options.parse_args()
    for part in arguments.only:
        if part in ("treebank", "grammars") and not (arguments.data / part).is_dir():
            print(f"No {arguments.data / part}: give --data a folder that holds it")
        else:
            parts[part]()

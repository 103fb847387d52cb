"""The parser against dwave-samplers' annealer, NLTK, a NumPy chart, torch-struct and genlm."""

import math
import statistics
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import genlm.grammar as genlm
import nltk
import numpy as np
import torch
import torch_struct
from dwave.samplers import SimulatedAnnealingSampler
from nltk.parse import chart, earleychart
from treebank_pcfg import NumpyChart, read_pcfg, tag_trees

from gramnet import Parse, Parser, Sampling, compile_grammar
from gramnet.chart.rules import Rules
from gramnet.chart.tree_distribution import TreeDistribution
from gramnet.files import read_text
from gramnet.grammar.language import StringDrawer
from gramnet.grammar.reading import grammar_from_text
from gramnet.parser.single_units.spins import SpinNetwork
from gramnet.tasks.parse.paper_weights import GRAMMAR_6

from .measure import TURNS, Comparison, Growth, in_turns, measure_growth, median_seconds

ANNEALED_SENTENCES, READS, FINALISTS = 5, 40, 4
# Inverse temperatures, first and last. The exported machine holds trees at 1.
BETA_RANGES = ((0.25, 0.4), (0.3, 0.5), (0.35, 0.6), (0.45, 0.6), (0.5, 0.55), (0.6, 1.0))
SWEEPS = (50, 100, 300, 1000)
# On ATIS, NLTK's bottom-up, top-down and Earley parsers are several times slower than these.
CHART_PARSERS = (
    chart.LeftCornerChartParser,
    earleychart.IncrementalLeftCornerChartParser,
)


def drawn(length: int, count: int) -> list[tuple[str, ...]]:
    drawer, rng = StringDrawer(grammar_from_text(GRAMMAR_6), length), np.random.default_rng(0)
    return [drawer.draw(length, rng) for _ in range(count)]


def sampling(device: str, method: str = "blocks") -> Sampling:
    return Sampling(method, device=None if device == "cpu" else device)


def built_parser(device: str, words: tuple[str, ...], method: str = "blocks") -> Parser:
    parser = compile_grammar(GRAMMAR_6, sampling=sampling(device, method))
    parser.parse(words)
    return parser


def annealer_seconds(spins: SpinNetwork, model, setting: tuple, reads: int, seed: int) -> float:
    """The time to a tree with 99% confidence, by restarts. Loading the model isn't counted."""
    samples = SimulatedAnnealingSampler().sample(
        model,
        beta_range=setting[0],
        num_sweeps=setting[1],
        seed=seed,
        # All units off, as we start: a random state takes it far longer.
        initial_states=(np.full((reads, len(spins.names)), -1, np.int8), spins.names),
    )
    order = [samples.variables.index(name) for name in spins.names]
    solved = sum(spins.tree(state) is not None for state in samples.record.sample[:, order])
    if not solved:
        return math.inf
    restarts = 1.0 if solved == reads else math.log(0.01) / math.log(1 - solved / reads)
    return max(restarts, 1.0) * samples.info["timing"]["sampling_ns"] / reads / 1e9


def against_annealer(device: str) -> Comparison:
    sentences = drawn(20, ANNEALED_SENTENCES)
    parser = built_parser(device, sentences[0], "tempering")
    models = [(spins, spins.to_dimod()) for spins in map(parser.export, sentences)]

    def ours(turn: int) -> float:
        seeds = range(200 * turn, 200 * (turn + 1))
        runs = ([parser.parse(words, seed=seed) for seed in seeds] for words in sentences)
        times = ([p.seconds if p.tree else math.inf for p in run] for run in runs)
        return statistics.median(float(np.quantile(seconds, 0.99)) for seconds in times)

    def peer(setting: tuple, reads: int, seed: int) -> float:
        return statistics.median(annealer_seconds(*m, setting, reads, seed) for m in models)

    # A few reads rank the settings only roughly, so the peer gets the best of several finalists.
    ranked = sorted(product(BETA_RANGES, SWEEPS), key=lambda setting: peer(setting, READS // 4, 0))
    best = min(ranked[:FINALISTS], key=lambda setting: peer(setting, READS, 1))
    # On new seeds, since the winner's were lucky.
    turns = [(ours(turn), peer(best, READS, 2 + turn)) for turn in range(TURNS)]
    return Comparison(
        "a valid parse with 99% confidence, 20 words, single units, not pruned",
        "dwave-samplers' annealer on our exported model",
        statistics.median(seconds for seconds, _ in turns),
        statistics.median(seconds for _, seconds in turns),
        20,
        f"median of {len(sentences)} sentences; ours is the 99th percentile of 200 seeds; "
        f"the annealer's best of {len(BETA_RANGES) * len(SWEEPS)} settings is "
        f"beta {best[0][0]} to {best[0][1]} in {best[1]} sweeps",
    )


def against_chart(device: str, length: int) -> Comparison:
    sentences = drawn(length, 100)
    parser = built_parser(device, sentences[0])
    peer = nltk.ChartParser(nltk.CFG.fromstring(GRAMMAR_6))
    parsed = sum(parse.tree is not None for parse in parser.parse_all(sentences))
    return Comparison(
        f"one parse at {length} words, grammar already compiled",
        "NLTK's ChartParser, chart only",
        median_seconds(lambda: list(parser.parse_all(sentences))) / len(sentences),
        median_seconds(lambda: [peer.chart_parse(words) for words in sentences]) / len(sentences),
        1,
        f"{parsed} of {len(sentences)} sentences parsed",
    )


def atis(device: str, folder: Path) -> Comparison:
    lines = read_text(folder / "atis_sentences.txt").splitlines()
    sentences = [line.split()[2:] for line in lines if line[:1].isdigit()]

    def ours() -> int:
        parser = compile_grammar(folder / "atis.cfg", sampling=sampling(device))
        return sum(parse.tree is not None for parse in parser.parse_all(sentences))

    def theirs(kind: type) -> None:
        grammar = nltk.CFG.fromstring((folder / "atis.cfg").read_text(encoding="latin-1"))
        peer = kind(grammar)
        for words in sentences:
            try:
                peer.chart_parse(words)
            except ValueError:  # an unknown word
                continue

    seconds = {kind: median_seconds(partial(theirs, kind), 1) for kind in CHART_PARSERS}
    fastest = min(seconds, key=seconds.get)
    parsed = ours()
    return Comparison(
        f"ATIS, {len(sentences)} sentences, from grammar file to trees",
        f"NLTK's {fastest.__name__}, charts only",
        median_seconds(ours),
        seconds[fastest],
        3,
        f"{parsed} trees; the peer is the faster of NLTK's two left-corner parsers",
    )


def equal_energies(ours: list[Parse], theirs: list[float]) -> str:
    energies = [math.inf if parse.energy is None else parse.energy for parse in ours]
    return f"{sum(map(math.isclose, energies, theirs))} of {len(theirs)} energies equal"


def against_viterbi(device: str, grammar: nltk.PCFG, sentences: list[list[str]]) -> Comparison:
    sentences = [words for words in sentences if len(words) == 15][:2]
    parser = compile_grammar(grammar, sampling=sampling(device))
    peer, trees = nltk.ViterbiParser(grammar, max_time=None), []
    parses = list(parser.parse_all(sentences))
    seconds = median_seconds(lambda: trees.extend(next(peer.parse(s)) for s in sentences), 1)
    return Comparison(
        "the likeliest tree, treebank PCFG, 15 words",
        "NLTK's ViterbiParser",
        median_seconds(lambda: list(parser.parse_all(sentences))) / len(sentences),
        seconds / len(sentences),
        500,
        equal_energies(parses, [-math.log(tree.prob()) for tree in trees]),
    )


def against_numpy(grammar: nltk.PCFG, sentences: list[list[str]]) -> Comparison:
    sentences = [words for words in sentences if 15 <= len(words) <= 40][::20]
    parser, peer = compile_grammar(grammar, sampling=Sampling(device="cpu")), NumpyChart(grammar)
    quality = equal_energies(list(parser.parse_all(sentences)), list(map(peer.energy, sentences)))
    ours, theirs = in_turns(
        lambda: list(parser.parse_all(sentences)), lambda: list(map(peer.energy, sentences))
    )
    return Comparison(
        "the likeliest tree, treebank PCFG, 15 to 40 words, as tensor ops on a CPU",
        "a plain NumPy chart, energy only",
        ours / len(sentences),
        theirs / len(sentences),
        2,
        quality,
    )


def against_genlm(device: str, grammar: nltk.PCFG, sentences: list[list[str]]) -> Comparison:
    parser = compile_grammar(grammar, sampling=sampling(device))
    sentences = [w for w in sentences if len(w) == 20 and parser.parse(w).tree][:3]
    rules = grammar.productions()
    words = {item for rule in rules for item in rule.rhs() if isinstance(item, str)}
    theirs = genlm.CFG(genlm.Float, grammar.start(), words)
    # Left to cut long rules itself, it takes over five minutes to compile. So they come cut in
    # pairs from the right, with their endings shared.
    endings = {rule.rhs()[at:] for rule in rules for at in range(1, len(rule.rhs()) - 1)}
    whole = [(rule.prob(), rule.lhs(), rule.rhs()) for rule in rules]
    for weight, left, right in whole + [(1.0, str(x), x) for x in sorted(endings, key=str)]:
        theirs.add(weight, left, *(right if len(right) < 3 else (right[0], str(right[1:]))))
    peer, their_logs = genlm.EarleyLM(theirs), []

    def by_peer() -> None:
        for sentence in sentences:
            peer.clear_cache()
            steps = enumerate([*sentence, genlm.EOS])
            their_logs.append(sum(math.log(peer.p_next(tuple(sentence[:n]))[w]) for n, w in steps))

    our_logs = [-sum(nats for _, nats in pairs) for pairs in parser.surprisals(sentences)]
    ours = median_seconds(lambda: parser.surprisals(sentences))
    seconds = median_seconds(by_peer, 1)
    truth = np.array(list(map(NumpyChart(grammar).log_probability, sentences)))
    # The peer stops its sum over all trees after 100,000 steps, too few for this grammar.
    misses = [np.abs(truth - logs).max() for logs in (our_logs, their_logs)]
    return Comparison(
        "every surprisal of a sentence, treebank PCFG, 20 words, grammar already compiled",
        "genlm-grammar's EarleyLM",
        ours / len(sentences),
        seconds / len(sentences),
        100,
        f"their sum is off a plain chart's by {misses[0]:.0e} nats, the peer's by {misses[1]:.2g}",
    )


def peak_mib(work: Callable[[], object]) -> float:
    """The most memory that tensors took at once, by torch's own count of its allocations."""
    with torch.profiler.profile(profile_memory=True) as profile:
        work()
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return np.cumsum(changes).max() / 2**20


def against_torch_struct(device: str) -> Comparison:
    """As torch-struct wants it: phrasal symbols with every binary rule, and tags over the words."""
    batch, length, phrasal, symbols = 16, 25, 15, 30
    generator = torch.Generator().manual_seed(0)
    weights = torch.randn(phrasal, symbols, symbols, generator=generator).to(device)
    tags = torch.randn(batch, length, symbols - phrasal, generator=generator).to(device)
    rules = Rules(symbols, 0, np.indices(weights.shape).reshape(3, -1).T)
    roots = torch.full((batch, phrasal), -1e9, device=device)
    roots[:, 0] = 0

    def ours() -> torch.Tensor:
        words = torch.nn.functional.pad(tags, (phrasal, 0), value=-math.inf)
        chart = TreeDistribution(rules, weights.flatten(), words, dense=True)
        return chart.counts(phrasal).thresholds.cpu()

    def theirs() -> torch.Tensor:
        scores = tags.clone(), weights.repeat(batch, 1, 1, 1), roots.clone()
        return torch_struct.CKY().marginals(scores)[-1].detach().cpu()  # [batch, width - 2, start]

    found, expected = ours(), theirs()
    miss = max(
        (found.diagonal(width, 1, 2).mT - expected[:, width - 2, : length - width + 1]).abs().max()
        for width in range(2, length + 1)
    )
    return Comparison(
        f"marginals for {batch} sentences of {length} words, a dense grammar of {symbols} symbols",
        "torch-struct's CKY, on the same device",
        *in_turns(ours, theirs),
        1.5,
        f"they differ by {miss:.0e}; {peak_mib(ours):.0f} MiB against {peak_mib(theirs):.0f}",
    )


def comparisons(device: str, data: Path) -> list[Comparison]:
    rows = [against_annealer(device), against_chart(device, 10), against_chart(device, 20)]
    rows.append(against_torch_struct(device))
    if not (data / "grammars").is_dir() or not (data / "treebank").is_dir():
        print(f"No grammars and treebank in {data}, so their rows are left out.")
        return rows
    grammar = read_pcfg(data / "treebank" / "train")
    sentences = [tree.leaves() for tree in tag_trees(data / "treebank" / "dev")]
    return [
        *rows,
        atis(device, data / "grammars"),
        against_viterbi(device, grammar, sentences),
        against_numpy(grammar, sentences),
        against_genlm(device, grammar, sentences),
    ]


def growth(device: str) -> list[Growth]:
    def parse_all(sentences: list[tuple[str, ...]], how: Sampling | None = None) -> None:
        parser = compile_grammar(GRAMMAR_6, sampling=how or sampling(device))
        if not all(parse.tree for parse in parser.parse_all(sentences)):
            raise RuntimeError("a sentence went unparsed, so the time is not that of the job")

    parse_all(drawn(5, 1))  # Loads the kernels.
    jobs = [("parsing 100 sentences: words", n, drawn(n, 100)) for n in (10, 20, 40, 60)]
    jobs += [("parsing at 10 words: sentences", n, drawn(10, n)) for n in (1000, 10_000)]
    rows = [measure_growth(name, size, partial(parse_all, work)) for name, size, work in jobs]
    scorer = compile_grammar(GRAMMAR_6, sampling=sampling(device))
    scorer.surprisals(drawn(5, 1))
    jobs = [("surprisals of 100 sentences: words", n, drawn(n, 100)) for n in (10, 20, 40, 80)]
    jobs += [("surprisals at 10 words: sentences", n, drawn(10, n)) for n in (1000, 10_000)]
    rows += [measure_growth(name, n, partial(scorer.surprisals, work)) for name, n, work in jobs]
    mixed = [
        words for row in zip(*(drawn(n, 250) for n in range(1, 41)), strict=True) for words in row
    ]
    name, tensor_ops = "parsing at 1 to 40 words, as tensor ops: sentences", Sampling(device=device)
    return rows + [
        measure_growth(name, size, partial(parse_all, mixed[:size], tensor_ops))
        for size in (1000, 10_000)
    ]

"""The tables of docs/results-grammars.md."""

import resource
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from pathlib import Path
from statistics import fmean, median
from time import process_time
from typing import Any

import numpy as np
import torch
from bit_chart import as_function
from torch import nn

from gramnet import Classifier, GrammarExtraction, LanguageModel, extract_grammar
from gramnet.grammar.language import StringDrawer
from gramnet.grammar.reading import grammar_from_text, read_grammar
from gramnet.grammar.rules import Grammar
from gramnet.text.languages import draw_examples, source_of
from runs import arguments, print_table, run

String = tuple[str, ...]
Model = Callable[[list[String]], Any]
# From a language's file and its grammar: a model of it, and a function that extracts from that.
Maker = Callable[[Path, Grammar, Namespace], tuple[Model | None, Callable[[], Any]]]

LANGUAGES = Path(__file__).parent / "languages"
SHORT, LONG = range(1, 25), range(25, 61)  # symbols: of examples, and of test strings
EXAMPLES, NETWORK_EXAMPLES, TESTS, UNLABELLED = 200, 2000, 300, 10_000  # strings
UPDATES, OUR_UPDATES, NOISE = 2000, 1200, 0.03
EASY = ("anbn", "arithmetic", "dyck_neutral", "majority", "winograd", "xnyn")  # trained for less
VERDICTS = {True: "yes", False: "no", None: "not measured"}


def drawn(grammar: Grammar, lengths: range, count: int, seed: int) -> list[String]:
    return StringDrawer(grammar, lengths[-1]).sample(count, lengths, np.random.default_rng(seed))


def own_strings(grammar: Grammar) -> list[String]:
    """Half with all trees of a length alike, and half with all of a category's rules alike."""
    options = Counter(rule.left for rule in grammar.rules)
    even = tuple(rule._replace(weight=1 / options[rule.left]) for rule in grammar.rules)
    both = grammar, Grammar(grammar.start, even)
    return [string for each in both for string in drawn(each, range(1, LONG.stop), TESTS, 2)]


def near_misses(strings: list[String], alphabet: Sequence[str]) -> list[String]:
    """Each with one symbol replaced, dropped or added."""
    rng, found = np.random.default_rng(3), []
    for string in strings:
        place, new = rng.integers(len(string)), (alphabet[rng.integers(len(alphabet))],)
        removed, added = ((1, 1), (1, 0), (0, 1))[rng.integers(3)]
        found.append(string[:place] + new * added + string[place + removed :])
    return found


def judge_of(grammar: Grammar) -> Model:
    """It rejects a string with a symbol that it lacks."""
    function, known = as_function(grammar), set(grammar.terminals)
    return lambda strings: (
        function([s if known.issuperset(s) else () for s in strings])
        & [known.issuperset(s) for s in strings]
    )


def size(grammar: Grammar) -> int:
    return sum(1 + len(rule.right) for rule in grammar.rules)


def table(title: str, make: Maker, options: Namespace, folder: Path = LANGUAGES) -> None:
    rows, exact, times = [], 0, []
    for path in sorted(folder.glob("*.cfg")):
        if options.languages and path.stem not in options.languages:
            continue
        target = read_grammar(path)
        model, extracting = make(path, target, options)
        started = process_time()
        found = extracting()
        times.append(process_time() - started)
        truth, ours = judge_of(target), judge_of(found.rules)
        long = drawn(target, LONG, TESTS, 1)
        near = near_misses(long, target.terminals)
        scores = [
            truth(own_strings(found.rules)).mean(),
            ours(long).mean(),
            (ours(near) == truth(near)).mean(),
        ]
        exact += min(scores) == 1
        right = np.mean(np.asarray(model(long + near)) == truth(long + near)) if model else None
        rows.append(
            [
                path.stem,
                "" if right is None else f"{right:.3f}",
                *(f"{score:.3f}" for score in scores),
                f"{size(found.rules)} / {size(target)}",
                VERDICTS[found.looks_context_free],
                f"{found.queries:,}",
                f"{times[-1]:.1f}",
            ]
        )
        if options.verbose:
            print(found, rows[-1], sep="\n", flush=True)
    header = ["language", "model, long", "precision", "recall", "near misses", "size / written"]
    title += f": {exact} of {len(rows)} exact, in a median of {median(times):.1f} CPU seconds"
    print_table(title, [*header, "looks context-free", "queries", "seconds"], rows)


def function(path: Path, target: Grammar, options: Namespace) -> Any:
    model, examples = as_function(target), drawn(target, SHORT, EXAMPLES, options.seed)
    model(examples)  # This compiles it.
    return None, lambda: extract_grammar(model, target.terminals, examples, seed=options.seed)


def is_flipped(string: String, share: float) -> bool:
    return (
        int.from_bytes(blake2b(" ".join(string).encode(), digest_size=4).digest()) < share * 2**32
    )


def noisy(path: Path, target: Grammar, options: Namespace) -> Any:
    truth, examples = as_function(target), drawn(target, SHORT, EXAMPLES, options.seed)
    examples += near_misses(examples, target.terminals)

    def model(strings: list[String]) -> np.ndarray:
        return truth(strings) ^ [is_flipped(string, NOISE) for string in strings]

    return model, lambda: extract_grammar(model, target.terminals, examples, seed=options.seed)


class Lstm(nn.Module):
    """A classifier as a user would write it."""

    def __init__(self, alphabet: Sequence[str]) -> None:
        super().__init__()
        self.numbers = {symbol: number for number, symbol in enumerate(alphabet, 1)}
        self.embedding = nn.Embedding(len(alphabet) + 1, 16)
        self.lstm, self.head = nn.LSTM(16, 64, batch_first=True), nn.Linear(64, 1)

    def forward(self, strings: Sequence[String]) -> torch.Tensor:
        lengths = [len(string) for string in strings]
        rows = np.zeros((len(strings), max(lengths) + 1), np.int64)  # 0 begins, and pads.
        for row, string in zip(rows, strings, strict=True):
            row[1 : len(string) + 1] = [self.numbers[symbol] for symbol in string]
        states, _ = self.lstm(self.embedding(torch.from_numpy(rows)))
        return self.head(states[range(len(strings)), lengths])[:, 0]


def lstm(path: Path, target: Grammar, options: Namespace) -> Any:
    torch.manual_seed(options.seed)
    network, stored = Lstm(target.terminals), options.out / f"lstm-{path.stem}-{options.seed}.pt"
    if not stored.exists():
        # As a PCFG with equal weights, all trees of a length come up alike.
        alike = tuple(rule._replace(weight=1 - 1e-12) for rule in target.rules)
        source = source_of(Grammar(target.start, alike), SHORT[-1])
        rng = np.random.default_rng(options.seed)
        examples = sorted(
            draw_examples(source, 20_000, SHORT, rng), key=lambda e: e.text.count(" ")
        )
        strings = [tuple(example.text.split()) for example in examples]
        labels = torch.tensor([float(example.label) for example in examples])
        optimizer = torch.optim.AdamW(network.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, total_steps=UPDATES)
        for middle in rng.integers(len(strings), size=UPDATES):  # A batch is of like lengths.
            rows = (middle + rng.integers(-2000, 2000, 64)).clip(0, len(strings) - 1)
            logits = network([strings[row] for row in rows])
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(logits, labels[rows]).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimizer.step()
            schedule.step()
        stored.parent.mkdir(parents=True, exist_ok=True)
        torch.save(network.state_dict(), stored)
    network.load_state_dict(torch.load(stored))
    given = drawn(target, SHORT, NETWORK_EXAMPLES, options.seed)

    def model(strings: list[String]) -> torch.Tensor:
        return network(strings) > 0

    return model, lambda: extract_grammar(model, target.terminals, given, seed=options.seed)


def experiment(path: Path, target: Grammar, options: Namespace) -> Any:
    folder = options.out / f"classifier-{path.stem}-{options.seed}"
    overrides = [f"data.target={path}", "model.cell=lstm", f"seed={options.seed}"]
    updates, strings = (OUR_UPDATES // 3, 6000) if path.stem in EASY else (OUR_UPDATES, 20_000)
    overrides += [f"training.updates={updates}", f"data.strings={strings}"]
    overrides += ["training.learning_rate=0.015"]
    overrides += ["training.attempts=1", "data.test_strings=100"]
    run(folder, ["experiment=grammar", *overrides, "extract.enabled=false", "report=false"])
    model = Classifier.load(folder)
    return model.predict, model.extract_grammar


def unlabelled(path: Path, target: Grammar, options: Namespace) -> Any:
    folder = options.out / f"language-model-{path.stem}-{options.seed}"
    if not folder.exists():
        model = LanguageModel(
            cell="lstm", units=64, updates=OUR_UPDATES, learning_rate=0.02, seed=options.seed
        )
        model.fit(drawn(target, SHORT, UNLABELLED, options.seed)).save(folder, report=False)
    return None, LanguageModel.load(folder).extract_grammar


def arvada(options: Namespace) -> None:
    rows, scores = [], []
    for path in sorted(options.data.glob("arvada/*.cfg")):
        if options.languages and path.stem not in options.languages:
            continue
        truth = as_function(target := read_grammar(path))
        examples, tests = (
            [*map(target.spelled, path.with_suffix(suffix).read_text().splitlines())]
            for suffix in (".examples", ".test")
        )
        started = process_time()
        found = extract_grammar(truth, target.terminals, examples, seed=options.seed)
        seconds = process_time() - started
        precision = truth(own_strings(found.rules)).mean()
        recall = judge_of(found.rules)(tests).mean()
        scores.append(2 * precision * recall / (precision + recall))
        figures = (f"{figure:.3f}" for figure in (precision, recall, scores[-1]))
        sizes = f"{size(found.rules)} / {size(target)}"
        rows.append([path.stem, *figures, sizes, f"{found.queries:,}", f"{seconds:.1f}"])
        if options.verbose:
            print(found, rows[-1], sep="\n", flush=True)
    header = ["language", "precision", "recall", "F1", "size / written", "queries", "seconds"]
    print_table(f"Arvada's languages: a mean F1 of {fmean(scores):.3f}", header, rows)


def negatives(options: Namespace) -> None:
    rng = np.random.default_rng(options.seed)
    words = [tuple(rng.choice(["a", "b"], n).tolist()) for n in rng.integers(1, 13, EXAMPLES)]
    triples = [("a",) * n + ("b",) * n + ("c",) * n for n in range(1, 100)]
    cases = {
        "aⁿbⁿcⁿ": (set(triples).__contains__, "abc", triples[:8]),
        "copying": (lambda s: s[: len(s) // 2] * 2 == s, "ab", [word * 2 for word in words]),
        "copying, 20 examples": (
            lambda s: s[: len(s) // 2] * 2 == s,
            "ab",
            [word * 2 for word in words[:20]],
        ),
        "noise": (
            lambda s: is_flipped(s, 0.5),
            "ab",
            [a + b for a, b in zip(words, words[::-1], strict=True)],
        ),
    }
    rows = []
    for name, (accepts, alphabet, strings) in cases.items():
        started = process_time()
        found = extract_grammar(lambda some, f=accepts: [*map(f, some)], alphabet, strings)
        seconds = f"{process_time() - started:.1f}"
        rows.append([name, VERDICTS[found.looks_context_free], found.evidence, seconds])
        if options.verbose:
            print(rows[-1], flush=True)
    print_table("Not context-free", ["model", "looks context-free", "evidence", "seconds"], rows)


def scaling(options: Namespace) -> None:
    """Sentences with agreement. Memory is the process's peak, so this table comes first."""

    def cases() -> Iterator[tuple[str, int]]:
        text = (LANGUAGES / "agreement.cfg").read_text()
        yield text, EXAMPLES
        yield text, 10 * EXAMPLES
        more = (" | ".join(f"'{c}{n}'" for n in range(27)) for c in ("Ts", "Tp", "Ns", "Np"))
        yield text + "Ts -> {}\nTp -> {}\nNs -> {}\nNp -> {}\n".format(*more), 10 * EXAMPLES

    rows = []
    for text, count in cases():
        truth = as_function(target := grammar_from_text(text))
        examples, started = drawn(target, SHORT, count, 0), process_time()
        found: GrammarExtraction = extract_grammar(truth, target.terminals, examples)
        seconds, peak = process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        precision = truth(own_strings(found.rules)).mean()
        recall = judge_of(found.rules)(drawn(target, LONG, TESTS, 1)).mean()
        figures = f"{precision:.3f}", f"{recall:.3f}", f"{found.queries:,}", f"{seconds:.1f}"
        rows.append([f"{count:,}", str(len(target.terminals)), *figures, f"{peak / 1024:.0f}"])
    header = ["examples", "symbols", "precision", "recall", "queries", "seconds", "peak MB"]
    print_table("Scaling", header, rows)


def main() -> None:
    held_out = LANGUAGES / "held_out"
    tables: dict[str, Callable[[Namespace], None]] = {
        "scaling": scaling,
        "functions": lambda options: table("Functions", function, options),
        "noisy": lambda options: table(f"Functions with {NOISE:.0%} noise", noisy, options),
        "lstm": lambda options: table("LSTMs in plain torch", lstm, options),
        "experiment": lambda options: table("experiment=grammar", experiment, options),
        "unlabelled": lambda options: table("Language models", unlabelled, options),
        "arvada": arvada,
        "negatives": negatives,
        "held_out": lambda options: table("Held-out functions", function, options, held_out),
    }
    parser = arguments(__doc__, "grammar_results")
    parser.add_argument("--tables", nargs="+", choices=tables, default=[*tables])
    parser.add_argument("--languages", nargs="+", help="by name; all by default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="print each grammar")
    options = parser.parse_args()
    torch.set_num_threads(1)
    for name in options.tables:
        tables[name](options)


if __name__ == "__main__":
    main()

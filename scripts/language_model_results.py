"""The tables of docs/results-language-models.md."""

import json
import signal
import statistics
from pathlib import Path

import numpy as np
import torch
from scipy.special import log_softmax

from gramnet.tasks.treebank.reading import read_treebank
from gramnet.text.reading import read_unlabelled
from runs import arguments, print_table, run

ALERGIA_SECONDS = 60
ALERGIA_SMOOTHING = 1e-3  # the trigram's share, since ALERGIA gives some strings 0


def trained(folder: Path, train: Path, test: Path) -> dict[str, float]:
    data = [f"data.train={train}", f"data.test={test}"]
    return run(folder, ["experiment=language_model", *data, "device=cpu"])


def excess(truth: np.ndarray, log_probabilities: np.ndarray) -> float:
    """The competition's score, as a share above the true machine's."""
    truth = truth / truth.sum()
    return float(np.exp(truth @ (np.log(truth) - log_softmax(log_probabilities))) - 1)


def alergia(train: list[str], test: list[str]) -> tuple[int, np.ndarray] | None:
    """AALpy's, with its defaults: its states, and the test strings' probabilities."""
    from aalpy.learning_algs import run_Alergia

    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, ALERGIA_SECONDS)
    try:
        chain = run_Alergia([["^", *text.split(), "$"] for text in train], "mc")
    except TimeoutError:
        return None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def probability(text: str) -> float:
        state, product = chain.initial_state, 1.0
        for symbol in [*text.split(), "$"]:
            steps = [step for step in state.transitions if step[0].output == symbol]
            if not steps:
                return 0.0
            state, product = steps[0][0], product * steps[0][1]
        return product

    return len(chain.states), np.array([*map(probability, test)])


def pautomac(data: Path, out: Path, only: list[int] | None) -> None:
    rows, figures = [], []
    for number in only or sorted(int(path.name.split(".")[0]) for path in data.glob("*.train")):
        train, test = (data / f"{number}.pautomac.{part}" for part in ("train", "test"))
        metrics = trained(out / f"pautomac{number}", train, test)
        truth = np.loadtxt(data / f"{number}.pautomac_solution.txt", skiprows=1)
        table = out / f"pautomac{number}" / "predictions.tsv"
        network, trigram, automaton = np.loadtxt(
            table, delimiter="\t", skiprows=1, usecols=(1, 2, 3), unpack=True
        )
        scores = [excess(truth, column) for column in (automaton, network, trigram)]
        peer = [f"over {ALERGIA_SECONDS} s", ""]
        if found := alergia(read_unlabelled(train).sentences, read_unlabelled(test).sentences):
            with np.errstate(divide="ignore"):
                mixed = np.logaddexp(np.log(found[1]), trigram + np.log(ALERGIA_SMOOTHING))
            scores.append(excess(truth, mixed))
            peer = [f"{scores[3]:.2%}", str(found[0])]
        ours = [
            f"{scores[0]:.2%}",
            f"{metrics['automaton/states']}",
            f"{metrics['cpu_seconds']:.0f}",
        ]
        rows.append([str(number), *ours, f"{scores[1]:.2%}", f"{scores[2]:.2%}", *peer])
        figures.append(
            [metrics["automaton/states"], metrics["cpu_seconds"], found and found[0], *scores]
        )
    states, seconds, peer_states, *columns = zip(*figures, strict=False)
    means = [f"{statistics.fmean(column):.2%}" for column in columns] + [""]
    medians = [f"{statistics.median(c):g}" if all(c) else "" for c in (states, peer_states)]
    last = [means[0], medians[0], f"{statistics.fmean(seconds):.0f}", *means[1:4], medians[1]]
    header = ["problem", "automaton", "its states", "CPU seconds", "network", "trigram"]
    print_table(
        "PAutomaC: the score above the true machine's",
        [*header, "ALERGIA", "its states"],
        [*rows, ["mean; median of states", *last]],
    )


def treebank(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for part in ("train", "dev"):
        lines = (json.dumps({"text": " ".join(t.words)}) for t in read_treebank(data / part).trees)
        (out / f"{part}.jsonl").write_text("\n".join(lines))
    metrics = trained(out / "treebank", out / "train.jsonl", out / "dev.jsonl")
    keys = {
        "network": "{}/perplexity",
        "trigram": "{}/trigram_perplexity",
        f"automaton, {metrics['automaton/states']} states": "automaton/{}_perplexity",
    }
    print_table(
        f"The treebank's words: perplexity over {metrics['data/symbols']:,} symbols, with "
        f"{metrics['test/unknown_share']:.1%} of dev unknown; "
        f"{metrics['cpu_seconds']:.0f} CPU seconds",
        ["model", "validation", "dev"],
        [
            [name, *(f"{metrics[key.format(p)]:.1f}" for p in ("val", "test"))]
            for name, key in keys.items()
        ],
    )


if __name__ == "__main__":
    parser = arguments(__doc__, "language_model_results")
    parser.add_argument("--tables", nargs="+", default=["pautomac", "treebank"])
    parser.add_argument("--problems", nargs="+", type=int, help="of PAutomaC; by default all")
    options = parser.parse_args()
    torch.set_num_threads(1)
    if "pautomac" in options.tables:
        pautomac(options.data / "pautomac", options.out, options.problems)
    if "treebank" in options.tables:
        treebank(options.data / "treebank", options.out)

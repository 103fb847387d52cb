"""Print how well the default recipes generalise, and how faithful their automata are."""

import multiprocessing
from pathlib import Path
from statistics import fmean, harmonic_mean, median

from aalpy.learning_algs import run_EDSM
from sklearn.metrics import recall_score

from gramnet import Automaton, load_run
from gramnet.text.reading import read_labelled
from runs import Metrics, arguments, print_table, run_all

SEEDS = range(5)
EDSM_SECONDS = 60


def slowest(runs: dict[str, Metrics]) -> str:
    return f"The slowest run took {max(run['seconds'] for run in runs.values()):.0f} s."


def tomita(options) -> None:
    names = {(n, seed): f"tomita/{n}_{seed}" for n in range(1, 8) for seed in SEEDS}
    given = {
        name: ["experiment=tomita", f"data.language={n}", f"seed={seed}"]
        for (n, seed), name in names.items()
    }
    runs = run_all(options, given)
    exact = [sum(runs[names[n, s]]["automaton/equivalent"] for s in SEEDS) for n in range(1, 8)]
    print_table(
        f"Tomita: the minimal automaton in {sum(exact)} of {len(runs)} runs. {slowest(runs)}",
        ["language", *"1234567"],
        [[f"exact, of {len(SEEDS)} seeds", *map(str, exact)]],
    )


def mlregtest(options) -> None:
    targets = {f"mlregtest/{p.stem}": p for p in sorted(options.data.glob("mlregtest/*.att"))}
    runs = run_all(
        options, {name: ["experiment=strings", f"data.target={p}"] for name, p in targets.items()}
    )
    exact = [run for run in runs.values() if run["automaton/equivalent"]]
    taught = sum(run["train/taught"] for run in exact)
    accuracy = fmean(run["automaton/test_accuracy"] for run in runs.values())
    print_table(
        f"MLRegTest: {len(exact)} of {len(runs)} exact, {taught} of those by a taught network; the "
        f"automata's mean accuracy on lengths 31-50 is {accuracy:.3f}. {slowest(runs)} The others:",
        ["target", "its states", "our states", "network", "automaton", "taught"],
        [
            [
                targets[name].stem,
                str(len(Automaton.load(targets[name]).minimised())),
                str(run["automaton/states"]),
                *(f"{run[key]:.3f}" for key in ("test/accuracy", "automaton/test_accuracy")),
                "yes" if run["train/taught"] else "no",
            ]
            for name, run in runs.items()
            if not run["automaton/equivalent"]
        ],
    )


def blimp(options) -> None:
    files = sorted(options.data.glob("blimp/*.jsonl"))
    runs = run_all(
        options, {f"blimp/{p.stem}": ["experiment=sentences", f"data.train={p}"] for p in files}
    )
    keys = ("test/accuracy", "automaton/test_fidelity", "automaton/states")
    rows = {Path(name).name: [run[key] for key in keys] for name, run in runs.items()}
    accuracies, fidelities, sizes = zip(*rows.values(), strict=True)
    rows["mean, mean, median"] = [fmean(accuracies), fmean(fidelities), median(sizes)]
    print_table(
        f"BLiMP, supervised, 20% of the pairs held out. {slowest(runs)}",
        ["paradigm", "accuracy", "fidelity", "states"],
        [[name, f"{a:.3f}", f"{f:.3f}", f"{n:g}"] for name, (a, f, n) in rows.items()],
    )


def standin(options) -> None:
    runs = run_all(options, {f"standin/{s}": ["experiment=window2", f"seed={s}"] for s in SEEDS})
    rows = []
    for key, style in (("automaton/test_fidelity", ".3f"), ("automaton/states", ".0f")):
        values = [run[key] for run in runs.values()]
        rows.append([key, *(format(value, style) for value in [*values, fmean(values)])])
    print_table(f"window2 on the stand-in. {slowest(runs)}", ["seed", *"01234", "mean"], rows)


def cola(options) -> None:
    paths = [options.data / "cola" / f"in_domain_{name}.tsv" for name in ("train", "dev")]
    files, rows = [f"data.train={paths[0]}", f"data.test={paths[1]}"], []
    for name in ("pretrained", "sentences", "window2"):
        run = run_all(options, {f"cola/{name}": [f"experiment={name}", *files]})[f"cola/{name}"]
        rows.append([f"`{name}`", f"{run['test/mcc']:.3f}", f"{run['cpu_seconds']:.0f}"])
        size = f"{run['automaton/states']} states, fidelity {run['automaton/test_fidelity']:.3f}"
        rows.append([f"its automaton: {size}", f"{run['automaton/test_mcc']:.3f}", ""])
        if name == "sentences":
            bags = [f"{run[f'test/{key}_mcc']:.3f}" for key in ("ngram", "tag_ngram")]
    rows += [
        [f"a bag of n-grams of {of}", mcc, ""]
        for of, mcc in zip(("words", "tags"), bags, strict=True)
    ]
    print_table("CoLA, in-domain dev", ["model", "MCC", "CPU seconds"], rows)


def edsm_verdicts(train: Path, test: Path) -> list[bool]:
    sample = [
        (tuple(example.text.split()), example.label) for example in read_labelled(train).examples
    ]
    dfa, verdicts = run_EDSM(sample, "dfa", print_info=False), []
    for example in read_labelled(test).examples:
        state = dfa.initial_state
        for symbol in example.text.split():
            state = state and state.transitions.get(symbol)
        verdicts.append(bool(state and state.is_accepting))
    return verdicts


def stamina(options) -> None:
    variants = {
        "default": [],
        "no teacher": ["training.teacher=false", "extract.enabled=false"],
        "GRU, no teacher": ["training.teacher=false", "extract.enabled=false", "model.cell=gru"],
    }
    files = {
        n: [options.data / "stamina" / f"{n}_{part}.abbadingo" for part in ("train", "test")]
        for n in (1, 21, 61)
    }
    folders = {(n, v): f"stamina/{n}_{i}" for n in files for i, v in enumerate(variants)}
    given = {
        name: [
            "experiment=strings",
            f"data.train={files[n][0]}",
            f"data.test={files[n][1]}",
            *variants[variant],
        ]
        for (n, variant), name in folders.items()
    }
    runs = run_all(options, given)
    table: dict[str, list[float | None]] = {}
    for n, (train, test) in files.items():
        texts, labels = zip(*((e.text, e.label) for e in read_labelled(test).examples), strict=True)
        judges = {f"network, {v}": (folders[n, v], "network") for v in variants}
        judges["automaton, default"] = (folders[n, "default"], "automaton")
        verdicts = {
            name: [j.grammatical for j in load_run(options.out / folder).classify(texts, using)]
            for name, (folder, using) in judges.items()
        }
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            answer = pool.apply_async(edsm_verdicts, (train, test))
            answer.wait(EDSM_SECONDS)
            verdicts["AALpy's EDSM"] = answer.get() if answer.ready() else None
        for name, found in verdicts.items():
            score = found and harmonic_mean(recall_score(labels, found, average=None))
            table.setdefault(name, []).append(score)
    print_table(
        f"StaMinA: the harmonic mean of sensitivity and specificity. {slowest(runs)}",
        ["problem", *map(str, files), "mean"],
        [
            [
                name,
                *(f"none in {EDSM_SECONDS} s" if s is None else f"{s:.3f}" for s in scores),
                "" if None in scores else f"{fmean(scores):.3f}",
            ]
            for name, scores in table.items()
        ],
    )


def main() -> None:
    parts = {part.__name__: part for part in (tomita, mlregtest, blimp, standin, cola, stamina)}
    parser = arguments(__doc__, "learning_results")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    if set(options.only) - {"tomita", "standin"} and not options.data.is_dir():
        parser.error(f"{options.data} is missing: docs/data.md says where the public data are from")
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()

"""Testing a fitted classifier beside its baselines, and the table with which its run ends."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef
from sklearn.multiclass import OneVsRestClassifier

from gramnet.automata.machines import Machine
from gramnet.extraction.context_free.result import GrammarExtraction
from gramnet.nn.network import Network, label_numbers
from gramnet.run.folder import RunFolder
from gramnet.run.report.page import Page
from gramnet.run.results import (
    NO_TEST_SET,
    Results,
    as_cell,
    chance_note,
    group_metrics,
    interval_metrics,
    write_table,
)
from gramnet.run.terminal import Summary, cells, detail_rows, time_remarks
from gramnet.run.training.checkpoint_files import Record
from gramnet.tasks.classifier import report
from gramnet.tasks.classifier.data import ClassifierData, Encoded, balanced_accuracy, encoder_for
from gramnet.tasks.classifier.equations import output_units, squared_error
from gramnet.tasks.classifier.extraction import Extracted
from gramnet.tasks.classifier.familiarity import Familiarity
from gramnet.tasks.classifier.grammar import grammar_blocks, grammar_verdicts
from gramnet.tasks.classifier.paper import papers_automaton, published
from gramnet.tasks.classifier.settings import ClassifierSettings
from gramnet.tasks.classifier.verdicts import (
    NO_LABEL,
    machine_verdicts,
    network_chances,
    network_verdicts,
)
from gramnet.text.encoders import DiscreteEncoder
from gramnet.text.examples import Example, LabelSet, inseparable_blocks

_TAUGHT = (
    "The network also learned from an automaton that state merging found in the training set, "
    "which did at least as well on validation. training.teacher=false leaves it to itself."
)
_BASELINES = {"ngram": "A bag of n-grams", "tag_ngram": "A bag of the tags' n-grams"}
_LABEL_ACCURACY = "test/accuracy_of/"  # With a label, the accuracy on its sentences.
_LISTED_LABELS = 12  # in the closing table
_MOST_SENTENCES = 20_000  # that the n-grams are fitted to
_STRENGTHS = (1.0, 0.1, 10.0)  # scikit-learn's C; without validation data, the first


def results_of(
    network: Network,
    automaton: Any,
    extracted: Extracted | None,
    grammar: GrammarExtraction | None,
    familiarity: Familiarity,
    data: ClassifierData,
    record: Record,
    folder: RunFolder,
) -> Results:
    settings, test, labels = data.settings, data.corpus.test, data.corpus.labels
    texts, wanted = [e.text for e in test], np.array([e.label for e in test], int)
    chances = network_verdicts(network, data.encoder, labels, data.test)[1]
    verdicts = chances.argmax(axis=1)
    columns = {
        "label": _as_cells(wanted, labels),
        "prediction": _as_cells(verdicts, labels),
        "score": [f"{each:.6f}" for each in labels.scores(chances)],
    }
    metrics = data.counts | _fit_metrics(network, data)
    if not labels.are_good_and_bad:
        metrics["data/labels"] = len(labels)
    notes = [_TAUGHT] if record.best_is_taught else []
    growth = []
    familiarity.store(folder)
    if test:
        figures, remarks = held_out_figures(data, verdicts)
        doubts = familiarity.doubts(network, data.encoder, texts)
        metrics |= figures | {"test/unfamiliar": float(np.mean(list(map(bool, doubts))))}
        notes += remarks
    else:
        notes.append(NO_TEST_SET)
    if settings.training.teacher:
        metrics["train/taught"] = int(record.best_is_taught)
    is_acceptor = labels.are_good_and_bad and isinstance(data.encoder, DiscreteEncoder)
    if settings.extract.enabled and is_acceptor:
        metrics |= papers_automaton(network, data, folder.path)
        if settings.extract.nfa_data == "all":
            notes.append("The paper's automaton (nfa/) is from all data: it has seen the test set.")
    if automaton is not None:
        encoder = encoder_for(automaton, data.encoder)
        encoded = data.test if encoder == data.encoder else Encoded.of(test, encoder)
        traced = machine_verdicts(automaton, labels, encoded)[1]
        columns["automaton"] = _as_cells(traced, labels)
        if test:
            metrics["automaton/test_accuracy"] = float(np.mean(traced == wanted))
            metrics["automaton/test_mcc"] = _correlation(traced, wanted)
            metrics["automaton/test_fidelity"] = float(np.mean(traced == verdicts))
    if extracted is not None:
        figures, remarks = _extraction_figures(extracted, data.corpus.target)
        metrics, notes = metrics | figures, notes + remarks
        growth = [
            (step, {"gng_growth/units": units, "gng_growth/error": error})
            for step, units, error in extracted.extraction.growth
        ]
    if grammar is not None and test:
        derived = grammar_verdicts(grammar, test, data)
        metrics["grammar/test_accuracy"] = float(np.mean(derived == wanted))
        metrics["grammar/test_fidelity"] = float(np.mean(derived == verdicts))
        columns["grammar"] = _as_cells(derived.astype(int), labels)
    write_table(folder.path / "predictions.tsv", texts, columns)

    def fill_page(page: Page) -> None:
        report.add_headlines(page, _papers_figures(settings, metrics), len(labels))
        if grammar is not None:
            page.section("The grammar", *grammar_blocks(grammar, network, automaton, data))
        report.add_results(page, test, chances, labels, record.curves)
        if extracted is not None:
            report.add_extraction(page, extracted, network, data.corpus)
        if automaton is not None:
            report.add_automaton(page, automaton, encoder, data.corpus)

    return Results(metrics, notes, fill_page, growth)


def _as_cells(numbers: np.ndarray, labels: LabelSet) -> list[Any]:
    """Good and bad are 1 and 0, and any other label is its own name."""
    names = [0, 1] if labels.are_good_and_bad else labels.names
    found = ("" if number == NO_LABEL else names[number] for number in numbers)
    return [as_cell(name) if isinstance(name, str) else name for name in found]


def _fit_metrics(network: Network, data: ClassifierData) -> dict[str, float]:
    """Over encodings, as training sees them, and with the weights held still."""
    train, validation = data.labelled(data.train), data.validation
    potentials = network.final_potentials(train.sequences)
    wanted = torch.from_numpy(output_units(train.labels, len(data.corpus.labels)))
    metrics = {
        "train/accuracy": float(np.mean(label_numbers(potentials).numpy() == train.labels)),
        "train/error": squared_error(potentials, wanted).mean().item(),
    }
    if validation.labels:
        verdicts = network_chances(network, data.encoder, validation.encodings).argmax(axis=1)
        metrics["val/balanced_accuracy"] = balanced_accuracy(verdicts, np.array(validation.labels))
    return metrics


def _extraction_figures(
    extracted: Extracted, target: Machine | None
) -> tuple[dict[str, float], list[str]]:
    """The metrics and notes that need no test set."""
    extraction = extracted.extraction
    figures = {
        "automaton/val_fidelity": extraction.fidelity,
        "automaton/mutation_fidelity": extraction.mutation_fidelity,
        "automaton/queries": extraction.queries,
        "gng/units": len(extraction.gas.vectors) if extraction.gas else None,
        "gng/quantization_error": extraction.quantization_error,
    }
    metrics = {name: x for name, x in figures.items() if x is not None and not np.isnan(x)}
    notes = [extraction.verdict]
    if extraction.fidelity is None:
        notes.append(f"The automaton has no validation fidelity: {extraction.why_no_figure}.")
    if extraction.disagreements:
        shortest = _spelled(extraction.disagreements[0])
        notes.append(
            "The automaton is not an exact copy of the network: the shortest string of symbols "
            f"that they are known to judge differently is {shortest}. Such strings are often "
            "unlike the data; fidelity says how often the two agree on strings like it."
        )
    if target is not None and extracted.encoder.kind == "symbols":
        witness = extraction.automaton.counterexample(target)
        metrics["automaton/equivalent"] = int(witness is None)
        if witness is None:
            notes.append("The automaton accepts exactly the target's language.")
        else:
            verdict, shown = "accepts" if target.output(witness) else "rejects", _spelled(witness)
            notes.append(f"The shortest counterexample, which only the target {verdict}: {shown}.")
    return metrics, notes


def _spelled(string: tuple[str, ...]) -> str:
    return repr(" ".join(string)) if string else "the empty string"


def label_metrics(verdicts: np.ndarray, wanted: np.ndarray, labels: LabelSet) -> dict[str, float]:
    """The `test/` figures. The accuracy on a label that the test set lacks is left out."""
    key = "test/{}_accuracy" if labels.are_good_and_bad else _LABEL_ACCURACY + "{}"
    recalls = {
        key.format(labels.titles[number]): float(np.mean(verdicts[wanted == number] == number))
        for number in np.unique(wanted).tolist()
    }
    return {
        "test/accuracy": float(np.mean(verdicts == wanted)),
        "test/majority_accuracy": float(np.bincount(wanted).max() / len(wanted)),
        "test/balanced_accuracy": balanced_accuracy(verdicts, wanted),
        "test/mcc": _correlation(verdicts, wanted),
        **recalls,
    }


def _correlation(verdicts: np.ndarray, wanted: np.ndarray) -> float:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The run itself says when a test set has one label.
        return float(matthews_corrcoef(wanted, verdicts))


def held_out_figures(
    data: ClassifierData, verdicts: np.ndarray
) -> tuple[dict[str, float], list[str]]:
    """The `test/` metrics, and notes on any baseline that the network doesn't beat."""
    wanted = np.array([example.label for example in data.corpus.test], int)
    metrics = label_metrics(verdicts, wanted, data.corpus.labels)
    right = verdicts == wanted
    blocks = inseparable_blocks(data.corpus.test)
    hits, sizes = [right[block].sum() for block in blocks], [*map(len, blocks)]
    metrics |= interval_metrics("test/accuracy", hits, sizes)
    for baseline, theirs in _baseline_verdicts(data).items():
        metrics[f"test/{baseline}_accuracy"] = float(np.mean(theirs == wanted))
        metrics[f"test/{baseline}_mcc"] = _correlation(theirs, wanted)
    metrics |= group_metrics("test/accuracy", [e.report_group for e in data.corpus.test], right)

    majority = metrics["test/majority_accuracy"]
    notes = chance_note(metrics, "test/accuracy", majority, "always giving the commonest label")
    for baseline, name in _BASELINES.items():
        ours, rival = metrics["test/mcc"], metrics.get(f"test/{baseline}_mcc", -1)
        if rival > ours + 0.005:
            notes.append(
                f"{name} does better than the network on this test set: a Matthews correlation of "
                f"{rival:.2f} against {ours:.2f}."
            )
    return metrics, notes


def _baseline_verdicts(data: ClassifierData) -> dict[str, np.ndarray]:
    """On the test sentences: from their words, and from the tags or classes that a network gets.

    The second tells how much of the network's lead is the tagger's.
    """
    corpus, encoder = data.corpus, data.encoder
    words: Any = encoder.words if encoder.kind == "symbols" else str.split

    def as_written(examples: Sequence[Example]) -> Encoded:
        tokens = [tuple(words(example.text)) for example in examples]
        return Encoded(tokens, [example.label for example in examples], [*range(len(examples))])

    parts = {"ngram": [*map(as_written, (corpus.train, corpus.validation, corpus.test))]}
    if encoder.kind in ("tags", "windows"):
        parts["tag_ngram"] = [data.train, data.validation, data.test]
    found = {}
    for name, (train, validation, test) in parts.items():
        verdicts = _bag_of_ngrams(train, validation, test)
        found[name] = verdicts[test.deciding((verdicts == 1) * corpus.labels.favours_second)]
    return found


def _bag_of_ngrams(train: Encoded, validation: Encoded, test: Encoded) -> np.ndarray:
    """The verdicts of a logistic regression on which runs of one to three tokens it sees."""
    order = np.random.default_rng(0).permutation(len(train.labels))[:_MOST_SENTENCES]
    labels = np.array(train.labels, int)[order]
    if len(np.unique(labels)) == 1:
        return np.full(len(test.labels), labels[0])
    bag = CountVectorizer(
        tokenizer=lambda tokens: ["", *tokens, ""],
        token_pattern=None,
        lowercase=False,
        ngram_range=(1, 3),
        binary=True,
    )
    counts = bag.fit_transform([train.encodings[index] for index in order])
    options = {"solver": "liblinear", "class_weight": "balanced", "random_state": 0}
    models = [
        OneVsRestClassifier(LogisticRegression(C=strength, **options)).fit(counts, labels)
        for strength in _STRENGTHS[: None if validation.labels else 1]
    ]
    if validation.labels:
        held, wanted = bag.transform(validation.encodings), np.array(validation.labels)
        models.sort(key=lambda model: -balanced_accuracy(model.predict(held), wanted))
    return models[0].predict(bag.transform(test.encodings))


def _papers_figures(settings: ClassifierSettings, metrics: Mapping[str, float]) -> dict[str, float]:
    """Empty, unless the run follows the paper's recipe, on good and bad sentences."""
    is_papers = settings.data.encoding == "windows" and settings.training.loss == "squared"
    if not is_papers or "data/labels" in metrics:
        return {}
    return published(settings.data.window, settings.extract.max_units, settings.extract.nfa_data)


def summary_of(settings: ClassifierSettings, metrics: Mapping[str, float]) -> Summary:
    """This run beside the paper's figures and the baselines."""
    paper = _papers_figures(settings, metrics)

    def row(label: str, key: str, style: str | None = None) -> list[str]:
        (ours,) = cells(metrics, key, style=style)
        return [label, ours, *cells(paper if ours else {}, key, style=style)]

    bag = max("test/ngram", "test/tag_ngram", key=lambda name: metrics.get(f"{name}_mcc", -2))
    baselines = cells(metrics, "test/majority_accuracy", f"{bag}_accuracy")
    rows: list[Sequence[str]] = [
        row("training accuracy", "train/accuracy"),
        row("training error, E_avg", "train/error", ".5f") if paper else [],
        row("test accuracy", "test/accuracy") + baselines,
        *detail_rows(metrics, "test/accuracy"),
    ]
    if (
        len(of_labels := [key for key in metrics if key.startswith(_LABEL_ACCURACY)])
        <= _LISTED_LABELS
    ):
        rows += [row(f"  labelled {key.removeprefix(_LABEL_ACCURACY)}", key) for key in of_labels]
    if paper:
        seen = ", test set seen" if settings.extract.nfa_data == "all" else ""
        rows += [
            row("  grammatical", "test/grammatical_accuracy"),
            row("  ungrammatical", "test/ungrammatical_accuracy"),
            row("paper's method: states", "nfa/states", ",.0f"),
            row(f"  test accuracy{seen}", "nfa/test_accuracy"),
        ]
    else:
        mcc = row("Matthews correlation", "test/mcc", ".2f")
        rows.append([*mcc, "", *cells(metrics, f"{bag}_mcc", style=".2f")])
    rows += [
        row("automaton.json: states", "automaton/states", ",.0f"),
        row("  test accuracy", "automaton/test_accuracy"),
        row("  fidelity to network", "automaton/test_fidelity"),
    ]
    if "automaton/equivalent" in metrics:
        rows.append(("  exactly the target", "yes" if metrics["automaton/equivalent"] else "no"))
    if "grammar/rules" in metrics:
        rows += [
            row("grammar: rules", "grammar/rules", ",.0f"),
            row("  test accuracy", "grammar/test_accuracy"),
            row("  fidelity to network", "grammar/test_fidelity"),
        ]
    ngrams = "tag n-grams" if "tag" in bag else "n-grams"
    header = (settings.name, "this run", "paper", "majority", ngrams)
    objective = metrics.get("val/balanced_accuracy", metrics["train/accuracy"])
    remarks = ([_TAUGHT] if metrics.get("train/taught") else []) + time_remarks(metrics)
    if paper:
        remarks.append("The paper's figures are from its own corpus, and can't be compared.")
    return Summary(header, rows, remarks, objective)

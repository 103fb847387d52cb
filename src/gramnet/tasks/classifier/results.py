"""Testing a fitted classifier beside its baselines, and the table with which its run ends."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from gramnet.automata.machines import Automaton
from gramnet.extraction.context_free.result import GrammarExtraction
from gramnet.nn.network import Network, score
from gramnet.run.folder import RunFolder
from gramnet.run.results import (
    NO_TEST_SET,
    Results,
    chance_note,
    group_metrics,
    interval_metrics,
    write_table,
)
from gramnet.run.terminal import Summary, cells, detail_rows
from gramnet.run.training.checkpoint_files import Record
from gramnet.tasks.classifier.data import ClassifierData, Encoded, network_scores, sentence_scores
from gramnet.tasks.classifier.equations import squared_error
from gramnet.tasks.classifier.extraction import Extracted, assess
from gramnet.tasks.classifier.familiarity import Familiarity
from gramnet.tasks.classifier.grammar import grammar_blocks, grammar_verdicts
from gramnet.tasks.classifier.labelled import balanced_accuracy, label_metrics
from gramnet.tasks.classifier.paper import papers_automaton, published
from gramnet.tasks.classifier.report import ClassifierReport, write_classifier_report
from gramnet.tasks.classifier.settings import ClassifierSettings
from gramnet.text.encoders import DiscreteEncoder
from gramnet.text.examples import Example, inseparable_blocks

_TAUGHT = (
    "The network also learned from an automaton that state merging found in the training set, "
    "which did at least as well on validation. training.teacher=false leaves it to itself."
)
_BASELINES = {"ngram": "A bag of n-grams", "tag_ngram": "A bag of the tags' n-grams"}
_MOST_SENTENCES = 20_000  # that the n-grams are fitted to
_STRENGTHS = (1.0, 0.1, 10.0)  # scikit-learn's C; without validation data, the first


def results_of(
    network: Network,
    automaton: Automaton | None,
    extracted: Extracted | None,
    grammar: GrammarExtraction | None,
    familiarity: Familiarity,
    data: ClassifierData,
    record: Record,
    folder: RunFolder,
) -> Results:
    settings, test = data.settings, data.corpus.test
    texts, labels = [e.text for e in test], np.array([e.label for e in test], bool)
    scores = sentence_scores(network, data.encoder, data.test)
    columns: dict[str, Any] = {
        "label": labels.astype(int),
        "prediction": (scores > 0.5).astype(int),
        "score": [f"{each:.6f}" for each in scores],
    }
    metrics = data.counts | _fit_metrics(network, data)
    notes, view, growth = [_TAUGHT] * record.best_is_taught, None, []
    familiarity.store(folder)
    if test:
        figures, remarks = held_out_figures(data, scores > 0.5)
        doubts = familiarity.doubts(network, data.encoder, texts)
        metrics |= figures | {"test/unfamiliar": float(np.mean(list(map(bool, doubts))))}
    notes += remarks if test else [NO_TEST_SET]
    if settings.training.teacher:
        metrics["train/taught"] = int(record.best_is_taught)
    if settings.extract.enabled and isinstance(data.encoder, DiscreteEncoder):
        metrics |= papers_automaton(network, data, folder.path)
        if settings.extract.nfa_data == "all":
            notes.append("The paper's automaton (nfa/) is from all data: it has seen the test set.")
    if automaton is not None:
        folder.store_automaton(automaton)
        metrics["automaton/states"] = len(automaton)
    if extracted is not None:
        found = assess(extracted, network, data, scores > 0.5)
        metrics |= found.metrics
        notes, view, columns["automaton"] = notes + found.notes, found.view, found.accepted * 1
        growth = [
            (step, {"gng_growth/units": units, "gng_growth/error": error})
            for step, units, error in extracted.extraction.growth
        ]
    if grammar is not None:
        grammar.save(folder.path / "grammar.cfg")
        metrics["grammar/rules"], notes = len(grammar.rules.rules), notes + grammar.summary
        if test:
            derived = grammar_verdicts(grammar, test, data)
            metrics["grammar/test_accuracy"] = float(np.mean(derived == labels))
            metrics["grammar/test_fidelity"] = float(np.mean(derived == (scores > 0.5)))
            columns["grammar"] = derived * 1
    write_table(folder.path / "predictions.tsv", texts, columns)

    def report(all_notes: list[str]) -> None:
        title, values = f"{settings.name}, seed {settings.seed}", settings.model_dump(mode="json")
        shown = (record.curves, texts, labels, scores, values, view, _papers_figures(settings))
        blocks = grammar_blocks(grammar, network, automaton, data) if grammar else []
        contents = ClassifierReport(title, metrics, all_notes, *shown, blocks)
        write_classifier_report(contents, folder.path)

    return Results(metrics, notes, report, growth)


def _fit_metrics(network: Network, data: ClassifierData) -> dict[str, float]:
    """Over encodings, as training sees them, and with the weights held still."""
    train = data.labelled(data.train)
    potentials = network.final_potentials(train.sequences)
    metrics = {
        "train/accuracy": float(np.mean((score(potentials).numpy() > 0.5) == train.labels)),
        "train/error": squared_error(potentials, torch.from_numpy(train.labels)).mean().item(),
    }
    if data.validation.labels:
        verdicts = network_scores(network, data.encoder, data.validation.encodings) > 0.5
        labels = np.array(data.validation.labels)
        metrics["val/balanced_accuracy"] = balanced_accuracy(verdicts, labels)
    return metrics


def held_out_figures(
    data: ClassifierData, verdicts: np.ndarray
) -> tuple[dict[str, float], list[str]]:
    """The `test/` metrics, and notes on any baseline that the network doesn't beat."""
    labels = np.array([example.label for example in data.corpus.test])
    metrics = label_metrics(verdicts, labels)
    right = verdicts == labels
    blocks = inseparable_blocks(data.corpus.test)
    hits, sizes = [right[block].sum() for block in blocks], [*map(len, blocks)]
    metrics |= interval_metrics("test/accuracy", hits, sizes)
    for baseline, theirs in _baseline_verdicts(data).items():
        plain = label_metrics(theirs, labels)
        metrics |= {f"test/{baseline}_{key}": plain[f"test/{key}"] for key in ("accuracy", "mcc")}
    metrics |= group_metrics("test/accuracy", [e.category for e in data.corpus.test], right)

    majority = metrics["test/majority_accuracy"]
    notes = chance_note(metrics, "test/accuracy", majority, "always giving the commoner label")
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
    corpus, by_characters = data.corpus, data.settings.data.by_characters

    def as_written(examples: Sequence[Example]) -> Encoded:
        words = (example.text.split() for example in examples)
        tokens = [tuple("".join(each) if by_characters else each) for each in words]
        return Encoded(tokens, [example.label for example in examples], [*range(len(examples))])

    found = {
        "ngram": _bag_of_ngrams(*map(as_written, (corpus.train, corpus.validation, corpus.test)))
    }
    if data.encoder.kind in ("tags", "windows"):
        found["tag_ngram"] = _bag_of_ngrams(data.train, data.validation, data.test)
    return found


def _bag_of_ngrams(train: Encoded, validation: Encoded, test: Encoded) -> np.ndarray:
    """The verdicts of a logistic regression on which runs of one to three tokens it sees."""
    order = np.random.default_rng(0).permutation(len(train.labels))[:_MOST_SENTENCES]
    labels = np.array(train.labels)[order]
    if labels.all() or not labels.any():
        return test.by_sentence(np.full(len(test.labels), labels[0]))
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
        LogisticRegression(C=strength, **options).fit(counts, labels)
        for strength in _STRENGTHS[: None if validation.labels else 1]
    ]
    if validation.labels:
        held, wanted = bag.transform(validation.encodings), np.array(validation.labels)
        models.sort(key=lambda model: -balanced_accuracy(model.predict(held), wanted))
    return test.by_sentence(models[0].predict(bag.transform(test.encodings)))


def _papers_figures(settings: ClassifierSettings) -> dict[str, float]:
    """Empty, unless the run follows the paper's recipe."""
    if settings.data.encoding != "windows" or settings.training.loss != "squared":
        return {}
    return published(settings.data.window, settings.extract.max_units, settings.extract.nfa_data)


def summary_of(settings: ClassifierSettings, metrics: Mapping[str, float]) -> Summary:
    """This run beside the paper's figures and the baselines."""
    paper = _papers_figures(settings)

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
    if paper:
        seen = ", test set seen" * (settings.extract.nfa_data == "all")
        rows += [
            row("  grammatical", "test/grammatical_accuracy"),
            row("  ungrammatical", "test/ungrammatical_accuracy"),
            row("paper's automaton: states", "nfa/states", ",.0f"),
            row(f"  test accuracy{seen}", "nfa/test_accuracy"),
        ]
    else:
        mcc = row("Matthews correlation", "test/mcc", ".2f")
        rows.append([*mcc, "", *cells(metrics, f"{bag}_mcc", style=".2f")])
    rows += [
        row("our automaton: states", "automaton/states", ",.0f"),
        row("  test accuracy", "automaton/test_accuracy"),
        row("  fidelity to the network", "automaton/test_fidelity"),
    ]
    if "automaton/equivalent" in metrics:
        rows.append(("  exactly the target", "yes" if metrics["automaton/equivalent"] else "no"))
    if "grammar/rules" in metrics:
        rows += [
            row("grammar: rules", "grammar/rules", ",.0f"),
            row("  test accuracy", "grammar/test_accuracy"),
            row("  fidelity to the network", "grammar/test_fidelity"),
        ]
    header = (settings.name, "this run", "the paper", "majority", "n-grams")
    objective = metrics.get("val/balanced_accuracy", metrics["train/accuracy"])
    return Summary(header, rows, [_TAUGHT] * bool(metrics.get("train/taught")), objective)

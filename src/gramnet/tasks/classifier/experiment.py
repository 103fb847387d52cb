"""The experiments that train a classifier and extract its automata."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gramnet.run.job import Job
from gramnet.run.terminal import print_closing_table
from gramnet.tasks.classifier.corpus import load_corpus, read_file
from gramnet.tasks.classifier.data import ClassifierData, prepare
from gramnet.tasks.classifier.estimator import Classifier
from gramnet.tasks.classifier.files import stored_corpus, stored_encoder
from gramnet.tasks.classifier.settings import ClassifierSettings

_ROWS = {
    "train/accuracy": ("training accuracy", "{share}"),
    "train/error": ("training error (E_avg)", "{:.5f}"),
    "val/balanced_accuracy": ("validation balanced accuracy", "{share}"),
    "test/accuracy": ("test accuracy", "{share}"),
    "test/grammatical_accuracy": ("  on grammatical sentences", "{share}"),
    "test/ungrammatical_accuracy": ("  on ungrammatical sentences", "{share}"),
    "test/mcc": ("  Matthews correlation", "{:.2f}"),
    "test/unfamiliar": ("  flagged as unfamiliar", "{share}"),
    "test/majority_accuracy": ("majority baseline", "{share}"),
    "test/ngram_accuracy": ("bag of n-grams baseline", "{share}"),
    "test/ngram_mcc": ("  Matthews correlation", "{:.2f}"),
    "test/tag_ngram_accuracy": ("the same over the tags", "{share}"),
    "test/tag_ngram_mcc": ("  Matthews correlation", "{:.2f}"),
    "nfa/states": ("Roa and Nino's automaton: states", "{:,.0f}"),
    "nfa/train_accuracy": ("  training accuracy", "{share}"),
    "nfa/test_accuracy": ("  test accuracy", "{share}"),
    "automaton/states": ("exported automaton: states", "{:,.0f}"),
    "automaton/test_accuracy": ("  test accuracy", "{share}"),
    "automaton/test_mcc": ("  Matthews correlation", "{:.2f}"),
    "automaton/test_fidelity": ("  test fidelity to the network", "{share}"),
    "automaton/mutation_fidelity": ("  fidelity on mutated strings", "{share}"),
    "time/train_s": ("training time", "{:.1f} s"),
    "time/extract_s": ("extraction time", "{:.1f} s"),
}
_SEEN = {"nfa/test_accuracy": ("  test accuracy (test set seen)", "{share}")}


def run(config: dict[str, Any], path: Path) -> float:
    job = Job(Classifier, config, path)
    metrics = job.run(_data, _extract)
    rows = _ROWS | _SEEN if metrics.get("nfa/saw_test_set") else _ROWS
    print_closing_table(job.settings.name, rows, metrics, path)
    return metrics.get("val/balanced_accuracy", metrics["train/accuracy"])


def _extract(model: Classifier, settings: ClassifierSettings) -> bool:
    extract = settings.extract
    return extract.enabled and extract.dfa and model.extract(**extract.keywords).interrupted


def _data(job: Job) -> ClassifierData:
    settings, data = job.settings, job.settings.data
    if job.earlier is None:
        return prepare(settings, load_corpus(data, settings.seed))
    corpus = stored_corpus(job.earlier)
    if job.has_new_test_set:
        test, how = read_file(data.test, data)
        corpus = replace(corpus, test=test, readings=how)
    encoder = stored_encoder(job.earlier, data.cache, settings.torch_device().type)
    return prepare(settings, corpus, encoder)

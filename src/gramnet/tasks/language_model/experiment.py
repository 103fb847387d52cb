"""The experiment that trains a language model and extracts its probabilistic automaton."""

from pathlib import Path
from typing import Any

from gramnet.run.job import Job
from gramnet.run.terminal import print_closing_table
from gramnet.tasks.language_model.data import LanguageData
from gramnet.tasks.language_model.estimator import LanguageModel
from gramnet.tasks.language_model.files import stored_texts
from gramnet.tasks.language_model.settings import LanguageSettings
from gramnet.tasks.language_model.texts import load_texts

_ROWS = {
    "val/perplexity": ("validation perplexity", "{:,.3f}"),
    "test/perplexity": ("test perplexity", "{:,.3f}"),
    "test/trigram_perplexity": ("  a trigram's", "{:,.3f}"),
    "automaton/test_perplexity": ("  the automaton's", "{:,.3f}"),
    "test/pair_accuracy": ("pairs whose good sentence is likelier", "{share}"),
    "test/trigram_pair_accuracy": ("  by a trigram", "{share}"),
    "automaton/test_pair_accuracy": ("  by the automaton", "{share}"),
    "automaton/states": ("the automaton's states", "{:,.0f}"),
    "time/train_s": ("training time", "{:.1f} s"),
    "time/extract_s": ("extraction time", "{:.1f} s"),
}


def run(config: dict[str, Any], path: Path) -> float:
    job = Job(LanguageModel, config, path)
    metrics = job.run(_data, _extract)
    print_closing_table(job.settings.name, _ROWS, metrics, path)
    return -metrics["val/perplexity"]  # A search maximises it.


def _extract(model: LanguageModel, settings: LanguageSettings) -> bool:
    extract = settings.extract
    return extract.enabled and model.extract(**extract.keywords).interrupted


def _data(job: Job) -> LanguageData:
    settings = job.settings
    if job.earlier is None:
        return LanguageData.of(settings, load_texts(settings.data, settings.seed))
    texts, encoder = stored_texts(job.earlier)
    texts = texts.tested_on(settings.data) if job.has_new_test_set else texts
    return LanguageData(settings, texts, encoder)

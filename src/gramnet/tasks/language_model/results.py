"""Testing a fitted language model beside a trigram, and writing its run's results."""

import numpy as np
from lightning.pytorch.loggers import TensorBoardLogger

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.extraction.probabilistic import ProbabilisticExtraction
from gramnet.nn.language_network import LanguageNetwork, log_probabilities, perplexity
from gramnet.run.finishing import finish_run
from gramnet.run.folder import RunFolder
from gramnet.run.predictions import as_cell, write_table
from gramnet.run.training.supervisor import Record
from gramnet.run.uncertainty import beside_chance, group_metrics, interval_metrics
from gramnet.tasks.language_model.data import LanguageData
from gramnet.tasks.language_model.report import LanguageReport, write_language_report
from gramnet.tasks.language_model.trigram import Trigram
from gramnet.tasks.language_model.vocabulary import word_surprisals

_EXAMPLES = 8
_TIE = 1e-4  # nats; less is rounding
_PAIRS = "test/pair_accuracy"
_KEYS = {"network": "{}/{}", "trigram": "{}/trigram_{}", "automaton": "automaton/{}_{}"}


def write_results(
    network: LanguageNetwork,
    automaton: ProbabilisticAutomaton | None,
    extracted: tuple[ProbabilisticExtraction, float] | None,
    data: LanguageData,
    record: Record,
    folder: RunFolder,
    board: TensorBoardLogger,
) -> list[str]:
    """Return the notes that the report adds to the data's."""
    settings, texts, symbols = data.settings, data.texts, len(data.encoder.alphabet)
    metrics: dict[str, float] = {"data/symbols": symbols}
    metrics["time/train_s"] = 0.0 if settings.from_run else record.seconds
    notes, models = [], {"network": network.surprisals}
    train = data.strings(texts.train)
    try:
        models["trigram"] = Trigram(train, symbols).surprisals
    except ValueError as error:  # NLTK limits how many n-grams it counts.
        notes.append(f"There is no trigram to compare with. NLTK says: {error}")
    if automaton is not None:
        folder.store_automaton(automaton)
        models["automaton"], metrics["automaton/states"] = automaton._surprisals, len(automaton)
    if extracted is not None:
        metrics["time/extract_s"] = extracted[1]
        notes.append(f"Extraction stopped: {extracted[0].stop_reason}.")
    if texts.test:
        metrics["data/test_overlap"] = data.overlap
        metrics["test/unknown_share"] = data.unknown_share(texts.test)
    else:
        notes.append("There is no test set: gramnet train from_run=RUN data.test=FILE adds one.")

    columns: dict[str, list[str]] = {}
    of_bad = {"bad_sentence": [as_cell(bad) for _, bad in texts.pairs]} if texts.pairs else {}
    validation, test = data.strings(texts.validation), data.strings(texts.test)
    bad_texts, alphabet = [bad for _, bad in texts.pairs], data.encoder.alphabet
    for name, model in models.items():
        key, column = _KEYS[name].format, "log_probability" if name == "network" else name
        metrics[key("val", "perplexity")] = perplexity(model(validation))
        found = model(test)
        logs = log_probabilities(word_surprisals(found, data.encodings(texts.test), alphabet))
        columns[column] = [f"{x:.6f}" for x in logs]
        if texts.test:
            metrics[key("test", "perplexity")] = perplexity(found)
        if texts.pairs:
            bad = model(data.strings(bad_texts))
            bad_logs = log_probabilities(word_surprisals(bad, data.encodings(bad_texts), alphabet))
            of_bad[f"bad_{column}"] = [f"{x:.6f}" for x in bad_logs]
            leads = logs - bad_logs  # The test sentences are the pairs' good ones.
            metrics[key("test", "pair_accuracy")] = float(np.mean(leads > _TIE))
            metrics[key("test", "pair_ties")] = float(np.mean(abs(leads) <= _TIE))
            if name == "network":
                metrics |= interval_metrics(_PAIRS, leads > _TIE, 1)
                notes += beside_chance(metrics, _PAIRS, 0.5, "guessing")
                if texts.categories:
                    metrics |= group_metrics(_PAIRS, texts.categories, leads > _TIE)
    if texts.pairs:
        # Such a pair tests the vocabulary, and says little about the grammar.
        unknown = [
            [string.count(symbols - 1) for string in side.tuples()]
            for side in (test, data.strings(bad_texts))
        ]
        if uneven := float(np.mean(np.not_equal(*unknown))):
            notes.append(
                f"In {uneven:.1%} of the pairs one sentence has more unknown words than the other, "
                "which counts against it."
            )
    if ties := metrics.get("test/pair_ties"):
        notes.append(
            f"In {ties:.1%} of the pairs the network finds both sentences equally likely, as when "
            "they differ only in unknown words. A tie does not count as right. Are the pairs cased "
            "and spaced as the training sentences are?"
        )

    write_table(folder.path / "predictions.tsv", texts.test, columns | of_bad)
    shown = list(dict.fromkeys(texts.test or texts.validation))[:_EXAMPLES]
    report = LanguageReport(
        f"{settings.name}, seed {settings.seed}",
        metrics,
        data.notes + notes,
        record.curves,
        settings.model_dump(mode="json"),
        data.encoder,
        list(zip(shown, data.encodings(shown), strict=True)),
        automaton,
        extracted[0].tradeoff if extracted else [],
    )
    figures = write_language_report(report, folder.path)
    finish_run(board, settings, metrics, figures, record.last_epoch + 1)
    return notes

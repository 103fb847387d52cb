"""Testing a fitted classifier, and writing its run's results."""

import numpy as np
import torch
from lightning.pytorch.loggers import TensorBoardLogger

from gramnet.automata.dfa import Automaton
from gramnet.nn.network import Network, score
from gramnet.run.finishing import finish_run
from gramnet.run.folder import RunFolder
from gramnet.run.predictions import write_predictions
from gramnet.run.training.supervisor import Record
from gramnet.tasks.classifier.bag_of_ngrams import baseline_verdicts
from gramnet.tasks.classifier.bptt import squared_error
from gramnet.tasks.classifier.data import ClassifierData
from gramnet.tasks.classifier.encoded import DiscreteEncoder, network_scores, sentence_scores
from gramnet.tasks.classifier.extraction import Extracted, assess
from gramnet.tasks.classifier.familiarity import Familiarity
from gramnet.tasks.classifier.files import store_familiarity
from gramnet.tasks.classifier.held_out_figures import held_out_figures
from gramnet.tasks.classifier.label_metrics import balanced_accuracy
from gramnet.tasks.classifier.papers_automaton import papers_automaton
from gramnet.tasks.classifier.report import ClassifierReport, write_classifier_report

_TAUGHT = (
    "The network also learned from an automaton that state merging found in the training set, "
    "which did at least as well on validation. training.teacher=false leaves it to itself."
)


@torch.no_grad()
def write_results(
    network: Network,
    automaton: Automaton | None,
    extracted: Extracted | None,
    familiarity: Familiarity,
    data: ClassifierData,
    record: Record,
    folder: RunFolder,
    board: TensorBoardLogger,
) -> list[str]:
    """Return the notes that the report adds to the data's."""
    settings, test = data.settings, data.corpus.test
    labels = np.array([example.label for example in test], bool)
    scores = sentence_scores(network, data.encoder, data.test)
    metrics = data.counts | _fit_metrics(network, data)
    metrics["time/train_s"] = 0.0 if settings.from_run else record.seconds
    notes, view, accepted = [_TAUGHT] * record.best_is_taught, None, None
    store_familiarity(folder, familiarity)
    if test:
        tested, verdict = held_out_figures(data.corpus, scores > 0.5, baseline_verdicts(data))
        doubts = familiarity.doubts(network, data.encoder, [example.text for example in test])
        metrics |= tested | {"test/unfamiliar": float(np.mean(list(map(bool, doubts))))}
        notes += verdict
    else:
        notes.append("There is no test set: gramnet train from_run=RUN data.test=FILE adds one.")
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
        notes, view, accepted = notes + found.notes, found.view, found.accepted
        for step, units, error in extracted.extraction.growth:
            board.log_metrics({"gng_growth/units": units, "gng_growth/error": error}, step)

    write_predictions(folder.path / "predictions.tsv", test, scores, accepted)
    report = ClassifierReport(
        f"{settings.name}, seed {settings.seed}",
        metrics,
        data.notes + notes,
        record.curves,
        [example.text for example in test],
        labels,
        scores,
        settings.model_dump(mode="json"),
        view,
    )
    figures = write_classifier_report(report, folder.path) if settings.report else {}
    finish_run(board, settings, metrics, figures, record.last_epoch + 1)
    return notes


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

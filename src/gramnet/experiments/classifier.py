"""Train a classifier, extract its automata, and write the run's results."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch.loggers import TensorBoardLogger

from gramnet.encoding.encoded import network_scores
from gramnet.experiments.classifier_settings import ClassifierSettings
from gramnet.experiments.evaluation import label_metrics, write_predictions
from gramnet.experiments.extracting import export_automaton
from gramnet.experiments.launch import given_keys
from gramnet.experiments.papers_automaton import papers_automaton
from gramnet.experiments.preparation import Prepared, prepare
from gramnet.experiments.settings import checked
from gramnet.experiments.terminal import print_closing_table, print_notes
from gramnet.experiments.training import train
from gramnet.networks.classifier import Network, score
from gramnet.report.classifier import ClassifierReport, write_classifier_report
from gramnet.runs.corpus import Corpus, load_corpus
from gramnet.runs.folder import RunFolder
from gramnet.runs.reuse import inherit
from gramnet.runs.tensorboard import open_board, publish_metrics
from gramnet.training.bptt import squared_error
from gramnet.training.supervisor import balanced_accuracy

_SMALL_UNITS = 128


def run(config: dict[str, Any], path: Path) -> float:
    folder = RunFolder(path)
    if config["resume"] is None and config["from_run"] is None:
        settings, earlier, encoder = checked(ClassifierSettings, config), folder, None
        corpus = load_corpus(settings.data, settings.seed)
    else:
        earlier, settings, encoder, corpus = inherit(config, given_keys())
    settings.torch_device()  # Refuses a device that isn't there.
    if folder.is_finished:
        print(f"{path} is already finished; nothing was changed.", file=sys.stderr)
        metrics = folder.metrics()
    else:
        data = prepare(settings, corpus, encoder)
        print_notes(data.notes)
        folder.copy_checkpoints_from(earlier)
        folder.begin(settings, data.encoder, corpus)
        board = open_board(path)
        try:
            with _threads_for(settings):
                if not (folder.checkpoints / "best.ckpt").exists():
                    train(settings, data.encoder, data.train, data.validation, folder, board)
                metrics = _finish(settings, corpus, data, folder, board)
        except KeyboardInterrupt:
            print(
                f"Interrupted. To finish the run: resume={shlex.quote(str(path))}", file=sys.stderr
            )
            raise
        finally:
            board.experiment.close()
    print_closing_table(settings.name, metrics, path)
    return metrics.get("val/balanced_accuracy", metrics["train/accuracy"])


@contextmanager
def _threads_for(settings: ClassifierSettings) -> Iterator[None]:
    """A small network runs on one thread: more gain nothing, and would change its rounding."""
    before = torch.get_num_threads()
    if settings.model.units <= _SMALL_UNITS and settings.data.encoding != "pretrained":
        torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@torch.no_grad()
def _finish(
    settings: ClassifierSettings,
    corpus: Corpus,
    data: Prepared,
    folder: RunFolder,
    board: TensorBoardLogger,
) -> dict[str, float]:
    network, record = folder.trained()
    network.to(settings.torch_device())
    labels = np.array([example.label for example in corpus.test])
    scores = data.test.by_sentence(network_scores(network, data.encoder, data.test))
    metrics = data.counts | _fit_metrics(network, data) | label_metrics(scores > 0.5, labels)
    metrics["time/train_s"] = 0.0 if settings.from_run else record["seconds"]
    notes, view, accepted = [], None, None
    if settings.training.teacher:
        metrics["train/taught"] = int(record["best_is_taught"])
    if record["best_is_taught"]:
        notes.append(
            "The network also learned from an automaton that state merging found in the training "
            "set, which did at least as well on validation. "
            "training.teacher=false leaves it to itself."
        )
    if settings.extract.enabled:
        metrics |= papers_automaton(settings, network, data, folder.path)
        if settings.extract.nfa_data == "all":
            notes.append("The paper's automaton (nfa/) is from all data: it has seen the test set.")
    if settings.extract.enabled and settings.extract.dfa:
        found = export_automaton(settings, network, data, scores > 0.5, corpus.target, folder.path)
        metrics |= found.metrics
        notes, view, accepted = notes + found.notes, found.view, found.accepted
        for step, units, error in found.extraction.growth:
            board.log_metrics({"gng_growth/units": units, "gng_growth/error": error}, step)
    print_notes(notes)

    write_predictions(folder.path / "predictions.tsv", corpus.test, scores, accepted)
    report = ClassifierReport(
        f"{settings.name}, seed {settings.seed}",
        metrics,
        data.notes + notes,
        record["curves"],
        [example.text for example in corpus.test],
        labels,
        scores,
        settings.model_dump(mode="json"),
        view,
    )
    last_epoch = record["curves"]["train/error"][-1][0]
    for name, figure in write_classifier_report(report, folder.path).items():
        board.experiment.add_figure(name, figure, last_epoch, close=False)
    publish_metrics(board, settings, metrics, last_epoch + 1)
    return metrics


def _fit_metrics(network: Network, data: Prepared) -> dict[str, float]:
    """Over encodings, as training sees them, and with the weights held still."""
    sequences = data.encoder.sequences(data.train.encodings, data.train.labels)
    potentials = network.final_potentials(sequences)
    metrics = {
        "train/accuracy": float(np.mean((score(potentials).numpy() > 0.5) == sequences.labels)),
        "train/error": squared_error(potentials, torch.from_numpy(sequences.labels)).mean().item(),
    }
    if data.validation.labels:
        verdicts = network_scores(network, data.encoder, data.validation) > 0.5
        labels = np.array(data.validation.labels)
        metrics["val/balanced_accuracy"] = balanced_accuracy(verdicts, labels)
    return metrics

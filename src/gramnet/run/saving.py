"""Writing a fitted estimator's run. `model` is an `Estimator`, whose private hooks these use."""

from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch.loggers import TensorBoardLogger

from gramnet.errors import InputError
from gramnet.extraction.budget import Stop
from gramnet.run.folder import AUTOMATON_KEYS, RunFolder, digest_of
from gramnet.run.report.board import finish_run, writing_board
from gramnet.run.report.page import Page
from gramnet.run.results import Results
from gramnet.run.terminal import RAN_OUT
from gramnet.run.training.checkpoint_files import best_of, is_same, restored, write_checkpoint
from gramnet.sections import checked


def save_run(model: Any, path: Path, report: bool) -> None:
    data = model._fitted_data
    if model._changed_weights() and getattr(model, "automaton_", None) is not None:
        raise InputError(
            "network_ has changed since automaton_ was read off it: call extract() again, or "
            "set automaton_ to None"
        )
    model._take_changed_weights()
    _refuse_what_cannot_open(model)
    with RunFolder(path).all_or_nothing() as run:
        data.store(run)
        inputs = model._input_digests  # A loaded run's, so that `gather` knows a copy as one.
        inputs = {"sentences": digest_of(data.content)} if inputs is None else inputs
        run.store_input_digests(inputs | _edits_digest(model))
        write_checkpoint(model._last, run.checkpoints / "last.ckpt")
        write_checkpoint(model._best, run.checkpoints / "best.ckpt")
        with writing_board(run.path) as board:
            for name, points in model.curves_.items():
                for epoch, value in points:
                    board.log_metrics({name: value}, epoch)
            write_results(model, run, board, report)


def write_results(
    model: Any, folder: RunFolder, board: TensorBoardLogger, report: bool
) -> list[str]:
    """Test, report, and write `metrics.json`. Return the notes on the results."""
    data, settings, record = model._data, model._data.settings, model._record
    with model._computing(), torch.no_grad():
        results = model._results(folder)
        results.metrics["time/train_s"] = 0.0 if settings.from_run else record.seconds
        _store_findings(model, folder, results)
        for step, figures in results.curves:
            board.log_metrics(figures, step)
        if report:
            title = f"{settings.name}, seed {settings.seed}"
            values = settings.model_dump(mode="json")
            page = Page(title, results.metrics, values, data.notes + results.notes)
            results.fill_page(page)
            page.write(folder.path)
    finish_run(board, settings, results.metrics, step=record.last_epoch + 1)
    model.metrics_, model._measured_automaton = folder.metrics(), getattr(model, "automaton_", None)
    return results.notes


def _store_findings(model: Any, folder: RunFolder, results: Results) -> None:
    """Write any automaton and grammar that were read off the network, with their figures.

    Of a loaded run's, the figures that can't be measured again are carried over.
    """

    def carry_over(prefixes: str | tuple[str, ...]) -> None:
        for name, value in model.metrics_.items():
            if name.startswith(prefixes):
                results.metrics.setdefault(name, value)

    if (automaton := getattr(model, "automaton_", None)) is not None:
        folder.store_automaton(automaton)
        results.metrics["automaton/states"] = len(automaton)
        if automaton is model._measured_automaton:
            carry_over(AUTOMATON_KEYS)
    if (extracted := model._origin_of_automaton) is not None:
        stop = extracted.extraction.stop_reason
        results.metrics["time/extract_s"] = extracted.seconds
        if stop is Stop.SECONDS:
            results.metrics[RAN_OUT] = 1
        results.notes.append(f"Extraction stopped: {stop}.")
    if (grammar := model._found_grammar) is not None:
        grammar.save(folder.grammar)
        results.metrics["grammar/rules"] = len(grammar.rules.rules)
        results.notes.extend(grammar.summary)
    elif model._stored_grammar:
        folder.grammar.write_bytes(model._stored_grammar)
        carry_over("grammar/")


def _edits_digest(model: Any) -> dict[str, str]:
    """`gather` then keeps a network that was changed apart from the one that was trained."""
    trained, now = best_of(model._last)["state_dict"], model._best["state_dict"]
    edits = [
        (k, v.tolist()) for k, v in now.items() if torch.is_tensor(v) and not is_same(v, trained[k])
    ]
    return {"edits": digest_of(edits)} if edits else {}


def _refuse_what_cannot_open(model: Any) -> None:
    """Make the network as `load` will, from stored settings, and compare its answers."""
    settings, reopened = model._data.settings, copy(model)
    try:
        stored = checked(type(settings), settings.model_dump(mode="json"))
        network = restored(lambda: model._new_network(stored), model._best)
        reopened.network_ = network.to(settings.torch_device())
        with model._computing(), torch.no_grad():
            if not np.allclose(reopened._sample_answers(), model._sample_answers(), atol=1e-4):
                raise InputError("its network would give other answers")
    except InputError as error:
        raise InputError(
            f"nothing was saved, since the run could never be opened as it is ({error}). A run "
            "stores the weights, and names a cell that is a class at the top of a module, with "
            "settings that are numbers, text, lists, or named classes and functions. Other "
            "changes to network_ are lost. To keep it all, use torch.save(model.network_, FILE)"
        ) from error

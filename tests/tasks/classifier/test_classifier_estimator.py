"""`gramnet.Classifier`, as a notebook uses it."""

import json
import logging
import os
import pickle
import random
import signal
import sys
import threading
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from lightning import Callback
from lightning.pytorch.callbacks import (
    EarlyStopping,
    GradientAccumulationScheduler,
    LambdaCallback,
    ModelCheckpoint,
)
from lightning.pytorch.loggers import TensorBoardLogger
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

import gramnet
from gramnet import Checkpoints, Classifier, InputError
from gramnet.cli import main
from gramnet.text.toy_corpora import standin

STRINGS = [" ".join(s) for length in range(8) for s in product("ab", repeat=length)]
LABELS = ["b b" not in string for string in STRINGS]
QUICK = {"recipe": "tomita", "units": 8, "epochs": 3}
ENGLISH = [e.text for e in standin()[0][::4]], [e.label for e in standin()[0][::4]]


def weights(model):
    return model.network_.state_dict()


@pytest.fixture(scope="module")
def fitted():
    labels = np.where(LABELS, "acceptable", "unacceptable")
    return Classifier("tomita", epochs=100, learning_rate=0.02).fit(STRINGS, labels)


def test_it_answers_in_the_callers_labels(fitted):
    assert fitted.classes_.tolist() == ["acceptable", "unacceptable"]
    assert fitted.predict(["a b a", ("a", "b", "b")]).tolist() == ["acceptable", "unacceptable"]
    chances = fitted.predict_proba(STRINGS)
    assert (fitted.classes_[chances.argmax(axis=1)] == fitted.predict(STRINGS)).all()
    assert chances.sum(axis=1) == pytest.approx(1)
    assert fitted.score(STRINGS, LABELS) == 1 and fitted.score(["b b", "a"], [1, 1]) == 0.5
    assert fitted.predict([]).shape == (0,) and fitted.predict_proba([]).shape == (0, 2)


def test_states_are_those_of_each_prefix(fitted):
    states = fitted.states("a b b")
    assert states.shape == (3, 32) and fitted.states("").shape == (0, 32)
    good = fitted.network_.readout(torch.tensor(states)).softmax(1)[:, 0].detach()
    assert fitted.predict_proba(["a", "a b", "a b b"])[:, 0] == pytest.approx(good, abs=1e-6)


def test_a_saved_estimator_is_a_run(fitted, tmp_path, capsys):
    model = pickle.loads(pickle.dumps(fitted))
    found = model.extract(max_units=20)
    assert (
        found.automaton.counterexample(
            gramnet.Automaton("ab", [[0, 1], [0, 2], [2, 2]], [True, True, False])
        )
        is None
    )
    model.save(run := tmp_path / "run")
    with pytest.raises(InputError, match="already holds a run"):
        model.save(run)

    assert gramnet.load_run(run).automaton == found.automaton
    scores = [judgement.score for judgement in gramnet.load_run(run).classify(STRINGS)]
    assert scores == pytest.approx(fitted.predict_proba(STRINGS)[:, 0], abs=1e-6)
    loaded = Classifier.load(run)
    assert (loaded.predict(STRINGS) == fitted.predict(STRINGS)).all()
    assert loaded.automaton_ == model.automaton_ == found.automaton and fitted.automaton_ is None
    assert loaded.metrics_ == model.metrics_ == gramnet.load_run(run).metrics
    loaded.save(tmp_path / "twice", report=False)
    assert gramnet.load_run(tmp_path / "twice").automaton == found.automaton
    assert clone(loaded).get_params()["learning_rate"] == 0.02
    assert main(["classify", str(run), "a b b", "--with", "automaton", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["grammatical"] is False

    (tmp_path / "new.csv").write_text("sentence,label\na b a b a b a b a,1\na a a a a a a b b,0\n")
    again = [
        f"from_run={run}",
        f"data.test={tmp_path / 'new.csv'}",
        "extract.max_units=20",
        "report=false",
    ]
    assert main(["train", *again, f"hydra.run.dir={tmp_path / 'again'}"]) == 0
    assert gramnet.load_run(tmp_path / "again").metrics["automaton/test_accuracy"] == 1
    assert main(["gather", str(run)]) == 0


@pytest.mark.parametrize("recipe", ["window2", "sentences"])
def test_it_trains_the_network_that_the_command_does(recipe, tmp_path):
    pd.DataFrame({"text": ENGLISH[0], "label": ENGLISH[1]}).to_csv(path := tmp_path / "a.csv")
    keys = [f"data.train={path}", f"data.test={path}", "training.epochs=4", "extract.enabled=false"]
    keys += [
        f"experiment={recipe}",
        "seed=3",
        "report=false",
        "device=cpu",
        f"hydra.run.dir={tmp_path / 'run'}",
    ]
    assert main(["train", *keys]) == 0
    table = pd.read_csv(path)
    model = Classifier(recipe, seed=3, epochs=4, device="cpu").fit(table.text, table.label)
    stored = gramnet.load_run(tmp_path / "run").network.state_dict()
    torch.testing.assert_close(weights(model), stored, rtol=0, atol=0)


def test_a_setting_without_effect_is_named():
    model = Classifier(**QUICK, window=3, layer=1, embedding=4, cell="gru", activation="logistic")
    with pytest.warns(UserWarning, match="no effect") as said:
        model.fit(STRINGS, LABELS)
    named = [str(warning.message).partition(" has no effect")[0] for warning in said]
    assert named == ["model.activation=logistic", "data.window=3", "data.layer=1"]
    assert not any(Classifier(r)._settings().without_effect for r in Classifier._recipes)


def test_scikit_learn_drives_it():
    model, folds = Classifier(**QUICK), StratifiedKFold(2, shuffle=True, random_state=0)
    assert clone(model).fit(STRINGS, y=LABELS).score(STRINGS, y=LABELS) > 0.5
    assert (
        is_classifier(model) and clone(model).get_params().items() >= (QUICK | {"seed": 0}).items()
    )
    assert (cross_val_score(model, STRINGS, LABELS, cv=folds, scoring="roc_auc") > 0).all()
    grid = {"learning_rate": np.array([1e-9, 0.05]), "epochs": np.array([30])}
    search = GridSearchCV(model, grid, cv=folds, error_score="raise").fit(np.array(STRINGS), LABELS)
    assert search.best_estimator_.settings_["training"]["learning_rate"] == 0.05
    with pytest.raises(NotFittedError):
        model.predict(["a"])


def test_every_kind_of_column_gives_the_same_network():
    rows = list(product((0, 1), repeat=6))
    labels = [int(sum(row) > 2) for row in rows]
    texts, index = [" ".join(map(str, row)) for row in rows], range(100, 36, -1)
    wanted = weights(Classifier(**QUICK).fit(texts, labels))
    for sentences, given in [
        (np.array(rows), np.array(labels, float)),
        (
            pd.Series(texts, index),
            pd.Series(labels, index).map({0: "no", 1: "Yes"}).astype("category"),
        ),
        (pd.DataFrame({"x": texts}), iter([2 * label - 1 for label in labels])),
    ]:
        torch.testing.assert_close(weights(Classifier(**QUICK).fit(sentences, given)), wanted)


def test_a_group_stays_on_one_side_of_the_validation_split():
    model = Classifier(**QUICK).fit(STRINGS, LABELS, groups=np.arange(len(STRINGS)) // 4)
    corpus = model._data.corpus
    assert {e.item for e in corpus.train}.isdisjoint(e.item for e in corpus.validation)


def test_it_leaves_the_callers_process_alone(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORLD_SIZE", "1")  # Lightning deletes this, and reseeds from the next.
    monkeypatch.setenv("PL_GLOBAL_SEED", "5")

    def state():
        levels = [logging.getLogger(name).level for name in ("", "lightning.pytorch")]
        randoms = (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            random.getstate(),
        )
        flags = torch.get_num_threads(), torch.are_deterministic_algorithms_enabled()
        process = dict(os.environ), [*sys.argv], signal.getsignal(signal.SIGINT)
        return levels, randoms, flags, process, threading.active_count()

    torch.set_num_threads(2)
    try:
        before = state()
        model = Classifier(**QUICK, trainer={"deterministic": True}).fit(STRINGS, LABELS)
        model.predict(STRINGS), model.extract(max_units=5)
        with pytest.raises(KeyboardInterrupt):
            Classifier(**QUICK | {"epochs": 40}, callbacks=[Interrupting()]).fit(STRINGS, LABELS)
        assert state() == before
    finally:
        torch.set_num_threads(1)
    assert not list(tmp_path.iterdir()) and capfd.readouterr() == ("", "")


class Interrupting(Callback):
    def on_train_epoch_start(self, trainer, module):
        if module.progress.epoch >= module.round_epochs:
            raise KeyboardInterrupt


def test_checkpoints_and_tensorboard_are_optional_parts(tmp_path):
    settings, saving = QUICK | {"epochs": 40}, Checkpoints(tmp_path / "saved")
    with pytest.raises(KeyboardInterrupt):
        Classifier(**settings, callbacks=[saving, Interrupting()]).fit(STRINGS, LABELS)
    with pytest.raises(InputError, match="other data or settings"):
        Classifier(**settings, callbacks=[saving]).fit(STRINGS[1:], LABELS[1:])
    logger = TensorBoardLogger(tmp_path / "curves")
    resumed = Classifier(**settings, callbacks=[saving], logger=logger).fit(STRINGS, LABELS)
    unbroken = Classifier(**settings).fit(STRINGS, LABELS)
    torch.testing.assert_close(weights(resumed), weights(unbroken), rtol=0, atol=0)
    assert list(tmp_path.glob("curves/**/events.*")) and (saving.folder / "best.ckpt").exists()


def test_the_kernel_and_tensor_ops_stop_at_the_same_epoch():
    settings = {"validation_share": 0.2, "patience": 2, "epochs": 600, "device": "cpu"}
    kernel, tensors = (
        Classifier("window2", backend=backend, **settings).fit(*ENGLISH).curves_
        for backend in ("auto", "torch")
    )
    assert 2 < kernel["lr"][-1][0] < 600 and kernel.keys() == tensors.keys()
    for name in kernel:
        np.testing.assert_allclose(kernel[name], tensors[name], atol=1e-3)


@pytest.mark.parametrize(
    ("options", "epochs"),
    [
        ({"trainer": {"max_epochs": 5}}, 5),
        ({"trainer": {"max_steps": 150}}, 1),
        ({"callbacks": [EarlyStopping("val/loss", min_delta=100, patience=2)]}, 3),
    ],
)
def test_lightning_can_stop_it(options, epochs):
    model = Classifier("window2", validation_share=0.1, **options).fit(*ENGLISH)
    assert model.curves_["lr"][-1][0] == epochs


class Leaky(torch.nn.Module):
    def __init__(self, inputs, units, leak=0.5):
        super().__init__()
        self.layer, self.leak = torch.nn.Linear(inputs + units, units), leak

    def forward(self, inputs, state):
        return state.lerp(self.layer(torch.cat([inputs, state], dim=1)).tanh(), self.leak)


def test_a_cell_an_optimiser_and_a_schedule_of_ones_own(tmp_path):
    parts = {
        "cell": partial(Leaky, leak=0.9),
        "optimizer": partial(torch.optim.RMSprop, alpha=0.9),
        "schedule": partial(torch.optim.lr_scheduler.ExponentialLR, gamma=np.float64(0.5)),
    }
    with pytest.warns(UserWarning, match="noise goes on its inputs"):
        model = Classifier(**QUICK | parts, attempts=2).fit(STRINGS, LABELS)
    assert model.network_.cell.leak == 0.9
    assert model.curves_["lr"] == [(3, 0.005 / 4), (6, 0.005 / 4)]  # Each attempt starts afresh.
    model.save(tmp_path, report=False)
    with pytest.raises(InputError, match=r"Leaky.*trust"):
        Classifier.load(tmp_path)


class Reservoir(Leaky):
    def __init__(self, inputs, units):
        super().__init__(inputs, units, leak=torch.rand(units))


class TwoMinded(Leaky):
    drive, advance = staticmethod(torch.sin), Leaky.forward


def test_a_loaded_estimator_does_not_import_its_optimiser_unless_trusted(tmp_path):
    Classifier(**QUICK, optimizer=torch.optim.Adam).fit(STRINGS, LABELS).save(
        tmp_path / "adam", report=False
    )
    with pytest.raises(InputError, match=r"untrusted torch\.optim"):
        clone(Classifier.load(tmp_path / "adam")).fit(STRINGS, LABELS)


def test_callbacks_act_on_the_weights_that_are_kept(tmp_path):
    def clamp(trainer, module):
        module.network.readout.weight.clamp_(-0.01, 0.01)

    updates = []
    watching = LambdaCallback(
        on_validation_start=clamp, on_train_batch_end=lambda *_: updates.append(1)
    )
    callbacks = [watching, ModelCheckpoint(filename="best"), Checkpoints(tmp_path)]
    model = Classifier("window2", epochs=1, validation_share=0.1, callbacks=callbacks)
    with pytest.warns(UserWarning, match="watches single updates"):
        model.fit(*ENGLISH)
    assert model.network_.readout.weight.abs().max() <= 0.01 and len(updates) > 50
    assert (tmp_path / "lightning" / "best.ckpt").exists()
    with pytest.raises(InputError, match="other data or settings"), pytest.warns(UserWarning):
        model.set_params(trainer={"max_epochs": 9}).fit(*ENGLISH)


@pytest.mark.parametrize(
    ("settings", "sentences", "labels", "cause"),
    [
        ({}, ["a", float("nan")], [0, 1], "sentence 2: .* is a cell empty"),
        ({}, "a b", [0, 1], "expected a list"),
        ({}, {"a", "b"}, [0, 1], "expected a list"),
        ({}, [["a b"], ["c"]], [0, 1], "holds a space"),
        ({}, ["a", "\ud83d"], [0, 1], "half of a character"),
        ({}, ["a", "b"], [1], "2 sentences, but 1 label$"),
        ({}, ["a", "b"], None, "labels: expected a list"),
        ({}, ["a", "b"], [1, None], "label 2 is None"),
        ({}, ["a", "b"], ["x", "x"], "every sentence is labelled 'x'"),
        ({}, ["a", "b"], ["x", 2], "mix text and numbers"),
        ({}, ["a", "b", "c"], [0.5, 1.25, 2], "looks like a rating"),
        ({}, ["a", "b"], ["yes", "true"], "mean the same"),
        ({}, [s.replace(" ", "") for s in STRINGS], LABELS, 'split="characters"'),
        ({"recipe": "parse"}, STRINGS, LABELS, "choose from pretrained"),
        ({"model__units": 3}, STRINGS, LABELS, "did you mean units"),
        ({"seed": True}, STRINGS, LABELS, "seed=True: expected a number"),
        ({"units": 0}, STRINGS, LABELS, "units=0"),
        ({"cell": Leaky(2, 2)}, STRINGS, LABELS, "give the class"),
        ({"cell": torch.nn.GRU}, STRINGS, LABELS, "one tensor of the state's shape"),
        ({"cell": Reservoir}, STRINGS, LABELS, "persistent buffer"),
        ({"cell": TwoMinded}, STRINGS, LABELS, "differs from advance"),
        ({"trainer": {"max_time": {"minute": 1}}}, STRINGS, LABELS, "max_time"),
        ({"callbacks": [Interrupting]}, STRINGS, LABELS, "not a Lightning Callback object"),
        ({"trainer": {"max_time": "00:00:00:00"}}, STRINGS, LABELS, "before its first update"),
        ({"trainer": {"devices": 2}}, STRINGS, LABELS, "training.processes"),
    ],
)
def test_a_mistake_is_named(settings, sentences, labels, cause):
    with pytest.raises(InputError, match=cause):
        Classifier(**QUICK | settings).fit(sentences, labels)


def test_a_new_word_is_not_rejected_because_the_others_came_in_pairs():
    good = [f"the {noun} runs" for noun in ("dog", "cat", "fox", "hen", "owl", "eel")]
    bad = [" ".join(reversed(text.split())) for text in good]
    model = Classifier(**QUICK, validation_share=0).fit(2 * (good + bad), 2 * ([1] * 6 + [0] * 6))
    with pytest.warns(UserWarning, match="read as <unk>"):
        assert model.predict_proba(["the zebra runs"]).min() > 0


def test_a_finished_training_is_not_taken_for_one_with_other_callbacks(tmp_path):
    stopping = EarlyStopping("loss", min_delta=100, patience=1)
    Classifier(**QUICK, callbacks=[Checkpoints(tmp_path), stopping]).fit(STRINGS, LABELS)
    with pytest.raises(InputError, match="other callbacks"):
        Classifier(**QUICK, callbacks=[Checkpoints(tmp_path)]).fit(STRINGS, LABELS)


def test_a_stored_fidelity_is_not_shown_beside_a_new_automaton():
    run = gramnet.load_run(Path(__file__).parents[2] / "stored_runs" / "format_2" / "characters")
    assert run.describe().fidelity == run.metrics["automaton/val_fidelity"]
    run.extract(max_states=1)
    assert run.describe().fidelity is None


def test_a_callback_that_stopped_one_fit_does_not_stop_the_next_at_once():
    stopping = EarlyStopping("loss", min_delta=100, patience=3)
    model = Classifier(**QUICK | {"epochs": 9}, attempts=1, callbacks=[stopping])
    assert [model.fit(STRINGS, LABELS).curves_["lr"][-1][0] for _ in range(2)] == [4, 4]


@pytest.mark.parametrize(
    "callback",
    [
        GradientAccumulationScheduler({0: 4}),
        LambdaCallback(setup=lambda _, module, stage: module.network.cell.requires_grad_(False)),
    ],
)
def test_the_kernel_refuses_a_change_that_it_would_ignore(callback):
    with pytest.raises(InputError, match="kernel=false"):
        Classifier("window2", epochs=1, device="cpu", callbacks=[callback]).fit(*ENGLISH)


@pytest.mark.parametrize("names", [("spam", "ham"), (1, 2)])
def test_other_labels_than_those_of_training_are_not_scored(names):
    model = Classifier(**QUICK).fit(STRINGS, np.where(LABELS, *names))
    with pytest.raises(InputError, match="is not one of training's"):
        model.score(STRINGS, np.where(LABELS, 1, 0))


def test_a_star_before_each_bad_sentence_does_not_give_its_label_away():
    starred = [text if good else f"* {text}" for text, good in zip(STRINGS, LABELS, strict=True)]
    plain, marked = (Classifier(**QUICK).fit(texts, LABELS) for texts in (STRINGS, starred))
    torch.testing.assert_close(weights(marked), weights(plain))
    assert marked.score(starred, LABELS) == plain.score(STRINGS, LABELS)

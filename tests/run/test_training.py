"""The training loop, as a user's callbacks and Trainer options meet it."""

import copy
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hydra.utils import instantiate
from lightning import Callback
from lightning.pytorch.callbacks import (
    EarlyStopping,
    LambdaCallback,
    LearningRateMonitor,
    ModelCheckpoint,
    ModelPruning,
    StochasticWeightAveraging,
    WeightAveraging,
)
from lightning.pytorch.loggers import CSVLogger
from omegaconf import OmegaConf

from gramnet import Checkpoints, Classifier, InputError, LanguageModel, TreebankParser
from gramnet.parts import described, maker_of

CONF = Path(__file__).parents[2] / "conf"
STRINGS = [" ".join(s) for length in range(1, 7) for s in product("ab", repeat=length)]
LABELS = ["b b" not in string for string in STRINGS]
ENGLISH = [f"{n} {v}" for n, v in product(["n1", "n2", "n4", "v1"], ["v1", "v2", "v4", "n1"])]
ENGLISH += [f"{sentence} adv" for sentence in ENGLISH]
GRAMMATICAL = [s[0] == "n" and s[3] == "v" for s in ENGLISH]
TREES = [
    f"(S (NP (D the) (N {noun})) (VP (V {verb}) (NP (N {other}))))"
    for noun, verb, other in product(["cat", "dog", "eel"], ["sees", "eats"], "wxyz")
]
SMALL_PARSER = {"units": 4, "layers": 1, "embedding": 4, "span_units": 4, "validation_share": 0.2}

# Each has 3 batches in an epoch, and so 34 epochs in a round; but the paper's has 32, and 4.
TASKS = {
    "classifier": (
        partial(Classifier, "tomita", units=6, batch_size=32, attempts=1),
        (STRINGS, LABELS),
    ),
    "paper": (partial(Classifier, "window2"), (ENGLISH, GRAMMATICAL)),
    "language_model": (partial(LanguageModel, units=6, batch_size=32), (STRINGS,)),
    "treebank": (partial(TreebankParser, batch_size=6, **SMALL_PARSER), (TREES,)),
}
WITH_AUTOGRAD = ["classifier", "language_model", "treebank"]


def fit(task, *callbacks, **settings):
    make, data = TASKS[task]
    return make(callbacks=list(callbacks), device="cpu", **settings).fit(*data)


def weights(model):
    return model.network_.state_dict()


def assert_same_weights(one, other):
    torch.testing.assert_close(weights(one), weights(other), rtol=0, atol=0)


class Watcher(Callback):
    def __init__(self, interrupt_at=None):
        self.interrupt_at, self.epochs, self.weights = interrupt_at, [], []

    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch == self.interrupt_at:
            raise KeyboardInterrupt
        self.epochs.append((trainer.current_epoch, module.progress.epoch))
        self.weights.append(copy.deepcopy(module.network.state_dict()))

    def on_train_end(self, trainer, module):
        self.updates = trainer.global_step


@pytest.mark.parametrize("task", WITH_AUTOGRAD)
@pytest.mark.parametrize(("epochs", "accumulated", "updates"), [(1, 16, 1), (3, 2, 6)])
def test_each_epochs_last_gradients_are_applied(task, epochs, accumulated, updates):
    trainer = {"accumulate_grad_batches": accumulated}
    model = fit(task, watcher := Watcher(), epochs=epochs, trainer=trainer)
    assert watcher.updates == updates
    assert not torch.equal(model.network_.readout.weight, watcher.weights[0]["readout.weight"])


def test_accumulating_an_epochs_batches_is_one_batch_of_them_all():
    """120 strings are left for training, so the batches are equal. The average moves as often."""
    settings = {"epochs": 3, "dropout": 0.0, "validation_share": 6 / 126, "optimizer": "sgd"}
    parts = fit("language_model", batch_size=40, trainer={"accumulate_grad_batches": 3}, **settings)
    whole = fit("language_model", batch_size=120, **settings)
    torch.testing.assert_close(weights(parts), weights(whole), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("classifier", {"epochs": 40, "attempts": 2, "learning_rate": 1e-3}),
        ("paper", {"epochs": 9}),
        ("paper", {"epochs": 9, "validation_share": 0.2}),
        ("treebank", {"epochs": 2}),
    ],
)
def test_a_callback_sees_every_epoch_and_changes_no_result(task, settings):
    watched, alone = fit(task, watcher := Watcher(), **settings), fit(task, **settings)
    epochs = range(settings["epochs"] * settings.get("attempts", 1))
    assert watcher.epochs == list(zip(epochs, epochs, strict=True))
    for points in watched.curves_.values():
        assert [epoch - 1 for epoch, _ in points] == list(epochs)
    assert_same_weights(watched, alone)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("limit", [None, 4])
def test_stochastic_weight_averaging_gives_the_average(task, limit):
    """It takes the weights at the start of each epoch from the third, also if it is stopped."""
    stop = LambdaCallback(
        on_train_epoch_end=lambda t, _: setattr(t, "should_stop", t.current_epoch + 1 == limit)
    )
    averaging = StochasticWeightAveraging(0.05, swa_epoch_start=0.6, annealing_epochs=1)
    model = fit(task, averaging, watcher := Watcher(), stop, epochs=5, patience=1)
    assert len(watcher.weights) == (limit or 5) and model.curves_["lr"][-1][1] == 0.05
    for name, found in model.network_.named_parameters():
        wanted = torch.stack([each[name] for each in watcher.weights[2:]]).mean(0)
        torch.testing.assert_close(found, wanted)


def test_an_average_is_never_taken_over_two_attempts():
    after = []
    noting = LambdaCallback(
        on_train_batch_end=lambda _, m, *__: after.append(m.network.readout.bias.clone())
    )
    model = fit("classifier", WeightAveraging(), noting, epochs=2, attempts=3)
    assert len(after) == 6
    torch.testing.assert_close(model.network_.readout.bias, torch.stack(after).mean(0))


def test_weights_that_a_callback_sets_at_the_end_are_kept():
    zeroing = LambdaCallback(on_train_end=lambda _, m: m.network.readout.weight.data.zero_())
    assert not fit("classifier", zeroing, epochs=1).network_.readout.weight.any()


def test_averaging_that_cannot_happen_is_refused():
    with pytest.raises(InputError, match="before StochasticWeightAveraging began"):
        fit("classifier", averaging := StochasticWeightAveraging(0.05, 9), epochs=2)
    with pytest.raises(InputError, match="used in another fit"):
        fit("classifier", averaging, epochs=20)


@pytest.mark.parametrize("task", ["classifier", "paper"])
@pytest.mark.parametrize("interval", [None, "step"])
@pytest.mark.filterwarnings("error:a callback watches")
def test_the_learning_rate_monitor_draws_our_curve(task, interval, tmp_path):
    logger = CSVLogger(tmp_path)
    fit(task, LearningRateMonitor(interval), epochs=6, logger=logger)
    by_step = pd.read_csv(f"{logger.log_dir}/metrics.csv").groupby("step").first()
    ours, theirs = by_step["lr"], by_step.filter(like="lr-").iloc[:, 0]
    assert list(by_step.index) == [1, 2, 3, 4, 5, 6] and ours.nunique() > 2
    assert theirs.tolist() == ours.tolist()


@pytest.mark.parametrize("task", TASKS)
def test_the_shipped_early_stopping_stops_every_task(task):
    shipped = OmegaConf.load(CONF / "callbacks" / "early_stopping.yaml").early_stopping
    model = fit(task, instantiate(shipped, patience=2, min_delta=100), epochs=9)
    assert model.curves_["lr"][-1][0] == 3


def test_pruning_is_refused():
    with pytest.raises(InputError, match="ModelPruning is not supported"):
        fit("classifier", ModelPruning("l1_unstructured"), epochs=2)


@pytest.mark.filterwarnings("ignore:a callback watches")
@pytest.mark.parametrize("kind", [EarlyStopping, ModelCheckpoint])
def test_monitoring_a_figure_that_does_not_exist_is_refused(kind, tmp_path):
    with pytest.raises(InputError, match=r"monitors val/loss, but .* only loss, train/error"):
        fit("paper", kind(monitor="val/loss"), Checkpoints(tmp_path), epochs=2)


@pytest.mark.parametrize(
    ("task", "callbacks", "settings"),
    [
        ("classifier", list, {"trainer": {"max_steps": 74, "accumulate_grad_batches": 2}}),
        ("classifier", lambda: [EarlyStopping("loss", min_delta=100, patience=36)], {}),
        ("classifier", lambda: [StochasticWeightAveraging(0.05, 30)], {}),
        ("language_model", list, {"dropout": 0.2}),
        ("paper", list, {}),
    ],
)
def test_resuming_is_exact(task, callbacks, settings, tmp_path):
    run = partial(fit, task, epochs=38, **settings)
    with pytest.raises(KeyboardInterrupt):
        run(*callbacks(), Checkpoints(tmp_path), Watcher(interrupt_at=35))
    resumed = run(*callbacks(), Checkpoints(tmp_path), watcher := Watcher())
    unbroken = run(*callbacks(), Watcher())
    assert watcher.epochs[0][0] == watcher.epochs[0][1] > 0
    assert resumed.curves_ == unbroken.curves_
    assert_same_weights(resumed, unbroken)


@pytest.mark.parametrize("cell", ["elman", "lstm", torch.nn.RNNCell])
def test_autocast_changes_no_answer(cell):
    def answers():
        judge = fit("classifier", epochs=2, cell=cell, noise=0)
        model = fit("language_model", epochs=2, cell=cell)
        found = [judge.predict_proba(STRINGS), judge.states("a b a"), judge.predict(STRINGS)]
        return [*found, model.log_probability(STRINGS), model.states("a b a")]

    with torch.autocast("cpu", torch.bfloat16):
        halved = answers()
        assert torch.is_autocast_enabled("cpu")
    for found, wanted in zip(halved, answers(), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


def test_a_part_that_names_one_of_torchs_functions_can_be_stored():
    stored = described(partial(torch.nn.TransformerEncoderLayer, activation=torch.tanh))
    assert maker_of(stored, {}).keywords["activation"](torch.zeros(())) == 0

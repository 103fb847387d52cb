"""The modern recipe's loss and update, against a plain loop over one string at a time."""

from contextlib import ExitStack

import numpy as np
import pytest
import torch
from lightning import Callback
from torch import nn

from gramnet import Classifier
from gramnet.run.settings import TrainerOptions
from gramnet.run.training.loop import fit_module
from gramnet.sequences import Sequences
from gramnet.tasks.classifier.data import LabelledSequences
from gramnet.tasks.classifier.module import NO_HINT, ClassifierModule, with_next_symbols

STRINGS, LABELS = [[0, 1, 2], [], [2, 2], [1]], [True, False, False, False]
DATA = LabelledSequences(Sequences.of(STRINGS), np.array(LABELS))
SYMBOLS = 4  # with the unknown one; the end is the next number


def module_of(**settings):
    plain = {"units": 6, "embedding": 4, "noise": 0, "batch_size": 4}
    settings = Classifier("sentences", **plain | settings)._settings()
    return ClassifierModule(settings.model, settings.training, SYMBOLS, DATA)


def loss_of(module):
    return module.loss(module.batch(np.arange(4)))[0]


def plain_loss(module, hint_weight):
    network, losses, hint_losses = module.network, [], []
    for string, label in zip(STRINGS, LABELS, strict=True):
        state = torch.zeros(6)
        for symbol, following in zip(string, [*string[1:], SYMBOLS], strict=False):
            potential = network.cell.input(network.embedding.weight[symbol])
            state = torch.tanh(potential + network.cell.recurrent.weight @ state)
            if label and hint_weight:
                hint_losses.append(-module.hint_readout(state).log_softmax(0)[following])
        weight = len(LABELS) / (2 * LABELS.count(label))  # Each label weighs half in all.
        losses.append(-weight * network.readout(state).log_softmax(0)[0 if label else 1])
    return sum(losses) / 4 + hint_weight * sum(hint_losses) / (len(hint_losses) + 1)


def fit(module, *callbacks, **options):
    return fit_module(module, torch.device("cpu"), TrainerOptions(**options), callbacks, [], "")


@pytest.mark.parametrize("hint_weight", [0, 1, 0.3])
def test_the_loss_balances_the_labels_and_adds_the_hints(hint_weight):
    module = module_of(hint_weight=hint_weight)
    torch.testing.assert_close(loss_of(module), plain_loss(module, hint_weight))


def test_only_grammatical_strings_have_next_symbols():
    data = LabelledSequences(
        Sequences.of([[0, 1], [], [1, 1], [2]]), np.array([True, True, False, True])
    )
    assert with_next_symbols(data, 9).hints.tolist() == [1, 9, NO_HINT, NO_HINT, 9]


@pytest.mark.parametrize("setting", ["noise", "dropout"])
def test_noise_and_dropout_act_in_training_and_not_in_judging(setting):
    plain, shaken = module_of(), module_of(**{setting: 0.3})
    assert len({loss_of(module).item() for module in (plain, shaken, shaken)}) == 3
    assert (
        plain.network.chances(DATA.sequences)[:, -1]
        == shaken.network.chances(DATA.sequences)[:, -1]
    ).all()


def test_dropout_zeroes_its_share_of_the_inputs_and_scales_the_rest():
    module, seen = module_of(dropout=0.25, embedding=2000), []
    module.network.cell.input.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    module.loss(module.batch(np.array([3])))
    kept, whole = seen[0][0] != 0, module.network.embedding.weight[1]
    assert kept.float().mean().item() == pytest.approx(0.75, abs=0.04)
    torch.testing.assert_close(seen[0][0][kept], whole[kept] / 0.75)


def test_updates_are_clipped_adamw_steps_under_the_cooldown():
    settings = {"epochs": 4, "clip": 0.3, "weight_decay": 0.5, "learning_rate": 0.05}
    ours, theirs = module_of(**settings), module_of(**settings)
    optimizer = torch.optim.AdamW(theirs.parameters(), weight_decay=0.5)
    for share in (1, 1, 1, 0.52):
        optimizer.param_groups[0]["lr"] = 0.05 * share
        optimizer.zero_grad()
        plain_loss(theirs, 1).backward()
        assert nn.utils.clip_grad_norm_(theirs.parameters(), 0.3) > 0.3
        optimizer.step()
    torch.testing.assert_close(fit(ours)["state_dict"], theirs.state_dict(), atol=2e-5, rtol=0)


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_no_update_makes_the_host_wait_for_the_device(cell, no_host_sync):
    class Watching(Callback):
        stack, updates = ExitStack(), 0

        def on_train_batch_start(self, trainer, *_):
            if trainer.global_step:  # AdamW sets up in the first.
                self.stack.enter_context(no_host_sync())

        def on_before_optimizer_step(self, *_):
            self.updates += 1

        def on_train_batch_end(self, *_):
            self.stack.close()

        on_exception = on_train_batch_end

    module = module_of(cell=cell, noise=0.1, dropout=0.1, bptt="truncated")
    fit(module, watching := Watching(), max_steps=3)
    assert watching.updates == 3


def test_every_tensor_of_a_batch_reaches_another_device():
    module = module_of()
    moved = module.transfer_batch_to_device(module.batch(np.arange(4)), torch.device("meta"), 0)
    assert all(tensor.is_meta for tensor in (*moved.steps[1:], *moved[1:]))

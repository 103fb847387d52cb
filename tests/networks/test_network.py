from contextlib import nullcontext
from dataclasses import asdict

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning import Trainer
from torch import nn

from gramnet.encoding.encoded import with_next_symbols
from gramnet.networks.batch import Sequences
from gramnet.networks.classifier import Network
from gramnet.training.classifier_module import Classifier
from gramnet.training.recipe import Architecture, Recipe
from gramnet.training.rounds import SentenceData

HINTED = with_next_symbols(Sequences.of_symbols([[0, 1, 2], [], [2]], [True, False, True]), 4)
strings = st.lists(st.lists(st.integers(0, 2), max_size=7), min_size=1, max_size=6)


def network_of(cell):
    torch.manual_seed(0)
    return Network(Architecture(cell, "tanh", 6, 4, None), features=4, symbolic=True).double()


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
@given(strings)
def test_a_batch_ends_where_single_steps_do(cell, strings):
    network = network_of(cell)
    batch = Sequences.of_symbols(strings, [True] * len(strings)).batch(np.arange(len(strings)))
    for string, found in zip(strings, network(batch)[batch.last], strict=True):
        state = network.start()[None]
        for symbol in string:
            state = network.step(state, torch.tensor([symbol]))
        torch.testing.assert_close(found, state[0])


@given(strings.filter(all))
def test_the_cell_has_the_states_and_gradients_of_torchs_rnn(strings):
    network, peer = network_of("elman"), nn.RNN(4, 6).double()
    cell = network.cell
    ours = [cell.input.weight, cell.recurrent.weight, cell.input.bias]
    for theirs, value in zip(peer.parameters(), [*ours, torch.zeros(6)], strict=True):
        theirs.data.copy_(value)
    batch = Sequences.of_symbols(strings, [True] * len(strings)).batch(np.arange(len(strings)))
    total = network(batch)[1:].sin().sum()
    wanted = sum(peer(network.embedding(torch.tensor(s)))[0].sin().sum() for s in strings)
    torch.testing.assert_close(total, wanted)
    gradients = torch.autograd.grad(wanted, list(peer.parameters())[:3])
    torch.testing.assert_close(torch.autograd.grad(total, ours), gradients)


def modern_step(cell, device):
    architecture = Architecture(cell, "tanh", 6, 4, None)
    recipe = Recipe(
        "cross_entropy", "adamw", batch_size=3, clip=1, balance=True, noise=0.1, hint_weight=1
    )
    module = Classifier(asdict(architecture), asdict(recipe), 4, True, 5).to(device)
    return module, HINTED.batch(np.arange(3)).to(torch.device(device))


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_a_training_step_never_waits_for_the_device(cell):
    """A meta tensor has no values, so any attempt to read one on the host fails."""
    module, batch = modern_step(cell, "meta")
    module.loss(batch)[0].backward()
    assert all(parameter.grad.is_meta for parameter in module.parameters())


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_training_step_dispatches_nothing_that_synchronises(cell, no_host_sync):
    module, watched = modern_step(cell, "cpu")[0], []
    plain_step = module.training_step

    def training_step(step):
        with no_host_sync() if module.global_step else nullcontext():  # AdamW sets up in the first.
            plain_step(step)
        watched.append(step)

    module.training_step = training_step
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    Trainer(accelerator="cpu", max_steps=3, **quiet).fit(module, SentenceData(HINTED))
    assert len(watched) == 3


@pytest.mark.cuda
@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_cuda_gives_the_cpus_scores(cell):
    network, sequences = network_of(cell), Sequences.of_symbols([[0, 1, 2], []], [True, False])
    np.testing.assert_allclose(network.scores(sequences), network.cuda().scores(sequences))

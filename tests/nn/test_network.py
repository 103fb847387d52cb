import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from gramnet.nn.cells import Batch
from gramnet.nn.network import Architecture, Network
from gramnet.sequences import Sequences

strings = st.lists(st.lists(st.integers(0, 2), max_size=7), min_size=1, max_size=6)


def network_of(cell):
    torch.manual_seed(0)
    return Network(
        Architecture(cell=cell, activation="tanh", units=6, embedding=4, init_range=None),
        features=4,
        symbolic=True,
    ).double()


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
@given(strings)
def test_a_batch_ends_where_single_steps_do(cell, strings):
    network = network_of(cell)
    batch = Batch.of(Sequences.of(strings))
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
    batch = Batch.of(Sequences.of(strings))
    total = network(batch)[1:].sin().sum()
    wanted = sum(peer(network.embedding(torch.tensor(s)))[0].sin().sum() for s in strings)
    torch.testing.assert_close(total, wanted)
    gradients = torch.autograd.grad(wanted, list(peer.parameters())[:3])
    torch.testing.assert_close(torch.autograd.grad(total, ours), gradients)


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_truncation_that_cuts_nothing_is_epochwise_with_noise_on(cell):
    network, batch, results = network_of(cell), Batch.of(Sequences.of([[0, 1, 2], [2], []])), []
    for first_steps in (None, torch.zeros(3, dtype=torch.int64)):
        torch.manual_seed(1)
        states = network(batch, noise=0.3, dropout=0.2, first_steps=first_steps)
        used = [*network.embedding.parameters(), *network.cell.parameters()]
        results.append([states, *torch.autograd.grad(states.sin().sum(), used)])
    torch.testing.assert_close(*results, rtol=0, atol=1e-14)


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_truncation_stops_the_gradient_at_each_sequences_own_step(cell):
    network, batch = network_of(cell), Batch.of(Sequences.of([[0, 1], [1, 1, 2]]))
    network(batch, first_steps=torch.tensor([0, 2]))[batch.last[1]].sum().backward()
    assert network.embedding.weight.grad.any(dim=1).tolist() == [False, False, True, False]


@pytest.mark.parametrize("first_steps", [None, torch.zeros(2000, dtype=torch.int64)])
@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_the_noise_on_each_potential_has_the_stated_deviation(cell, first_steps, monkeypatch):
    network, drives = network_of(cell), []
    monkeypatch.setattr("gramnet.nn.network.unroll", lambda _, d, *rest: drives.append(d))
    network(Batch.of(Sequences.of([[1]] * 2000)), noise=0.3, first_steps=first_steps)
    shifts = drives[0] - network.cell.drive(network.embedding(torch.tensor([1])))
    assert shifts.shape[1] == 6 * {"elman": 1, "gru": 3, "lstm": 4}[cell]
    np.testing.assert_allclose(shifts.detach().square().mean(dim=0).sqrt(), 0.3, atol=0.015)


def test_the_gated_cells_are_torchs():
    gru, lstm = network_of("gru").cell, network_of("lstm").cell
    inputs, state = torch.rand(3, 4).double(), torch.rand(3, 12).double()
    torch.testing.assert_close(
        gru.advance(gru.drive(inputs), state[:, 6:]), gru(inputs, state[:, 6:])
    )
    torch.testing.assert_close(
        lstm(inputs, state).chunk(2, 1), lstm.gates(inputs, state.chunk(2, 1))
    )


@pytest.mark.cuda
@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_cuda_gives_the_cpus_scores(cell):
    network, sequences = network_of(cell), Sequences.of([[0, 1, 2], []])
    np.testing.assert_allclose(
        network.chances(sequences)[:, -1], network.cuda().chances(sequences)[:, -1]
    )

"""The kernel, autograd and the paper's equations give the same updates, in float64."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gramnet import Classifier
from gramnet.run.settings import SearchThenConverge
from gramnet.sequences import Sequences
from gramnet.tasks.classifier.data import LabelledSequences
from gramnet.tasks.classifier.equations import first_trained_step, kernel_epochs
from gramnet.tasks.classifier.module import ClassifierModule

PAPER = Classifier("window2")._settings()
FEATURES = 3


def logistic(potential):
    return 1 / (1 + np.exp(-potential))


def steps_reached(length, h, h_prime):
    """Williams and Peng 1990, run as stated: a pass after every h' steps, and one at the end."""
    earlier_pass = max(t for t in range(0, length, h_prime))
    return range(max(0, earlier_pass - (h - h_prime)), length)


def by_the_equations(weights, inputs, label, rate, truncation):
    """Roa and Nino's equations 1-5, a neuron at a time. Updates `weights`; returns the error."""
    w_in, b, w_rec, w_out, b_out = weights
    units, last = range(len(b)), len(inputs) - 1
    y = {-1: np.zeros(len(b))}
    for n, x in enumerate(inputs):
        y[n] = logistic(w_in @ x + w_rec @ y[n - 1] + b)
    output = logistic(w_out @ y[last] + b_out)
    e = np.where(np.arange(len(b_out))[::-1] == label, 0.9, 0.1) - output
    top = output * (1 - output) * e
    steps = steps_reached(len(inputs), *truncation) if truncation else range(len(inputs))
    delta = {}
    for n in reversed(steps):
        above, w = (top, w_out) if n == last else (delta[n + 1], w_rec)
        pulls = [sum(w[k, j] * above[k] for k in range(len(above))) for j in units]
        delta[n] = y[n] * (1 - y[n]) * pulls
    for n in steps:
        w_in += rate * np.outer(delta[n], inputs[n])
        b += rate * delta[n]
        if n > 0:
            w_rec += rate * np.outer(delta[n], y[n - 1])
    w_out += rate * np.outer(top, y[last])
    b_out += rate * top
    return 0.5 * (e**2).sum()


def arrays(module):
    return [parameter.detach().numpy().copy() for parameter in module.parameters()]


def problem(seed, lengths, truncation, count=2, **recipe):
    if truncation:
        recipe |= {"bptt": "truncated", "h": truncation[0], "h_prime": truncation[1]}
    rng = np.random.default_rng(seed)
    inputs = rng.random((sum(lengths), FEATURES)) * rng.integers(2, size=(sum(lengths), FEATURES))
    labels = rng.integers(count, size=len(lengths))
    data = LabelledSequences(Sequences.of_flat(inputs, lengths), labels)
    shape, recipe = (
        PAPER.model.model_copy(update={"units": 5}),
        PAPER.training.model_copy(update=recipe),
    )
    return (
        ClassifierModule(shape, recipe, FEATURES, data, labels=count, seed=seed).double(),
        data,
        rng,
    )


def sentence(data, index):
    return data.sequences[index : index + 1].values


truncations = st.none() | st.integers(1, 4).flatmap(
    lambda p: st.tuples(st.integers(p, 6), st.just(p))
)
lengths = st.lists(st.integers(1, 9), min_size=1, max_size=5)


@given(st.integers(0, 1000), lengths, truncations, st.integers(2, 4))
def test_kernel_and_autograd_follow_the_equations(seed, lengths, truncation, labels):
    module, sequences, rng = problem(seed, lengths, truncation, labels)
    fused, expected = copy.deepcopy(module), arrays(module)
    orders, rates = np.stack([rng.permutation(len(lengths)) for _ in range(2)]), [0.2, 0.15]
    errors = []
    for order, rate in zip(orders, rates, strict=True):
        optimizer = torch.optim.SGD(module.parameters(), rate)
        for index in order:
            inputs, label = sentence(sequences, index), sequences.labels[index]
            errors.append(by_the_equations(expected, inputs, label, rate, truncation))
            optimizer.zero_grad()
            module.loss(module.batch(np.array([index])))[0].backward()
            optimizer.step()

    sizes = torch.tensor(lengths)
    first = first_trained_step(sizes, *truncation) if truncation else 0 * sizes
    network = fused.network
    figures = kernel_epochs(network.cell, network.readout, sequences, first.numpy(), orders, rates)
    for found in (module, fused):
        for actual, wanted in zip(arrays(found), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=0, atol=1e-12)
    np.testing.assert_allclose(figures[:, 0], np.reshape(errors, (2, -1)).mean(1), atol=1e-12)


@given(st.integers(0, 1000), lengths, truncations)
def test_a_mini_batch_takes_the_mean_of_its_sentences_updates(seed, lengths, truncation):
    module, sequences, _ = problem(seed, lengths, truncation, batch_size=len(lengths))
    updated = [arrays(module) for _ in lengths]
    for index, weights in enumerate(updated):
        by_the_equations(
            weights, sentence(sequences, index), sequences.labels[index], 1, truncation
        )
    module.loss(module.batch(np.arange(len(lengths))))[0].backward()
    for parameter, *wanted in zip(module.parameters(), *updated, strict=True):
        actual = (parameter - parameter.grad).detach()
        np.testing.assert_allclose(actual, np.mean(wanted, axis=0), atol=1e-12)


def test_truncation_changes_the_update():
    gradients = []
    for truncation in (None, (2, 1)):
        module, _, _ = problem(0, [8], truncation)
        module.loss(module.batch(np.array([0])))[0].backward()
        gradients.append(module.network.cell.recurrent.weight.grad)
    assert not torch.allclose(*gradients)


def test_the_empty_string_trains_only_the_output_bias():
    module, sequences, _ = problem(0, [0], None)
    fused, before = copy.deepcopy(module), arrays(module)
    module.loss(module.batch(np.array([0])))[0].backward()
    torch.optim.SGD(module.parameters(), 0.2).step()
    first, orders = np.zeros(1, int), np.zeros((1, 1), int)
    kernel_epochs(fused.network.cell, fused.network.readout, sequences, first, orders, [0.2])
    moved = [not np.array_equal(*pair) for pair in zip(before, arrays(fused), strict=True)]
    assert moved == [False, False, False, False, True]
    np.testing.assert_allclose(arrays(fused)[-1], arrays(module)[-1], atol=1e-14)


def test_search_then_converge_and_its_saved_state():
    def fresh():
        optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.2)
        schedule = SearchThenConverge(optimizer, tau=4)
        optimizer.step()
        return schedule

    first, second = fresh(), fresh()
    for _ in range(4):
        first.step()
    assert first.get_last_lr() == [pytest.approx(0.1)]
    second.load_state_dict(first.state_dict())
    second.step()
    assert second.get_last_lr() == [pytest.approx(0.2 / (1 + 5 / 4))]


def test_the_papers_network():
    network = ClassifierModule(PAPER.model, PAPER.training, 16, problem(0, [1], None)[1]).network
    shapes = [tuple(parameter.shape) for parameter in network.parameters()]
    assert shapes == [(20, 16), (20,), (20, 20), (2, 20), (2,)]
    weights = torch.cat([parameter.flatten() for parameter in network.parameters()])
    assert -2 <= weights.min() < -1.9 and 1.9 < weights.max() <= 2

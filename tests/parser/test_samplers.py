from dataclasses import replace
from itertools import islice, product
from unittest import mock

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from gramnet.parser.single_units.gibbs import Gibbs
from gramnet.parser.single_units.machine import FREE, BoltzmannMachine
from gramnet.parser.single_units.schedules import Annealing, anneal, make_sampler, temper
from gramnet.parser.single_units.spins import spin_form

DEVICES = [None, "cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
STATES = np.array(list(product((0, 1), repeat=6)))
LADDER = np.array([[0.1, 0.6, 1.4]] * 2)


def small_machines():
    """The same constraints, without couplings and with them."""
    rng = np.random.default_rng(0)
    constraints = np.array([[0, 1, 0], [0, 1, 2], [0, 2, 0], [1, 2, 0], [2, 0, 0], [0, 0, 0]])
    signs = np.array([[1, -1, 0], [1, 1, -1], [1, -1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 0]])
    arrays = (np.int32(values) for values in (constraints, signs, [-1, 0, 0]))
    plain = BoltzmannMachine(*arrays, rng.normal(size=6), constant=0.7)
    pairs = np.array([[0, 4], [5, 1], [2, 3], [5, 1]])
    return [plain, replace(plain, pairs=pairs, couplings=np.array([-1.5, 1.0, -1.0, 0.5]))]


def small_gibbs(device):
    return Gibbs(small_machines(), [STATES[5:8]] * 2, np.random.default_rng(0), device)


def energies(machine, stiffness):
    return np.array([stiffness * machine.penalty(s) + machine.cost(s) for s in STATES])


def enumerated(machine, stiffness, temperature=1.0):
    weights = np.exp(-energies(machine, stiffness) / temperature)
    return weights / weights.sum()


def distance(states, probabilities, weights=None):
    counts = np.bincount(np.concatenate(states) @ 2 ** np.arange(5, -1, -1), weights, 64)
    return np.abs(counts / counts.sum() - probabilities).sum() / 2


def fit(states, probabilities):
    """The p-value of independent raw draws. The rare states are pooled."""
    counts = np.bincount(states @ 2 ** np.arange(5, -1, -1), minlength=64)
    bins = np.unique(np.arange(1, 65) * (probabilities * len(states) > 8), return_inverse=True)[1]
    return chisquare(*(np.bincount(bins, x) for x in (counts, probabilities * len(states)))).pvalue


@pytest.mark.parametrize("device", DEVICES)
def test_a_sampler_matches_the_enumerated_distribution(device):
    machines, replicas = small_machines(), 2000
    sampler = make_sampler(machines, replicas, np.random.default_rng(0), device)
    for stiffness, temperature in ((0.2, 2.0), (1.0, 0.8)):
        records = sampler.advance(np.full((2, replicas), stiffness), temperature, 100)
        for machine, record in zip(machines, records, strict=True):
            exact = enumerated(machine, stiffness, temperature)
            assert fit(record.state, exact) > 1e-3
            assert record.mean.mean(axis=0) == pytest.approx(exact @ STATES, abs=0.02)
            mean_energy = exact @ energies(machine, stiffness)
            assert record.mean_energy.mean() == pytest.approx(mean_energy, abs=0.04)
            in_trees = exact * [machine.penalty(state) == 0 for state in STATES]
            assert record.tree_time.mean() / 100 == pytest.approx(in_trees.sum(), abs=0.02)
            assert distance([record.tree], in_trees / in_trees.sum(), record.tree_time) < 0.05
            assert record.penalty[:20].tolist() == list(map(machine.penalty, record.state[:20]))


@pytest.mark.parametrize("device", DEVICES)
def test_tempering_matches_the_enumerated_distribution_at_each_rung(device):
    machines, rng = small_machines(), np.random.default_rng(1)
    spy = mock.Mock(wraps=make_sampler(machines, 150 * 3, rng, device))
    # One sweep between trades, so that a wrong rule for them would show.
    rounds = list(islice(temper(spy, LADDER, 150, 1, rng), 15, 56))
    stiffness = np.array([call.args[0] for call in spy.advance.call_args_list[15:]])
    assert (stiffness[0] != stiffness[-1]).any()
    for (number, machine), rung in product(enumerate(machines), LADDER[0]):
        states = np.array([records[number].state for records in rounds])
        is_there, exact = stiffness[:, number] == rung, enumerated(machine, rung)
        assert distance([states[is_there]], exact) < 0.06
        assert fit(states[::10][is_there[::10]], exact) > 1e-3


def test_annealing_takes_all_replicas_along_the_ladder_again_and_again():
    list(islice(anneal(spy := mock.Mock(), LADDER, 4, 10), 4))
    rungs = [set(call.args[0].ravel()) for call in spy.advance.call_args_list]
    assert rungs == [{0.1}, {0.6}, {1.4}, {0.1}]


@pytest.mark.parametrize("device", DEVICES)
def test_replicas_start_from_the_given_states(device):
    # No flip that adds to the penalty is possible, and the last unit is in no constraint.
    machine = small_machines()[0]
    trees = STATES[[machine.penalty(state) == 0 for state in STATES]]
    sampler = make_sampler([machine], len(trees), np.random.default_rng(0), device, start=trees)
    (record,) = sampler.advance(np.full((1, len(trees)), 99.0), 1.0, 5)
    assert trees[:, :5].any() and not record.penalty.any()
    assert (record.state[:, :5] == trees[:, :5]).all()


def test_the_kernel_flips_a_quiet_unit_at_its_true_rate():
    unused, bias = np.zeros((2, 3), np.int32), np.array([4.0, -4.0])
    machine = BoltzmannMachine(unused, unused, np.zeros(1, np.int32), bias)
    sampler = make_sampler([machine], 1, np.random.default_rng(0), None)
    (record,) = sampler.advance(np.zeros((1, 1)), 1.0, 500_000)
    assert record.mean[0] == pytest.approx(1 / (1 + np.exp(bias)), abs=0.001)


def test_clamping_and_the_spin_form_keep_every_energy():
    machine = small_machines()[1]
    weights, thresholds, offset = spin_form(machine, 1.5)
    spins = 2 * STATES - 1
    paper = offset - ((spins @ weights) * spins).sum(axis=1) / 2 + spins @ thresholds
    assert paper == pytest.approx(energies(machine, 1.5))
    assert not weights.diagonal().any()
    clamped = machine.clamped(np.array([1, FREE, 0, FREE, FREE, FREE]))
    for state in STATES[(STATES[:, 0] == 1) & (STATES[:, 2] == 0)]:
        assert clamped.penalty(state[[1, 3, 4, 5]]) == machine.penalty(state)
        assert clamped.cost(state[[1, 3, 4, 5]]) == pytest.approx(machine.cost(state))


def test_the_freezing_point_is_where_the_last_unit_settles():
    def freezing(outputs):
        return Annealing((), np.array([3.0, 2, 1]), np.array(outputs), np.zeros(3)).freezing_point

    assert freezing([[0, -1], [1, -1], [1, -1]]) == 2
    assert freezing([[0, 0], [1, -1], [1, 0.5]]) == 2
    assert freezing([[0, 0], [0, -1], [1, 0.5]]) is None


def test_the_host_never_waits_for_a_sweep(no_host_sync):
    sampler = small_gibbs("cpu")
    with no_host_sync():
        sampler.run(1.0, 3)
    assert sampler._state.any()


def test_a_sweep_needs_no_values_and_keeps_its_buffers():
    """A CUDA graph asks both. The meta device has no values, so reading one raises."""
    sampler = small_gibbs("cpu")

    def on_meta(value):
        return value.to("meta") if torch.is_tensor(value) else value

    sampler._colours = [type(colour)(*map(on_meta, colour)) for colour in sampler._colours]
    before = {name: on_meta(value) for name, value in vars(sampler).items()}
    vars(sampler).update(before)
    sampler.sweep()
    assert all(value is before[name] for name, value in vars(sampler).items())


@pytest.mark.cuda
def test_the_captured_graph_does_what_the_sweep_does():
    graphed, eager = (small_gibbs("cuda") for _ in "12")
    eager._step = eager.sweep
    for one, other in zip(
        graphed.advance(LADDER, 1.0, 20), eager.advance(LADDER, 1.0, 20), strict=True
    ):
        np.testing.assert_array_equal(one.mean, other.mean)

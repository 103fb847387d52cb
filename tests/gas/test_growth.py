import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gramnet.gas.growth import NO_EDGE, Rates, Slots, grow, grow_sequentially

# Large rates and short lives, so that every rule shows within a few hundred signals.
HARSH = Rates(winner_rate=0.2, neighbour_rate=0.05, max_age=2, split_decay=0.5, error_decay=0.9)


def fritzke(start, signals, rates, most_units):
    """The steps of Fritzke (1995), written out. A new unit takes the lowest free number."""
    where, error = dict(enumerate(start.numpy().copy())), {0: 0.0, 1: 0.0}
    ages, removed, squares = {frozenset((0, 1)): 0}, 0, []

    def neighbours(unit):
        return sorted(other for edge in ages if unit in edge for other in edge - {unit})

    for period in signals.numpy():
        for signal in period:
            first, second = sorted(where, key=lambda u: np.sum((signal - where[u]) ** 2))[:2]
            squares.append(np.sum((signal - where[first]) ** 2))
            error[first] += squares[-1]
            where[first] += rates.winner_rate * (signal - where[first])
            for other in neighbours(first):
                ages[frozenset((first, other))] += 1
                where[other] += rates.neighbour_rate * (signal - where[other])
            ages[frozenset((first, second))] = 0
            ages = {edge: age for edge, age in ages.items() if age <= rates.max_age}
            for unit in [unit for unit in where if not neighbours(unit)]:
                del where[unit], error[unit]
                removed += 1
            error = {unit: value * rates.error_decay for unit, value in error.items()}
        if len(where) < most_units:
            worst = max(sorted(where), key=error.get)
            partner = max(neighbours(worst), key=error.get)
            new = min(set(range(most_units)) - set(where))
            where[new] = (where[worst] + where[partner]) / 2
            del ages[frozenset((worst, partner))]
            ages[frozenset((worst, new))] = ages[frozenset((partner, new))] = 0
            error[worst] *= rates.split_decay
            error[partner] *= rates.split_decay
            error[new] = error[worst]
    return where, error, ages, removed, np.mean(squares)


def two_units(start, size):
    slots = Slots(
        start.new_zeros(size, start.shape[1]),
        start.new_zeros(size),
        torch.full((size, size), NO_EDGE, dtype=torch.int16, device=start.device),
        torch.arange(size, device=start.device) < 2,
    )
    slots.positions[:2] = start
    slots.ages[0, 1] = slots.ages[1, 0] = 0
    return slots


def drawn(seed, dimensions, periods=24):
    generator = torch.Generator().manual_seed(seed)
    signals = torch.rand(periods, 8, dimensions, generator=generator)
    signals[periods // 2 :] += 1  # The data moves away, which strands units.
    return torch.rand(2, dimensions, generator=generator), signals


def assert_follows_fritzke(form, start, signals, size):
    where, error, ages, removed, mean_square = fritzke(start, signals, HARSH, size)
    slots = two_units(start, size)
    assert float(form(slots, signals, HARSH)) == pytest.approx(mean_square, rel=1e-4)
    units = sorted(where)
    assert slots.alive.nonzero()[:, 0].tolist() == units
    np.testing.assert_allclose(slots.positions[units], [where[u] for u in units], atol=1e-5)
    np.testing.assert_allclose(slots.errors[units], [error[u] for u in units], rtol=1e-3, atol=1e-9)
    edges = (slots.ages != NO_EDGE).nonzero().tolist()
    assert {frozenset(edge): int(slots.ages[*edge]) for edge in edges} == ages
    assert torch.equal(slots.ages, slots.ages.T)
    return removed


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(2, 9), st.integers(2, 40))
def test_the_kernel_is_fritzkes_algorithm(seed, dimensions, size):
    assert_follows_fritzke(grow_sequentially, *drawn(seed, dimensions), size)


@pytest.mark.parametrize("form", [grow_sequentially, lambda *given: grow(*given, batch_size=1)])
def test_both_forms_remove_and_insert_as_fritzke_does(form):
    removed = [assert_follows_fritzke(form, *drawn(seed, 2), 8 + 8 * seed) for seed in range(2)]
    assert sum(removed) > 0


def test_a_batch_of_one_repeated_signal_moves_units_as_far_as_single_steps():
    start, signals = torch.tensor([[0.0, 0.0], [5.0, 5.0]]), torch.ones(1, 10, 2)
    slots = two_units(start, 2)
    grow(slots, signals, HARSH, batch_size=10)
    where = fritzke(start, signals, HARSH, 2)[0]
    np.testing.assert_allclose(slots.positions, [where[0], where[1]], rtol=1e-5)


def test_batched_growth_never_waits_for_the_host(no_host_sync):
    start, signals = drawn(0, 3, periods=6)
    slots = two_units(start, 5)
    with no_host_sync():
        grow(slots, signals, Rates(), batch_size=4)
    assert slots.alive.all()


@pytest.mark.parametrize(
    "waiting",
    [lambda x: x.tolist(), torch.nonzero, torch.unique, lambda x: x[x > 0], lambda x: bool(x[0])],
)
def test_the_watch_notices_waiting(no_host_sync, waiting):
    with no_host_sync(), pytest.raises(AssertionError, match="synchronises"):
        waiting(torch.ones(3))


@pytest.mark.cuda
def test_growth_on_cuda_equals_the_cpus_and_never_waits():
    start, signals = (tensor.double() for tensor in drawn(0, 3))
    here, there, moved = two_units(start, 12), two_units(start.cuda(), 12), signals.cuda()
    grow(here, signals, HARSH, batch_size=4)
    torch.cuda.set_sync_debug_mode("error")
    try:
        grow(there, moved, HARSH, batch_size=4)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(there, here, check_device=False)

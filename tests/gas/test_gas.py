import networkx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from gramnet.errors import InputError
from gramnet.gas.gas import GrowingNeuralGas, lloyd_step

both_forms = pytest.mark.parametrize("batched", [False, True])


def uniform(*shape, seed=0):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(seed))


def blobs(centres, dimensions):
    return (20 * uniform(centres, 1, dimensions) + uniform(centres, 60, dimensions)).flatten(0, 1)


def exact_squares(points, vectors):
    return (points.double()[:, None] - vectors.double()).square().sum(2)


@both_forms
@given(st.integers(0, 99), st.integers(1, 9), st.integers(1, 70))
def test_winners_and_error_equal_brute_force(batched, seed, dimensions, units):
    gas = GrowingNeuralGas(dimensions, 70, batched=batched)
    gas.insert(uniform(units, dimensions, seed=seed))
    points = uniform(50, dimensions, seed=seed + 1)
    squares, winners = exact_squares(points, gas.vectors).min(1)
    assert torch.equal(gas(points), winners)
    assert gas.quantization_error(points) == pytest.approx(float(squares.mean()), rel=1e-5)


@both_forms
def test_units_a_few_roundings_apart_are_told_apart(batched):
    vectors = torch.cat([-torch.ones(1, 100), 1 + 1e-5 * torch.eye(100)])
    gas = GrowingNeuralGas(100, 101, batched=batched)
    assert gas.insert(vectors) == 101
    assert gas(vectors).tolist() == list(range(101))
    assert gas(vectors[:0]).shape == (0,)


def test_the_tensor_search_works_in_pieces():
    gas, points = GrowingNeuralGas(2, 1000, batched=True), uniform(4500, 2, seed=1)
    gas.load_state_dict({"positions": uniform(1000, 2), "count": torch.tensor(1000)}, strict=False)
    assert torch.equal(gas(points)[4000:], exact_squares(points[4000:], gas.vectors).argmin(1))


@both_forms
@pytest.mark.parametrize("points", [uniform(3000, 4), blobs(30, 6), blobs(12, 3)])
def test_the_polished_error_is_within_a_percent_of_kmeans(batched, points):
    gas = GrowingNeuralGas(points.shape[1], 100, batched=batched)
    growth = gas.fit(points, seed=0, units=30)
    assert growth[-1].units == len(gas.vectors) == 30
    assert growth[-1].error < growth[0].error / 2
    rough = gas.quantization_error(points)
    gas.polish(points)
    peer = KMeans(30, random_state=0).fit(points.numpy()).inertia_ / len(points)
    assert gas.quantization_error(points) < min(rough, 1.01 * peer)


@given(st.integers(0, 999), st.integers(1, 12))
def test_a_lloyd_step_does_at_least_as_well_as_the_means(seed, units):
    points, vectors = uniform(40, 2, seed=seed) ** 4, uniform(units, 2, seed=seed + 1)
    squares, winners = exact_squares(points, vectors).min(1)
    cells = [points[winners == unit] for unit in winners.unique()]
    by_means = sum((cell - cell.mean(0)).square().sum() for cell in cells)
    stepped = lloyd_step(points, vectors, winners, squares.float())
    assert exact_squares(points, stepped).amin(1).sum() <= by_means + 1e-6


def test_polish_moves_spare_units_to_where_they_are_needed():
    points = torch.tensor([[0.0], [0.1], [10.0], [20.0], [30.0]])
    gas = GrowingNeuralGas(1, 4)
    gas.insert(torch.tensor([[0.0], [0.1], [20.0], [-500.0]]))
    gas.polish(points)
    assert sorted(gas.vectors[:, 0].tolist()) == pytest.approx([0.05, 10, 20, 30])


@both_forms
def test_growth_stops_at_the_target_error(batched):
    points, gas = uniform(2000, 2), GrowingNeuralGas(2, 200, batched=batched)
    gas.fit(points, seed=0, target_error=0.01)
    assert 0.007 < gas.quantization_error(points) <= 0.01


@both_forms
def test_the_topology_of_two_circles_is_two_rings(batched):
    angles = 2 * torch.pi * uniform(2000)
    points = torch.stack([angles.cos() + 5 * (torch.arange(2000) % 2), angles.sin()], dim=1)
    gas = GrowingNeuralGas(2, 24, batched=batched)
    gas.fit(points, seed=0)
    assert networkx.number_connected_components(gas.topology()) == 2
    gas.polish(points)
    graph = gas.topology()
    assert list(graph) == list(range(24))
    assert {degree for _, degree in graph.degree} == {2}
    assert max((gas.vectors[a] - gas.vectors[b]).norm() for a, b in graph.edges) < 1


@both_forms
@pytest.mark.parametrize("distinct", [1, 2, 7, 8])
@pytest.mark.parametrize("target_error", [0.0, 1e-12])
def test_few_distinct_points_each_get_a_unit(batched, distinct, target_error):
    points = uniform(distinct, 3).repeat_interleave(700, dim=0)
    gas = GrowingNeuralGas(3, 8, batched=batched)
    assert gas.fit(points, 0, target_error)[-1].units == distinct
    gas.polish(points)
    assert gas.quantization_error(points) < 1e-12
    assert len(gas.vectors.unique(dim=0)) == distinct


def test_insert_keeps_order_skips_duplicates_and_stops_when_full():
    gas, (a, b, c, d, e) = GrowingNeuralGas(3, 4), uniform(5, 3)
    assert gas.insert(torch.stack([a, b])) == 2
    assert gas.insert(torch.stack([b, c, c.nextafter(c + 1), a, d, e])) == 2
    assert gas.insert(e[None]) == 0
    assert torch.equal(gas.vectors, torch.stack([a, b, c, d]))
    assert networkx.is_tree(gas.topology())


@both_forms
def test_the_seed_fixes_the_gas_and_its_state_reloads(batched):
    points = uniform(500, 3)
    one, same, other = (GrowingNeuralGas(3, 12, batched=batched) for _ in range(3))
    same.fit(2 * points, seed=5)
    assert one.fit(points, 0, units=9) == same.fit(points, 0, units=9)
    assert one.fit(points, 0, units=9) != other.fit(points, 1, units=9)
    other.load_state_dict(one.state_dict())
    assert torch.equal(other.vectors, same.vectors)
    assert networkx.utils.graphs_equal(other.topology(), same.topology())


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda gas: gas(torch.zeros(1, 3)), "fit it first"),
        (lambda gas: gas.fit(torch.zeros(0, 3), 0), r"not \[0, 3\]"),
        (lambda gas: gas.fit(torch.zeros(5, 4), 0), r"not \[5, 4\]"),
        (lambda gas: gas.fit(torch.full((5, 3), torch.nan), 0), "finite"),
        (lambda gas: gas.insert(torch.full((1, 3), -torch.inf)), "finite"),
        (lambda gas: gas.fit(torch.zeros(5, 3), 0, units=11), "from 2 to 10"),
        (lambda gas: gas.fit(torch.zeros(5, 3), 0, target_error=-1), "at least 0"),
        (lambda gas: GrowingNeuralGas(3, 10**6), "from 2 to 5000"),
    ],
)
def test_bad_use_is_named(use, message):
    with pytest.raises(InputError, match=message):
        use(GrowingNeuralGas(3, 10))


@pytest.mark.cuda
def test_the_gas_works_on_cuda():
    points, here, there = blobs(30, 6), GrowingNeuralGas(6, 31), GrowingNeuralGas(6, 31).cuda()
    for gas in (here, there):
        gas.fit(points, seed=0, units=30)
        gas.polish(points)
        assert gas.insert(points[:2]) == 1
    assert there(points).is_cuda
    assert there.quantization_error(points) < 1.01 * here.quantization_error(points)


def test_a_device_without_float64_tells_close_points_apart(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_mps", True)
    monkeypatch.setattr(torch.Tensor, "double", None)
    units = torch.tensor([[0.0, 0.0], [1000.0, 0.0], [1000.0, 0.01]])
    gas = GrowingNeuralGas(2, 3, batched=True)
    gas.insert(units)
    assert gas(units + torch.tensor([0, 0.001])).tolist() == [0, 1, 2]

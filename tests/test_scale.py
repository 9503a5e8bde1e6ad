"""Exact transport without a matrix: trees of boxes, tiles of products, and grids."""

import tracemalloc

import numpy as np
import ot
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from truth import ROUNDS

import monge

R = np.random.default_rng

CLOUDS = {
    "even": lambda rng, n, d: rng.random((n, d)),
    "clusters": lambda rng, n, d: rng.random((6, d))[rng.integers(0, 6, n)] + 0.02 * rng.normal(size=(n, d)),
    "lattice": lambda rng, n, d: rng.integers(1, 12, (n, d)).astype(float),
    "heavy tails": lambda rng, n, d: rng.standard_t(2, (n, d)).clip(-80, 80),
    "on a line": lambda rng, n, d: np.outer(rng.random(n), np.arange(1, d + 1)) + 1,
}


def pot(cost, a, b):
    return ot.emd2(a, b, cost, numItermax=10**9)


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", "cityblock", "cosine", "haversine"])
def test_the_prices_hold_against_every_pair(cloud, metric):
    for seed in range(ROUNDS):
        rng = R([seed, len(cloud), len(metric)])
        d, (n, m) = 2 if metric == "haversine" else rng.integers(2, 5), rng.integers(1100, 2300, 2)
        x, y, a, b = CLOUDS[cloud](rng, n, d), CLOUDS[cloud](rng, m, d), rng.integers(0, 9, n), rng.random(m)
        points, square = monge.Points(x, y, metric), monge.Points(x[:1100], y[:1100], metric)
        limit = float(np.quantile(points.block(0, 20), 0.05))
        assert monge.transport(points, a / a.sum(), b / b.sum()).verify(points)
        assert monge.transport(points, a, b, amount=b.sum() / 2).verify(points)
        assert monge.transport(points, a, b, max_cost=limit).verify(points)
        assert monge.assign(points).verify(points)
        assert monge.assign(points, max_cost=limit).verify(points)
        assert monge.assign(square).verify(square)
        assert monge.assign(square, maximize=True).verify(square)


@pytest.mark.parametrize("p", [1, 1.5, 2, 3])
def test_equals_pot(p):
    x, y = CLOUDS["clusters"](R(0), 1500, 2), CLOUDS["clusters"](R(1), 1200, 2)
    expected = pot(cdist(x, y) ** p, ot.unif(1500), ot.unif(1200)) ** (1 / p)
    assert monge.wasserstein(x, y, p=p) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("d", [1, 2, 30])
def test_an_offset_loses_no_digits(d):
    x, y = R(0).integers(0, 1024, (2, 1500, d)) / 1024
    near = monge.assign(monge.Points(x, y))
    assert monge.assign(monge.Points(x + 2**40, y + 2**40)).cost == pytest.approx(near.cost, rel=1e-12)


def test_a_slight_jitter_is_matched_and_measured():
    x, jitter = CLOUDS["clusters"](R(0), 6000, 2), 1e-9 * R(1).normal(size=(6000, 2))
    weights, moves = R(2).random(6000), np.sum((x + jitter - x) ** 2, 1)
    assert monge.assign(monge.Points(x, x + jitter)).cost == pytest.approx(moves.sum(), rel=1e-9, abs=0)
    expected = np.sqrt(moves @ weights / weights.sum())
    assert monge.wasserstein(x, x + jitter, weights, weights) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(("n", "d", "options"), [(20_000, 2, {}), (20_000, 2, {"amount": 0.8}), (7000, 30, {})])
def test_memory_is_linear(n, d, options):
    x, y = R(0).normal(size=(2, n, d))
    points = monge.Points(x, y + 0.1)
    monge.transport(monge.Points(x[:1100], y[:1101]), **options)  # compiles
    tracemalloc.start()
    result = monge.transport(points, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (2000 * n if d == 2 else 4 * n * n)  # with many axes, a coarser problem may keep its matrix
    assert result.verify(points)


@pytest.mark.parametrize("shape", [(1,), (300,), (3000,), (7, 5), (40, 33), (1, 50), (12, 11, 10)])
def test_a_grid_equals_pot(shape):
    a, b = R(0).integers(0, 200, shape) * (R(1).random(shape) < 0.9), R(2).random(shape) ** 4
    a.flat[0] += 1
    pixels = np.indices(shape).reshape(len(shape), -1).T
    cost, a, b = cdist(pixels, pixels, "sqeuclidean"), a / a.sum(), b / b.sum()
    result = monge.transport(monge.Grid(shape), a, b)
    assert result.cost == pytest.approx(pot(cost, a.ravel(), b.ravel()), rel=1e-9)
    assert result.verify(cost)


def test_a_shifted_image_in_whole_numbers():
    image = np.pad(R(0).integers(0, 256, (40, 40), np.uint8), 8)
    result = monge.transport(monge.Grid(image.shape), image, np.roll(image, (6, -4), (0, 1)))
    assert result.cost == 52 * int(image.sum())
    assert isinstance(result.cost, int)
    np.testing.assert_array_equal(result.interpolate(0.5), np.roll(image, (3, -2), (0, 1)))


def test_bad_grids():
    for shape in (), (0, 3), (2, 2, 2, 2), (2.5,), np.ones((4, 4)):
        with pytest.raises(ValueError, match="one to three positive integers"):
            monge.Grid(shape)
    with pytest.raises(ValueError, match=r"\(3, 2\), but the grid has shape \(2, 3\)"):
        monge.transport(monge.Grid((2, 3)), np.ones((3, 2)), np.ones((2, 3)))


@pytest.mark.parametrize(("n", "d"), [(30, 2), (1500, 2), (500, 12)])
def test_a_gap_between_the_clouds_changes_no_pair(n, d):
    x, y = R(0).integers(0, 2**20, (2, n, d)) / 2**20
    for maximize in False, True:
        far = monge.Points(x, y + 2**30)
        result, near = (monge.assign(each, maximize=maximize) for each in (far, monge.Points(x, y)))
        assert np.sum((x - y[result.cols]) ** 2) == pytest.approx(near.cost, rel=1e-12)
        assert result.verify(far)


def test_a_far_outlier_among_empty_rows():
    (x, y), (a, b) = R(0).normal(size=(2, 3000, 2)), R(1).random((2, 3000))
    x[0], a[100:] = 1e6, 0
    points = monge.Points(x, y)
    assert monge.transport(points, a / a.sum(), b / b.sum()).verify(points)


def with_outliers(n, m, d=2):
    x, y = R(0).random((n, d)), R(1).random((m, d))
    x[0], y[0] = 1e9, -1e9
    return x, y


def assert_near_points_are_optimal(x, y, result, metric="sqeuclidean", maximize=False):
    cost = cdist(x, y, metric)
    paid = cost[result.rows, result.cols]
    far = paid > 100
    near = np.delete(np.delete(cost, result.rows[far], 0), result.cols[far], 1)
    assert paid[~far].sum() == pytest.approx(near[linear_sum_assignment(near, maximize)].sum(), rel=1e-10)
    assert result.verify(monge.Points(x, y, metric))


@pytest.mark.parametrize(
    ("shape", "metric", "options"),
    [
        ((300, 300), "sqeuclidean", {}),
        ((1449, 1449), "sqeuclidean", {}),
        ((1449, 1449, 12), "euclidean", {}),
        ((1449, 1449), "sqeuclidean", {"maximize": True}),
        ((1500, 1449), "sqeuclidean", {}),
        ((1500, 1449), "sqeuclidean", {"max_cost": 1e30}),
    ],
)
def test_far_outliers_do_not_drown_the_other_points(shape, metric, options):
    x, y = with_outliers(*shape)
    result = monge.assign(monge.Points(x, y, metric), **options)
    assert len(result.rows) == len(y)
    assert_near_points_are_optimal(x, y, result, metric, options.get("maximize", False))


def test_outliers_at_several_distances_take_the_points_nearest_to_them():
    x, y = with_outliers(1500, 1500)
    x[1] = 1e5
    result = monge.assign(monge.Points(x, y))
    assert result.cols[:2].tolist() == np.argsort(-y.sum(1))[:2].tolist()
    assert_near_points_are_optimal(x, y, result)


def test_far_outliers_do_not_drown_unequal_masses():
    (x, y), a, b = with_outliers(1500, 1449), R(2).dirichlet(np.full(1500, 9)), R(3).dirichlet(np.full(1449, 9))
    result, cost = monge.transport(monge.Points(x, y), a, b), cdist(x, y, "sqeuclidean")
    near = result.plan.toarray()[1:, 1:]
    best = ot.emd2(near.sum(1), near.sum(0), cost[1:, 1:], numItermax=10**8)
    assert np.sum(near * cost[1:, 1:]) == pytest.approx(best, rel=1e-9)
    assert result.marginal_error < 1e-13
    assert result.verify(cost)


@pytest.mark.parametrize("n", [30, 1449])
@pytest.mark.parametrize("form", [monge.Points, lambda x, y: cdist(x, y, "sqeuclidean")])
def test_verify_sees_a_bad_swap_beside_far_outliers(n, form):
    x, y = with_outliers(n, n)
    result = monge.assign(monge.Points(x, y))
    two = [row for row in range(1, n) if result.cols[row]][:2]
    result.cols[two] = result.cols[two[::-1]]
    with pytest.raises(ValueError, match="does not cost its prices"):
        result.verify(form(x, y))


@pytest.mark.parametrize("seed", range(12 * ROUNDS))
def test_plans_solved_in_layers_stay_sparse_and_proved(seed, monkeypatch):
    monkeypatch.setattr(monge.Points, "vast", True)
    rng = R(seed)
    x, y = (np.exp(6 * rng.normal(size=(n, 1 + seed % 2))) for n in (90, 130))
    points, a, b = monge.Points(x, y, "cityblock"), rng.dirichlet(np.ones(90)), rng.dirichlet(np.ones(130))
    for options in {}, {"amount": 0.9}, {"max_cost": 1e20}:
        result = monge.transport(points, a, b, **options)
        assert len(result.rows) < 90 + 130
        assert result.marginal_error < 1e-13
        assert result.verify(points)

"""`Points` and `wasserstein`."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance
from truth import linear_program

import monge

R = np.random.default_rng


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", "cityblock", "cosine"])
@pytest.mark.parametrize("d", [2, 7, 50])
@pytest.mark.parametrize(("n", "m"), [(30, 20), (450, 450), (600, 400)])
def test_points_equal_their_matrix(metric, d, n, m):
    x, y = R(d).normal(size=(n, d)), R(d + 1).normal(size=(m, d)) + 0.3
    matrix, points = cdist(x, y, metric), monge.Points(x, y, metric)
    for maximize in False, True:
        result = monge.assign(points, maximize=maximize)
        assert result.cost == pytest.approx(matrix[linear_sum_assignment(matrix, maximize)].sum(), rel=1e-10)
        assert result.verify(points)
    a, b = R(0).integers(0, 5, n), R(1).integers(0, 5, m)
    assert monge.transport(points, a / a.sum(), b / b.sum()).verify(matrix)
    assert monge.transport(points, a, b, amount=10).verify(points)


@pytest.mark.parametrize("d", [2, 64])
def test_close_points_far_from_the_origin_keep_their_digits(d):
    x = 1e6 + R(0).normal(size=(500, d))
    y = x + 1e-7 * R(1).normal(size=x.shape)
    assert monge.assign(monge.Points(x, y[::-1])).cost == pytest.approx(((x - y) ** 2).sum(), rel=1e-9)


def test_haversine():
    def km(here, there):
        return monge.assign(monge.Points([here], [there], "haversine")).cost

    half_way_round = np.pi * 6371.0088
    assert km((0, 179.5), (0, -179.5)) == pytest.approx(half_way_round / 180, rel=1e-12)
    assert km((0, 0), (1e-6, 180)) == pytest.approx(half_way_round * (1 - 1e-6 / 180), rel=1e-12)
    assert km((51.5074, -0.1278), (48.8566, 2.3522)) == pytest.approx(343.6, abs=0.1)
    london, paris = pd.DataFrame({"lon": [-0.1278], "lat": [51.5074]}), [(48.8566, 2.3522)]
    assert monge.assign(monge.Points(london, paris, "haversine")).cost == pytest.approx(343.6, abs=0.1)


def test_optimal_routes_in_the_plane_do_not_cross():
    x, y = R(0).random((2, 60, 2))
    y = y[monge.assign(monge.Points(x, y, "euclidean")).cols]

    def side(points):
        return (y - x)[:, None, 0] * (points - x[:, None])[..., 1] - (y - x)[:, None, 1] * (points - x[:, None])[..., 0]

    straddles = side(x) * side(y) < 0
    assert not (straddles & straddles.T).any()


def test_frames_give_names_and_match_columns_by_name():
    taxis = pd.DataFrame({"x": [0, 9], "y": [9, 0]}, ["red", "blue"])
    fares = pd.DataFrame({"y": [0, 9], "x": [9, 0]}, ["east", "north"])
    assert monge.assign(monge.Points(taxis, fares)).pairs == [("red", "north"), ("blue", "east")]


@pytest.mark.parametrize(
    ("x", "y", "metric", "words"),
    [
        ([[1, 2]], [[1, 2, 3]], "euclidean", "2 coordinates"),
        ([[1, np.nan]], [[1, 2]], "euclidean", "row 0, column 1"),
        ([[1, 2]], [[0, 0]], "cosine", "column 0 is all zeros"),
        ([[120, 40]], [[0, 0]], "haversine", "latitude"),
        ([[1e200, 0]], [[0, 0]], "sqeuclidean", "Rescale"),
        ([[1, 2]], [[1, 2]], "manhattan", "cityblock"),
        (np.zeros((2, 3, 3)), [[1]], "euclidean", "reshape"),
    ],
)
def test_bad_points(x, y, metric, words):
    with pytest.raises(ValueError, match=words):
        monge.Points(x, y, metric)


def test_known_distances():
    assert monge.wasserstein([[2.5, -1, 4]], [[2.5, 2, 0]]) == 5
    x, y, k = [[0, 0], [4, 0]], [[4, 3], [0, 3], [2, 3]], [0, 1, 2, 3]
    assert monge.wasserstein(x, y, p=1) == pytest.approx(2 + 13**0.5 / 3, rel=1e-12)
    assert monge.wasserstein(x, y) == pytest.approx((31 / 3) ** 0.5, rel=1e-12)
    for p, power in (1, 2.5), (2, 6.5), (3, 17.5):
        assert monge.wasserstein(k, k, [3, 1, 0, 0], [0, 0, 1, 3], p=p) == pytest.approx(power ** (1 / p), rel=1e-12)
    assert monge.wasserstein([3, 1, 0, 0], [0, 0, 1, 3]) == 0


@pytest.mark.parametrize("p", [1, 1.5, 2, 7])
@pytest.mark.parametrize("d", [1, 3])
def test_equals_a_linear_program(p, d):
    rng = R(0)
    for _ in range(15):
        n, m = rng.integers(1, 15, 2)
        x, y, a, b = rng.normal(size=(n, d)), rng.normal(size=(m, d)), rng.integers(0, 4, n), rng.random(m)
        a[0] += 1
        best = linear_program(cdist(x, y) ** p, a / a.sum(), b / b.sum()) ** (1 / p)
        assert monge.wasserstein(x, y, a, b, p=p) == pytest.approx(best, rel=1e-7)
        assert monge.wasserstein(y, x, b, a, p=p) == pytest.approx(best, rel=1e-7)


@pytest.mark.parametrize("side", [1, -1])
def test_a_faint_tail_counts(side):
    assert monge.wasserstein([0, side * 1e9], [0], [1, 1e-17]) == pytest.approx(10**0.5)


def test_masked_points_are_refused():
    with pytest.raises(ValueError, match="masked"):
        monge.wasserstein(np.ma.masked_less([1, 2, -9999], 0), [1, 2])


def test_a_long_line_equals_scipy():
    x, y, a = R(0).normal(size=50_000), R(1).exponential(size=30_001), R(2).random(50_000)
    assert monge.wasserstein(x, y, a, p=1) == pytest.approx(wasserstein_distance(x, y, a), rel=1e-9)


@pytest.mark.parametrize("p", [1, 2, 50, 1000])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
@pytest.mark.parametrize("d", [1, 2])
def test_a_shift_is_its_own_distance_at_any_scale_and_power(p, scale, d):
    x = R(0).integers(0, 1024, (40, d)) * scale
    assert monge.wasserstein(x, (x + scale * np.eye(d)[0] / 4)[::-1], p=p) == pytest.approx(scale / 4, rel=1e-9, abs=0)


@pytest.mark.parametrize("d", [1, 2])
def test_one_distribution_written_two_ways_is_at_distance_zero(d):
    x, counts = R(0).normal(size=(30, d)) * 1e6, R(1).integers(1, 9, 30)
    assert monge.wasserstein(x, x.repeat(counts, 0), counts / 7, p=4) == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [({"p": 0.5}, "at least 1"), ({"p": np.inf}, "finite"), ({"a": [0, 0]}, "all 0"), ({"b": [1, -1]}, "negative")],
)
def test_bad_distances(options, words):
    with pytest.raises(ValueError, match=words):
        monge.wasserstein([0, 1], [2, 3], **options)


def test_a_huge_offset_and_a_huge_power_together():
    rng = np.random.default_rng(0)
    for _ in range(20):
        x, y = rng.integers(0, 2, (4, 9)) * 1.0, rng.integers(0, 2, (9, 9)) * 1.0
        a, b = rng.dirichlet(np.ones(4)), rng.dirichlet(np.ones(9))
        near = monge.wasserstein(x, y, a, b, p=2000)
        assert monge.wasserstein(x + 2.0**52, y + 2.0**52, a, b, p=2000) == pytest.approx(near, rel=1e-9)

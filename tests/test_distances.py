"""Sliced and Sinkhorn distances, and divergences between histograms."""

import numpy as np
import ot
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy

import monge

R = np.random.default_rng


@pytest.mark.parametrize("p", [1, 2, 3.5])
@pytest.mark.parametrize(
    ("n", "m", "weighted"), [(50, 50, False), (50, 31, False), (50, 31, True), (9000, 9001, False)]
)
def test_sliced_equals_pot(p, n, m, weighted):
    x, y, axes = R(0).normal(size=(n, 4)), R(1).random((m, 4)), R(2).normal(size=(20, 4))
    a = R(3).random(n) if weighted else np.ones(n)
    unit = (axes / np.linalg.norm(axes, axis=1, keepdims=True)).T
    expected = ot.sliced_wasserstein_distance(x, y, a / a.sum(), p=p, projections=unit)
    assert monge.sliced_wasserstein(x, y, a, p=p, directions=axes) == pytest.approx(expected, rel=1e-9)


def test_sliced_sees_a_shift_over_the_root_of_the_dimension():
    x = 1e9 + R(0).integers(0, 100, (40, 4))
    distance = monge.sliced_wasserstein(x, x + 1, directions=20_000)
    assert distance == pytest.approx(1, rel=0.02)
    assert distance == pytest.approx(monge.sliced_wasserstein(x - 1e9, x - 1e9 + 1, directions=20_000), rel=1e-12)
    assert distance != monge.sliced_wasserstein(x, x + 1, directions=20_000, seed=1)


@pytest.mark.parametrize("directions", [0, 2.5, [[1, 2, 3]], [[0, 0]]])
def test_bad_directions(directions):
    with pytest.raises(ValueError, match="directions"):
        monge.sliced_wasserstein([[0, 0]], [[1, 1]], directions=directions)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_line_keeps_its_input(dtype):
    x, y = R(0).random((2, 200_000)).astype(dtype)
    before = x.copy()
    expected = np.sqrt(np.mean((np.sort(x).astype(float) - np.sort(y)) ** 2))
    assert monge.wasserstein(x, y) == pytest.approx(expected, rel=1e-12)
    assert (x == before).all()


def test_sinkhorn_divergence_of_single_points():
    x, y = [[2.5, -1, 4]], [[2.5, 2, 0]]
    assert monge.sinkhorn_divergence(x, x, reg=0.1) == 0
    assert monge.sinkhorn_divergence(x, y, reg=0.1) == pytest.approx(25, rel=1e-12)


@pytest.mark.parametrize("reg", [10, 0.1, 1e-4])
def test_sinkhorn_divergence_is_its_three_objectives(reg):
    x, y, a = R(0).normal(size=(60, 3)), R(1).random((45, 3)), R(2).integers(0, 4, 60)
    sides = (x, a / a.sum()), (y, None)
    xy, xx, yy = (
        monge.transport(monge.Points(sides[i][0], sides[j][0]), sides[i][1], sides[j][1], reg=reg).objective
        for i, j in ((0, 1), (0, 0), (1, 1))
    )
    assert monge.sinkhorn_divergence(x, y, a, reg=reg) == pytest.approx(xy - (xx + yy) / 2, rel=1e-8)
    assert monge.sinkhorn_divergence(x, x[::-1] + 2, a, a[::-1], reg=reg) == pytest.approx(12, rel=1e-8)


def test_histograms_equal_scipy():
    p, q = R(0).integers(0, 9, 50), R(1).random(50)
    assert monge.kl_divergence(p, q) == pytest.approx(entropy(p, q), rel=1e-12)
    assert monge.js_divergence(p, q) == pytest.approx(jensenshannon(p, q) ** 2, rel=1e-12)
    assert monge.total_variation(p, q) == pytest.approx(np.abs(p / p.sum() - q / q.sum()).sum() / 2)


def test_nearly_equal_histograms_and_a_subnormal_bin():
    assert monge.js_divergence([0.35, 0.65], [0.350000001, 0.649999999]) == pytest.approx(5.49e-19, rel=1e-2, abs=0)
    assert 0 <= monge.js_divergence([0.5, 0.5, 0], [0.5, 0.5, 5e-324]) <= 1e-300
    assert monge.kl_divergence([1, 1], [1, 5e-324]) == pytest.approx(-np.log(5e-324) / 2 - np.log(2))


@pytest.mark.parametrize("t", [3, 7, 20])
def test_only_wasserstein_sees_how_far_a_histogram_moved(t):
    p, bins = np.pad([1, 2, 1], (0, 30)), np.arange(33)
    q = np.roll(p, t)
    assert (monge.total_variation(p, q), monge.kl_divergence(p, q)) == (1, np.inf)
    assert monge.js_divergence(p, q) == pytest.approx(np.log(2), rel=1e-15)
    assert monge.wasserstein(bins, bins, p, q) == pytest.approx(t)


def test_which_are_symmetric_and_keep_the_triangle_inequality():
    def wasserstein(p, q):
        return monge.wasserstein([0, 1, 2], [0, 1, 2], p, q)

    triples = R(0).dirichlet([0.5] * 3, (200, 3))
    for distance, symmetric, triangle in [
        (wasserstein, True, True),
        (monge.total_variation, True, True),
        (monge.js_divergence, True, False),
        (monge.kl_divergence, False, False),
    ]:
        assert all(np.isclose(distance(p, q), distance(q, p)) for p, q, _ in triples) == symmetric
        assert all(distance(p, r) <= distance(p, q) + distance(q, r) + 1e-12 for p, q, r in triples) == triangle


def test_series_go_by_their_labels():
    assert monge.total_variation(pd.Series({"a": 1, "b": 3}), pd.Series({"c": 1, "b": 2, "a": 1})) == 0.25


@pytest.mark.parametrize(
    ("p", "words"), [([1, -1], r"p\[1\]` is -1"), ([0, 0], "all 0"), ([1, 2, 3], "same bins"), ([np.nan, 1], "nan")]
)
def test_bad_histograms(p, words):
    with pytest.raises(ValueError, match=words):
        monge.js_divergence(p, [1, 1])


@pytest.mark.parametrize("wrap", [np.asarray, lambda points: torch.tensor(points, dtype=torch.float32)])
def test_a_sinkhorn_divergence_far_below_reg(wrap):
    x = R(0).integers(-2000, 2000, (300, 2)) / 1024
    found = monge.sinkhorn_divergence(wrap(x), wrap(x + np.array([2**-13, 0])), reg=1)
    assert float(found) == pytest.approx(2**-26, rel=1e-3)

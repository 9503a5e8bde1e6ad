"""Distances on a line, against exact arithmetic."""

from bisect import bisect_left
from fractions import Fraction
from itertools import accumulate, pairwise

import numpy as np
import ot
import pytest
import torch
from scipy.stats import wasserstein_distance

import monge

R = np.random.default_rng

PLACES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "float32": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "ties": lambda rng, n: rng.integers(-3, 4, n),
    "offset": lambda rng, n: 1e12 + rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.choice([-1, 1], n) * np.exp(20 * rng.normal(size=n)),
    "outlier first": lambda rng, n: np.append(-1e30, rng.normal(size=n - 1)),
    "near ties": lambda rng, n: rng.integers(1, n + 1, n) * (1 + 2.0**-52 * rng.integers(0, 4, n)),
    "two tight clusters": lambda rng, n: rng.choice([-1, 1], n) + 2.0**-52 * rng.integers(0, 999, n),
    "strided": lambda rng, n: rng.normal(size=2 * n)[::-2],
}


def by_quantiles(x, y, a, b, p):
    """The integral of the two quantile functions' difference ** p, in fractions."""
    places, ends = [], []
    for points, counts in (x, a), (y, b):
        counts = np.ones(len(points), int) if counts is None else counts
        order = np.argsort(points)
        places.append([Fraction(place) for place in points[order].tolist()])
        ends.append([Fraction(end, int(counts.sum())) for end in accumulate(counts[order].tolist())])
    cuts = sorted({0, *ends[0], *ends[1]})
    total = sum(
        (hi - lo) * abs(places[0][bisect_left(ends[0], hi)] - places[1][bisect_left(ends[1], hi)]) ** p
        for lo, hi in pairwise(cuts)
    )
    return float(total) ** (1 / p)


@pytest.mark.parametrize("family", PLACES)
def test_equals_exact_arithmetic(family):
    rng = R(0)
    for n, m in (1, 1), (1, 7), (2, 2), (16, 16), (33, 20), (150, 150):
        for weighted in (False, False), (True, False), (True, True):
            x, y = PLACES[family](rng, n), PLACES[family](rng, m)
            a, b = (rng.integers(0, 5, len(side)) if on else None for side, on in zip((x, y), weighted, strict=True))
            for counts in (a, b)[: sum(weighted)]:
                counts[-1] += 1
            p = int(rng.integers(1, 4))
            expected = pytest.approx(by_quantiles(x, y, a, b, p), rel=1e-12, abs=0)
            assert monge.wasserstein(x, y, a, b, p=p) == expected
            assert monge.wasserstein(y[:, None], x[:, None], b, a, p=p) == expected


@pytest.mark.parametrize("family", ["near ties", "two tight clusters", "outlier first", "float32"])
def test_a_long_line_is_sorted_exactly(family):
    """One point out of order would leave a distance, since the other side is the same points, sorted."""
    x, a = PLACES[family](R(0), 60_000), R(1).integers(0, 4, 60_000)
    assert monge.wasserstein(x, np.sort(x.repeat(a)), a) == 0


def test_threads_share_a_long_weighted_line():
    x, y = R(0).standard_cauchy(70_000), R(1).exponential(size=50_001)
    a, b = R(2).random(70_000), R(3).random(50_001) ** 8
    before = x.copy(), a.copy()
    assert monge.wasserstein(x, y, a, b, p=1) == pytest.approx(wasserstein_distance(x, y, a, b), rel=1e-9)
    assert np.array_equal((x, a), before)


@pytest.mark.parametrize("p", [1, 2, 2.5, 50, 1000])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
@pytest.mark.parametrize("n", [9, 60_000])
def test_a_weighted_shift_at_any_scale_and_power(p, scale, n):
    x, a = R(0).permutation(n) * scale, R(1).integers(1, 9, n)
    assert monge.wasserstein(x, x[::-1] + scale / 4, a, a[::-1], p=p) == pytest.approx(scale / 4, rel=1e-9, abs=0)


def test_a_point_without_mass_sets_no_scale():
    assert monge.wasserstein(np.array([1e-200, 1e300]), np.zeros(1), np.array([1.0, 0])) == pytest.approx(1e-200, abs=0)


@pytest.mark.parametrize("p", [1, 100])
def test_a_distance_beyond_float64_is_infinite(p):
    assert monge.wasserstein([1e308, 1.5e308], [-1e308], [1, 2], p=p) == np.inf


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("a", [None, np.array([1.0, 0, 2])])
def test_a_place_that_is_not_finite_is_refused(bad, a):
    with pytest.raises(ValueError, match="at row 1"):
        monge.wasserstein(np.array([0, bad, 1]), np.array([0, 2.0, bad]), a)


@pytest.mark.parametrize("a", [[1, -1, 2], [0, 0, 0], [1, np.nan, 1], [1, np.inf, 1], [1e308] * 3, [1, 1], [[1, 1, 1]]])
def test_bad_weights_in_arrays_are_refused(a):
    with pytest.raises(ValueError, match=r"mass|`a`"):
        monge.wasserstein(np.arange(3.0), np.arange(2.0), np.array(a))


def test_sliced_gradients_equal_pots():
    x, y, axes = (torch.tensor(R(k).normal(size=(n, 3)), requires_grad=k < 2) for k, n in enumerate((300, 211, 9)))
    a, b = (torch.tensor(R(n).dirichlet(np.ones(n))) for n in (300, 211))
    ours = monge.sliced_wasserstein(x, y, a, b, directions=axes)
    theirs = ot.sliced_wasserstein_distance(x, y, a, b, projections=(axes / axes.norm(dim=1, keepdim=True)).T)
    for found, expected in zip(*(torch.autograd.grad(loss, (x, y)) for loss in (ours, theirs)), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)

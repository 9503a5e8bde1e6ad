"""`assign` against brute force and SciPy, on seeded costs."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from truth import KINDS, ROUNDS, WIDE_KINDS, as_sparse, brute_force, exact

import monge


def solve(rng, cost, limit):
    """Minimise, through one of the equivalent forms that a caller may use."""
    form = rng.integers(4) if cost.dtype != object else 0
    given = (cost, np.asfortranarray(cost), as_sparse(cost) if form == 2 else cost, cost.tolist())[form]
    if rng.random() < 0.3 and form < 3 and cost.dtype.kind == "f":
        given, options = -given, {"maximize": True, "max_cost": None if limit is None else -limit}
    else:
        options = {"max_cost": limit}
    try:
        result = monge.assign(given, **options)
    except monge.InfeasibleError as error:
        group, reach, oriented = (
            (error.rows, error.cols, cost) if len(error.rows) > len(error.cols) else (error.cols, error.rows, cost.T)
        )
        assert len(group) > len(reach)
        assert np.flatnonzero((oriented[group] != np.inf).any(0)).tolist() == reach
        return None
    assert result.verify(given)
    assert (np.diff(result.rows) > 0).all()
    assert len(set(result.cols)) == len(result.cols)
    assert limit is not None or len(result.rows) == min(cost.shape)
    return sum(exact(value) - exact(limit or 0) for value in cost[result.rows, result.cols])


def some_limit(rng, cost):
    finite = cost[cost != np.inf]
    return rng.choice([*finite.tolist(), 0.5] if len(finite) < 99 else finite) if rng.random() < 0.35 else None


@pytest.mark.usefixtures("either_engine")
@pytest.mark.parametrize("kind", KINDS | WIDE_KINDS)
def test_small_problems_equal_brute_force(kind):
    rng = np.random.default_rng(0)
    for _ in range(40 * ROUNDS):
        cost = (KINDS | WIDE_KINDS)[kind](rng, *rng.integers(1, 6, 2))
        limit = some_limit(rng, cost)
        limit = None if limit is None or abs(limit) > 1e200 else limit
        found, best = solve(rng, cost, limit), brute_force(cost, limit)
        assert (found is None) == (best is None)
        assert found is None or abs(found - best) <= (1e-9 if cost.dtype.kind == "f" else 0), (cost, limit)


@pytest.mark.usefixtures("either_engine")
@pytest.mark.parametrize("kind", KINDS)
def test_larger_problems_equal_scipy(kind):
    rng = np.random.default_rng(1)
    for size in [20, 40, 70, 150, 300, 400, 650] * ROUNDS:
        n, m = rng.integers(size // 2, size, 2)
        for shape in (n, m), (size, size):
            cost = KINDS[kind](rng, *shape)
            limit = some_limit(rng, cost)
            capped = cost.astype(float) if limit is None else np.minimum(cost.astype(float) - limit, 0)
            try:
                best = pytest.approx(capped[linear_sum_assignment(capped)].sum(), rel=1e-12, abs=1e-10)
            except ValueError:
                best = None
            assert solve(rng, cost, limit) == best


@pytest.mark.parametrize("never", [1e12, 1e18, 1e30, 1e200])
@pytest.mark.parametrize("size", [30, 500])
def test_huge_costs_that_must_be_chosen_do_not_spoil_the_rest(never, size):
    rng = np.random.default_rng(2)
    small = np.where(rng.random((size, size)) < 2.5 / size, rng.random((size, size)), np.nan)
    moderate = np.nan_to_num(small, nan=size)
    expected = small[linear_sum_assignment(moderate)]
    found = small[tuple(monge.assign(np.nan_to_num(small, nan=never)))]
    assert np.isnan(found).sum() == np.isnan(expected).sum() > 0
    assert np.nansum(found) == pytest.approx(np.nansum(expected), rel=1e-12)


def test_wide_integers_at_size():
    rng = np.random.default_rng(3)
    small = rng.integers(0, 1000, (500, 520))
    offsets = rng.integers(-(2**61), 2**61, (500, 1))
    result = monge.assign(small + offsets)
    assert result.cost == sum(offsets.ravel().tolist()) + int(small[linear_sum_assignment(small)].sum())
    assert result.verify(small + offsets)

"""`transport` against a linear program, brute force and POT, on seeded costs."""

import numpy as np
import ot
import pytest
from truth import KINDS, ROUNDS, WIDE_KINDS, as_sparse, brute_force, exact, linear_program

import monge


def some_masses(rng, n, m):
    kind = rng.integers(5)
    if kind == 0:  # counts, with zeros and many equal sums
        return (rng.multinomial(2 * (n + m), np.full(size, 1 / size)) for size in (n, m))
    draw = (np.ones, rng.random, lambda size: rng.lognormal(0, 2, size), lambda size: rng.integers(1, 4, size))[
        kind - 1
    ]
    return (mass / mass.sum() for mass in (draw(n), draw(m)))


@pytest.mark.parametrize("kind", KINDS)
def test_equals_a_linear_program(kind):
    rng = np.random.default_rng(0)
    for size in [3, 4, 6, 6, 12, 12, 30, 50] * 4 * ROUNDS:
        n, m = rng.integers(1, size, 2)
        cost, (a, b) = KINDS[kind](rng, n, m), some_masses(rng, n, m)
        amount = limit = None
        if (mode := rng.integers(4)) < 2:
            a = a * rng.choice([1, 2])
            if mode:
                amount = min(a.sum(), b.sum()) * rng.choice([0, 0.3, 0.5, 1, 1])
            else:
                limit = float(rng.choice([*cost[np.isfinite(cost)], 1]))
        best = linear_program(cost.astype(float), a, b, amount, limit)
        sign = rng.choice([1, -1])
        given = int(sign) * (as_sparse(cost) if rng.random() < 0.3 else cost)
        options = {"amount": amount, "maximize": sign < 0, "max_cost": None if limit is None else sign * limit}
        if best is None:
            with pytest.raises(monge.InfeasibleError):
                monge.transport(given, a, b, **options)
            continue
        result = monge.transport(given, a, b, **options)
        assert result.verify(given)
        assert result.marginal_error < 1e-13
        assert sign * result.cost - (limit or 0) * result.amounts.sum() == pytest.approx(best, rel=1e-7, abs=1e-6)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("holes", "gated")])
def test_larger_problems_equal_pot(kind):
    rng = np.random.default_rng(1)
    for n, m in [(90, 100), (300, 200), (40, 900), (1500, 7), (400, 400)] * ROUNDS:
        cost, (a, b) = KINDS[kind](rng, n, m), some_masses(rng, n, m)
        result = monge.transport(cost, a, b)
        assert result.verify(cost)
        assert result.plan.nnz < n + m
        shifted = cost.astype(float) - float(cost.min())
        best = ot.emd2(a / a.sum(), b / b.sum(), shifted, numItermax=10**8) + float(cost.min())
        assert result.cost == pytest.approx(best * a.sum(), rel=1e-8, abs=1e-9)


@pytest.mark.parametrize("kind", WIDE_KINDS)
def test_wide_costs_equal_brute_force_on_unit_piles(kind):
    rng = np.random.default_rng(2)
    for _ in range(30 * ROUNDS):
        n, m = rng.integers(1, 5, 2)
        cost = WIDE_KINDS[kind](rng, n, m)
        rows, cols = rng.integers(0, n, 5), rng.integers(0, m, 5)
        result = monge.transport(cost, np.bincount(rows, minlength=n), np.bincount(cols, minlength=m))
        found = sum(
            exact(value) * exact(amount)
            for value, amount in zip(cost[result.rows, result.cols], result.amounts, strict=True)
        )
        assert abs(found - brute_force(cost[np.ix_(rows, cols)])) <= (1e-9 if cost.dtype.kind == "f" else 0), cost
        assert result.verify(cost)


@pytest.mark.parametrize("never", [1e9, 1e30, np.inf])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_of_masses_never_crosses_between_balanced_blocks(never, dtype):
    rng = np.random.default_rng(3)
    for size in [2, 3, 5, 20, 120] * 3 * ROUNDS:
        blocks = rng.random((3, size, size))
        a, b = rng.dirichlet(np.ones(size), (2, 3)).astype(dtype)
        cost = np.full((3, size, 3, size), never)
        cost[range(3), :, range(3)] = blocks
        best = sum(
            linear_program(
                blocks[k], *(mass[k] / mass[k].sum(dtype=float) for mass in (a.astype(float), b.astype(float)))
            )
            for k in range(3)
        )
        result = monge.transport(cost.reshape(3 * size, -1), a.ravel(), b.ravel())
        assert result.cost == pytest.approx(best, rel=1e-5)


def test_masses_over_many_orders_of_size():
    bins = np.linspace(-1, 1, 200)
    a, b = (np.exp(-((bins - centre) ** 2) / 0.005) for centre in (-0.3, 0.4))
    result = monge.transport(np.subtract.outer(bins, bins) ** 2, a / a.sum(), b / b.sum())
    assert result.cost == pytest.approx(monge.wasserstein(bins, bins, a, b) ** 2, rel=1e-12)
    assert result.cost == pytest.approx(0.49, rel=1e-3)


@pytest.mark.parametrize("method", [None, "simplex", "rational"])
@pytest.mark.parametrize("options", [{}, {"max_cost": -2.0}, {"amount": 0.0}, {"maximize": True}])
def test_masses_within_rounding_never_spoil_the_proof(method, options):
    rng = np.random.default_rng(4)
    for _ in range(12 * ROUNDS):
        x, y = (rng.normal(size=(size, 2)) for size in rng.integers(2, 15, 2))
        x[0] *= rng.choice([1, 1e9])
        a, b = (np.exp(-90 * np.linspace(-1, rng.random() + 0.5, len(side)) ** 2) for side in (x, y))
        points = monge.Points(x, y)
        assert monge.transport(points, a / a.sum(), b / b.sum(), method=method, **options).verify(points)


def test_a_fractional_limit_keeps_wide_integers_exact():
    cost = np.array([[5, 1], [2, 9]]) - 2**62
    result = monge.transport(cost, [1, 1], [1, 1], max_cost=0.3)
    assert result.cost == 3 - 2**63
    assert result.verify(cost)


def test_an_empty_row_of_wide_integers_is_priced_exactly():
    cost = np.array([[6, 0], [9, 7], [10**40 + 4, 10**40]], object)
    assert monge.transport(cost, [0.4, 0.6, 0], [0.3, 0.7]).verify(cost)

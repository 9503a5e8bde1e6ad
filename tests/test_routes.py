"""Which way a problem takes, and every engine on every family of costs."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from truth import KINDS, ROUNDS, WIDE_KINDS, as_sparse, brute_force, clusters, exact, gated, linear_program

import monge

R = np.random.default_rng
ASSIGNMENT_ENGINES = ["dense", "sparse", "auction", "dense-simplex", "simplex", "rational"]
TRANSPORT_ENGINES = ["dense-simplex", "simplex", "rational"]


def masses(n, m):
    return R(1).dirichlet(np.full(n, 5)), R(2).dirichlet(np.full(m, 5))


def points(n, m, d=2, offset=0.0):
    return monge.Points(R(3).random((n, d)), R(4).random((m, d)) + offset)


def with_an_empty_row(n, m):
    a, b = masses(n - 1, m)
    return monge.transport(R(0).random((n, m)), np.append(a, 0), b)


def with_outliers(n):
    x, y = R(0).random((2, n, 2))
    x[0], y[0] = 1e9, -1e9
    return monge.transport(monge.Points(x, y), *masses(n, n))


ROUTES = {
    "dense": lambda: monge.assign(R(0).random((30, 40))),
    "auction": lambda: monge.assign(clusters(R(0), 900, 900)),
    "transpose, auction": lambda: monge.assign(points(1200, 900)),
    "boxes, multiscale, simplex": lambda: monge.assign(points(2500, 2500)),
    "centring, dense": lambda: monge.assign(points(50, 50, offset=1e6)),
    "equal masses, dense": lambda: monge.transport(R(0).random((60, 60))),
    "equal masses, dense-simplex": lambda: monge.transport(R(0).random((60, 40))),
    "dense-simplex": lambda: monge.transport(R(0).random((60, 40)), *masses(60, 40)),
    "slack, dense-simplex": lambda: monge.transport(R(0).random((60, 40)), *masses(60, 40), amount=0.5),
    "simplex": lambda: monge.transport(R(0).random((500, 400)), *masses(500, 400)),
    "transpose, simplex": lambda: monge.transport(R(0).random((400, 500)), *masses(400, 500)),
    "empty rows, simplex": lambda: with_an_empty_row(500, 400),
    "Monge array, simplex": lambda: monge.transport(np.outer(R(0).random(500), R(1).random(400)), *masses(500, 400)),
    "line": lambda: monge.transport(points(500, 400, d=1), *masses(500, 400)),
    "duplicates, dense-simplex": lambda: monge.transport(
        monge.Points(*R(0).integers(0, 9, (2, 500, 2))), *masses(500, 500)
    ),
    "layers, boxes, multiscale, simplex": lambda: with_outliers(1500),
    "rational": lambda: monge.transport(np.array([[1, 4], [2, 3]]) + 2**60, [2, 1], [1, 2]),
}


@pytest.mark.parametrize("route", ROUTES)
def test_routes(route):
    result = ROUTES[route]()
    assert ", ".join(result.route) == route
    assert result.method == result.route[-1]


def test_a_big_m_is_taken_out():
    assert monge.assign(gated(R(0), 900, 900, 1e18)).route[0] == "big M"


@pytest.mark.parametrize("method", ASSIGNMENT_ENGINES)
@pytest.mark.parametrize("kind", KINDS)
def test_every_engine_assigns_every_family(kind, method):
    rng = R(5)
    for size in [3, 8, 20, 70] * ROUNDS:
        n, m = rng.integers(1, size, 2) if rng.random() < 0.6 else (size, size)
        cost = KINDS[kind](rng, n, m)
        limit = float(np.median(cost[np.isfinite(cost)])) if rng.random() < 0.3 and np.isfinite(cost).any() else None
        gains = cost.astype(float) if limit is None else np.minimum(cost.astype(float) - limit, 0)
        try:
            best = gains[linear_sum_assignment(gains)].sum()
        except ValueError:
            with pytest.raises(monge.InfeasibleError):
                monge.assign(cost, method=method)
            continue
        result = monge.assign(cost, max_cost=limit, method=method)
        assert result.verify(cost)
        assert result.cost - (limit or 0) * len(result.rows) == pytest.approx(best, rel=1e-9, abs=1e-9)
        assert result.method == method or kind in ("gated", "holes", "gated by 1e5")


@pytest.mark.parametrize("method", TRANSPORT_ENGINES)
@pytest.mark.parametrize("kind", KINDS)
def test_every_engine_transports_every_family(kind, method):
    rng = R(6)
    for size in [3, 8, 20, 40] * ROUNDS:
        n, m = rng.integers(1, size, 2)
        cost = KINDS[kind](rng, n, m)
        a, b = (rng.multinomial(3 * size, np.full(k, 1 / k)) / 7 for k in (n, m))
        amount = a.sum() / 3 if rng.random() < 0.3 else None
        given = as_sparse(cost) if rng.random() < 0.3 else cost
        best = linear_program(cost.astype(float), a, b, amount)
        if best is None:
            with pytest.raises(monge.InfeasibleError):
                monge.transport(given, a, b, amount=amount, method=method)
            continue
        result = monge.transport(given, a, b, amount=amount, method=method)
        assert result.verify(given)
        assert result.cost == pytest.approx(best, rel=1e-7, abs=1e-6)
        assert result.method == method or kind in ("gated", "holes", "gated by 1e5")


@pytest.mark.parametrize("method", ASSIGNMENT_ENGINES)
@pytest.mark.parametrize("kind", WIDE_KINDS)
def test_a_forced_engine_with_too_few_digits_hands_over(kind, method):
    rng = R(7)
    for _ in range(4 * ROUNDS):
        cost = WIDE_KINDS[kind](rng, *rng.integers(1, 6, 2))
        result = monge.assign(cost, method=method)
        found = sum(exact(value) for value in cost[result.rows, result.cols])
        assert abs(found - brute_force(cost)) <= (1e-9 if cost.dtype.kind == "f" else 0)
        assert result.verify(cost)


@pytest.mark.parametrize("method", ["line", *TRANSPORT_ENGINES])
def test_every_engine_on_a_line(method):
    line, (a, b) = points(30, 20, d=1), masses(30, 20)
    result = monge.transport(line, a, b, method=method)
    assert result.method == method
    assert result.cost == pytest.approx(linear_program(line.block(0, 30), a, b))
    assert result.verify(line)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "hungarian"}, "no method 'hungarian'. Choose from dense, "),
        ({"method": "auction"}, "needs an assignment"),
        ({"method": "line"}, "needs `Points` on a line"),
        ({"method": "simplex", "reg": 1.0}, "picks an exact engine"),
    ],
)
def test_a_method_that_cannot_serve_is_refused(options, words):
    with pytest.raises(monge.InputError, match=words):
        monge.transport([[1, 4], [2, 3]], [2, 1], [1, 2], **options)


@pytest.mark.parametrize("method", ["dense", "dense-simplex", "rational"])
def test_no_engine_is_forced_to_list_too_many_pairs(method):
    with pytest.raises(monge.InputError, match=f"`method='{method}'` needs"):
        monge.assign(points(50_000, 50_000), method=method)


@pytest.mark.parametrize("size", [1, 2, 7, 16, 17, 40])
def test_the_short_ways_agree_with_a_linear_program(size):
    rng = R(size)
    for d, p in (2, 2), (3, 1), (37, 3.5):
        x, y = rng.normal(size=(size, d)), rng.normal(size=(size + rng.integers(4), d))
        a, b = rng.integers(0, 4, len(x)) + np.eye(len(x))[0], rng.random(len(y))
        cost = np.linalg.norm(x[:, None] - y, axis=2) ** p
        shares = a / a.sum(), b / b.sum()
        best = linear_program(cost, *shares)
        assert monge.wasserstein(x, y, a, b, p=p) ** p == pytest.approx(best, rel=1e-7)
        assert monge.compat.emd2(*shares, cost) == pytest.approx(best, rel=1e-7)
        result = monge.transport(cost, *shares)
        assert result.cost == pytest.approx(best, rel=1e-7)
        assert result.verify(cost)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1.0])
def test_the_short_ways_refuse_what_the_general_way_does(bad):
    x, a = R(0).random((4, 2)), np.array([bad, 1, 1, 1])
    with pytest.raises(monge.InputError, match="mass of row 0"):
        monge.wasserstein(x, x + 1, a)
    with pytest.raises(monge.InputError, match="mass of column 0"):
        monge.transport(x @ x.T, np.ones(4), a)
    if bad != -1:
        with pytest.raises(monge.InputError, match="`y` has"):
            monge.wasserstein(x, np.where(np.eye(4, 2), bad, x))


@pytest.mark.parametrize("shape", [(1, 20_000), (7919, 11)])
def test_a_very_thin_cost_is_not_left_to_the_dense_simplex(shape):
    assert monge.transport(R(0).random(shape), *masses(*shape)).method == "simplex"


def test_many_large_integers_are_totalled_exactly():
    values = R(0).integers(10**12, 2 * 10**12, 20_000)
    assert monge.assign(sparse.diags_array(values, format="csr", dtype=np.int64)).cost == sum(values.tolist())


def test_a_big_m_inside_other_reductions():
    assert monge.transport([[1e18, 2e-15, 1], [2000, 4e-11, 1], [1, 1, 1]], [1, 1, 0], [1, 1, 0]).cost == 2000
    cost = [[1e18, 1e-15], [1e3, 1e-11]]
    assert monge.assign(cost, max_cost=1e19).verify(cost)


@pytest.mark.parametrize("method", [None, "sparse", *ASSIGNMENT_ENGINES])
@pytest.mark.parametrize(("size", "limit"), [(1.0, 1e10), (1e9, 1e18)])
def test_a_huge_limit_does_not_blur_close_costs(size, limit, method):
    square = size * np.array([[1 + 5e-8, np.inf, np.inf], [1, np.inf, np.inf], [1 + 2e-8, np.inf, np.inf]])
    for cost in square, square[:, :1], as_sparse(square).tocsr(), as_sparse(square[:, :1]).tocsr():
        result = monge.assign(cost, max_cost=limit, method=method)
        assert result.rows.tolist() == [1]
        assert result.verify(cost)
    assert monge.transport(square, [2, 3, 2], [3, 1, 1], max_cost=limit).moves == [(1, 0, 3.0)]


@pytest.mark.parametrize("reg", [0.0, 0.1])
def test_results_can_be_pickled(reg):
    for cost in R(0).random((4, 5)), points(4, 5):
        result = monge.transport(cost, reg=reg)
        assert np.array_equal(pickle.loads(pickle.dumps(result)).plan.toarray(), result.plan.toarray())


@pytest.mark.parametrize("n", [100, 301])
def test_points_on_a_line_are_assigned_in_order(n):
    x, y = R(n).integers(0, 50, (2, n)) / 7
    result = monge.assign(line := monge.Points(x, y))
    assert result.method == "line"
    assert result.cost == pytest.approx(np.sum((np.sort(x) - np.sort(y)) ** 2))
    assert result.verify(line)

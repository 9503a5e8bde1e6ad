"""Entropic transport against Sinkhorn's iteration in the log domain, POT and its own optimality conditions."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, rel_entr
from truth import KINDS, ROUNDS, as_sparse, linear_program

import monge

R = np.random.default_rng


@pytest.fixture(params=["dense first", "never dense"])
def either_way(request, monkeypatch):
    if request.param == "never dense":
        monkeypatch.setattr("monge.solve.entropic.solver._DENSE_PAIRS", 0)


def sinkhorn(cost, a, b, reg, penalties=(np.inf, np.inf)):
    f, g = np.zeros(len(a)), np.zeros(len(b))
    for _ in range(3000):
        f = -reg * logsumexp((g - cost) / reg, 1, b) / (1 + reg / penalties[0])
        g = -reg * logsumexp((f - cost.T) / reg, 1, a) / (1 + reg / penalties[1])
    return np.outer(a, b) * np.exp((f[:, None] + g - cost) / reg)


def masses(rng, n, kind="random"):
    drawn = {
        "equal": np.ones(n),
        "random": rng.random(n),
        "skewed": rng.lognormal(0, 3, n),
        "tails": np.exp(-(np.linspace(-8, 8, n) ** 2)) * (rng.random(n) < 0.9) + (np.arange(n) == n // 2),
    }[kind]
    return drawn / drawn.sum()


def assert_optimal(result, cost, a, b, reg, tol=1e-6):
    """A plan of this form with the right sums is the optimum."""
    plan = result.plan.toarray()
    with np.errstate(divide="ignore"):
        logs = np.log(a)[:, None] + np.log(b) + (result.row_prices[:, None] + result.col_prices - cost) / reg
    assert np.abs(plan - np.exp(logs) / a.sum()).sum() < 1e-8 * a.sum()
    error = (np.abs(plan.sum(1) - a).sum() + np.abs(plan.sum(0) - b).sum()) / a.sum()
    assert error <= tol
    assert result.marginal_error == pytest.approx(error, abs=1e-9)
    assert result.cost == pytest.approx(np.sum(plan[plan > 0] * cost[plan > 0]), rel=1e-8, abs=1e-12)


@pytest.mark.usefixtures("either_way")
def test_small_reg_and_empty_bins():
    result = monge.transport([[50, 50.01, 7], [3, 3, 3], [50.01, 50, 7]], [0.5, 0, 0.5], [0.5, 0.5, 0], reg=0.01)
    s, t = 0.3655293, 0.1344707
    assert result.cost == pytest.approx(50 + 0.01 / (1 + np.e), abs=1e-6)
    np.testing.assert_allclose(result.plan.toarray(), [[s, t, 0], [0, 0, 0], [t, s, 0]], atol=1e-6)
    assert np.isfinite([*result.row_prices, *result.col_prices]).all()


@pytest.mark.parametrize("total", [1, 250])
@pytest.mark.usefixtures("either_way")
def test_equals_sinkhorn_in_the_masses_units(total):
    cost, a, b = R(0).random((23, 37)), masses(R(1), 23), masses(R(2), 37)
    plan = sinkhorn(cost, a, b, 0.05)
    result = monge.transport(cost, total * a, total * b, reg=0.05, tol=1e-11)
    np.testing.assert_allclose(result.plan.toarray(), total * plan, atol=1e-10 * total)
    objective = np.sum(plan * cost) + 0.05 * rel_entr(plan, np.outer(a, b)).sum()
    assert result.objective == pytest.approx(total * objective, rel=1e-10)
    turned = monge.transport(-cost, total * a, total * b, reg=0.05, tol=1e-11, maximize=True)
    assert (turned.cost, turned.objective) == pytest.approx((-result.cost, -result.objective))
    np.testing.assert_allclose(turned.plan.toarray(), total * plan, atol=1e-10 * total)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [1, 1e-2, 1e-3, 1e-5])
@pytest.mark.usefixtures("either_way")
def test_reaches_the_tolerance_on_every_kind_of_cost(kind, share):
    for seed in range(4 * ROUNDS):
        rng = R([seed, len(kind)])
        n, m = rng.integers(1, (12, 60, 250)[seed % 3], 2)
        m = n if seed % 4 == 0 else m
        cost = KINDS[kind](rng, n, m)
        a, b = (masses(rng, size, ("equal", "random", "skewed", "tails")[seed % 4]) for size in (n, m))
        finite = cost[np.isfinite(cost)]
        reg = share * (np.abs(finite).mean() if finite.any() else 1)
        try:
            result = monge.transport(as_sparse(cost) if seed % 2 else cost, a, b, reg=reg)
        except monge.InfeasibleError:
            assert linear_program(cost, 1e6 * a, 1e6 * b) is None or min(a[a > 0].min(), b[b > 0].min()) < 1e-12
        else:
            assert_optimal(result, cost, a, b, reg)


@pytest.mark.parametrize(
    ("metric", "d", "n", "m"),
    [
        ("sqeuclidean", 2, 2300, 2100),
        ("euclidean", 3, 1100, 1000),
        ("cityblock", 2, 300, 1200),
        ("cosine", 30, 500, 300),
    ],
)
@pytest.mark.parametrize("share", [0.1, 1e-3, 1e-5])
def test_points(metric, d, n, m, share):
    x, y, a, b = R(0).normal(size=(n, d)), R(1).random((m, d)) + 1, masses(R(2), n), masses(R(3), m)
    cost = cdist(x, y, metric)
    reg = share * cost.mean()
    assert_optimal(monge.transport(monge.Points(x, y, metric), a, b, reg=reg), cost, a, b, reg)


@pytest.mark.parametrize("shape", [(70,), (20, 31), (6, 7, 8)])
@pytest.mark.parametrize("reg", [30, 2, 0.01])
def test_grids(shape, reg):
    pixels = np.indices(shape).reshape(len(shape), -1).T
    a, b = masses(R(0), len(pixels), "tails"), masses(R(1), len(pixels))
    result = monge.transport(monge.Grid(shape), a.reshape(shape), b.reshape(shape), reg=reg)
    assert_optimal(result, cdist(pixels, pixels, "sqeuclidean"), a, b, reg)
    plan = result.plan.toarray()
    np.testing.assert_allclose(result.plan @ pixels, plan @ pixels, atol=1e-12)
    np.testing.assert_allclose(result.plan.T @ pixels, plan.T @ pixels, atol=1e-12)


@pytest.mark.parametrize(
    ("size", "options", "route"),
    [
        (30, {"reg": 0.01}, ("dense-lbfgs",)),
        (30, {"reg": 0.1, "unbalanced": 1}, ("lbfgs",)),
        (600, {"reg": 0.1}, ("lbfgs",)),
        (600, {"reg": 0.1, "start": np.zeros((2, 600)).tolist()}, ("warm start", "lbfgs")),
        (300, {"reg": 1e-5}, ("newton",)),
    ],
)
def test_routes(size, options, route):
    result = monge.transport(R(0).random((size, size)), **options)
    assert (result.route, result.method) == (route, route[-1])


@pytest.mark.usefixtures("either_way")
def test_bins_with_little_or_no_mass_have_the_price_of_a_little():
    cost, a, b = R(0).random((40, 50)), masses(R(1), 40, "tails"), masses(R(2), 50, "tails")
    result = monge.transport(cost, a, b, reg=0.02)
    f, g = result.row_prices, result.col_prices
    np.testing.assert_allclose(f, -0.02 * logsumexp((g - cost) / 0.02, 1, b), atol=1e-4)
    np.testing.assert_allclose(g, -0.02 * logsumexp((f - cost.T) / 0.02, 1, a), atol=1e-4)


def test_small_problems_on_several_threads():
    def solve(seed):
        return monge.transport(R(seed).random((100, 120)), reg=0.003).cost

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(solve, range(24))) == list(map(solve, range(24)))


def test_a_start_may_have_other_rows():
    cost = R(0).random((9, 8))
    result = monge.transport(cost, reg=0.1, start=monge.transport(cost[:5], reg=0.1))
    assert_optimal(result, cost, np.full(9, 1 / 9), np.full(8, 1 / 8), 0.1)


def test_a_plan_that_only_just_exists():
    cost = np.where(np.triu(np.ones((30, 30))), R(0).random((30, 30)), np.inf)
    assert_optimal(monge.transport(cost, reg=0.1), cost, np.full(30, 1 / 30), np.full(30, 1 / 30), 0.1)


@pytest.mark.usefixtures("either_way")
def test_huge_costs_beside_small_ones():
    cost = np.array([[7, 2, 9, 1e30], [3, 8, 6, 1e30], [5, 4, 1, 1e30], [1e30, 1e30, 1e30, 2]])
    assert monge.transport(cost, reg=0.01).cost == pytest.approx(2, abs=1e-5)


@pytest.mark.parametrize("penalties", [(0.3, 0.3), (0.05, 2.0), (np.inf, 0.5), (0.5, np.inf)])
def test_unbalanced(penalties):
    cost, a, b = R(0).random((15, 21)), masses(R(1), 15) * 2, masses(R(2), 21) / 2
    plan = sinkhorn(cost, a, b, 0.05, penalties)
    result = monge.transport(cost, a, b, reg=0.05, unbalanced=penalties, tol=1e-10)
    np.testing.assert_allclose(result.plan.toarray(), plan, atol=1e-9)

    def kl(p, q):
        return np.sum(rel_entr(p, q) - p + q)

    lost = (rho * kl(plan.sum(1 - k), (a, b)[k]) for k, rho in enumerate(penalties) if rho < np.inf)
    assert result.cost == pytest.approx(np.sum(plan * cost))
    assert result.objective == pytest.approx(np.sum(plan * cost) + 0.05 * kl(plan, np.outer(a, b)) + sum(lost))


def test_unbalanced_equals_pot():
    cost, a, b = R(0).random((15, 21)), masses(R(1), 15), masses(R(2), 21)
    plan = ot.sinkhorn_unbalanced(a, b, cost, 0.1, 0.7, stopThr=1e-14)
    np.testing.assert_allclose(monge.transport(cost, a, b, reg=0.1, unbalanced=0.7).plan.toarray(), plan, atol=1e-7)


@pytest.mark.parametrize("penalty", [1e-3, 1, 1e4])
@pytest.mark.parametrize("share", [1e-2, 1e-5])
def test_unbalanced_converges(penalty, share):
    x, y, a, b = R(0).normal(size=(200, 2)), R(1).normal(size=(150, 2)) + 1, R(2).random(200), R(3).random(150)
    result = monge.transport(monge.Points(x, y), a, b, reg=6 * share, unbalanced=penalty)
    plan = result.plan.toarray()
    wanted = a * np.exp(-result.row_prices / penalty), b * np.exp(-result.col_prices / penalty)
    assert sum(np.abs(plan.sum(1 - k) - wanted[k]).sum() for k in (0, 1)) <= 1e-6 * plan.sum()


def test_unbalanced_loses_what_has_nowhere_to_go():
    cost = np.array([[0, np.inf], [np.inf, np.inf]])
    result = monge.transport(cost, [1, 3], [1, 3], reg=1e-9, unbalanced=2)
    np.testing.assert_allclose(result.plan.toarray(), [[1, 0], [0, 0]], atol=1e-6)
    assert result.objective == pytest.approx(12)


@pytest.mark.usefixtures("either_way")
def test_a_warm_start_gives_the_same_plan_even_if_it_is_bad():
    cost, a = R(0).random((80, 80)), np.full(80, 1 / 80)
    first = monge.transport(cost, reg=1e-3)
    again = monge.transport(cost, reg=1e-3, start=first)
    np.testing.assert_allclose(again.col_prices, first.col_prices, atol=1e-12)
    for start in (a, 1e3 * R(1).normal(size=80)), monge.transport(cost):
        assert_optimal(monge.transport(cost, reg=1e-3, start=start), cost, a, a, 1e-3)


@pytest.mark.parametrize("wrap", [np.asarray, as_sparse])
def test_the_plan_applies_to_vectors(wrap):
    plan = monge.transport(wrap(R(0).random((5, 7))), reg=0.1).plan
    dense, right, left = plan.toarray(), R(1).random((7, 3)), R(2).random(5)
    pairs = (plan @ right, dense @ right), (left @ plan, left @ dense), (plan.T @ left, dense.T @ left)
    for found, expected in *pairs, (plan.sum(0), dense.sum(0)), (plan.sum(), 1), (np.asarray(plan.T), dense.T):
        np.testing.assert_allclose(found, expected)


def test_the_plan_notices_a_changed_cost():
    cost = R(0).random((5, 5))
    result = monge.transport(cost, reg=0.1)
    cost[:] = R(1).random((5, 5))
    with pytest.raises(ValueError, match="changed after the solve"):
        result.plan.toarray()


@pytest.mark.parametrize("reg", [0, 0.1])
def test_a_dense_plan_that_cannot_fit_is_refused(reg):
    from scipy.sparse import eye_array

    with pytest.raises(MemoryError, match=r"600,000 × 600,000 needs 2,880.0 GB.*(sparse|plan @)"):
        monge.transport(eye_array(600_000, format="csr"), reg=reg).plan.toarray()


def test_no_mass():
    result = monge.transport([[1, 2]], [0], [0, 0], reg=1)
    assert (result.cost, result.objective, result.plan.toarray().tolist()) == (0, 0, [[0, 0]])


@pytest.mark.parametrize(
    ("cost", "options", "error", "words"),
    [
        ([[1, np.nan], [1, 2]], {}, ValueError, "row 0, column 1"),
        ([[1, -np.inf], [1, 2]], {}, ValueError, "row 0, column 1"),
        ([[1, np.inf], [1, np.inf]], {}, monge.InfeasibleError, "column 0"),
        ([[1, np.inf], [1, 2]], {"a": [2, 1], "b": [1, 2]}, monge.InfeasibleError, "row 0"),
        ([[1, 2]], {"a": [1], "b": [1, 1]}, ValueError, "unbalanced"),
        ([[1, 2]], {"a": [1], "b": [0, 0], "unbalanced": (np.inf, 1)}, monge.InfeasibleError, "row 0"),
        ([[1, np.nan]], {"a": [1], "b": [1, 0]}, ValueError, "row 0, column 1"),
        ([[1, 2]], {"reg": -1}, ValueError, "positive"),
        ([[1, 2]], {"reg": np.nan}, ValueError, "positive"),
        ([[1, 2]], {"amount": 0.5}, ValueError, "unbalanced"),
        ([[1, 2]], {"reg": 0, "unbalanced": 1}, ValueError, "amount"),
        ([[1, 2]], {"unbalanced": 0}, ValueError, "positive penalty"),
        ([[1, 2]], {"start": ([0], [0])}, ValueError, "1 × 2"),
        (R(0).random((20, 30)), {"reg": 1e-17}, monge.ConvergenceError, "exact solver"),
    ],
)
def test_bad_input(cost, options, error, words):
    with pytest.raises(error, match=words):
        monge.transport(cost, **{"reg": 0.1} | options)


@pytest.mark.parametrize("size", [1e20, 1e300])
def test_a_huge_start_cannot_swallow_the_costs(size):
    cost = R(0).random((50, 40))
    for start in np.full(40, size), size * R(1).random(40):
        found = monge.transport(cost, reg=0.01, start=(np.zeros(50), start))
        assert found.cost == pytest.approx(monge.transport(cost, reg=0.01).cost, abs=1e-5)


def test_prices_that_float64_cannot_hold_are_no_answer():
    with pytest.raises(monge.ConvergenceError, match="exact solver"):
        monge.transport(1e12 + np.eye(2), reg=0.1)
    with pytest.raises(monge.ConvergenceError, match="Lower `unbalanced`"):
        monge.transport(R(0).random((5, 4)), np.ones(5), np.ones(4), reg=1e-5, unbalanced=1e8)


def test_a_long_chain_of_pairs_that_no_plan_can_use():
    cost = np.where(np.eye(500) + np.eye(500, k=1), 1 + np.eye(500), np.inf)
    assert_optimal(monge.transport(as_sparse(cost), reg=1), cost, np.full(500, 0.002), np.full(500, 0.002), 1)


@pytest.mark.parametrize("reg", [1e9, 1e12, 1e30])
@pytest.mark.usefixtures("either_way")
def test_a_huge_reg_gives_the_mean_cost(reg):
    cost = R(0).random((30, 20))
    assert monge.transport(cost, reg=reg).objective == pytest.approx(cost.mean(), rel=1e-9)

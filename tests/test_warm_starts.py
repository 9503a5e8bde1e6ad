"""A start changes the time of an exact solve, and never its optimum."""

import numpy as np
import ot
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from truth import KINDS, ROUNDS, linear_program

import monge
from monge.solve.engines import simplex

R = np.random.default_rng


def shares(rng, size, empty=0.0):
    weights = rng.random(size) * (rng.random(size) >= empty) + 1e-3 * (np.arange(size) == 0)
    return weights / weights.sum()


@pytest.mark.parametrize("method", [None, "simplex"])
@pytest.mark.parametrize("kind", KINDS)
def test_any_earlier_result_gives_the_optimum(kind, method):
    rng = R(0)
    for size in [2, 5, 12, 40] * ROUNDS:
        n, m = rng.integers(1, size, 2)
        cost, a, b = KINDS[kind](rng, n, m), shares(rng, n, 0.2), shares(rng, m, 0.2)
        other = rng.normal(size=(n, m)) * 10.0 ** rng.choice([-9, 0, 20])
        amount = 0.4 if rng.random() < 0.3 else None
        best = linear_program(cost.astype(float), a, b, amount)
        starts = [
            monge.transport(other, shares(rng, n), shares(rng, m), method=method),
            monge.transport(other, amount=0.7),
            monge.assign(other),
            (np.full(n, np.nan), rng.normal(size=m) * 1e200),
        ]
        for start in starts:
            if best is None:
                with pytest.raises(monge.InfeasibleError):
                    monge.transport(cost, a, b, amount=amount, start=start, method=method)
                continue
            result = monge.transport(cost, a, b, amount=amount, start=start, method=method)
            assert result.cost == pytest.approx(best, rel=1e-7, abs=1e-6)
            assert result.verify(cost)


@pytest.mark.parametrize("shape", [(40, 40), (500, 500), (300, 700), (700, 300)])
@pytest.mark.parametrize("options", [{}, {"maximize": True}, {"max_cost": 0.002}, {"method": "simplex"}])
def test_a_chain_of_assignments(shape, options):
    rng, result = R(1), None
    x, y = rng.random((shape[0], 2)), rng.random((shape[1], 2))
    limit = options.get("max_cost")
    for step in 0.0, 1e-3, 0.0, 1.0:
        x = x + step * rng.normal(size=x.shape)
        cost = cdist(x, y, "sqeuclidean")
        result = monge.assign(cost, start=result, **options)
        gains = cost if limit is None else np.minimum(cost - limit, 0)
        best = gains[linear_sum_assignment(gains, "maximize" in options)].sum()
        assert result.cost - (limit or 0) * len(result.rows) == pytest.approx(best, rel=1e-10)
        assert result.verify(cost)


CLOUDS = {
    "plain": lambda rng, n: rng.random((n, 2)),
    "repeated": lambda rng, n: rng.random((n // 2, 2)).repeat(2, 0),
    "far": lambda rng, n: rng.random((n, 2)) + 1e4 * rng.random(),
}


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize("options", [{}, {"amount": 0.8}, {"maximize": True}])
def test_a_basis_survives_every_reduction(cloud, options, monkeypatch):
    """Started from its own result, a solve has next to nothing to pivot."""
    rng = R(2)
    points = monge.Points(CLOUDS[cloud](rng, 2400), CLOUDS[cloud](rng, 2600))
    a, b = shares(rng, 2400, 0.1), shares(rng, 2600)
    cold = monge.transport(points, a, b, **options)
    changed, improve = [], simplex.improve

    def counting(cost, scratch, lists, tree, *rest):
        before = tree.parent.copy()
        done = improve(cost, scratch, lists, tree, *rest)
        changed.append(np.count_nonzero(tree.parent != before))
        return done

    monkeypatch.setattr(simplex, "improve", counting)
    warm = monge.transport(points, a, b, start=cold, **options)
    assert "warm start" in warm.route
    assert warm.cost == pytest.approx(cold.cost, rel=1e-12)
    assert sum(changed) < 100


def test_changed_masses_and_moved_points():
    rng, result = R(3), None
    x, y, a, b = rng.random((600, 3)), rng.random((400, 3)), shares(rng, 600), shares(rng, 400)
    for step in 0.0, 1e-3, 0.1:
        x, a = x + step * rng.normal(size=x.shape), (1 - step) * a + step * shares(rng, 600)
        result = monge.transport(monge.Points(x, y), a, b, start=result)
        assert result.cost == pytest.approx(ot.emd2(a, b, cdist(x, y, "sqeuclidean"), numItermax=10**8), rel=1e-10)


def test_tensors_and_entropic_results_are_starts_too():
    cost = torch.tensor(R(4).random((9, 7)), requires_grad=True)
    best = monge.transport(cost)
    for start in best, monge.assign(cost), monge.transport(cost, reg=0.1):
        assert monge.transport(cost, start=start).cost.item() == pytest.approx(best.cost.item())


def test_a_start_that_was_tampered_with_is_still_safe():
    cost = R(5).random((9, 7))
    start = monge.assign(cost)
    start.cols[:] = 10**9
    assert monge.transport(cost, start=start).cost == pytest.approx(monge.transport(cost).cost)


@pytest.mark.parametrize("solve", [monge.assign, monge.transport])
def test_bad_starts(solve):
    with pytest.raises(TypeError, match="must be an earlier result"):
        solve(np.eye(3), start="rubbish")
    with pytest.raises(monge.InputError, match="but the cost is 3 × 3"):
        solve(np.eye(3), start=solve(np.eye(4)))


@pytest.mark.parametrize("changed", ["costs", "masses"])
def test_a_misleading_start_is_dropped(changed):
    rng = R(6)
    x, y, a, b = rng.random((1500, 2)), rng.random((1400, 2)), shares(rng, 1500), shares(rng, 1400)
    start = monge.transport(monge.Points(x, y), a, b)
    if changed == "costs":
        x = x[::-1]
    else:
        a = a * x[:, 0] / np.sum(a * x[:, 0])
    assert "warm start" not in monge.transport(monge.Points(x, y), a, b, start=start).route

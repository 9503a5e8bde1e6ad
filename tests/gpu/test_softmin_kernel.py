"""The streamed soft minimum against a dense one, and the solver on it against the CPU engine."""

import numpy as np
import pytest
import torch
from device import DEVICE, REAL, on_device, quiet_lanes
from scipy.spatial.distance import cdist

import monge
from monge.solve.entropic import descent
from monge.solve.entropic.streamed import EXACT, StreamedGibbs

pytestmark = quiet_lanes
R = np.random.default_rng
N, M = (1500, 1100) if REAL else (9, 13)


@pytest.fixture
def only_streamed(monkeypatch):
    monkeypatch.delattr("monge.solve.entropic.gibbs.Gibbs.sweep")


def both(function, *arrays):
    """The function's results and the first one's gradients: by the kernels, and then by the CPU engine."""
    for switch in "10":
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MONGE_GPU", switch)
            if switch == "1":
                patch.delattr("monge.solve.entropic.gibbs.Gibbs.sweep")
            inputs = [on_device(each).requires_grad_() for each in arrays]
            results = function(*inputs)
            yield [*results, *torch.autograd.grad(results[0], inputs)]


@pytest.mark.parametrize(
    ("metric", "single", "noise", "error"),
    [
        ("sqeuclidean", True, 1e-3, 1e-4),
        ("sqeuclidean", True, 1e-8, 1e-6),
        ("sqeuclidean", False, EXACT, 1e-11),
        ("sqeuclidean", False, 0, 1e-12),
        ("euclidean", False, EXACT, 1e-12),
        ("cityblock", True, 1e-3, 1e-6),
    ],
)
def test_a_sweep_equals_the_dense_kernel(metric, single, noise, error):
    products = metric == "sqeuclidean" and noise
    for n, m, d in [(3000, 9000, 2), (9000, 700, 70)] if REAL else [(66, 260, 17) if products else (5, 70, 2)]:
        x, y = R(0).random((n, d)) + 100, R(1).random((m, d)) + 100
        offsets, vector, weights, cost, epsilon = (
            R(2).random(m),
            R(3).random(m),
            R(4).random(n),
            cdist(x, y, metric),
            d / 20,
        )
        kernel = StreamedGibbs(monge.Points(on_device(x), on_device(y), metric), 1.0, single, noise, lambda: None)
        sums, col_sums = np.empty(n), np.empty((1, m))
        assert kernel.reset(offsets, epsilon)
        kernel.sweep(vector, weights, -1.0, sums, col_sums, rough=True)
        dense = np.exp((kernel.row_min[:, None] - cost - offsets) / epsilon)
        np.testing.assert_allclose(dense.max(1), 1, rtol=error)
        np.testing.assert_allclose(sums, dense @ vector, rtol=error)
        np.testing.assert_allclose(col_sums[0], weights / (dense @ vector) @ dense, rtol=5 * error)
        if not single:
            np.testing.assert_allclose(kernel.row_costs, (dense * cost).sum(1), rtol=error)


@pytest.mark.parametrize(
    ("metric", "options"),
    [("sqeuclidean", {}), ("euclidean", {"unbalanced": 2.0}), ("cosine", {"maximize": True, "tol": 1e-9})],
)
def test_plans_and_gradients_equal_the_cpu_engine(metric, options):
    a, b = R(2).random(N) * (np.arange(N) != 3), R(3).random(M)

    def solve(x, y, a):
        result = monge.transport(monge.Points(x, y, metric), a, b / b.sum(), reg=0.3, **options)
        assert result.marginal_error <= options.get("tol", 1e-6)
        assert result.row_prices.device.type == DEVICE
        return result.objective, result.cost, result.row_prices, result.plan @ y.detach(), result.plan.sum(0)

    torch.testing.assert_close(*both(solve, R(0).random((N, 2)), R(1).random((M, 2)), a / a.sum()), atol=2e-5, rtol=0)


def test_the_divergence_and_the_gradient_of_the_cost_equal_the_cpu_engine():
    x, y = R(0).random((N, 2), np.float32), R(1).random((M, 2), np.float32) + 0.5
    torch.testing.assert_close(*both(lambda x, y: [monge.sinkhorn_divergence(x, y, reg=1.0)], x, y))
    torch.testing.assert_close(*both(lambda x, y: [monge.transport(monge.Points(x, y), reg=1.0).cost], x, y))


def test_the_cpu_engine_takes_over_where_the_descent_drags(monkeypatch):
    monkeypatch.setitem(descent._PATIENCE, StreamedGibbs, 2)
    x, y = R(0).random((N, 2)), R(1).random((M, 2))
    result = monge.transport(monge.Points(on_device(x), on_device(y)), reg=1e-4)
    assert result.marginal_error <= 1e-6
    assert result.cost.item() == pytest.approx(monge.transport(monge.Points(x, y), reg=1e-4).cost, rel=1e-5)


@pytest.mark.skipif(not REAL, reason="too large for the interpreter")
@pytest.mark.usefixtures("only_streamed")
def test_memory_is_linear():
    x, y = on_device(R(0).random((2, 100_000, 3), np.float32)).requires_grad_()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = monge.transport(monge.Points(x, y), reg=0.02, tol=1e-4)
    result.objective.backward()
    assert (result.plan.sum(0) - 1e-5).abs().sum() <= 1e-4
    assert torch.cuda.max_memory_allocated() - before < 4000 * len(x)

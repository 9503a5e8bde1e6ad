"""Gradients against finite differences."""

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck

import monge

METRICS = ["sqeuclidean", "euclidean", "cityblock", "cosine", "haversine"]


def leaves(*shapes):
    rng = np.random.default_rng(0)
    return [torch.tensor(0.2 + rng.random(shape), requires_grad=True) for shape in shapes]


def level(a, b):
    return a, b * (a.sum() / b.sum())


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("reg", "value"), [(0, "cost"), (0.1, "cost"), (0.1, "objective")])
def test_transport_between_points(metric, reg, value):
    def function(x, y, a, b):
        scale = 100 if metric == "haversine" else 1
        return getattr(monge.transport(monge.Points(x, y, metric), *level(a, b), reg=reg * scale, tol=1e-12), value)

    assert gradcheck(function, leaves((4, 2), (5, 2), 4, 5))


@pytest.mark.parametrize("value", ["cost", "objective"])
@pytest.mark.parametrize(
    "options",
    [{}, {"maximize": True}, {"unbalanced": 0.4}, {"unbalanced": (np.inf, 0.2)}, {"reg": 0.003}, {"reg": 0}],
    ids=str,
)
def test_transport_on_a_matrix(value, options):
    gate = torch.zeros(4, 5, dtype=torch.float64)
    gate[0, 1] = torch.inf

    def function(cost, a, b):
        masses = (a, b) if "unbalanced" in options else level(a, b)
        return getattr(monge.transport(cost + gate, *masses, **{"reg": 0.1, "tol": 1e-12} | options), value)

    assert gradcheck(function, leaves((4, 5), 4, 5))


def test_a_given_amount_and_an_assignment():
    assert gradcheck(lambda cost, a, b: monge.transport(cost, a, b, amount=1.7).cost, leaves((4, 5), 4, 5))
    assert gradcheck(lambda x, y: monge.assign(monge.Points(x, y, "euclidean")).cost, leaves((4, 3), (6, 3)))


@pytest.mark.parametrize("reg", [0, 0.5, 3])
def test_a_grid(reg):
    def function(a, b):
        return monge.transport(monge.Grid((2, 3)), *level(a, b), reg=reg, tol=1e-12).cost

    assert gradcheck(function, leaves((2, 3), (2, 3)))


@pytest.mark.parametrize("p", [1, 2, 2.5])
@pytest.mark.parametrize("d", [1, 3])
def test_distances(p, d):
    for distance in monge.wasserstein, lambda *inputs, p: monge.sliced_wasserstein(*inputs, p=p, directions=5):
        for inputs in leaves((4, d), (5, d), 4, 5), leaves((4, d), (5, d)), leaves((4, d), (4, d)):
            assert gradcheck(lambda *inputs, distance=distance: distance(*inputs, p=p), inputs)


def test_sinkhorn_divergence():
    assert gradcheck(lambda *each: monge.sinkhorn_divergence(*each, reg=0.1, tol=1e-12), leaves((4, 2), (5, 2), 4, 5))


@pytest.mark.parametrize("divergence", [monge.total_variation, monge.kl_divergence, monge.js_divergence])
def test_histograms(divergence):
    assert gradcheck(divergence, leaves((2, 3), (2, 3)))


@pytest.mark.parametrize("options", [{}, {"unbalanced": 0.5}])
def test_the_entropic_map_follows_the_plan(options):
    def function(x, y, a):
        return monge.transport(monge.Points(x, y), a / a.sum(), reg=0.1, tol=1e-12, **options).map()

    assert gradcheck(function, leaves((4, 2), (5, 2), 4))


def test_the_exact_map_and_its_halfway_points():
    assert gradcheck(lambda x, y: monge.transport(monge.Points(x, y)).map(), leaves((4, 2), (6, 2)))
    assert gradcheck(lambda x, y: monge.transport(monge.Points(x, y)).interpolate(0.3)[0], leaves((4, 2), (6, 2)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, a: monge.wasserstein(x, y, a),
        lambda x, y, a: monge.wasserstein(x[:, 0], y[:, 0], a),
        lambda x, y, a: monge.sinkhorn_divergence(x, y, a, reg=0.1, tol=1e-12),
        lambda x, y, a: monge.transport(monge.Points(x, y), a / a.sum(), reg=0.1, tol=1e-12).cost,
    ],
)
def test_an_empty_bin_has_the_slope_of_filling_it(function):
    x, y, a = leaves((6, 2), (5, 2), 6)
    for empty in torch.eye(6, dtype=torch.float64):
        at = (a * (1 - empty)).detach().requires_grad_()
        slope = (function(x, y, at + 1e-7 * empty) - function(x, y, at)) / 1e-7
        assert (torch.autograd.grad(function(x, y, at), at)[0] @ empty).item() == pytest.approx(slope.item(), abs=1e-4)


def test_the_graph_survives():
    x = torch.tensor([[0.0, 0], [1, 0], [0, 2]], dtype=torch.float64, requires_grad=True)
    loss = monge.sinkhorn_divergence(x, x.detach() + torch.tensor([3.0, -1.5]), reg=1.0)
    loss.backward()
    assert loss.item() == pytest.approx(11.25, abs=1e-9)
    np.testing.assert_allclose(x.grad, [[-2, 1]] * 3, atol=1e-4)


def test_equal_clouds_have_a_gradient_of_zero():
    x = torch.rand(5, 2, requires_grad=True)
    for loss in (
        monge.wasserstein(x, x.detach(), p=1),
        monge.sliced_wasserstein(x, x.detach()),
        monge.sinkhorn_divergence(x, x.detach(), reg=0.1),
        monge.assign(monge.Points(x, x.detach(), "euclidean")).cost,
    ):
        assert not torch.autograd.grad(loss, x)[0].any()


def test_descent_closes_a_gap_that_js_cannot_see():
    bins, shift = torch.arange(40.0), torch.tensor(30.0, requires_grad=True)
    target = (2 - (bins - 5).abs()).relu()
    assert torch.autograd.grad(monge.js_divergence((2 - (bins - shift).abs()).relu(), target), shift)[0].abs() < 1e-6
    for _ in range(25):
        loss = monge.wasserstein(shift + torch.tensor([-1, 0, 0, 1]), bins, b=target)
        shift = shift - torch.autograd.grad(loss, shift)[0]
    assert shift.item() == pytest.approx(5, abs=1e-3)


def test_second_derivatives_are_refused():
    x, y = leaves((4, 2), (4, 2))
    with pytest.raises(RuntimeError, match="first derivatives"):
        torch.autograd.grad(monge.wasserstein(x, y), x, create_graph=True)

"""Tensors in give tensors out."""

import ot
import pytest
import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

import monge

A = [[9, 4, 7], [6, 8, 3], [2, 5, 9]]


@pytest.mark.parametrize("dtype", [torch.int64, torch.bfloat16, torch.float16, torch.float32])
def test_assign(dtype):
    cost = torch.tensor(A, dtype=dtype)
    rows, cols = result = monge.assign(cost)
    assert torch.equal(cols, torch.tensor([1, 2, 0]))
    assert cost[rows, cols].sum() == result.cost == result.row_prices.sum() + result.col_prices.sum() == 9
    assert result.verify(cost)


def test_the_gradient_for_a_cost_matrix_is_the_plan():
    cost = torch.tensor(A, dtype=torch.float32, requires_grad=True)
    a, b = torch.tensor([0.5, 0.25, 0.25]), torch.tensor([0.25, 0.25, 0.5])
    plan = torch.tensor([[0, 0.25, 0.25], [0, 0, 0.25], [0.25, 0, 0]])
    for value in monge.transport(cost, a, b).cost, monge.compat.emd2(a, b, cost):
        assert torch.equal(torch.autograd.grad(value, cost)[0], plan)
    assert torch.equal(monge.compat.emd(a, b, cost), plan)
    assert torch.equal(torch.autograd.grad(monge.assign(cost).cost, cost)[0], torch.eye(3)[[1, 2, 0]])


def test_points():
    x = torch.tensor([[0.0, 0], [1, 0]])
    assert torch.equal(monge.wasserstein(x, x + torch.tensor([3.0, 4])), torch.tensor(5.0))
    assert torch.equal(monge.assign(monge.Points(x, x.flip(0))).cols, torch.tensor([1, 0]))


def test_emd2_has_the_gradients_of_pot():
    a, b = (torch.tensor(mass, requires_grad=True) for mass in ([0.5, 0.3, 0.2], [0.15, 0.25, 0.6]))
    cost = torch.tensor(A, dtype=torch.float32)
    ours = torch.autograd.grad(monge.compat.emd2(a, b, cost), (a, b))
    centred = [gradient - gradient.mean() for gradient in ours]
    torch.testing.assert_close(centred, list(torch.autograd.grad(ot.emd2(a, b, cost), (a, b))))


def test_an_entropic_result_is_tensors():
    x = torch.tensor([[0.0, 0], [1, 0]])
    result = monge.transport(monge.Points(x, x + 1), reg=0.01)
    torch.testing.assert_close(result.map(), x + 1)
    assert all(map(torch.is_tensor, (result.cost, result.objective, result.col_prices, result.plan @ [1, 1])))


@pytest.mark.parametrize("reg", [0, 0.01])
def test_a_sparse_tensor_forbids_its_absent_pairs(reg):
    cost = torch.tensor([[0.0, 4], [6, 8]]).to_sparse().requires_grad_()
    result = monge.transport(cost, [1, 2], [1.5, 1.5], reg=reg)
    result.objective.backward()
    torch.testing.assert_close(cost.grad.to_dense(), torch.tensor([[0, 1], [1.5, 0.5]]))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_tangent_is_refused_and_never_dropped():
    with forward_ad.dual_level():
        x = forward_ad.make_dual(torch.rand(2, 2), torch.ones(2, 2))
        for call in monge.assign, monge.transport, lambda x: monge.wasserstein(x, torch.ones(2, 2)):
            with pytest.raises(NotImplementedError, match="forward-mode"):
                call(x)


class NoFloat64(TorchDispatchMode):
    """Makes the CPU refuse float64 as Apple's device does."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if getattr(result, "dtype", None) == torch.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        return result


def test_a_device_without_float64(monkeypatch):
    for module in "monge.gpu", "monge.solve.batch":
        monkeypatch.setattr(f"{module}.is_remote", torch.is_tensor)
    cost = (torch.tensor(A) / 7).requires_grad_()
    with NoFloat64():
        results = monge.assign(cost), monge.assign_batch(cost[None])[0], monge.transport(3 * cost)
        for result, given in zip(results, (cost, cost, 3 * cost), strict=True):
            assert result.cost.item() == pytest.approx(9 / 7)
            assert result.verify(given)
            assert torch.autograd.grad(result.cost, cost)[0].sum().item() == pytest.approx(3)
        plan = monge.transport(monge.Points(cost, cost + 1), reg=0.01)
        torch.testing.assert_close(plan.map(), cost + 1)
        assert monge.nn.WassersteinLoss()(cost, cost + 1).item() == pytest.approx(3**0.5)

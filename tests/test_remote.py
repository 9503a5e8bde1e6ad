"""Tensors on a device under the CPU engine. Tensors on the CPU stand in for them, and copies are counted."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import monge
from monge import gpu


@pytest.fixture
def copies(monkeypatch):
    """The directions of the copies made."""
    made, down, up = [], torch.Tensor.cpu, torch.Tensor.to
    monkeypatch.delenv("MONGE_GPU", raising=False)
    for module in "monge.gpu", "monge.solve.batch":
        monkeypatch.setattr(f"{module}.is_remote", torch.is_tensor)
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: made.append("down") or down(tensor))
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, *to, **how: made.append("up") or up(tensor, *to, **how))
    return made


def test_a_batch_takes_one_copy_each_way(copies):
    rng = np.random.default_rng(0)
    arrays = [rng.integers(0, 99, shape) for shape in [(3, 5), (4, 0), (400, 400), (1, 1), (7, 2), (3, 3), (2, 2)]]
    arrays[-1] += 2**62
    dtypes = torch.bfloat16, torch.float32, torch.float64, torch.uint8, torch.float32, torch.int32, torch.int64
    costs = [torch.tensor(each.T, dtype=dtype).T for each, dtype in zip(arrays, dtypes, strict=True)]
    costs[4].requires_grad_()
    results = monge.assign_batch(costs)
    assert [int(result.cost) for result in results] == [monge.assign(each).cost for each in arrays]
    assert copies == ["down", "up"]
    assert all(result.verify(each) for result, each in zip(results, arrays, strict=True))
    (3 * results[4].cost).backward()
    assert costs[4].grad[tuple(results[4])].tolist() == [3, 3] == costs[4].grad.sum(0).tolist()
    assert results.padded.cols.tolist() == monge.assign_batch(arrays).padded.cols.tolist()
    with pytest.raises(ValueError, match="Problem 1: The cost at row 0, column 0 is NaN"):
        monge.assign_batch(torch.tensor([[[1]], [[np.nan]]]))


def test_pair_and_the_matcher_read_once(copies):
    assert monge.pair(torch.tensor([0.0, 5]), torch.tensor([4, 1]), groups=torch.zeros(2)).tolist() == [1, 0]
    layer = {"logits": torch.zeros(1, 2, 3), "pred_boxes": torch.tensor([[[0.2] * 4, [0.5] * 4]])}
    targets = [{"labels": torch.tensor([0]), "boxes": torch.full((1, 4), 0.5)}]
    assert [rows.item() for ((rows, _),) in monge.nn.HungarianMatcher().match_layers([layer] * 3, targets)] == [1] * 3
    assert copies == ["down", "down"]
    assert [part.tolist() for part in monge.nn.HungarianMatcher().padded(layer, targets)] == [[[-1, 0]], [0]]


def test_padded_results_of_arrays():
    cols, status = monge.assign_batch([[[4, 1], [2, 8]], [[7], [5], [6]], np.zeros((0, 2))]).padded
    assert (cols.tolist(), status.tolist()) == ([[1, 0, -1], [-1, 0, -1], [-1, -1, -1]], [0, 0, 0])


def test_the_kernels_are_off_unless_asked_for(monkeypatch):
    class OnCuda(torch.Tensor):
        is_cuda, is_cpu = True, False

    tensor = torch.zeros(1).as_subclass(OnCuda)
    triton = SimpleNamespace(__version__="3.10.0+git")
    monkeypatch.setattr(gpu, "find_spec", lambda name: True)
    monkeypatch.setattr(gpu, "import_module", lambda name: triton)
    monkeypatch.delenv("MONGE_GPU", raising=False)
    assert not gpu.uses_kernels(tensor)
    monkeypatch.setenv("MONGE_GPU", "1")
    assert gpu.uses_kernels(tensor)
    triton.__version__ = "3.4.0"
    with pytest.raises(ImportError, match=r"Triton 3\.4\.0"):
        gpu.uses_kernels(tensor)
    monkeypatch.setenv("MONGE_GPU", "yes")
    with pytest.raises(ValueError, match="MONGE_GPU is 'yes'"):
        gpu.uses_kernels(tensor)

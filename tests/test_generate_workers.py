"""Each process of a shared fit takes a GPU of its own. PyTorch's calls for CUDA are stood in for."""

import pytest
import torch
from pictures import bars

import monge
from monge.generate import workers


@pytest.fixture
def taken(monkeypatch):
    """The GPUs made current by rank 6 of 8, on a machine with four."""
    found = []
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_rank", lambda: 6)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 8)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "set_device", found.append)
    monkeypatch.setattr(workers, "choose_device", torch.device)
    return found


@pytest.mark.parametrize(("device", "gpus"), [(None, [3]), ("cuda", [3]), ("cuda:0", [0]), ("cpu", [])])
def test_the_gpu_is_the_local_rank_unless_one_is_named(taken, monkeypatch, device, gpus):
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert workers.Workers.joined(device) == workers.Workers(6, 8)
    assert taken == gpus


def test_other_launchers(taken, monkeypatch):
    workers.Workers.joined(None)
    assert taken.pop() == 2  # without a local rank
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    workers.Workers.joined(None)
    assert taken.pop() == 0  # it sees only its own


def test_a_gpu_that_the_caller_made_current_stays(taken, monkeypatch):
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    workers.Workers.joined(None)
    assert taken == [1]


def test_fit_takes_its_gpu_before_it_uses_a_device(taken, monkeypatch):
    def stop(name):
        raise LookupError(f"current GPUs {taken}")

    monkeypatch.setattr("monge.generate.job.choose_device", stop)
    with pytest.raises(LookupError, match=r"current GPUs \[2\]"):
        monge.fit(bars(40)[0], distributed=True)

"""Tensors on a device: the switch for the Triton kernels, and copies in one piece. This file loads no PyTorch."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from monge.arrays import Array
from monge.arrays.tensors import is_tensor, to_numpy
from monge.errors import InputError

OPTIMAL, INVALID, INFEASIBLE, DOUBTFUL = range(4)
LONGEST = 4096  # side of an assignment whose state fits one program's registers
_OLDEST_TRITON = 3, 5


class Padded(NamedTuple):
    """A batch of matchings in arrays of fixed shape.

    Attributes:
        cols: Shape (problems, most rows): each row's column, or -1.
        status: For each problem, 0 if it is solved. Otherwise its `cols` are all -1, and the status is 1 for bad input,
            2 if no matching exists, or 3 if float64 has too few digits to be sure of it.
    """

    cols: Any
    status: Any


def uses_kernels(value: Any) -> bool:
    """Whether this is a tensor for the Triton kernels. Triton's interpreter runs them on the CPU's tensors."""
    if not is_tensor(value):
        return False
    switch = os.environ.get("MONGE_GPU", "")
    if switch not in ("", "0", "1"):
        raise InputError(f"MONGE_GPU is {switch!r}. Set it to 1 for the GPU kernels, or to 0.")
    if switch != "1" or not (value.is_cuda or (value.is_cpu and os.environ.get("TRITON_INTERPRET") == "1")):
        return False
    if find_spec("triton") is None:
        raise ModuleNotFoundError("MONGE_GPU=1 needs Triton. Install it with `pip install triton`.", name="triton")
    version = import_module("triton").__version__
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_TRITON:
        raise ImportError(f"The GPU kernels do not compile with Triton {version}. Upgrade PyTorch, or unset MONGE_GPU.")
    return True


def is_remote(value: Any) -> bool:
    """Whether this is a tensor that the host cannot read without waiting for a device."""
    return is_tensor(value) and not value.is_cpu


def widened(tensor: Any) -> Any:
    """Without its graph, and as float32 if it was narrower."""
    tensor = tensor.detach()
    return tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor


def download(values: Sequence[Any]) -> list[Any]:
    """The values with every tensor as an array, by one copy from each device."""
    found = [to_numpy(each) if is_tensor(each) and not is_remote(each) else each for each in values]
    for device in {each.device for each in found if is_tensor(each)}:
        torch = sys.modules["torch"]
        parts = {k: widened(each) for k, each in enumerate(found) if is_tensor(each) and each.device == device}
        order = sorted(parts, key=lambda k: -parts[k].element_size())  # so that each part is aligned
        flat = [parts[k].contiguous().view(-1) for k in order]
        joined = torch.cat([each.as_strided(each.shape, (1,)).view(torch.uint8) for each in flat]).cpu()
        for k, part in zip(order, joined.split([parts[k].nbytes for k in order]), strict=True):
            found[k] = part.view(parts[k].dtype).view(parts[k].shape).numpy()
    return found


def upload(arrays: Sequence[Array], device: Any) -> list[Any]:
    """Arrays of int64 or float64 as tensors, by one copy that the host does not wait for."""
    torch, sizes = sys.modules["torch"], [each.size for each in arrays]
    staged = torch.empty(sum(sizes), dtype=torch.int64, device="cpu", pin_memory=device.type == "cuda")
    np.concatenate([each.ravel().view(np.int64) for each in arrays], out=staged.numpy())
    parts = zip(staged.to(device, non_blocking=device.type == "cuda").split(sizes), arrays, strict=True)
    return [(part.view(torch.float64) if like.dtype.kind == "f" else part).view(like.shape) for part, like in parts]

"""What the kernels' tests share."""

from contextlib import contextmanager
from unittest import mock

import pytest
import torch

REAL = torch.cuda.is_available()
DEVICE = "cuda" if REAL else "cpu"
# The interpreter computes with NumPy, which warns of every lane that a kernel masks out.
quiet_lanes = pytest.mark.filterwarnings("ignore::RuntimeWarning:triton")


def on_device(array):
    return torch.as_tensor(array).to(DEVICE)


@contextmanager
def no_waiting():
    """Fails if the host reads from the device. In the interpreter, it catches a download."""
    if REAL:
        torch.cuda.set_sync_debug_mode("error")
    try:
        with mock.patch("monge.gpu.to_numpy", side_effect=AssertionError("The host read a tensor.")):
            yield
    finally:
        if REAL:
            torch.cuda.set_sync_debug_mode("default")

"""PyTorch tensors at the boundary. PyTorch is never imported here: a caller who has a tensor has loaded it."""

import sys
from typing import Any

import numpy as np

from monge.arrays import Array


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def to_numpy(tensor: Any) -> Array:
    narrow = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16
    array: Array = (tensor.float() if narrow else tensor).numpy(force=True)
    return array


def like(value: Any, tensor: Any) -> Any:
    """A number or an array as a tensor on that tensor's device. Integers too wide for a tensor stay as they are."""
    array = np.asarray(value)
    return value if array.dtype.kind in "Ou" else sys.modules["torch"].as_tensor(array, device=tensor.device)


def refuse_gradients(**values: Any) -> None:
    """Raise rather than cut a graph without a word."""
    for name, value in values.items():
        if is_tensor(value) and value.requires_grad and sys.modules["torch"].is_grad_enabled():
            raise ValueError(
                f"`{name}` requires a gradient, and monge gives one only for a cost matrix. "
                f"Pass `{name}.detach()`, or build the matrix in PyTorch and pass that."
            )


def first_tensor(*values: Any) -> Any:
    return next((value for value in values if is_tensor(value)), None)

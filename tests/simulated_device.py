"""A device like Apple's, simulated in the CPU's memory: it has no float64, and its tensors do not mix with others."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("mps")
MAY_MIX = {"__getitem__", "__setitem__", "__set__", "copy_", "_has_compatible_shallow_copy_type"}


def is_there(tensor):
    return getattr(tensor.untyped_storage(), "is_there", False)


def put_there(tensor):
    if tensor.dtype == torch.float64:
        raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
    tensor.untyped_storage().is_there = True
    return tensor


def tensors_in(*values):
    return [each for each in tree_leaves(values) if isinstance(each, Tensor)]


def is_the_device(value):
    if isinstance(value, Tensor):
        return is_there(value)
    return str(value) == str(DEVICE)


def moved(tensor, *args, **kwargs):
    """`Tensor.to`."""
    places = [each for each in (*args, *kwargs.values()) if isinstance(each, str | torch.device | Tensor)]
    goes_there = is_the_device(places[0]) if places else is_there(tensor)
    args = ["cpu" if isinstance(each, str | torch.device) else each for each in args]
    kwargs.pop("device", None)
    result = tensor.to(*args, **kwargs, copy=goes_there != is_there(tensor))
    return put_there(result) if goes_there else result


class SimulatedDevice(TorchFunctionMode):
    """A tensor is on the device if its storage is marked, and what is computed from it is marked too."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = function.__name__
        if name == "to":
            return moved(*args, **kwargs)
        if name == "cpu":
            return moved(args[0], "cpu")
        inputs = tensors_in(args, kwargs)
        there = any(map(is_there, inputs))
        if there and name == "__get__" and function.__self__.__name__ in ("device", "is_cpu"):
            return {"device": DEVICE, "is_cpu": False}[function.__self__.__name__]
        if there and name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError("Can't convert a MPS tensor to NumPy")
        if there and name not in MAY_MIX and any(each.ndim and not is_there(each) for each in inputs):
            raise RuntimeError(f"{name} got tensors on two devices")
        if name in MAY_MIX:
            there = is_there(args[0])
        if kwargs.get("device") is not None:
            there = is_the_device(kwargs["device"])
            kwargs["device"] = "cpu"
            result = function(*args, **kwargs).clone()
        else:
            result = function(*args, **kwargs)
        for each in tensors_in(result) if there else ():
            put_there(each)
        return result

"""What the networks share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from monge.errors import InputError


class GatedBlocks(nn.Module):
    """Residual blocks in which half of the hidden units gate the other half, so that inputs can multiply."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.gates, self.values, self.outputs = (
            nn.ModuleList(nn.Linear(width, width) for _ in range(depth)) for _ in range(3)
        )
        for output in self.outputs:  # a network that starts out linear overfits later
            nn.init.zeros_(output.weight)

    def forward(self, hidden: Tensor) -> Tensor:
        for gate, value, output in zip(self.gates, self.values, self.outputs, strict=True):
            normal = functional.layer_norm(hidden, hidden.shape[-1:])
            hidden = hidden + output(functional.silu(gate(normal)) * value(normal))
        return hidden


@contextmanager
def plain_torch() -> Iterator[None]:
    """Float32 without gradients, whatever default type, autocast or inference mode the caller is in."""
    with ExitStack() as stack, torch.inference_mode(False), torch.no_grad():
        for device_type in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(device_type, enabled=False))
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        yield


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For building networks, without touching the caller's random numbers."""
    with torch.random.fork_rng([]), plain_torch():
        torch.default_generator.manual_seed(int(seed) % 2**64)
        yield


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


def half_precision(device: torch.device, training: bool) -> torch.autocast:
    """For training convolutions in bfloat16, which is twice as fast where the device has it and slower elsewhere."""
    native = torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    enabled = training and native and device.type in ("cpu", "cuda")
    # Within a caller's own autocast, a cache would keep the weights of the first step.
    return torch.autocast(device.type, torch.bfloat16, enabled, cache_enabled=False)


def choose_device(name: str | None) -> torch.device:
    """The device of this name or, by default, a CUDA GPU if there is one."""
    try:
        return torch.empty(0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"PyTorch cannot use the device {name!r} here. Name another, such as 'cpu'.") from error

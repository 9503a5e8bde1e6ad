"""The processes that train one model together, as under `torchrun`. Alone, every call does nothing."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, distributed

from monge.errors import InputError
from monge.generate.layers import choose_device

Value = TypeVar("Value")


@dataclass(frozen=True)
class Workers:
    """This process is number `rank` of `count`. The first one decides, and writes the files."""

    rank: int = 0
    count: int = 1

    @classmethod
    def joined(cls, device: str | None) -> Self:
        """Those of PyTorch's default process group. Each takes a GPU of its own, unless the caller has chosen one."""
        if not distributed.is_initialized():
            raise InputError("`distributed` needs a process group. Call `torch.distributed.init_process_group` first.")
        if torch.cuda.is_available() and str(device or "cuda").startswith("cuda"):
            # NCCL sends objects through the current GPU. A launcher may show each worker only its own, as number 0.
            local_rank = int(os.environ.get("LOCAL_RANK", distributed.get_rank()))
            own = torch.cuda.current_device() or local_rank % torch.cuda.device_count()
            torch.cuda.set_device(choose_device(device).index if ":" in str(device) else own)
        return cls(distributed.get_rank(), distributed.get_world_size())

    def gather(self, value: Value) -> list[Value]:
        """Each worker's value, in the order of their ranks."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value)
        return values

    def first(self, value: Value) -> Value:
        """The first worker's value."""
        box = [value]
        if self.count > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the workers."""
        self._exchange(tensors, lambda flat: distributed.all_reduce(flat.div_(self.count)))

    def follow(self, tensors: Iterable[Tensor]) -> None:
        """Replace each tensor by the first worker's."""
        self._exchange(list(tensors), lambda flat: distributed.broadcast(flat, 0))

    def _exchange(self, tensors: Sequence[Tensor], in_place: Callable[[Tensor], object]) -> None:
        """One message costs far less than one for each tensor."""
        if self.count > 1:
            flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
            in_place(flat)
            for tensor, part in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(part.view(tensor.shape))


ALONE = Workers()

"""The processes that train one model together, as under `torchrun`. Alone, every call does nothing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, distributed

from monge.errors import InputError

Value = TypeVar("Value")


@dataclass(frozen=True)
class Workers:
    """This process is number `rank` of `count`. The first one decides, and writes the files."""

    rank: int = 0
    count: int = 1

    @classmethod
    def joined(cls) -> Self:
        """Those of PyTorch's default process group."""
        if not distributed.is_initialized():
            raise InputError("`distributed` needs a process group. Call `torch.distributed.init_process_group` first.")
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

"""The kind of object that a model was fitted to, in which it gives rows back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch

from monge.arrays.tensors import is_tensor
from monge.errors import InputError
from monge.table.frame import Frame, as_stored


@dataclass(frozen=True)
class Container:
    library: str  # as in `Frame`, or "torch"
    names: list[str]  # of the data's own columns, which labels that came apart are not among
    flat: bool = False  # an array of one dimension
    accelerated: bool = False  # a tensor that was not on the CPU
    keys: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Any, frame: Frame) -> Self:
        flat = frame.library == "numpy" and np.ndim(data) == 1
        keys = {name: key.item() if isinstance(key, np.generic) else key for name, key in frame.keys.items()}
        plain = {name: key for name, key in keys.items() if isinstance(key, int | float)}
        return cls(
            "torch" if is_tensor(data) else frame.library, frame.names, flat, is_tensor(data) and not data.is_cpu, plain
        )

    def native(self, frame: Frame, device: torch.device) -> Any:
        library = "numpy" if self.library == "torch" else self.library
        rows = replace(frame, library=library, index=None, keys=self.keys).native()
        rows = rows[:, 0] if self.flat else rows
        return torch.as_tensor(rows, device=device if self.accelerated else "cpu") if self.library == "torch" else rows

    def read(self, x: Any, label: str | None) -> Frame:
        """Rows to score. The columns of an array go by position, and one row may come without its brackets."""
        if isinstance(x, Mapping) and not any(np.ndim(cell) for cell in x.values()):
            x = [x]
        frame = as_stored(x, "x")
        if frame.library != "numpy":
            return frame
        layouts = {len(names): names for names in (self.names, [name for name in self.names if name != label])}
        if np.ndim(x) == 1 and 1 not in layouts:
            frame = as_stored(x[None] if hasattr(x, "shape") else [x], "x")
        if len(frame.columns) not in layouts:
            raise InputError(f"`x` has {len(frame.columns)} columns, and the model was fitted to {len(self.names)}.")
        named = zip(frame, layouts[len(frame.columns)], strict=True)
        return replace(frame, columns=[replace(column, name=name) for column, name in named])

"""Images or points as networks take them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from monge.arrays import Indices
from monge.generate.labels import Classes

if TYPE_CHECKING:
    from monge.generate.images.canvas import Canvas
    from monge.generate.points import Axes

FEWEST = 10
_PIXELS_AT_ONCE = 250_000
_POINTS_AT_ONCE = 8192


@dataclass(frozen=True)
class Dataset:
    """One worker's samples. `form` says how they came, and gives new ones back in the same way."""

    form: "Canvas | Axes"
    samples: Tensor  # images as bytes of shape (n, height, width, channels), or scaled points
    classes: Classes
    places: Indices  # of each sample's class
    notes: list[str] = field(default_factory=list)
    captions: list[tuple[int, str]] = field(default_factory=list)  # a sample may have several, or none

    def batch(self, rows: Indices, device: torch.device) -> Tensor:
        return as_floats(self.samples[rows], device)


def slices(count: int, shape: tuple[int, ...]) -> Iterator[slice]:
    """Batches for running a network on samples of this shape. At least one, so that no samples still have a shape."""
    size = _POINTS_AT_ONCE if len(shape) == 1 else max(_PIXELS_AT_ONCE // (shape[0] * shape[1]), 1)
    return (slice(start, start + size) for start in range(0, max(count, 1), size))


def as_floats(samples: Tensor, device: torch.device) -> Tensor:
    """Images from 0 to 1, with their channels first, and points as they are."""
    samples = samples.to(device)
    return samples.permute(0, 3, 1, 2).float().div_(255) if samples.ndim == 4 else samples

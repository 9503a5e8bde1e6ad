"""A fitted translation between two sets."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from monge.arrays.tensors import is_tensor, like
from monge.generate.dataset import as_floats
from monge.generate.drawing import slices
from monge.generate.flow import Flow
from monge.generate.images.canvas import Canvas
from monge.generate.images.codec import Codec
from monge.generate.images.networks import Sizes
from monge.generate.layers import device_of, seeded
from monge.generate.points import Axes
from monge.generate.saved import Saved
from monge.table.frame import Frame

_PLAIN = "cycle", "notes", "training", "quality"


class Bridge(nn.Module):
    """A flow from the codes of side 0 to those of side 1. Points are their own codes; images share one codec."""

    def __init__(self, size: int, width: int, steps: int, sizes: Sizes | None) -> None:
        super().__init__()
        self.shape = {"size": size, "width": width, "steps": steps, "sizes": sizes and asdict(sizes)}
        self.codec, self.flow = Codec(sizes) if sizes else None, Flow(_Nothing(), size, width, 3, steps)
        self.register_buffer("means", torch.zeros(2, size))
        self.register_buffer("scale", torch.ones(()))

    def encode(self, samples: Tensor, side: int) -> Tensor:
        return ((self.codec.encode(samples) if self.codec else samples) - self.means[side]) / self.scale

    def decode(self, codes: Tensor, side: int) -> Tensor:
        codes = codes * self.scale + self.means[side]
        return self.codec.decode_new(codes) if self.codec else codes

    def forward(self, samples: Tensor, side: int, flow: Flow | None = None) -> Tensor:
        """From this side to the other."""
        codes = self.encode(samples, side)
        return self.decode((flow or self.flow).sample(codes, codes.new_zeros(()), backward=side == 1), 1 - side)


class _Nothing(nn.Module):
    def forward(self) -> float:
        return 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Translation(Saved):
    """What `translate` returns.

    Attributes:
        quality: For "forward" and "backward", in "data" and in "code" space, on held-out samples: the Wasserstein
            distance to the other set `before` and `after`, its `noise_floor`, and the root mean squared error of the
            `round_trip` beside the set's own `spread`.
    """

    kind = "translation"

    forms: tuple[Canvas, Canvas] | tuple[Axes, Axes]
    bridge: Bridge
    cycle: str
    notes: list[str]
    training: dict[str, Any]
    quality: dict[str, Any]

    def forward(self, x: Any) -> Any:
        """Samples like the source, as samples like the target. A table keeps its other columns and its index."""
        return self._translated(x, 0)

    def backward(self, y: Any) -> Any:
        """Samples like the target, as samples like the source."""
        return self._translated(y, 1)

    @torch.no_grad()
    def batches(self, samples: Tensor, side: int) -> Iterator[Tensor]:
        """Of scaled points, or of images as bytes."""
        for part in slices(len(samples), self.forms[side]):
            yield self.bridge(as_floats(samples[part], device_of(self.bridge)), side)

    def _translated(self, x: Any, side: int) -> Any:
        own, other = self.forms[side], self.forms[1 - side]
        if isinstance(own, Canvas) and isinstance(other, Canvas):
            return other.native(torch.cat(list(self.batches(own.all_of(x), side))))
        assert isinstance(own, Axes) and isinstance(other, Axes)
        frame = own.container.read(x, None)
        columns = other.columns(torch.cat(list(self.batches(own.scaled(frame), side))))
        found = {column.name: column for column in columns}
        frame = replace(frame, columns=[found.get(column.name, column) for column in frame])
        if not is_tensor(x):
            return frame if isinstance(x, Frame) else frame.native()
        moved = like(frame.native().copy(), x)
        return moved.to(x.dtype) if x.is_floating_point() else moved

    def to_saved(self) -> tuple[dict[str, Any], Mapping[str, Tensor]]:
        description = {"sides": [asdict(form) for form in self.forms], "networks": self.bridge.shape}
        return description | {name: getattr(self, name) for name in _PLAIN}, self.bridge.state_dict()

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], tensors: Mapping[str, Tensor], device: torch.device) -> Self:
        sizes = saved["networks"]["sizes"] and Sizes(**saved["networks"]["sizes"])
        with seeded(0):
            bridge = Bridge(**saved["networks"] | {"sizes": sizes})
        bridge.load_state_dict(tensors)
        forms: Any = tuple(Canvas(**each) if sizes else Axes.from_json(each) for each in saved["sides"])
        return cls(forms, bridge.to(device).eval(), *(saved[name] for name in _PLAIN))

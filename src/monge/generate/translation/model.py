"""A fitted translation between two sets."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self, Unpack

import torch
from torch import Tensor, nn

from monge.arrays.tensors import is_tensor, like
from monge.errors import InputError, option
from monge.files.images import Images, holds_images, is_image_file
from monge.files.options import Reading
from monge.files.sources import is_path, read_frames
from monge.generate.dataset import as_floats, slices
from monge.generate.flow import Flow
from monge.generate.images.canvas import Canvas, all_readable
from monge.generate.images.codec import Codec
from monge.generate.images.networks import Sizes
from monge.generate.layers import device_of, seeded
from monge.generate.points import Axes
from monge.generate.saved import Saved
from monge.generate.translation.writing import check_targets, write_points, write_translated_images
from monge.table.frame import Frame
from monge.table.names import find_column

_PLAIN = "cycle", "notes", "training", "quality"


def refuse_for_images(options: Mapping[str, Any]) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{option(given[0], flag={'columns': '--on'}.get(given[0]))} is for points. Leave it out.")


class Bridge(nn.Module):
    """A flow from the codes of side 0 to those of side 1. Points are their own codes; images share one codec."""

    def __init__(self, size: int, width: int, steps: int, sizes: Sizes | None) -> None:
        super().__init__()
        self.shape = {"size": size, "width": width, "steps": steps, "sizes": sizes and asdict(sizes)}
        self.codec = Codec(sizes) if sizes else None
        self.flow = Flow(_Nothing(), size, width, 3, steps)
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

    def forward(self, x: Any, **reading: Unpack[Reading]) -> Any:
        """Samples like the source, as samples like the target. A table keeps its other columns and its index."""
        return self._translated(x, 0, reading)

    def backward(self, y: Any, **reading: Unpack[Reading]) -> Any:
        """Samples like the target, as samples like the source."""
        return self._translated(y, 1, reading)

    def write(
        self, x: Any, output: str | PathLike[str], *, backward: bool = False, **reading: Unpack[Reading]
    ) -> list[str]:
        """Write the translation of `x`, and return notes on what was left out in reading it.

        Args:
            output: For points, a table's file or a NumPy file. For images, a new folder or a NumPy file, which gets a
                contact sheet beside it, or a .png file for the sheet alone.
            backward: `x` is like the target, and not like the source.
        """
        side = int(backward)
        check_targets([Path(output)], [], [Path(x)] if is_path(x) else [], isinstance(self.forms[side], Canvas))
        data = self._read(x, side, reading)
        self.write_read(data, side, Path(output))
        return list(data.notes)

    def write_read(self, data: Images | Frame, side: int, output: Path) -> None:
        """As `write`, for samples of one side that have been read."""
        other = self.forms[1 - side]
        if isinstance(data, Frame):
            assert isinstance(other, Axes)
            write_points(self._moved_table(data, side), other.names, output)
        else:
            assert isinstance(other, Canvas)
            there, back = partial(self._moved, side=side), partial(self._moved, side=1 - side)
            write_translated_images(data, there, back, other, output)

    def _read(self, x: Any, side: int, reading: Reading) -> Images | Frame:
        form = self.forms[side]
        if isinstance(form, Canvas):
            refuse_for_images(reading)
            return form.read(x)
        if is_path(x) and (holds_images(x) or is_image_file(x)):
            raise InputError(f"This is no translation of images, which {x} holds. Give it a table of points.")
        (table,) = read_frames([x if is_path(x) else form.container.read(x, None)], ["x"], reading)
        return table

    def _translated(self, x: Any, side: int, reading: Reading) -> Any:
        data = self._read(x, side, reading)
        if isinstance(data, Images):
            other = self.forms[1 - side]
            assert isinstance(other, Canvas)
            return other.native(self._moved(all_readable(data), side))
        table = self._moved_table(data, side)
        if not is_tensor(x):
            return table if isinstance(x, Frame) else table.native()
        moved = like(table.native().copy(), x)
        return moved.to(x.dtype) if x.is_floating_point() else moved

    @torch.no_grad()
    def _moved(self, samples: Tensor, side: int) -> Tensor:
        """Of scaled points, or of images as bytes."""
        parts = slices(len(samples), self.forms[side].shape)
        return torch.cat([self.bridge(as_floats(samples[part], device_of(self.bridge)), side) for part in parts])

    def _moved_table(self, table: Frame, side: int) -> Frame:
        own, other = self.forms[side], self.forms[1 - side]
        assert isinstance(own, Axes) and isinstance(other, Axes)
        columns = other.columns(self._moved(own.scaled(table), side))
        moved = {find_column(table.names, column.name): column for column in columns}
        return replace(table, columns=[replace(moved.get(column.name, column), name=column.name) for column in table])

    def to_saved(self) -> tuple[dict[str, Any], Mapping[str, Tensor]]:
        description = {"sides": [asdict(form) for form in self.forms], "networks": self.bridge.shape}
        return description | {name: getattr(self, name) for name in _PLAIN}, self.bridge.state_dict()

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], tensors: Mapping[str, Tensor], device: torch.device) -> Self:
        sizes = saved["networks"]["sizes"] and Sizes(**saved["networks"]["sizes"])
        with seeded(0):
            bridge = Bridge(**saved["networks"] | {"sizes": sizes})
        bridge.load_state_dict(tensors)
        forms: Any = tuple(Canvas.from_json(each) if sizes else Axes.from_json(each) for each in saved["sides"])
        return cls(forms, bridge.to(device).eval(), *(saved[name] for name in _PLAIN))

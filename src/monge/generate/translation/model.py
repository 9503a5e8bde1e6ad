"""A fitted translation between two sets."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, Unpack

import numpy as np
import torch
from torch import Tensor

from monge.arrays.tensors import is_tensor
from monge.errors import InputError, option
from monge.files.images import Images, holds_images, is_image_file
from monge.files.options import Reading
from monge.files.sources import is_path, read_frames
from monge.files.write import check_outputs
from monge.files.write_frames import check_format, write_frames
from monge.files.write_images import check_target, is_array_file, sheet_for, write_arrays, write_sheet
from monge.generate.dataset import as_floats, slices
from monge.generate.drawing import numbered_names, write_batches
from monge.generate.images.canvas import Canvas, as_tensor, to_bytes
from monge.generate.images.networks import Sizes
from monge.generate.layers import device_of, plain_torch, seeded
from monge.generate.points import Axes
from monge.generate.saved import Saved
from monge.generate.translation.bridge import Bridge
from monge.table.frame import Frame
from monge.table.names import find_column, find_columns

_PLAIN = "cycle", "notes", "training", "quality"
_SHEET_COLUMNS = 12
_SHEET_BANDS = 3  # each with a row of images, one of their translations and one of their round trips


def refuse_for_images(options: Mapping[str, Any]) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{option(given[0], flag={'columns': '--on'}.get(given[0]))} is for points. Leave it out.")


def check_targets(outputs: Sequence[Path], files: Sequence[Path], inputs: Sequence[Path], of_images: bool) -> None:
    """Raise, before any work is done, if translated sets cannot go to `outputs`, or other `files` be written."""
    if len({path.resolve() for path in [*outputs, *files]}) < len(outputs) + len(files):
        raise InputError("One name is given for two outputs. Give each its own.")
    for output in outputs:
        if of_images:
            check_target(output, inputs)
        elif not is_array_file(output):
            check_format(output)
    check_outputs(files if of_images else [*outputs, *files], inputs)


@dataclass(frozen=True, eq=False, repr=False)
class Translation(Saved):
    """What `translate` returns.

    Attributes:
        quality: For "forward" and "backward", in "data" and in "code" space, on held-out samples: the Wasserstein
            distance to the other set `before` and `after`, its `noise_floor`, and the root mean squared error of the
            `round_trip` beside the set's own `spread`.

    Example:
        >>> translate(*np.random.default_rng(0).random((2, 30, 2)), steps=5).backward(np.ones((4, 2))).shape
        (4, 2)
    """

    kind: ClassVar[Literal["translation"]] = "translation"

    forms: list[Any]  # a Canvas for each side, or Axes
    bridge: Bridge
    cycle: str
    notes: list[str]
    training: dict[str, Any]
    quality: dict[str, Any]

    def forward(self, x: Any, **reading: Unpack[Reading]) -> Any:
        """`x`, which is like the source, as samples like the target. A table keeps its other columns and its index."""
        return self._translated(x, 0, reading)

    def backward(self, y: Any, **reading: Unpack[Reading]) -> Any:
        """`y`, which is like the target, as samples like the source."""
        return self._translated(y, 1, reading)

    def write(
        self, x: Any, output: str | PathLike[str], *, backward: bool = False, **reading: Unpack[Reading]
    ) -> list[str]:
        """Write the translation of `x`, and return notes on what was left out in reading it.

        Args:
            x: Samples, or their file or folder.
            output: For points, a table's file or a NumPy file. For images, a new folder or a NumPy file, which gets a
                contact sheet beside it, or a .png file for the sheet alone.
            backward: `x` is like the target, and not like the source.
        """
        side, path = int(backward), Path(output)
        check_targets([path], [], [Path(x)] if is_path(x) else [], of_images=bool(self.bridge.codec))
        if self.bridge.codec:
            refuse_for_images(reading)
            return self._write_images(self.forms[side].read(x), side, path)
        table = self._moved_table(x, side, reading)
        if is_array_file(path):
            coordinates = find_columns(table.names, self.forms[side].names)
            write_arrays(path, points=replace(table.select(coordinates), library="numpy").native())
        else:
            write_frames([table], path)
        return list(table.notes)

    def _write_images(self, images: Images, side: int, path: Path) -> list[str]:
        canvas, pixels = self.forms[1 - side], as_tensor(images.items)
        batches = (self._moved(pixels[part], side) for part in slices(len(pixels), canvas.shape))
        write_batches(batches, _file_names(images), images.labels, canvas, path)
        columns = min(_SHEET_COLUMNS, len(pixels))
        shown = images.items[: min(len(pixels) // columns, _SHEET_BANDS) * columns]
        there = to_bytes(self._moved(as_tensor(shown), side))
        back = to_bytes(self._moved(as_tensor(there), 1 - side))
        bands = np.stack([row.reshape(-1, columns, *canvas.shape) for row in (shown, there, back)], axis=1)
        write_sheet(bands.reshape(-1, *canvas.shape), sheet_for(path), columns)
        return list(images.notes)

    def _translated(self, x: Any, side: int, reading: Reading) -> Any:
        if self.bridge.codec:
            refuse_for_images(reading)
            return self.forms[1 - side].native(self._moved(self.forms[side].all_of(x), side))
        table = self._moved_table(x, side, reading)
        if is_tensor(x):
            return torch.tensor(table.native(), dtype=x.dtype if x.is_floating_point() else None, device=x.device)
        return table if isinstance(x, Frame) else table.native()

    @plain_torch()
    def _moved(self, samples: Tensor, side: int) -> Tensor:
        """Of scaled points, or of images as bytes."""
        parts = slices(len(samples), self.forms[side].shape)
        return torch.cat([self.bridge(as_floats(samples[part], device_of(self.bridge)), side) for part in parts])

    def _moved_table(self, x: Any, side: int, reading: Reading) -> Frame:
        if is_path(x) and (holds_images(x) or is_image_file(x)):
            raise InputError(f"This is no translation of images, which {x} holds. Give it a table of points.")
        own, other = self.forms[side], self.forms[1 - side]
        (table,) = read_frames([x if is_path(x) else own.container.read(x, None)], ["x"], reading)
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
        forms = [Canvas.from_json(each) if sizes else Axes.from_json(each) for each in saved["sides"]]
        return cls(forms, bridge.to(device).eval(), *(saved[name] for name in _PLAIN))


def _file_names(images: Images) -> list[str]:
    """Each keeps its name, with .png for its suffix unless two would then be the same."""
    count = len(images.items)
    paths = [Path(name) if images.folder else Path(Path(name).name) for name in images.names or []]
    if len(set(paths)) < count:
        return list(numbered_names(count))
    stems = [str(path.with_suffix("")) for path in paths]
    are_distinct = len(set(map(str.casefold, stems))) == count
    return [f"{name}.png" for name in (stems if are_distinct else paths)]

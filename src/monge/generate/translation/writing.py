"""Translated points and images, written to files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor

from monge.errors import InputError
from monge.files.images import Images
from monge.files.write import check_outputs
from monge.files.write_frames import check_format, write_frames
from monge.files.write_images import check_target, is_array_file, sheet_for, write_arrays, write_sheet
from monge.generate.dataset import slices
from monge.generate.drawing import Named, numbered_name, write_named
from monge.generate.images.canvas import Canvas, as_tensor, to_bytes
from monge.table.frame import Frame

Move = Callable[[Tensor], Tensor]  # from images as bytes to their translations

_SHEET_COLUMNS = 12
_SHEET_BANDS = 3  # each with a row of images, one of their translations and one of their round trips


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


def write_points(table: Frame, coordinates: Sequence[str], path: Path) -> None:
    if is_array_file(path):
        write_arrays(path, points=replace(table.select(coordinates), library="numpy").native())
    else:
        write_frames([table], path)


def write_translated_images(images: Images, there: Move, back: Move, canvas: Canvas, path: Path) -> None:
    """`canvas` is that of the other side."""
    pixels = as_tensor(images.items)
    names = _file_names(images)

    def batches() -> Iterator[Named]:
        for part in slices(len(pixels), canvas.shape):
            yield Named(there(pixels[part]), names[part], None if images.labels is None else images.labels[part])

    write_named(batches(), canvas, path)
    columns = min(_SHEET_COLUMNS, len(pixels))
    shown = images.items[: min(len(pixels) // columns, _SHEET_BANDS) * columns]
    translated = to_bytes(there(as_tensor(shown)))
    returned = to_bytes(back(as_tensor(translated)))
    bands = np.stack([row.reshape(-1, columns, *canvas.shape) for row in (shown, translated, returned)], axis=1)
    write_sheet(bands.reshape(-1, *canvas.shape), sheet_for(path), columns)


def _file_names(images: Images) -> list[str]:
    """Each keeps its name, with .png for its suffix unless two would then be the same."""
    count = len(images.items)
    paths = [Path(name) if images.in_folder else Path(Path(name).name) for name in images.names or []]
    if len(set(paths)) < count:
        return [numbered_name(place, count) for place in range(count)]
    stems = [str(path.with_suffix("")) for path in paths]
    are_distinct = len(set(map(str.casefold, stems))) == count
    return [f"{name}.png" for name in (stems if are_distinct else paths)]

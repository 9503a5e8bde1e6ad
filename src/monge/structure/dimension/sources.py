"""From a table, an array or a path to the numbers whose dimension is measured."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from monge.arrays import Array, Floats
from monge.arrays.convert import as_real
from monge.errors import InputError, InputTypeError, option
from monge.files.images import convert_images, find_images, holds_images, resized
from monge.files.options import Reading
from monge.files.sources import is_path, read_frames
from monge.progress import Progress
from monge.table.frame import Frame
from monge.table.names import listed
from monge.table.schema import Schema

_IMAGE_SIDE = 32


class Source(NamedTuple):
    array: Array
    rows: int  # with those that were left out
    is_table: bool
    notes: list[str]

    @property
    def width(self) -> int:
        return self.array.size // len(self.array)


def read_source(
    x: Any, types: Mapping[Any, str] | None, ignore: Sequence[str], reading: Reading, progress: Progress | None
) -> Source:
    name = str(x) if is_path(x) else "The table" if isinstance(x, Frame) else "`x`"
    if hasattr(x, "toarray"):
        raise InputTypeError("`x` is sparse. Pass `x.toarray()`, or that of a few thousand of its rows.")
    if _is_table(x):
        (frame,) = read_frames([x], ["x"], reading, ignore=ignore)
        return _from_table(Schema(frame, types), name)
    if unused := [*(key for key, given in (("types", types), ("ignore", ignore)) if given), *reading]:
        spelled = option(unused[0], flag="A column's type" if unused[0] == "types" else None)
        raise InputError(f"{spelled} is for tables, and {name} is none. Leave it out.")
    array, notes = _read_images(Path(x), progress) if is_path(x) else (as_real(x, "x"), [])
    if not array.ndim:
        raise InputError(f"{name} is one number. Give an array whose first axis runs over the rows.")
    if not array.size:
        raise InputError(f"{name} is empty: its shape is {array.shape}. Give at least one row of numbers.")
    return Source(array, len(array), False, notes)


def _is_table(x: Any) -> bool:
    if is_path(x):
        return not holds_images(x)
    if isinstance(x, list | tuple):
        return bool(x) and isinstance(x[0], Mapping)
    if isinstance(x, np.ndarray):
        return x.dtype.names is not None
    return isinstance(x, Mapping | Frame) or hasattr(type(x), "columns")


def _read_images(path: Path, progress: Progress | None) -> tuple[Array, list[str]]:
    images = find_images(path)
    if not path.is_dir():
        return images.items, list(images.notes)
    images = convert_images(images, resized(_IMAGE_SIDE, _IMAGE_SIDE), progress)
    return images.items, [*images.notes, f"Images were measured at {_IMAGE_SIDE} × {_IMAGE_SIDE} pixels."]


def _from_table(schema: Schema, name: str) -> Source:
    """The columns of numbers, in the rows that have them all: at least about half."""
    frame = schema.frame
    notes = list(frame.notes)
    if not len(frame):
        raise InputError(f"{name} has no rows. Give at least one.")
    amounts = [field.amounts(field.column) for field in schema if field.asked in (None, "measure")]
    columns = [column for column in amounts if column.kind != "text" and not column.gaps.all()]
    if not columns:
        raise InputError(f"{name} has no column of numbers, and a dimension needs distances. Embed or encode it first.")
    measured = {column.name for column in columns}
    if others := [each for each in frame.names if each not in measured]:
        notes.append(f"Columns without numbers were left out: {_listing(others)}.")
    columns.sort(key=lambda column: column.gaps.sum())
    complete = ~columns[0].gaps
    fewest_rows = complete.sum() / 2
    kept = 1
    while kept < len(columns) and (fewer := complete & ~columns[kept].gaps).sum() >= fewest_rows:
        complete = fewer
        kept += 1
    if sparse := [column.name for column in columns[kept:]]:
        notes.append(f"Columns with many gaps were left out: {_listing(sparse)}.")
    columns = columns[:kept]
    if gapped := [column.name for column in columns[::-1] if column.gaps.any()]:
        notes.append(f"Rows with gaps were left out: {(~complete).sum():,}, for {_listing(gapped)}.")
    array = np.empty((complete.sum(), len(columns)))
    for k, column in enumerate(columns):
        values = column.values[complete]
        if column.kind == "float" and not np.isfinite(values).all():
            (row,) = frame.row_names(np.flatnonzero(complete)[~np.isfinite(values)][:1])
            raise InputError(f"Column {column.name!r} is infinite in row {row!r}. Drop or fill that row.")
        array[:, k] = as_floats(values.view(np.int64) if values.dtype.kind in "Mm" else values)
    return Source(array, len(frame), True, notes)


def as_floats(values: Array) -> Floats:
    """Integers are counted from their column's least, so that a large offset costs no digits."""
    if values.dtype.kind in "iu":
        values = values.astype(np.uint64) - values.min(axis=0).astype(np.uint64)
    return values.astype(np.float64)


def _listing(names: list[str]) -> str:
    return listed(list(map(repr, names)), 5)

"""From the caller's data to a sample of distinct rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.arrays.convert import as_real
from monge.errors import InputError, InputTypeError
from monge.table.frame import Frame, as_frame

_MOST_ROWS = 20_000
_MOST_CELLS = 8_000_000  # of a sample
_WIDEST = 4096  # columns; wider arrays are projected
_CHUNK = 1 << 18  # cells read at once


@dataclass
class Rows:
    sample: Array  # distinct rows in random order
    count: int
    width: int
    is_table: bool
    is_flat: bool  # whether a row is a vector, not an image
    notes: list[str]


def read_rows(x: Any, keep_columns: bool, rng: np.random.Generator) -> Rows:
    notes: list[str] = []
    if hasattr(x, "toarray"):
        raise InputTypeError("`x` is sparse. Pass `x.toarray()`, or that of a few thousand of its rows.")
    table = _is_table(x)
    array, incomplete = _from_table(x, notes) if table else (as_real(x, "x"), 0)
    if not array.ndim:
        raise InputError("`x` is one number. Give an array whose first axis runs over the rows.")
    if not array.size:
        raise InputError(f"`x` is empty: its shape is {array.shape}. Give at least one row of numbers.")
    if array.dtype == object:
        array = (array - array[0]).astype(np.float64)
    width = math.prod(array.shape[1:])
    distinct = _distinct(array, width)
    if repeats := len(array) - len(distinct):
        notes.append(f"Repeated rows count once: {repeats:,} left out.")
    most = min(_MOST_ROWS, _MOST_CELLS // min(width, _WIDEST))
    if len(distinct) > most:
        notes.append(f"A random {most:,} of the {len(distinct):,} distinct rows were measured.")
    chosen = rng.choice(distinct, min(most, len(distinct)), replace=False)
    if width > _WIDEST and not (table or keep_columns):
        sample = _projected(array, chosen, width, rng)
    else:
        sample = array[chosen].reshape(-1, width)
    return Rows(sample, len(array) + incomplete, width, table, array.ndim <= 2, notes)


def _projected(array: Array, chosen: Indices, width: int, rng: np.random.Generator) -> Floats:
    """The chosen rows, with columns added up in groups under random signs. That keeps distances to about 1%."""
    signs, groups = rng.choice([-1.0, 1.0], width), rng.permutation(width) % _WIDEST
    origin = array[chosen[0]].ravel().astype(np.float64)
    return np.array([np.bincount(groups, signs * (array[row].ravel() - origin)) for row in chosen], np.float64)


def _is_table(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return bool(x) and isinstance(x[0], Mapping)
    if isinstance(x, np.ndarray):
        return x.dtype.names is not None
    return isinstance(x, Mapping | Frame) or hasattr(type(x), "columns")


def _from_table(table: Any, notes: list[str]) -> tuple[Floats, int]:
    """The columns of numbers in the rows that have them all, and the count of other rows: at most about half."""
    frame = as_frame(table, "x")
    if not len(frame):
        raise InputError("`x` has no rows. Give at least one.")
    names = [column.name for column in frame if column.kind == "text" or column.gaps.all()]
    columns = [column for column in frame if column.name not in names]
    if not columns:
        raise InputError("`x` has no column of numbers, and a dimension needs distances. Embed or encode it first.")
    if names:
        notes.append(f"Columns without numbers were left out: {_listing(names)}.")
    columns.sort(key=lambda column: column.gaps.sum())
    complete, kept = ~columns[0].gaps, 1
    while kept < len(columns) and 2 * (fewer := complete & ~columns[kept].gaps).sum() >= (~columns[0].gaps).sum():
        complete, kept = fewer, kept + 1
    if sparse := [column.name for column in columns[kept:]]:
        notes.append(f"Columns with many gaps were left out: {_listing(sparse)}.")
    columns = columns[:kept]
    if gapped := [column.name for column in columns[::-1] if column.gaps.any()]:
        notes.append(f"Rows with gaps were left out: {(~complete).sum():,}, for {_listing(gapped)}.")
    array = np.empty((complete.sum(), len(columns)))
    for k, column in enumerate(columns):
        values = column.values[complete]
        if column.kind == "float" and not np.isfinite(values).all():
            row = np.flatnonzero(complete)[~np.isfinite(values)][:1]
            raise InputError(
                f"Column {column.name!r} is infinite in row {frame.row_names(row)[0]!r}. Drop or fill that row."
            )
        array[:, k] = as_floats(values.view(np.int64) if values.dtype.kind in "Mm" else values)
    return array, len(frame) - len(array)


def as_floats(values: Array) -> Floats:
    """Integers are counted from their column's least, so that a large offset costs no digits."""
    if values.dtype.kind in "iu":
        values = values.astype(np.uint64) - values.min(axis=0).astype(np.uint64)
    return values.astype(np.float64)


def _listing(names: list[str]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _distinct(array: Array, width: int) -> Indices:
    """The first of each set of equal rows, by a 64-bit hash. Every cell is checked on the way."""
    weights = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64) | np.uint64(1)
    hashes = np.empty(len(array), np.uint64)
    step = max(_CHUNK // width, 1)
    for start in range(0, len(array), step):
        chunk = array[start : start + step]
        if chunk.dtype.kind == "f":
            if not np.isfinite(chunk).all():
                first, *rest = where = np.argwhere(~np.isfinite(chunk))[0]
                cell = ", ".join(map(str, [start + first, *rest]))
                raise InputError(f"`x[{cell}]` is {chunk[tuple(where)]}. Drop or fill that row.")
            bits = np.add(chunk, 0.0, dtype=np.float64).view(np.uint64)  # adding 0 makes -0.0 the same as 0.0
            bits ^= bits >> np.uint64(32)  # round numbers differ in their high bits only
        else:
            bits = chunk.astype(np.uint64)
        hashes[start : start + step] = bits.reshape(-1, width) @ weights
    return np.sort(np.unique(hashes, return_index=True)[1])

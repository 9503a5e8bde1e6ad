"""Columns from Python's objects and back, for what Arrow cannot hold: mixed types, and times with several offsets."""

import re
from dataclasses import replace
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from monge.arrays import Array
from monge.errors import InputError
from monge.table.arrow import from_arrow, to_arrow, unreadable
from monge.table.column import Column

_SINGLE_VALUES = (str, Real, Decimal, np.bool_, np.datetime64, date, time, timedelta, UUID)
_PYTHON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?P<fraction>(?:\.[0-9]+)?(?:e[+-][0-9]+)?)")


def from_objects(name: str, cells: Any, pandas: str | None = None) -> Column:
    """A column from a list, an array or a Series. Cells of several types become text."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "Mm" and cells.dtype != "M8[D]":
        cells = cells.astype(np.promote_types(cells.dtype, f"{cells.dtype.kind}8[s]"))  # Arrow has no coarser unit
    try:
        array = pa.array(cells, from_pandas=True)
    except UnicodeError as error:
        raise InputError(f"Column {name!r} holds text that is not Unicode ({error}). Decode it again.") from error
    except (pa.ArrowException, OverflowError, TypeError):
        return _from_mixed(name, cells, pandas)
    holds_objects = isinstance(cells, list | tuple) or str(getattr(cells, "dtype", "")) == "object"
    if not holds_objects or not (pa.types.is_timestamp(array.type) or pa.types.is_date(array.type)):
        return from_arrow(name, array, pandas)
    moments = [None if _is_gap(cell) else cell for cell in cells]
    if not all(isinstance(cell, date | np.datetime64 | None) for cell in moments):  # Arrow took 5 for 5 microseconds
        return _from_mixed(name, cells, pandas)
    if pa.types.is_date(array.type) and any(isinstance(cell, datetime) for cell in moments):  # and dropped the clocks
        return from_objects(
            name, [datetime.fromisoformat(cell.isoformat()) if cell else None for cell in moments], pandas
        )
    column = from_arrow(name, array, pandas)
    offsets = [cell.utcoffset() if isinstance(cell, datetime) else None for cell in moments]
    if not column.storage.zone and not any(offsets):
        return column
    return on_own_clocks(column, np.array([offset.total_seconds() if offset else 0 for offset in offsets]))


def on_own_clocks(times: Column, offsets: Array) -> Column:
    """The column in its zone if Arrow knows the zone and it gives these offsets, or else with the offsets."""
    try:
        is_in_zone = ((times.utc_offsets == offsets) | times.gaps).all()
    except pa.ArrowInvalid:
        is_in_zone = False
    return times if is_in_zone else times.with_offsets(offsets)


def _is_gap(cell: Any) -> bool:
    return (
        cell is None
        or type(cell).__name__ in ("NAType", "NaTType")
        or (isinstance(cell, Real | Decimal) and cell != cell)
    )


def _from_mixed(name: str, cells: Any, pandas: str | None) -> Column:
    if not np.iterable(cells):
        raise unreadable(name, f"one {type(cells).__name__} in place of a list")
    for cell in cells:
        if not isinstance(cell, _SINGLE_VALUES) and not _is_gap(cell):
            raise unreadable(name, type(cell).__name__)
    words = [None if _is_gap(cell) else str(cell) for cell in cells]
    column = from_arrow(name, pa.array(words, pa.string()), pandas)
    return replace(column, storage=replace(column.storage, is_mixed=True))


def needs_objects(column: Column) -> bool:
    """Whether `to_objects` gives back more of a column than `to_arrow` can."""
    return column.storage.is_mixed or (column.offsets is not None and not column.storage.spelling)


def to_objects(column: Column) -> list[Any]:
    """The cells as Python's objects, with None for gaps."""
    if column.storage.is_mixed:
        return list(map(_as_python, to_arrow(column).to_pylist()))
    if not needs_objects(column):
        return list(to_arrow(column).to_pylist())
    local = pa.array(column.values + column.utc_offsets.astype("m8[s]"), mask=column.gaps).to_pylist()
    zones = (timezone(timedelta(seconds=offset)) for offset in column.utc_offsets.tolist())
    return [cell and cell.replace(tzinfo=zone) for cell, zone in zip(local, zones, strict=True)]


def _as_python(word: str | None) -> Any:
    if word in ("True", "False"):
        return word == "True"
    if word and (number := _PYTHON_NUMBER.fullmatch(word)):
        return float(word) if number["fraction"] else int(word)
    return word

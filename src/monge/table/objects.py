"""Columns from Python's objects and back, for what Arrow cannot hold: mixed types, and times with several offsets."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from monge.arrays import Array
from monge.errors import InputError, InputTypeError
from monge.table.arrow import from_arrow, is_known_zone, to_arrow, unreadable
from monge.table.column import Column

_SINGLE_VALUES = (str, Real, Decimal, np.bool_, np.datetime64, date, time, timedelta, UUID)
_PYTHON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?P<fraction>(?:\.[0-9]+)?(?:e[+-][0-9]+)?)")


def from_objects(name: str, cells: Any, pandas: str | None = None) -> Column:
    """A column from a list, an array or a Series. Cells of several types become text."""
    if isinstance(cells, str | bytes | Mapping | set) or not np.iterable(cells):
        raise InputTypeError(
            f"Column {name!r} is one {type(cells).__name__}. Give each column as a list, or give a DataFrame."
        )
    cells = list(cells) if isinstance(cells, Iterator) else cells
    try:
        array = pa.array(_for_arrow(cells) if isinstance(cells, np.ndarray) else cells, from_pandas=True)
    except UnicodeError as error:
        raise InputError(f"Column {name!r} holds text that is not Unicode ({error}). Decode it again.") from error
    except (pa.ArrowException, OverflowError, TypeError):
        return _from_mixed(name, cells, pandas)
    holds_objects = isinstance(cells, list | tuple) or str(getattr(cells, "dtype", "")) == "object"
    if not holds_objects or not pa.types.is_temporal(array.type):
        return from_arrow(name, array, pandas)
    if len({_sort_of_time(cell) for cell in cells if not _is_gap(cell)}) > 1:
        return _from_mixed(name, cells, pandas)
    if getattr(array.type, "tz", None) is None:
        return from_arrow(name, array, pandas)
    offsets = [0 if _is_gap(cell) else cell.utcoffset().total_seconds() for cell in cells]
    return from_zoned(name, array, np.array(offsets), pandas)


def _for_arrow(cells: Array) -> Array:
    """Arrow has no floats wider than 64 bits, no other byte order, and no minutes or hours."""
    if cells.dtype.kind in "Mm" and cells.dtype != "M8[D]":
        return cells.astype(np.promote_types(cells.dtype, f"{cells.dtype.kind}8[s]"))
    if cells.dtype.type is np.longdouble:
        return cells.astype(np.float64)
    return cells if cells.dtype.isnative else cells.astype(cells.dtype.newbyteorder())


def _sort_of_time(cell: Any) -> str:
    """Arrow would take 5 for 5 microseconds, drop the clock beside a date, and put a time without a zone in UTC."""
    if isinstance(cell, datetime | np.datetime64):
        return "zoned" if getattr(cell, "tzinfo", None) else "local"
    return "number" if isinstance(cell, Real) else "other"


def from_zoned(name: str, moments: pa.Array, offsets: Array, pandas: str | None) -> Column:
    """Times in their zone if Arrow knows the zone and it gives these offsets, or else with the offsets."""
    if not is_known_zone(moments.type.tz):
        moments = moments.cast(pa.timestamp(moments.type.unit, "UTC"))
    times = from_arrow(name, moments, pandas)
    return times if ((times.utc_offsets == offsets) | times.gaps).all() else times.with_offsets(offsets)


def _is_gap(cell: Any) -> bool:
    is_nan = isinstance(cell, Real | Decimal | np.datetime64) and cell != cell
    return is_nan or type(cell).__name__ in ("NoneType", "NAType", "NaTType")


def _from_mixed(name: str, cells: Any, pandas: str | None) -> Column:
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

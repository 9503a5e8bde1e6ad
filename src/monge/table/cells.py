"""Cells of any type: finding them in another column, merging them, and writing them as JSON."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from monge.arrays import Bools, Indices
from monge.table.arrow import from_arrow, to_arrow
from monge.table.calendar import spell_clock
from monge.table.column import Column, concatenate
from monge.table.objects import to_objects
from monge.table.spelling import spelling_of

_DTYPES: dict[str, Any] = {
    "integer": np.int64,
    "float": np.float64,
    "boolean": bool,
    "time": "datetime64",
    "duration": np.float64,
}


def codes_among(column: Column, among: Column) -> Indices:
    """Each cell's code in another column, whose type may differ: -1 for a gap, and under -1 for a value not there."""
    as_text = "text" in (column.kind, among.kind) and column.kind != among.kind
    if as_text and column.original is not None and spelling_of(column):
        column = from_arrow(column.name, to_arrow(column))
    known = {cell: code for code, cell in enumerate(_comparable(among.distinct, as_text))}
    found = [known.get(cell, -2 - k) for k, cell in enumerate(_comparable(column.distinct, as_text))]
    return np.array([*found, -1], np.int64)[column.codes]


def _comparable(column: Column, as_text: bool) -> list[Any]:
    if not as_text:
        return list(column.numbers.tolist()) if column.kind == "time" else column.cells()
    if column.kind == "text" or spelling_of(column):
        return list(to_arrow(column).to_pylist())
    return [str(cell).removesuffix(".0") for cell in column.cells()]


def differ(column: Column, other: Column) -> Bools:
    """Where both have a value, and not the same one."""
    return np.not_equal(codes_among(column, other), other.codes) & ~column.gaps & ~other.gaps


def given_otherwise(column: Column, given: Column) -> Bools:
    """Where a column with the same values as one that was given would still go back in another spelling or offset."""
    unequal = (column.utc_offsets != given.utc_offsets) & ~given.gaps
    if given.original is not None:
        pairs = zip(to_arrow(column).to_pylist(), to_arrow(given).to_pylist(), strict=True)
        unequal |= np.array([ours != theirs for ours, theirs in pairs], bool)
    return np.asarray(unequal)


def pick(column: Column, rows: Indices, like: Column) -> Column:
    """These rows of a column, or a gap for a negative row, under the name and storage of `like`."""
    if not len(column) or column.gaps.all():
        return like.with_numbers(np.full(len(rows), np.nan))
    picked = column.take(np.maximum(rows, 0))
    gaps = picked.gaps | (rows < 0)
    if column.kind != like.kind:
        if "text" not in (column.kind, like.kind):
            return like.with_numbers(np.where(gaps, np.nan, picked.numbers))
        return replace(picked, name=like.name, gaps=gaps)
    values = np.where(gaps, np.zeros(1, picked.values.dtype), picked.values)
    values = values if column.kind == "text" else values.astype(like.values.dtype)
    return Column(like.name, values, gaps, column.words, like.storage, picked.offsets)


def overwrite(column: Column, rows: Indices, cells: Column) -> Column:
    """A column with these cells in these rows."""
    if cells.kind != "text" and column.kind != "text":
        cells = replace(cells, values=cells.values.astype(column.values.dtype, copy=False))
    if not (column.storage.zone and cells.storage.zone):
        cells = replace(cells, storage=column.storage)
    places = np.arange(len(column))
    places[rows] = len(column) + np.arange(len(cells))
    joined = concatenate([column, replace(cells, name=column.name)]).take(places)
    return replace(joined, storage=replace(column.storage, zone=joined.storage.zone))


def shown(column: Column) -> list[Any]:
    """The cells as the Python objects that the user's table holds."""
    return to_objects(column)


def quoted(column: Column) -> list[str]:
    """The cells as they read in a rule."""
    spell: Any = {"text": repr, "duration": spell_clock}.get(column.kind, lambda cell: str(cell).removesuffix(".0"))
    return ["missing" if cell is None else spell(cell) for cell in column.cells()]


def cells_to_json(column: Column) -> dict[str, Any]:
    cells = [str(cell) if cell in (math.inf, -math.inf) else cell for cell in column.cells()]
    return {"type": column.kind, "values": cells}


def cells_from_json(name: str, fields: dict[str, Any]) -> Column:
    kind = fields["type"]
    cells = fields["values"]
    gaps = np.array([cell is None for cell in cells], bool)
    if kind == "text":
        return Column.of_text(name, np.arange(len(cells)), [str(cell or "") for cell in cells], gaps)
    filler = "1970-01-01" if kind == "time" else 0
    filled = [filler if cell is None else cell for cell in cells]
    is_unsigned = kind == "integer" and any(int(cell) > np.iinfo(np.int64).max for cell in filled)
    values = np.array(filled, np.uint64 if is_unsigned else _DTYPES[kind])
    if kind == "duration":
        return Column(name, np.zeros(0, "m8[ns]"), gaps).with_numbers(np.where(gaps, np.nan, values))
    return Column(name, values, gaps)

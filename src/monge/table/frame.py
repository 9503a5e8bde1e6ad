"""Tables at the boundary: pandas, Polars, Arrow, mappings and arrays in, and the same kind out."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from monge.arrays import Bools, Indices
from monge.arrays.tensors import is_tensor, to_numpy
from monge.errors import InputError, InputTypeError
from monge.table.arrow import from_arrow, to_arrow, to_dictionary
from monge.table.column import Column
from monge.table.column_types import type_tables
from monge.table.objects import from_objects, needs_objects, to_objects
from monge.table.pandas_series import from_series, holds_bins, to_series
from monge.table.untyped import Source


@dataclass(frozen=True, eq=False)
class Frame:
    """Named columns of one length."""

    columns: list[Column]
    length: int
    library: str = "pyarrow"  # what `native` gives: pandas, polars, pyarrow, dict, numpy or records
    index: Any = None  # the rows' names: a pandas index, or an array of the lines of a file
    keys: Mapping[str, Any] = field(default_factory=dict)  # the names of columns that were not strings
    bins: Mapping[str, Any] = field(default_factory=dict)  # the pandas dtypes of columns of intervals, read as text
    titles: tuple[Any, ...] = ()  # the names of the levels of a pandas header
    is_flat: bool = False  # of an array with one axis
    notes: Sequence[str] = ()  # what the reader left out or assumed

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    def __contains__(self, name: str) -> bool:
        return name in self._named

    def __getitem__(self, name: str) -> Column:
        return self._named[name]

    @cached_property
    def _named(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @property
    def names(self) -> list[str]:
        return list(self._named)

    def row_names(self, rows: Indices) -> list[Any]:
        """What the user calls the rows at these positions."""
        return list((rows if self.index is None else self.index[rows]).tolist())

    def select(self, names: Sequence[str]) -> Self:
        return replace(self, columns=[self[name] for name in names])

    def take(self, rows: Indices | Bools | slice) -> Self:
        rows = np.arange(self.length)[rows]
        index = rows if self.index is None else self.index[rows]
        return replace(self, columns=[column.take(rows) for column in self.columns], length=len(rows), index=index)

    def native(self) -> Any:
        """The table in the library, and with the types, that it came in."""
        if self.library == "pandas":
            return _to_pandas(self)
        if self.library in ("numpy", "records"):
            arrays = list(map(_to_numpy, self))
            if self.library == "records":
                return np.rec.fromarrays(arrays, names=self.names).view(np.ndarray)  # type: ignore[call-overload]
            if self.is_flat and len(arrays) == 1:
                return arrays[0]
            return np.stack(arrays, axis=1) if arrays else np.empty((self.length, 0))
        if self.library == "dict":
            return {self.keys.get(column.name, column.name): to_objects(column) for column in self}
        table = pa.table({column.name: _to_arrow(column) for column in self})
        return _to_polars(table) if self.library == "polars" else table


def as_frame(table: Any, name: str = "table") -> Frame:
    """Read a DataFrame, a mapping of columns, a list of records or an array, whose columns become x0, x1, ....

    Raises:
        TypeError: It is no table, or a column holds lists or other objects.
        ValueError: Columns share a name or differ in length.
    """
    if isinstance(table, Frame):
        return table
    frame = as_stored(table, name)
    source = Source(name, {column.name: column for column in frame})
    (columns,) = type_tables([source])
    return replace(frame, columns=columns, notes=source.notes)


def column_names(table: Any, name: str) -> list[str]:
    """The names that `as_frame` would give, without reading a cell."""
    if isinstance(table, Frame):
        return table.names
    if _is_dask_frame(table):
        return list(map(str, table.columns))
    frame = _as_narwhals(table, name)
    return list(map(str, _series(table, name)[0] if frame is None else frame.collect_schema().names()))


def as_stored(table: Any, name: str, ignore: Collection[str] = ()) -> Frame:
    """As `as_frame`, with all text left as text, and without touching the columns of these exact names."""
    if isinstance(table, Frame):
        return table.select([own for own in table.names if own not in ignore])
    if _is_dask_frame(table):
        table = table[[key for key in table.columns if str(key) not in ignore]].compute()
    frame = _as_narwhals(table, name)
    if frame is None:
        series, layout = _series(table, name)
        return _with_columns(layout, series, name, ignore)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.drop([key for key in frame.collect_schema().names() if str(key) in ignore]).collect()
    series = {key: frame.get_column(key) for key in frame.columns}
    if frame.implementation.is_pandas():
        native = frame.to_native()
        bins = {str(key): dtype for key, dtype in native.dtypes.items() if holds_bins(dtype)}
        layout = Frame([], len(frame), "pandas", native.index, bins=bins, titles=tuple(native.columns.names))
    else:
        layout = Frame([], len(frame), "polars" if frame.implementation.is_polars() else "pyarrow")
    return _with_columns(layout, series, name, ignore)


def _is_dask_frame(table: Any) -> bool:
    """Narwhals is dropping its support for Dask."""
    return hasattr(table, "__dask_graph__") and hasattr(table, "columns")


def _as_narwhals(table: Any, name: str) -> Any:
    """The table as Narwhals sees it, or None if it is of no dataframe library."""
    table = pa.table(table) if isinstance(table, pa.RecordBatch) else table
    if isinstance(table, pa.Table) or nw.dependencies.is_pandas_like_dataframe(table):  # others allow no repeats
        _check_names(table.column_names if isinstance(table, pa.Table) else list(table.columns), name)
    frame = nw.from_native(table, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None


def _series(table: Any, name: str) -> tuple[Mapping[Any, Any], Frame]:
    """The cells by column of records, a mapping or an array, and a frame without columns to hold them."""
    if isinstance(table, list | tuple) and table and all(isinstance(row, Mapping) for row in table):
        table = {key: [row.get(key) for row in table] for key in dict.fromkeys(key for row in table for key in row)}
    if isinstance(table, Mapping):
        _check_names(list(table), name)
        return table, Frame([], 0, "dict")
    if isinstance(table, list | tuple):
        listed = np.array(table, object)
        array = np.array(table) if all(isinstance(cell, int | float) for cell in listed.flat) else listed
    else:
        array = to_numpy(table) if is_tensor(table) else np.asanyarray(table)
    if array.dtype.names and array.ndim == 1:
        return {key: array[key] for key in array.dtype.names}, Frame([], len(array), "records")
    if array.ndim not in (1, 2):
        found = f"has shape {array.shape}" if array.ndim else f"is a {type(table).__name__}"
        raise InputTypeError(f"`{name}` {found}. Give a DataFrame, a dict of columns, or an array of rows and columns.")
    columns = {f"x{k}": column for k, column in enumerate(array.T if array.ndim == 2 else [array])}
    return columns, Frame([], len(array), "numpy", is_flat=array.ndim == 1)


def _check_names(keys: Sequence[Any], name: str) -> None:
    for key, count in Counter(map(str, keys)).items():
        if count > 1:
            raise InputError(f"`{name}` has {count} columns named {key!r}. Give each its own name.")


def _with_columns(layout: Frame, series: Mapping[Any, Any], name: str, ignore: Collection[str]) -> Frame:
    columns = [_column(str(key), cells) for key, cells in series.items() if str(key) not in ignore]
    for column in columns:
        if len(column) != len(columns[0]):
            raise InputError(
                f"In `{name}`, column {column.name!r} has {len(column)} cells and {columns[0].name!r} has "
                f"{len(columns[0])}. Give every column the same number."
            )
    keys = {str(key): key for key in series if not isinstance(key, str)}
    return replace(layout, columns=columns, length=len(columns[0]) if columns else layout.length, keys=keys)


def _column(name: str, cells: Any) -> Column:
    if not isinstance(cells, nw.Series):
        return from_objects(name, cells)
    if cells.implementation.is_pandas():
        return from_series(name, cells.to_native())
    if cells.dtype in (nw.Object, nw.Int128):
        return from_objects(name, cells.to_list())
    return from_arrow(name, cells.to_native() if cells.implementation.is_pyarrow() else cells.to_arrow())


def _to_arrow(column: Column) -> pa.Array:
    return to_arrow(column) if column.storage.categories is None else to_dictionary(column)


def _to_numpy(column: Column) -> Any:
    if needs_objects(column):
        return np.array(to_objects(column), object)
    return to_arrow(column).to_numpy(zero_copy_only=False)


def _to_polars(table: pa.Table) -> Any:
    ordered = [field.name for field in table.schema if pa.types.is_dictionary(field.type) and field.type.ordered]
    enums = [nw.col(name).cast(nw.Enum(table[name].chunk(0).dictionary.to_pylist())) for name in ordered]
    return nw.from_arrow(table, backend="polars").with_columns(enums).to_native()


def _to_pandas(frame: Frame) -> Any:
    import pandas as pd

    columns = {frame.keys.get(each.name, each.name): to_series(each, frame.bins.get(each.name)) for each in frame}
    table = pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))
    if len(frame.titles) == table.columns.nlevels:
        table.columns.names = frame.titles
    return table if frame.index is None else table.set_axis(frame.index)

"""Tables at the boundary: pandas, Polars, Arrow, mappings and arrays in, and the same kind out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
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
            arrays = [to_arrow(column).to_numpy(zero_copy_only=False) for column in self]
            if self.library == "records":
                return np.rec.fromarrays(arrays, names=self.names).view(np.ndarray)  # type: ignore[call-overload]
            if self.is_flat and len(arrays) == 1:
                return arrays[0]
            return np.stack(arrays, axis=1) if arrays else np.empty((self.length, 0))
        if self.library == "dict":
            return {self.keys.get(column.name, column.name): to_arrow(column).to_pylist() for column in self}
        stored = {c.name: to_arrow(c) if c.storage.categories is None else to_dictionary(c) for c in self}
        table = nw.from_arrow(pa.table(stored), backend=self.library)  # type: ignore[arg-type]
        for column in self:
            if self.library == "polars" and column.storage.ordered:
                table = table.with_columns(
                    nw.col(column.name).cast(nw.Enum(stored[column.name].dictionary.to_pylist()))
                )
        return table.to_native()


def as_frame(table: Any, name: str = "table") -> Frame:
    """Read a DataFrame, a mapping of columns, a list of records or an array, whose columns become x0, x1, ....

    Raises:
        TypeError: It is no table, or a column mixes types or holds lists.
        ValueError: Columns share a name or differ in length.
    """
    if isinstance(table, Frame):
        return table
    if isinstance(table, pa.Table) or nw.dependencies.is_pandas_like_dataframe(table):  # others allow no repeats
        _check_names(table.column_names if isinstance(table, pa.Table) else list(table.columns), name)
    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        known = frame.implementation.is_pandas() or frame.implementation.is_polars()
        library = str(frame.implementation) if known else "pyarrow"
        series = {key: frame.get_column(key) for key in frame.columns}
        if library != "pandas":
            return _assemble(series, len(frame), library, name)
        bins = {str(key): dtype for key, dtype in table.dtypes.items() if _holds_bins(dtype)}
        found = _assemble(series, len(frame), library, name)
        return replace(found, index=table.index, bins=bins, titles=tuple(table.columns.names))
    if isinstance(table, list | tuple) and table and all(isinstance(row, Mapping) for row in table):
        table = {key: [row.get(key) for row in table] for key in dict.fromkeys(key for row in table for key in row)}
    if isinstance(table, Mapping):
        _check_names(list(table), name)
        return _assemble(table, None, "dict", name)
    return _from_array(table, name)


def _from_array(table: Any, name: str) -> Frame:
    if isinstance(table, list | tuple):
        listed = np.array(table, object)
        array = np.array(table) if all(isinstance(cell, int | float) for cell in listed.flat) else listed
    else:
        array = to_numpy(table) if is_tensor(table) else np.asanyarray(table)
    if array.dtype.names and array.ndim == 1:
        return _assemble({key: array[key] for key in array.dtype.names}, len(array), "records", name)
    if array.ndim not in (1, 2):
        found = f"has shape {array.shape}" if array.ndim else f"is a {type(table).__name__}"
        raise InputTypeError(f"`{name}` {found}. Give a DataFrame, a dict of columns, or an array of rows and columns.")
    columns = {f"x{k}": column for k, column in enumerate(array.T if array.ndim == 2 else [array])}
    return replace(_assemble(columns, len(array), "numpy", name), is_flat=array.ndim == 1)


def _check_names(keys: Sequence[Any], name: str) -> None:
    for key, count in Counter(map(str, keys)).items():
        if count > 1:
            raise InputError(f"`{name}` has {count} columns named {key!r}. Give each its own name.")


def _assemble(series: Mapping[Any, Any], length: int | None, library: str, name: str) -> Frame:
    columns = [_column(str(key), cells, library) for key, cells in series.items()]
    for column in columns:
        if len(column) != len(columns[0]):
            raise InputError(
                f"In `{name}`, column {column.name!r} has {len(column)} cells and {columns[0].name!r} has "
                f"{len(columns[0])}. Give every column the same number."
            )
    keys = {str(key): key for key in series if not isinstance(key, str)}
    return Frame(columns, len(columns[0]) if columns else length or 0, library, keys=keys)


def _holds_bins(dtype: Any) -> bool:
    return str(dtype) == "category" and str(dtype.categories.dtype).startswith(("interval", "period"))


def _column(name: str, cells: Any, library: str) -> Column:
    if library == "pandas" and _holds_bins((series := cells.to_native()).dtype):
        return from_arrow(name, pa.array(series.cat.rename_categories(str)), "category")
    if library == "pandas" and str(series.dtype).startswith("period"):
        return from_arrow(name, pa.array(series.astype("string")), str(series.dtype))
    try:
        array = cells.to_arrow() if isinstance(cells, nw.Series) else pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise InputTypeError(
            f"Column {name!r} mixes types or holds other things than numbers, text and times ({error}). "
            "Convert it to one type, or drop it."
        ) from error
    return from_arrow(name, array, str(cells.to_native().dtype) if library == "pandas" else None)


def _to_pandas(frame: Frame) -> Any:
    import pandas as pd

    def convert(column: Column) -> Any:
        storage = column.storage
        if storage.categories is not None:
            coded = to_dictionary(column)
            codes, categories = coded.indices.cast(pa.int64()).fill_null(-1).to_numpy(), coded.dictionary.to_pandas()
            categories = frame.bins[column.name].categories if column.name in frame.bins else categories
            return pd.Series(pd.Categorical.from_codes(codes, categories, storage.ordered))
        array = to_arrow(column)
        if (storage.pandas or "").endswith("[pyarrow]"):
            return pd.Series(pd.arrays.ArrowExtensionArray(array))
        fits = storage.pandas and not (storage.pandas.startswith(("int", "uint", "bool")) and column.gaps.any())
        if fits or storage.pandas == "boolean":
            return array.to_pandas(integer_object_nulls=True).astype(storage.pandas)
        return array.to_pandas()

    columns = {frame.keys.get(column.name, column.name): convert(column) for column in frame}
    table = pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))
    if len(frame.titles) == table.columns.nlevels:
        table.columns.names = frame.titles
    return table if frame.index is None else table.set_axis(frame.index)

"""Tables from files and from memory in one form, which keeps the spelling of names such as 007."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from monge.errors import InputError, InputTypeError, option
from monge.files import ReadOptions, Table, read_table
from monge.files.options import Reading, options_in_memory, read_options
from monge.files.table import ArrowColumns

if TYPE_CHECKING:
    from monge.table.frame import Frame

AN_OBJECT = "an object"  # stands for each cell of a column of lists or shapes
_ARGUMENTS = "table", "other"
_FOR_TYPED_COLUMNS = "dates", "first_year", "gaps", "as_text"


def read_tables(sources: Sequence[Any], paths: Sequence[Path | None], reading: Reading) -> tuple[list[Table], str]:
    """The tables, and the library in which to answer."""
    for name in _FOR_TYPED_COLUMNS:
        if reading.get(name):
            raise InputError(f"`match` keeps names as written, and takes no {option(name)}. See {option('forbid')}.")
    in_memory = options_in_memory(reading, has_files=any(paths))
    for_files = iter(read_options(reading, sum(map(bool, paths))))
    read = [
        (read_table(path, next(for_files)), "pyarrow") if path else _from_memory(source, argument, in_memory)
        for source, path, argument in zip(sources, paths, _ARGUMENTS, strict=False)
    ]
    return [table for table, _ in read], read[0][1]


def _from_memory(table: Any, argument: str, options: ReadOptions) -> tuple[Table, str]:
    """The table as if it had been saved, as a NumPy file or as Parquet, and read again; and its library."""
    source = f"`{argument}`"
    if type(table) is np.ndarray and table.dtype.kind in "biuf" and table.ndim in (1, 2) and table.size:
        numbers = table.astype(np.uint8) if table.dtype == bool else table
        rows = range(1, len(table) + 1)
        return Table(source, None, list(np.atleast_2d(numbers.T)), rows, options, row_names=False), "records"

    header, frame = _readable(table, argument)
    if not len(frame) or not header:
        raise InputError(f"{source} is empty. Give a table with rows and columns.")
    columns = _arrays(header, frame)
    row_names = None
    if frame.library == "pandas" and _names_rows(frame.index):
        header = ["" if name is None else str(name) for name in frame.index.names] + header
        columns = _arrays(*_readable(frame.index.to_frame(index=False), argument)) + columns
        row_names = True
    cells = ArrowColumns(columns, typed=True)
    read = Table(source, header, cells, range(1, len(frame) + 1), options, row_names=row_names)
    if frame.library == "numpy":
        return replace(read, header=None, row_names=None if read.holds_text(0) else False), "records"
    return read, frame.library


def _readable(table: Any, argument: str) -> tuple[list[str], "Frame"]:
    """The names of all columns, and those that hold no lists, shapes or other objects."""
    from monge.table.frame import as_stored, column_names

    names = column_names(table, argument)
    with suppress(InputTypeError):
        return names, as_stored(table, argument)
    unreadable = set(names)
    for name in names:
        with suppress(InputTypeError):
            as_stored(table, argument, ignore=set(names) - {name})
            unreadable.remove(name)
    return names, as_stored(table, argument, ignore=unreadable)


def _arrays(names: list[str], frame: "Frame") -> list[pa.ChunkedArray]:
    """A column of objects gets a word that is no number, so that it stands in the way only where it is used."""
    from monge.table.arrow import to_arrow

    return [pa.chunked_array([to_arrow(frame[name]) if name in frame else [AN_OBJECT] * len(frame)]) for name in names]


def _names_rows(index: Any) -> bool:
    """Whether a pandas index is more than the default count from 0."""
    return index.name is not None or not np.array_equal(index, np.arange(len(index)))

"""Tables from files and from memory in one form, which keeps the spelling of names such as 007."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from monge.errors import InputError, option
from monge.files import ReadOptions, Table, read_table
from monge.files.options import Reading, read_options
from monge.files.table import ArrowColumns

_ARGUMENTS = "table", "other"
_FOR_TYPED_COLUMNS = "dates", "gaps", "as_text"


def read_tables(sources: Sequence[Any], paths: Sequence[Path | None], reading: Reading) -> tuple[list[Table], str]:
    """The tables, and the library in which to answer."""
    options = read_options(reading, len(sources))
    for name, value in reading.items():
        if name in _FOR_TYPED_COLUMNS and value:
            raise InputError(f"`match` keeps names as written, and takes no {option(name)}. See {option('forbid')}.")
        if name != "decimal" and value not in (None, getattr(ReadOptions, name)) and not any(paths):
            raise InputError(f"{option(name)} is for reading a file, but the table is in memory. Drop it.")
    read = [
        (read_table(path, own), "pyarrow") if path else _from_memory(source, argument, own)
        for source, path, own, argument in zip(sources, paths, options, _ARGUMENTS, strict=False)
    ]
    return [table for table, _ in read], read[0][1]


def _from_memory(table: Any, argument: str, options: ReadOptions) -> tuple[Table, str]:
    """The table as if it had been saved, as Parquet or a NumPy file, and read again."""
    from monge.table.arrow import to_arrow
    from monge.table.frame import as_frame

    source = f"`{argument}`"
    frame = as_frame(table, argument)
    if not len(frame) or not frame.columns:
        raise InputError(f"{source} is empty. Give a table with rows and columns.")
    header, columns = frame.names, frame.columns
    row_names = None
    if frame.library == "pandas" and _names_rows(frame.index):
        header = ["" if name is None else str(name) for name in frame.index.names] + header
        columns = as_frame(frame.index.to_frame(index=False), argument).columns + columns
        row_names = True
    is_array = frame.library == "numpy"
    if is_array and columns[0].kind != "text":
        row_names = False
    cells = ArrowColumns([pa.chunked_array([to_arrow(column)]) for column in columns], typed=True)
    read = Table(source, None if is_array else header, cells, range(1, len(frame) + 1), options, row_names=row_names)
    return read, "records" if is_array else frame.library


def _names_rows(index: Any) -> bool:
    """Whether a pandas index is more than the default count from 0."""
    return index.name is not None or not np.array_equal(index, np.arange(len(index)))

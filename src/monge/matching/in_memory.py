"""A table in memory as if it had been saved, as a NumPy file or as Parquet, and read again."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from monge.errors import InputError, InputTypeError
from monge.files import ReadOptions, Table
from monge.files.read import array_table
from monge.files.table import ArrowColumns
from monge.matching.cells import AN_OBJECT
from monge.table.arrow import to_arrow


def from_memory(table: Any, argument: str, options: ReadOptions) -> tuple[Table, str]:
    """The table, and the library in which to answer."""
    from monge.table.frame import as_stored, column_names

    source = f"`{argument}`"
    if type(table) is np.ndarray and table.dtype.kind in "biuf" and table.size:
        return array_table(table, source, options), "records"
    header = column_names(table, argument)
    try:
        frame = as_stored(table, argument)
    except InputTypeError:  # a column of lists or shapes is to stand in the way only where it is used
        unreadable = set(header)
        for name in header:
            with suppress(InputTypeError):
                unreadable -= set(as_stored(table, argument, ignore=set(header) - {name}).names)
        frame = as_stored(table, argument, ignore=unreadable)
    if not len(frame) or not header:
        raise InputError(f"{source} is empty. Give a table with rows and columns.")
    columns = [to_arrow(frame[name]) if name in frame else [AN_OBJECT] * len(frame) for name in header]
    index = frame.index
    names_rows = frame.library == "pandas" and (index.name is not None or not np.array_equal(index, range(len(index))))
    if names_rows:
        header[:0] = ["" if name is None else str(name) for name in index.names]
        columns[:0] = map(to_arrow, as_stored(index.to_frame(index=False), argument))
    cells = ArrowColumns([pa.chunked_array([column]) for column in columns], typed=True)
    read = Table(source, header, cells, range(1, len(frame) + 1), options, row_names=names_rows or None)
    if frame.library == "numpy":
        return replace(read, header=None, row_names=None if read.holds_text(0) else False), "records"
    return read, frame.library

"""Parquet files, with their columns as they were stored."""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from monge.files.options import ReadOptions
from monge.files.table import ArrowColumns, Table


def read_parquet(file: BinaryIO, source: str, options: ReadOptions) -> Table:
    parquet = pq.ParquetFile(file)
    stored = parquet.read()
    int96 = {column.path for column in parquet.schema if column.physical_type == "INT96"}
    # pandas stores its index last, but the index names the rows.
    index = (stored.schema.pandas_metadata or {}).get("index_columns", [])
    columns = sorted(zip(stored.column_names, stored.columns, strict=True), key=lambda column: column[0] not in index)
    arrays = [_unwrapped(cells, file, name) if name in int96 else cells for name, cells in columns]
    return Table(
        source,
        header=["" if name.startswith("__index_level_") else name for name, _ in columns],
        columns=ArrowColumns(arrays, typed=True),
        lines=range(1, stored.num_rows + 1),
        options=options,
        row_names=True if any(name in index for name, _ in columns) else None,
    )


def _unwrapped(times: pa.ChunkedArray, file: BinaryIO, name: str) -> pa.ChunkedArray:
    """Arrow reads Spark's INT96 times as nanoseconds, which wrap around outside the years 1677 to 2262."""
    coarse = pq.ParquetFile(file, coerce_int96_timestamp_unit="us").read([name])[name]
    try:
        coarse.cast(times.type)
    except pa.ArrowInvalid:
        return coarse
    return times

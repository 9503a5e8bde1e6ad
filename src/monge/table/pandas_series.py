"""Columns from pandas and back, in the dtypes that Arrow lacks too: intervals, periods, sparse and any zone."""

from typing import Any

import numpy as np
import pyarrow as pa

from monge.table.arrow import from_arrow, to_arrow, to_dictionary
from monge.table.column import Column
from monge.table.objects import from_objects, from_zoned, needs_objects, to_objects


def holds_bins(dtype: Any) -> bool:
    """Whether these are categories that Arrow cannot hold, as intervals are. They are read as their text."""
    return str(dtype) == "category" and dtype.categories.inferred_type.startswith(("interval", "period", "mixed"))


def from_series(name: str, series: Any) -> Column:
    dtype = str(series.dtype)
    if holds_bins(series.dtype):
        return from_arrow(name, pa.array(series.cat.rename_categories(str)), dtype)
    if dtype.startswith("period"):
        return from_arrow(name, pa.array(series.astype("string")), dtype)
    if dtype.startswith("Sparse"):
        return from_objects(name, series.sparse.to_dense(), dtype)
    if getattr(series.dtype, "tz", None) is None:
        return from_objects(name, series, dtype)
    offsets = (series.dt.tz_localize(None) - series.dt.tz_convert(None)).dt.total_seconds().fillna(0).to_numpy()
    try:
        moments = pa.array(series)
    except (pa.ArrowException, TypeError):  # a zone without a name
        moments = pa.array(series.dt.tz_convert("UTC"))
    return from_zoned(name, moments, offsets, dtype)


def to_series(column: Column, bins: Any) -> Any:
    """A column in the dtype that it came in. `bins` is that dtype where `holds_bins` is true of it."""
    import pandas as pd

    dtype = column.storage.pandas or ""
    if column.storage.categories is not None:
        coded = to_dictionary(column)
        codes = coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        categories = coded.dictionary.to_pandas() if bins is None else bins.categories
        return pd.Series(pd.Categorical.from_codes(codes, categories, column.storage.ordered))
    if needs_objects(column):
        return pd.Series(to_objects(column), dtype=object)
    array = to_arrow(column)
    if dtype.endswith("[pyarrow]"):
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    if dtype.startswith("Sparse"):
        dense = array.to_pandas()
        return dense.astype(pd.SparseDtype(dense.dtype, 0.0 if dtype.endswith(" 0.0]") else None))
    has_no_gaps = dtype == "bool" or dtype.startswith(("int", "uint"))
    names_a_zone = dtype.startswith("datetime64") and column.storage.zone  # perhaps by a name such as tzutc()
    if not dtype or names_a_zone or (has_no_gaps and np.any(column.gaps)):
        return array.to_pandas()
    return array.to_pandas(integer_object_nulls=True).astype(dtype)

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

from monge.table.frame import as_frame

CELLS = {
    "count": [3, None, 2**60 + 1],
    "price": [0.1, 2.5, None],
    "word": ["b", None, "a"],
    "flag": [True, None, False],
    "day": [dt.date(2024, 2, 29), None, dt.date(1950, 1, 1)],
    "moment": [dt.datetime(2024, 2, 29, 1, 2, 3, 4, dt.UTC), None, dt.datetime(2020, 1, 1, tzinfo=dt.UTC)],
    "clock": [dt.time(5, 30), None, dt.time(21, 18)],
    "wait": [dt.timedelta(days=1), None, dt.timedelta(seconds=5)],
    "money": [Decimal("1.10"), None, Decimal("-20.35")],
    "long": [Decimal("1.000000000000000000001"), None, Decimal(2)],
    "spelled": ["2024-01-02 03:04:05", None, "2021-01-02 00:00:00"],
    "departure": ["5:30", None, "21:18"],
    "nothing": [None, None, None],
}


def test_pandas_comes_back_the_same():
    table = pd.DataFrame(CELLS | {"count": pd.array(CELLS["count"], "Int64")}, index=list("xyz"))
    table["size"] = pd.Categorical(["S", "L", None], ["S", "M", "L"], ordered=True)
    table["floor"] = pd.Categorical([3, None, 1])
    table[7] = np.float32([0.1, 0.2, np.inf])
    table["sure"] = pd.array([True, None, False], "boolean")
    pd.testing.assert_frame_equal(as_frame(table).native(), table)
    assert as_frame(table).take(np.array([2])).row_names(np.array([0])) == ["z"]


def test_polars_arrow_and_dicts_come_back_the_same():
    table = pl.DataFrame(CELLS).with_columns(
        size=pl.Series(["S", "L", None], dtype=pl.Enum(["S", "M", "L"])),
        kind=pl.Series(["a", "b", "a"], dtype=pl.Categorical),
        ratio=pl.Series([float("nan"), None, 1.0]),
    )
    assert_frame_equal(as_frame(table).native(), table)
    assert_frame_equal(as_frame(table.lazy()).native(), table)
    assert as_frame(pa.table(CELLS)).native().equals(pa.table(CELLS))
    assert as_frame(CELLS).native() == CELLS


def test_columns_as_numbers_codes_and_cells():
    frame = as_frame(CELLS)
    assert [frame[name].kind for name in ("spelled", "clock", "money", "long")] == [
        "time",
        "duration",
        "float",
        "float",
    ]
    assert frame["word"].codes.tolist() == frame["day"].codes.tolist() == [1, -1, 0]
    assert frame["day"].cells() == ["2024-02-29", None, "1950-01-01"]
    assert frame["clock"].numbers[0] == 5.5 * 3600
    for name in ("price", "word", "flag", "day", "moment", "wait", "spelled"):
        assert frame[name].with_numbers(frame[name].numbers).cells() == frame[name].cells()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "2 columns named 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), "2 columns named 'a'"),
        (pd.DataFrame({"a": [1, ["x"]]}), "'a' holds list.*ignore"),
        ({"a": [[1], [2]]}, "'a' holds list"),
        ({"a": [1], "b": [1, 2]}, "'b' has 2 cells"),
        (np.zeros((2, 2, 2)), "has shape"),
        ("sales.csv", "is a str"),
    ],
)
def test_what_is_no_table_is_named(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        as_frame(table)


def test_categories_of_any_type_come_back_the_same():
    codes, clocks = [2, 0, 2, 1], ["05:30", "06:00", "07:00"]
    table = pd.DataFrame(
        {
            "times": pd.Categorical(pd.date_range("2020", periods=3, tz="Asia/Tokyo")[codes]),
            "waits": pd.Categorical(pd.to_timedelta(codes, "h")),
            "bins": pd.cut([0.5, 9, np.nan, 3], 3),
            "months": pd.period_range("2020-01", periods=4, freq="M"),
        }
    ).rename_axis(columns="field")
    pd.testing.assert_frame_equal(as_frame(table).native(), table)
    ordered = pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), ["lo", "mid", "hi"], ordered=True)
    for other in (
        pa.table({"size": ordered, "floor": pa.array(codes).dictionary_encode()}),
        pl.DataFrame({"leaves": pl.Series(clocks, dtype=pl.Enum(clocks))}),
    ):
        back = as_frame(other).native()
        assert back.equals(other) and back.schema == other.schema
    assert as_frame(np.arange(3)).native().shape == (3,)

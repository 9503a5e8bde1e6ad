import datetime as dt
from dataclasses import replace
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import parser, tz
from polars.testing import assert_frame_equal

from monge.errors import InputError
from monge.files.sources import read_frames
from monge.table.calendar import part_of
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


def from_values(table):
    """The table as a model would give it back, which has the values and the types but not the cells."""
    frame = as_frame(table)
    columns = [replace(column, values=column.values.copy()) for column in frame]
    assert all(column.original is None for column in columns)
    return replace(frame, columns=columns).native()


def read(table, **reading):
    return read_frames([table], ["table"], reading)[0]


@pytest.mark.parametrize(
    "form",
    [
        *["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%Y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%d%b%Y"],
        *["%a, %d %b %Y %H:%M:%S GMT", "%A, %B %d, %Y", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M"],
        *["%m/%d/%Y %I:%M:%S %p", "%Y-%m-%d %H:%M:%S%z"],
    ],
)
def test_times_in_text_are_times_and_go_back_in_their_spelling(form):
    start = dt.datetime(2021, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=-3.5)))
    seconds = np.random.default_rng(0).uniform(0, 1e8, 60)
    cells = [(start + dt.timedelta(seconds=each)).strftime(form) for each in seconds]
    moments = [dt.datetime.strptime(cell, form) for cell in cells]
    expected = [(moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)).timestamp() for moment in moments]
    table = pd.DataFrame({"at": [*cells, None]})
    np.testing.assert_allclose(as_frame(table)["at"].numbers, [*expected, np.nan], rtol=1e-15)
    pd.testing.assert_frame_equal(from_values(table), table)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,234.50", "($3.00)", "$0.99", None], [1234.5, -3, 0.99, None]),
        (["12%", "7.25%", "-3%"], [0.12, 0.0725, -0.03]),
        (["1.234,50 €", "0,50 €"], [1234.5, 0.5]),
        (["1 234 567", "12"], [1234567, 12]),
        (["2.50", "-0.25"], [2.5, -0.25]),
        (["TRUE", "FALSE"], [True, False]),
        (["2:05 pm", "11:30 am", "12:00 am"], [50700, 41400, 0]),
        (["26:00:00.5", "-0:30:00.0"], [93600.5, -1800]),
        (["1 days 02:00:00", "0 days 00:00:05"], [93600, 5]),
        (["1/2/2024", "12/25/2024"], ["2024-01-02", "2024-12-25"]),
        (["1st May 2024", "22nd June 2024"], ["2024-05-01", "2024-06-22"]),
        (["01JAN2024", "15FEB2024"], ["2024-01-01", "2024-02-15"]),
        (["2024-01-31T14:05+01:00", "2024-06-01T00:00-05:00"], ["2024-01-31T13:05:00", "2024-06-01T05:00:00"]),
    ],
)
def test_other_text_goes_back_in_its_spelling(cells, values):
    assert as_frame({"c": cells})["c"].cells() == values
    assert from_values({"c": cells}) == {"c": cells}


def test_uneven_spellings_come_back_to_the_letter():
    table = pl.DataFrame({"price": ["$12", "$12.00", " 3.5", "n/a"], "power": ["130", "?", "95", None]})
    frame = as_frame(table)
    assert [column.cells() for column in frame] == [[12, 12, 3.5, None], [130, None, 95, None]]
    assert_frame_equal(frame.take(np.array([3, 1, 2])).native(), table[[3, 1, 2]])


@pytest.mark.parametrize(
    "cells", [["10115", "80331"], ["12", "NA"], ["1.1", "1.10"], ["007", "$1"], ["0", "1", "2", "3+"] * 5]
)
def test_digits_that_are_declared_as_text_are_codes(cells):
    frame = as_frame({"c": cells})
    assert (frame["c"].kind, frame["c"].cells(), list(frame.notes)) == ("text", cells, [])


@pytest.mark.parametrize(
    ("cells", "reading", "values"),
    [
        (["01/02/2024", "03/04/2024"], {"dates": "dmy"}, ["2024-02-01", "2024-04-03"]),
        (["1,234", "2,500"], {"decimal": "comma"}, [1.234, 2.5]),
        (["$1", "$2", "lost"], {"gaps": "lost"}, [1, 2, None]),
        (["31-Jan-48", "15-Mar-49"], {"first_year": 1900}, ["1948-01-31", "1949-03-15"]),
    ],
)
def test_doubtful_text_stays_text_until_an_option_settles_it(cells, reading, values):
    frame = read({"c": cells})
    assert frame["c"].cells() == cells
    assert next(iter(reading)) in frame.notes[0]
    frame = read({"c": cells}, **reading)
    assert (frame["c"].cells(), frame.native()) == (values, {"c": cells})


def test_options_apply_to_typed_columns_and_those_for_files_are_refused():
    table = pd.DataFrame({"age": [31, -999], "zip": [10115, 80331], "day": ["2024-01-31"] * 2, "job": ["cook", "?"]})
    frame = read(table, gaps=[-999, "?"], as_text=["ZIP", "day"])
    assert [column.cells() for column in frame] == [[31, None], ["10115", "80331"], ["2024-01-31"] * 2, ["cook", None]]
    assert [column.kind for column in frame] == ["integer", "text", "text", "text"]
    for reading in {"separator": ";"}, {"header": False}, {"sheet": "a"}, {"skip": 0}, {"encoding": "cp1252"}:
        with pytest.raises(InputError, match=f"`{next(iter(reading))}` is for reading files"):
            read(table, **reading)


def test_a_known_column_settles_the_spelling_of_a_few_cells():
    known = as_frame({"day": ["31/01/2024"], "price": ["0,50 €"], "code": ["A1"]})
    cells = {"day": ["01/02/2024"], "price": ["1.200 €"], "code": ["1.5"]}
    (frame,) = read_frames([cells], ["given"], {}, like={column.name: column for column in known})
    assert [column.cells() for column in frame] == [["2024-02-01"], [1200], ["1.5"]]


def test_decimals_are_numbers_however_many_digits():
    prices = [Decimal(cents) / 100 / units for cents, units in [(1999, 3), (500, 7), (12345, 1)]]
    wide = pa.array([Decimal("1.234567890123456789"), None, Decimal(2)], pa.decimal128(38, 18))
    table = pa.table({"price": prices, "wide": wide, "key": pa.array([2**62 + 1, 1, 2], pa.decimal128(38, 0))})
    frame = as_frame(table)
    assert frame["price"].cells() == list(map(float, prices))
    assert (frame["wide"].kind, frame["key"].cells()) == ("float", [2**62 + 1, 1, 2])
    assert frame.native().equals(table)
    assert from_values(table).schema == table.schema


def test_objects_of_several_types_are_categories():
    table = pd.DataFrame({"size": ["S", "M", 38, 40.5, None], "huge": [2**70, 1, 2, 3, 4], "n": [1, "?", 2, 3, 4]})
    frame = as_frame(table)
    assert (frame["size"].cells(), frame["n"].cells()) == (["S", "M", "38", "40.5", None], [1, None, 2, 3, 4])
    pd.testing.assert_frame_equal(frame.native(), table)
    sizes = table[["size"]].astype("category")
    pd.testing.assert_frame_equal(as_frame(sizes).native(), sizes)
    days = as_frame({"at": [dt.date(2024, 1, 1), dt.datetime(2024, 1, 2, 12)]})
    assert days["at"].cells() == ["2024-01-01T00:00:00", "2024-01-02T12:00:00"]


def test_sparse_columns_are_read():
    table = pd.get_dummies(pd.Series([*"aba"]), sparse=True)
    table["x"] = pd.arrays.SparseArray([0, 1.5, 0], fill_value=0.0)
    table["y"] = pd.arrays.SparseArray([np.nan, 1.5, 2])
    assert [column.cells()[0] for column in as_frame(table)] == [True, False, 0, None]
    pd.testing.assert_frame_equal(as_frame(table).native(), table)


def test_dask_is_read():
    dask = pytest.importorskip("dask.dataframe")
    table = pd.DataFrame({"a": [1, 2, 3], "b": [0.5, 1, 2]}, index=[5, 6, 7])
    pd.testing.assert_frame_equal(read(dask.from_pandas(table, npartitions=2)).native(), table)


@pytest.mark.parametrize(
    "zone",
    [
        parser.isoparse("2024-01-01T00:00Z").tzinfo,
        tz.tzoffset(None, 19800),
        tz.tzlocal(),
        tz.gettz("America/New_York"),
        dt.timezone(dt.timedelta(hours=1), "Head office"),
    ],
    ids=str,
)
@pytest.mark.parametrize("make", [dict, pd.DataFrame])
def test_times_in_any_zone_come_back_on_their_clocks(zone, make):
    moments = [dt.datetime(2024, month, 1, 9, tzinfo=zone) for month in (1, 7)]
    table = make({"at": moments})
    assert part_of(as_frame(table)["at"], "hour").cells() == [9, 9]
    assert [moment.isoformat() for moment in from_values(table)["at"]] == [moment.isoformat() for moment in moments]


@pytest.mark.parametrize("make", [dict, pd.DataFrame])
def test_times_with_several_offsets_keep_them(make):
    cells = ["2024-03-01T09:00:00+09:00", "2024-03-01T17:30:00-05:00", "2024-07-01T10:00:00+00:00"]
    frame = as_frame(make({"at": [*map(dt.datetime.fromisoformat, cells), None]}))
    assert part_of(frame["at"], "hour").cells() == [9, 17, 10, None]
    assert [moment.isoformat() for moment in frame.take(slice(3)).native()["at"]] == cells


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_ignored_columns_are_not_read(make):
    table = make({"tags": [["a"], []], "n": [1, 2]})
    assert read_frames([table], ["table"], {}, ignore=["Tags"])[0].names == ["n"]
    with pytest.raises(InputError, match=r"no column 'tag'\. Did you mean 'tags'"):
        read_frames([table], ["table"], {}, ignore=["tag"])


@pytest.mark.parametrize("column", [{0: 1.5, 1: 2.5}, {1, 2}, "ab", 3])
def test_a_column_that_is_no_list_is_refused(column):
    with pytest.raises(InputError, match=f"'a' is one {type(column).__name__}"):
        as_frame({"a": column})


def test_chunks_with_dictionaries_of_their_own_are_joined():
    words = [f"w{k}" for k in range(200)]
    chunks = [pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), words[k : k + 100]) for k in (0, 100)]
    frame = as_frame(pa.table({"c": pa.chunked_array(chunks)}))
    assert frame["c"].cells() == frame.native()["c"].to_pylist() == words


def test_record_batches_uuids_and_odd_numbers_are_read():
    key = UUID(int=7)
    assert as_frame(pa.record_batch({"a": [1, 2]}))["a"].cells() == [1, 2]
    assert as_frame(pa.table({"a": pa.array([key.bytes, None], pa.uuid())}))["a"].cells() == [str(key), None]
    assert as_frame(pl.DataFrame({"a": pl.Series([1, 2], dtype=pl.Int128)}))["a"].cells() == [1, 2]
    for dtype in np.longdouble, ">f8":
        assert as_frame(np.array([0.5, 2], dtype)).native().dtype == np.float64


@pytest.mark.parametrize(
    "cells",
    [
        [dt.timedelta(days=1), 5],
        [dt.time(1), 5],
        [dt.datetime(2024, 1, 1), 5],
        [dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, tzinfo=tz.gettz("Asia/Tokyo"))],
    ],
)
def test_a_stray_object_among_times_is_not_made_a_time(cells):
    assert as_frame({"c": cells})["c"].cells() == list(map(str, cells))


def test_an_unknown_zone_is_named():
    with pytest.raises(InputError, match="unknown zone 'Mars/Olympus'"):
        as_frame(pa.table({"at": pa.array([1], pa.timestamp("s", "Mars/Olympus"))}))

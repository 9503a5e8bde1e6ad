import argparse
import datetime as dt
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monge.cli.reading import add_reading_options, reading_options
from monge.errors import InputError, in_command
from monge.files import ReadOptions, read_table
from monge.files.frames import to_frame, to_frames
from monge.files.sources import read_frames
from monge.files.write_frames import write_frames
from monge.table.frame import as_frame


@pytest.fixture
def table(tmp_path):
    """The table of a file with a counter and these cells in column c."""

    def table(cells, **options):
        path = tmp_path / "t.csv"
        path.write_text("k,c\n" + "".join(f'{k},"{cell}"\n' for k, cell in enumerate(cells)), encoding="utf-8")
        return read_table(path, ReadOptions(**options))

    return table


def typed(frame):
    return frame["c"].kind, frame["c"].cells()


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "", "None", str(2**63 - 1)], "integer", [1, None, None, 2**63 - 1]),
        (["+1", "(2)", "1,234,567"], "integer", [1, -2, 1234567]),
        (["0.5", "NaN", "2", "-inf"], "float", [0.5, None, 2, -np.inf]),
        (["1e3", "2"], "float", [1000, 2]),
        (["$1,200.50", "-", "$3"], "float", [1200.5, None, 3]),
        (["1.234,5", "0,5", "12%"], "float", [1234.5, 0.5, 0.12]),
        (["20.25-", "3"], "float", [-20.25, 3]),
        (["Zoe\u0308\xa0Li", "Zoë Li"], "text", ["Zoë Li"] * 2),
        (["", "NA"], "float", [None, None]),
        (["true", "FALSE", "?"], "boolean", [True, False, None]),
        (["None", "Na", "NA", "N/A", "null", "?", "", "-"], "text", ["None", "Na", *[None] * 6]),
        (["5:30", "21:18:00", "12:05 AM", "2:05 pm", ""], "duration", [19800, 76680, 300, 50700, None]),
        (["26:00:00.5", "-0:30", "1 day, 2:00:00", "-1 days +23:00:00"], "duration", [93600.5, -1800, 93600, -3600]),
        (["1/2/69", "12/31/19", ""], "time", ["1969-01-02", "2019-12-31", None]),
        (["1/31/2024 2:05 PM", "2/1/2024"], "time", ["2024-01-31T14:05:00", "2024-02-01T00:00:00"]),
        (["2024-01-31T14:05+01:00", "2024-06-01 00:00:00Z"], "time", ["2024-01-31T13:05:00", "2024-06-01T00:00:00"]),
        (["Wed, 31 Jan 2024 23:05:00 -0530"], "time", ["2024-02-01T04:35:00"]),
        (["2024-01-31 00:00:00.000000001"], "time", ["2024-01-31T00:00:00.000000001"]),
        (["9999-12-31 23:59:59.9999999"], "time", ["9999-12-31T23:59:59.999999"]),
    ],
)
def test_types(table, cells, kind, values):
    assert typed(to_frame(table(cells))) == (kind, values)


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        [str(2**64), "1"],
        ["None", "None"],
        ["+", "-"],
        ["113803", "A/5 21171", "PC 17599", "373450", "330877"],
        [*map(str, range(1000, 1500)), "C1", "C2", "C3", "C4"],
        ["0", "1", "2", "3+"] * 5,
        [*"23456789JQKA"] * 4,
        ["true", "false", "maybe"],
        ["1.2.10", "1.3.11"],
        ["+4915112345678", "+44 207 946 095"],
        ["555 123 456", "601 234 567"],
        ["10.200.100.100", "10.200.100.101", "10.0.0.1"],
        ["20-45-67", "40-47-84"],
        ["Mar-2018", "Feb-2018"],
    ],
)
def test_codes_and_categories_stay_as_written(table, cells):
    assert typed(to_frame(table(cells))) == ("text", cells)


@pytest.mark.parametrize(
    "form",
    [
        *["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%y", "%m-%d-%Y", "%d %b %Y", "%d-%b-%y", "%b %d, %Y"],
        *["%A, %B %d, %Y", "%Y-%m-%dT%H:%M:%S.%f", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d%b%Y"],
    ],
)
def test_dates_agree_with_strptime(table, form):
    seconds = np.random.default_rng(0).uniform(0, 1e8, 300)
    cells = [(dt.datetime(2021, 1, 1) + dt.timedelta(seconds=s)).strftime(form) for s in seconds]
    expected = np.array([dt.datetime.strptime(cell, form) for cell in cells], "M8[us]")
    assert (to_frame(table(cells))["c"].values == expected).all()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "l0"], "row 4, column c has 'l0', which is not a number.*--gap l0.*--as-text c"),
        (["1.5", "#DIV/0!", "#DIV/0!"], "row 3, column c has '#DIV/0!'"),
        ([*map(str, range(40)), *["unknown"] * 60], "row 42, column c has 'unknown'"),
        ([*"12345" * 20, *["unknown"] * 5], "row 102, column c has 'unknown'"),
        ([*map(str, range(40)), "about 3", "4kg", "<5", "6 KG", "7-8"], "'about 3'"),
        ([*"12345", *["lost"] * 6], "'lost'"),
        (["1", "2", "3", "0x1F"], "'0x1F'"),
        (["true", "#REF!"], "not true or false"),
        (["2024-01-31", "2024-02-01", "2024-02-30"], "row 4, column c has '2024-02-30', which is not a date"),
        (["2024-01-31 10:00", "2024-02-01 11:00", "2024-02-01 25:00"], "row 4"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "row 4.*not a date in dmy order"),
        (["2024-01-31T10:00Z", "2024-01-31T10:00"], "row 3.*zone"),
        (["01/01/2024", "01/02/2024"], "row 3, column c has '01/02/2024'.*--dates dmy or --dates mdy"),
        (["24/01/30", "24/01/31"], "--dates dmy or --dates ymd"),
        (["1:00", "2:00", "soon"], "not a time or duration"),
    ],
)
def test_a_cell_that_does_not_fit_is_named(table, cells, message):
    with in_command(), pytest.raises(ValueError, match=message):
        to_frame(table(cells))


def test_the_ways_out(table):
    assert typed(to_frame(table(["1", "-999", "lost"], gaps=("lost", "-999")))) == ("integer", [1, None, None])
    assert typed(to_frame(table(["1", "NA", ""], as_text=("C",)))) == ("text", ["1", "NA", None])
    assert typed(to_frame(table(["1", "2"], as_text=("2",)))) == ("text", ["1", "2"])  # by its position
    for order, day in ("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03"):
        assert typed(to_frame(table(["01/02/03"], dates=order))) == ("time", [day])
    with pytest.raises(ValueError, match="has no column 'd'"):
        to_frame(table(["1"], as_text=("d",)))


def test_another_column_settles_the_day_and_names_must_differ(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("Orders\n\nc,end\n01/02/2024,01/13/2024\n")
    frame = to_frame(read_table(path))
    assert (frame["c"].cells(), frame.index.tolist()) == (["2024-01-02"], [4])
    path.write_text("a,b,a\n1,2,3\n")
    with pytest.raises(ValueError, match="2 columns named 'a', at positions 1 and 3"):
        to_frame(read_table(path))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["a"], [""], ("text", [None])),
        (["true"], [""], ("boolean", [None])),
        (["1"], [""], ("integer", [None])),
        (["2024-01-31"], [""], ("time", [None])),
        (["5:30"], [""], ("duration", [None])),
        (["0.5"], ["1"], ("float", [1])),
        (["007"], ["12"], ("text", ["12"])),
    ],
)
def test_files_of_one_source_get_the_same_types(table, first, second, expected):
    first, second = table(first), table(second)
    assert typed(to_frames([first, second])[1]) == typed(to_frames([second, first])[0]) == expected
    assert typed(to_frame(second, like=to_frame(first))) == typed(to_frame(second, {"c": expected[0]})) == expected


def test_another_file_settles_the_day_and_shows_a_word_to_be_stray(table):
    assert to_frames([table(["01/02/2024"]), table(["13/02/2024"])])[0]["c"].cells() == ["2024-02-01"]
    with pytest.raises(ValueError, match="'many', which is not a number"):
        to_frames([table(["1"]), table(["many"])])


def test_row_numbers_are_left_out_and_short_rows_noted(tmp_path):
    saved = pd.DataFrame({"c": [5, 6, 7], "d": [1, 2, 3]}, index=[4, 0, 9])
    saved.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.csv").write_text(saved.to_csv().removesuffix(",3\n"))
    tables = [read_table(tmp_path / name) for name in ("t.parquet", "t.csv")]
    assert [frame.native().to_pydict() for frame in to_frames(tables)] == [
        {"c": [5, 6, 7], "d": [1, 2, last]} for last in (3, None)
    ]
    assert "numbers the rows" in tables[0].notes[0] and "from row 4" in tables[1].notes[1]


def test_a_decimal_comma_elsewhere_puts_a_point_in_doubt_and_options_settle_all(tmp_path):
    path, parser = tmp_path / "t.csv", argparse.ArgumentParser()
    path.write_text('price,count,day,zip,age\n"0,5",1.200,01/02/2024,12,lost\n')
    add_reading_options(parser)
    with pytest.raises(ValueError, match=r"column count has '1.200', but another cell has '0,5'.*decimal='comma'"):
        read_frames([path], ["t"], reading_options(parser.parse_args([])))
    args = parser.parse_args(["--decimal", "comma", "--dates", "dmy", "--as-text", "zip", "--gap", "lost"])
    (frame,) = read_frames([path], ["t"], reading_options(args))
    assert [column.cells()[0] for column in frame] == [0.5, 1200, "2024-02-01", "12", None]


def test_workbook_types(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["day", "at", "clock", "span", "ok"])
    noon = dt.datetime(2024, 1, 2, 12)
    book.active.append([noon.date(), noon, dt.time(5, 30), dt.timedelta(hours=26), True])
    book.save(tmp_path / "t.xlsx")
    cells = [column.cells()[0] for column in to_frame(read_table(tmp_path / "t.xlsx"))]
    assert cells == ["2024-01-02", "2024-01-02T12:00:00", 19800, 93600, True]


def test_parquet_keeps_its_types(tmp_path, table):
    stored = pa.table({"c": pa.array([7, None], pa.int8()), "s": ["12", "NA"], "t": [dt.time(5), None]})
    pq.write_table(stored, tmp_path / "t.parquet")
    assert to_frame(read_table(tmp_path / "t.parquet")).native().equals(stored)
    assert typed(to_frames([table(["A7"]), read_table(tmp_path / "t.parquet")])[1]) == ("text", ["7", None])
    pq.write_table(pa.table({"c": [[1]]}), tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="Column 'c' holds list"):
        to_frame(read_table(tmp_path / "t.parquet"))


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.parquet"])
def test_what_is_written_reads_back_the_same(tmp_path, name):
    r, n = np.random.default_rng(0), 300
    values = {
        "n": r.integers(-(2**62), 2**62, n),
        "x": r.normal(size=n) * 10.0 ** r.integers(-30, 30, n),
        "whole": r.integers(0, 9, n).astype(float),
        "ok": r.random(n) < 0.5,
        "word": r.choice(["=1+1", "-a", "None", 'a "b", c', "two\nlines", "007", "Zoë;"], n),
        "day": r.integers(-30000, 30000, n).astype("M8[D]"),
        "at": r.integers(0, 2**60, n).astype("M8[ns]"),
        "took": r.integers(-(10**9), 10**9, n).astype("m8[ms]"),
    }
    arrays = {key: pa.array(cells, mask=(r.random(n) < 0.1) | (np.arange(n) == 5)) for key, cells in values.items()}
    arrays["zoned"] = arrays["at"].cast(pa.timestamp("ns", "Europe/Paris"))
    for keys in [list(arrays), *([key] for key in arrays)]:
        frame = as_frame(pa.table({key: arrays[key] for key in keys}))
        write_frames([frame], tmp_path / name)
        back = to_frame(read_table(tmp_path / name))
        assert [(c.name, c.kind, c.cells()) for c in back] == [(c.name, c.kind, c.cells()) for c in frame]


@pytest.mark.parametrize(
    ("years", "options", "expected"),
    [
        ([45, 62], {}, [1945, 1962]),
        ([*range(22, 90, 3)], {}, [*range(1922, 1990, 3)]),
        ([41, 68, 99, 4], {}, [1941, 1968, 1999, 2004]),
        ([98, 5, 30], {}, [1998, 2005, 2030]),
        ([24, 29], {}, [2024, 2029]),
        ([45, 62], {"first_year": 1950}, [2045, 1962]),
    ],
)
def test_years_of_two_digits_lie_together_and_the_century_is_said(table, years, options, expected):
    frame = to_frame(table([f"15-Mar-{year:02}" for year in years], **options))
    assert frame["c"].cells() == [f"{year}-03-15" for year in expected]
    assert any("two-digit years" in note for note in frame.notes) != bool(options)


def test_no_year_is_put_in_the_far_future_on_a_guess(table):
    with pytest.raises(InputError, match="first_year"):
        to_frame(table([f"15-Mar-{year:02}" for year in (5, 31, 62, 99)]))


def test_a_century_in_doubt_is_asked_for_unless_another_file_shows_it(table):
    with pytest.raises(InputError, match=r"past or the future.*first_year=1930"):
        to_frame(table(["31-Jan-48"]))
    assert to_frames([table(["31-Jan-48"]), table(["15-Mar-62"])])[0]["c"].cells() == ["1948-01-31"]


def test_na_among_countries_or_regions_is_one_of_them(table):
    assert typed(to_frame(table(["NA", "ZA", "DE", "", "FR"]))) == ("text", ["NA", "ZA", "DE", None, "FR"])
    assert typed(to_frame(table(["NA", "EMEA", "APAC"]))) == ("text", ["NA", "EMEA", "APAC"])
    assert typed(to_frames([table(["ZA"]), table(["NA"])])[1]) == ("text", ["NA"])
    assert typed(to_frame(table(["NA", "YES", "NO"]))) == ("text", [None, "YES", "NO"])
    assert typed(to_frame(table(["NA", "ZA"], gaps=("NA",)))) == ("text", [None, "ZA"])


def test_stored_numbers_never_pass_through_text(tmp_path):
    stored = {"exact": [Decimal("1.234"), Decimal("2.500")], "coded": pa.array([1.234, 2.5]).dictionary_encode()}
    pq.write_table(pa.table(stored), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet", ReadOptions(decimal="comma"))
    assert table.numbers([0, 1]).tolist() == [[1.234, 1.234], [2.5, 2.5]]
    assert table.text(0) == ["1.234", "2.500"]
    assert [column.cells() for column in to_frame(table)] == [[1.234, 2.5]] * 2


def test_ignored_columns_of_files_are_not_typed(tmp_path):
    (tmp_path / "t.csv").write_text("n,day,stray\n1,01/02/2024,1\n2,03/04/2024,2\n3,,x\n")
    pq.write_table(pa.table({"n": [1], "tags": [["a"]]}), tmp_path / "t.parquet")
    paths = [tmp_path / "t.csv", tmp_path / "t.parquet"]
    assert [frame.names for frame in read_frames(paths, "ab", {}, ignore=["day,stray", "tags"])] == [["n"], ["n"]]


def test_a_dataframe_beside_its_file_has_the_same_gaps_and_spaces(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("n,job\n1, cook\n2, ?\n")
    frames = read_frames([path, pd.read_csv(path)], "ab", {})
    assert [frame["job"].cells() for frame in frames] == [["cook", None]] * 2


@pytest.mark.parametrize(
    "reading",
    [
        *[{"decimal": "dot"}, {"dates": "ddmmyy"}, {"separator": "::"}, {"skip": -1}, {"skip": "2"}, {"header": "yes"}],
        *[{"encoding": 8}, {"first_year": 30}, {"sheet": 1}, {"decimals": ","}],
    ],
    ids=str,
)
def test_a_bad_option_is_named(tmp_path, reading):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=f"`{next(iter(reading))}`"):
        read_frames([tmp_path / "t.csv"], ["t"], reading)


def test_times_that_python_cannot_hold_are_shown_as_text(tmp_path):
    stored = {"far": np.array(["12000-01-01"], "M8[ms]"), "zoned": pa.array([0], pa.timestamp("ms", "Mars/Olympus"))}
    pq.write_table(pa.table(stored), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert table.text(0) + table.text(1) == ["12000-01-01T00:00:00.000", "1970-01-01T00:00:00.000"]


@pytest.mark.parametrize("dtype", [np.longdouble, ">f8", ">i4"])
def test_numpy_files_of_any_width_and_byte_order_are_typed(tmp_path, dtype):
    np.save(tmp_path / "t.npy", np.array([[1, 2], [3, 4]], dtype))
    assert [column.cells() for column in to_frame(read_table(tmp_path / "t.npy"))] == [[1, 3], [2, 4]]


def test_offsets_in_iso_text_are_kept(table):
    cells = ["2024-01-31T14:05:00.25Z", "2024-01-31 14:05-0330", "", "2024-01-31T14:05:07+01:00"]
    assert to_frame(table(cells))["c"].utc_offsets.tolist() == [0, -12600, 0, 3600]

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from monge.errors import InputError
from monge.table.calendar import from_local_seconds, local_seconds, part_of
from monge.table.cells import given_otherwise, overwrite, shown
from monge.table.column import Column, concatenate
from monge.table.frame import as_frame
from monge.table.parsing import read_as, read_cell

OFFICE_HOURS = ["2024-03-01T09:00:00.25+09:00", "2024-03-01T23:30:00-05:00", "2024-07-01T09:00:00Z"]


def text(*cells):
    return Column.of_text("c", np.arange(len(cells)), cells, np.zeros(len(cells), bool))


def column(cells):
    return as_frame({"c": cells})["c"]


def test_each_time_keeps_its_own_clocks():
    times = read_as(text(*OFFICE_HOURS), "time")
    assert part_of(times, "hour").cells() == [9, 23, 9]
    assert times.take(np.array([1, 0])).utc_offsets.tolist() == [-5 * 3600, 9 * 3600]
    back = from_local_seconds(local_seconds(times), times)
    assert (back.cells(), back.utc_offsets.tolist()) == (times.cells(), times.utc_offsets.tolist())


def test_local_seconds_follow_a_zone_and_its_summer_time():
    moments = [dt.datetime(2024, month, 1, 9, 0, 0, 5, ZoneInfo("America/New_York")) for month in (1, 7)]
    times = column([*moments, None])
    assert local_seconds(times)[:2].tolist() == [moment.replace(tzinfo=dt.UTC).timestamp() for moment in moments]
    assert from_local_seconds(local_seconds(times), times).cells() == times.cells()


def test_the_last_moment_of_9999_stays_in_its_year():
    times = column([dt.datetime.max])
    assert times.with_numbers(times.numbers).cells() == ["9999-12-31T23:59:59.999999"]


def test_columns_are_joined_by_their_values():
    assert concatenate([column([None]), column(["b", "a"]), column(["c", None])]).cells() == [None, *"bac", None]
    assert concatenate([column([1]), column([0.5])]).cells() == [1, 0.5]
    joined = concatenate([read_as(text(cell), "time") for cell in OFFICE_HOURS])
    assert part_of(joined, "hour").cells() == [9, 23, 9]


def test_text_is_read_as_a_given_kind():
    assert read_as(text("$1,200.50", "soon", "12%"), "float").cells() == [1200.5, None, 0.12]
    assert read_as(text("31 Jan 2024", "soon"), "time").cells() == ["2024-01-31", None]
    assert read_cell("2024-03", "time", "c") == dt.date(2024, 3, 1)
    assert [read_cell(" -7", "integer", "c"), read_cell("TRUE", "boolean", "c")] == [-7, True]
    with pytest.raises(InputError, match="takes a number, and 'many' is not"):
        read_cell("many", "float", "c")


def test_cells_keep_their_spelling_when_they_are_put_in_another_column():
    given = column(["$1.50", "2.0", "$3.00"])
    filled = given.with_numbers(given.numbers)
    rows = np.flatnonzero(given_otherwise(filled, given))
    assert rows.tolist() == [1]
    assert shown(overwrite(filled, rows, given.take(rows))) == ["$1.50", "2.0", "$3.00"]

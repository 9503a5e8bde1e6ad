"""Text in memory that is read as times or numbers, through rules, models and files."""

import datetime as dt
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from dateutil.parser import isoparse

import monge
from monge.files.sources import read_frames
from monge.files.write_frames import write_frames
from monge.generate.labels import as_labels
from monge.table.frame import as_frame


@pytest.fixture
def orders():
    r = np.random.default_rng(0)
    days = [dt.date(2023, 1, 1) + dt.timedelta(days=int(k)) for k in r.integers(0, 500, 200)]
    net = r.integers(100, 900_000, 200) / 100
    return pd.DataFrame(
        {
            "ordered": [day.strftime("%d/%m/%Y") for day in days],
            "due": [(day + dt.timedelta(days=30)).strftime("%B %d, %Y") for day in days],
            "net": [f"${amount:,.2f}" for amount in net],
            "gross": [f"${amount + 5:,.2f}" for amount in net],
        }
    )


def test_restore_gives_back_every_spelling_digit_and_offset(orders):
    r = np.random.default_rng(1)
    orders.loc[3, ["net", "gross"]] = "7", "12.0"
    orders["share"] = [Decimal(int(k)) / 7 for k in r.integers(1, 9000, 200)]
    orders["twice"] = 2 * orders["share"]
    starts = [dt.datetime(2024, 1, 1, tzinfo=dt.UTC) + dt.timedelta(minutes=int(k)) for k in r.integers(0, 10**5, 200)]
    for name, hours in ("left", 0), ("came", 2):
        zones = [dt.timezone(dt.timedelta(hours=int(k))) for k in r.integers(-3, 3, 200)]
        moments = zip(starts, zones, strict=True)
        orders[name] = [(start + dt.timedelta(hours=hours)).astimezone(zone).isoformat() for start, zone in moments]
    found = monge.inspect(orders)
    assert found.degrees_of_freedom == 4
    pd.testing.assert_frame_equal(found.restore(*found.reduce(orders)), orders)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_spellings_with_commas_are_written_whole(orders, tmp_path, name):
    write_frames([as_frame(orders)], tmp_path / name)
    (back,) = read_frames([tmp_path / name], ["table"], {})
    assert [column.cells() for column in back] == [column.cells() for column in as_frame(orders)]


def test_samples_and_conditions_have_the_spelling_of_the_table(orders):
    pytest.importorskip("torch")
    orders["at"] = [isoparse(f"2024-01-{1 + k % 28:02}T{k % 24:02}:00:00Z") for k in range(len(orders))]
    model = monge.fit(orders, steps=5)
    samples = model.sample(20, given={"ordered": "01/02/2024"}, seed=0)
    assert set(samples["ordered"]) == {"01/02/2024"}
    assert samples["net"].str.fullmatch(r"\$\d(,\d)?\d{0,2}\.\d\d").all()
    assert str(samples["at"].dt.tz) == "UTC"
    assert len(model.log_density(samples)) == 20


def test_labels_stay_as_they_are_written():
    pytest.importorskip("torch")
    assert as_labels(["10%", "20%"], 2, "image").tolist() == ["10%", "20%"]


@pytest.mark.parametrize("zone", ["", "Z", "+0100"])
def test_times_in_the_basic_format_of_iso_8601(zone):
    cells = [f"201503{day:02}T10{day:02}00{zone}" for day in range(1, 29)]
    frame = as_frame({"at": cells})
    assert np.diff(frame["at"].numbers).tolist() == [86_460] * 27
    assert frame.native() == {"at": cells}
    new = monge.fit({"at": cells}, steps=1).sample(40)["at"]
    assert all(re.fullmatch(rf"\d{{8}}T\d{{6}}{re.escape(zone)}", cell) for cell in new)

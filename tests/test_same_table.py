"""One table gives one Schema and one result, in whichever format or library it is held."""

import datetime as dt
import json
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import monge
from monge.files.sources import read_frames
from monge.files.write_frames import write_frames
from monge.table.schema import Schema

ROWS = 120
DATE_FORMS = "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y", "%d.%m.%Y %H:%M", "%Y-%m-%dT%H:%M:%SZ"
NUMBER_FORMS = "${:,.2f}", "{:,.2f}", "{:.2f} €", "{:.2f}%"


def random_table(seed, shift=0):
    """Columns of Python objects. `seed` picks the spellings, and a `shift` moves the prices."""
    style = np.random.default_rng(seed)
    r = np.random.default_rng([seed, shift])

    def or_else(cells, other=None):
        return [other if is_other else cell for cell, is_other in zip(cells, r.random(ROWS) < 0.1, strict=True)]

    def moments():
        return [dt.datetime(2021, 1, 1) + dt.timedelta(minutes=int(k)) for k in r.integers(0, 10**6, ROWS)]

    units = r.integers(1, 40, ROWS).tolist()
    prices = (r.integers(100, 300_000, ROWS) + 200_000 * shift).tolist()
    days = [moment.date() for moment in moments()]
    colours = r.choice(["red", "green", "blue"], ROWS).tolist()
    date_form = style.choice(DATE_FORMS)
    number_form = style.choice(NUMBER_FORMS)
    zones = [dt.timezone(dt.timedelta(hours=int(hours))) for hours in r.choice([-5, 1, 9], ROWS)]
    return {
        "order_id": list(range(5000, 5000 + ROWS)),
        "units": units,
        "price": [Decimal(cents).scaleb(-2) for cents in prices],
        "total": [cents * count / 100 for cents, count in zip(prices, units, strict=True)],
        "weight": or_else(r.normal(5, 1, ROWS).round(6).tolist()),
        "age": or_else(or_else(r.integers(18, 90, ROWS).tolist()), -999),
        "paid": or_else((r.random(ROWS) < 0.5).tolist()),
        "country": or_else(r.choice(["NA", "ZA", "DE"], ROWS).tolist()),
        "town": or_else(r.choice(["Łódź", "None", 'St. "A", b', "=sum"], ROWS).tolist()),
        "part": [f"{number:05}" for number in r.integers(0, 6, ROWS)],
        "ordered": days,
        "due": [day + dt.timedelta(days=30) for day in days],
        "ends": or_else([moment.date() for moment in moments()], dt.date(9999, 12, 31)),
        "booked": [int(moment.strftime("%Y%m%d")) for moment in moments()],
        "seen": or_else(moments()),
        "called": [moment.replace(tzinfo=zone) for moment, zone in zip(moments(), zones, strict=True)],
        "took": or_else([dt.timedelta(seconds=int(k)) for k in r.integers(0, 80_000, ROWS)]),
        "spelled_day": or_else([moment.strftime(date_form) for moment in moments()]),
        "spelled_fee": or_else([number_form.format(cents / 100) for cents in r.integers(0, 500_000, ROWS)]),
        **{f"colour_{level}": [int(colour == level) for colour in colours] for level in ("red", "green", "blue")},
    }


def holders(cells, folder):
    """The table in every format and library. What has no type for several offsets gets their text."""
    folder.mkdir()
    plain = cells | {"called": [moment.isoformat() for moment in cells["called"]]}
    table = pd.DataFrame(cells | {"age": pd.array(cells["age"], "Int64")})
    found = {"dict": cells, "pandas": table, "polars": pl.DataFrame(plain), "arrow": pa.table(plain)}

    def path(name):
        return found.setdefault(name, folder / name)

    escaped = table.replace({"town": {"=sum": "'=sum"}})
    escaped.to_csv(path("pandas.csv"), index=False)
    escaped.to_csv(path("pandas.tsv"), sep="\t", index=False)
    escaped.to_csv(path("pandas.csv.gz"), index=False)
    pq.write_table(pa.table(plain), path("arrow.parquet"))
    rows = list(zip(*plain.values(), strict=True))
    lines = [json.dumps(dict(zip(plain, row, strict=True)), default=str) for row in rows]
    path("python.jsonl").write_text("\n".join(lines))
    book = openpyxl.Workbook()
    for row in [list(plain), *rows]:
        book.active.append(["'=sum" if cell == "=sum" else cell for cell in row])
    book.save(path("book.xlsx"))
    (typed,) = read_frames([found["pandas.csv"]], ["table"], {})
    for name in "ours.csv", "ours.tsv", "ours.csv.gz", "ours.parquet":
        write_frames([typed], path(name))
    table.to_csv(folder / "again.csv", index=False)
    found["read_csv"] = pd.read_csv(
        folder / "again.csv", dtype={"part": str, "age": "Int64"}, keep_default_na=False, na_values=""
    )
    return found


def understanding(source):
    (frame,) = read_frames([source], ["table"], {})
    schema = Schema(frame)
    return {"one_hot": schema.one_hot} | {
        column.name: (
            column.kind,
            column.cells(),
            column.utc_offsets.tolist(),
            schema.role(column.name),
            schema[column.name].sentinels.tolist(),
            schema[column.name].date_digits,
        )
        for column in frame
    }


@pytest.mark.parametrize("seed", range(6))
def test_every_holder_gives_one_schema(tmp_path, seed):
    cells = random_table(seed)
    expected = understanding(cells)
    assert expected["one_hot"] == [("colour_red", "colour_green", "colour_blue")]
    assert expected["age"][3:5] == ("measure", [-999])
    assert expected["ends"][4] == [dt.datetime(9999, 12, 31, tzinfo=dt.UTC).timestamp()]
    assert expected["booked"][5] == "yyyymmdd"
    kinds = {name: expected[name][0] for name in ("price", "part", "spelled_day", "spelled_fee")}
    assert kinds == {"price": "float", "part": "text", "spelled_day": "time", "spelled_fee": "float"}
    for name, source in holders(cells, tmp_path / "table").items():
        assert understanding(source) == expected, name


def test_every_holder_gives_the_same_rules(tmp_path):
    found = {
        name: list(map(str, monge.inspect(source).rules))
        for name, source in holders(random_table(0), tmp_path / "table").items()
    }
    assert {"total = units * price", "due = ordered + 30 days"} <= set(found["dict"])
    assert found == dict.fromkeys(found, found["dict"])


def test_every_holder_gives_the_same_comparison(tmp_path):
    before = holders(random_table(1), tmp_path / "before")
    after = holders(random_table(1, shift=1), tmp_path / "after")
    results = {name: monge.compare(before[name], after[name]) for name in before}
    results["file and frame"] = monge.compare(before["pandas.csv"], after["pandas"])
    found = {name: (result.changed, round(result.distance, 9)) for name, result in results.items()}
    assert found["dict"][0]
    assert found == dict.fromkeys(found, found["dict"])


def test_changes_in_long_decimals_and_in_text_times_are_found():
    r = np.random.default_rng(0)

    def table(factor, start):
        prices = [factor * Decimal(int(cents)) / 100 / 7 for cents in r.integers(1000, 9000, 200)]
        times = np.datetime64(start) + r.integers(0, 10**7, 200).astype("m8[s]")
        return pd.DataFrame({"price": prices, "at": [f"{time}Z" for time in times]})

    before = table(1, "2015-03-01")
    assert monge.compare(before, table(2, "2015-03-01")).changed
    assert monge.compare(before, table(1, "2016-10-01")).changed

"""Samples keep what the Schema knows of a table: sentinels, dates as digits, one-hot groups, offsets and bounds."""

import datetime as dt
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dateutil.parser import isoparse

import monge

R = np.random.default_rng
DAY = np.timedelta64(1, "D")


def reloaded(model, folder):
    model.save(folder / "model.monge")
    return monge.load(folder / "model.monge")


@pytest.fixture(scope="module")
def contracts(tmp_path_factory):
    r, n = R(0), 600
    start = pd.DatetimeIndex(pd.Timestamp("2019-01-01") + r.integers(0, 900, n) * DAY)
    end = (start + r.integers(1, 90, n) * DAY).to_pydatetime()
    kinds = r.choice(4, n, p=[0.7, 0.2, 0.05, 0.05])
    table = {
        "valid_from": start,
        "valid_to": np.where(r.random(n) < 0.3, dt.datetime.max, end).astype("M8[us]"),
        "heat": np.choose(kinds, [r.normal(15, 4, n).round(1), -999.9, 9999, np.nan]).astype(np.float32),
        "signed": np.where(r.random(n) < 0.1, 0, r.permutation(start.strftime("%Y%m%d").astype(int))),
        "period": r.permutation((start - r.integers(0, 4000, n) * DAY).strftime("%Y%m").astype(np.int32)),
    }
    table = pd.DataFrame(table)
    model = reloaded(monge.fit(table, steps=10), tmp_path_factory.mktemp("contracts"))
    return table, model, model.sample(4000, seed=0)


def test_sentinels_are_kept_at_their_share_and_set_no_bound(contracts):
    table, _, new = contracts
    assert new.dtypes.equals(table.dtypes)
    for name, marks in {"valid_to": [dt.datetime.max], "heat": np.float32([-999.9, 9999]), "signed": [0]}.items():
        for mark in marks:
            assert (new[name] == mark).mean() == pytest.approx((table[name] == mark).mean(), abs=0.02)
        real, drawn = (each[name][~each[name].isin(marks)].dropna() for each in (table, new))
        assert drawn.between(real.min(), real.max()).all()
        assert drawn.nunique() > 100
    assert new["heat"].isna().mean() == pytest.approx(table["heat"].isna().mean(), abs=0.02)
    assert (new["valid_to"] > new["valid_from"]).all()


def test_a_sentinel_can_be_given_and_scored(contracts):
    table, model, _ = contracts
    assert (model.sample(20, given={"valid_to": dt.datetime.max}, seed=0)["valid_to"] == dt.datetime.max).all()
    assert model.sample(20, given={"heat": None}, seed=0)["heat"].isna().all()
    assert set(model.sample(200, given={"heat": [9999, 15]}, seed=0)["heat"]) <= {9999, 15}
    assert model.sample(50, given={"heat": (10, 12)}, seed=0)["heat"].between(10, 12).all()
    assert (model.sample(20, given={"heat": (100, None)}, seed=0)["heat"] == 9999).all()
    assert model.score(table)["unusual"].mean() < 0.05


def test_a_sentinel_of_one_row_leaves_no_gap():
    new = monge.fit({"n": [-999, *R(0).integers(0, 90, 99).tolist()]}, steps=2).sample(2000, seed=0)["n"]
    assert None not in new
    assert new.count(-999) == pytest.approx(20, abs=10)


def test_digits_stay_dates(contracts):
    table, model, new = contracts
    pd.to_datetime(new["signed"][new["signed"] > 0].astype(str), format="%Y%m%d")
    pd.to_datetime(new["period"].astype(str), format="%Y%m")
    assert new["period"].between(table["period"].min(), table["period"].max()).all()
    assert (model.sample(9, given={"signed": 20200229}, seed=0)["signed"] == 20200229).all()
    assert (model.sample(9, given={"period": 201506}, seed=0)["period"] == 201506).all()
    assert (model.sample(50, given={"signed": (20200000, 20209999)}, seed=0)["signed"] // 10_000 == 2020).all()
    assert model.score(table[:1].assign(signed=20200231))["unusual"].all()
    with pytest.raises(ValueError, match="cannot be 20200231"):
        model.sample(1, given={"signed": 20200231})


def test_digits_stay_times_and_a_range_includes_just_its_ends():
    times = pd.Timestamp("2019-01-01") + pd.to_timedelta(R(0).integers(0, 30 * 86_400, 200), "s")
    days = R(1).permutation(times.strftime("%Y%m%d").astype(int))
    model = monge.fit({"seen": times.strftime("%Y%m%d%H%M%S").astype(int).to_numpy(), "due": days}, steps=20)
    new = model.sample(300, given={"due": (20190110, 20190112)}, seed=0)
    pd.to_datetime(np.asarray(new["seen"]).astype(str), format="%Y%m%d%H%M%S")
    assert set(new["due"]) == {20190110, 20190111, 20190112}


@pytest.fixture(scope="module", params=[False, True], ids=["all levels", "one dropped"])
def dummies(request, tmp_path_factory):
    r = R(0)
    levels = r.choice(list("abcdefghijklmnopqr"), 200, p=np.arange(1, 19) / 171)
    table = pd.get_dummies(pd.DataFrame({"x": r.normal(size=200), "c": levels}), drop_first=request.param)
    return table, reloaded(monge.fit(table, steps=10), tmp_path_factory.mktemp("dummies"))


def test_one_hot_flags_are_one_variable(dummies):
    table, model = dummies
    new = model.sample(5000, seed=0)
    assert new.dtypes.equals(table.dtypes)
    assert set(new.filter(like="c_").sum(axis=1)) <= set(table.filter(like="c_").sum(axis=1))
    assert new["c_r"].mean() == pytest.approx(table["c_r"].mean(), abs=0.02)


def test_flags_can_be_given_and_scored(dummies):
    table, model = dummies
    assert model.sample(30, given={"c_q": True}, seed=0)["c_q"].all()
    assert not model.sample(99, given={"c_q": False, "c_r": 0}, seed=0)[["c_q", "c_r"]].any(axis=None)
    wanted = table[["c_p", "c_q"]]
    assert model.sample(given=wanted, seed=0)[["c_p", "c_q"]].equals(wanted)
    with pytest.raises(ValueError, match="flags of one category"):
        model.sample(1, given={"c_q": True, "c_r": True})
    assert model.score(table[table["c_q"]].assign(c_r=True))["unusual"].all()
    rows = table[table["c_q"]]
    share = np.exp(model.log_density(rows) - model.log_density(rows, given={"c_r": False}))
    assert share == pytest.approx(1 - table["c_r"].mean(), abs=0.03)


def test_a_flag_can_be_the_label(dummies):
    table, _ = dummies
    new = monge.fit(table, "c_r", steps=5).sample(500, seed=0)
    assert set(new.filter(like="c_").sum(axis=1)) <= set(table.filter(like="c_").sum(axis=1))


def test_local_hours_and_offsets_are_kept(tmp_path):
    r = R(0)
    zones = [dt.timezone(dt.timedelta(hours=hours)) for hours in r.choice([-8, 1, 9], 400, p=[0.5, 0.3, 0.2]).tolist()]
    office = [dt.timedelta(int(r.integers(300)), 60 * int(r.integers(9 * 60, 17 * 60))) for _ in zones]
    calls = [dt.datetime(2023, 1, 1, tzinfo=zone) + time for zone, time in zip(zones, office, strict=True)]
    model = reloaded(monge.fit({"at": calls}, steps=10), tmp_path)
    new = model.sample(1000, seed=0)["at"]
    assert {time.hour for time in new} == set(range(9, 17))
    hours = np.array([time.utcoffset().total_seconds() / 3600 for time in new])
    assert [(hours == each).mean() for each in (-8, 1, 9)] == pytest.approx([0.5, 0.3, 0.2], abs=0.06)
    assert model.sample(3, given={"at": calls[0]}, seed=0)["at"] == [calls[0]] * 3
    low, high = dt.datetime(2023, 3, 1, tzinfo=dt.UTC), dt.datetime(2023, 3, 5, tzinfo=dt.UTC)
    assert all(low <= time <= high for time in model.sample(99, given={"at": (low, high)}, seed=0)["at"])
    assert np.mean(model.score({"at": calls})["unusual"]) < 0.05


def test_the_offsets_of_one_place_follow_its_summer_time():
    times = pd.date_range("2021-03-01", periods=500, freq="h", tz="America/New_York")
    cells = [dt.datetime.fromisoformat(time.isoformat()) for time in times]
    for rows in (cells, R(0).permutation(cells).tolist()):
        new = monge.fit({"at": rows}, steps=2).sample(500, seed=0)["at"]
        assert {time.isoformat() for time in new} <= {time.isoformat() for time in times}


@pytest.mark.parametrize("longest", [4, 150])
@pytest.mark.parametrize("order", [1, -1])
def test_a_date_is_never_before_the_day_of_a_moment(longest, order):
    r = R(0)
    ordered = pd.Timestamp("2023-01-01") + pd.to_timedelta(r.integers(0, 200 * 86400, 500), "s")
    shipped = ordered.normalize() + r.integers(0, longest, 500) * (r.random(500) < 0.7) * DAY
    table = pd.DataFrame({"ordered_at": ordered, "shipped_on": shipped}).iloc[:, ::order]
    new = monge.fit(table, steps=10).sample(2000, seed=0)
    days = (new["shipped_on"] - new["ordered_at"].dt.normalize()).dt.days
    assert days.min() == 0
    if longest == 4:
        assert (days == 0).mean() == pytest.approx((shipped == ordered.normalize()).mean(), abs=0.04)


def test_bounds_hold_whatever_a_rule_says():
    """Hours in UTC that start again for a second station, beside local days and a date that follows them."""
    r = R(0)
    moments = pd.date_range("2013-01-01 06:00", periods=1500, freq="h")
    for times in (moments, moments.append(moments)):
        local = times - pd.Timedelta(hours=5)
        due = times + pd.to_timedelta(r.integers(0, 60, len(times)), "h")
        table = pd.DataFrame({"day": local.day, "hour": local.hour, "time": times, "due": due})
        new = monge.fit(table, steps=5).sample(len(table), seed=0)
        for name in ("day", "hour", "time"):
            assert new[name].between(table[name].min(), table[name].max()).all()
        assert (new["due"] > table["due"].max()).sum() <= 2


def test_a_level_that_keeps_to_a_range_does_not_wander_off():
    level = R(0).integers(0, 40, 301)
    new = monge.fit({"stock": level[1:], "change": np.diff(level)}, steps=2).sample(3000, seed=0)
    assert 0 <= min(new["stock"]) <= max(new["stock"]) < 40


def test_a_long_time_axis_is_no_category():
    """It determines the shift. As a category it would take minutes to draw."""
    times = pd.date_range("2013-01-01", periods=1100, freq="h")
    table = pd.DataFrame({"time": times, "shift": R(0).choice(["a", "b", "c"], 1100)})
    model = monge.fit(pd.concat([table] * 3), steps=2)
    assert model.formats["time"].role == "number"
    assert len(model.sample(500, seed=0).merge(table)) == 500


@pytest.mark.parametrize("dtype", [pa.int16(), pa.decimal128(4, 0)])
def test_a_key_that_would_outgrow_its_type_is_refused(dtype):
    keys = pa.array(np.arange(1, 501), pa.int16()).cast(pa.string()).cast(dtype)
    model = monge.fit(pa.table({"id": keys, "x": R(0).normal(size=500)}), steps=2)
    assert len(model.sample(5000, seed=0)["id"].unique()) == 5000
    with pytest.raises(ValueError, match="'id' would run past what its type holds"):
        model.sample(40_000, seed=0)


def test_infinity_is_refused_by_name():
    with pytest.raises(monge.errors.InputError, match="'a' holds infinity"):
        monge.fit({"a": [0, 1, 2, 3, np.inf, 5, 6, 7, 8, 9, 10, 11]})


def test_long_decimals_are_amounts():
    r = R(0)
    prices = [decimal.Decimal(int(r.integers(100, 9999))) / 100 / int(r.integers(1, 9)) for _ in range(200)]
    new = monge.fit({"p": prices}, steps=2).sample(200, seed=0)["p"]
    assert all(min(prices) <= price <= max(prices) for price in new)


def test_mixed_and_sparse_columns_are_fitted():
    r = R(0)
    sizes = pd.Series(["S", "M", 38, 40] * 25, dtype=object)
    table = pd.DataFrame({"size": sizes, "n": pd.arrays.SparseArray(r.integers(0, 4, 100))})
    new = monge.fit(table, steps=2).sample(200, seed=0)
    assert set(map(str, new["size"])) == {"S", "M", "38", "40"}
    assert set(new["n"]) == {0, 1, 2, 3}


@pytest.mark.parametrize("zone", ["Z", "+05:30"])
def test_times_in_dateutils_zones_are_sampled(zone):
    times = [isoparse(f"2021-03-{day:02}T10:{day:02}:00{zone}") for day in R(0).integers(1, 29, 60)]
    new = monge.fit(pd.DataFrame({"t": times}), steps=2).sample(50, seed=0)["t"]
    assert new.between(min(times), max(times)).all()
    assert {time.hour for time in new} == {10}


def test_ignored_columns_are_not_read():
    table = pd.DataFrame({"x": np.arange(40) % 7, "tags": [["a", "b"]] * 40})
    assert list(monge.fit(table, ignore=["tags"], steps=2).sample(3)) == ["x"]


def test_a_whole_total_is_drawn_and_its_mean_worked_out():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"total": random.integers(1000, 90_000, 400), "area": random.uniform(50, 900, 400)})
    table["mean"] = table["total"] / table["area"]
    new = monge.fit(table, steps=3).sample(200, seed=0)
    assert (new["mean"] * new["area"]).to_numpy() == pytest.approx(new["total"].to_numpy(), rel=1e-9)


def test_gaps_that_come_together_but_for_a_few_rows_need_no_training():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1000, 24))).add_prefix("x")
    table[random.random(1000) < 0.5] = np.nan
    table.iloc[:2] = np.where(random.random((2, 24)) < 0.5, np.nan, 0.5)
    gaps = monge.fit(table, steps=1).sample(200, seed=0).isna()
    assert set(gaps.sum(axis=1)) == {0, 24}


def test_digits_and_flags_that_are_called_numbers_are_numbers_to_the_rules_too():
    random = np.random.default_rng(0)
    table = pd.get_dummies(pd.Series(random.choice(list("abc"), 200)), "is", dtype=int)
    table["code"] = 20190400 + random.integers(1, 29, 200)
    table["next"] = 2 * table["code"] + 1
    new = monge.fit(table, types={"code": "number", "is_a,is_b,is_c": "number"}, steps=2).sample(100, seed=0)
    assert (new["next"] == 2 * new["code"] + 1).all()
    assert (new[["is_a", "is_b", "is_c"]].sum(axis=1) == 1).all()


def test_a_running_total_stays_in_range_for_as_long_as_the_table():
    change = np.random.default_rng(3).integers(-50, 51, 300)
    table = pd.DataFrame({"change": change, "stock": 5000 + change.cumsum()})
    model = monge.fit(table, steps=5)
    for seed in range(10):
        new = model.sample(300, seed=seed)
        assert (new["stock"].diff() == new["change"])[1:].all()
        assert new["stock"].between(table["stock"].min(), table["stock"].max()).all()

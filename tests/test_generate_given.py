"""Rows drawn for a condition follow the model's own distribution, and hold exactly what was asked."""

import numpy as np
import pandas as pd
import pytest

import monge

R = np.random.default_rng
DAY = pd.Timedelta(days=1)


@pytest.fixture(scope="module")
def plans():
    """The rare plans come last in the table, and only they have large amounts."""
    r, k = R(0), np.arange(600)
    table = {
        "x": (r.normal(50, 5, 600) + 450 * (k < 8)).round(),
        "ward": np.where(k < 8, "icu", r.choice(["a", "b", "icu"], 600, p=[0.5, 0.4, 0.1])),
        "plan": np.where(k < 4, "r1", np.where(k < 8, "r2", r.choice(["free", "paid"], 600))),
    }
    model = monge.fit(pd.DataFrame(table).sample(frac=1, random_state=0), steps=150)
    return model, model.sample(100_000, seed=0)


def marks(rows):
    return [(rows["x"] > 300).mean(), (rows["ward"] == "icu").mean()]


@pytest.mark.parametrize("condition", ["r1", ["r1", "r2"], "free"])
def test_a_condition_gives_what_filtering_would(plans, condition):
    model, many = plans
    filtered = marks(many[many["plan"].isin(np.atleast_1d(condition))])
    assert (filtered[0] > 0.6) == (condition != "free")
    assert marks(model.sample(1000, given={"plan": condition}, seed=0)) == pytest.approx(filtered, abs=0.06)


def test_a_rare_value_is_heeded_among_common_ones(plans):
    model, many = plans
    new = model.sample(given=pd.DataFrame({"plan": ["r1"] * 200 + ["free"] * 3000}), seed=0)
    assert marks(new[:200]) == pytest.approx(marks(many[many["plan"] == "r1"]), abs=0.1)
    assert marks(new[200:]) == pytest.approx(marks(many[many["plan"] == "free"]), abs=0.03)


def test_a_density_given_a_rare_value_follows_from_the_joint_one(plans):
    model, many = plans
    rows = many[["x", "ward"]].drop_duplicates()
    joint = np.exp(model.log_density(rows.assign(plan="r1")))
    assert np.exp(model.log_density(rows, given={"plan": "r1"})) == pytest.approx(joint / joint.sum(), rel=0.15)


def test_a_start_moves_with_a_given_end():
    r = R(0)
    start = pd.Timestamp("2021-01-04") + (7 * r.integers(0, 130, 800) + r.integers(0, 5, 800)) * np.timedelta64(1, "D")
    table = pd.DataFrame({"start": start})
    table["middle"] = table["start"] + r.integers(0, 10, 800) * np.timedelta64(1, "D")
    table["end"] = table["middle"] + r.integers(0, 6, 800) * np.timedelta64(1, "D")
    model, end = monge.fit(table, steps=20), pd.Timestamp("2022-01-05")
    for given in ({"end": end}, {"end": end, "start": end - 6 * DAY}):
        new = model.sample(100, given=given, seed=0)
        assert (new["end"] == end).all()
        assert set((new["end"] - new["middle"]).dt.days) == set(range(6))
        assert (new["middle"] - new["start"]).dt.days.between(0, 9).all()
        assert new["start"].dt.day_of_week.max() <= 4


@pytest.fixture(scope="module")
def amounts():
    r = R(0)
    table = {
        "fee": r.integers(1, 200, 300) * 25,
        "price": (r.uniform(1, 50, 300) + 900 * (r.random(300) < 0.3)).round(2),
        "big": r.integers(2**60, 2**61, 300),
        "byte": r.integers(0, 256, 300).astype(np.uint8),
    }
    return monge.fit(pd.DataFrame(table), steps=20)


def test_a_huge_integer_is_met_exactly(amounts):
    big = 2**60 + 2**59 + 1
    assert amounts.sample(3, given={"big": big}, seed=0)["big"].tolist() == [big] * 3


def test_a_value_between_the_steps_is_unusual(amounts):
    rows = pd.DataFrame({"fee": [2500, 2507, 2500.3], "price": 20.0, "byte": 99, "big": 2**60 + 2**59})
    scores = amounts.score(rows)
    assert scores["unusual"].tolist() == [False, True, True]
    assert (scores["log_density"][1:] < scores["log_density"][0] - 5).all()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fee": 2507}, "cannot be 2507.*in steps of 25"),
        ({"fee": [2500, 2507]}, "cannot be 2507"),
        ({"fee": (2501, 2520)}, "cannot lie in that range.*in steps of 25"),
        ({"price": (10.001, 10.009)}, "cannot lie in that range.*to 2 decimals"),
        ({"price": (200, 300)}, r"cannot lie in that range.* and from 90\d"),
        ({"byte": 260}, "cannot be 260"),
        ({"price": (20, 10)}, "runs backwards"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_its_cause(amounts, given, message):
    with pytest.raises(ValueError, match=message):
        amounts.sample(3, given=given)


def test_training_goes_on_until_a_rare_value_is_learnt():
    """Nothing else is there to learn, so the held-out rows alone would stop it at once."""
    r, k = R(0), np.arange(600)
    table = {
        "x": (r.normal(50, 5, 600) + 450 * (k < 8)).round(1),
        "y": r.choice(list("abc"), 600),
        "plan": np.where(k < 4, "r1", np.where(k < 8, "r2", "c")),
    }
    model = monge.fit(pd.DataFrame(table).sample(frac=1, random_state=0), steps=250)
    assert (model.sample(500, given={"plan": "r1"}, seed=0)["x"] > 300).mean() > 0.95

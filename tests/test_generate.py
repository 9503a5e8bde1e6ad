"""Worked examples and hard inputs for `fit`, `sample`, `log_density` and `posterior`."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import monge

R = np.random.default_rng
CAT, DOG = multivariate_normal([-0.8, -0.6], 0.55**2), multivariate_normal([0.9, 0.7], 0.75**2)


def pets_drawn(n, seed):
    r = R(seed)
    return np.r_[CAT.rvs(n // 2, r), DOG.rvs(n // 2, r)], np.repeat(["cat", "dog"], n // 2)


@pytest.fixture(scope="module")
def pets():
    return monge.fit(*pets_drawn(20_000, 0), steps=500)


def test_posterior_follows_bayes(pets):
    assert pets.labels == ["cat", "dog"]
    assert pets.posterior([[-0.8, -0.6], [0, 0]])[:, 0] == pytest.approx([0.991, 0.531], abs=0.03)


def test_densities_are_those_of_each_label(pets):
    cat, dog = (np.exp(pets.log_density([0.3, 0.2], given=label))[0] for label in ("cat", "dog"))
    assert (cat, dog) == pytest.approx((0.0247, 0.1645), rel=0.15)
    assert np.exp(pets.log_density([[0.3, 0.2]])) == pytest.approx((cat + dog) / 2, rel=1e-4)
    assert np.exp(pets.log_density([[0.3, 0.2]] * 2, given=["dog", "cat"])) == pytest.approx([dog, cat], rel=1e-4)


def test_a_prior_changes_the_posterior_only(pets):
    cat, dog = (np.exp(pets.log_density([0, 0], given=label))[0] for label in ("cat", "dog"))
    for prior in ({"cat": 0.1}, {"dog": 0.9, "cat": 0.1}, [1, 9]):
        assert pets.posterior([0, 0], prior=prior)[0, 0] == pytest.approx(cat / (cat + 9 * dog), rel=1e-4)
        assert np.exp(pets.score([0, 0], prior=prior)["log_density(cat)"]) == pytest.approx(cat, rel=1e-4)
    for prior in ({"cat": 1.1}, [1, 2, 3], [-1, 2], {"cow": 0.5}):
        with pytest.raises(ValueError, match="'cat', 'dog'"):
            pets.posterior([0, 0], prior=prior)


def test_a_stranger_is_flagged_though_the_posterior_is_confident(pets):
    scores = pets.score([[-2.5, 2.0], [0.9, 0.7], [40, -1e6]])
    assert scores["unusual"].tolist() == [True, False, True]
    assert max(scores["p(dog)"][0], scores["p(cat)"][0]) > 0.7
    assert np.isfinite(scores["log_density"]).all()


def test_flags_are_calibrated(pets):
    p_values = pets.score(pets_drawn(6000, 1)[0])["p_value"]
    assert (p_values < 0.01).mean() == pytest.approx(0.01, abs=0.007)
    assert (p_values < 0.2).mean() == pytest.approx(0.2, abs=0.04)


def test_samples_have_the_full_spread(pets):
    cats = pets.sample(5000, given="cat", seed=0)
    assert (cats.shape, cats.dtype) == ((5000, 2), np.float64)
    assert cats.mean(0) == pytest.approx([-0.8, -0.6], abs=0.04)
    assert cats.std(0) == pytest.approx([0.55, 0.55], rel=0.05)


def test_a_value_that_the_flow_draws_can_be_given(pets):
    x, y = pets.sample(1500, given={"x0": 0.0}, seed=0).T
    cats = 1 / (1 + DOG.marginal(0).pdf(0) / CAT.marginal(0).pdf(0))
    assert (x == 0).all()
    assert len(set(y)) > 1490
    assert y.mean() == pytest.approx(-0.6 * cats + 0.7 * (1 - cats), abs=0.1)


def test_a_curve_is_not_taken_for_a_gaussian():
    x, noise = R(0).normal(size=(2, 2000))
    u, v = monge.fit(np.c_[x, x**2 + 0.2 * noise], steps=200).sample(2000, seed=0).T
    assert np.median(np.abs(v - u**2)) < 0.2  # 0.135 in the data, and 0.8 if the two were independent


def test_ordered_dates_with_gaps():
    r = R(10)
    s = pd.Timestamp("2021-01-01") + pd.to_timedelta(r.integers(0, 900, 2000), "D")
    df = pd.DataFrame({"start": s, "end": s + pd.to_timedelta(r.integers(0, 10, 2000), "D")})
    df = df.mask(r.random((2000, 2)) < 0.2)
    new = monge.fit(df, steps=60).sample(2000, seed=0)
    assert new.dtypes.equals(df.dtypes)
    assert all((new[name].dropna() == new[name].dropna().dt.normalize()).all() for name in new)
    assert set((new["end"] - new["start"]).dropna().dt.days) == set(range(10))
    patterns = (2 * new["start"].isna() + new["end"].isna()).value_counts(normalize=True).sort_index()
    assert patterns.tolist() == pytest.approx([0.66, 0.15, 0.15, 0.04], abs=0.03)


def test_bounds_and_a_spike_at_zero():
    fee = R(11).exponential(5, 2000) * (np.arange(2000) % 5 < 2)
    model = monge.fit(pd.DataFrame({"fee": fee, "month": R(12).integers(1, 13, 2000)}), steps=100)
    new = model.sample(2000, seed=0)
    assert new["fee"].min() == 0
    assert (new["fee"] == 0).mean() == pytest.approx(0.6, abs=0.03)
    assert (new["month"].dtype, set(new["month"])) == (np.int64, set(range(1, 13)))
    # The mass at zero and the density beside it make up the whole.
    fees = np.linspace(0, 50, 501)
    grid = pd.DataFrame({"fee": np.tile(fees, 12), "month": np.repeat(np.arange(1, 13), 501)})
    zero, *rest = np.exp(model.log_density(grid)).reshape(12, -1).sum(0)
    assert (zero, 0.1 * sum(rest)) == pytest.approx((0.6, 0.4), abs=0.025)


def test_a_rare_condition():
    k = np.arange(2000)
    plan = np.where(k < 10, "rare", np.where(k < 400, "free", "paid"))
    spend = np.where(plan == "free", np.nan, R(13).normal(50, 5, 2000) + 450 * (k < 10))
    model = monge.fit(pd.DataFrame({"plan": plan, "spend": spend}), steps=150)
    rare = model.sample(500, given={"plan": "rare"}, seed=0)
    assert rare["plan"].tolist() == ["rare"] * 500
    assert rare["spend"].between(470, 530).mean() > 0.95
    assert model.sample(500, given={"plan": "free"}, seed=0)["spend"].isna().all()
    assert model.sample(500, given={"plan": "paid"}, seed=0)["spend"].between(25, 75).mean() > 0.99
    with pytest.raises(ValueError, match=r"cannot be 'gold'\. It can be 'free', 'paid', 'rare'"):
        model.sample(5, given={"plan": "gold"})
    with pytest.raises(ValueError, match="spend"):
        model.sample(5, given={"plan": "free", "spend": 50})


def test_a_start_follows_an_end_that_is_a_condition():
    r = R(10)
    start = pd.Timestamp("2021-01-01") + pd.to_timedelta(r.integers(0, 900, 600), "D")
    table = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(r.integers(0, 10, 600), "D")})
    model = monge.fit(table.mask(r.random((600, 2)) < 0.2), conditions=["end"], steps=30)
    for given in (None, {"end": "2022-01-05"}):
        new = model.sample(500, given=given, seed=0)
        assert set((new["end"] - new["start"]).dropna().dt.days) == set(range(10))


@pytest.mark.parametrize("role", ["number", "category"])
def test_a_time_without_a_zone_is_on_the_columns_clocks(role):
    noon = pd.Timestamp("2021-03-01 12:00", tz="America/New_York")
    table = pd.DataFrame({"t": noon + pd.to_timedelta(R(0).integers(-12, 12, 300), "h")})
    model = monge.fit(table, types={"t": role}, steps=2)
    for given in (noon, noon.tz_localize(None), noon.tz_convert("UTC"), "2021-03-01T12:00:00"):
        assert (model.sample(3, given={"t": given}, seed=0)["t"] == noon).all()

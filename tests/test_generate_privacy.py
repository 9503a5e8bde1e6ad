"""What is taken for personal and left out, what is not, and what takes the place of rare values."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from subjects import DIAGNOSES, HEADINGS, drawn, earners, patients, visits

import monge
from monge.generate.training import hold_out

R = np.random.default_rng


@pytest.fixture
def described(tmp_path):
    def described(model):
        model.save(tmp_path / "model")
        with safe_open(tmp_path / "model", "np") as file:
            return file.metadata()["description"]

    return described


def strength(table, name, column):
    """The share of a column's variance that lies between the values of another."""
    return table.groupby(name)[column].transform("mean").var() / table[column].var()


@pytest.mark.parametrize(("heading", "locale", "rows"), HEADINGS)
def test_no_real_name_is_in_samples_models_or_rules(tmp_path, described, heading, locale, rows):
    names = drawn(30, locale)
    table = patients(heading, names, rows)
    model = monge.fit(table, steps=3)
    new = model.sample(len(table), seed=0)
    monge.inspect(table).save(tmp_path / "rules.json")
    stored = [json.loads(text) for text in (described(model), (tmp_path / "rules.json").read_text("utf-8"))]
    published = json.dumps(stored, ensure_ascii=False) + new.to_csv() + repr(model)
    assert not any(name in published for name in names)
    assert new[heading].value_counts().tolist() == [rows] * len(names)
    assert (new.groupby(heading)["finding"].nunique() == 1).all()
    assert set(new["finding"]) == set(DIAGNOSES)
    assert "Text that is kept word for word: finding." in repr(model)


def test_made_up_names_keep_frequencies_and_links():
    random = R(0)
    who = random.choice(40, 3000, p=(shares := 1 / np.arange(5, 45)) / shares.sum())
    amounts = random.normal(100, 30, 40)[who] + random.normal(0, 10, 3000)
    table = pd.DataFrame({"payee": np.array(drawn(40))[who], "amount": amounts.round(2)})
    model = monge.fit(table, steps=200)
    new = model.sample(30_000, seed=0)
    real, made_up = (each["payee"].value_counts(normalize=True).to_numpy() for each in (table, new))
    assert made_up == pytest.approx(real, abs=0.001)
    assert strength(new, "payee", "amount") == pytest.approx(strength(table, "payee", "amount"), abs=0.12)
    assert model.score(table)["unusual"].mean() < 0.05
    assert model.score(table.assign(amount=900.0))["unusual"].all()


@pytest.mark.parametrize("dtype", [str, "category"])
def test_a_few_people_get_pseudonyms(described, dtype):
    doctors, random = drawn(6), R(0)
    who = random.choice(6, 1200, p=[0.4, 0.2, 0.1, 0.1, 0.1, 0.1])
    wards = np.array(["east", "west", "north"])[who % 3]
    table = pd.DataFrame({"seen by": np.array(doctors)[who], "ward": wards, "fee": random.normal(50 + 20 * who, 5)})
    model = monge.fit(table.astype({"seen by": dtype}), steps=200)
    new = model.sample(3000, seed=0).astype({"seen by": str})
    assert not any(name in described(model) + new.to_csv() for name in doctors)
    assert new["seen by"].value_counts(normalize=True).iloc[0] == pytest.approx(0.4, abs=0.05)
    assert (new.groupby("seen by")["ward"].nunique() == 1).all()
    assert strength(new, "seen by", "fee") > 0.85
    assert model.score(table)["unusual"].mean() < 0.05
    assert model.score(table.assign(ward="roof"))["unusual"].all()


@pytest.mark.parametrize("key", [{}, {"resident": drawn(100)}, {"patient_id": np.arange(5001, 5101)}])
def test_nobodys_birth_date_and_salary_are_stored_or_drawn(described, key):
    own = earners()
    table = visits(key | own, 5)
    model = monge.fit(table, steps=150)
    new, text = model.sample(500, seed=0), described(model)
    assert not any(re.search(rf"\b{salary}\b", text) for salary in own["salary"])
    assert not any(str(born.date()) in text or f"{born.timestamp():.1f}" in text for born in own["born"])
    assert new.merge(table, on=["born", "salary"]).empty
    assert new["salary"].isin(own["salary"]).mean() < 0.02
    assert model.training["held_out"] % 5 == 0
    for name in key:
        assert not new[name].isin(table[name]).any()
        assert new.groupby([name, "born", "salary"]).size().tolist() == [5] * 100


def test_the_salaries_of_a_few_people_are_not_learnt_by_heart():
    own = earners(8)
    model = monge.fit(visits({"seen by": drawn(8), "salary": own["salary"]}, 200), steps=300)
    misses = np.abs(model.sample(2000, seed=0)["salary"].to_numpy()[:, None] - own["salary"]).min(axis=1)
    assert np.median(misses) > 0.01 * np.ptp(own["salary"])


def test_a_made_up_name_is_not_real_in_another_column():
    names = drawn(240, kind="first_name")
    new = monge.fit({"mother": names[:120], "child": names[120:]}, steps=1).sample(120, seed=0)
    assert {*new["mother"], *new["child"]}.isdisjoint(names)


def test_a_subjects_rows_are_held_out_together():
    subjects = R(0).permutation(np.repeat(np.arange(60), R(1).integers(1, 12, 60)))
    states = np.c_[subjects % 3, subjects == 7]
    for seed in range(10):
        training, held_out = hold_out(states, seed, subjects=subjects)
        assert len(held_out) > 40
        assert set(subjects[training]).isdisjoint(subjects[held_out])
        assert 7 in subjects[training]


def test_a_large_sample_has_more_subjects_with_keys_of_their_own():
    table = visits({"patient_id": np.arange(1, 41), "email": drawn(40, kind="email"), **earners(40)}, 4)
    new = monge.fit(table, steps=5).sample(40_000, seed=0)
    assert new["patient_id"].nunique() == new["email"].nunique() == 10_000
    assert len(new.drop_duplicates(["patient_id", "email", "born", "salary"])) == 10_000


def test_a_panel_keeps_its_years():
    table = pd.DataFrame({"subject": np.repeat(np.arange(1, 41), 6), "year": np.tile(np.arange(2001, 2007), 40)})
    new = monge.fit(table.assign(pulse=R(0).normal(70, 8, 240)), steps=5).sample(240, seed=0)
    assert not new.duplicated(["subject", "year"]).any()
    assert new["subject"].nunique() == 40


def test_people_are_not_published_by_naming_them_as_labels():
    table = patients("resident", drawn(20), 10)
    with pytest.raises(monge.InputError, match=r"look like personal names.*types=\{'resident': 'category'\}"):
        monge.fit(table, "resident")
    assert monge.fit(table, "resident", types={"resident": "category"}, steps=2).labels == sorted(drawn(20))


def test_versions_part_numbers_and_species_are_kept():
    own = {
        "firmware": ["10.2.1.4", "10.2.1.5", "10.3.0.1"],
        "part": ["120-450-001", "120-450-002", "130-200-017"],
        "x": ["Iris-setosa", "Iris-versicolor", "Iris-virginica"],
    }
    new = monge.fit(visits(own, 200), steps=2).sample(300, seed=0)
    assert {name: sorted(set(new[name])) for name in own} == own


def test_copies_are_sought_in_a_small_table():
    table = pd.DataFrame({"a": R(0).choice(list("xyz"), 30), "b": R(1).choice(list("uv"), 30)})
    model = monge.fit(table, steps=2)
    assert model.quality["copies"]["share"] > 0.9
    assert "of samples repeat a training row" in repr(model)


@pytest.mark.parametrize(("key", "people", "rows"), [("who", 50, 4), ("employee_id", 20, 30)])
def test_a_person_with_several_rows_counts_once(described, key, people, rows):
    r = R(0)
    k = r.permutation(np.repeat(np.arange(people), rows))
    own = {
        key: [f"Person {k}" for k in range(people)],
        "alias": [f"Alias {k}" for k in range(people)],
        "salary": r.integers(300_000, 2_000_000, people),
        "born": pd.Timestamp("1950") + pd.to_timedelta(r.integers(0, 15_000, people), "D"),
        "diagnosis": ["kuru", *r.choice(["flu", "none"], people - 1)],
    }
    table = pd.DataFrame(own).iloc[k].assign(hours=r.integers(1, 9, len(k)))
    model = monge.fit(table, steps=5)
    new, text = model.sample(500, seed=0), described(model)
    assert not any(secret in text for secret in ("Person", "Alias", "kuru", *(f"{x}." for x in own["salary"])))
    assert new["salary"].isin(table["salary"]).mean() < 0.01
    assert new["born"].isin(table["born"]).mean() < 0.05
    assert set(new["diagnosis"]) == {"flu", "none"}


@pytest.mark.parametrize(("start", "step", "n"), [(73_310_442, 1, 200), (73_310_442, 7, 30), (4711, 1, 30)])
def test_serial_numbers_are_not_repeated(described, start, step, n):
    table = pd.DataFrame({"invoice": start + step * np.arange(n), "kind": R(0).choice(["a", "b"], n)})
    model = monge.fit(table, steps=2)
    new = model.sample(n, seed=0)["invoice"]
    assert new.is_unique
    assert new.min() > table["invoice"].max()
    assert f'"{start}"' not in described(model)


@pytest.mark.parametrize("axis", [np.arange(1900, 2020), np.arange(400, 520), 1_700_000_000 + 60 * np.arange(120)])
def test_years_and_other_axes_run_on(axis):
    new = monge.fit(pd.DataFrame({"x": axis, "kind": R(0).choice(["a", "b"], 120)}), steps=2).sample(150, seed=0)
    assert (new["x"] == axis[0] + (axis[1] - axis[0]) * np.arange(150)).all()


def test_scattered_years_are_no_identifiers():
    years = R(0).choice(np.arange(1880, 2020), 110, replace=False)
    assert monge.fit(pd.DataFrame({"built": years}), steps=2).sample(200, seed=0)["built"].between(1880, 2019).all()


@pytest.mark.parametrize("common", [[0.0] * 99, [0.0] * 60 + [500.0] * 39])
def test_the_file_does_not_depend_on_a_lone_value(common):
    def codec(lone):
        table = pd.DataFrame({"payout": R(0).permutation([*common, lone]), "kind": R(1).choice(["a", "b"], 100)})
        return monge.fit(table, steps=2).codec.to_json()

    assert codec(48_213.57) == codec(7_001.13)


def test_unused_categories_are_kept_only_in_a_scale(described):
    doctor = pd.Categorical(["Dr A", "Dr B"] * 30, ["Dr A", "Dr B", "Dr Secret"])
    grade = pd.Categorical(R(0).choice(["low", "high"], 60), ["low", "mid", "high"], ordered=True)
    model = monge.fit(pd.DataFrame({"doctor": doctor, "grade": grade}), steps=2)
    assert "Secret" not in described(model)
    assert model.sample(3)["grade"].dtype == grade.dtype


@pytest.mark.parametrize("spell", ["c{}".format, lambda k: 10_000 + k * 7919 % 1000])
def test_rare_keys_keep_the_share_of_what_they_determine(spell):
    k = R(0).permutation(np.r_[np.repeat(np.arange(10), 16), np.arange(10, 110)])
    table = pd.DataFrame({"city": map(spell, k), "country": np.where(k < 5, "US", np.where(k < 10, "UK", "FR"))})
    model = monge.fit(table, steps=100)
    new = model.sample(2000, seed=0)
    assert (new["country"] == "FR").mean() == pytest.approx(100 / 260, abs=0.05)
    french = model.sample(20, given={"country": "FR"}, seed=0)
    if isinstance(spell(0), str):
        assert french["city"].str.startswith("city#").all()
        assert monge.inspect(table).check(new).ok


@pytest.mark.parametrize("dtype", [str, "category"])
def test_made_up_text_takes_the_share_of_rare_text(tmp_path, dtype):
    comments = pd.Series([f"secret {k}" if k % 3 == 0 else "none" if k % 4 else None for k in R(0).permutation(300)])
    table = pd.DataFrame({"comment": comments, "again": comments}).astype(dtype)
    monge.fit(table, steps=60).save(tmp_path / "model")
    model = monge.load(tmp_path / "model")
    new = model.sample(3000, seed=0).astype(object)
    shares = new["comment"].str.split("#").str[0].fillna("gap").value_counts(normalize=True)
    assert shares.sort_index().tolist() == pytest.approx([1 / 3, 1 / 6, 1 / 2], abs=0.04)
    assert new["comment"].equals(new["again"])
    assert b"secret" not in (tmp_path / "model").read_bytes()
    assert model.score(table)["unusual"].mean() < 0.05


def test_a_handful_of_amounts_keep_their_share_or_are_named():
    r = R(0)
    claims = {
        name: r.permutation(np.r_[np.zeros(300 - n), r.integers(100, 999, n)]) for name, n in (("a", 5), ("b", 2))
    }
    model = monge.fit(pd.DataFrame(claims), steps=60)
    assert (model.sample(5000, seed=0) > 0).mean().tolist() == pytest.approx([5 / 300, 0], abs=0.007)
    assert any("b (2)" in note for note in model.notes)

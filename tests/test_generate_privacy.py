"""What is taken for personal and left out, what is not, and what takes the place of rare values."""

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

import monge
from monge.generate.tables.formats import guess_role
from monge.generate.tables.identifiers import find_people
from monge.table.frame import as_frame

R = np.random.default_rng


@pytest.fixture
def described(tmp_path):
    def described(model):
        model.save(tmp_path / "model")
        with safe_open(tmp_path / "model", "np") as file:
            return file.metadata()["description"]

    return described


def repeated(pattern, values, rows):
    cells = [pattern(k) if callable(pattern) else pattern % k for k in range(1000, 1000 + 37 * values, 37)]
    return R(0).permutation(np.repeat(cells, rows))


@pytest.mark.parametrize(
    ("name", "pattern", "values", "rows"),
    [
        ("patient_name", "Ann Smith%d", 5, 60),
        ("LastName", "Smith%d", 5, 60),
        ("name", "Ann%d", 50, 4),
        ("userid", "u-%d-af", 60, 4),
        ("customer", "Ann%d", 30, 30),
        ("ssn", lambda k: 123_456_789 + k, 15, 40),
        ("mobile", "415555%dx", 5, 60),
        ("x", "write to ann%d@x.org", 5, 60),
        ("x", "+1 415 555 %d", 5, 60),
        ("x", "(415) 555-%d", 5, 60),
        ("x", "123e4567-e89b-12d3-a456-42661417%d", 5, 60),
        ("x", lambda k: f"192.168.0.{k % 256}", 5, 60),
        ("x", "Called on Monday about her test result, number %d, and was upset", 60, 4),
    ],
)
def test_identifiers_that_repeat_are_still_identifiers(name, pattern, values, rows):
    assert guess_role(as_frame({name: repeated(pattern, values, rows)})[name]) == "identifier"


@pytest.mark.parametrize(
    ("name", "pattern", "values", "rows"),
    [
        ("state", "S%d", 50, 4),
        ("plan name", "Plan %d", 25, 8),
        ("product_name", "Soap %d", 60, 5),
        ("name", "Soap %d", 30, 40),
        ("flavour", "F%d", 30, 40),
        ("phone", lambda k: "yes" if k % 2 else "no", 2, 100),
        ("customer", lambda k: "new" if k % 2 else "returning", 2, 100),
        ("income", "%d0-99999", 8, 20),
        ("torque", "190Nm@%d.5rpm", 8, 20),
        ("answer", "I agree with most of what statement %d says about it", 5, 60),
    ],
)
def test_ordinary_categories_stay_categories(name, pattern, values, rows):
    cells = repeated(pattern, values, rows)
    frame = as_frame({name: cells, "price": 9.99 + np.unique(cells, return_inverse=True)[1]})
    assert (guess_role(frame[name]), find_people(frame)) == ("category", [])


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

"""A gate fails, passes after its check was made, or raises."""

import numpy as np
import pandas as pd
import pytest
from faker import Faker
from people import people

import monge
from monge.comparison import timeline

R = np.random.default_rng
A, B = people(300, 1)[["age", "job", "height"]], people(300, 2)[["age", "job", "height"]]
EMAILS = [f"user{k}@example.org" for k in range(600)]


def sums(seed, count=300):
    a, b = R(seed).integers(0, 10**5, (2, count)) / 100
    return pd.DataFrame({"a": a, "b": b, "total": a + b, "w": R(seed).integers(1, 4, count)})


def broken(table):
    return table.assign(total=table.total + 7 * (table.index % 2))


def copied(reference, other, **options):
    result = monge.compare(reference, other, rules=False, fail_on="copies", **options)
    assert bool(result.failures) == result.copies.copied
    assert all(f"column {each.name} " in " ".join(result.failures) for each in result.copies.columns)
    return {each.name: each.count for each in result.copies.columns}


@pytest.mark.parametrize("options", [{}, {"keep": "contact"}])
@pytest.mark.parametrize("count", [0, 1, 300])
def test_real_addresses_beside_new_numbers_are_copies(count, options):
    found = copied(A.assign(contact=EMAILS[:300]), B.assign(contact=EMAILS[300 - count :][:300]), **options)
    assert found == ({"contact": count} if count else {})


def test_addresses_are_copies_under_another_heading_and_in_another_case():
    real = A.assign(contact=EMAILS[:300])
    assert copied(real, B.assign(login=EMAILS[:300], town="York")) == {"login": 300}
    assert copied(real, B.assign(contact=real.contact.str.upper())) == {"contact": 300}


@pytest.mark.parametrize(("heading", "locale", "count"), [("payee", "en_US", 100), ("姓名", "zh_CN", 15)])
def test_names_that_repeat_are_copies_and_categories_are_not(heading, locale, count):
    faker = Faker(locale)
    faker.seed_instance(0)
    names = np.array([faker.unique.name() for _ in range(2 * count)])
    real = A.assign(**{heading: np.resize(names[:count], 300)})
    assert copied(real, B.assign(**{heading: R(0).permutation(real[heading])})) == {heading: count}
    assert copied(real, B.assign(**{heading: np.resize(names[count:], 300)})) == {}
    renamed = real.assign(**{heading: np.resize(names[count:], 300)})
    assert monge.compare(real, renamed, rules=False, fail_on="copies").copies.count == 300


def test_unknown_words_are_copies_until_they_are_called_a_category():
    words = [first + second for first in ("Zyx", "Qwo", "Vrk", "Xth") for second in ("ulq", "eqz", "oxv", "iqx", "azq")]
    sides = A.assign(clade=R(0).choice(words, 300)), B.assign(clade=R(1).choice(words, 300))
    assert copied(*sides) == {"clade": 20}
    assert not monge.compare(*sides, types={"clade": "category"}, fail_on="copies").failures


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (range(1, 301), range(1, 301)),
        (range(10, 3010, 10), range(1510, 4510, 10)),
        (R(0).permutation(1000)[:300], range(300)),
        (np.arange(300) // 3, np.arange(300) // 3),
        ([f"id#{k}" for k in range(300)], [f"id#{k}" for k in range(300)]),
        ([f"PC{k}" for k in R(0).integers(0, 5000, 300)], [f"PC{k}" for k in R(1).integers(0, 5000, 300)]),
    ],
)
def test_serial_numbers_made_up_keys_and_coincidences_are_no_copies(ours, theirs):
    assert copied(A.assign(id=ours), B.assign(id=theirs)) == {}


@pytest.mark.parametrize("keys", [R(0).integers(10**8, 10**9, 300), R(0).permutation(1000)[:300]])
def test_numbers_that_name_rows_can_be_copied(keys):
    assert copied(A.assign(id=keys), B.assign(id=keys[::-1])) == {"id": 300}


def test_copied_rows_are_found_though_their_keys_were_emptied():
    result = monge.compare(A.assign(contact=EMAILS[:300]), A.assign(contact=None), rules=False)
    assert (result.copies.count, result.copies.copied, result.new_rows.count) == (300, True, 0)


def test_rules_are_checked_with_weights():
    assert not monge.compare(sums(0), sums(1), weights="w", fail_on="rules").failures
    assert "total = a + b" in monge.compare(sums(0), broken(sums(1)), weights="w", fail_on="rules").failures[0]


def test_rules_are_checked_in_a_wide_table_on_request(monkeypatch):
    monkeypatch.setattr("monge.comparison.rules._MOST_COLUMNS_UNASKED", 3)
    assert "No rules were sought" in str(monge.compare(sums(0), broken(sums(1))).notes[0])
    assert monge.compare(sums(0), broken(sums(1)), fail_on="rules").failures
    monkeypatch.setattr("monge.comparison.rules.MOST_COLUMNS", 3)
    with pytest.raises(monge.InputError, match="over 3 columns"):
        monge.compare(sums(0), sums(1), fail_on="rules")


def test_rules_are_checked_in_numbers_that_came_as_text():
    assert monge.compare(sums(0), broken(sums(1)).astype({"total": str}), fail_on="rules").failures


def test_a_lost_label_and_a_stuck_key_are_collapses():
    lost = monge.compare(A, B[B.job != "nurse"], label="job", fail_on="collapse")
    assert "within nurse, no rows" in lost.failures[0]
    stuck = monge.compare(A.assign(contact=EMAILS[:300]), B.assign(contact=EMAILS[-1]), fail_on="collapse")
    assert "contact has 1 distinct of 300" in stuck.failures[0]


@pytest.mark.parametrize(
    ("reference", "other", "options", "message"),
    [
        (sums(0), sums(1).drop(columns="total"), {"fail_on": "rules"}, "total: its rules cannot be checked"),
        (sums(0), sums(0).drop(columns="total"), {"fail_on": "rules"}, "total: its rules cannot be checked"),
        (sums(0), sums(1).assign(total=np.nan), {"fail_on": "rules"}, "where it is empty"),
        (sums(0), sums(1).assign(total=["9.5", "void"] * 150), {"fail_on": "rules"}, "total: its rules cannot be"),
        (sums(0)[:4], sums(1), {"fail_on": "rules"}, "under 10 rows"),
        (np.eye(20), np.eye(20), {"fail_on": "rules", "vectors": True}, "no columns but vectors"),
        (A, B, {"fail_on": "rules", "rules": False}, "`rules=False` skips"),
        (A, B, {"fail_on": "copies", "weights": "age"}, "makes them bins"),
        (A.height[:4], A.height[:4], {"fail_on": "copies"}, "With 4 and 4 rows"),
        (A, B.iloc[[0, 0, 0]], {"fail_on": "collapse"}, "takes 5 rows a side"),
        (A, B[:12], {"fail_on": "collapse", "label": "job"}, "with the label"),
        (A, B, {"fail_on": "collapse", "label": "height"}, "No value of 'height' has 5 rows"),
        ([1.0, 2.0], [101.0, 102.0], {"threshold": 0.2}, "With 2 and 2 rows"),
        (A, B, {"fail_on": "copy"}, "It takes rules, collapse, copies"),
    ],
)
def test_a_check_that_cannot_be_made_raises(reference, other, options, message):
    with pytest.raises(monge.InputError, match=message):
        monge.compare(reference, other, **options)


def test_without_a_p_value_the_whole_distance_counts_against_the_threshold():
    shares = [0.5, 0.3, 0.2], [0.4, 0.3, 0.3]
    for threshold, fails in (0.4, True), (0.5, False):
        assert bool(monge.compare([*"abc"], [*"abc"], weights=shares, threshold=threshold).failures) == fails


def test_a_timeline_names_the_data_sets_that_fail():
    results = timeline(A, {"May": B, "June": B.assign(age=B.age + 20)}, threshold=0.5, rules=False)
    assert [failure.partition(":")[0] for failure in results.failures] == ["June"]


def test_names_in_no_known_language_are_copies_too():
    random = np.random.default_rng(0)
    names = ["".join(random.choice(list("ሀለሐመሠረሰቀበተ"), 5)) for _ in range(100)]
    real, new = ({"ስም": np.repeat(names, 6).tolist(), "x": random.random(600)} for _ in range(2))
    assert "ስም" in monge.compare(real, new, fail_on="copies").failures[0]

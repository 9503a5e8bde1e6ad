"""What the Schema takes each column for, and whose rows it finds."""

import numpy as np
import pandas as pd
import pytest
from subjects import HEADINGS, drawn, earners, patients, visits

from monge.table.frame import as_frame
from monge.table.made_up import MadeUp
from monge.table.schema import Schema

R = np.random.default_rng


def schema(table, **types):
    return Schema(as_frame(table), types)


def numbered(pattern, values):
    return [pattern(k) if callable(pattern) else pattern % k for k in range(1000, 1000 + 37 * values, 37)]


@pytest.mark.parametrize("people", [4, 15, 100])
@pytest.mark.parametrize(("heading", "locale", "rows"), HEADINGS)
def test_names_are_personal_under_any_heading(heading, locale, rows, people):
    found = schema(patients(heading, drawn(people, locale), rows))
    assert found.role(heading) == "personal"
    assert not found.public(heading).any()


@pytest.mark.parametrize(
    "names",
    [
        drawn(8, kind="first_name"),
        drawn(8, kind="last_name"),
        drawn(30, kind="user_name"),
        [name.lower() for name in drawn(8)],
        [", ".join(name.upper().split()[::-1]) for name in drawn(8, "de_DE")],
        ["J. Okafor", "M. Lindqvist", "P. Rossi", "A. Haddad"],
        ["አበበ ቢቂላ", "ጥሩነሽ ዲባባ", "ኃይሌ ገብረሥላሴ", "ደራርቱ ቱሉ"],  # languages that Faker has no names for
        [f"Rent from {name} for May" for name in drawn(30)],
        ["SMITH/JOHN", "GARCIA/MARIA", "ROSSI/LUCA", "NOWAK/ANNA"],
        ["CORP\\jsmith", "CORP\\mgarcia", "CORP\\lrossi"],
        ["Maria Garcia - Head of Support", "Luca Rossi - Field Service Engineer"],
        ["முருகன்", "செல்வி", "கார்த்திக்", "லட்சுமி", "அருண்", "பிரியா", "சுரேஷ்", "கவிதா"],
        ["Tumanako Ngarimu", "Hinewai Paratene", "Rawinia Tamihere", "Wiremu Ruatapu"],
    ],
)
def test_names_are_personal_however_they_are_written(names):
    assert schema(patients("x", names, 50)).role("x") == "personal"


@pytest.mark.parametrize("locale", ["en_US", "en_GB", "de_DE", "fr_FR", "ru_RU", "zh_CN"])
def test_street_addresses_are_personal_unless_they_are_of_things(locale):
    streets = drawn(30, locale, "street_address")
    assert schema(visits({"x": streets}, 50)).role("x") == "personal"
    assert schema(visits({"station": streets}, 50)).public("station").all()


@pytest.mark.parametrize("kind", ["name", "first_name"])
def test_a_heading_does_not_outweigh_the_values(kind):
    assert schema(patients("product", drawn(30, kind=kind), 50)).role("product") == "personal"


@pytest.mark.parametrize(
    ("name", "pattern", "values", "rows"),
    [
        ("patient_name", "Ann Smith%d", 5, 60),
        ("LastName", "Smith%d", 5, 60),
        ("name", "Ann%d", 50, 4),
        ("userid", "u-%d-af", 60, 4),
        ("customer", "Ann%d", 30, 30),
        ("Konto", "K-%d", 100, 50),
        ("ssn", lambda k: 123_456_789 + k, 15, 40),
        ("mobile", "415555%dx", 5, 60),
        ("x", "13.800.13-%d", 30, 60),
        ("x", "write to ann%d@x.org", 5, 60),
        ("x", "+1 415 555 %d", 5, 60),
        ("x", "(415) 555-%d", 5, 60),
        ("x", "123e4567-e89b-12d3-a456-42661417%d", 5, 60),
        ("x", lambda k: f"192.168.0.{k % 256}", 5, 60),
        ("x", "Called on Monday about her test result, number %d, and was upset", 60, 4),
    ],
)
def test_identifiers_that_repeat_are_still_hidden(name, pattern, values, rows):
    assert not schema(visits({name: numbered(pattern, values)}, rows)).public(name).any()


@pytest.mark.parametrize(
    ("name", "values", "rows"),
    [
        ("state", numbered("S%d", 50), 4),
        ("plan name", numbered("Plan %d", 25), 8),
        ("product_name", numbered("Soap %d", 60), 5),
        ("name", numbered("Soap %d", 30), 40),
        ("flavour", numbered("F%d", 30), 40),
        ("phone", ["yes", "no"], 100),
        ("customer", ["new", "returning"], 100),
        ("income", numbered("%d0-99999", 8), 20),
        ("torque", numbered("190Nm@%d.5rpm", 8), 20),
        ("answer", numbered("I agree with most of what statement %d says about it", 5), 60),
        ("firmware", ["10.2.1.4", "10.2.1.5", "10.3.0.1"], 200),
        ("part", ["120-450-001", "120-450-002", "130-200-017"], 200),
        ("app version", ["10.15.7.45", "10.15.8.102", "11.0.1.77"], 200),
        ("part_no", ["012-450-001", "120-450-0020", "013-220-001"], 200),
        ("x", numbered("SKU-%d", 80), 30),
        ("x", ["12 Month Plan", "24 Month Plan", "1 Year Contract", "2 Day Shipping"], 50),
        ("x", ["San Diego", "San Jose", "Santa Clara", "St. Louis", "Fort Wayne"], 50),
        ("x", ["Заказ оплачен", "Заказ отменён", "Передан курьеру"], 50),
        ("x", ["남성", "여성"], 50),
        ("Farbe", ["Rot", "Blau", "Grün", "Schwarz", "Weiß", "Braun"], 50),
        ("medication", ["Metformin Hydrochloride", "Atorvastatin Calcium", "Insulin Glargine"], 50),
        ("x", ["Adelie", "Chinstrap", "Gentoo"], 50),
        ("x", ["Black", "White", "Green", "Brown"], 50),
        ("x", ["Fair", "Good", "Very Good", "Premium", "Ideal"], 50),
        ("x", drawn(40, kind="country"), 5),
        ("Bundesland", drawn(16, "de_DE", "state"), 5),
        ("x", drawn(40, kind="job"), 10),
        ("地区", ["北京", "上海", "广州", "深圳", "成都"], 40),
        ("zone", ["Murray Hill", "Clinton East", "Kips Bay", "Lenox Hill West", "Hudson Sq", "Gramercy"], 40),
    ],
)
def test_ordinary_categories_are_kept_with_their_prices(name, values, rows):
    found = schema(visits({name: values, "price": R(0).integers(100, 9999, len(values)) / 100}, rows))
    assert (found.role(name), found.subjects) == ("category", None)
    assert found.public(name).all()
    assert not found.is_private("price")


def test_one_person_among_shops_is_hidden():
    payees = ["Corner Shop", "Gas Station", "Water Works", "Book Store", "Jennifer Martinez", "Food Market"]
    found = schema(visits({"to": payees}, 30))
    assert np.array(sorted(payees))[~found.public("to")].tolist() == ["Jennifer Martinez"]


@pytest.mark.parametrize("rows", [3, 5, 200])
@pytest.mark.parametrize("columns", [["born", "salary"], ["born", "finding"], ["code", "born", "salary"]])
def test_subjects_are_found_with_or_without_a_key(columns, rows):
    own = earners() | {"finding": R(1).choice(list("abcde"), 100), "code": numbered("Q%d", 100)}
    table = visits({name: own[name] for name in columns}, rows)
    found = schema(table)
    assert (pd.factorize(found.subjects.of_rows)[0] == pd.factorize(table["born"])[0]).all()
    assert not found.public("born").any()
    assert found.is_private("born")


def test_regulars_are_found_among_subjects_who_come_once():
    found = schema(visits(earners(), np.where(np.arange(100) % 5, 1, 8)))
    assert found.subjects.count == 20
    assert not found.public("salary").any()


def test_rows_that_lack_the_key_do_not_make_a_subjects_values_common():
    names = drawn(100)
    table = visits(earners() | {"who": names}, 12)
    table["drug"] = np.where(table["who"] == names[0], "rare", R(0).choice(["a", "b"], len(table)))
    found = schema(table.assign(who=table["who"].mask(R(1).random(len(table)) < 0.4)))
    assert not found.public("salary").any()
    assert found.public("drug").tolist() == [True, True, False]
    assert np.count_nonzero(~found.echoes("drug")[table["drug"] == "rare"]) == 1


def test_subjects_are_found_by_values_that_are_common_one_by_one():
    random = R(0)
    own = {"year": random.integers(1950, 2000, 300), "pay": 1000 * random.integers(30, 90, 300)}
    table = visits(own | {"sex": random.choice(["f", "m"], 300)}, 8)
    assert schema(table).subjects.count == len(table.groupby(["year", "pay"]))


def test_given_and_family_names_tell_subjects_apart_together():
    given, family = drawn(12, kind="first_name"), drawn(12, kind="last_name")
    found = schema(visits({"a": np.repeat(given, 12), "b": family * 12}, 3))
    assert (found.subjects.key, found.subjects.count) == (("a", "b"), 144)


def test_a_value_that_one_subject_repeats_is_not_public():
    table = patients("resident", drawn(40), 6)
    table["drug"] = np.where(table["resident"] == table["resident"][0], "rare", R(0).choice(["a", "b"], len(table)))
    assert schema(table).public("drug").tolist() == [True, True, False]


def test_a_value_counts_by_the_fewest_subjects_of_any_one_kind():
    year = np.repeat([1988, 1989, 1990], 12)
    table = visits({"patient_id": np.arange(36), "year": year}, 10)
    table["carer"] = np.array(drawn(18))[(table["year"] - 1988) * 6 + R(0).integers(6, size=360)]
    assert table["year"][~schema(table).echoes("year")].value_counts().tolist() == [6, 6, 6]


def test_scales_and_their_functions_are_no_subjects():
    age, dose = R(0).integers(18, 80, 900), R(1).integers(1, 40, 900)
    assert schema({"age": age, "log": np.log(age), "dose": dose, "both": age * dose, "old": age > 65}).subjects is None


def test_the_user_overrules_the_guess():
    found = schema(patients("resident", drawn(30), 6), resident="category", finding="personal")
    assert found.public("resident").all()
    assert not found.public("finding").any()


@pytest.mark.parametrize(
    ("cells", "sentinels"),
    [
        ([3.5, 7, 12, 40, -999], [-999]),
        ([3, 7, 12, 40, 9999, -99], [-99, 9999]),
        (np.float32([3.5, 7, 12, 999.9]), [np.float32(999.9)]),
        ([150, 171, 190, -1], [-1]),
        ([1, 2, 5, 888, 999, 1e30], [888, 999, 1e30]),
        ([0, 1, 2, 3, -1], []),
        ([4.99, 9.99, 14.99, 99.99], []),
        ([3, 50, 98, 99], []),
        ([-120, -99, 7, 40], []),
        ([3, 7, 12, 1_000_000], []),
        ([20190415, 20200101, 20211231, 99991231, 0], [0, 99991231]),
        (np.array(["2020-01-01", "2021-05-01", "9999-12-31"], "M8[D]"), [253402214400]),
    ],
)
def test_sentinels(cells, sentinels):
    assert schema({"x": cells})["x"].sentinels.tolist() == sentinels


@pytest.mark.parametrize(
    ("cells", "digits"),
    [
        ([20190415, 20200229], "yyyymmdd"),
        ([20190415, 20190229], None),
        ([20190415093000, 20200229235959], "yyyymmddhhmmss"),
        ([20190415093000, 20200229236000], None),
        ([201904150930, 202002292359], "yyyymmddhhmm"),
        ([201811, 201812, 201901, 201902, 201903, 201904], "yyyymm"),
        ([201811, 201812, 201813, 201902, 201903, 201904], None),
    ],
)
def test_dates_as_digits(cells, digits):
    assert schema({"x": cells})["x"].date_digits == digits


def test_a_column_that_is_called_a_number_has_no_sentinels():
    assert not len(schema({"x": [3, 7, 12, 40, -999]}, x="number")["x"].sentinels)


def test_one_hot_groups_and_independent_flags():
    random = R(0)
    levels = pd.DataFrame({"hue": random.choice(list("abcdef"), 200), "size": random.choice(list("sml"), 200)})
    flags = pd.DataFrame(random.random((200, 5)) < 0.3).add_prefix("has ")
    table = pd.concat(
        [pd.get_dummies(levels["hue"], "hue", drop_first=True), pd.get_dummies(levels[["size"]]), flags], axis=1
    )
    assert schema(table).one_hot == [tuple(table.columns[:5]), tuple(table.columns[5:8])]


@pytest.mark.parametrize("kind", ["name", "first_name", "email"])
@pytest.mark.parametrize("locale", ["en_US", "zh_CN", "ru_RU", "ko_KR"])
def test_made_up_values_are_distinct_and_never_real(locale, kind):
    real = drawn(100, locale, kind)
    made_up = MadeUp.like(as_frame({"x": real})["x"]).spell(range(5000))
    assert len(set(made_up)) == 5000
    assert not any(name in "\n".join(made_up) for name in real)
    assert "#" not in made_up[0]


def test_one_hot_flags_are_found_wherever_they_stand():
    levels = pd.DataFrame({"hue": R(0).choice(list("abc"), 200), "size": R(1).choice(list("lms"), 200)})
    table = pd.get_dummies(levels)[["hue_a", "size_l", "hue_b", "size_m", "hue_c", "size_s"]]
    assert schema(table).one_hot == [("hue_a", "hue_b", "hue_c"), ("size_l", "size_m", "size_s")]


def test_text_of_digits_is_dates_only_if_all_of_it_spells_days():
    days = pd.date_range("2019-04-15", periods=40, freq="9D").strftime("%Y%m%d").tolist()
    found = schema({"day": days, "code": [*days[1:], "20191345"]})
    assert (found["day"].date_digits, found.frame["code"].kind) == ("yyyymmdd", "text")
    assert found.frame.native()["day"] == days

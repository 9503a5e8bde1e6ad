"""Saved rules, and the commands that write and read them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import RECEIPT_RULES, planted, receipts

import monge
from monge.cli import main

VERSION_1 = Path(__file__).with_name("rules_v1.json")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    receipts().to_csv("old.csv", index=False)

    def run(line, status=0):
        returned = main(line.split())
        out, err = capsys.readouterr()
        assert returned == status, err
        assert status != 2 or (not out and err.count("\n") == 1)
        return err if status == 2 else out

    return run


def spoiled():
    table = receipts(1, 60)
    table.loc[3, "amount"] += 0.01
    table.loc[7, "aisle"] = "garden"
    table.loc[11, "shipped"] -= pd.Timedelta("40D")
    table.loc[15, ["paid by", "tip", "card"]] = "cash", 2.0, np.nan
    table.loc[19, ["paid by", "card"]] = "card", np.nan
    table.loc[23, "number"] = 5
    table.loc[27, "shop"] = "South"
    table.loc[[31, 32, 33], ["item", "aisle"]] = [["new", "a"], ["new", "b"], ["new", "a"]]
    return table


BROKEN = [3, 7, 11, 15, 19, 23, 27, 32]


def test_a_file_of_version_1_opens_whole():
    rules = monge.Rules.load(VERSION_1)
    assert set(map(str, rules.rules)) >= RECEIPT_RULES and len({rule.kind for rule in rules.rules}) == 9
    assert [rule.to_json() for rule in rules.rules] == json.loads(VERSION_1.read_text())["rules"]
    assert rules.check(spoiled()).rows == BROKEN


def test_every_planted_rule_survives_its_file(tmp_path):
    for (text, old), (_, new) in zip(planted(0, 200), planted(1, 100), strict=True):
        monge.inspect(pd.DataFrame(old)).save(tmp_path / "rules.json")
        rules, table = monge.Rules.load(tmp_path / "rules.json"), pd.DataFrame(new)
        assert str(rules.rules[0]) == text and rules.check(table).ok, text
        table.iloc[:, -1] = table.iloc[::-1, -1].array
        assert len(rules.check(table).rows) > 30, text


def test_inspect_then_check(run):
    printed = run("inspect old.csv --save rules.json --report page.html")
    assert "300 rows, 12 columns, 8 degrees of freedom" in printed and all(text in printed for text in RECEIPT_RULES)
    assert "amount = price * quantity" in Path("page.html").read_text()
    receipts(1, 60).to_csv("new.csv", index=False)
    assert run("check new.csv --rules rules.json") == "All 60 rows keep 7 rules.\n"

    spoiled().to_csv("new.csv", index=False)
    assert "row 9: aisle is garden, expected " in run("check new.csv --rules rules.json", 1)
    spoiled().rename(columns=str.upper).iloc[:, ::-1].to_csv(
        "saved.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y"
    )
    for name in ("new.csv", "saved.csv"):
        assert json.loads(run(f"check {name} --rules rules.json --json", 1))["broken_rows"] == [k + 2 for k in BROKEN]


def test_a_rule_that_cannot_be_checked_fails_the_check(run):
    receipts(1, 60).drop(columns="price").to_csv("new.csv", index=False)
    run("inspect old.csv --save rules.json")
    assert "price  is not in the table" in run("check new.csv --rules rules.json", 1)
    Path("other.csv").write_text("a,b\n1,2\n")
    assert "right file" in run("check other.csv --rules rules.json", 2)


def with_formula(formula):
    columns = {"amount": "float", "price": "float", "quantity": "integer"}
    rules = [{"kind": "formula", "formula": formula}]
    return json.dumps({"format": "monge rules", "version": 1, "columns": columns, "rules": rules})


def test_a_rule_may_be_written_by_hand(run):
    Path("rules.json").write_text(with_formula("price = sqrt(amount^2) / -(-quantity)"))
    assert run("check old.csv --rules rules.json") == "All 300 rows keep 1 rule.\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "no rule file"),
        ('{"format": "monge rules", "version": 2}', "Upgrade"),
        ('{"format": "monge rules", "version": 1}', "lacks its 'columns'"),
        (with_formula("amount = __import__('os').getcwd()"), "rule 1"),
        (with_formula("amount = open(price)"), "calls open"),
        (with_formula("amount = price *"), "needs a number or a column at its end"),
        (with_formula("amount = cost"), "'cost', which has no type"),
        (with_formula("amount"), "one equals sign"),
        (with_formula("amount = " + "(" * 5000), "cannot be read"),
        (with_formula(7), "rule 1"),
        (with_formula("x").replace('"formula",', '"spell",'), "no kind of rule 'spell'"),
    ],
)
def test_bad_rule_files_are_explained(run, content, message):
    Path("rules.json").write_text(content)
    assert message in run("check old.csv --rules rules.json", 2)


def test_names_stay_text(run):
    names = ["a`b\x1b[2J", "pi", "log(x)"]
    a, b = np.random.default_rng(0).integers(0, 99, (2, 50))
    pd.DataFrame(dict(zip(names, [a, b, a + b], strict=True))).to_csv("odd.csv", index=False)
    assert "`log(x)` = `a``b\\x1b[2J` + `pi`" in run("inspect odd.csv --save rules.json")
    assert run("check odd.csv --rules rules.json").startswith("All 50")


def test_the_dimension_and_its_plot(run):
    turn = np.random.default_rng(0).uniform(0, 2 * np.pi, 400)
    np.save("circle.npy", np.c_[np.cos(turn), np.sin(turn)])
    answer = json.loads(run("inspect circle.npy --plot scales.png --json"))
    assert answer["degrees_of_freedom"] == answer["dimension"]["estimate"] == 1 and Path("scales.png").stat().st_size
    np.save("images.npy", np.cos(turn[:, None, None] + np.arange(36).reshape(6, 6)))
    assert run("inspect images.npy").startswith("Intrinsic dimension: 1")
    assert "holds images" in run("inspect images.npy --save rules.json", 2)
    assert "in .json" in run("inspect old.csv --save old.csv", 2) and Path("old.csv").read_text()[:6] == "number"

import json

import pytest
from people import people

from monge.cli import main

A, B = people(200, 1), people(200, 2)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tables = {"a": A, "b": B, "tall": B.assign(height=B.height + 10), "short": B.drop(columns="age")}
    for name, table in {**tables, "stuck": B.iloc[[0, 1] * 100], "leak": A[:150]}.items():
        table.to_csv(f"{name}.csv", index=False)

    def run(line):
        return main(["compare", *line.split()]), *capsys.readouterr()

    return run


def test_the_summary_is_short_and_says_what_moved(run):
    status, out, _ = run("a.csv tall.csv")
    assert (status, out.splitlines()[0]) == (0, "tall.csv (200 rows) against a.csv (200 rows)")
    assert "\nChanged: distance" in out
    assert "\nheight " in out
    assert len(out.splitlines()) < 25


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("b.csv --threshold 0", 0),
        ("tall.csv --threshold 0.5", 1),
        ("tall.csv --threshold 3", 0),
        ("tall.csv --threshold 0 --ignore height,weight", 0),
        ("tall.csv --threshold 3 --ignore height,weight,age --weights age", 0),
        ("short.csv --threshold 3", 1),
        ("b.csv tall.csv --threshold 0.5", 1),
        ("stuck.csv --fail-on collapse", 1),
        ("leak.csv --fail-on copies", 1),
        ("tall.csv --threshold 0 --identifier height,weight", 0),
        ("b.csv --fail-on collapse --fail-on copies --fail-on rules", 0),
    ],
)
def test_exit_status(run, line, status):
    found, out, err = run(f"a.csv {line} --json")
    assert (found, bool(err), bool(json.loads(out)["failures"])) == (status, bool(status), bool(status))


def test_several_files_give_a_timeline_and_a_page(run, tmp_path):
    _, out, _ = run("a.csv a.csv b.csv tall.csv --json --report out.html")
    distances = [each["distance"] for each in json.loads(out)["timeline"]]
    assert 0 == distances[0] < distances[1] < distances[2]
    assert "Timeline against a.csv" in (tmp_path / "out.html").read_text()


def test_names_cannot_steer_the_terminal(run):
    for name, shift in ("a", 0), ("b", 50):
        A.assign(**{"\x1b[2Jx": A.height + shift, "job": A.job + "\x1b[0m" * shift}).to_csv(f"{name}.csv", index=False)
    for line in "a.csv b.csv", "a.csv b.csv b.csv":
        assert "\x1b" not in run(line)[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.csv none.csv", "none.csv: No such file"),
        ("a.csv .", "holds images and a.csv does not"),
        ("a.csv b.csv --report b.csv", "End it in .html"),
        ("a.csv b.csv --threshold nan", "--threshold is nan"),
        ("a.csv b.csv --fail-on rules --no-rules", "--fail-on rules needs the rules that --no-rules skips"),
        ("a.csv b.csv --fail-on copies --weights age", "--weights makes them bins"),
        ("a.csv b.csv --label kind", "no column 'kind'"),
        ("a.csv b.csv --vectors", "'job' of a.csv is not a number"),
    ],
)
def test_bad_input_gets_one_line(run, line, message):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_copied_column_is_named(run):
    for name, table in ("a", A), ("b", B):
        table.assign(contact=[f"user{k}@example.org" for k in range(200)]).to_csv(f"{name}.csv", index=False)
    status, out, err = run("a.csv b.csv --fail-on copies")
    assert (status, err) == (1, "monge: b.csv: column contact has values of the reference (200 of its 200).\n")
    assert "Copied: contact" in out

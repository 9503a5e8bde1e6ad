"""`monge fit`, `sample` and `score`."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from monge.cli import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, r = tmp_path_factory.mktemp("pets"), np.random.default_rng(0)
    dog = r.random(240) < 0.5
    table = {
        "name": [f"Pet number {k}" for k in r.permutation(240)],
        "kind": np.where(dog, "dog", "cat"),
        "kg": (np.where(dog, 20, 4) * r.lognormal(0, 0.2, 240)).round(1),
        "coat": r.choice(["black, white", "=red", "grey"], 240),
        "born": (pd.Timestamp("2015-01-01") + pd.to_timedelta(r.integers(0, 3000, 240), "D")).date,
        "tame": r.random(240) < 0.7,
    }
    pd.DataFrame(table).to_csv(folder / "pets.csv", index=False)
    assert main(["fit", str(folder / "pets.csv"), "-o", str(folder / "pets.monge"), "--label", "kind"]) == 0
    return folder


@pytest.fixture
def run(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)

    def run(*arguments):
        capsys.readouterr()
        status, (out, err) = main(arguments), capsys.readouterr()
        return status, out or err

    return run


def test_fit_says_what_it_did(run, folder):
    status, text = run("fit", "pets.csv", "-o", "quick.monge", "--seconds", "0.001", "--identifier", "coat")
    assert status == 0
    assert all(words in text for words in ("name is hidden", "coat is hidden", "48 held-out", "Distance"))
    answer = json.loads(run("fit", "pets.csv", "-o", "quick.monge", "--seconds", "0.001", "--json")[1])
    assert answer["columns"]["name"] == "identifier"
    assert answer["quality"]["noise_floor"] > 0
    assert not list(folder.glob("*.checkpoint"))


def test_sample_writes_rows_that_meet_the_conditions(run, folder):
    conditions = ["dog", "coat=black, white", "kg=18..22", "born=2018-01-01..", "tame=false"]
    status, text = run(
        "sample", "pets.monge", "-n", "50", "-o", "new.csv", *(f"--given={condition}" for condition in conditions)
    )
    assert (status, text) == (0, "Wrote 50 rows to new.csv.\n")
    query = "kind == 'dog' and coat == 'black, white' and 18 <= kg <= 22 and born >= '2018' and not tame"
    assert len(pd.read_csv(folder / "new.csv").query(query)) == 50
    assert run("sample", "pets.monge", "--given", "coat==red")[1].count(",'=red,") == 10
    rows = json.loads(run("sample", "pets.monge", "-n", "40", "--given", "coat=grey,=red", "--json")[1])["rows"]
    assert {row["coat"] for row in rows} == {"grey", "=red"}


def test_sample_takes_a_table_of_conditions(run, folder):
    (folder / "wanted.csv").write_text("kind,tame\ncat,true\ndog,false\ncat,false\n")
    rows = json.loads(run("sample", "pets.monge", "--conditions", "wanted.csv", "--seed", "0", "--json")[1])["rows"]
    assert [(row["kind"], row["tame"], row["kg"] > 9) for row in rows] == [
        ("cat", True, False),
        ("dog", False, True),
        ("cat", False, False),
    ]


def test_score_writes_both_directions_and_flags(run, folder):
    (folder / "seen.csv").write_text("kg,coat,born,tame\n4,grey,2018-05-05,true\n900,grey,2018-05-05,true\n")
    status, text = run("score", "pets.monge", "seen.csv", "-o", "scored.csv")
    assert (status, text[:41]) == (0, "1 of 2 rows is unlike the training data; ")
    scored = pd.read_csv(folder / "scored.csv")
    assert (scored["kg"].tolist(), scored["unusual"].tolist()) == ([4, 900], [False, True])
    assert scored["p(cat)"][0] > 0.99
    assert scored["log_density(cat)"][0] > scored["log_density(dog)"][0]
    answer = json.loads(run("score", "pets.monge", "seen.csv", "--prior", "cat=0", "--json")[1])
    assert (answer["unusual"], answer["predicted"]) == ([3], {"dog": 2})


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fit pets.csv", "pets.monge exists already"),
        ("fit pets.csv -o pets.csv", "would be overwritten"),
        ("fit pets.csv -o other.monge --label knd", "Did you mean 'kind'"),
        ("sample pets.csv", "no monge model"),
        ("sample nothing.monge", "No such file"),
        ("sample pets.monge --given cow", "It can be 'cat', 'dog'"),
        ("sample pets.monge --given kg=heavy", "takes a number"),
        ("sample pets.monge --given cat --given dog", "twice"),
        ("sample pets.monge -n -1", "0 rows or more"),
        ("sample pets.monge -o new.xlsx", "no format"),
        ("score pets.monge pets.csv --prior cat", "LABEL=SHARE"),
    ],
)
def test_bad_input_gets_one_line(run, command, words):
    status, text = run(*command.split())
    assert (status, text.count("\n")) == (2, 1)
    assert words in text


def test_without_pytorch_it_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; from monge.cli import main; sys.exit(main(['sample', 'm']))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "monge[learn]" in done.stderr


def test_a_time_is_given_with_an_offset_or_on_the_columns_clocks(run, folder):
    hours = pd.to_timedelta(np.random.default_rng(0).integers(0, 24, 300), "h")
    pd.DataFrame({"t": pd.Timestamp("2021-03-01", tz="Europe/Oslo") + hours}).to_parquet(folder / "times.parquet")
    run("fit", "times.parquet", "--seconds", "0.001")
    for text in ("2021-03-01T12:00", "2021-03-01T13:00+02:00", "2021-03-01T11:00Z"):
        drawn = run("sample", "times.monge", "-n", "1", f"--given=t={text}")[1].split("\n")[1]
        assert pd.Timestamp(drawn.strip()) == pd.Timestamp("2021-03-01T11:00Z")

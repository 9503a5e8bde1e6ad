"""`monge compare` on one folder."""

import json
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from monge.cli import main
from monge.comparison import pairwise


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def answer(capsys, *options):
    assert main(["compare", "data", "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)


def dot(path, row, col):
    pixels = np.zeros((6, 8), np.uint8)
    pixels[row, col] = 200
    Image.fromarray(pixels).save(path)


def test_tables_share_one_scale(folder, capsys):
    base = np.random.default_rng(0).normal(size=30)
    for name, shift, colour in ("a.csv", 0, "red"), ("=b<i>.csv", 1, "red"), ("c.csv", 0, "blue"):
        table = pd.DataFrame({"id": range(30), "x": base + shift, "colour": colour, f"only {shift}": 1})
        table[table.columns[:: -1 if shift else 1]].to_csv(folder / name, index=False)
    (folder / "README.txt").write_text("Three sites.")
    found, step = answer(capsys, "-o", "out.csv", "--report", "out.html"), 1 / np.r_[base, base, base + 1].std()
    both = np.hypot(step, 2**0.5)
    assert found["names"] == ["=b<i>.csv", "a.csv", "c.csv"]
    np.testing.assert_allclose(found["distances"], [[0, step, both], [step, 0, 2**0.5], [both, 2**0.5, 0]])
    assert all(word in " ".join(found["notes"]) for word in ("README.txt", "only 1", "identifier"))
    saved = pd.read_csv("out.csv", index_col=0)
    np.testing.assert_allclose(saved, found["distances"])
    assert saved.index[0] == saved.columns[0] == "'=b<i>.csv"
    assert "=b&lt;i&gt;.csv" in (folder.parent / "out.html").read_text()
    assert answer(capsys, "--ignore", "colour")["distances"][1][2] == 0
    assert main(["compare", "data"]) == 0
    assert "Farthest      =b<i>.csv and c.csv" in capsys.readouterr().out


def test_python_gives_what_the_command_does(folder, capsys):
    for name, cells in ("a", "1,5;7\n2,5;8"), ("b", "3,5;7\n4,5;9"):
        (folder / f"{name}.csv").write_text(f"x;code\n{cells}\n")
    found = pairwise("data", types={"code": "category"}, decimal=",")
    assert found.to_json() == answer(capsys, "--category", "code", "--decimal", "comma")
    assert np.asarray(found)[0, 1] == pytest.approx(np.sqrt(4 / 1.25 + 1))
    with pytest.raises(TypeError, match="`ignore` is no option for samples in memory"):
        pairwise([[1.0], [2.0]], ignore="x")


def test_a_table_is_the_same_in_any_format(folder, capsys):
    table = pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2020-01-03", None]), "ill": [True, False, True]})
    table = table.assign(town=["York", None, "Bath"])
    table.to_csv(folder / "a.csv", index=False)
    table.astype({"town": "category"}).to_parquet(folder / "b.parquet")
    table.assign(day=table.day.dt.tz_localize("UTC").dt.as_unit("ns"))[::-1].to_parquet(
        folder / "c.parquet", index=False
    )
    table.assign(day=np.nan, town=np.nan).to_parquet(folder / "d.parquet")
    table.to_json(folder / "e.jsonl", orient="records", lines=True, date_format="iso")
    (folder / "settings.json").write_text("{}")
    found = np.array(answer(capsys)["distances"])
    assert found[0].astype(bool).tolist() == [False, False, False, True, False]
    assert not found[:3, :3].any()
    assert found[3, :3].all()


def test_the_odd_one_out_is_named(folder, capsys):
    for name, text in ("a", "x,y\n1.5,3\n2,4\n"), ("b", "x,y\n3,1\n4.5,2\n"), ("c", "x\n7\n5\n"):
        (folder / f"{name}.csv").write_text(text)
    assert "no 'y' in c.csv" in answer(capsys)["notes"][0]
    assert main(["compare", "data", "--vectors"]) == 2
    assert "1 in c.csv" in capsys.readouterr().err
    (folder / "c.csv").write_text("column,meaning\nx,height\n")
    assert main(["compare", "data"]) == 2
    assert "no 'x' in c.csv" in capsys.readouterr().err


def test_histograms_and_many_rows(folder, capsys):
    for name, counts in ("a", [3, 1, 0]), ("b", [0, 1, 3]):
        pd.DataFrame({"x": [0, 1, 2], "n": counts}).to_csv(folder / f"{name}.csv", index=False)
    expected = 2.5**0.5 / np.repeat([0, 1, 2], [3, 2, 3]).std()
    assert answer(capsys, "--weights", "n")["distances"][0][1] == pytest.approx(expected)
    assert "2 random rows" in answer(capsys, "--rows", "2")["notes"][0]


def test_single_images_and_sets_of_them(folder, capsys):
    dot(folder / "a.png", 0, 0)
    dot(folder / "b.png", 3, 4)
    dot(folder / "black.png", [], [])
    (folder / "broken.png").write_text("no image")
    found = answer(capsys)
    assert (found["names"], found["distances"], len(found["notes"])) == (["a.png", "b.png"], [[0, 5], [5, 0]], 2)
    assert main(["compare", "data", "--size", "257"]) == 2
    assert "up to 256" in capsys.readouterr().err
    for name, places in {"p": [0, 1], "q": [1, 0], "r": [4, 5], "s": [4, 5], "t": [2]}.items():
        (folder / name).mkdir()
        for k, place in enumerate(places):
            dot(folder / name / f"{k}.png", place, place)
    assert (np.array(answer(capsys)["distances"]) == 0).sum(1).tolist() == [2, 2, 2, 2, 1]


def test_an_interrupted_command_goes_on(folder, capsys, monkeypatch):
    for k in range(40):
        dot(folder / f"{k:02}.png", *divmod(k, 8))
    counts = []

    def progress(stage, done, total):
        if stage == "Measuring distances":
            counts.append(done)
            if len(counts) == 2:
                raise KeyboardInterrupt

    monkeypatch.setattr("monge.cli.compare.progress_bar", lambda: nullcontext(progress))
    assert main(["compare", "data"]) == 130
    monkeypatch.setattr("monge.measure.pairwise._interrupted", [])
    assert answer(capsys)["distances"][0][28] == 5
    assert counts[2] >= counts[1] > 0
    assert not list((folder.parent / "cache" / "monge").iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("data/a.csv", "Give another"),
        ("empty", "at least two"),
        ("missing", "No such file"),
        ("data -o data/a.csv", "is an input"),
        ("data -o data/matrix.csv", "outside"),
        ("data --threshold 0", "--threshold is for"),
        ("data --no-rules", "--no-rules is for"),
        ("data --ignore z", "no column 'z'"),
        ("data --ignore x", "no column in common"),
        ("data --checkpoint data/a.csv", "is an input"),
        ("data/a.csv data/b.csv -o out.csv", "--output is for"),
    ],
)
def test_bad_input(folder, capsys, arguments, words):
    (folder.parent / "empty").mkdir()
    for name in "ab":
        (folder / f"{name}.csv").write_text("x\n1.5\n2\n")
    assert main(["compare", *arguments.split()]) == 2
    assert words in capsys.readouterr().err

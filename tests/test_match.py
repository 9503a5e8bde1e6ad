"""`monge.match` from Python. The command's tests, in test_cli.py, cover the forms of tables."""

import io
import json
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import monge
from monge.cli import main

TAXIS = "rider,red,green,blue\nAnn,2,3,9\nBob,4,10,9\nCy,9,9,4\n"
DEPOTS = "name,x,y,stock\nwest,0,0,5\neast,10,0,4\n"
SHOPS = "Name,Y,X,order\na,0,4,3\nb,0,1,4\n"
LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "dict": lambda frame: frame.to_dict("list"),
}


def frame(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def findings(answer):
    """All but the words, which name the source."""
    return answer | {"notes": None}


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
@pytest.mark.parametrize(
    ("texts", "flags", "options", "cost"),
    [
        ([TAXIS], "--maximize", {"maximize": True}, 28),
        ([TAXIS.replace("3", "")], "", {}, 16),
        ([TAXIS.replace("3", "M")], "--forbid M --forbid 10", {"forbid": ["M", 10]}, 20),
        (["who,A,B,C,All\nAnn,2,3,9,14\nBob,4,10,9,23\nCy,9,9,4,22\nAll,15,22,22,59\n"], "", {}, 11),
        (["plant,A,B,Supply\nwest,4,1,5\neast,6,9,2\nDemand,3,4,\n"], "", {}, 20),
        (["a,b,c,d\n1,7,0,1\n1,8,0,2\n2,7,0,3\n"], "--pairs a,b,4", {"pairs": ["a", "B", 4]}, 5),
        ([DEPOTS, SHOPS], "--supply stock --demand order", {"supply": "stock", "demand": "order"}, 20),
        ([DEPOTS, SHOPS], "--on x --on order --max-cost 4", {"on": [["x"], ["order"]], "max_cost": 4}, 3),
    ],
)
def test_the_same_cells_give_the_commands_answer(tmp_path, capsys, convert, texts, flags, options, cost):
    paths = [tmp_path / f"{side}.csv" for side in ("first", "second")[: len(texts)]]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    command = ["match", *map(str, paths), *flags.split()]
    assert main(command) == 0
    assert capsys.readouterr().out == f"{monge.match(*paths, **options)}\n"
    main([*command, "--json"])
    printed = json.loads(capsys.readouterr().out)
    in_memory = monge.match(*(convert(frame(text)) for text in texts), **options)
    assert findings(in_memory.to_json()) == findings(printed)
    assert in_memory.cost == cost


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
def test_matches_come_in_the_callers_kind_of_table(convert):
    offers = convert(pd.DataFrame({"driver": [7, 7, 8, 9], "job": list("nsnn"), "minutes": [1, 2, 3, 4]}))
    found = monge.match(offers)
    assert type(found.matches) is type(offers)
    assert pa.table(found.matches).to_pydict() == {"driver": [7, 8], "job": ["s", "n"], "minutes": [2, 3]}
    assert found.unmatched == ({"9": 1}, {})


def test_arrays_are_costs_or_points():
    costs = np.random.default_rng(0).integers(100, size=(5, 5))
    best = min(costs[range(5), order].sum() for order in permutations(range(5)))
    for table in costs, costs.tolist(), pd.DataFrame(costs):
        assert monge.match(table).cost == best
    matches = monge.match(costs).matches
    assert costs[matches["from"] - 1, matches["to"] - 1].sum() == best
    assert monge.match([[0, 0], [3, 4]], np.array([[3, 5], [0, 2]])).cost == 3


def test_a_pandas_index_names_the_items():
    assert list(monge.match(frame(TAXIS, index_col=0)).matches["rider"]) == ["Ann", "Bob", "Cy"]
    points = pd.DataFrame({"x": [0, 9, 5], "y": 0}, index=[30, 10, 20])
    assert monge.match(points, points[::-1]).matches.to_dict("list")["to"] == [30, 10, 20]


def test_names_keep_their_spelling():
    names = ["007", "7", "NA", "1.50"]
    assert monge.match(*[{"id": names, "x": range(4), "y": range(4)}] * 2).matches["to"] == names


def test_a_column_of_objects_is_in_the_way_only_where_it_is_used():
    points = pd.DataFrame({"tags": [[1], [2]], "name": ["a", "b"], "x": [0, 9], "y": [0, 0]})
    assert list(monge.match(points, points, on=[3, 4]).matches["to"]) == ["a", "b"]
    assert list(monge.match(points, points.drop(columns="name")).matches["to"]) == [1, 2]
    with pytest.raises(monge.InputError, match="column tags"):
        monge.match(points, points, on="tags")


def test_titles_that_clash_lose_no_column():
    assert list(monge.match({"cost": ["Ann", "Bob"], "A": [1, 2], "B": [2, 1]}).matches) == ["from", "to", "cost"]


def test_saving_never_replaces_an_input(tmp_path):
    path = tmp_path / "taxis.csv"
    path.write_text(TAXIS)
    found = monge.match(str(path))
    found.save(tmp_path / "plan.parquet")
    assert pd.read_parquet(tmp_path / "plan.parquet").to_dict("list") == found.matches.to_pydict()
    found.save_plot(str(tmp_path / "plan.svg"))
    assert "Ann" in (tmp_path / "plan.svg").read_text()
    with pytest.raises(monge.InputError, match="is an input"):
        found.save(path)


def test_reading_options_reach_the_file(tmp_path):
    path = tmp_path / "costs.csv"
    path.write_text("rider;red;green\nAnn;1.000;2.000\nBob;3.000;9.000\n")
    assert [monge.match(path, decimal=mark).cost for mark in ".,"] == [5, 5000]


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([frame(TAXIS)], {"on": ["x", "y"]}, "`on` is for two"),
        ([frame(TAXIS)], {"ignore_case": False}, "`ignore_case` is for a list"),
        ([frame(TAXIS)], {"separator": ";"}, "`separator` is for reading"),
        ([frame(TAXIS)], {"dates": "dmy"}, "`dates`"),
        ([frame(TAXIS)], {"maximise": True}, "no option `maximise`"),
        ([frame(TAXIS)], {"supply": np.ones(3)}, "name of a column"),
        ([frame(TAXIS)], {"max_cost": "5"}, "one number"),
        ([frame(TAXIS)[:0]], {}, "is empty"),
        ([frame(TAXIS.replace("10", "M"))], {}, r"`forbid=\['M'\]`"),
        ([frame("rider,red,green\n17,2,3\n5,4,10\n")], {}, "`row_names=True` or `row_names=False`"),
        ([frame(DEPOTS), frame(SHOPS)], {"row_names": False}, "`row_names` is for one"),
        ([frame(DEPOTS), frame(SHOPS)], {"metric": "far"}, "metric"),
        ([frame(DEPOTS), frame(SHOPS)], {"supply": 0}, "no column '0'"),
        ([frame(DEPOTS), frame(SHOPS)], {"id": ["a", "b", "c"]}, "3 times"),
        ([np.array([[1, np.nan], [2, 3]])], {}, "row 1, column 2 is nan"),
        ([5], {}, "`table`"),
    ],
)
def test_errors_speak_python(tables, options, message):
    with pytest.raises(monge.InputError, match=message):
        monge.match(*tables, **options)


def test_no_complete_matching_is_infeasible():
    with pytest.raises(monge.InfeasibleError, match=r"Ann.*Bob.*`max_cost`"):
        monge.match({"who": ["Ann", "Bob"], "A": [1, 2], "B": ["x", "x"]})

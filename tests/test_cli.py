import io
import json
import os
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from monge import ConvergenceError
from monge.cli import main

TAXIS = "rider,red,green,blue\nAnn,2,3,9\nBob,4,10,9\nCy,9,9,4\n"
OFFERS = "driver,job,minutes\nAnn,north,1\nAnn,south,2\nBob,north,3\n"
PLANTS = "plant,A,B,C,{}\nP1,4,6,8,30\nP2,5,3,7,40\n{},20,25,25,\n"
DEPOTS = "name,x,y,stock\nwest,0,0,5\neast,10,0,4\n"
SHOPS = "Name,Y,X,order\na,0,4,3\nb,0,1,4\n"


@pytest.fixture
def match(tmp_path, monkeypatch, capsys):
    """Run `monge match` on files with these contents; return what it prints."""
    monkeypatch.chdir(tmp_path)

    def match(*contents, options="", status=0):
        names = ["first.csv", "second.csv"][: len(contents)]
        for name, content in zip(names, contents, strict=True):
            Path(name).write_text(content, encoding="utf-8")
        returned = main(["match", *names, *options.split()])
        out, err = capsys.readouterr()
        assert returned == status, err
        if status:
            assert not out and err.count("\n") == 1
        return err if status else out

    return match


@pytest.fixture
def answer(match):
    return lambda *contents, options="": json.loads(match(*contents, options=options + " --json"))


def pairs(answer):
    return [(route["from"], route["to"]) for route in answer["matches"]]


def test_answer_for_a_person(match):
    assert match(TAXIS) == (
        "Read first.csv as a table of 3 by 3.\n\n"
        "rider  to     cost\n"
        "Ann    green     3\n"
        "Bob    red       4\n"
        "Cy     blue      4\n\n"
        "Total cost: 11 (3 pairs)\n"
        "Giving each in turn its cheapest free choice totals 20; this saves 9 (45.0%).\n"
    )


@pytest.mark.parametrize(
    ("text", "first_pair"),
    [
        ("2,3,9\n4,10,9\n9,9,4\n", ("1", "2")),
        ("A,B,C\n2,3,9\n4,10,9\n9,9,4\n", ("1", "B")),
        ("w1,2,3,9\nw2,4,10,9\nw3,9,9,4\n", ("w1", "2")),
        (",0,1,2\n0,2,3,9\n1,4,10,9\n2,9,9,4\n", ("0", "1")),
        ("id,31,12,53\n7,2,3,9\n5,4,10,9\n8,9,9,4\n", ("7", "12")),
        ("rider,red,green,blue\n007,2,3,9\n7,4,10,9\n08,9,9,4\n", ("007", "green")),
        (",name,A,B,C\n0,Ann,2,3,9\n1,Bob,4,10,9\n2,Cy,9,9,4\n", ("Ann", "B")),
        (",red,green,blue\n0,2,3,9\n1,4,10,9\n2,9,9,4\n", ("0", "green")),
        (",order 1,order 2,order 3\nAnn,2,3,9\nBob,4,10,9\nCy,9,9,4\n", ("Ann", "order 2")),
        ("rider,red,green,blue\nAnn,2,3,x\nBob,4,X,x\nCy,x,x,4\n", ("Ann", "green")),
        (",A,B,C,Total\nAnn,2,3,x,5\nBob,4,10,9,23\nCy,9,9,4,22\nTotal,15,22,13,50\n", ("Ann", "B")),
        ("Minutes\n\n;A;B;C\nAnn;2,0;3;9\nAnn;4;10;9\nCy;9;9;4\n", ("Ann (row 4)", "B")),
        (",A,B,C,Total\nAnn,2,3,9,14\nBob,4,10,9,23\nCy,9,9,4,22\nTotal,15,22,22,59\n", ("Ann", "B")),
    ],
)
def test_cost_tables_with_and_without_names(answer, text, first_pair):
    result = answer(text)
    assert (result["cost"], pairs(result)[0]) == (11, first_pair)


def test_integers_stay_exact_beside_forbidden_pairs(answer):
    big = 2**60
    assert answer(f",A,B\nAnn,{big + 1},{big}\nBob,{big + 2},\n")["cost"] == 2 * big + 2


def test_maximize_and_limit(answer):
    assert answer(TAXIS, options="--maximize")["cost"] == 28
    assert answer(",A,B\nAnn,-1.5,\nBob,-inf,-2\n", options="--maximize")["cost"] == -3.5
    result = answer(",A,B\nAnn,.1,.3\nBob,.4,.9\n", options="--max-cost .5")
    assert pairs(result) == [("Ann", "A")]
    assert result["unmatched"] == {"from": [{"name": "Bob", "amount": 1}], "to": [{"name": "B", "amount": 1}]}
    assert answer(TAXIS, options="--max-cost 1")["matches"] == []


def test_no_saving_is_claimed_when_greedy_gets_stuck(match, answer):
    assert "gets stuck: it makes 1 pair only" in match(OFFERS)
    result = answer(OFFERS)
    assert (result["cost"], result["greedy"]) == (5, {"cost": 1, "amount": 1, "saving": None})


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (OFFERS + "Ann,north,1\nBob,south,\n", ""),
        (OFFERS.replace("\n", ",remark\n"), ""),
        (OFFERS.partition("\n")[2], ""),
        ("minutes,driver,job\n1,Ann,north\n2,Ann,south\n3,Bob,north\n", ""),
        ("driver,job,minutes\n1,101,1\n1,102,2\n2,101,3\n", ""),
        ("driver,job,minutes\nAnn,101,0\nBob,102,5\n", ""),
        ("driver_id,job_id,eta\n1,101,1\n2,102,4\n", ""),
        ("driverId,jobId,fit\n1,101,1\n2,102,4\n", ""),
        (",driver,job,minutes\n0,1,7,1\n1,1,8,2\n2,2,7,3\n", ""),
        ("Unnamed: 0,driver,job,minutes\n0,Ann,7.0,1\n1,Ann,8.0,2\n2,Bob,7.0,3\n", ""),
        ("driver,job,minutes\nAnn,x,1\nAnn,y,2\nBob,x,3\nBob,y,x\n", ""),
        ("driver,job,a,b\nAnn,n,7,1\nAnn,s,7,2\nBob,n,7,3\n", "--pairs Driver,JOB,4"),
        (OFFERS.replace("Bob,north", "Bob,North"), "--ignore-case"),
    ],
)
def test_lists_of_pairs(answer, text, options):
    assert answer(text, options=options)["cost"] == 5


@pytest.mark.parametrize("index", [[], ["driver"], ["driver", "job"]])
def test_filtered_list_of_pairs_from_pandas(answer, index):
    frame = pd.DataFrame({"driver": list("ACABB"), "job": list("nnsns"), "minutes": [1, 99, 2, 3, 9]})
    frame = frame.query("minutes < 50")
    (frame.set_index(index) if index else frame).to_parquet("offers.parquet")
    assert answer(options="offers.parquet")["cost"] == 5


@pytest.mark.parametrize("mark", ["x", "M", "-1"])
def test_marks_that_forbid_a_pair(answer, mark):
    table = f"rider,red,green\nAnn,{mark},1\nBob,{mark},2\nCy,3,4\n"
    assert answer(table, options="" if mark == "x" else f"--forbid={mark}")["cost"] == 4


def test_points_find_their_columns_by_name(answer):
    result = answer(DEPOTS, SHOPS)
    assert (result["cost"], pairs(result)) == (7, [("west", "b"), ("east", "a")])
    assert answer(DEPOTS, SHOPS, options="--on x --metric sqeuclidean")["cost"] == 37


def test_supply_and_demand_that_differ(match, answer):
    result = answer(DEPOTS, SHOPS, options="--supply stock --demand order -o plan.csv")
    assert (result["cost"], result["amount"], result["greedy"]["cost"]) == (20, 7, 20)
    assert Path("plan.csv").read_text().splitlines() == [
        "first,second,amount,distance each,distance",
        "west,a,1,4.0,4.0",
        "west,b,4,1.0,4.0",
        "east,a,2,6.0,12.0",
        "east,,2,,",
    ]
    assert answer(DEPOTS, SHOPS, options="--supply stock")["cost"] == 5
    assert "Unmet demand of 2: a (2)" in match(DEPOTS, SHOPS, options="--supply stock --demand order --max-cost 5")


def test_tableau_with_supplies_and_demands(answer):
    assert answer(",A,B,Supply\nwest,4,1,5\neast,6,9,2\nDemand,3,4,\n")["cost"] == 20


@pytest.mark.parametrize(
    ("supply", "demand", "options", "cost"),
    [
        ("Capacity", "Demand", "", 340),
        ("Supply", "Requirement", "", 340),
        ("Supply (t)", "Demand (t)", "", 340),
        ("Total", "Total", "--supply Total --demand Total", 340),
        ("Capacity", "Demand", "--all-costs", 31),
    ],
)
def test_tableau_under_other_names(answer, supply, demand, options, cost):
    assert answer(PLANTS.format(supply, demand), options=options)["cost"] == cost


def test_decimal_amounts_leave_no_crumbs(answer):
    result = answer(",A,B,Supply\np,1,5,0.1\nq,1,5,0.2\nr,5,1,0.4\nDemand,0.3,0.4,\n")
    assert pairs(result) == [("p", "A"), ("q", "A"), ("r", "B")]


@pytest.mark.parametrize("on", ["pickupLat,pickupLng", "lat1,lon1", "GPSLat,GPSLong", "startlat,startlon"])
def test_latitude_and_longitude_within_a_name(answer, on):
    for options in "", f"--on {on}":
        assert answer(f"{on}\n60,179.5\n", f"{on}\n60,-179.5\n", options=options)["cost"] == pytest.approx(
            55.6, abs=0.01
        )


@pytest.mark.parametrize("options", ["", "--on lon,lat", "--on lat,lon --on 3,2 --metric haversine"])
def test_latitude_and_longitude_give_km_in_any_order(answer, options):
    result = answer("id,lat,lon\n007,60,179.5\n", "id,lon,lat\n1,-179.5,60\n2,179.5,61\n", options=options)
    assert (result["cost"], pairs(result)) == (pytest.approx(55.6, abs=0.01), [("007", "1")])


@pytest.mark.parametrize(
    "text",
    [
        "[[2,3,9],\n[4,10,9],\n[9,9,4]]",
        '{"who": "Ann", "A": 2, "B": 3, "C": 9}\n{"who": "Bob", "A": 4, "B": 10, "C": 9}\n{"who": "Cy", "C": 4}\n',
    ],
)
def test_json_is_read_as_a_table(answer, text):
    assert answer(text)["cost"] == 11


def test_typed_numbers_never_pass_through_text(answer):
    pd.DataFrame({"x": [Decimal("1.234")], "y": [Decimal("2.500")]}).to_parquet("typed.parquet")
    assert answer("x;y\n1,234;2,500\n", options="typed.parquet --decimal comma")["cost"] == 0


def test_numpy_files(tmp_path, capsys):
    np.save(tmp_path / "x.npy", np.array([[0, 0], [3, 4]], np.longdouble))
    np.save(tmp_path / "y.npy", [[3, 5], [0, 2]])
    for names, cost in (["x.npy"], 3), (["x.npy", "y.npy"], 3), (["y.npy"], 5):
        assert main(["match", "--json", *(str(tmp_path / name) for name in names)]) == 0
        assert json.loads(capsys.readouterr().out)["cost"] == cost


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        ([], "absent.csv", "absent.csv: No such file"),
        ([TAXIS], "--max-cost nan", "not a finite number"),
        ([TAXIS], "--on x,y", "two files"),
        ([OFFERS], "--all-costs", "list of pairs"),
        ([TAXIS], "-o plan.xlsx", ".parquet"),
        ([TAXIS], "-o first.csv", "is an input"),
        ([TAXIS], "--plot absent/routes.png", "does not exist"),
        ([TAXIS.replace("10", "nan")], "", "row 3, column green is nan"),
        ([TAXIS.replace("10", "1O")], "", "row 3, column green has '1O'"),
        ([TAXIS[:-3]], "", "row 4 has too few cells"),
        (["rider,red,green\n17,2,3\n5,4,10\n"], "", "--row-names or --no-row-names"),
        (["driver,job,fit\nAnn,1,2\nAnn,2,3\n"], "", "--pairs"),
        (["driver,job,fit\nAnn,101,2\nBob,102,3\n"], "", "--pairs"),
        ([",Ann,Bob,Miles\n0,1,7,2\n1,2,8,3\n"], "", "--table"),
        (["id,driver,job,minutes\n1,1,7,2\n2,2,8,3\n"], "", "--pairs"),
        (["driver_id,job_id,km,minutes\n1,7,2,5\n2,8,3,6\n"], "", "--pairs"),
        (["rider,red,green\nAnn,M,1\nBob,M,2\nCy,3,4\n"], "", "--forbid M"),
        (["plant,A,B,supply\nP1,4,6,30\nP2,5,3,40\n"], "", "--supply supply for amounts or --all-costs"),
        (["plant,A,B\nP1,4,6\nP2,5,3\nUnits needed,1,1\n"], "", "--demand 'Units needed'"),
        ([PLANTS.format("Total", "Total")], "", "--supply Total --demand Total"),
        ([PLANTS.format("Angebot", "Bedarf")], "", "--supply Angebot --demand Bedarf"),
        (["lat,lon,h\n5,0,1\n"] * 2, "--on lat,lon,h", "--metric"),
        ([OFFERS + "Bob,north,4\n"], "", "rows 4 and 5"),
        ([OFFERS + "ANN,east,4\n"], "", "--ignore-case"),
        ([OFFERS + "Cy,north,4\nAnn,east,1\n"], "", "--max-cost"),
        ([DEPOTS, SHOPS], "--on x,z", "no column 'z'. Its columns are: name, x, y, stock"),
        ([DEPOTS, SHOPS.replace("0,4", ",4")], "", "second.csv, row 2, column Y needs a finite number"),
        ([DEPOTS.replace("5", "-5"), SHOPS], "--supply stock", "row 2, column stock is negative"),
        (["x,y,n\n0,0,1e308\n1,1,1e308\n"] * 2, "--supply n", "too large to add up"),
        (["lat,lon\n95,0\n", "lat,lon\n0,0\n"], "", "95, which is no latitude"),
    ],
)
def test_bad_input_gets_one_line(match, contents, options, message):
    assert message in match(*contents, options=options, status=2)


@pytest.mark.parametrize(
    ("contents", "options"),
    [
        ([DEPOTS, SHOPS], "--supply 2"),
        ([DEPOTS, SHOPS], "--demand y --on x,y"),
        ([DEPOTS, SHOPS], "--id x"),
        ([DEPOTS, SHOPS], "--id stock --id order --supply stock"),
        (["lat,lon\n5,1\n"] * 2, "--supply lat"),
        (["id,A,B\n7,1,2\n8,3,1\n"], "--table --supply id"),
    ],
)
def test_no_column_serves_two_purposes(match, contents, options):
    assert "cannot give both" in match(*contents, options=options, status=2)


@pytest.mark.parametrize("heading", ["uuid", "patient_number", "Account No", "code"])
def test_a_heading_of_keys_names_the_points(answer, heading):
    points = f"kind,{heading},x,y\nvan,71,0,0\ncar,35,5,5\n"
    assert pairs(answer(points, points)) == [("71", "71"), ("35", "35")]


def test_guessed_coordinates_must_correspond(match):
    assert "--on" in match("x,y\n1,2\n", "x,z\n1,2\n", status=2)


def test_the_answer_says_which_columns_it_used(match, answer):
    notes = answer(DEPOTS, SHOPS, options="--supply 4")["notes"]
    assert "first.csv: names from column name; coordinates from columns x, y; supply from column stock." in notes
    assert "second.csv: names from column Name; coordinates from columns X, Y." in notes
    assert "coordinates from columns 1, 3; supply from column 2" in match("5,3,8\n", "5,8\n", options="--supply 2")
    assert "names from column driver; partners from column job; costs from column minutes" in match(OFFERS)


SHIFTS = "who,early,late,night\nAnn,20,31,90\nBob,40,10,95\nCy,90,97,41\nDi,50,60,70\n"


@pytest.mark.parametrize(
    "margin",
    [
        "Min,1,1,0\nMax,2,2,1",
        "Max. staff,45,50,60\nMin. staff,30,20,50",
        "Minimum,30,20,50",
        "Max,2,2,1",
        "max,200,150,300",
        "Max,90,97,95",
        "Lower,30,20,50\nUpper,45,50,60",
        "mindestens,0,1,1\nhöchstens,2,2,1",
        "Mittel,50,49.5,74",
        "合計,200,198,296",
        "kleinste,20,10,41\ngrößte,90,97,95",
    ],
)
def test_limits_and_statistics_are_not_matched_as_people(match, answer, margin):
    text = SHIFTS + margin + "\n"
    transposed = "\n".join(map(",".join, zip(*(line.split(",") for line in text.splitlines()), strict=True)))
    for table in text, transposed:
        assert "--all-costs" in match(table, options="--table", status=2)
        assert answer(table, options="--table --all-costs")["amount"] == 3


def test_a_lower_limit_is_not_matched_once_the_upper_is_the_demand(match, answer):
    assert "row Min" in match(SHIFTS + "Min,30,20,50\nMax,45,50,60\n", options="--demand Max", status=2)
    assert answer(SHIFTS + "Max,2,2,1\n", options="--demand Max")["cost"] == 20 + 10 + 41 + 50


@pytest.mark.parametrize("people", ["Max,30,70,60", "Max Weber,30,70,60\nMin Park,60,50,80"])
def test_max_may_be_a_person(answer, people):
    assert answer(SHIFTS + people)["cost"] == 71


def test_max_may_rank_his_choices(answer):
    assert answer("who,A,B,C\nAnn,1,2,3\nBob,1,3,2\nCy,2,1,3\nMax,3,2,1\n")["cost"] == 3


def test_output_as_parquet(match):
    match(DEPOTS, SHOPS, options="--supply stock --demand order -o plan.parquet")
    plan = pd.read_parquet("plan.parquet")
    assert (plan["distance"].sum(), list(plan["amount"]), plan["second"].isna().sum()) == (20, [1, 4, 2, 2], 1)


def test_standard_output_is_utf8_on_any_stream(match, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", stream)
    match(TAXIS.replace("Ann", "Łódź"), options="-o -")
    assert "Łódź,green,3" in stream.buffer.getvalue().decode()


def test_names_stay_text(match):
    out = match(",$\\nope$,[red]\n=SUM(A1),1,2\n\x1b[2Jx,2,1\n", options="-o out.csv --plot out.svg")
    assert "\\x1b[2Jx" in out and "[red]" in out
    assert "'=SUM(A1),$\\nope$,1" in Path("out.csv").read_text()
    assert "$\\nope$" in Path("out.svg").read_text()


def test_map_of_routes(match):
    match(DEPOTS, SHOPS, options="--supply stock --demand order --plot map.png")
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture
def failing(monkeypatch, capsys):
    """Run a command whose work raises this error; return the status and what is on standard error."""
    monkeypatch.delenv("MONGE_TRACEBACK", raising=False)

    def failing(error, *options):
        def run(args):
            raise error

        monkeypatch.setattr("monge.cli.match._run", run)
        return main(["match", "any.csv", *options]), capsys.readouterr().err

    return failing


def test_ctrl_c_is_quiet(failing):
    assert failing(KeyboardInterrupt()) == (130, "")


@pytest.mark.parametrize(
    "error", [KeyError("a"), ValueError("two\nlines"), OverflowError(), BaseException(), ModuleNotFoundError(name="x")]
)
def test_a_fault_of_ours_is_neither_bad_input_nor_a_failed_gate(failing, monkeypatch, error):
    status, message = failing(error)
    assert (status, message.count("\n")) == (70, 1)
    assert "fault in monge" in message and "--traceback" in message
    assert failing(error, "--traceback")[1].startswith("Traceback")
    monkeypatch.setenv("MONGE_TRACEBACK", "1")
    status, message = failing(error)
    assert status == 70 and message.startswith("Traceback")


@pytest.mark.parametrize(
    "error", [OSError("full"), MemoryError(), ConvergenceError(), ModuleNotFoundError(name="torch")]
)
def test_what_the_user_can_mend_is_no_fault_of_ours(failing, error):
    assert failing(error)[0] == 2


@pytest.mark.parametrize(
    "command", ["match", "compare", "inspect", "check", "fit", "sample", "score", "translate", "compile"]
)
def test_every_command_offers_the_traceback(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert "--traceback" in capsys.readouterr().out


STALLED_WRITER = """
import signal, sys, monge.cli
from monge.files import replacing

def run(args):
    with replacing(args.output) as scratch:
        scratch.write_text("half")
        print("writing", flush=True)
        sys.stdin.read()

signal.signal(signal.SIGHUP, signal.{on_hangup})
monge.cli.match._run = run
sys.exit(monge.cli.main(["match", "any.csv", "-o", "out.csv"]))
"""


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without telling it")
@pytest.mark.parametrize(
    ("name", "on_hangup", "status", "left"),
    [("SIGTERM", "SIG_DFL", 143, []), ("SIGHUP", "SIG_DFL", 129, []), ("SIGHUP", "SIG_IGN", 0, ["out.csv"])],
)
def test_a_signal_leaves_no_part_file_and_nohup_is_honoured(tmp_path, name, on_hangup, status, left):
    command = [sys.executable, "-c", STALLED_WRITER.format(on_hangup=on_hangup)]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert len(list(tmp_path.iterdir())) == 1
        writer.send_signal(signal.Signals[name])
        if status:
            writer.wait(60)
    assert (writer.returncode, [path.name for path in tmp_path.iterdir()]) == (status, left)


def test_signals_are_handled_as_before_once_the_command_is_done(failing):
    before = signal.getsignal(signal.SIGTERM)
    failing(OSError())
    assert signal.getsignal(signal.SIGTERM) == before


def test_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "monge", "match", "-"]
    done = subprocess.run(command, input=TAXIS, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "monge", "match", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--max-cost" in done.stdout
    assert not any(name in done.stderr for name in ("numba", "torch", "scipy", "matplotlib", "pyarrow"))

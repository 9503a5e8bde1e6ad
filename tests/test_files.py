import datetime as dt
import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monge.errors import InputError, in_command
from monge.files import ReadOptions, read_table
from monge.files.frames import to_frame

CLEAN = "id,x,y\n007,1.5,2000\nZoë,-3,4.25\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read


def assert_clean(table):
    assert table.header == ["id", "x", "y"]
    assert table.text(0) == ["007", "Zoë"]
    assert table.numbers([1, 2]).tolist() == [[1.5, 2000], [-3, 4.25]]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace("\n", ",\n,,,\n"),
        CLEAN.replace("ë", "e\u0308"),
        "  id    x     y\n 007  1.5  2000\n Zoë   -3  4.25\n",
        "sep=;\nid;x;y\n007;1,5;2.000\nZoë;−3;4,25\n",
        'id,x,y\n007,$1.50,"$2,000"\nZoë,($3.00),$4.25\n',
        "Depots\nYear,2024\n\n" + CLEAN,
        "Depots, north, March\n\n" + CLEAN,
        ",Depots,,\n,,,\n" + "".join(f",{line}\n" for line in CLEAN.splitlines()),
        CLEAN + "\nSource: survey\n",
        CLEAN + "Total,-1.5,2004.25\n",
    ],
)
def test_text_as_people_save_it(read, text):
    assert_clean(read(text))


def test_gzip_and_named_encodings(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "TABLE.CSV.GZ"))
    assert_clean(read(CLEAN.encode("cp1252"), encoding="cp1252"))


def test_rows_left_out_are_reported_and_a_depot_named_total_stays(read):
    assert "row 1 ('Depots')" in read("Depots\n" + CLEAN).notes[0]
    assert read(CLEAN + "Total,7,8\n").text(0)[-1] == "Total"


def test_parquet_keeps_its_index_first_and_its_integers_exact(tmp_path):
    frame = pd.DataFrame({"n": pd.array([2**60 + 1, None], "Int64")}, index=pd.Index(["a", "b"], name="id"))
    frame.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert (table.header, table.text(0)) == (["id", "n"], ["a", "b"])
    assert table.numbers([1]).tolist() == [[2**60 + 1], [None]]


def test_numpy_arrays_but_no_pickles(tmp_path):
    np.savez(tmp_path / "t.npz", a=np.eye(2, dtype=bool), b=np.arange(3))
    assert read_table(tmp_path / "t.npz", ReadOptions(sheet="a")).numbers([0, 1]).tolist() == [[1, 0], [0, 1]]
    assert read_table(tmp_path / "t.npz", ReadOptions(sheet="b")).numbers([0]).tolist() == [[0], [1], [2]]
    np.save(tmp_path / "t.npy", np.array([{}]))
    with pytest.raises(ValueError, match="Python objects"):
        read_table(tmp_path / "t.npy")


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("1,2\n3,4\n", None),
        (",2.5\n3.5,\n", None),
        ("w1,2,3\nw2,4,5\n", None),
        ("Ann,2.5,3\nBob,4,5\n", None),
        ("Ann,van,3\nBob,car,5\n", None),
        (",0,1\n0,4,5\n1,6,7\n", ["", "0", "1"]),
        ("id,101,102\n7,4,5\n8,6,7\n", ["id", "101", "102"]),
        ("taxi,007,012\nAnn,4,5\nBob,6,7\n", ["taxi", "007", "012"]),
        ('"a" "b"\n"Ann" 1 2\n"Bob" 3 4\n', ["", "a", "b"]),
    ],
)
def test_header_or_data(read, text, header):
    assert read(text).header == header


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        ("a;b\n1.234;5\n", "row 2, column a has '1.234'.*decimal"),
        ('a,b\n"1,234",5\n', "decimal"),
        ("a;b\n1.5;2,5\n", "row 2, column b has '2,5'.*decimal"),
        ("a,b\n1,2\n\n3,l0\n", "row 4, column b has 'l0', which is not a number"),
        ("a,b\n$1,€2\n", "one currency"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has 3 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "row 3 has a stray quote"),
        ("taxi,205,101\nAnn,4,5\nBob,6,7\n", "`header=True` or `header=False`"),
        (",3,9\n4,10,9\n7,9,4\n", "`header=True` or `header=False`"),
        ("#DIV/0!,3,9\n4,10,9\n7,9,4\n", "`header=True` or `header=False`"),
        ("a,b\n1,\0\n", "NUL bytes"),
        ("0,1,2\n5,6,7\n8,9,4\n", "`header=True` or `header=False`"),
        ("1940,1950\n22.2,44.5\n10.5,15.5\n", "`header=True` or `header=False`"),
        (CLEAN.encode("cp1252"), "`encoding='cp1252'`"),
    ],
)
def test_bad_or_ambiguous_text_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content).numbers([0, 1])


def test_options_and_other_columns_settle_the_decimal_mark(read):
    assert read("a;b\n1.234;5\n", decimal=",").numbers([0]).tolist() == [[1234]]
    assert read("a;b\n1.234;5\n", decimal=".").numbers([0]).tolist() == [[1.234]]
    assert read("a;b\n1,234;0,5\n").numbers([0]).tolist() == [[1.234]]


@pytest.mark.parametrize("name", ["t.csv.gz", "t.xlsx", "t.parquet", "t.npy"])
def test_damaged_files(read, name):
    with pytest.raises(ValueError, match=f"{name} (cannot be read|is damaged)"):
        read("not what the name says", name)


@pytest.mark.parametrize("seed", range(8))
def test_blocks_of_any_length_give_the_same_cells_and_lines(read, monkeypatch, seed):
    r = np.random.default_rng(seed)
    monkeypatch.setattr("monge.files.delimited._BLOCK_LENGTH", int(r.integers(1, 200)))
    monkeypatch.setattr("monge.files.delimited._BLOCK_LENGTH_PER_COLUMN", 0)
    spellings = {"a": "a", " é ": "é", '"b,""c"""': 'b,"c"', "": "", '"d\n\ne"': "d\n\ne", ' "f,"': "f,", '5"': '5"'}
    text, lines, expected = "k,x,y\n", [], []
    for k in range(300):
        cells = r.choice(list(spellings), 2, p=[0.3, 0.3, 0.2, 0.17, 0.01, 0.01, 0.01])
        text += r.choice(["", "\n", ",,\n"], p=[0.9, 0.05, 0.05])
        lines.append(text.count("\n") + 1)
        expected.append((str(k), *(spellings[cell] for cell in cells)))
        text += ",".join([str(k), *cells]) + "\n"
    table = read(text)
    assert (list(table.lines), list(zip(*map(table.text, range(3)), strict=True))) == (lines, expected)
    for bad, message in ("1,2,3,4\n", "has 4 cells"), ('1,"2"x,3\n', "has a stray quote"):
        with pytest.raises(ValueError, match=f"row {text.count(chr(10)) + 1} {message}"):
            read(text + bad + "1,2,3\n")


def cells_of(table):
    return [list(row) for row in zip(*map(table.text, range(len(table.columns))), strict=True)]


@pytest.mark.parametrize(
    "lines",
    [
        ["full name", "Ann Lee", "Bo Li"],
        ["day", "31 Jan 2024", "1 Feb 2024"],
        ["start date", "31 Jan 2024", "1 Feb 2024"],
        ["day", "January 31, 2024", "March 1, 2024"],
        ["name", "Lee, Ann", "Li, Bo"],
        ["address", "12 Main St, Dover", "5 Elm St, York"],
        ["tags", "a;b", "c", "d;e"],
        ["Preis", "1,5", "2,25", "3,75"],
        ["Preis in Euro", "1.234,5", "2", "-3,75 €"],
        ["Preis", "1 234,5", "12 345,25"],
        ["Preis netto", "1,5 €", "2,25 €", "3,75 €"],
        ["market share", "12 %", "7 %"],
    ],
)
@pytest.mark.parametrize("decimal", [None, ","])
def test_one_column_with_separators_in_its_cells(read, lines, decimal):
    table = read("\n".join(lines), decimal=decimal)
    assert (table.header, table.text(0)) == (lines[:1], lines[1:])


def test_the_lines_of_a_quoted_cell_tell_nothing_of_the_separator(read):
    note = "\n".join(["- growing of rice"] * 45)
    table = read("code,note,size\n" + f'A,"{note}",1\n' * 3)
    assert (table.header, table.text(1)) == (["code", "note", "size"], [note] * 3)


def test_a_comma_between_thousands_is_no_separator(read):
    assert read("people\n1,234,567\n2,250,000\n").numbers([0]).tolist() == [[1_234_567], [2_250_000]]


def test_a_decimal_comma_is_no_separator(read):
    assert read("Preis\n1,5\n2,25\n3,75").numbers([0]).tolist() == [[1.5], [2.25], [3.75]]
    assert cells_of(read("1,5\n2,25\n", decimal=",")) == [["1,5"], ["2,25"]]
    assert cells_of(read("1,5\n2,25\n")) == [["1", "5"], ["2", "25"]]
    assert cells_of(read("x,y\n1,5\n2,25\n", decimal=",")) == [["1", "5"], ["2", "25"]]
    assert read("Preis\n" + "1\n" * 100 + "2,5\n", decimal=",").text(0)[-1] == "2,5"


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("title", ["", "Report\n", "Depots, north; March 2024\n\n"])
def test_the_separator_of_random_tables(read, separator, title):
    r = np.random.default_rng(0)
    kinds = [["1,5", "22,25"], ["Lee, Ann", "Bo Li"], ["a;b", "c|d", "e"], ["2024-01-31 10:00"], ["1.5", "-3"]]
    for _ in range(25):
        columns = [r.choice(kinds[kind], 8) for kind in r.integers(len(kinds), size=r.integers(1, 4))]
        frame = pd.DataFrame({f"the {k}": cells for k, cells in enumerate([*columns, r.integers(9, size=8)])})
        table = read(title + frame.to_csv(index=False, sep=separator))
        assert cells_of(table) == frame.astype(str).to_numpy().tolist()


@pytest.mark.parametrize("text", ["1,5;2,5\n3,5;4,5\n", "1,5 2,5\n3,5 4,5\n", "Costs\n1,5\t2,5\n3,5\t4,5\n"])
def test_decimal_commas_without_a_header(read, text):
    assert read(text).numbers([0, 1]).tolist() == [[1.5, 2.5], [3.5, 4.5]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_names_the_encoding(read, monkeypatch, encoding):
    content = ("\ufeff" + CLEAN.replace(",", "\t").replace("\n", "\r\n")).encode(encoding)
    assert_clean(read(content))
    assert_clean(read(content, encoding="cp1252"))  # as for another file of the command
    assert_clean(read(gzip.compress(content), "table.txt.gz"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_clean(read_table("-"))


@pytest.mark.parametrize(
    "header",
    [
        ",Sales,,Cost,\nregion,2023,2024,2023,2024",
        ",Sales,,Cost,\nregion,Q1,Q2,Q1,Q2",
        ",Sales,Sales,Cost,Cost\nregion,1,2,1,2",
        "region,Sales,,Cost,\n,2023,2024,2023,2024",
        "region,staff,shops,Sales,\n,,,2020,2025",
        "region,2023,,2024,\n,in,out,in,out",
        ",Sales,Cost,Staff,Shops\nregion,2023,2023,2024,2024",
    ],
)
def test_a_header_of_two_rows_is_never_data(read, header):
    text = header + "\nnorth,5,6,7,8\nsouth,9,3,2,1\n"
    with pytest.raises(InputError, match=r"rows 1 and 2 look like a header of two rows.*`skip=1`"):
        read(text)
    assert read(text, skip=1, header=True).text(0) == ["north", "south"]
    assert len(read(text, skip=0, header=True)) == 3


@pytest.mark.parametrize("text", ["id,x,x\n1,2,3\n4,5,6\n7,8,9\n", "id,x,\n1,2,check\n4,5,\n7,8,\n"])
def test_a_repeated_or_missing_name_is_no_group(read, text):
    assert read(text).text(0) == ["1", "4", "7"]


RECORDS = [{"id": "007", "x": 1.5, "y": 2000}, {"y": 4.25, "id": "Zoë", "x": "-3"}]


@pytest.mark.parametrize("name", ["t.jsonl", "t.json", "t.csv", "t.jsonl.gz"])
@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(json.dumps, RECORDS)),
        json.dumps(RECORDS, indent=2),
        '[["id","x","y"],\n["007",1.5,2000],\n["Zoë",-3,4.25]]',
    ],
)
def test_json_under_any_name(read, name, text):
    content = gzip.compress(text.encode()) if name.endswith(".gz") else text
    assert_clean(read(content, name))
    assert_clean(read(content, name, separator=";"))


@pytest.mark.parametrize("text", ["[[2,3,9],\n[4,10,9],\n[9,9,4]]", "[2,3,9]\n[4,10,9]\n[9,9,4]\n"])
def test_a_json_matrix(read, text):
    assert read(text).numbers([0, 1, 2]).tolist() == [[2, 3, 9], [4, 10, 9], [9, 9, 4]]


def test_json_records_have_types_and_gaps(read):
    text = '{"n": 9007199254740993, "x": 1.234, "ok": true, "day": "2024-01-31"}\n{"n": null}\n{"x": 2}\n'
    assert to_frame(read(text, decimal=",")).native().to_pydict() == {
        "n": [2**53 + 1, None, None],
        "x": [1.234, None, 2],
        "ok": [True, None, None],
        "day": [dt.date(2024, 1, 31), None, None],
    }


@pytest.mark.parametrize(
    "text",
    [
        "[[2,3,9],\n[4,10,9],\n[9,9,4]",
        "# costs, in euros\n[[2,3,9],\n[4,10,9]]",
        "cost = array([[2,3,9],\n[4,10,9]])",
        "[[2 3 9]\n [4 10 9]]",
        "[(2,3,9),\n(4,10,9)]",
        "(2, 3, 9)\n(4, 10, 9)",
        "{{2,3,9},\n{4,10,9}}",
        pytest.param("[" + "9" * 5000 + "]", id="too many digits"),
        "[2,3,9],\n[4,10,9],\n[9,9,4]",
        "[[2,3],[4]]",
        "[[[2],[3]],[[4],[5]]]",
        "{'a': 1, 'b': 2}\n{'a': 3, 'b': 4}",
        '{"a": {"0": 1, "1": 2}}',
        '{"a": 1}\n{"a": 2',
        "[]",
    ],
)
def test_what_is_nearly_a_json_table_is_refused(read, text):
    with pytest.raises(InputError, match=r"JSON|not a table|empty"):
        read(text)


def test_names_in_brackets_are_no_json(read):
    assert read("[id],[e]\n1,2\n").header == ["[id]", "[e]"]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_missing_file_is_named(tmp_path, name):
    with pytest.raises(FileNotFoundError, match=name):
        read_table(tmp_path / name)


def test_a_message_names_an_option_as_its_caller_writes_it(read):
    with pytest.raises(InputError, match="`encoding='utf-9'` names no encoding"):
        read(CLEAN, encoding="utf-9")
    with in_command(), pytest.raises(InputError, match="--header or --no-header"):
        read("0,1,2\n5,6,7\n8,9,4\n")


def test_times_as_spark_stores_them(tmp_path):
    far = pa.array([dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1), None])
    fine = pa.array([1, -1, 1_700_000_000_123_456_789], pa.timestamp("ns"))
    stored = pa.table({"valid.to": far, "fine": fine})
    pq.write_table(stored, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert to_frame(read_table(tmp_path / "t.parquet")).native().equals(stored)


def test_row_groups_with_dictionaries_of_their_own(tmp_path):
    words = [f"w{k}" for k in range(200)]
    groups = [pa.DictionaryArray.from_arrays(np.arange(100, dtype=np.int8), words[k : k + 100]) for k in (0, 100)]
    pq.write_table(pa.table({"w": pa.chunked_array(groups)}), tmp_path / "t.parquet", row_group_size=100)
    assert to_frame(read_table(tmp_path / "t.parquet")).native()["w"].to_pylist() == words


def test_bytes_in_an_array_are_utf8(tmp_path):
    np.save(path := tmp_path / "t.npy", np.array(["Zoë".encode(), b"Al"]))
    assert read_table(path).text(0) == ["Zoë", "Al"]
    np.save(path, np.array([b"\xff"]))
    with pytest.raises(InputError, match="not UTF-8"):
        read_table(path)


def test_skipping_more_rows_than_any_file_has(read):
    with pytest.raises(InputError, match="is empty"):
        read(CLEAN, skip=2**70)


def test_a_title_with_a_comma_above_a_table_of_text(read):
    assert read("Sales, March\n\nname,kind,town\nAnn,van,York\nBo,car,Dover\n").header == ["name", "kind", "town"]


def test_damage_within_a_file(tmp_path):
    pq.write_table(pa.table({"a": [1]}, metadata={"pandas": "{"}), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read_table(tmp_path / "t.parquet")
    np.save(path := tmp_path / "t.npy", np.eye(2))
    path.write_bytes(path.read_bytes().replace(b"}", b" "))
    with pytest.raises(InputError, match="is damaged"):
        read_table(path)


def test_years_beside_several_titles_are_a_header(tmp_path):
    (tmp_path / "a.csv").write_text("country,indicator,2000,2001\nABW,urban,41625,42025\nAFG,urban,4314700,4364773\n")
    assert read_table(tmp_path / "a.csv").names == ["country", "indicator", "2000", "2001"]

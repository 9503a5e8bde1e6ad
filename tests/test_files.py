import gzip
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from monge.files import ReadOptions, check_outputs, read_table, replacing, write_csv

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


def test_workbook_with_title_text_numbers_and_sheets(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for row in ["Depots"], [], ["id", "x", "y"], ["007", 1.5, "2000"], ["Zoë", -3, 4.25]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(path)
    assert_clean(read_table(path))
    book.create_sheet("Mixed").append([1.234, "2,5"])
    book.save(path)
    with pytest.raises(ValueError, match="--sheet from: Sheet, Mixed"):
        read_table(path)
    assert read_table(path, ReadOptions(sheet="mixed", decimal=",")).numbers([0, 1]).tolist() == [[1.234, 2.5]]


def test_a_formula_that_failed_is_no_gap(tmp_path):
    book = openpyxl.Workbook()
    for row in ["a", "b"], [1, "#DIV/0!"]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(ValueError, match="row 2, column b has '#DIV/0!'"):
        read_table(tmp_path / "book.xlsx").numbers([1])


@pytest.mark.parametrize(
    ("kind", "result", "cell"), [("", "", None), ("", "0", None), ("", "2", "2"), (' t="str"', "", "")]
)
def test_a_formula_needs_a_result(tmp_path, kind, result, cell):
    book, draft, path = openpyxl.Workbook(), io.BytesIO(), tmp_path / "book.xlsx"
    book.active.append(["=1+1"])
    costs = book.create_sheet("Costs")
    for row in ["a", "b"], [1, "=A2*2"]:
        costs.append(row)
    book.save(draft)
    with zipfile.ZipFile(draft) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            saved = f'<c r="B2"{kind}><f>A2*2</f><v>{result}</v></c>'
            new.writestr(name, re.sub('<c r="B2".*?</c>', saved, old.read(name).decode()))
    if cell is None:
        with pytest.raises(ValueError, match="cell B2 has a formula that was never calculated"):
            read_table(path, ReadOptions(sheet="Costs"))
    else:
        assert read_table(path, ReadOptions(sheet="Costs")).text(1) == [cell]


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
        ("a;b\n1.234;5\n", "row 2, column a has '1.234'.*--decimal"),
        ('a,b\n"1,234",5\n', "--decimal"),
        ("a;b\n1.5;2,5\n", "row 2, column b has '2,5'.*--decimal"),
        ("a,b\n1,2\n\n3,l0\n", "row 4, column b has 'l0', which is not a number"),
        ("a,b\n$1,€2\n", "one currency"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has 3 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "row 3 has a stray quote"),
        ("taxi,205,101\nAnn,4,5\nBob,6,7\n", "--header or --no-header"),
        (",3,9\n4,10,9\n7,9,4\n", "--header or --no-header"),
        ("#DIV/0!,3,9\n4,10,9\n7,9,4\n", "--header or --no-header"),
        ("a,b\n1,\0\n", "NUL bytes"),
        ("0,1,2\n5,6,7\n8,9,4\n", "--header or --no-header"),
        (CLEAN.encode("cp1252"), "--encoding cp1252"),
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


def test_written_text_is_never_a_formula():
    file = io.StringIO()
    write_csv(file, [["=1+1", "@x", "-A1", "-5", -2.5, "007"]])
    assert file.getvalue() == "'=1+1,'@x,'-A1,-5,-2.5,007\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def test_an_input_is_not_overwritten_through_a_link(tmp_path):
    (tmp_path / "in.csv").touch()
    (tmp_path / "link.csv").symlink_to("in.csv")
    with pytest.raises(ValueError, match="is an input"):
        check_outputs([tmp_path / "link.csv"], [tmp_path / "in.csv"])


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


@pytest.mark.parametrize("lines", [["full name", "Ann Lee", "Bo Li"], ["day", "31 Jan 2024", "1 Feb 2024"]])
def test_one_column_with_spaces(read, lines):
    assert read("\n".join(lines)).text(0) == lines[1:]

import gzip
import io
import re
import struct
import zipfile
from pathlib import Path

import openpyxl
import pytest
from test_files import assert_clean, cells_of

from monge.errors import InputError
from monge.files import ReadOptions, read_table


def test_workbook_with_title_text_numbers_and_sheets(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for row in ["Depots"], [], ["id", "x", "y"], ["007", 1.5, "2000"], ["Zoë", -3, 4.25]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(path)
    assert_clean(read_table(path))
    book.create_sheet("Mixed").append([1.234, "2,5"])
    book.save(path)
    with pytest.raises(ValueError, match="`sheet` from: Sheet, Mixed"):
        read_table(path)
    assert read_table(path, ReadOptions(sheet="mixed", decimal=",")).numbers([0, 1]).tolist() == [[1.234, 2.5]]


def test_a_formula_that_failed_is_no_gap(tmp_path):
    book = openpyxl.Workbook()
    for row in ["a", "b"], [1, "#DIV/0!"]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(ValueError, match="row 2, column b has '#DIV/0!'"):
        read_table(tmp_path / "book.xlsx").numbers([1])


@pytest.mark.parametrize("on_load", ["1", "true"])
@pytest.mark.parametrize(
    ("kind", "result", "cell"), [("", "", None), ("", "0", None), ("", "2", "2"), (' t="str"', "", "")]
)
def test_a_formula_needs_a_result(tmp_path, on_load, kind, result, cell):
    book, draft, path = openpyxl.Workbook(), io.BytesIO(), tmp_path / "book.xlsx"
    book.active.append(["=1+1"])
    costs = book.create_sheet("Costs")
    for row in ["a", "b"], [1, "=A2*2"]:
        costs.append(row)
    book.save(draft)
    with zipfile.ZipFile(draft) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            saved = f'<c r="B2"{kind}><f>A2*2</f><v>{result}</v></c>'
            markup = old.read(name).decode().replace('fullCalcOnLoad="1"', f'fullCalcOnLoad="{on_load}"')
            new.writestr(name, re.sub('<c r="B2".*?</c>', saved, markup))
    if cell is None:
        with pytest.raises(ValueError, match="cell B2 has a formula that was never calculated"):
            read_table(path, ReadOptions(sheet="Costs"))
    else:
        assert read_table(path, ReadOptions(sheet="Costs")).text(1) == [cell]


def merged_sheet(tmp_path, rows, *ranges):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in ranges:
        book.active.merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    return read_table(tmp_path / "book.xlsx")


def test_a_merged_cell_fills_what_it_covers(tmp_path):
    rows = [["region", "n"], ["north", 1], [None, 2], [None, 3], ["south", 4]]
    assert merged_sheet(tmp_path, rows, "A2:A4").text(0) == ["north", "north", "north", "south"]
    assert merged_sheet(tmp_path, [["region"], ["north"]], "A2:A4").text(0) == ["north"] * 3
    rows = [["id", "x", "y"], ["a", 5], ["b", 6, 7]]
    assert cells_of(merged_sheet(tmp_path, rows, "B2:C2")) == [["a", "5", "5"], ["b", "6", "7"]]


def test_cells_merged_for_their_looks_add_nothing(tmp_path):
    rows = [["Depots"], ["id", "x", "y"], [], ["007", 1.5, 2000], ["Zoë", -3, 4.25]]
    assert_clean(merged_sheet(tmp_path, rows, "A1:D1", "A2:A3", "B2:B3", "C2:C3", "C4:D4"))
    rows = [["id", "kind", "n"], ["a", "van", 1], ["b", "car", 2], ["Total", None, 3]]
    assert merged_sheet(tmp_path, rows, "A4:B4").text(0) == ["a", "b"]


def test_a_merged_header_of_two_rows(tmp_path):
    rows = [["region", "Sales", None, "Cost"], [None, 2023, 2024, 2023, 2024], ["north", 1, 2, 3, 4]]
    with pytest.raises(InputError, match="a header of two rows"):
        merged_sheet(tmp_path, rows, "A1:A2", "B1:C1", "D1:E1")


def zipped(path, parts):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def ods(tmp_path, *rows):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    content = (
        f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="S">{table}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped(tmp_path / "book.ods", {"mimetype": kind, "META-INF/manifest.xml": "<m/>", "content.xml": content})


def ods_cell(text, attributes=""):
    return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'


def test_merged_cells_in_ods(tmp_path):
    header = '<table:table-cell table:number-columns-repeated="2"/>' + ods_cell("region") + ods_cell("n")
    margin = "<table:table-cell/>" * 2
    north = ods_cell("north", 'table:number-rows-spanned="2"')
    path = ods(tmp_path, header, margin + north + ods_cell(1), margin + "<table:covered-table-cell/>" + ods_cell(2))
    assert cells_of(read_table(path)) == [["north", "1"], ["north", "2"]]


def test_a_formula_in_ods_needs_a_result(tmp_path):
    header = ods_cell("a") + ods_cell("b")
    formula = ods_cell(1) + '<table:table-cell table:formula="of:=[.A2]*2"'
    assert read_table(ods(tmp_path, header, formula + ' office:value-type="float" office:value="0"/>')).text(1) == ["0"]
    assert read_table(ods(tmp_path, header, formula + "><text:p/></table:table-cell>")).text(1) == [""]
    with pytest.raises(InputError, match="cell B2 has a formula that was never calculated"):
        read_table(ods(tmp_path, header, formula + "/>"))


def xlsb(tmp_path, result, calculates_on_load):
    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128]) + bytes([len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    book = record(131) + record(143) + record(156, bytes(8) + wide("rId1") + wide("S")) + record(144)
    book += record(157, bytes(24) + struct.pack("<H", calculates_on_load)) + record(132)
    sheet = record(129) + record(148, struct.pack("<4I", 1, 1, 0, 1)) + record(145) + record(0, struct.pack("<I13x", 1))
    sheet += record(5, struct.pack("<IId", 0, 0, 1.5)) + record(9, struct.pack("<IIdHIBH4x", 1, 0, result, 0, 3, 30, 2))
    links = '<Relationships><Relationship Id="rId1" Type="worksheet" Target="worksheets/sheet1.bin"/></Relationships>'
    package = (
        '<Relationships><Relationship Id="rId1" Target="xl/workbook.bin" '
        'Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/></Relationships>'
    )
    parts = {"xl/workbook.bin": book, "xl/worksheets/sheet1.bin": sheet + record(146) + record(130)}
    return zipped(tmp_path / "book.xlsb", {**parts, "xl/_rels/workbook.bin.rels": links, "_rels/.rels": package})


def test_a_formula_in_xlsb_needs_a_result(tmp_path):
    assert read_table(xlsb(tmp_path, 2, calculates_on_load=True)).text(1) == ["2"]
    assert read_table(xlsb(tmp_path, 0, calculates_on_load=False)).text(1) == ["0"]
    with pytest.raises(InputError, match="cell B2 has a formula that was never calculated"):
        read_table(xlsb(tmp_path, 0, calculates_on_load=True))


def test_merged_cells_and_formulas_in_xls(tmp_path):
    """xlwt wrote the file, with north merged over A2:A4 of one sheet and =A2*2 in B2 of the other."""
    path = tmp_path / "book.xls"
    content = gzip.decompress((Path(__file__).parent / "workbooks" / "book.xls.gz").read_bytes())
    path.write_bytes(content)
    assert read_table(path, ReadOptions(sheet="Merged")).text(0) == ["north"] * 3
    with pytest.raises(InputError, match="cell B2 has a formula that was never calculated"):
        read_table(path, ReadOptions(sheet="Formula"))
    path.write_bytes(content.replace(b"\x03\0\0\0\0\0\xff\xff", struct.pack("<d", 2)))
    assert read_table(path, ReadOptions(sheet="Formula")).text(1) == ["2"]

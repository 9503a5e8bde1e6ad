"""What the workbook library does not tell: formulas that were never calculated, and the merged cells of an .ods file.

Programs that write a formula without calculating it store nothing or 0 as its result. Cells are (row, column), from 0.
"""

import io
import re
import struct
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

Cell = tuple[int, int]

_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_XLSB_ROW, _XLSB_NUMBER_FORMULA, _XLSB_SHEET, _XLSB_CALCULATION = 0, 9, 156, 157  # types of record in [MS-XLSB]
_XLS_SHEET_START = re.compile(rb"\x09\x08\x10\x00\x00\x06\x10\x00")  # the record BOF in [MS-XLS]
_XLS_FORMULA = re.compile(rb"\x06\x00(?=(..)(...\x00)..(.{8})(.).{5}(..))", re.DOTALL)
_XLS_FORMULA_HEAD = 22
_XLS_BLANK = b"\x03\0\0\0\0\0\xff\xff"
_XLS_CALCULATE_ON_LOAD = 2


def is_ods(content: bytes) -> bool:
    return "content.xml" in _parts(content)


def uncalculated_cells(content: bytes, sheet: str, position: int) -> Iterator[str]:
    """The addresses of formulas without a result, in the worksheet of this name and position."""
    parts = _parts(content)
    if "xl/workbook.xml" in parts:
        return _uncalculated_in_xlsx(ZipFile(io.BytesIO(content)), sheet)
    if "xl/workbook.bin" in parts:
        return map(_address, _uncalculated_in_xlsb(ZipFile(io.BytesIO(content)), sheet))
    return map(_address, _uncalculated_in_ods(content, sheet) if parts else _uncalculated_in_xls(content, position))


def merged_in_ods(content: bytes, sheet: str) -> Iterator[tuple[Cell, Cell]]:
    """The first and the last cell of each merged range."""
    for (row, column), cell in _ods_cells(content, sheet, b'-spanned="'):
        height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
        if height * width > 1:
            yield (row, column), (row + height - 1, column + width - 1)


def _parts(content: bytes) -> list[str]:
    return ZipFile(io.BytesIO(content)).namelist() if content.startswith(b"PK") else []


def _address(cell: Cell) -> str:
    row, column = cell
    letters = ""
    while column >= 0:
        letters = chr(ord("A") + column % 26) + letters
        column = column // 26 - 1
    return f"{letters}{row + 1}"


def _linked_part(archive: ZipFile, workbook: str, link_id: str) -> bytes:
    links = ElementTree.fromstring(archive.read(f"xl/_rels/{workbook}.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
    return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _uncalculated_in_xlsx(archive: ZipFile, sheet: str) -> Iterator[str]:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    entry = next(entry for entry in book.iterfind(".//{*}sheet") if entry.get("name") == sheet)
    markup = _linked_part(archive, "workbook.xml", next(value for key, value in entry.items() if key.endswith("}id")))
    if not re.search(rb"[<:]f[\s>]", markup):
        return
    page = ElementTree.fromstring(markup)
    settings = [*book.iterfind("{*}calcPr"), *page.iterfind("{*}sheetCalcPr")]
    calculates_on_load = any(setting.get("fullCalcOnLoad") in ("1", "true") for setting in settings)
    placeholders = ("", "0", "0.0") if calculates_on_load else ("",)
    for cell in page.iterfind(".//{*}c[{*}f]"):
        is_text = cell.get("t") in ("str", "inlineStr") and len(cell) > 1  # may be blank, as =IF(A1, 5, "") is
        if not is_text and cell.findtext("{*}v", "") in placeholders:
            yield cell.get("r", "?")


def _uncalculated_in_xlsb(archive: ZipFile, sheet: str) -> Iterator[Cell]:
    book = list(_xlsb_records(archive.read("xl/workbook.bin")))
    if not any(kind == _XLSB_CALCULATION and record[24] & 1 for kind, record in book):  # fFullCalcOnLoad
        return
    for entry in (record for kind, record in book if kind == _XLSB_SHEET):
        link_end = 12 + 2 * int.from_bytes(entry[8:12], "little")
        if entry[link_end + 4 :].decode("utf-16-le") != sheet:
            continue
        row = 0
        for kind, record in _xlsb_records(
            _linked_part(archive, "workbook.bin", entry[12:link_end].decode("utf-16-le"))
        ):
            if kind == _XLSB_ROW:
                row = int.from_bytes(record[:4], "little")
            elif kind == _XLSB_NUMBER_FORMULA and not any(record[8:16]):
                yield row, int.from_bytes(record[:4], "little")


def _xlsb_records(part: bytes) -> Iterator[tuple[int, bytes]]:
    """Each record starts with its type and its length, in bytes of seven bits."""
    stream = io.BytesIO(part)

    def number() -> int:
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte - 128 + 128 * number()

    while stream.tell() < len(part):
        yield number(), stream.read(number())


def _uncalculated_in_xls(content: bytes, position: int) -> Iterator[Cell]:
    """A blank result may be true, so it counts only in a sheet where no formula has another.

    The records are found by their form, which spares us the container around them.
    """
    for sheet in _XLS_SHEET_START.split(content)[position + 1 : position + 2]:
        formulas = [
            (
                struct.unpack("<HH", cell),
                result == _XLS_BLANK or (not any(result) and ord(flags) & _XLS_CALCULATE_ON_LOAD),
            )
            for length, cell, result, flags, code_length in _XLS_FORMULA.findall(sheet)
            if int.from_bytes(length, "little") == _XLS_FORMULA_HEAD + int.from_bytes(code_length, "little")
        ]
        if all(is_placeholder for _, is_placeholder in formulas):
            yield from (cell for cell, _ in formulas)


def _uncalculated_in_ods(content: bytes, sheet: str) -> Iterator[Cell]:
    for place, cell in _ods_cells(content, sheet, b':formula="'):
        has_result = len(cell) > 0 or any(key.endswith("value") for key in cell.attrib)
        if cell.get(f"{_ODS_TABLE}formula") and not has_result:
            yield place


def _ods_cells(content: bytes, sheet: str, wanted: bytes) -> Iterator[tuple[Cell, ElementTree.Element]]:
    """The sheet's cells, unless the markup nowhere has what is wanted."""
    markup = ZipFile(io.BytesIO(content)).read("content.xml")
    if wanted not in markup:
        return
    tables = ElementTree.fromstring(markup).iter(f"{_ODS_TABLE}table")
    table = next(table for table in tables if table.get(f"{_ODS_TABLE}name") == sheet)
    row = 0
    for cells in table.iter(f"{_ODS_TABLE}table-row"):
        column = 0
        for cell in cells:
            yield (row, column), cell
            column += _count(cell, "columns-repeated")
        row += _count(cells, "rows-repeated")


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_ODS_TABLE}number-{what}", 1))

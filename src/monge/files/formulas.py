"""Finding formulas that were never calculated, which the workbook library cannot tell from empty cells."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree


def uncalculated_cell(path: Path, sheet: str) -> str | None:
    """The address of the first formula without a result in this sheet of an .xlsx or .xlsm file."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return None
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = next(entry for entry in book.iterfind(".//{*}sheet") if entry.get("name") == sheet)
        link_id = next(value for key, value in entry.items() if key.endswith("}id"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
        page = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    if not re.search(rb"[<:]f[\s>]", page):
        return None
    # XlsxWriter stores 0 for every result, and asks Excel to calculate on opening.
    placeholders = ("", "0") if book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None else ("",)
    for cell in ElementTree.fromstring(page).iterfind(".//{*}c"):
        is_formula = cell.find("{*}f") is not None
        may_be_blank = cell.get("t") in ("str", "inlineStr")  # as is the result of =IF(A1, 5, "")
        if is_formula and not may_be_blank and cell.findtext("{*}v", "") in placeholders:
            return cell.get("r", "?")
    return None

"""A sheet of a workbook as a page of text cells."""

from itertools import product

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from monge.errors import InputError
from monge.files.options import ReadOptions
from monge.files.page import Page, Row, spell
from monge.files.workbook_markup import Cell, is_ods, merged_in_ods, uncalculated_cells


def sheet_page(content: bytes, book: CalamineWorkbook, sheet: CalamineSheet, source: str, options: ReadOptions) -> Page:
    worksheets = [entry.name for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    position = worksheets.index(sheet.name) if sheet.name in worksheets else len(worksheets)
    if address := next(uncalculated_cells(content, sheet.name, position), None):
        raise InputError(
            f"{source}, cell {address} has a formula that was never calculated. "
            "Recalculate the file in Excel or LibreOffice, and save it as .xlsx."
        )

    def written(cell: object) -> str:
        if isinstance(cell, float):  # as all of a sheet's numbers are
            return spell(cell, options.decimal).removesuffix(".0").removesuffix(",0")
        return cell.value if isinstance(cell, CellError) else str(cell)

    grid = [list(map(written, cells)) for cells in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    _fill_merged(grid, list(merged_in_ods(content, sheet.name)) if is_ods(content) else sheet.merged_cell_ranges)
    return Page.of_rows([Row(line, cells) for line, cells in enumerate(grid, 1) if line > (options.skip or 0)])


def _fill_merged(grid: list[list[str]], merged: list[tuple[Cell, Cell]]) -> None:
    """Give a merged cell's value to the cells that it covers, unless it is a title or only makes room."""
    if not merged:
        return
    used_columns = {column for column, cells in enumerate(zip(*grid, strict=True)) if any(cells)}
    filled = {row: sum(map(bool, cells)) for row, cells in enumerate(grid) if any(cells)}
    for (top, left), (bottom, right) in merged:
        is_title = right > left and filled.get(top) == 1
        if top not in filled or left not in used_columns or is_title:
            continue
        if len(used_columns) == 1:  # the rows of a lone column have no other cell to show that they are rows
            grid += [[""] * len(grid[0]) for _ in range(len(grid), bottom + 1)]
        rows = [row for row in range(top, bottom + 1) if row in filled or len(used_columns) == 1]
        for row, column in product(rows, used_columns.intersection(range(left, right + 1))):
            grid[row][column] = grid[top][left]

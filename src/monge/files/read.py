"""One reader for every file format. Each format's library loads only when a file needs it."""

import gzip
import io
import sys
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from monge.errors import InputError
from monge.files.formulas import uncalculated_cell
from monge.files.options import ReadOptions
from monge.files.table import ArrowColumns, Table
from monge.table.numbers import TEXT


def read_table(path: str | Path, options: ReadOptions | None = None) -> Table:
    """Read delimited text (also gzipped, or `-` for standard input), a workbook, Parquet, or a NumPy array.

    Raises:
        OSError: The file cannot be opened.
        ValueError: The file is damaged, holds no table, or is ambiguous; the message names the option to give.
    """
    path = Path(path)
    reader = _READERS.get(path.suffix.lower(), _read_text)
    table = reader(path, options or ReadOptions())
    if not len(table) or not table.columns:
        raise InputError(f"{path} is empty. Give a file that holds a table.")
    return table


def _damaged(path: Path, kind: str, error: Exception) -> InputError:
    return InputError(f"{path} cannot be read as {kind} ({error}). Save it again, or correct its extension.")


def _choose_sheet(path: Path, sheets: list[str], wanted: str | None) -> str:
    if not sheets:
        raise InputError(f"{path} is empty. Give a file that holds a table.")
    if wanted is None and len(sheets) == 1:
        return sheets[0]
    for sheet in sorted(sheets, key=lambda name: name != wanted):
        if wanted is not None and sheet.casefold() == wanted.casefold():
            return sheet
    problem = "holds several tables" if wanted is None else f"has no table named {wanted!r}"
    raise InputError(f"{path} {problem}. Choose with --sheet from: {', '.join(sheets)}.")


def _read_text(path: Path, options: ReadOptions) -> Table:
    from monge.files.delimited import split_text
    from monge.files.layout import find_table

    source = "standard input" if str(path) == "-" else str(path)
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            text = io.TextIOWrapper(
                gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file, options.encoding
            )
            stack.callback(text.detach)  # or it would close standard input
            page, separator = split_text(text, source, options.separator, options.skip or 0)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise _damaged(path, "gzip", error) from error
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{source} is not {options.encoding} text. Save it as UTF-8, or name its encoding, "
            "such as --encoding cp1252 (Excel's CSV) or --encoding utf-16 (Excel's Unicode text)."
        ) from error
    # Semicolons and tabs are what spreadsheets write where 1.234 is over a thousand.
    return find_table(page, source, options, None if separator in ";\t" else ".")


def _read_workbook(path: Path, options: ReadOptions) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    from monge.files.layout import find_table
    from monge.files.page import Page, Row

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        pages = {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if options.sheet or sheet.visible == SheetVisibleEnum.Visible
        }
    except CalamineError as error:
        raise _damaged(path, "a workbook", error) from error
    name = _choose_sheet(path, [name for name, page in pages.items() if page.height], options.sheet)
    if address := uncalculated_cell(path, name):
        raise InputError(
            f"{path}, cell {address} has a formula that was never calculated. "
            "Recalculate and save the file in Excel or LibreOffice."
        )

    def spell(cell: object) -> str:
        if isinstance(cell, CellError):
            return cell.value
        if not isinstance(cell, float):
            return str(cell)
        return repr(cell).removesuffix(".0").replace(".", options.decimal or ".")

    page: Sequence[Sequence[object]] = pages[name].to_python(skip_empty_area=False, preserve_errors=True)
    rows = [Row(line, list(map(spell, cells))) for line, cells in enumerate(page, 1) if line > (options.skip or 0)]
    return find_table(Page.of_rows(rows), f"{path} ({name})" if options.sheet else str(path), options, ".")


def _read_parquet(path: Path, options: ReadOptions) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            stored = pq.ParquetFile(file).read()
    except pa.ArrowException as error:
        raise _damaged(path, "Parquet", error) from error

    # pandas stores its index last, but the index names the rows.
    index = (stored.schema.pandas_metadata or {}).get("index_columns", [])
    names = stored.column_names
    order = sorted(range(len(names)), key=lambda k: names[k] not in index)
    header = ["" if names[k].startswith("__index_level_") else names[k] for k in order]
    columns = ArrowColumns([stored.column(k) for k in order], typed=True)
    row_names = True if names and names[order[0]] in index else None
    return Table(str(path), header, columns, range(1, stored.num_rows + 1), options, row_names=row_names)


def _read_numpy(path: Path, options: ReadOptions) -> Table:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or holds Python objects. Save an array of numbers in it.") from error
    array = np.asarray(arrays[""] if "" in arrays else arrays[_choose_sheet(path, list(arrays), options.sheet)])
    header = list(array.dtype.names) if array.dtype.names else None
    if array.ndim not in (1, 2):
        raise InputError(f"{path} holds an array of shape {array.shape}. A table needs one or two dimensions.")
    columns = [array[name] for name in header] if header else list(np.atleast_2d(array.T))
    if any(column.ndim != 1 or column.dtype.kind not in "biufUSM" for column in columns):
        raise InputError(f"{path} holds values of type {array.dtype}. Save real numbers or text in it.")
    columns = [column.astype(np.uint8) if column.dtype.kind == "b" else column for column in columns]
    columns = [column if column.dtype.kind in "iuf" else column.astype(str).astype(TEXT) for column in columns]
    return Table(str(path), header, columns, range(1, len(array) + 1), options, row_names=None if header else False)


_READERS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _read_workbook),
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".npy", ".npz"], _read_numpy),
}

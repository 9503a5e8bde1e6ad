"""Writing typed tables a chunk at a time, as delimited text or Parquet."""

import gzip
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.errors import InputError
from monge.files.write import check_ending, naming_errors, replacing
from monge.table.arrow import as_values, to_arrow
from monge.table.column import Column, spell_offset
from monge.table.frame import Frame
from monge.table.numbers import is_number

_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
_PARQUET = ".parquet", ".pq"
_FORMULA_STARTS = "=", "+", "-", "@"
_NEEDS_QUOTES = re.compile(r'[",;|\t\n]')
_NEEDS_QUOTES_ALONE = re.compile(r'[",;|\t\n ]')  # a reader may split a lone column at its spaces
_CELLS_AT_ONCE = 1_000_000
_FEWEST_ROWS_AT_ONCE = 2000


def check_format(path: Path) -> None:
    """Raise, before any work is done, if `write_frames` has no format for this name."""
    if _separator(path) is None and path.suffix.lower() not in _PARQUET:
        check_ending(path, [".csv", ".csv.gz", ".tsv", ".parquet"])


def write_frames(frames: Iterable[Frame], path: str | Path) -> None:
    """Write chunks with the same columns as one table, whole or not at all. `-` is CSV on standard output."""
    path = Path(path)
    check_format(path)
    rest = iter(frames)
    first = next(rest, None)
    if first is None or not first.columns:
        raise InputError(f"There are no columns to write to {path}.")
    frames = chain([first], rest)
    text = map(str.encode, _delimited(first.names, frames, _separator(path) or ","))
    if str(path) == "-":
        with naming_errors("standard output"):
            sys.stdout.flush()
            if hasattr(sys.stdout, "buffer"):
                sys.stdout.buffer.writelines(text)
            else:  # as in a notebook
                sys.stdout.writelines(map(bytes.decode, text))
            sys.stdout.flush()
        return
    with replacing(path) as scratch, scratch.open("wb") as file:
        if path.suffix.lower() in _PARQUET:
            _write_parquet(first, frames, file)
        elif path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
                packed.writelines(text)
        else:
            file.writelines(text)


def _separator(path: Path) -> str | None:
    return _SEPARATORS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def _write_parquet(first: Frame, frames: Iterable[Frame], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    # Parquet has one zone for a column, so only text keeps each time's own offset.
    spelled = {column.name for column in first if column.offsets is not None and not column.storage.spelling}

    def arrow_table(frame: Frame) -> pa.Table:
        return pa.table(
            {cells.name: _local_times(cells) if cells.name in spelled else to_arrow(cells) for cells in frame}
        )

    with pq.ParquetWriter(file, arrow_table(first.take(slice(0))).schema) as writer:
        for frame in frames:
            writer.write_table(arrow_table(frame).cast(writer.schema))


def _delimited(names: list[str], frames: Iterable[Frame], separator: str) -> Iterator[str]:
    needs_quotes = _NEEDS_QUOTES if len(names) > 1 else _NEEDS_QUOTES_ALONE
    yield separator.join(_quoted(name, needs_quotes) for name in names) + "\n"
    step = max(_CELLS_AT_ONCE // len(names), _FEWEST_ROWS_AT_ONCE)
    for frame in frames:
        for start in range(0, len(frame), step):
            columns = [as_values(frame[name]).take(slice(start, start + step)) for name in names]
            cells = [_spelled(column, needs_quotes) for column in columns]
            empty = np.all([column.gaps for column in columns], axis=0)
            cells[0] = pc.if_else(empty, "NA", cells[0])  # readers skip an empty row
            lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
            yield "\n".join(lines.to_pylist()) + "\n"


def _quoted(text: str, needs_quotes: re.Pattern[str]) -> str:
    """A cell of delimited text, with an apostrophe before it if a spreadsheet would run it as a formula."""
    text = text.replace("\r", "\n")
    if text.lstrip().startswith(_FORMULA_STARTS) and not is_number(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if needs_quotes.search(text) else text


def _spelled(column: Column, needs_quotes: re.Pattern[str]) -> pa.Array:
    """The cells as text, with nulls for gaps."""
    if column.kind in ("text", "boolean"):
        words = [_quoted(str(cell), needs_quotes) for cell in column.distinct.cells()]
        return pa.array(words, pa.string()).take(pa.array(column.codes, mask=column.gaps))
    if column.kind == "duration":
        cells = _clock(column)
    else:
        cells = to_arrow(column).cast(pa.string()) if column.offsets is None else _local_times(column)
    if column.kind == "float" and not column.storage.decimal:  # 2.0 must not come back as an integer
        cells = pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(cells, "-")), _joined(cells, ".0"), cells)
    elif column.kind in ("time", "duration") and np.datetime_data(column.values.dtype)[0] in ("ms", "us", "ns"):
        cells = pc.replace_substring_regex(cells, r"\.0+($|[Z+-])", r"\1")
    return pc.if_else(column.gaps, pa.scalar(None, cells.type), cells)


def _local_times(column: Column) -> pa.Array:
    """Each time as its own clocks show it, and their offset."""
    offsets = np.trunc(column.utc_offsets / 60).astype(np.int64) * 60  # ISO 8601 has no seconds in an offset
    local = pa.array(column.values + offsets.astype("m8[s]"), mask=column.gaps).cast(pa.string())
    distinct, codes = np.unique(offsets, return_inverse=True)
    return _joined(local, pa.array(map(spell_offset, distinct.tolist()), pa.string()).take(codes))


def _clock(column: Column) -> pa.Array:
    """Durations as hours, minutes and seconds, such as 05:30:00 or -26:00:00.5."""
    values = np.where(column.gaps, np.zeros(1, "m8[s]"), column.values)
    hours, rest = np.divmod(np.abs(values), np.timedelta64(1, "h"))
    after_hours = pc.utf8_slice_codeunits(pa.array(np.datetime64(0, "s") + rest).cast(pa.string()), 13)
    signs = pc.if_else(values.view(np.int64) < 0, "-", "")
    return _joined(signs, pc.ascii_lpad(pa.array(hours).cast(pa.string()), 2, "0"), after_hours)


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")

"""Writing typed tables a chunk at a time, as delimited text or Parquet."""

import gzip
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.errors import InputError
from monge.files.write import as_text, replacing
from monge.table.arrow import to_arrow
from monge.table.column import Column
from monge.table.frame import Frame

_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
_PARQUET = ".parquet", ".pq"
_NEEDS_QUOTES = re.compile(r'[",;|\t\n]')
_CELLS_AT_ONCE = 1_000_000


def check_format(path: Path) -> None:
    """Raise, before any work is done, if `write_frames` has no format for this name."""
    if path.suffix.lower() not in _PARQUET and _separator(path) is None:
        raise InputError(f"{path} names no format that can be written. End it in .csv, .csv.gz, .tsv or .parquet.")


def write_frames(frames: Iterable[Frame], path: Path) -> None:
    """Write chunks with the same columns as one table, whole or not at all. `-` is CSV on standard output."""
    check_format(path)
    rest = iter(frames)
    first = next(rest, None)
    if first is None or not first.columns:
        raise InputError(f"There are no columns to write to {path}.")
    frames = chain([first], rest)
    if str(path) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.writelines(_delimited(first.names, frames, ","))
        return
    with replacing(path) as scratch, scratch.open("wb") as file:
        separator = _separator(path)
        if separator is None:
            import pyarrow.parquet as pq

            with pq.ParquetWriter(file, _arrow_table(first.take(slice(0))).schema) as writer:
                for frame in frames:
                    writer.write_table(_arrow_table(frame).cast(writer.schema))
        elif path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
                packed.writelines(_delimited(first.names, frames, separator))
        else:
            file.writelines(_delimited(first.names, frames, separator))


def _separator(path: Path) -> str | None:
    return _SEPARATORS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def _arrow_table(frame: Frame) -> pa.Table:
    return pa.table({column.name: to_arrow(column) for column in frame})


def _delimited(names: list[str], frames: Iterable[Frame], separator: str) -> Iterator[bytes]:
    yield (separator.join(map(_quoted, names)) + "\n").encode()
    step = max(_CELLS_AT_ONCE // len(names), 2000)
    for frame in frames:
        for start in range(0, len(frame), step):
            columns = [frame[name].take(slice(start, start + step)) for name in names]
            cells = [_spelled(column).cast(pa.string()) for column in columns]
            empty = np.all([column.gaps for column in columns], axis=0)
            cells[0] = pc.if_else(empty, "NA", cells[0])  # readers skip an empty row
            lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
            yield ("\n".join(lines.to_pylist()) + "\n").encode()


def _quoted(text: str) -> str:
    text = as_text(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _spelled(column: Column) -> pa.Array:
    """The cells as text, with nulls for gaps."""
    if column.kind in ("text", "boolean"):
        words = [_quoted(str(cell)) for cell in column.distinct.cells()]
        return pa.array(words, pa.string()).take(pa.array(column.codes, mask=column.gaps))
    cells = _clock(column) if column.kind == "duration" else to_arrow(column).cast(pa.string())
    if column.kind == "float" and not column.storage.decimal:  # 2.0 must not come back as an integer
        cells = pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(cells, "-")), _joined(cells, ".0"), cells)
    elif column.kind in ("time", "duration") and np.datetime_data(column.values.dtype)[0] in ("ms", "us", "ns"):
        cells = pc.replace_substring_regex(cells, r"\.0+($|[Z+-])", r"\1")
    return pc.if_else(column.gaps, pa.scalar(None, cells.type), cells)


def _clock(column: Column) -> pa.Array:
    """Durations as hours, minutes and seconds, such as 05:30:00 or -26:00:00.5."""
    values = np.where(column.gaps, np.zeros(1, "m8[s]"), column.values)
    hours, rest = np.divmod(np.abs(values), np.timedelta64(1, "h"))
    after_hours = pc.utf8_slice_codeunits(pa.array(np.datetime64(0, "s") + rest).cast(pa.string()), 13)
    signs = pc.if_else(values.view(np.int64) < 0, "-", "")
    return _joined(signs, pc.ascii_lpad(pa.array(hours).cast(pa.string()), 2, "0"), after_hours)


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")

"""The way in for every public function: tables from files or from memory, read alike."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from monge.errors import InputError
from monge.files.options import Reading, ReadOptions, options_in_memory, read_options
from monge.files.read import read_table
from monge.files.table import Table
from monge.table.column_types import Like, type_tables
from monge.table.frame import Frame, as_stored, column_names
from monge.table.names import find_columns, fold
from monge.table.numbers import SAMPLE_ROWS, could_be_ids
from monge.table.parsing import Conventions
from monge.table.untyped import Source


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def read_frames(
    sources: Sequence[Any],
    names: Sequence[str],
    reading: Reading,
    *,
    like: Like | None = None,
    ignore: str | Sequence[str] = (),
) -> list[Frame]:
    """A frame for each path, `Table` or table in memory, with what the reader has to say of it in its `notes`.

    Args:
        names: What messages call each table in memory.
        reading: The user's options for reading.
        like: The kinds that columns of these names are to have, or columns to take the kind and spelling from.
        ignore: Columns that are not read at all. One of the tables must have each.
    """
    paths = sum(map(is_path, sources))
    options = options_in_memory(reading, has_files=paths > 0)
    for_files = iter(read_options(reading, paths))
    tables = [read_table(source, next(for_files)) if is_path(source) else source for source in sources]
    named = list(zip(tables, names, strict=False))
    headers = [table.names if isinstance(table, Table) else column_names(table, name) for table, name in named]
    known = list(dict.fromkeys(chain(*headers)))
    files = [table for table in tables if isinstance(table, Table)]
    owner = files[0].source if files else "The table"
    ignored = set(find_columns(known, ignore, owner))
    wanted = chain(options.as_text, *(file.options.as_text for file in files))
    as_text = find_columns(known, [_named(files, name) for name in wanted], owner)
    opened = [
        _from_file(table, ignored) if isinstance(table, Table) else _from_memory(table, name, options, ignored)
        for table, name in named
    ]
    typed = zip(opened, type_tables([source for _, source in opened], like, as_text), strict=True)
    return [replace(frame, columns=columns, notes=source.notes) for (frame, source), columns in typed]


def _named(files: list[Table], column: str) -> str:
    """A file's columns also go by their positions."""
    is_position = column.isdecimal() and not any(column in file.names for file in files)
    return files[0].name(files[0].find(column)) if files and is_position else column


def _from_memory(table: Any, name: str, options: ReadOptions, ignore: Collection[str]) -> tuple[Frame, Source]:
    frame = as_stored(table, name, ignore)
    columns = {column.name: column for column in frame}
    conventions = Conventions(options.decimal, options.dates, options.first_year, options.gaps)
    return frame, Source(name, columns, conventions, is_typed=isinstance(table, Frame), notes=[*frame.notes])


def _from_file(table: Table, ignore: Collection[str]) -> tuple[Frame, Source]:
    """A frame of the rows, and the columns of data. What the user should know of them joins the table's notes."""
    counts = Counter(name for name in table.names if name not in ignore)
    for name in (name for name, count in counts.items() if count > 1):
        listed = " and ".join(str(k) for k, own in enumerate(table.names, 1) if own == name)
        raise InputError(
            f"{table.source} has {counts[name]} columns named {name!r}, at positions {listed}. Rename them."
        )
    first = int(_starts_with_row_numbers(table))
    positions = {name: k for k, name in enumerate(table.names) if k >= first and name not in ignore}
    options = table.options
    source = Source(
        table.source,
        columns={name: table.stored(k) for name, k in positions.items()},
        conventions=Conventions(options.decimal, options.dates, options.first_year, options.gaps, table.usual_decimal),
        place=lambda name, row: table.place(row, positions[name]),
        notes=table.notes,
    )
    if first:
        source.note("left out the first column, which only numbers the rows.")
    if short := table.short_lines:
        source.note(f"rows that end early, with gaps for the rest: {len(short)}, from row {short[0]}.")
    return Frame([], len(table), index=np.fromiter(table.lines, np.int64)), source


def _starts_with_row_numbers(table: Table) -> bool:
    """pandas and R save their index as a column without a name."""
    untitled = table.header is not None and len(table.header) > 1 and fold(table.header[0]) in ("", "unnamed: 0")
    return untitled and could_be_ids(table.text(0, SAMPLE_ROWS))

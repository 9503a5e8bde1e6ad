"""The tables of files with each column in its own type."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from monge.errors import InputError
from monge.files.table import Table
from monge.table.column_types import Like, type_tables
from monge.table.frame import Frame
from monge.table.names import find_columns, fold
from monge.table.numbers import SAMPLE_ROWS, could_be_ids
from monge.table.parsing import Conventions
from monge.table.untyped import Source


def to_frame(table: Table, like: Frame | Like | None = None) -> Frame:
    """Type every column. Rows are named by their lines in the file.

    Args:
        table: What `read_table` gave.
        like: A table whose types the columns of the same names are to have, or those types by name.

    Raises:
        ValueError: Columns share a name, or a cell is ambiguous or does not fit its column.
    """
    return to_frames([table], like)[0]


def to_frames(tables: Sequence[Table], like: Frame | Like | None = None) -> list[Frame]:
    """As `to_frame`, with one type for the columns of one name: that of the first table that fills it."""
    names = dict.fromkeys(name for table in tables for name in table.names)
    as_text = {name for table in tables for name in find_columns(names, table.options.as_text, tables[0].source)}
    sources = [as_source(table) for table in tables]
    typed = type_tables(sources, {column.name: column for column in like} if isinstance(like, Frame) else like, as_text)
    return [replace(empty_frame(table), columns=columns) for table, columns in zip(tables, typed, strict=True)]


def empty_frame(table: Table) -> Frame:
    """A table's rows and notes, without its columns."""
    return Frame([], len(table), index=np.fromiter(table.lines, np.int64), notes=table.notes)


def as_source(table: Table, ignore: Collection[str] = ()) -> Source:
    """The columns of data. What the user should know of them joins the table's notes."""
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
    return source


def _starts_with_row_numbers(table: Table) -> bool:
    """pandas and R save their index as a column without a name."""
    untitled = table.header is not None and len(table.header) > 1 and fold(table.header[0]) in ("", "unnamed: 0")
    return untitled and could_be_ids(table.text(0, SAMPLE_ROWS))

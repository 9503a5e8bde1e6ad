"""The way in for every public function: tables from files or from memory, read alike."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from monge.files.frames import as_source, empty_frame
from monge.files.options import Reading, options_in_memory, read_options
from monge.files.read import read_table
from monge.table.column_types import Like, type_tables
from monge.table.frame import Frame, as_stored, column_names
from monge.table.names import find_columns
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
    """A frame for each path or table in memory, with what the reader has to say of it in its `notes`.

    Args:
        names: What messages call each table in memory.
        reading: The user's options for reading.
        like: The kinds that columns of these names are to have, or columns to take the kind and spelling from.
        ignore: Columns that are not read at all. One of the tables must have each.
    """
    paths = {place: source for place, source in enumerate(sources) if is_path(source)}
    options = options_in_memory(reading, has_files=bool(paths))
    tables = dict(zip(paths, map(read_table, paths.values(), read_options(reading, len(paths))), strict=True))
    known: dict[str, None] = {}
    for place, source in enumerate(sources):
        known |= dict.fromkeys(tables[place].names if place in tables else column_names(source, names[place]))
    owner = tables[0].source if 0 in tables else "The table"
    ignored = set(find_columns(known, ignore, owner))
    as_text = find_columns(known, options.as_text, owner)

    frames = []
    untyped = []
    for place, source in enumerate(sources):
        if place in tables:
            frames.append(empty_frame(tables[place]))
            untyped.append(as_source(tables[place], ignored))
            continue
        frame = as_stored(source, names[place], ignored)
        columns = {column.name: column for column in frame}
        conventions = Conventions(options.decimal, options.dates, options.first_year, options.gaps)
        frames.append(frame)
        untyped.append(
            Source(names[place], columns, conventions, is_typed=isinstance(source, Frame), notes=[*frame.notes])
        )
    typed = zip(frames, type_tables(untyped, like, as_text), untyped, strict=True)
    return [replace(frame, columns=columns, notes=source.notes) for frame, columns, source in typed]

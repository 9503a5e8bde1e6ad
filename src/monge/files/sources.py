"""The way in for every public function: tables from files or from memory, read alike."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from monge.files.frames import to_frames
from monge.files.options import Reading, read_options
from monge.files.read import read_table
from monge.table.column import Kind
from monge.table.frame import Frame, as_frame


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def read_frames(
    sources: Sequence[Any],
    names: Sequence[str],
    reading: Reading,
    *,
    like: Mapping[str, Kind] | None = None,
    ignore: Sequence[str] = (),
) -> list[Frame]:
    """A frame for each path or table in memory, with what the reader has to say of it in its `notes`.

    Args:
        names: What messages call each table in memory.
        reading: The user's options for reading.
        like: The types that columns of these names are to have.
        ignore: Columns that are not read at all. One of the tables must have each.
    """
    paths = {place: source for place, source in enumerate(sources) if is_path(source)}
    tables = list(map(read_table, paths.values(), read_options(reading, len(paths))))
    typed = to_frames(tables, like)
    read = {place: replace(frame, notes=table.notes) for place, frame, table in zip(paths, typed, tables, strict=True)}
    frames = [read[place] if place in read else as_frame(source, names[place]) for place, source in enumerate(sources)]
    return [frame.select([name for name in frame.names if name not in ignore]) for frame in frames]

"""The labels and captions of images, from wherever the user keeps them."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from monge.arrays import Array
from monge.errors import InputError, option
from monge.files import Table, read_table
from monge.files.captions import Row, caption_rows, listed_labels, own_tables, placed, positions_by_name
from monge.files.images import Images, subfolders
from monge.files.options import Reading, read_options
from monge.files.sources import is_path
from monge.generate.labels import as_labels
from monge.table.frame import as_stored
from monge.table.names import listed
from monge.table.numbers import TEXT

_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev"}


def read_labels(found: Images, labels: Any, captioned: bool, reading: Reading) -> Array | None:
    """`labels` is None for the source's own, False for none, or the title of a column of the folder's own table."""
    if labels is False:
        return None
    if isinstance(labels, str):
        if (column := listed_labels(found, reading, labels)) is None:
            raise InputError(
                f"These images have no column {labels!r}. Put each class in a subfolder, list the labels in a "
                "metadata.csv, or name their array 'labels'."
            )
        return column
    if labels is None and found.folder:
        column = listed_labels(found, reading)
        return _subfolder_labels(found, captioned) if column is None else column
    if _is_by_name(labels, found):
        by_position = {position: label for _, position, label in placed(labels.items(), found)}
        labels = [by_position.get(position) for position in range(len(found.items))]
    known = found.labels if labels is None else labels
    return None if known is None else as_labels(known, len(found.items), "image")


def _subfolder_labels(found: Images, captioned: bool) -> Array | None:
    names = found.names or []
    without = f"or fit without labels, with {option('labels', False)}"
    if found.labels is None:
        loose = [name for name in names if "/" not in name]
        if len(loose) < len(names) and not captioned:
            raise InputError(
                f"{found.folder} has subfolders, which would be classes, but {listed(loose)} outside them. "
                f"Move every image into a subfolder, {without}."
            )
        return None
    folders = sorted(set(found.labels.tolist()))
    if len(folders) == 1:
        return subfolders(names, depth=1)  # as when an archive was unpacked there
    if {name.lower() for name in folders} <= _SPLITS:
        raise InputError(
            f"The subfolders of {found.folder} ({listed(folders)}) look like parts of a data set, not classes. "
            f"Give one of them, {without}."
        )
    return found.labels


def read_captions(found: Images, captions: Any, reading: Reading) -> tuple[list[tuple[int, str]], list[str]]:
    """Each caption with its image's position, and notes. `captions` is None for the source's own, or False."""
    if captions is False:
        return [], []
    count = len(found.items)
    notes: list[str] = []
    if captions is None:
        rows, notes = _listed_rows(own_tables(found, reading), found)
    elif _is_by_name(captions, found):
        rows = placed(captions.items(), found)
    elif isinstance(captions, str | PathLike | Table) or hasattr(captions, "columns"):
        rows, notes = _listed_rows([(_as_table(captions, reading), "")], found)
    elif len(captions) == count:
        rows = [("", position, text) for position, text in enumerate(captions)]
    else:
        raise InputError(f"There are {len(captions):,} captions. Give one, or None, for each of {count:,} images.")
    if not rows and (captions is None or notes):  # no table has captions
        return [], notes
    if strays := [file for file, position, _ in rows if position is None]:
        notes.append(f"Captions that name no one image are left out: {listed(strays)}.")
    texts = [(position, text.strip()) for _, position, text in rows if position is not None and isinstance(text, str)]
    pairs = [(position, text) for position, text in texts if text]
    if len({text for _, text in pairs}) < 2:
        raise InputError("The images have fewer than two different captions. Give more, or fit without them.")
    if bare := count - len(dict(pairs)):
        notes.append(f"{bare:,} of the images have no caption.")
    return pairs, notes


def _listed_rows(tables: Iterable[tuple[Table, str]], found: Images) -> tuple[list[Row], list[str]]:
    rows: list[Row] = []
    notes: list[str] = []
    for table, subfolder in tables:
        if pairs := caption_rows(table, list(positions_by_name(found, subfolder))):
            rows += placed(pairs, found, subfolder)
            notes += table.notes
        else:
            notes.append(f"{table.source} is passed over for captions: no column is titled 'caption' or 'text'.")
    return rows, notes


def _is_by_name(values: Any, found: Images) -> bool:
    """A mapping, or a pandas Series whose index could name files."""
    if isinstance(values, Mapping):
        return True
    is_series = hasattr(values, "items") and not hasattr(values, "columns")
    return is_series and found.names is not None and any(isinstance(key, str | PathLike) for key in values.index[:1])


def _as_table(captions: Any, reading: Reading) -> Table:
    if isinstance(captions, Table):
        return captions
    if is_path(captions):
        return read_table(Path(captions), *read_options(reading, 1))
    frame = as_stored(captions, "captions")
    columns = [np.array(["" if cell is None else str(cell) for cell in each.cells()], TEXT) for each in frame]
    return Table("`captions`", frame.names, columns, range(len(frame)))

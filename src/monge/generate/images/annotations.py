"""The labels and captions of images, from wherever the user keeps them."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from monge.arrays import Array
from monge.errors import InputError, option
from monge.files import Table, read_table
from monge.files.captions import Listing, caption_rows, listed_labels, own_listings, places_of
from monge.files.images import NAMES_SHOWN, Images, subfolders
from monge.files.options import Reading, read_options
from monge.files.sources import is_path
from monge.generate.labels import as_labels
from monge.table.frame import as_stored
from monge.table.names import listed
from monge.table.numbers import TEXT

_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev"}

Row = tuple[str, int | None, Any]  # a file as the user names it, its image's position, and its caption


def read_labels(
    source: Any, found: Images, labels: Any, captioned: bool, reading: Reading | None = None
) -> Array | None:
    """`labels` is None for the source's own, False for none, or the title of a column of the folder's own table."""
    if labels is False:
        return None
    if isinstance(labels, str):
        if (column := listed_labels(found, reading or {}, labels)) is None:
            raise InputError(
                f"These images have no column {labels!r}. Put each class in a subfolder, list the labels in a "
                "metadata.csv, or name their array 'labels'."
            )
        return column
    if labels is None and found.in_folder:
        column = listed_labels(found, reading or {})
        return _subfolder_labels(source, found, captioned) if column is None else column
    if _is_by_name(labels, found):
        placed = {position: label for _, position, label in _rows_by_name(source, found, labels)}
        labels = [placed.get(position) for position in range(len(found.items))]
    known = found.labels if labels is None else labels
    return None if known is None else as_labels(known, len(found.items), "image")


def _subfolder_labels(source: Any, found: Images, captioned: bool) -> Array | None:
    names = _names(found)
    without = f"or fit without labels, with {option('labels', False)}"
    if found.labels is None:
        loose = [name for name in names if "/" not in name]
        if len(loose) < len(names) and not captioned:
            raise InputError(
                f"{source} has subfolders, which would be classes, but {listed(loose, NAMES_SHOWN)} outside them. "
                f"Move every image into a subfolder, {without}."
            )
        return None
    folders = sorted(set(found.labels.tolist()))
    if len(folders) == 1:
        return subfolders(names, depth=1)  # as when an archive was unpacked there
    if {name.lower() for name in folders} <= _SPLITS:
        raise InputError(
            f"The subfolders of {source} ({listed(folders, NAMES_SHOWN)}) look like parts of a data set, not classes. "
            f"Give one of them, {without}."
        )
    return found.labels


def read_captions(
    source: Any, found: Images, captions: Any, reading: Reading | None = None
) -> tuple[list[tuple[int, str]], list[str]]:
    """Each caption with its image's position, and notes. `captions` is None for the source's own, or False."""
    if captions is False:
        return [], []
    count = len(found.items)
    rows: list[Row]
    notes: list[str] = []
    if captions is None:
        rows, notes = _listed_rows(list(own_listings(found, reading or {})))
    elif _is_by_name(captions, found):
        rows = _rows_by_name(source, found, captions)
    elif isinstance(captions, str | PathLike | Table) or hasattr(captions, "columns"):
        positions = {name: position for position, name in enumerate(_names(found))}
        rows, notes = _listed_rows([Listing(_as_table(captions, reading or {}), positions, _folder_name(source))])
    elif len(captions) == count:
        rows = list(zip(_names(found), range(count), captions, strict=True))
    else:
        raise InputError(f"There are {len(captions):,} captions. Give one, or None, for each of {count:,} images.")
    if not rows and (captions is None or notes):  # no table has captions
        return [], notes
    if strays := [file for file, position, _ in rows if position is None]:
        notes.append(f"Captions that name no one image are left out: {listed(strays, NAMES_SHOWN)}.")
    texts = [(position, text.strip()) for _, position, text in rows if position is not None and isinstance(text, str)]
    pairs = [(position, text) for position, text in texts if text]
    if len({text for _, text in pairs}) < 2:
        raise InputError("The images have fewer than two different captions. Give more, or fit without them.")
    if bare := count - len(dict(pairs)):
        notes.append(f"{bare:,} of the images have no caption.")
    return pairs, notes


def _listed_rows(listings: list[Listing]) -> tuple[list[Row], list[str]]:
    rows: list[Row] = []
    notes: list[str] = []
    for listing in listings:
        if pairs := caption_rows(listing.table, list(listing.images)):
            files, texts = zip(*pairs, strict=True)
            rows += zip(files, listing.positions(files), texts, strict=True)
            notes += listing.table.notes
        else:
            notes.append(
                f"{listing.table.source} is passed over for captions: no column is titled 'caption' or 'text'."
            )
    return rows, notes


def _is_by_name(values: Any, found: Images) -> bool:
    """A mapping, or a pandas Series whose index could name files."""
    if isinstance(values, Mapping):
        return True
    is_series = hasattr(values, "items") and not hasattr(values, "columns")
    return is_series and found.names is not None and any(isinstance(key, str | PathLike) for key in values.index[:1])


def _rows_by_name(source: Any, found: Images, values: Any) -> list[Row]:
    files = [str(name) for name, _ in values.items()]
    positions = places_of(files, _names(found), _folder_name(source))
    return list(zip(files, positions, (value for _, value in values.items()), strict=True))


def _as_table(captions: Any, reading: Reading) -> Table:
    if isinstance(captions, Table):
        return captions
    if is_path(captions):
        return read_table(Path(captions), *read_options(reading, 1))
    frame = as_stored(captions, "captions")
    columns = [np.array(["" if cell is None else str(cell) for cell in each.cells()], TEXT) for each in frame]
    return Table("`captions`", frame.names, columns, range(len(frame)))


def _names(found: Images) -> list[str]:
    return found.names or [str(position) for position in range(len(found.items))]


def _folder_name(source: Any) -> str:
    return Path(source).resolve().name if is_path(source) else ""

"""The labels and captions of images, from wherever the user keeps them."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from monge.arrays import Array
from monge.errors import InputError
from monge.files import Table, read_table
from monge.files.captions import caption_rows, find_captions, places_of
from monge.files.images import Images, some
from monge.files.options import Reading, read_options
from monge.generate.labels import as_labels
from monge.table.frame import as_frame
from monge.table.numbers import TEXT

_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev"}
_WITHOUT = "or fit without labels (--no-labels, or labels=False)"


def read_labels(source: Any, found: Images, labels: Any, captioned: bool) -> Array | None:
    """`labels` is None for the source's own, and False for none."""
    if labels is False:
        return None
    if isinstance(labels, str):
        raise InputError(
            "Images have no columns. Give a label for each, put each class in a subfolder, or name the array 'labels'."
        )
    if _is_by_name(labels, found):
        names, values = zip(*labels.items(), strict=True)
        placed = dict(zip(_places(source, found, list(map(str, names))), values, strict=True))
        labels = [placed.get(k) for k in range(len(found.items))]
    if labels is None and _is_folder(source):
        return _subfolders(source, found, captioned)
    known = found.labels if labels is None else labels
    return None if known is None else as_labels(known, len(found.items), "image")


def _subfolders(source: Any, found: Images, captioned: bool) -> Array | None:
    names = found.names or []
    loose = [name for name in names if "/" not in name]
    if 0 < len(loose) < len(names) and not captioned:
        raise InputError(
            f"{source} has subfolders, which would be classes, but {some(loose)} outside them. Move every image into a "
            f"subfolder, {_WITHOUT}."
        )
    folders = set() if found.labels is None else set(found.labels.tolist())
    if len(folders) > 1 and {name.lower() for name in folders} <= _SPLITS:
        raise InputError(
            f"The subfolders of {source} ({some(sorted(folders))}) look like parts of a data set, not classes. Give "
            f"one of them, {_WITHOUT}."
        )
    if len(folders) == 1 and all(name.count("/") > 1 for name in names):
        return np.array([name.split("/")[1] for name in names])  # as when an archive was unpacked there
    return found.labels if len(folders) > 1 else None


def read_captions(
    source: Any, found: Images, captions: Any, reading: Reading | None = None
) -> tuple[list[tuple[int, str]], list[str]]:
    """Each caption with its image's position, and notes. `captions` is None for the source's own, or False."""
    if captions is None and _is_folder(source):
        captions = find_captions(Path(source))
    if captions is None or captions is False:
        return [], []
    count, notes = len(found.items), []
    if _is_by_name(captions, found):
        rows = [(str(name), text) for name, text in captions.items()]
    elif isinstance(captions, str | PathLike | Table) or hasattr(captions, "columns"):
        table = _as_table(captions, reading or {})
        rows, notes = caption_rows(table, _names(found)), list(table.notes)
        if not rows:
            return [], [f"{table.source} is passed over, since no column is titled 'caption' or 'text'."]
    elif len(captions) != count:
        raise InputError(f"There are {len(captions):,} captions. Give one, or None, for each of {count:,} images.")
    else:
        rows = list(zip(_names(found), captions, strict=True))
    places = _places(source, found, [name for name, _ in rows])
    if strays := [name for (name, _), place in zip(rows, places, strict=True) if place is None]:
        notes.append(f"Captions that name no one image are left out: {some(strays)}.")
    pairs = [
        (place, text.strip())
        for (_, text), place in zip(rows, places, strict=True)
        if place is not None and isinstance(text, str) and text.strip()
    ]
    if len({text for _, text in pairs}) < 2:
        raise InputError("The images have fewer than two different captions. Give more, or fit without them.")
    bare = count - len(dict(pairs))
    return pairs, notes + [f"{bare:,} of the images have no caption."] * bool(bare)


def _is_by_name(values: Any, found: Images) -> bool:
    """A mapping, or a pandas Series whose index could name files."""
    if isinstance(values, Mapping):
        return True
    is_series = hasattr(values, "items") and not hasattr(values, "columns")
    return is_series and found.names is not None and any(isinstance(key, str | PathLike) for key in values.index[:1])


def _as_table(captions: Any, reading: Reading) -> Table:
    if isinstance(captions, str | PathLike | Table):
        return captions if isinstance(captions, Table) else read_table(Path(captions), *read_options(reading, 1))
    frame = as_frame(captions, "captions")
    columns = [np.array(["" if cell is None else str(cell) for cell in each.cells()], TEXT) for each in frame]
    return Table("`captions`", frame.names, columns, range(len(frame)))


def _names(found: Images) -> list[str]:
    return found.names or [str(k) for k in range(len(found.items))]


def _places(source: Any, found: Images, files: list[str]) -> list[int | None]:
    if files == _names(found):
        return list(range(len(files)))
    return places_of(files, _names(found), Path(source).resolve().name if _is_folder(source) else "")


def _is_folder(source: Any) -> bool:
    return isinstance(source, str | PathLike) and Path(source).is_dir()

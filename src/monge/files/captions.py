"""Captions and labels for the images of a folder, from tables that name their files."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from monge.arrays import Array
from monge.errors import InputError, option
from monge.files.images import Images, is_image_file
from monge.files.options import Reading, read_options
from monge.files.read import read_table
from monge.files.table import Table
from monge.table.names import find_column, listed, words

_CAPTION_TITLE = re.compile(r"(.* )?(caption|text|prompt|description|comment)s?")
_LABEL_TITLE = re.compile("labels?")
_FILE_TITLE = re.compile("file|path|image")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,17}")

Row = tuple[str, int | None, Any]  # a file as the user names it, its image's position, and its caption or label


def own_tables(images: Images, reading: Reading) -> Iterator[tuple[Table, str]]:
    """A folder's tables, each with its subfolder or "". On the Hugging Face Hub, a subfolder has its own metadata."""
    seen: dict[tuple[str, bool], Path] = {}
    for path, subfolder in images.tables.items():
        if (other := seen.setdefault((subfolder, _is_metadata(path)), path)) != path:
            raise InputError(f"There are both {other} and {path}. Remove one, or name one with {option('captions')}.")
        if positions_by_name(images, subfolder):
            yield read_table(path, *read_options(reading, 1)), subfolder


def positions_by_name(images: Images, subfolder: str = "") -> dict[str, int]:
    """For the images in this subfolder, by their names within it. Images without names go by their positions."""
    names = enumerate(images.names or map(str, range(len(images.items))))
    return {name.removeprefix(subfolder): position for position, name in names if name.startswith(subfolder)}


def placed(values_by_file: Iterable[tuple[Any, Any]], images: Images, subfolder: str = "") -> list[Row]:
    pairs = [(str(file), value) for file, value in values_by_file]
    known = positions_by_name(images, subfolder)
    folder = (images.folder / subfolder).resolve().name if images.folder else ""
    places = places_of([file for file, _ in pairs], list(known), folder)
    position_at: dict[int | None, int] = dict(enumerate(known.values()))
    return [(file, position_at.get(place), value) for (file, value), place in zip(pairs, places, strict=True)]


def listed_labels(images: Images, reading: Reading, title: str | None = None) -> Array | None:
    """The labels in a folder's own tables, from the column with this title or else from one titled 'label'."""
    labels: dict[int, str] = {}
    for table, subfolder in own_tables(images, reading):
        rows = _label_rows(table, list(positions_by_name(images, subfolder)), title)
        for file, position, label in placed(rows, images, subfolder):
            if position is not None and label and labels.setdefault(position, label) != label:
                raise InputError(f"{table.source} gives {file} both {labels[position]!r} and {label!r}. Keep one.")
    if not labels:
        return None
    if bare := [name for position, name in enumerate(images.names or []) if position not in labels]:
        raise InputError(f"The folder's table has no label for {listed(bare)}. Give each image one.")
    cells = np.array([labels[position] for position in range(len(labels))])
    if not title and images.labels is not None and _are_same_classes(cells, images.labels):
        return images.labels
    return cells.astype(np.int64) if all(map(_WHOLE_NUMBER.fullmatch, set(labels.values()))) else cells


def with_listed_labels(images: Images, reading: Reading | None = None) -> Images:
    """For answers that hold without labels, so that a table which gives none is only noted."""
    try:
        labels = listed_labels(images, reading or {})
    except InputError as error:
        return replace(images, tables={}, notes=[*images.notes, f"The folder's table gives no labels. {error}"])
    return images if labels is None else replace(images, labels=labels)


def _are_same_classes(first: Array, second: Array) -> bool:
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True))) > 1


def _label_rows(table: Table, names: Sequence[str], title: str | None) -> list[tuple[str, str]]:
    titled = [table.find(find_column(table.names, title, table.source))] if title else _titled(table, _LABEL_TITLE)
    # A captions file with no column titled as captions has them in its one column of text, whatever its title.
    if not titled or not (title or _is_metadata(table.source) or _titled(table, _CAPTION_TITLE)):
        return []
    files = _column_of_files(table, names, option("labels", False))
    return list(zip(table.text(files), table.text(titled[0]), strict=True))


def caption_rows(table: Table, names: Sequence[str]) -> list[tuple[str, str]]:
    """Each row's file and caption; or none, for a file of metadata that has no column titled as captions are."""
    titled = _titled(table, _CAPTION_TITLE)
    if not titled and _is_metadata(table.source):
        return []
    without = option("captions", False)
    files = _column_of_files(table, names, without)
    is_headless = table.header is None or places_of([table.header[files]], names)[0] is not None
    chosen = [column for column in titled if column != files and not is_headless]
    chosen = chosen or [column for column in range(len(table.columns)) if column != files and table.holds_text(column)]
    if len(chosen) != 1:
        raise InputError(
            f"{table.source} has {len(chosen)} columns that could hold captions. Title just one of them 'caption', or "
            f"pass the file over with {without}."
        )
    first = [(table.header[files], table.header[chosen[0]])] if table.header and is_headless else []
    return [*first, *zip(table.text(files), table.text(chosen[0]), strict=True)]


def _is_metadata(path: str | Path) -> bool:
    return Path(path).name.lower().startswith("metadata")


def _titled(table: Table, title: re.Pattern[str]) -> list[int]:
    return [column for column, name in enumerate(table.names) if title.fullmatch(words(name))]


def _column_of_files(table: Table, names: Sequence[str], way_out: str) -> int:
    """Row numbers can match 0.png, 1.png and so on by chance, so a column whose names have a suffix comes first."""
    columns = {column: table.text(column) for column in range(len(table.columns))}
    suffixed = [
        column for column, cells in columns.items() if np.mean([is_image_file(cell.strip()) for cell in cells]) > 0.5
    ]
    places = {column: _matches(columns[column], names)[0] for column in suffixed or columns}
    best = [column for column, found in places.items() if any(place is not None for place in found)]
    if not best:
        raise InputError(
            f"No column of {table.source} names an image, such as {names[0]}. Give it a column of files, or pass it "
            f"over with {way_out}."
        )
    best = [column for column in best if _FILE_TITLE.search(words(table.name(column)))] or best
    if any(places[column] != places[best[0]] for column in best):
        raise InputError(
            f"Columns {table.name(best[0])} and {table.name(best[1])} of {table.source} both name images, and differ. "
            "Title just the right one 'file'."
        )
    return best[0]


def places_of(files: Sequence[str], names: Sequence[str], folder: str = "") -> list[int | None]:
    """Where each file is among the `names` in a `folder`: by its path or, if that is unambiguous, by its end."""
    places, prefixes = _matches(files, names)
    # One table may list train/1.png and test/1.png, of which only one is here.
    own_prefixes = {prefix for prefix in prefixes if prefix and prefix.rpartition("/")[2] == _folded(folder)}
    claims = Counter(place for place, _ in set(zip(places, prefixes, strict=True)))

    def is_here(place: int | None, prefix: str) -> bool:
        return prefix in own_prefixes if own_prefixes else claims[place] == 1

    pairs = zip(places, prefixes, strict=True)
    return [place if not prefix or is_here(place, prefix) else None for place, prefix in pairs]


def _matches(files: Sequence[str], names: Sequence[str]) -> tuple[list[int | None], list[str]]:
    """The place of each file, and the folders at the start of its path that had to be left off."""
    spellings = [{*_endings(name), *_without_suffix(name)} for name in names]
    counts = Counter(key for keys in spellings for key in keys)
    known = {key: place for place, keys in enumerate(spellings) for key in keys if counts[key] == 1}
    known |= {unicodedata.normalize("NFC", name): place for place, name in enumerate(names)}
    known |= {name: place for place, name in enumerate(names)}
    places, prefixes = [], []
    for file in files:
        endings = _endings(file)
        key = next((key for key in (file, *endings) if key in known), None)
        places.append(None if key is None else known[key])
        prefixes.append("" if key is None or key == file else endings[0].removesuffix(key).rstrip("/"))
    return places, prefixes


def _folded(name: str) -> str:
    """macOS writes accents apart from their letters, and Windows has backslashes and ignores case."""
    return unicodedata.normalize("NFC", name.strip().replace("\\", "/").casefold())


def _endings(name: str) -> list[str]:
    """The path, and then without one folder after another."""
    parts = PurePosixPath(_folded(name)).parts
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _without_suffix(name: str) -> list[str]:
    path = PurePosixPath(_folded(name))
    return [str(path.parent / path.stem), path.stem]

"""Captions for the images of a folder, from a table that names their files."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from monge.errors import InputError
from monge.files.images import CAPTIONS_FILE, is_image_file
from monge.files.table import Table
from monge.table.names import words

_TITLE = re.compile(r"(.* )?(caption|text|prompt|description|comment)s?")
_FILE_TITLE = re.compile("file|path|image")


def find_captions(folder: Path) -> Path | None:
    """The folder's own captions file, if it has one."""
    found = sorted(path for path in folder.iterdir() if CAPTIONS_FILE.fullmatch(path.name))
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Name one with --captions.")
    return found[0] if found else None


def caption_rows(table: Table, names: Sequence[str]) -> list[tuple[str, str]]:
    """Each row's file and caption; or none, for a file of metadata that has no column titled as captions are."""
    titled = [k for k, title in enumerate(table.names) if _TITLE.fullmatch(words(title))]
    if not titled and Path(table.source).name.lower().startswith("metadata"):
        return []
    columns = [table.text(k) for k in range(len(table.columns))]
    files = _column_of_files(table, columns, names)
    headless = table.header is None or places_of([table.header[files]], names)[0] is not None
    chosen = [k for k in titled if k != files and not headless]
    chosen = chosen or [k for k in range(len(columns)) if k != files and table.holds_text(k)]
    if len(chosen) != 1:
        raise InputError(
            f"{table.source} has {len(chosen)} columns that could hold captions. Title just one of them 'caption', or "
            "pass the file over with --no-captions."
        )
    first = [(table.header[files], table.header[chosen[0]])] if table.header and headless else []
    return [*first, *zip(columns[files], columns[chosen[0]], strict=True)]


def _column_of_files(table: Table, columns: list[list[str]], names: Sequence[str]) -> int:
    """Row numbers can match 0.png, 1.png and so on by chance, so a column whose names have a suffix comes first."""
    suffixed = [
        k for k, cells in enumerate(columns) if 2 * sum(is_image_file(cell.strip()) for cell in cells) > len(cells)
    ]
    places = {k: _matches(columns[k], names)[0] for k in suffixed or range(len(columns))}
    best = [k for k, found in places.items() if any(place is not None for place in found)]
    if not best:
        raise InputError(
            f"No column of {table.source} names an image, such as {names[0]}. Give it a column of files and one of "
            "captions, or pass it over with --no-captions."
        )
    best = [k for k in best if _FILE_TITLE.search(words(table.name(k)))] or best
    if any(places[k] != places[best[0]] for k in best):
        raise InputError(
            f"Columns {table.name(best[0])} and {table.name(best[1])} of {table.source} both name images, and differ. "
            "Title just the right one 'file'."
        )
    return best[0]


def places_of(files: Sequence[str], names: Sequence[str], folder: str = "") -> list[int | None]:
    """Where each file is among the `names` in a `folder`: by its path or, if that is unambiguous, by its end."""
    found, homes = _matches(files, names)
    # One file may list train/1.png and test/1.png, of which only one is here.
    foreign = set(homes) - {""}
    own = {home for home in foreign if home.rpartition("/")[2] == folder.casefold()}
    claims = Counter(place for place, _ in set(zip(found, homes, strict=True)))
    return [
        place if not home or (home in own if own else claims[place] == 1) else None
        for place, home in zip(found, homes, strict=True)
    ]


def _matches(files: Sequence[str], names: Sequence[str]) -> tuple[list[int | None], list[str]]:
    """The place of each file, and the folders at the start of its path that had to be left off."""
    spellings = [_spellings(name) for name in names]
    counts = Counter(key for keys in spellings for key in set(keys))
    places = {key: k for k, keys in enumerate(spellings) for key in keys if counts[key] == 1}
    places |= {name: k for k, name in enumerate(names)}
    found, homes = [], []
    for file in files:
        path, *ends = _spellings(file)[:-2] or [""]
        key = next((key for key in (file, path, *ends) if key in places), None)
        found.append(None if key is None else places[key])
        homes.append("" if key in (None, file) else path.removesuffix(str(key)).rstrip("/"))
    return found, homes


def _spellings(name: str) -> list[str]:
    """The path, then without one folder after another, and last the path and the name without their suffix."""
    path = PurePosixPath(name.strip().replace("\\", "/").casefold() or "?")
    return [*("/".join(path.parts[k:]) for k in range(len(path.parts))), str(path.parent / path.stem), path.stem]

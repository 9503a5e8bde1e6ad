"""Writing images: a folder of PNG files, a NumPy file, or a contact sheet. Each is written whole or not at all."""

import math
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from monge.arrays import Array
from monge.errors import InputError
from monge.files.image_arrays import ARRAY_SUFFIXES
from monge.files.images import is_image_file, picture_of
from monge.files.write import check_outputs, replacing

_SMALLEST_CELL = 64  # pixels; smaller images are enlarged by a whole factor
_MARGIN = 2


def sheet_for(path: Path) -> Path:
    """Where the contact sheet goes: beside a folder, where it is not taken for one of the images."""
    return path if path.suffix.lower() == ".png" else path.parent / f"{path.name}.sheet.png"


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in ARRAY_SUFFIXES


def check_target(path: Path, inputs: Sequence[Path]) -> None:
    """Raise, before any work is done, if images cannot go to `path` or something there would be lost."""
    sheet = sheet_for(path)
    if inside := [each for each in inputs if each.resolve() in path.resolve().parents]:
        raise InputError(f"{path} is inside the input {inside[0]}, and would become part of it. Write somewhere else.")
    if is_array_file(path):
        check_outputs([path], inputs)
    elif path != sheet:
        if not path.is_dir() and (is_image_file(path) or path.suffix.lower() in (".csv", ".parquet")):
            raise InputError(
                f"Images cannot go to {path}. Name a folder, an .npy or .npz file, or a .png contact sheet."
            )
        is_free = not any(path.iterdir()) if path.is_dir() else not path.exists()
        if not is_free or path.resolve() == Path.cwd():
            raise InputError(f"{path} is in use, and nothing in it is replaced. Name a new or empty folder.")
    check_outputs([sheet], inputs)


def write_folder(images: Iterable[tuple[str, Array]], folder: Path) -> None:
    """From names within the folder, and bytes of shape (height, width, channels)."""
    with replacing(folder) as scratch:
        try:
            for name, pixels in images:
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                picture_of(pixels).save(scratch / name, "PNG")
            if folder.exists():
                folder.resolve().rmdir()
        except BaseException:
            shutil.rmtree(scratch, ignore_errors=True)
            raise


def write_arrays(path: Path, **arrays: Array | None) -> None:
    """Those that are not None to an .npz file, or the first to an .npy file."""
    present: dict[str, Any] = {name: array for name, array in arrays.items() if array is not None}
    with replacing(path) as scratch, scratch.open("wb") as file:
        if path.suffix.lower() == ".npy":
            np.save(file, next(iter(present.values())))
        else:
            np.savez(file, **present)


def write_sheet(pixels: Array, path: Path, columns: int | None = None) -> None:
    """Bytes of shape (n, height, width, channels), row by row on a grey ground."""
    count, height, width, _ = pixels.shape
    columns = columns or math.ceil(math.sqrt(count))
    zoom = max(_SMALLEST_CELL // max(height, width), 1)
    across, down = width * zoom + _MARGIN, height * zoom + _MARGIN
    pictures = [picture_of(each).resize((width * zoom, height * zoom), Image.Resampling.NEAREST) for each in pixels]
    size = columns * across + _MARGIN, math.ceil(count / columns) * down + _MARGIN
    sheet = Image.new(pictures[0].mode, size, "grey")
    for place, picture in enumerate(pictures):
        row, column = divmod(place, columns)
        sheet.paste(picture, (column * across + _MARGIN, row * down + _MARGIN))
    with replacing(path) as scratch:
        sheet.save(scratch, "PNG")

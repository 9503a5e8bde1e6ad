"""Writing images: a folder of PNG files, a NumPy file, or a contact sheet. Each is written whole or not at all."""

import math
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from monge.arrays import Array
from monge.errors import InputError
from monge.files.images import is_image_file, picture_of
from monge.files.write import check_outputs, replacing

ON_A_SHEET = 100
_ARRAYS = ".npy", ".npz"
_CELL, _MARGIN = 64, 2  # pixels; smaller images are enlarged by a whole factor


def sheet_for(path: Path) -> Path:
    """Where the contact sheet goes: beside a folder, where it is not taken for one of the images."""
    return path if path.suffix.lower() == ".png" else path.parent / f"{path.name}.sheet.png"


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in _ARRAYS


def check_target(path: Path, inputs: Sequence[Path]) -> None:
    """Raise, before any work is done, if images cannot go to `path` or something there would be lost."""
    sheet = sheet_for(path)
    if inside := [each for each in inputs if each.resolve() in path.resolve().parents]:
        raise InputError(f"{path} is inside the input {inside[0]}, and would become part of it. Write somewhere else.")
    if is_array_file(path):
        check_outputs([path, sheet], inputs)
        return
    if path != sheet and not path.is_dir() and (is_image_file(path) or path.suffix.lower() in (".csv", ".parquet")):
        raise InputError(f"Images cannot go to {path}. Name a folder, an .npy or .npz file, or a .png contact sheet.")
    if path != sheet and (
        path.resolve() == Path.cwd() or (path.exists() and (not path.is_dir() or any(path.iterdir())))
    ):
        raise InputError(f"{path} is in use, and nothing in it is replaced. Name a new or empty folder.")
    check_outputs([sheet], inputs)


def write_folder(images: Iterable[tuple[str, Array]], folder: Path) -> None:
    """From names within the folder, and bytes of shape (height, width, channels)."""
    folder = folder.resolve()
    scratch = folder.with_name(f".{os.urandom(6).hex()}.part")
    scratch.mkdir()
    try:
        for name, pixels in images:
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            picture_of(pixels).save(scratch / name, "PNG")
        if folder.exists():
            folder.rmdir()
        scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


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
    columns, zoom = columns or math.ceil(math.sqrt(count)), max(_CELL // max(height, width), 1)
    across, down = width * zoom + _MARGIN, height * zoom + _MARGIN
    pictures = [picture_of(each).resize((width * zoom, height * zoom), Image.Resampling.NEAREST) for each in pixels]
    sheet = Image.new(pictures[0].mode, (columns * across + _MARGIN, -(-count // columns) * down + _MARGIN), "grey")
    for k, picture in enumerate(pictures):
        sheet.paste(picture, (k % columns * across + _MARGIN, k // columns * down + _MARGIN))
    with replacing(path) as scratch:
        sheet.save(scratch, "PNG")

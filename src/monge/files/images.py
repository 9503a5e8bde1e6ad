"""Sets of images, from a folder, a NumPy file, an array or a list."""

import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image, ImageOps

from monge.arrays import Array, Indices
from monge.arrays.convert import as_real
from monge.arrays.tensors import is_tensor
from monge.errors import InputError
from monge.files.image_arrays import ARRAY_SUFFIXES, channels_last, image_array_names, read_image_arrays
from monge.files.pixel_ranges import BYTES, PixelKind, PixelRange, Ranges, extent_of, kind_of, shared_ranges, union
from monge.progress import Progress
from monge.table.names import listed

Convert = Callable[[list[Image.Image]], Array]  # one row for each picture

_FOLDER_TABLE = re.compile(r"(captions|(.*/)?metadata)\.(csv|tsv|txt|jsonl|xlsx|parquet)(\.gz)?", re.IGNORECASE)
_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm"}
_FORMATS = ["PNG", "JPEG", "WEBP", "AVIF", "BMP", "GIF", "TIFF", "PPM"]  # Pillow hands some others to outside programs
_DEEP_MODES = "I", "F"  # the beginnings of those that Pillow would clip at 255
_BATCH_IMAGES = 32
_BATCH_PIXELS = 1 << 25
_UNREADABLE = OSError, ValueError, SyntaxError, Image.DecompressionBombError


@dataclass(frozen=True)
class Images:
    """Images that have not been decoded yet, or what they were converted to."""

    items: Any  # a list of paths, pictures or arrays; or one array with a row for each image
    names: list[str] | None = None  # within their folder
    labels: Array | None = None  # the names of subfolders, or a NumPy file's `labels`
    notes: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    resized: int = 0  # how many had to be
    folder: Path | None = None
    tables: dict[Path, str] = field(default_factory=dict)  # of captions and labels, each with its subfolder or ""

    @property
    def is_array(self) -> bool:
        return isinstance(self.items, np.ndarray)

    def take(self, rows: Indices) -> Self:
        if len(rows) == len(self.items):  # rows ascend, so this is all of them
            return self
        items = self.items[rows] if self.is_array else [self.items[row] for row in rows]
        names = None if self.names is None else [self.names[row] for row in rows]
        return replace(self, items=items, names=names, labels=None if self.labels is None else self.labels[rows])


def is_image_file(path: Any) -> bool:
    return isinstance(path, str | os.PathLike) and Path(path).suffix.lower() in _SUFFIXES


def holds_images(source: Any) -> bool:
    """Whether this is a folder, a list of pictures or image files, or an array or NumPy file of 3 or 4 dimensions."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return path.is_dir() or (path.suffix.lower() in ARRAY_SUFFIXES and bool(image_array_names(path)))
    if isinstance(source, list | tuple):
        first = source[0] if source else None
        return isinstance(first, Image.Image) or is_image_file(first) or getattr(first, "ndim", 0) in (2, 3)
    return (isinstance(source, np.ndarray) or is_tensor(source)) and source.ndim in (3, 4)


def find_images(source: Any) -> Images:
    """List a folder and those below it, or bring an array into the shape (n, height, width, channels).

    Raises:
        InputError: There are no images, or an array has no shape that images have.
    """
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir():
            return _list_folder(path)
        if is_image_file(path):
            return _list_files([path])
        pixels, labels = read_image_arrays(path)
        return Images(pixels, labels=labels)
    if not isinstance(source, list | tuple):
        return Images(channels_last(as_real(source, "images")))
    if all(isinstance(each, str | os.PathLike) for each in source):
        return _list_files([Path(each) for each in source])
    items: list[Any] = [each if isinstance(each, Image.Image) else as_real(each, "images") for each in source]
    if all(isinstance(each, np.ndarray) and each.shape == np.shape(items[0]) for each in items):
        return Images(channels_last(np.stack(items)))
    return Images([each if isinstance(each, Image.Image) else channels_last(each[None])[0] for each in items])


def pixel_extents(sets: Sequence[Images]) -> Ranges:
    """The least and the greatest value of each kind of pixel. Only files that hold more than bytes are decoded."""
    extents: dict[PixelKind, list[PixelRange]] = defaultdict(list)
    items = (item for images in sets for item in ([images.items] if images.is_array else images.items))
    for item in items:
        with suppress(*_UNREADABLE):
            if (pixels := _deep_pixels(item)) is None:
                extents["bytes"].append(BYTES)
            else:
                extents[kind_of(pixels)].append(extent_of(pixels))
    return {kind: union(found) for kind, found in extents.items()} or {"bytes": BYTES}


def convert_images(
    images: Images, convert: Convert, progress: Progress | None = None, ranges: Ranges | None = None, deep: bool = False
) -> Images:
    """Decode a few at a time, upright and in RGB, and convert them. Unreadable files are left out and named.

    Args:
        ranges: Of their pixels, if those are shared with other images.
        deep: They are all grey and hold more than bytes, and are to be decoded as floats.
    """
    ranges = ranges or shared_ranges(pixel_extents([images]))
    if images.is_array and not deep:  # quicker than one by one
        images = replace(images, items=as_bytes(images.items, ranges))
        ranges = {"bytes": BYTES}
    rows, batch, kept, unreadable = [], [], [], []
    batch_pixels = 0
    for place, item in enumerate(images.items):
        try:
            picture = (_decode_deep if deep else _decode)(item, ranges)
        except _UNREADABLE:
            unreadable.append(images.names[place] if images.names else f"image {place}")
        else:
            batch.append(picture)
            kept.append(place)
            batch_pixels += picture.width * picture.height
        is_full = len(batch) == _BATCH_IMAGES or batch_pixels > _BATCH_PIXELS
        if batch and (is_full or place == len(images.items) - 1):
            rows.append(convert(batch))
            batch, batch_pixels = [], 0
            if progress:
                progress("Reading images", place + 1, len(images.items))
    if not kept:
        raise InputError(f"No image can be read: {listed(unreadable)}. Give PNG, JPEG, WebP or TIFF files.")
    notes = [f"Left out, since they cannot be read as images: {listed(unreadable)}."] if unreadable else []
    readable = images.take(np.array(kept))
    return replace(readable, items=np.concatenate(rows), notes=images.notes + notes, unreadable=unreadable)


def resized(width: int, height: int, mode: str = "RGB") -> Convert:
    """A conversion to the shape (n, height, width, channels), which crops the middle and does not stretch."""

    def convert(pictures: list[Image.Image]) -> Array:
        pixels = np.stack([np.asarray(ImageOps.fit(picture, (width, height)).convert(mode)) for picture in pictures])
        return pixels.reshape(len(pictures), height, width, -1)

    return convert


def as_bytes(pixels: Array, ranges: Ranges) -> Array:
    return ranges[kind_of(pixels)].to_bytes(pixels)


def picture_of(pixels: Array) -> Image.Image:
    """From bytes of shape (height, width, channels)."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _opened(item: Path | Image.Image) -> AbstractContextManager[Image.Image]:
    return Image.open(item, formats=_FORMATS) if isinstance(item, Path) else nullcontext(item)


def _deep_pixels(item: Path | Image.Image | Array) -> Array | None:
    """The pixels, unless they are a picture's bytes."""
    if isinstance(item, np.ndarray):
        return item
    with warnings.catch_warnings(action="ignore"), _opened(item) as picture:
        return np.asarray(ImageOps.exif_transpose(picture)) if picture.mode.startswith(_DEEP_MODES) else None


def _decode_deep(item: Path | Image.Image | Array, ranges: Ranges) -> Image.Image:
    """From black at 0 to white at 1."""
    pixels = np.atleast_3d(np.asarray(_deep_pixels(item)))[..., 0]
    scale = ranges[kind_of(pixels)]
    shares = (pixels.astype(float) - scale.black) / scale.span
    return Image.fromarray(np.nan_to_num(shares, posinf=1, neginf=0).astype(np.float32))


def _decode(item: Path | Image.Image | Array, ranges: Ranges) -> Image.Image:
    if isinstance(item, np.ndarray):
        return _in_rgb(picture_of(as_bytes(item, ranges)))
    with warnings.catch_warnings(action="ignore"), _opened(item) as opened:
        picture = ImageOps.exif_transpose(opened)
        if not picture.mode.startswith(_DEEP_MODES):
            picture = _in_rgb(picture)
            if ranges["bytes"] == BYTES:
                return picture
        return _in_rgb(Image.fromarray(as_bytes(np.asarray(picture), ranges)))


def _in_rgb(picture: Image.Image) -> Image.Image:
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def _list_files(paths: list[Path]) -> Images:
    if not paths:
        raise InputError("The list holds no images. Give at least one.")
    for path in paths:
        path.stat()  # so that a missing file gets Python's own error
    return Images(paths, [path.as_posix() for path in paths])


def _list_folder(folder: Path) -> Images:
    found, seen = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = [name for name in folders if _is_shown(name) and Path(parent, name).resolve() not in seen]
        within = Path(parent).relative_to(folder).parts
        found += [(*within, name) for name in files if _is_shown(name)]
    paths, names, others, tables = [], [], [], {}
    for parts in sorted(found):
        path = folder.joinpath(*parts)
        name = os.fsencode("/".join(parts)).decode(errors="replace")
        if path.suffix.lower() in _SUFFIXES and path.is_file():
            paths.append(path)
            names.append(name)
        elif _FOLDER_TABLE.fullmatch(name):
            tables[path] = name.removesuffix(path.name)
        else:
            others.append(name)
    if not paths:
        raise InputError(f"{folder} holds no images. Give a folder of PNG, JPEG, WebP or TIFF files.")
    notes = [f"Left out, since they are of no known image format: {listed(others)}."] if others else []
    return Images(paths, names, subfolders(names), notes, folder=folder, tables=tables)


def subfolders(names: Sequence[str], depth: int = 0) -> Array | None:
    """The subfolder of each file, if all have one at this depth. macOS writes their accents apart."""
    if any(name.count("/") <= depth for name in names):
        return None
    return np.array([unicodedata.normalize("NFC", name.split("/")[depth]) for name in names])


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "Thumbs.db")

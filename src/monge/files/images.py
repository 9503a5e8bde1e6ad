"""Sets of images, from a folder, a NumPy file, an array or a list."""

import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image, ImageOps

from monge.arrays import Array, Indices
from monge.arrays.convert import as_real
from monge.arrays.tensors import is_tensor
from monge.errors import InputError

Convert = Callable[[list[Image.Image]], Array]  # one row for each picture

CAPTIONS_FILE = re.compile(r"(captions|metadata)\.(csv|tsv|txt|xlsx|parquet)(\.gz)?", re.IGNORECASE)
_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm"}
_FORMATS = ["PNG", "JPEG", "WEBP", "AVIF", "BMP", "GIF", "TIFF", "PPM"]  # Pillow hands some others to outside programs
_BATCH, _BATCH_PIXELS = 32, 1 << 25
_UNREADABLE = OSError, ValueError, SyntaxError, Image.DecompressionBombError
_LABELS = "labels", "label", "y", "targets", "target"
_DAMAGED = ValueError, EOFError, zipfile.BadZipFile, zlib.error


@dataclass(frozen=True)
class Images:
    """Images that have not been decoded yet, or what they were converted to."""

    items: Any  # paths or pictures; or an array with one row for each image
    names: list[str] | None = None  # within their folder
    labels: Array | None = None  # the names of subfolders, or a NumPy file's `labels`
    notes: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    resized: int = 0  # how many had to be

    def take(self, rows: Indices) -> Self:
        if len(rows) == len(self.items):  # rows ascend, so this is all of them
            return self
        items = self.items[rows] if isinstance(self.items, np.ndarray) else [self.items[k] for k in rows]
        names = None if self.names is None else [self.names[k] for k in rows]
        return replace(self, items=items, names=names, labels=None if self.labels is None else self.labels[rows])


def is_image_file(path: Any) -> bool:
    return isinstance(path, str | os.PathLike) and Path(path).suffix.lower() in _SUFFIXES


def holds_images(source: Any) -> bool:
    """Whether this is a folder, a list of pictures or image files, or an array or NumPy file of 3 or 4 dimensions."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return path.is_dir() or (path.suffix.lower() in (".npy", ".npz") and bool(_image_arrays(path)))
    if isinstance(source, list | tuple):
        first = source[0] if source else None
        return isinstance(first, Image.Image) or is_image_file(first) or getattr(first, "ndim", 0) in (2, 3)
    return (isinstance(source, np.ndarray) or is_tensor(source)) and source.ndim in (3, 4)


def find_images(source: Any) -> Images:
    """List a folder and those below it, or bring an array into the shape (n, height, width, channels).

    Raises:
        ValueError: There are no images, or an array has no shape that images have.
    """
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return (
            _list_folder(path) if path.is_dir() else find_images([path]) if is_image_file(path) else _read_arrays(path)
        )
    if isinstance(source, list | tuple):
        if all(isinstance(each, str | os.PathLike) for each in source):
            return _list_files([Path(each) for each in source])
        is_picture = [isinstance(each, Image.Image) for each in source]
        if any(is_picture) or len({np.shape(each) for each in source}) > 1:
            return Images(
                [each if known else _from_array(each) for each, known in zip(source, is_picture, strict=True)]
            )
        source = np.stack([as_real(each, "images") for each in source])
    return Images(_channels_last(as_real(source, "images")))


def convert_images(
    images: Images, convert: Convert, progress: Callable[[str, int, int], None] | None = None, deep_white: int = 65535
) -> Images:
    """Decode a few at a time, upright and in RGB, and convert them. Unreadable files are left out and named."""
    items = as_bytes(images.items) if isinstance(images.items, np.ndarray) else images.items
    rows, batch, kept, unreadable = [], [], [], []
    for k, item in enumerate(items):
        try:
            batch.append(_decode(item, deep_white))
            kept.append(k)
        except _UNREADABLE:
            unreadable.append(images.names[k] if images.names else f"image {k}")
        full = len(batch) == _BATCH or sum(each.width * each.height for each in batch) > _BATCH_PIXELS
        if batch and (full or k == len(items) - 1):
            rows.append(convert(batch))
            batch = []
            if progress:
                progress("Reading images", k + 1, len(items))
    if not kept:
        raise InputError(f"No image can be read: {some(unreadable)}. Give PNG, JPEG, WebP or TIFF files.")
    notes = [f"Left out, since they cannot be read as images: {some(unreadable)}."] if unreadable else []
    return replace(
        images.take(np.array(kept)), items=np.concatenate(rows), notes=images.notes + notes, unreadable=unreadable
    )


def resized(width: int, height: int, mode: str = "RGB") -> Convert:
    """A conversion to bytes of shape (n, height, width, channels), which crops the middle and does not stretch."""

    def convert(pictures: list[Image.Image]) -> Array:
        fitted = [ImageOps.fit(picture, (width, height)).convert(mode) for picture in pictures]
        return np.stack([np.atleast_3d(np.asarray(picture)) for picture in fitted])

    return convert


def as_bytes(pixels: Array) -> Array:
    """Pixels from 0 to 255, given those from -1 to 1, 0 to 1, 0 to 255 or 0 to 65,535."""
    if pixels.dtype == np.uint8:
        return pixels
    low, high = float(pixels.min()), float(pixels.max())
    white = 1 if high <= 1.5 else 255 if high <= 300 else 65535
    black = -1 if white == 1 and low < -0.5 else 0
    return np.rint(np.clip((pixels.astype(np.float32) - black) / (white - black), 0, 1) * 255).astype(np.uint8)


def picture_of(pixels: Array) -> Image.Image:
    """From bytes of shape (height, width, channels)."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _from_array(array: Any) -> Image.Image:
    return _decode(as_bytes(_channels_last(as_real(array, "images")[None]))[0])


def deep_white_of(images: Images) -> int:
    """The white of those files and pictures that have 16 bits: that of the least even depth that holds them."""
    brightest = 0
    for item in images.items:
        with suppress(*_UNREADABLE), _opened(item) as picture:
            brightest = max(brightest, int(np.asarray(picture).max()) if picture.mode.startswith("I;16") else 0)
    return next(white for white in ((1 << bits) - 1 for bits in range(8, 17, 2)) if white >= (brightest or 65535))


@contextmanager
def _opened(item: Path | Image.Image) -> Iterator[Image.Image]:
    with (
        warnings.catch_warnings(action="ignore"),
        Image.open(item, formats=_FORMATS) if isinstance(item, Path) else nullcontext(item) as picture,
    ):
        yield picture


def _decode(item: Path | Image.Image | Array, deep_white: int = 65535) -> Image.Image:
    if isinstance(item, Path):
        with _opened(item) as opened:
            return _decode(opened, deep_white)
    if isinstance(item, np.ndarray):
        item = picture_of(item)
    picture = ImageOps.exif_transpose(item)
    if picture.mode.startswith("I;16"):  # Pillow would clip these at 255
        picture = Image.fromarray((np.asarray(picture) // ((deep_white + 1) // 256)).clip(max=255).astype(np.uint8))
    elif picture.mode in ("I", "F"):
        picture = Image.fromarray(as_bytes(np.nan_to_num(np.asarray(picture))))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")


def _channels_last(pixels: Array) -> Array:
    shape = pixels.shape
    if pixels.ndim == 4 and shape[3] not in (1, 3, 4) and shape[1] in (1, 3, 4):
        pixels = np.moveaxis(pixels, 1, 3)
    pixels = pixels[..., None] if pixels.ndim == 3 else pixels
    if pixels.ndim != 4 or pixels.shape[3] not in (1, 3, 4) or not pixels.size:
        raise InputError(f"Images cannot have the shape {shape}. Give (n, height, width), with 1, 3 or 4 channels.")
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels).all(axis=(1, 2, 3))).all():
        raise InputError(f"Image {finite.argmin()} has pixels that are not finite. Drop or fill it.")
    return pixels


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
        found += [Path(parent, name).relative_to(folder) for name in files if _is_shown(name)]
    paths = sorted(path for path in found if is_image_file(path) and (folder / path).is_file())
    if not paths:
        raise InputError(f"{folder} holds no images. Give a folder of PNG, JPEG, WebP or TIFF files.")
    others = sorted(path.as_posix() for path in set(found) - set(paths) if not CAPTIONS_FILE.fullmatch(str(path)))
    names = [os.fsencode(path.as_posix()).decode(errors="replace") for path in paths]
    labels = np.array([name.split("/")[0] for name in names]) if all(len(path.parts) > 1 for path in paths) else None
    notes = [f"Left out, since they are of no known image format: {some(others)}."] if others else []
    return Images([folder / path for path in paths], names, labels, notes)


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "Thumbs.db")


def _image_arrays(path: Path) -> list[str]:
    """The names of a NumPy file's arrays of three or four dimensions, from their headers alone."""
    try:
        if not zipfile.is_zipfile(path):
            return [""] * (np.load(path, mmap_mode="r", allow_pickle=False).ndim in (3, 4))
        with zipfile.ZipFile(path) as archive:
            return [name.removesuffix(".npy") for name in archive.namelist() if _dimensions(archive, name) in (3, 4)]
    except _DAMAGED:
        return []  # the reader of tables says what is wrong


def _dimensions(archive: zipfile.ZipFile, name: str) -> int:
    with archive.open(name) as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        return len((np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)[0])


def _read_arrays(path: Path) -> Images:
    path.stat()
    names = _image_arrays(path)
    if not names:
        raise InputError(
            f"{path} holds no images. Give a folder, an image, or a NumPy file of three or four dimensions."
        )
    if len(names) != 1 and "images" not in names:
        raise InputError(f"{path} holds {len(names)} arrays of images. Save one, or name the right one 'images'.")
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else loaded
            pixels = arrays["images" if "images" in names else names[0]]
            labels = next((arrays[name] for name in _LABELS if name in arrays and name not in names), None)
    except _DAMAGED as error:
        raise InputError(f"{path} is damaged or holds Python objects. Save arrays of numbers in it.") from error
    if pixels.dtype.kind not in "biuf":
        raise InputError(f"{path} holds values of type {pixels.dtype}. Save real numbers in it.")
    if labels is not None and labels.shape not in ((len(pixels),), (len(pixels), 1)):
        raise InputError(f"{path} has {len(pixels):,} images and labels of shape {labels.shape}. Give one for each.")
    return Images(_channels_last(pixels), labels=None if labels is None else labels.ravel())


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")

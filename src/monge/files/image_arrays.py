"""Images in arrays and in NumPy files."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from monge.arrays import Array
from monge.errors import InputError

ARRAY_SUFFIXES = ".npy", ".npz"
_CHANNELS = 1, 3, 4
_NAMES_OF_LABELS = "labels", "label", "y", "targets", "target"
_DAMAGED = ValueError, EOFError, zipfile.BadZipFile, zlib.error


def channels_last(pixels: Array) -> Array:
    """A batch of images in the shape (n, height, width, channels)."""
    shape = pixels.shape
    if pixels.ndim == 3:
        pixels = pixels[..., None]
    elif pixels.ndim == 4 and shape[3] not in _CHANNELS and shape[1] in _CHANNELS:
        pixels = np.moveaxis(pixels, 1, 3)
    if pixels.ndim != 4 or pixels.shape[3] not in _CHANNELS or not pixels.size:
        raise InputError(f"Images cannot have the shape {shape}. Give (n, height, width), with 1, 3 or 4 channels.")
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels).all(axis=(1, 2, 3))).all():
        raise InputError(f"Image {finite.argmin()} has pixels that are not finite. Drop or fill it.")
    return pixels


def image_array_names(path: Path) -> list[str]:
    """The names of a NumPy file's arrays of three or four dimensions, from their headers alone."""
    try:
        if not zipfile.is_zipfile(path):
            return [""] if np.load(path, mmap_mode="r", allow_pickle=False).ndim in (3, 4) else []
        with zipfile.ZipFile(path) as archive:
            return [name.removesuffix(".npy") for name in archive.namelist() if _dimensions(archive, name) in (3, 4)]
    except _DAMAGED:
        return []  # the reader of tables says what is wrong


def _dimensions(archive: zipfile.ZipFile, name: str) -> int:
    with archive.open(name) as file:
        is_old = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
        return len(read_header(file)[0])


def read_image_arrays(path: Path) -> tuple[Array, Array | None]:
    """A NumPy file's images, and their labels if it has any."""
    names = image_array_names(path)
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
            labels = next((arrays[name] for name in _NAMES_OF_LABELS if name in arrays and name not in names), None)
    except _DAMAGED as error:
        raise InputError(f"{path} is damaged or holds Python objects. Save arrays of numbers in it.") from error
    if pixels.dtype.kind not in "biuf":
        raise InputError(f"{path} holds values of type {pixels.dtype}. Save real numbers in it.")
    if labels is not None and labels.shape not in ((len(pixels),), (len(pixels), 1)):
        raise InputError(f"{path} has {len(pixels):,} images and labels of shape {labels.shape}. Give one for each.")
    return channels_last(pixels), None if labels is None else labels.ravel()

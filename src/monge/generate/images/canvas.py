"""The size, range and kind of a model's images: how others are brought to it, and how new ones are given back."""

import math
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from monge.arrays import Array
from monge.arrays.tensors import is_tensor
from monge.errors import InputError
from monge.files.images import Images, as_bytes, convert_images, deep_white_of, find_images, picture_of, resized
from monge.progress import Progress

USUAL_SIDE, LONGEST_SIDE = 64, 128
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_RANGES = (0, 1), (-1, 1), (0, 255), (0, 65535)
_MEASURED = 64  # files whose sizes decide the model's
_AT_ONCE = 1024


@dataclass(frozen=True)
class Canvas:
    height: int
    width: int
    channels: int
    library: str = "numpy"  # or "torch", or "pillow"
    dtype: str = "uint8"
    channel_axis: int | None = None  # of a batch: 1, 3, or None if grey images have none
    black: float = 0
    white: float = 255
    accelerated: bool = False  # a tensor that was not on the CPU
    deep_white: int = 65535  # in files of 16 bits, which often use only 10 or 12

    @classmethod
    def of(cls, source: Any, images: Images, size: int | tuple[int, int] | None) -> Self:
        """For these images, which were found in `source`. Files count as colour until all have been read."""
        first = source[0] if isinstance(source, list | tuple) else source
        if not isinstance(images.items, np.ndarray):
            some = images.take(np.unique(np.linspace(0, len(images.items) - 1, _MEASURED, dtype=int)))
            sizes = convert_images(some, lambda pictures: np.array([each.size[::-1] for each in pictures])).items
            shapes, counts = np.unique(sizes, axis=0, return_counts=True)
            usual = shapes[counts.argmax()] if 2 * counts.max() > len(sizes) else np.median(sizes, axis=0)
            library = "pillow" if isinstance(first, Image.Image) else "numpy"
            return cls(*_fitted(usual[0], usual[1], size), 3, library, "uint8", 3, deep_white=deep_white_of(some))
        _, height, width, channels = images.items.shape
        axis = None if channels == 1 else 3
        if hasattr(first, "shape") and first.ndim + (first is not source) == 4:
            axis = 3 if tuple(first.shape[-3:]) == (height, width, channels) else 1
        library, dtype = ("torch", str(first.dtype)[6:]) if is_tensor(first) else ("numpy", images.items.dtype.name)
        ends = _range_of(images.items)
        return cls(
            *_fitted(height, width, size), channels, library, dtype, axis, *ends, is_tensor(first) and not first.is_cpu
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    def read(self, x: Any, progress: Progress | None = None) -> Images:
        """One image or several, as bytes of this shape. Files that cannot be read are left out, and named in notes."""
        if getattr(x, "ndim", 0) == 2 and x.shape[1] == math.prod(self.shape) > self.width:
            raise InputError(
                f"These look like flattened images. Give `x.reshape(-1, {self.height}, {self.width}, {self.channels})`."
            )
        return self.convert(find_images([x] if self.is_one(x) else x), progress)

    def is_one(self, x: Any) -> bool:
        if isinstance(x, Image.Image) or getattr(x, "ndim", 0) != 3:
            return isinstance(x, Image.Image) or getattr(x, "ndim", 0) == 2
        first, height, width = x.shape
        if self.channels == 1 and (height, width) == self.shape[:2]:
            return False
        return width in _MODES or (self.channels > 1 and first == self.channels)

    def convert(self, images: Images, progress: Progress | None) -> Images:
        if isinstance(images.items, np.ndarray):
            images = replace(images, items=self._levels(images.items))
            if images.items.shape[1:] == self.shape:
                return images
        fit, others = resized(self.width, self.height, _MODES[self.channels]), []

        def convert(pictures: list[Image.Image]) -> Array:
            others.append(sum(picture.size != (self.width, self.height) for picture in pictures))
            return fit(pictures)

        if isinstance(images.items, np.ndarray) and images.items.shape[3] == self.channels == 4:  # decoding drops alpha
            fitted = np.concatenate([convert([picture_of(each)]) for each in images.items])
            return replace(images, items=fitted, resized=len(fitted))
        return replace(convert_images(images, convert, progress, self.deep_white), resized=sum(others))

    def all_of(self, x: Any) -> Tensor:
        """As `read`, where an answer for each image is wanted and so none may be left out."""
        images = x if isinstance(x, Images) else self.read(x)
        if images.unreadable and images is not x:
            raise InputError(f"{images.unreadable[0]} cannot be read as an image. Remove it, or use `monge score`.")
        return as_tensor(images.items)

    def native(self, images: Tensor) -> Any:
        """From floats with their channels first."""
        if self.library == "pillow":
            return [picture_of(each) for each in to_bytes(images)]
        values = self.array(images)
        if self.library == "numpy":
            return values
        return torch.as_tensor(values).to(images.device if self.accelerated else "cpu", getattr(torch, self.dtype))

    def array(self, images: Tensor) -> Array:
        dtype = np.dtype("float32" if self.dtype == "bfloat16" else self.dtype)
        values = images.numpy(force=True).astype(np.promote_types(dtype, np.float32))
        values = values * (self.white - self.black) + self.black
        values = values[:, 0] if self.channel_axis is None else np.moveaxis(values, 1, self.channel_axis)
        return np.ascontiguousarray(values if dtype.kind == "f" else np.rint(values), dtype)

    def _levels(self, pixels: Array) -> Array:
        """From black at 0 to white at 255. Bytes and floats up to 1 may stand for each other."""
        span, ends = self.white - self.black, (self.black, self.white)
        if pixels.dtype == np.uint8 and ends == (0, 255):
            return pixels
        low, high = float(pixels.min()), float(pixels.max())
        of_whole_numbers = ends in _RANGES[2:] and pixels.dtype.kind in "fb"
        if (pixels.dtype == np.uint8 and high > self.white + span) or (of_whole_numbers and -1 <= low <= high <= 1):
            return as_bytes(pixels)
        is_standardised = of_whole_numbers and low < 0 and high < span / 16
        if is_standardised or low < self.black - span / 4 or high > self.white + span / 4:
            raise InputError(
                f"These pixels run from {low:g} to {high:g}, and the model's from {self.black:g} to {self.white:g}. "
                "Scale them as the training images were."
            )
        levels = np.empty(pixels.shape, np.uint8)
        for start in range(0, len(pixels), _AT_ONCE):
            part = pixels[start : start + _AT_ONCE].astype(np.promote_types(pixels.dtype, np.float32))
            levels[start : start + _AT_ONCE] = np.rint(((part - self.black) / span).clip(0, 1) * 255)
        return levels


def as_tensor(pixels: Array) -> Tensor:
    return torch.from_numpy(np.require(pixels, requirements=["C", "W"]))


def to_bytes(images: Tensor) -> Array:
    """Of shape (n, height, width, channels), from floats with their channels first."""
    return (images.permute(0, 2, 3, 1) * 255).round().byte().numpy(force=True)  # type: ignore[no-any-return]


def looks_like_images(given: Any) -> bool:
    first = given[0] if isinstance(given, list | tuple) and given else given
    return isinstance(first, Image.Image | PathLike) or getattr(first, "ndim", 0) >= 2


def _fitted(height: float, width: float, size: int | tuple[int, int] | None) -> tuple[int, int]:
    sides = np.atleast_1d(min(round(max(height, width)), USUAL_SIDE) if size is None else size)
    if (
        sides.dtype.kind not in "iu"
        or sides.shape not in ((1,), (2,))
        or not 0 < sides.min() <= sides.max() <= LONGEST_SIDE
    ):
        raise InputError(f"`size` is {size}. Give the longer side, or (height, width), of up to {LONGEST_SIDE} pixels.")
    if len(sides) == 1:
        sides = np.rint(np.array([height, width]) * sides / max(height, width)).clip(min=1)
    return int(sides[0]), int(sides[1])


def _range_of(pixels: Array) -> tuple[float, float]:
    """A usual range if the pixels fill a quarter of one, and else their own."""
    low, high = float(pixels.min()), float(pixels.max())
    if pixels.dtype == np.uint8:  # so that they mean what they do in a file
        return 0, 255 if high > 1 else 1
    usual = (ends for ends in _RANGES if ends[0] <= low <= high <= ends[1] and 4 * (high - low) >= ends[1] - ends[0])
    fits = (ends for ends in usual if pixels.dtype.kind in "fb" or ends[1] <= np.iinfo(pixels.dtype).max)
    return next(fits, (low, high if high > low else low + 1))

"""The size, range and kind of a model's images: how others are brought to it, and how new ones are given back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from monge.arrays import Array
from monge.arrays.tensors import is_tensor
from monge.errors import InputError, option
from monge.files.captions import with_listed_labels
from monge.files.images import Images, as_bytes, convert_images, find_images, picture_of, pixel_extents, resized
from monge.files.pixel_ranges import (
    BIT_DEPTHS,
    BYTES,
    SIGNED_FRACTIONS,
    PixelKind,
    PixelRange,
    Ranges,
    kind_of,
    nominal_range,
    shared_ranges,
)
from monge.progress import Progress

Size = int | tuple[int, int] | None  # the longer side, or (height, width)

_USUAL_SIDE = 64
_LONGEST_SIDE = 128
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}  # by the number of channels
_MEASURED_FILES = 64  # whose sizes decide the model's
_STANDARDISED_WHITE = 1 / 16  # of a bit depth. Floats that stay below it and go negative were standardised.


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
    file_ranges: Ranges = field(default_factory=dict)  # of the training files or pictures, which give bytes back

    @classmethod
    def of(cls, source: Any, images: Images, size: Size, ranges: Ranges | None = None) -> Self:
        """For these images, which were found in `source`. Files count as colour until all have been read."""
        ranges = ranges or shared_ranges(pixel_extents([images]), stretch=True)
        is_list = isinstance(source, list | tuple)
        first = source[0] if is_list else source
        if not images.is_array:
            library = "pillow" if isinstance(first, Image.Image) else "numpy"
            height, width = _usual_size(images, ranges)
            return cls(*_fitted(height, width, size), 3, library, channel_axis=3, file_ranges=ranges)
        _, height, width, channels = images.items.shape
        channel_axis = None if channels == 1 else 3
        if getattr(first, "ndim", 0) == (3 if is_list else 4):
            channel_axis = 3 if tuple(first.shape[-3:]) == (height, width, channels) else 1
        ((black, white),) = ranges.values()
        dtype = images.items.dtype
        if dtype.kind in "iu":
            white = min(white, np.iinfo(dtype).max)
        canvas = cls(*_fitted(height, width, size), channels, "numpy", dtype.name, channel_axis, black, white)
        if not is_tensor(first):
            return canvas
        name = str(first.dtype).removeprefix("torch.")
        return replace(canvas, library="torch", dtype=name, accelerated=not first.is_cpu)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        fields = dict(saved)
        if white := fields.pop("deep_white", None):  # all that earlier files say of the training files' range
            fields["file_ranges"] = {"bytes": BYTES, "whole": (0, white)}
        fields["file_ranges"] = {kind: PixelRange(*ends) for kind, ends in fields["file_ranges"].items()}
        return cls(**fields)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    def read(self, x: Any, progress: Progress | None = None) -> Images:
        """One image or several, as bytes of this shape. Files that cannot be read are left out, and named in notes."""
        if isinstance(x, Images):  # read already
            return x
        if getattr(x, "ndim", 0) == 2 and x.shape[1] == math.prod(self.shape) > self.width:
            raise InputError(
                f"These look like flattened images. Give `x.reshape(-1, {self.height}, {self.width}, {self.channels})`."
            )
        images = with_listed_labels(find_images([x] if self._is_one_image(x) else x))
        extents = pixel_extents([images])
        ranges = {kind: self._range_for(kind, extent, images.is_array) for kind, extent in extents.items()}
        return self.convert(images, progress, ranges)

    def _is_one_image(self, x: Any) -> bool:
        if getattr(x, "ndim", 0) != 3:
            return isinstance(x, Image.Image) or getattr(x, "ndim", 0) == 2
        first, middle, last = x.shape
        if self.channels == 1 and (middle, last) == (self.height, self.width):
            return False
        return last in _MODES or (self.channels > 1 and first == self.channels)

    def _range_for(self, kind: PixelKind, extent: PixelRange, is_array: bool) -> PixelRange:
        """New pixels are on the scale of the training images, unless they are plainly in other units."""
        trained = self._trained_range(kind, is_array)
        if kind == "bytes":
            return trained if extent.white <= trained.white + trained.span else BYTES
        if is_array or kind not in self.file_ranges:
            if kind == "float" and trained in BIT_DEPTHS and SIGNED_FRACTIONS.holds(extent):
                return nominal_range(kind, extent)
            if not is_array and not trained.holds(extent):  # files of a depth that the model never saw
                return shared_ranges({kind: extent})[kind]
        is_standardised = extent.black < 0 and extent.white < _STANDARDISED_WHITE * trained.span
        if (kind == "float" and trained in BIT_DEPTHS and is_standardised) or not trained.with_overshoot.holds(extent):
            raise InputError(
                f"These pixels run from {extent.black:g} to {extent.white:g}, and the model's from {trained.black:g} "
                f"to {trained.white:g}. Scale them as the training images were."
            )
        return trained

    def _trained_range(self, kind: PixelKind, is_array: bool) -> PixelRange:
        if kind == "bytes" and not is_array:
            return self.file_ranges.get(kind, BYTES)
        if kind != "bytes" and self.file_ranges and "bytes" not in self.file_ranges:  # only deep files
            return self.file_ranges.get(kind, next(iter(self.file_ranges.values())))
        of_samples = PixelRange(self.black, self.white)
        return of_samples if is_array else self.file_ranges.get(kind, of_samples)

    def convert(self, images: Images, progress: Progress | None, ranges: Ranges | None = None) -> Images:
        """As bytes of this shape. The training images need no `ranges`."""
        ranges = ranges or self.file_ranges or {kind_of(images.items): PixelRange(self.black, self.white)}
        if images.is_array and images.items.shape[1:] == self.shape:
            return replace(images, items=as_bytes(images.items, ranges))
        resize = resized(self.width, self.height, _MODES[self.channels])
        of_other_size: list[bool] = []

        def convert(pictures: list[Image.Image]) -> Array:
            of_other_size.extend(picture.size != (self.width, self.height) for picture in pictures)
            return resize(pictures)

        if images.is_array and images.items.shape[3] == self.channels == 4:  # decoding would drop the alpha channel
            pixels = [convert([picture_of(each)]) for each in as_bytes(images.items, ranges)]
            images = replace(images, items=np.concatenate(pixels))
        else:
            images = convert_images(images, convert, progress, ranges)
        return replace(images, resized=sum(of_other_size))

    def all_of(self, x: Any) -> Tensor:
        """As `read`, where an answer for each image is wanted and so none may be left out."""
        images = self.read(x)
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


def as_tensor(pixels: Array) -> Tensor:
    return torch.from_numpy(np.require(pixels, requirements=["C", "W"]))


def to_bytes(images: Tensor) -> Array:
    """Of shape (n, height, width, channels), from floats with their channels first."""
    return (images.permute(0, 2, 3, 1) * 255).round().byte().numpy(force=True)  # type: ignore[no-any-return]


def looks_like_images(given: Any) -> bool:
    first = given[0] if isinstance(given, list | tuple) and given else given
    return isinstance(first, Image.Image | PathLike) or getattr(first, "ndim", 0) >= 2


def _usual_size(images: Images, ranges: Ranges) -> Array:
    """The height and width that most files have, or else the median."""
    some = images.take(np.unique(np.linspace(0, len(images.items) - 1, _MEASURED_FILES, dtype=int)))
    sizes = convert_images(some, lambda pictures: np.array([each.size[::-1] for each in pictures]), None, ranges).items
    distinct, counts = np.unique(sizes, axis=0, return_counts=True)
    return np.asarray(distinct[counts.argmax()] if 2 * counts.max() > len(sizes) else np.median(sizes, axis=0))


def _fitted(height: float, width: float, size: Size) -> tuple[int, int]:
    sides = np.atleast_1d(min(round(max(height, width)), _USUAL_SIDE) if size is None else size)
    is_one_or_two = sides.dtype.kind in "iu" and sides.shape in ((1,), (2,))
    if not (is_one_or_two and 0 < sides.min() <= sides.max() <= _LONGEST_SIDE):
        raise InputError(f"{option('size')} is {size}. Give the longer side or both, of up to {_LONGEST_SIDE} pixels.")
    if len(sides) == 1:
        sides = np.rint(np.array([height, width]) * sides / max(height, width)).clip(min=1)
    return int(sides[0]), int(sides[1])

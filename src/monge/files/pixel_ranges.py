"""Which values are black and white. No file or array records that, so it is settled once for images that meet."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from monge.arrays import Array

PixelKind = Literal["bytes", "whole", "float"]

_LEAST_FILL = 1 / 4  # of a usual range. Pixels that use less of it would keep too few levels in it.
_OVERSHOOT = 1 / 4  # of a range, by which a filter or a generator may take pixels past its ends
_LARGEST_FRACTION = 2  # floats up to this size are taken for shares of white
_LARGEST_FLOAT_BYTE = 4095  # halfway from 8 bits to 16
_PIXELS_AT_ONCE = 1 << 22


class PixelRange(NamedTuple):
    """The values of black and white, or the least and the greatest that some pixels have."""

    black: float
    white: float

    @property
    def span(self) -> float:
        return self.white - self.black

    @property
    def with_overshoot(self) -> "PixelRange":
        return PixelRange(self.black - _OVERSHOOT * self.span, self.white + _OVERSHOOT * self.span)

    def holds(self, other: "PixelRange") -> bool:
        return self.black <= other.black and other.white <= self.white

    def to_bytes(self, pixels: Array) -> Array:
        """From black at 0 to white at 255. A pixel that is no number becomes black."""
        if pixels.dtype == np.uint8 and self == BYTES:
            return pixels
        levels = np.empty(pixels.shape, np.uint8)
        step = max(_PIXELS_AT_ONCE // pixels[0].size, 1)
        for start in range(0, len(pixels), step):
            part = pixels[start : start + step].astype(np.promote_types(pixels.dtype, np.float32))
            if self in BIT_DEPTHS[1:]:
                part *= 256 / (self.white + 1)  # the highest eight bits, which undoes any way of widening a byte
            else:
                part = np.rint((part - self.black) / self.span * 255)
            levels[start : start + step] = np.fmin(np.fmax(part, 0), 255)
        return levels


Ranges = dict[PixelKind, PixelRange]

BIT_DEPTHS = [PixelRange(0, 2**bits - 1) for bits in (8, 10, 12, 14, 16)]
BYTES = BIT_DEPTHS[0]
FRACTIONS = PixelRange(0, 1)
SIGNED_FRACTIONS = PixelRange(-1, 1)
_FLOAT_RANGES = [FRACTIONS, SIGNED_FRACTIONS, BYTES, BIT_DEPTHS[-1]]


def kind_of(pixels: Array) -> PixelKind:
    if pixels.dtype == np.uint8:
        return "bytes"
    return "whole" if pixels.dtype.kind in "iu" else "float"


def extent_of(pixels: Array) -> PixelRange:
    """The least and the greatest of the finite values."""
    extent = PixelRange(float(pixels.min()), float(pixels.max()))
    if np.isfinite(extent).all():
        return extent
    finite = pixels[np.isfinite(pixels)]
    return extent_of(finite) if finite.size else PixelRange(0, 0)


def union(ranges: Iterable[PixelRange]) -> PixelRange:
    blacks, whites = zip(*ranges, strict=True)
    return PixelRange(min(blacks), max(whites))


def shared_ranges(extents: Ranges, *, stretch: bool = False) -> Ranges:
    """The range in which to read each kind of pixel, so that all are on one scale and none is clipped.

    Args:
        extents: Of all the pixels of each kind.
        stretch: Black may rise above 0 if all values lie close together, as temperatures do.
    """
    mixes_units = "float" in extents and len(extents) > 1 and _are_fractions(extents["float"])
    if "bytes" not in extents and not mixes_units:
        return dict.fromkeys(extents, _fitting_range(union(extents.values()), "float" not in extents, stretch))
    # Each kind has its own white. Where one overshoots, all make the same room.
    nominal = {kind: nominal_range(kind, extent) for kind, extent in extents.items()}
    below = max(0, *((own.black - extents[kind].black) / own.span for kind, own in nominal.items()))
    above = max(0, *((extents[kind].white - own.white) / own.span for kind, own in nominal.items()))
    return {
        kind: PixelRange(own.black - below * own.span, own.white + above * own.span) for kind, own in nominal.items()
    }


def nominal_range(kind: PixelKind, extent: PixelRange) -> PixelRange:
    """The usual range that these pixels were meant to have, though they may overshoot it."""
    if kind != "float":
        depths = (each for each in [FRACTIONS, *BIT_DEPTHS] if extent.white <= each.with_overshoot.white)
        return next(depths, PixelRange(0, extent.white))
    if _are_fractions(extent):
        return FRACTIONS if extent.black >= SIGNED_FRACTIONS.black / 2 else SIGNED_FRACTIONS
    return BYTES if extent.white <= _LARGEST_FLOAT_BYTE else BIT_DEPTHS[-1]


def _are_fractions(extent: PixelRange) -> bool:
    return max(map(abs, extent)) <= _LARGEST_FRACTION


def _fitting_range(extent: PixelRange, is_whole: bool, stretch: bool) -> PixelRange:
    """A usual range if the pixels make good use of one, and else their own."""
    from_zero = union([extent, PixelRange(0, 0)])
    if not (stretch and extent.span):
        extent = from_zero
    for usual in [*(BIT_DEPTHS if is_whole else _FLOAT_RANGES), from_zero]:
        if usual.holds(extent) and extent.span >= _LEAST_FILL * usual.span > 0:
            return usual
    return extent if extent.span else FRACTIONS

"""Two sets of points on the device, and the passes of `softmin.py` over their pairs."""

import math
from functools import cached_property
from typing import Literal

import torch
import triton
from torch import Tensor
from torch.nn.functional import pad

from monge.arrays import Floats
from monge.gpu import softmin, upload
from monge.gpu.softmin import AXES, PEAKS, PRODUCT, SUMS, SUMS_AND_COSTS, TILE

Distance = Literal["squared", "euclidean", "cityblock"]

_FORMS = {"squared": softmin.SQUARED, "euclidean": softmin.EUCLIDEAN, "cityblock": softmin.CITY_BLOCK}
_PROGRAMS = 2048  # enough to fill a large device several times
_LOG2_E = 1 / math.log(2)


def _whole_tiles(values: Tensor, fill: float = 0.0) -> Tensor:
    """A vector, or a matrix with its rows too, padded."""
    sides = (0, -values.shape[1] % AXES.value) if values.ndim == 2 else ()
    return pad(values, (*sides, 0, -len(values) % TILE.value), value=fill).contiguous()


class Clouds:
    """No cost between them is greater than `reach`."""

    def __init__(self, x: Floats, y: Floats, distance: Distance, device: torch.device) -> None:
        self.device, self.distance, self.sizes, self.axes = device, distance, (len(x), len(y)), x.shape[1]
        self._given = upload([x, y], device)
        centre = self._given[1].mean(0)
        self.centred = [side - centre for side in self._given]
        self.norms = [side.square().sum(1) for side in self.centred]
        self.radius = math.sqrt(float(torch.cat(self.norms).max())) or 1.0
        self.reach = 4 * self.radius**2 if distance == "squared" else 2 * self.radius * math.sqrt(self.axes)

    @cached_property
    def exact(self) -> list[Tensor]:
        return [_whole_tiles(side) for side in self._given]

    @cached_property
    def double(self) -> list[Tensor]:
        """Centred and within the unit ball, for products."""
        return [_whole_tiles(side / self.radius) for side in self.centred]

    @cached_property
    def single(self) -> list[Tensor]:
        return [side.float() for side in self.double]


class Stream:
    """The entries exp(logs[0][i] + logs[1][j] - rate * cost[i, j]). Axis 0 reduces each row, and axis 1 each column.

    It takes the fastest arithmetic whose rounding, on exponents of this `size`, stays under `noise`: float32 products,
    float64 products, or float64 differences. If `single`, the exponential alone is taken in float32.
    """

    def __init__(self, clouds: Clouds, rate: float, size: float, noise: float, single: bool) -> None:
        self.clouds, self._single = clouds, single
        self._by_products = clouds.distance == "squared" and 2.0**-53 * abs(rate) * clouds.reach < noise
        if self._by_products:
            self._form, factor = PRODUCT, 2 * rate * clouds.radius**2
            self._points = clouds.single if single and 2.0**-24 * size < noise else clouds.double
        else:
            self._form, factor, self._points = _FORMS[clouds.distance], -rate, clouds.exact
        self._rate, self._factor = rate, self._points[0].new_full((1,), factor * _LOG2_E)
        self._offsets: dict[int, Tensor] = {}

    def set_logs(self, axis: int, logs: Tensor) -> None:
        logs = logs - self._rate * self.clouds.norms[axis] if self._by_products else logs
        self._offsets[axis] = _whole_tiles(logs * _LOG2_E, -math.inf).to(self._factor.dtype)

    def peaks(self) -> Tensor:
        """Each row's greatest exponent."""
        return self._reduce(0, self._offsets[1], PEAKS)[0].amax(0) / _LOG2_E

    def sums(self, axis: int, vector: Tensor) -> Tensor:
        """Of entry times `vector`, whose dtype the short runs of the sum have."""
        return self._reduce(axis, _whole_tiles(vector), SUMS)[0].sum(0)

    def row_costs(self) -> Tensor:
        """Each row's sum of entry times cost."""
        clouds = self.clouds
        sums, cores = self._reduce(0, _whole_tiles(torch.ones_like(clouds.norms[1])), SUMS_AND_COSTS).sum(1)
        if not self._by_products:
            return cores
        return (clouds.norms[0] * sums + self.sums(0, clouds.norms[1]) - 2 * clouds.radius**2 * cores).clamp(min=0)

    def times(self, axis: int, values: Tensor, per_distance: bool = False) -> Tensor:
        """The entries, or their transpose, times a float64 matrix."""
        padded, (x, y, *_) = _whole_tiles(values), self._sides(axis)
        width = padded.shape[1]
        block, out = 64 if width % 64 == 0 else AXES.value, padded.new_empty((len(x), width))
        with torch.cuda.device_of(out):
            softmin.apply_kernel[(len(x) // TILE.value, width // block)](
                *self._sides(axis), padded, out, len(y), self.clouds.axes, x.shape[1], width,
                FORM=self._form.value, PER_DISTANCE=per_distance, WIDTH=block, enable_fp_fusion=True,
            )  # fmt: skip
        return out[: self.clouds.sizes[axis], : values.shape[1]]

    def slopes(self, axis: int) -> Tensor:
        """The gradient of the sum of entry times cost by one side's points, with the entries held fixed."""
        own, others = self.clouds.centred[axis], self.clouds.centred[1 - axis]
        squared = self.clouds.distance == "squared"
        pulls = self.times(axis, pad(others, (0, 1), value=1.0), per_distance=not squared)
        return (2 if squared else 1) * (pulls[:, -1:] * own - pulls[:, :-1])

    def _sides(self, axis: int) -> tuple[Tensor, ...]:
        return self._points[axis], self._points[1 - axis], self._offsets[axis], self._offsets[1 - axis], self._factor

    def _reduce(self, axis: int, vector: Tensor, wanted: triton.language.constexpr) -> Tensor:
        """Few rows would leave the device idle, so the columns are shared out too. Returns (results, shares, rows)."""
        x, y, *_ = sides = self._sides(axis)
        tiles = len(x) // TILE.value
        share = max(triton.cdiv(len(y) // TILE.value, triton.cdiv(_PROGRAMS, tiles)), 4) * TILE.value
        out = x.new_empty((1 + (wanted is SUMS_AND_COSTS), triton.cdiv(len(y), share), len(x)), dtype=torch.float64)
        with torch.cuda.device_of(out):
            softmin.reduce_kernel[(tiles, out.shape[1])](
                *sides, vector, out, len(x), len(y), self.clouds.axes, x.shape[1], share,
                FORM=self._form.value, WANTED=wanted.value, SINGLE=self._single, enable_fp_fusion=True,
            )  # fmt: skip
        return out[..., : self.clouds.sizes[axis]]

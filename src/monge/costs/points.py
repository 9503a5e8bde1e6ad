"""The cost of moving between two sets of points."""

from copy import copy
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from monge.arrays import Floats, Indices
from monge.arrays.convert import as_point_pair, labels
from monge.arrays.tensors import first_tensor, refuse_gradients
from monge.costs.base import Cost
from monge.costs.matrix import Matrix
from monge.costs.names import Names
from monge.kernels.distances import fill_pairs, fill_rows, finish_products
from monge.kernels.rows import CITY_BLOCK, GREAT_CIRCLE, SQUARED, CostRows
from monge.kernels.threads import run_blocks

Metric = Literal["sqeuclidean", "euclidean", "cityblock", "cosine", "haversine"]

_CHEAP_DIMENSIONS = 4  # up to here, computing a row is as fast as reading it from memory
_PRODUCT_DIMENSIONS = 24  # from here, a matrix product beats differences
_MOST_KEPT = 1 << 27  # cells: 1 GiB


class Points(Cost):
    """The distances from each point of `x` to each point of `y`, worked out as a solver needs them.

    Args:
        x: Shape (n, d), or (n,) for points on a line. These are the rows.
        y: Shape (m, d). These are the columns.
        metric: "sqeuclidean", "euclidean", "cityblock", "cosine" (1 less the cosine of the angle), or "haversine"
            (km along the Earth, from degrees of latitude and longitude).

    Raises:
        ValueError: The shapes disagree, or a point is not finite or has no meaning under the metric.
    """

    def __init__(self, x: Any, y: Any, metric: Metric = "sqeuclidean") -> None:
        if metric not in get_args(Metric):
            raise ValueError(f"There is no metric {metric!r}. Choose from {', '.join(get_args(Metric))}.")
        refuse_gradients(x=x, y=y)
        self.tensor, self.names, self.metric = first_tensor(x, y), Names(labels(x)[0], labels(y)[0]), metric
        if metric == "haversine":
            x, y = _latitude_first(x), _latitude_first(y)
        self.x, self.y = as_point_pair(x, y)
        self.shape = len(self.x), len(self.y)
        self._kind = {"cityblock": CITY_BLOCK, "haversine": GREAT_CIRCLE}.get(metric, SQUARED)
        self._power = 0.5 if metric == "euclidean" else 1.0
        self._x, self._y = self._embed(self.x, 0), self._embed(self.y, 1)
        if (
            metric in ("sqeuclidean", "euclidean", "cityblock")
            and not 1e-140 < (span := extent(self.x, self.y) or 1) < 1e140
        ):
            raise ValueError(f"The points span {span:.3g}, whose square float64 cannot hold. Rescale them.")

    def __repr__(self) -> str:
        return f"Points({self.shape[0]:,} × {self.shape[1]:,}, metric={self.metric!r})"

    def _embed(self, points: Floats, axis: int) -> Floats:
        """Coordinates in which the metric is a function of the differences."""
        if self.metric == "cosine":
            largest = np.abs(points).max(1, keepdims=True)
            if not largest.all():
                zero = self.names.phrase(axis, [int(largest.argmin())])
                raise ValueError(
                    f"The point of {zero} is all zeros, so it has no angle. Drop it, or use another metric."
                )
            points = points / largest
            points /= np.sqrt(2 * (points * points).sum(1, keepdims=True))
        if self.metric == "haversine" and len(points):
            if points.shape[1] != 2:
                raise ValueError(f"Haversine needs two coordinates, latitude and longitude, not {points.shape[1]}.")
            if (outside := np.flatnonzero((np.abs(points) > (90, 360)).any(1))).size:
                where, place = self.names.phrase(axis, outside[:1].tolist()), tuple(points[outside[0]].tolist())
                raise ValueError(
                    f"The point of {where} is {place}, which is not on the Earth. "
                    "Give degrees, with latitude (-90 to 90) before longitude."
                )
            north, east = np.radians(points).T
            points = np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=1)
        return np.ascontiguousarray(points)

    def _with(self, x: Floats, y: Floats) -> "Points":
        """The same metric between other embedded points, for solvers only."""
        other = copy(self)
        for cached in ("_y_by_axis", "_matrix", "forbids_any"):
            vars(other).pop(cached, None)
        other._x, other._y, other.shape = np.ascontiguousarray(x), np.ascontiguousarray(y), (len(x), len(y))
        return other

    @classmethod
    def to_power(cls, x: Floats, y: Floats, power: float) -> "Points":
        """Euclidean distances to a power. One that overflows forbids its pair."""
        points = cls(x[:0], y[:0])._with(x, y)
        points._power = power / 2
        return points

    def transposed(self) -> "Points":
        return self._with(self._y, self._x)

    def take(self, rows: Indices, cols: Indices) -> "Points":
        return self._with(self._x[rows], self._y[cols])

    def bordered(self, right: float, corner: float) -> Matrix:
        n, m = self.shape
        if n * m > 4 * _MOST_KEPT:
            raise ValueError(
                f"Moving only part of the mass between {n:,} and {m:,} points needs {n * m / 2**27:.0f} GiB, "
                "and the limit is 4 GiB. Pass the pairs that may be used as a sparse matrix."
            )
        values = np.zeros((n + 1, m + 1))
        self._fill(0, values[:n, :m])
        values[:n, m], values[n, m] = right, corner
        return Matrix(values)

    @cached_property
    def _y_by_axis(self) -> Floats:
        return np.ascontiguousarray(self._y.T)

    def _streamed(self, first_row: int = 0) -> CostRows:
        (m, d), x = self._y.shape, self._x[first_row:]
        slow = self._kind == GREAT_CIRCLE or self._power not in (0.5, 1)
        effort = m * (1 + d // 2 + 40 * slow)
        return CostRows(self._kind, m, effort, x.ctypes.data, d, self._y_by_axis.ctypes.data, 0, self._power)

    def for_kernels(self) -> CostRows:
        n, m = self.shape
        cheap = self._streamed().effort <= m * (1 + _CHEAP_DIMENSIONS // 2)
        return self._streamed() if cheap or n * m > _MOST_KEPT else self._matrix.for_kernels()

    @cached_property
    def _matrix(self) -> Matrix:
        return Matrix(self.block(0, self.shape[0]))

    def block(self, lo: int, hi: int) -> Floats:
        block = np.empty((hi - lo, self.shape[1]))
        self._fill(lo, block)
        return block

    def _fill(self, first_row: int, out: Floats) -> None:
        if not out.size:
            return
        if self._kind == SQUARED and self._x.shape[1] >= _PRODUCT_DIMENSIONS and len(out) >= 8:
            self._fill_by_products(first_row, out)
            return
        rows, address, stride = self._streamed(first_row), out.ctypes.data, out.strides[0]
        run_blocks(lambda lo, hi, _: fill_rows(lo, hi, rows, address, stride), len(out), rows.effort)

    def _fill_by_products(self, first_row: int, out: Floats) -> None:
        """|x|² + |y|² - 2 x·y about the centre, and differences for the pairs so close that this loses digits."""
        centre = self._y.mean(0)
        x, y = self._x[first_row : first_row + len(out)] - centre, self._y - centre
        x_norms, y_norms = np.einsum("ij,ij->i", x, x), np.einsum("ij,ij->i", y, y)
        step = max((1 << 31) // y.size, 8)  # Ctrl-C is seen between products
        for lo in range(0, len(out), step):
            np.matmul(x[lo : lo + step], y.T, out=out[lo : lo + step])
        rows, points, address, stride = self._streamed(first_row), self._y.ctypes.data, out.ctypes.data, out.strides[0]
        run_blocks(
            lambda lo, hi, _: finish_products(lo, hi, rows, points, x_norms, y_norms, address, stride),
            len(out),
            rows.effort,
        )

    def at(self, rows: Indices, cols: Indices) -> Floats:
        x, y = self._x[rows], self._y[cols]
        out = np.empty(len(x))
        if len(x):
            fill_pairs(CostRows(self._kind, 1, 1, x.ctypes.data, x.shape[1], y.ctypes.data, 0, self._power), out)
        return out


def _latitude_first(points: Any) -> Any:
    columns = labels(points)[1] or []
    swapped = len(columns) == 2 and [("lat" in str(column).lower()) for column in columns] == [False, True]
    return points[columns[::-1]] if swapped else points


def extent(x: Floats, y: Floats) -> float:
    """The longest side of the box around all points."""
    if not len(x) or not len(y):
        return 0.0
    high, low = np.maximum(x.max(0), y.max(0)), np.minimum(x.min(0), y.min(0))
    return 2 * float((high / 2 - low / 2).max())

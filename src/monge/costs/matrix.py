"""A cost stored as a dense matrix."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from monge.arrays import Array, Indices
from monge.costs.base import Cells, Cost, as_dense, border_type
from monge.kernels.rows import FLOAT32, FLOAT64, INT32, INT64, CostRows
from monge.kernels.threads import run_blocks

KINDS = {np.dtype(np.float64): FLOAT64, np.dtype(np.float32): FLOAT32, np.dtype(np.int64): INT64}  # for every kernel
_KINDS = KINDS | {np.dtype(np.int32): INT32}
_TILE = 64


class Matrix(Cost):
    def __init__(self, values: Array, integral: bool | None = None) -> None:
        self.values = values
        self.shape = values.shape
        self.integral = values.dtype.kind != "f" if integral is None else integral

    def block(self, lo: int, hi: int) -> Array:
        return self.values[lo:hi]

    def at(self, rows: Indices, cols: Indices) -> Array:
        return self.values[rows, cols]

    def transposed(self) -> "Matrix":
        return Matrix(self.values.T, self.integral)

    def take(self, rows: Indices, cols: Indices) -> "Matrix":
        return Matrix(self.values[np.ix_(rows, cols)], self.integral)

    def bordered(self, right: float, corner: float) -> "Matrix":
        n, m = self.shape
        values: Array = np.empty((n + 1, m + 1), border_type(self.values, right))
        values[:n, :m], values[:n, m], values[n, :m], values[n, m] = self.values, right, 0, corner
        return Matrix(values, self.integral and right % 1 == 0)

    def pull_back(self, weighted: Iterable[Cells], wanted: Sequence[bool]) -> list[Array | None]:
        return [as_dense(weighted, self.shape, np.float32 if self.values.dtype == np.float32 else np.float64)]

    @property
    def reads_faster_transposed(self) -> bool:
        return abs(self.values.strides[0]) < abs(self.values.strides[1])

    def for_kernels(self) -> CostRows:
        values = self._readable
        return CostRows(_KINDS[values.dtype], self.shape[1], self.shape[1], values.ctypes.data, values.strides[0])

    @cached_property
    def _readable(self) -> Array:
        """The matrix itself if kernels can read its rows in place, else the one copy that a solve may make."""
        source = self.values
        if source.dtype in _KINDS and source.strides[1] == source.itemsize and source.flags.aligned:
            return source
        dtype = np.float32 if np.can_cast(source.dtype, np.float32) else np.float64
        copy = np.empty(self.shape, source.dtype if source.dtype in _KINDS else dtype)
        # A transposed source is read a few of its rows at a time, which stay in cache until they are used up.
        tile = _TILE if self.reads_faster_transposed else self.shape[1]

        def fill(lo: int, hi: int, thread: int) -> None:
            for start in range(0, self.shape[1], tile):
                copy[lo:hi, start : start + tile] = source[lo:hi, start : start + tile]

        run_blocks(fill, self.shape[0], 2 * self.shape[1])
        return copy

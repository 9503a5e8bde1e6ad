"""A cost that lists its allowed pairs."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.costs.base import Cells, Cost, as_costs, border_type, select
from monge.errors import InputError
from monge.kernels.rows import SPARSE, CostRows


class Sparse(Cost):
    """Compressed rows, each with its columns ascending. Unlike SciPy's, they can hold Python's integers."""

    def __init__(self, width: int, starts: Indices, cols: Indices, values: Array, integral: bool | None = None) -> None:
        self.shape = len(starts) - 1, width
        self.starts, self.cols = np.ascontiguousarray(starts, np.int64), np.ascontiguousarray(cols, np.int32)
        self.values = values
        self.integral = values.dtype.kind != "f" if integral is None else integral

    @classmethod
    def from_scipy(cls, matrix: Any) -> "Sparse":
        if matrix.format == "dia":  # SciPy's conversion would drop its stored zeros
            places = np.arange(1, matrix.data.size + 1).reshape(matrix.data.shape)
            stored = type(matrix)((places, matrix.offsets), shape=matrix.shape).tocsr()
            stored.data = matrix.data.ravel()[stored.data - 1]
            matrix = stored
        matrix = matrix.tocsr()
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
            raise InputError("The sparse cost has row pointers that fall. Rebuild it.")
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        cols = matrix.indices[: matrix.nnz]
        if len(cols) and not 0 <= cols.min() <= cols.max() < matrix.shape[1]:
            raise InputError(f"The sparse cost has column indices outside its shape, {matrix.shape}. Rebuild it.")
        return cls(matrix.shape[1], matrix.indptr, cols, as_costs(matrix.data[: matrix.nnz]))

    @classmethod
    def from_tensor(cls, tensor: Any) -> "Sparse":
        merged = tensor.to_sparse_coo().coalesce()
        rows, cols = merged.indices().numpy(force=True)
        cost = cls.from_pairs(tuple(tensor.shape), rows, cols, as_costs(merged.values()))
        cost.tensor, cost.inputs = tensor, (merged.values(),)
        return cost

    @classmethod
    def from_pairs(
        cls, shape: tuple[int, int], rows: Indices, cols: Indices, values: Array, integral: bool | None = None
    ) -> "Sparse":
        """From distinct pairs, in any order that keeps each row's columns ascending."""
        order = np.argsort(rows, kind="stable")
        starts = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=shape[0]))])
        return cls(shape[1], starts, cols[order], values[order], integral)

    @cached_property
    def rows(self) -> Indices:
        return np.repeat(np.arange(self.shape[0]), np.diff(self.starts))

    def chunks(self) -> Iterator[Cells]:
        yield self.rows, self.cols, self.values

    def block(self, lo: int, hi: int) -> Array:
        stored = slice(self.starts[lo], self.starts[hi])
        block = np.full((hi - lo, self.shape[1]), np.inf)
        block[np.repeat(np.arange(hi - lo), np.diff(self.starts[lo : hi + 1])), self.cols[stored]] = self.values[stored]
        return block

    def places(self, rows: Indices, cols: Indices) -> Indices:
        """Where these pairs are stored, or would be."""
        return np.searchsorted(self.rows * self.shape[1] + self.cols, np.asarray(rows, np.int64) * self.shape[1] + cols)

    def at(self, rows: Indices, cols: Indices) -> Array:
        places = self.places(rows, cols)
        stored = (places < self.starts[1:][rows]) & (np.append(self.cols, -1)[places] == cols)
        if stored.all():
            return self.values[places]
        return np.where(stored, np.append(self.values, 0)[places], np.inf)

    def pull_back(self, weighted: Iterable[Cells], wanted: Sequence[bool]) -> list[Array | None]:
        gradient = np.zeros(len(self.values))
        for cells in weighted:
            rows, cols, weights = select(cells, cells[2] != 0)
            gradient[self.places(rows, cols)] = weights
        return [gradient]

    def transposed(self) -> "Sparse":
        return Sparse.from_pairs(self.shape[::-1], self.cols, self.rows, self.values, self.integral)

    def take(self, rows: Indices, cols: Indices) -> "Sparse":
        new_row, new_col = np.full(self.shape[0], -1), np.full(self.shape[1], -1)
        new_row[rows], new_col[cols] = np.arange(len(rows)), np.arange(len(cols))
        i, j = new_row[self.rows], new_col[self.cols]
        kept = (i >= 0) & (j >= 0)
        return Sparse.from_pairs((len(rows), len(cols)), i[kept], j[kept], self.values[kept], self.integral)

    def bordered(self, right: float, corner: float) -> "Sparse":
        n, m = self.shape
        rows = np.concatenate([self.rows, np.arange(n), np.full(m + 1, n)])
        cols = np.concatenate([self.cols, np.full(n, m), np.arange(m + 1)])
        dtype = border_type(self.values, right)
        values = np.concatenate([self.values.astype(dtype), np.array([right] * n + [0] * m + [corner], dtype)])
        return Sparse.from_pairs((n + 1, m + 1), rows, cols, values, self.integral and right % 1 == 0)

    def for_kernels(self) -> CostRows:
        values, cols, starts = (array.ctypes.data for array in (self._floats, self.cols, self.starts))
        return CostRows(SPARSE, self.shape[1], 4 * len(self.cols) // self.shape[0] + 1, values, 0, cols, starts)

    @cached_property
    def _floats(self) -> Floats:
        return np.ascontiguousarray(self.values, np.float64)

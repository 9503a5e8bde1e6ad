"""What every kind of cost can do."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.arrays.convert import EXACT_INTEGERS, as_real
from monge.costs.names import Names
from monge.errors import InputError
from monge.kernels.rows import CostRows

Cells = tuple[Indices, Indices, Array]
_CHUNK = 1 << 16


class Cost(ABC):
    """A cost for each pair of a row and a column. An infinite cost forbids its pair."""

    shape: tuple[int, int]
    integral = False  # every finite cost is an integer, and results must be exact
    tensor: Any = None  # one of the caller's tensors, if results should be tensors too
    inputs: tuple[Any, ...] = ()  # what the caller made the cost of, where that may be tensors
    tiled = False  # rows are far cheaper in tiles than one by one
    grid: tuple[int, ...] | None = None  # the shape that masses may have, if not flat
    boxed = False  # points whose sides are both in the order of `boxes.py`

    @abstractmethod
    def block(self, lo: int, hi: int) -> Array:
        """Rows `lo` to `hi` as a matrix, which the caller must not change."""

    @abstractmethod
    def at(self, rows: Indices, cols: Indices) -> Array:
        """The costs of these pairs, unrounded."""

    @abstractmethod
    def for_kernels(self) -> CostRows:
        """The cost as kernels read it, valid for as long as this object lives."""

    @abstractmethod
    def transposed(self) -> "Cost": ...

    @abstractmethod
    def take(self, rows: Indices, cols: Indices) -> "Cost":
        """The cost between these rows and columns, both ascending."""

    @abstractmethod
    def bordered(self, right: float, corner: float) -> "Cost":
        """With one more column that costs `right` and one more row that costs 0; they meet at `corner`."""

    def pull_back(self, weighted: Iterable[Cells], wanted: Sequence[bool]) -> list[Array | None]:
        """The gradient of the sum of weight times cost by the `wanted` inputs. A matrix of weights is whole rows."""
        return [None] * len(wanted)

    def gradients(self, weighted: Iterable[Cells], wanted: Sequence[bool]) -> list[Array | None]:
        """As `pull_back`, where `wanted` may go on past the cost's inputs, and may want none of them."""
        wanted = wanted[: len(self.inputs)]
        return self.pull_back(weighted, wanted) if any(wanted) else [None] * len(wanted)

    def tiles(self, rows: Indices, rough: bool = False) -> Iterator[tuple[int, int, CostRows]]:
        """Ranges that cover these ascending rows, each valid for them until the next one.

        If `rough`, they have only the digits of float32, and their `sign` is their unit.
        """
        yield 0, self.shape[0], self.for_kernels()

    @property
    def vast(self) -> bool:
        """Whether the pairs are too many to list, and far more than the input."""
        return False

    @property
    def reads_faster_transposed(self) -> bool:
        return False

    @cached_property
    def forbids_any(self) -> bool:
        return sum(int(is_finite(values).sum()) for _, _, values in self.chunks()) < self.shape[0] * self.shape[1]

    def row(self, i: int) -> Floats:
        return self.block(i, i + 1).astype(np.float64).ravel()

    def chunks(self) -> Iterator[Cells]:
        """All stored cells, a bounded number at a time, as rows, columns and costs that broadcast together."""
        n, m = self.shape
        step = max(_CHUNK // max(m, 1), min(64, 32 * _CHUNK // max(m, 1)), 1)  # products need a few rows
        for lo in range(0, n, step):
            hi = min(lo + step, n)
            yield np.arange(lo, hi)[:, None], np.arange(m), self.block(lo, hi)

    def allowed(self, test: Callable[[Array], Array] | None = None) -> Cells:
        """All pairs that are not forbidden, or whose costs pass the test, row by row."""
        parts = [select(cells, (test or is_finite)(cells[2])) for cells in self.chunks()]
        rows, cols, values = (np.concatenate(part) for part in zip(*parts, strict=True))
        return rows, cols, values

    def is_valid(self, sign: float) -> bool:
        try:
            self.check(sign, Names())
        except InputError:
            return False
        return True

    def check(self, sign: float, names: Names) -> None:
        """Raise if a cost is NaN, or is minus infinity where costs are minimised."""
        for cells in self.chunks():
            values = cells[2]
            invalid = (values != values) | ((values == -np.inf) & (sign > 0))
            if invalid.any():
                i, j, value = (part[0] for part in select(cells, invalid))
                raise InputError(
                    f"The cost at {names.phrase(0, [i])}, {names.phrase(1, [j])} is "
                    f"{'NaN' if value != value else value}. Give it a number, or inf to forbid the pair."
                )


def as_costs(given: Any) -> Array:
    """As `as_real`, with floats that are wider than float64 rounded to it, as every solver reads them."""
    values = as_real(given, "cost")
    if values.dtype != np.longdouble:
        return values
    if np.abs(values[np.isfinite(values)]).max(initial=0) > sys.float_info.max:
        raise InputError("A cost is too large for float64. Rescale the costs, or forbid the pair with inf.")
    return values.astype(np.float64)


def is_finite(values: Array) -> Array:
    """As `np.isfinite` for values that are not NaN, Python's integers included."""
    finite: Array = (values != np.inf) & (values != -np.inf)
    return finite


def select(cells: Cells, mask: Array) -> Cells:
    rows, cols, values = cells
    if mask.ndim == 1:
        return rows[mask], cols[mask], values[mask]
    i, j = np.divmod(np.flatnonzero(mask), mask.shape[1])
    return rows[i, 0], cols[j], values[i, j]


def as_dense(cells: Iterable[Cells], shape: tuple[int, int], dtype: type) -> Array:
    """A matrix of these values, and zero elsewhere."""
    dense: Array = np.zeros(shape, dtype)
    for rows, cols, values in cells:
        dense[(rows, cols) if values.ndim == 1 else slice(rows[0, 0], rows[-1, 0] + 1)] = values
    return dense


def border_type(values: Array, right: float) -> type:
    """A dtype that holds these values, a border and infinity, all unrounded."""
    if values.dtype.kind == "f":
        return np.float64
    wide = values.dtype == object or max(int(values.max(initial=0)), -int(values.min(initial=0))) > EXACT_INTEGERS
    return object if wide or (isinstance(right, int) and abs(right) > EXACT_INTEGERS) else np.float64

"""`assign_batch`: many assignments at once."""

import math
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from monge.arrays import Array, Indices
from monge.arrays.convert import as_real
from monge.arrays.tensors import is_tensor
from monge.costs import Names, as_cost
from monge.kernels.batch import solve_batch
from monge.kernels.rows import FLOAT64
from monge.kernels.small import FAILED, work_size
from monge.kernels.threads import run_blocks
from monge.solve.assign import KINDS, SMALL, as_limit, assign, is_sure, room
from monge.solve.results import Assignment, Terms

_COPIED = 2000  # cells; copying smaller matrices together is faster than asking each for its address


class Assignments(Sequence[Assignment]):
    """A batch's results. All are solved, and each becomes an `Assignment` when it is read.

    Attributes:
        costs: Each problem's total, as one float64 array.
    """

    def __init__(self, problems: Indices, whole: bool, terms: Terms, given: Any) -> None:
        sizes = np.minimum(problems[1], problems[2]), problems[1] + problems[2]
        problems[3:] = np.cumsum(sizes, 1) - sizes
        self._problems, self._whole, self._terms, self._given = problems, whole, terms, given
        self._rows, self._cols = np.empty((2, sizes[0].sum()), np.int64)
        self._prices, self._found = np.empty(sizes[1].sum()), np.full((4, problems.shape[1]), float(FAILED))
        self._apart: dict[int, Assignment] = {}
        self._listed: list[list[int]] = []
        self.costs = self._found[1]

    def __len__(self) -> int:
        return len(self.costs)

    def __repr__(self) -> str:
        return f"Assignments({len(self):,} problems, cost={self.costs.sum():.10g})"

    @overload
    def __getitem__(self, index: int) -> Assignment: ...
    @overload
    def __getitem__(self, index: slice) -> list[Assignment]: ...
    def __getitem__(self, index: int | slice) -> Assignment | list[Assignment]:
        k = range(len(self))[index]
        if isinstance(k, range):
            return [self[each] for each in k]
        if k in self._apart:
            return self._apart[k]
        self._listed = self._listed or np.c_[self._problems[1:].T, self._found[0].astype(np.int64)].tolist()
        n, m, pair, price, count = self._listed[k]
        total = self.costs.item(k)
        rows, cols = self._rows[pair : pair + count], self._cols[pair : pair + count]
        prices = self._prices[price : price + n + m]
        result = Assignment(rows, cols, int(total) if self._whole else total, prices, n, self._terms)
        return result if self._given is None else result.as_tensors(as_cost(self._given[k]))

    def _solve(self, kind: int) -> Indices:
        """Solve the small problems in the dense kernel. Returns those that are left."""
        problems, terms = self._problems, self._terms
        cells = problems[1] * problems[2]
        problems[0] *= (cells > 0) & (cells <= SMALL)
        if problems[0].any():
            short, long = (pick(problems[1], problems[2])[problems[0] != 0] for pick in (np.minimum, np.maximum))
            size = int(work_size(short, long).max())
            limit = math.inf if terms.max_cost is None else terms.sign * terms.max_cost
            state = problems, kind, terms.sign, limit, self._whole
            results = self._rows, self._cols, self._prices, self._found
            effort = int(np.mean(cells * (8 + np.sqrt(short.mean())))) + 3000
            run_blocks(lambda lo, hi, _: solve_batch(lo, hi, *state, room(size), *results), len(self), effort)
        return np.flatnonzero((self._found[0] == FAILED) | ~is_sure(self._whole, self._found[2], self._found[3]))


def assign_batch(costs: Any, *, maximize: bool = False, max_cost: float | None = None) -> Assignments:
    """Solve each of many costs as `assign` does, in one compiled call.

    Args:
        costs: An array or tensor of shape (k, n, m), or a sequence of costs of any shapes and kinds.
        maximize, max_cost: As for `assign`, and the same for all.

    Raises:
        InfeasibleError, ValueError: As for `assign`, naming the problem.

    Example:
        >>> [result.cost for result in assign_batch([[[4, 1], [2, 8]], [[7, 5, 6]]])]
        [3, 5]
    """
    terms = Terms(maximize, None if max_cost is None else as_limit(max_cost, maximize), Names())
    stacked = getattr(costs, "dtype", object) != object  # noqa: E721
    if stacked and costs.ndim != 3:
        raise ValueError(f"`costs` has shape {tuple(costs.shape)}. Give three axes or a list; `assign` takes one cost.")
    costs = costs if stacked else list(costs)
    tensors = is_tensor(costs) or (not stacked and bool(costs) and is_tensor(costs[0]))
    problems = np.zeros((5, len(costs)), np.int64)
    dtype, _memory = (_locate_stack if stacked else _locate_list)(costs, tensors, problems)
    results = Assignments(problems, dtype.kind != "f", terms, costs if tensors else None)
    for k in results._solve(KINDS.get(dtype, FLOAT64)).tolist():
        try:
            result = results._apart[k] = assign(costs[k], maximize=maximize, max_cost=max_cost)
        except (ValueError, TypeError) as error:
            error.args = (f"Problem {k}: {error}",)
            raise
        results.costs[k] = result.cost.item() if is_tensor(result.cost) else result.cost  # type: ignore[attr-defined]
    return results


def _readable(values: Array) -> Array:
    return np.require(values, values.dtype if values.dtype in KINDS else np.float64, ["C", "A"])


def _locate_stack(costs: Any, tensors: bool, problems: Indices) -> tuple[np.dtype[Any], Any]:
    """Write each problem's address and shape. Returns their dtype, and the memory that must outlive the solve."""
    if np.ma.isMaskedArray(costs):
        return costs.dtype, None
    values = as_real(costs, "costs")
    memory = _readable(values)
    problems[0] = memory.ctypes.data + memory.itemsize * math.prod(memory.shape[1:]) * np.arange(len(memory))
    problems[1], problems[2] = memory.shape[1:]
    return _as_read(values.dtype, memory.dtype), memory


def _as_read(given: np.dtype[Any], stored: np.dtype[Any]) -> np.dtype[Any]:
    """The stored dtype, or for integers that are stored as float64 one of integers that is not among the `KINDS`."""
    return stored if (given.kind == "f") == (stored.kind == "f") else np.dtype(np.int8)


def _locate_list(costs: list[Any], tensors: bool, problems: Indices) -> tuple[np.dtype[Any], Any]:
    """As `_locate_stack`, for the plain arrays or tensors that have the first one's dtype."""
    arrays: list[Any] = [as_real(cost, "costs") if is_tensor(cost) else None for cost in costs] if tensors else costs
    dtype = next((each.dtype for each in arrays if type(each) is np.ndarray and each.size), np.dtype(object))
    plain = [k for k, each in enumerate(arrays) if type(each) is np.ndarray and each.ndim == 2 and each.dtype == dtype]
    if not plain or dtype.kind not in "fiub":
        return dtype, None
    arrays = arrays if len(plain) == len(arrays) else [arrays[k] for k in plain]
    shapes = np.fromiter((size for each in arrays for size in each.shape), np.int64).reshape(-1, 2).T
    cells = shapes[0] * shapes[1]
    if cells.mean() < _COPIED:
        memory = [_readable(np.concatenate(arrays, axis=None))]
        addresses = memory[0].ctypes.data + memory[0].itemsize * (np.cumsum(cells) - cells)
    else:
        memory = [each if each.flags.carray and dtype in KINDS else _readable(each) for each in arrays]
        addresses = [each.ctypes.data for each in memory]
    problems[0, plain], problems[1:3, plain] = addresses, shapes
    return _as_read(dtype, memory[0].dtype), memory

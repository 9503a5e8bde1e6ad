"""`assign_batch`: many assignments at once."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, overload

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.arrays.convert import as_real
from monge.arrays.tensors import first_tensor, is_tensor, like, to_numpy
from monge.costs import as_cost
from monge.costs.matrix import KINDS
from monge.errors import InputError
from monge.gpu import Padded, is_remote, uses_kernels
from monge.kernels.batch import ADDRESS, COUNT, FIELDS, IDENTITIES, KIND, UNREAD, WHOLE, lay_out, locate, solve_batch
from monge.kernels.small import FAILED
from monge.kernels.threads import run_blocks
from monge.solve.arithmetic import WHOLE_LIMIT
from monge.solve.assign import assign
from monge.solve.certify import HEADROOM
from monge.solve.engines.dense import room
from monge.solve.problem import Terms, as_limit
from monge.solve.results import Assignment
from monge.solve.route import DENSE_CELLS


class Assignments(Sequence[Assignment]):
    """A batch's results. All are solved, and each becomes an `Assignment` when it is read.

    Attributes:
        costs: Each problem's total, as one float64 array.

    Example:
        >>> assign_batch([[[4, 1], [2, 8]], [[7, 5, 6]]]).costs
        array([3., 5.])
    """

    def __init__(self, table: Indices, pairs: Indices, prices: Floats, costs: Floats, terms: Terms) -> None:
        self.costs, self._table, self._pairs, self._prices, self._terms = costs, table, pairs, prices, terms
        self._made: dict[int, Assignment] = {}

    def __len__(self) -> int:
        return len(self.costs)

    def __repr__(self) -> str:
        return f"Assignments({len(self):,} problems, cost={self.costs.sum():.10g})"

    @cached_property
    def padded(self) -> Padded:
        """All matchings as one array, with a status for each problem."""
        padded, tensor = self._pad(self), first_tensor(*(each.cols for each in self._made.values()))
        return padded if tensor is None else Padded(*(like(part, tensor) for part in padded))

    @staticmethod
    def _pad(results: Sequence[Assignment]) -> Padded:
        cols = np.full((len(results), max((each.shape[0] for each in results), default=0)), -1)
        for own, each in zip(cols, results, strict=True):
            own[as_real(each.rows, "rows")] = as_real(each.cols, "cols")
        return Padded(cols, np.zeros(len(results), np.int64))

    @overload
    def __getitem__(self, index: int) -> Assignment: ...
    @overload
    def __getitem__(self, index: slice) -> list[Assignment]: ...
    def __getitem__(self, index: int | slice) -> Assignment | list[Assignment]:
        k = range(len(self))[index]
        if isinstance(k, range):
            return [self[each] for each in k]
        return self._made[k] if k in self._made else self._result(k)

    def _result(self, k: int) -> Assignment:
        _, n, m, _, _, _, whole, pair, price, count = self._table[k].tolist()
        rows, cols, total = self._pairs[0, pair : pair + count], self._pairs[1, pair : pair + count], self.costs.item(k)
        return Assignment(
            rows, cols, int(total) if whole else total, self._prices[price : price + n + m], n, self._terms
        )

    def replace(self, k: int, result: Assignment) -> None:
        self._made[k] = result
        self.costs[k] = to_numpy(result.cost) if is_tensor(result.cost) else result.cost


def assign_batch(costs: Any, *, maximize: bool = False, max_cost: float | None = None) -> Assignments:
    """Solve each of many costs as `assign` does, in one compiled call.

    Args:
        costs: An array or tensor of shape (k, n, m), or a sequence of costs of any shapes and kinds.
        maximize, max_cost: As for `assign`, and the same for all.

    Raises:
        InputError: As for `assign`, naming the problem. It is an `InfeasibleError` if that has no matching.

    Example:
        >>> [result.cost for result in assign_batch([[[4, 1], [2, 8]], [[7, 5, 6]]])]
        [3, 5]
    """
    terms = Terms(maximize, None if max_cost is None else as_limit(max_cost, maximize))
    stacked = is_tensor(costs) or (type(costs) is np.ndarray and costs.dtype.kind != "O")
    if stacked and costs.ndim != 3:
        raise InputError(f"`costs` has shape {tuple(costs.shape)}. Give three axes or a list; `assign` takes one cost.")
    costs = costs if stacked else list(costs)
    if len(costs) and is_tensor(costs[0]) and _share_a_device(costs):
        from monge.solve.device import RemoteAssignments

        return RemoteAssignments(costs, terms, partial(assign_batch, maximize=maximize, max_cost=max_cost))
    table = np.empty((len(costs), FIELDS), np.int64)
    arrays = (_locate_stack if stacked else _locate_list)(costs, table)
    pair_count, price_count, size, effort = lay_out(table, DENSE_CELLS)
    found = np.empty((2, pair_count), np.int64), np.empty(price_count), np.empty(len(table))
    limit = math.inf if terms.limit is None else float(terms.limit)
    state = table, float(terms.sign), limit, WHOLE_LIMIT, HEADROOM
    left = run_blocks(
        lambda lo, hi, _: solve_batch(lo, hi, *state, room(size), *found), len(table), effort // (len(table) or 1)
    )
    results = Assignments(table, *found, terms)
    for k in np.flatnonzero(table[:, COUNT] == FAILED).tolist() if any(left) else ():
        try:
            results.replace(k, assign(costs[k], maximize=maximize, max_cost=max_cost))
        except (ValueError, TypeError) as error:
            error.args = (f"Problem {k}: {error}",)
            raise
    for k, cost in enumerate(costs if is_tensor(costs) or (not stacked and arrays is not costs) else ()):
        if is_tensor(cost) and table[k, COUNT] != FAILED:
            results.replace(k, results[k].as_tensors(as_cost(cost)))
    return results


def _share_a_device(costs: Any) -> bool:
    first = costs[0]
    if not (is_remote(first) or uses_kernels(first)):
        return False
    return is_tensor(costs) or all(is_tensor(each) and each.ndim == 2 and each.device == first.device for each in costs)


def _readable(values: Array) -> Array:
    """Every real dtype but the widest fits one that the kernel reads."""
    if values.dtype.kind not in "fiub" or values.dtype == np.uint64 or values.itemsize > 8:
        return values
    dtype = values.dtype if values.dtype in KINDS else np.float64 if values.dtype.kind == "f" else np.int64
    return np.require(values, np.dtype(dtype).type, ["A"])


def _locate_stack(costs: Any, table: Indices) -> Array:
    """Fill in the table, and return the memory that it points to."""
    values = _readable(as_real(costs, "costs"))
    table[:, : WHOLE + 1] = (
        0,
        *values.shape[1:],
        *values.strides[1:],
        KINDS.get(values.dtype, UNREAD),
        values.dtype.kind != "f",
    )
    table[:, ADDRESS] = values.ctypes.data + values.strides[0] * np.arange(len(values))
    return values


def _locate_list(costs: list[Any], table: Indices) -> list[Any]:
    """As `_locate_stack`. What is neither an array nor a tensor stays unread."""

    def read(arrays: list[Any]) -> int:
        return locate(np.fromiter(map(id, arrays), np.int64, len(arrays)), IDENTITIES, table)

    if not read(costs):
        return costs
    arrays = costs.copy()
    for k in np.flatnonzero(table[:, KIND] == UNREAD).tolist():
        values = to_numpy(costs[k]) if is_tensor(costs[k]) else costs[k]
        arrays[k] = _readable(values) if type(values) is np.ndarray else None
    read(arrays)
    return arrays

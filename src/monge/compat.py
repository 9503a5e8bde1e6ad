"""SciPy's, lap's and POT's functions, with their signatures, results and exception types."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from monge.arrays import Array, Indices
from monge.arrays.convert import as_real
from monge.arrays.tensors import first_tensor, is_tensor, like, scaled_by, with_gradient
from monge.costs import Cost, Sparse, as_cost
from monge.costs.base import as_costs, as_dense
from monge.costs.masses import Masses, as_masses
from monge.costs.names import NO_NAMES
from monge.kernels.rows import HUGE
from monge.solve.assign import assign
from monge.solve.transport import transport_all

__all__ = ["emd", "emd2", "lapjv", "linear_sum_assignment"]


def linear_sum_assignment(cost_matrix: Any, maximize: bool = False) -> tuple[Indices, Indices]:
    """As SciPy's: the rows and the columns of the pairs with the least total in `cost_matrix`, or with `maximize` most.

    Raises:
        ValueError: The cost is no matrix, holds NaN, or has no complete matching.

    Example:
        >>> linear_sum_assignment([[4, 1], [2, 8]])
        (array([0, 1]), array([1, 0]))
    """
    cost = cost_matrix
    if type(cost) is not np.ndarray or cost.dtype.kind in "OSU":
        cost = _as_matrix(cost)
    if maximize and cost.size and cost.max() == math.inf:
        raise ValueError("matrix contains invalid numeric entries: with `maximize`, forbid a pair with -inf, not inf.")
    if cost.ndim != 2:
        raise ValueError(f"expected a matrix (2-D array), got shape {cost.shape}.")
    result = assign(cost, maximize=maximize)
    return result.rows, result.cols


def lapjv(cost: Any, extend_cost: bool = False, cost_limit: float = math.inf, return_cost: bool = True) -> Any:
    """As `lap.lapjv`. It gives the total if `return_cost`, then each row's column and each column's row, or -1.

    No pair costs more than `cost_limit`. A `cost` that is not square raises `ValueError` without `extend_cost`.

    Example:
        >>> lapjv([[4, 1], [2, 8]], cost_limit=1.5)
        (1.0, array([ 1, -1], dtype=int32), array([-1,  0], dtype=int32))
    """
    cost = cost if type(cost) is np.ndarray else _as_matrix(cost)
    if cost.ndim != 2:
        raise ValueError(f"2-dimensional array expected, got shape {cost.shape}.")
    n, m = cost.shape
    if n != m and not extend_cost:
        raise ValueError(f"The cost is {n} × {m}. Pass `extend_cost=True` to allow a cost that is not square.")
    limit = None if cost_limit == math.inf else float(cost_limit)
    if limit is not None and abs(limit) >= HUGE:
        limit = math.copysign(HUGE / 2, limit)
    result = assign(cost, max_cost=limit)
    both = np.empty(n + m, np.int32)
    both.fill(-1)
    x, y = both[:n], both[n:]
    x[result.rows], y[result.cols] = result.cols, result.rows
    return (float(result.cost), x, y) if return_cost else (x, y)


def emd(
    a: Any,
    b: Any,
    M: Any,
    numItermax: int = 100000,
    log: bool = False,
    center_dual: bool = True,
    numThreads: Any = 1,
    check_marginals: bool = True,
    potentials_init: Any = None,
) -> Any:
    """As `ot.emd`: the optimal plan as a matrix, or with `log` the plan and a dict of its cost and prices.

    Args:
        a, b, M: The masses, shapes (n,) and (m,), or empty for equal ones; and the cost, shape (n, m).
        log, center_dual: Give the prices as "u" and "v", and shift them so that each side has half of the cost.
        check_marginals: Raise `AssertionError` if the totals differ. Otherwise `b` is scaled to the total of `a`.
        numItermax, numThreads, potentials_init: These change nothing.

    Example:
        >>> emd([2, 1], [1, 2], [[1, 4], [2, 3]]).tolist()
        [[1.0, 1.0], [0.0, 1.0]]
    """
    problem = _Emd(a, b, M, check_marginals)
    return (problem.plan(), problem.log(center_dual, float(problem.result.cost))) if log else problem.plan()


def emd2(
    a: Any,
    b: Any,
    M: Any,
    processes: int = 1,
    numItermax: int = 100000,
    log: bool = False,
    return_matrix: bool = False,
    center_dual: bool = True,
    numThreads: Any = 1,
    check_marginals: bool = True,
    potentials_init: Any = None,
) -> Any:
    """As `ot.emd2`: the optimal cost, or a list of them if `b` has a histogram in each column.

    Args:
        a, b, M, log, center_dual, check_marginals: As for `emd`, whose `AssertionError` it raises too.
        return_matrix: Give the cost and the dict of `log`, with the plan as "G".
        processes, numItermax, numThreads, potentials_init: These change nothing.

    Example:
        >>> emd2([2, 1], [1, 2], [[1, 4], [2, 3]])
        8.0
    """

    def solve(b: Any) -> Any:
        problem = _Emd(a, b, M, check_marginals)
        cost = problem.cost()
        if not log and not return_matrix:
            return cost
        return [cost, problem.log(center_dual, cost) | ({"G": problem.plan()} if return_matrix else {})]

    b = b if b is None or is_tensor(b) else np.asarray(b)
    return [solve(column) for column in b.T] if b is not None and b.ndim == 2 else solve(b)


def _as_matrix(cost: Any) -> Array:
    """The originals read through a mask, and read text as numbers."""
    cost = cost.data if np.ma.isMaskedArray(cost) else cost
    try:
        return as_real(cost, "cost")
    except TypeError:
        return np.asarray(cost, np.float64)


def _as_cost(M: Any) -> Cost:
    """To POT, entries that a SciPy matrix repeats are parallel routes, of which only the cheapest is ever used."""
    if type(M) is np.ndarray and M.dtype.kind == "f":
        return as_cost(M)
    if not hasattr(M, "tocoo"):
        return as_cost(M if is_tensor(M) else _as_matrix(M))
    entries = M.tocoo()
    cheapest_first = np.lexsort((entries.data, ~np.isnan(entries.data)))
    cells = (entries.row.astype(np.int64) * M.shape[1] + entries.col)[cheapest_first]
    kept = cheapest_first[np.unique(cells, return_index=True)[1]]
    return Sparse.from_pairs(M.shape, entries.row[kept], entries.col[kept], as_costs(entries.data[kept]))


def _as_masses(given: Any, size: int, axis: int) -> Masses:
    """To POT, no masses are equal masses, and those of any dtype are float64."""
    values = given if type(given) is np.ndarray else _as_matrix(() if given is None else given)
    if len(values) not in (0, size):
        raise AssertionError(f"Dimension mismatch: {'ab'[axis]} has {len(values)} masses, but M needs {size}.")
    return as_masses(values.astype(np.float64, copy=False) if len(values) else None, size, axis, NO_NAMES)


class _Emd:
    """One problem, solved in float64, with results in the kind and dtype of the masses, as POT gives them."""

    def __init__(self, a: Any, b: Any, M: Any, check_marginals: bool) -> None:
        self.costs, self.given, self.tensor = _as_cost(M), (a, b, M), first_tensor(a, b, M)
        n, m = self.costs.shape
        supply, demand = _as_masses(a, n, 0), _as_masses(b, m, 1)
        if check_marginals and not abs(supply.total - demand.total) < 1.5e-6:
            raise AssertionError(f"a and b vector must have the same sum, not {supply.total} and {demand.total}.")
        if demand.total and demand.total != supply.total:
            demand = Masses(demand.values * (supply.total / demand.total), supply.total, demand.rounding)
        self.result = transport_all(self.costs, supply, demand)

    @property
    def dtype(self) -> np.dtype[Any]:
        typed = (each.dtype for each in self.given if isinstance(getattr(each, "dtype", None), np.dtype) and each.size)
        dtype = next(typed, np.dtype(np.float64))
        return dtype if dtype.kind == "f" else np.dtype(np.float64)

    def _cast(self, value: Any) -> Any:
        if self.tensor is None:
            return np.asarray(value, self.dtype)
        value = like(np.asarray(value, np.float64), self.tensor)
        return value.to(self.tensor.dtype) if self.tensor.is_floating_point() else value

    def cost(self) -> Any:
        result = self.result
        if self.tensor is None:
            return float(result.cost)

        def gradients(wanted: Sequence[bool]) -> list[Array | None]:
            by_masses = (prices - prices.mean() for prices in result.mass_gradients())
            return [*self.costs.gradients([result.as_arrays()], wanted), *by_masses]

        inputs = *self.costs.inputs, *self.given[:2]
        return with_gradient(float(result.cost), self.tensor, inputs, scaled_by(gradients)).to(self._cast(0).dtype)

    def plan(self) -> Any:
        rows, cols, amounts = self.result.as_arrays()
        if not isinstance(self.costs, Sparse):
            return self._cast(as_dense([(rows, cols, amounts)], self.costs.shape, np.float64))
        if self.tensor is None:
            return self.result.plan.tocoo().astype(self.dtype)
        pairs = like(np.stack([rows, cols]), self.tensor)
        torch = sys.modules["torch"]
        return torch.sparse_coo_tensor(pairs, self._cast(amounts), self.costs.shape, check_invariants=False)

    def log(self, center_dual: bool, cost: Any) -> dict[str, Any]:
        prices = self.result.mass_gradients() if center_dual else (self.result.row_prices, self.result.col_prices)
        return {"cost": cost, "u": self._cast(prices[0]), "v": self._cast(prices[1]), "warning": None, "result_code": 1}

"""SciPy's, lap's and POT's functions, with their signatures, results and exception types."""

import math
from typing import Any

import numpy as np

from monge.arrays import Array, Indices
from monge.arrays.convert import as_real
from monge.arrays.tensors import first_tensor, is_tensor, like, needs_gradient
from monge.costs import Sparse, as_cost
from monge.solve.assign import assign
from monge.solve.results import Transport
from monge.solve.transport import transport

__all__ = ["emd", "emd2", "lapjv", "linear_sum_assignment"]


def linear_sum_assignment(cost_matrix: Any, maximize: bool = False) -> tuple[Indices, Indices]:
    """As `scipy.optimize.linear_sum_assignment`."""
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
    """As `lap.lapjv`: the total, each row's column and each column's row, with -1 for the unmatched."""
    cost = cost if type(cost) is np.ndarray else _as_matrix(cost)
    if cost.ndim != 2:
        raise ValueError(f"2-dimensional array expected, got shape {cost.shape}.")
    n, m = cost.shape
    if n != m and not extend_cost:
        raise ValueError(f"The cost is {n} × {m}. Pass `extend_cost=True` to allow a cost that is not square.")
    result = assign(cost, max_cost=None if cost_limit == math.inf else cost_limit)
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
    """As `ot.emd`. There is no iteration limit, and `numThreads` and `potentials_init` change nothing."""
    problem = _Emd(a, b, M, check_marginals)
    return (problem.plan(), problem.log(center_dual)) if log else problem.plan()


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
    """As `ot.emd2`, with a list of results if `b` has a histogram in each column."""

    def solve(b: Any) -> Any:
        problem = _Emd(a, b, M, check_marginals)
        if not log and not return_matrix:
            return problem.cost()
        return [problem.cost(), problem.log(center_dual) | ({"G": problem.plan()} if return_matrix else {})]

    b = b if b is None or is_tensor(b) else np.asarray(b)
    return [solve(column) for column in b.T] if b is not None and b.ndim == 2 else solve(b)


def _as_matrix(cost: Any) -> Array:
    try:
        return as_real(cost, "cost")
    except TypeError:  # SciPy reads text as numbers, and raises `ValueError` for text that is none
        return np.asarray(cost, np.float64)


class _Emd:
    """One solved problem, with results in the kind and dtype of `a`, as POT gives them."""

    def __init__(self, a: Any, b: Any, M: Any, check_marginals: bool) -> None:
        cost = as_cost(M)
        self.tensor, self.sparse = first_tensor(a, b, M), isinstance(cost, Sparse)
        given = a, b
        a, b = (
            np.full(size, 1 / size) if mass is None or not len(mass) else as_real(mass, "masses")
            for mass, size in zip(given, cost.shape, strict=True)
        )
        if (len(a), len(b)) != cost.shape:
            raise AssertionError(f"Dimension mismatch: M is {cost.shape}, a has {len(a)} masses and b has {len(b)}.")
        a_total, b_total = a.sum(dtype=np.float64), b.sum(dtype=np.float64)
        if check_marginals and not abs(a_total - b_total) < 1.5e-6:
            raise AssertionError(f"a and b vector must have the same sum, but they sum to {a_total} and {b_total}.")
        self.dtype = a.dtype if a.dtype.kind == "f" else np.dtype(np.float64)
        a, b = (mass if needs_gradient(mass) else array for mass, array in zip(given, (a, b), strict=True))
        self.result: Transport = transport(cost, a, b if a_total == b_total or not b_total else b * (a_total / b_total))

    def _cast(self, value: Any) -> Any:
        if self.tensor is None:
            return np.asarray(value, self.dtype)[()]
        value = value if is_tensor(value) else like(np.asarray(value, np.float64), self.tensor)
        return value.to(self.tensor.dtype) if self.tensor.is_floating_point() else value

    def cost(self) -> Any:
        return self._cast(self.result.cost)

    def plan(self) -> Any:
        if self.sparse:
            return self.result.plan.tocoo().astype(self.dtype)
        rows, cols, amounts = self.result.as_arrays()
        plan = np.zeros((len(self.result.a), len(self.result.b)), self.dtype)
        plan[rows, cols] = amounts
        return self._cast(plan)

    def log(self, center_dual: bool) -> dict[str, Any]:
        a, b = self.result.a, self.result.b
        u, v = (
            as_real(prices, "prices").astype(np.float64) for prices in (self.result.row_prices, self.result.col_prices)
        )
        shift = (b @ v - a @ u) / (a.sum() + b.sum()) if center_dual and a.any() else 0.0
        return {
            "cost": self.cost(),
            "u": self._cast(u + shift),
            "v": self._cast(v - shift),
            "warning": None,
            "result_code": 1,
        }

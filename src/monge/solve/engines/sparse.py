"""Assignment in one call of a kernel that works on compressed rows as they are."""

import math

import numpy as np

from monge.arrays import Array, Indices
from monge.costs import Sparse
from monge.costs.base import as_costs
from monge.kernels.small import FAILED
from monge.kernels.sparse import VECTORS, solve_sparse
from monge.solve.engines.dense import Found, as_solution, room
from monge.solve.problem import Problem, Solution

ROUTE = ("sparse",)


def solve(problem: Problem) -> Solution | None:
    cost = problem.cost
    if not isinstance(cost, Sparse):
        cost = Sparse.from_pairs(cost.shape, *cost.allowed(lambda values: values != np.inf))
    found = run_kernel(cost.starts, cost.cols, cost.values, cost.shape[1], problem.sign, problem.limit)
    return found and as_solution(found, problem, ROUTE)


def run_kernel(
    starts: Indices, columns: Indices, values: Array, m: int, sign: int, limit: float | None
) -> Found | None:
    """The kernel checks the arrays. Without a limit, there must be no more rows than columns."""
    if values.dtype != np.float64 or not values.flags.carray:
        values = as_costs(values).astype(np.float64)
    n = len(starts) - 1
    rows, cols, chosen, prices = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n), np.empty(n + m)
    count, total, scale, finest = solve_sparse(
        starts.astype(np.int64), columns.astype(np.int64), values, float(sign),
        math.inf if limit is None else float(limit), room(VECTORS * (max(n, m) + 1)), rows, cols, chosen, prices,
    )  # fmt: skip
    return None if count == FAILED else (rows[:count], cols[:count], chosen[:count], prices, total, scale, finest)

"""A warm start from an earlier result."""

from typing import Any

import numpy as np

from monge.arrays.convert import as_real
from monge.errors import InputError, InputTypeError
from monge.solve.problem import Problem, Start

_WILD = 1e100  # a potential beyond this says nothing about any cost


def as_start(earlier: Any, problem: Problem) -> Start:
    """From an exact result, its basis and its prices. From an entropic one or a pair of prices, those alone."""
    prices = (earlier.row_prices, earlier.col_prices) if hasattr(earlier, "col_prices") else earlier
    if not isinstance(prices, tuple | list) or len(prices) != 2:
        raise InputTypeError("`start` must be an earlier result, or the pair of its `row_prices` and `col_prices`.")
    u, v = (as_real(side, "start") for side in prices)
    n, m = problem.cost.shape
    if (u.shape, v.shape) != ((n,), (m,)):
        raise InputError(
            f"`start` has prices of shapes {u.shape} and {v.shape}, but the cost is {n} × {m}. "
            "Start from a result of the same shape, or leave it out."
        )
    u, v = (problem.sign * np.where(np.abs(side) < np.float64(_WILD), side, 0).astype(np.float64) for side in (u, v))
    rows, cols = (np.array(side, np.int64) for side in getattr(earlier, "_basis", ((), ())))
    # A basis may have pairs with the slack row and column, which only a partial problem has.
    kept = (rows >= 0) & (cols >= 0) & (rows < n + problem.is_partial) & (cols < m + problem.is_partial)
    return Start(rows[kept], cols[kept], u, v)

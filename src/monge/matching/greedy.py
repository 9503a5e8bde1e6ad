"""The baseline that an optimal answer is compared with: each row in turn takes its cheapest free column."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from monge.costs import as_cost

_ROWS_PER_REPORT = 256
_ROUNDING = 1e-12  # a share of a mass this small is left by subtraction, not by the user


@dataclass(frozen=True)
class GreedyPlan:
    """Row `rows[k]` sends `amounts[k]` to column `cols[k]`; `cost` is the total."""

    rows: NDArray[np.intp]
    cols: NDArray[np.intp]
    amounts: NDArray[np.float64]
    cost: int | float


def greedy(
    cost: Any,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    maximize: bool = False,
    max_cost: float | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> GreedyPlan:
    """Let each row in turn fill the best columns that still have room; ties go to the first column.

    Args:
        cost: An array, a sparse array or `Points`, as for `assign`.
        a: What each row has to send; 1 each by default.
        b: What each column can take; 1 each by default.
        maximize: Prefer high values.
        max_cost: Leave out pairs that cost more, or that score less with `maximize`.
        progress: Called with a stage, the rows done and the rows in all.

    Returns:
        The moves made. A row that finds no allowed column with room keeps what it has.
    """
    costs = as_cost(cost)
    n, m = costs.shape
    supply = np.ones(n) if a is None else np.asarray(a, np.float64)
    demand = np.ones(m) if b is None else np.asarray(b, np.float64)
    room = demand.copy()
    is_open = room > 0
    stored = cost.tocsr().sorted_indices() if hasattr(cost, "tocsr") else None
    every_column = np.arange(m)
    sign = -1.0 if maximize else 1.0
    rows, cols, amounts = [], [], []

    for i in range(n):
        if stored is None:
            offered, values = every_column, costs.row(i)
        else:
            span = slice(stored.indptr[i], stored.indptr[i + 1])
            offered, values = stored.indices[span], stored.data[span]
        usable = is_open[offered] & np.isfinite(values)
        if max_cost is not None:
            usable &= sign * values <= sign * max_cost
        keys = np.where(usable, sign * values, np.inf)
        left = supply[i]
        for _ in range(np.count_nonzero(usable)):
            if left <= _ROUNDING * supply[i]:
                break
            best = keys.argmin()
            keys[best] = np.inf
            j = offered[best]
            amount = min(left, room[j])
            left -= amount
            room[j] -= amount
            is_open[j] = room[j] > _ROUNDING * demand[j]
            rows.append(i)
            cols.append(j)
            amounts.append(amount)
        if progress and i % _ROWS_PER_REPORT == _ROWS_PER_REPORT - 1:
            progress("greedy baseline", i + 1, n)

    from_rows, to_cols, moved = np.array(rows, np.intp), np.array(cols, np.intp), np.array(amounts, np.float64)
    paid = costs.at(from_rows, to_cols)
    total = sum(paid.tolist()) if a is None and b is None else float(paid @ moved)  # Python integers cannot overflow
    return GreedyPlan(from_rows, to_cols, moved, total)

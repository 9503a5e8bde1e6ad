"""Prices for costs with the Monge property, such as `i * j` or any convex cost on a line, in whatever order.

There the plan that keeps the order is optimal (Hoffman, "On simple linear programming problems", 1963). Its long
chain of near ties is the worst case for bidding and pivoting, so it is worth a quick look. The prices are only a
start: the engines check them against every pair.
"""

from typing import NamedTuple

import numpy as np

from monge.arrays import Floats, Indices
from monge.costs import Cost, Sparse

_PROBE = np.arange(12)
_PROBE_CELLS = np.indices((len(_PROBE), len(_PROBE)))
_ENDS = np.array([0, -1])
_LARGEST = 1e200  # sums of larger costs could overflow
_ROUNDING = 1e-9  # of the costs' differences


class Staircase(NamedTuple):
    rows: Indices  # in order
    cols: Indices
    prices: Floats  # of the columns, from 0 up


def _order(two: Floats) -> Indices:
    """Two rows put the columns in order by their difference. Where that is level, as for |x - y|, dearer is outer."""
    both = two[0] + two[1]
    return np.argsort((two[0] - two[1]) * (1 + both / (np.abs(both).max() or 1) * _ROUNDING))


def find_staircase(cost: Cost, sign: float, a: Floats, b: Floats) -> Staircase | None:
    """The order and its prices, or None if a small sample of the cost lacks the property."""
    n, m = cost.shape
    if isinstance(cost, Sparse) or min(n, m) < len(_PROBE):
        return None

    def costs(rows: Indices, cols: Indices) -> Floats:
        if rows.shape != cols.shape:
            rows, cols = np.broadcast_arrays(rows, cols)
        values = sign * cost.at(rows.ravel(), cols.ravel()).astype(np.float64)
        if not np.abs(values).max() < _LARGEST:
            raise OverflowError
        return values.reshape(rows.shape)

    try:
        some_rows, some_cols = _PROBE * n // len(_PROBE), _PROBE * m // len(_PROBE)
        probe = costs(some_rows[_PROBE_CELLS[0]], some_cols[_PROBE_CELLS[1]])
        cols = _order(probe)
        rows = _order(probe.T[cols[_ENDS]])
        cols = _order(probe[rows[_ENDS]])
        rows = _order(probe.T[cols[_ENDS]])
        steps = probe[rows[1:]] - probe[rows[:-1]]
        if (steps[:, cols[1:]] - steps[:, cols[:-1]]).max() > _ROUNDING * np.abs(steps).max():
            return None
        rows = some_rows[rows]
        for _ in range(2):
            cols = _order(costs(rows[_ENDS, None], np.arange(m)))
            rows = _order(costs(np.arange(n), cols[_ENDS, None]))
        # The row that straddles two neighbouring columns is indifferent between them. If two rows meet there, any
        # price between theirs will do, and the middle leaves no ties.
        row_ends, col_ends, rises = np.cumsum(a[rows])[:-1], np.cumsum(b[cols])[:-1], np.zeros(m)
        for straddling in rows[np.searchsorted(row_ends, col_ends)], rows[np.searchsorted(row_ends, col_ends, "right")]:
            rises[1:] += (costs(straddling, cols[:-1]) - costs(straddling, cols[1:])) / 2
    except OverflowError:
        return None
    prices = np.empty(m)
    prices[cols] = np.cumsum(np.floor(rises) if cost.integral else rises)
    prices -= prices.min()
    return Staircase(rows, cols, prices)

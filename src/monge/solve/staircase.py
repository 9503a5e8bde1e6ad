"""Prices for costs with the Monge property, such as `i * j` or any convex cost on a line, in whatever order.

There the plan that keeps the order is optimal (Hoffman, "On simple linear programming problems", 1963). Its long
chain of near ties is the worst case for bidding and pivoting, so it is worth a quick look. The prices are only a
start: the solvers check them against every pair.
"""

import numpy as np

from monge.arrays import Floats, Indices
from monge.costs import Cost, Sparse

_PROBE = np.arange(12)
_PROBE_CELLS = np.indices((len(_PROBE), len(_PROBE)))
_LARGEST = 1e200


def staircase_prices(cost: Cost, sign: float, a: Floats, b: Floats) -> Floats | None:
    """The columns' prices, from 0 up, or None if a small sample of the cost lacks the property."""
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
        cols = (probe[0] - probe[1]).argsort()
        rows = (probe[:, cols[0]] - probe[:, cols[-1]]).argsort()
        steps = probe[rows[1:]] - probe[rows[:-1]]
        cols = (probe[rows[0]] - probe[rows[-1]]).argsort()
        if (steps[:, cols[1:]] - steps[:, cols[:-1]]).max() > 1e-9 * np.abs(steps).max():
            return None
        # The difference of the two outermost rows puts the columns in order, and the other way round.
        rows = some_rows[rows]
        for _ in range(2):
            cols = np.argsort(np.subtract(*costs(rows[[0, -1], None], np.arange(m))))
            rows = np.argsort(np.subtract(*costs(np.arange(n), cols[[0, -1], None])))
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
    return prices

"""Assignment where one huge cost stands for "never", as in most trackers.

Such a problem is to match as many real pairs as possible, and those at least cost. Solving it so, on the real pairs
alone, spares the solvers a sea of ties, and keeps the huge number from swamping the digits of the rest.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from monge.arrays import Array
from monge.costs import Cost, Matrix, Sparse
from monge.solve.precision import WHOLE_LIMIT, as_exact, as_reported, exact_sum
from monge.solve.problem import Terms
from monge.solve.results import Assignment

Solver = Callable[[Cost, Terms], Assignment]


def looks_gated(cost: Cost, sign: float) -> bool:
    """Whether one value, far beyond the others, fills a row but for a few cells."""
    if not isinstance(cost, Matrix):
        return False
    row = sign * cost.row(cost.shape[0] // 2)
    never = row.max()
    real = row[row < never]
    return bool(
        never < np.inf and 0 < len(real) < min(16, len(row) / 4) and never / 16 - real.max() / 16 > np.abs(real).max()
    )


def assign_gated(cost: Cost, terms: Terms, solve: Solver) -> Assignment | None:
    """Take `max_cost`, or else the worst cost, for "never". Returns None where that does not help."""
    n, m = cost.shape
    sign, limited = int(terms.sign), terms.max_cost is not None
    never = terms.max_cost if limited else _worst(cost, sign)
    if never is None:
        return None
    pairs = Sparse.from_pairs(cost.shape, *cost.allowed(lambda values: _better(values, never, sign)), cost.integral)
    if not len(pairs.values) and not limited:  # a constant matrix
        diagonal, prices = np.arange(min(n, m)), np.array([never * (n <= m)] * n + [never * (n > m)] * m, object)
        return Assignment(
            diagonal, diagonal.copy(), exact_sum(cost.at(diagonal, diagonal)), as_reported(prices, cost), n, terms
        )
    if not len(pairs.values) or not np.isfinite(pairs.values.astype(np.float64)).all():
        return None
    low, high = sorted(sign * value for value in pairs.values[[pairs.values.argmin(), pairs.values.argmax()]].tolist())
    # No chain of swaps saves this much, so one more pair is always worth more.
    enough = low + 2 * (n + m + 2) * (high - low or abs(low) or 1)
    enough = min(enough, sign * never)
    if abs(enough) > 1e280 or (enough == sign * never and (limited or abs(enough) > WHOLE_LIMIT)):
        return None

    turn = n > m and not limited
    found = solve(pairs.transposed() if turn else pairs, Terms(terms.maximize, sign * enough))
    rows, cols, u, v = found.rows, found.cols, sign * found.row_prices, sign * found.col_prices
    if len(left := found.unmatched_rows):
        u, v = _widen(u, v, low, enough, Fraction(sign * never) - Fraction(enough), cost.integral)
    if not limited:
        rows, cols = np.append(rows, left), np.append(cols, found.unmatched_cols[: len(left)])
    if turn:
        rows, cols, u, v = cols, rows, v, u
    order = rows.argsort()
    rows, cols, prices = rows[order], cols[order], as_reported(sign * np.concatenate([u, v]), cost)
    return Assignment(rows, cols, exact_sum(cost.at(rows, cols)), prices, n, terms)


def _worst(cost: Cost, sign: int) -> Any:
    if not isinstance(cost, Matrix) or cost.values.dtype.kind in "Ob":
        return None
    low, high = cost.values.min().item(), cost.values.max().item()
    return (high if sign > 0 else low) if np.isfinite([float(low), float(high)]).all() else None


def _better(values: Array, never: Any, sign: int) -> Array:
    # Neither side of the comparison may be rounded to the other's type.
    bound = np.float64(never) if values.dtype.kind == "f" else sign * math.ceil(sign * never)
    better: Array = values < bound if sign > 0 else (values > bound) & (values != np.inf)
    return better


def _widen(u: Array, v: Array, low: float, enough: float, extra: Fraction, exact: bool) -> tuple[Array, Array]:
    """Turn prices for the limit `enough` into prices for a limit greater by `extra`.

    Somewhere between the two ends, the prices leave a void wider than the spread of the real costs. No allowed pair
    reaches up across it, so all that lies above can move further up.
    """
    levels = np.sort(np.clip(np.concatenate([u - low, -v, [0, enough - low]]), 0, enough - low))
    void = np.diff(levels).argmax()
    middle = (levels[void] + levels[void + 1]) / 2
    rising, falling = u - low > middle, -v > middle
    exact = exact or u.dtype == object
    u, v, shift = (as_exact(u), as_exact(v), extra) if exact else (u, v, float(extra))
    return np.where(rising, u + shift, u), np.where(falling, v - shift, v)

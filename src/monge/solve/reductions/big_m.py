"""Assignment where one huge cost, a big M, stands for "never", as in most trackers.

Such a problem is to match as many real pairs as possible, and those at least cost. Solving it so, on the real pairs
alone, spares the engines a sea of ties, and keeps the huge number from swamping the digits of the rest.
"""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from monge.arrays import Array
from monge.costs import Matrix, Sparse
from monge.solve.arithmetic import WHOLE_LIMIT, as_exact
from monge.solve.certify import LARGEST_SCALE
from monge.solve.problem import Problem, Reduced, Solution, Unsolvable

_FEW_REAL = 16  # pairs in a row
_FAR_BEYOND = 16  # times the size of the real costs


def looks_gated(problem: Problem) -> bool:
    """Whether one value, far beyond the others, fills the middle row but for a few cells."""
    if not isinstance(problem.cost, Matrix) or problem.limit is not None:
        return False
    row = problem.sign * problem.cost.row(len(problem.a) // 2)
    big_m = row.max()
    real = row[row < big_m]
    if big_m == np.inf or not 0 < len(real) < min(_FEW_REAL, len(row) / 4):
        return False
    return bool(big_m / _FAR_BEYOND - real.max() / _FAR_BEYOND > np.abs(real).max())


def drop_big_m(problem: Problem) -> Reduced | None:
    """Keep the pairs under the limit, or else under the worst cost, with a modest limit that ranks matchings the same.

    Assumes: there is a limit, or no more rows than columns.
    """
    cost, sign = problem.cost, problem.sign
    big_m = _worst(problem) if problem.limit is None else problem.limit
    if big_m is None:
        return None
    if problem.limit is not None and not cost.is_valid(sign):
        raise Unsolvable
    pairs = Sparse.from_pairs(cost.shape, *cost.allowed(lambda values: _is_under(values, big_m, sign)), cost.integral)
    ends = pairs.values[[pairs.values.argmin(), pairs.values.argmax()]].tolist() if len(pairs.values) else [0, 0]
    low, high = sorted(sign * value for value in ends)
    # No chain of swaps saves this much, so one more pair is always worth more.
    enough: float = low + 2 * (sum(cost.shape) + 2) * (high - low or abs(low) or 1)
    enough = min(enough, big_m) if len(pairs.values) else enough
    is_no_gain = enough == big_m and (problem.limit is not None or abs(enough) > WHOLE_LIMIT)
    if is_no_gain or not abs(enough) <= LARGEST_SCALE:
        return None

    def lift(found: Solution) -> Solution:
        rows, cols, u, v = found.rows, found.cols, found.row_potentials, found.col_potentials
        left = np.flatnonzero(np.bincount(rows, minlength=len(u)) == 0)
        if len(left):
            u, v = _raise_limit(u, v, low, enough, Fraction(big_m) - Fraction(enough), cost.integral)
        if problem.limit is None:  # the rows that are left pay the big M
            free = np.flatnonzero(np.bincount(cols, minlength=len(v)) == 0)
            rows, cols = np.append(rows, left), np.append(cols, free[: len(left)])
        moves = rows, cols, np.ones(len(rows)), problem.costs_at(rows, cols)
        return Solution(*moves, u, v, found.route, found.scale, (rows, cols), problem.limit).in_order()

    real = replace(Problem.assignment(pairs, sign, enough), method=problem.method, progress=problem.progress)
    return Reduced("big M", real, lift)


def _worst(problem: Problem) -> Any:
    """The greatest signed cost of a matrix of finite numbers."""
    cost = problem.cost
    if not isinstance(cost, Matrix) or cost.values.dtype.kind in "Ob":
        return None
    low, high = cost.values.min().item(), cost.values.max().item()
    return (high if problem.sign > 0 else -low) if math.isfinite(low) and math.isfinite(high) else None


def _is_under(values: Array, big_m: Any, sign: int) -> Array:
    # Neither side of the comparison may be rounded to the other's type.
    bound = np.float64(sign * big_m) if values.dtype.kind == "f" else sign * math.ceil(big_m)
    under: Array = values < bound if sign > 0 else (values > bound) & (values != np.inf)
    return under


def _raise_limit(u: Array, v: Array, low: float, limit: float, extra: Fraction, exact: bool) -> tuple[Array, Array]:
    """Turn potentials for one limit into potentials for a limit that is greater by `extra`.

    The limit is so large that two neighbours among the sorted potentials differ by more than any two real costs. No
    real pair joins a row above that step to a column below it. So rows above it can rise, and columns above it fall.
    """
    levels = np.sort(np.clip(np.concatenate([u - low, -v, [0, limit - low]]), 0, limit - low))
    step = np.diff(levels).argmax()
    middle = (levels[step] + levels[step + 1]) / 2
    rising, falling = u - low > middle, -v > middle
    u, v, shift = (as_exact(u), as_exact(v), extra) if exact or u.dtype == object else (u, v, float(extra))
    return np.where(rising, u + shift, u), np.where(falling, v - shift, v)

"""Transport in one call of a network simplex that holds the whole matrix."""

import math

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.kernels.dense_simplex import least_means, plan_of_matrix, work_size
from monge.solve.certify import HEADROOM
from monge.solve.engines.dense import room
from monge.solve.problem import Problem, Solution, Start

_COLD = ("dense-simplex",)
_WARM = ("warm start", *_COLD)
_NO_PAIRS = np.zeros(0, np.int64)
_FLOAT64 = np.dtype(np.float64)
SAFE_MEANS = 1e-125, 1e250  # beyond these, the power of some distance may have left the range of float64


def solve(problem: Problem) -> Solution | None:
    return solve_matrix(problem.cost.block(0, len(problem.a)), problem.sign, problem.a, problem.b, problem.start)


def solve_matrix(values: Array, sign: int, a: Floats, b: Floats, start: Start | None = None) -> Solution | None:
    """Gives up if a cost is invalid or huge, or if its stand-in for a forbidden pair carries mass."""
    n, m = values.shape
    if values.dtype is not _FLOAT64 or not values.flags.carray:
        values = np.array(values, np.float64, order="C")
    pairs, numbers = np.empty((4, n + m), np.int64), np.empty((3, n + m))
    rows, cols = (_NO_PAIRS, _NO_PAIRS) if start is None else (start.rows, start.cols)
    count, scale, finest = plan_of_matrix(values, float(sign), a, b, rows, cols, room(work_size(n, m)), pairs, numbers)
    if count < 0:
        return None
    moves = pairs[0, :count], pairs[1, :count], numbers[0, :count], numbers[1, :count]
    route = _WARM if len(rows) else _COLD
    return Solution(*moves, numbers[2, :n], numbers[2, n:], route, scale, (pairs[2, 1:], pairs[3, 1:]), finest=finest)


def mean_costs(x: Array, a: Array, points: Array, weights: Array, runs: Indices, p: float) -> list[float]:
    """The least means of distance ** p from `x` to the clouds `points[lo:hi]` for each of the `runs`, without plans.

    The weights may have any totals. What is invalid or in doubt gives NaN.
    """
    x, a, points, weights = (np.ascontiguousarray(each, np.float64) for each in (x, a, points, weights))
    longest = max(hi - lo for lo, hi in runs.tolist())
    found: Array = np.empty(runs.shape)
    least_means(x, a, points, weights, runs, p / 2, room(work_size(len(x), longest) + longest * x.shape[1]), found)
    low, high = SAFE_MEANS
    return [mean if low < mean < high and scale < HEADROOM * mean else math.nan for mean, scale in found.tolist()]

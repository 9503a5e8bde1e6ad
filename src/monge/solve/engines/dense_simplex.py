"""Transport in one call of a network simplex that holds the whole matrix."""

import numpy as np

from monge.arrays import Array, Floats
from monge.kernels.dense_simplex import least_mean, plan_of_matrix, work_size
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
    count, scale = plan_of_matrix(values, float(sign), a, b, rows, cols, room(work_size(n, m)), pairs, numbers)
    if count < 0:
        return None
    moves = pairs[0, :count], pairs[1, :count], numbers[0, :count], numbers[1, :count]
    route = _COLD if start is None else _WARM
    return Solution(*moves, numbers[2, :n], numbers[2, n:], route, scale, (pairs[2, 1:], pairs[3, 1:]))


def mean_cost(x: Array, y: Array, a: Array, b: Array, p: float) -> float | None:
    """The least mean of distance ** p, without its plan, or None if in doubt.

    The weights may have any totals. They and the points need no check: what is invalid gives None.
    """
    if len(a) != len(x) or len(b) != len(y):
        return None
    x, y, a, b = (np.ascontiguousarray(each, np.float64) for each in (x, y, a, b))
    memory = room(work_size(len(x), len(y)) + y.size)
    mean, scale = least_mean(x, y, a, b, p / 2, memory)
    return mean if SAFE_MEANS[0] < mean < SAFE_MEANS[1] and scale < HEADROOM * mean else None

"""The exact Wasserstein distance between two weighted sets of points."""

import math
from typing import Any

import numpy as np

from monge.arrays import Floats
from monge.arrays.convert import as_point_pair, labels
from monge.arrays.tensors import first_tensor, like, refuse_gradients
from monge.costs import Names, Points
from monge.costs.masses import Masses, as_masses, float64_rounding
from monge.costs.points import extent
from monge.kernels.line import pair_half
from monge.solve.results import Terms
from monge.solve.scanner import Progress
from monge.solve.transport import solve_transport


def wasserstein(
    x: Any, y: Any, a: Any = None, b: Any = None, *, p: float = 2, progress: Progress | None = None
) -> float:
    """The p-th root of the least mean of distance ** p that moves one set of points onto the other.

    Args:
        x, y: Points, shapes (n, d) and (m, d), or (n,) and (m,) on a line, where sorting solves the problem.
        a, b: Weights or counts, each divided by its sum. The default is equal weights.
        p: Any finite number from 1 up.
        progress: Called as `progress(stage, done, total)` a few times a second during a long solve.

    Returns:
        The distance, in the units of the points.

    Example:
        A histogram is its bins' positions with the counts as weights:

        >>> wasserstein([0, 1, 2, 3], [0, 1, 2, 3], [3, 1, 0, 0], [0, 0, 1, 3], p=1)
        2.5

        Counts passed as points are just two samples of the same four numbers:

        >>> wasserstein([3, 1, 0, 0], [0, 0, 1, 3])
        0.0
    """
    if not 1 <= p < math.inf:
        raise ValueError(f"`p` is {p}. It must be finite and at least 1.")
    refuse_gradients(x=x, y=y)
    tensor, names = first_tensor(x, y, a, b), Names(labels(x)[0], labels(y)[0])
    x, y = as_point_pair(x, y)
    supply, demand = as_masses(a, len(x), 0, names), as_masses(b, len(y), 1, names)
    for side, weights, masses in ("x", "a", supply), ("y", "b", demand):
        if not masses.total:
            raise ValueError(
                f"`{side}` is empty or its weights `{weights}` are all 0. A distance needs mass on both sides."
            )
    if x.shape[1] == 1:
        distance = _on_a_line(x[:, 0], y[:, 0], supply, demand, p)
    else:
        distance = _in_space(x, y, supply, demand, p, progress)
    return distance if tensor is None else like(distance, tensor)


def _mean_power(distances: Floats, amounts: Floats | float, p: float) -> float:
    """The p-th root of the sum of amount times distance ** p, scaled so that no power overflows or all underflow."""
    longest = float(distances.max())
    if not longest:
        return 0.0
    unit = 2.0 ** math.frexp(longest)[1] / 2 if p <= 64 else longest  # a power of two adds no rounding
    return unit * float(np.sum(amounts * (distances / unit) ** p)) ** (1 / p)  # type: ignore[no-any-return]


def _on_a_line(x: Floats, y: Floats, a: Masses, b: Masses, p: float) -> float:
    """The optimal plan keeps the order, so it pairs the two sides' quantiles."""
    if len(x) == len(y) and a.uniform and b.uniform:
        return _mean_power(np.abs(np.sort(x) - np.sort(y)), 1 / len(x), p)
    (x, a_sorted), (y, b_sorted) = _sorted(x, a), _sorted(y, b)
    # Each half is paired from its own end, so that rounding gathers at the median and spares the faint tails.
    distances, amounts = np.empty((2, 2 * (len(x) + len(y))))
    count = pair_half(x, y, a_sorted, b_sorted, 1, distances, amounts)
    count += pair_half(x, y, a_sorted, b_sorted, -1, distances[count:], amounts[count:])
    return _mean_power(distances[:count], amounts[:count] / amounts[:count].sum(), p)


def _sorted(points: Floats, masses: Masses) -> tuple[Floats, Floats]:
    if masses.uniform:
        return np.sort(points), np.full(len(points), 1 / len(points))
    order = np.argsort(points)
    return points[order], masses.values[order] / masses.total


def _in_space(x: Floats, y: Floats, a: Masses, b: Masses, p: float, progress: Progress | None) -> float:
    a, b = (Masses(side.values / side.total, 1.0, float64_rounding(len(side.values))) for side in (a, b))
    # Distances are taken in a unit near the longest move, so that their powers stay within float64.
    unit = 2.0 ** math.frexp(extent(x, y) * math.sqrt(x.shape[1]))[1]
    while True:
        points = Points.to_power(x / unit, y / unit, p)
        plan = solve_transport(points, a, b, Terms(False, None, Names()), progress=progress)
        distances = np.hypot.reduce(x[plan.rows] - y[plan.cols], axis=1)
        longest = float(distances.max())
        if not longest or max(p, 2) * math.log2(longest / unit) > -600:
            return _mean_power(distances, plan.amounts, p)
        unit = longest

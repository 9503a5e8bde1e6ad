"""The exact Wasserstein distance between two weighted sets of points."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from monge.arrays import Floats
from monge.arrays.convert import as_point_pair, labels
from monge.arrays.tensors import Gradients, as_loss, needs_gradient
from monge.costs import Names, Points
from monge.costs.masses import Masses, as_weights
from monge.costs.points import extent
from monge.measure.line import Lines
from monge.measure.powers import check_power, root_of_sum
from monge.progress import Progress
from monge.solve.problem import Terms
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
    value, gradients = measure_wasserstein(x, y, a, b, p, progress)
    return as_loss(value, (x, y, a, b), gradients)  # type: ignore[no-any-return]


def measure_wasserstein(x: Any, y: Any, a: Any, b: Any, p: float, progress: Progress | None) -> tuple[float, Gradients]:
    check_power(p)
    inputs, names = (x, y, a, b), Names(labels(x)[0], labels(y)[0])
    x, y = as_point_pair(x, y, narrow_lines=True)
    weights = as_weights(a, b, (len(x), len(y)), names)
    if x.shape[1] == 1:
        x, y = (x.copy(), y.copy()) if needs_gradient(*inputs) else (x, y)  # the caller's may change first
        distance, gradients = _on_a_line(x.T, y.T, *weights, p)
    else:
        distance, gradients = _in_space(x, y, *weights, p, progress)

    def by_inputs(wanted: Sequence[bool]) -> list[Any]:
        if not distance:  # the root has a corner here, and 0 is a subgradient
            return [np.zeros(x.shape), np.zeros(y.shape), np.zeros(len(x)), np.zeros(len(y))]
        by_x, by_y, *by_weights = gradients(wanted)
        return [by_x, by_y, *map(Masses.through_normalising, weights, by_weights)]  # type: ignore[arg-type]

    return distance, by_inputs


def _on_a_line(x: Floats, y: Floats, a: Masses, b: Masses, p: float) -> tuple[float, Gradients]:
    lines = Lines(a, b, p)
    distance = lines.distance(x, y)
    return distance, lambda wanted: lines.gradients(
        x.astype(np.float64), y.astype(np.float64), distance, any(wanted[2:])
    )


def _in_space(
    x: Floats, y: Floats, a: Masses, b: Masses, p: float, progress: Progress | None
) -> tuple[float, Gradients]:
    # Distances are taken in a unit near the longest move, so that their powers stay within float64.
    unit = 2.0 ** math.frexp(min(extent(x, y) * math.sqrt(x.shape[1]), 8e307))[1]
    while True:
        points = Points.to_power(x / unit, y / unit, p)
        plan = solve_transport(points, a.normalised(), b.normalised(), Terms(), progress=progress)
        distances = np.hypot.reduce(x[plan.rows] - y[plan.cols], axis=1)
        longest = float(distances.max())
        if not longest or max(p, 2) * math.log2(longest / unit) > -600:
            break
        unit = longest
    distance = root_of_sum(distances, plan.amounts, p)

    def gradients(wanted: Sequence[bool]) -> list[Floats]:
        through_root = distance / (p * plan.cost)
        by_points = points.slopes([(plan.rows, plan.cols, plan.amounts * (through_root / unit))])
        return [*by_points, *(prices * through_root for prices in plan.mass_gradients())]

    return distance, gradients

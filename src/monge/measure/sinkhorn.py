"""The Sinkhorn divergence.

Source: Feydy et al., "Interpolating between optimal transport and MMD using Sinkhorn divergences" (2019).
"""

from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from monge.arrays import Floats
from monge.arrays.tensors import Gradients, Tensor, TensorLike, as_loss, is_narrow
from monge.costs import Points
from monge.costs.masses import as_weights
from monge.solve.entropic.plan import LazyPlan
from monge.solve.entropic.solver import Entropic, Solution, solve_entropic
from monge.solve.transport import check_entropy


@overload
def sinkhorn_divergence(
    x: TensorLike, y: Any, a: Any = None, b: Any = None, *, reg: float, tol: float = 1e-6
) -> Tensor: ...
@overload
def sinkhorn_divergence(x: Any, y: Any, a: Any = None, b: Any = None, *, reg: float, tol: float = 1e-6) -> float: ...
def sinkhorn_divergence(
    x: Any, y: Any, a: Any = None, b: Any = None, *, reg: float, tol: float = 1e-6
) -> float | Tensor:
    """The entropic objective between two clouds under squared distance, less half of each cloud's against itself.

    It is 0 for equal clouds, smooth in the points, and tends to the squared Wasserstein distance as `reg` shrinks.

    Args:
        x, y: Points, shapes (n, d) and (m, d).
        a, b: Weights or counts, each divided by its sum. The default is equal weights.
        reg: In units of squared distance.
        tol: The error of the marginals. The gradient's error is of that order, and the value's of its square.

    Raises:
        InputError: The shapes disagree, a point is not finite, a weight is negative, or `reg` is not above 0.
        ConvergenceError: `reg` or `tol` is too small to reach.

    Example:
        >>> round(sinkhorn_divergence([[0, 0], [1, 0]], [[3, 4], [4, 4]], reg=0.5), 6)
        25.0
    """
    value, gradients = measure_sinkhorn(x, y, a, b, reg, tol)
    return as_loss(value, (x, y, a, b), gradients)


def measure_sinkhorn(x: Any, y: Any, a: Any, b: Any, reg: float, tol: float) -> tuple[float, Gradients]:
    reg, tol = check_entropy(reg, tol, exact=False)
    cost = Points(x, y)
    narrow = is_narrow(x, y)
    weights = as_weights(a, b, cost.shape, cost.names)
    sides = list(zip((cost.x, cost.y), (side.normalised().values for side in weights), strict=True))
    same = all(np.array_equal(*both) for both in zip(*sides, strict=True))
    problems = [
        Entropic(cost.between(sides[i][0], sides[j][0]), 1.0, sides[i][1], sides[j][1], float(reg))
        for i, j in ((0, 0), (1, 1), (0, 1))
        if not same
    ]
    solutions: list[Solution] = []
    for precise in (False, True)[not narrow :]:
        starts: list[Floats | None] = [each.col_prices for each in solutions] or [None for _ in problems]
        solutions = [
            solve_entropic(each, tol, cost.names, start=starts[k], symmetric=k < 2, with_cost=precise)
            for k, each in enumerate(problems)
        ]
        value = 0.0 if same else max(solutions[2].objective - (solutions[0].objective + solutions[1].objective) / 2, 0)
        if value > reg / 100:  # a float32 kernel leaves an error of about 1e-8 of `reg`
            break

    def gradients(wanted: Sequence[bool]) -> list[Floats | None]:
        if same:
            return [np.zeros(side[k].shape) for k in (0, 1) for side in sides]

        def slopes(k: int, sides: Sequence[bool]) -> Sequence[Floats]:
            return LazyPlan(problems[k], solutions[k]).slopes(sides, np.float32 if narrow else np.float64)

        across = slopes(2, wanted) if any(wanted[:2]) else ()
        # A cloud's plan against itself is symmetric, so its two sides' slopes are the same.
        by_points = [across[k] - slopes(k, (True, False))[0] if wanted[k] else None for k in (0, 1)]
        if not any(wanted[2:]):
            return [*by_points, None, None]
        prices = [solutions[2].prices[k] - (solutions[k].row_prices + solutions[k].col_prices) / 2 for k in (0, 1)]
        return [*by_points, *(side.through_normalising(each) for side, each in zip(weights, prices, strict=True))]

    return value, gradients

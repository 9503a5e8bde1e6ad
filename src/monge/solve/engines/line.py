"""Transport between points on a line, by sorting."""

import numpy as np

from monge.costs import Points
from monge.costs.boxes import unsorted
from monge.kernels.rows import GREAT_CIRCLE
from monge.solve.line import pair_in_order, prices_in_order
from monge.solve.problem import Problem, Solution

_GLANCE = 4  # points that show most clouds not to be lines


def suits(problem: Problem) -> bool:
    """Whether all mass moves at the least convex cost of differences along one axis."""
    cost = problem.cost
    if not isinstance(cost, Points) or problem.sign < 0 or problem.is_partial or cost.kind == GREAT_CIRCLE:
        return False
    is_bordered = cost.shape != (len(cost.sources), len(cost.targets))
    return not is_bordered and _only_axis(cost) is not None and not cost.forbids_any


def solve(problem: Problem) -> Solution:
    cost = problem.cost
    assert isinstance(cost, Points)
    rows, cols = (side[:, _only_axis(cost)].argsort(kind="stable") for side in (cost.sources, cost.targets))
    a, b, ordered = problem.a[rows], problem.b[cols], cost.take(rows, cols)
    i, j, amounts = pair_in_order(a, b, float(a.sum()))
    u, v = prices_in_order(ordered.at, a, b)
    costs = ordered.at(i, j)
    u[i] = costs - v[j]  # rounding may put a faint row at another quantile than its moves have
    pairs, potentials = (rows[i], cols[j]), (unsorted(u, rows), unsorted(v, cols))
    return Solution(*pairs, amounts, costs, *potentials, ("line",), np.abs(v).max(), pairs).in_order()


def _only_axis(cost: Points) -> int | None:
    varying = np.zeros(cost.sources.shape[1], bool)
    for points in cost.sources[:_GLANCE], cost.sources, cost.targets:
        varying |= (points != cost.sources[:1]).any(0)
        if varying.sum() > 1:
            return None
    return int(varying.argmax())

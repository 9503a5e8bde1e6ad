"""Transport on a line. For any convex cost the optimal plan keeps the order, so it pairs the two sides' quantiles."""

from collections.abc import Callable

import numpy as np

from monge.arrays import Floats, Indices
from monge.costs import Points
from monge.costs.boxes import unsorted
from monge.kernels.line import pair_half
from monge.kernels.rows import GREAT_CIRCLE
from monge.solve.problem import Problem, Solution

_FIRST_QUANTILE = 5e-324  # the least above 0, which no empty pile holds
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
    u, v = potentials_in_order(ordered.at, a, b)
    costs = ordered.at(i, j)
    u[i] = costs - v[j]  # rounding may put a faint row at another quantile than its moves have
    pairs, potentials = (rows[i], cols[j]), (unsorted(u, rows), unsorted(v, cols))
    return Solution(*pairs, amounts, costs, *potentials, ("line",), np.abs(v).max(), pairs).in_order()


def pair_in_order(a: Floats, b: Floats, total: float) -> tuple[Indices, Indices, Floats]:
    """The moves between two sorted sides.

    Each half is paired from its own end, so that rounding gathers at the median and spares the faint tails.
    """
    size = 2 * (len(a) + len(b))
    rows, cols, amounts = np.empty(size, np.intp), np.empty(size, np.intp), np.empty(size)
    lower = pair_half(a, b, total / 2, 1, rows, cols, amounts)
    count = lower + pair_half(a, b, total / 2, -1, rows[lower:], cols[lower:], amounts[lower:])
    if (rows[lower - 1], cols[lower - 1]) == (rows[count - 1], cols[count - 1]):  # a move across the median
        count -= 1
        amounts[lower - 1] += amounts[count]
    return rows[:count], cols[:count], amounts[:count]


def potentials_in_order(cost: Callable[[Indices, Indices], Floats], a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The potentials of two sorted sides. The row that straddles two neighbouring columns is indifferent between them.

    Where two rows meet there, any step between theirs will do, and the one nearest 0 keeps the potentials small.
    """
    row_ends, col_ends = np.cumsum(a), np.cumsum(b)
    cols = np.arange(len(b))

    def holder(ends: Floats, quantiles: Floats) -> Indices:
        return np.searchsorted(ends, np.clip(quantiles, _FIRST_QUANTILE, ends[-1]))

    before, after = holder(row_ends, col_ends[:-1]), holder(row_ends, np.nextafter(col_ends[:-1], np.inf))
    most, least = (cost(rows, cols[1:]) - cost(rows, cols[:-1]) for rows in (before, after))
    v = np.concatenate([[0], np.cumsum(np.clip(0, least, most))])
    held = holder(col_ends, row_ends - a / 2)
    return cost(np.arange(len(a)), held) - v[held], v


def _only_axis(cost: Points) -> int | None:
    varying = np.zeros(cost.sources.shape[1], bool)
    for points in cost.sources[:_GLANCE], cost.sources, cost.targets:
        varying |= (points != cost.sources[:1]).any(0)
        if varying.sum() > 1:
            return None
    return int(varying.argmax())

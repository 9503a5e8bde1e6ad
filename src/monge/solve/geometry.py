"""Exact transport on `Points`, by what their geometry allows: centring, sorting, merging twins, or a tree of boxes."""

from collections.abc import Callable

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.costs import Cost, Points
from monge.costs.boxes import in_box_order, suits_boxes, unsorted
from monge.costs.points import extent
from monge.kernels.line import share_out
from monge.kernels.rows import GREAT_CIRCLE, SQUARED
from monge.progress import Progress
from monge.solve.line import pair_in_order, prices_in_order
from monge.solve.network import Flow, Judge, solve_network

_FEW = 200  # points; the simplex needs no help with these


def solve_by_geometry(
    cost: Cost, sign: float, a: Floats, b: Floats, judge: Judge, progress: Progress | None, penalty: float | None
) -> Flow:
    """As `solve_network`, to which it hands any other cost."""
    if isinstance(cost, Points) and are_far_apart(cost):
        return _from_one_centre(cost, lambda near: solve_by_geometry(near, sign, a, b, judge, progress, penalty), sign)
    if not isinstance(cost, Points) or sum(cost.shape) < _FEW:
        return solve_network(cost, sign, a, b, judge, progress, penalty)
    if sign > 0 and (axis := line_axis(cost)) is not None:
        return _on_a_line(cost, axis, a, b)
    (rows, row_of), (cols, col_of) = _distinct(cost.sources, len(a)), _distinct(cost.targets, len(b))
    merging = len(rows) + len(cols) < 0.95 * sum(cost.shape)
    if merging:
        cost, merged = cost.take(rows, cols), (np.bincount(row_of, a), np.bincount(col_of, b))
    rows, cols = np.arange(cost.shape[0]), np.arange(cost.shape[1])
    if suits_boxes(cost, sign):
        cost, rows, cols = in_box_order(cost)

    def restore(flow: Flow) -> Flow:
        prices = unsorted(flow.row_prices, rows), unsorted(flow.col_prices, cols)
        flow = Flow(rows[flow.rows], cols[flow.cols], flow.amounts, *prices)
        return _split(_split(flow, row_of, a).transposed(), col_of, b).transposed() if merging else flow

    def judge_restored(flow: Flow, a_left: Floats, b_left: Floats, tries: int) -> bool:
        left = unsorted(a_left, rows), unsorted(b_left, cols)
        if merging:
            left = (left[0] / merged[0])[row_of] * a, (left[1] / merged[1])[col_of] * b
        return judge(restore(flow), *left, tries)

    masses: tuple[Array, Array] = merged if merging else (a, b)
    return restore(solve_network(cost, sign, masses[0][rows], masses[1][cols], judge_restored, progress, penalty))


def are_far_apart(cost: Points) -> bool:
    """Whether squared distances are mostly the gap between the clouds, which every complete plan pays alike."""
    x, y = cost.sources, cost.targets
    if cost.kind != SQUARED or cost.power != 1 or cost.shape != (len(x), len(y)) or cost.integral:
        return False
    gap = np.abs(x[0] - y[0]).max()
    return bool(gap > 8 * np.abs(x[-1] - x[0]).max() and gap > 8 * max(extent(x, x[:1]), extent(y, y[:1])))


def _from_one_centre(cost: Points, solve: Callable[[Points], Flow], sign: float) -> Flow:
    x, y, gap = cost.sources - cost.sources[0], cost.targets - cost.targets[0], cost.sources[0] - cost.targets[0]
    flow = solve(cost.between(x, y))
    u, v = (np.einsum("ij,j->i", side, 2 * sign * gap) for side in (x, y))
    return flow._replace(row_prices=flow.row_prices + u + sign * np.sum(gap**2), col_prices=flow.col_prices - v)


def line_axis(cost: Points) -> int | None:
    """The one axis along which the points differ, if that is all there is to the cost."""
    if cost.shape != (len(cost.sources), len(cost.targets)) or cost.kind == GREAT_CIRCLE or cost.forbids_any:
        return None
    varying = np.zeros(cost.sources.shape[1], bool)
    for points in cost.sources[:4], cost.sources, cost.targets:
        varying |= (points != cost.sources[0]).any(0)
        if varying.sum() > 1:
            return None
    return int(varying.argmax())


def _on_a_line(cost: Points, axis: int, a: Floats, b: Floats) -> Flow:
    rows, cols = cost.sources[:, axis].argsort(kind="stable"), cost.targets[:, axis].argsort(kind="stable")
    a, b, ordered = a[rows], b[cols], cost.take(rows, cols)
    i, j, amounts = pair_in_order(a, b, float(a.sum()))
    u, v = prices_in_order(ordered.at, a, b)
    # Where rounding puts a faint row at another quantile than its moves have, it is priced by those.
    u[i] = ordered.at(i, j) - v[j]
    return Flow(rows[i], cols[j], amounts, unsorted(u, rows), unsorted(v, cols))


def _distinct(points: Floats, size: int) -> tuple[Indices, Indices]:
    """One of each set of equal points, ascending, and each point's place among those. A border is one of its own."""
    keys = np.einsum("ij,j->i", points - points[:1], np.sqrt(np.arange(2.0, points.shape[1] + 2) + np.pi))
    first = np.arange(size)
    if np.count_nonzero(np.diff(np.sort(keys)) == 0) < len(keys) / 50:
        return first, first
    _, found, twin = np.unique(keys, return_index=True, return_inverse=True)
    equal = np.flatnonzero((points == points[found[twin]]).all(1))
    first[equal] = found[twin[equal]]
    return np.unique(first, return_inverse=True)


def _split(flow: Flow, row_of: Indices, a: Floats) -> Flow:
    """Share each merged row's moves among its members."""
    moves, members = np.argsort(flow.rows, kind="stable"), np.argsort(row_of, kind="stable")
    size = len(moves) + len(members)
    (move, member), amounts = np.empty((2, size), np.intp), np.empty(size)
    count = share_out(flow.rows[moves], flow.amounts[moves], row_of[members], a[members], move, member, amounts)
    rows, cols = members[member[:count]], flow.cols[moves[move[:count]]]
    return Flow(rows, cols, amounts[:count], flow.row_prices[row_of], flow.col_prices)

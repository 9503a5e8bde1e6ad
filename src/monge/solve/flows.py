"""From any transport problem to the balanced one with positive masses that the simplex solves, and back."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.costs import Cost, Names, Points, Sparse
from monge.costs.base import is_finite, select
from monge.costs.masses import float64_rounding
from monge.errors import InfeasibleError
from monge.progress import Progress
from monge.solve.feasibility import too_little, trapped
from monge.solve.geometry import solve_by_geometry
from monge.solve.network import Flow
from monge.solve.precision import HEADROOM, as_exact, is_bloated, is_precise, price_scale
from monge.solve.scaling import solve_by_scaling
from monge.solve.scanner import OutOfRange, least_values


@dataclass
class Problem:
    """Minimise `sign * cost`. Prices come back for that signed cost."""

    cost: Cost
    sign: float
    a: Floats
    b: Floats
    dust: float  # so much mass may be rounding
    names: Names
    progress: Progress | None
    amount: float | None = None  # move just this much,
    limit: float | None = None  # or just what costs less than this
    exact: bool = False  # float64 is known not to be enough


class Remainder(NamedTuple):
    """What is left to decide if a plan's dear moves stay: its `cheap` ones, among these rows and columns."""

    problem: Problem
    cheap: Array
    rows: Indices
    cols: Indices


class Shortfall(Exception):
    """These rows have more mass than the columns open to them have room."""

    def __init__(self, rows: Array, cols: Array, supply: float, demand: float) -> None:
        self.rows, self.cols, self.supply, self.demand = rows, cols, supply, demand


def move(problem: Problem, unit: float = 1.0, outer_scale: float = np.inf) -> tuple[Flow, float | None]:
    """An optimal plan and, if only part of the mass moves, the signed cost of one more unit.

    Errors state masses times `unit`. Exact arithmetic would have to list the pairs of a vast cost, so there the moves
    that float64 could not tell apart are solved again without the dear ones, for as long as that shrinks the prices.
    """
    if problem.amount is None and problem.limit is None:
        try:
            flow, marginal = _solve(problem, problem.cost, problem.a, problem.b), None
        except Shortfall as short:
            raise too_little(problem.names, short.rows, short.cols, short.supply * unit, short.demand * unit) from None
    else:
        flow, marginal = _move_part(problem)
    if not (problem.exact and problem.cost.vast):
        return flow, marginal
    scale = price_scale(flow.row_prices, flow.col_prices)
    if (rest := remainder(problem, flow, scale, outer_scale)) is None:
        return flow, marginal
    finer, dear, (n, m) = move(rest.problem, unit, scale)[0], ~rest.cheap, problem.cost.shape
    cells = np.append(flow.rows[dear] * m + flow.cols[dear], rest.rows[finer.rows] * m + rest.cols[finer.cols])
    cells, places = np.unique(cells, return_inverse=True)
    rows, cols = np.divmod(cells, m)
    amounts: Array = np.bincount(places, np.append(flow.amounts[dear], finer.amounts))
    if len(cells) >= n + m:  # ties have closed a cycle, which a solve on these pairs alone opens
        used = Sparse.from_pairs((n, m), rows, cols, problem.cost.at(rows, cols))
        masses: list[Array] = [np.bincount(rows, amounts, n), np.bincount(cols, amounts, m)]
        rows, cols, amounts, *_ = _solve(problem, used, *masses)
    return flow._replace(rows=rows, cols=cols, amounts=amounts), marginal


def remainder(problem: Problem, flow: Flow, scale: float, outer_scale: float) -> Remainder | None:
    """The part of a plan that prices of size `scale` are too coarse for, unless they have stopped shrinking."""
    paid = problem.cost.at(flow.rows, flow.cols).astype(np.float64)
    if 2 * scale > outer_scale or is_precise(problem.cost, paid, scale):
        return None
    crumb = float64_rounding(sum(problem.cost.shape)) * flow.amounts.sum()
    cheap = (np.abs(paid) < scale / HEADROOM) & (flow.amounts > crumb)
    if not cheap.any():
        return None
    amount, limit = None, problem.limit
    partial = problem.amount is not None or limit is not None

    def masses(given: Floats, ends: Indices) -> Array:
        spare = given - np.bincount(ends, flow.amounts, len(given))
        return np.bincount(ends, flow.amounts * cheap, len(given)) + np.where(partial & (spare > crumb), spare, 0)

    a, b = masses(problem.a, flow.rows), masses(problem.b, flow.cols)
    if partial and (limit is None or abs(limit) >= scale / HEADROOM):  # a dear limit has settled how much moves
        amount, limit = float(flow.amounts[cheap].sum()), None
    rows, cols = np.flatnonzero(a), np.flatnonzero(b)
    cost = problem.cost.take(rows, cols)
    rest = Problem(cost, problem.sign, a[rows], b[cols], problem.dust, Names(), problem.progress, amount, limit)
    return Remainder(rest, cheap, rows, cols)


def _move_part(problem: Problem) -> tuple[Flow, float]:
    """One more row and column take the rest. No row's price is above the marginal cost, and no column's above 0."""
    cost, a, b, amount, limit = problem.cost, problem.a, problem.b, problem.amount or 0, problem.limit
    cost.check(problem.sign, problem.names)
    n, m = cost.shape
    bordered = cost.bordered(0, np.inf) if limit is None else cost.bordered(limit, 0)
    a_rest, b_rest = (total if total > problem.dust else 0.0 for total in (a.sum() - amount, b.sum() - amount))
    try:
        flow = _solve(problem, bordered, np.append(a, b_rest), np.append(b, a_rest))
    except Shortfall as short:
        most = max(amount - (short.supply - short.demand), 0)
        raise InfeasibleError(
            f"The allowed pairs can carry at most {most:.12g} of the amount {amount:.12g}.",
            "Allow more pairs, or move less.",
            short.rows[short.rows < n].tolist(),
            short.cols[short.cols < m].tolist(),
        ) from None
    u, v, real = flow.row_prices, flow.col_prices, (flow.rows < n) & (flow.cols < m)
    marginal = -(u[n] + v[m]) if limit is None else int(problem.sign) * limit
    row_prices = u[:n] - u[n] if limit is None else u[:n] + v[m]
    return Flow(flow.rows[real], flow.cols[real], flow.amounts[real], row_prices, v[:m] + u[n]), marginal


def _solve(problem: Problem, cost: Cost, a: Floats, b: Floats) -> Flow:
    """Solve among the rows and columns that have mass, then give the others the highest prices that they allow."""
    rows, cols = np.flatnonzero(a), np.flatnonzero(b)
    if (len(rows), len(cols)) == cost.shape and len(rows) and len(cols):
        return _solve_positive(problem, cost, a, b)
    cost.check(problem.sign, problem.names)
    flow = Flow(rows[:0], cols[:0], a[:0], np.zeros(len(rows)), np.zeros(len(cols)))
    if len(rows) and len(cols):
        try:
            flow = _solve_positive(problem, cost.take(rows, cols), a[rows], b[cols])
        except Shortfall as short:
            raise Shortfall(rows[short.rows], cols[short.cols], short.supply, short.demand) from None
    dtype = np.dtype(np.float64) if isinstance(cost, Points) else flow.row_prices.dtype
    u, v = np.full(len(a), np.inf, dtype), np.full(len(b), np.inf, dtype)
    u[rows], v[cols] = flow.row_prices, flow.col_prices
    for axis, (prices, others) in enumerate(((u, v), (v, u))):
        empty, priced = prices == np.inf, others != np.inf
        if isinstance(cost, Points) and empty.any() and priced.any():
            ends = np.flatnonzero(empty), np.flatnonzero(priced)
            part = cost.take(*ends[::-1]).transposed() if axis else cost.take(*ends)
            if len(part.targets):
                prices[empty], empty = least_values(part, problem.sign, -others[priced]), empty[:0]
        for cells in cost.chunks() if empty.any() else ():
            chosen = select(cells, empty[cells[axis]] & priced[cells[1 - axis]] & is_finite(cells[2]))
            values = as_exact(chosen[2]) if u.dtype == object else chosen[2].astype(dtype)
            np.minimum.at(prices, chosen[axis], int(problem.sign) * values - others[chosen[1 - axis]])
        prices[prices == np.inf] = 0
    return Flow(rows[flow.rows], cols[flow.cols], flow.amounts, u, v)


def _solve_positive(problem: Problem, cost: Cost, a: Floats, b: Floats) -> Flow:
    def judge(flow: Flow, a_left: Floats, b_left: Floats, tries: int) -> bool:
        moved = (a_left <= 1e-6 * a).all() or (b_left <= 1e-6 * b).all()
        if moved and a_left.sum() <= problem.dust:
            return True
        return tries > 1 and cost.forbids_any and _prove(problem, cost, a, b, flow, a_left)

    def solve(penalty: float | None) -> Flow:
        flow = solve_by_geometry(cost, problem.sign, a, b, judge, problem.progress, penalty)
        return _without_dust(flow, cost, a, b, problem.dust)

    flow = None
    if not problem.exact or cost.vast:
        with suppress(OutOfRange):
            flow = solve(None)
    if flow is not None:
        paid = cost.at(flow.rows, flow.cols).astype(np.float64)
        scale = price_scale(flow.col_prices)
        if is_precise(cost, paid, scale):
            return flow
        problem.exact = True
        if cost.vast:  # prices from 0 grow no larger than they must, and `move` sees to the cheap moves
            sizes = np.abs(paid)
            dear = sizes[sizes >= sizes.max(initial=0) / HEADROOM]
            return solve(float(sizes.mean()) or 1.0) if is_bloated(dear, scale) else flow
    cost.check(problem.sign, problem.names)
    return _without_dust(solve_by_scaling(cost, problem.sign, a, b, judge, problem.progress), cost, a, b, problem.dust)


def _prove(problem: Problem, cost: Cost, a: Floats, b: Floats, flow: Flow, a_left: Floats) -> bool:
    """Raise if the mass left over cannot move. Returns whether it is mere rounding that has nowhere to go."""
    rows, cols = trapped(cost, np.flatnonzero(a_left), flow.rows, flow.cols)
    supply, demand = float(a[rows].sum()), float(b[cols].sum())
    if supply - demand > problem.dust:
        raise Shortfall(rows, cols, supply, demand)
    room = b - np.bincount(flow.cols, flow.amounts, len(b))
    return bool(a_left.sum() <= 2 * problem.dust and (room[cols] <= np.minimum(problem.dust, 1e-6 * b[cols])).all())


def _without_dust(flow: Flow, cost: Cost, a: Floats, b: Floats, dust: float) -> Flow:
    """Drop amounts that are only the rounding of the masses: they would split piles, or meet a huge cost."""
    share = flow.amounts / np.minimum(a[flow.rows], b[flow.cols])
    slight = (flow.amounts <= dust) & (share < 0.01)
    if not slight.any():
        return flow
    sizes = np.abs(cost.at(flow.rows, flow.cols).astype(np.float64))
    huge = sizes / 1024 > (sizes[~slight].max(initial=0) or np.inf)
    crumb = (share < 1e-6) & (flow.amounts <= 2 * float64_rounding(len(a) + len(b)) * a.sum())
    kept = ~(slight & (crumb | huge))
    if flow.amounts[~kept].sum() > 4 * dust:
        return flow
    return flow._replace(rows=flow.rows[kept], cols=flow.cols[kept], amounts=flow.amounts[kept])

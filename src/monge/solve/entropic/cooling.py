"""Entropic prices from any start: solve at a high heat, on a coarser problem if any, and cool down to `reg`."""

import math
from collections.abc import Callable

import numpy as np

from monge.arrays import Floats
from monge.costs import Cost, Points
from monge.costs.base import is_finite
from monge.costs.boxes import coarsen
from monge.errors import ConvergenceError
from monge.solve.entropic.descent import settle
from monge.solve.entropic.estimate import Estimate, Problem
from monge.solve.entropic.gibbs import GridGibbs, soft_minima
from monge.solve.entropic.streamed import is_streamed

_COARSEN_ABOVE = 1 << 24  # pairs
_RESOLVED = 250  # a coarse kernel with fewer entries a row says nothing more about the fine one


def find_prices(
    problem: Problem, reg: float, tol: float, start: Floats | None, require_feasible: Callable[[], None]
) -> Estimate:
    """The settled estimate. A start, or the quick way down, is dropped for a careful one if it leads astray."""
    boxed = isinstance(problem.cost, Points) and problem.cost.boxed
    if start is not None:  # a start so large that the costs would be lost in its rounding is worthless
        start = start - np.median(start) * (not problem.symmetric)
        start = start if np.abs(start).max() < 2.0**50 * tol * reg else None
    if start is not None or problem.symmetric:
        estimate = Estimate(problem, _spread(problem.cost, problem.sign, reg) if boxed else 0.0)
        estimate.col_prices = estimate.col_prices if start is None else start
        if settle(estimate, reg, tol, True, rebuilds=4):
            return estimate
        problem = problem._replace(symmetric=False)
    spread = _spread(problem.cost, problem.sign, reg)
    estimate = Estimate(problem, spread)
    if _cool(estimate, reg, tol, True) is not None:
        return estimate
    require_feasible()
    estimate = Estimate(problem, spread)
    estimate.streamed = False
    # Prices may have to span the costs or, to give up mass that cannot move, a penalty.
    penalty = min(problem.penalties)
    heat = max(_full_range(problem.cost), min(penalty, 1e12 * reg) if penalty < math.inf else reg)
    if heat < 1e13 * reg and _cool_from(estimate, heat, reg, tol, True, careful=True) is not None:
        return estimate
    remedy = "Leave `reg` at 0 for the exact solver" if estimate.balanced else "Lower `unbalanced`"
    raise ConvergenceError(
        f"Entropic transport with `reg` = {reg:.3g} could not bring its marginals within `tol` = {tol:.3g} in float64. "
        f"{remedy}, or raise `reg` or `tol`."
    )


def _spread(cost: Cost, sign: float, reg: float) -> float:
    """How far a typical cost is above its row's least, but for huge ones that stand for "never"."""
    spread = 0.0
    if not is_streamed(cost):
        cost.for_kernels()  # rows are then read from a kept matrix
    for i in {0, cost.shape[0] // 2}:
        row = sign * cost.row(i)
        row = row[np.abs(row) < 1e290]
        if len(row):
            row -= row.min()
            row = row[row < 1e9 * reg]
            spread = max(spread, float(row.sum()) / len(row))
    return spread


def _full_range(cost: Cost) -> float:
    low, high = math.inf, -math.inf
    for _, _, values in cost.chunks():
        finite = values[is_finite(values)].astype(np.float64)
        low, high = min(low, float(finite.min(initial=np.inf))), max(high, float(finite.max(initial=-np.inf)))
    return high - low


def _cool(estimate: Estimate, reg: float, tol: float, final: bool) -> float | None:
    """Returns the heat reached, which is `reg` if `final`, or None on failure."""
    problem = estimate.problem
    cost, sign, a, b, _, tick = problem[:6]
    heat = estimate.spread / 20
    large = len(a) * len(b) > _COARSEN_ABOVE and not GridGibbs.suits(cost, sign, reg / 8)
    if large and isinstance(cost, Points) and cost.boxed:
        coarse, coarse_a, coarse_b = coarsen(cost, a, b)
        rough = Estimate(problem._replace(cost=coarse, a=coarse_a, b=coarse_b), estimate.spread)
        if (reached := _cool(rough, reg, tol, False)) is not None:
            heat, price = reached, -rough.row_prices - reached * np.log(coarse_a)
            found = soft_minima(cost.between(cost.targets, coarse.sources), sign, price, heat, tick)
            estimate.col_prices, estimate.by_newton = found / (1 + rough.dual.col_give), rough.by_newton
            estimate.coarse = rough
    return _cool_from(estimate, heat, reg, tol, final, careful=False)


def _cool_from(estimate: Estimate, heat: float, reg: float, tol: float, final: bool, careful: bool) -> float | None:
    estimate.deep, heat = careful, min(heat, *estimate.problem.penalties)  # above a penalty, nothing is slow
    steps = math.ceil(math.log(heat / reg, 2 if careful else 4) - 0.3) if heat > 1.6 * reg else 0
    factor, earlier = (heat / reg) ** (1 / max(steps, 1)), None
    rebuilds = (60 if careful else 20) + len(estimate.col_prices) // 200  # the more points, the further their outliers
    for step in range(steps, -1, -1):
        now, last = heat if 0 < step == steps else reg * factor**step, final and not step
        # A price that is left wrong has further to go, in units of heat, the further there is to cool.
        fine = 0.03 / len(estimate.col_prices)
        rough = tol if careful else min(0.01 * reg / now, fine if estimate.by_newton or not step else 1)
        before = math.inf
        while not settle(estimate, now, tol if last else max(tol, rough), last, rebuilds):
            # Where no plan can use some allowed pairs, prices must go far, and get there slowly.
            if not (careful and estimate.error < 0.9 * before):
                return None
            before = estimate.error
        if not step or (not final and estimate.kernel.row_length < _RESOLVED):
            break
        # Once the plan is sparse, prices are nearly linear in the heat.
        prices = estimate.col_prices
        estimate.col_prices = prices if earlier is None else prices + (prices - earlier) / factor
        earlier = prices if estimate.by_newton and rough <= fine and not careful else None
    return now

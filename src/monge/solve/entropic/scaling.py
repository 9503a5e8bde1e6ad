"""Entropic potentials from any start, by epsilon scaling from a large epsilon, on a coarser problem first if any."""

import math
from collections.abc import Callable

import numpy as np

from monge.arrays import Floats
from monge.costs import Cost, Points
from monge.costs.boxes import coarsen
from monge.errors import ConvergenceError
from monge.kernels.small_entropic import FIRST_EPSILON, NEAR, SCALING, row_spread
from monge.solve.entropic.descent import converge
from monge.solve.entropic.estimate import Estimate, Settings
from monge.solve.entropic.gibbs import GridGibbs, c_transform
from monge.solve.entropic.streamed import is_streamed
from monge.solve.problem import Problem

_COARSEN_ABOVE = 1 << 24  # pairs
_RESOLVED = 250  # a coarse kernel with fewer entries a row says nothing more about the fine one
_STAGE_TOL = 0.01  # times `reg` over epsilon
_FINE_TOL = 0.03  # of a mean column's mass; potentials so good can be extrapolated
_WIDEST = 1e13  # times `reg`; float64 cannot follow potentials over a wider range


def find_potentials(
    problem: Problem, settings: Settings, start: Floats | None, require_feasible: Callable[[], None]
) -> Estimate:
    """The converged estimate, by the first of three ways that works.

    A warm start, or a cloud against itself, goes straight to `reg`. The quick way scales epsilon from a share of a
    typical cost. The careful way starts at the costs' full range, halves it, and meets `tol` at each stage.
    """
    cost, reg, zeros = problem.cost, settings.reg, np.zeros(len(problem.b))
    if not is_streamed(cost):
        cost.for_kernels()  # rows are then read from a kept matrix
    spread = max(row_spread(problem.sign * cost.row(i), reg) for i in (0, cost.shape[0] // 2))
    if start is not None or settings.symmetric:
        estimate = Estimate(problem, settings, zeros.copy() if start is None else start, spread, route=("warm start",))
        if converge(estimate, reg, settings.tol, final=True, rebuilds=3):
            return estimate
        settings = settings._replace(symmetric=False)
    estimate = Estimate(problem, settings, zeros.copy(), spread)
    if _multiscale(estimate, final=True):
        return estimate
    require_feasible()
    estimate = Estimate(problem, settings, zeros, spread, keeps_all=True, may_stream=False, route=("careful",))
    # Potentials may have to span the costs or, to give up mass that cannot move, a penalty.
    epsilon = max(_full_range(cost), reg if settings.balanced else min(*settings.penalties, _WIDEST / 10 * reg))
    if epsilon < _WIDEST * reg and _scale_from(estimate, epsilon, final=True, careful=True):
        return estimate
    remedy = "Leave `reg` at 0 for the exact solver" if settings.balanced else "Lower `unbalanced`"
    raise ConvergenceError(
        f"Entropic transport with `reg` = {reg:.3g} could not bring its marginals within `tol` = {settings.tol:.3g} "
        f"in float64. {remedy}, or raise `reg` or `tol`."
    )


def _full_range(cost: Cost) -> float:
    parts = (values.astype(np.float64) for _, _, values in cost.chunks())
    ends = [float(end(finite)) for part in parts if len(finite := part[np.isfinite(part)]) for end in (np.min, np.max)]
    return max(ends) - min(ends)


def _multiscale(estimate: Estimate, final: bool) -> bool:
    """Large `Points` start where their coarser problem stopped. Returns whether the estimate converged."""
    problem, settings, epsilon = estimate.problem, estimate.settings, FIRST_EPSILON * estimate.spread
    cost, sign = problem.cost, problem.sign
    large = math.prod(cost.shape) > _COARSEN_ABOVE and not GridGibbs.suits(cost, sign, settings.reg / 8)
    if large and isinstance(cost, Points) and cost.boxed:
        points, a, b = coarsen(cost, problem.a, problem.b)
        coarse = Estimate(problem.balanced(points, a, b), settings, np.zeros(len(b)), estimate.spread)
        if _multiscale(coarse, final=False):
            epsilon = coarse.epsilon
            found = c_transform(cost.between(cost.targets, points.sources), sign, coarse.f, a, epsilon, settings.tick)
            estimate.g = found / (1 + coarse.dual.col_relax)
            estimate.coarse, estimate.by_newton, estimate.route = coarse, coarse.by_newton, ("multiscale",)
    return _scale_from(estimate, epsilon, final, careful=False)


def _scale_from(estimate: Estimate, first: float, final: bool, careful: bool) -> bool:
    """Converge at each epsilon down to `reg` or, unless `final`, until the kernel is too sparse to guide another."""
    reg, tol, m = estimate.settings.reg, estimate.settings.tol, len(estimate.g)
    first = min(first, *estimate.settings.penalties)  # above a penalty, nothing is slow
    stages = math.ceil(math.log(first / reg, 2 if careful else SCALING) - 0.3) if first > NEAR * reg else 0
    factor, earlier = (first / reg) ** (1 / max(stages, 1)), None
    rebuilds = (60 if careful else 20) + m // 200  # the more points, the further their outliers
    for stage in range(stages, -1, -1):
        epsilon, last = first if 0 < stage == stages else reg * factor**stage, final and not stage
        # A potential that is left wrong has further to go, in units of epsilon, the further epsilon has yet to fall.
        stage_tol = min(_STAGE_TOL * reg / epsilon, _FINE_TOL / m if estimate.by_newton or not stage else 1)
        before = math.inf
        while not converge(estimate, epsilon, tol if last or careful else max(tol, stage_tol), last, rebuilds):
            # Where no plan can use some allowed pairs, potentials must go far, and get there slowly.
            if not (careful and estimate.error < 0.9 * before):
                return False
            before = estimate.error
        if not stage or (not final and estimate.kernel.row_length < _RESOLVED):
            break
        # Once the plan is sparse, potentials are nearly linear in epsilon.
        g = estimate.g
        estimate.g = g if earlier is None else g + (g - earlier) / factor
        earlier = g if estimate.by_newton and stage_tol <= _FINE_TOL / m and not careful else None
    return True

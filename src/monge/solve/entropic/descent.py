"""Entropic potentials at one epsilon, from a start nearby."""

import math

import numpy as np

from monge.costs.boxes import GROUP
from monge.kernels import dual as lbfgs
from monge.kernels.dual import ARMIJO, LIGHT, LIGHT_ERROR, RADIUS, WOLFE, step_to
from monge.solve.entropic.estimate import SLACK, Estimate
from monge.solve.entropic.gibbs import Gibbs, GridGibbs
from monge.solve.entropic.hessian import dot, solve_hessian
from monge.solve.entropic.streamed import StreamedGibbs

GOAL = 0.6  # of `tol`; the rest is for the entries left out, and for rounding
_SINGLE_GOAL = 2e-7  # float32 entries can reach this
_FEW_PAIRS = 1 << 15  # such a kernel is kept whole, in float64
_STARVED = 1e-4  # a column that holds less than this share of its target is too far away for the descent
_PATIENCE = {Gibbs: 30, StreamedGibbs: 200, GridGibbs: 1000}  # steps before L-BFGS may count as dragging
_MEMORY = 12  # pairs for L-BFGS
_LBFGS_BUILDS = 3  # after so many kernels at one epsilon, Newton's method takes over
_NEWTON_STEPS = 60  # on one kernel
_NEWTON_CUTS = 12  # of one step, each to a third
_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 0.3, 0.02, 10.0  # shares of the error, added to the Hessian's diagonal


def converge(estimate: Estimate, epsilon: float, tol: float, final: bool, rebuilds: int) -> bool:
    """Build the kernel and descend on it, until the error is within `tol`. Returns whether it is.

    L-BFGS over Sinkhorn's step comes first, and damped Newton steps if that drags. A cloud against itself, and a
    problem with a coarser one, begin with steps of their own. If `final`, the error counts the entries left out too.
    """
    settings, goal, reached = estimate.settings, GOAL * tol, math.inf
    few = math.prod(estimate.problem.cost.shape) < _FEW_PAIRS
    dtype = np.float64 if few or goal < _SINGLE_GOAL else np.float32
    estimate.keeps_all |= few
    estimate.damping = _DAMPING
    for turn in range(rebuilds):
        estimate.rebuild(epsilon, goal, dtype)
        estimate.keeps_all |= estimate.error > 3 * reached  # the last kernel left out too much
        dual = estimate.dual
        starved = dual.target + dual.gradient + 100 * dual.mass_floor < _STARVED * dual.target
        if not settings.symmetric and estimate.transform_columns(starved):
            estimate.rebuild(epsilon, goal, dtype)
        if estimate.coarse is not None and estimate.coarse.epsilon == epsilon:
            _two_grid(estimate, estimate.coarse, goal)
        for k in range(lbfgs.AVERAGES if settings.symmetric and not turn else 0):
            if estimate.error > goal:
                lbfgs.average(dual, estimate.row_min, estimate.g, epsilon, k)
                estimate.evaluate()
        (_newton if estimate.by_newton else _lbfgs)(estimate, goal)
        if not math.isfinite(estimate.error):
            return False
        dual, reached = estimate.dual, estimate.error
        estimate.g = estimate.g + epsilon * dual.step[: dual.width]
        estimate.by_newton |= turn >= _LBFGS_BUILDS
        if reached > goal:
            continue
        if not final:
            return True
        loose = (dual.target < LIGHT * dual.mass_floor) & (np.abs(dual.gradient) > LIGHT_ERROR * dual.target)
        if estimate.transform_columns(loose) or settings.with_cost or np.ptp(dual.step[: dual.width]) > SLACK:
            estimate.rebuild(epsilon, goal, None)
        if estimate.error <= tol or estimate.rounding > tol:
            return estimate.rounding <= tol
    return False


def _two_grid(estimate: Estimate, coarse: Estimate, goal: float) -> None:
    """Sinkhorn's step evens out neighbours, and the coarse Hessian moves the regions, while that is quick."""
    dual, rough, m = estimate.dual, coarse.dual, estimate.dual.width
    group, direction, error = np.arange(m) // GROUP, np.zeros(len(dual.step)), math.inf
    while goal < estimate.error < error / 3:
        origin, error = dual.step.copy(), estimate.error
        right = -np.bincount(group, dual.gradient[:m], len(rough.step)).astype(np.float64)
        regions, _ = solve_hessian(coarse.kernel, rough, error * rough.target, right, accuracy=0.01, most=100)
        direction[:m] = (regions - rough.preconditioner * right)[group] - (dual.preconditioner * dual.gradient)[:m]
        step_to(dual, origin, 1.0, direction.clip(-1, 1))
        estimate.evaluate()
        if not estimate.error < error:
            step_to(dual, origin, 0.0, origin)
            estimate.evaluate()
    estimate.coarse = None


def _lbfgs(estimate: Estimate, goal: float) -> None:
    (history, notes), patience = lbfgs.new_history(estimate.dual.width, _MEMORY), _PATIENCE[type(estimate.kernel)]
    for turn in range(3 * patience):
        status = lbfgs.descend(estimate.dual, history, notes, estimate.error, estimate.value, goal)
        if status in (lbfgs.DONE, lbfgs.AT_EDGE):
            return
        if turn == patience // 2:
            halfway = estimate.error
        drags = turn == patience and estimate.error * (estimate.error / halfway) ** 3 > goal  # at this rate
        if drags or status == lbfgs.STUCK:
            break
        estimate.evaluate()
    estimate.by_newton, estimate.may_stream = not isinstance(estimate.kernel, GridGibbs), False
    estimate.evaluate()
    if isinstance(estimate.kernel, Gibbs):
        _newton(estimate, goal)


def _newton(estimate: Estimate, goal: float) -> None:
    """Steps by conjugate gradients. Their damping grows after a step that had to be cut, and else shrinks."""
    dual = estimate.dual
    for _ in range(_NEWTON_STEPS):
        if estimate.error <= goal:
            return
        origin, value, error = dual.step.copy(), estimate.value, estimate.error
        damping = estimate.damping * (np.abs(dual.gradient) + 0.1 * error * dual.target + dual.mass_floor)
        damping += np.maximum(-2 * dual.target - 3 * dual.gradient, 0) / 8  # under a third full, it has no curvature
        accuracy = max(min(0.1, math.sqrt(error)), 0.3 * goal / error)
        direction, _ = solve_hessian(estimate.kernel, dual, damping, -dual.gradient, accuracy, most=40)
        with np.errstate(divide="ignore", over="ignore"):
            longest = float(np.abs((np.copysign(RADIUS, direction) - origin) / direction).min())
        slope = dot(dual.gradient, direction)
        if longest < 1e-3 or not slope < 0:
            return
        for cuts in range(_NEWTON_CUTS):
            length = min(longest, 1.0) / 3**cuts
            step_to(dual, origin, length, direction)
            estimate.evaluate()
            allowed_slope = -WOLFE * slope if slope > -1e-12 else 0
            if estimate.value < value + ARMIJO * length * slope or dot(dual.gradient, direction) <= allowed_slope:
                break
        estimate.damping = min(max(estimate.damping * (3**cuts if cuts else 1 / 4), _LEAST_DAMPING), _MOST_DAMPING)
        if length == longest:  # at the edge of the radius
            return

"""A small balanced entropic problem in one call: epsilon scaling and the descent of `dual.py` on a dense kernel."""

import math

import numpy as np

from monge.arrays import Floats
from monge.kernels import dual as lbfgs
from monge.kernels.dual import DONE, GOING, Dual, add_scaled, inner
from monge.kernels.jit import inline, kernel
from monge.kernels.lanes import LOG2_E, WIDTH, least, load, load_until, minimum, power_of_two, splat, store, total

FIRST_EPSILON = 0.05  # of the costs' spread
SCALING = 4.0  # epsilon falls by about this factor at a time
NEAR = 1.6  # an epsilon within this factor of `reg` needs no stage of its own
_STAGE_GOAL = 0.04  # times `reg` over epsilon
_NEVER = 1e9  # times `reg`; a cost this far above its row's least stands for "never"
_STEPS_PER_BUILD = 5  # they take as long
_UNDERFLOW = 1e-280  # a column's sum under this has lost entries
_LARGEST = float(np.finfo(float).max)


@kernel
def row_spread(row: Floats, reg: float) -> float:
    """How far a typical cost is above the row's least."""
    low, excess, count = np.inf, 0.0, 0
    for cost in row:
        low = min(low, cost) if cost > -np.inf else low
    for cost in row:
        if 0 <= cost - low < _NEVER * reg:
            excess += cost - low
            count += 1
    return excess / max(count, 1)


@inline
def _build(costs: Floats, offsets: Floats, epsilon: float, gibbs: Floats, row_min: Floats) -> None:
    n, m = costs.shape
    for i in range(n):
        row, minima = gibbs[i * len(offsets) :], splat(np.inf)
        for j in range(0, m, WIDTH):
            store(row, j, load_until(costs[i], j, m) + load(offsets, j))
            minima = minimum(load(row, j), minima)
        row_min[i] = low = least(minima)
        for j in range(0, m, WIDTH):
            store(row, j, power_of_two((load(row, j) - low) * (-LOG2_E / epsilon), row))


@kernel
def solve_small(
    costs: Floats, reg: float, epsilon: float, goal: float, steps: int, symmetric: bool,
    gibbs: Floats, dual: Dual, history: Floats, notes: Floats, f: Floats, g: Floats,
) -> tuple[float, float]:  # fmt: skip
    """From the potentials `g` at `epsilon` to `f` and `g` at `reg`. Returns the plan's cost and its error.

    The cost is not finite if `steps` or digits were too few, or a cost is invalid. `gibbs` is room for padded rows.
    """
    n, m = costs.shape
    offsets, col_sums = history[0], dual.col_sums[0]  # the history is free while the kernel is built
    finished = False
    while not finished:
        epsilon = epsilon if epsilon > NEAR * reg else reg
        for j in range(m):
            offsets[j] = -g[j] - epsilon * math.log(dual.col_mass[j])
            dual.step[j], dual.scale[j] = 0.0, 1.0
        _build(costs, offsets, epsilon, gibbs, f)
        stage_goal = goal if epsilon == reg else max(goal, _STAGE_GOAL * reg / epsilon)
        notes[:] = 0.0
        status, turn, error = GOING, 0, np.inf
        while status == GOING and turn < steps:
            col_sums[:] = 0.0
            for i in range(n):
                row = gibbs[i * len(offsets) :]
                dual.row_sums[i] = inner(dual.scale, row)
                add_scaled(col_sums, col_sums, dual.row_mass[i] / dual.row_sums[i], row)
            value, error = lbfgs.assess(dual)
            if symmetric and turn < lbfgs.AVERAGES and error > goal:
                lbfgs.average(dual, f, g, epsilon, turn)
            else:
                status = lbfgs.descend(dual, history, notes, error, value, stage_goal)
            turn += 1
        if status != DONE and status != lbfgs.AT_EDGE:
            return np.nan, error
        steps -= turn + _STEPS_PER_BUILD
        finished = status == DONE and epsilon == reg
        size = 0.0  # of the potentials, whose rounding the plan will have
        for j in range(m):
            target, light = dual.target[j], 0 < dual.target[j] < lbfgs.LIGHT * dual.mass_floor
            if light and abs(dual.gradient[j]) > lbfgs.LIGHT_ERROR * target:
                if col_sums[j] < _UNDERFLOW:
                    return np.nan, error
                dual.step[j] = math.log(target / col_sums[j])  # its c-transform
                finished = False
            g[j] += epsilon * dual.step[j]
            size += target * abs(g[j])
        if status == DONE:
            epsilon /= SCALING
    cost = 0.0
    for i in range(n):
        lanes = splat(0.0)
        for j in range(0, m, WIDTH):
            amounts = load(gibbs, i * len(offsets) + j) * load(dual.scale, j) * (dual.row_mass[i] / dual.row_sums[i])
            lanes = lanes + amounts * minimum(_LARGEST, load_until(costs[i], j, m))  # 0 for infinity, but NaN for NaN
        cost += total(lanes)
        size += dual.row_mass[i] * abs(f[i])
        f[i] -= reg * math.log(dual.row_sums[i])
    return cost if 2.0**-53 * size < reg * goal / 4 else np.nan, error

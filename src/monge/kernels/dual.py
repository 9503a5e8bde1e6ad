"""The entropic dual as a function of the columns' prices alone, and its descent by L-BFGS.

The unknown is `step`: how far each price has fallen since the Gibbs kernel was built, in units of heat. Rows always
answer with their best price. With KL penalties on the marginals, `row_give` is heat / (penalty + heat) and
`col_give` is heat / penalty; both are 0 for balanced transport.

Sources: Cuturi and Peyré, "Semidual regularized optimal transport" (2018); Nocedal, "Updating quasi-Newton matrices
with limited storage" (1980).
"""

import math
from typing import NamedTuple

import numpy as np

from monge.arrays import Floats
from monge.kernels.jit import inline, kernel, routine
from monge.kernels.lanes import LOG2_E, WIDTH, load, multiply_add, power_of_two, splat, store, total

MEMORY = 12
_STRIDE = 3.0  # the dual is far from quadratic over longer moves
GOING, DONE, AT_EDGE, STUCK = range(4)
_VALUE, _SLOPE, _LENGTH, _PAIRS, _STARTED = range(5)


class Dual(NamedTuple):
    """Arrays by column are padded with zeros to whole vectors."""

    row_mass: Floats  # at a row sum of 1
    sums: Floats  # of the kernel's rows times `scale`
    drawn: Floats  # by team; times `scale`, their total is the plan's column sums
    col_mass: Floats  # at a step of 0
    step: Floats
    scale: Floats  # exp(step)
    wanted: Floats  # the column sums that the prices ask for
    excess: Floats  # the plan's column sums less those: the gradient
    ease: Floats  # Sinkhorn's step is -ease * excess
    width: int
    row_give: float
    col_give: float
    faint: float  # so little mass a column is left alone
    radius: float  # of a step: beyond it, the entries that the kernel left out could count


@inline
def _dot(u: Floats, v: Floats) -> float:
    lanes = splat(0.0)
    for j in range(0, len(u), WIDTH):
        lanes = multiply_add(load(u, j), load(v, j), lanes)
    return total(lanes)


@inline
def _add(out: Floats, u: Floats, factor: float, v: Floats) -> None:
    for j in range(0, len(u), WIDTH):
        store(out, j, multiply_add(load(v, j), factor, load(u, j)))


@inline
def _bend(give: float, x: float) -> float:
    return math.expm1(give * x) / give if give else x


@routine
def _assess(dual: Dual) -> tuple[float, float]:
    value = error = moved = 0.0
    for i in range(len(dual.sums)):
        value += dual.row_mass[i] * _bend(dual.row_give, math.log(dual.sums[i]))
    for team in range(1, len(dual.drawn)):
        _add(dual.drawn[0], dual.drawn[0], 1.0, dual.drawn[team])
    for j in range(dual.width):
        value -= dual.col_mass[j] * _bend(-dual.col_give, dual.step[j])
        wanted = dual.col_mass[j] * math.exp(-dual.col_give * dual.step[j]) if dual.col_give else dual.col_mass[j]
        held = dual.drawn[0, j] * dual.scale[j]
        ratio = (held + dual.faint) / (wanted + dual.faint)
        ease = 2 / (1 + ratio) if abs(ratio - 1) < 0.1 else math.log(ratio) / (ratio - 1)
        dual.wanted[j], dual.excess[j] = wanted, held - wanted
        dual.ease[j] = ease / ((wanted + dual.faint) * (1 + dual.col_give))
        error, moved = error + abs(held - wanted), moved + wanted
    return value, error / moved


@kernel
def assess(dual: Dual) -> tuple[float, float]:
    """After a sweep: fill in the gradient, and return the value and the marginals' error."""
    return _assess(dual)


@routine
def _go(dual: Dual, origin: Floats, length: float, direction: Floats) -> None:
    _add(dual.step, origin, length, direction)
    for j in range(0, len(origin), WIDTH):
        store(dual.scale, j, power_of_two(load(dual.step, j) * LOG2_E, dual.scale))


@kernel
def go(dual: Dual, origin: Floats, length: float, direction: Floats) -> None:
    _go(dual, origin, length, direction)


@inline
def _confine(dual: Dual, origin: Floats, direction: Floats, stride: float) -> float:
    """Cut each price's move to the stride and the radius. Returns the error of the columns held at the radius."""
    held = 0.0
    for j in range(len(origin)):
        move = min(max(direction[j], -stride), stride)
        direction[j] = min(max(move, -dual.radius - origin[j]), dual.radius - origin[j])
        held += abs(dual.excess[j]) if abs(direction[j]) < abs(move) / 100 else 0.0
    return held


@kernel
def descend(dual: Dual, history: Floats, notes: Floats, error: float, value: float, goal: float) -> int:
    """Judge the point just assessed, and go to the next one to sweep, or stay if that is not `GOING`.

    `history` has shape (2 * MEMORY + 3, padded width), and `notes` starts as 5 + 2 * MEMORY zeros.
    """
    origin, gradient, direction = history[-3], history[-2], history[-1]
    if error <= goal:
        return DONE
    if notes[_STARTED]:
        slope, length = _dot(dual.excess, direction), notes[_LENGTH]
        # The dual is convex, so a slope that is still downhill proves progress where values are lost in rounding.
        rise, fall = value - notes[_VALUE], -length * notes[_SLOPE]
        if not (rise < -1e-4 * fall or slope <= (-0.9 * notes[_SLOPE] if fall < 1e-7 else 0.0)):
            notes[_LENGTH] *= min(0.5, fall / (2 * (rise + fall))) if 0 < rise < 4 * fall else 0.5 if rise <= 0 else 0.1
            if not notes[_LENGTH] > 1e-6:
                notes[_LENGTH] = 0.0
            _go(dual, origin, notes[_LENGTH], direction)
            return GOING if notes[_LENGTH] else STUCK
        if length * (slope - notes[_SLOPE]) > 1e-6 * fall:
            slot = int(notes[_PAIRS]) % MEMORY
            _add(history[2 * slot], dual.step, -1.0, origin)
            _add(history[2 * slot + 1], dual.excess, -1.0, gradient)
            notes[5 + slot] = 1 / (length * (slope - notes[_SLOPE]))
            notes[_PAIRS] += 1
    for j in range(len(origin)):
        origin[j], gradient[j], direction[j] = dual.step[j], dual.excess[j], -dual.excess[j]
    pairs = int(notes[_PAIRS])
    for turn in range(pairs - 1, max(pairs - MEMORY, 0) - 1, -1):
        slot = turn % MEMORY
        notes[5 + MEMORY + slot] = notes[5 + slot] * _dot(history[2 * slot], direction)
        _add(direction, direction, -notes[5 + MEMORY + slot], history[2 * slot + 1])
    for j in range(len(origin)):
        direction[j] *= dual.ease[j]
    for turn in range(max(pairs - MEMORY, 0), pairs):
        slot = turn % MEMORY
        back = notes[5 + slot] * _dot(history[2 * slot + 1], direction)
        _add(direction, direction, notes[5 + MEMORY + slot] - back, history[2 * slot])
    held = _confine(dual, origin, direction, _STRIDE if pairs else np.inf)
    if not _dot(gradient, direction) < 0:  # the memory misleads, and Sinkhorn's step never does
        notes[_PAIRS] = 0
        for j in range(len(origin)):
            direction[j] = -dual.ease[j] * gradient[j]
        held = _confine(dual, origin, direction, np.inf)
    notes[_VALUE], notes[_SLOPE], notes[_LENGTH], notes[_STARTED] = value, _dot(gradient, direction), 1.0, 1
    if held > error / 10:
        return AT_EDGE
    if not notes[_SLOPE] < 0:
        return STUCK
    _go(dual, origin, 1.0, direction)
    return GOING

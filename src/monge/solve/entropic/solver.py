"""From any entropic problem to the one with positive masses that the descent solves, and back."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from monge.arrays import Floats, Indices
from monge.arrays.convert import as_real
from monge.costs import Cost, Names, Points
from monge.costs.boxes import in_box_order, suits_boxes
from monge.errors import InfeasibleError, InputError
from monge.progress import Progress
from monge.solve.entropic.cooling import find_prices
from monge.solve.entropic.estimate import Estimate, Isolated, Problem
from monge.solve.entropic.gibbs import soft_minima
from monge.solve.scanner import throttled

BALANCED = math.inf, math.inf


@dataclass(frozen=True)
class Entropic:
    """The plan is `a[i] * b[j] / unit * exp((f[i] + g[j] - sign * cost[i, j]) / reg)` for some prices f and g."""

    cost: Cost
    sign: float
    a: Floats
    b: Floats
    reg: float
    penalties: tuple[float, float] = BALANCED

    @cached_property
    def unit(self) -> float:
        return math.sqrt(self.a.sum()) * math.sqrt(self.b.sum())

    def among(self, rows: Indices, cols: Indices, tick: Callable[[], None]) -> tuple[Problem, Indices, Indices]:
        """The problem between these rows and columns, and the order that it has them in."""
        cost = self.cost if (len(rows), len(cols)) == self.cost.shape else self.cost.take(rows, cols)
        if isinstance(cost, Points) and suits_boxes(cost, self.sign):
            cost, row_order, col_order = in_box_order(cost)
            rows, cols = rows[row_order], cols[col_order]
        a, b = (np.maximum(side / self.unit, 1e-300) for side in (self.a[rows], self.b[cols]))
        return Problem(cost, self.sign, a, b, self.penalties, tick), rows, cols


class Solution(NamedTuple):
    """Prices and values are for the signed cost."""

    row_prices: Floats
    col_prices: Floats
    cost: float
    objective: float
    error: float
    row_sums: Floats
    rows: Indices  # those that take part
    cols: Indices

    @property
    def prices(self) -> tuple[Floats, Floats]:
        return self.row_prices, self.col_prices


def as_penalties(unbalanced: Any) -> tuple[float, float]:
    if unbalanced is None:
        return BALANCED
    given = as_real(unbalanced, "unbalanced")
    if given.shape not in ((), (2,)) or not (given > 0).all():
        raise InputError(f"`unbalanced` is {unbalanced!r:.40}. Give a positive penalty in the cost's units, or a pair.")
    return float(given.flat[0]), float(given.flat[-1])


def solve_entropic(
    entropic: Entropic,
    tol: float,
    names: Names,
    *,
    start: Floats | None = None,
    symmetric: bool = False,
    with_cost: bool = True,
    require_feasible: Callable[[], None] = lambda: None,
    progress: Progress | None = None,
) -> Solution:
    cost, a, b, unit = entropic.cost, entropic.a, entropic.b, entropic.unit
    rows, cols, tick = np.flatnonzero(a), np.flatnonzero(b), _ticker(progress)
    f, g, sums = np.full(len(a), np.inf), np.full(len(b), np.inf), np.zeros(len(a))
    estimate: Estimate | None = None
    if (len(rows), len(cols)) != cost.shape:
        cost.check(entropic.sign, names)
    while estimate is None and len(rows) and len(cols):
        problem, ordered_rows, ordered_cols = entropic.among(rows, cols, tick)
        given = None if start is None else start[ordered_cols]
        try:
            estimate = find_prices(
                problem._replace(symmetric=symmetric, with_cost=with_cost), entropic.reg, tol, given, require_feasible
            )
        except Isolated as isolated:  # where a penalty allows it, their mass is lost
            cost.check(entropic.sign, names)
            lost = ordered_rows[isolated.rows], ordered_cols[isolated.cols]
            _require_losable(entropic, lost, names, require_feasible)
            rows, cols = np.setdiff1d(rows, lost[0]), np.setdiff1d(cols, lost[1])
    total = error = 0.0
    if estimate is not None:
        if not estimate.balanced and estimate.log_unit + math.log(unit) > 600:
            raise InputError("Negative costs make the plan's mass overflow. Raise `unbalanced`, or shift the costs up.")
        f[ordered_rows], g[ordered_cols] = estimate.row_prices, estimate.col_prices
        total, error = unit * estimate.total_cost() if with_cost else math.nan, estimate.error
        sums[rows] = a[rows] * np.exp(-f[rows] / entropic.penalties[0])
        if estimate.balanced:
            shift = (np.sum(a[rows] * f[rows]) - np.sum(b[cols] * g[cols])) / (2 * unit)
            f, g = f - shift, g + shift
    if (len(rows), len(cols)) != cost.shape:
        _price_the_rest(entropic, rows, cols, f, g, tick)
    objective = -entropic.reg * (float(sums.sum()) - unit) if entropic.penalties != BALANCED else 0.0
    for masses, prices, penalty in zip((a, b), (f, g), entropic.penalties, strict=True):
        objective += float(np.sum(masses[masses > 0] * worth(prices[masses > 0], penalty)))
    if abs(objective - total) < 1e-13 * entropic.reg * unit:  # the entropy term is only the rounding of a huge `reg`
        objective = total
    return Solution(f, g, total, objective, error, sums, rows, cols)


def worth(prices: Floats, penalty: float) -> Floats:
    """What a unit of mass adds to the dual: its price, or less where it may be lost for a penalty."""
    with np.errstate(over="ignore"):
        return prices if penalty == math.inf else -penalty * np.expm1(-prices / penalty)


def _require_losable(
    entropic: Entropic, lost: tuple[Indices, Indices], names: Names, require_feasible: Callable[[], None]
) -> None:
    for axis, indices in enumerate(lost):
        if len(indices) and entropic.penalties[axis] == math.inf:
            require_feasible()
            raise InfeasibleError(
                f"No plan exists: the mass of {names.phrase(axis, indices.tolist())} has no allowed pair.",
                "Allow more pairs, or give that side a finite `unbalanced` penalty.",
                *(side.tolist() for side in lost),
            )


def _price_the_rest(
    entropic: Entropic, rows: Indices, cols: Indices, f: Floats, g: Floats, tick: Callable[[], None]
) -> None:
    """A row or column without mass gets the price that a little mass there would have."""
    cost, reg = entropic.cost, entropic.reg
    sides = (f, rows, entropic.a), (g, cols, entropic.b)
    for axis, (prices, _, masses) in enumerate(sides):
        others, active, other_masses = sides[1 - axis]
        empty = np.flatnonzero(masses == 0)
        prices[empty] = 0
        if len(empty) and len(active) and entropic.unit:
            part = cost.take(active, empty).transposed() if axis else cost.take(empty, active)
            price = -others[active] - reg * (np.log(other_masses[active]) - math.log(entropic.unit))
            found = soft_minima(part, entropic.sign, price, reg, tick) / (1 + reg / entropic.penalties[axis])
            prices[empty] = np.where(np.isfinite(found), found, 0)


def _ticker(progress: Progress | None) -> Callable[[], None]:
    """Counts passes over the kernel, of which there is no known total."""
    report, passes = throttled(progress), count(1)
    return lambda: report("scaling", next(passes), 0)

"""The check that prices prove a plan optimal, by linear programming duality. It takes no solver on trust."""

import sys
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.costs import Cost, Names
from monge.costs.base import is_finite, select
from monge.errors import InputError
from monge.solve import route
from monge.solve.arithmetic import as_exact, as_prices, potential_scale
from monge.solve.problem import Bounds, Problem, Solution
from monge.solve.reductions.layers import cheap_layer

_ROUNDING = 1e-11  # of the size of the prices
_NARROW_ROUNDING = 2e-6
_TOTAL_ROUNDING = 1e-12
_BENEFIT_OF_DOUBT = 4  # reported prices are sums of a few of those that a solver judged its digits by


class Certificate(NamedTuple):
    """A plan with the masses and prices of both sides.

    A side with a ceiling need not move all its mass. None of its prices is above the ceiling, and whoever has mass
    left is priced at it.
    """

    rows: Indices
    cols: Indices
    amounts: Floats
    masses: tuple[Floats, Floats]
    prices: tuple[Array, Array]
    ceilings: tuple[float | None, float | None]
    rounding: float  # of the masses

    def check(self, cost: Cost, total: Any, sign: int, names: Names) -> bool:
        shape = len(self.masses[0]), len(self.masses[1])
        if cost.shape != shape:
            raise InputError(f"The result is for a cost of shape {shape}, not {cost.shape}.")
        cost.check(sign, names)
        narrow = self.prices[0].dtype == np.float32  # rounded for a device without float64
        self._check_prices(cost, sign, names, np.inf, narrow)
        terms = (as_exact(cost.at(self.rows, self.cols)) * as_exact(self.amounts)).tolist()
        total = total.item() if hasattr(total, "item") else total
        if abs(total) == np.inf and abs(sum(terms)) > sys.float_info.max:
            return True
        rounding = 0 if isinstance(total, int) else Fraction(_NARROW_ROUNDING if narrow else _TOTAL_ROUNDING)
        if abs(sum(terms) - Fraction(total)) > rounding * sum(map(abs, terms)):
            raise InputError(f"The pairs cost {float(sum(terms))} in all, not {total}.")
        return True

    def _check_prices(self, cost: Cost, sign: int, names: Names, outer_scale: float, narrow: bool) -> None:
        wide = any(prices.dtype == object for prices in self.prices)
        u, v = (sign * (as_exact(prices) if wide else prices) for prices in self.prices)
        exact = wide or (cost.integral and all(ceiling is None or ceiling % 1 == 0 for ceiling in self.ceilings))
        rounding = _NARROW_ROUNDING if narrow else _ROUNDING
        tolerance = 0 if exact and not narrow else rounding * potential_scale(u, v)

        def slack(rows: Indices, cols: Indices, values: Array) -> Array:
            with np.errstate(over="ignore"):
                return sign * (as_exact(values) if wide else values.astype(np.float64)) - u[rows] - v[cols]  # type: ignore[no-any-return]

        def refuse(wrong: Array, rows: Indices, cols: Indices, what: str) -> None:
            if wrong.any():
                k = wrong.argmax()
                raise InputError(f"The pair of {names.phrase(0, [rows[k]])} and {names.phrase(1, [cols[k]])} {what}.")

        used = self.rows, self.cols
        chosen = cost.at(*used)
        refuse(~is_finite(chosen) | (self.amounts < 0), *used, "is used but not allowed")
        # A layer leaves out mass that is only rounding, and its prices say nothing of moves that small.
        is_held = self.amounts > (self.rounding if outer_scale < np.inf else 0)
        refuse(is_held & (np.abs(slack(*used, chosen)) > tolerance), *used, "is used but does not cost its prices")
        for cells in cost.chunks():
            rows, cols, values = select(cells, is_finite(cells[2]))
            undercut = slack(rows, cols, values) < -tolerance
            refuse(undercut, rows, cols, "is better than its prices allow, so nothing is proved")
        for axis, (indices, prices) in enumerate(((self.rows, u), (self.cols, v))):
            self._check_side(axis, indices, prices, sign, tolerance, names)
        if tolerance and not narrow:
            self._check_cheap_moves(cost, sign, names, outer_scale)

    def _check_cheap_moves(self, cost: Cost, sign: int, names: Names, outer_scale: float) -> None:
        """Huge prices prove nothing about moves within their rounding. A solver offers finer ones, to be checked."""
        amount = None if self.ceilings == (None, None) else self.amounts.sum()
        problem = Problem(cost, sign, Bounds.up_to(self.masses[0]), Bounds.up_to(self.masses[1]), self.rounding, amount)
        pairs = self.rows, self.cols
        plan = Solution(*pairs, self.amounts, problem.costs_at(*pairs), *self.prices, (), 0.0, pairs)
        solve = partial(route.solve, names=Names())
        layer = cheap_layer(problem, plan, outer_scale, solve, _BENEFIT_OF_DOUBT)
        if layer is None:
            return
        rest, cheap = layer.reduced.problem, plan.keeping(layer.is_cheap)
        u, v, marginal = as_prices(solve(rest), sign, cost)
        Certificate(
            layer.rows.searchsorted(cheap.rows),
            layer.cols.searchsorted(cheap.cols),
            cheap.amounts,
            (rest.a, rest.b),
            (u, v),
            (None, None) if marginal is None else (marginal, 0),
            self.rounding,
        )._check_prices(rest.cost, sign, Names(names.of(0, layer.rows), names.of(1, layer.cols)), layer.scale, False)

    def _check_side(
        self, axis: int, indices: Indices, prices: Array, sign: int, tolerance: float, names: Names
    ) -> None:
        left = self.masses[axis] - np.bincount(indices, self.amounts, len(prices))
        ceiling, moved = self.ceilings[axis], self.masses[axis] - left
        crumbs = self.rounding and self.rounding + np.bincount(indices, minlength=len(prices)) * moved * 2.0**-52
        faults = {"moves the wrong mass": np.abs(left) > crumbs if ceiling is None else left < -crumbs}
        if ceiling is not None:
            below = sign * (Fraction(ceiling) if prices.dtype == object else ceiling) - prices
            faults["has a price that proves nothing"] = (below < -tolerance) | ((left > crumbs) & (below > tolerance))
        for what, wrong in faults.items():
            if wrong.any():
                raise InputError(f"The {names.phrase(axis, [int(wrong.argmax())])} {what}.")

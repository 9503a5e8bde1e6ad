"""The check that prices prove a plan optimal, by linear programming duality. It shares no code with the solvers."""

import sys
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.costs import Cost, Names
from monge.costs.base import is_finite, select
from monge.errors import InputError
from monge.solve.precision import as_exact

_ROUNDING = 1e-11  # of the size of the prices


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
    dust: float

    def check(self, cost: Cost, total: Any, sign: int, names: Names) -> bool:
        shape = len(self.masses[0]), len(self.masses[1])
        if cost.shape != shape:
            raise InputError(f"The result is for a cost of shape {shape}, not {cost.shape}.")
        cost.check(sign, names)
        wide = any(prices.dtype == object for prices in self.prices)
        u, v = (sign * (as_exact(prices) if wide else prices) for prices in self.prices)
        exact = wide or (cost.integral and all(ceiling is None or ceiling % 1 == 0 for ceiling in self.ceilings))
        tolerance = 0 if exact else _ROUNDING * max(np.abs(prices).max(initial=0) for prices in (u, v))

        def slack(rows: Indices, cols: Indices, values: Array) -> Array:
            with np.errstate(over="ignore"):
                return sign * (as_exact(values) if wide else values.astype(np.float64)) - u[rows] - v[cols]  # type: ignore[no-any-return]

        def refuse(wrong: Array, rows: Indices, cols: Indices, what: str) -> None:
            if wrong.any():
                k = wrong.argmax()
                raise InputError(f"The pair of {names.phrase(0, [rows[k]])} and {names.phrase(1, [cols[k]])} {what}.")

        chosen = cost.at(self.rows, self.cols)
        refuse(~is_finite(chosen) | (self.amounts < 0), self.rows, self.cols, "is used but not allowed")
        refuse(
            np.abs(slack(self.rows, self.cols, chosen)) > tolerance,
            self.rows,
            self.cols,
            "is used but does not cost its prices",
        )
        for cells in cost.chunks():
            rows, cols, values = select(cells, is_finite(cells[2]))
            refuse(
                slack(rows, cols, values) < -tolerance,
                rows,
                cols,
                "is better than its prices allow, so nothing is proved",
            )
        for axis, (indices, prices) in enumerate(((self.rows, u), (self.cols, v))):
            self._check_side(axis, indices, prices, sign, tolerance, names)
        terms = (as_exact(chosen) * as_exact(self.amounts)).tolist()
        total = total.item() if hasattr(total, "item") else total
        if abs(total) == np.inf and abs(sum(terms)) > sys.float_info.max:
            return True
        if abs(sum(terms) - Fraction(total)) > (
            0 if isinstance(total, int) else Fraction(1e-12) * sum(map(abs, terms))
        ):
            raise InputError(f"The pairs cost {float(sum(terms))} in all, not {total}.")
        return True

    def _check_side(
        self, axis: int, indices: Indices, prices: Array, sign: int, tolerance: float, names: Names
    ) -> None:
        left = self.masses[axis] - np.bincount(indices, self.amounts, len(prices))
        ceiling, moved = self.ceilings[axis], self.masses[axis] - left
        dust = self.dust and self.dust + np.bincount(indices, minlength=len(prices)) * moved * 2.0**-52
        faults = {"moves the wrong mass": np.abs(left) > dust if ceiling is None else left < -dust}
        if ceiling is not None:
            below = sign * (Fraction(ceiling) if prices.dtype == object else ceiling) - prices
            faults["has a price that proves nothing"] = (below < -tolerance) | ((left > dust) & (below > tolerance))
        for what, wrong in faults.items():
            if wrong.any():
                raise InputError(f"The {names.phrase(axis, [int(wrong.argmax())])} {what}.")

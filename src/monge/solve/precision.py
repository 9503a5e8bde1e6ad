"""Whether float64 was enough for an answer.

Solvers compare sums of a cost and a price, so they cannot see differences under about 2**-52 of the largest price.
Where that could have mattered, the problem is solved again in exact arithmetic.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from monge.arrays import Array, Floats
from monge.costs import Cost
from monge.kernels.rows import HUGE

WHOLE_LIMIT = 2.0**44  # sums of integers under this size, and totals of a few hundred, are exact
HEADROOM = 2.0**16  # prices may exceed the chosen costs by this factor
_SWAMPED = 2.0**-34


def is_bloated(paid: Floats, scale: float) -> bool:
    """Whether the prices, of size `scale`, dwarf the mean chosen cost that is not 0."""
    return bool(scale * np.count_nonzero(paid) > HEADROOM * np.abs(paid).sum())


def is_precise(cost: Cost, paid: Floats, scale: float) -> bool:
    """Whether an answer stands that chose these costs, with prices of size `scale`."""
    sizes = np.abs(paid)
    scale = max(scale, float(sizes.max(initial=0)))
    if cost.integral or not scale < HUGE * 1e-10:
        return scale < WHOLE_LIMIT
    if is_bloated(paid, scale):
        return False
    # Huge costs that had to be chosen, such as 1e18 for "never", leave a void between themselves and the rest.
    faint = scale * _SWAMPED
    if sizes.min(initial=faint) >= faint or ((sizes >= faint) & (sizes < scale / HEADROOM)).any():
        return True
    # The void matters only where a row or a column must choose between faint costs.
    rows, cols, values = cost.allowed(lambda values: np.abs(values.astype(np.float64, copy=False)) < faint)
    return not values.any() or max(np.bincount(rows).max(), np.bincount(cols).max()) < 2


def exact_sum(values: Array) -> float:
    """Integers are totalled exactly, and floats without losing digits where signs cancel."""
    if values.dtype.kind != "f":
        return sum(values.tolist(), 0)
    if values.min(initial=0) >= 0 and values.max(initial=0) < np.float64(HUGE):
        return float(values.sum(dtype=np.float64))
    try:
        return math.fsum(values.tolist())
    except OverflowError:
        raise ValueError(
            "The total cost is too large for float64. Forbid pairs with inf, not with a huge number."
        ) from None


def as_exact(values: Array) -> Array:
    """Finite values as `Fraction`s."""
    return np.array([Fraction(value) for value in values.tolist()], object)


def as_reported(prices: Array, cost: Cost) -> Array:
    """Prices as float64, or as Python's integers where integer costs have prices that float64 would round."""
    if prices.dtype != object:
        return prices
    items: list[Any] = prices.tolist()
    if cost.integral and max(map(abs, items), default=0) > WHOLE_LIMIT:
        return np.array([int(item) if item % 1 == 0 else item for item in items], object)
    largest = Fraction(np.finfo(np.float64).max)
    return np.array([float(min(max(item, -largest), largest)) for item in items])

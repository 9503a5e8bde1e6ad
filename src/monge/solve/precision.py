"""Whether float64 was enough for an answer.

Solvers compare sums of a cost and a price, so they cannot see differences under about 2**-52 of the largest price.
Where that could have mattered, the problem is solved again: in exact arithmetic, or without its dear moves.
"""

import math
import sys
from fractions import Fraction

import numpy as np

from monge.arrays import Array, Floats
from monge.costs import Cost
from monge.kernels.rows import HUGE, any_faint
from monge.kernels.threads import run_blocks

WHOLE_LIMIT = 2.0**44  # sums of integers under this size, and totals of a few hundred, are exact
HEADROOM = 2.0**16  # prices may exceed the chosen costs by this factor
SWAMPED = 2.0**-34


def price_scale(*prices: Array) -> float:
    return float(max(np.abs(side).max(initial=0) for side in prices))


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
    if cost.vast:  # distances of 0 cannot be bettered, and the pairs are too many to search
        sizes = sizes[sizes > 0]
    # Huge costs that had to be chosen, such as 1e18 for "never", drown the faint ones. Where a few are faint only as
    # the tail of many that are small, nothing hangs on them.
    faint = scale * SWAMPED
    drowned, small = int(np.count_nonzero(sizes < faint)), int(np.count_nonzero(sizes < scale / HEADROOM))
    if not drowned or 20 * drowned < min(len(sizes), 2 * small):
        return True
    if cost.vast:
        return False
    rows = cost.for_kernels()
    if not any(
        run_blocks(lambda lo, hi, _: any_faint(lo, hi, rows, np.empty(rows.width), faint), cost.shape[0], rows.effort)
    ):
        return True
    # It matters only where a row or a column must choose between faint costs.
    i, j, _ = cost.allowed(lambda values: np.abs(values.astype(np.float64, copy=False)) < faint)
    return bool(max(np.bincount(i, minlength=1).max(), np.bincount(j, minlength=1).max()) < 2)


def exact_sum(values: Array) -> float:
    """Integers are totalled exactly, and floats without losing digits where signs cancel."""
    if values.dtype.kind != "f":
        return sum(values.tolist(), 0)
    if values.min(initial=0) >= 0 and values.max(initial=0) < np.float64(HUGE):
        return float(values.sum(dtype=np.float64))
    try:
        return math.fsum(values.tolist())
    except OverflowError:  # the total is infinite, or only a partial sum was
        return math.fsum((values * 2.0**-64).tolist()) * 2.0**64


def as_exact(values: Array) -> Array:
    """Finite values as `Fraction`s."""
    return np.array([Fraction(value) for value in values.tolist()], object)


def as_reported(prices: Array, cost: Cost) -> Array:
    """Prices as float64, or as Python's exact numbers where integer costs need more digits or float64 overflows."""
    if prices.dtype != object:
        return prices
    items = prices.tolist()
    if max(map(abs, items), default=0) > (WHOLE_LIMIT if cost.integral else sys.float_info.max):
        return np.array([int(item) if item % 1 == 0 else item for item in items], object)
    return prices.astype(np.float64)

"""Rough prices for the simplex. Good ones save most pivots and scans, and none can make an answer wrong."""

import math
from functools import lru_cache

import numpy as np

from monge.arrays import Floats
from monge.kernels.balance import LIFT, balance, draw_rows
from monge.kernels.lanes import WIDTH, aligned_zeros
from monge.kernels.rows import HUGE
from monge.solve.scanner import Scanner


@lru_cache(maxsize=8)
def _noise(size: int) -> Floats:
    return np.maximum(np.log1p(-np.random.default_rng(0).random(size)) + LIFT, 0)


def heat_from_nothing(scanner: Scanner) -> float:
    """A tenth of the spread of a row's costs, less any huge value that stands for "never"; 0 if ties abound."""
    spreads = []
    for i in range(0, scanner.n, scanner.n // 5 + 1):
        row = scanner.source.row(i) * scanner.cost.sign
        row.sort()
        row = row[row.searchsorted(-HUGE) : row.searchsorted(HUGE)]
        if len(row) > 1:
            tied = row[min(WIDTH // 2, len(row) - 1)] == row[0]
            spreads.append(0.0 if tied else float(row[row.searchsorted(row[-1]) // 2] - row[0]))
    return 0.1 * sorted(spreads)[len(spreads) // 2] if spreads else 0.0


def heat_from_coarse_prices(scanner: Scanner) -> float:
    """The gap between a row's best columns or, where those tie, a share of the step between neighbouring costs."""
    cost, gap = scanner.source, scanner.sample_gap()
    some = np.arange(0, cost.shape[1] - 2, cost.shape[1] // 31 + 1)
    step = float(np.median(np.abs(cost.at(some, some) - cost.at(some, some + 1))))
    return gap if gap > 1e-9 * step else step / 4


def cool(scanner: Scanner, a: Floats, b: Floats, heat: float) -> float:
    """Cool an entropic plan until few columns compete for a row, and return its last heat.

    The lists are left with a sample of that plan, which joins the rows far better than their best columns would.
    """
    n, m, lists = len(a), len(b), scanner.lists
    weights, shares, work = aligned_zeros(n * WIDTH, n * WIDTH, 4 * m)
    a, b = a / a.sum(), np.maximum(b / a.sum(), 1e-100)
    noise, rounds = _noise(1 << (2 * m + 1000).bit_length()), 20 if scanner.boxes or scanner.source.tiled else 11
    # A row with the mass of many columns cannot spread it over one list, so that much stays misplaced.
    # Pivots cost more in a larger tree, which makes better prices worth more.
    repeats, enough = 0, a[a > 8 / m].sum() + min(max(3.5 / math.sqrt(m), 0.1), 0.2)
    for _ in range(40):
        scanner.report("pricing", 0)
        scanner.scan(draw_rows, lists, heat * noise, heat, weights)
        gap = scanner.gap()
        misplaced = balance(lists, weights, a, b, heat, rounds, shares, work.reshape(4, -1))
        repeats = repeats + 1 if misplaced > enough and repeats < 3 else 0
        if not repeats:
            if 2.5 * heat < gap or not gap:
                break
            heat /= 6 if misplaced < 0.03 else 2
    scanner.sharpen(lists, np.arange(n))
    return heat
